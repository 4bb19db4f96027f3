"""Summing the entries of sparse tables."""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Kernel, Out


@Kernel
def collapse(keys: In, values: In, order: In, out_keys: Out, out_values: Out) -> int:
    """Copy entries in sorted `order`, adding up those with equal keys. Returns how many remain."""
    size = 0
    for entry in order:
        repeated = size > 0
        for column in range(keys.shape[1]):
            repeated = repeated and keys[entry, column] == out_keys[size - 1, column]
        if repeated:
            for column in range(values.shape[1]):
                out_values[size - 1, column] += values[entry, column]
        else:
            for column in range(keys.shape[1]):
                out_keys[size, column] = keys[entry, column]
            for column in range(values.shape[1]):
                out_values[size, column] = values[entry, column]
            size += 1
    return size


@Kernel
def count_cells(outer: In, inner: In, stride: int, origin: int, sums: Out) -> None:
    """Add one to cell `outer * stride + inner - origin` for each row."""
    last = np.uint64(len(sums) - 1)
    for row in range(min(len(outer), len(inner))):
        sums[
            min(np.uint64(np.int64(outer[row]) * stride + np.int64(inner[row]) - origin), last)
        ] += 1
