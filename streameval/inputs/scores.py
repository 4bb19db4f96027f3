"""Checking scores, and turning them into predictions."""

from __future__ import annotations

from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from streameval import kernels
from streameval.errors import COUNT_NAN_AS_WRONG, MissingError, RowError, brief
from streameval.inputs import device
from streameval.inputs.device import SLACK
from streameval.inputs.values import Array, as_matrix, as_numbers

Scale: TypeAlias = Literal["probability", "logit", "raw", "confidence"]
CheckedScale: TypeAlias = Scale | Literal["unstated"]
"""What scores are checked as. Unstated ones must be probabilities, but are counted as they are."""

_REMEDIES: dict[CheckedScale, str] = {
    "probability": '; for logits or margins, set scores="logit" or scores="raw"',
    "unstated": (
        ', and curves need to know what kind of scores these are; set scores="logit" for logits, '
        'which go through softmax, or scores="raw" to rank each column as it is'
    ),
}
_FLOATS_BY_SIZE: dict[int, np.dtype[Any]] = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}
_INT64 = np.dtype(np.int64)
_LOOP_CELLS = 2048
"""About how many cells a kernel's inner loop should take."""
_TILED_THRESHOLDS = 256
"""A few thresholds are repeated to about this many, so that the loop over them is vectorised."""


def limits_of(scale: CheckedScale) -> tuple[float, float]:
    """Return the least and the largest score that a scale allows."""
    return (-np.inf, np.inf) if scale in ("logit", "raw") else (0.0, 1.0)


def as_scores(values: Any, width: int | None = None, name: str = "y_score") -> Any:
    """Return scores as floats: a vector, or a matrix `width` wide, which may be on a GPU."""
    if type(values) is np.ndarray:
        if values.dtype.kind == "f" and (width is None or values.shape[1:] == (width,)):
            return values
    elif device.on_device(values):
        return values
    numbers = as_numbers(name, values) if width is None else as_matrix(name, values, width)
    return numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)


class Predictor:
    """Turns scores into predictions. A bad score predicts UNKNOWN, and `checked` then says why."""

    def __init__(
        self,
        scale: CheckedScale,
        threshold: Any = None,
        needs_softmax: bool = False,
        lower_is_positive: bool = False,
    ) -> None:
        self.scale = scale
        self._threshold = threshold
        self._needs_softmax = needs_softmax
        self._lower_is_positive = lower_is_positive
        self._limits_by_size = _kernel_limits(scale, needs_softmax)
        self._thresholds_by_size: dict[int, Array] = {}

    def limits_for(self, scores: Array) -> Array:
        """Return the limits that kernels check, in the type of these scores."""
        return self._limits_by_size[scores.itemsize]

    def top(self, scores: Any) -> Array:
        """Return each row's first largest column."""
        limits = self._limits_by_size[scores.itemsize]
        if type(scores) is not np.ndarray:
            return device.top(scores, limits)
        columns = np.empty(len(scores), _INT64)
        if scores.flags.c_contiguous:
            kernels.scores.top(scores, limits, columns)
            return columns
        row_step, column_step = scores.strides
        if (
            row_step == scores.itemsize
            and column_step > _LOOP_CELLS
            and column_step % row_step == 0
        ):
            # Each class's scores lie together, as in an image. They are read there, with no copy.
            rows, width = scores.shape
            stride = column_step // row_step
            cells = (width - 1) * stride + rows
            planes = as_strided(scores, (cells,), (row_step,), writeable=False)
            scratch = np.empty(_LOOP_CELLS, scores.dtype)
            kernels.scores.top_of_planes(planes, stride, width, limits, scratch, columns)
        else:
            kernels.scores.top(np.ascontiguousarray(scores), limits, columns)
        return columns

    def reach(self, scores: Any, out: Array) -> Array:
        """Fill `out` with whether each score reaches its threshold, and return it."""
        size = 8 if scores.itemsize == 8 else 4  # Narrower floats are compared as float32.
        limits = self._limits_by_size[size]
        if self._lower_is_positive:
            scores = -scores
            limits = -limits[[2, 2, 0]]
        thresholds = self._thresholds_by_size.get(size)
        if thresholds is None:
            signed = np.ravel(self._threshold) * (-1 if self._lower_is_positive else 1)
            thresholds = _kernel_thresholds(signed, _FLOATS_BY_SIZE[size])
            self._thresholds_by_size[size] = thresholds
        if type(scores) is np.ndarray:
            kernels.scores.reach(scores.ravel(), thresholds, limits, out.ravel())
        else:
            out[:] = device.reach(scores, np.resize(thresholds, scores.shape[1]), limits)
        return out

    def checked(self, scores: Any, counted: Array | None = None) -> Array:
        """Return the scores clipped to their scale, or raise for the rows with a bad one.

        Where `counted` is False, any score is taken as 0.
        """
        scores = device.fetched(scores)
        if counted is not None:
            scores = np.where(counted, scores, 0)
        low, high = limits_of(self.scale)
        cells = scores.reshape(len(scores), -1)
        is_bad = ~((cells >= low - SLACK) & (cells <= high + SLACK))
        bad_rows = is_bad.any(axis=1).nonzero()[0]
        if len(bad_rows):
            row = bad_rows[0]
            score = cells[row, is_bad[row].argmax()]
            if np.isnan(score):
                error = MissingError("y_score", bad_rows, "a score is NaN or missing")
                error.remedy = COUNT_NAN_AS_WRONG
                raise error
            problem = f"{brief(score)} is not a probability{_REMEDIES.get(self.scale, '')}"
            raise RowError("y_score", bad_rows, problem)
        if self._needs_softmax:
            bad_rows = np.isinf(cells.max(axis=1)).nonzero()[0]
            if len(bad_rows):
                problem = "the largest logit is infinite, so softmax is undefined"
                problem += '; nan="miss" counts such a row as wrong'
                raise RowError("y_score", bad_rows, problem)
        return scores.clip(low, high)

    def checked_entries(self, scores: Array, offsets: Array, counted: Array | None) -> Array:
        """Return what `checked` does, for the entries of sparse rows that start at `offsets`."""
        return Predictor(self.scale).checked(scores, counted)


