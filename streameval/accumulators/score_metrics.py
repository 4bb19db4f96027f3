"""The metric methods that need scores: curves, calibration and ranking."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, cast, overload

from streameval.accumulators.count_metrics import (
    AverageOrDefault,
    ByLabel,
    OneValue,
    Value,
)
from streameval.accumulators.gains_metrics import GainsMetrics
from streameval.accumulators.recalibration import Recalibration
from streameval.analysis import curves, values
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics import point_names
from streameval.metrics.calibration import Norm, Strategy
from streameval.metrics.calibration_table import ERROR_NAMES
from streameval.metrics.curves import precision_recall_curve, roc_curve
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query, ZeroDivision
from streameval.metrics.table import METRICS
from streameval.state import settings as checks


class ScoreMetrics(GainsMetrics[Value, ByLabel], Recalibration[Value, ByLabel]):
    """The metrics that need scores, such as curves, calibration and ranking.

    Each needs `y_score` in `update`, and a constructor option such as `curves=True`. With groups,
    each method returns a dict by key.
    """

    @property
    def exact(self) -> bool:
        """Whether the distinct scores still fit in `max_bins`, so that curves are exact."""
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

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.
            max_fpr: A false positive rate up to which to take the ROC area, standardized as in
                scikit-learn. By default the whole area is taken.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or `average` is missing
                or does not suit the task.

        Example:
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
        """Return the average precision, which summarizes the precision-recall curve.

        It is the mean of the precision at each threshold, weighted by the recall that the threshold
        adds.

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or `average` is missing
                or does not suit the task.

        Example:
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
        """Return limits that contain the exact metric of a curve, even when scores share bins.

        These limits concern only the binning of scores. For sampling error, use `interval`.

        Args:
            metric: A metric of curves, such as "roc_auc", "average_precision", "ece_quantile", "ks"
                or "recall_at_fpr_0.01". The name may include the average or a label, as in
                "roc_auc_macro". It may also be "roc_auc_ovo" or "hinge_loss".
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.
            max_fpr: A false positive rate up to which to take the ROC area, standardized as in
                scikit-learn. By default the whole area is taken.

        Returns:
            The pair (low, high), which contains the value that `max_bins=None` would give.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or `metric` is not one of
                these.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.bounds("roc_auc")
            (0.75, 0.75)
        """
        is_a_name = average == "default" and labels is None
        point = point_names.look_up(metric) if isinstance(metric, str) else None
        if is_a_name:
            query = self._parse(values.parse, metric)
        elif point is not None:
            query = self._query("roc_auc", average, labels)._replace(metric=point)
        else:
            of_curves = tuple(name for name in METRICS if METRICS[name].needs == "curves")
            name = checks.choice("metric", metric, of_curves)
            query = self._query(name, average, labels)
        if query.metric.needs != "curves" or (max_fpr and query.metric.name != "roc_auc"):
            raise InputError(
                "bounds are for the metrics of curves, such as roc_auc, average_precision and "
                "recall_at_fpr_0.01, and max_fpr applies only to roc_auc"
            )
        return self._ask(values.bounds, query._replace(number=checks.max_fpr(max_fpr)), is_a_name)

    def roc_curve(
        self,
        label: Label | None = None,
        *,
        average: Literal["micro"] | None = None,
        drop_intermediate: bool = True,
    ) -> Any:
        """Return the points of the ROC curve.

        Args:
            label: The label to set against all others. `Multiclass` and `Multilabel` need this or
                `average`.
            average: "micro" to pool all labels into one curve. By default the curve is of one
                label.
            drop_intermediate: Whether to leave out points that do not change the curve's shape.

        Returns:
            Three arrays, (false positive rates, true positive rates, thresholds), as in
            scikit-learn.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or no label was chosen
                where one is needed.

        Example:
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
        """Return the points of the precision-recall curve.

        Args:
            label: The label to set against all others. `Multiclass` and `Multilabel` need this or
                `average`.
            average: "micro" to pool all labels into one curve. By default the curve is of one
                label.
            drop_intermediate: Whether to leave out points that do not change the curve's shape.

        Returns:
            Three arrays, (precisions, recalls, thresholds), as in scikit-learn.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or no label was chosen
                where one is needed.

        Example:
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
        """Find the score threshold that gives the best value of a metric.

        Args:
            metric: The name of a metric of predicted labels, such as "f1" or "recall", or a
                `Metric`. For `Multilabel`, an average such as "f1_macro" asks for one threshold
                that all labels share.
            require: One or more conditions that the threshold must meet, such as "precision>=0.9".
                By default there is none.

        Returns:
            The threshold, or NaN if none meets the conditions. `Multilabel` gives one for each
            label, unless they share one. Pass it to `at_threshold` to see the other metrics there.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or the task or metric has
                no threshold.

        Example:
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
        """Return the log loss, the mean of -log of the probability given to the true label.

        Args:
            label: For `Multilabel`, the one label to evaluate. By default all labels are pooled.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `calibration=True`, or its scores cannot
                be read as probabilities.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> round(acc.log_loss(), 3)
            0.562
        """
        return self._calibrated("log_loss", label)

    def perplexity(self) -> Value:
        """Return the perplexity, which is e to the power of the log loss.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `calibration=True`, or its scores cannot
                be read as probabilities.

        Example:
            >>> import streameval as se
            >>> acc = se.Multiclass(scores="logit", calibration=True)
            >>> round(acc.update([0], y_score=[[0, 0, 0, 0]]).perplexity(), 3)
            4.0
        """
        return self._value("perplexity")

    def normalized_entropy(self, *, label: Label | None = None) -> Value:
        """Return the log loss divided by that of always predicting each label's share of rows.

        A value under 1 beats that baseline.

        Args:
            label: For `Multilabel`, the one label to evaluate. By default all labels are pooled.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `calibration=True`, or its scores cannot
                be read as probabilities.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> round(acc.normalized_entropy(), 3)
            0.811
        """
        return self._calibrated("normalized_entropy", label)

    def brier(self, *, label: Label | None = None) -> Value:
        """Return the Brier score, the mean squared error of the probabilities.

        Args:
            label: For `Multilabel`, the one label to evaluate. By default all labels are pooled.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `calibration=True`, or its scores cannot
                be read as probabilities.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> round(acc.brier(), 3)
            0.191
        """
        return self._calibrated("brier", label)

    def ece(
        self,
        bins: int = 15,
        *,
        label: Label | None = None,
        average: Literal["macro"] | None = None,
        strategy: Strategy = "uniform",
        norm: Norm = "l1",
    ) -> Value:
        """Return the expected calibration error.

        It is the gap between predicted probability and observed frequency, averaged over bins by
        their rows. For `Multiclass` it is that of the top label, unless `label` or `average` is
        given. Those two, and bins of equal mass, need `curves=True`.

        Args:
            bins: The number of bins of probability, at most 600. For bins of equal width it must
                divide 600, as 10, 15 and 20 do.
            label: The one label to set against all others. By default `Multilabel` pools them all.
            average: "macro" for the mean of the labels' own errors. It is for `Multiclass`, and for
                `Multilabel` with bins of equal mass.
            strategy: "uniform" for bins of equal width, or "quantile" for bins of equal mass.
            norm: "l1" for the mean gap, "l2" for its root mean square, or "max" for the largest.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without the option that is needed, or its scores
                cannot be read as probabilities.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.ece(2)
            0.09375
        """
        name = ERROR_NAMES[checks.choice("norm", norm, tuple(ERROR_NAMES))]
        if checks.choice("strategy", strategy, ("uniform", "quantile")) == "quantile":
            name += "_quantile"
        if checks.choice("average", average, (None, "macro")):
            if label is not None:
                raise InputError("give either a label or an average, not both")
            name += "_macro"
        query = self._parse(curves.calibration_query, name, label, checks.whole("bins", bins))
        return cast(Value, self._ask(values.evaluate_one_number, query))

    def calibration_curve(
        self, bins: int = 15, *, label: Label | None = None, strategy: Strategy = "uniform"
    ) -> Any:
        """Return the points of the calibration curve, also called a reliability diagram.

        Args:
            bins: The number of bins of probability, at most 600. For bins of equal width it must
                divide 600, as 10, 15 and 20 do.
            label: The one label to set against all others, for which `Multiclass` needs
                `curves=True`. By default `Multilabel` pools its labels, and `Multiclass` takes each
                row's top label.
            strategy: "uniform" for bins of equal width, or "quantile" for bins of equal mass, which
                need `curves=True`.

        Returns:
            Two arrays, (share of predictions that came true, mean predicted probability), with an
            entry for each bin that has rows.

        Raises:
            InputError: If the accumulator was made without `calibration=True`, or its scores cannot
                be read as probabilities.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.calibration_curve(2)[1]
            array([0.375, 0.75 ])
        """

        def curve(inputs: MetricInputs) -> tuple[Array, Array]:
            return curves.reliability(inputs, label, bins, strategy)[:2]

        return self._ask(values.ask_one_model, "a curve", curve)

    def top_k_accuracy(self, k: int) -> Value:
        """Return the share of rows whose true class is among their `k` best scores.

        Args:
            k: How many of each row's best scores to look at. It must be one of the constructor's
                `top_k`.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If `k` is not in `top_k`, or the task has no such metric.

        Example:
            >>> import streameval as se
            >>> se.Multiclass(top_k=2).update([1], y_score=[[3, 2, 1]]).top_k_accuracy(2)
            1.0
        """
        return self._value("top_{}_accuracy", checks.whole("k", k))

    def precision_at_k(self, k: int) -> Value:
        """Return the mean share of a row's `k` best-scored labels that are true.

        Args:
            k: How many of each row's best scores to look at. It must be one of the constructor's
                `top_k`.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If `k` is not in `top_k`, or the task has no such metric.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(top_k=2).update([[1, 0, 1]], y_score=[[0.9, 0.8, 0.1]])
            >>> acc.precision_at_k(2)
            0.5
        """
        return self._value("precision_at_{}", checks.whole("k", k))

    def recall_at_k(self, k: int, zero_division: ZeroDivision = None) -> Value:
        """Return the mean share of a row's true labels that are among its `k` best-scored.

        Args:
            k: How many of each row's best scores to look at. It must be one of the constructor's
                `top_k`.
            zero_division: The value of a row that has no true label, which is 0, 1 or NaN. By
                default it is 0, but a group with only such rows has NaN.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If `k` is not in `top_k`, or the task has no such metric.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(top_k=2).update([[1, 0, 1]], y_score=[[0.9, 0.8, 0.1]])
            >>> acc.recall_at_k(2)
            0.5
        """
        query = Query(METRICS["recall_at_{}"], None, None, checks.whole("k", k), zero_division)
        return cast(Value, self._ask(values.evaluate, query))

    def lrap(self) -> Value:
        """Return the label ranking average precision.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `ranking=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(ranking=True, top_k=2)
            >>> acc = acc.update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
            >>> round(acc.lrap(), 3)
            0.583
        """
        return self._value("lrap")

    def coverage_error(self) -> Value:
        """Return the mean number of best-scored labels that it takes to cover all true labels.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `ranking=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(ranking=True, top_k=2)
            >>> acc = acc.update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
            >>> acc.coverage_error()
            3.0
        """
        return self._value("coverage_error")

    def ranking_loss(self) -> Value:
        """Return the mean share of pairs of a true and a false label that are ranked wrongly.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `ranking=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(ranking=True, top_k=2)
            >>> acc = acc.update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
            >>> acc.ranking_loss()
            1.0
        """
        return self._value("ranking_loss")

    def mrr(self) -> Value:
        """Return the mean reciprocal rank, the mean of 1 / the rank of a row's first true label.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `ranking=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(ranking=True, top_k=2)
            >>> acc = acc.update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
            >>> acc.mrr()
            0.5
        """
        return self._value("mrr")

    def ndcg_at_k(self, k: int) -> Value:
        """Return the normalized discounted cumulative gain of the `k` best-scored labels.

        Args:
            k: How many of each row's best scores to look at. It must be one of the constructor's
                `top_k`.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `ranking=True`, or `k` is not in
                `top_k`.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(ranking=True, top_k=2)
            >>> acc = acc.update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
            >>> round(acc.ndcg_at_k(2), 3)
            0.387
        """
        return self._value("ndcg_at_{}", checks.whole("k", k))

    def map_at_k(self, k: int) -> Value:
        """Return the mean average precision of the `k` best-scored labels.

        Args:
            k: How many of each row's best scores to look at. It must be one of the constructor's
                `top_k`.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `ranking=True`, or `k` is not in
                `top_k`.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(ranking=True, top_k=2)
            >>> acc = acc.update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
            >>> acc.map_at_k(2)
            0.25
        """
        return self._value("map_at_{}", checks.whole("k", k))

    def hit_rate_at_k(self, k: int) -> Value:
        """Return the share of rows that have a true label among their `k` best-scored.

        Args:
            k: How many of each row's best scores to look at. It must be one of the constructor's
                `top_k`.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the accumulator was made without `ranking=True`, or `k` is not in
                `top_k`.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(ranking=True, top_k=2)
            >>> acc = acc.update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
            >>> acc.hit_rate_at_k(2)
            1.0
        """
        return self._value("hit_rate_at_{}", checks.whole("k", k))

    def _calibrated(self, name: str, label: Label | None) -> Value:
        return self._value(name, None, None if label is None else [label])
