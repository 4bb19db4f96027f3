"""What any slice search does: count slices, correct for their number, and join them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.state.tables.table import Table
from streameval.state.tallies.levels import SliceOutcome
from streameval.state.tallies.tally import HASH_BUCKETS

ALPHA = 0.05
FEWEST_IN_A_PAIR = 30

LEVEL = 0.95
LEAST_Z = 1.6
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


@dataclass
class SliceCounts(ABC):
    """The counts by pair of levels, summed over any slice. A search adds its test."""

    of_pair: Callable[[int, int], Table]
    """Returns the rows of two columns, by their levels, bucket and outcome."""
    sizes: Sequence[int]
    """How many levels each column has."""
    ordered: Sequence[int]
    """How many of each column's levels, from the first, are neighbouring ranges of numbers."""
    metric: Misses

    def __post_init__(self) -> None:
        self._counts_by_outcome = self._counted()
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

    @abstractmethod
    def _counted(self) -> Array:
        """Return what each outcome adds to each of a slice's counts. The second is judged rows."""

    @abstractmethod
    def _pvalue(self, slice: Slice, stronger: list[Slice], enough: float = 1.0) -> float:
        """Return a slice's p-value beyond `stronger` findings. Above `enough` it may be inexact."""

    def _significant(
        self, suspects: list[Slice], alpha: float = ALPHA
    ) -> tuple[list[Slice], float]:
        """Return the suspects that pass Holm's correction, and the level at which it stopped."""
        loosest_level = alpha / max(self.tested - len(suspects), 1)
        candidates = []
        for suspect in suspects:
            pvalue = self._pvalue(suspect, [], loosest_level)
            if pvalue <= loosest_level:
                candidates.append((pvalue, suspect))
        significant: list[Slice] = []
        for pvalue, suspect in sorted(candidates):
            if pvalue > alpha / (self.tested - len(significant)):
                break
            significant.append(suspect)
        return significant, alpha / max(self.tested - len(significant) + 1, 1)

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

    def _count(self, slice: Slice) -> Array:
        """Return a slice's counts. The empty slice holds every row."""
        a, b = self._ends(slice)
        cells = self._grid(a.column, b.column)[:, a.start : a.stop, b.start : b.stop]
        return cells.sum(axis=(1, 2))

    def _by_bucket(self, slice: Slice) -> Array:
        """Return a slice's counts in each bucket of clusters."""
        a, b = self._ends(slice)
        keys, counts = self._entries(a.column, b.column)
        inside = (a.start <= keys[:, _FIRST_LEVEL]) & (keys[:, _FIRST_LEVEL] < a.stop)
        inside &= (b.start <= keys[:, _SECOND_LEVEL]) & (keys[:, _SECOND_LEVEL] < b.stop)
        return sum_by(keys[inside, _BUCKET], counts[:, inside], HASH_BUCKETS)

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
        """Return the counts by the level of column `a` and of column `b`."""
        keys, counts = self._entries(a, b)
        shape = (self.sizes[a], self.sizes[b])
        cells = keys[:, _FIRST_LEVEL] * shape[1] + keys[:, _SECOND_LEVEL]
        sums = [np.bincount(cells, each, shape[0] * shape[1]) for each in counts]
        return np.reshape(sums, (len(sums), *shape))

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
        """Return the counts for each of a column's runs."""
        return self._summed_by_run(self._grid(column, column).sum(axis=2), column, 1)


def tail(z: Array) -> float:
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


def is_a_variant(one: Slice, other: Slice) -> bool:
    """Return whether two slices are overlapping ranges of the same columns."""
    both = _intersection(one, other)
    return len(one) == len(other) == len(both) and all(run.start < run.stop for run in both)
