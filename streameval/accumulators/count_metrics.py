"""The metric methods that need only true and predicted labels."""

from __future__ import annotations

from functools import partial
from typing import Any, Generic, Literal, TypeAlias, TypeVar, cast, overload

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.analysis import confusion, values
from streameval.errors import InputError, brief
from streameval.metrics.metric import AverageName
from streameval.metrics.queries import Query, ZeroDivision
from streameval.metrics.table import METRICS
from streameval.state import settings as checks

Value = TypeVar("Value")
"""A float, or for an accumulator with groups a dict of floats by key."""
ByLabel = TypeVar("ByLabel")
"""An array in the order of `labels`, or for an accumulator with groups a dict of such by key."""

OneValue: TypeAlias = AverageName | Literal["default"]
AverageOrDefault: TypeAlias = OneValue | None


class CountMetrics(Accumulator, Generic[Value, ByLabel]):
    """The metrics that need only true and predicted labels.

    With groups, each method returns a dict by key. Windows are summed, and a comparison gives model
    B's value minus model A's. TP, FP, FN and TN stand for true positives, false positives, false
    negatives and true negatives.
    """

    def accuracy(self) -> Value:
        """Return the share of rows that are predicted right.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the task has no such metric.

        Example:
            >>> import streameval as se
            >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).accuracy()
            0.75
        """
        return self._value("accuracy")

    def balanced_accuracy(self, adjusted: bool = False) -> Value:
        """Return the mean recall of the labels that were true in some row.

        Args:
            adjusted: Whether to rescale it, so that guessing scores 0 and a perfect model 1.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the task has no such metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).balanced_accuracy()
            0.75
        """
        return self._value("balanced_accuracy_adjusted" if adjusted else "balanced_accuracy")

    def mcc(self) -> Value:
        """Return the Matthews correlation coefficient, from -1 to 1, where 0 is chance.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the task has no such metric.

        Example:
            >>> import streameval as se
            >>> round(se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).mcc(), 3)
            0.577
        """
        return self._value("mcc")

    def cohen_kappa(self, weights: Literal["linear", "quadratic"] | None = None) -> Value:
        """Return Cohen's kappa, the agreement beyond chance.

        Args:
            weights: For ordered labels, "linear" or "quadratic" charges a mistake by the distance
                between the two labels in `labels`, or by its square. By default all mistakes cost
                the same.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the task has no such metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).cohen_kappa()
            0.5
        """
        weights = checks.choice("weights", weights, (None, "linear", "quadratic"))
        return self._value(f"cohen_kappa_{weights}" if weights else "cohen_kappa")

    @overload
    def precision(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def precision(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def precision(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the share of predicted positives that are right, TP / (TP + FP).

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default. `Multilabel` also takes "samples", the mean over
                rows.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).precision()
            1.0
            >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).precision(None)
            array([1. , 1. , 0.5])
        """
        return self._averaged("precision", average, labels, zero_division)

    @overload
    def recall(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def recall(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def recall(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the share of actual positives that are found, TP / (TP + FN).

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default. `Multilabel` also takes "samples", the mean over
                rows.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).recall()
            0.5
            >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).recall(None)
            array([1. , 0.5, 1. ])
        """
        return self._averaged("recall", average, labels, zero_division)

    @overload
    def f1(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def f1(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def f1(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the harmonic mean of precision and recall.

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default. `Multilabel` also takes "samples", the mean over
                rows.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).f1()
            0.6666666666666666
            >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).f1(None)
            array([1.        , 0.66666667, 0.66666667])
        """
        return self._averaged("f{}", average, labels, zero_division, 1)

    @overload
    def fbeta(
        self, beta: float, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def fbeta(
        self,
        beta: float,
        average: OneValue = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Value: ...
    def fbeta(
        self,
        beta: float,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the F-score in which recall counts `beta` times as much as precision.

        Args:
            beta: The weight of recall. Above 1 favours recall, and below 1 favours precision.
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default. `Multilabel` also takes "samples", the mean over
                rows.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).fbeta(0.5)
            0.8333333333333334
        """
        beta = checks.number("beta", beta, 0, np.inf)
        return self._averaged("f{}", average, labels, zero_division, beta)

    @overload
    def jaccard(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def jaccard(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def jaccard(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the Jaccard index, TP / (TP + FP + FN), also known as intersection over union.

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default. `Multilabel` also takes "samples", the mean over
                rows.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).jaccard()
            0.5
            >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).jaccard(None)
            array([1. , 0.5, 0.5])
        """
        return self._averaged("jaccard", average, labels, zero_division)

    @overload
    def specificity(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def specificity(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def specificity(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the share of actual negatives that are predicted negative, TN / (TN + FP).

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).specificity()
            1.0
        """
        return self._averaged("specificity", average, labels, zero_division)

    @overload
    def npv(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def npv(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def npv(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the negative predictive value, TN / (TN + FN).

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).npv()
            0.6666666666666666
        """
        return self._averaged("npv", average, labels, zero_division)

    @overload
    def fpr(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def fpr(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def fpr(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the false positive rate, FP / (TN + FP).

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is NaN, and is left out of averages.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).fpr()
            0.0
        """
        return self._averaged("fpr", average, labels, zero_division)

    @overload
    def fnr(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def fnr(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def fnr(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the false negative rate, FN / (TP + FN).

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is NaN, and is left out of averages.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).fnr()
            0.5
        """
        return self._averaged("fnr", average, labels, zero_division)

    @overload
    def selection_rate(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def selection_rate(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def selection_rate(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the share of rows that are predicted to have a label, (TP + FP) / all.

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).selection_rate()
            0.25
        """
        return self._averaged("selection_rate", average, labels, zero_division)

    @overload
    def prevalence(
        self, average: None, labels: Any = None, zero_division: ZeroDivision = None
    ) -> ByLabel: ...
    @overload
    def prevalence(
        self, average: OneValue = "default", labels: Any = None, zero_division: ZeroDivision = None
    ) -> Value: ...
    def prevalence(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: ZeroDivision = None,
    ) -> Any:
        """Return the share of rows that truly have a label, (TP + FN) / all.

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.
            zero_division: The value where there is nothing to divide by, which is 0, 1 or NaN. By
                default it is 0, but NaN for a group's value.

        Returns:
            A float, or with `average=None` an array with a value for each label. With groups, a
            dict of those by key.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).prevalence()
            0.5
        """
        return self._averaged("prevalence", average, labels, zero_division)

    def likelihood_ratios(self, average: AverageOrDefault = "default", labels: Any = None) -> Any:
        """Return the positive and negative likelihood ratios, recall / FPR and FNR / specificity.

        Args:
            average: How to combine the labels' values. "macro" is their plain mean, "weighted"
                weights each label by its true rows, and "micro" pools all labels' counts. None
                gives each label's value. `Binary` defaults to "binary", the positive label's value,
                and other tasks have no default.
            labels: The labels to include, in this order. By default all are included.

        Returns:
            The pair (positive, negative), with NaN for a ratio that is undefined. With
            `average=None` each is an array by label.

        Raises:
            InputError: If `average` is missing or does not suit the task, or the task has no such
                metric.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 1, 1, 0]).likelihood_ratios()
            (2.0, 0.0)
        """
        positive = self._query("positive_likelihood_ratio", average, labels)
        negative = self._query("negative_likelihood_ratio", average, labels)
        return self._ask(values.evaluate_pair, positive, negative)

    def subset_accuracy(self) -> Value:
        """Return the share of `Multilabel` rows in which every label is right.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the task has no such metric.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel().update([{"a", "b"}, {"b"}], [{"a"}, {"b"}])
            >>> acc.subset_accuracy()
            0.5
        """
        return self._value("subset_accuracy")

    def hamming_loss(self) -> Value:
        """Return the share of (row, label) pairs that a `Multilabel` model gets wrong.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the task has no such metric.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel().update([{"a", "b"}, {"b"}], [{"a"}, {"b"}])
            >>> acc.hamming_loss()
            0.25
        """
        return self._value("hamming_loss")

    def token_accuracy(self) -> Value:
        """Return the share of tokens that have the right tag, for `Spans`.

        Returns:
            A float, or with groups a dict of floats by key.

        Raises:
            InputError: If the task has no such metric.

        Example:
            >>> import streameval as se
            >>> se.Spans().update([["B-PER", "O"]], [["O", "O"]]).token_accuracy()
            0.5
        """
        return self._value("token_accuracy")

    def confusion_matrix(
        self, labels: Any = None, normalize: Literal["true", "pred", "all"] | None = None
    ) -> ByLabel:
        """Return the confusion matrix, with true labels as rows and predicted labels as columns.

        A prediction that is not a label has no column. It still counts in its true label's total
        and in the total of all rows, so the diagonal with `normalize="true"` is recall.

        Args:
            labels: The labels to include, in this order. By default all are included.
            normalize: "true" gives shares of each true label, "pred" of each predicted label, and
                "all" of all rows. By default the matrix holds counts.

        Returns:
            A square array. `Multilabel` has a matrix for each label, laid out as [[TN, FP], [FN,
            TP]]. With groups, a dict of arrays by key.

        Raises:
            InputError: If the task has no confusion matrix, or this is a comparison. Use its `a` or
                `b`.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).confusion_matrix().tolist()
            [[2, 0], [1, 1]]
        """
        question = partial(confusion.confusion_matrix, labels=labels, normalize=normalize)
        matrices = self._ask(values.ask_one_model_at_once, "a confusion matrix", question)
        return cast(ByLabel, matrices)

    def most_confused(self, n: int = 10) -> Any:
        """List the most common mistakes.

        Args:
            n: The most mistakes to list.

        Returns:
            A list of (true label, predicted label, count), most common first. A prediction of the
            `ignore` value is listed as that value. With `unknown="miss"`, a prediction that is not
            a label is listed as None.

        Raises:
            InputError: If the task has no confusion matrix, or this is a comparison. Use its `a` or
                `b`.

        Example:
            >>> import streameval as se
            >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).most_confused(1)
            [(1, 2, 1)]
        """
        n = checks.whole("n", n, least=0)
        question = partial(
            confusion.most_confused, n=n, ignore=self.spec.task.settings.get("ignore")
        )
        return self._ask(values.ask_one_model, "a list of mistakes", question)

    def _value(self, name: str, number: float | None = None, labels: Any = None) -> Value:
        """Return a metric that takes no average. `number` fills the braces in its name."""
        value: Value = self._ask(values.evaluate, Query(METRICS[name], None, labels, number))
        return value

    def _averaged(
        self,
        name: str,
        average: AverageOrDefault,
        labels: Any = None,
        zero_division: ZeroDivision = None,
        number: float | None = None,
    ) -> Any:
        """Return a metric that each label has, under an average or else by label."""
        return self._ask(values.evaluate, self._query(name, average, labels, zero_division, number))

    def _query(
        self,
        name: str,
        average: AverageOrDefault,
        labels: Any = None,
        zero_division: ZeroDivision = None,
        number: float | None = None,
    ) -> Query:
        if average is not None and not isinstance(average, str):
            raise InputError(f"average={brief(average)} must be text or None; labels go in labels=")
        metric = METRICS[name]
        if average != "default":
            return Query(metric, average, labels, number, zero_division)
        task = self._spec.task
        if task.name != "binary" and task.name in metric.tasks:
            choices = [*metric.averages_for[task.name], None]
            raise InputError(f"{task.kind} has no default average; pass one of {choices}")
        return Query(metric, "binary", labels, number, zero_division)
