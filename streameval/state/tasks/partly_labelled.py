"""Single-label rows of which only some have a true label."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from streameval import kernels
from streameval.errors import InputError, locating
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.columns import Shape, column
from streameval.inputs.distinct import coded
from streameval.inputs.labels import Labels
from streameval.inputs.libraries import is_a
from streameval.inputs.row_order import check_row_order
from streameval.inputs.values import Array, Values, as_integers, is_missing, is_numeric, take
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.counting.task import Task, WritableLedger, check_columns, checked_slots
from streameval.state.tables.buffer import Form, Layout
from streameval.state.tallies.squares import Squares
from streameval.state.tallies.strata import LABELLED_ROWS, AllScores, Strata
from streameval.state.tasks.single_label import SingleLabelTask


class PartlyLabelledTask(Task):
    """The task of rows whose true label may be missing. Such a row's TRUE id is MISS.

    The model's own tallies count the labelled rows alone.
    """

    def __init__(self, model: SingleLabelTask, keeps_strata: bool) -> None:
        pairs = replace(model.pairs, needs_labels=True)
        strata = replace(Strata.beside(pairs), keeps_strata=keeps_strata)
        tallies = [pairs, strata, LABELLED_ROWS, Squares.of(pairs), Squares.of(strata)]
        tallies += [replace(tally, needs_labels=True) for tally in model.tracking.tallies]
        if model.tracking.needs_every_score:
            tallies.append(AllScores.beside(model.tracking))
        super().__init__(model.declared, model.ignore, tallies)
        self._model = model
        self.ids = model.ids

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        return self._model.axis(undo, columns)

    def layout(self, form: Form) -> Layout:
        return self._model.layout(form)

    def read(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        flatten: bool = False,
        class_axis: int = -1,
        score_ids: Any = None,
    ) -> Batch:
        first = "y_true"
        if y_true is None and (y_pred is not None or y_score is not None):
            first, given = ("y_score", y_score) if y_pred is None else ("y_pred", y_pred)
            check_row_order(given, first, y_score=y_score, sample_weight=sample_weight, mask=mask)
            shape = self._rows_in(first, given, flatten, class_axis)
            y_true = np.broadcast_to(np.float32("nan"), shape)
        try:
            batch = self._model.read(
                y_true, y_pred, y_score, sample_weight, mask, flatten, class_axis, score_ids
            )
        except InputError as error:
            error.args = (str(error).replace("but y_true has", f"but {first} has"),)
            raise
        batch.first_argument = first
        return batch

    def _rows_in(self, name: str, given: Any, flatten: bool, class_axis: int) -> Shape:
        """Return the shape of the rows in the predictions or scores that came without labels."""
        shape = column(name, given).shape
        if name == "y_score" and self._model.has_columns and shape != (0,):
            is_vector = len(shape) == 1 and not is_a(given, "pandas", "Series")
            if is_vector and shape[0] != len(self.declared):
                raise InputError(
                    f"y_score has shape {shape}, and needs a row for each example and a column "
                    'per class; for one score per row, use Binary or scores="confidence"'
                )
            shape = shape[:1] + shape[2:] if class_axis == 1 else shape[:-1]
        if not flatten and shape[1:] not in ((), (1,)):
            raise InputError(
                f"{name} has rows of shape {shape}, and needs one prediction per row; scores go "
                "in y_score= (for Binary, the positive label's alone), and tokens or pixels need "
                "flatten=True"
            )
        return shape

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        labels = ledger.labels
        true, is_absent = _true_ids(labels, chunk["y_true"])
        if "y_score" in chunk:
            buffer, predicted = self._model.write_scores(ledger, batch, chunk, true)
        else:
            buffer = ledger.room(("sample_weight" in chunk, 0, 0), rows)
            prediction_ids = labels.answers if self._model.misses else labels.ids
            predicted = prediction_ids(chunk["y_pred"], "y_pred")
        slots = checked_slots(ledger.slots, batch, chunk, buffer, rows)
        is_written = kernels.labels.write_partly_labelled(
            true, is_absent, predicted, slots, labels.size, labels.ignored, buffer.ids, buffer.end
        )
        return ledger.commit(buffer, rows) if is_written else 0

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        true, is_absent = _true_ids(ledger.labels, audit.chunk["y_true"])
        if ledger.labels.ignored is not None:
            is_kept = is_absent | (true != ledger.labels.ignored)
            audit.keep(is_kept)
            is_absent = is_absent[is_kept]
        if not len(audit.rows):
            return
        if self._model.has_columns and "y_score" in audit.chunk:
            check_columns(ledger, audit.batch, "y_score", learning=True)
        values = audit.chunk.pop("y_true")
        labelled = np.flatnonzero(~is_absent)
        if len(labelled):
            with locating(labelled):
                ledger.labels.learn({"y_true": take(values, labelled)})
        self._model.audit(ledger, audit)
        audit.chunk["y_true"] = values


def _true_ids(labels: Labels, values: Values) -> tuple[Array, Array]:
    """Return each row's id, and a mask of the rows with no label, whose ids mean nothing."""
    if is_numeric(values):
        if values.dtype.kind != "f":
            return labels.ids(values, "y_true"), np.zeros(len(values), bool)
        numbers = np.empty(len(values), np.int64)
        is_absent = np.empty(len(values), bool)
        if kernels.labels.whole_or_nan(np.ascontiguousarray(values), numbers, is_absent):
            return labels.ids(numbers, "y_true"), is_absent
    elif isinstance(values, list) and (integers := as_integers(values)) is not None:
        return _true_ids(labels, integers)
    rows = coded("y_true", values)
    is_absent = rows.spread(list(map(is_missing, rows.values))) == 1
    return labels.ids(rows, "y_true"), is_absent
