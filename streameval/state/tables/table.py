"""A sparse table of sums. Every kind of state is a few of these."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.grid import Grid, order_of, sort

size_of = attrgetter("keys.size")
"""Orders tables as `len` does, with no call into Python."""


@dataclass(eq=False)
class Table:
    """Never changed once made, so states and their copies share tables freely."""

    keys: Array
    """(entries, key columns) of int64. Rows are distinct and ascend."""
    values: Array
    """(entries, value columns) of int64, or of float64 if rows were weighted."""

    @classmethod
    def written(cls, kernel: Callable[..., int], tables: Sequence[Table], *extra: Any) -> Table:
        """The table that a kernel writes from one or two, with no more entries than they have."""
        room, first = sum(map(len, tables)), tables[0]
        dtype = np.result_type(first.values, tables[-1].values)
        keys = np.empty((room, first.keys.shape[1]), np.int64)
        values = np.empty((room, first.values.shape[1]), dtype)
        inputs = [a for t in tables for a in (t.keys, t.values.astype(dtype, copy=False))]
        size = kernel(*inputs, *extra, keys, values)
        for array in (keys, values):
            array.resize((size, array.shape[1]), refcheck=False)
        return cls(keys, values)

    @classmethod
    def of(cls, keys: Array, values: Array) -> Table:
        """From entries in any order, adding up those with equal keys."""
        return cls.written(kernels.tables.collapse, [cls(keys, values)], order_of(list(keys.T)))

    @classmethod
    def sum(cls, tables: Sequence[Table]) -> Table:
        waiting = sorted(filter(size_of, tables), key=size_of) or [tables[0]]
        widths = tables[0].key_width, (0,) * tables[0].values.shape[1]
        while len(waiting) > 1:  # The smallest two first, so that large tables are copied least.
            pair, waiting = waiting[:2], waiting[2:]
            insort(waiting, cls.written(kernels.tables.merge, pair, *widths), key=size_of)
        return waiting[0]

    @classmethod
    def count(cls, columns: Sequence[Array], slots: Array, weights: Array | None) -> Table:
        """Rows by their ids, but for those of a negative slot. Weight 0 still makes an entry."""
        grid = Grid.around(columns)
        if grid.is_dense(len(slots)):
            return cls.of_grid(grid, *grid.count(columns, slots, weights))
        if weights is None and grid.size < 2**62:
            sort(cells := grid.cells(columns, slots))
            ends = np.append(cells[1:] != cells[:-1], True).nonzero()[0]
            used, sums = cells[ends], np.diff(ends, prepend=-1)
            return cls(grid.keys(used[used >= 0]), sums[used >= 0, None])
        kept = (slots >= 0).nonzero()[0]
        values = np.ones(len(kept), np.int64) if weights is None else weights[kept]
        return cls.of(np.stack([c[kept] for c in columns], axis=1, dtype=np.int64), values[:, None])

    @classmethod
    def of_grid(cls, grid: Grid, rows: Array, sums: Array) -> Table:
        """The cells of a dense array that have rows."""
        room = np.count_nonzero(rows) + 1
        keys = np.empty((room, len(grid.spans)), np.int64)
        values = np.empty((room, 1), f"{sums.dtype.kind}8")
        kernels.tables.list_cells(rows, sums, *grid.bounds, keys, values)
        return cls(keys[:-1], values[:-1])

    def __len__(self) -> int:
        return len(self.keys)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and self.values.dtype == other.values.dtype
            and np.array_equal(self.keys, other.keys)
            and np.array_equal(self.values, other.values)
        )

    def __getitem__(self, entries: slice | Array) -> Table:
        if isinstance(entries, slice):
            return Table(self.keys[entries], self.values[entries])
        return Table(self.keys.take(entries, axis=0), self.values.take(entries, axis=0))

    @property
    def key_width(self) -> tuple[int, ...]:
        """As a kernel's `Width`."""
        return (0,) * self.keys.shape[1]

    def totals(self, columns: int) -> Table:
        """Summed over all but the first key columns."""
        leading = Table(self.keys[:, :columns], self.values)
        return Table.written(kernels.tables.collapse, [leading], np.arange(len(self)))

    def nonzero(self) -> Table:
        keep = np.zeros(len(self), bool)
        for column in self.values.T:
            keep |= column != 0
        return self if keep.all() else self[keep.nonzero()[0]]

    def between(self, start: int, stop: int) -> Table:
        """The entries whose first key is in a range."""
        column = self.keys[:, 0]
        return self[bisect_left(column, start) : bisect_left(column, stop)]

    def without(self, *columns: int) -> Table:
        """Summed over some key columns."""
        return Table.of(np.delete(self.keys, columns, axis=1), self.values)

    def is_sorted(self) -> bool:
        ascends = np.zeros(max(len(self) - 1, 0), bool)
        for column in self.keys.T[::-1]:
            ascends = (column[1:] > column[:-1]) | ((column[1:] == column[:-1]) & ascends)
        return bool(ascends.all())


def side_by_side(left: Table, right: Table) -> Table:
    """With the value columns of both, and zeros where one has no entry."""
    if np.array_equal(left.keys, right.keys):
        return Table(left.keys, np.hstack([left.values, right.values]))
    widths = (0, right.values.shape[1]), (left.values.shape[1], 0)
    pairs = zip((left, right), widths, strict=True)
    return Table.sum([Table(t.keys, np.pad(t.values, ((0, 0), width))) for t, width in pairs])
