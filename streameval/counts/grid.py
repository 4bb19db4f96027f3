"""Several columns of ids as one number: a cell of a dense array."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array


class Grid:
    def __init__(self, spans: Sequence[range]) -> None:
        self.spans, self.size = spans, prod(span.stop - span.start for span in spans)

    @classmethod
    def around(cls, columns: Sequence[Array]) -> Grid:
        return cls([range(int(column.min()), int(column.max()) + 1) for column in columns])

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

    def keys(self, cells: Array) -> Array:
        """The reverse, for cells that ascend."""
        starts, lengths = np.array([[s.start for s in self.spans], list(map(len, self.spans))])
        keys = np.empty((len(cells), len(starts)), np.int64)
        kernels.tables.unravel(
            cells.astype(np.int64, copy=False), starts, lengths, 0 * starts, keys
        )
        return keys


def order_of(columns: Sequence[Array], nearly_sorted: bool = False) -> Array:
    """A stable order of the rows. One number sorts many times faster than several."""
    rows = len(columns[0])
    if not rows or (grid := Grid.around(columns)).size >= 2**62:
        return np.lexsort(columns[::-1]) if columns[1:] or nearly_sorted else columns[0].argsort()
    cells, bits = grid.cells(columns), rows.bit_length()
    if nearly_sorted or grid.size << bits >= 2**63:
        return cells.argsort(kind="stable")
    # Sorting numbers is in turn faster than finding their order, so each carries its row.
    numbered = cells.astype(np.int64) << bits | np.arange(rows)
    numbered.sort()
    return numbered & (1 << bits) - 1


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
