"""The Report value."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from streameval.report import layout, text

MAX_LINES = 50


@dataclass(frozen=True, repr=False)
class Report:
    """Results at one moment. It prints as a table, and shows as one in a notebook."""

    task: str
    rows: int
    metrics: dict[str, float]
    labels: dict[str, list[Any]]
    """The per-label table, by column: label, precision, recall, f1, support."""
    notes: list[str] = field(default_factory=list)
    skipped: int = 0
    """Rows of a file that could not be counted."""

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, with None for whatever is undefined."""
        labels = zip(*self.labels.values(), strict=True)
        return {
            "task": self.task,
            "rows": self.rows,
            "skipped": self.skipped,
            "metrics": _defined(self.metrics),
            "labels": [_defined(dict(zip(self.labels, row, strict=True))) for row in labels],
            "notes": list(self.notes),
        }

    def to_text(self, max_lines: int | None = MAX_LINES) -> str:
        """A table with more than `max_lines` labels shows only its weakest. None shows all."""
        return text.plain(layout.page(self, max_lines))

    def to_markdown(self, max_lines: int | None = MAX_LINES) -> str:
        return text.markdown(layout.page(self, max_lines))

    def to_csv(self) -> str:
        """One value a row, as `scope,name,metric,value`, with no digits lost."""
        whole = {"rows": self.rows, "skipped": self.skipped, **_defined(self.metrics)}
        lines = [("all", "", name, value) for name, value in whole.items()]
        for row in self.to_dict()["labels"]:
            label = row.pop("label")
            lines += [("label", label, name, value) for name, value in row.items()]
        return text.csv([("scope", "name", "metric", "value"), *lines])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return text.html(layout.page(self, MAX_LINES))


def _defined(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }
