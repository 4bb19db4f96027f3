"""A sparse table of sums. Every kind of state is a few of these."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.grid import MAX_GRID_SIZE, IdGrid, order_of

size_of = attrgetter("keys.size")
"""Orders tables as `len` does, with no call into Python."""


@dataclass(eq=False)
class Table:
    """Sums by key, in the order of the keys.

    A table is never changed once it is made, so states and their copies share tables freely.
    """

    keys: Array
    """(entries, key columns) of int64. Rows are distinct and ascend."""
    values: Array
    """(entries, value columns) of int64, or of float64 if rows were weighted."""

    @classmethod
    def written(cls, kernel: Callable[..., int], tables: Sequence[Table], *extra: Any) -> Table:
        """Return the table that a kernel writes from one or two tables.

        The kernel gets their keys and values, the `extra` arguments, and output arrays with room
        for all their entries. It returns how many it wrote.
        """
        room = sum(map(len, tables))
        first = tables[0]
        dtype = np.result_type(first.values, tables[-1].values)
        keys = np.empty((room, first.keys.shape[1]), np.int64)
        values = np.empty((room, first.values.shape[1]), dtype)
        inputs = []
        for table in tables:
            inputs += [table.keys, table.values.astype(dtype, copy=False)]
        size = kernel(*inputs, *extra, keys, values)
        for array in (keys, values):
            array.resize((size, array.shape[1]), refcheck=False)
        return cls(keys, values)

    @classmethod
    def of(cls, keys: Array, values: Array) -> Table:
        """Return a table of entries in any order, adding up those with equal keys."""
        return cls.written(kernels.tables.collapse, [cls(keys, values)], order_of(list(keys.T)))

    @classmethod
    def sum(cls, tables: Sequence[Table]) -> Table:
        """Return the sum of one or more tables of the same shape."""
        waiting = sorted(filter(size_of, tables), key=size_of) or [tables[0]]
        if len(waiting) > 2 and (joined := cls._end_to_end(waiting)):
            return joined
        widths = tables[0].key_width, (0,) * tables[0].values.shape[1]
        while len(waiting) > 1:  # The smallest two first, so that large tables are copied least.
            pair = waiting[:2]
            waiting = waiting[2:]
            insort(waiting, cls.written(kernels.tables.merge, pair, *widths), key=size_of)
        return waiting[0]

    @classmethod
    def _end_to_end(cls, tables: Sequence[Table]) -> Table | None:
        """Return the sum of tables whose runs of keys do not overlap, or None if they do."""
        ordered = sorted(tables, key=lambda table: table.keys[0].tolist())
        for earlier, later in pairwise(ordered):
            if earlier.keys[-1].tolist() >= later.keys[0].tolist():
                return None
        keys = np.concatenate([table.keys for table in ordered])
        return cls(keys, np.concatenate([table.values for table in ordered]))

    @classmethod
    def count(cls, columns: Sequence[Array], slots: Array, weights: Array | None) -> Table:
        """Return a table of how many rows, or how much weight, each combination of ids has.

        `columns` are the key columns, with an id for each row. Rows whose slot is negative are
        skipped. A row of weight 0 still makes an entry.
        """
        grid = IdGrid.around(columns)
        if grid.is_dense(len(slots)):
            return cls.of_grid(grid, *grid.count(columns, slots, weights))
        if weights is None and grid.size < MAX_GRID_SIZE:
            cells = grid.cells(columns, slots)
            cells.sort()
            run_ends = np.append(cells[1:] != cells[:-1], True).nonzero()[0]
            used_cells = cells[run_ends]
            run_lengths = np.diff(run_ends, prepend=-1)
            is_kept = used_cells >= 0
            return cls(grid.keys(used_cells[is_kept]), run_lengths[is_kept, None])
        kept = (slots >= 0).nonzero()[0]
        keys = np.stack([column[kept] for column in columns], axis=1, dtype=np.int64)
        values = np.ones(len(kept), np.int64) if weights is None else weights[kept]
        return cls.of(keys, values[:, None])

    @classmethod
    def of_grid(cls, grid: IdGrid, rows: Array, sums: Array) -> Table:
        """Return a table of the `sums` in those cells of a dense array that have `rows`."""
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
        """Return the number of key columns in the form of a kernel's `Width`."""
        return (0,) * self.keys.shape[1]

    def totals(self, columns: int) -> Table:
        """Return the sum over all but this many leading key columns."""
        leading = Table(self.keys[:, :columns], self.values)
        return Table.written(kernels.tables.collapse, [leading], np.arange(len(self)))

    def nonzero(self) -> Table:
        """Return the entries that have a value other than 0."""
        keep = np.zeros(len(self), bool)
        for column in self.values.T:
            keep |= column != 0
        return self if keep.all() else self[keep.nonzero()[0]]

    def between(self, start: int, stop: int) -> Table:
        """Return the entries whose first key is at least `start` and under `stop`."""
        column = self.keys[:, 0]
        return self[bisect_left(column, start) : bisect_left(column, stop)]

    def without(self, *columns: int) -> Table:
        """Return the sum over some key columns."""
        return Table.of(np.delete(self.keys, columns, axis=1), self.values)

    def is_sorted(self) -> bool:
        """Return whether the keys are distinct and ascend."""
        ascends = np.zeros(max(len(self) - 1, 0), bool)
        for column in self.keys.T[::-1]:
            ascends = (column[1:] > column[:-1]) | ((column[1:] == column[:-1]) & ascends)
        return bool(ascends.all())


def side_by_side(left: Table, right: Table) -> Table:
    """Return a table with the value columns of both, and zeros where one has no entry."""
    if np.array_equal(left.keys, right.keys):
        return Table(left.keys, np.hstack([left.values, right.values]))
    padded_left = np.pad(left.values, ((0, 0), (0, right.values.shape[1])))
    padded_right = np.pad(right.values, ((0, 0), (left.values.shape[1], 0)))
    return Table.sum([Table(left.keys, padded_left), Table(right.keys, padded_right)])
