"""Several columns of ids as one number: a cell of a dense array."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array


class Grid:
    def __init__(self, spans: Sequence[range]) -> None:
        starts, lengths = zip(
            *[(span.start, span.stop - span.start) for span in spans], strict=True
        )
        self.spans, self.size, self.bounds = spans, prod(lengths), (starts, lengths)

    @classmethod
    def around(cls, columns: Sequence[Array]) -> Grid:
        least, most = np.minimum.reduce, np.maximum.reduce
        return cls([range(int(least(column)), int(most(column)) + 1) for column in columns])

    def is_dense(self, rows: int) -> bool:
        """Whether visiting every cell is quicker than sorting so many rows."""
        return self.size <= 8 * rows + 1024

    def cells(self, columns: Sequence[Array], slots: Array | None = None) -> Array:
        """Each row's cell, or -1 where `slots` is negative. There must be fewer than 2**62."""
        dtype = np.int32 if self.size < 2**31 and columns[0].itemsize < 8 else np.int64
        cells = np.subtract(columns[0], self.spans[0].start, dtype=dtype)
        for column, span in zip(columns[1:], self.spans[1:], strict=True):
            cells *= len(span)
            cells += column - span.start if span.start else column
        return cells if slots is None else np.bitwise_or(cells, slots >> 31, out=cells)

    def count(
        self, columns: Sequence[Array], slots: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        """Each cell's rows, and their weight, but for the rows whose slot is negative."""
        rows = np.zeros(self.size + 1, np.int64)
        sums = rows if weights is None else np.zeros(len(rows))
        ids = tuple([np.ascontiguousarray(column, np.int32) for column in columns])
        kernels.tables.count(ids, *self.bounds, slots, weights, rows, sums)
        return rows[:-1], sums[:-1]

    def keys(self, cells: Array) -> Array:
        """The reverse, for cells that ascend."""
        keys = np.empty((len(cells), len(self.spans)), np.int64)
        kernels.tables.unravel(cells.astype(np.int64, copy=False), *self.bounds, keys)
        return keys


def sort(keys: Array, cargo: Array | None = None, ends: Array | None = None) -> None:
    """In place, with `cargo` alongside: all of the keys, or each run up to one of `ends`."""
    keys = keys.view(f"i{keys.itemsize}")
    cargo = np.empty(0, np.int64) if cargo is None else cargo.view(np.int64)
    longest = len(keys) if ends is None else (ends[1:] - ends[:-1]).max(initial=ends[0])
    ends = np.array([len(keys)]) if ends is None else ends
    spare = np.empty_like(keys[:longest]), np.empty_like(cargo[:longest])
    kernels.sorting.sort_runs(keys, cargo, ends, *spare)


def order_of(columns: Sequence[Array], nearly_sorted: bool = False) -> Array:
    """A stable order of the rows. One number sorts many times faster than several."""
    rows = len(columns[0])
    if not rows or (grid := Grid.around(columns)).size >= 2**62:
        return np.lexsort(columns[::-1]) if columns[1:] or nearly_sorted else columns[0].argsort()
    cells = grid.cells(columns)
    if nearly_sorted:
        return cells.argsort(kind="stable")
    sort(cells, order := np.arange(rows))
    return order


def places_of(columns: Sequence[Array], slots: Array | None = None) -> tuple[Array, Array]:
    """Sorted keys that cover the rows' ids, and each row's place among them, as in `Grid.cells`.

    For kernels that sum into a dense array, which this keeps about as small as the rows.
    """
    grid, rows = Grid.around(columns), len(columns[0])
    if grid.size <= rows:
        return grid.keys(np.arange(grid.size)), grid.cells(columns, slots).astype(
            np.int32, copy=False
        )
    if grid.is_dense(rows):
        cells, used = grid.cells(columns), np.zeros(grid.size, bool)
        used[cells] = True
        keys, places = grid.keys(used.nonzero()[0]), used.cumsum(dtype=np.int32)[cells] - 1
    else:
        order, is_new = order_of(columns), np.zeros(rows, bool)
        ordered, is_new[0] = [column[order] for column in columns], True
        for column in ordered:
            is_new[1:] |= column[1:] != column[:-1]
        places = np.empty(rows, np.int32)
        places[order] = is_new.cumsum() - 1
        keys = np.stack([column[is_new] for column in ordered], axis=1, dtype=np.int64)
    return keys, places if slots is None else places | slots >> 31
