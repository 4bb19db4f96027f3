"""A sparse table of sums. Every kind of state is a few of these."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from streameval import kernels
from streameval.inputs.batch import Axis
from streameval.inputs.blocks import Array

_KERNEL_ROWS = 1 << 10
"""Fewer are left to NumPy, so that a small job loads no kernel."""


@dataclass(frozen=True, eq=False)
class Table:
    """Never changed once made, so states and their copies share tables freely."""

    keys: Array
    """(entries, key columns) of int64. Rows are distinct and ascend."""
    values: Array
    """(entries, value columns) of int64, or of float64 if rows were weighted."""

    @classmethod
    def written(cls, kernel: Callable[..., int], tables: Sequence[Table], *extra: Any) -> Table:
        """The table that a kernel writes from others, with no more entries than they have."""
        room, first = sum(map(len, tables)), tables[0]
        dtype = np.result_type(*(table.values for table in tables))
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
        return cls.written(kernels.tables.collapse, [cls(keys, values)], _order(keys))

    @classmethod
    def sum(cls, tables: Sequence[Table]) -> Table:
        waiting = sorted(filter(len, tables), key=len) or [tables[0]]
        widths = tables[0].key_width, (0,) * tables[0].values.shape[1]
        while len(waiting) > 1:  # The smallest two first, so that large tables are copied least.
            pair, waiting = waiting[:2], waiting[2:]
            insort(waiting, cls.written(kernels.tables.merge, pair, *widths), key=len)
        return waiting[0]

    @classmethod
    def count(cls, axes: Sequence[Axis], weights: Array | None = None) -> Table:
        """Count rows by their ids on some axes. A row of weight 0 still makes an entry."""
        rows = len(axes[0].ids)
        if not _is_dense(axes):
            if weights is None and prod(len(axis.span) for axis in axes) < 2**62:
                # Sorting numbers is several times faster than finding their order.
                used, sums = np.unique(_cells(axes), return_counts=True)
                return cls(_keys_of(used, axes), sums[:, None])
            values = np.ones(rows, np.int64) if weights is None else weights
            return cls.of(_stacked([axis.ids for axis in axes]), values[:, None])
        sums = _rows_per_cell(axes)
        used = np.flatnonzero(sums != 0)
        if weights is not None:
            sums = np.bincount(_cells(axes), weights)
        return cls(_keys_of(used, axes), sums[used, None])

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
        return Table(self.keys[entries], self.values[entries])

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.values.nbytes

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
        return self if keep.all() else self[np.flatnonzero(keep)]

    def dense(self, size: int, dtype: np.dtype[Any]) -> Array:
        """For one key column: each value column, as a row with a place for every key."""
        columns = np.zeros((self.values.shape[1], size), dtype)
        columns[:, self.keys[:, 0]] = self.values.T
        return columns

    def within(self, first_key: int) -> Table:
        """The entries under one value of the first key column, without that column."""
        column = self.keys[:, 0]
        start, stop = bisect_left(column, first_key), bisect_right(column, first_key)
        return Table(self.keys[start:stop, 1:], self.values[start:stop])

    def is_sorted(self) -> bool:
        ascends = np.zeros(max(len(self) - 1, 0), bool)
        for column in self.keys.T[::-1]:
            ascends = (column[1:] > column[:-1]) | ((column[1:] == column[:-1]) & ascends)
        return bool(ascends.all())


def slots_of(axes: Sequence[Axis], rows: int) -> tuple[Array, Array]:
    """Sorted keys that cover these rows' ids, and each row's place among them.

    For kernels that sum into a dense array, which this keeps about as small as the rows.
    """
    if not axes:
        return np.empty((1, 0), np.int64), np.zeros(rows, np.int32)
    if _is_dense(axes):
        every_cell = np.arange(prod(len(axis.span) for axis in axes))
        return _keys_of(every_cell, axes), _cells(axes).astype(np.int32, copy=False)
    keys = _stacked([axis.ids for axis in axes])
    order = _order(keys)
    keys = keys[order]
    is_new = np.ones(rows, bool)
    is_new[1:] = (keys[1:] != keys[:-1]).any(axis=1)
    slots = np.empty(rows, np.int32)
    slots[order] = np.cumsum(is_new) - 1
    return keys[is_new], slots


def _is_dense(axes: Sequence[Axis]) -> bool:
    return prod(len(axis.span) for axis in axes) <= 4 * len(axes[0].ids) + 1024


def _rows_per_cell(axes: Sequence[Axis]) -> Array:
    if len(axes) < 2 or len(axes[0].ids) < _KERNEL_ROWS:
        return np.bincount(_cells(axes))
    *outer, middle, inner = axes
    across, sums = len(inner.span), np.zeros(prod(len(axis.span) for axis in axes), np.int64)
    slabs, down = (_cells(outer), len(middle.span) * across) if outer else (middle.ids, 0)
    origin = middle.span.start * across + inner.span.start
    kernels.tables.count_cells(slabs, middle.ids, inner.ids, down, across, origin, sums)
    return sums


def _cells(axes: Sequence[Axis]) -> Array:
    """Each row's place in a dense array over the axes."""
    first, *rest = axes
    small = prod(max(abs(span.start), span.stop) + len(span) for _, span in axes) < 2**31
    cells = (
        first.ids.astype(np.int32 if small else np.int64) if rest or first.span.start else first.ids
    )
    origin = first.span.start
    for ids, span in rest:
        cells *= len(span)
        np.add(cells, ids, out=cells, casting="unsafe")
        origin = origin * len(span) + span.start
    if origin:
        cells -= origin
    return cells


def _keys_of(cells: Array, axes: Sequence[Axis]) -> Array:
    starts, lengths = np.array([(span.start, len(span)) for _, span in axes]).T
    if len(cells) < _KERNEL_ROWS:
        return _stacked(np.unravel_index(cells, lengths)) + starts
    keys = np.empty((len(cells), len(axes)), np.int64)
    kernels.tables.unravel(cells, starts, lengths, keys)
    return keys


def _stacked(columns: Sequence[Array]) -> Array:
    return np.stack(columns, axis=1, dtype=np.int64)


def _order(keys: Array) -> Array:
    """Sorts by one packed number where the keys' ranges allow, which is many times faster."""
    if keys.shape[1] == 1 or not len(keys):
        return np.argsort(keys[:, 0])
    spans = [(int(column.min()), int(column.max()) + 1) for column in keys.T]
    if (
        prod(stop - start for start, stop in spans) >= 2**62
        or max(map(abs, sum(spans, ()))) >= 2**31
    ):
        return np.lexsort(keys.T[::-1])
    axes = [Axis(column, range(*span)) for column, span in zip(keys.T, spans, strict=True)]
    return np.argsort(_cells(axes))
