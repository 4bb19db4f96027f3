"""A metric that is a formula over each label's outcomes: a user's own, or one of ours."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.vocabulary import Label, named_label
from streameval.metrics.gates import Gate
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.outcomes import Outcomes, Rate, evaluated
from streameval.metrics.qualified import Qualified
from streameval.metrics.queries import ALL, OVER_LABELS, OVER_ROWS_TOO, ROW_TASKS, Definition, Query
from streameval.metrics.shares import share_of

AverageName: TypeAlias = Literal["binary", "macro", "micro", "weighted", "samples"]


class Metric:
    """A metric of your own, computed from counts, for use wherever a metric's name is taken.

    A `Binary` gives the positive label's value. Other tasks need an `average`, or one label, as in
    `metric["spam"]`. Comparing it with a number, as in `cost <= 3`, makes a condition for
    `require` or `alarms`. Slice searches take it too, if its formula divides a sum of outcomes by a
    sum that includes them.

    Args:
        name: The key under which its value appears in results.
        formula: A function of one object, whose attributes `tp`, `fp`, `fn`, `tn`, `support`,
            `predicted` and `total` are arrays of floats. It must work element by element.
        higher_is_better: Whether a higher value is a better one. It guides `best_threshold`. If it
            is False, an undefined value is by default NaN instead of 0.
        average: How to combine the labels' values, such as "macro", "micro" or "weighted". By
            default there is no average.
        undefined: The value where the formula divides by zero. By default it is the call's
            `zero_division`.

    Raises:
        InputError: If the name, formula or average is invalid.

    Example:
        >>> import streameval as se
        >>> cost = se.Metric("cost", lambda c: (c.fp + 9 * c.fn) / c.total, higher_is_better=False)
        >>> acc = se.Binary().update([1, 1, 0, 0], [1, 0, 1, 0])
        >>> acc.compute(cost, cost[0])
        {'cost': 2.5, 'cost[0]': 2.5}
        >>> acc.require(cost <= 3)
        {'cost': 2.5}
    """

    __iter__ = None  # Or `metric[0]` would make it look like an endless list.

    def __init__(
        self,
        name: str,
        formula: Rate,
        higher_is_better: bool = True,
        *,
        average: AverageName | None = None,
        undefined: float | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"a metric's name must be text, not {brief(name)}")
        needs_negatives = _counts_negatives(name, formula)
        self.name = name
        self._stem = name
        self.definition = Definition(
            name.replace("{", "{{").replace("}", "}}"),
            ROW_TASKS if needs_negatives else ALL,
            partial(over_labels, formula, undefined),
            OVER_LABELS if needs_negatives else OVER_ROWS_TOO,
            higher_is_better=bool(higher_is_better),
            needs_negatives=needs_negatives,
            span=(-np.inf, np.inf),
            share=share_of(formula),
        )
        self.average = None if average is None else self._checked(average)
        self.label: Label | None = None

    def averaged(self, average: AverageName) -> Self:
        """Make the same metric with an average over labels.

        Args:
            average: How to combine the labels' values, such as "macro", "micro" or "weighted".

        Returns:
            A new `Metric`, whose name ends with the average, as in "missed_macro".

        Raises:
            InputError: If the average is unknown, or does not suit the formula.

        Example:
            >>> import streameval as se
            >>> missed = se.Metric("missed", lambda c: c.fn / c.support)
            >>> se.Multiclass().update([0, 1, 1], [0, 1, 0]).compute(missed.averaged("macro"))
            {'missed_macro': 0.25}
        """
        return self._variant(f"_{average}", self._checked(average), None)

    def __getitem__(self, label: Label) -> Self:
        label = named_label("label", label)
        return self._variant(f"[{label}]", None, label)

    def __ge__(self, bound: float) -> Gate:
        return Gate(self.name, ">=", float(bound), self)

    def __gt__(self, bound: float) -> Gate:
        return Gate(self.name, ">", float(bound), self)

    def __le__(self, bound: float) -> Gate:
        return Gate(self.name, "<=", float(bound), self)

    def __lt__(self, bound: float) -> Gate:
        return Gate(self.name, "<", float(bound), self)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Metric {self.name}>"

    def _checked(self, average: AverageName) -> AverageName:
        averages = self.definition.averages
        if average not in averages:
            raise InputError(f"average={brief(average)} is not one of {list(averages)}")
        return average

    def _variant(self, suffix: str, average: AverageName | None, label: Label | None) -> Self:
        variant = copy(self)
        variant.name = self._stem + suffix
        variant.average = average
        variant.label = label
        return variant


MetricOrName: TypeAlias = str | Metric | Qualified


def over_labels(rate: Rate, undefined: float | None, inputs: MetricInputs, query: Query) -> Any:
    """Return a per-label rate under the query's average.

    `undefined`, if given, overrides the query's value for a division by zero.
    """
    undefined = query.undefined if undefined is None else undefined
    return inputs.rate(rate, query.average, query.ids(inputs), undefined)


def _counts_negatives(name: str, formula: Rate) -> bool:
    """Return whether a formula reads true negatives.

    This tries it on made-up counts, so a faulty formula is refused where it is written.
    """
    cells = np.arange(1.0, 7).reshape(2, 3)
    reads_negatives = False

    def value_at(cells: Any) -> Any:
        def negatives() -> Any:
            nonlocal reads_negatives
            reads_negatives = True
            return 7 * cells

        return evaluated(formula, Outcomes(cells, cells**2, 9 - cells, negatives), np.nan)

    remedy = "it must work cell by cell on the arrays c.tp, c.fp, c.fn and c.tn, as NumPy does"
    try:
        together = value_at(cells)
        alone = value_at(cells[-1:, -1:])
    except Exception as error:
        raise InputError(f"the formula of {name} failed ({error}); {remedy}") from error
    if np.shape(together) != cells.shape:
        raise InputError(f"the formula of {name} gave no value for each label; {remedy}")
    if not np.allclose(together[-1, -1], alone, equal_nan=True):
        raise InputError(f"the formula of {name} mixes labels; {remedy}")
    return reads_negatives
