"""What a metric needs and applies to, and one with its arguments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import numpy as np

from streameval.cached import cached
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.evidence import Average, Evidence, TaskName
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.scores import Option

SINGLE: tuple[TaskName, ...] = ("binary", "multiclass")
MULTILABEL: tuple[TaskName, ...] = ("multilabel",)
ROW_TASKS = SINGLE + MULTILABEL
ALL: tuple[TaskName, ...] = (*ROW_TASKS, "spans")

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
"""The prefixes of names in a comparison: either model's value, B less A, and B's improvement."""


@dataclass(frozen=True)
class Definition:
    name: str
    """With {} where a number goes."""
    tasks: tuple[TaskName, ...]
    formula: Callable[[Evidence, Query], Any]
    averages: tuple[Average, ...] = ()
    """Empty for a metric that is not worked out label by label."""
    listed: bool = True
    """Whether `compute()` gives it unasked."""
    listed_averages: tuple[Average, ...] = OVER_ROWS_TOO
    needs_rows: bool = False
    """Whether it reads each row's predictions."""
    higher_is_better: bool = True
    needs_negatives: bool = False
    """Whether it counts true negatives, which spans do not have."""
    needs: Option | None = None
    """The option that tracks it. None for a count metric."""
    span: tuple[float, float] = (0, 1)
    """Its least and greatest values."""

    @property
    def takes_zero_division(self) -> bool:
        return self.needs in (None, "top_k")

    def limits(self, evidence: Evidence) -> tuple[float, float]:
        return (0, np.inf) if (self.name, evidence.task) == ("brier", "multiclass") else self.span

    @cached
    def averages_for(self) -> dict[TaskName, list[Average]]:
        found = {task: [a for a in self.averages if _ONLY_FOR.get(a, task) == task] for task in ALL}
        return found | {"binary": ["binary"]} if self.needs == "curves" else found


class Query(NamedTuple):
    """A metric with its arguments."""

    metric: Definition
    average: Average = None
    labels: Any = None
    number: float | None = None
    zero_division: ZeroDivision = None
    end: str = "estimate"
    """Or "low" or "high", for the bounds of a curve's area."""
    model: str = "diff"
    """In a comparison, one of MODELS."""

    @property
    def undefined(self) -> float:
        """The number that stands in for a rate with nothing to divide by."""
        if self.zero_division is None or self.zero_division == STRICT:
            return 0.0 if self.metric.higher_is_better else np.nan
        return self.zero_division

    @property
    def is_strict(self) -> bool:
        return self.zero_division == STRICT

    @property
    def name(self) -> str:
        name = self.metric.name.format(f"{self.number or 0:g}")
        return name if self.average in (None, "binary") else f"{name}_{self.average}"

    def ids(self, evidence: Evidence) -> Array | None:
        return None if self.labels is None else evidence.ids(self.labels)

    def __call__(self, evidence: Evidence) -> Any:
        self.check(evidence.task)
        if reason := self.lacks(evidence):
            raise InputError(f"{self.name} {reason}")
        values, total = self.metric.formula(evidence, self), evidence.total
        if self.is_strict and self.metric.takes_zero_division and np.any(values == 0):
            without_convention = self.metric.formula(evidence, self._replace(zero_division=np.nan))
            values = np.where(np.isnan(without_convention), np.nan, values)
        if total.ndim:
            return np.where(total > 0, values.T, np.nan).T
        return values if total else values * np.nan

    def lacks(self, evidence: Evidence) -> str:
        """Why this state cannot answer, or nothing if it can."""
        if self.metric.needs:
            scores = evidence.kept_scores
            k = self.number if "{}" in self.metric.name else None
            return scores.lacks(self.metric.needs, k) if scores else "needs scores"
        by_row = self.average == "samples" or self.metric.needs_rows
        if by_row and isinstance(evidence.predictions, LabelSets) and not evidence.sets.has_rows:
            return "needs each row's predictions, which at_threshold cannot recover"
        return ""

    def check(self, task: TaskName) -> None:
        if task not in self.metric.tasks:
            raise InputError(f"{self.name} is not a metric of {task} tasks")
        if self.average is not None and self.average not in self.metric.averages_for[task]:
            allowed = [*self.metric.averages_for[task], None]
            raise InputError(
                f"average={brief(self.average)} does not apply to "
                f"{self._replace(average=None).name} in a {task} task; use one of {allowed}"
            )
        if self.average == "samples" and self.labels is not None:
            raise InputError('average="samples" cannot be limited by labels=: rows are not kept')
        is_nan = self.zero_division != self.zero_division
        if not (self.zero_division in (None, 0, 1, STRICT) or is_nan):
            raise InputError(f"zero_division is 0, 1 or NaN, not {brief(self.zero_division)}")
