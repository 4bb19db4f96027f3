"""Finding the levels, and pairs of levels, on which model B misses more than model A.

docs/reference/slice-search.md gives the method. A slice's counts are its rows, the rows that
either model is judged on, and then its rows of each of the `_KINDS`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.slice_counts import (
    ALPHA,
    FEWEST_IN_A_PAIR,
    LEAST_Z,
    Slice,
    SliceCounts,
    is_a_variant,
    tail,
)
from streameval.state.tallies.levels import SliceOutcome
from streameval.state.tallies.tally import HASH_BUCKETS

_ALPHA_OF_ALL_ROWS = 0.01
"""The part of ALPHA that the test of all the rows takes. The slices share the rest."""
_Z_OF_INTERVAL = 1.96
_STEP = 1e-6
"""The change in a rate of misses over which a metric's slope is taken."""

_ROWS, _JUDGED = 0, 1
_BY_KIND = slice(2, None)
_MISS, _HIT, _UNJUDGED = range(3)
_KINDS = np.array(list(product(range(3), repeat=2))[:-1])
"""What a row is for model A and for model B, unless neither is judged on it."""
_IS_MISS = (_KINDS == _MISS).T.astype(float)
_IS_JUDGED = (_KINDS != _UNJUDGED).T.astype(float)
_MORE_MISSED = _IS_MISS[1] - _IS_MISS[0]
_MORE_JUDGED = _IS_JUDGED[1] - _IS_JUDGED[0]
_IS_SWAP = (_MORE_MISSED != 0) & (_MORE_JUDGED == 0)
"""The kinds that are a miss for one model and a hit for the other."""


class Regression(NamedTuple):
    """A slice on which B is significantly worse than A. The empty slice holds every row."""

    slice: Slice
    rows: int
    judged: int
    """The rows that B's value is a share of."""
    misses: int
    excess_misses: float
    """B's misses beyond those that A's rate would give."""
    broken: int
    fixed: int
    a: float
    b: float
    interval: tuple[float, float]
    """The 95% interval of B's value minus A's."""
    elsewhere: float
    """B's value minus A's on the other rows."""


class _Loss(NamedTuple):
    """By how many misses B is worse, and the variance of that if the models are equally good."""

    excess: Array
    variance: Array
    rate: Array
    """The two models' common rate of misses."""

    @classmethod
    def of(cls, counts: Array) -> _Loss:
        """Return the loss in one slice, or in each of a row of them."""
        by_kind = counts[_BY_KIND].T
        rate = ratio(by_kind @ _IS_MISS.sum(axis=0), by_kind @ _IS_JUDGED.sum(axis=0), 0.0)
        losses = _losses_by_kind(rate)
        observed = (by_kind * losses**2).sum(axis=-1)
        # Rows that only one model is judged on vary by chance, even if none happened to miss.
        expected = by_kind @ _IS_SWAP + rate * (1 - rate) * (by_kind @ _MORE_JUDGED**2)
        return cls((by_kind * losses).sum(axis=-1), np.maximum(observed, expected), rate)

    @property
    def score(self) -> Array:
        """The normal score of B being worse. One miss is taken off, for continuity."""
        return ratio(self.excess - 1, np.sqrt(self.variance), 0.0)


