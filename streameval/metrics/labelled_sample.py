"""The confusion matrix of all rows, estimated from those that have a true label."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from streameval.cached import cached
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.kernels import MISS
from streameval.metrics.arithmetic import add_up
from streameval.metrics.confusion import Confusion
from streameval.metrics.counted_strata import CountedStrata
from streameval.metrics.entries import Entries
from streameval.state.tables.table import Table

_TP, _FP, _FN, _MISSES, _OCCURS = range(5)

_ROUNDING = 1e-13
"""True negatives below this share of the total are only the error of subtracting floats."""

_SHARES_RIGHT = (1.0, 0.0, 0.5772)
"""The shares of right predictions that are tried for the rows of which nothing is known."""


class LabelledSample:
    """The rows of a partly labelled accumulator, or of each of its groups.

    Arrays by prediction end with a place for MISS, which is no label.
    """

    def __init__(self, labelled: Confusion, counted: Callable[[], CountedStrata]) -> None:
        self.labelled = labelled
        """The confusion matrix of the labelled rows alone."""
        self.size = labelled.size
        self._counted = counted

    @cached
    def counted(self) -> CountedStrata:
        """All rows, with every group and window apart."""
        return self._counted()

    @cached
    def used(self) -> CountedStrata:
        """All rows, in the strata that the estimate scales one by one."""
        return self.counted.pooled()

    @property
    def strata(self) -> Entries:
        return self.used.entries

    @cached
    def predicted(self) -> Array:
        """The weight of all rows, labelled or not, by prediction."""
        return self._by_prediction(self.strata.weight)

    @cached
    def unknown(self) -> Array:
        """The weight of the rows whose column has no labelled row, by prediction."""
        return self._by_prediction(self.strata.weight * (self.used.scales == 0))

    @cached
    def scaled(self) -> Confusion:
        """The sum of the columns that have labelled rows, each scaled to all its rows."""
        strata = self.strata
        weight = strata.weight * self.used.scales
        keys = np.column_stack([self.used.owners, strata.keys[:, 1:]])
        return self._confusion_of(keys[self.used.is_labelled], weight[self.used.is_labelled])

    @cached
    def occurred(self) -> Array:
        """A mask of the labels that were true or predicted in any row."""
        is_predicted = self._by_prediction(np.ones(len(self.strata.keys)))[..., :MISS] > 0
        return np.asarray(is_predicted | self.scaled.occurred)

    def completions(self) -> list[Confusion]:
        """Return estimates that differ only in the true labels of the `unknown` rows.

        A value that is the same in all of them does not depend on those labels.
        """
        return [_Completion(self, share_right) for share_right in _SHARES_RIGHT]

    def with_rows(self, weights: Array, offset: int) -> Entries:
        """Return the scaled pairs with more rows by prediction, `offset` ids from the diagonal."""
        pairs = self.scaled.pairs
        by_owner = np.atleast_2d(weights)[:, :MISS]
        owners, predicted = by_owner.nonzero()
        added = np.column_stack([owners, (predicted + offset) % max(self.size, 1), predicted])
        own = np.zeros(len(pairs.keys), np.int64) if pairs.owners is None else pairs.owners
        keys = np.concatenate([np.column_stack([own, pairs.keys]), added])
        weight = np.concatenate([pairs.weight, by_owner[owners, predicted]])
        return self._confusion_of(keys, weight).pairs

    def _by_prediction(self, weight: Array) -> Array:
        strata = self.strata
        groups = 1 if strata.owners is None else strata.groups
        sums = np.zeros((groups, self.size + 1), weight.dtype)
        np.add.at(sums, (self.used.owners, strata.keys[:, 2]), weight)
        return sums[0] if strata.owners is None else sums

    def _confusion_of(self, keys: Array, weight: Array) -> Confusion:
        """Return the matrix of entries whose keys are an owner, a true id and a predicted id."""
        table = Table(keys, weight[:, None])
        if len(table):
            table = Table.of(table.keys, table.values)
        owners = None if self.strata.owners is None else table.keys[:, 0]
        pairs = Entries(table.keys[:, 1:], table.values[:, 0], owners, self.strata.groups)
        return Confusion(self.size, lambda: pairs)


class Estimate(Confusion):
    """The estimated matrix of all rows. A cell or a margin that is not known is NaN."""

    def __init__(self, sample: LabelledSample) -> None:
        super().__init__(sample.size, lambda: sample.scaled.pairs, self._estimated_margins)
        self.sample = sample

    @cached
    def total(self) -> Any:
        return add_up(self.sample.predicted, -1)

    @property
    def missed(self) -> Any:
        return self.sample.predicted[..., MISS]

    def matrix(self, ids: Array) -> Array:
        is_unknown = (self.sample.unknown[..., np.maximum(ids, 0)] > 0) & (ids >= 0)
        return np.where(is_unknown[..., None, :], np.nan, super().matrix(ids))

    def worst(self, n: int) -> Entries:
        if self.sample.unknown.any():
            raise InputError(
                "the commonest mistakes are not known, since a predicted label has rows and none "
                "of them has a true label; label some of them, or ask acc.labelled"
            )
        return super().worst(n)

    def _estimated_margins(self) -> Array:
        margins = self._known_margins()
        is_unknown = self.sample.unknown > 0
        is_own = is_unknown[..., :MISS]
        margins[_TP][is_own] = np.nan
        margins[_FP][is_own] = np.nan
        margins[_FN][is_unknown.sum(-1, keepdims=True) > is_own] = np.nan
        margins[_MISSES][is_unknown[..., MISS]] = np.nan
        return margins

    def _known_margins(self) -> Array:
        margins = self.sample.scaled.margins.copy()
        margins[_OCCURS] = self.sample.occurred
        return margins


class _Completion(Estimate):
    """An estimate in which a share of the unknown rows are right, and the rest evenly wrong."""

    def __init__(self, sample: LabelledSample, share_right: float) -> None:
        super().__init__(sample)
        self._share_right = share_right
        self._pairs = lambda: sample.with_rows(sample.unknown, offset=int(share_right < 1))

    def _estimated_margins(self) -> Array:
        margins = self._known_margins()
        unknown = self.sample.unknown[..., :MISS]
        wrong = unknown * (1 - self._share_right)
        margins[_TP] += unknown * self._share_right
        margins[_FP] += wrong
        margins[_FN] += (wrong.sum(-1, keepdims=True) - wrong) / max(self.size - 1, 1)
        # Rows that predict no label are always wrong, so only their true labels can vary.
        shares = np.arange(1.0, self.size + 1) ** (4 * self._share_right - 2)
        missed = self.sample.unknown[..., MISS:] * shares / shares.sum()
        margins[_FN] += missed
        margins[_MISSES] += missed
        return margins

    @cached
    def _negatives(self) -> Array:
        total = self.total[..., None]
        negatives = total - self.margins[:_MISSES].sum(axis=0)
        return np.where(negatives < _ROUNDING * total, 0.0, negatives)
