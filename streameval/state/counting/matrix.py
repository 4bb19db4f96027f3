"""Dense counts of single-label rows, which a large batch fills as it is checked."""

from __future__ import annotations

import numpy as np

from streameval.inputs.values import Array
from streameval.kernels import MISS
from streameval.state.tables.buffer import Form
from streameval.state.tables.grid import IdGrid
from streameval.state.tables.table import Table
from streameval.state.tallies.squares import Squares
from streameval.state.tallies.tally import ROWS, Tally, rows_table

MAX_CELLS = 1 << 22


class Matrix:
    """Counts by slot and then by each label id from MISS, as `kernels.labels.count` has them.

    If `slots` is 0, the tables have no key column for them.
    """

    def __init__(self, tally: Tally, form: Form, slots: int, labels: int) -> None:
        self.tally = tally
        self.form = form
        self.slots = slots
        self.labels = labels
        slot_ranges = [range(slots)] if slots else []
        label_ranges = [range(MISS, labels)] * len(tally.columns)
        self.grid = IdGrid(slot_ranges + label_ranges)

    def allocate(self, most_rows: int) -> None:
        """Make the arrays that the kernel counts into."""
        size = self.grid.size
        low_bytes = np.zeros(size, np.uint8)
        carried = np.zeros(size, np.int32 if most_rows < 2**30 else np.int64)
        weights_and_squares = np.zeros((size if self.form.weighted else 0, 2))
        self.cells: tuple[Array, Array, Array] = (low_bytes, carried, weights_and_squares)

    def tables(self) -> dict[str, Table]:
        """Return the counts as a table for each tally. This uses the matrix up."""
        low_bytes, rows, sums = self.cells
        rows += low_bytes
        rows[0] = 0  # This cell took the rows that were left out.
        by_slot = rows.reshape(self.slots or 1, -1).sum(axis=1, dtype=np.int64)
        slots = np.arange(self.slots) if self.slots else None
        table = Table.of_grid(self.grid, rows, rows)
        tables = {ROWS.name: rows_table(by_slot, self.form.score_bytes > 0, slots)}
        if not self.form.weighted:
            return tables | {self.tally.name: table}
        weights_and_squares = Table(table.keys, sums[rows != 0])
        squares = Squares.of(self.tally)
        weights = Table(weights_and_squares.keys, weights_and_squares.values[:, :1].copy())
        return tables | {
            self.tally.name: weights,
            squares.name: squares.holding(weights_and_squares),
        }
