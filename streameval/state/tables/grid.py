"""Several columns of ids as one number: a cell of a dense array."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array

MAX_GRID_SIZE = 2**62
"""A grid must have fewer cells than this for them to be numbered."""

_SIGN_SHIFT = 31
"""Shifting a slot so far gives -1 if it is negative, and otherwise 0."""


class IdGrid:
    """Numbers every combination of ids from some ranges, in the order in which they sort."""

    def __init__(self, spans: Sequence[range]) -> None:
        # A range of scores' keys can be too long for `len`.
        starts_and_lengths = [(span.start, span.stop - span.start) for span in spans]
        starts, lengths = zip(*starts_and_lengths, strict=True)
        self.spans = spans
        self.size = prod(lengths)
        self.bounds = (starts, lengths)

    @classmethod
    def around(cls, columns: Sequence[Array]) -> IdGrid:
        """Return the smallest grid that holds the ids in some columns."""
        least = np.minimum.reduce
        most = np.maximum.reduce
        return cls([range(int(least(column)), int(most(column)) + 1) for column in columns])

    def is_dense(self, rows: int) -> bool:
        """Return whether visiting every cell is quicker than sorting this many rows."""
        return self.size <= 8 * rows + 1024

    def cells(self, columns: Sequence[Array], slots: Array | None = None) -> Array:
        """Return each row's cell, or -1 where `slots` is negative."""
        dtype = np.int32 if self.size < 2**31 and columns[0].itemsize < 8 else np.int64
        cells = np.subtract(columns[0], self.spans[0].start, dtype=dtype)
        for column, span in zip(columns[1:], self.spans[1:], strict=True):
            cells *= len(span)
            cells += column - span.start if span.start else column
        if slots is not None:
            np.bitwise_or(cells, slots >> _SIGN_SHIFT, out=cells)
        return cells

    def count(
        self, columns: Sequence[Array], slots: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        """Return each cell's rows and their weight, skipping rows whose slot is negative."""
        rows = np.zeros(self.size + 1, np.int64)
        sums = rows if weights is None else np.zeros(len(rows))
        ids = tuple([np.ascontiguousarray(column, np.int32) for column in columns])
        kernels.tables.count(ids, *self.bounds, slots, weights, rows, sums)
        return rows[:-1], sums[:-1]

    def keys(self, cells: Array) -> Array:
        """Return the ids that each of some cells stands for, as the keys of a table."""
        keys = np.empty((len(cells), len(self.spans)), np.int64)
        kernels.tables.unravel(cells.astype(np.int64, copy=False), *self.bounds, keys)
        return keys


def order_of(columns: Sequence[Array], nearly_sorted: bool = False) -> Array:
    """Return the indices that sort rows by some columns, the first being the most significant."""
    rows = len(columns[0])
    grid = IdGrid.around(columns) if rows else None
    if grid is None or grid.size >= MAX_GRID_SIZE:
        if len(columns) > 1 or nearly_sorted:
            return np.lexsort(columns[::-1])
        return columns[0].argsort()
    # One number sorts many times faster than several.
    cells = grid.cells(columns)
    if nearly_sorted:
        return cells.argsort(kind="stable")
    row_bits = rows.bit_length()
    if grid.size << row_bits >= MAX_GRID_SIZE:
        return cells.argsort(kind="stable")
    # `sort` is several times faster than `argsort`, so the row's number goes in the low bits.
    order = cells.astype(np.int64, copy=False)
    order <<= row_bits
    order |= np.arange(rows)
    order.sort()
    order &= (1 << row_bits) - 1
    return order


def places_of(columns: Sequence[Array], slots: Array | None = None) -> tuple[Array, Array]:
    """Return sorted keys that cover the rows' ids, and each row's position among them.

    The position is -1 where `slots` is negative. This is for kernels that sum into a dense array,
    which it keeps about as small as the rows. Some of the keys may have no rows.
    """
    grid = IdGrid.around(columns)
    rows = len(columns[0])
    if grid.size <= rows:
        places = grid.cells(columns, slots).astype(np.int32, copy=False)
        return grid.keys(np.arange(grid.size)), places
    if grid.is_dense(rows):
        cells = grid.cells(columns)
        used = np.zeros(grid.size, bool)
        used[cells] = True
        keys = grid.keys(used.nonzero()[0])
        places = used.cumsum(dtype=np.int32)[cells] - 1
    else:
        order = order_of(columns)
        is_new = np.zeros(rows, bool)
        ordered = [column[order] for column in columns]
        is_new[0] = True
        for column in ordered:
            is_new[1:] |= column[1:] != column[:-1]
        places = np.empty(rows, np.int32)
        places[order] = is_new.cumsum() - 1
        keys = np.stack([column[is_new] for column in ordered], axis=1, dtype=np.int64)
    return keys, places if slots is None else places | (slots >> _SIGN_SHIFT)
