"""The distributions that intervals need, without SciPy."""

from __future__ import annotations

from collections.abc import Callable
from math import exp, lgamma, log, log1p, sqrt
from statistics import NormalDist

_NORMAL_FROM = 10**6
"""With this many of both outcomes, a beta distribution is normal to well within its own width."""


def beta_cdf(x: float, a: float, b: float) -> float:
    if not 0 < x < 1:
        return float(x >= 1)
    if min(a, b) > _NORMAL_FROM:
        return NormalDist(a / (a + b), sqrt(a * b / (a + b + 1)) / (a + b)).cdf(x)
    if x > (a + 1) / (a + b + 2):
        return 1 - _lower_tail(1 - x, b, a)
    return _lower_tail(x, a, b)


def clopper_pearson(hits: float, rows: float, level: float) -> tuple[float, float]:
    tail, misses = (1 - level) / 2, rows - hits
    low = _beta_quantile(tail, hits, misses + 1) if hits else 0.0
    return low, 1 - _beta_quantile(tail, misses, hits + 1) if misses > 0 else 1.0


def student(degrees: float, level: float) -> float:
    """The t that a two-sided interval reaches to."""
    share = _beta_quantile(1 - level, degrees / 2, 0.5)
    return sqrt(degrees * (1 - share) / share)


def bisected(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where a condition that holds at `low` stops holding. Neither end is negative."""
    while high - low > max(1e-13 * high, 1e-300):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def sign_test(one: int, other: int) -> float:
    """The two-sided p-value of a fair coin's giving this many of each face."""
    return (
        1.0 if one == other else min(1.0, 2 * beta_cdf(0.5, max(one, other), min(one, other) + 1))
    )


def _lower_tail(x: float, a: float, b: float) -> float:
    """The incomplete beta function's continued fraction, by Lentz's method."""
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for m in range(1, 10_000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = (1 + term / c) or 1e-300, 1 / ((1 + term * d) or 1e-300)
            fraction *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    return fraction * exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / a


def _beta_quantile(share: float, a: float, b: float) -> float:
    return bisected(lambda x: beta_cdf(x, a, b) < share, 0.0, 1.0)
