"""The report on the choice of a threshold, or of one for each group or label."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any

from streameval.analysis import curves, own_thresholds
from streameval.analysis.models import is_higher_better, metric_inputs
from streameval.analysis.operating_points import (
    OUTCOME_NAMES,
    OperatingPoint,
    chosen_point,
    current_point,
    operating_points,
    total_of,
)
from streameval.analysis.own_thresholds import Choice
from streameval.analysis.values import compute_overall
from streameval.errors import InputError
from streameval.metrics import shared_threshold
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Metric, MetricOrName
from streameval.report import text
from streameval.report.layout import Page, TextTable
from streameval.report.report import defined
from streameval.state import settings
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.words import amount, counted, key_text, number

_HIGHEST_PRICE = 1e100
_USUAL = ("precision", "recall", "f1")
_USUAL_AVERAGES = ("precision_micro", "recall_micro", "f1_micro", "f1_macro")
_MOST_NAMED = 5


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
        self._gated = [gate.metric for gate in self._gates]
        self._metrics = metrics

    def validate(self, spec: Spec) -> None:
        """Raise InputError if the search cannot be made in a task. It needs no rows."""
        empty = Snapshot.empty(spec)
        inputs = metric_inputs(empty)
        if spec.task.name == "binary" or shared_threshold.is_goal(self._goal, inputs):
            curves.best_threshold(inputs, self._goal, self._gates)
            compute_overall(empty, self._shown(spec.task.name))

    def report(self, snapshot: Snapshot, by_group: bool = False) -> ThresholdReport:
        """Return the choice for all the rows, or `by_group` for each group. Windows are summed."""
        total = total_of(snapshot)
        skipped = snapshot.provenance.skipped_rows
        task = total.spec.task.name
        if by_group:
            if task != "binary":
                raise InputError("only a binary task gets a threshold for each group")
            return self._by_group(snapshot, total, skipped)
        if task != "binary" and not shared_threshold.is_goal(self._goal, metric_inputs(total)):
            return self._by_label(total, skipped)
        points = operating_points(total, self._goal, self._gates, self._shown(task))
        chosen = next((point for point in points if point.role == "chosen"), None)
        conclusion = self._conclusion(chosen, total.spec)
        return ThresholdReport(str(self._goal), total.rows, skipped, points, chosen, conclusion)

    def _shown(self, task: str) -> list[MetricOrName]:
        usual, last = (_USUAL, ["selection_rate"]) if task == "binary" else (_USUAL_AVERAGES, [])
        shown = [self._goal, *usual, *self._gated, *self._metrics, *last]
        return list({str(metric): metric for metric in shown}.values())

    def _by_group(self, snapshot: Snapshot, total: Snapshot, skipped: int) -> ThresholdReport:
        shown = self._shown("binary")
        choices = own_thresholds.by_group(snapshot, self._goal, self._gates, shown)
        own = _points_of_all(choices)
        combined = own_thresholds.of_all_groups(total, own, shown) if own else None
        others = [current_point(total, shown)]
        shared = chosen_point(total, self._goal, self._gates, shown)
        if shared:
            others.append(shared._replace(role="shared"))
        return self._of_parts("group", choices, combined, others, total, skipped)

    def _by_label(self, total: Snapshot, skipped: int) -> ThresholdReport:
        choices = own_thresholds.by_label(total, self._goal, self._gates, self._shown("binary"))
        own = _points_of_all(choices)
        combined = own_thresholds.of_all_labels(total, own, _USUAL_AVERAGES) if own else None
        others = [current_point(total, _USUAL_AVERAGES)]
        return self._of_parts("label", choices, combined, others, total, skipped)

    def _of_parts(
        self,
        noun: str,
        choices: list[Choice],
        combined: OperatingPoint | None,
        others: list[OperatingPoint],
        total: Snapshot,
        skipped: int,
    ) -> ThresholdReport:
        """Return the report on each group's or label's own threshold."""
        conditions = " and ".join(map(str, self._gates))
        if combined:
            conclusion = f"each {noun} has its own threshold, with the best {self._goal}"
            if conditions:
                conclusion += f" of those with {conditions}"
        elif not choices:
            conclusion = self._conclusion(None, total.spec)
        else:
            conclusion = self._conclusion(None, total.spec).removesuffix(" on these rows")
            lacking = [key_text(choice.name) for choice in choices if choice.point is None]
            conclusion += f" for {len(lacking):,} of {counted(len(choices), noun)}"
            conclusion += f": {', '.join(lacking[:_MOST_NAMED])}"
            if len(lacking) > _MOST_NAMED:
                conclusion += " and others"
        return OwnThresholdsReport(
            goal=str(self._goal),
            rows=total.rows,
            skipped=skipped,
            points=[*others, combined] if combined else others,
            chosen=combined,
            conclusion=conclusion,
            noun=noun,
            choices=choices,
            shown=[str(metric) for metric in self._shown("binary")],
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


def _points_of_all(choices: Sequence[Choice]) -> list[OperatingPoint]:
    """Return the chosen points, or none unless every group or label has one."""
    points = [choice.point for choice in choices if choice.point]
    return points if len(points) == len(choices) else []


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

    @property
    def is_found(self) -> bool:
        """Whether every threshold that was asked for was found."""
        return self.chosen is not None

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
        title = f"Threshold: {counted(self.rows, 'row')}"
        sentence = f"{self.conclusion[0].upper()}{self.conclusion[1:]}."
        return Page(title, self._tables(), [], [sentence])

    def _tables(self) -> list[TextTable]:
        return [TextTable(self._header(), [[point.role, *_cells(point)] for point in self.points])]


@dataclass(frozen=True)
class OwnThresholdsReport(ThresholdReport):
    """A threshold for each group or label. Its `chosen` point is the result of using them all."""

    noun: str
    """This is "group" or "label"."""
    choices: list[Choice]
    shown: list[str]
    """The names of each choice's metrics."""

    def to_dict(self) -> dict[str, Any]:
        entries = []
        for name, rows, point in self.choices:
            entry = {"key": name, "rows": rows} if self.noun == "group" else {"label": name}
            entry["threshold"] = point.threshold if point else None
            if point:
                entry |= {"metrics": point.metrics, "counts": point.counts}
            entries.append(entry)
        result = super().to_dict()
        del result["threshold"]
        return result | {f"{self.noun}s": defined(entries)}

    def to_csv(self) -> str:
        """Return CSV with a row for each group or label, with no digits lost."""
        header = [self.noun, "threshold", *self.shown, *OUTCOME_NAMES]
        rows = []
        for name, _, point in self.choices:
            cells: list[Any] = [None] * (len(header) - 1)
            if point:
                cells = [point.threshold, *point.metrics.values(), *point.counts.values()]
            rows.append([key_text(name), *cells])
        return text.csv([header, *defined(rows)])

    def _tables(self) -> list[TextTable]:
        header = [self.noun, "threshold", *self.shown, *OUTCOME_NAMES]
        lacking = ["none", *[""] * (len(header) - 2)]
        rows = [
            [key_text(name), *(_cells(point) if point else lacking)]
            for name, _, point in self.choices
        ]
        return [TextTable(header, rows), *super()._tables()]


def _cells(point: OperatingPoint) -> list[str]:
    """Return a point's threshold, metrics and counts as text."""
    threshold = "own" if isnan(point.threshold) else repr(point.threshold)
    return [threshold, *map(number, point.metrics.values()), *map(amount, point.counts.values())]
