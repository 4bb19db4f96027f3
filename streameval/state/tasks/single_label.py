"""Rows with one true label, and one that a model predicts: or two models, in a comparison."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
from numpy import ndarray

from streameval import kernels
from streameval.errors import COUNT_AS_WRONG, InputError, RowError
from streameval.inputs import device
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.column_names import check_beside_numbers
from streameval.inputs.columns import Column, Shape, classes_last, column, is_one_hot
from streameval.inputs.device import Reduced
from streameval.inputs.labels import BinaryLabels, Labels
from streameval.inputs.libraries import is_a
from streameval.inputs.row_order import INDEXED_TYPES, check_row_order
from streameval.inputs.scores import CheckedScale, Predictor, as_scores, limits_of, rank
from streameval.inputs.sparse_scores import SparseScores
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Ignore, Label, Vocabulary
from streameval.kernels import MISS, UNKNOWN
from streameval.state.counting.task import Task, WritableLedger, check_columns, checked_slots
from streameval.state.tables.buffer import (
    MIN_SCORE_BYTES,
    PREDICTED,
    RANK,
    Buffer,
    Form,
    Layout,
)
from streameval.state.tallies.pairwise import check_classes
from streameval.state.tallies.squares import Squares
from streameval.state.tallies.tally import BINARY_PAIRS, PAIRS, Tally
from streameval.state.tallies.tracking import Tracking
from streameval.state.tasks.sparse import Sets, rank_entries, score_lists

# The forms of one row that is given as scalars, without a score and with one.
_PLAIN = (False, 0, 0)
_SCORED = (False, 8, 1)

_NO_LABEL: Any = object()
"""A value that no row has. Ignoring it gives misses an id, and drops no row."""
_MANY_LABELS = 1 << 20
"""A dict of more labels would take more memory than a row at a time is worth."""
_CELLS_PAST_CHANCE = 32
"""A smaller map of two classes may be one-hot by chance."""


class SingleLabelTask(Task):
    """The task of multiclass rows. Their ids are SLOT, TRUE, PREDICTED, and RANK or PREDICTED_B.

    With `misses`, a prediction that is no label is counted like one of the ignored value. With a
    `threshold`, each row has one score, which predicts label 1 by reaching it.
    """

    predictor_type = Predictor
    predicts_no_label = False
    """Whether scores may predict no label, so that misses need an id even without `misses`."""

    def __init__(
        self,
        declared: Vocabulary,
        ignore: Ignore,
        tracking: Tracking,
        misses: bool,
        pairs: Tally = PAIRS,
        threshold: float | None = None,
    ) -> None:
        if (misses or self.predicts_no_label) and ignore is None:
            ignore = _NO_LABEL
        super().__init__(declared, ignore, [pairs, *tracking.tallies, Squares.of(pairs)])
        self.misses = misses
        self.pairs = pairs
        self.tracking = tracking
        self.ids = RANK + 1 if tracking.top else PREDICTED + 1
        self.has_columns = threshold is None and tracking.scale != "confidence"
        """Whether scores have a column for each class, as opposed to one number for each row."""
        self._is_tracking = bool(tracking.tallies)
        self._keeps_scores = tracking.needs_every_score
        self._reads_scores = self._keeps_scores or bool(tracking.ranking)
        takes_softmax = self.has_columns and self._keeps_scores and tracking.scale == "logit"
        self._takes_softmax = takes_softmax
        checked: CheckedScale = "unstated" if tracking.is_scale_unstated else tracking.scale
        self._predictor = self.predictor_type(
            checked,
            0.0 if threshold is None else threshold,
            takes_softmax,
            tracking.lower_is_positive,
        )

    def read(
        self,
        y_true: Any,
        y_pred: Any = None,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        flatten: bool = False,
        class_axis: int = -1,
        score_ids: Any = None,
    ) -> Batch:
        if y_pred is None and y_score is None:
            raise InputError("update needs predicted labels in y_pred, or scores in y_score=")
        if type(y_true) is not ndarray and type(y_true).__name__ in INDEXED_TYPES:
            check_row_order(
                y_true, y_pred=y_pred, y_score=y_score, sample_weight=sample_weight, mask=mask
            )
        true = y_true if type(y_true) is ndarray else column("y_true", y_true)
        shape = true.shape
        if len(shape) != 1:
            shape = _rows_in(shape, flatten)
            if y_score is None and len(shape) > 1:
                self._check_not_one_hot(true, y_pred, class_axis)
        batch = Batch(shape)
        batch.add("y_true", true)
        if y_pred is not None:
            batch.add("y_pred", y_pred)
        if score_ids is not None:
            y_score = self._score_lists(y_score, score_ids, class_axis)
            class_axis = -1
        if y_score is not None:
            if shape == (1,) and is_a(y_score, "pandas", "Series") and len(y_score) > 1:
                y_score = y_score.to_frame().T  # One row of a frame: its index names the classes.
            scores = column("y_score", y_score)
            # The scores of no rows may have any empty shape.
            if batch.rows or 0 not in scores.shape:
                self._add_scores(batch, scores, class_axis)
        if sample_weight is not None or mask is not None:
            batch.add_per_row(sample_weight, mask)
        return batch

    def _score_lists(self, y_score: Any, score_ids: Any, class_axis: int) -> Column:
        """Return top-k lists as a column of sparse scores."""
        if not self.has_columns:
            raise InputError('score_ids= does not apply to Binary or to scores="confidence"')
        return score_lists(
            y_score, score_ids, class_axis, self.declared, self.tracking, self._takes_softmax
        )

    def _check_not_one_hot(self, true: Column, y_pred: Any, class_axis: int) -> None:
        """Raise if flattening would count each cell of a one-hot vector as a row."""
        shape = true.shape
        classes = len(self.declared) if self.declared.fixed else 0
        if class_axis == 1:  # With no scores, that can only describe the labels.
            axes = [1] if is_one_hot("y_true", true, 1) else []
        elif len(shape) > 2 and (classes > 2 or prod(shape) >= _CELLS_PAST_CHANCE):
            axes = [
                axis
                for axis in (1, -1)
                if shape[axis] == classes
                and is_one_hot("y_true", true, axis)
                and is_one_hot("y_pred", y_pred, axis)
            ]
        else:
            return
        if axes:
            raise InputError(
                f"y_true has shape {shape}, and is one-hot along axis {axes[0]}; pass the "
                f"argmax({axes[0]}) of the true and predicted labels, or if each cell is a label, "
                "reshape them to vectors"
            )

    def _add_scores(self, batch: Batch, scores: Column, class_axis: int) -> None:
        """Check the shape of the scores, and add them to the batch."""
        if not self.has_columns:
            if "y_pred" not in batch.columns:
                raise InputError('scores="confidence" needs the predicted labels too, in y_pred=')
            if len(scores.shape) > len(batch.shape) and np.prod(scores.shape) > batch.rows:
                raise InputError('scores="confidence" takes one score per row, not one per class')
            batch.add("y_score", scores)
            return
        if class_axis != -1:
            scores = classes_last("y_score", scores, class_axis)
        shape = scores.shape
        if (shape == batch.shape and batch.rows > 1) or not shape or shape[-1] < 2:
            raise InputError(
                f"y_score has shape {shape}, and needs a column per class; "
                'for one score per row, use Binary or scores="confidence"'
            )
        hint = " (or pass class_axis=1)" if len(shape) > 2 else ""
        batch.add("y_score", scores, wide=True, hint=hint)
        if self.tracking.is_pairwise:
            check_classes(shape[-1])
        if batch.is_lazy and self._keeps_scores:
            batch.count_every_cell("y_score")
        if batch.has_frames:
            batch.match_to_labels(["y_score"], self.declared)
            if batch.unmatched and not self.declared.is_text:
                check_beside_numbers("y_score", batch.unmatched["y_score"])
        if batch.is_serial:
            batch.leave_on_device("y_score", self._reads_scores)

    def reduced(self, true: Any, scores: Any) -> Reduced | None:
        """Return what these settings need of a tensor of scores, or None if that is all of it."""
        largest_k = self.tracking.top_k[-1] if self.tracking.top else 0
        true_is_id = self.declared.is_range and getattr(true, "device", None) == scores.device
        if self._reads_scores or not self.has_columns or scores.shape[-1] < 2:
            return None
        if largest_k and not (true_is_id and true.shape == scores.shape[:-1]):
            return None
        return device.reduced(scores, true, limits_of(self.tracking.scale), largest_k)

    def layout(self, form: Form) -> Layout:
        layout: Layout = {}
        if form.score_bytes and self._keeps_scores:
            layout["scores"] = f"f{form.score_bytes}", (form.width,)
            if self.has_columns:
                layout["tops"] = np.int32, ()
        if form.score_bytes and self.tracking.ranking:
            layout["ranking"] = np.float64, (self.tracking.ranking.terms,)
        return layout

    def write(
        self,
        ledger: WritableLedger,
        batch: Batch,
        chunk: Chunk,
        rows: int,
        predictions: tuple[str, str] = ("y_pred", ""),
        tally: Tally | None = None,
    ) -> int:
        """Check and commit a chunk, and return how many of its rows went in.

        A comparison names both models' columns in `predictions`, and the `tally` that counts them.
        """
        labels = ledger.labels
        name, name_b = predictions
        true = labels.ids(chunk["y_true"])
        prediction_ids = labels.answers if self.misses else labels.ids
        if "y_score" in chunk:
            buffer, predicted = self.write_scores(ledger, batch, chunk, true)
        else:
            buffer = ledger.room(("sample_weight" in chunk, 0, 0), rows)
            predicted = prediction_ids(chunk[name], name)
        predicted_b = prediction_ids(chunk[name_b], name_b) if name_b else None
        slots = None
        if len(chunk) > 2 or ledger.slots:  # Two columns cannot include a mask or weights.
            slots = checked_slots(ledger.slots, batch, chunk, buffer, rows)
        size = labels.size
        ignored = labels.ignored

        # Nobody else sees a private ledger, so it can count rows as they are checked.
        if ledger.private_rows and not (self._is_tracking and "y_score" in chunk):
            matrix = ledger.matrix(tally or self.pairs, buffer.form)
            if matrix:
                weights = buffer.next("weights", rows) if buffer.form.weighted else None
                scratch = np.empty(kernels.labels.STEP, np.uint32)
                return kernels.labels.count(
                    true,
                    predicted,
                    predicted_b,
                    slots,
                    size,
                    ignored,
                    weights,
                    scratch,
                    *matrix.cells,
                )
        is_written = kernels.labels.write(
            true, predicted, predicted_b, slots, size, ignored, buffer.ids, buffer.end
        )
        return ledger.commit(buffer, rows) if is_written else 0

    def write_scores(
        self, ledger: WritableLedger, batch: Batch, chunk: Chunk, true: Array
    ) -> tuple[Buffer, Array]:
        """Write what the tallies need of the scores, and return the buffer and the predictions.

        A row with an unacceptable score has the prediction UNKNOWN.
        """
        rows = len(true)
        width = ledger.labels.size if self.has_columns else 1
        scores = chunk["y_score"]
        sparse = None
        if self.has_columns:
            check_columns(ledger, batch, "y_score")
            if type(scores) is not ndarray:
                sparse = SparseScores.of(scores, width, self._predictor)
        scores = sparse.scores if sparse else as_scores(scores, width if self.has_columns else None)
        if self._reads_scores and type(scores) is not ndarray:
            scores = device.fetched(scores)
        score_bytes = 8 if scores.itemsize == 8 else MIN_SCORE_BYTES
        buffer = ledger.room(("sample_weight" in chunk, score_bytes, width), rows)

        if sparse:
            predicted = self._write_sparse(ledger, chunk, sparse, true, buffer)
        else:
            if self.has_columns:
                predicted = self._predictor.top(scores)
            else:
                predicted = self._predictor.reach(scores, np.empty(rows, np.int64))
            if self._keeps_scores:
                buffer.next("scores", rows)[:] = scores if self.has_columns else scores[:, None]
                if self.has_columns:
                    buffer.next("tops", rows)[:] = predicted
            ranking = self.tracking.ranking
            if ranking:
                ranking.write(scores, true, buffer.next("ranking", rows))
            if self.tracking.top:
                ranks = buffer.ids[RANK, buffer.end : buffer.end + rows]
                rank(scores, true, self.tracking.top_k[-1], ranks)

        if "y_pred" in chunk:
            prediction_ids = ledger.labels.answers if self.misses else ledger.labels.ids
            given = prediction_ids(chunk["y_pred"], "y_pred")
            predicted = np.where(predicted == UNKNOWN, UNKNOWN, given)
        return buffer, predicted

    def _write_sparse(
        self,
        ledger: WritableLedger,
        chunk: Chunk,
        sparse: SparseScores,
        true: Array,
        buffer: Buffer,
    ) -> Array:
        """Write what the tallies need of sparse scores, and return the predictions."""
        rows = len(true)
        if not self._takes_empty_rows(chunk):
            of_empty_row = UNKNOWN
        elif self.misses:
            of_empty_row = ledger.labels.ignored
        else:
            of_empty_row = 0  # The prediction in y_pred takes its place.
        tops = sparse.top()
        tops[tops == MISS] = of_empty_row
        if self._keeps_scores:
            sparse.dense(buffer.next("scores", rows))
            buffer.next("tops", rows)[:] = tops
        if self.tracking.top or self.tracking.ranking:
            found = rank_entries(sparse, Sets(np.arange(rows + 1), true), self.tracking, buffer)
            if self.tracking.top:
                ranks = buffer.ids[RANK, buffer.end : buffer.end + rows]
                ranks[:] = self.tracking.top_k[-1]
                ranks[found.rows] = np.minimum(found.places, self.tracking.top_k[-1])
        return tops

    def _takes_empty_rows(self, chunk: Chunk) -> bool:
        """Return whether a row of a sparse matrix may have no score at all."""
        return (self.misses or "y_pred" in chunk) and not self._keeps_scores

    def write_row(self, ledger: WritableLedger, true: Any, predicted: Any, score: Any) -> bool:
        """Commit one row of scalars, or return False if it needs the general path.

        That path takes ten times as long, since it makes arrays.
        """
        labels = ledger.labels
        buffer = ledger.buffers.get(_PLAIN if score is None else _SCORED)
        if buffer is None or buffer.end == buffer.capacity or labels.size > _MANY_LABELS:
            return False
        ids_by_label = labels.known or labels.index()
        true_id = ids_by_label.get(true, UNKNOWN)
        predicted_id = ids_by_label.get(predicted, UNKNOWN)
        if score is not None:
            predicted_id = self._write_score(
                buffer, score, None if predicted is None else predicted_id
            )
        if true_id < 0 or predicted_id < 0:
            return False
        if labels.ignored is not None and labels.ignored in (true_id, predicted_id):
            return False
        slots, true_ids, predicted_ids = buffer.id_views
        end = buffer.end
        slots[end] = 0
        true_ids[end] = true_id
        predicted_ids[end] = predicted_id
        ledger.commit(buffer, 1)
        return True

    def _write_score(self, buffer: Buffer, score: float, predicted: int | None) -> int:
        """Write one row's only score, and return its prediction. Only BinaryTask takes one."""
        return UNKNOWN

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        ignored = ledger.labels.ignored
        if ignored is not None and "y_true" in audit.chunk:
            audit.keep(ledger.labels.ids(audit.chunk["y_true"], "y_true") != ignored)
        if not len(audit.rows):
            return
        chunk = audit.chunk
        if self.has_columns and "y_score" in chunk:
            check_columns(ledger, audit.batch, "y_score", learning=True)
        try:
            checked = ("y_true",) if self.misses else ("y_true", "y_pred")
            ledger.labels.learn({name: chunk[name] for name in checked if name in chunk})
        except RowError as error:
            if ledger.labels.fixed and not self.declared.fixed:
                error.problem += (
                    " (as no labels were declared, the score columns stand for "
                    f"{ledger.labels.sorted()[0]})"
                )
            if error.argument == "y_pred":
                error.remedy = COUNT_AS_WRONG
            raise
        if "y_score" in chunk:
            chunk["y_score"] = self._checked_scores(chunk, ledger.labels.size)

    def _checked_scores(self, chunk: Chunk, labels: int) -> Any:
        """Return a chunk's scores, clipped to their limits, or raise for one that will not do."""
        if not self.has_columns:
            scores = as_scores(chunk["y_score"])
            predicted = self._predictor.reach(scores, np.empty(len(scores), np.int64))
            return scores if predicted[predicted.argmin()] >= 0 else self._predictor.checked(scores)
        sparse = SparseScores.of(chunk["y_score"], labels, self._predictor)
        if sparse:
            if not self._takes_empty_rows(chunk):
                sparse.check_no_row_is_empty(may_miss=not self._keeps_scores)
            checked = sparse.checked()
            if self._takes_softmax:
                self._predictor.checked(sparse.dense(np.empty((len(checked), labels))))
            return checked
        scores = as_scores(chunk["y_score"], labels)
        # What is on a GPU stays there unless it is at fault.
        fits = self._predictor.top(scores).min() >= 0
        return scores if fits else self._predictor.checked(scores)


