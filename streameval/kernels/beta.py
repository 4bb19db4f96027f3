"""The beta distribution, whose shapes are `a` and `b`."""

from __future__ import annotations

from math import erfc, exp, lgamma, log, log1p, pi, sqrt

from streameval.kernels.jit import In, Out, helper, kernel

_NORMAL_FROM = 10**6
"""With this many of both outcomes, a beta distribution is normal to well within its own width."""

_TINY = 1e-300
_MOST_TERMS = 10_000
_CONVERGED = 1e-14

_MOST_STEPS = 200
_LAST_STEP_FROM = 1e-7
"""Each of Newton's steps squares the relative error, so one more from here is enough."""


@helper
def _continued_fraction(x: float, a: float, b: float) -> float:
    """Return the incomplete beta function's continued fraction, by Lentz's method."""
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
    return fraction


@helper
def _cdf_and_density(x: float, a: float, b: float) -> tuple[float, float]:
    """Return the chance of at most `x`, and the density there. `x` is between 0 and 1."""
    if min(a, b) > _NORMAL_FROM:
        spread = sqrt(a * b / (a + b + 1)) / (a + b)
        z = (x - a / (a + b)) / spread
        return erfc(-z / sqrt(2)) / 2, exp(-z * z / 2) / (spread * sqrt(2 * pi))
    factor = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x))
    density = factor / (x * (1 - x))
    if x > (a + 1) / (a + b + 2):  # The fraction converges quickly only in the nearer tail.
        return 1 - _continued_fraction(1 - x, b, a) * factor / b, density
    return _continued_fraction(x, a, b) * factor / a, density


@kernel
def cdf(x: float, a: float, b: float) -> float:
    """Return the chance of at most `x`, which is between 0 and 1."""
    return _cdf_and_density(x, a, b)[0]


@kernel
def quantiles(chance: float, a: In, b: In, out: Out) -> None:
    """Write a quantile for each pair of shapes. It is 0 where `a` is, and else 1 where `b` is 0."""
    for item in range(len(out)):
        x = a[item] / (a[item] + b[item]) if a[item] else 0.0
        low = 0.0
        high = 1.0
        for _ in range(_MOST_STEPS):
            if not low < x < high:
                break
            below, density = _cdf_and_density(x, a[item], b[item])
            if below < chance:
                low = x
            else:
                high = x
            # Newton's method works on logarithms, in which the lower tail is nearly straight.
            error = log(below / chance)
            x *= exp(-error * below / (x * density))
            if abs(error) < _LAST_STEP_FROM or x < _TINY:
                break
            if not low < x < high:
                x = (low + high) / 2
        out[item] = x
