"""The distributions that intervals need, without SciPy."""

from __future__ import annotations

from collections.abc import Callable
from math import exp, lgamma, log, log1p, sqrt
from statistics import NormalDist

_NORMAL_FROM = 10**6
"""With this many of both outcomes, a beta distribution is normal to well within its own width."""

_RELATIVE_TOLERANCE = 1e-13
_TINY = 1e-300
_MOST_TERMS = 10_000
_CONVERGED = 1e-14


def beta_cdf(x: float, a: float, b: float) -> float:
    """Return the chance that a Beta(a, b) variable is at most `x`."""
    if not 0 < x < 1:
        return float(x >= 1)
    if min(a, b) > _NORMAL_FROM:
        return NormalDist(a / (a + b), sqrt(a * b / (a + b + 1)) / (a + b)).cdf(x)
    if x > (a + 1) / (a + b + 2):
        return 1 - _lower_tail(1 - x, b, a)
    return _lower_tail(x, a, b)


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
    one_sided = beta_cdf(0.5, max(one, other), min(one, other) + 1)
    return min(1.0, 2 * one_sided)


def _lower_tail(x: float, a: float, b: float) -> float:
    """Return the incomplete beta function, from its continued fraction by Lentz's method."""
    c = 1.0
    d = 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for m in range(1, _MOST_TERMS):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c = (1 + term / c) or _TINY
            d = 1 / ((1 + term * d) or _TINY)
            fraction *= c * d
        if abs(c * d - 1) < _CONVERGED:
            break
    return fraction * exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / a


def _beta_quantile(share: float, a: float, b: float) -> float:
    return bisected(lambda x: beta_cdf(x, a, b) < share, 0.0, 1.0)
