"""Finding the levels, and pairs of levels, on which a model misses more than elsewhere.

docs/weak-slices.md gives the method. Counts come in pairs: misses, and the rows that could miss.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from streameval.counts.levels import Outcome
from streameval.counts.table import Table
from streameval.counts.tally import HASH_BUCKETS
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.distributions import clopper_pearson

ALPHA, FEWEST_IN_A_PAIR = 0.05, 30

_RIGHT, _WRONG, _FP, _FN, _TP = Outcome
_BUCKET, _OUTCOME = 4, 5
"""Columns of the table's keys, after two columns' numbers and the level of each."""


class Misses(NamedTuple):
    misses: tuple[Outcome, ...]
    hits: tuple[Outcome, ...]
    counts_misses: bool = False
    """Whether the metric is the share of misses, and not of hits."""


MISSES = {
    "accuracy": Misses((_WRONG, _FP, _FN), (_RIGHT, _TP)),
    "recall": Misses((_FN,), (_TP,)),
    "precision": Misses((_FP,), (_TP,)),
    "fpr": Misses((_FP,), (_RIGHT, _WRONG), True),
    "fnr": Misses((_FN,), (_TP,), True),
    "specificity": Misses((_FP,), (_RIGHT, _WRONG)),
    "npv": Misses((_FN,), (_RIGHT, _WRONG)),
}


class Run(NamedTuple):
    """Neighbouring levels of one column: one, unless they are ranges of numbers."""

    column: int
    start: int
    stop: int


Slice = tuple[Run, ...]
"""The rows in all of them, whose columns differ and ascend."""


class Finding(NamedTuple):
    slice: Slice
    rows: int
    misses: int
    judged: int
    """The rows that the metric is a share of."""
    rate_elsewhere: float
    interval: tuple[float, float]
    """Of its rate of misses."""


@dataclass
class Search:
    table: Table
    sizes: Sequence[int]
    """Each column's levels."""
    ordered: Sequence[int]
    """How many of those, from the first, are ranges that neighbour each other."""
    metric: Misses

    def __post_init__(self) -> None:
        keys, rows = self.table.keys, self.table.values[:, 0]
        is_miss, is_hit = (np.isin(keys[:, _OUTCOME], each) for each in self.metric[:2])
        self._counts = np.stack([rows * is_miss, rows * (is_miss | is_hit), rows]).astype(float)
        self._starts = np.searchsorted(
            keys[:, 0] * len(self.sizes) + keys[:, 1], np.arange(len(self.sizes) ** 2 + 1)
        )
        self._grids: dict[tuple[int, int], Array] = {}
        self._columns = np.flatnonzero(self.sizes).tolist()
        self._is_clustered = bool(keys[:, _BUCKET].any())
        self.tested = 0

    def findings(self) -> list[Finding]:
        if not self._columns:
            return []
        self.tested = 0
        suspects = [*self._suspect_levels(), *self._suspect_pairs()]
        significant, least = self._significant(suspects)
        kept: list[Slice] = []
        for each in sorted(significant, key=lambda each: (-self._strength(each), len(each))):
            is_new = not any(_is_a_variant(each, other) for other in kept)
            if is_new and self._p(each, kept) <= least:
                kept = self._joined(kept, each)
        return [self._finding(each) for each in sorted(kept, key=self._strength, reverse=True)]

    def _suspect_levels(self) -> Iterator[Slice]:
        """Those that pass before the corrections, which are too slow to make for all."""
        for column in self._columns:
            runs, own = self._runs(column), self._by_run(column)
            self.tested += len(runs)
            z = g_test(own, self._count(())[:, None])
            yield from ((runs[at],) for at in np.flatnonzero(z > _LEAST_Z))

    def _suspect_pairs(self) -> Iterator[Slice]:
        for a, b in combinations(self._columns, 2):
            own = self._members(a) @ self._grid(a, b) @ self._members(b).T
            z = np.minimum(
                g_test(own, self._by_run(a)[..., None]), g_test(own, self._by_run(b)[:, None])
            )
            self.tested += int(np.count_nonzero(large := own[1] >= FEWEST_IN_A_PAIR))
            first, second = self._runs(a), self._runs(b)
            yield from ((first[i], second[j]) for i, j in np.argwhere(large & (z > _LEAST_Z)))

    def _significant(self, suspects: list[Slice]) -> tuple[list[Slice], float]:
        """By Holm's correction; and the level that it ends at."""
        found: list[Slice] = []
        least = ALPHA / max(self.tested - len(suspects), 1)
        passing = [(p, each) for each in suspects if (p := self._p(each, [], least)) <= least]
        for p, each in sorted(passing):
            if p > ALPHA / (self.tested - len(found)):
                break
            found.append(each)
        return found, ALPHA / max(self.tested - len(found) + 1, 1)

    def _p(self, slice: Slice, stronger: list[Slice], enough: float = 1.0) -> float:
        """Against the rest of each parent, without the excess misses of `stronger` findings.

        Past `enough`, it need not be exact.
        """
        parents: list[Slice] = [(run,) for run in slice] if slice[1:] else [()]
        own = self._without(slice, stronger)
        scores = [g_test(own, self._without(each, stronger)) for each in parents]
        if self._is_clustered and _tail(min(scores)) <= enough:
            scores = [
                z / sqrt(self._design_effect(slice, p))
                for z, p in zip(scores, parents, strict=True)
            ]
        return _tail(min(scores))

    def _without(self, slice: Slice, stronger: list[Slice]) -> Array:
        own = self._count(slice).copy()
        for other in stronger:
            misses, judged, _ = self._count(other)
            own[0] -= self._overlap(slice, other) * (misses / judged - self._rate_elsewhere(other))
        return np.maximum(own, 0)

    def _overlap(self, one: Slice, other: Slice) -> float:
        """The judged rows in both. Only pairs are counted, so over more columns it is estimated."""
        both = _intersection(one, other)
        if len(both) <= 2:
            return float(self._count(both)[1])

        def estimate(slice: Slice, runs: Slice) -> float:
            """Each further run is as common in the slice as in the run that tells most about it."""
            shares = (
                max(
                    ratio(
                        self._count(_intersection((own,), (run,)))[1], self._count((own,))[1], 0.0
                    )
                    for own in slice
                )
                for run in runs
            )
            return float(self._count(slice)[1] * np.prod(list(shares)))

        return min(estimate(one, other), estimate(other, one))

    def _design_effect(self, slice: Slice, parent: Slice) -> float:
        """How much more the difference from the rest varies by bucket than independent rows would.

        Residuals are from the common rate. From its own, a slice of one cluster would not vary.
        """
        own, whole = self._by_bucket(slice), self._by_bucket(parent)
        rest, rate = whole - own, whole[0].sum() / whole[1].sum()
        if not (rest[1].any() and 0 < rate < 1):
            return 1.0
        inside, outside = ((each[0] - rate * each[1]) / each[1].sum() for each in (own, rest))
        independent = rate * (1 - rate) * (1 / own[1].sum() + 1 / rest[1].sum())
        return max(float(((inside - outside) ** 2).sum() / independent), 1.0)

    def _joined(self, kept: list[Slice], new: Slice) -> list[Slice]:
        """A weak range and its weak neighbour are one finding."""
        for other in kept:
            pairs = list(zip(new, other, strict=False))
            apart = [(a, b) for a, b in pairs if a != b]
            if len(new) == len(other) and len(apart) == 1:
                a, b = sorted(apart[0])
                if a.column == b.column and a.stop == b.start and b.stop <= self.ordered[a.column]:
                    whole = tuple(x if x == y else a._replace(stop=b.stop) for x, y in pairs)
                    return self._joined([each for each in kept if each != other], whole)
        return [*kept, new]

    def _strength(self, slice: Slice) -> float:
        (misses, judged, _), everyone = self._count(slice), self._count(())
        excess = misses - judged * everyone[0] / everyone[1]
        return float(ratio(excess, sqrt(judged * (1 - judged / everyone[1])), 0.0))

    def _rate_elsewhere(self, slice: Slice) -> float:
        misses, judged, _ = self._count(()) - self._count(slice)
        return float(ratio(misses, judged))

    def _finding(self, slice: Slice) -> Finding:
        misses, judged, rows = map(int, self._count(slice))
        rate, effect = misses / judged, 1.0
        if self._is_clustered and rate < 1:
            by_bucket = self._by_bucket(slice)
            spread = ((by_bucket[0] - rate * by_bucket[1]) ** 2).sum()
            effect = max(float(spread / (judged * rate * (1 - rate))), 1.0)
        ends = clopper_pearson(misses / effect, judged / effect, 0.95)
        return Finding(slice, rows, misses, judged, self._rate_elsewhere(slice), ends)

    def _count(self, slice: Slice) -> Array:
        """Misses, judged rows, and all rows."""
        a, b = self._ends(slice)
        return self._grid(a.column, b.column)[:, a.start : a.stop, b.start : b.stop].sum(
            axis=(1, 2)
        )

    def _by_bucket(self, slice: Slice) -> Array:
        a, b = self._ends(slice)
        keys, counts = self._entries(a.column, b.column)
        inside = (a.start <= keys[:, 2]) & (keys[:, 2] < a.stop)
        inside &= (b.start <= keys[:, 3]) & (keys[:, 3] < b.stop)
        return sum_by(keys[inside, _BUCKET], counts[:2, inside], HASH_BUCKETS)

    def _ends(self, slice: Slice) -> tuple[Run, Run]:
        runs = slice or (Run(self._columns[0], 0, self.sizes[self._columns[0]]),)
        return runs[0], runs[-1]

    def _entries(self, a: int, b: int) -> tuple[Array, Array]:
        start, stop = self._starts[a * len(self.sizes) + b :][:2]
        return self.table.keys[start:stop], self._counts[:, start:stop]

    def _grid(self, a: int, b: int) -> Array:
        if (a, b) not in self._grids:
            (keys, counts), shape = self._entries(a, b), (self.sizes[a], self.sizes[b])
            cells = sum_by(keys[:, 2] * shape[1] + keys[:, 3], counts, shape[0] * shape[1])
            self._grids[a, b] = cells.reshape(3, *shape)
        return self._grids[a, b]

    def _runs(self, column: int) -> list[Run]:
        ordered = self.ordered[column]
        runs = [Run(column, a, b) for a, b in combinations(range(ordered + 1), 2)]
        return runs + [Run(column, at, at + 1) for at in range(ordered, self.sizes[column])]

    def _members(self, column: int) -> Array:
        """Marks each run's levels."""
        (_, starts, stops), levels = np.array(self._runs(column)).T, np.arange(self.sizes[column])
        return ((starts[:, None] <= levels) & (levels < stops[:, None])).astype(float)

    def _by_run(self, column: int) -> Array:
        return self._grid(column, column).sum(axis=2) @ self._members(column).T


