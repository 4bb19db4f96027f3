"""Two models' predictions or scores for the same rows."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import copy
from typing import Any, TypeVar

import numpy as np

from streameval.errors import InputError, RowError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.column_names import check_same_order
from streameval.inputs.columns import LazyColumn
from streameval.inputs.labels import Labels
from streameval.inputs.row_order import check_row_order
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.counting.staging import Staging
from streameval.state.counting.task import Task, WritableLedger
from streameval.state.tables.buffer import PREDICTED, Buffer, Form, Layout
from streameval.state.tallies.joint_sketch import JointSketch
from streameval.state.tallies.label_sets import JOINT_OVERLAPS
from streameval.state.tallies.squares import Squares
from streameval.state.tallies.tally import ROWS, Tally, triples
from streameval.state.tasks.single_label import BinaryTask, SingleLabelTask

R = TypeVar("R")

SIDES = "a", "b"

OPTION_DEFAULTS = {"flatten": False, "ids": False, "class_axis": -1}
"""Options that not every task takes. They are passed on only if they have another value."""

_MODEL_COLUMNS = {"y_pred": "pred", "y_score": "score", "logits": "logits"}
"""The columns that each model has for itself, and how their names start in a comparison."""

_PAIRED_NAMES = {
    side: {name: f"{stem}_{side}" for name, stem in _MODEL_COLUMNS.items()} for side in SIDES
}
"""For each model, the name that each of its own columns has in a comparison."""
_ALL_PAIRED_NAMES = frozenset(name for names in _PAIRED_NAMES.values() for name in names.values())

_JOINT_SCORE_BYTES = 8


class PairedTask(Task):
    """The task of a comparison. Each model, "a" or "b", is one side of it.

    The template's task checks each side, and writes it to a buffer for that side's tallies. A
    third, joint buffer has what the sides did together. All three are committed at once.
    """

    positional = 3

    def __init__(self, model: Task, model_b: Task | None = None) -> None:
        """`model_b` is given if model B has a threshold of its own."""
        self._model = model
        self._sides = {"a": model, "b": model_b or model}
        self._has_two_thresholds = model_b is not None
        self.is_single_label = isinstance(model, SingleLabelTask)
        self._arguments = set(inspect.signature(model.read).parameters)
        self.joint = triples(model.pairs) if isinstance(model, SingleLabelTask) else JOINT_OVERLAPS
        self.ids = max(model.ids, 1 + len(self.joint.columns))

        tallies: list[Tally] = [self.joint, Squares.of(self.joint)]
        if isinstance(model, BinaryTask) and model.tracking.sketch:
            tallies.append(JointSketch.of(model.tracking.sketch))
        by_model = [tally for tally in model.tallies.values() if tally is not ROWS]
        if self.is_single_label:  # Each model's pairs follow from the triples.
            by_model = [tally for tally in by_model if tally.needs_scores]
        tallies += [tally.of_side(side) for side in SIDES for tally in by_model]
        super().__init__(model.declared, model.ignore, tallies)

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        return self._model.axis(undo, columns)

    def layout(self, form: Form) -> Layout:
        if form.side:
            return self._model.layout(form)
        has_scores = form.score_bytes and "joint" in self.tallies
        return {f"score_{side}": (np.float64, ()) for side in SIDES} if has_scores else {}

    def read(
        self,
        y_true: Any,
        pred_a: Any = None,
        pred_b: Any = None,
        *,
        score_a: Any = None,
        score_b: Any = None,
        score_ids_a: Any = None,
        score_ids_b: Any = None,
        **shared: Any,
    ) -> Batch:
        are_alike = (pred_a is None) == (pred_b is None) and (score_a is None) == (score_b is None)
        has_neither = pred_a is None and score_a is None
        if not are_alike or has_neither or shared.keys() & _MODEL_COLUMNS:
            raise InputError(
                "Comparison takes y_true, with pred_a and pred_b or score_a= and score_b="
            )
        if self._has_two_thresholds and pred_a is not None:
            raise InputError(
                "thresholds= would have no effect, as the predicted labels are given; leave it "
                "out, or give only score_a= and score_b="
            )
        if "score_ids" in shared:
            raise InputError("Comparison takes each model's ids, in score_ids_a= and score_ids_b=")
        ids_a = {} if score_ids_a is None else {"score_ids": score_ids_a}
        ids_b = {} if score_ids_b is None else {"score_ids": score_ids_b}
        shared = {
            name: value
            for name, value in shared.items()
            if name not in OPTION_DEFAULTS or value != OPTION_DEFAULTS[name]
        }
        unsupported = [name for name in shared | ids_a | ids_b if name not in self._arguments]
        if unsupported:
            raise InputError(f"{unsupported[0]}= does not apply to this template")

        batch = _run_for_side("a", self._model.read, y_true, pred_a, score_a, **shared, **ids_a)
        batch.columns = _with_paired_names(batch.columns, "a")
        if self.is_single_label and score_b is None and not ids_b:
            check_row_order(y_true, pred_b=pred_b)
            batch.add("pred_b", pred_b)
            return batch

        batch_b = _run_for_side(
            "b", self._sides["b"].read, y_true, pred_b, score_b, **shared, **ids_b
        )
        batch.columns |= _with_paired_names(batch_b.columns, "b")
        if batch_b.unmatched:
            for name in batch.unmatched.keys() & batch_b.unmatched.keys():
                check_same_order(
                    "model B", batch_b.unmatched[name], batch.unmatched[name], "model A"
                )
            batch.unmatched = {**batch_b.unmatched, **batch.unmatched}
        batch.cells = max(batch.cells, batch_b.cells)
        batch.is_lazy = batch.is_lazy or batch_b.is_lazy
        batch.is_serial = batch.is_serial or batch_b.is_serial
        return batch

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        if isinstance(self._model, SingleLabelTask) and "score_a" not in chunk:
            return self._model.write(ledger, batch, chunk, rows, ("pred_a", "pred_b"), self.joint)
        slots = ledger.slots.ids(batch, chunk) if ledger.slots else None
        while (
            True
        ):  # Making room in one buffer may empty the others, and then all are written again.
            a, b = [Staging(ledger, slots, side) for side in SIDES]
            for staging in (a, b):
                side = staging.side
                side_batch = _batch_of_side(batch, side)
                side_chunk = _columns_of_side(chunk, side)
                if not _run_for_side(
                    side, self._sides[side].write, staging, side_batch, side_chunk, rows
                ):
                    return 0
            form = a.buffer.form
            score_bytes = _JOINT_SCORE_BYTES if form.score_bytes else 0
            joint = ledger.room((form.weighted, score_bytes, 0), rows)
            if a.is_intact and b.is_intact:
                break
        self._write_joint(joint, a.buffer, b.buffer, rows)
        return ledger.commit_together(joint, a.buffer, b.buffer, rows)

    def _write_joint(self, joint: Buffer, a: Buffer, b: Buffer, rows: int) -> None:
        """Write the joint rows: the slot and the truth, and then each model's own ids."""
        joint_ids, ids_a, ids_b = (
            buffer.ids[:, buffer.end : buffer.end + rows] for buffer in (joint, a, b)
        )
        per_model = 1 if self.is_single_label else 2  # A label, or a set's size and its overlap.
        start_of_b = PREDICTED + per_model
        joint_ids[:start_of_b] = ids_a[:start_of_b]
        joint_ids[start_of_b : start_of_b + per_model] = ids_b[PREDICTED:start_of_b]
        if joint.form.weighted:
            joint.next("weights", rows)[:] = a.next("weights", rows)
        for name, side in (("score_a", a), ("score_b", b)):
            if name in joint.arrays:
                joint.next(name, rows)[:] = side.next("scores", rows)[:, 0]

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        """Audit each side. Both keep the same rows, since that depends only on the true labels."""
        before = copy(audit)
        chunk = Chunk()
        for side in SIDES:
            side_audit = copy(before)
            side_audit.batch = _batch_of_side(before.batch, side)
            side_audit.chunk = _columns_of_side(before.chunk, side)
            try:
                _run_for_side(side, self._sides[side].audit, ledger, side_audit)
            finally:  # An error numbers its rows among those that were kept.
                audit.rows = side_audit.rows
            chunk |= _with_paired_names(side_audit.chunk, side)
        audit.chunk = chunk


