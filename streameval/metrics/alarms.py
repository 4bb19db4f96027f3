"""Noticing that a rate has fallen, with a bound on false alarms over a whole run.

docs/reference/alarms.md gives the method.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf, log, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.metrics.distributions import clopper_pearson, student

FEWEST_WINDOWS = 5

_SHARE_FOR_DOUBTS = 0.1
"""Of the chance of a false alarm, the share with which one test casts a doubt in vain."""
ODDS = np.array([1.1, 1.25, 1.5, 2, 3, 6])
"""The falls that are tested for, as factors on the odds of a miss."""
_FAR_ODDS = 2
_Z_OF_A_FIFTH = NormalDist().inv_cdf(0.2)
_LEAST_VARIANCE = 1e-12
_WINDOWS_OF_A_LEVEL = 3
"""In pseudo-trials, fewer windows than this may be outliers and not a level of their own."""


class Fall(NamedTuple):
    """The indices of the windows in which a fall began, raised the alarm, and ended."""

    since: int
    raised: int
    until: int | None
    """The last window of the fall, or None while it lasts."""


class Withheld(NamedTuple):
    """The newest windows whose evidence of a fall was capped."""

    windows: int
    is_strong: bool
    """Whether their whole evidence is well over what raises an alarm."""


@dataclass(frozen=True)
class Detector:
    """A sequential test that a rate, given as hits and trials by window, is under a floor."""

    reference: int
    """How many of the first windows show what is normal."""
    horizon: int
    """How many windows `chance` is spread over."""
    chance: float
    """The chance of any false alarm within the horizon, in one series."""
    has_pseudo_trials: bool = False
    """Whether the trials already allow for how windows vary, though not for heavy tails."""
    windows_to_raise: float = 0
    """If not 0, a window gives at most the log evidence that raises an alarm, divided by this."""

    def with_reference(self, windows: int) -> Detector:
        """Return a copy whose reference is this many windows."""
        return replace(self, reference=windows)

    def is_under(self, hits: Array, trials: Array, floor: float) -> bool:
        """Return whether some windows together are under the floor by more than chance explains."""
        if not len(trials):
            return False
        return clopper_pearson(hits.sum(), trials.sum(), 1 - 2 * self.chance)[1] < floor

    def is_far_under(self, hits: Array, trials: Array, floor: float) -> bool:
        """Return whether some windows together surely have twice the floor's odds of a miss."""
        return self.is_under(hits, trials, floor / (floor + (1 - floor) * _FAR_ODDS))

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
        alike = _split_statistics(rates, np.ones(len(rates)), least_variance=_LEAST_VARIANCE)
        statistics = np.minimum(by_size, alike)
        if self.has_pseudo_trials:
            before = np.arange(1, len(rates))
            fewest = min(_WINDOWS_OF_A_LEVEL, len(rates) // 2)
            statistics[np.minimum(before, len(rates) - before) < fewest] = 0
        tail = _SHARE_FOR_DOUBTS * self.chance / len(statistics)
        if statistics.max() < _critical_t(len(rates) - 2, tail):
            return None
        return int(statistics.argmax()) + 1

    def floor_of(self, hits: Array, trials: Array) -> float:
        """Return a lower confidence bound on the reference windows' true rate."""
        hits = hits[: self.reference]
        trials = trials[: self.reference]
        correlation = 0.0 if self.has_pseudo_trials else _correlation_bounds(hits, trials)[-1]
        design_effect = 1 + correlation * (trials @ trials / trials.sum() - 1)
        level = 1 - 2 * self.chance
        return clopper_pearson(hits.sum() / design_effect, trials.sum() / design_effect, level)[0]

    def drifts(self, hits: Array, trials: Array) -> bool:
        """Return whether neighbouring reference windows are more alike than chance explains."""
        hits = hits[: self.reference]
        trials = trials[: self.reference]
        residuals = (hits - trials * hits.sum() / trials.sum()) / np.sqrt(trials)
        sum_of_squares = residuals @ residuals
        if not sum_of_squares:
            return False
        autocorrelation = residuals[1:] @ residuals[:-1] / sum_of_squares
        z = (autocorrelation + 1 / len(hits)) * sqrt(len(hits))
        return bool(z > NormalDist().inv_cdf(1 - self.chance / 2))

    def falls(self, hits: Array, trials: Array, floor: float, start: int) -> Iterator[Fall]:
        """Yield the falls in the windows from `start` on. Every window must have trials."""
        ratios = self._log_likelihood_ratios(hits, trials, floor)
        scratch = np.empty(len(ODDS))
        capped = np.minimum(ratios, self._most_evidence)
        while True:
            offset = kernels.alarms.first_alarm(capped[start:], self._threshold, scratch)
            if offset < 0:
                return
            raised = start + offset
            # The fall most likely began where the evidence, summed backwards, is greatest.
            backwards = ratios[start : raised + 1][::-1].cumsum(0)
            since = raised - int(backwards.max(1).argmax())
            # It is over once the evidence has ebbed by as much as would seldom happen by chance.
            totals = ratios[since:].cumsum(0)[raised - since :]
            for_any_fall = totals.max(1)
            for_this_fall = totals[:, totals[0].argmax()]
            is_over = np.maximum.accumulate(for_any_fall) - for_any_fall > log(self.horizon)
            is_over &= np.maximum.accumulate(for_this_fall) - for_this_fall > log(self.horizon)
            # A milder fall also makes the evidence ebb, so some window must meet the floor again.
            is_over &= hits[raised:] >= floor * trials[raised:]
            if not is_over.any():
                yield Fall(since, raised, None)
                return
            until = raised + int(for_this_fall[: is_over.argmax()].argmax())
            yield Fall(since, raised, until)
            start = until + 1

    def withheld(self, hits: Array, trials: Array, floor: float, start: int) -> Withheld:
        """Return the newest windows, from `start` on, that each had more evidence than counts."""
        ratios = self._log_likelihood_ratios(hits, trials, floor)[start:].max(axis=1)
        is_capped = ratios[::-1] > self._most_evidence
        windows = int(is_capped.cumprod().sum())
        evidence = ratios[len(ratios) - windows :].sum()
        return Withheld(windows, bool(evidence >= log(self._threshold / _SHARE_FOR_DOUBTS)))

    @property
    def _threshold(self) -> float:
        return self.horizon / self.chance

    @property
    def _most_evidence(self) -> float:
        """The greatest log likelihood ratio that one window can give."""
        return log(self._threshold) / self.windows_to_raise if self.windows_to_raise else inf

    def _log_likelihood_ratios(self, hits: Array, trials: Array, floor: float) -> Array:
        """Return each window's evidence for each of the lower rates, against the floor.

        A window is judged by the reference windows before it, which a fall cannot inflate.
        """
        lower_rates = floor / (floor + (1 - floor) * ODDS)
        ratios = np.empty((len(hits), len(ODDS)))
        if self.has_pseudo_trials:
            kernels.alarms.evidence(hits, trials, np.zeros(len(hits)), floor, lower_rates, ratios)
            return ratios
        last_known = np.arange(len(hits)).clip(FEWEST_WINDOWS, min(self.reference, len(hits))) - 1
        bounds = _correlation_bounds(hits[: self.reference], trials[: self.reference])
        correlations = bounds[last_known]
        kernels.alarms.evidence(hits, trials, correlations, floor, lower_rates, ratios)
        # If rows come in clusters, a small window varies as much over the binomial as a usual one.
        usual_trials = trials.cumsum()[last_known] / (last_known + 1)
        trust = (1 + correlations * (trials - 1)) / (1 + correlations * (usual_trials - 1))
        return ratios * np.minimum(trust, 1)[:, None]


def low_chi_squared(windows: int) -> Array:
    """Return the 20% quantile of chi-squared for the spread of 1, 2, ... `windows` windows."""
    degrees = np.arange(windows).clip(1)
    # This is Wilson and Hilferty's approximation.
    cube_roots = 1 - 2 / (9 * degrees) + _Z_OF_A_FIFTH * np.sqrt(2 / (9 * degrees))
    return np.asarray(degrees * cube_roots**3)


def _correlation_bounds(hits: Array, trials: Array) -> Array:
    """Return an 80% upper bound on the correlation of a window's rows.

    There is one bound for each number of windows, counted from the first.
    """
    bounds = np.empty(len(hits))
    kernels.alarms.bound_correlations(hits, trials, low_chi_squared(len(hits)), bounds)
    return bounds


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
