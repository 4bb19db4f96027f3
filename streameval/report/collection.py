"""The report of a collection, which is a report for each member."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from streameval.metrics.verdicts import overall
from streameval.report import text
from streameval.report.report import MAX_LINES, Report


@dataclass(frozen=True, repr=False)
class CollectionReport:
    """The results of a `Collection` at one moment. `report["loss"]` is one member's `Report`.

    Attributes:
        members: Each member's report, by name.

    Example:
        >>> import streameval as se
        >>> report = se.Collection({"loss": se.Mean().update(2.0)}).report()
        >>> report.metrics, report["loss"].rows
        ({'loss/mean': 2.0}, 1)
    """

    members: dict[str, Report]

    def __getitem__(self, name: str) -> Report:
        return self.members[name]

    @property
    def metrics(self) -> dict[str, float]:
        """The value of each metric over all the rows, by a name such as "loss/mean"."""
        return {
            f"{name}/{metric}": value
            for name, report in self.members.items()
            for metric, value in report.metrics.items()
        }

    @property
    def verdict(self) -> str | None:
        """The outcome of all its checks: "passed", "failed", "inconclusive", or None if none."""
        checks = []
        for report in self.members.values():
            checks += [*(report.gates or ()), *(report.alarm_checks or ())]
        return overall(checks) if checks else None

    def to_dict(self) -> dict[str, Any]:
        """Convert the report to plain Python values that are ready for JSON.

        Returns:
            A dict whose "members" has each member's `Report.to_dict`, and any "verdict".

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean()}).report().to_dict()["members"]["loss"]["rows"]
            0
        """
        members = {name: report.to_dict() for name, report in self.members.items()}
        verdict = {} if self.verdict is None else {"verdict": self.verdict}
        return {"task": "collection", "members": members, **verdict}

    def to_text(self, max_lines: int | None = MAX_LINES) -> str:
        """Format the members' reports as plain text, as `print` does.

        Args:
            max_lines: The most labels to list for a member. None shows all.

        Returns:
            The text.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean()}).report().to_text()
            'loss. Mean: 0 rows'
        """
        return "\n\n".join(report.to_text(max_lines) for report in self.members.values())

    def to_markdown(self, max_lines: int | None = MAX_LINES) -> str:
        """Format the members' reports as Markdown.

        Args:
            max_lines: The most labels to list for a member. None shows all.

        Returns:
            The text.

        Example:
            >>> import streameval as se
            >>> "Mean: 0 rows" in se.Collection({"loss": se.Mean()}).report().to_markdown()
            True
        """
        return "\n\n".join(report.to_markdown(max_lines) for report in self.members.values())

    def to_csv(self) -> str:
        """Format the report as CSV, with one value in each row and no rounding.

        Returns:
            The text, with the columns member, scope, name, metric and value.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean()}).report().to_csv().splitlines()[1]
            'loss,all,,rows,0'
        """
        rows: list[Any] = [("member", "scope", "name", "metric", "value")]
        for name, report in self.members.items():
            rows += [(name, *record) for record in report.to_records()]
        return text.csv(rows)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return "\n".join(report._repr_html_() for report in self.members.values())
