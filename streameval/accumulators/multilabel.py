"""Any number of true labels per row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.classifier import normalized
from streameval.accumulators.scoring import Thresholded
from streameval.counts.counts import Counts
from streameval.counts.multilabel import count_predictions, count_scores, indicators
from streameval.counts.pieces import OVERLAPS, ROWS, TALLIES, UNKNOWN, Piece
from streameval.counts.table import Table
from streameval.errors import InputError
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.blocks import Array
from streameval.inputs.columns import Column, column
from streameval.inputs.multilabel import IGNORED, read_rows
from streameval.inputs.scores import Scale
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.evidence import Evidence
from streameval.metrics.overlaps import Overlaps
from streameval.metrics.tallies import Tallies


class Multilabel(Thresholded, kind="Multilabel"):
    """Evaluates a classifier that gives each row any number of labels.

    `labels` is a count, or the labels in the order of the columns, or None to find them in the
    stream. True cells equal to `ignore` are dropped. Without `y_pred`, a label is predicted when
    its score is at least `threshold`, which is one number or one per label: by default 0.5 if
    `scores` is "probability", and otherwise 0.
    """

    _headline = ("f1_micro", "f1_macro")

    def __init__(
        self,
        labels: Any = None,
        *,
        ignore: Any = None,
        threshold: Any = None,
        top_k: int | Sequence[int] = (),
        scores: Scale = "probability",
        curves: bool = False,
        calibration: bool = False,
        max_bins: int | None = 4_096,
    ) -> None:
        self._ignore = settings.ignore(ignore)
        self._scale = settings.scale(scores)
        vocabulary = settings.labels(labels)
        self._threshold = settings.thresholds(threshold, self._scale, vocabulary)
        per_label = len(self._threshold) if isinstance(self._threshold, list) else None
        if labels is None:
            vocabulary = settings.labels(per_label)
        if per_label not in (None, len(vocabulary)):
            raise InputError(f"threshold has {per_label} values for {len(vocabulary)} labels")
        self._tracking, tracked = settings.tracking(
            "multilabel", self._scale, curves, calibration, max_bins, top_k
        )
        chosen = {
            "labels": vocabulary.describe() or None,
            "ignore": self._ignore,
            "threshold": self._threshold,
            **tracked,
        }
        super().__init__(
            chosen, Counts(vocabulary, (), {}), [ROWS, TALLIES, OVERLAPS, *self._tracking.pieces]
        )

    def update(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        ids: bool = False,
        flatten: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch. If any of it is refused, none of it is counted.

        Rows that are sets or hold text list labels. Numeric rows are 0/1 indicators, unless
        `ids=True` says that they list labels too. Rows where `mask` is false are dropped.
        `flatten=True` allows more axes before the labels' one, or after it with `class_axis=1`.
        """
        per_row = {"sample_weight": sample_weight, "mask": mask}
        shape = {"ids": ids, "flatten": flatten, "class_axis": class_axis}
        return super().update(y_true, y_pred, y_score=y_score, **per_row, **shape)

    def subset_accuracy(self) -> float:
        """The share of rows with every label right."""
        return self._whole("subset_accuracy")

    def hamming_loss(self) -> float:
        """The share of cells that are wrong."""
        return self._whole("hamming_loss")

    def precision_at_k(self, k: int) -> float:
        """The mean share of a row's `k` best-scored labels that are true."""
        return self._whole("precision_at_{}", settings.whole("k", k))

    def recall_at_k(self, k: int, zero_division: float = 0.0) -> float:
        """The mean share of a row's true labels that are among its `k` best-scored."""
        name = f"recall_at_{settings.whole('k', k)}"
        return self.compute(name, zero_division=zero_division)[name]

    def confusion_matrix(
        self, labels: Any = None, normalize: Literal["true", "pred", "all"] | None = None
    ) -> Array:
        """For each label, [[TN, FP], [FN, TP]]."""
        evidence = self._evidence()
        t = evidence.tallies if labels is None else evidence.tallies_of(evidence.ids(labels))
        return normalized(np.stack([t.tn, t.fp, t.fn, t.tp], axis=1).reshape(-1, 2, 2), normalize)

    def _read(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        ids: bool = False,
        flatten: bool = False,
        class_axis: int = -1,
        **per_row: Any,
    ) -> Batch:
        if y_pred is None and y_score is None:
            raise InputError("update needs predicted labels in y_pred, or scores in y_score=")
        named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score}
        columns = [
            _rows_of_labels(column(name, value), flatten).classes_last(class_axis)
            for name, value in named.items()
            if value is not None or name == "y_true"
        ]
        batch = Batch(columns[0].shape[:-1], lists_ids=ids)
        batch.chunk_scale = 1 / 8 if self._tracking.needs_every_score else 1
        for given in columns:
            batch.add(given, wide=True)
        batch.add_per_row(**per_row)
        return batch

    def _count(self, chunk: Chunk, known: Vocabulary) -> Counts | None:
        labels, (truth, *predicted) = read_rows(chunk, known, self._ignore)
        if not len(chunk):
            return None
        by, weights = chunk.by, chunk.weights
        if predicted:
            tables = count_predictions(truth, predicted[0], len(labels), by, weights)
        if "y_score" in chunk:
            truth, scores = indicators(truth, len(labels)), chunk.scores(self._scale)
            if not predicted:
                tables = count_scores(truth, scores, np.array(self._threshold), by, weights)
            if predicted or self._tracking.pieces:
                scores = scores.where(truth != IGNORED)
                scores.check()
                tables |= self._tracking.count_cells(truth, scores, by, weights)
        return Counts.of_chunk(chunk, labels, tables)

    def _tables_at(self, counts: Counts, matrices: Array) -> dict[Piece, Table]:
        old = counts[TALLIES]
        tallies = matrices.astype(counts[OVERLAPS].values.dtype)
        tallies[:, 0] = 0  # In place of true negatives go the ignored cells, which stay the same.
        tallies[old.keys[:, 0], 0] = old.values[:, 0]
        total = counts[OVERLAPS].values.sum(keepdims=True)
        return {
            TALLIES: Table(np.arange(len(tallies))[:, None], tallies),
            OVERLAPS: Table(np.full((1, 3), UNKNOWN), total),
        }

    def _fault(self, counts: Counts) -> str:
        rows, cells = counts[OVERLAPS], counts[TALLIES]
        total = rows.values.sum()
        per_label = np.bincount(cells.keys[:, -1], cells.values.sum(axis=1, dtype=np.float64))
        if (
            per_label.max(initial=0) > total * (1 + 1e-9)
            or (rows.keys[:, -3:] > len(counts.labels)).any()
        ):
            return "it counts more labels than its rows can hold"
        return counts.miscount(OVERLAPS)

    def _evidence_of(self, counts: Counts) -> Evidence:
        overlaps = Overlaps.of(counts[OVERLAPS])
        ignored, fp, fn, tp = counts[TALLIES].dense(len(counts.labels), overlaps.weight.dtype)
        tallies = Tallies.out_of(overlaps.total, tp, fp, fn, ignored)
        return Evidence(
            "multilabel",
            counts.labels,
            counts.rows,
            counts.weighted,
            tallies,
            overlaps,
            scored=self._scored(counts, np.arange(len(counts.labels))),
        )


def _rows_of_labels(given: Column, flatten: bool) -> Column:
    if given.shape[:1] == (0,):
        return replace(given, shape=(0, 0))
    if len(given.shape) == 1 and given.array is None:
        return replace(given, shape=(*given.shape, 1))  # Reading it names the row at fault.
    if len(given.shape) < 2 or (len(given.shape) > 2 and not flatten):
        raise InputError(
            f"{given.name} has shape {given.shape}, and must hold a row of indicators or a set of "
            "labels for each example; more axes need flatten=True"
        )
    return given
