"""Checking scores, and turning them into predictions."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from streameval import kernels
from streameval.errors import MissingError, RowError, brief
from streameval.inputs.blocks import Array

Scale: TypeAlias = Literal["probability", "logit", "raw", "confidence"]


def limits_of(scale: Scale) -> tuple[float, float]:
    return (0.0, 1.0) if scale in ("probability", "confidence") else (-np.inf, np.inf)


def thresholds_for(thresholds: Array, dtype: np.dtype[np.generic]) -> Array:
    """Thresholds of the scores' own type that decide every score as float64 would."""
    with np.errstate(over="ignore"):
        narrow = thresholds.astype(dtype)
    return np.where(narrow < thresholds, np.nextafter(narrow, np.array(np.inf, dtype)), narrow)


class Scores:
    """The scores of some rows: a vector, or a matrix with a column per label."""

    def __init__(self, values: Array, scale: Scale) -> None:
        self.unchecked = values if values.dtype.kind == "f" else values.astype(np.float64)
        self.scale = scale
        self._checked = False
        self._top: Array | None = None

    @property
    def values(self) -> Array:
        self.check()
        return self.unchecked

    def check(self) -> None:
        scores = self.unchecked
        low, high = limits_of(self.scale)
        if not self._checked and scores.size and not low <= scores.min() <= scores.max() <= high:
            wrong = ~((scores >= low) & (scores <= high)).reshape(len(scores), -1)
            rows = np.flatnonzero(wrong.any(axis=1))
            raise score_error(
                rows, scores.reshape(wrong.shape)[rows[0], wrong[rows[0]].argmax()], self.scale
            )
        self._checked = True

    def where(self, counted: Array) -> Scores:
        """With a harmless score in each cell that is not counted."""
        return self if counted.all() else Scores(np.where(counted, self.unchecked, 0), self.scale)

    def top(self) -> Array:
        """Each row's first largest column."""
        if self._top is None:
            self._top = self._find_top()
        return self._top

    def _find_top(self) -> Array:
        scores = self.unchecked
        top = np.empty(len(scores), np.int32)
        ordered = kernels.argmax.first_largest(scores, kernels.jit.lanes_for(scores.shape[1]), top)
        if not ordered or self.scale == "probability":
            self.check()
        return top

    def best(self, k: int, skip: Array | None = None) -> Array:
        """Each row's `k` best columns, in order. Ties go to the first, and cells to `skip` last."""
        scores = self.values
        if skip is not None and skip.any():
            scores = np.where(skip, -np.inf, np.maximum(scores, np.finfo(scores.dtype).min))
        best = np.empty((len(scores), min(k, scores.shape[1])), np.int32)
        kernels.argmax.several_largest(scores, best)
        return best

    def as_classes(self) -> Array:
        """Scores that compare across rows: logits become probabilities."""
        if self.scale != "logit":
            return self.values
        shares = self.values.astype(np.float64, order="C")
        tops = shares.max(axis=1, keepdims=True)
        if len(endless := np.flatnonzero(np.isinf(tops))):
            raise RowError(
                "y_score", endless, "the largest logit is infinite, so softmax is undefined"
            )
        with np.errstate(over="ignore"):
            np.exp(np.subtract(shares, tops, out=shares), out=shares)
        return np.divide(shares, shares.sum(axis=1, keepdims=True), out=shares)

    def reach(self, thresholds: Array) -> Array:
        """Whether each score is at least its threshold."""
        return self.values >= thresholds_for(thresholds, self.values.dtype)


def score_error(rows: Array, first: float, scale: Scale) -> RowError:
    if np.isnan(first):
        return MissingError("y_score", rows, "a score is NaN or missing")
    remedy = '; for logits or margins, set scores="logit" or scores="raw"' * (scale != "confidence")
    return RowError("y_score", rows, f"{brief(first)} is not a probability{remedy}")
