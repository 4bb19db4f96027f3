"""Example-based multilabel metrics, from rows counted by the sizes of their label sets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streameval.counts.pieces import UNKNOWN
from streameval.counts.table import Table
from streameval.inputs.blocks import Array
from streameval.metrics.tallies import Tallies, ratio


@dataclass(frozen=True)
class Overlaps:
    true: Array
    predicted: Array
    shared: Array
    weight: Array
    """Kinds of row are the last axis."""

    @classmethod
    def of(cls, table: Table) -> Overlaps:
        true, predicted, shared = table.keys.T
        return cls(true, predicted, shared, table.values[:, 0])

    @property
    def known(self) -> bool:
        return not (self.true == UNKNOWN).any()

    @property
    def total(self) -> Array:
        return np.asarray(self.weight.sum(axis=-1))

    @property
    def tallies(self) -> Tallies:
        """Of one row of each kind. True negatives are not kept."""
        unknown = np.full(len(self.true), np.nan)
        return Tallies(self.shared, self.predicted - self.shared, self.true - self.shared, unknown)


def subset_accuracy(overlaps: Overlaps) -> Array:
    exact = (overlaps.true == overlaps.shared) & (overlaps.predicted == overlaps.shared)
    return ratio(overlaps.weight[..., exact].sum(axis=-1), overlaps.total)


def hamming_loss(tallies: Tallies) -> Array:
    t = tallies.as_floats().pooled()
    return ratio(t.fp + t.fn, t.tp + t.fp + t.fn + t.tn)
