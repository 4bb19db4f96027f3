"""The fast lane for large batches of plain class ids: one pass into a dense matrix."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from streameval import kernels
from streameval.inputs.blocks import Array

MAX_SIZE = 2048
BLOCK_ROWS = 1 << 18


def is_plain(ids: object) -> bool:
    """Whether `ids` is a vector that kernels can read as int64."""
    if type(ids) is not np.ndarray or ids.ndim != 1 or not ids.dtype.isnative:
        return False
    return ids.dtype.kind == "i" or (ids.dtype.kind == "u" and ids.itemsize < 8)


def count_dense(
    true: Array, predict: Callable[[int, int], Array], size: int, ignore: object, step: int
) -> Array | None:
    """The confusion matrix of ids under `size`. None if that is too large, or an id is not.

    `predict(start, stop)` gives the predictions of `step` rows at a time.
    """
    if not 0 < size <= MAX_SIZE or size * size > 2 * len(true) + 1024:
        return None
    # Half the width keeps twice as much of the matrix in cache.
    matrix = np.zeros((size, size), np.uint32 if len(true) < 2**32 else np.int64)
    skipped = ignore if isinstance(ignore, int) else 0
    for start in range(0, len(true), step):
        stop = min(start + step, len(true))
        if not kernels.pairs.count(true[start:stop], predict(start, stop), matrix, skipped):
            return None
    return matrix


def likely_size(true: Array, predicted: Array) -> int:
    """Room for the largest id in a sample of the rows, and for some rarer ones above it."""
    step = len(true) // 1024 + 1
    return int(max(true[::step].max(), predicted[::step].max())) * 9 // 8 + 8
