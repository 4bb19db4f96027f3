"""Reducing a matrix of scores on its GPU, so that only what is counted is copied to the host.

These functions give what those of the same names in kernels/scores.py give for arrays.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.inputs.libraries import from_torch
from streameval.inputs.values import Array
from streameval.kernels import UNKNOWN

SLACK = 1e-4
"""A probability this near to [0, 1] is clipped: float32 softmax and fastText write such ones."""

# The columns of `Reduced.facts`.
_TOP_COLUMN = 0
_TRUE_RANK = 1
_SCORE_RANGE = slice(2, 4)


@dataclass
class Reduced:
    """Four numbers for each row, which stand in for a matrix of scores that is `width` wide."""

    facts: Any
    """For each row: its top column or UNKNOWN, the true class's rank, its least and top scores."""
    width: int

    # With these attributes of a tensor, it is passed to the functions below as one would be.
    is_cpu = False
    itemsize = 4

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, rows: Any) -> Reduced:
        return Reduced(self.facts[rows], self.width)

    def with_first_on_top(self, rows: Array) -> Reduced:
        """Return a copy in which some rows predict the first column, whatever their scores."""
        facts = np.asarray(self.facts).copy()
        facts[rows, _TOP_COLUMN] = 0
        return Reduced(facts, self.width)


def reduced(scores: Any, true: Any, limits: tuple[float, float], max_rank: int) -> Reduced:
    """Return the reduced form of a tensor of scores, which must lie within `limits`.

    Nothing here reads a value back, so the host does not wait for the device.
    """
    torch = sys.modules["torch"]
    low, high = limits
    # A float32 holds any narrower score exactly, and any column's number up to 2**24.
    dtype = scores.dtype if scores.itemsize == 8 else torch.float32
    least = scores.amin(dim=-1).to(dtype)
    largest = scores.amax(dim=-1).to(dtype)
    is_valid = (least >= low - SLACK) & (largest <= high + SLACK)
    if low > -np.inf:
        scores = scores.clamp(low, high)
    top_columns = scores.argmax(dim=-1).masked_fill_(~is_valid, UNKNOWN).to(dtype)
    # With no top-k to count, the ranks are never read.
    ranks = _ranks(scores, true.long(), max_rank).to(dtype) if max_rank else top_columns
    return Reduced(torch.stack([top_columns, ranks, least, largest], -1), scores.shape[-1])


def on_device(array: Any) -> bool:
    """Return whether a value is a tensor outside main memory, or stands in for one."""
    return not getattr(array, "is_cpu", True)


def fetched(scores: Any) -> Array:
    """Return all the scores on the host: for curves and calibration, or to say what is wrong.

    Of reduced scores, only each row's least and largest are left.
    """
    if isinstance(scores, Reduced):
        return np.asarray(scores.facts[:, _SCORE_RANGE])
    return from_torch(scores) if on_device(scores) else scores


def largest(scores: Any) -> Array:
    """Return each row's largest score, which is NaN if any of its scores is."""
    if isinstance(scores, Reduced) or not on_device(scores):
        return np.asarray(fetched(scores).max(axis=1))
    return from_torch(scores.amax(dim=1))


def top(scores: Any, limits: Array) -> Array:
    """Return each row's first largest column, or UNKNOWN if its scores are outside `limits`."""
    if isinstance(scores, Reduced):
        return np.asarray(scores.facts[:, _TOP_COLUMN], np.int64)
    low, least_top, high = limits.tolist()
    largest, columns = scores.max(dim=1)
    largest = largest.double() if scores.itemsize == 8 else largest.float()
    is_valid = (largest >= least_top) & (largest <= high)
    if low > -np.inf:
        is_valid &= scores.amin(dim=1) >= low
    return from_torch(columns.masked_fill_(~is_valid, UNKNOWN))


def reach(scores: Any, thresholds: Array, limits: Array) -> Array:
    """Return 1 where a score reaches its threshold and else 0, or UNKNOWN outside `limits`."""
    if scores.itemsize < 4:
        scores = scores.float()
    low, _, high = limits.tolist()
    reached = (scores >= _to_device_of(scores, thresholds)).char()
    is_valid = (scores >= low) & (scores <= high)
    return from_torch(reached.masked_fill_(~is_valid, UNKNOWN))


def rank(scores: Any, true: Array, max_rank: int) -> Array:
    """Return how many classes outscore each row's true one, up to `max_rank`."""
    if isinstance(scores, Reduced):
        return np.asarray(scores.facts[:, _TRUE_RANK], np.int64)
    return from_torch(_ranks(scores, _to_device_of(scores, true), max_rank))


def best(scores: Any, truth: Array, count: int) -> Array:
    """Return each row's `count` best columns in order. Cells with a negative `truth` come last."""
    lowest = sys.modules["torch"].finfo(scores.dtype).min
    scores = scores + 0.0  # This makes -0.0 into 0.0, which a radix sort would tell apart.
    is_ignored = _to_device_of(scores, truth < 0)
    scores = scores.clamp(min=lowest).masked_fill(is_ignored, -np.inf)
    # Unlike topk, a stable sort gives ties to the first column.
    order = scores.argsort(dim=1, descending=True, stable=True)
    return from_torch(order[:, :count].contiguous())


def _ranks(scores: Any, true: Any, max_rank: int) -> Any:
    width = scores.shape[-1]
    true_columns = true.clamp(0, width - 1)[..., None]  # An ignored label may be any number.
    true_scores = scores.gather(-1, true_columns)
    columns = sys.modules["torch"].arange(width, device=scores.device)
    wins_tie = (scores == true_scores) & (columns < true_columns)
    is_ahead = (scores > true_scores) | wins_tie
    return is_ahead.sum(dim=-1).clamp(max=max_rank)


def _to_device_of(tensor: Any, array: Array) -> Any:
    return sys.modules["torch"].tensor(array, device=tensor.device)
