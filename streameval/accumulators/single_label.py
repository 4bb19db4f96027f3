"""What Binary and Multiclass share: one true and one predicted label per row."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.classifier import normalized
from streameval.accumulators.shortcuts import Shortcuts
from streameval.counts.counts import Counts
from streameval.counts.table import Table
from streameval.errors import InputError
from streameval.inputs.batch import Axis, Batch, Chunk
from streameval.inputs.blocks import Array, Block, as_matrix
from streameval.inputs.columns import Column, column
from streameval.inputs.labels import MISS
from streameval.inputs.vocabulary import Label, Vocabulary

MAX_MATRIX_LABELS = 5_000


class SingleLabel(Shortcuts):
    @abstractmethod
    def _add_scores(self, batch: Batch, scores: Column, class_axis: int) -> None:
        """Check the shape of `y_score`, and add it to the batch."""

    @abstractmethod
    def _count_rows(self, chunk: Chunk, blocks: Mapping[str, Block], known: Vocabulary) -> Counts:
        """Count a chunk that is not empty, whose labels have been read into `blocks`."""

    @abstractmethod
    def _shown_ids(self, ids: Array, labels: Vocabulary) -> Array:
        """From the tables' ids to places in `self.labels`."""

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
        if sample_weight is None and mask is None:
            if y_score is None:
                if self._post("label", y_true, y_pred):
                    return self
            elif y_pred is None and class_axis == -1 and self._post_scores(y_true, y_score):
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
        flatten: bool = False,
        class_axis: int = -1,
        **per_row: Any,
    ) -> Batch:
        if y_pred is None and y_score is None:
            raise InputError("update needs predicted labels in y_pred, or scores in y_score=")
        batch = read_labels(y_true, flatten, y_pred=y_pred)
        if y_score is not None and batch.rows + (scores := column("y_score", y_score)).cells:
            self._add_scores(batch, scores, class_axis)
        elif per_row.get("sample_weight") is None:  # Labels alone need little room.
            batch.chunk_scale = 4
        batch.add_per_row(**per_row)
        return batch

    def _count(self, chunk: Chunk, known: Vocabulary) -> Counts | None:
        blocks = chunk.labels(self._ignore)
        if not len(chunk):
            return None
        return self._count_coded(chunk, blocks, known) or self._count_rows(chunk, blocks, known)

    def _pair_table(
        self, by: Sequence[Axis], labels: Vocabulary, ids: Sequence[Array], weights: Array | None
    ) -> Table:
        size = max(len(labels), 2)
        lowest = 0 if self._ignore is None else MISS
        true, *predictions = ids
        axes = [Axis(true, range(size)), *(Axis(each, range(lowest, size)) for each in predictions)]
        return Table.count([*by, *axes], weights)

    def _fault(self, counts: Counts) -> str:
        return counts.miscount(self._pairs)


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
    given.check_order(names.tolist(), "the labels are")
    if settings.choice("rows", rows, ("true", "predicted")) == "predicted":
        cells = cells.T
    return cells.astype(np.float64 if (cells % 1).any() else np.int64, order="C"), names
