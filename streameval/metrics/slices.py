"""Finding the levels, and pairs of levels, on which a model misses more than elsewhere.

docs/reference/slice-search.md gives the method.
Counts come in pairs: misses, and the rows that could miss.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.distributions import clopper_pearson
from streameval.state.tables.table import Table
from streameval.state.tallies.levels import SliceOutcome
from streameval.state.tallies.tally import HASH_BUCKETS

ALPHA = 0.05
FEWEST_IN_A_PAIR = 30

_LEVEL = 0.95
_LEAST_Z = 1.6
"""A smaller normal score has no p-value below ALPHA."""

_CACHED_CELLS = 1 << 21
"""The counts of about so many pairs of levels are kept, since those of all may not fit."""
_CACHED_TABLES = 4
"""Enough for a pair of columns and each of the two alone."""

# The table's keys are two columns' numbers, the level of each, a bucket and an outcome.
_FIRST_LEVEL = 2
_SECOND_LEVEL = 3
_BUCKET = 4
_OUTCOME = 5


class Misses(NamedTuple):
    """The outcomes that count against a metric, and those that count for it."""

    misses: tuple[SliceOutcome, ...]
    hits: tuple[SliceOutcome, ...]


class LevelRun(NamedTuple):
    """Neighbouring levels of one column. It is one level, unless they are ranges of numbers."""

    column: int
    start: int
    stop: int


Slice = tuple[LevelRun, ...]
"""The rows that are in every one of some runs, whose columns differ and ascend."""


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


@dataclass
class SliceSearch:
    """A search of the counts by pair of levels for weak slices."""

    of_pair: Callable[[int, int], Table]
    """Returns the rows of two columns, by their levels, bucket and outcome."""
    sizes: Sequence[int]
    """How many levels each column has."""
    ordered: Sequence[int]
    """How many of each column's levels, from the first, are neighbouring ranges of numbers."""
    metric: Misses

    def __post_init__(self) -> None:
        outcomes = np.arange(len(SliceOutcome))
        is_miss = np.isin(outcomes, self.metric.misses)
        is_judged = is_miss | np.isin(outcomes, self.metric.hits)
        self._counts_by_outcome = np.stack([is_miss, is_judged, np.ones(len(outcomes))])
        self._columns = np.flatnonzero(self.sizes).tolist()
        self._is_clustered = any(
            self.of_pair(column, column).keys[:, _BUCKET].any() for column in self._columns[:1]
        )
        cached_pairs = max(_CACHED_CELLS // max(1, *self.sizes) ** 2, len(self.sizes))
        self._grid = lru_cache(cached_pairs)(self._new_grid)
        self._runs = cache(self._new_runs)
        self._by_run = cache(self._new_by_run)
        self._entries = lru_cache(_CACHED_TABLES)(self._new_entries)
        self.tested = 0

    def findings(self) -> list[Finding]:
        """Return the weak slices, strongest first, and set `tested` to how many were tried."""
        if not self._columns:
            return []
        self.tested = 0
        suspects = [*self._suspect_levels(), *self._suspect_pairs()]
        significant, level = self._significant(suspects)
        kept: list[Slice] = []
        for slice in sorted(significant, key=lambda slice: (-self._strength(slice), len(slice))):
            is_new = not any(_is_a_variant(slice, other) for other in kept)
            if is_new and self._pvalue(slice, kept) <= level:
                kept = self._joined(kept, slice)
        return [self._finding(slice) for slice in sorted(kept, key=self._strength, reverse=True)]

    def _suspect_levels(self) -> Iterator[Slice]:
        """Yield the single runs that pass before the corrections, which are too slow for all."""
        for column in self._columns:
            runs = self._runs(column)
            self.tested += len(runs)
            z = g_test(self._by_run(column), self._count(())[:, None])
            for index in np.flatnonzero(z > _LEAST_Z):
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
            for i, j in np.argwhere(is_large & (z > _LEAST_Z)):
                yield runs_of_a[i], runs_of_b[j]

    def _significant(self, suspects: list[Slice]) -> tuple[list[Slice], float]:
        """Return the suspects that pass Holm's correction, and the level at which it stopped."""
        loosest_level = ALPHA / max(self.tested - len(suspects), 1)
        candidates = []
        for suspect in suspects:
            pvalue = self._pvalue(suspect, [], loosest_level)
            if pvalue <= loosest_level:
                candidates.append((pvalue, suspect))
        significant: list[Slice] = []
        for pvalue, suspect in sorted(candidates):
            if pvalue > ALPHA / (self.tested - len(significant)):
                break
            significant.append(suspect)
        return significant, ALPHA / max(self.tested - len(significant) + 1, 1)

    def _pvalue(self, slice: Slice, stronger: list[Slice], enough: float = 1.0) -> float:
        """Return the largest p-value of a slice against the rest of each of its parents.

        The excess misses of `stronger` findings are left out. Above `enough`, it may be inexact.
        """
        parents: list[Slice] = [(run,) for run in slice] if len(slice) > 1 else [()]
        counts = self._without(slice, stronger)
        scores = [g_test(counts, self._without(parent, stronger)) for parent in parents]
        if self._is_clustered and _tail(min(scores)) <= enough:
            scores = [
                z / sqrt(self._design_effect(slice, parent))
                for z, parent in zip(scores, parents, strict=True)
            ]
        return _tail(min(scores))

    def _without(self, slice: Slice, stronger: list[Slice]) -> Array:
        """Return a slice's counts, less the excess misses that `stronger` findings explain."""
        counts = self._count(slice).copy()
        for other in stronger:
            misses, judged, _ = self._count(other)
            excess_rate = misses / judged - self._rate_elsewhere(other)
            counts[0] -= self._overlap(slice, other) * excess_rate
        return np.maximum(counts, 0)

    def _overlap(self, one: Slice, other: Slice) -> float:
        """Return the judged rows in both slices. Over more than two columns it is an estimate."""
        both = _intersection(one, other)
        if len(both) <= 2:
            return float(self._count(both)[1])
        return min(self._estimated_overlap(one, other), self._estimated_overlap(other, one))

    def _estimated_overlap(self, slice: Slice, further_runs: Slice) -> float:
        """Return about how many of a slice's judged rows are also in all the further runs.

        Each is taken to be as common in the slice as in the slice's run where it is commonest.
        """

        def share_in(run: LevelRun, further: LevelRun) -> float:
            in_both = self._count(_intersection((run,), (further,)))[1]
            return ratio(in_both, self._count((run,))[1], 0.0)

        shares = [max(share_in(run, further) for run in slice) for further in further_runs]
        return float(self._count(slice)[1] * np.prod(shares))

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

    def _joined(self, kept: list[Slice], new: Slice) -> list[Slice]:
        """Return `kept` with a new slice, merged with any that is its neighbouring range."""
        for other in kept:
            pairs = list(zip(new, other, strict=False))
            apart = [(a, b) for a, b in pairs if a != b]
            if len(new) == len(other) and len(apart) == 1:
                a, b = sorted(apart[0])
                if a.column == b.column and a.stop == b.start and b.stop <= self.ordered[a.column]:
                    whole = tuple(x if x == y else a._replace(stop=b.stop) for x, y in pairs)
                    return self._joined([slice for slice in kept if slice != other], whole)
        return [*kept, new]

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
        ends = clopper_pearson(misses / effect, judged / effect, _LEVEL)
        return Finding(slice, rows, misses, judged, self._rate_elsewhere(slice), ends)

    def _count(self, slice: Slice) -> Array:
        """Return a slice's misses, judged rows and rows. The empty slice holds every row."""
        a, b = self._ends(slice)
        cells = self._grid(a.column, b.column)[:, a.start : a.stop, b.start : b.stop]
        return cells.sum(axis=(1, 2))

    def _by_bucket(self, slice: Slice) -> Array:
        """Return a slice's misses and judged rows in each bucket of clusters."""
        a, b = self._ends(slice)
        keys, counts = self._entries(a.column, b.column)
        inside = (a.start <= keys[:, _FIRST_LEVEL]) & (keys[:, _FIRST_LEVEL] < a.stop)
        inside &= (b.start <= keys[:, _SECOND_LEVEL]) & (keys[:, _SECOND_LEVEL] < b.stop)
        return sum_by(keys[inside, _BUCKET], counts[:2, inside], HASH_BUCKETS)

    def _ends(self, slice: Slice) -> tuple[LevelRun, LevelRun]:
        """Return a slice as two runs, which are the same if it has fewer."""
        runs = slice or (LevelRun(self._columns[0], 0, self.sizes[self._columns[0]]),)
        return runs[0], runs[-1]

    def _new_entries(self, a: int, b: int) -> tuple[Array, Array]:
        """Return the keys and counts that the table has for a pair of columns."""
        table = self.of_pair(a, b)
        counts_as = self._counts_by_outcome.take(table.keys[:, _OUTCOME], axis=1)
        return table.keys, counts_as * table.values[:, 0]

    def _new_grid(self, a: int, b: int) -> Array:
        """Return misses, judged rows and rows, by the level of column `a` and of column `b`."""
        keys, counts = self._entries(a, b)
        shape = (self.sizes[a], self.sizes[b])
        cells = keys[:, _FIRST_LEVEL] * shape[1] + keys[:, _SECOND_LEVEL]
        sums = [np.bincount(cells, each, shape[0] * shape[1]) for each in counts]
        return np.reshape(sums, (3, *shape))

    def _new_runs(self, column: int) -> list[LevelRun]:
        """Return every run of a column's neighbouring ranges, and each of its other levels."""
        ordered = self.ordered[column]
        runs = [LevelRun(column, a, b) for a, b in combinations(range(ordered + 1), 2)]
        return runs + [
            LevelRun(column, level, level + 1) for level in range(ordered, self.sizes[column])
        ]

    def _summed_by_run(self, counts: Array, column: int, axis: int) -> Array:
        """Return counts whose `axis` has a column's runs in place of its levels."""
        if not self.ordered[column]:
            return counts
        _, starts, stops = np.array(self._runs(column)).T
        before = np.insert(counts.cumsum(axis), 0, 0, axis)
        return before.take(stops, axis) - before.take(starts, axis)

    def _new_by_run(self, column: int) -> Array:
        """Return misses, judged rows and rows, for each of a column's runs."""
        return self._summed_by_run(self._grid(column, column).sum(axis=2), column, 1)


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


def _tail(z: Array) -> float:
    """Return the one-sided p-value of a normal score."""
    return erfc(float(z) / sqrt(2)) / 2


def _intersection(one: Slice, other: Slice) -> Slice:
    runs = {run.column: run for run in one}
    for run in other:
        earlier = runs.get(run.column, run)
        runs[run.column] = LevelRun(
            run.column, max(earlier.start, run.start), min(earlier.stop, run.stop)
        )
    return tuple(sorted(runs.values()))


def _is_a_variant(one: Slice, other: Slice) -> bool:
    """Return whether two slices are overlapping ranges of the same columns."""
    both = _intersection(one, other)
    return len(one) == len(other) == len(both) and all(run.start < run.stop for run in both)