@dataclass
class RegressionSearch(SliceCounts):
    """A search for the slices on which model B is worse than model A."""

    value_at: Callable[[float], float]
    """Returns the metric's value at a rate of misses."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._loss = cache(self._new_loss)

    def findings(self) -> list[Regression]:
        """Return the regressed slices, strongest first, and set `tested` to how many were tried.

        If B is worse everywhere, the empty slice leads, and the others lose more than the rest.
        """
        if not self._columns:
            return []
        self.tested = 0
        alpha = ALPHA - _ALPHA_OF_ALL_ROWS
        significant, _ = self._significant(list(self._suspects()), alpha)
        # One loss shows in many slices and loosens Holm's level, so the further tests keep this.
        level = alpha / max(self.tested, 1)
        strengths = {slice: self._strength(slice) for slice in significant}
        candidates = [slice for slice in significant if self._is_narrowed_well(slice, strengths)]
        candidates.sort(key=lambda slice: (-strengths[slice], len(slice)))

        is_everywhere = self._is_everywhere(candidates, level)
        if is_everywhere:
            kept = self._pruned(candidates, self._pvalue_against_parents, level)
        else:
            kept = self._pruned(candidates, self._pvalue, level) or candidates[:1]
        kept.sort(key=self._strength, reverse=True)
        return [self._regression(slice) for slice in ([(), *kept] if is_everywhere else kept)]

    def _counted(self) -> Array:
        kind_of = np.full(len(SliceOutcome), _UNJUDGED)
        kind_of[list(self.metric.misses)] = _MISS
        kind_of[list(self.metric.hits)] = _HIT
        kinds = np.array(list(product(kind_of, repeat=2)))
        is_of_kind = (_KINDS[:, None] == kinds).all(axis=-1)
        return np.vstack([np.ones(len(kinds)), is_of_kind.any(axis=0), is_of_kind])

    def _suspects(self) -> Iterator[Slice]:
        """Yield the runs and pairs that pass before the corrections, which are too slow for all."""
        for column in self._columns:
            runs = self._runs(column)
            self.tested += len(runs)
            for index in np.flatnonzero(_Loss.of(self._by_run(column)).score > LEAST_Z):
                yield (runs[index],)
        for a, b in combinations(self._columns, 2):
            by_pair = self._summed_by_run(self._summed_by_run(self._grid(a, b), a, 1), b, 2)
            is_large = by_pair[_JUDGED] >= FEWEST_IN_A_PAIR
            self.tested += int(np.count_nonzero(is_large))
            scores = _Loss.of(by_pair[:, is_large]).score
            for i, j in np.argwhere(is_large)[scores > LEAST_Z]:
                yield self._runs(a)[i], self._runs(b)[j]

    def _new_loss(self, slice: Slice) -> _Loss:
        return _Loss.of(self._count(slice))

    def _strength(self, slice: Slice) -> float:
        return float(self._loss(slice).score)

    def _pvalue(self, slice: Slice, stronger: list[Slice], enough: float = 1.0) -> float:
        """Return the p-value of B being worse in a slice, without the losses of `stronger` ones."""
        loss = self._loss(slice)
        explained = sum(self._overlap(slice, other) * self._per_row(other) for other in stronger)
        loss = loss._replace(excess=loss.excess - explained)
        if self._is_clustered and tail(loss.score) <= enough:
            loss = self._with_clusters(slice, loss)
        return tail(loss.score)

    def _with_clusters(self, slice: Slice, loss: _Loss) -> _Loss:
        """Return a loss with the variance that its buckets show, if that is greater.

        They vary about 0. About their own mean, a slice of one cluster would not vary.
        """
        by_bucket = _losses_by_kind(loss.rate) @ self._by_bucket(slice)[_BY_KIND]
        return loss._replace(variance=np.maximum(loss.variance, (by_bucket**2).sum()))

    def _per_row(self, slice: Slice) -> float:
        return float(ratio(self._loss(slice).excess, self._count(slice)[_JUDGED], 0.0))

    def _pvalue_against_parents(self, slice: Slice, stronger: list[Slice]) -> float:
        """Return the largest p-value of a slice losing more than the rest of each parent."""
        parents: list[Slice] = [(run,) for run in slice] if len(slice) > 1 else [()]
        return max(self._pvalue_against(slice, parent, stronger) for parent in parents)

    def _pvalue_against(self, slice: Slice, parent: Slice, stronger: list[Slice]) -> float:
        """Return the p-value of a slice losing more for each row than the rest of its parent."""
        inside = self._count(slice)
        outside = self._count(parent) - inside
        if not outside[_JUDGED]:
            return 1.0
        own = self._loss(slice)
        rest = _Loss.of(outside)
        gap = own.excess / inside[_JUDGED] - rest.excess / outside[_JUDGED]
        if gap <= 0 and not stronger:
            return 1.0
        for other in stronger:
            beyond = self._per_row(other) - _loss_per_row(self._count(()) - self._count(other))
            shared = self._overlap(slice, other)
            shared_outside = self._overlap(parent, other) - shared
            gap -= beyond * (shared / inside[_JUDGED] - shared_outside / outside[_JUDGED])
        variance = own.variance / inside[_JUDGED] ** 2 + rest.variance / outside[_JUDGED] ** 2
        if self._is_clustered:
            part = self._by_bucket(slice)
            common = self._per_row(parent)
            residuals = _residuals(part, common) - _residuals(
                self._by_bucket(parent) - part, common
            )
            variance = max(variance, (residuals**2).sum())
        return tail(ratio(gap, sqrt(variance), 0.0))

    def _is_narrowed_well(self, slice: Slice, significant: dict[Slice, float]) -> bool:
        """Return whether a slice says more than all the rows do, or than a regressed parent."""
        if len(slice) == 1:
            return bool(self._count(slice)[_JUDGED] < self._count(())[_JUDGED])
        level = ALPHA / sum(self.sizes)  # A parent can be narrowed by any level.
        parents = [(run,) for run in slice if (run,) in significant]
        return all(self._pvalue_against(slice, parent, []) <= level for parent in parents)

    def _is_everywhere(self, candidates: list[Slice], level: float) -> bool:
        """Return whether B is worse even without the slices that stand out, and nowhere better."""
        if self._pvalue((), []) > _ALPHA_OF_ALL_ROWS:
            return False
        overall = self._strength(())
        leading = []
        for slice in candidates:
            # A slice with stronger evidence than all the rows needs less to stand out.
            enough = ALPHA / sum(self.sizes) if self._strength(slice) > overall else level
            if self._pvalue_against_parents(slice, []) <= enough:
                leading.append(slice)
        if self._pvalue((), self._pruned(leading, self._pvalue, level)) > _ALPHA_OF_ALL_ROWS:
            return False
        return not (candidates and self._gains_in_a_level(level))

    def _gains_in_a_level(self, level: float) -> bool:
        for column in self._columns:
            for run in self._runs(column):
                loss = self._loss((run,))
                gain = loss._replace(excess=-loss.excess)
                if self._is_clustered and tail(gain.score) <= level:
                    gain = self._with_clusters((run,), gain)
                if tail(gain.score) <= level:
                    return True
        return False

    def _regression(self, slice: Slice) -> Regression:
        counts = self._count(slice)
        by_kind = counts[_BY_KIND]
        misses = _IS_MISS @ by_kind
        judged = _IS_JUDGED @ by_kind
        a, b = self._values(counts)
        other_a, other_b = self._values(self._count(()) - counts)
        margin = _Z_OF_INTERVAL * self._standard_error(slice)
        return Regression(
            slice,
            rows=int(counts[_ROWS]),
            judged=int(judged[1]),
            misses=int(misses[1]),
            excess_misses=float(misses[1] - misses[0] * judged[1] / judged[0]),
            broken=int(by_kind[_MORE_MISSED > 0].sum()),
            fixed=int(by_kind[_MORE_MISSED < 0].sum()),
            a=a,
            b=b,
            interval=(max(b - a - margin, min(b - a, -1)), min(b - a + margin, max(b - a, 1))),
            elsewhere=other_b - other_a,
        )

    def _values(self, counts: Array) -> list[float]:
        """Return each model's value of the metric, or NaN if it is judged on no row."""
        misses = (_IS_MISS @ counts[_BY_KIND]).tolist()
        judged = (_IS_JUDGED @ counts[_BY_KIND]).tolist()
        return [
            float(self.value_at(m / n)) if n else nan for m, n in zip(misses, judged, strict=True)
        ]

    def _standard_error(self, slice: Slice) -> float:
        """Return that of B's value minus A's, by the delta method."""
        # With one more row broken and one more fixed, no slice seems free of chance.
        by_kind = self._count(slice)[_BY_KIND] + _IS_SWAP
        effects = []
        for is_miss, is_judged in zip(_IS_MISS, _IS_JUDGED, strict=True):
            judged = is_judged @ by_kind
            rate = is_miss @ by_kind / judged
            slope = (self.value_at(rate) - self.value_at(rate * (1 - _STEP))) / (rate * _STEP)
            effects.append(slope * (is_miss - rate * is_judged) / judged)
        effect = effects[1] - effects[0]
        variance = effect**2 @ by_kind
        if self._is_clustered:
            by_bucket = effect @ self._by_bucket(slice)[_BY_KIND]
            variance = max(variance, HASH_BUCKETS * by_bucket.var(ddof=1))
        return sqrt(variance)

    def _pruned(
        self, candidates: list[Slice], pvalue: Callable[[Slice, list[Slice]], float], level: float
    ) -> list[Slice]:
        """Return the candidates that still pass a test, given those that were kept before them."""
        kept: list[Slice] = []
        for slice in candidates:
            is_new = not any(is_a_variant(slice, other) for other in kept)
            if is_new and pvalue(slice, kept) <= level:
                kept = self._joined(kept, slice)
        return kept


def _losses_by_kind(rate: Array) -> Array:
    """Return what a row of each kind adds to B's excess misses, at a common rate of misses."""
    return _MORE_MISSED - np.asarray(rate)[..., None] * _MORE_JUDGED


def _loss_per_row(counts: Array) -> float:
    return float(ratio(_Loss.of(counts).excess, counts[_JUDGED], 0.0))


def _residuals(by_bucket: Array, per_row: float) -> Array:
    """Return what each bucket adds to a slice's loss for each row, beyond `per_row`."""
    counts = by_bucket.sum(axis=1)
    losses = _losses_by_kind(_Loss.of(counts).rate) @ by_bucket[_BY_KIND]
    return (losses - per_row * by_bucket[_JUDGED]) / counts[_JUDGED]
