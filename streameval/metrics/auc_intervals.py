"""Intervals for ROC AUC, and for the difference between two models' on the same rows."""

from __future__ import annotations

from math import inf, sqrt
from statistics import NormalDist

import numpy as np

from streameval.errors import ApproximationWarning
from streameval.inputs.values import Array
from streameval.metrics.curves import CurveSteps
from streameval.metrics.distributions import bisected, clopper_pearson
from streameval.state.tables.table import Table

NO_SPREAD = 1e-28
"""A smaller variance is only rounding."""
_FEW_ERRORS = 5


def variance(steps: CurveSteps, area: float) -> float:
    """Return DeLong's variance of an area.

    A row's placement is the share of the other class that it outranks.
    """
    negatives_above = (steps.fp[:-1] + steps.fp[1:]) / (2 * steps.fp[-1])
    positives_above = (steps.tp[:-1] + steps.tp[1:]) / (2 * steps.tp[-1])
    from_positives = _variance_of_mean(negatives_above - (1 - area), steps.positives)
    from_negatives = _variance_of_mean(positives_above - area, steps.negatives)
    return from_positives + from_negatives


def paired_variance(joint: Table) -> float:
    """Return DeLong's variance of a difference in area, from the two models' joint score bins."""
    rows = joint.values[:, 0]
    is_positive = joint.keys[:, -1] == 1
    total = 0.0
    for in_class in (is_positive, ~is_positive):
        other_class = rows * ~in_class
        by_a = _placements(joint.keys[:, -3], other_class)[in_class]
        by_b = _placements(joint.keys[:, -2], other_class)[in_class]
        differences = by_b - by_a
        deviations = differences - np.average(differences, weights=rows[in_class])
        total += _variance_of_mean(deviations, rows[in_class])
    return total


def normal_margin(variance: float, level: float) -> float:
    """Return the half-width of a normal interval, with a warning if it is zero."""
    if variance < NO_SPREAD:
        ApproximationWarning.issue(
            "the scores show no spread, so DeLong's interval has no width; it understates the "
            "uncertainty"
        )
    return NormalDist().inv_cdf((1 + level) / 2) * sqrt(variance)


def corrected(
    area: float, variance: float, positives: float, negatives: float, level: float
) -> tuple[float, float]:
    """Return the exact binomial interval for as many rows as would give a share this variance.

    With few errors that variance is itself unsure, so the result also covers Newcombe's interval.
    """
    if area < 0.5:
        low, high = corrected(1 - area, variance, positives, negatives, level)
        return 1 - high, 1 - low
    low = high = area
    has_spread = variance > NO_SPREAD and area < 1
    if has_spread:
        rows = area * (1 - area) / variance
        low, high = clopper_pearson(area * rows, rows, level)
    if not has_spread or has_few_errors(area, min(positives, negatives)):
        newcombe_low, newcombe_high = _newcombe(area, positives, negatives, level)
        low = min(low, newcombe_low)
        high = max(high, newcombe_high)
    return low, high


def has_few_errors(area: float, rows: float) -> bool:
    """Return whether the smaller class, of so many rows, has too few errors to show their sizes."""
    return rows * min(area, 1 - area) < _FEW_ERRORS


def _newcombe(area: float, positives: float, negatives: float, level: float) -> tuple[float, float]:
    """Return Newcombe's score interval, which needs only the area and the sizes of the classes."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    mean_size = (positives + negatives) / 2

    def fits(truth: float) -> bool:
        spread = 1 + (mean_size - 1) * ((1 - truth) / (2 - truth) + truth / (1 + truth))
        squared_margin = z**2 * truth * (1 - truth) / (positives * negatives) * spread
        return (area - truth) ** 2 <= squared_margin

    return bisected(lambda truth: not fits(truth), 0, area), bisected(fits, area, 1)


def _placements(bins: Array, others: Array) -> Array:
    """Return the share of `others` below each entry, counting half of those in its bin."""
    _, places = np.unique(bins, return_inverse=True)
    in_bin = np.bincount(places, others)
    return ((in_bin.cumsum() - in_bin / 2) / in_bin.sum())[places]


def _variance_of_mean(deviations: Array, rows: Array) -> float:
    total = float(rows.sum())
    return float(rows @ deviations**2) / (total * (total - 1)) if total > 1 else inf
