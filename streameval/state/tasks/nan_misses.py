"""The tasks for `nan="miss"`, which count a NaN score as a wrong prediction.

Each gives its base class the worst possible scores in place of NaN, and then marks the rows.
"""

from __future__ import annotations

from typing import Any, NamedTuple, cast

import numpy as np

from streameval.inputs import device, nan_scores
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.scores import as_scores
from streameval.inputs.sparse_scores import SparseScores
from streameval.inputs.values import Array
from streameval.kernels import MISS
from streameval.state.counting.task import WritableLedger, check_columns
from streameval.state.tables.buffer import RANK, Buffer, Form, Layout
from streameval.state.tasks.multilabel import MultilabelTask
from streameval.state.tasks.single_label import BinaryTask, SingleLabelTask
from streameval.state.tasks.sparse import Sets


class NanMulticlassTask(SingleLabelTask):
    """A row with undefined scores predicts no label, and ranks its true class last."""

    predictor_type = nan_scores.NanPredictor
    predicts_no_label = True

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        assert isinstance(self._predictor, nan_scores.NanPredictor)
        self._predictor.by_row = self.has_columns

    def layout(self, form: Form) -> Layout:
        return _with_marks(super().layout(form), form)

    def write_scores(
        self, ledger: WritableLedger, batch: Batch, chunk: Chunk, true: Array
    ) -> tuple[Buffer, Array]:
        scores, is_nan = self._worst(ledger, batch, chunk["y_score"], true)
        buffer, predicted = super().write_scores(ledger, batch, chunk | {"y_score": scores}, true)
        buffer.next("is_nan", len(true))[:] = is_nan
        if is_nan.any():
            # A prediction in y_pred that is no label must still stop the write.
            is_label = (predicted >= 0) & (predicted < ledger.labels.size)
            predicted = np.where(is_nan & is_label, ledger.labels.ignored, predicted)
            if self.tracking.top:
                buffer.ids[RANK, buffer.end + is_nan.nonzero()[0]] = self.tracking.top_k[-1]
            if self.tracking.ranking:
                worst = self.tracking.ranking.worst_of_classes(ledger.labels.size)
                buffer.next("ranking", len(true))[is_nan] = worst
        return buffer, predicted

    def _worst(
        self, ledger: WritableLedger, batch: Batch, scores: Any, true: Array
    ) -> tuple[Any, Array]:
        """Return the scores with the worst in each undefined row, and a mask of those rows."""
        if not self.has_columns:
            confidences = as_scores(scores)
            is_nan = np.isnan(confidences)
            return np.where(is_nan, 1, confidences), is_nan
        check_columns(ledger, batch, "y_score")
        scale = self._predictor.scale
        sparse = SparseScores.of(scores, ledger.labels.size, self._predictor)
        if sparse:
            worst, is_nan = nan_scores.worst_of_sparse_classes(scores, true, scale)
            if is_nan.any():
                sparse.check_ids()  # The base class does not see those that were replaced.
            return worst, is_nan
        return nan_scores.worst_of_classes(as_scores(scores, ledger.labels.size), true, scale)


class NanBinaryTask(BinaryTask):
    """A row with a NaN score predicts the wrong label, and is certain of it."""

    predictor_type = nan_scores.NanPredictor

    def layout(self, form: Form) -> Layout:
        return _with_marks(super().layout(form), form)

    def write_scores(
        self, ledger: WritableLedger, batch: Batch, chunk: Chunk, true: Array
    ) -> tuple[Buffer, Array]:
        scores = as_scores(chunk["y_score"])
        is_nan = np.isnan(scores)
        has_nan = is_nan.any()
        if has_nan:
            should_be_high = (true == 1) != self.tracking.lower_is_positive
            scores = nan_scores.worst_of_labels(scores, is_nan, should_be_high, self.tracking.scale)
        buffer, predicted = super().write_scores(ledger, batch, chunk | {"y_score": scores}, true)
        buffer.next("is_nan", len(true))[:] = is_nan
        if has_nan:
            # A prediction in y_pred that is no label must still stop the write.
            is_taken = np.isin(predicted, (0, 1)) | (predicted == ledger.labels.ignored)
            predicted = np.where(is_nan & is_taken, true == 0, predicted)
        return buffer, predicted

    def _write_score(self, buffer: Buffer, score: float, predicted: int | None) -> int:
        buffer.arrays["is_nan"][buffer.end] = False  # A row with NaN takes the general path.
        return super()._write_score(buffer, score, predicted)


