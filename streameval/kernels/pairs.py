"""Counting pairs of class ids into a dense matrix.

Pair (i, j) has the cell `(i ^ j) << bits | i`, which puts the hits side by side in cache. Cells are
int64, or bytes so that a large matrix fits there too: `wraps` counts the bytes' overflows.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Kernel, Out, helper

_STEP = 128
"""The rows whose cells are found at a time, in a loop apart that vectorises."""


@helper
def _add_one(cells: Out, wraps: Out, cell: int) -> None:
    cells[cell] += 1
    if np.iinfo(cells.dtype).bits < 64 and cells[cell] == 0:
        wraps[cell] += 1


@Kernel
def count(true: In, predicted: In, bits: int, ignore: int, cells: Out, wraps: Out) -> bool:
    """Add each pair. False if an id needs more than `bits`.

    An `ignore` that needs more is a true id whose rows go to a spare last cell.
    """
    shift, rows = np.uint64(bits & 63), min(len(true), len(predicted))
    skips, spare = np.uint64(ignore) >> shift != 0, np.uint64(len(cells) - 1)
    found = np.empty(_STEP, np.uint32)
    for first in range(0, rows, _STEP):
        down, across = true[first : min(first + _STEP, rows)], predicted[first:]
        # As unsigned numbers, negative ids are too large: one test checks both ends of them all.
        every_id = np.uint64(0)
        for row in range(len(down)):
            i, j = np.uint64(np.int64(down[row])), np.uint64(np.int64(across[row]))
            skipped = skips & (np.int64(i) == ignore)
            every_id |= np.uint64(0) if skipped else i | j
            found[row] = spare if skipped else (i ^ j) << shift | i
        if every_id >> shift:
            return False
        for line in range(len(down) // 8):
            simd.prefetch(down, 8 * line)
            simd.prefetch(across, 8 * line)
            for step in range(8):
                _add_one(cells, wraps, found[8 * line + step])
        for row in range(len(down) // 8 * 8, len(down)):
            _add_one(cells, wraps, found[row])
    return True


@Kernel
def count_codes(true: In, predicted: In, true_ids: In, predicted_ids: In, matrix: Out) -> bool:
    """Add pairs of dictionary codes to a plain matrix, at their ids. False if a code has none."""
    height, width = np.uint32(len(true_ids)), np.uint32(len(predicted_ids))
    if len(true) != len(predicted):
        return False
    counts, cells = np.zeros(height * width, np.uint32), np.empty(_STEP, np.uint32)
    for first in range(0, len(true), _STEP):
        down, across, fits = true[first : first + _STEP], predicted[first : first + _STEP], True
        for row in range(len(down)):
            i, j = down[row], across[row]
            fits &= (i >= 0) & (i < height) & (j >= 0) & (j < width)
            cells[row] = np.uint32(i) * width + np.uint32(j)
        if not fits:
            return False
        for row in range(len(down)):
            counts[cells[row]] += 1
    for i in range(len(true_ids)):
        for j in range(len(predicted_ids)):
            matrix[true_ids[i], predicted_ids[j]] += counts[i * width + j]
    return True


@Kernel
def add_to_matrix(cells: In, wraps: In, bits: int, matrix: Out) -> None:
    """Add the cells to a square matrix."""
    period = 256  # Only bytes wrap.
    size = len(matrix)
    for top in range(0, size, 32):  # Tiles, since a row of the matrix is a column of the cells.
        for left in range(0, size, 32):
            for i in range(top, min(top + 32, size)):
                for j in range(left, min(left + 32, size)):
                    cell = np.uint64((i ^ j) << bits | i)
                    matrix[np.uint64(i), np.uint64(j)] += cells[cell] + period * wraps[cell]


@Kernel
def list_cells(matrix: In, true_ids: In, predicted_ids: In, keys: Out, values: Out) -> None:
    """Write the ids and the value of each nonzero cell, of which there is room for all."""
    entry = 0
    for i in range(len(true_ids)):
        for j in range(len(predicted_ids)):
            if matrix[i, j] != 0:
                keys[entry, 0], keys[entry, 1] = true_ids[i], predicted_ids[j]
                values[entry, 0] = matrix[i, j]
                entry += 1


@Kernel
def fill_matrix(keys: In, values: In, places: In, matrix: Out) -> None:
    """The reverse. `places` gives each id's row and column, or -1 to leave it out."""
    for entry in range(len(keys)):
        i, j = places[keys[entry, 0]], places[keys[entry, 1]]
        if i >= 0 and j >= 0:
            matrix[i, j] = values[entry]
