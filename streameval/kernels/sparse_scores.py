"""Checking rows that have scores for only some labels. Row i is `offsets[i]:offsets[i + 1]`."""

from __future__ import annotations

import numpy as np

from streameval.kernels import MISS, UNKNOWN
from streameval.kernels.jit import In, Out, allocating_kernel, helper

EMPTY = -1
"""What a cell of a hash table holds before it has a label."""

_CELLS_PER_LABEL = 16
"""A table this empty has few collisions, each of which is a mispredicted branch."""
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


@helper
def table_size(labels: int) -> int:
    """Return the cells in a hash table for one row's labels, which is a power of 2.

    An array with a cell for every label would not stay in the processor's cache.
    """
    size = _CELLS_PER_LABEL
    while size < _CELLS_PER_LABEL * labels:
        size *= 2
    return size


@helper
def longest_row(offsets: In) -> int:
    """Return the most entries that a row has."""
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    return longest


@helper
def first_cell(label: int, size: int) -> np.uint64:
    """Return where the search for a label starts, in a table of this size."""
    return (np.uint64(label) * np.uint64(_GOLDEN_RATIO) >> np.uint64(32)) & np.uint64(size - 1)


@helper
def next_cell(cell: np.uint64, size: int) -> np.uint64:
    """Return where a search goes on, if a cell has another label."""
    return (cell + np.uint64(1)) & np.uint64(size - 1)


@allocating_kernel
def top(offsets: In, ids: In, scores: In, width: int, limits: In, out: Out) -> None:
    """Write each row's best label, which is the lowest of any that tie, or MISS if it has none.

    A row gets UNKNOWN for an id that is repeated or out of range, or a score outside `limits`,
    which are as in kernels/scores.py.
    """
    table = np.empty(table_size(longest_row(offsets)), np.int32)
    for row in range(len(out)):
        start = np.uint64(offsets[row])
        stop = np.uint64(offsets[row + 1])
        best = limits[0]
        winner = width
        fits = True
        size = table_size(offsets[row + 1] - offsets[row])
        for place in range(size):
            table[place] = EMPTY
        for at in range(start, stop):
            label = ids[at]
            score = scores[at]
            cell = first_cell(label, size)
            while table[cell] != EMPTY and table[cell] != label:
                cell = next_cell(cell, size)
            fits &= (label >= 0) & (label < width) & (table[cell] == EMPTY) & (score >= limits[0])
            table[cell] = label
            if score > best or (score == best and label < winner):
                best = score
                winner = label
        fits &= (best >= limits[1]) & (best <= limits[2])
        if start == stop:
            out[row] = MISS
        else:
            out[row] = winner if fits else UNKNOWN
