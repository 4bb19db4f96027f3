"""Metrics of rows that have several labels or spans."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.entries import Entries
from streameval.metrics.outcomes import Outcomes, Rate, evaluated
from streameval.state.counting.counts import Counts
from streameval.state.tallies.label_sets import OUTCOMES, OVERLAPS, TOKENS, UNKNOWN_SIZE


@dataclass
class LabelSets:
    """The counts of a task in which a row has a set of labels or spans."""

    outcomes: Outcomes
    overlaps: Entries
    """Rows by how many labels were true, predicted, and both."""

    @classmethod
    def of(cls, counts: Counts) -> LabelSets:
        """Return the label sets that the counts' tables of outcomes and overlaps describe."""
        overlaps = Entries.of(counts, counts[OVERLAPS.name])
        table = counts[OUTCOMES.name]
        columns = table.values.T.astype(overlaps.weight.dtype, copy=False)
        ignored, fp, fn, tp = Entries.of(counts, table, columns).dense(len(counts.labels))
        return cls(Outcomes.out_of(overlaps.sum()[..., None], tp, fp, fn, ignored), overlaps)

    @cached
    def total(self) -> Any:
        return self.overlaps.sum()

    @property
    def has_rows(self) -> bool:
        """Whether each row's predictions are known."""
        return not (self.overlaps.keys[:, 0] == UNKNOWN_SIZE).any()

    def mean_of_rows(self, rate: Rate, undefined: float) -> Any:
        """Return the "samples" average: the mean over rows of each row's own rate."""
        true, predicted, shared = self.overlaps.keys.T
        by_row = Outcomes(shared, predicted - shared, true - shared, lambda: true * np.nan)
        return self.overlaps.mean(evaluated(rate, by_row, undefined))


def subset_accuracy(sets: LabelSets) -> Any:
    """Return the share of rows whose predicted labels are exactly the true ones."""
    true, predicted, shared = sets.overlaps.keys.T
    return sets.overlaps.mean((true == shared) & (predicted == shared))


def hamming_loss(sets: LabelSets, listed: Array | None) -> Any:
    """Return the share of wrong cells among the `listed` labels. None means all labels."""
    pooled = sets.outcomes.pooled(listed)
    return ratio(pooled.fp + pooled.fn, pooled.total)


def token_accuracy(counts: Counts) -> Any:
    """Return the share of tokens with the right tag."""
    tokens = Entries.of(counts, counts[TOKENS.name])
    return tokens.mean(tokens.keys[:, 0])
