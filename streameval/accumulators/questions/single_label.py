"""What Binary and Multiclass share: one true and one predicted label per row."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Literal, Self, cast

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator
from streameval.accumulators.questions.base import Questions
from streameval.accumulators.questions.negatives import normalized
from streameval.counts.counts import Counts
from streameval.counts.table import Table
from streameval.counts.tally import PAIRS, ROWS, rows_table
from streameval.errors import InputError
from streameval.inputs.column_names import check_label_order, check_same_order
from streameval.inputs.columns import SCALARS, column, values_of
from streameval.inputs.libraries import is_a
from streameval.inputs.values import Array, as_matrix
from streameval.inputs.vocabulary import Ignore, Label, Vocabulary
from streameval.kernels import MISS
from streameval.metrics.confusion import Confusion
from streameval.metrics.entries import Entries
from streameval.tasks.single_label import SingleLabelTask

MAX_MATRIX_LABELS = 5_000

_ONE_LABEL = SCALARS | {type(None)}
_ONE_SCORE = {float, np.float64, np.float32, type(None)}


class SingleLabelQuestions(Accumulator, Questions):
    @property
    def _single_label(self) -> SingleLabelTask:
        return cast(SingleLabelTask, self._ledger.task)

    @abstractmethod
    def _shown(self, labels: Vocabulary) -> tuple[Vocabulary, Array | None]:
        """The labels as `self.labels` has them, and their ids in the tables unless the same."""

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
        the last axis of `y_score`, unless `class_axis=1`. `y_true` holds the true labels, and
        `sample_weight` a weight for each row.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1], y_score=[[2, 1], [3, 0]], mask=[True, False]).rows
        1
        """
        ledger, is_in = self._ledger, False
        task: Any = ledger.task
        if (
            type(y_true) in SCALARS
            and sample_weight is mask is None
            and type(y_pred) in _ONE_LABEL
            and type(y_score) in _ONE_SCORE
        ):
            with ledger.lock:
                is_in = task.write_row(ledger, y_true, y_pred, y_score)
        if not is_in:
            ledger.add(task.read(y_true, y_pred, y_score, sample_weight, mask, flatten, class_axis))
        return self

    def accuracy(self) -> float:
        """The share of rows that are predicted right.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).accuracy()
        0.75
        """
        return self._whole("accuracy")

    def balanced_accuracy(self) -> float:
        """The mean recall of the labels that were true in some row.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).balanced_accuracy()
        0.75
        """
        return self._whole("balanced_accuracy")

    def mcc(self) -> float:
        """The Matthews correlation coefficient.

        >>> import streameval as se
        >>> round(se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).mcc(), 3)
        0.577
        """
        return self._whole("mcc")

    def cohen_kappa(self, weights: Literal["linear", "quadratic"] | None = None) -> float:
        """Agreement beyond chance. `weights` charges a mistake by its distance in `labels`.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).cohen_kappa()
        0.5
        """
        weights = settings.choice("weights", weights, (None, "linear", "quadratic"))
        return self._whole(f"cohen_kappa_{weights}" if weights else "cohen_kappa")

    def confusion_matrix(
        self, labels: Any = None, normalize: Literal["true", "pred", "all"] | None = None
    ) -> Array:
        """Rows are true labels, and columns are predicted ones.

        `labels` chooses and orders them. `normalize` gives shares of each "true" label, of each
        "pred" label, or of "all" rows. A prediction that is no label has no column, but is part of
        its true label and of all rows, so the diagonal of "true" shares is recall.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).confusion_matrix().tolist()
        [[2, 0], [1, 1]]
        """
        with self._ledger.lock:
            evidence = self._evidence()
            ids = np.arange(len(evidence.labels)) if labels is None else evidence.ids(labels)
            if len(ids) > MAX_MATRIX_LABELS:
                raise InputError(
                    f"a dense matrix of {len(ids):,} labels is past the limit of "
                    f"{MAX_MATRIX_LABELS:,}; choose some with labels=, or use most_confused(n)"
                )
            matrix = evidence.confusion.matrix(ids)
            if settings.choice("normalize", normalize, (None, "true", "pred", "all")) is None:
                return matrix
            with_misses = np.column_stack([matrix, evidence.confusion.missed_of(ids)])
        return np.ascontiguousarray(normalized(with_misses, normalize)[:, :-1])

    def most_confused(self, n: int = 10) -> list[tuple[Label, Ignore, float]]:
        """The `n` commonest mistakes, as (true label, predicted label, count).

        A prediction of the ignored value is listed as that value. With `unknown="miss"`, one that
        is no label is listed as None.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).most_confused(1)
        [(1, 2, 1)]
        """
        with self._ledger.lock:
            evidence = self._evidence()
            worst = evidence.confusion.worst(settings.whole("n", n, least=0))
        true, predicted = evidence.labels.values[worst.keys.T].tolist()
        for place in np.flatnonzero(worst.keys[:, 1] == MISS):
            predicted[place] = None if evidence.expects_misses else self._single_label.ignore
        return list(zip(true, predicted, worst.weight.tolist(), strict=True))

    def _holding_matrix(self, matrix: Array, labels: Vocabulary) -> Self:
        axis = self._single_label.axis([])
        matrix[labels.values == self._single_label.ignore] = 0
        sides = {"y_true": matrix.any(axis=1), "y_pred": matrix.any(axis=0)}
        axis.learn({name: labels.values[used] for name, used in sides.items()})
        ids, cells = axis.ids(labels.values), np.argwhere(matrix)
        pairs = Table.of(
            np.where(ids == axis.ignored, MISS, ids)[cells], matrix[matrix != 0][:, None]
        )
        rows = np.array([max(round(pairs.values.sum()), int(len(pairs) > 0))])
        tables = {ROWS.name: rows_table(rows, scored=False), PAIRS.name: pairs}
        counts = Counts(axis.sorted()[0], (), self._single_label.tallies, tables.get)
        return self._holding(counts.lacking_squares())


