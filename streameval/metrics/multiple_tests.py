"""Judging many groups at once, without naming one of them by chance."""

from __future__ import annotations

from math import erfc, isnan, sqrt
from statistics import NormalDist

import numpy as np

from streameval.inputs.values import Array

ALPHA = 0.05
_CRITICAL_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


def pvalue_from_interval(estimate: float, low: float, high: float, value: float) -> float:
    """Return the two-sided p-value of `value`, given an estimate and its 95% interval.

    The distance to the end that faces `value` is taken as 1.96 standard errors. So the p-value is
    under 0.05 exactly when the interval leaves `value` out.
    """
    if isnan(estimate) or estimate == value:
        return 1.0
    margin = high - estimate if value > estimate else estimate - low
    if margin <= 0:
        return 0.0
    z = _CRITICAL_Z * abs(value - estimate) / margin
    return erfc(z / sqrt(2))


def holm(pvalues: Array, alpha: float = ALPHA) -> Array:
    """Mark the p-values that Holm's method rejects. The chance of any false one is `alpha`."""
    order = np.argsort(pvalues, kind="stable")
    levels = alpha / np.arange(len(pvalues), 0, -1)
    is_rejected = np.zeros(len(pvalues), bool)
    is_rejected[order] = np.logical_and.accumulate(pvalues[order] <= levels)
    return is_rejected
