"""The Report value."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, TypeAlias

from streameval.errors import InputError, brief
from streameval.metrics.verdicts import overall
from streameval.report import layout, records, text

MAX_LINES = 50

TableName: TypeAlias = Literal["labels", "groups", "windows", "slices"]

_OPTIONAL_FIELDS = (
    "verdicts",
    "intervals",
    "models",
    "groups",
    "windows",
    "cells",
    "slices",
    "gaps",
    "gates",
    "labelling",
    "alarms",
    "alarm_checks",
    "verdict",
    "provisional",
    "log_gaps",
)
"""What `to_dict` gives only if it is not None, in this order."""


@dataclass(frozen=True, repr=False)
class Report:
    """Results at one moment. It prints as a table, and shows as one in a notebook.

    An accumulator's `report()` makes it.

    >>> import streameval as se
    >>> report = se.Binary().update([0, 1], [1, 1]).report()
    >>> report.metrics["recall"], report.labels["support"]
    (1.0, [1, 1])
    """

    task: str
    rows: int
    metrics: dict[str, float]
    labels: dict[str, list[Any]]
    """The per-label table, by column: label, precision, recall, f1, support."""
    notes: list[str] = field(default_factory=list)
    skipped: int = 0
    """Rows of a file that could not be counted."""
    groups: list[dict[str, Any]] | None = None
    """The groups, each with its key, rows and metrics."""
    windows: list[dict[str, Any]] | None = None
    """The windows, each with its start, rows and metrics."""
    headline: tuple[str, ...] = ()
    """The metrics that tables show for groups and windows."""
    intervals: dict[str, tuple[float, float]] | None = None
    """The low and high ends of 95% intervals, by a name such as "accuracy" or "f1[spam]"."""
    models: dict[str, dict[str, float]] | None = None
    """In a comparison, whose `metrics` are B less A: the values of "a" and "b"."""
    source: Any = field(default=None, compare=False)
    """A copy of the accumulator, for the pictures in `to_html`."""
    verdicts: dict[str, str] | None = None
    """In a comparison, for each metric: better, worse, not shown to differ, or not tested."""
    slices: list[dict[str, Any]] | None = None
    """The weak slices, as `Sliced.weakest` gives them."""
    slices_tested: int = 0
    gaps: dict[str, Any] | None = None
    """The gaps between groups, as `Grouped.gaps` gives them."""
    cells: list[dict[str, Any]] | None = None
    """Each group in each window, with its group, window, rows and metrics."""
    gates: list[dict[str, Any]] | None = None
    """The command's gates, each with its verdict, and its value or the cells that fail."""
    labelling: dict[str, Any] | None = None
    """Where labels may be late: how many predictions have one, also by window."""
    alarms: list[dict[str, Any]] | None = None
    """The alarms that the command found, as `Windowed.alarms` gives them."""
    title: str = ""
    origin: str = ""
    """What the rows were read from, for the page."""
    alarm_checks: list[dict[str, Any]] | None = None
    """The conditions that the command's alarms watch, each with its verdict."""
    provisional: dict[str, Any] | None = None
    """Where `metrics` leave out the windows that wait for labels: the `closed_rows` that they are
    of, and the `metrics` of all the rows."""
    log_gaps: list[dict[str, Any]] | None = None
    """Where a follower may have missed rows. Each has a source, a reason, and if it is accepted."""

    @property
    def verdict(self) -> str | None:
        """Whether its gates and alarms "passed", "failed" or are "inconclusive", if it has any."""
        checks = [*(self.gates or ()), *(self.alarm_checks or ())]
        return overall(checks) if checks else None

    def to_dict(self) -> dict[str, Any]:
        """Return the report as a dict that is ready for JSON, with None for undefined values.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_dict()["rows"]
        2
        """
        rows = zip(*self.labels.values(), strict=True)
        result = {
            "task": self.task,
            "rows": self.rows,
            "skipped": self.skipped,
            "metrics": self.metrics,
            "labels": [dict(zip(self.labels, row, strict=True)) for row in rows],
        }
        for name in _OPTIONAL_FIELDS:
            value = getattr(self, name)
            if value is not None:
                result[name] = value
        result["notes"] = self.notes
        return defined(result)

    def to_records(self) -> list[tuple[str, Any, str, float | None]]:
        """Return every value, as (scope, name, metric, value).

        The scopes are all, label, group, window, cell, slice, gap, gate, labelling, alarm,
        provisional and log_gap.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_records()[2]
        ('all', '', 'accuracy', 0.5)
        """
        return records.records_of(self.to_dict())

    def to_text(self, max_lines: int | None = MAX_LINES) -> str:
        """Return plain text. Of more than `max_lines` labels it shows the weakest; None shows all.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_text().splitlines()[0]
        'Binary: 2 rows'
        """
        return text.plain(layout.page(self, max_lines))

    def to_markdown(self, max_lines: int | None = MAX_LINES) -> str:
        """Return Markdown for a pull request. Of more than `max_lines` labels it shows the weakest.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> "| label" in report.to_markdown()
        True
        """
        return text.markdown(layout.page(self, max_lines))

    def to_csv(self) -> str:
        """Return CSV with one value a row, as `scope,name,metric,value`, with no digits lost.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_csv().splitlines()[:2]
        ['scope,name,metric,value', 'all,,rows,2']
        """
        return text.csv([("scope", "name", "metric", "value"), *self.to_records()])

    def to_html(self) -> str:
        """Return one self-contained HTML page with pictures. It needs the [plot] extra.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> "Binary: 2 rows" in report.to_html()
        True
        """
        from streameval.report.page import render  # Only now, as it needs the [plot] extra.

        return render(self)

    def to_pandas(self, table: TableName = "labels") -> Any:
        """Return the `table` of labels, groups, windows or slices, as a pandas DataFrame.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_pandas().shape
        (2, 5)
        """
        return import_module("pandas").DataFrame(self._columns(table))

    def to_polars(self, table: TableName = "labels") -> Any:
        """Return the `table` of labels, groups, windows or slices, as a Polars DataFrame.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_polars().shape
        (2, 5)
        """
        return import_module("polars").DataFrame(self._columns(table), strict=False)

    def _columns(self, table: str) -> dict[str, list[Any]]:
        if table == "labels":
            return self.labels
        if table == "slices" and self.slices is not None:
            return records.slice_columns(self.slices)
        entries = {"groups": self.groups, "windows": self.windows}.get(table)
        if entries is None:
            raise InputError(f"this report has no table of {brief(table)}")
        return records.entry_columns(entries)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return text.html(layout.page(self, MAX_LINES))


def defined(value: Any) -> Any:
    """Return a copy with None for each NaN or infinity, at any depth."""
    if isinstance(value, float):  # Most values are, so this comes first.
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: defined(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(defined, value))
    return value
