"""Rows by each level, and each pair of levels, of the columns that a slice search is over."""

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
from streameval.state.tables.buffer import Rows
from streameval.state.tables.grid import Grid
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import HASH_BUCKETS, Tally

SortedLevels: TypeAlias = tuple[Vocabulary | None, ...]
"""Of each column. None for one that had too many."""


class Outcome(IntEnum):
    """The last three are for one label against the rest."""

    RIGHT = 0
    WRONG = 1
    FP = 2
    FN = 3
    TP = 4


class Levels:
    """An axis for each column. One that passes `most` levels is dropped, whatever their order."""

    def __init__(self, columns: int, most: int, undo: Undo) -> None:
        self._most, self._undo = most, undo
        self._axes: list[Axis | None] = [Axis(undo, convert=key_of) for _ in range(columns)]

    def ids(self, column: int, values: Values, name: str) -> Array | None:
        return None if (axis := self._axes[column]) is None else axis.ids(values, name)

    def learn(self, column: int, values: Values, name: str) -> None:
        if (axis := self._axes[column]) is not None:
            axis.learn({name: values})
            if axis.size > self._most:
                self._drop(column)

    def adopt(self, others: SortedLevels) -> Array:
        """Learn another state's levels. Returns their ids here, or -1."""
        new = np.full((len(others), self._most), -1)
        for column, levels in enumerate(others):
            if levels is None:
                self._drop(column)
            elif len(levels):
                self.learn(column, levels.values, "")
                if (ids := self.ids(column, levels.values, "")) is not None:
                    new[column, : len(ids)] = ids
        return new

    def sorted(self) -> tuple[SortedLevels, Array]:
        """And each id's place among them, or -1."""
        found, new = list[Vocabulary | None](), np.full((len(self._axes), self._most), -1)
        for column, axis in enumerate(self._axes):
            levels, places = (None, None) if axis is None else axis.sorted()
            found.append(levels)
            if levels is not None:
                new[column, : len(levels)] = np.arange(len(levels)) if places is None else places
        return tuple(found), new

    def _drop(self, column: int) -> None:
        self._undo.append(partial(self._axes.__setitem__, column, self._axes[column]))
        self._axes[column] = None


@dataclass(frozen=True)
class LevelPairs(Tally):
    """The keys are two columns, a level of each, a cluster's bucket and an outcome.

    A column is paired with itself too, which counts its levels alone.
    """

    @classmethod
    def of(cls, columns: int, most: int) -> LevelPairs:
        keys = *[range(columns)] * 2, *[range(most)] * 2, range(HASH_BUCKETS), range(len(Outcome))
        return cls("levels", keys, merges_slowly=True, is_overall=True)

    def count(self, rows: Rows) -> Table:
        rows = replace(rows, arrays={n: rows.arrays[n] for n in ("levels", "cell")}).kept()
        if not len(cells := rows.arrays["cell"].astype(np.int32)):
            return self.empty(0)
        levels, kinds = (
            np.ascontiguousarray(rows.arrays["levels"].T, np.int32),
            int(cells.max()) + 1,
        )
        # A column that was dropped during these rows has negative levels, and is not wanted.
        sizes, tables = ((levels.max(axis=1) + 1) * (levels.min(axis=1) >= 0)).tolist(), []
        with_cells = levels * np.int32(kinds) + cells
        for a, b in combinations_with_replacement(np.flatnonzero(sizes).tolist(), 2):
            columns, grid = (
                (levels[a], with_cells[b]),
                Grid([range(sizes[a]), range(sizes[b] * kinds)]),
            )
            if grid.is_dense(len(cells)):
                table = Table.of_grid(grid, *grid.count(columns, rows.slots, None))
            else:
                table = Table.count(columns, rows.slots, None)
            second, cell = np.divmod(table.keys[:, 1], kinds)
            keys = (
                a + 0 * cell,
                b + 0 * cell,
                table.keys[:, 0],
                second,
                *np.divmod(cell, len(Outcome)),
            )
            tables.append(Table(np.column_stack(keys), table.values))
        return _end_to_end(tables) if tables else self.empty(0)

    def is_possible(self, table: Table) -> bool:
        a, b, first, second = table.keys.T[:4]
        return bool(((a < b) | ((a == b) & (first == second))).all())


def renumbered(table: Table, new: Array) -> Table:
    """With the ids that `Levels` gives, and without dropped columns."""
    keys = table.keys.copy()
    keys[:, 2], keys[:, 3] = new[keys[:, 0], keys[:, 2]], new[keys[:, 1], keys[:, 3]]
    if np.array_equal(keys, table.keys):
        return table
    kept = np.flatnonzero(keys[:, 2:4].min(axis=1) >= 0)
    return Table.of(keys[kept], table.values[kept])


def _end_to_end(tables: Sequence[Table]) -> Table:
    return Table(
        *(np.concatenate([getattr(t, part) for t in tables]) for part in ("keys", "values"))
    )
