"""What kernels/scores.py does, for a matrix on a GPU, so that only what is counted is copied."""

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


@dataclass
class Reduced:
    """It stands in for a matrix `width` wide that is no longer at hand, in the functions below."""

    facts: Any
    """For each row: its top column or UNKNOWN, the true class's rank, its least and its largest."""
    width: int

    is_cpu, itemsize = False, 4

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, rows: Any) -> Reduced:
        return Reduced(self.facts[rows], self.width)


def reduced(scores: Any, true: Any, limits: tuple[float, float], most: int) -> Reduced:
    """Nothing here reads a value back, so the host does not wait for the device."""
    exact = (
        scores.dtype if scores.itemsize == 8 else sys.modules["torch"].float32
    )  # To 2**24 columns.
    least, largest = scores.amin(dim=-1).to(exact), scores.amax(dim=-1).to(exact)
    fits = (least >= limits[0] - SLACK) & (largest <= limits[1] + SLACK)
    scores = scores.clamp(*limits) if limits[0] > -np.inf else scores
    tops = scores.argmax(dim=-1).masked_fill_(~fits, UNKNOWN).to(exact)
    ranks = _ranks(scores, true.long(), most).to(exact) if most else tops
    return Reduced(sys.modules["torch"].stack([tops, ranks, least, largest], -1), scores.shape[-1])


def on_device(array: Any) -> bool:
    return not getattr(array, "is_cpu", True)


def fetched(scores: Any) -> Array:
    """All of them: for curves and calibration, or to say what is wrong with one."""
    if isinstance(scores, Reduced):
        return np.asarray(scores.facts[:, 2:])
    return from_torch(scores) if on_device(scores) else scores


def top(scores: Any, limits: Array) -> Array:
    if isinstance(scores, Reduced):
        return np.asarray(scores.facts[:, 0], np.int64)
    low, least_top, high = limits.tolist()
    greatest, columns = scores.max(dim=1)
    greatest = greatest.double() if scores.itemsize == 8 else greatest.float()
    fits = (greatest >= least_top) & (greatest <= high)
    if low > -np.inf:
        fits &= scores.amin(dim=1) >= low
    return from_torch(columns.masked_fill_(~fits, UNKNOWN))


def reach(scores: Any, thresholds: Array, limits: Array) -> Array:
    scores = scores if scores.itemsize >= 4 else scores.float()
    reached = (scores >= _sent(thresholds, scores)).char()
    fits = (scores >= limits[0].item()) & (scores <= limits[2].item())
    return from_torch(reached.masked_fill_(~fits, UNKNOWN))


def rank(scores: Any, true: Array, most: int) -> Array:
    if isinstance(scores, Reduced):
        return np.asarray(scores.facts[:, 1], np.int64)
    return from_torch(_ranks(scores, _sent(true, scores), most))


def _ranks(scores: Any, true: Any, most: int) -> Any:
    own = true.clamp(0, scores.shape[-1] - 1)[..., None]
    columns = sys.modules["torch"].arange(scores.shape[-1], device=scores.device)
    score = scores.gather(-1, own)
    return ((scores > score) | ((scores == score) & (columns < own))).sum(dim=-1).clamp(max=most)


def best(scores: Any, truth: Array, room: int) -> Array:
    lowest = sys.modules["torch"].finfo(scores.dtype).min
    # A radix sort would tell -0.0 from 0.0. Unlike topk, a stable one gives ties to the first.
    scores = (scores + 0.0).clamp(min=lowest).masked_fill(_sent(truth < 0, scores), -np.inf)
    return from_torch(scores.argsort(dim=1, descending=True, stable=True)[:, :room].contiguous())


def _sent(array: Array, beside: Any) -> Any:
    return sys.modules["torch"].tensor(array, device=beside.device)
