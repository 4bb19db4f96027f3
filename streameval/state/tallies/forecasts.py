"""The scores in a buffer, as the sketch and calibration read them."""

from __future__ import annotations

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import Rows

TILE_CELLS = 1 << 16
"""NumPy's passes over so many floats stay in cache."""


def truth_of(rows: Rows) -> Array:
    """An indicator for each score."""
    if "truth" in rows.arrays:
        return rows.arrays["truth"]
    true, width = rows.ids[1][:, None], rows.arrays["scores"].shape[1]
    if width == 1:
        return true.astype(np.int8)
    truth = np.zeros((len(true), width), np.int8)
    truth[np.arange(len(true)), true[:, 0]] = 1
    return truth


def softmax(logits: Array, tops: Array) -> Array:
    """`tops` are the largest columns. Saved states hold these bits, so the steps must stay."""
    shares = np.empty(logits.shape)
    kernels.calibration.below_top(logits, tops, shares)
    np.exp(shares, out=shares)
    return np.divide(shares, shares.sum(axis=1, keepdims=True), out=shares)
