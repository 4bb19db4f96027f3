"""Rows with any number of labels, which come as indicator matrices or as sets."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from typing import Any, TypeGuard, cast

import numpy as np

from streameval import kernels
from streameval.errors import SOFT_TARGETS, InputError, RowError, brief
from streameval.inputs import device
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.column_names import check_beside_numbers
from streameval.inputs.columns import Column, LazyColumn, classes_last, column
from streameval.inputs.row_order import INDEXED_TYPES, check_row_order
from streameval.inputs.scores import Predictor, as_scores, best
from streameval.inputs.sparse_scores import SparseScores
from streameval.inputs.values import (
    Array,
    Ragged,
    as_matrix,
    as_ragged,
    head,
    is_numeric,
    offsets_of,
    refuse,
)
from streameval.inputs.vocabulary import Ignore, Vocabulary
from streameval.kernels import MISS, UNKNOWN
from streameval.state.counting.task import Task, WritableLedger, check_columns, checked_slots
from streameval.state.tables.buffer import ITEMS_END, MIN_SCORE_BYTES, Buffer, Form, Layout
from streameval.state.tallies.cut_lists import CUT_ROWS
from streameval.state.tallies.label_sets import OUTCOMES, OVERLAPS
from streameval.state.tallies.squares import Squares
from streameval.state.tallies.tracking import Tracking
from streameval.state.tasks.sparse import (
    Sets,
    check_lists_fill_top_k,
    mark_cut_lists,
    rank_entries,
    score_lists,
    write_hits,
)

_SIDES = "y_true", "y_pred"
_NOT_AN_INDICATOR = "is not 0 or 1; scores go in y_score=, and lists of label ids need ids=True"


class MultilabelTask(Task):
    """The task of multilabel rows. A side is the true labels or the predicted ones.

    Two sides that are both sets stay sets. Beside a matrix, a set becomes indicators. Beside
    sparse scores both sides are sets, unless curves or calibration need every cell.
    """

    ids = ITEMS_END + 1
    predictor_type = Predictor

    def __init__(
        self, declared: Vocabulary, ignore: Ignore, tracking: Tracking, threshold: Any
    ) -> None:
        squares = map(Squares.of, (OUTCOMES, OVERLAPS))
        tallies = [OUTCOMES, OVERLAPS, *tracking.tallies, CUT_ROWS, *squares]
        super().__init__(declared, ignore, tallies)
        self.tracking = tracking
        self._predictor = self.predictor_type(tracking.scale, threshold)
        self._thresholds = np.ravel(threshold).astype(np.float64)
        self._least_threshold = self._thresholds.min(keepdims=True)
        self._ignored_cell = None if isinstance(ignore, str | None) else float(ignore)

    def read(
        self,
        y_true: Any,
        y_pred: Any = None,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        ids: bool = False,
        flatten: bool = False,
        class_axis: int = -1,
        score_ids: Any = None,
    ) -> Batch:
        if y_pred is None and y_score is None:
            raise InputError("update needs predicted labels in y_pred, or scores in y_score=")
        if type(y_true) is not np.ndarray and type(y_true).__name__ in INDEXED_TYPES:
            check_row_order(
                y_true, y_pred=y_pred, y_score=y_score, sample_weight=sample_weight, mask=mask
            )
        columns = {}
        for name, value in (("y_true", y_true), ("y_pred", y_pred), ("y_score", y_score)):
            if value is not None or name == "y_true":
                given = _rows_of_labels(name, column(name, value), flatten)
                columns[name] = classes_last(name, given, class_axis)
        if score_ids is not None:
            lists = score_lists(y_score, score_ids, class_axis, self.declared, self.tracking)
            columns["y_score"] = lists
        batch = Batch(columns["y_true"].shape[:-1])
        batch.lists_ids = ids
        for name, given in columns.items():
            batch.add(name, given, wide=True)
        if batch.has_frames:
            batch.match_to_labels(["y_score"] if ids else [*_SIDES, "y_score"], self.declared)
        if y_score is not None and batch.is_lazy and self.tracking.needs_every_score:
            batch.count_every_cell("y_score")
        if y_score is not None and batch.is_serial:
            batch.leave_on_device("y_score", is_copied=True)
        batch.add_per_row(sample_weight, mask)
        return batch

    def layout(self, form: Form) -> Layout:
        layout: Layout = {}
        if form.width:
            layout = dict.fromkeys(["truth", "predicted"], (np.int8, (form.width,)))
        elif form.score_bytes:
            layout["is_cut"] = np.bool_, ()
        if form.score_bytes and self.tracking.needs_every_score:
            layout["scores"] = f"f{form.score_bytes}", (form.width,)
        if form.score_bytes and self.tracking.top:
            if form.width:
                layout["best"] = np.int32, (min(self.tracking.top_k[-1], form.width),)
            else:
                layout["hits"] = np.int32, (len(self.tracking.top_k),)
        if form.score_bytes and self.tracking.ranking:
            layout["ranking"] = np.float64, (self.tracking.ranking.terms,)
        return layout

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        if batch.unmatched:
            self._check_column_names(batch, chunk)
        scores = chunk.get("y_score")
        sparse = None
        if type(scores) is Ragged:
            sparse = SparseScores.of(scores, ledger.labels.size, self._predictor)
        sides = [
            self._encoded(ledger, batch, chunk, name, sparse is not None)
            for name in _SIDES
            if name in chunk
        ]
        if sparse:
            check_columns(ledger, batch, "y_score")
            if sparse.top().min() == UNKNOWN:
                return 0
            if "y_pred" not in chunk:
                sides.append(Sets(*sparse.reaching(self._thresholds)))
        true = sides[0]
        predicted = sides[-1]
        needs_matrices = self.tracking.needs_every_score if sparse else scores is not None
        if not needs_matrices and isinstance(true, Sets) and isinstance(predicted, Sets):
            items = len(true.ids) + len(predicted.ids) + 1  # The kernel writes one past its last.
            score_bytes = MIN_SCORE_BYTES if sparse else 0
            buffer = ledger.room(("sample_weight" in chunk, score_bytes, 0), rows, items)
            slots = checked_slots(ledger.slots, batch, chunk, buffer, rows)
            if sparse:
                is_cut = buffer.next("is_cut", rows)
                is_cut[:] = False
                if "y_pred" not in chunk:
                    given = chunk.get("scores_with_nan", sparse.rows)
                    mark_cut_lists(batch.columns["y_score"], given, self._least_threshold, is_cut)
            marks = np.zeros(ledger.labels.size, np.uint8)
            written = kernels.multilabel.write_sets(
                *true,
                predicted.offsets,
                predicted.ids,
                slots,
                _padding(ledger),
                marks,
                buffer.ids,
                buffer.end,
                buffer.items,
                buffer.items_before(buffer.end),
            )
        else:
            buffer = self._write_matrices(ledger, batch, chunk, sides, sparse, rows)
            slots = checked_slots(ledger.slots, batch, chunk, buffer, rows)
            written = kernels.multilabel.write_indicators(
                buffer.next("truth", rows),
                buffer.next("predicted", rows),
                "y_pred" in chunk,
                slots,
                buffer.ids,
                buffer.end,
            )
        if sparse and (self.tracking.top or self.tracking.ranking):
            found = rank_entries(sparse, cast(Sets, true), self.tracking, buffer)
            check_lists_fill_top_k(batch.columns["y_score"], sparse, found)
            write_hits(found, self.tracking.top_k, buffer, rows)
        return ledger.commit(buffer, rows) if written else 0

    def _write_matrices(
        self,
        ledger: WritableLedger,
        batch: Batch,
        chunk: Chunk,
        sides: list[Array | Sets],
        sparse: SparseScores | None,
        rows: int,
    ) -> Buffer:
        """Write the sides as indicators, and what the tallies need of any scores.

        Return the buffer that has them.
        """
        width = ledger.labels.size
        score_bytes = 0
        if "y_score" in chunk:
            check_columns(ledger, batch, "y_score")
            scores = sparse.scores if sparse else as_scores(chunk["y_score"], width)
            score_bytes = max(scores.itemsize, MIN_SCORE_BYTES)
        buffer = ledger.room(("sample_weight" in chunk, score_bytes, width), rows)
        truth = buffer.next("truth", rows)
        predicted = buffer.next("predicted", rows)
        for side, out in zip(sides, (truth, predicted), strict=False):
            if isinstance(side, Sets):
                kernels.multilabel.indicate_sets(*side, _padding(ledger), out)
            else:
                self._indicate(side, out)
        if sparse:
            sparse.dense(buffer.next("scores", rows))
        if sparse or not score_bytes:
            return buffer

        if "scores" in buffer.arrays:
            scores = device.fetched(scores)
            buffer.next("scores", rows)[:] = scores
        ranking = self.tracking.ranking
        if ranking:
            scores = device.fetched(scores)
            terms = buffer.next("ranking", rows)
            ranking.write(scores, truth, terms)
        if "best" in buffer.arrays:
            best(scores, truth, buffer.next("best", rows))
        if (
            "y_pred" in chunk
        ):  # The scores predict nothing, but a bad one must still stop the write.
            reached = self._predictor.reach(scores, np.empty_like(predicted))
            predicted[(reached == UNKNOWN) & (truth != MISS)] = UNKNOWN
        else:
            self._predictor.reach(scores, predicted)
        return buffer

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        batch = audit.batch
        if not len(audit.rows):
            return
        sides = {"y_true": self._checked(batch, audit.chunk, "y_true")}
        if self.ignore is not None:
            audit.keep(self._has_counted_cell(batch, sides["y_true"]))
        if not len(audit.rows):
            return
        chunk = audit.chunk
        sides = {name: self._checked(batch, chunk, name) for name in _SIDES if name in chunk}
        listed = {name: side for name, side in sides.items() if _lists_labels(side)}
        self._check_column_names(batch, chunk)
        for name in (*_SIDES, "y_score"):
            if name in chunk and name not in listed:
                check_columns(ledger, batch, name, learning=True)
        if listed:
            self._check_padding(ledger)
        try:
            ledger.labels.learn({name: sets.items for name, sets in listed.items()})
        except RowError as error:
            raise error.at(listed[error.argument].row_of(error.rows)) from None
        if "y_score" in chunk:
            width = ledger.labels.size
            sparse = SparseScores.of(chunk["y_score"], width, self._predictor)
            if sparse:
                chunk["y_score"] = sparse.checked(self._counted_entries(sparse, sides["y_true"]))
                return
            scores = as_scores(chunk["y_score"], width)
            counted = self._counted(batch, sides["y_true"])
            reached = self._predictor.reach(scores, np.empty(scores.shape, np.int8))
            if ((reached == UNKNOWN) & counted).any():
                chunk["y_score"] = self._predictor.checked(scores, counted)

    def _check_column_names(self, batch: Batch, chunk: Chunk) -> None:
        """Raise if one argument lists labels as numbers, and another's columns have other names."""
        if self.declared.is_text or not batch.unmatched:
            return
        given = [name for name in _SIDES if name in chunk]
        listing = [name for name in given if _lists_labels(self._side(batch, chunk, name))]
        for name, names in batch.unmatched.items():
            if listing and name not in listing:
                check_beside_numbers(name, names)

    def _encoded(
        self, ledger: WritableLedger, batch: Batch, chunk: Chunk, name: str, as_sets: bool
    ) -> Array | Sets:
        """Return one side as the kernels take it: a dense matrix, or sets of label ids."""
        side = self._side(batch, chunk, name)
        if isinstance(side, Ragged) and side.cells is None:
            if "mask" in chunk and _holds_text(side) and not ledger.labels.sorted()[0].is_text:
                raise InputError(
                    "a masked row holds text, so the other rows could be indicators or labels; "
                    "remove the text from the masked row"
                )
            self._check_padding(ledger)
            return Sets(side.offsets, ledger.labels.ids(side.items))
        check_columns(ledger, batch, name)
        if not isinstance(side, Ragged):
            if not as_sets:
                return side
            side = _stored_cells(side)
        # What remains is a sparse matrix, whose stored cells become a set for each row.
        cells = self._indicate(cast(Array, side.cells), np.empty(len(side.items), np.int8))
        ids = np.asarray(side.items, np.int64)
        if cells.min(initial=1) == 1:
            return Sets(side.offsets, ids)
        keep = (cells != 0) & ((cells != MISS) | (name == "y_true"))
        # A cell that is no indicator gets an id out of range, at which the kernel stops.
        ids = np.where(cells == UNKNOWN, np.iinfo(np.int64).max, ids)
        return Sets(offsets_of(keep)[side.offsets], ids[keep], cells[keep] == MISS)

    def _side(self, batch: Batch, chunk: Chunk, name: str) -> Array | Ragged:
        """Return one side as a dense matrix or as Ragged, which has `cells` if it is sparse."""
        values = chunk[name]
        if batch.lists_ids or not (is_numeric(values) and values.ndim == 2):
            values = as_ragged(name, values)
            if values.cells is None and (batch.lists_ids or _holds_text(values)):
                return values
            if values.sets is not None:
                lists = (~values.sets & (values.lengths > 0)).nonzero()[0]
                if len(lists):
                    problem = (
                        "lists numbers where other rows are sets; if they are labels, pass ids=True"
                    )
                    raise RowError(name, lists, problem)
                return values
            if values.cells is None:
                hint = "; lists of label ids need ids=True"
                values = as_matrix(name, values, batch.columns[name].shape[-1], hint)
        if self.ignore in (0, 1):
            raise InputError(f"ignore={self.ignore} cannot mark indicator cells, which are 0 or 1")
        return values

    def _indicate(self, cells: Array, out: Array) -> Array:
        """Write numbers to `out` as 0, 1, MISS or UNKNOWN, and return it."""
        if cells.dtype.kind == "b":
            cells = cells.view(np.uint8)
        ignored = self._ignored_cell
        if ignored and ignored % 1 and cells.dtype.kind == "f":
            # A fraction is rounded as the cells were, so that a float32's 0.1 equals it.
            ignored = float(cells.dtype.type(ignored))
        kernels.multilabel.indicate(cells.ravel(), ignored, out.ravel())
        return out

    def _checked(self, batch: Batch, chunk: Chunk, name: str) -> Array | Ragged:
        """Return one side as `_side` does, or raise if it has a cell that is no indicator."""
        side = self._side(batch, chunk, name)
        cells = side.cells if isinstance(side, Ragged) else side
        if cells is not None:
            wrong = self._indicate(cells, np.empty(cells.shape, np.int8)) == UNKNOWN
            problem = self._problem_of(name, cells[wrong])
            with side.locating_errors() if isinstance(side, Ragged) else nullcontext():
                refuse(name, cells, wrong, problem)
        return side

    def _problem_of(self, name: str, wrong_cells: Array) -> str:
        """Return what is wrong with the first of a side's cells that are no indicators."""
        is_soft = name == "y_true" and len(wrong_cells) > 0 and 0 < wrong_cells[0] < 1
        return f"is not 0 or 1; {SOFT_TARGETS}" if is_soft else _NOT_AN_INDICATOR

    def _counted(self, batch: Batch, truth: Array | Ragged) -> Array:
        """Return a mask of the cells that are not ignored. One column stands for whole rows."""
        if self._ignored_cell is None or (isinstance(truth, Ragged) and truth.cells is None):
            return np.ones((len(truth), 1), bool)
        return as_matrix("y_true", truth, batch.columns["y_true"].shape[-1]) != self._ignored_cell

    def _has_counted_cell(self, batch: Batch, truth: Array | Ragged) -> Array:
        """Return a mask of the rows that have a cell that is not ignored."""
        if not isinstance(truth, Ragged) or truth.cells is None:
            return self._counted(batch, truth).max(axis=1)
        ignored_before = offsets_of(truth.cells == self._ignored_cell)[truth.offsets]
        return np.diff(ignored_before) < batch.columns["y_true"].shape[-1]

    def _counted_entries(self, sparse: SparseScores, truth: Array | Ragged) -> Array | None:
        """Return a mask of the sparse scores whose cells are not ignored, or None if none is."""
        if not isinstance(truth, Ragged):
            truth = _stored_cells(truth)
        if self._ignored_cell is None or truth.cells is None:
            return None
        ignored = np.flatnonzero(truth.cells == self._ignored_cell)
        ignored_cells = truth.row_of(ignored) * sparse.width + np.asarray(truth.items)[ignored]
        return ~np.isin(sparse.row_of_entry * sparse.width + sparse.ids, ignored_cells)

    def _check_padding(self, ledger: WritableLedger) -> None:
        """Raise if the ignored value cannot pad sets, because it is a label."""
        if self.ignore is not None and _padding(ledger) is None:
            raise InputError(
                f"ignore={brief(self.ignore)} is one of the labels, so it cannot pad a set"
            )


