"""Dealing scores into runs of codes, which sort as the scores do and carry the truth along.

A code is an unsigned integer as wide as the score. It has the bits of the score's magnitude, and
then one for the truth. That leaves no room for the sign, so each sketch has two runs: first the
scores under 0, with their magnitude's bits inverted, and then the others.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, helper, kernel

SIZE_CLASSES = 256

_ONE = np.uint64(1)

_TILE = 128
"""Rows are taken this many at a time for each label, as they are often too short to loop over."""


@helper
def _is_counted(truth: In, places: In, weights: In | None, row: int, label: int) -> bool:
    if weights is not None and weights[row] == 0:
        return False
    return (places[row] | truth[row, label]) >= 0


@helper
def _run_of(truth: In, places: In, row: int, label: int, is_under_zero: bool) -> np.uint64:
    sketch = np.uint64(places[row]) * np.uint64(truth.shape[1]) + np.uint64(label)
    return np.uint64(2) * sketch + np.uint64(not is_under_zero)


@kernel
def add_lengths(truth: In, places: In, weights: In | None, scores: In | None, lengths: Out) -> None:
    """Add each cell to the length of its run. `scores` may be None if none is under 0.

    Left out are cells whose place or truth is negative, or whose weight is 0.
    """
    for first in range(0, len(truth), _TILE):
        for label in range(np.uint64(truth.shape[1])):
            for row in range(np.uint64(first), np.uint64(min(first + _TILE, len(truth)))):
                if _is_counted(truth, places, weights, row, label):
                    is_under_zero = scores is not None and scores[row, label] < 0
                    lengths[_run_of(truth, places, row, label, is_under_zero)] += 1


@helper
def _size_class(length: int) -> int:
    """Return a number that is the same for lengths that agree in their three leading bits."""
    dropped_bits = max(int(np.int64(simd.bit_length(length))) - 3, 0)
    return int(4 * dropped_bits + (length >> dropped_bits))


@kernel
def plan(lengths: In, starts: Out, codes: Out, matrices: Out) -> int:
    """Give each run a start in `codes`, so that runs of a like length are the rows of a matrix.

    Rows are padded with the greatest code, by under a quarter of their length. `matrices` starts as
    zeros, with a row for each of SIZE_CLASSES. Its first rows get the start, height and width of
    each matrix that needs sorting. Return how many those are.
    """
    for run in range(len(lengths)):
        size_class = _size_class(lengths[run])
        matrices[size_class, 1] += 1
        matrices[size_class, 2] = max(matrices[size_class, 2], lengths[run])

    end = 0
    for size_class in range(SIZE_CLASSES):
        end += matrices[size_class, 1] * matrices[size_class, 2]
        matrices[size_class, 0] = end

    # Each matrix is filled from its end, which leaves its start behind.
    for run in range(len(lengths) - 1, -1, -1):
        size_class = _size_class(lengths[run])
        row_end = matrices[size_class, 0]
        starts[run] = row_end - matrices[size_class, 2]
        matrices[size_class, 0] = starts[run]
        for padding in range(starts[run] + lengths[run], row_end):
            codes[padding] = np.iinfo(codes.dtype).max

    count = 0
    for size_class in range(SIZE_CLASSES):
        if matrices[size_class, 2] > 1:
            for column in range(3):
                matrices[count, column] = matrices[size_class, column]
            count += 1
    return count


@kernel
def deal(
    truth: In,
    places: In,
    weights: In | None,
    bits: In,
    cursors: Out,
    codes: Out,
    out_weights: Out | None,
) -> None:
    """Write each cell's code and weight at its run's cursor, and move the cursor on.

    `bits` is the scores, viewed as unsigned integers.
    """
    all_ones = np.uint64(np.iinfo(codes.dtype).max)
    minus_zero = all_ones ^ (all_ones >> _ONE)
    for first in range(0, len(truth), _TILE):
        for label in range(np.uint64(truth.shape[1])):
            for row in range(np.uint64(first), np.uint64(min(first + _TILE, len(truth)))):
                if _is_counted(truth, places, weights, row, label):
                    score = np.uint64(bits[row, label])
                    is_under_zero = bool(score > minus_zero)
                    magnitude = score ^ (all_ones if is_under_zero else np.uint64(0))
                    run = _run_of(truth, places, row, label, is_under_zero)
                    at = np.uint64(cursors[run])
                    cursors[run] += 1
                    codes[at] = magnitude << _ONE | np.uint64(truth[row, label])
                    if weights is not None and out_weights is not None:
                        out_weights[at] = weights[row]