def confusion_of(counts: Counts, labels: Vocabulary, ids: Array | None) -> Confusion:
    """Over the shown labels, whose `ids` those are in the tables."""

    def pairs() -> Entries:
        entries = Entries.of(counts, counts[PAIRS.name])
        entries.keys = shown_ids(entries.keys, ids)
        return entries

    if (margins := counts.margins) is None or ids is None:
        return Confusion(len(labels), pairs, margins)
    return Confusion(len(labels), pairs, lambda: margins().take(ids, axis=-1))


def shown_ids(keys: Array, ids: Array | None) -> Array:
    if ids is None:
        return keys
    places = np.full(len(ids) + 2, MISS)
    places[ids] = np.arange(len(ids))
    return places[keys]


def read_matrix(matrix: Any, labels: Any, rows: str) -> tuple[Array, Vocabulary]:
    """A user's confusion matrix as a new array whose rows are true labels, and those labels."""
    given = column("matrix", matrix)
    if len(given.shape) != 2 or given.shape[0] != given.shape[1] or not given.shape[0]:
        raise InputError(f"matrix has shape {given.shape}, and must be square")
    size = given.shape[0]
    cells = as_matrix("matrix", values_of(given), size)
    if not (cells.min() >= 0 and cells.sum(dtype=np.float64) < 2**62):
        raise InputError("matrix must hold counts: none negative, NaN or beyond 2**62")
    names = settings.labels(size if labels is None else labels)
    if len(names) != size:
        raise InputError(f"matrix has {size} rows, but there are {len(names)} labels")
    headers = tuple(getattr(given, "headers", ()))
    check_label_order("matrix", headers, names.tolist())
    if is_a(matrix, "pandas", "DataFrame"):
        check_label_order("the matrix's index", list(matrix.index), names.tolist())
        check_same_order("matrix", headers, tuple(matrix.index), "its index")
    if settings.choice("rows", rows, ("true", "predicted")) == "predicted":
        cells = cells.T
    return cells.astype(np.float64 if (cells % 1).any() else np.int64, order="C"), names
