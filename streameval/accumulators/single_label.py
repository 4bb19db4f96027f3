"""What Binary and Multiclass share: one true and one predicted label per row."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from streameval import kernels
from streameval.accumulators import settings
from streameval.accumulators.classifier import RowClassifier, normalized
from streameval.counts import inbox, pairs
from streameval.counts.counts import Counts, rows_table
from streameval.counts.pieces import ROWS, Piece
from streameval.counts.table import Table
from streameval.errors import InputError, RowError
from streameval.inputs.batch import Axis, Batch
from streameval.inputs.blocks import Array, Block, Coded, as_matrix
from streameval.inputs.columns import Column, column
from streameval.inputs.labels import MISS, Ignore, equal_to
from streameval.inputs.libraries import numpy_view
from streameval.inputs.scores import Scale
from streameval.inputs.vocabulary import Label, Vocabulary

MAX_MATRIX_LABELS = 5_000


class SingleLabel(RowClassifier):
    _ignore: Ignore
    _scale: Scale
    _pairs: Piece

    @abstractmethod
    def _add_scores(self, batch: Batch, scores: Column, class_axis: int) -> None:
        """Check the shape of `y_score`, and add it to the batch."""

    @abstractmethod
    def _encode(
        self, blocks: Mapping[str, Block], known: Vocabulary
    ) -> tuple[Vocabulary, list[Array]]:
        """The labels in some blocks, and each block as the ids that the tables use."""

    def update(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        flatten: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch. If any of it is refused, none of it is counted.

        Without `y_pred`, predictions come from `y_score`. Rows where `mask` is false are dropped.
        `flatten=True` takes every cell of `y_true` as a row, as for tokens or pixels. Classes are
        the last axis of `y_score`, unless `class_axis=1`.
        """
        if sample_weight is None and mask is None and self._post(y_true, y_pred, y_score):
            return self
        per_row = {"sample_weight": sample_weight, "mask": mask}
        shape = {"flatten": flatten, "class_axis": class_axis}
        return super().update(y_true, y_pred, y_score=y_score, **per_row, **shape)

    def accuracy(self) -> float:
        return self._whole("accuracy")

    def balanced_accuracy(self) -> float:
        """The mean recall of the labels that were true in some row."""
        return self._whole("balanced_accuracy")

    def mcc(self) -> float:
        """The Matthews correlation coefficient."""
        return self._whole("mcc")

    def cohen_kappa(self, weights: Literal["linear", "quadratic"] | None = None) -> float:
        """Agreement beyond chance. `weights` charges a mistake by its distance in `labels`."""
        weights = settings.choice("weights", weights, (None, "linear", "quadratic"))
        return self._whole(f"cohen_kappa_{weights}" if weights else "cohen_kappa")

    def confusion_matrix(
        self, labels: Any = None, normalize: Literal["true", "pred", "all"] | None = None
    ) -> Array:
        """Rows are true labels, and columns are predicted ones."""
        evidence = self._evidence()
        ids = np.arange(len(evidence.labels)) if labels is None else evidence.ids(labels)
        if len(ids) > MAX_MATRIX_LABELS:
            raise InputError(
                f"a dense matrix of {len(ids):,} labels is past the limit of "
                f"{MAX_MATRIX_LABELS:,}; choose some with labels=, or use most_confused(n)"
            )
        return normalized(evidence.confusion.matrix(ids), normalize)

    def most_confused(self, n: int = 10) -> list[tuple[Label, Label, float]]:
        """The commonest mistakes, as (true label, predicted label, count)."""
        evidence = self._evidence()
        confusion, labels = evidence.confusion, evidence.labels.values
        cells = confusion.worst_cells(settings.whole("n", n, least=0))
        true, predicted = labels[confusion.true[cells]], labels[confusion.predicted[cells]]
        return list(
            zip(true.tolist(), predicted.tolist(), confusion.weight[cells].tolist(), strict=True)
        )

    def _read(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        flatten: bool = False,
        class_axis: int = -1,
    ) -> Batch:
        if y_pred is None and y_score is None:
            raise InputError("update needs predicted labels in y_pred, or scores in y_score=")
        batch = read_labels(y_true, flatten, y_pred=y_pred)
        if y_score is not None and batch.rows + (scores := column("y_score", y_score)).cells:
            self._add_scores(batch, scores, class_axis)
        batch.add_per_row(sample_weight=sample_weight, mask=mask)
        return batch

    def _pair_table(
        self, by: Sequence[Axis], labels: Vocabulary, ids: Sequence[Array], weights: Array | None
    ) -> Table:
        size = max(len(labels), 2)
        lowest = 0 if self._ignore is None else MISS
        true, *predictions = ids
        axes = [Axis(true, range(size)), *(Axis(each, range(lowest, size)) for each in predictions)]
        return Table.count([*by, *axes], weights)

    def _fault(self, counts: Counts) -> str:
        cells = counts[self._pairs]
        if bool(len(cells)) != bool(counts.rows):
            return "it has rows but no counts"
        if cells.values.dtype == np.int64 and cells.values.sum() != counts.rows:
            return "its counts do not add up to its rows"
        return ""

    # Small batches of plain ids wait in an inbox.

    def _post(self, y_true: Any, y_pred: Any, y_score: Any) -> bool:
        if y_score is not None:
            return y_pred is None and self._post_scores(y_true, y_score)
        if type(y_true) is not np.ndarray or type(y_pred) is not np.ndarray:
            y_true, y_pred = numpy_view(y_true), numpy_view(y_pred)
            if y_true is None or y_pred is None:
                return False
        with self._lock:
            waiting = self._state.inbox
            if waiting is not None and waiting.argument == "y_pred" and waiting.add(y_true, y_pred):
                return True
            limits = self._admitted_range()
            if limits is None or not (pairs.is_plain(y_true) and pairs.is_plain(y_pred)):
                return False
            return self._post_anew(kernels.inbox.post_labels, "y_pred", y_true, y_pred, limits)

    def _post_scores(self, y_true: Any, y_score: Any) -> bool:
        return False

    def _post_anew(
        self, kernel: Any, argument: str, true: Array, second: Array, limits: Array
    ) -> bool:
        """Count what is waiting, and try the batch in a new inbox."""
        if len(true) > inbox.FIRST_ROWS or not (
            true.flags.c_contiguous and second.flags.c_contiguous
        ):
            return False
        old = self._state.inbox
        rows = min(4 * old.filled + inbox.FIRST_ROWS, inbox.MAX_ROWS) if old else inbox.FIRST_ROWS
        new = inbox.Inbox(kernel, argument, true, second, limits, rows)
        if not new.add(true, second):
            return False
        self._parts()
        self._state = self._state._replace(inbox=new)
        return True

    def _admitted_range(self) -> Array | None:
        """The ends of a range of labels that need no further check, and the label to ignore."""
        seen = self._state.seen
        if seen.is_text or not len(seen) or not self._admits_all_between(seen):
            return None
        low, high = seen.values.min(), seen.values.max()
        return np.array([low, high, self._ignore if isinstance(self._ignore, int) else low])

    def _admits_all_between(self, seen: Vocabulary) -> bool:
        return int(seen.values.max()) - int(seen.values.min()) == len(seen) - 1

    # Large batches of plain ids go straight into a dense matrix.

    def _tally_span(
        self, batch: Batch, known: Vocabulary, start: int, stop: int
    ) -> Sequence[Counts]:
        try:
            counts = self._count_plain(batch, known, start, stop)
        except RowError:  # Counting by chunks finds the rows to blame.
            counts = None
        if counts is None:
            return super()._tally_span(batch, known, start, stop)
        return [counts] if counts.rows else []

    def _count_plain(self, batch: Batch, known: Vocabulary, start: int, stop: int) -> Counts | None:
        arrays = [each.array for each in batch.columns.values()]
        if batch.key_readers or list(batch.columns) != ["y_true", "y_pred"] or start == stop:
            return None
        if not all(map(pairs.is_plain, arrays)):
            return None
        true, predicted = (array[start:stop] for array in arrays)
        size = len(known) if known.fixed and known.is_range else pairs.likely_size(true, predicted)
        matrix = pairs.count_dense(
            true, lambda a, b: predicted[a:b], size, self._ignore, pairs.BLOCK_ROWS
        )
        return None if matrix is None else self._count_matrix(matrix, np.arange(size), known)

    def _count_matrix(
        self, matrix: Array, labels: Array, known: Vocabulary, scored: bool = False
    ) -> Counts:
        """The counts in a dense matrix, whose rows and columns stand for `labels`."""
        matrix[equal_to(labels, self._ignore)] = 0
        cells = np.flatnonzero(matrix != 0)
        if not len(cells):
            return self._blank
        true, predicted = np.divmod(cells, len(matrix))
        blocks = {"y_true": Coded(true, labels), "y_pred": Coded(predicted, labels)}
        found, ids = self._encode(blocks, known)
        values = matrix.reshape(-1, 1)[cells].astype(
            np.float64 if matrix.dtype.kind == "f" else np.int64
        )
        table = Table(np.stack(ids, axis=1, dtype=np.int64), values)
        table = table if table.is_sorted() else Table.of(table.keys, table.values)
        rows = rows_table(max(round(values.sum()), 1), scored)
        return Counts.of(found, (), {ROWS: rows, self._pairs: table})

    def _holding_matrix(self, matrix: Array, labels: Vocabulary) -> Self:
        return self._holding(self._count_matrix(matrix, labels.values, self._blank.labels))


