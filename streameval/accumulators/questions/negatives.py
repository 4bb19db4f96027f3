"""The questions that true negatives answer."""

from __future__ import annotations

from typing import Any, overload

from streameval.accumulators import settings
from streameval.accumulators.questions.base import AverageOrDefault, OneValue, Questions
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio


class NegativeQuestions(Questions):
    """Where each label is right or wrong about each row, true negatives exist too."""

    @overload
    def specificity(
        self, average: None, labels: Any = None, zero_division: float = 0.0
    ) -> Array: ...
    @overload
    def specificity(
        self, average: OneValue = "default", labels: Any = None, zero_division: float = 0.0
    ) -> float: ...
    def specificity(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TN / (TN + FP).

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. `zero_division`, which is 0, 1 or NaN, stands in where
        there is nothing to divide by.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).specificity()
        1.0
        """
        return self._per_label("specificity", average, labels, zero_division)

    @overload
    def npv(self, average: None, labels: Any = None, zero_division: float = 0.0) -> Array: ...
    @overload
    def npv(
        self, average: OneValue = "default", labels: Any = None, zero_division: float = 0.0
    ) -> float: ...
    def npv(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The negative predictive value, TN / (TN + FN).

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. `zero_division`, which is 0, 1 or NaN, stands in where
        there is nothing to divide by.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).npv()
        0.6666666666666666
        """
        return self._per_label("npv", average, labels, zero_division)

    @overload
    def fpr(
        self, average: None, labels: Any = None, zero_division: float | None = None
    ) -> Array: ...
    @overload
    def fpr(
        self, average: OneValue = "default", labels: Any = None, zero_division: float | None = None
    ) -> float: ...
    def fpr(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: float | None = None,
    ) -> Any:
        """The false positive rate, FP / (TN + FP).

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. Where there is nothing to divide by, the rate is NaN and
        is left out of averages, unless `zero_division` gives 0 or 1 to stand in.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).fpr()
        0.0
        """
        return self._per_label("fpr", average, labels, zero_division)

    @overload
    def fnr(
        self, average: None, labels: Any = None, zero_division: float | None = None
    ) -> Array: ...
    @overload
    def fnr(
        self, average: OneValue = "default", labels: Any = None, zero_division: float | None = None
    ) -> float: ...
    def fnr(
        self,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: float | None = None,
    ) -> Any:
        """The false negative rate, FN / (TP + FN).

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. Where there is nothing to divide by, the rate is NaN and
        is left out of averages, unless `zero_division` gives 0 or 1 to stand in.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).fnr()
        0.5
        """
        return self._per_label("fnr", average, labels, zero_division)

    @overload
    def selection_rate(
        self, average: None, labels: Any = None, zero_division: float = 0.0
    ) -> Array: ...
    @overload
    def selection_rate(
        self, average: OneValue = "default", labels: Any = None, zero_division: float = 0.0
    ) -> float: ...
    def selection_rate(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The share of rows that are predicted to have a label, (TP + FP) / all.

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some. `zero_division`, which is 0, 1 or NaN, stands in where
        there is nothing to divide by.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).selection_rate()
        0.25
        """
        return self._per_label("selection_rate", average, labels, zero_division)

    @overload
    def likelihood_ratios(self, average: None, labels: Any = None) -> tuple[Array, Array]: ...
    @overload
    def likelihood_ratios(
        self, average: OneValue = "default", labels: Any = None
    ) -> tuple[float, float]: ...
    def likelihood_ratios(
        self, average: AverageOrDefault = "default", labels: Any = None
    ) -> tuple[Any, Any]:
        """Recall / FPR, and FNR / specificity. NaN where undefined.

        `average` is "macro", "micro", "weighted", "binary" (Binary's default) or None for an array
        by label. `labels` chooses some.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 1, 1, 0]).likelihood_ratios()
        (2.0, 0.0)
        """
        return (
            self._per_label("positive_likelihood_ratio", average, labels),
            self._per_label("negative_likelihood_ratio", average, labels),
        )


def normalized(matrices: Array, over: str | None) -> Array:
    """Confusion matrices as shares of each true label, each predicted one, or all rows."""
    axes: dict[str, Any] = {"true": -1, "pred": -2, "all": (-2, -1)}
    if settings.choice("normalize", over, [None, *axes]) is None:
        return matrices
    shares: Array = ratio(matrices, matrices.sum(axes[str(over)], keepdims=True), 0.0)
    return shares
