"""The Report value."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, TypeAlias

from streameval.analysis.standings import Standings
from streameval.errors import InputError, brief
from streameval.metrics.verdicts import overall
from streameval.report import comment, layout, records, text

MAX_LINES = 50

TableName: TypeAlias = Literal["labels", "groups", "windows", "slices"]

_OPTIONAL_FIELDS = (
    "verdicts",
    "intervals",
    "models",
    "names",
    "thresholds",
    "groups",
    "windows",
    "cells",
    "slices",
    "gaps",
    "gains",
    "gates",
    "sample",
    "drift",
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
    """The results of an accumulator at one moment, as its `report()` returns them.

    It prints as a table, and shows as one in a notebook. An attribute that does not apply, such as
    `groups` where there are none, is None.

    Example:
        >>> import streameval as se
        >>> report = se.Binary().update([0, 1], [1, 1]).report()
        >>> report.metrics["recall"], report.labels["support"]
        (1.0, [1, 1])
    """

    task: str
    """The kind of task that was evaluated."""
    rows: int
    """The number of rows that were counted."""
    metrics: dict[str, float]
    """The value of each metric over all the rows, by name."""
    labels: dict[str, list[Any]]
    """The table of labels, as a list for each of label, precision, recall, f1 and support."""
    notes: list[str] = field(default_factory=list)
    """Sentences that a reader should know before trusting the numbers."""
    skipped: int = 0
    """The number of rows of a file that could not be counted."""
    groups: list[dict[str, Any]] | None = None
    """The groups, each with its key, rows and metrics."""
    windows: list[dict[str, Any]] | None = None
    """The windows, each with its start, rows and metrics."""
    headline: tuple[str, ...] = ()
    """The metrics that tables show for groups and windows."""
    intervals: dict[str, tuple[float, float]] | None = None
    """The low and high ends of 95% intervals, by a name such as "accuracy" or "f1[spam]"."""
    models: dict[str, dict[str, float]] | None = None
    """In a comparison, each model's own values under "a" and "b". `metrics` are B minus A."""
    source: Any = field(default=None, compare=False)
    """A copy of the accumulator, for the pictures in `to_html`."""
    verdicts: dict[str, str] | None = None
    """In a comparison, whether each metric is better, worse, not shown to differ or not tested."""
    slices: list[dict[str, Any]] | None = None
    """The weak slices, or in a comparison the regressed ones, as `Sliced.weakest` gives them."""
    slices_tested: int = 0
    """The number of slices that were tested to find the weak ones."""
    gaps: dict[str, Any] | None = None
    """The gaps between groups, as `Grouped.gaps` gives them."""
    cells: list[dict[str, Any]] | None = None
    """Each group in each window, with its group, window, rows and metrics."""
    gates: list[dict[str, Any]] | None = None
    """The gates, each with its verdict, and its value or the groups and windows that fail."""
    labelling: dict[str, Any] | None = None
    """With late labels, how many predictions have a label, in all and by window."""
    alarms: list[dict[str, Any]] | None = None
    """The alarms that were raised, as the `alarms` method returns them."""
    title: str = ""
    """A title for the report, if it has one."""
    origin: str = ""
    """What the rows were read from, for the page."""
    alarm_checks: list[dict[str, Any]] | None = None
    """The conditions that the alarms watch, each with its verdict."""
    provisional: dict[str, Any] | None = None
    """Set when `metrics` leave out the windows that wait for labels. Its "closed_rows" is the
    number of rows that they cover, and its "metrics" are those of all the rows."""
    log_gaps: list[dict[str, Any]] | None = None
    """Where a follower may have missed rows. Each has a source, a reason, and if it is accepted."""
    gains: list[dict[str, Any]] | None = None
    """The gains table of all the rows, as `gains_table` gives it."""
    names: dict[str, str] | None = None
    """In a comparison of named models, their names under "a" and "b"."""
    thresholds: dict[str, Any] | None = None
    """In a comparison, the thresholds under "a" and "b", unless both are the default."""
    standings: Standings | None = None
    """In a leaderboard, the models in order, each also with its "metrics". There are then no
    `metrics` or `labels` of all the rows."""
    sample: dict[str, Any] | None = None
    """For `PartlyLabelled`, the "labelled_rows", and under "predictions" each predicted label's
    rows and labelled share. If some rows have no label, metrics and supports are estimates."""

    drift: dict[str, Any] | None = None
    """How far the predictions are from the reference windows: its "reference", the "newest" closed
    window, all the "windows", and the "groups" in that newest one."""

    @property
    def verdict(self) -> str | None:
        """The outcome of all its checks: "passed", "failed", "inconclusive", or None if none."""
        checks = [*(self.gates or ()), *(self.alarm_checks or ())]
        return overall(checks) if checks else None

    def to_dict(self) -> dict[str, Any]:
        """Convert the report to plain Python values that are ready for JSON.

        Returns:
            A dict of "task", "rows", "skipped", "metrics", "labels", "notes" and the other parts
            that the report has. An undefined value is None.

        Example:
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
        if self.standings is not None:
            result["ranked_by"] = self.standings.metric
            result["models"] = self.standings.models
            result["pairs"] = self.standings.pairs
        for name in _OPTIONAL_FIELDS:
            value = getattr(self, name)
            if value is not None:
                result[name] = value
        result["notes"] = self.notes
        return defined(result)

    def to_records(self) -> list[tuple[str, Any, str, float | None]]:
        """List every value of the report, for example to log them.

        Returns:
            A list of (scope, name, metric, value). The scope is "all", "label", "group", "window",
            "cell", "slice", "gap", "gains", "gate", "drift", "labelling", "alarm", "provisional",
            "log_gap", "model" or "sample". The name says which one, such as a group's key.

        Example:
            >>> import streameval as se
            >>> report = se.Binary().update([0, 1], [1, 1]).report()
            >>> report.to_records()[2]
            ('all', '', 'accuracy', 0.5)
        """
        return records.records_of(self.to_dict())

    def to_text(self, max_lines: int | None = MAX_LINES) -> str:
        """Format the report as plain text, as `print` does.

        Args:
            max_lines: The most labels to list. If there are more, the weakest are shown. None shows
                all.

        Returns:
            The text.

        Example:
            >>> import streameval as se
            >>> report = se.Binary().update([0, 1], [1, 1]).report()
            >>> report.to_text().splitlines()[0]
            'Binary: 2 rows'
        """
        return text.plain(layout.page(self, max_lines))

    def to_markdown(self, max_lines: int | None = MAX_LINES) -> str:
        """Format the report as Markdown, for example for a pull request.

        Args:
            max_lines: The most labels to list. If there are more, the weakest are shown. None shows
                all.

        Returns:
            The text.

        Example:
            >>> import streameval as se
            >>> report = se.Binary().update([0, 1], [1, 1]).report()
            >>> "| label" in report.to_markdown()
            True
        """
        page = layout.page(self, max_lines)
        if self.task == "comparison":
            return comment.comment(page, is_bounded=max_lines is not None)
        return text.markdown(page)

    def to_csv(self) -> str:
        """Format the report as CSV, with one value in each row and no rounding.

        Returns:
            The text, with the columns scope, name, metric and value.

        Example:
            >>> import streameval as se
            >>> report = se.Binary().update([0, 1], [1, 1]).report()
            >>> report.to_csv().splitlines()[:2]
            ['scope,name,metric,value', 'all,,rows,2']
        """
        return text.csv([("scope", "name", "metric", "value"), *self.to_records()])

    def to_html(self) -> str:
        """Format the report as one self-contained web page with plots.

        It needs the `plot` extra.

        Returns:
            The text of the page.

        Example:
            >>> import streameval as se
            >>> report = se.Binary().update([0, 1], [1, 1]).report()
            >>> "Binary: 2 rows" in report.to_html()
            True
        """
        from streameval.report.page import render  # Only now, as it needs the [plot] extra.

        return render(self)

    def to_pandas(self, table: TableName = "labels") -> Any:
        """Return one of the report's tables as a pandas data frame.

        Args:
            table: The table to return, which is "labels", "groups", "windows" or "slices".

        Returns:
            A data frame with a row for each label, group, window or slice.

        Raises:
            InputError: If the report has no such table, or the `pandas` extra is missing.

        Example:
            >>> import streameval as se
            >>> report = se.Binary().update([0, 1], [1, 1]).report()
            >>> report.to_pandas().shape
            (2, 5)
        """
        return _frame_library("pandas", "'streameval[pandas]'").DataFrame(self._columns(table))

    def to_polars(self, table: TableName = "labels") -> Any:
        """Return one of the report's tables as a Polars data frame.

        Args:
            table: The table to return, which is "labels", "groups", "windows" or "slices".

        Returns:
            A data frame with a row for each label, group, window or slice.

        Raises:
            InputError: If the report has no such table, or Polars is not installed.

        Example:
            >>> import streameval as se
            >>> report = se.Binary().update([0, 1], [1, 1]).report()
            >>> report.to_polars().shape
            (2, 5)
        """
        return _frame_library("polars", "polars").DataFrame(self._columns(table), strict=False)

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


def _frame_library(name: str, requirement: str) -> Any:
    """Import a data frame library, or raise an error that says what to install."""
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"to_{name} needs {name}: pip install {requirement}") from None
