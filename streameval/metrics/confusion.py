"""Metrics of single-label predictions, from the nonzero cells of their confusion matrix."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streameval import kernels
from streameval.inputs.blocks import Array
from streameval.inputs.labels import MISS
from streameval.metrics.tallies import Tallies, mean, ratio, sum_by

TWO_BY_TWO = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
"""The cells of TN, FP, FN and TP."""


@dataclass(frozen=True)
class Confusion:
    cells: Array
    """A true and a predicted id for each. The second is MISS where `ignore` was predicted."""
    weight: Array
    """Cells are the last axis."""
    size: int

    @property
    def true(self) -> Array:
        return self.cells[:, 0]

    @property
    def predicted(self) -> Array:
        return self.cells[:, 1]

    @cached_property
    def total(self) -> Array:
        return np.asarray(self.weight.sum(axis=-1))

    @cached_property
    def tallies(self) -> Tallies:
        def by(ids: Array, cells: Array) -> Array:
            return sum_by(ids[cells], self.weight[..., cells], self.size)

        hit = self.true == self.predicted
        fp = by(self.predicted, ~hit & (self.predicted != MISS))
        total = self.total[..., None]
        tallies = Tallies.out_of(total, by(self.true, hit), fp, by(self.true, ~hit))
        # Subtracting loses a small remainder, so add that up instead. At most four labels have one.
        for label in np.flatnonzero(np.atleast_2d(2 * tallies.tn < total).any(axis=0)):
            elsewhere = (self.true != label) & (self.predicted != label)
            tallies.tn[..., label] = self.weight[..., elsewhere].sum(axis=-1)
        return tallies

    @property
    def missed(self) -> Array:
        return np.asarray(self.weight[..., self.predicted == MISS].sum(axis=-1))

    @cached_property
    def occurred(self) -> Array:
        """The ids that were true or predicted in some row, even one of weight 0."""
        marks = np.zeros(self.size + 1, bool)
        marks[self.cells] = True
        return np.flatnonzero(marks[:MISS])

    def matrix(self, ids: Array) -> Array:
        """Dense, over `ids`. A negative id stands for a label that was never met."""
        places = np.full(self.size + 1, -1)
        places[ids[ids >= 0]] = np.flatnonzero(ids >= 0)
        matrix = np.zeros((len(ids), len(ids)), self.weight.dtype)
        kernels.pairs.fill_matrix(self.cells, self.weight, places, matrix)
        return matrix

    def worst_cells(self, n: int) -> Array:
        errors = (self.true != self.predicted) & (self.predicted != MISS) & (self.weight > 0)
        cells = np.flatnonzero(errors)
        return cells[np.argsort(-self.weight[cells], kind="stable")[:n]]


def accuracy(confusion: Confusion) -> Array:
    return ratio(confusion.tallies.tp.sum(axis=-1), confusion.total)


def balanced_accuracy(confusion: Confusion) -> Array:
    return mean(ratio(confusion.tallies.tp, confusion.tallies.support))


def _scaled(confusion: Confusion) -> tuple[Tallies, Array]:
    """Tallies and misses with a total near 1, so that products of tiny weights do not vanish."""
    t, power = confusion.tallies.as_floats(), -np.frexp(confusion.total)[1]
    cells = (np.ldexp(each, power[..., None]) for each in (t.tp, t.fp, t.fn, t.tn))
    return Tallies(*cells), np.ldexp(confusion.missed.astype(np.float64), power)


def mcc(confusion: Confusion) -> Array:
    t, missed = _scaled(confusion)
    true_spread = (t.support * (t.tn + t.fp)).sum(axis=-1)
    predicted_spread = (t.predicted * (t.tn + t.fn)).sum(axis=-1)
    predicted_spread += missed * t.predicted.sum(axis=-1)
    return ratio(_agreement(t), np.sqrt(true_spread) * np.sqrt(predicted_spread), 0.0).clip(-1, 1)


def cohen_kappa(confusion: Confusion) -> Array:
    t, _ = _scaled(confusion)
    return ratio(_agreement(t), (t.support * (t.tn + t.fn)).sum(axis=-1))


def weighted_kappa(confusion: Confusion, power: int) -> Array:
    """Disagreement costs the distance between ids to the power 1 or 2."""
    t = confusion.tallies.as_floats()
    total = confusion.total[..., None]
    true, predicted = ratio(t.support, total), ratio(t.predicted, total)
    distance = np.abs(confusion.true - confusion.predicted).astype(np.float64)
    observed = ratio((confusion.weight * distance**power).sum(axis=-1), confusion.total)
    # Both forms of the expected cost take one pass over the labels, not one over every pair.
    if power == 1:
        expected = (_below(true) * _above(predicted) + _below(predicted) * _above(true)).sum(
            axis=-1
        )
    else:
        ids = np.arange(confusion.size)
        centre = (true * ids).sum(axis=-1, keepdims=True)
        expected = ((true + predicted) * (ids - centre) ** 2).sum(axis=-1)
    return 1 - ratio(observed, expected)


def _agreement(t: Tallies) -> Array:
    """Total times hits, less the chance term, in a form that does not cancel at large counts."""
    return np.asarray((t.tp * t.tn - t.fp * t.fn).sum(axis=-1))


def _below(shares: Array) -> Array:
    """The share below each gap between neighbouring ids."""
    return np.cumsum(shares, axis=-1)[..., :-1]


def _above(shares: Array) -> Array:
    return _below(shares[..., ::-1])[..., ::-1]