_LEAST_Z = 1.6
"""Under it, no p is below ALPHA."""


@np.errstate(all="ignore")
def g_test(own: Array, whole: Array) -> Array:
    """The normal score of there being more misses in `own` than in the rest of `whole`.

    Half a miss is moved to the rest, which keeps small counts from passing too often.
    """
    misses, rows, rate = own[0] - 0.5, own[1], whole[0] / whole[1]
    rest = whole[1] - rows
    cells = misses, rows - misses, whole[0] - misses, rest - whole[0] + misses
    expected = rows * rate, rows * (1 - rate), rest * rate, rest * (1 - rate)
    g = 2 * sum(np.where(n > 0, n * np.log(n / e), 0) for n, e in zip(cells, expected, strict=True))
    return np.where((misses > expected[0]) & (rest > 0), np.sqrt(np.maximum(g, 0)), 0.0)


def _tail(z: Array) -> float:
    return erfc(float(z) / sqrt(2)) / 2


def _intersection(one: Slice, other: Slice) -> Slice:
    runs = {run.column: run for run in one}
    for run in other:
        own = runs.get(run.column, run)
        runs[run.column] = Run(run.column, max(own.start, run.start), min(own.stop, run.stop))
    return tuple(sorted(runs.values()))


def _is_a_variant(one: Slice, other: Slice) -> bool:
    """Whether they are overlapping ranges of the same columns."""
    both = _intersection(one, other)
    return len(one) == len(other) == len(both) and all(run.start < run.stop for run in both)
