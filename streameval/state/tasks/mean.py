"""One number for each row, such as a loss or a grade."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval import kernels
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.columns import column
from streameval.inputs.row_order import INDEXED_TYPES, check_row_order
from streameval.inputs.values import as_numbers, refuse
from streameval.inputs.vocabulary import EMPTY, Vocabulary
from streameval.state.counting.task import Task, WritableLedger, checked_slots
from streameval.state.tables.buffer import PREDICTED, Form, Layout
from streameval.state.tallies.moments import MOMENTS
from streameval.state.tallies.nan_rows import NAN_VALUES

_NOT_FINITE = (
    "is not a finite number, so there is no mean; to count such rows and go on, use "
    'Mean(nan="miss"), or to leave them out, pass '
    "mask=np.isfinite(values) or mask=values.isfinite()"
)


class Numbers(Batch):
    """A batch whose rows are numbers."""

    first_argument = "values"


class MeanTask(Task):
    """The task of a weighted mean. It has no labels."""

    ids = PREDICTED + 1  # Every buffer has these three, though only the slot is used here.
    positional = 1

    def __init__(self, counts_nan: bool) -> None:
        tallies = [MOMENTS, NAN_VALUES] if counts_nan else [MOMENTS]
        super().__init__(Vocabulary(EMPTY.values, fixed=True), None, tallies)
        self._counts_nan = counts_nan

    def layout(self, form: Form) -> Layout:
        layout: Layout = {"values": (np.float64, ())}
        if self._counts_nan:
            layout["is_nan"] = np.bool_, ()
        return layout

    def read(self, values: Any, sample_weight: Any = None, mask: Any = None) -> Batch:
        if type(values).__name__ in INDEXED_TYPES:
            check_row_order(values, "values", sample_weight=sample_weight, mask=mask)
        given = column("values", values)
        if type(given) is np.ndarray and not given.ndim:
            given = given.reshape(1)
        batch = Numbers(given.shape or (1,))
        batch.add("values", given)
        batch.add_per_row(sample_weight, mask)
        return batch

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        buffer = ledger.room(("sample_weight" in chunk, 0, 0), rows)
        values = buffer.next("values", rows)
        values[:] = as_numbers("values", chunk["values"])
        if self._counts_nan:
            is_nan = ~np.isfinite(values)
            buffer.next("is_nan", rows)[:] = is_nan
            values[is_nan] = 0  # The row keeps its weight. No mean is given of such sums.
        slots = checked_slots(ledger.slots, batch, chunk, buffer, rows)
        is_written = kernels.moments.write(slots, values, buffer.ids, buffer.end)
        return ledger.commit(buffer, rows) if is_written else 0

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        values = as_numbers("values", audit.chunk["values"])
        if not self._counts_nan:
            refuse("values", values, ~np.isfinite(values), _NOT_FINITE)
