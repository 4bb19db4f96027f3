"""Rows by each level, and each pair of levels, of the columns of a slice search.

A level is one distinct value of a column, or one range of a column of numbers.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np

from streameval.inputs.axis import Axis, Undo
from streameval.inputs.keys import key_of
from streameval.inputs.values import Array, Values
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.grid import IdGrid
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import HASH_BUCKETS, Tally

SortedLevels: TypeAlias = tuple[Vocabulary | None, ...]
"""Each column's sorted levels, or None for a column that had too many."""


class SliceOutcome(IntEnum):
    """Whether a row was predicted right. FP, FN and TP are for one label against the rest."""

    RIGHT = 0
    WRONG = 1
    FP = 2
    FN = 3
    TP = 4


class Levels:
    """An axis for each column. One with more than `max_levels` is dropped, in any row order."""

    def __init__(self, columns: int, max_levels: int, undo: Undo) -> None:
        self._max_levels = max_levels
        self._undo = undo
        self._axes: list[Axis | None] = [Axis(undo, convert=key_of) for _ in range(columns)]

    def ids(self, column: int, values: Values, name: str) -> Array | None:
        """Return the level id of each of a column's values, or None if it has been dropped."""
        axis = self._axes[column]
        return None if axis is None else axis.ids(values, name)

    def learn(self, column: int, values: Values, name: str) -> None:
        """Learn a column's new levels, and drop the column if it then has too many."""
        axis = self._axes[column]
        if axis is not None:
            axis.learn({name: values})
            if axis.size > self._max_levels:
                self._drop(column)

    def adopt(self, others: SortedLevels) -> Array:
        """Learn another state's levels, and return their ids here by column, or -1 if dropped."""
        new_ids = np.full((len(others), self._max_levels), -1)
        for column, levels in enumerate(others):
            if levels is None:
                self._drop(column)
            elif len(levels):
                self.learn(column, levels.values, "")
                ids = self.ids(column, levels.values, "")
                if ids is not None:
                    new_ids[column, : len(ids)] = ids
        return new_ids

    def sorted(self) -> tuple[SortedLevels, Array]:
        """Return each column's sorted levels, and each id's position in them, or -1 if dropped."""
        by_column: list[Vocabulary | None] = []
        new_ids = np.full((len(self._axes), self._max_levels), -1)
        for column, axis in enumerate(self._axes):
            if axis is None:
                by_column.append(None)
                continue
            levels, positions = axis.sorted()
            by_column.append(levels)
            new_ids[column, : len(levels)] = (
                np.arange(len(levels)) if positions is None else positions
            )
        return tuple(by_column), new_ids

    def _drop(self, column: int) -> None:
        self._undo.append(partial(self._axes.__setitem__, column, self._axes[column]))
        self._axes[column] = None


@dataclass(frozen=True)
class LevelPairs(Tally):
    """Rows by two columns, a level of each, the bucket of their cluster and their outcome.

    A column is paired with itself too, which counts its levels alone.
    """

    @classmethod
    def of(cls, columns: int, max_levels: int) -> LevelPairs:
        """Return the tally for a search over this many columns."""
        column = range(columns)
        level = range(max_levels)
        keys = column, column, level, level, range(HASH_BUCKETS), range(len(SliceOutcome))
        return cls("levels", keys, merges_slowly=True, is_overall=True)

    def count(self, rows: BufferedRows) -> Table:
        needed = {name: rows.arrays[name] for name in ("levels", "cell")}
        rows = replace(rows, arrays=needed).kept()
        # A cell is a row's bucket and its outcome, as one number.
        cells = rows.arrays["cell"].astype(np.int32)
        if not len(cells):
            return self.empty(0)
        cell_count = int(cells.max()) + 1
        levels = np.ascontiguousarray(rows.arrays["levels"].T, np.int32)
        levels_and_cells = levels * np.int32(cell_count) + cells
        # A column that was dropped during these rows has negative levels, and is not wanted.
        is_wanted = levels.min(axis=1) >= 0
        level_counts = (levels.max(axis=1) + 1).tolist()

        tables = []
        for a, b in combinations_with_replacement(np.flatnonzero(is_wanted).tolist(), 2):
            ids = levels[a], levels_and_cells[b]
            grid = IdGrid([range(level_counts[a]), range(level_counts[b] * cell_count)])
            if grid.is_dense(len(cells)):
                table = Table.of_grid(grid, *grid.count(ids, rows.slots, None))
            else:
                table = Table.count(ids, rows.slots, None)
            level_a = table.keys[:, 0]
            level_b, cell = np.divmod(table.keys[:, 1], cell_count)
            bucket, outcome = np.divmod(cell, len(SliceOutcome))
            column_a = np.full(len(cell), a)
            column_b = np.full(len(cell), b)
            keys = np.column_stack([column_a, column_b, level_a, level_b, bucket, outcome])
            tables.append(Table(keys, table.values))
        return _end_to_end(tables) if tables else self.empty(0)

    def is_possible(self, table: Table) -> bool:
        a, b, level_a, level_b = table.keys.T[:4]
        return bool(((a < b) | ((a == b) & (level_a == level_b))).all())


def with_level_ids(table: Table, new_ids: Array) -> Table:
    """Return a table of level pairs with the ids that `Levels` gave, and no dropped column."""
    keys = table.keys.copy()
    column_a, column_b, level_a, level_b = keys.T[:4]
    level_a[:] = new_ids[column_a, level_a]
    level_b[:] = new_ids[column_b, level_b]
    if np.array_equal(keys, table.keys):
        return table
    kept = np.flatnonzero((level_a >= 0) & (level_b >= 0))
    return Table.of(keys[kept], table.values[kept])


def _end_to_end(tables: Sequence[Table]) -> Table:
    """Return one table of several whose keys follow each other in order."""
    keys = np.concatenate([table.keys for table in tables])
    values = np.concatenate([table.values for table in tables])
    return Table(keys, values)
