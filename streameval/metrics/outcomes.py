"""Each label's true and false positives and negatives, and the rates that are made of them."""

from __future__ import annotations

from collections.abc import Callable
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np

from streameval.cached import cached
from streameval.inputs.values import Array


class Outcomes:
    """One label against the rest. Labels are the last axis."""

    def __init__(self, tp: Array, fp: Array, fn: Array, tn: Callable[[], Array]) -> None:
        """True negatives cost the most to work out, and few metrics need them."""
        self.tp, self.fp, self.fn, self._tn = tp, fp, fn, tn

    @classmethod
    def out_of(
        cls, total: Array, tp: Array, fp: Array, fn: Array, ignored: Array | int = 0
    ) -> Outcomes:
        """Whatever else is in `total` is a true negative."""

        def negatives() -> Array:
            tn = total - ignored - tp - fp - fn
            # Rounding must not turn "no negatives" into a few.
            return np.where(tn < 1e-13 * total, 0.0, tn) if tn.dtype.kind == "f" else tn

        return cls(tp, fp, fn, negatives)

    @cached
    def tn(self) -> Array:
        return self._tn()

    @property
    def support(self) -> Array:
        return self.tp + self.fn

    @property
    def predicted(self) -> Array:
        return self.tp + self.fp

    @property
    def total(self) -> Array:
        return self.tp + self.fp + self.fn + self.tn

    def map(self, change: Callable[[Any], Any]) -> Outcomes:
        return Outcomes(change(self.tp), change(self.fp), change(self.fn), lambda: change(self.tn))

    def pooled(self, among: Array | None = None) -> Outcomes:
        """As floats, since the sum of many labels' negatives can overflow int64."""
        chosen = True if among is None else among
        return self.map(lambda counts: np.add.reduce(counts, -1, np.float64, where=chosen))


Rate: TypeAlias = Callable[[Outcomes], Any]
"""A formula that works cell by cell."""


_as_floats = methodcaller("astype", np.float64)


@np.errstate(all="ignore")
def evaluated(rate: Rate, outcomes: Outcomes, undefined: float) -> Any:
    """On copies, which a formula may write to, and as floats, whose products do not wrap."""
    values = rate(outcomes.map(_as_floats))
    finite = np.isfinite(values)
    return (
        values if np.count_nonzero(finite) == finite.size else np.where(finite, values, undefined)
    )
