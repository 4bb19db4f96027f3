"""The scores in a buffer, as the sketch and calibration read them."""

from __future__ import annotations

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import TRUE, BufferedRows

TILE_CELLS = 1 << 16
"""NumPy's passes over so many floats stay in cache."""


def truth_of(rows: BufferedRows) -> Array:
    """Return a matrix shaped like the scores, with 1 where the label is true and else 0.

    An ignored multilabel cell is MISS.
    """
    if "truth" in rows.arrays:
        return rows.arrays["truth"]
    true = rows.ids[TRUE][:, None]
    width = rows.arrays["scores"].shape[1]
    if width == 1:
        return true.astype(np.int8)
    truth = np.zeros((len(true), width), np.int8)
    truth[np.arange(len(true)), true[:, 0]] = 1
    return truth


def softmax(logits: Array, tops: Array) -> Array:
    """Return the probabilities for rows of logits, given each row's largest column.

    Saved states hold the bits of the results, so these steps must stay as they are.
    """
    probabilities = np.empty(logits.shape)
    kernels.calibration.below_top(logits, tops, probabilities)
    np.exp(probabilities, out=probabilities)
    return np.divide(probabilities, probabilities.sum(axis=1, keepdims=True), out=probabilities)
