"""Metrics of single-label predictions, from the margins of their confusion matrix."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from streameval import kernels
from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import add_up, mean, ratio
from streameval.metrics.entries import Entries
from streameval.metrics.outcomes import Outcomes
from streameval.state.counting.margins import margins_of

TWO_BY_TWO = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
"""The (true, predicted) ids of TN, FP, FN and TP."""

_SMALL_REMAINDER = 1e-4
"""Below this share of the total, true negatives found by subtraction have lost too many digits."""


class Confusion:
    """A sparse confusion matrix, whose parts are computed when they are first read.

    A pair is a true and a predicted id. The second is MISS where no label was predicted.
    """

    def __init__(
        self, size: int, pairs: Callable[[], Entries], margins: Callable[[], Array] | None = None
    ) -> None:
        """`margins`, if given, computes the margins without building the pairs."""
        self.size = size
        self._pairs = pairs
        self._margins = margins

    @classmethod
    def of(cls, pairs: Array, weight: Array, size: int) -> Confusion:
        """Return the matrix over `size` labels in which the pairs have these weights."""
        return cls(size, lambda: Entries(pairs, weight))

    def plus(self, other: Confusion) -> Confusion:
        """Return the sum with a matrix of the same labels and draws. Their margins are reused."""

        def pairs() -> Entries:
            keys = np.concatenate([self.pairs.keys, other.pairs.keys])
            return Entries(keys, np.concatenate([self.pairs.weight, other.pairs.weight], axis=-1))

        return Confusion(self.size, pairs, lambda: self.margins + other.margins)

    @cached
    def pairs(self) -> Entries:
        return self._pairs()

    @cached
    def margins(self) -> Array:
        """Return five rows by label: TP, FP, FN, predictions of no label, and occurrences."""
        if self._margins:
            return self._margins()
        pairs = self.pairs
        weights = np.atleast_2d(pairs.weight)
        owners = len(weights) if pairs.owners is None else pairs.groups
        margins = margins_of(pairs.owners, pairs.keys, weights, (owners, self.size))
        return margins[:, 0] if pairs.owners is None and pairs.weight.ndim == 1 else margins

    @cached
    def total(self) -> Any:
        """Return the weight of all rows, which is the sum of every label's TP and FN."""
        return add_up(self.margins[0] + self.margins[2], -1)

    @property
    def outcomes(self) -> Outcomes:
        margins = self.margins
        return Outcomes(margins[0], margins[1], margins[2], lambda: self._negatives)

    @property
    def missed(self) -> Any:
        """Return the weight of the rows whose prediction is no label."""
        return add_up(self.margins[3], -1)

    def missed_of(self, ids: Array) -> Array:
        """Return each label's rows whose prediction is no label. A negative id has none."""
        missed = self.margins[3]
        return np.insert(missed, self.size, 0, axis=-1)[..., np.maximum(ids, -1)]

    @property
    def occurred(self) -> Array:
        """Return a mask of the labels that were true or predicted in any row, even of weight 0."""
        return self.margins[4].astype(bool)

    def matrix(self, ids: Array) -> Array:
        """Return the dense matrix over `ids`. A negative id is a label that was never seen."""
        places = np.full(self.size + 1, -1)
        places[ids[ids >= 0]] = np.flatnonzero(ids >= 0)
        pairs = self.pairs
        if pairs.owners is None:
            matrix = np.zeros((len(ids), len(ids)), pairs.weight.dtype)
            kernels.tables.fill_matrix(pairs.keys, pairs.weight, places, matrix)
            return matrix
        matrices = np.zeros((pairs.groups, len(ids), len(ids)), pairs.weight.dtype)
        starts = pairs.owners.searchsorted(np.arange(pairs.groups + 1)).tolist()
        for matrix, (start, stop) in zip(matrices, pairwise(starts), strict=True):
            kernels.tables.fill_matrix(
                pairs.keys[start:stop], pairs.weight[start:stop], places, matrix
            )
        return matrices

    def worst(self, n: int) -> Entries:
        """Return the `n` commonest mistakes. A prediction that is no label has the id MISS."""
        keys = self.pairs.keys
        weight = self.pairs.weight
        errors = np.flatnonzero((keys[:, 0] != keys[:, 1]) & (weight > 0))
        worst = errors[np.argsort(-weight[errors], kind="stable")[:n]]
        return Entries(keys[worst], weight[worst])

    @cached
    def _negatives(self) -> Array:
        total = self.total[..., None]
        tn = total - self.margins[:3].sum(axis=0)
        # Subtracting floats loses a small remainder, so add that up. At most two labels have one.
        small = (tn < _SMALL_REMAINDER * total) & (tn.dtype.kind == "f")
        while small.any():
            label = small.argmax(axis=-1, keepdims=True)
            true, predicted = self.pairs.keys.T
            label_by_pair = self.pairs.pick(label, np.zeros_like(true))
            elsewhere = self.pairs.sum((true != label_by_pair) & (predicted != label_by_pair))
            np.put_along_axis(tn, label, elsewhere[..., None], -1)
            np.put_along_axis(small, label, False, -1)
        return np.asarray(tn)


