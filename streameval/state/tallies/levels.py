"""The levels of the columns of a slice search.

A level is one distinct value of a column, or one range of a column of numbers.
"""

from __future__ import annotations

from enum import IntEnum
from functools import partial
from typing import TypeAlias

import numpy as np

from streameval.inputs.axis import Axis, Undo
from streameval.inputs.keys import key_of
from streameval.inputs.values import Array, Values
from streameval.inputs.vocabulary import Vocabulary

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
