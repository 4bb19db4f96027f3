"""Rows by each level, and each pair of levels, of the columns of a slice search.

The table can have tens of millions of counts, so it is packed. An entry has one number for its key,
and the counts of a run of the second column's levels, in the narrowest integers that hold them.
Unpacked, as it is read and saved, it has one count an entry and six key columns: two columns of
the search, the level of each, the bucket of the rows' cluster, and their outcome.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.grid import IdGrid, order_of
from streameval.state.tables.table import Table
from streameval.state.tallies.levels import SliceOutcome
from streameval.state.tallies.tally import HASH_BUCKETS, Tally

_RUN = 10
"""How many of the second column's levels share an entry."""

_PIECE_ENTRIES = 1 << 14
"""About how many packed entries are unpacked at a time."""


@dataclass(frozen=True, kw_only=True)
class LevelPairs(Tally):
    """Rows by two columns, a level of each, the bucket of their cluster and their outcome.

    A column is paired with itself too, which counts its levels alone.
    """

    column_count: int
    max_levels: int
    outcomes: int
    """How many outcomes a row can have. With two models, each is a pair of `SliceOutcome`s."""

    @classmethod
    def of(cls, columns: int, max_levels: int, models: int = 1) -> LevelPairs:
        """Return the tally for a search over this many columns."""
        outcomes = len(SliceOutcome) ** models
        keys = range(columns**2 * max_levels * _runs_in(max_levels) * HASH_BUCKETS * outcomes)
        return cls(
            "levels",
            (keys,),
            width=_RUN,
            merges_slowly=True,
            is_overall=True,
            column_count=columns,
            max_levels=max_levels,
            outcomes=outcomes,
        )

    def count(self, rows: BufferedRows) -> Table:
        needed = {name: rows.arrays[name] for name in ("levels", "cell")}
        rows = replace(rows, arrays=needed).kept()
        cells = rows.arrays["cell"].astype(np.int32)
        if not len(cells):
            return self.empty(0)
        cell_count = int(cells.max()) + 1
        levels = np.ascontiguousarray(rows.arrays["levels"].T, np.int32)
        # A column that was dropped during these rows has negative levels, and is not wanted.
        wanted = np.flatnonzero(levels.min(axis=1) >= 0).tolist()
        level_counts = (levels.max(axis=1) + 1).tolist()
        # A place is a row's run, its cell and its step in the run, as one number.
        places = levels + levels // _RUN * (_RUN * (cell_count - 1)) + cells * _RUN

        def of_pair(a: int, b: int) -> Table:
            ids = levels[a], places[b]
            place_count = _runs_in(level_counts[b]) * cell_count * _RUN
            grid = IdGrid([range(level_counts[a]), range(place_count)])
            if grid.is_dense(len(cells)):
                counts = grid.count(ids, rows.slots, None)[0].reshape(-1, _RUN)
                used = np.flatnonzero(np.einsum("ij->i", counts))
                counts = counts.take(used, axis=0)
            else:
                sparse = Table.count(ids, rows.slots, None)
                used, counts = _in_runs(grid.cells(list(sparse.keys.T)), sparse.values[:, 0])
            level_and_run, cell = np.divmod(used, cell_count)
            level, run = np.divmod(level_and_run, _runs_in(level_counts[b]))
            return Table(self._key(a, b, level, run, cell)[:, None], counts)

        most = max((np.bincount(levels[column]).max() for column in wanted), default=0)
        pairs = combinations_with_replacement(wanted, 2)
        return _end_to_end((of_pair(a, b) for a, b in pairs), _type_for(most))

    def fold(self, table: Table) -> Table:
        """Return the table in the narrowest integers that hold its counts."""
        return _holding(table, _largest(table))

    def piled(self, pile: Sequence[Table], *more: Table) -> tuple[Table, ...]:
        """Return a pile with more tables, in integers that are wide enough for its sum."""
        tables = [*pile, *more]
        most = sum(map(_largest, tables))
        return super().piled([_holding(table, most) for table in tables])

    def of_pair(self, table: Table, a: int, b: int) -> Table:
        """Return the unpacked entries of two columns, in no order."""
        start = self._key(a, b, 0, 0, 0)
        return self._unpacked(table.between(start, start + self._keys_a_pair))

    def pieces(self, table: Table) -> Iterator[Table]:
        """Yield the unpacked entries of a few pairs of columns at a time, each in no order."""
        keys = table.keys[:, 0]
        first_keys = keys[::_PIECE_ENTRIES] // self._keys_a_pair * self._keys_a_pair
        starts = np.unique(keys.searchsorted(first_keys)).tolist()
        for start, stop in pairwise([*starts, len(keys)]):
            yield self._unpacked(table[start:stop])

    def packed(self, table: Table) -> Table:
        """Return the packed table of distinct unpacked entries, which may be in any order."""
        a, b, level_a, level_b, bucket, outcome = table.keys.T
        run, step = np.divmod(level_b, _RUN)
        places = self._key(a, b, level_a, run, bucket * self.outcomes + outcome) * _RUN + step
        order = places.argsort()
        keys, counts = _in_runs(places[order], table.values[order, 0])
        return Table(keys[:, None], counts)

    def saved(self, table: Table) -> Table:
        """Return the whole table unpacked and sorted, in narrow integers, to be saved."""
        pieces = (piece[order_of(list(piece.keys.T))] for piece in self.pieces(table))
        return _end_to_end(pieces, table.values.dtype, key_type=np.int16)

    def loaded(self, table: Table) -> Table:
        """Return a saved table packed. Raise ValueError if counting could not have made it."""
        limits = [self.column_count] * 2 + [self.max_levels] * 2 + [HASH_BUCKETS, self.outcomes]
        keys = table.keys
        if keys.shape != (len(table.values), len(limits)) or keys.dtype != np.int64:
            raise ValueError("the keys of levels have the wrong shape")
        if table.values.shape[1] != 1 or table.values.dtype != np.int64:
            raise ValueError("the values of levels have the wrong shape")
        if keys.min() < 0 or (keys >= limits).any():
            raise ValueError("a key of levels is out of range")
        if table.values.min() <= 0:
            raise ValueError("a count in levels is impossible")
        a, b, level_a, level_b = keys.T[:4]
        if not (table.is_sorted() and ((a < b) | ((a == b) & (level_a == level_b))).all()):
            raise ValueError("the entries of levels are out of order or contradict each other")
        return self.fold(self.packed(table))

    @property
    def _cells(self) -> int:
        """How many cells there are. A cell is a row's bucket and its outcome, as one number."""
        return HASH_BUCKETS * self.outcomes

    @property
    def _keys_a_pair(self) -> int:
        return self.max_levels * _runs_in(self.max_levels) * self._cells

    def _key(self, a: Any, b: Any, level_a: Any, run_b: Any, cell: Any) -> Any:
        """Return the packed key of two columns, a level of one, a run of the other and a cell."""
        within_pair = (level_a * _runs_in(self.max_levels) + run_b) * self._cells + cell
        return (a * self.column_count + b) * self._keys_a_pair + within_pair

    def _unpacked(self, table: Table) -> Table:
        """Return a packed table's counts that are not 0, each with its six keys."""
        sizes = [self.column_count] * 2 + [self.max_levels, _runs_in(self.max_levels)]
        grid = IdGrid([*map(range, sizes), range(HASH_BUCKETS), range(self.outcomes)])
        counts = table.values.ravel()
        used = np.flatnonzero(counts != 0)
        entries = used // _RUN
        keys = grid.keys(table.keys[:, 0]).take(entries, axis=0)
        keys[:, 3] = (keys[:, 3] - entries) * _RUN + used
        return Table(keys, counts[used, None].astype(np.int64))


