"""Intervals for ROC AUC, and for the difference between two models' on the same rows."""

from __future__ import annotations

from math import inf, sqrt
from statistics import NormalDist

import numpy as np

from streameval.counts.table import Table
from streameval.errors import ApproximationWarning
from streameval.inputs.values import Array
from streameval.metrics.curves import Steps
from streameval.metrics.distributions import bisected, clopper_pearson

NO_SPREAD = 1e-28
"""A smaller variance is only rounding."""
_FEW_ERRORS = 5


def variance(steps: Steps, area: float) -> float:
    """DeLong's. A row's placement is the share of the other class that it outranks."""
    sides = (steps.positives, steps.fp, 1 - area), (steps.negatives, steps.tp, area)
    return sum(
        _of_a_mean((others[:-1] + others[1:]) / (2 * others[-1]) - mean, rows)
        for rows, others, mean in sides
    )


def paired_variance(joint: Table) -> float:
    """DeLong's, from each cell's difference in placement."""
    rows, is_positive = joint.values[:, 0], joint.keys[:, -1] == 1
    total = 0.0
    for own in (is_positive, ~is_positive):
        a, b = (_placements(joint.keys[:, axis], rows * ~own)[own] for axis in (-3, -2))
        total += _of_a_mean(b - a - np.average(b - a, weights=rows[own]), rows[own])
    return total


def normal_margin(variance: float, level: float) -> float:
    if variance < NO_SPREAD:
        ApproximationWarning.issue(
            "the scores show no spread, so DeLong's interval has no width; it understates the doubt"
        )
    return NormalDist().inv_cdf((1 + level) / 2) * sqrt(variance)


def corrected(
    area: float, variance: float, positives: float, negatives: float, level: float
) -> tuple[float, float]:
    """Exact for as many rows as would give a share this variance.

    With few errors that variance is itself unsure, so Newcombe's interval is held as well.
    """
    if area < 0.5:
        low, high = corrected(1 - area, variance, positives, negatives, level)
        return 1 - high, 1 - low
    low = high = area
    if has_spread := variance > NO_SPREAD and area < 1:
        rows = area * (1 - area) / variance
        low, high = clopper_pearson(area * rows, rows, level)
    if not has_spread or min(positives, negatives) * (1 - area) < _FEW_ERRORS:
        z, half = NormalDist().inv_cdf((1 + level) / 2), (positives + negatives) / 2

        def fits(truth: float) -> bool:
            spread = 1 + (half - 1) * ((1 - truth) / (2 - truth) + truth / (1 + truth))
            return (area - truth) ** 2 <= z**2 * truth * (1 - truth) / (
                positives * negatives
            ) * spread

        low = min(low, bisected(lambda truth: not fits(truth), 0, area))
        high = max(high, bisected(fits, area, 1))
    return low, high


def _placements(bins: Array, others: Array) -> Array:
    """The share of `others` below each, with half of those in its own bin."""
    _, places = np.unique(bins, return_inverse=True)
    in_bin = np.bincount(places, others)
    return ((in_bin.cumsum() - in_bin / 2) / in_bin.sum())[places]


def _of_a_mean(deviations: Array, rows: Array) -> float:
    total = float(rows.sum())
    return float(rows @ deviations**2) / (total * (total - 1)) if total > 1 else inf
