"""Finding the levels, and pairs of levels, on which a model misses more than elsewhere.

docs/reference/slice-search.md gives the method.
Counts come in pairs: misses, and the rows that could miss.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from math import sqrt
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.distributions import clopper_pearson
from streameval.metrics.slice_counts import (
    FEWEST_IN_A_PAIR,
    LEAST_Z,
    LEVEL,
    Slice,
    SliceCounts,
    is_a_variant,
    tail,
)
from streameval.state.tallies.levels import SliceOutcome


class Finding(NamedTuple):
    """A slice on which the model misses significantly more than elsewhere."""

    slice: Slice
    rows: int
    misses: int
    judged: int
    """The rows that the metric is a share of."""
    rate_elsewhere: float
    interval: tuple[float, float]
    """The 95% interval of its rate of misses."""


class SliceSearch(SliceCounts):
    """A search for weak slices. A slice's counts are its misses, judged rows and rows."""

    def findings(self) -> list[Finding]:
        """Return the weak slices, strongest first, and set `tested` to how many were tried."""
        if not self._columns:
            return []
        self.tested = 0
        suspects = [*self._suspect_levels(), *self._suspect_pairs()]
        significant, level = self._significant(suspects)
        kept: list[Slice] = []
        for slice in sorted(significant, key=lambda slice: (-self._strength(slice), len(slice))):
            is_new = not any(is_a_variant(slice, other) for other in kept)
            if is_new and self._pvalue(slice, kept) <= level:
                kept = self._joined(kept, slice)
        return [self._finding(slice) for slice in sorted(kept, key=self._strength, reverse=True)]

    def _suspect_levels(self) -> Iterator[Slice]:
        """Yield the single runs that pass before the corrections, which are too slow for all."""
        for column in self._columns:
            runs = self._runs(column)
            self.tested += len(runs)
            z = g_test(self._by_run(column), self._count(())[:, None])
            for index in np.flatnonzero(z > LEAST_Z):
                yield (runs[index],)

    def _suspect_pairs(self) -> Iterator[Slice]:
        """Yield the pairs of runs that, before the corrections, are worse than each run alone."""
        for a, b in combinations(self._columns, 2):
            by_pair = self._summed_by_run(self._summed_by_run(self._grid(a, b), a, 1), b, 2)
            is_large = by_pair[1] >= FEWEST_IN_A_PAIR
            if not is_large.any():
                continue
            against_a = g_test(by_pair, self._by_run(a)[..., None])
            against_b = g_test(by_pair, self._by_run(b)[:, None])
            z = np.minimum(against_a, against_b)
            self.tested += int(np.count_nonzero(is_large))
            runs_of_a = self._runs(a)
            runs_of_b = self._runs(b)
            for i, j in np.argwhere(is_large & (z > LEAST_Z)):
                yield runs_of_a[i], runs_of_b[j]

    def _pvalue(self, slice: Slice, stronger: list[Slice], enough: float = 1.0) -> float:
        """Return the largest p-value of a slice against the rest of each of its parents.

        The excess misses of `stronger` findings are left out. Above `enough`, it may be inexact.
        """
        parents: list[Slice] = [(run,) for run in slice] if len(slice) > 1 else [()]
        counts = self._without(slice, stronger)
        scores = [g_test(counts, self._without(parent, stronger)) for parent in parents]
        if self._is_clustered and tail(min(scores)) <= enough:
            scores = [
                z / sqrt(self._design_effect(slice, parent))
                for z, parent in zip(scores, parents, strict=True)
            ]
        return tail(min(scores))

    def _without(self, slice: Slice, stronger: list[Slice]) -> Array:
        """Return a slice's counts, less the excess misses that `stronger` findings explain."""
        counts = self._count(slice).copy()
        for other in stronger:
            misses, judged, _ = self._count(other)
            excess_rate = misses / judged - self._rate_elsewhere(other)
            counts[0] -= self._overlap(slice, other) * excess_rate
        return np.maximum(counts, 0)

    def _design_effect(self, slice: Slice, parent: Slice) -> float:
        """Return by what factor clusters raise the variance of a slice's difference from the rest.

        Residuals are from the common rate. From its own, a slice of one cluster would not vary.
        """
        part = self._by_bucket(slice)
        whole = self._by_bucket(parent)
        rest = whole - part
        rate = whole[0].sum() / whole[1].sum()
        if not (rest[1].any() and 0 < rate < 1):
            return 1.0
        inside = (part[0] - rate * part[1]) / part[1].sum()
        outside = (rest[0] - rate * rest[1]) / rest[1].sum()
        independent = rate * (1 - rate) * (1 / part[1].sum() + 1 / rest[1].sum())
        return max(float(((inside - outside) ** 2).sum() / independent), 1.0)

    def _strength(self, slice: Slice) -> float:
        """Return a slice's excess misses, scaled by how much they would vary by chance."""
        misses, judged, _ = self._count(slice)
        all_misses, all_judged, _ = self._count(())
        excess = misses - judged * all_misses / all_judged
        return float(ratio(excess, sqrt(judged * (1 - judged / all_judged)), 0.0))

    def _rate_elsewhere(self, slice: Slice) -> float:
        misses, judged, _ = self._count(()) - self._count(slice)
        return float(ratio(misses, judged))

    def _finding(self, slice: Slice) -> Finding:
        misses, judged, rows = map(int, self._count(slice))
        rate = misses / judged
        effect = 1.0
        if self._is_clustered and rate < 1:
            by_bucket = self._by_bucket(slice)
            spread = ((by_bucket[0] - rate * by_bucket[1]) ** 2).sum()
            effect = max(float(spread / (judged * rate * (1 - rate))), 1.0)
        ends = clopper_pearson(misses / effect, judged / effect, LEVEL)
        return Finding(slice, rows, misses, judged, self._rate_elsewhere(slice), ends)

    def _counted(self) -> Array:
        outcomes = np.arange(len(SliceOutcome))
        is_miss = np.isin(outcomes, self.metric.misses)
        is_judged = is_miss | np.isin(outcomes, self.metric.hits)
        return np.stack([is_miss, is_judged, np.ones(len(outcomes))])


@np.errstate(all="ignore")
def g_test(part: Array, whole: Array) -> Array:
    """Return the normal score of there being more misses in `part` than in the rest of `whole`.

    Half a miss is moved to the rest, which keeps small counts from passing too often.
    """
    misses = part[0] - 0.5
    rows = part[1]
    rate = whole[0] / whole[1]
    rest = whole[1] - rows
    observed = misses, rows - misses, whole[0] - misses, rest - whole[0] + misses
    expected = rows * rate, rows * (1 - rate), rest * rate, rest * (1 - rate)
    g = 2 * sum(
        np.where(count > 0, count * np.log(count / mean), 0)
        for count, mean in zip(observed, expected, strict=True)
    )
    return np.where((misses > expected[0]) & (rest > 0), np.sqrt(np.maximum(g, 0)), 0.0)