def _padding(ledger: WritableLedger) -> int | None:
    """Return the id that pads sets: that of the ignored value, unless it is a label."""
    ignored: int | None = ledger.labels.ignored
    is_label = ignored is not None and 0 <= ignored < ledger.labels.size
    return None if is_label else ignored


def _stored_cells(matrix: Array) -> Ragged:
    """Return the cells of a dense matrix that are not 0, as the rows of a sparse one."""
    rows, columns = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
    return Ragged(rows.searchsorted(np.arange(len(matrix) + 1)), columns, matrix[rows, columns])


def _lists_labels(side: Array | Ragged) -> TypeGuard[Ragged]:
    """Return whether rows list their labels, as opposed to having an indicator for each."""
    return isinstance(side, Ragged) and side.cells is None


def _holds_text(rows: Ragged) -> bool:
    """Return whether rows hold text, or nothing at all. Either way they can only be sets."""
    if is_numeric(rows.items):
        return not len(rows.items)
    kinds = set(map(type, head(rows.items)))
    return not kinds or any(issubclass(kind, str | bytes) for kind in kinds)


def _rows_of_labels(name: str, given: Column, flatten: bool) -> Column:
    """Return an argument with a last axis for its labels, or raise if it has the wrong shape."""
    if given.shape[:1] == (0,):
        return np.empty((0, 0))
    if len(given.shape) == 1 and isinstance(given, LazyColumn) and given.array is None:
        return replace(given, shape=(*given.shape, 1))  # Reading it names the row at fault.
    if len(given.shape) < 2 or (len(given.shape) > 2 and not flatten):
        raise InputError(
            f"{name} has shape {given.shape}, and must hold a row of indicators or a set of "
            "labels for each example; more axes need flatten=True"
        )
    return given
