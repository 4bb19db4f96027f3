"""What kernels/scores.py does, for a matrix on a GPU, so that only what is counted is copied."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from streameval.inputs.libraries import from_torch
from streameval.inputs.values import Array
from streameval.kernels import UNKNOWN


def on_device(array: Any) -> bool:
    return not getattr(array, "is_cpu", True)


def fetched(scores: Any) -> Array:
    """All of them: for curves and calibration, or to say what is wrong with one."""
    return from_torch(scores) if on_device(scores) else scores


def top(scores: Any, limits: Array) -> Array:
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
    own = _sent(true.clip(0, scores.shape[1] - 1)[:, None], scores)
    score, earlier = scores.gather(1, own), _sent(np.arange(scores.shape[1]), scores) < own
    return from_torch(((scores > score) | ((scores == score) & earlier)).sum(dim=1).clamp(max=most))


def best(scores: Any, truth: Array, room: int) -> Array:
    lowest = sys.modules["torch"].finfo(scores.dtype).min
    # A radix sort would tell -0.0 from 0.0. Unlike topk, a stable one gives ties to the first.
    scores = (scores + 0.0).clamp(min=lowest).masked_fill(_sent(truth < 0, scores), -np.inf)
    return from_torch(scores.argsort(dim=1, descending=True, stable=True)[:, :room].contiguous())


def _sent(array: Array, beside: Any) -> Any:
    return sys.modules["torch"].tensor(array, device=beside.device)
