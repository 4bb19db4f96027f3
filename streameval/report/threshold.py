"""The report on the choice of a binary classifier's threshold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from streameval.analysis import curves
from streameval.analysis.models import is_higher_better, metric_inputs
from streameval.analysis.operating_points import (
    OUTCOME_NAMES,
    OperatingPoint,
    binary_total,
    operating_points,
)
from streameval.analysis.values import compute_overall
from streameval.errors import InputError
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Metric, MetricOrName
from streameval.report import text
from streameval.report.layout import Page, TextTable
from streameval.report.report import defined
from streameval.state import settings
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.words import amount, counted, number

_HIGHEST_PRICE = 1e100


def cost_metric(prices: Mapping[str, Any]) -> Metric:
    """Return the metric "cost", given the price of each of some outcomes, such as "fp" and "fn"."""
    checked = {
        name: settings.number(name, price, -_HIGHEST_PRICE, _HIGHEST_PRICE)
        for name, price in prices.items()
    }

    def cost(counts: Any) -> Any:
        return sum(getattr(counts, name) * price for name, price in checked.items())

    return Metric("cost", cost, higher_is_better=False)


class ThresholdSearch:
    """A search for the threshold with the best `goal`, of those that meet each of `require`.

    `metrics` are shown beside the usual ones.
    """

    def __init__(
        self,
        goal: MetricOrName = "f1",
        require: Sequence[str | Gate] = (),
        metrics: Sequence[MetricOrName] = (),
    ) -> None:
        self._goal = goal
        self._gates = [Gate.parse(condition, [goal]) for condition in require]
        if any(gate.end for gate in self._gates):
            raise InputError(
                "a threshold is chosen by metrics' values, not by the ends of intervals; remove "
                ".low or .high from the condition"
            )
        gated = [gate.metric for gate in self._gates]
        shown = [goal, "precision", "recall", "f1", *gated, *metrics, "selection_rate"]
        self._shown = list({str(metric): metric for metric in shown}.values())

    def validate(self, spec: Spec) -> None:
        """Raise InputError if the search cannot be made in a binary task. It needs no rows."""
        empty = Snapshot.empty(spec)
        curves.best_threshold(metric_inputs(empty), self._goal, self._gates)
        compute_overall(empty, self._shown)

    def report(self, snapshot: Snapshot) -> ThresholdReport:
        """Return the choice for all the rows of a binary task, whatever its groups and windows."""
        total = binary_total(snapshot)
        points = operating_points(total, self._goal, self._gates, self._shown)
        chosen = next((point for point in points if point.role == "chosen"), None)
        return ThresholdReport(
            goal=str(self._goal),
            rows=total.rows,
            skipped=snapshot.provenance.skipped_rows,
            points=points,
            chosen=chosen,
            conclusion=self._conclusion(chosen, total.spec),
        )

    def _conclusion(self, chosen: OperatingPoint | None, spec: Spec) -> str:
        conditions = " and ".join(map(str, self._gates))
        if chosen is None and conditions:
            return f"no threshold meets {conditions}"
        if chosen is None:
            return f"{self._goal} is undefined on these rows"
        predicts_positives = chosen.counts["tp"] + chosen.counts["fp"]
        subject = repr(chosen.threshold) if predicts_positives else "predicting no positives"
        best = "highest" if is_higher_better(spec, self._goal) else "lowest"
        conclusion = f"{subject} has the {best} {self._goal}"
        if conditions:
            conclusion += f" of those with {conditions}"
        return conclusion


@dataclass(frozen=True)
class ThresholdReport:
    """The chosen threshold, beside its neighbours and the current one."""

    goal: str
    rows: int
    skipped: int
    points: list[OperatingPoint]
    chosen: OperatingPoint | None
    conclusion: str
    """A clause that says what was chosen, or why nothing was."""

    def to_dict(self) -> dict[str, Any]:
        """Return the report as a dict that is ready for JSON, with None for undefined values."""
        result: dict[str, Any] = {
            "threshold": self.chosen.threshold if self.chosen else None,
            "goal": self.goal,
            "rows": self.rows,
            "skipped": self.skipped,
        }
        if self.chosen:
            result["metrics"] = self.chosen.metrics
            result["counts"] = self.chosen.counts
        result["points"] = [
            {"point": role, "threshold": threshold, "metrics": metrics, "counts": counts}
            for role, threshold, metrics, counts in self.points
        ]
        ready: dict[str, Any] = defined(result)
        return ready

    def to_csv(self) -> str:
        """Return CSV with a row for each threshold, with no digits lost."""
        rows = [
            [point.role, point.threshold, *point.metrics.values(), *point.counts.values()]
            for point in self.points
        ]
        return text.csv([self._header(), *defined(rows)])

    def to_text(self) -> str:
        """Return the conclusion and the table of thresholds as plain text."""
        return text.plain(self._page())

    def to_markdown(self) -> str:
        """Return the conclusion and the table of thresholds as Markdown."""
        return text.markdown(self._page())

    def _header(self) -> list[str]:
        return ["point", "threshold", *self.points[0].metrics, *OUTCOME_NAMES]

    def _page(self) -> Page:
        rows = []
        for point in self.points:
            metrics = map(number, point.metrics.values())
            counts = map(amount, point.counts.values())
            rows.append([point.role, repr(point.threshold), *metrics, *counts])
        title = f"Threshold: {counted(self.rows, 'row')}"
        sentence = f"{self.conclusion[0].upper()}{self.conclusion[1:]}."
        return Page(title, [TextTable(self._header(), rows)], [], [sentence])