def accuracy(confusion: Confusion) -> Any:
    return ratio(add_up(confusion.margins[0], -1), confusion.total)


def balanced_accuracy(confusion: Confusion) -> Any:
    """Return the mean recall of the labels that were true in some row."""
    return mean(ratio(confusion.outcomes.tp, confusion.outcomes.support))


def adjusted_balanced_accuracy(confusion: Confusion) -> Any:
    """Return balanced accuracy on a scale where chance is 0. One true label alone gives NaN."""
    classes = (confusion.outcomes.support > 0).sum(-1)
    return ratio(classes * balanced_accuracy(confusion) - 1, classes - 1)


def _scaled(confusion: Confusion) -> tuple[Outcomes, Array]:
    """Return outcomes and misses scaled to a total near 1, so that products stay in range."""
    power = -np.frexp(confusion.total)[1]
    outcomes = confusion.outcomes.map(lambda counts: np.ldexp(counts, power[..., None]))
    return outcomes, np.ldexp(confusion.missed, power)


def mcc(confusion: Confusion, undefined: float) -> Any:
    """Return the Matthews correlation coefficient, or `undefined` where nothing varies."""
    outcomes, missed = _scaled(confusion)
    true_spread = (outcomes.support * (outcomes.tn + outcomes.fp)).sum(axis=-1)
    predicted_spread = (outcomes.predicted * (outcomes.tn + outcomes.fn)).sum(axis=-1)
    predicted_spread += missed * outcomes.predicted.sum(axis=-1)
    spread = np.sqrt(true_spread) * np.sqrt(predicted_spread)
    return ratio(_agreement(outcomes), spread, undefined).clip(-1, 1)


def cohen_kappa(confusion: Confusion) -> Any:
    outcomes, _ = _scaled(confusion)
    return ratio(
        _agreement(outcomes), (outcomes.support * (outcomes.tn + outcomes.fn)).sum(axis=-1)
    )


def weighted_kappa(confusion: Confusion, listed: Array | None, power: int) -> Any:
    """Return kappa where a mistake costs its distance among `listed` labels, to a `power`."""
    pairs = confusion.pairs
    total = confusion.total[..., None]
    true = ratio(confusion.outcomes.support, total)
    predicted = ratio(confusion.outcomes.predicted, total)
    places = np.broadcast_to(True if listed is None else listed, true.shape).cumsum(-1, float)
    distance = abs(pairs.pick(places, pairs.keys[:, 0]) - pairs.pick(places, pairs.keys[:, 1]))
    observed = ratio(pairs.sum(distance**power), confusion.total)
    # Both forms of the expected cost take one pass over the labels, not one over every pair.
    if power == 1:
        crossing = _below(true) * _above(predicted) + _below(predicted) * _above(true)
        expected = (crossing * np.diff(places)).sum(axis=-1)
    else:
        centre = (true * places).sum(axis=-1, keepdims=True)
        expected = ((true + predicted) * (places - centre) ** 2).sum(axis=-1)
    return 1 - ratio(observed, expected)


def _agreement(outcomes: Outcomes) -> Any:
    """Return total times hits, less the chance term, in a form that is exact at large counts."""
    return (outcomes.tp * outcomes.tn - outcomes.fp * outcomes.fn).sum(axis=-1)


def _below(shares: Array) -> Array:
    """Return the share that lies below each gap between neighbouring ids."""
    return np.cumsum(shares, axis=-1)[..., :-1]


def _above(shares: Array) -> Array:
    return _below(shares[..., ::-1])[..., ::-1]