class BinaryTask(SingleLabelTask):
    """The task of rows with two labels and one score. The positive label has the id 1."""

    def __init__(
        self,
        positive: Label,
        negative: Label | None,
        ignore: Ignore,
        tracking: Tracking,
        threshold: float,
        misses: bool,
    ) -> None:
        named = Vocabulary.found([positive] if negative is None else [positive, negative])
        super().__init__(named, ignore, tracking, misses, BINARY_PAIRS, threshold)
        self._positive = positive
        self._negative = negative
        self._threshold = threshold
        self._low, self._high = limits_of(tracking.scale)

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        return BinaryLabels(undo, self._positive, self._negative, self.ignore)

    def _add_scores(self, batch: Batch, scores: Column, class_axis: int) -> None:
        hint = ""
        if 2 in scores.shape[1:] and np.prod(scores.shape) == 2 * batch.rows:
            hint = "; pass only the positive label's column (of an array, [:, 1])"
        batch.add("y_score", scores, hint=hint)

    def _write_score(self, buffer: Buffer, score: float, predicted: int | None) -> int:
        score = float(score)
        if not self._low <= score <= self._high:
            return UNKNOWN
        if self._keeps_scores:
            buffer.arrays["scores"][buffer.end, 0] = score
        if predicted is not None:
            return predicted
        if self.tracking.lower_is_positive:
            return int(score <= self._threshold)
        return int(score >= self._threshold)


def _rows_in(shape: Shape, flatten: bool) -> Shape:
    """Return the shape of the rows in true labels that are not a vector, or raise."""
    if not flatten and shape[1:] not in ((), (1,)):
        raise InputError(
            f"y_true has shape {shape}, and must be one label per row. True labels come first, and "
            "scores go in y_score=. For one-hot rows pass y_true.argmax(-1), as soft targets are "
            "not supported; for tokens or pixels, flatten=True; for several labels per row, use "
            "Multilabel"
        )
    if not shape:  # A scalar is one row.
        return (1,)
    return shape if flatten else shape[:1]
