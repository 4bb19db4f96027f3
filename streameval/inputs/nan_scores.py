"""Finding NaN scores, and putting the worst possible scores in their place."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from streameval.inputs import device
from streameval.inputs.scores import CheckedScale, Predictor, limits_of
from streameval.inputs.values import Array, Ragged, offsets_of

_FAR_LOGIT = -1e4
"""A logit this far below the largest has the probability 0, yet ranks above minus infinity."""
_TINY_PROBABILITY = 1e-30


def is_undefined(largest: Array, scale: CheckedScale) -> Array:
    """Mark the rows of class scores that predict nothing, given each one's largest score.

    An infinite logit has overflowed, and its softmax is NaN. An infinite probability is an error.
    """
    is_unbounded = np.isinf(limits_of(scale)[1])
    return np.asarray(~np.isfinite(largest) if is_unbounded else np.isnan(largest))


class NanPredictor(Predictor):
    """A predictor whose check lets NaN through. With `by_row`, one NaN spoils its whole row."""

    by_row = False

    def checked(self, scores: Any, counted: Array | None = None) -> Any:
        on_host = device.fetched(scores)
        if self.by_row:
            is_nan = is_undefined(on_host.max(axis=-1, keepdims=True), self.scale)
        else:
            is_nan = np.isnan(on_host)
        clipped = super().checked(np.where(is_nan, 0, on_host), counted)
        if isinstance(scores, device.Reduced):
            return scores
        return np.where(is_nan, on_host, clipped)

    def checked_entries(self, scores: Array, offsets: Array, counted: Array | None) -> Array:
        if self.by_row:
            is_nan = _undefined_rows(scores, offsets, self.scale).repeat(np.diff(offsets))
        else:
            is_nan = np.isnan(scores)
        clipped = super().checked_entries(np.where(is_nan, 0, scores), offsets, counted)
        return np.where(is_nan, scores, clipped)


def worst_of_classes(scores: Any, true: Array, scale: CheckedScale) -> tuple[Any, Array]:
    """Return class scores with the worst in each undefined row, and a mask of those rows.

    Such a row ranks its true class last, and is certain of another.
    """
    is_nan = is_undefined(device.largest(scores), scale)
    if not is_nan.any():
        return scores, is_nan
    if isinstance(scores, device.Reduced):
        return scores.with_first_on_top(is_nan), is_nan
    scores = device.fetched(scores).copy()
    rows = is_nan.nonzero()[0]
    true_columns = true[rows].clip(0, scores.shape[1] - 1)  # An ignored label may be any number.
    least = limits_of(scale)[0]
    scores[rows] = _FAR_LOGIT if np.isinf(least) else _TINY_PROBABILITY
    scores[rows, true_columns] = least
    scores[rows, _another(true_columns)] = 1
    return scores, is_nan


def worst_of_sparse_classes(
    scores: Ragged, true: Array, scale: CheckedScale
) -> tuple[Ragged, Array]:
    """Return what `worst_of_classes` does. An undefined row keeps one score, of a wrong class."""
    assert scores.cells is not None
    is_nan = _undefined_rows(scores.cells, scores.offsets, scale)
    if not is_nan.any():
        return scores, is_nan
    firsts = scores.offsets[:-1][is_nan]
    columns = np.array(scores.items)
    columns[firsts] = _another(true[is_nan])
    cells = scores.cells.copy()
    cells[firsts] = 1
    is_kept = ~is_nan.repeat(scores.lengths)
    is_kept[firsts] = True
    return _keeping(replace(scores, items=columns, cells=cells), is_kept), is_nan


def worst_of_labels(scores: Array, is_nan: Array, is_true: Array, scale: CheckedScale) -> Array:
    """Return scores where each NaN is the least possible if its label is true, or else the most."""
    least, most = limits_of(scale)
    scores = scores.copy()
    scores[is_nan] = np.where(is_true[is_nan], least, most)
    return scores


def worst_of_sparse_labels(
    scores: Ragged, is_nan: Array, is_true: Array, scale: CheckedScale
) -> Ragged:
    """Return what `worst_of_labels` does, given masks of the stored scores.

    A true label loses its score, since any stored one could be in the top k.
    """
    assert scores.cells is not None
    cells = worst_of_labels(scores.cells, is_nan, is_true, scale)
    return _keeping(replace(scores, cells=cells), ~(is_nan & is_true))


def _undefined_rows(scores: Array, offsets: Array, scale: CheckedScale) -> Array:
    """Mark the undefined rows of sparse class scores. A row with no score is not one of them."""
    has_scores = np.diff(offsets) > 0
    is_nan = np.zeros(len(has_scores), bool)
    if has_scores.any():
        largest = np.maximum.reduceat(scores, offsets[:-1][has_scores])
        is_nan[has_scores] = is_undefined(largest, scale)
    return is_nan


def _another(columns: Array) -> Array:
    """Return, for each column, the first that is not that one."""
    return np.where(columns == 0, 1, 0)


def _keeping(scores: Ragged, is_kept: Array) -> Ragged:
    """Return sparse scores with only some of their entries."""
    assert scores.cells is not None
    offsets = offsets_of(is_kept)[scores.offsets]
    columns = np.asarray(scores.items)[is_kept]
    return replace(scores, offsets=offsets, items=columns, cells=scores.cells[is_kept])
