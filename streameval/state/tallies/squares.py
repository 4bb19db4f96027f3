"""Sums of squared weights, which say how many rows stand behind a weighted count."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from streameval.inputs.values import Array
from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.table import Table, side_by_side
from streameval.state.tallies.tally import Tally

SQUARES_SUFFIX = "_squared"

_SQUARES_LIMIT = 1e300


@dataclass(frozen=True)
class Squares(Tally):
    """The squared weights behind another tally. It is counted with that, from weighted rows only.

    It has the other tally's keys. The values are its sums of weights, as many sums of their
    squares, and last a column that is not 0 where some squares are not known.
    """

    @staticmethod
    @lru_cache  # Every new accumulator asks, weighted or not.
    def of(tally: Tally) -> Squares:
        """Return the tally of the squared weights behind `tally`."""
        width = 2 * tally.width + 1
        name = tally.name + SQUARES_SUFFIX
        return Squares(
            name, tally.columns, width=width, side=tally.side, keeps_strata=tally.keeps_strata
        )

    def limit(self, table: Table) -> float:
        return _SQUARES_LIMIT

    def beside(self, tally: Tally, rows: BufferedRows, sums: Table) -> Table:
        """Return the table of squares for rows that `tally` has counted into `sums`."""
        squared_weights = np.square(rows.arrays["weights"])
        squared_rows = replace(rows, arrays=rows.arrays | {"weights": squared_weights})
        squares = tally.fold(tally.count(squared_rows))
        return self.holding(side_by_side(sums, squares))

    def holding(self, sums_and_squares: Table) -> Table:
        """Return this tally's table for sums whose squares are all known."""
        none_unknown = np.zeros(len(sums_and_squares))
        values = np.column_stack([sums_and_squares.values, none_unknown])
        return Table(sums_and_squares.keys, values).nonzero()

    def unknown(self, sums: Table) -> Table:
        """Return this tally's table for sums whose squares are not known."""
        values = np.zeros((len(sums), self.width))
        values[:, -1] = 1
        return Table(sums.keys, values)


def squares_of(sums: Table, kept: Table) -> Array | None:
    """Return the sum of squared weights behind each value of `sums`, or None if not known.

    `kept` is the table of the `Squares` that goes with it.
    """
    both = side_by_side(sums, kept)
    width = sums.values.shape[1]
    total, weighted, squares, unknown = np.split(both.values, width * np.arange(1, 4), axis=1)
    squares = squares + np.maximum(total - weighted, 0).round()  # The other rows weigh 1.
    is_lost = unknown.any() or ((total > 0) & (squares == 0)).any() or len(both) != len(sums)
    return None if is_lost else squares
