"""A metric's values by window as hits in pseudo-trials, which the detector of alarms can read.

docs/reference/alarms.md gives the method.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import isfinite, sqrt
from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.alarms import FEWEST_WINDOWS, low_chi_squared

_BIAS_POWERS = np.array([[0.5], [1.0]])
"""A bias shrinks with a window's size, by a power that lies between these."""
_DEVIATIONS_ACROSS = 16
"""An unbounded metric is mapped to [0, 1] from a range of this many standard deviations."""
_LEAST_DEVIATION = 1e-9
"""Relative to the values. A smaller difference may be only rounding."""
_EDGE = 1e-9


@dataclass(frozen=True)
class Scale:
    """A linear map from a metric's values to rates, of which more is better."""

    worst: float
    best: float

    def rate(self, value: Any) -> Any:
        return (value - self.worst) / (self.best - self.worst)

    def value(self, rate: float) -> float:
        return float(self.worst + rate * (self.best - self.worst))


class PseudoTrials:
    """So many trials for each window that a binomial rate would vary as the reference's values do.

    Args:
        values: The metric in each window. All are finite.
        sizes: How many rows of equal weight each value rests on.
        reference: How many of the first windows are the reference.
        level: The metric of all the reference's rows together.
        limits: The least and the greatest value that the metric can have.
        is_higher_better: Whether a fall in quality is a fall in the metric.
        bound: The value that the metric is held to, or None for its level in the reference.
    """

    def __init__(
        self,
        values: Array,
        sizes: Array,
        reference: int,
        level: float,
        limits: tuple[float, float],
        is_higher_better: bool,
        bound: float | None,
    ) -> None:
        known = min(reference, len(values))
        sizes_known = sizes[:known]
        mean = float(np.average(values[:known], weights=sizes_known))
        self.is_bounded = all(map(isfinite, limits))
        if not self.is_bounded:
            widening = _widening(values[:known], mean, bound)
            limits = _range_around(values[:known], sizes_known, mean, bound, widening)
        self.scale = Scale(*limits) if is_higher_better else Scale(*limits[::-1])

        rates = self.scale.rate(values)
        self.bias = self.scale.rate(mean) - self.scale.rate(level) if isfinite(level) else 0.0
        """How much better a usual window's rate is than that of many windows together."""
        biases = _biases(sizes, known, self.bias)
        usual_biases = np.average(biases[:, :known], axis=1, weights=sizes_known)
        excess = biases - usual_biases[:, None]
        in_reference = rates[:known] - excess[:, :known].mean(axis=0)
        # Each window gets the benefit of the doubt about how its size biases it.
        self.rates = rates - excess.min(axis=0)
        self.floor = None
        """The rate that a usual window has if the metric is on its bound."""
        if bound is None:
            self.rates[:known] = in_reference
        else:
            allowance = min(float(usual_biases.min()), 0.0)
            self.floor = float(np.clip(self.scale.rate(bound) + allowance, _EDGE, 1 - _EDGE))

        usual_sizes = sizes_known.cumsum() / np.arange(1, known + 1)
        if self.is_bounded:
            usual_trials = _trials_of_rates(in_reference.clip(0, 1), sizes_known, usual_sizes)
        else:
            variances = _variance_bounds(in_reference, sizes_known) * widening
            usual_trials = 0.25 / np.maximum(variances, _LEAST_DEVIATION)
        # A window is judged by the reference windows before it, which a fall cannot inflate.
        last_known = np.arange(len(values)).clip(min(FEWEST_WINDOWS, known), known) - 1
        if bound is None:
            last_known[:] = known - 1
        # A large window gets no more trials than a usual one, as its true level may vary too.
        self.trials = usual_trials[last_known] * np.minimum(sizes / usual_sizes[last_known], 1)

    def hits(self, changes: Array | float = 0.0) -> Array:
        """Return each window's hits, if its value were greater by `changes`."""
        rates = self.rates + changes / (self.scale.best - self.scale.worst)
        return np.asarray(rates.clip(0, 1) * self.trials)


def _biases(sizes: Array, known: int, usual_bias: float) -> Array:
    """Return each window's bias under each power, given that of the first `known` on average."""
    shapes = sizes**-_BIAS_POWERS
    if known < 2:
        return np.zeros_like(shapes)
    of_windows = np.average(shapes[:, :known], axis=1, weights=sizes[:known])[:, None]
    of_all_together = sizes[:known].sum() ** -_BIAS_POWERS
    return np.asarray(usual_bias * shapes / (of_windows - of_all_together))


def _variance_bounds(values: Array, sizes: Array, least_squares: Array | float = 0.0) -> Array:
    """Return an 80% upper bound on the variance of a window of the mean size.

    There is one bound for each number of windows, counted from the first.
    """
    deviations = values - values[0]
    totals = sizes.cumsum()
    squares = (sizes * deviations**2).cumsum() - (sizes * deviations).cumsum() ** 2 / totals
    windows = np.arange(1, len(values) + 1)
    squares = np.maximum(squares * windows / totals, least_squares)
    return np.asarray(squares / low_chi_squared(len(values)))


def _trials_of_rates(rates: Array, sizes: Array, usual_sizes: Array) -> Array:
    """Return the trials of a usual window, from each number of windows.

    The rates are taken to vary at least as much as one wholly wrong row would make them. So rates
    that never vary get about as many trials as they have rows.
    """
    totals = sizes.cumsum()
    means = ((sizes * rates).cumsum() + 1) / (totals + 2)
    variances = _variance_bounds(rates, sizes, np.maximum(usual_sizes, 1) ** -2.0)
    return np.asarray(means * (1 - means) / variances)


def _widening(values: Array, mean: float, bound: float | None) -> float:
    """Return how much more an unbounded metric would vary on its bound than it does at `mean`.

    The variance of a loss or a count grows with its level.
    """
    if bound is None or mean <= 0 or values.min() < 0:
        return 1.0
    return max(bound / mean, 1.0)


def _range_around(
    values: Array, sizes: Array, mean: float, bound: float | None, widening: float
) -> tuple[float, float]:
    """Return the values that an unbounded metric is clipped to."""
    middle = mean if bound is None else bound
    deviation = sqrt(_variance_bounds(values, sizes)[-1] * widening)
    deviation = max(deviation, _LEAST_DEVIATION * (max(abs(middle), abs(mean)) or 1))
    reach = deviation * _DEVIATIONS_ACROSS / 2
    return middle - reach, middle + reach
