"""Division and averaging as scikit-learn does them where something is undefined."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.inputs.values import Array

ROUNDING = 1e-14
"""A value this close to a bound, relative to the bound's size, counts as equal to it."""
ROUNDING_OF_WEIGHTS = 1e-10
"""The same for a condition on thresholds, where each count is a long sum of weights."""

add_up = np.add.reduce
"""A sum without the Python wrapper of `ndarray.sum`, which costs more than a small sum does."""


def ratio(numerator: Any, denominator: Any, undefined: float = np.nan) -> Any:
    """Return the quotient, with `undefined` wherever the denominator is zero.

    The denominator must broadcast to the numerator's shape.
    """
    if not isinstance(denominator, np.ndarray):
        return numerator / denominator if denominator else numerator * 0 + np.float64(undefined)
    if np.count_nonzero(denominator) == denominator.size:
        return numerator / denominator
    out = np.full(np.shape(numerator), undefined, np.float64)
    return np.divide(numerator, denominator, out=out, where=denominator != 0)


def mean(values: Array, among: Array | None = None, weights: Array | None = None) -> Any:
    """Return the mean over the last axis of the values that `among` marks, leaving out NaN.

    As in scikit-learn, weights that are all zero count as equal.
    """
    defined = values == values  # Only NaN differs from itself.
    if among is not None:
        defined = defined & among
    count = np.count_nonzero(defined)
    if count < defined.size:
        values = np.where(defined, values, 0)
    if weights is None:
        counts = add_up(defined, -1) if values.ndim > 1 else count
        return ratio(add_up(values, -1), counts)
    shares = defined * weights
    shares = np.where(shares.any(axis=-1, keepdims=True), shares, defined)
    return ratio(add_up(values * shares, -1), add_up(shares, -1))


def sum_by(ids: Array, weights: Array, size: int) -> Array:
    """Return each id's sum over the last axis. Unlike np.bincount, it is exact for integers."""
    sums = np.zeros((*weights.shape[:-1], size), weights.dtype)
    if len(ids):
        order = np.argsort(ids, kind="stable")
        starts = np.flatnonzero(np.diff(ids[order], prepend=-1))
        sums[..., ids[order[starts]]] = np.add.reduceat(weights.T[order], starts).T
    return sums
