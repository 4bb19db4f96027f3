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
from streameval.inputs.columns import Lazy
from streameval.inputs.labels import Labels
from streameval.inputs.row_order import check_row_order
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.counting.staging import Staging
from streameval.state.counting.task import Task, WritableLedger
from streameval.state.tables.buffer import Buffer, Form, Layout
from streameval.state.tallies.joint_sketch import JointSketch
from streameval.state.tallies.label_sets import JOINT_OVERLAPS
from streameval.state.tallies.squares import Squares
from streameval.state.tallies.tally import ROWS, Tally, triples
from streameval.state.tasks.single_label import BinaryTask, SingleLabelTask

R = TypeVar("R")

SIDES = "a", "b"

_USUAL = {"flatten": False, "ids": False, "class_axis": -1}
_OWN = {"y_pred": "pred", "y_score": "score", "logits": "logits"}
"""The columns that each model has for itself, and how their names start here."""


class PairedTask(Task):
    """The model's own task checks each side, and writes it to a buffer for that side's tallies.

    A third buffer has what the sides did together. All three are committed at once.
    """

    positional = 3

    def __init__(self, model: Task) -> None:
        self._model, self._is_single_label = model, isinstance(model, SingleLabelTask)
        joint = triples(model.pairs) if isinstance(model, SingleLabelTask) else JOINT_OVERLAPS
        # One model's pairs follow from the triples.
        own = [t for t in model.tallies.values() if t.needs_scores or not self._is_single_label]
        tallies: list[Tally] = [joint, Squares.of(joint)]
        if isinstance(model, BinaryTask) and model.tracking.sketch:
            tallies.append(JointSketch.of(model.tracking.sketch))
        tallies += [t.of_side(side) for side in SIDES for t in own if t is not ROWS]
        super().__init__(model.declared, model.ignore, tallies)
        self._arguments = set(inspect.signature(model.read).parameters)
        self.joint, self.ids = joint, max(model.ids, 1 + len(joint.columns))

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        return self._model.axis(undo, columns)

    def layout(self, form: Form) -> Layout:
        if form.side:
            return self._model.layout(form)
        has_scores = form.score_bytes and "joint" in self.tallies
        return {f"score_{side}": (np.float64, ()) for side in SIDES} if has_scores else {}

    def read(
        self, y_true: Any, pred_a: Any = None, pred_b: Any = None, *, score_a: Any = None,
        score_b: Any = None, **shared: Any,
    ) -> Batch:  # fmt: skip
        are_alike = (pred_a is None) == (pred_b is None) and (score_a is None) == (score_b is None)
        if not are_alike or pred_a is score_a is None or shared.keys() & _OWN:
            raise InputError(
                "Comparison takes y_true, with pred_a and pred_b or score_a= and score_b="
            )
        shared = {n: v for n, v in shared.items() if n not in _USUAL or v != _USUAL[n]}
        if others := [name for name in shared if name not in self._arguments]:
            raise InputError(f"{others[0]}= does not apply to this template")
        both = _as("a", self._model.read, y_true, pred_a, score_a, **shared)
        both.columns = _from_side(both.columns, "a")
        if self._is_single_label and score_b is None:
            check_row_order(y_true, pred_b=pred_b)
            both.add("pred_b", pred_b)
            return both
        b = _as("b", self._model.read, y_true, pred_b, score_b, **shared)
        both.columns |= _from_side(b.columns, "b")
        if b.unmatched:
            for name in both.unmatched.keys() & b.unmatched.keys():
                check_same_order("model B", b.unmatched[name], both.unmatched[name], "model A")
            both.unmatched = {**b.unmatched, **both.unmatched}
        both.cells = max(both.cells, b.cells)
        both.is_lazy, both.is_serial = both.is_lazy or b.is_lazy, both.is_serial or b.is_serial
        return both

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        if isinstance(self._model, SingleLabelTask) and "score_a" not in chunk:
            return self._model.write(ledger, batch, chunk, rows, ("pred_a", "pred_b"), self.joint)
        slots = ledger.slots.ids(batch, chunk) if ledger.slots else None
        while True:  # Making room in one buffer may empty the others.
            a, b = sides = [Staging(ledger, slots, name) for name in SIDES]
            for side in sides:
                own = _batch_of(batch, side.side), _of_side(chunk, side.side)
                if not _as(side.side, self._model.write, side, *own, rows):
                    return 0
            joint = ledger.room(
                (a.buffer.form.weighted, 8 * bool(a.buffer.form.score_bytes), 0), rows
            )
            if a.is_intact and b.is_intact:
                break
        self._write_joint(joint, a.buffer, b.buffer, rows)
        return ledger.commit_together(joint, a.buffer, b.buffer, rows)

    def _write_joint(self, joint: Buffer, a: Buffer, b: Buffer, rows: int) -> None:
        """After the slot and the true label, or their number, come each side's own ids."""
        own = 1 if self._is_single_label else 2
        ids, ours, theirs = (each.ids[:, each.end : each.end + rows] for each in (joint, a, b))
        ids[: 2 + own], ids[2 + own : 2 + 2 * own] = ours[: 2 + own], theirs[2 : 2 + own]
        if joint.form.weighted:
            joint.next("weights", rows)[:] = a.next("weights", rows)
        for name, side in (("score_a", a), ("score_b", b)):
            if name in joint.arrays:
                joint.next(name, rows)[:] = side.next("scores", rows)[:, 0]

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        """Which rows and tokens are dropped depends only on the true labels."""
        before, chunk = copy(audit), Chunk()
        for name in SIDES:
            own = copy(before)
            own.batch, own.chunk = (
                _batch_of(own.batch, name),
                _of_side(own.chunk, name),
            )
            try:
                _as(name, self._model.audit, ledger, own)
            finally:
                audit.rows = own.rows
            chunk |= _from_side(own.chunk, name)
        audit.chunk = chunk


def _batch_of(both: Batch, side: str) -> Batch:
    (own := copy(both)).columns = _of_side(both.columns, side)
    return own


def _of_side(columns: dict[str, Any], side: str) -> dict[str, Any]:
    others = {f"{stem}_{each}" for stem in _OWN.values() for each in SIDES}
    own = {name: columns[f"{s}_{side}"] for name, s in _OWN.items() if f"{s}_{side}" in columns}
    return {name: each for name, each in columns.items() if name not in others} | own


def _from_side(columns: dict[str, Array | Lazy], side: str) -> dict[str, Any]:
    return {f"{_OWN[n]}_{side}" if n in _OWN else n: each for n, each in columns.items()}


def _as(side: str, step: Callable[..., R], *args: Any, **kwargs: Any) -> R:
    """Errors name the arguments of `Comparison.update`."""

    def renamed(text: str) -> str:
        return text.replace("y_pred", f"pred_{side}").replace("y_score", f"score_{side}")

    try:
        return step(*args, **kwargs)
    except RowError as error:
        error.argument, error.problem = renamed(error.argument), renamed(error.problem)
        raise
    except InputError as error:
        raise InputError(renamed(str(error))) from None