def with_level_ids(tally: Tally, table: Table, new_ids: Array) -> Table:
    """Return a table of level pairs with the ids that `Levels` gave, and no dropped column."""
    assert isinstance(tally, LevelPairs)
    keeps_ids = ((new_ids == np.arange(tally.max_levels)) | (new_ids < 0)).all()
    dropped = np.flatnonzero(new_ids[:, 0] < 0).tolist()
    if keeps_ids and not any(len(tally.of_pair(table, column, column)) for column in dropped):
        return table

    def renumbered(piece: Table) -> Table:
        column_a, column_b, level_a, level_b = piece.keys.T[:4]
        level_a[:] = new_ids[column_a, level_a]
        level_b[:] = new_ids[column_b, level_b]
        return tally.packed(piece[np.flatnonzero((level_a >= 0) & (level_b >= 0))])

    return tally.fold(_end_to_end(map(renumbered, tally.pieces(table)), table.values.dtype))


def _runs_in(levels: int) -> int:
    return (levels + _RUN - 1) // _RUN


def _in_runs(places: Array, counts: Array) -> tuple[Array, Array]:
    """Return the runs that some ascending places are in, and a row of counts for each run."""
    runs, steps = np.divmod(places, _RUN)
    is_first = np.diff(runs, prepend=-1) != 0
    by_run = np.zeros((np.count_nonzero(is_first), _RUN), _type_for(counts.max(initial=0)))
    by_run[is_first.cumsum() - 1, steps] = counts
    return runs[is_first], by_run


def _largest(table: Table) -> int:
    return int(table.values.max(initial=0))


def _type_for(count: int) -> Any:
    """Return the narrowest type of integer in use that holds a count."""
    for dtype in (np.int16, np.int32):
        if count <= np.iinfo(dtype).max:
            return dtype
    return np.int64


def _holding(table: Table, count: int) -> Table:
    """Return a table in the narrowest integers that hold a count."""
    return Table(table.keys, table.values.astype(_type_for(count), copy=False))


def _end_to_end(tables: Iterable[Table], value_type: Any, key_type: Any = np.int64) -> Table:
    """Return one table of several whose keys follow each other. Only one is held at a time."""
    keys = bytearray()
    values = bytearray()
    key_width = 1
    width = _RUN
    for table in tables:
        keys += table.keys.astype(key_type, copy=False).tobytes()
        values += table.values.astype(value_type, copy=False).tobytes()
        key_width = table.keys.shape[1]
        width = table.values.shape[1]
    return Table(
        np.frombuffer(keys, key_type).reshape(-1, key_width),
        np.frombuffer(values, value_type).reshape(-1, width),
    )
