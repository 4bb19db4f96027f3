"""The tally of multilabel rows whose top-k list may have left out a predicted label."""

from __future__ import annotations

import numpy as np

from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import Tally


class _CutRows(Tally):
    def count(self, rows: BufferedRows) -> Table:
        if "is_cut" not in rows.arrays:
            return self.empty(len(rows.by))
        slots = rows.slots[rows.arrays["is_cut"] & (rows.slots >= 0)]
        if not len(slots):
            return self.empty(len(rows.by))
        by = [slots] if rows.has_dimensions else []
        return Table.count([*by, np.zeros_like(slots)], slots, None)


CUT_ROWS = _CutRows("cut_rows", (range(1),))
"""Rows whose list ended at or above the threshold, under a key that is always 0. Never weighted."""
