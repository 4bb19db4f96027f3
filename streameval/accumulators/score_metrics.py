"""The metric methods that need scores: curves, calibration and ranking."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, cast, overload

from streameval.accumulators.count_metrics import (
    AverageOrDefault,
    ByLabel,
    CountMetrics,
    OneValue,
    Value,
)
from streameval.analysis import curves, values
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics.curves import precision_recall_curve, roc_curve
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query, ZeroDivision
from streameval.metrics.table import METRICS
from streameval.state import settings as checks


class ScoreMetrics(CountMetrics[Value, ByLabel]):
    """Each method needs an option that keeps more about the scores, such as `curves=True`."""

    @property
    def exact(self) -> bool:
        """Whether the distinct scores still fit `max_bins`, so that curves are scikit-learn's."""
        return bool(self._ask(values.is_exact))

    @overload
    def roc_auc(
        self, average: None, labels: Any = None, max_fpr: float | None = None
    ) -> ByLabel: ...
    @overload
    def roc_auc(
        self, average: OneValue = "default", labels: Any = None, max_fpr: float | None = None
    ) -> Value: ...
    def roc_auc(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        max_fpr: float | None = None,
    ) -> Any:
        """Return the area under the ROC curve.

        With `max_fpr`, its standardised part up to that rate.

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. It needs curves=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.roc_auc()
        0.75
        """
        return self._averaged("roc_auc", average, labels, number=checks.max_fpr(max_fpr))

    @overload
    def average_precision(self, average: None, labels: Any = None) -> ByLabel: ...
    @overload
    def average_precision(self, average: OneValue = "default", labels: Any = None) -> Value: ...
    def average_precision(self, average: AverageOrDefault = "default", labels: Any = None) -> Any:
        """Return the mean of the precision at each threshold, weighted by the recall that it adds.

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. It needs curves=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> round(acc.average_precision(), 3)
        0.833
        """
        return self._averaged("average_precision", average, labels)

    def bounds(
        self,
        metric: str,
        average: AverageOrDefault = "default",
        labels: Any = None,
        max_fpr: float | None = None,
    ) -> Any:
        """Return (low, high), which contain scikit-learn's value of an area, past max_bins too.

        `metric` is "roc_auc" or "average_precision", and `average`, `labels` and `max_fpr` are as
        for that method. The average or label may be in the name instead, as in "roc_auc_macro".

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.bounds("roc_auc")
        (0.75, 0.75)
        """
        is_a_name = average == "default" and labels is None
        if is_a_name:
            query = self._ask(values.parse, metric)
        else:
            name = checks.choice("metric", metric, ("roc_auc", "average_precision"))
            query = self._query(name, average, labels)
        if query.metric.needs != "curves" or (max_fpr and query.metric.name != "roc_auc"):
            raise InputError(
                "bounds are for roc_auc and average_precision only, and max_fpr applies only to "
                "roc_auc"
            )
        return self._ask(values.bounds, query._replace(number=checks.max_fpr(max_fpr)), is_a_name)

    def roc_curve(
        self,
        label: Label | None = None,
        *,
        average: Literal["micro"] | None = None,
        drop_intermediate: bool = True,
    ) -> Any:
        """Return the ROC curve, as (false positive rates, true positive rates, thresholds).

        For Multiclass and Multilabel it is of one `label`, or with `average="micro"` of all cells.
        `drop_intermediate` leaves out points that do not change its shape.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.roc_curve()[1]
        array([0. , 0.5, 0.5, 1. , 1. ])
        """

        def curve(inputs: MetricInputs) -> tuple[Array, Array, Array]:
            return roc_curve(curves.curve_steps(inputs, label, average), drop_intermediate)

        return self._ask(values.ask_one_model, "a curve", curve)

    def precision_recall_curve(
        self,
        label: Label | None = None,
        *,
        average: Literal["micro"] | None = None,
        drop_intermediate: bool = False,
    ) -> Any:
        """Return the precision-recall curve, as (precisions, recalls, thresholds).

        For Multiclass and Multilabel it is of one `label`, or with `average="micro"` of all cells.
        `drop_intermediate` leaves out points that do not change its shape.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.precision_recall_curve()[1]
        array([1. , 1. , 0.5, 0.5, 0. ])
        """

        def curve(inputs: MetricInputs) -> tuple[Array, Array, Array]:
            return precision_recall_curve(
                curves.curve_steps(inputs, label, average), drop_intermediate
            )

        return self._ask(values.ask_one_model, "a curve", curve)

    def best_threshold(
        self, metric: MetricOrName = "f1", require: str | Gate | Sequence[str | Gate] = ()
    ) -> Any:
        """Return the threshold with the best value of a count `metric`.

        Multilabel gives one per label.

        `require` holds conditions such as "precision>=0.9". Where none meets them, it is NaN.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.best_threshold("recall", require="precision>=0.9")
        0.75
        """
        conditions = [require] if isinstance(require, str | Gate) else require or ()
        gates = [Gate.parse(condition, [metric]) for condition in conditions]
        question = partial(curves.best_threshold, metric=metric, gates=gates)
        return self._ask(values.ask_one_model, "a threshold", question)

    def log_loss(self, *, label: Label | None = None) -> Value:
        """Return the mean of -log of the probability given to the truth. It needs calibration=True.

        Multilabel gives the mean over all cells, or over one `label`'s.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> round(acc.log_loss(), 3)
        0.562
        """
        return self._calibrated("log_loss", label)

    def perplexity(self) -> Value:
        """Return e to the power of the log loss. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Multiclass(scores="logit", calibration=True)
        >>> round(acc.update([0], y_score=[[0, 0, 0, 0]]).perplexity(), 3)
        4.0
        """
        return self._value("perplexity")

    def normalized_entropy(self, *, label: Label | None = None) -> Value:
        """Return the log loss divided by that of always forecasting the labels' shares of the rows.

        A value under 1 beats that baseline. Multilabel may give one `label`'s. It needs
        calibration=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> round(acc.normalized_entropy(), 3)
        0.811
        """
        return self._calibrated("normalized_entropy", label)

    def brier(self, *, label: Label | None = None) -> Value:
        """Return the mean squared error of the probabilities.

        Multilabel may give one `label`'s. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> round(acc.brier(), 3)
        0.191
        """
        return self._calibrated("brier", label)

    def ece(self, bins: int = 15, *, label: Label | None = None) -> Value:
        """Return the expected calibration error, over even `bins`.

        For Multiclass, of the top label.

        Multilabel may give one `label`'s. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.ece(2)
        0.09375
        """
        return self._calibrated("ece", label, checks.whole("bins", bins))

    def calibration_curve(self, bins: int = 15, *, label: Label | None = None) -> Any:
        """Return (share that came true, mean probability) in each of the even `bins` that has rows.

        Multilabel may give one `label`'s. It needs calibration=True.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.calibration_curve(2)[1]
        array([0.375, 0.75 ])
        """
        question = partial(curves.calibration_curve, label=label, bins=checks.whole("bins", bins))
        return self._ask(values.ask_one_model, "a curve", question)

    def top_k_accuracy(self, k: int) -> Value:
        """Return the share of rows whose true class is among their `k` best scores.

        >>> import streameval as se
        >>> se.Multiclass(top_k=2).update([1], y_score=[[3, 2, 1]]).top_k_accuracy(2)
        1.0
        """
        return self._value("top_{}_accuracy", checks.whole("k", k))

    def precision_at_k(self, k: int) -> Value:
        """Return the mean share of a row's `k` best-scored labels that are true.

        >>> import streameval as se
        >>> acc = se.Multilabel(top_k=2).update([[1, 0, 1]], y_score=[[0.9, 0.8, 0.1]])
        >>> acc.precision_at_k(2)
        0.5
        """
        return self._value("precision_at_{}", checks.whole("k", k))

    def recall_at_k(self, k: int, zero_division: ZeroDivision = None) -> Value:
        """Return the mean share of a row's true labels that are among its `k` best-scored.

        A row with no true label counts as `zero_division`, which is 0, 1 or NaN. The default, None,
        means 0, but a group with only such rows has NaN.

        >>> import streameval as se
        >>> acc = se.Multilabel(top_k=2).update([[1, 0, 1]], y_score=[[0.9, 0.8, 0.1]])
        >>> acc.recall_at_k(2)
        0.5
        """
        query = Query(METRICS["recall_at_{}"], None, None, checks.whole("k", k), zero_division)
        return cast(Value, self._ask(values.evaluate, query))

    def lrap(self) -> Value:
        """Return the label ranking average precision. It needs ranking=True.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> round(acc.lrap(), 3)
        0.583
        """
        return self._value("lrap")

    def coverage_error(self) -> Value:
        """Return how far down its ranking a row has all its true labels. It needs ranking=True.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.coverage_error()
        3.0
        """
        return self._value("coverage_error")

    def ranking_loss(self) -> Value:
        """Return the share of true and false pairs in the wrong order. It needs ranking=True.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.ranking_loss()
        1.0
        """
        return self._value("ranking_loss")

    def mrr(self) -> Value:
        """Return the mean of 1 / the rank of the first true label. It needs ranking=True.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.mrr()
        0.5
        """
        return self._value("mrr")

    def ndcg_at_k(self, k: int) -> Value:
        """Return the normalised discounted cumulative gain in the best `k`.

        It needs ranking=True, and k in top_k.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> round(acc.ndcg_at_k(2), 3)
        0.387
        """
        return self._value("ndcg_at_{}", checks.whole("k", k))

    def map_at_k(self, k: int) -> Value:
        """Return the mean average precision in the best `k`. It needs ranking=True, and k in top_k.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.map_at_k(2)
        0.25
        """
        return self._value("map_at_{}", checks.whole("k", k))

    def hit_rate_at_k(self, k: int) -> Value:
        """Return the share of rows with a true label in their best `k`.

        It needs ranking=True, and k in top_k.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.hit_rate_at_k(2)
        1.0
        """
        return self._value("hit_rate_at_{}", checks.whole("k", k))

    def _calibrated(self, name: str, label: Label | None, bins: int | None = None) -> Value:
        return self._value(name, bins, None if label is None else [label])
