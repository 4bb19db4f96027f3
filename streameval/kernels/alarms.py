"""The e-detector, which looks for a fall in a rate over one group's windows."""

from __future__ import annotations

from math import exp, lgamma, log, log1p
from typing import Any

import numpy as np

from streameval.kernels.jit import In, Out, helper, kernel

_NEGLIGIBLE_CORRELATION = 1e-7
_MAX_CORRELATION = 0.99
_BISECTIONS = 30
_ROUNDING_SLACK = 1e-9

_MAX_LOG_RATIO = 100.0
"""This is far past any threshold, and keeps the detectors from overflowing."""


@helper
def _likelihood(hits: Any, trials: Any, rate: Any, correlation: Any) -> Any:
    """Return the log of a beta-binomial probability, without its binomial coefficient."""
    misses = trials - hits
    if correlation < _NEGLIGIBLE_CORRELATION:
        return hits * log(rate) + misses * log1p(-rate)
    concentration = 1 / correlation - 1
    alpha = rate * concentration
    beta = (1 - rate) * concentration
    rising = lgamma(hits + alpha) - lgamma(alpha) + lgamma(misses + beta) - lgamma(beta)
    return rising - lgamma(trials + concentration) + lgamma(concentration)


@kernel
def bound_correlations(hits: In, trials: In, quantiles: In, out: Out) -> None:
    """Write an upper bound on the correlation within windows, from the windows up to each one.

    It is the correlation that brings Pearson's statistic down to that window's quantile.
    """
    for last in range(len(out)):
        low = 0.0
        high = _MAX_CORRELATION
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            total_trials = total_hits = squares = 0.0
            for window in range(last + 1):
                weight = 1 / (1 + middle * (trials[window] - 1))
                total_trials += weight * trials[window]
                total_hits += weight * hits[window]
                squares += weight * hits[window] ** 2 / trials[window]
            rate = total_hits / total_trials
            spread = squares - rate * total_hits
            if spread > quantiles[last] * rate * (1 - rate) + _ROUNDING_SLACK * total_hits:
                low = middle
            else:
                high = middle
        out[last] = low


@kernel
def evidence(hits: In, trials: In, correlations: In, floor: float, falls: In, out: Out) -> None:
    """Write, for each window, the log likelihood ratio of each rate in `falls` to the floor."""
    for window in range(len(hits)):
        correlation = correlations[window]
        at_floor = _likelihood(hits[window], trials[window], floor, correlation)
        floor_hits = floor * trials[window]
        floor_hits_at_floor = _likelihood(floor_hits, trials[window], floor, correlation)
        for fall in range(len(falls)):
            rate = falls[fall]
            ratio = _likelihood(hits[window], trials[window], rate, correlation) - at_floor
            # A wide beta is skewed, and would take a window right on the floor as evidence.
            bias = _likelihood(floor_hits, trials[window], rate, correlation) - floor_hits_at_floor
            out[window, fall] = ratio - max(bias, 0.0)


@kernel
def first_alarm(ratios: In, threshold: float, sums: Out) -> int:
    """Return the first window at which the detectors' mean reaches the threshold, or -1."""
    sums[:] = 0
    for window in range(len(ratios)):
        for detector in range(len(sums)):
            sums[detector] = (sums[detector] + 1) * exp(
                min(ratios[window, detector], _MAX_LOG_RATIO)
            )
        if np.sum(sums) >= threshold * len(sums):
            return window
    return -1
