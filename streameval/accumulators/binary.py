"""One positive label against one other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.scoring import Thresholded
from streameval.accumulators.single_label import SingleLabel, read_matrix
from streameval.counts.counts import Counts
from streameval.counts.inbox import Guess, Limits
from streameval.counts.pieces import BINARY_PAIRS, ROWS, Piece
from streameval.counts.table import Table
from streameval.errors import InputError, RowError, UnskippableError, brief
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.blocks import Array, Block
from streameval.inputs.columns import Column
from streameval.inputs.labels import MISS, Distinct, equal_to, flags_of, labels_in
from streameval.inputs.scores import Scale, limits_of
from streameval.inputs.vocabulary import Label, Vocabulary, named_label, unite_labels
from streameval.metrics.confusion import TWO_BY_TWO, Confusion
from streameval.metrics.evidence import Evidence


class Binary(SingleLabel, Thresholded, kind="Binary"):
    """Evaluates a classifier that says whether each row is `positive`.

    The other label is `negative`, or the first other one in the stream. Rows whose true label is
    `ignore` are dropped. Without `y_pred`, a row is predicted positive when its score is at least
    `threshold`: by default 0.5 if `scores` is "probability", and otherwise 0.
    """

    _headline = ("precision", "recall", "f1")
    _pairs = BINARY_PAIRS

    def __init__(
        self,
        positive: Label = 1,
        *,
        negative: Label | None = None,
        ignore: Any = None,
        threshold: float | None = None,
        scores: Scale = "probability",
        curves: bool = True,
        calibration: bool = True,
        max_bins: int | None = 65_536,
    ) -> None:
        self._positive = named_label("positive", positive)
        negative = None if negative is None else named_label("negative", negative)
        self._ignore = settings.ignore(ignore)
        self._scale = settings.scale(scores)
        self._threshold = settings.threshold(threshold, self._scale)
        named = [self._positive] if negative is None else [self._positive, negative]
        if negative == self._positive or self._ignore in named or len(set(map(type, named))) > 1:
            raise InputError(
                "positive, negative and ignore must differ, and the two labels be of one kind; "
                f"they are {brief(positive)}, {brief(negative)} and {brief(ignore)}"
            )
        self._tracking, tracked = settings.tracking(
            "binary", self._scale, curves, calibration, max_bins
        )
        chosen = {
            "positive": self._positive,
            "negative": negative,
            "ignore": self._ignore,
            "threshold": self._threshold,
            **tracked,
        }
        super().__init__(
            chosen,
            Counts(Vocabulary.found(named), (), {}),
            [ROWS, BINARY_PAIRS, *self._tracking.pieces],
        )

    @classmethod
    def from_confusion_matrix(
        cls,
        matrix: Any,
        labels: Any = None,
        rows: Literal["true", "predicted"] = "true",
        **options: Any,
    ) -> Self:
        """An accumulator that holds these counts. `options` go to the constructor.

        `labels` names the matrix's two rows. Unless 1 is among them, pass `positive=` too.
        """
        cells, names = read_matrix(matrix, labels, rows)
        blank = cls(**options)
        if len(names) != 2 or blank._positive not in names.tolist():
            raise InputError(
                f"Binary needs two labels, one of them positive={brief(blank._positive)}, "
                f"and these are {names}; say which is positive with positive="
            )
        return blank._holding_matrix(cells, names)

    def _add_scores(self, batch: Batch, scores: Column, class_axis: int) -> None:
        if self._tracking.sketch:  # Each chunk's sketch has to be merged.
            batch.chunk_scale = 2 if self._tracking.calibration else 10
        two_columns = 2 in scores.shape[1:] and scores.cells == 2 * batch.rows
        batch.add(
            scores,
            hint="; pass only the positive label's column (of an array, [:, 1])" * two_columns,
        )

    def _encode(
        self, blocks: Mapping[str, Block], known: Vocabulary
    ) -> tuple[Vocabulary, list[Array]]:
        """Ids are 1 for the positive label and 0 for the other."""
        if self._positive == 1 and self._ignore != 0 and known.tolist() in ([1], [0, 1]):
            flags = [flags_of(block) for block in blocks.values()]
            if all(each is not None for each in flags):
                ids = [each for each in flags if each is not None]
                has_zero = len(known) == 1 and not all(each.all() for each in ids)
                return Vocabulary.found([0, 1]) if has_zero else known, ids
        columns = [labels_in(name, block, self._ignore) for name, block in blocks.items()]
        pair = known.tolist()
        if len(pair) == 1:
            pair += self._first_other(columns)
        ids, error = [], RowError if len(self._blank.labels) == 2 else UnskippableError
        for column in columns:
            positive, negative = (equal_to(column.values, each) for each in (pair[0], pair[-1]))
            missed = equal_to(column.values, self._ignore)
            if (third := ~(positive | negative | missed)).any():
                column.refuse(third, lambda label: self._no_room_for(label, pair), error)
            is_positive = equal_to(column.values, self._positive)
            ids.append(column.spread(np.where(missed, MISS, is_positive).astype(np.int8)))
        return (known if len(pair) == len(known) else Vocabulary.found(pair)), ids

    def _first_other(self, columns: Sequence[Distinct]) -> list[Label]:
        """The first row's label that could be the negative one, if there is any."""
        for column in columns:
            others = [
                type(label) is type(self._positive) and label not in (self._positive, self._ignore)
                for label in column.values.tolist()
            ]
            if sum(others) == 1:
                return [column.values.tolist()[others.index(True)]]
            if any(others):
                return [column.value_at(int(column.spread(np.array(others)).argmax()))]
        return []

    def _no_room_for(self, label: Label, pair: list[Label]) -> str:
        others = [each for each in pair if each != self._positive]
        if not others:
            return (
                f"{brief(label)} and positive={brief(self._positive)} mix text with numbers; "
                "name the positive label with positive="
            )
        return (
            f"{brief(label)} is a third label, beside {brief(others[0])} and "
            f"positive={brief(self._positive)}; set positive= or ignore=, or use Multiclass"
        )

    def _count_rows(self, chunk: Chunk, blocks: Mapping[str, Block], known: Vocabulary) -> Counts:
        labels, ids = self._encode(blocks, known)
        tables = {}
        if "y_score" in chunk:
            scores = chunk.scores(self._scale)
            scores.check()
            truth = ids[0].view(np.uint8)[:, None]
            tables = self._tracking.count_cells(truth, scores, chunk.by, chunk.weights)
            if "y_pred" not in chunk:
                ids.append(scores.reach(np.array(self._threshold)).view(np.int8))
        tables[BINARY_PAIRS] = self._pair_table(chunk.by, labels, ids, chunk.weights)
        return Counts.of_chunk(chunk, labels, tables)

    def _tables_at(self, counts: Counts, matrices: Array) -> dict[Piece, Table]:
        cells = Table(TWO_BY_TWO, matrices.reshape(4, 1)).nonzero()
        return {BINARY_PAIRS: cells if len(cells) else counts[BINARY_PAIRS]}

    def _inbox_limits(self, holds: Guess, seen: Vocabulary) -> Limits | None:
        limits = self._label_limits(seen)
        if holds == "label":
            return limits if limits.high - limits.low < 2 else None
        exact_as_floats = all(abs(label) < 2**53 for label in limits[:3])
        return limits._replace(scores=limits_of(self._scale)) if exact_as_floats else None

    def _post_scores(self, y_true: Any, y_score: Any) -> bool:
        return self._post("score", y_true, y_score)

    def _admit(self, seen: Vocabulary, parts: Sequence[Counts]) -> Vocabulary:
        labels = unite_labels([seen, *(part.labels for part in parts)])
        if len(labels) > 2:
            raise InputError(
                f"Binary takes positive={brief(self._positive)} and one other label, not all of "
                f"{brief(labels.values)}; set positive= or ignore=, or use Multiclass"
            )
        return labels

    def _fault(self, counts: Counts) -> str:
        labels = counts.labels.tolist()
        if counts.labels.fixed or self._positive not in labels or self._ignore in labels:
            return "its labels contradict its settings"
        return super()._fault(counts)

    def _evidence_of(self, counts: Counts) -> Evidence:
        labels, cells = self._both(counts.labels), counts[BINARY_PAIRS]
        positive, keys = labels.tolist().index(self._positive), self._shown_ids(cells.keys, labels)
        confusion = Confusion(keys, cells.values[:, 0], 2)
        return Evidence(
            "binary",
            labels,
            counts.rows,
            counts.weighted,
            confusion,
            positive=positive,
            scored=self._scored(counts, np.arange(2)),
        )

    def _shown_ids(self, ids: Array, labels: Vocabulary) -> Array:
        positive = self._both(labels).tolist().index(self._positive)
        return np.array([1 - positive, positive, MISS])[ids]

    def _both(self, labels: Vocabulary) -> Vocabulary:
        unseen = [self._unseen_negative()] if len(labels) == 1 else []
        return Vocabulary(Vocabulary.found(labels.values, unseen).values, fixed=True)

    def _unseen_negative(self) -> Label:
        """A name for the other label until the stream shows it."""
        if isinstance(self._positive, str):
            return f"not {self._positive}"
        return next(label for label in (0, 1, -1) if label not in (self._positive, self._ignore))
