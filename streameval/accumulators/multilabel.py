"""Any number of true labels per row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.classifier import Classifier
from streameval.accumulators.questions.negatives import NegativeQuestions, normalized
from streameval.accumulators.questions.ranking import RankingQuestions
from streameval.accumulators.questions.scores import ScoreQuestions
from streameval.accumulators.questions.thresholds import ThresholdQuestions
from streameval.counts.counts import Counts
from streameval.counts.label_sets import OUTCOMES, OVERLAPS, UNKNOWN_SIZE
from streameval.counts.table import Table
from streameval.errors import InputError
from streameval.inputs.scores import Scale
from streameval.inputs.values import Array
from streameval.metrics.evidence import Evidence
from streameval.metrics.label_sets import LabelSets
from streameval.tasks.multilabel import MultilabelTask


class Multilabel(
    ThresholdQuestions[Array],
    RankingQuestions,
    ScoreQuestions,
    NegativeQuestions,
    Classifier,
    kind="Multilabel",
):
    """Evaluates a classifier that gives each row any number of labels.

    `labels` is a count, or the labels in the order of the columns, or None to find them in the
    stream. With a mapping from ids to names, rows may list either. True cells equal to `ignore` are
    dropped. Without `y_pred`, a label is predicted when its score is at least `threshold`, which is
    one number or one per label: by default 0.5 if `scores` is "probability", and otherwise 0.
    `curves` keeps ROC and precision-recall curves, which are exact up to `max_bins` distinct
    scores. `calibration` keeps log loss, the Brier score and calibration. `top_k` is one k or
    several, and `ranking` keeps MRR, NDCG and the like.

    >>> import streameval as se
    >>> acc = se.Multilabel().update([{"a", "b"}, {"b"}], [{"a"}, {"b"}])
    >>> acc.precision("micro")
    1.0
    """

    _headline = ("f1_micro", "f1_macro")
    _task_name = "multilabel"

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
        ranking: bool = False,
    ) -> None:
        ignore = settings.ignore(ignore)
        scale = settings.scale(scores)
        vocabulary = settings.labels(labels)
        self._threshold = settings.thresholds(threshold, scale, vocabulary)
        per_label = len(self._threshold) if isinstance(self._threshold, list) else None
        if labels is None:
            vocabulary = settings.labels(per_label)
        if per_label not in (None, len(vocabulary)):
            raise InputError(f"threshold has {per_label} values for {len(vocabulary)} labels")
        self._tracking, tracked = settings.tracking(
            "multilabel", scale, curves, calibration, max_bins, top_k, ranking
        )
        self._hints = settings.hints(vocabulary, self._tracking)
        chosen = {
            "labels": vocabulary.describe() or None,
            "ignore": ignore,
            "threshold": self._threshold,
            **tracked,
        }
        super().__init__(
            chosen, MultilabelTask(vocabulary, ignore, self._tracking, self._threshold)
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
        `y_true` holds the true labels, and `sample_weight` a weight for each row. Predictions are
        in `y_pred`, or come from `y_score`.

        >>> import streameval as se
        >>> se.Multilabel().update([[1, 0], [1, 1]], y_score=[[0.9, 0.2], [0.3, 0.8]]).rows
        2
        """
        return super().update(
            y_true, y_pred, y_score, sample_weight, mask, ids, flatten, class_axis
        )

    def subset_accuracy(self) -> float:
        """The share of rows with every label right.

        >>> import streameval as se
        >>> acc = se.Multilabel().update([{"a", "b"}, {"b"}], [{"a"}, {"b"}])
        >>> acc.subset_accuracy()
        0.5
        """
        return self._whole("subset_accuracy")

    def hamming_loss(self) -> float:
        """The share of cells that are wrong.

        >>> import streameval as se
        >>> acc = se.Multilabel().update([{"a", "b"}, {"b"}], [{"a"}, {"b"}])
        >>> acc.hamming_loss()
        0.25
        """
        return self._whole("hamming_loss")

    def precision_at_k(self, k: int) -> float:
        """The mean share of a row's `k` best-scored labels that are true.

        >>> import streameval as se
        >>> acc = se.Multilabel(top_k=2).update([[1, 0, 1]], y_score=[[0.9, 0.8, 0.1]])
        >>> acc.precision_at_k(2)
        0.5
        """
        return self._whole("precision_at_{}", settings.whole("k", k))

    def recall_at_k(self, k: int, zero_division: float = 0.0) -> float:
        """The mean share of a row's true labels that are among its `k` best-scored.

        A row with no true label counts as `zero_division`.

        >>> import streameval as se
        >>> acc = se.Multilabel(top_k=2).update([[1, 0, 1]], y_score=[[0.9, 0.8, 0.1]])
        >>> acc.recall_at_k(2)
        0.5
        """
        name = f"recall_at_{settings.whole('k', k)}"
        return self.compute(name, zero_division=zero_division)[name]

    def confusion_matrix(
        self, labels: Any = None, normalize: Literal["true", "pred", "all"] | None = None
    ) -> Array:
        """For each label, [[TN, FP], [FN, TP]].

        `labels` chooses some. `normalize` gives shares of each "true" side, of each "pred" side, or
        of "all" rows.

        >>> import streameval as se
        >>> acc = se.Multilabel().update([{"a", "b"}, {"b"}], [{"a"}, {"b"}])
        >>> acc.confusion_matrix(["b"]).tolist()
        [[[0, 0], [1, 1]]]
        """
        with self._ledger.lock:
            evidence = self._evidence()
        t = evidence.outcomes if labels is None else evidence.outcomes_of(evidence.ids(labels))
        return normalized(np.stack([t.tn, t.fp, t.fn, t.tp], axis=1).reshape(-1, 2, 2), normalize)

    @classmethod
    def _from_settings(cls, saved: Mapping[str, Any], hints: Mapping[str, Any] = {}) -> Self:
        return cls(**settings.arguments(saved, hints))

    def _tables_at(self, counts: Counts, matrices: Array) -> dict[str, Table]:
        old, rows = counts[OUTCOMES.name], counts[OVERLAPS.name].values
        outcomes = matrices.astype(rows.dtype)
        outcomes[:, 0] = 0  # In place of true negatives go the ignored cells, which stay the same.
        outcomes[old.keys[:, 0], 0] = old.values[:, 0]
        return {
            OUTCOMES.name: Table(np.arange(len(outcomes))[:, None], outcomes),
            OVERLAPS.name: Table(np.full((1, 3), UNKNOWN_SIZE), rows.sum(keepdims=True)),
        }

    def _fault(self, counts: Counts) -> str:
        rows, cells = counts[OVERLAPS.name], counts[OUTCOMES.name]
        total = rows.values.sum()
        per_label = np.bincount(cells.keys[:, -1], cells.values.sum(axis=1, dtype=np.float64))
        if (
            per_label.max(initial=0) > total * (1 + 1e-9)
            or (rows.keys[:, -3:] > len(counts.labels)).any()
        ):
            return "it counts more labels than its rows can hold"
        return counts.miscount(OVERLAPS.name)

    def _evidence_of(self, counts: Counts) -> Evidence:
        sets, scores = LabelSets.of(counts), self._scores_of(counts)
        return Evidence("multilabel", counts.labels, counts, sets, scores)
