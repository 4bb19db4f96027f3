"""One true class per row, out of many."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, cast

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.classifier import Classifier
from streameval.accumulators.questions.negatives import NegativeQuestions
from streameval.accumulators.questions.ranking import RankingQuestions
from streameval.accumulators.questions.scores import ScoreQuestions
from streameval.accumulators.questions.single_label import (
    SingleLabelQuestions,
    confusion_of,
    read_matrix,
)
from streameval.counts.counts import Counts
from streameval.counts.tally import PAIRS
from streameval.inputs.scores import Scale
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.evidence import Evidence
from streameval.tasks.single_label import SingleLabelTask


class Multiclass(
    SingleLabelQuestions,
    RankingQuestions,
    ScoreQuestions,
    NegativeQuestions,
    Classifier,
    kind="Multiclass",
):
    """Evaluates a classifier that gives each row one of many classes.

    `labels` is a count, or the labels in the order of the score columns, or None to find them in
    the stream. With a mapping from ids to names, rows may give either. Rows whose true label is
    `ignore` are dropped. `scores` says what `y_score` holds: a column per class, or with
    "confidence" only the probability of `y_pred`. `curves` keeps ROC and precision-recall curves,
    which are exact up to `max_bins` distinct scores, and which take only probabilities unless
    `scores` is given. `calibration` keeps log loss, the Brier score and calibration. `top_k` is one
    k or several, and `ranking` keeps MRR, NDCG and the like. With `unknown="miss"`, a prediction
    that is missing or none of `labels` counts as wrong.

    >>> import streameval as se
    >>> se.Multiclass().update(["cat", "dog"], ["cat", "cat"]).accuracy()
    0.5
    """

    _headline = ("accuracy", "f1_macro")
    _task_name = "multiclass"

    def __init__(
        self,
        labels: Any = None,
        *,
        ignore: Any = None,
        top_k: int | Sequence[int] = (),
        scores: Scale | None = None,
        curves: bool = False,
        calibration: bool = False,
        max_bins: int | None = 4_096,
        ranking: bool = False,
        unknown: Literal["error", "miss"] = "error",
    ) -> None:
        vocabulary = settings.labels(labels)
        self._ignore = settings.ignore(ignore)
        if vocabulary.is_id(self._ignore):
            self._ignore = vocabulary.values[cast(int, self._ignore)]
        scale = "raw" if scores is None else settings.scale(scores, "confidence")
        self._tracking, tracked = settings.tracking(
            "multiclass", scale, curves, calibration, max_bins, top_k, ranking
        )
        if scores is None and self._tracking.sketch:
            # Only curves compare scores across rows, where logits and raw scores differ.
            self._tracking = self._tracking._replace(is_scale_unstated=True)
        self._hints = settings.hints(vocabulary, self._tracking)
        chosen = {
            "labels": vocabulary.describe() or None,
            "ignore": self._ignore,
            **tracked,
            **settings.unknown(unknown, vocabulary.fixed, "labels="),
        }
        task = SingleLabelTask(vocabulary, self._ignore, self._tracking, "unknown" in chosen)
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

        `labels` names its rows, which `rows` says are "true" or "predicted" labels.

        >>> import streameval as se
        >>> se.Multiclass.from_confusion_matrix([[5, 1], [1, 3]], ["a", "b"]).accuracy()
        0.8
        """
        cells, names = read_matrix(matrix, labels, rows)
        return cls(labels if names.accepts_ids else names.values, **options)._holding_matrix(
            cells, names
        )

    def top_k_accuracy(self, k: int) -> float:
        """The share of rows whose true class is among their `k` best scores.

        >>> import streameval as se
        >>> se.Multiclass(top_k=2).update([1], y_score=[[3, 2, 1]]).top_k_accuracy(2)
        1.0
        """
        return self._whole("top_{}_accuracy", settings.whole("k", k))

    @classmethod
    def _from_settings(cls, saved: Mapping[str, Any], hints: Mapping[str, Any] = {}) -> Self:
        return cls(**settings.arguments(saved, hints))

    def _fault(self, counts: Counts) -> str:
        hidden = self._hidden_id(counts.labels)
        if hidden is not None and (counts[PAIRS.name].keys[:, -2:] == hidden).any():
            return "it counts the ignored label"
        return counts.miscount(PAIRS.name)

    def _evidence_of(self, counts: Counts) -> Evidence:
        labels, ids = self._shown(counts.labels)
        confusion = confusion_of(counts, labels, ids)
        scores, misses = self._scores_of(counts, ids), "unknown" in self._settings
        return Evidence("multiclass", labels, counts, confusion, scores, None, misses)

    def _shown(self, labels: Vocabulary) -> tuple[Vocabulary, Array | None]:
        if self._ignore is None or (hidden := self._hidden_id(labels)) is None:
            return labels, None
        ids = np.flatnonzero(np.arange(len(labels)) != hidden)
        return Vocabulary(labels.values[ids], labels.fixed), ids

    def _hidden_id(self, labels: Vocabulary) -> int | None:
        """An ignored label may have a score column, and so an id, but it is no label of ours."""
        return found if (found := labels.id_of(self._ignore)) >= 0 else None


def is_scale_unstated(accumulator: Multiclass) -> bool:
    """Return whether it keeps curves without having been told what its scores are."""
    return accumulator._tracking.is_scale_unstated
