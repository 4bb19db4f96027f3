"""Noticing that a rate has fallen, with a bound on false alarms over a whole run.

docs/alarms.md gives the method.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import log, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.metrics.distributions import clopper_pearson, student

FEWEST_WINDOWS = 5

_SHARE_FOR_CHANGES = 0.1
"""Of the chance of a false alarm, the share with which a steady reference is called unsteady."""
_ODDS = np.array([1.1, 1.25, 1.5, 2, 3, 6])
_FIFTH = NormalDist().inv_cdf(0.2)


class Fall(NamedTuple):
    """Places among a series' windows."""

    since: int
    raised: int
    until: int | None
    """None while it lasts."""


@dataclass(frozen=True)
class Detector:
    reference: int
    horizon: int
    chance: float
    """Of any false alarm within the horizon, in one series."""

    def with_reference(self, windows: int) -> Detector:
        return replace(self, reference=windows)

    def is_under(self, hits: Array, trials: Array, floor: float) -> bool:
        """Return whether some windows together are under the floor by more than chance explains."""
        if not len(trials):
            return False
        return clopper_pearson(hits.sum(), trials.sum(), 1 - 2 * self.chance)[1] < floor

    def change_in_reference(self, hits: Array, trials: Array) -> int | None:
        """Return the reference window from which the rate is clearly another, or None.

        Each split into earlier and later windows gets two t-tests, one that weighs windows by
        their size and one that does not. Either alone is too eager for some kinds of noise.
        """
        hits = hits[: self.reference]
        trials = trials[: self.reference]
        rates = hits / trials
        overall = hits.sum() / trials.sum()
        if not 0 < overall < 1:
            return None
        by_size = _split_statistics(rates, trials, least_variance=overall * (1 - overall))
        alike = _split_statistics(rates, np.ones(len(rates)), least_variance=1e-12)
        statistics = np.minimum(by_size, alike)
        tail = _SHARE_FOR_CHANGES * self.chance / len(statistics)
        if statistics.max() < _critical_t(len(rates) - 2, tail):
            return None
        return int(statistics.argmax()) + 1

    def floor_of(self, hits: Array, trials: Array) -> float:
        """The least that the reference windows' true rate may be."""
        hits, trials = hits[: self.reference], trials[: self.reference]
        spread = 1 + _correlation_bounds(hits, trials)[-1] * (trials @ trials / trials.sum() - 1)
        return clopper_pearson(hits.sum() / spread, trials.sum() / spread, 1 - 2 * self.chance)[0]

    def drifts(self, hits: Array, trials: Array) -> bool:
        """Whether neighbouring reference windows are alike, beyond chance."""
        hits, trials = hits[: self.reference], trials[: self.reference]
        residuals = (hits - trials * hits.sum() / trials.sum()) / np.sqrt(trials)
        if not (total := residuals @ residuals):
            return False
        z = (residuals[1:] @ residuals[:-1] / total + 1 / len(hits)) * sqrt(len(hits))
        return bool(z > NormalDist().inv_cdf(1 - self.chance / 2))

    def falls(self, hits: Array, trials: Array, floor: float, start: int) -> Iterator[Fall]:
        """In the windows from `start` on, of which none is without trials."""
        ratios, sums = self._evidence(hits, trials, floor), np.empty(len(_ODDS))
        threshold = self.horizon / self.chance
        while (found := kernels.alarms.first_alarm(ratios[start:], threshold, sums)) >= 0:
            raised = start + found
            since = raised - int(ratios[start : raised + 1][::-1].cumsum(0).max(1).argmax())
            # It is over once the evidence has ebbed by as much as would seldom happen by chance.
            totals = ratios[since:].cumsum(0)[raised - since :]
            own = totals[:, totals[0].argmax()]
            is_over = np.maximum.accumulate(totals.max(1)) - totals.max(1) > log(self.horizon)
            is_over &= np.maximum.accumulate(own) - own > log(self.horizon)
            if not is_over.any():
                yield Fall(since, raised, None)
                return
            until = raised + int(own[: is_over.argmax()].argmax())
            yield Fall(since, raised, until)
            start = until + 1

    def _evidence(self, hits: Array, trials: Array, floor: float) -> Array:
        """A window is judged by the reference windows before it, which a fall cannot inflate."""
        known = np.arange(len(hits)).clip(FEWEST_WINDOWS, min(self.reference, len(hits))) - 1
        bounds = _correlation_bounds(hits[: self.reference], trials[: self.reference])[known]
        ratios, lower = np.empty((len(hits), len(_ODDS))), floor / (floor + (1 - floor) * _ODDS)
        kernels.alarms.evidence(hits, trials, bounds, floor, lower, ratios)
        # If rows come in clusters, a small window varies as much over the binomial as a usual one.
        usual = trials.cumsum()[known] / (known + 1)
        trust = (1 + bounds * (trials - 1)) / (1 + bounds * (usual - 1))
        return ratios * np.minimum(trust, 1)[:, None]


def _correlation_bounds(hits: Array, trials: Array) -> Array:
    """An 80% upper bound on that of a window's rows, from each start of the windows."""
    degrees, out = np.arange(len(hits)).clip(1), np.empty(len(hits))
    fifths = degrees * (1 - 2 / (9 * degrees) + _FIFTH * np.sqrt(2 / (9 * degrees))) ** 3
    kernels.alarms.bound_correlations(hits, trials, fifths, out)
    return out


def _split_statistics(rates: Array, weights: Array, least_variance: float) -> Array:
    """Return the size of Student's t between the windows before and after each possible split."""
    deviations = rates - np.average(rates, weights=weights)
    earlier_weight = weights.cumsum()[:-1]
    later_weight = weights.sum() - earlier_weight
    earlier_sum = (weights * deviations).cumsum()[:-1]
    between = earlier_sum**2 * (1 / earlier_weight + 1 / later_weight)
    within = (weights @ deviations**2 - between) / (len(rates) - 2)
    return np.sqrt(between / np.maximum(within, least_variance))


@lru_cache(maxsize=64)
def _critical_t(degrees: int, tail: float) -> float:
    return student(degrees, 1 - tail)
