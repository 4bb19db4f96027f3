"""The e-detector, over one group's windows."""

from __future__ import annotations

from math import exp, lgamma, log, log1p
from typing import Any

import numpy as np

from streameval.kernels.jit import In, Out, helper, kernel


@helper
def _likelihood(hits: Any, trials: Any, rate: Any, correlation: Any) -> Any:
    """The log of a beta-binomial probability, but for its binomial coefficient."""
    misses = trials - hits
    if correlation < 1e-7:
        return hits * log(rate) + misses * log1p(-rate)
    size = 1 / correlation - 1
    a, b = rate * size, (1 - rate) * size
    rising = lgamma(hits + a) - lgamma(a) + lgamma(misses + b) - lgamma(b)
    return rising - lgamma(trials + size) + lgamma(size)


@kernel
def bound_correlations(hits: In, trials: In, quantiles: In, out: Out) -> None:
    """For each start of the windows, the correlation that brings Pearson's sum to its quantile."""
    for last in range(len(out)):
        low, high = 0.0, 0.99
        for _ in range(30):
            middle, total, found, squares = (low + high) / 2, 0.0, 0.0, 0.0
            for at in range(last + 1):
                weight = 1 / (1 + middle * (trials[at] - 1))
                total, found = total + weight * trials[at], found + weight * hits[at]
                squares += weight * hits[at] ** 2 / trials[at]
            rate = found / total
            is_more = squares - rate * found > quantiles[last] * rate * (1 - rate) + 1e-9 * found
            low, high = (middle, high) if is_more else (low, middle)
        out[last] = low


@kernel
def evidence(hits: In, trials: In, correlations: In, floor: float, falls: In, out: Out) -> None:
    """For each window, the log likelihood ratio of each lower rate to the floor."""
    for at in range(len(hits)):
        usual = _likelihood(hits[at], trials[at], floor, correlations[at])
        even = floor * trials[at]
        even_usual = _likelihood(even, trials[at], floor, correlations[at])
        for each in range(len(falls)):
            ratio = _likelihood(hits[at], trials[at], falls[each], correlations[at]) - usual
            # A wide beta is skewed, and would take a window right on the floor as evidence.
            bias = _likelihood(even, trials[at], falls[each], correlations[at]) - even_usual
            out[at, each] = ratio - max(bias, 0.0)


@kernel
def first_alarm(ratios: In, threshold: float, sums: Out) -> int:
    """The first window at which the detectors' mean reaches the threshold, or -1."""
    sums[:] = 0
    for at in range(len(ratios)):
        for each in range(len(sums)):
            sums[each] = (sums[each] + 1) * exp(min(ratios[at, each], 100.0))
        if np.sum(sums) >= threshold * len(sums):
            return at
    return -1
