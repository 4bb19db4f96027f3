"""The shortcut for large batches of class ids or dictionary codes: one pass into a matrix."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from streameval import kernels
from streameval.inputs.blocks import Array, Coded
from streameval.kernels.threads import over_spans

MIN_ROWS = 1 << 12
MAX_SIZE = 1 << 11
BLOCK_CELLS = 1 << 20


def is_plain(ids: object) -> bool:
    """Whether `ids` is a vector that kernels can read as int64."""
    if type(ids) is not np.ndarray or ids.ndim != 1 or not ids.dtype.isnative:
        return False
    return ids.dtype.kind == "i" or (ids.dtype.kind == "u" and ids.itemsize < 8)


def likely_size(true: Array, predicted: Array) -> int:
    """Room for the ids in a sample of the rows, and for rarer ones up to a power of two."""
    step = len(true) // 1024 + 1
    return 1 << max(int(true[::step].max()), int(predicted[::step].max()), 15).bit_length()


def count_dense(
    true: Array, predict: Callable[[slice], Array], size: int, ignore: object, width: int
) -> Array | None:
    """The confusion matrix of ids under `size`. None if that does not pay, or an id is not.

    `predict` gives the predictions of some rows, reading `width` cells for each.
    """
    if size > MAX_SIZE or len(true) < max(MIN_ROWS, size * size // 2):
        return None
    bits, step = (size - 1).bit_length(), BLOCK_CELLS // (width + 1)
    skipped = ignore if isinstance(ignore, int) else 0

    def task(start: int, stop: int) -> tuple[Array, Array] | None:
        cells = np.zeros((1 << 2 * bits) + 1, np.int64 if bits < 8 else np.uint8)
        wraps = np.zeros(len(cells), np.uint32)
        for first in range(start, stop, step):
            rows = slice(first, min(first + step, stop))
            if not kernels.pairs.count(true[rows], predict(rows), bits, skipped, cells, wraps):
                return None
        return cells, wraps

    matrix = np.zeros((1 << bits, 1 << bits), np.int64)
    for counted in over_spans(task, len(true), len(true) * (width + 1)):
        if counted is None:
            return None
        kernels.pairs.add_to_matrix(*counted, bits, matrix)
    return matrix


def count_codes(true: Coded, predicted: Coded) -> Array | None:
    """The matrix of two columns' codes. None if that does not pay, or a code is out of range."""
    height, width = len(true.values), len(predicted.values)
    if len(true) < max(MIN_ROWS, height * width):
        return None
    runs = true.runs, predicted.runs
    if [len(codes) for codes, _ in runs[0]] != [len(codes) for codes, _ in runs[1]]:
        return None
    matrix = np.zeros((height, width), np.int64)
    for (down, true_ids), (across, predicted_ids) in zip(*runs, strict=True):
        if not kernels.pairs.count_codes(down, across, true_ids, predicted_ids, matrix):
            return None
    return matrix
