"""One true class per row, out of many."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeGuard

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.single_label import SingleLabel, read_matrix
from streameval.counts import pairs
from streameval.counts.counts import Counts
from streameval.counts.inbox import MAX_BATCH_ROWS, Guess, Limits
from streameval.counts.pieces import PAIRS, ROWS
from streameval.errors import InputError, RowError
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.blocks import Array, Block
from streameval.inputs.columns import Column
from streameval.inputs.device import DeviceScores, on_device
from streameval.inputs.labels import MISS, encode, equal_to
from streameval.inputs.libraries import is_dense, numpy_view
from streameval.inputs.scores import Scale, Scores
from streameval.inputs.vocabulary import Vocabulary
from streameval.kernels.threads import CELLS_PER_THREAD, over_spans
from streameval.metrics.confusion import Confusion
from streameval.metrics.evidence import Evidence

_WIDE = 128
"""From this many classes, all of a batch's predictions take little room beside its scores."""


class Multiclass(SingleLabel, kind="Multiclass"):
    """Evaluates a classifier that gives each row one of many classes.

    `labels` is a count, or the labels in the order of the score columns, or None to find them in
    the stream. Rows whose true label is `ignore` are dropped. `scores` says what `y_score` holds:
    a column per class, or with "confidence" only the probability of `y_pred`.
    """

    _headline = ("accuracy", "f1_macro")
    _pairs = PAIRS

    def __init__(
        self,
        labels: Any = None,
        *,
        ignore: Any = None,
        top_k: int | Sequence[int] = (),
        scores: Scale = "raw",
        curves: bool = False,
        calibration: bool = False,
        max_bins: int | None = 4_096,
    ) -> None:
        vocabulary = settings.labels(labels)
        self._ignore = settings.ignore(ignore)
        self._scale = settings.scale(scores, "confidence")
        self._tracking, tracked = settings.tracking(
            "multiclass", self._scale, curves, calibration, max_bins, top_k
        )
        chosen = {
            "labels": vocabulary.describe() or None,
            "ignore": self._ignore,
            **tracked,
        }
        super().__init__(chosen, Counts(vocabulary, (), {}), [ROWS, PAIRS, *self._tracking.pieces])

    @classmethod
    def from_confusion_matrix(
        cls,
        matrix: Any,
        labels: Any = None,
        rows: Literal["true", "predicted"] = "true",
        **options: Any,
    ) -> Self:
        """An accumulator that holds these counts. `options` go to the constructor."""
        cells, names = read_matrix(matrix, labels, rows)
        return cls(names.values, **options)._holding_matrix(cells, names)

    def top_k_accuracy(self, k: int) -> float:
        """The share of rows whose true class is among their `k` best scores."""
        return self._whole("top_{}_accuracy", settings.whole("k", k))

    def _add_scores(self, batch: Batch, scores: Column, class_axis: int) -> None:
        if self._scale == "confidence":
            if "y_pred" not in batch.columns:
                raise InputError('scores="confidence" needs the predicted labels too, in y_pred=')
            if scores.cells > batch.rows and len(scores.shape) > len(batch.shape):
                raise InputError('scores="confidence" takes one score a row, not one per class')
            return batch.add(scores)
        scores = scores.classes_last(class_axis)
        one_a_row = scores.shape == batch.shape and batch.rows > 1
        if one_a_row or scores.shape[-1:] in ((), (0,), (1,)):
            raise InputError(
                f"y_score has shape {scores.shape}, and needs a column per class; "
                'for one score per row, use Binary or scores="confidence"'
            )
        if self._tracking.needs_every_score:
            batch.chunk_scale = 1 / 4
        elif on_device(scores.array):
            batch.chunk_scale = 16
        batch.add(scores, wide=True, hint=" (or pass class_axis=1)" * (len(scores.shape) > 2))

    def _encode(
        self, blocks: Mapping[str, Block], known: Vocabulary
    ) -> tuple[Vocabulary, list[Array]]:
        return encode(blocks, known, self._ignore)

    def _count_rows(self, chunk: Chunk, blocks: Mapping[str, Block], known: Vocabulary) -> Counts:
        has_columns = "y_score" in chunk and self._scale != "confidence"
        if has_columns:
            known = known.of_columns(chunk.batch.columns["y_score"])
        try:
            labels, ids = self._encode(blocks, known)
        except RowError as error:
            if known.fixed and not self._blank.labels.fixed:
                error.problem += f" (undeclared, the score columns stand for {known})"
            raise
        tables = {}
        if has_columns:
            scores = chunk.scores(self._scale)
            tables = self._tracking.count_classes(ids[0], scores, chunk.by, chunk.weights)
            if "y_pred" in chunk:
                scores.check()
            else:
                top, hidden = scores.top(), self._hidden_id(labels)
                ids.append(top if hidden is None else np.where(top == hidden, MISS, top))
        elif "y_score" in chunk:
            hits, scores = (ids[0] == ids[1]).view(np.uint8), chunk.scores(self._scale)
            tables = self._tracking.count_cells(hits, scores, chunk.by, chunk.weights)
        tables[PAIRS] = self._pair_table(chunk.by, labels, ids, chunk.weights)
        return Counts.of_chunk(chunk, labels, tables)

    def _hidden_id(self, labels: Vocabulary) -> int | None:
        """An ignored label may have a score column, and so an id, but it is no label of ours."""
        found = np.flatnonzero(equal_to(labels.values, self._ignore))
        return int(found[0]) if len(found) else None

    def _inbox_limits(self, holds: Guess, seen: Vocabulary) -> Limits | None:
        return self._label_limits(seen) if seen.is_range or not seen.fixed else None

    def _post_scores(self, y_true: Any, y_score: Any) -> bool:
        seen = self._state.seen
        if self._tracking.pieces or not (seen.fixed and seen.is_range and len(seen) > 1):
            return False
        if getattr(y_score, "shape", ())[1:] != (len(seen),) or y_score.shape[0] > MAX_BATCH_ROWS:
            return False
        if _is_plain_matrix(view := numpy_view(y_score)) and view.size <= 2 * CELLS_PER_THREAD:
            scores = Scores(view, self._scale)
        elif on_device(y_score) and is_dense(y_score) and y_score.is_floating_point():
            scores = DeviceScores(y_score.detach(), self._scale)
        else:
            return False
        try:
            return self._post("top column", y_true, scores.top())
        except RowError:  # The row at fault may be an ignored one.
            return False

    def _count_plain(self, batch: Batch, known: Vocabulary) -> Counts | None:
        if "y_score" not in batch.columns:
            return super()._count_plain(batch, known)
        if self._tracking.pieces:
            return None
        true, scores = (each.array for each in batch.columns.values())
        labels = known.of_columns(batch.columns["y_score"])
        if not (pairs.is_plain(true) and _is_plain_matrix(scores) and labels.is_range):
            return None
        size = len(labels)

        def top(rows: slice) -> Array:
            return Scores(scores[rows], self._scale).top()

        if (matrix := pairs.count_dense(true, top, size, self._ignore, size)) is not None:
            return self._count_square(matrix, np.arange(len(matrix)), labels, scored=True)
        if not scores.flags.c_contiguous or size < _WIDE:
            return None
        tops = over_spans(lambda *span: top(slice(*span)), len(true), scores.size)
        return Counts.sum(self._count_tops(true, np.concatenate(tops), labels) or [self._blank])

    def _fault(self, counts: Counts) -> str:
        hidden = self._hidden_id(counts.labels)
        if hidden is not None and (counts[PAIRS].keys[:, -2:] == hidden).any():
            return "it counts the ignored label"
        return super()._fault(counts)

    def _shown_ids(self, ids: Array, labels: Vocabulary) -> Array:
        hidden = self._hidden_id(labels)
        return ids if hidden is None else ids - (ids > hidden)

    def _evidence_of(self, counts: Counts) -> Evidence:
        labels, cells = counts.labels, counts[PAIRS]
        keys, columns = self._shown_ids(cells.keys, labels), np.arange(len(labels))
        if (hidden := self._hidden_id(labels)) is not None:
            labels = Vocabulary(np.delete(labels.values, hidden), labels.fixed)
            columns = np.delete(columns, hidden)
        confusion = Confusion(keys, cells.values[:, 0], len(labels))
        return Evidence(
            "multiclass",
            labels,
            counts.rows,
            counts.weighted,
            confusion,
            scored=self._scored(counts, columns),
        )


def _is_plain_matrix(scores: object) -> TypeGuard[Array]:
    return type(scores) is np.ndarray and scores.ndim == 2 and scores.dtype in ("f4", "f8")
