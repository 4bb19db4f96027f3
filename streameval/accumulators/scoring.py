"""The questions that scores answer: curves, calibration, and the choice of a threshold."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.classifier import AverageOrDefault, RowClassifier
from streameval.counts.counts import Counts
from streameval.counts.pieces import Piece
from streameval.counts.table import Table
from streameval.counts.tracking import Tracking
from streameval.errors import ApproximationWarning, InputError, brief
from streameval.inputs.blocks import Array
from streameval.inputs.scores import Scale
from streameval.inputs.vocabulary import Label
from streameval.metrics import curves, names, thresholds
from streameval.metrics.curves import Steps
from streameval.metrics.evidence import Evidence
from streameval.metrics.gates import Gate
from streameval.metrics.names import METRICS, Query
from streameval.metrics.scored import WIDE, Scored


class ScoreClassifier(RowClassifier):
    """`curves`, `calibration` and `top_k` choose what is kept about `y_score`."""

    _scale: Scale
    _tracking: Tracking

    @property
    def exact(self) -> bool:
        """Whether the distinct scores still fit `max_bins`, so that curves are scikit-learn's."""
        return self._evidence().scores.exact

    def roc_auc(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        max_fpr: float | None = None,
    ) -> Any:
        """The area under the ROC curve. With `max_fpr`, its standardised part up to that rate."""
        return self._per_label("roc_auc", average, labels, number=settings.max_fpr(max_fpr))

    def average_precision(self, average: AverageOrDefault = "default", labels: Any = None) -> Any:
        return self._per_label("average_precision", average, labels)

    def bounds(
        self,
        metric: str,
        average: AverageOrDefault = "default",
        labels: Any = None,
        max_fpr: float | None = None,
    ) -> tuple[Any, Any]:
        """(low, high), which contain scikit-learn's value of "roc_auc" or "average_precision".

        The average or label may be in the name, as in "roc_auc_macro".
        """
        evidence = self._evidence()
        by_name = average == "default" and labels is None
        if by_name:
            query = names.parse(metric, evidence)
        else:
            name = settings.choice("metric", metric, ("roc_auc", "average_precision"))
            query = self._query(evidence, name, average, labels)
        if query.metric.needs != "curves" or (max_fpr and query.metric.name != "roc_auc"):
            raise InputError("bounds are for roc_auc, which takes max_fpr, and average_precision")
        query = replace(query, number=settings.max_fpr(max_fpr))
        ends = (replace(query, end=end) for end in ("low", "high"))
        low, high = (names.value(end, evidence) if by_name else end(evidence) for end in ends)
        return (low, high) if low.ndim else (float(low), float(high))

    def roc_curve(
        self,
        label: Label | None = None,
        *,
        average: Literal["micro"] | None = None,
        drop_intermediate: bool = True,
    ) -> tuple[Array, Array, Array]:
        """(false positive rates, true positive rates, thresholds), of one label or of all cells."""
        return curves.roc_curve(self._steps(label, average), drop_intermediate)

    def precision_recall_curve(
        self,
        label: Label | None = None,
        *,
        average: Literal["micro"] | None = None,
        drop_intermediate: bool = False,
    ) -> tuple[Array, Array, Array]:
        """(precisions, recalls, thresholds), of one label or of all cells."""
        return curves.precision_recall_curve(self._steps(label, average), drop_intermediate)

    def log_loss(self, *, label: Label | None = None) -> float:
        """Multilabel gives the mean over all cells, or over one `label`'s."""
        return self._calibrated("log_loss", label)

    def brier(self, *, label: Label | None = None) -> float:
        """The mean squared error of the probabilities."""
        return self._calibrated("brier", label)

    def ece(self, bins: int = 15, *, label: Label | None = None) -> float:
        """The expected calibration error, over even bins. For Multiclass, of the top label."""
        return self._calibrated("ece", label, settings.whole("bins", bins))

    def calibration_curve(
        self, bins: int = 15, *, label: Label | None = None
    ) -> tuple[Array, Array]:
        """(share that came true, mean probability) in each even bin that has rows."""
        evidence = self._evidence()
        evidence.scores.require("calibration", "calibration_curve")
        ids = None if label is None else evidence.ids([label])
        return evidence.scores.reliability(ids, settings.whole("bins", bins))[:2]

    def _calibrated(self, name: str, label: Label | None, bins: int | None = None) -> float:
        query = Query(METRICS[name], labels=None if label is None else [label], number=bins)
        return float(query(self._evidence()))

    def _steps(self, label: Label | None, average: str | None) -> Steps:
        evidence = self._evidence()
        evidence.scores.require("curves", "a curve")
        settings.choice("average", average, (None, "micro"))
        if evidence.task == "binary":
            return evidence.steps(None if label is None else evidence.ids([label]))
        if (label is None) != (average == "micro"):
            raise InputError('a curve needs either a label or average="micro"')
        return evidence.steps(np.arange(len(evidence.labels)) if average else evidence.ids([label]))

    def _start(self) -> None:
        super()._start()
        self._has_warned = False

    def _scored(self, counts: Counts, columns: Array) -> Scored:
        return Scored(counts, self._tracking, columns, self._warn_of_wide_bounds)

    def _warn_of_wide_bounds(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            ApproximationWarning.issue(
                f"the scores outgrew max_bins={self._settings['max_bins']}, and a curve's area is "
                f"uncertain by more than {WIDE}; see bounds(), and raise max_bins or set it to None"
            )


class Thresholded(ScoreClassifier):
    """Where a score predicts its label by reaching a threshold, that can be chosen afterwards."""

    _threshold: Any

    @abstractmethod
    def _tables_at(self, counts: Counts, matrices: Array) -> dict[Piece, Table]:
        """The tables of predictions, from each label's TN, FP, FN and TP."""

    @property
    def threshold(self) -> Any:
        """The least score that predicts a label. Multilabel may have a list, with one for each."""
        return list(self._threshold) if isinstance(self._threshold, list) else self._threshold

    def at_threshold(self, threshold: Any) -> Self:
        """A new accumulator of the same rows, predicted at `threshold`.

        If that falls inside a bin, the bin's nearer edge is used, with a warning. The result's
        `threshold` is always the one really used.
        """
        counts = self._counts()
        evidence = self._evidence_of(counts)
        moved = self._with_settings(threshold=threshold)
        sketches = self._each_label(evidence)
        if not counts.tables:
            return moved
        asked = moved._threshold
        if isinstance(asked, list) and len(asked) != len(sketches):
            raise InputError(f"threshold has {len(asked)} values for {len(sketches)} labels")
        wanted = np.broadcast_to(asked, len(sketches)).tolist()
        used, reached = zip(*map(Steps.snapped, sketches, wanted), strict=True)
        if list(used) != wanted:
            edges = used[0] if evidence.task == "binary" else list(used)
            moved = self._with_settings(threshold=edges)
            ApproximationWarning.issue(
                f"threshold {brief(asked)} falls inside a bin, so {brief(edges)} was used; "
                "raise max_bins for a closer one"
            )
        matrices = [
            thresholds.matrices(steps.fp[n], steps.tp[n], steps)
            for steps, n in zip(sketches, reached, strict=True)
        ]
        tables = {**counts.tables, **self._tables_at(counts, np.stack(matrices))}
        return moved._holding(Counts.of(counts.labels, (), tables))

    def best_threshold(self, metric: str = "f1", require: str | Sequence[str] = ()) -> Any:
        """The threshold with the best value of a count metric. Multilabel gives one per label.

        `require` holds conditions such as "precision>=0.9". Where none meets them, it is NaN.
        """
        texts = [require] if isinstance(require, str) else require or ()
        gates, evidence = list(map(Gate.parse, texts)), self._evidence()
        found = [
            thresholds.best(each, evidence, metric, gates) for each in self._each_label(evidence)
        ]
        if any(doubtful for _, doubtful in found):
            ApproximationWarning.issue("a better threshold may lie inside a bin; raise max_bins")
        return found[0][0] if evidence.task == "binary" else np.array([each for each, _ in found])

    def _each_label(self, evidence: Evidence) -> list[Steps]:
        evidence.scores.require("curves", "another threshold")
        if evidence.task == "binary":
            return [evidence.steps(None)]
        return [evidence.steps(np.array([label])) for label in range(len(evidence.labels))]
