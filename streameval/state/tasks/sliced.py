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
from streameval.state.counting.staging import Staging
from streameval.state.counting.task import Task, WritableLedger
from streameval.state.tables.buffer import Buffer, Form, Layout
from streameval.state.tallies.levels import LevelPairs, Levels, Outcome
from streameval.state.tallies.tally import HASH_BUCKETS, ROWS
from streameval.state.tasks.single_label import SingleLabelTask


def argument_of(column: int) -> str:
    return f"over[{column}]"


def ranges_of(name: str, values: Values, edges: Sequence[float]) -> Array:
    """How many edges each number reaches. A missing one comes after them all."""
    numbers = as_numbers(name, values)
    # In the column's own type, so that a float32's 0.7 reaches 0.7.
    reached = np.array(edges, numbers.dtype if numbers.dtype.kind == "f" else float)
    return np.where(numbers == numbers, reached.searchsorted(numbers, "right"), len(edges) + 1)


class SlicedTask(Task):
    def __init__(
        self, model: Task, columns: Sequence[str], bins: Mapping[str, Sequence[float]], most: int,
        label: Label | None,
    ) -> None:  # fmt: skip
        """`label` is the one whose false positives and negatives are told apart."""
        own = [tally for tally in model.tallies.values() if tally is not ROWS]
        super().__init__(model.declared, model.ignore, [*own, LevelPairs.of(len(columns), most)])
        self._model, self._edges, self._label = model, list(map(bins.get, columns)), label
        self.ids, self.positional = model.ids, model.positional
        self.levels = partial(Levels, len(columns), most)

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        return self._model.axis(undo, columns)

    def layout(self, form: Form) -> Layout:
        own: Layout = {"levels": (np.int16, (len(self._edges),)), "cell": (np.int16, ())}
        return self._model.layout(form) | own

    def read(self, *args: Any, **kwargs: Any) -> Batch:
        return self._model.read(*args, **kwargs)

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        assert ledger.levels is not None
        staging = Staging(ledger, ledger.slots.ids(batch, chunk) if ledger.slots else None)
        if not self._model.write(cast(WritableLedger, staging), batch, chunk, rows):
            return 0
        buffer, levels = staging.buffer, np.empty((len(self._edges), rows), np.int16)
        slots = buffer.ids[0, buffer.end : buffer.end + rows]
        for column, out in enumerate(levels):
            ids = ledger.levels.ids(column, self._values(chunk, column), argument_of(column))
            if ids is not None and ids.min() < 0 and slots[ids < 0].max() >= 0:
                return 0
            out[:] = -1 if ids is None else ids
        buffer.next("levels", rows)[:] = levels.T
        buckets = slots % HASH_BUCKETS if "cluster" in chunk else 0
        buffer.next("cell", rows)[:] = len(Outcome) * buckets + self._outcomes(ledger, buffer, rows)
        return ledger.commit(buffer, rows)

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        assert ledger.levels is not None
        self._model.audit(ledger, audit)
        for column in range(len(self._edges) if len(audit.rows) else 0):
            ledger.levels.learn(column, self._values(audit.chunk, column), argument_of(column))

    def _values(self, chunk: Chunk, column: int) -> Values:
        name, edges = argument_of(column), self._edges[column]
        return chunk[name] if edges is None else ranges_of(name, chunk[name], edges)

    def _outcomes(self, ledger: WritableLedger, buffer: Buffer, rows: int) -> Array:
        true, predicted, *rest = buffer.ids[1:, buffer.end : buffer.end + rows]
        is_wrong = true != predicted
        if not isinstance(self._model, SingleLabelTask):  # Those are sizes, and then the overlap.
            return is_wrong | (true != rest[0])
        if self._label is None:
            return is_wrong
        (own,) = ledger.labels.ids([self._label])
        side = 2 * (true == own) + (predicted == own)
        return np.where(side, side + Outcome.FP - 1, is_wrong)
