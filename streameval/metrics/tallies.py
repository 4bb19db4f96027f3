"""Per-label outcomes, the rates made from them, and ways of averaging those."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from streameval.inputs.blocks import Array


@dataclass(frozen=True)
class Tallies:
    """One label against the rest. Labels are the last axis."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array

    @classmethod
    def out_of(
        cls, total: Array, tp: Array, fp: Array, fn: Array, ignored: Array | int = 0
    ) -> Tallies:
        """Whatever else is in `total` is a true negative."""
        tn = total - ignored - tp - fp - fn
        if tn.dtype.kind == "f":  # Rounding must not turn "no negatives" into a few.
            tn = np.where(tn < 1e-13 * total, 0.0, tn)
        return cls(tp, fp, fn, tn)

    @property
    def support(self) -> Array:
        return self.tp + self.fn

    @property
    def predicted(self) -> Array:
        return self.tp + self.fp

    def map(self, change: Callable[[Array], Array]) -> Tallies:
        return Tallies(change(self.tp), change(self.fp), change(self.fn), change(self.tn))

    def as_floats(self) -> Tallies:
        """Products of counts overflow int64."""
        return self.map(lambda counts: counts.astype(np.float64, copy=False))

    def pooled(self) -> Tallies:
        return self.map(lambda counts: counts.sum(axis=-1))


Rate: TypeAlias = Callable[[Tallies], tuple[Array, Array]]
"""Gives a numerator and a denominator."""

RATES: dict[str, Rate] = {
    "precision": lambda t: (t.tp, t.predicted),
    "recall": lambda t: (t.tp, t.support),
    "jaccard": lambda t: (t.tp, t.support + t.fp),
    "specificity": lambda t: (t.tn, t.tn + t.fp),
    "npv": lambda t: (t.tn, t.tn + t.fn),
    "fpr": lambda t: (t.fp, t.tn + t.fp),
    "fnr": lambda t: (t.fn, t.support),
    "positive_likelihood_ratio": lambda t: (ratio(t.tp, t.support), ratio(t.fp, t.tn + t.fp)),
    "negative_likelihood_ratio": lambda t: (ratio(t.fn, t.support), ratio(t.tn, t.tn + t.fp)),
}


def fbeta(beta: float) -> Rate:
    # In this form an infinite beta gives recall.
    fp_share = 1 / (1 + beta * beta)
    return lambda t: (t.tp, t.tp + fp_share * t.fp + (1 - fp_share) * t.fn)


def ratio(numerator: Any, denominator: Any, undefined: float = np.nan) -> Array:
    out = np.full(np.broadcast(numerator, denominator).shape, undefined, np.float64)
    return np.divide(numerator, denominator, out=out, where=np.not_equal(denominator, 0))


def mean(values: Array, weights: Array | float = 1.0) -> Array:
    """Over the last axis, leaving out NaN. As in scikit-learn, all-zero weights count as equal."""
    defined = ~np.isnan(values)
    shares = defined * weights
    shares = np.where(shares.sum(axis=-1, keepdims=True) > 0, shares, defined)
    return ratio((np.where(defined, values, 0) * shares).sum(axis=-1), shares.sum(axis=-1))


def sum_by(ids: Array, weights: Array, size: int) -> Array:
    """Like np.bincount, but exact for integers, and over the last axis."""
    sums = np.zeros((*weights.shape[:-1], size), weights.dtype)
    if len(ids):
        order = np.argsort(ids, kind="stable")
        starts = np.flatnonzero(np.diff(ids[order], prepend=-1))
        sums[..., ids[order[starts]]] = np.add.reduceat(weights.T[order], starts).T
    return sums
