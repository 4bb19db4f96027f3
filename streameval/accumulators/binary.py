"""One positive label against one other."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.classifier import Classifier
from streameval.accumulators.questions.negatives import NegativeQuestions
from streameval.accumulators.questions.scores import ScoreQuestions
from streameval.accumulators.questions.single_label import (
    SingleLabelQuestions,
    confusion_of,
    read_matrix,
)
from streameval.accumulators.questions.thresholds import ThresholdQuestions
from streameval.counts.counts import Counts
from streameval.counts.table import Table
from streameval.counts.tally import PAIRS
from streameval.errors import InputError, brief
from streameval.inputs.scores import Scale
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Ignore, Label, Vocabulary, named_label
from streameval.metrics.confusion import TWO_BY_TWO
from streameval.metrics.evidence import Evidence
from streameval.tasks.single_label import BinaryTask


class Binary(
    SingleLabelQuestions,
    ThresholdQuestions[float],
    ScoreQuestions,
    NegativeQuestions,
    Classifier,
    kind="Binary",
):
    """Evaluates a classifier that says whether each row is `positive`.

    The other label is `negative`, or the first other one in the stream. Rows whose true label is
    `ignore` are dropped. Without `y_pred`, a row is predicted positive when its score is at least
    `threshold`: by default 0.5 if `scores` is "probability", and otherwise 0. `curves` keeps ROC
    and precision-recall curves, which are exact up to `max_bins` distinct scores. `calibration`
    keeps log loss, the Brier score and calibration. With `unknown="miss"`, a prediction that is
    missing or neither label counts as wrong.

    >>> import streameval as se
    >>> acc = se.Binary("spam").update(["spam", "ham", "spam"], y_score=[0.9, 0.2, 0.4])
    >>> acc.recall(), acc.roc_auc()
    (0.5, 1.0)
    """

    _headline = ("precision", "recall", "f1")
    _task_name = "binary"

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
        unknown: Literal["error", "miss"] = "error",
    ) -> None:
        self._positive = named_label("positive", positive)
        negative = None if negative is None else named_label("negative", negative)
        self._ignore = settings.ignore(ignore)
        scale = settings.scale(scores)
        self._threshold = settings.threshold(threshold, scale)
        named = [self._positive] if negative is None else [self._positive, negative]
        if negative == self._positive or self._ignore in named or len(set(map(type, named))) > 1:
            raise InputError(
                "positive, negative and ignore must differ, and the two labels be of one kind; "
                f"they are {brief(positive)}, {brief(negative)} and {brief(ignore)}"
            )
        self._tracking, tracked = settings.tracking("binary", scale, curves, calibration, max_bins)
        chosen = {
            "positive": self._positive,
            "negative": negative,
            "ignore": self._ignore,
            "threshold": self._threshold,
            **tracked,
            **settings.unknown(unknown, negative is not None, "positive= and negative="),
        }
        task = BinaryTask(
            self._positive,
            negative,
            self._ignore,
            self._tracking,
            self._threshold,
            "unknown" in chosen,
        )
        super().__init__(chosen, task)

    @classmethod
    def from_confusion_matrix(
        cls,
        matrix: Any,
        labels: Any = None,
        rows: Literal["true", "predicted"] = "true",
        **options: Any,
    ) -> Self:
        """An accumulator that holds the counts in `matrix`. `options` go to the constructor.

        `labels` names its two rows, which `rows` says are "true" or "predicted" labels. Unless 1 is
        among them, pass positive= too.

        >>> import streameval as se
        >>> se.Binary.from_confusion_matrix([[5, 1], [1, 3]]).recall()
        0.75
        """
        cells, names = read_matrix(matrix, labels, rows)
        blank = cls(**options)
        if len(names) != 2 or blank._positive not in names.tolist():
            raise InputError(
                f"Binary needs two labels, one of them positive={brief(blank._positive)}, "
                f"and these are {names}; say which is positive with positive="
            )
        return blank._holding_matrix(cells, names)

    def _tables_at(self, counts: Counts, matrices: Array) -> dict[str, Table]:
        pairs = Table(TWO_BY_TWO, matrices.reshape(4, 1)).nonzero()
        return {PAIRS.name: pairs} if len(pairs) else {}

    def _fault(self, counts: Counts) -> str:
        labels = counts.labels.tolist()
        if counts.labels.fixed or self._positive not in labels or self._ignore in labels:
            return "its labels contradict its settings"
        return counts.miscount(PAIRS.name)

    def _evidence_of(self, counts: Counts) -> Evidence:
        labels, ids = self._shown(counts.labels)
        confusion, positive = confusion_of(counts, labels, ids), int(ids is None)
        scores, misses = self._scores_of(counts), "unknown" in self._settings
        return Evidence("binary", labels, counts, confusion, scores, positive, misses)

    def _shown(self, labels: Vocabulary) -> tuple[Vocabulary, Array | None]:
        return _both(self._positive, self._ignore, *labels.values.tolist())


@lru_cache(maxsize=64)
def _both(positive: Label, ignore: Ignore, *met: Label) -> tuple[Vocabulary, Array | None]:
    """The other label has a name even before the stream shows it."""
    unseen: Label = f"not {positive}"
    if not isinstance(positive, str):
        unseen = next(label for label in (0, 1, -1) if label not in (positive, ignore))
    both = Vocabulary.found(met if met[1:] else [positive, unseen]).values
    return Vocabulary(both, fixed=True), None if both[1] == positive else np.array([1, 0])
