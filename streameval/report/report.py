"""The Report value."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, TypeAlias

from streameval.errors import InputError, brief
from streameval.metrics.verdicts import INCONCLUSIVE, overall
from streameval.report import layout, text
from streameval.report.words import cell_text, key_text, where_text

MAX_LINES = 50

TableName: TypeAlias = Literal["labels", "groups", "windows", "slices"]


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
    """Each has a key, rows and metrics."""
    windows: list[dict[str, Any]] | None = None
    """Each has a start, rows and metrics."""
    headline: tuple[str, ...] = ()
    """The metrics that tables show for groups and windows."""
    intervals: dict[str, tuple[float, float]] | None = None
    """Low and high by name, such as "accuracy" or "f1[spam]"."""
    models: dict[str, dict[str, float]] | None = None
    """In a comparison, whose `metrics` are B less A: the values of "a" and "b"."""
    source: Any = field(default=None, compare=False)
    """A copy of the accumulator, for the pictures in `to_html`."""
    verdicts: dict[str, str] | None = None
    """In a comparison, for each metric: better, worse, not shown to differ, or not tested."""
    slices: list[dict[str, Any]] | None = None
    """The weak ones, as `Sliced.weakest` gives them."""
    slices_tested: int = 0
    gaps: dict[str, Any] | None = None
    """As `Grouped.gaps` gives them."""
    cells: list[dict[str, Any]] | None = None
    """Each has a group, a window, rows and metrics."""
    gates: list[dict[str, Any]] | None = None
    """The command's. Each has the gate, its verdict, and its value or the cells that fail."""
    labelling: dict[str, Any] | None = None
    """Where labels may be late: how many predictions have one, also by window."""
    alarms: list[dict[str, Any]] | None = None
    """The command's, as `Windowed.alarms` gives them."""
    title: str = ""
    origin: str = ""
    """What the rows were read from, for the page."""
    alarm_checks: list[dict[str, Any]] | None = None
    """The command's. Each has an alarm's condition and its verdict."""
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
        """Ready for JSON, with None for whatever is undefined.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_dict()["rows"]
        2
        """
        labels = zip(*self.labels.values(), strict=True)
        optional = {
            name: getattr(self, name)
            for name in (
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
        }
        return defined(
            {
                "task": self.task,
                "rows": self.rows,
                "skipped": self.skipped,
                "metrics": self.metrics,
                "labels": [dict(zip(self.labels, row, strict=True)) for row in labels],
                **{name: value for name, value in optional.items() if value is not None},
                "notes": self.notes,
            }
        )

    def to_records(self) -> list[tuple[str, Any, str, float | None]]:
        """Every value, as (scope, name, metric, value). The scopes are all, label, group, window,
        cell, slice, gap, gate, labelling, alarm, provisional and log_gap.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_records()[2]
        ('all', '', 'accuracy', 0.5)
        """
        whole = self.to_dict()
        entries = [("all", "", {"rows": self.rows, "skipped": self.skipped, **_with_ends(whole)})]
        entries += [("label", row.pop("label"), row) for row in whole["labels"]]
        for scope, name in (("group", "key"), ("window", "start")):
            for each in whole.get(f"{scope}s", ()):
                key = each[name] if scope == "window" else key_text(each[name])
                entries.append((scope, key, {"rows": each["rows"], **_with_ends(each)}))
        for each in whole.get("cells", ()):
            entries.append(("cell", cell_text(each), {"rows": each["rows"], **each["metrics"]}))
        for each in whole.get("slices", ()):
            own = {
                "metrics": {each["metric"]: each["value"]},
                "intervals": {each["metric"]: each["interval"]},
            }
            counts = {name: each[name] for name in ("rows", "elsewhere", "errors", "excess_errors")}
            entries.append(("slice", where_text(each["where"]), _with_ends(own) | counts))
        if gaps := whole.get("gaps"):
            entries.append(("gap", "", _with_ends(gaps)))
            entries += [("gap", key_text(each["key"]), _with_ends(each)) for each in gaps["groups"]]
        for scope, checks in (("gate", self.gates), ("alarm", self.alarm_checks)):
            for check in checks or ():
                is_inconclusive = check["verdict"] == INCONCLUSIVE
                outcome = {"passed": int(check["passed"]), "inconclusive": int(is_inconclusive)}
                entries.append((scope, check[scope], outcome))
        if provisional := whole.get("provisional"):
            values = {"closed_rows": provisional["closed_rows"], **provisional["metrics"]}
            entries.append(("provisional", "", values))
        for gap in self.log_gaps or ():
            entries.append(("log_gap", gap["reason"], {"accepted": int(gap["accepted"])}))
        if labelling := whole.get("labelling"):
            by_window = [
                ("labelling", each.pop("start"), each) for each in labelling.pop("windows")
            ]
            entries += [("labelling", "", labelling), *by_window]
        for each in whole.get("alarms", ()):
            name = f"{each['alarm']} in {cell_text(each | {'window': each['since']})}"
            values = {n: each[n] for n in ("value", "bound", "rows")}
            entries.append(("alarm", name, values | {"is_over": int(each["until"] is not None)}))
        return [(scope, name, *item) for scope, name, values in entries for item in values.items()]

    def to_text(self, max_lines: int | None = MAX_LINES) -> str:
        """A table with more than `max_lines` labels shows only its weakest. None shows all.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_text().splitlines()[0]
        'Binary: 2 rows'
        """
        return text.plain(layout.page(self, max_lines))

    def to_markdown(self, max_lines: int | None = MAX_LINES) -> str:
        """Tables for a pull request. Of more than `max_lines` labels, only the weakest.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> "| label" in report.to_markdown()
        True
        """
        return text.markdown(layout.page(self, max_lines))

    def to_csv(self) -> str:
        """One value a row, as `scope,name,metric,value`, with no digits lost.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_csv().splitlines()[:2]
        ['scope,name,metric,value', 'all,,rows,2']
        """
        return text.csv([("scope", "name", "metric", "value"), *self.to_records()])

    def to_html(self) -> str:
        """One self-contained page with pictures. It needs the [plot] extra.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> "Binary: 2 rows" in report.to_html()
        True
        """
        from streameval.report.page import render

        return render(self)

    def to_pandas(self, table: TableName = "labels") -> Any:
        """The `table` of labels, groups, windows or slices, as a pandas DataFrame.

        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.to_pandas().shape
        (2, 5)
        """
        return import_module("pandas").DataFrame(self._columns(table))

    def to_polars(self, table: TableName = "labels") -> Any:
        """The `table` of labels, groups, windows or slices, as a Polars DataFrame.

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
            names = "rows", "judged", "value", "elsewhere", "errors", "excess_errors"
            where = [where_text(each["where"]) for each in self.slices]
            return {"where": where} | {n: [each[n] for each in self.slices] for n in names}
        entries = {"groups": self.groups, "windows": self.windows}.get(table)
        if entries is None:
            raise InputError(f"this report has no table of {brief(table)}")
        rows = [
            {n: each[n] for n in ("key", "start", "rows") if n in each} | _with_ends(each)
            for each in entries
        ]
        return {
            name: [row.get(name) for row in rows] for name in {n: None for row in rows for n in row}
        }

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return text.html(layout.page(self, MAX_LINES))


def _with_ends(entry: dict[str, Any]) -> dict[str, Any]:
    ends = entry.get("intervals", {}).items()
    return entry["metrics"] | {
        f"{name}.{end}": value
        for name, pair in ends
        for end, value in zip(("low", "high"), pair, strict=True)
    }


def defined(value: Any) -> Any:
    """A copy with None for each NaN, at any depth."""
    if isinstance(value, dict):
        return {name: defined(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(defined, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
