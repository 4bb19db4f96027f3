"""Definitions of metrics, and queries, which are a metric with its arguments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import numpy as np

from streameval.cached import cached
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.confusion import Confusion
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.labelled_sample import Estimate
from streameval.metrics.metric_inputs import CUT_LISTS, Average, MetricInputs
from streameval.metrics.shares import Share
from streameval.metrics.sweeps import SweptMetric
from streameval.state.tallies.tracking import TaskName

SINGLE: tuple[TaskName, ...] = ("binary", "multiclass")
MULTILABEL: tuple[TaskName, ...] = ("multilabel",)
ROW_TASKS = SINGLE + MULTILABEL
ALL: tuple[TaskName, ...] = (*ROW_TASKS, "spans")
MEAN: tuple[TaskName, ...] = ("mean",)

OVER_LABELS: tuple[Average, ...] = ("binary", "macro", "micro", "weighted")
OVER_ROWS_TOO: tuple[Average, ...] = (*OVER_LABELS, "samples")
_ONLY_FOR: dict[Average, TaskName] = {"binary": "binary", "samples": "multilabel"}

ZeroDivision: TypeAlias = float | Literal["strict"] | None
"""What stands in for a rate that has nothing to divide by.

None follows convention: 0 as in scikit-learn, but NaN for a rate where lower is better, since 0
would be its best value. STRICT is the same inside an average, but gives NaN for a value that rests
on convention alone, such as the F1 of rows with no true or predicted positive.
"""

STRICT: Final = "strict"

MODELS = ("a", "b", "diff", "gain")
"""The prefixes of names in a comparison: either model's value, B minus A, and B's improvement."""


@dataclass(frozen=True)
class Definition:
    """A metric's formula, the tasks that it applies to, and what it needs."""

    name: str
    """The name, with {} where a number goes, as in "f{}" for F1 and F2."""
    tasks: tuple[TaskName, ...]
    formula: Callable[[MetricInputs, Query], Any]
    averages: tuple[Average, ...] = ()
    """The averages that it takes. A metric that is not computed by label has none."""
    listed: bool = True
    """Whether `compute()` gives it unasked."""
    listed_averages: tuple[Average, ...] = OVER_ROWS_TOO
    needs_rows: bool = False
    """Whether it reads each row's predictions."""
    higher_is_better: bool = True
    needs_negatives: bool = False
    """Whether it counts true negatives, which spans do not have."""
    needs: str | None = None
    """The option that turns on the tally that it reads. None for a count metric."""
    span: tuple[float, float] = (0, 1)
    """Its least and greatest values."""
    share: Share | None = None
    """How it is a share of rows, if it is one. Slice searches take only such metrics."""
    ideal: float | None = None
    """Its best value, if neither higher nor lower is better. `higher_is_better` is then void."""
    by_class: Definition | None = None
    """What its name means for one class of Multiclass or their average, if that is different."""
    point: SweptMetric | None = None
    """Its `Area`, if it is an operating point. That says what its goal and condition are."""
    lacks: Callable[[MetricInputs], str] | None = None
    """Returns why some inputs cannot answer it, for a metric whose `needs` does not settle that."""

    @property
    def takes_zero_division(self) -> bool:
        return self.needs in (None, "top_k")

    def limits(self, inputs: MetricInputs) -> tuple[float, float]:
        """Return the least and greatest values that the metric can have in this task."""
        if self.name == "brier" and inputs.task == "multiclass":
            return (0, np.inf)
        return self.span

    @cached
    def averages_for(self) -> dict[TaskName, list[Average]]:
        """Return the averages that each task may ask for."""
        by_task = {
            task: [average for average in self.averages if _ONLY_FOR.get(average, task) == task]
            for task in (*ALL, *MEAN)
        }
        if self.needs == "curves":
            by_task["binary"] = ["binary"]  # Binary keeps the positive label's curve only.
        return by_task