def rank(scores: Any, true: Array, max_rank: int, out: Array) -> None:
    """Fill `out` with how many classes outscore each row's true one, up to `max_rank`."""
    if type(scores) is np.ndarray:
        kernels.scores.rank(np.ascontiguousarray(scores), true, max_rank, out)
    else:
        out[:] = device.rank(scores, true, max_rank)


def best(scores: Any, truth: Array, out: Array) -> None:
    """Fill `out` with each row's best columns in order.

    Ties go to the first column, and cells whose `truth` is ignored come last.
    """
    if type(scores) is np.ndarray:
        kernels.scores.best(np.ascontiguousarray(scores), truth, out)
    else:
        out[:] = device.best(scores, truth, out.shape[1])


@cache
def _kernel_limits(scale: CheckedScale, needs_softmax: bool) -> dict[int, Array]:
    """Return the limits that kernels check, for each size of float in bytes.

    They are the least of any score, and then the least and the most of a row's largest.
    """
    low, high = limits_of(scale)
    if scale == "unstated":  # Nothing is clipped, so the kernels allow the slack themselves.
        low -= SLACK
        high += SLACK
    limits = {}
    for size, dtype in _FLOATS_BY_SIZE.items():
        finite = np.finfo(dtype)
        range_of_largest = (finite.min, finite.max) if needs_softmax else (low, high)
        limits[size] = np.array([low, *range_of_largest], dtype)
    # Only tensors have narrower floats, and those are compared as float32.
    return limits | {1: limits[4], 2: limits[4]}


def _kernel_thresholds(thresholds: Array, dtype: np.dtype[Any]) -> Array:
    """Return thresholds of the scores' own type that decide every score as float64 would."""
    with np.errstate(over="ignore", under="ignore"):
        nearest = thresholds.astype(dtype)
        next_up = np.nextafter(nearest, np.array(np.inf, dtype))
    rounded_up = np.where(nearest < thresholds, next_up, nearest)
    return np.tile(rounded_up, max(_TILED_THRESHOLDS // len(rounded_up), 1))
