"""The tally of rows that `nan="miss"` counted as wrong."""

from __future__ import annotations

import numpy as np

from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import Tally


class _NanRows(Tally):
    def count(self, rows: BufferedRows) -> Table:
        slots = rows.slots[rows.arrays["is_nan"] & (rows.slots >= 0)]
        if not len(slots):
            return self.empty(len(rows.by))
        by = [slots] if rows.has_dimensions else []
        return Table.count([*by, np.zeros_like(slots)], slots, None)


NAN_ROWS = _NanRows("nan_rows", (range(1),), needs_scores=True)
"""Rows that had a NaN score, under a key that is always 0. Never weighted."""

NAN_VALUES = _NanRows(NAN_ROWS.name, NAN_ROWS.columns)
"""The same for the rows of a mean whose values were not finite."""
