"""Any task's rows, each with its levels in some columns and whether it was predicted right."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.labels import Labels
from streameval.inputs.values import Array, Values, as_numbers
from streameval.inputs.vocabulary import Label, Vocabulary
from streameval.state.counting.staging import PairStaging, Staging
from streameval.state.counting.task import Task, WritableLedger
from streameval.state.tables.buffer import PREDICTED, SLOT, TRUE, Form, Layout
from streameval.state.tallies.level_pairs import LevelPairs
from streameval.state.tallies.levels import Levels, SliceOutcome
from streameval.state.tallies.tally import HASH_BUCKETS, ROWS
from streameval.state.tasks.paired import PairedTask
from streameval.state.tasks.single_label import SingleLabelTask


def slice_argument_name(column: int) -> str:
    """Return the name that a column of the slice search has in a batch."""
    return f"over[{column}]"


def ranges_of(name: str, values: Values, edges: Sequence[float]) -> Array:
    """Return how many edges each number reaches. A missing number gets one more than any."""
    numbers = as_numbers(name, values)
    # The edges take the column's own type, so that a float32's 0.7 reaches 0.7.
    typed_edges = np.array(edges, numbers.dtype if numbers.dtype.kind == "f" else float)
    is_present = numbers == numbers  # Only NaN differs from itself.
    return np.where(is_present, typed_edges.searchsorted(numbers, "right"), len(edges) + 1)


class SlicedTask(Task):
    """The task of a slice search. It adds levels and an outcome to the rows of another task.

    `label` is the one whose false positives and false negatives are told apart.
    """

    def __init__(
        self,
        model: Task,
        columns: Sequence[str],
        bins: Mapping[str, Sequence[float]],
        max_levels: int,
        label: Label | None,
    ) -> None:
        model_tallies = [tally for tally in model.tallies.values() if tally is not ROWS]
        self._models = 2 if isinstance(model, PairedTask) else 1
        self._is_single_label = isinstance(model, SingleLabelTask) or (
            isinstance(model, PairedTask) and model.is_single_label
        )
        level_pairs = LevelPairs.of(len(columns), max_levels, self._models)
        super().__init__(model.declared, model.ignore, [*model_tallies, level_pairs])
        self._model = model
        self._edges = list(map(bins.get, columns))
        self._label = label
        self.ids = model.ids
        self.positional = model.positional
        self.levels = partial(Levels, len(columns), max_levels)

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        return self._model.axis(undo, columns)

    def layout(self, form: Form) -> Layout:
        if form.side:  # A comparison's levels go with its joint rows.
            return self._model.layout(form)
        added: Layout = {"levels": (np.int16, (len(self._edges),)), "cell": (np.int16, ())}
        return self._model.layout(form) | added

    def read(self, *args: Any, **kwargs: Any) -> Batch:
        return self._model.read(*args, **kwargs)

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        assert ledger.levels is not None
        stage = Staging if self._models == 1 else PairStaging
        staging = stage(ledger, ledger.slots.ids(batch, chunk) if ledger.slots else None)
        if not self._model.write(cast(WritableLedger, staging), batch, chunk, rows):
            return 0
        buffer = staging.buffer
        levels = np.empty((len(self._edges), rows), np.int16)
        slots = buffer.ids[SLOT, buffer.end : buffer.end + rows]
        for column, out in enumerate(levels):
            ids = ledger.levels.ids(
                column, self._values(chunk, column), slice_argument_name(column)
            )
            # A new level has to be learned first, unless all its rows are left out.
            if ids is not None and ids.min() < 0 and slots[ids < 0].max() >= 0:
                return 0
            out[:] = -1 if ids is None else ids
        buffer.next("levels", rows)[:] = levels.T
        # A cell's digits are the bucket, and then each model's outcome.
        cells: Any = slots % HASH_BUCKETS if "cluster" in chunk else 0
        row_ids = buffer.ids[:, buffer.end : buffer.end + rows]
        per_model = 1 if self._is_single_label else 2  # A label, or a set's size and its overlap.
        for start in range(PREDICTED, PREDICTED + self._models * per_model, per_model):
            cells = len(SliceOutcome) * cells + self._outcomes(
                ledger, row_ids[TRUE], row_ids[start:]
            )
        buffer.next("cell", rows)[:] = cells
        return staging.release(rows)

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        assert ledger.levels is not None
        self._model.audit(ledger, audit)
        if not len(audit.rows):
            return
        for column in range(len(self._edges)):
            ledger.levels.learn(
                column, self._values(audit.chunk, column), slice_argument_name(column)
            )

    def _values(self, chunk: Chunk, column: int) -> Values:
        """Return a column's values, or the range of each if the column is binned."""
        name = slice_argument_name(column)
        edges = self._edges[column]
        return chunk[name] if edges is None else ranges_of(name, chunk[name], edges)

    def _outcomes(self, ledger: WritableLedger, true: Array, model_ids: Array) -> Array:
        """Return the `SliceOutcome` of each row, given the ids from one model's first."""
        predicted, *rest = model_ids
        is_wrong = true != predicted
        if not self._is_single_label:
            overlap = rest[0]  # Sets are equal if their sizes and their overlap all are.
            return is_wrong | (true != overlap)
        if self._label is None:
            return is_wrong
        (label_id,) = ledger.labels.ids([self._label])
        # This is 1 for FP, 2 for FN and 3 for TP, and 0 for a row without the label.
        of_label = 2 * (true == label_id) + (predicted == label_id)
        return np.where(of_label, of_label + SliceOutcome.FP - 1, is_wrong)
