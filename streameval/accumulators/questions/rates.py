"""The questions that every task answers label by label."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.questions.base import AverageOrDefault, OneValue, Questions
from streameval.inputs.values import Array


class RateQuestions(Questions):
    @overload
    def precision(self, average: None, labels: Any = None, zero_division: float = 0.0) -> Array: ...
    @overload
    def precision(
        self, average: OneValue = "default", labels: Any = None, zero_division: float = 0.0
    ) -> float: ...
    def precision(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TP / (TP + FP).

        `average` is "macro", "micro", "weighted", "samples" (Multilabel), "binary" (Binary's
        default) or None for an array by label. `labels` chooses some. `zero_division`, which is 0,
        1 or NaN, stands in where there is nothing to divide by.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).precision()
        1.0
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).precision(None)
        array([1. , 1. , 0.5])
        """
        return self._per_label("precision", average, labels, zero_division)

    @overload
    def recall(self, average: None, labels: Any = None, zero_division: float = 0.0) -> Array: ...
    @overload
    def recall(
        self, average: OneValue = "default", labels: Any = None, zero_division: float = 0.0
    ) -> float: ...
    def recall(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TP / (TP + FN).

        `average` is "macro", "micro", "weighted", "samples" (Multilabel), "binary" (Binary's
        default) or None for an array by label. `labels` chooses some. `zero_division`, which is 0,
        1 or NaN, stands in where there is nothing to divide by.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).recall()
        0.5
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).recall(None)
        array([1. , 0.5, 1. ])
        """
        return self._per_label("recall", average, labels, zero_division)

    @overload
    def f1(self, average: None, labels: Any = None, zero_division: float = 0.0) -> Array: ...
    @overload
    def f1(
        self, average: OneValue = "default", labels: Any = None, zero_division: float = 0.0
    ) -> float: ...
    def f1(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The harmonic mean of precision and recall.

        `average` is "macro", "micro", "weighted", "samples" (Multilabel), "binary" (Binary's
        default) or None for an array by label. `labels` chooses some. `zero_division`, which is 0,
        1 or NaN, stands in where there is nothing to divide by.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).f1()
        0.6666666666666666
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).f1(None)
        array([1.        , 0.66666667, 0.66666667])
        """
        return self._per_label("f{}", average, labels, zero_division, 1)

    @overload
    def fbeta(
        self, beta: float, average: None, labels: Any = None, zero_division: float = 0.0
    ) -> Array: ...
    @overload
    def fbeta(
        self,
        beta: float,
        average: OneValue = "default",
        labels: Any = None,
        zero_division: float = 0.0,
    ) -> float: ...
    def fbeta(
        self,
        beta: float,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: float = 0.0,
    ) -> Any:
        """Like F1, with recall counting `beta` times as much as precision.

        `average` is "macro", "micro", "weighted", "samples" (Multilabel), "binary" (Binary's
        default) or None for an array by label. `labels` chooses some. `zero_division`, which is 0,
        1 or NaN, stands in where there is nothing to divide by.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).fbeta(0.5)
        0.8333333333333334
        """
        beta = settings.number("beta", beta, 0, np.inf)
        return self._per_label("f{}", average, labels, zero_division, beta)

    @overload
    def jaccard(self, average: None, labels: Any = None, zero_division: float = 0.0) -> Array: ...
    @overload
    def jaccard(
        self, average: OneValue = "default", labels: Any = None, zero_division: float = 0.0
    ) -> float: ...
    def jaccard(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TP / (TP + FP + FN), also known as intersection over union.

        `average` is "macro", "micro", "weighted", "samples" (Multilabel), "binary" (Binary's
        default) or None for an array by label. `labels` chooses some. `zero_division`, which is 0,
        1 or NaN, stands in where there is nothing to divide by.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).jaccard()
        0.5
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).jaccard(None)
        array([1. , 0.5, 0.5])
        """
        return self._per_label("jaccard", average, labels, zero_division)