def read_labels(y_true: Any, flatten: bool, **predictions: Any) -> Batch:
    """A batch of true labels, and of predicted ones with the same shape."""
    true = column("y_true", y_true)
    if not flatten and true.shape[1:] not in ((), (1,)):
        raise InputError(
            f"y_true has shape {true.shape}, and must be one label per row. True labels come "
            "first, and scores go in y_score=. For one-hot rows pass y_true.argmax(-1); for tokens "
            "or pixels, flatten=True; for several labels per row, use Multilabel"
        )
    batch = Batch((true.shape if flatten else true.shape[:1]) or (1,))
    batch.add(true)
    for name, value in predictions.items():
        if value is not None:
            given = column(name, value)
            wider = len(given.shape) > len(batch.shape)
            batch.add(given, hint="; scores go in y_score=" if wider else "")
    return batch


def read_matrix(matrix: Any, labels: Any, rows: str) -> tuple[Array, Vocabulary]:
    """A user's confusion matrix as a new array whose rows are true labels, and those labels."""
    given = column("matrix", matrix)
    if len(given.shape) != 2 or given.shape[0] != given.shape[1] or not given.cells:
        raise InputError(f"matrix has shape {given.shape}, and must be square")
    size = given.shape[0]
    cells = as_matrix("matrix", given.read(0, size), size)
    if not (cells.min() >= 0 and cells.sum(dtype=np.float64) < 2**62):
        raise InputError("matrix must hold counts: none negative, NaN or beyond 2**62")
    names = Vocabulary.declared(size if labels is None else labels)
    if len(names) != size:
        raise InputError(f"matrix has {size} rows, but there are {len(names)} labels")
    if settings.choice("rows", rows, ("true", "predicted")) == "predicted":
        cells = cells.T
    return cells.astype(np.float64 if (cells % 1).any() else np.int64, order="C"), names
