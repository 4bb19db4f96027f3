"""The questions that scores answer: curves and calibration."""

from __future__ import annotations

from typing import Any, Literal
from weakref import ref

from streameval.accumulators import settings
from streameval.accumulators.questions.base import AverageOrDefault, Questions
from streameval.counts.counts import Counts
from streameval.counts.tracking import Tracking
from streameval.errors import ApproximationWarning, InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics import curves, names
from streameval.metrics.curves import Steps
from streameval.metrics.names import METRICS, Query
from streameval.metrics.scores import WIDE, Scores


class ScoreQuestions(Questions):
    """`curves`, `calibration` and `top_k` choose what is kept about `y_score`."""

    _settings: dict[str, Any]
    _tracking: Tracking
    _warned: ref[ScoreQuestions] | None = None
    """Itself once it has warned, so that its copies have not."""

    @property
    def exact(self) -> bool:
        """Whether the distinct scores still fit `max_bins`, so that curves are scikit-learn's."""
        with self._ledger.lock:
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
        with self._ledger.lock:
            evidence = self._evidence()
            if by_name := average == "default" and labels is None:
                query = names.parse(metric, evidence)
            else:
                name = settings.choice("metric", metric, ("roc_auc", "average_precision"))
                query = Query(METRICS[name], self._average(name, average), labels)
            if query.metric.needs != "curves" or (max_fpr and query.metric.name != "roc_auc"):
                raise InputError(
                    "bounds are for roc_auc, which takes max_fpr, and average_precision"
                )
            ends = (
                query._replace(number=settings.max_fpr(max_fpr), end=end) for end in ("low", "high")
            )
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
        with self._ledger.lock:
            evidence = self._evidence()
            evidence.scores.require("calibration", "calibration_curve")
            ids = None if label is None else evidence.ids([label])
            return evidence.scores.reliability(ids, settings.whole("bins", bins))[:2]

    def _calibrated(self, name: str, label: Label | None, bins: int | None = None) -> float:
        return self._whole(name, bins, None if label is None else [label])

    def _steps(self, label: Label | None, average: str | None) -> Steps:
        with self._ledger.lock:
            evidence = self._evidence()
            evidence.scores.require("curves", "a curve")
            settings.choice("average", average, (None, "micro"))
            if evidence.task != "binary" and (label is None) != (average == "micro"):
                raise InputError('a curve needs either a label or average="micro"')
            return evidence.steps(None if label is None else evidence.ids([label]))

    def _scores_of(self, counts: Counts, columns: Array | None = None) -> Scores:
        return Scores(counts, self._tracking, columns, self._warn_of_wide_bounds)

    def _warn_of_wide_bounds(self) -> None:
        if self._warned is None or self._warned() is not self:
            self._warned = ref(self)
            ApproximationWarning.issue(
                f"the scores outgrew max_bins={self._settings['max_bins']}, and a curve's area is "
                f"uncertain by more than {WIDE}; see bounds(), and raise max_bins or set it to None"
            )
