"""The questions that scores answer: curves and calibration."""

from __future__ import annotations

from typing import Any, Literal, overload
from weakref import ref

from streameval.accumulators import settings
from streameval.accumulators.questions.base import AverageOrDefault, OneValue, Questions
from streameval.counts.counts import Counts
from streameval.counts.tracking import Tracking
from streameval.errors import ApproximationWarning, InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics import curves, names
from streameval.metrics.curves import Steps
from streameval.metrics.queries import Query
from streameval.metrics.scores import WIDE, Scores
from streameval.metrics.table import METRICS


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

    @overload
    def roc_auc(self, average: None, labels: Any = None, max_fpr: float | None = None) -> Array: ...
    @overload
    def roc_auc(
        self, average: OneValue = "default", labels: Any = None, max_fpr: float | None = None
    ) -> float: ...
    def roc_auc(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        max_fpr: float | None = None,
    ) -> Any:
        """The area under the ROC curve. With `max_fpr`, its standardised part up to that rate.

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. It needs curves=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.roc_auc()
        0.75
        """
        return self._per_label("roc_auc", average, labels, number=settings.max_fpr(max_fpr))

    @overload
    def average_precision(self, average: None, labels: Any = None) -> Array: ...
    @overload
    def average_precision(self, average: OneValue = "default", labels: Any = None) -> float: ...
    def average_precision(self, average: AverageOrDefault = "default", labels: Any = None) -> Any:
        """The precision at each threshold, weighted by the recall that it adds.

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. It needs curves=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> round(acc.average_precision(), 3)
        0.833
        """
        return self._per_label("average_precision", average, labels)

    @overload
    def bounds(
        self, metric: str, average: None, labels: Any = None, max_fpr: float | None = None
    ) -> tuple[Array, Array]: ...
    @overload
    def bounds(
        self,
        metric: str,
        average: OneValue = "default",
        labels: Any = None,
        max_fpr: float | None = None,
    ) -> tuple[float, float]: ...
    def bounds(
        self,
        metric: str,
        average: AverageOrDefault = "default",
        labels: Any = None,
        max_fpr: float | None = None,
    ) -> tuple[Any, Any]:
        """(low, high), which contain scikit-learn's value of an area, past max_bins too.

        `metric` is "roc_auc" or "average_precision", and `average`, `labels` and `max_fpr` are as
        for that method. The average or label may be in the name instead, as in "roc_auc_macro".

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.bounds("roc_auc")
        (0.75, 0.75)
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
        """(false positive rates, true positive rates, thresholds).

        It is (for Multiclass and Multilabel) of one `label`, or with `average="micro"` of all
        cells. `drop_intermediate` leaves out points that do not change its shape.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.roc_curve()[1]
        array([0. , 0.5, 0.5, 1. , 1. ])
        """
        return curves.roc_curve(self._steps(label, average), drop_intermediate)

    def precision_recall_curve(
        self,
        label: Label | None = None,
        *,
        average: Literal["micro"] | None = None,
        drop_intermediate: bool = False,
    ) -> tuple[Array, Array, Array]:
        """(precisions, recalls, thresholds).

        It is (for Multiclass and Multilabel) of one `label`, or with `average="micro"` of all
        cells. `drop_intermediate` leaves out points that do not change its shape.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.precision_recall_curve()[1]
        array([1. , 1. , 0.5, 0.5, 0. ])
        """
        return curves.precision_recall_curve(self._steps(label, average), drop_intermediate)

    def log_loss(self, *, label: Label | None = None) -> float:
        """The mean of -log of the probability given to the truth. It needs calibration=True.

        Multilabel gives the mean over all cells, or over one `label`'s.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> round(acc.log_loss(), 3)
        0.562
        """
        return self._calibrated("log_loss", label)

    def perplexity(self) -> float:
        """e to the power of the log loss. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Multiclass(scores="logit", calibration=True)
        >>> round(acc.update([0], y_score=[[0, 0, 0, 0]]).perplexity(), 3)
        4.0
        """
        return self._whole("perplexity")

    def normalized_entropy(self, *, label: Label | None = None) -> float:
        """The log loss over that of always forecasting the labels' shares of the rows.

        Under 1 is better than that. Multilabel may give one `label`'s. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> round(acc.normalized_entropy(), 3)
        0.811
        """
        return self._calibrated("normalized_entropy", label)

    def brier(self, *, label: Label | None = None) -> float:
        """The mean squared error of the probabilities.

        Multilabel may give one `label`'s. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> round(acc.brier(), 3)
        0.191
        """
        return self._calibrated("brier", label)

    def ece(self, bins: int = 15, *, label: Label | None = None) -> float:
        """The expected calibration error, over even `bins`. For Multiclass, of the top label.

        Multilabel may give one `label`'s. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.ece(2)
        0.09375
        """
        return self._calibrated("ece", label, settings.whole("bins", bins))

    def calibration_curve(
        self, bins: int = 15, *, label: Label | None = None
    ) -> tuple[Array, Array]:
        """(share that came true, mean probability) in each of the even `bins` that has rows.

        Multilabel may give one `label`'s. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.calibration_curve(2)[1]
        array([0.375, 0.75 ])
        """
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
