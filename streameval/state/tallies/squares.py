"""Sums of squared weights, which say how many rows stand behind a weighted count."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from streameval.inputs.values import Array
from streameval.state.tables.buffer import Rows
from streameval.state.tables.table import Table, side_by_side
from streameval.state.tallies.tally import Tally

SUFFIX = "_squared"


@dataclass(frozen=True)
class Squares(Tally):
    """Goes with another tally, and is counted when that is, from weighted rows only.

    It has that one's keys. The values are sums of weights, as many sums of their squares, and last
    a column that is not 0 where some squares are not known.
    """

    @staticmethod
    @lru_cache  # Every new accumulator asks, weighted or not.
    def of(tally: Tally) -> Squares:
        width = 2 * tally.width + 1
        return Squares(tally.name + SUFFIX, tally.columns, width=width, side=tally.side)

    def limit(self, table: Table) -> float:
        return 1e300

    def beside(self, tally: Tally, rows: Rows, sums: Table) -> Table:
        squared = replace(rows, arrays=rows.arrays | {"weights": np.square(rows.arrays["weights"])})
        return self.holding(side_by_side(sums, tally.fold(tally.count(squared))))

    def holding(self, both: Table) -> Table:
        return Table(both.keys, np.column_stack([both.values, np.zeros(len(both))])).nonzero()

    def unknown(self, sums: Table) -> Table:
        values = np.zeros((len(sums), self.width))
        values[:, -1] = 1
        return Table(sums.keys, values)


def squares_of(sums: Table, kept: Table) -> Array | None:
    """For each of a table's values. None if they are not known."""
    both, width = side_by_side(sums, kept), sums.values.shape[1]
    total, weighted, squares, unknown = np.split(both.values, width * np.arange(1, 4), axis=1)
    squares = squares + np.maximum(total - weighted, 0).round()  # The other rows weigh 1.
    is_lost = unknown.any() or ((total > 0) & (squares == 0)).any() or len(both) != len(sums)
    return None if is_lost else squares
