"""Dense counts of single-label rows, which a large batch fills as it is checked."""

from __future__ import annotations

import numpy as np

from streameval.inputs.values import Array
from streameval.state.tables.buffer import Form
from streameval.state.tables.grid import Grid
from streameval.state.tables.table import Table
from streameval.state.tallies.squares import Squares
from streameval.state.tallies.tally import ROWS, Tally, rows_table

MAX_CELLS = 1 << 22


class Matrix:
    """As `kernels.labels.count` lays them out: by slot, and then by each label id from -1."""

    def __init__(self, tally: Tally, form: Form, slots: int, labels: int) -> None:
        """With no `slots`, the tables have no key column for them."""
        self.tally, self.form, self.slots, self.labels = tally, form, slots, labels
        self.grid = Grid([range(slots)] * (slots > 0) + [range(-1, labels)] * len(tally.columns))

    def allocate(self, most_rows: int) -> None:
        size, dtype = self.grid.size, np.int32 if most_rows < 2**30 else np.int64
        self.cells: tuple[Array, Array, Array] = (
            np.zeros(size, np.uint8),
            np.zeros(size, dtype),
            np.zeros((size * self.form.weighted, 2)),
        )

    def tables(self) -> dict[str, Table]:
        remainders, rows, sums = self.cells
        rows += remainders
        rows[0] = 0  # Those that were left out.
        by_slot = rows.reshape(self.slots or 1, -1).sum(axis=1, dtype=np.int64)
        slots = np.arange(self.slots) if self.slots else None
        table = Table.of_grid(self.grid, rows, rows)
        tables = {ROWS.name: rows_table(by_slot, self.form.score_bytes > 0, slots)}
        if not self.form.weighted:
            return tables | {self.tally.name: table}
        both, squares = Table(table.keys, sums[rows != 0]), Squares.of(self.tally)
        weights = Table(both.keys, both.values[:, :1].copy())
        return tables | {self.tally.name: weights, squares.name: squares.holding(both)}
