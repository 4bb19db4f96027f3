"""Dense counts of single-label rows, which a large batch fills as it is checked."""

from __future__ import annotations

import numpy as np

from streameval.counts.buffer import Form
from streameval.counts.grid import Grid
from streameval.counts.table import Table
from streameval.counts.tally import ROWS, Tally, rows_table

MAX_CELLS = 1 << 22


class Matrix:
    """As `kernels.labels.count` lays them out: by slot, and then by each label id from -1."""

    def __init__(self, tally: Tally, form: Form, slots: int, labels: int) -> None:
        """With no `slots`, the tables have no key column for them."""
        self.tally, self.form, self.slots, self.labels = tally, form, slots, labels
        self.grid = Grid([range(slots)] * (slots > 0) + [range(-1, labels)] * len(tally.columns))

    def allocate(self) -> None:
        self.rows = np.zeros(self.grid.size, np.int64)
        self.sums = np.zeros(self.grid.size if self.form.weighted else 0)

    def tables(self) -> dict[str, Table]:
        self.rows[0] = 0  # The rows that were left out.
        by_slot = self.rows.reshape(self.slots or 1, -1).sum(axis=1)
        slots = np.arange(self.slots) if self.slots else None
        return {
            ROWS.name: rows_table(by_slot, self.form.score_bytes > 0, slots),
            self.tally.name: Table.of_grid(
                self.grid, self.rows, self.sums if self.form.weighted else self.rows
            ),
        }
