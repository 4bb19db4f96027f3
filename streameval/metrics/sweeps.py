"""Every threshold of many sketches at once, and the base of the metrics that are read from them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streameval import kernels
from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.metrics.curves import ENDS
from streameval.metrics.outcomes import Outcomes

_BLOCK_ENTRIES = 1 << 15
"""Sketches are swept in blocks of about this many entries, which stay in the processor's cache."""


class NanScores(NamedTuple):
    """Masks of sketches. Rows with NaN scores are kept at the two ends of the scale."""

    present: Array
    """Marks those that may hold such rows."""
    on_top: Array
    """Marks those in which predicting no positives could make such a row right."""
    at_bottom: Array
    """Marks those in which predicting only positives could make such a row right."""


class Sweep:
    """The points of some sketches' curves, one sketch after another.

    A sketch's first point predicts no positives, and each later one adds a step of rows.
    """

    def __init__(self, values: Array, starts: Array, nan: NanScores | None = None) -> None:
        room = 2 * int(starts[-1] - starts[0]) + len(starts)
        counts = np.empty((4, room))
        mixed = np.empty(room, bool)
        limits = np.empty(len(starts), np.int64)
        kernels.points.outcomes(values, starts, counts, mixed, limits)
        self.counts = counts[:, : limits[-1]]
        """TP, FP, FN and TN, each by point."""
        self.mixed = mixed[: limits[-1]]
        """Marks the points that end a step whose order within is unknown."""
        self.firsts = limits[:-1]
        self.lasts = limits[1:] - 1
        self.is_weighted = values.dtype.kind == "f"
        self.nan = nan

    @cached
    def outcomes(self) -> Outcomes:
        return outcomes_of(self.counts)

    @cached
    def mixed_ends(self) -> Array:
        """Return the points that end a step of unknown order."""
        return np.flatnonzero(self.mixed)

    def halfway(self) -> Outcomes:
        """Return a coin toss's outcomes, at which only the data can leave a rate undefined."""
        return outcomes_of((self.counts[:, self.firsts] + self.counts[:, self.lasts]) / 2)

    def corner(self, positives_first: bool) -> Outcomes:
        """Return the outcomes in each mixed step, after all of one class and none of the other."""
        after = self.mixed_ends
        before = after - 1
        of_positives, of_negatives = (after, before) if positives_first else (before, after)
        tp, fp, fn, tn = self.counts
        return Outcomes(
            tp[of_positives], fp[of_negatives], fn[of_positives], lambda: tn[of_negatives]
        )

    def by_point(self, by_sketch: Array) -> Array:
        """Return, for each point, the value that its sketch has."""
        return by_sketch.repeat(self.lasts - self.firsts + 1)

    def greatest(self, by_point: Array) -> Array:
        """Return each sketch's greatest value."""
        return np.maximum.reduceat(by_point, self.firsts)

    def greatest_with(self, by_point: Array, by_mixed_step: Array) -> Array:
        """Return each sketch's greatest value, at a point or inside a mixed step."""
        both = by_point.copy()
        both[self.mixed_ends] = np.maximum(both[self.mixed_ends], by_mixed_step)
        return self.greatest(both)

    def crossing(self, is_short: Array) -> tuple[Array, Array, Array]:
        """Return the counts before and after the step at which `is_short` ends, and if it is mixed.

        In each sketch, the points that it marks must come first.
        """
        short = np.add.reduceat(is_short, self.firsts, dtype=np.int64)
        after = np.minimum(self.firsts + short, self.lasts)
        before = np.maximum(after - 1, self.firsts)
        return self.counts[:, before], self.counts[:, after], self.mixed[after]


class SweptMetric(ABC):
    """An `Area` that is read from the outcomes at each threshold. Counts may be any floats."""

    @np.errstate(all="ignore")
    def __call__(self, values: Array, starts: Array, nan: NanScores | None = None) -> Array:
        ends = np.empty((len(starts) - 1, len(ENDS)))
        block_firsts = np.flatnonzero(np.diff(starts[:-1] // _BLOCK_ENTRIES, prepend=-1))
        for first, stop in pairwise([*block_firsts.tolist(), len(ends)]):
            of_block = None if nan is None else NanScores(*(mask[first:stop] for mask in nan))
            sweep = Sweep(values, starts[first : stop + 1], of_block)
            ends[first:stop] = np.column_stack(self.ends(sweep))
        return ends

    @abstractmethod
    def ends(self, sweep: Sweep) -> tuple[Array, Array, Array]:
        """Return each sketch's estimate, low bound and high bound."""


def outcomes_of(counts: Array) -> Outcomes:
    """Return the outcomes whose TP, FP, FN and TN are the rows of an array."""
    tp, fp, fn, tn = counts
    return Outcomes(tp, fp, fn, lambda: tn)
