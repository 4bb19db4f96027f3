"""Counting pairs of class ids into a dense matrix."""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Kernel, Out


@Kernel
def count(true: In, predicted: In, matrix: Out, ignore: int) -> bool:
    """Add each pair to a square `matrix`. False if one falls outside it.

    An `ignore` outside the matrix is a true id whose rows are skipped.
    """
    size = np.uint64(len(matrix))
    cells = matrix.reshape(-1)
    for row in range(min(len(true), len(predicted))):
        # As unsigned numbers, negative ids are too large: one comparison checks both ends.
        i, j = np.uint64(np.int64(true[row])), np.uint64(np.int64(predicted[row]))
        if i < size and j < size:
            cells[i * size + j] += 1
        elif 0 <= ignore < len(matrix) or true[row] != ignore:
            return False
    return True