class Query(NamedTuple):
    """A metric with its arguments."""

    metric: Definition
    average: Average = None
    labels: Any = None
    number: float | None = None
    zero_division: ZeroDivision = None
    end: str = "estimate"
    """Which of a curve area's three values is wanted: "estimate", "low" or "high"."""
    model: str = "diff"
    """Which value of a comparison is wanted. It is one of MODELS."""

    @property
    def undefined(self) -> float:
        """Return the number that stands in for a rate with nothing to divide by."""
        if self.zero_division is None or self.zero_division == STRICT:
            return 0.0 if self.metric.higher_is_better else np.nan
        return self.zero_division

    @property
    def is_strict(self) -> bool:
        return self.zero_division == STRICT

    @property
    def name(self) -> str:
        """Return the name that reports use, such as "f1_macro". It leaves out any label."""
        name = self.metric.name.format(f"{self.number or 0:g}")
        return name if self.average in (None, "binary") else f"{name}_{self.average}"

    @property
    def share(self) -> Share | None:
        """Return how the value is a share of rows, or None if, like a macro average, it is not."""
        share = self.metric.share
        if share is None or self.average not in (None, "binary", "micro"):
            return None
        if share.is_f_score and self.number not in (None, 1):
            return None
        return share

    def for_task(self, task: TaskName) -> Query:
        """Return the query, with the metric's form for each class if that is what it asks for."""
        by_class = self.metric.by_class
        if by_class and task == "multiclass" and (self.average or self.labels is not None):
            return self._replace(metric=by_class)
        return self

    def ids(self, inputs: MetricInputs) -> Array | None:
        """Return the ids of the chosen labels, or None if none were chosen."""
        return None if self.labels is None else inputs.ids(self.labels)

    def __call__(self, inputs: MetricInputs) -> Any:
        """Return the metric's value, which is NaN wherever no rows were counted."""
        self.check(inputs.task)
        reason = self.lacks(inputs)
        if reason:
            raise InputError(f"{self.name} {reason}")
        if self.labels is not None and self.metric.needs and not len(inputs.labels):
            # The chosen labels are yet to be found, so they have no columns of scores.
            by_label = (len(self.labels),) if self.metric.averages and not self.average else ()
            return np.full(np.shape(inputs.total) + by_label, np.nan)
        if type(inputs.predictions) is Estimate and inputs.predictions.sample.unknown.any():
            return self._where_known(inputs, inputs.predictions.sample.completions())
        values = self.metric.formula(inputs, self)
        # An area above 0 shows that there are rows, which spares counting their predictions.
        if self.metric.needs == "curves" and (values > 0).all():
            return values
        total = inputs.total
        # A 0 may only be standing in for an undefined rate, which a second pass reveals.
        is_strict = self.zero_division == STRICT
        if is_strict and self.metric.takes_zero_division and np.any(values == 0):
            without_convention = self.metric.formula(inputs, self._replace(zero_division=np.nan))
            values = np.where(np.isnan(without_convention), np.nan, values)
        if total.ndim:
            return np.where(total > 0, values.T, np.nan).T
        return values if total else values * np.nan

    def _where_known(self, inputs: MetricInputs, completions: list[Confusion]) -> Any:
        """Return the metric's value, or NaN where it depends on labels that nobody has seen."""
        alternatives = [replace(inputs, predictions=each) for each in completions]
        is_known: Any = True
        # The strict query shows values that are equal only by convention.
        for query in (self._replace(zero_division=STRICT), self):
            values, *others = [query(each) for each in alternatives]
            for other in others:
                is_known = is_known & np.isclose(values, other, 1e-12, 1e-15, equal_nan=True)
        return np.where(is_known, values, np.nan)[()]

    def lacks(self, inputs: MetricInputs) -> str:
        """Return why these inputs cannot answer the query, or "" if they can."""
        if self.metric.lacks:
            return self.metric.lacks(inputs)
        if self.metric.needs == "nan" and inputs.task == "mean":
            return "" if inputs.means.counts_nan else 'was not tracked; use Mean(nan="miss")'
        if self.metric.needs:
            scores = inputs.kept_scores
            k = self.number if "{}" in self.metric.name else None
            return scores.lacks(self.metric.needs, k) if scores else "needs scores"
        if inputs.task == "multilabel" and inputs.has_cut_lists:
            return CUT_LISTS
        by_row = self.average == "samples" or self.metric.needs_rows
        if by_row and isinstance(inputs.predictions, LabelSets) and not inputs.sets.has_rows:
            return "needs each row's predictions, which at_threshold cannot recover"
        return ""

    def check(self, task: TaskName) -> None:
        """Raise if the metric or its arguments do not suit the task."""
        if task not in self.metric.tasks:
            if task == "multiclass" and self.metric.by_class:
                raise InputError(f"{self.name} needs a class, as in {self.name}[LABEL]")
            raise InputError(f"{self.name} is not a metric of {task} tasks")
        if self.average is not None and self.average not in self.metric.averages_for[task]:
            allowed = [*self.metric.averages_for[task], None]
            raise InputError(
                f"average={brief(self.average)} does not apply to "
                f"{self._replace(average=None).name} in a {task} task; use one of {allowed}"
            )
        is_nan = self.zero_division != self.zero_division
        if not (self.zero_division in (None, 0, 1, STRICT) or is_nan):
            raise InputError(f"zero_division must be 0, 1 or NaN, not {brief(self.zero_division)}")
