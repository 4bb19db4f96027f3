"""Checking scores, and turning them into predictions."""

from __future__ import annotations

from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from streameval import kernels
from streameval.errors import MissingError, RowError, brief
from streameval.inputs import device
from streameval.inputs.device import SLACK
from streameval.inputs.values import Array, as_matrix, as_numbers

Scale: TypeAlias = Literal["probability", "logit", "raw", "confidence"]
Checked: TypeAlias = Scale | Literal["unstated"]
"""What scores are checked as. Unstated ones must be probabilities, but are counted as they are."""

_REMEDIES: dict[Checked, str] = {
    "probability": '; for logits or margins, set scores="logit" or scores="raw"',
    "unstated": (
        ', and curves need to know what the scores are; set scores="logit" for logits, which go '
        'through softmax, or scores="raw" to rank each column as it is'
    ),
}
_FLOATS: dict[int, np.dtype[Any]] = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}
_RUN = 2048
"""About how many cells a kernel's inner loop should take."""


def limits_of(scale: Checked) -> tuple[float, float]:
    return (-np.inf, np.inf) if scale in ("logit", "raw") else (0.0, 1.0)


def as_scores(values: Any, width: int | None = None, name: str = "y_score") -> Any:
    """Floats: a vector, or a matrix `width` wide, which may be on a GPU."""
    if type(values) is np.ndarray:
        if values.dtype.kind == "f" and (width is None or values.shape[1:] == (width,)):
            return values
    elif device.on_device(values):
        return values
    numbers = as_numbers(name, values) if width is None else as_matrix(name, values, width)
    return numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)


class Predictor:
    """A score that is not acceptable predicts UNKNOWN, and `checked` then says why."""

    def __init__(self, scale: Checked, threshold: Any = None, needs_softmax: bool = False) -> None:
        self._scale, self._threshold, self._needs_softmax = scale, threshold, needs_softmax
        self._limits = _limits(scale, needs_softmax)
        self._thresholds: dict[int, Array] = {}

    def top(self, scores: Any) -> Array:
        """Each row's first largest column."""
        limits = self._limits[scores.itemsize]
        if type(scores) is not np.ndarray:
            return device.top(scores, limits)
        out = np.empty(len(scores), np.int64)
        down, across = scores.strides
        if down == scores.itemsize and across > _RUN and across % down == 0:
            (rows, width), stride = scores.shape, across // down
            planes = as_strided(scores, ((width - 1) * stride + rows,), (down,), writeable=False)
            scratch = np.empty(_RUN, scores.dtype)
            kernels.scores.top_of_planes(planes, stride, width, limits, scratch, out)
        else:
            kernels.scores.top(np.ascontiguousarray(scores), limits, out)
        return out

    def reach(self, scores: Any, out: Array) -> Array:
        """Whether each score is at least its threshold."""
        size = max(scores.itemsize, 4)
        if (thresholds := self._thresholds.get(size)) is None:
            thresholds = self._thresholds[size] = _tiled(np.ravel(self._threshold), _FLOATS[size])
        if type(scores) is np.ndarray:
            kernels.scores.reach(scores.ravel(), thresholds, self._limits[size], out.ravel())
        else:
            out[:] = device.reach(
                scores, np.resize(thresholds, scores.shape[1]), self._limits[size]
            )
        return out

    def checked(self, scores: Any, counted: Array | None = None) -> Array:
        """Raise for a score that is not acceptable. The others come back, clipped."""
        scores = device.fetched(scores)
        scores = scores if counted is None else np.where(counted, scores, 0)
        low, high = limits_of(self._scale)
        cells = scores.reshape(len(scores), -1)
        wrong = ~((cells >= low - SLACK) & (cells <= high + SLACK))
        if len(rows := wrong.any(axis=1).nonzero()[0]):
            if np.isnan(first := cells[rows[0], wrong[rows[0]].argmax()]):
                raise MissingError("y_score", rows, "a score is NaN or missing")
            problem = f"{brief(first)} is not a probability{_REMEDIES.get(self._scale, '')}"
            raise RowError("y_score", rows, problem)
        if self._needs_softmax and len(rows := np.isinf(cells.max(axis=1)).nonzero()[0]):
            raise RowError(
                "y_score", rows, "the largest logit is infinite, so softmax is undefined"
            )
        return scores.clip(low, high)


def rank(scores: Any, true: Array, most: int, out: Array) -> None:
    """How many classes outscore the true one, up to `most`."""
    if type(scores) is np.ndarray:
        kernels.scores.rank(np.ascontiguousarray(scores), true, most, out)
    else:
        out[:] = device.rank(scores, true, most)


def best(scores: Any, truth: Array, out: Array) -> None:
    """Each row's best columns in order. Ties go to the first, and ignored cells come last."""
    if type(scores) is np.ndarray:
        kernels.scores.best(np.ascontiguousarray(scores), truth, out)
    else:
        out[:] = device.best(scores, truth, out.shape[1])


@cache
def _limits(scale: Checked, needs_softmax: bool) -> dict[int, Array]:
    """By the size of a float: the least score, and the range of a row's largest."""
    low, high = limits_of(scale)
    if scale == "unstated":  # Nothing is clipped, so the kernels allow the slack themselves.
        low -= SLACK
        high += SLACK
    found = {}
    for size, dtype in _FLOATS.items():
        finite = np.finfo(dtype)
        found[size] = np.array(
            [low, *((finite.min, finite.max) if needs_softmax else (low, high))], dtype
        )
    return found | {1: found[4], 2: found[4]}


def _tiled(thresholds: Array, dtype: np.dtype[Any]) -> Array:
    """Thresholds of the scores' own type that decide every score as float64 would."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = thresholds.astype(dtype)
        next_up = np.nextafter(narrow, np.array(np.inf, dtype))
    narrow = np.where(narrow < thresholds, next_up, narrow)
    return np.tile(narrow, max(_RUN // 8 // len(narrow), 1))
