"""The questions that true negatives answer."""

from __future__ import annotations

from typing import Any

from streameval.accumulators import settings
from streameval.accumulators.questions.base import AverageOrDefault, Questions
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio


class NegativeQuestions(Questions):
    """Where each label is right or wrong about each row, true negatives exist too."""

    def specificity(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TN / (TN + FP)."""
        return self._per_label("specificity", average, labels, zero_division)

    def npv(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The negative predictive value, TN / (TN + FN)."""
        return self._per_label("npv", average, labels, zero_division)

    def fpr(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The false positive rate, FP / (TN + FP)."""
        return self._per_label("fpr", average, labels, zero_division)

    def fnr(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The false negative rate, FN / (TP + FN)."""
        return self._per_label("fnr", average, labels, zero_division)

    def likelihood_ratios(
        self, average: AverageOrDefault = "default", labels: Any = None
    ) -> tuple[Any, Any]:
        """Recall / FPR, and FNR / specificity. NaN where undefined."""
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
