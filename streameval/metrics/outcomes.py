"""Each label's true and false positives and negatives, and the rates that are made of them."""

from __future__ import annotations

from collections.abc import Callable
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np

from streameval.cached import cached
from streameval.inputs.values import Array

_ROUNDING = 1e-13
"""True negatives below this share of the total are only the error of subtracting floats."""


class Outcomes:
    """The TP, FP, FN and TN of each label against the rest. Labels are the last axis."""

    def __init__(self, tp: Array, fp: Array, fn: Array, tn: Callable[[], Array]) -> None:
        """`tn` is a function, since true negatives cost the most and few metrics need them."""
        self.tp = tp
        self.fp = fp
        self.fn = fn
        self._tn = tn

    @classmethod
    def out_of(
        cls, total: Array, tp: Array, fp: Array, fn: Array, ignored: Array | int = 0
    ) -> Outcomes:
        """Return outcomes whose true negatives are whatever else is in `total`."""

        def negatives() -> Array:
            tn = total - ignored - tp - fp - fn
            # Rounding must not turn "no negatives" into a few.
            return np.where(tn < _ROUNDING * total, 0.0, tn) if tn.dtype.kind == "f" else tn

        return cls(tp, fp, fn, negatives)

    @cached
    def tn(self) -> Array:
        return self._tn()

    @property
    def support(self) -> Array:
        """Return the rows in which each label is true."""
        return self.tp + self.fn

    @property
    def predicted(self) -> Array:
        """Return the rows in which each label is predicted."""
        return self.tp + self.fp

    @property
    def total(self) -> Array:
        return self.tp + self.fp + self.fn + self.tn

    def map(self, change: Callable[[Any], Any]) -> Outcomes:
        """Return the outcomes with `change` applied to each of the four counts."""
        return Outcomes(change(self.tp), change(self.fp), change(self.fn), lambda: change(self.tn))

    def pooled(self, among: Array | None = None) -> Outcomes:
        """Return the sums over the labels in `among`, as floats, since int64 could overflow."""
        chosen = True if among is None else among
        return self.map(lambda counts: np.add.reduce(counts, -1, np.float64, where=chosen))


Rate: TypeAlias = Callable[[Outcomes], Any]
"""A formula that works cell by cell."""


_as_floats = methodcaller("astype", np.float64)


@np.errstate(all="ignore")
def evaluated(rate: Rate, outcomes: Outcomes, undefined: float) -> Any:
    """Return a rate's values, with `undefined` wherever they are not finite.

    The formula gets copies, which it may write to, and floats, whose products do not wrap.
    """
    values = rate(outcomes.map(_as_floats))
    finite = np.isfinite(values)
    if np.count_nonzero(finite) == finite.size:
        return values
    return np.where(finite, values, undefined)