def _batch_of_side(paired: Batch, side: str) -> Batch:
    """Return a comparison's batch as one model's task would have read it."""
    return paired.holding(_columns_of_side(paired.columns, side))


def _columns_of_side(columns: dict[str, Any], side: str) -> dict[str, Any]:
    """Return the shared columns and one model's own, under the names that its task uses."""
    chosen = {name: values for name, values in columns.items() if name not in _ALL_PAIRED_NAMES}
    for name, paired_name in _PAIRED_NAMES[side].items():
        if paired_name in columns:
            chosen[name] = columns[paired_name]
    return chosen


def _with_paired_names(columns: dict[str, Array | LazyColumn], side: str) -> dict[str, Any]:
    """Return one model's columns under the names that they have in a comparison."""
    paired_names = _PAIRED_NAMES[side]
    return {paired_names.get(name, name): values for name, values in columns.items()}


def _run_for_side(side: str, step: Callable[..., R], *args: Any, **kwargs: Any) -> R:
    """Call a method of one model's task, so that errors name the arguments of a comparison."""

    def renamed(text: str) -> str:
        text = text.replace("score_ids", f"score_ids_{side}")
        return text.replace("y_pred", f"pred_{side}").replace("y_score", f"score_{side}")

    try:
        return step(*args, **kwargs)
    except RowError as error:
        error.argument = renamed(error.argument)
        error.problem = renamed(error.problem)
        raise
    except InputError as error:
        raise InputError(renamed(str(error))) from None
