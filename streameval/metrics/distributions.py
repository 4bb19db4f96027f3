"""The distributions that intervals need, without SciPy."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, sqrt

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array

_RELATIVE_TOLERANCE = 1e-13
_TINY = 1e-300
_NO_SPREAD = 1e-28
"""A smaller sum of squares, relative to that of the values, is only rounding."""
_LEAST_UNEVENNESS = 1e-9


def beta_quantiles(chance: float, a: Array, b: Array) -> Array:
    """Return a quantile of Beta(a, b) for each pair of shapes."""
    # Labels often have equal counts. As complex numbers, the pairs are quick to tell apart.
    shapes, places = np.unique(a + 1j * b, return_inverse=True)
    quantiles = np.empty(len(shapes))
    kernels.beta.quantiles(chance, shapes.real.copy(), shapes.imag.copy(), quantiles)
    return quantiles[places]


def clopper_pearson(hits: float, rows: float, level: float) -> tuple[float, float]:
    """Return the exact binomial interval for the share `hits / rows`."""
    tail = (1 - level) / 2
    misses = rows - hits
    low = _beta_quantile(tail, hits, misses + 1) if hits else 0.0
    high = 1 - _beta_quantile(tail, misses, hits + 1) if misses > 0 else 1.0
    return low, high


def student(degrees: float, level: float) -> float:
    """Return the critical value of Student's t for a two-sided interval."""
    share = _beta_quantile(1 - level, degrees / 2, 0.5)
    return sqrt(degrees * (1 - share) / share)


def variance_and_degrees(values: Array) -> tuple[float, float]:
    """Return the variance and its degrees of freedom, from a metric without each bucket.

    The variance is infinite where one bucket holds all that the metric needs.
    """
    variance, degrees = variances_and_degrees(values)
    return float(variance), float(degrees)


def variances_and_degrees(values: Array) -> tuple[Array, Array]:
    """Return `variance_and_degrees` of many metrics at once. The buckets are the last axis."""
    buckets = values.shape[-1]
    if buckets < 2:
        return np.full(values.shape[:-1], inf), np.zeros(values.shape[:-1])
    is_finite = np.isfinite(values).all(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        squares = (values - values.mean(axis=-1, keepdims=True)) ** 2
        total = squares.sum(axis=-1)
        unevenness = ((squares / total[..., None]) ** 2).sum(axis=-1) - 1 / buckets
    has_spread = total > _NO_SPREAD * (values**2).sum(axis=-1)
    degrees = np.minimum(np.maximum(2 / np.maximum(unevenness, _LEAST_UNEVENNESS), 1), buckets - 1)
    variances = np.where(has_spread, total * (buckets - 1) / buckets, 0.0)
    degrees = np.where(has_spread, degrees, buckets - 1)
    return np.where(is_finite, variances, inf), np.where(is_finite, degrees, 0.0)


def student_pvalues(t: Array, degrees: Array) -> Array:
    """Return the two-sided p-value of each value of Student's t."""
    shares = degrees / (degrees + t**2)
    is_inside = (shares > 0) & (shares < 1)  # At either end, the p-value is the share itself.
    cdf = np.frompyfunc(kernels.beta.cdf, 3, 1)
    shares[is_inside] = cdf(shares[is_inside], degrees[is_inside] / 2, 0.5)
    return np.asarray(shares)


def bisected(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Return where a condition that holds at `low` stops holding. Neither end may be negative."""
    while high - low > max(_RELATIVE_TOLERANCE * high, _TINY):
        middle = (low + high) / 2
        if holds(middle):
            low = middle
        else:
            high = middle
    return low


def sign_test(one: int, other: int) -> float:
    """Return the two-sided p-value of a fair coin's giving this many of each face."""
    if one == other:
        return 1.0
    one_sided = kernels.beta.cdf(0.5, float(max(one, other)), min(one, other) + 1.0)
    return min(1.0, 2 * one_sided)


def _beta_quantile(chance: float, a: float, b: float) -> float:
    quantile = np.empty(1)
    kernels.beta.quantiles(chance, np.array([a], float), np.array([b], float), quantile)
    return float(quantile[0])
