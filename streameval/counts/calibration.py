"""Sums for log loss, the Brier score and calibration, by bin of probability."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streameval import kernels
from streameval.counts.pieces import Ids, Piece
from streameval.counts.table import Table, slots_of
from streameval.inputs.batch import Axis
from streameval.inputs.blocks import Array
from streameval.inputs.multilabel import IGNORED
from streameval.inputs.scores import Scores

BINS = 600
"""So that 10, 15, 20 or 100 even bins are made of whole ones."""

_EDGES = np.arange(BINS + 1) / BINS
_UNIT, _LIMB_BITS = 2.0**-20, 40
_EPSILON = np.finfo(np.float64).eps
_LOSS_LIMITS = -np.log1p(-_EPSILON), -np.log(_EPSILON)


@dataclass(frozen=True)
class Calibration(Piece):
    """Rows and hits, then the sums of probability, log loss and squared error.

    Each sum is two columns of fixed point, so that without weights no order of adding changes it.
    """

    @classmethod
    def of(cls, labelled: bool) -> Calibration:
        return cls("calibration", (Ids.LABEL, range(BINS)) if labelled else (range(BINS),), 8)

    def count_cells(
        self, truth: Array, scores: Scores, by: list[Axis], weights: Array | None
    ) -> Table:
        """Each cell of a matrix is a forecast of its own."""
        hits, values = truth.reshape(-1), scores.values.reshape(-1)
        if len(self.columns) > 1:
            rows, labels = np.nonzero(truth != IGNORED)
            hits, values = truth[rows, labels], scores.values[rows, labels]
            by = [*(Axis(ids[rows], span) for ids, span in by), Axis(labels, range(truth.shape[1]))]
            weights = None if weights is None else weights[rows]
        probability, loss, error = terms = np.empty((3, len(hits)))
        probability[:] = values
        with np.errstate(divide="ignore", over="ignore"):
            if scores.scale == "logit":
                loss[:] = np.logaddexp(0, np.where(hits, -probability, probability))
                probability[:] = 1 / (1 + np.exp(-probability))
            else:
                np.negative(np.log(np.abs(1 - hits - probability), out=loss), out=loss)
        np.square(np.subtract(probability, hits, out=error), out=error)
        return _summed(hits, terms, by, weights)

    def count_classes(
        self, true: Array, top: Array, probabilities: Array, by: list[Axis], weights: Array | None
    ) -> Table:
        """Each row is one forecast, binned by its top class's probability."""
        rows = np.arange(len(true))
        errors = probabilities.astype(np.float64, order="C")
        with np.errstate(divide="ignore"):
            confidence, loss = errors[rows, top], -np.log(errors[rows, true])
        errors[rows, true] -= 1
        terms = np.stack([confidence, loss, np.square(errors, out=errors).sum(axis=1)])
        return _summed((top == true).view(np.uint8), terms, by, weights)

    def fold(self, table: Table) -> Table:
        if table.values.dtype == np.float64:
            return table
        values = table.values.copy()
        values[:, 2::2] += values[:, 3::2] >> _LIMB_BITS
        values[:, 3::2] &= (1 << _LIMB_BITS) - 1
        return Table(table.keys, values)

    def is_possible(self, table: Table) -> bool:
        rows, hits, probability = self.sums(table)[:3] * [[1 + 1e-9], [1], [1]]
        return bool(((rows > 0) & (hits <= rows) & (probability <= rows)).all())

    @staticmethod
    def sums(table: Table) -> Array:
        """The five quantities, each by entry."""
        values = table.values.T
        return np.concatenate([values[:2], (values[2::2] + values[3::2] / 2**_LIMB_BITS) * _UNIT])


def _summed(hits: Array, terms: Array, by: list[Axis], weights: Array | None) -> Table:
    np.clip(terms[1], *_LOSS_LIMITS, out=terms[1])
    bins = np.empty(len(hits), np.int32)
    kernels.calibration.find_bins(terms[0], _EDGES, bins)
    keys, slots = slots_of([*by, Axis(bins, range(BINS))], len(bins))
    each = np.empty(0, np.int64) if weights is None else weights
    sums = np.zeros((len(keys), 8), each.dtype)
    kernels.calibration.add_up(slots, hits, terms, each, _UNIT, 2.0**_LIMB_BITS, sums)
    return Table(keys, sums)[np.flatnonzero(sums[:, 0] != 0)]
