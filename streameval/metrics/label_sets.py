"""Metrics of rows that have several labels or spans."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.cached import cached
from streameval.counts.counts import Counts
from streameval.counts.label_sets import OUTCOMES, OVERLAPS, TOKENS, UNKNOWN_SIZE
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.entries import Entries
from streameval.metrics.outcomes import Outcomes, Rate, evaluated


@dataclass
class LabelSets:
    outcomes: Outcomes
    overlaps: Entries
    """Rows by how many labels were true, predicted, and both."""

    @classmethod
    def of(cls, counts: Counts) -> LabelSets:
        overlaps, table = Entries.of(counts, counts[OVERLAPS.name]), counts[OUTCOMES.name]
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
        true, predicted, shared = self.overlaps.keys.T
        one_each = Outcomes(shared, predicted - shared, true - shared, lambda: true * np.nan)
        return self.overlaps.mean(evaluated(rate, one_each, undefined))


def subset_accuracy(sets: LabelSets) -> Any:
    true, predicted, shared = sets.overlaps.keys.T
    return sets.overlaps.mean((true == shared) & (predicted == shared))


def hamming_loss(sets: LabelSets, listed: Array | None) -> Any:
    t = sets.outcomes.pooled(listed)
    return ratio(t.fp + t.fn, t.total)


def token_accuracy(counts: Counts) -> Any:
    tokens = Entries.of(counts, counts[TOKENS.name])
    return tokens.mean(tokens.keys[:, 0])