class NanMultilabelTask(MultilabelTask):
    """A label with a NaN score is predicted wrongly, and with certainty."""

    predictor_type = nan_scores.NanPredictor

    def layout(self, form: Form) -> Layout:
        return _with_marks(super().layout(form), form)

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        if "y_score" not in chunk:
            return super().write(ledger, batch, chunk, rows)
        check_columns(ledger, batch, "y_score")
        scores, cells = self._worst(ledger, batch, chunk)
        is_nan = np.zeros(rows, bool)
        if cells is not None:
            is_nan[cells.rows[cells.truth != MISS]] = True
            given = chunk["y_score"]
            chunk = chunk | {"y_score": scores, "nan_cells": cells, "scores_with_nan": given}
        return super().write(cast(WritableLedger, _Marking(ledger, is_nan)), batch, chunk, rows)

    def _worst(
        self, ledger: WritableLedger, batch: Batch, chunk: Chunk
    ) -> tuple[Any, _NanCells | None]:
        """Return the scores with the worst for each NaN, and the cells of any NaN."""
        scale = self.tracking.scale
        width = ledger.labels.size
        sparse = SparseScores.of(chunk["y_score"], width, self._predictor)
        if sparse:
            is_nan = np.isnan(sparse.scores)
            if not is_nan.any():
                return sparse.rows, None
            sparse.check_ids()  # The base class does not see those that are dropped.
            rows = sparse.row_of_entry[is_nan]
            columns = sparse.ids[is_nan]
        else:
            scores = as_scores(chunk["y_score"], width)
            if not np.isnan(device.largest(scores)).any():
                return scores, None
            scores = device.fetched(scores)
            is_nan = np.isnan(scores)
            rows, columns = is_nan.nonzero()

        true = cast(Sets, self._encoded(ledger, batch, chunk, "y_true", True))
        cells = _NanCells.of(rows, columns, true, width)
        is_true = np.zeros_like(is_nan)
        is_true[is_nan] = cells.truth == 1
        if sparse:
            return nan_scores.worst_of_sparse_labels(sparse.rows, is_nan, is_true, scale), cells
        return nan_scores.worst_of_labels(scores, is_nan, is_true, scale), cells

    def _encoded(
        self, ledger: WritableLedger, batch: Batch, chunk: Chunk, name: str, as_sets: bool
    ) -> Array | Sets:
        """Return one side as the base class does, but with y_pred wrong where a score is NaN."""
        if name != "y_pred" or "nan_cells" not in chunk:
            return super()._encoded(ledger, batch, chunk, name, as_sets)
        predicted = cast(Sets, super()._encoded(ledger, batch, chunk, name, True))
        return cast(_NanCells, chunk["nan_cells"]).made_wrong(predicted, ledger.labels.size)


class _NanCells(NamedTuple):
    """The cells of a multilabel chunk whose scores are NaN."""

    rows: Array
    columns: Array
    truth: Array
    """For each cell, 1 if its label is true, 0 if it is not, and MISS if it is ignored."""

    @classmethod
    def of(cls, rows: Array, columns: Array, true: Sets, width: int) -> _NanCells:
        numbers = rows * width + columns
        true_numbers = _cell_numbers(true, width)
        truth = np.isin(numbers, true_numbers).astype(np.int8)
        if true.ignored is not None:
            truth[np.isin(numbers, true_numbers[true.ignored])] = MISS
        return cls(rows, columns, truth)

    def made_wrong(self, predicted: Sets, width: int) -> Sets:
        """Return the predicted labels with the false ones of these cells, and not the true ones."""
        is_kept = ~np.isin(_cell_numbers(predicted, width), self.rows * width + self.columns)
        is_added = self.truth == 0
        rows = np.concatenate([_row_of_each(predicted)[is_kept], self.rows[is_added]])
        ids = np.concatenate([predicted.ids[is_kept].astype(np.int64), self.columns[is_added]])
        order = rows.argsort(kind="stable")
        return Sets(rows[order].searchsorted(np.arange(len(predicted.offsets))), ids[order])


class _Marking:
    """Stands in for a ledger, and marks the rows with a NaN score as they are committed."""

    def __init__(self, ledger: WritableLedger, is_nan: Array) -> None:
        self._ledger = ledger
        self._is_nan = is_nan

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ledger, name)

    def commit(self, buffer: Buffer, rows: int) -> int:
        buffer.next("is_nan", rows)[:] = self._is_nan
        return self._ledger.commit(buffer, rows)


def _row_of_each(sets: Sets) -> Array:
    """Return the row that each id of some sets is in."""
    return np.arange(len(sets.offsets) - 1).repeat(np.diff(sets.offsets))


def _cell_numbers(sets: Sets, width: int) -> Array:
    """Return each id's place in a flattened matrix, or -1 if it is padding or no label."""
    ids = sets.ids.astype(np.int64)
    is_label = (ids >= 0) & (ids < width)
    return np.where(is_label, _row_of_each(sets) * width + ids, -1)


def _with_marks(layout: Layout, form: Form) -> Layout:
    """Return a buffer's layout with room to mark the rows that had a NaN score."""
    return layout | {"is_nan": (np.bool_, ())} if form.score_bytes else layout
