"""Telling whether a step has dropped some of its batch's rows, as `losses[y != -100]` does.

Such rows can no longer be matched with their examples, even if their number divides evenly.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import torch

MAX_TRIMMED_TOKENS = 2
"""How far true labels may be shifted or trimmed from those in the batch, and still be known."""


def by_example(tensors: Sequence[torch.Tensor], batch_size: int) -> Iterator[torch.Tensor]:
    """Yield each tensor that may be batch-major or time-major, with its examples first."""
    for tensor in tensors:
        for axis, length in enumerate(tensor.shape[:2]):
            if length == batch_size:
                yield tensor.movedim(axis, 0)


def has_row_count(tensor: torch.Tensor, rows: int, trimmed: int) -> bool:
    """Return whether some adjacent axes of a tensor, such as tokens or pixels, give so many rows.

    Each example may lack up to `trimmed` of them.
    """
    for start in range(1, tensor.ndim):
        for stop in range(start + 1, tensor.ndim + 1):
            missing = math.prod(tensor.shape[start:stop]) - rows // len(tensor)
            if 0 <= missing <= trimmed:
                return True
    return False


def filters_to(tensor: torch.Tensor, rows: int) -> bool:
    """Return whether dropping a tensor's ignored places leaves so many rows, unevenly spread."""
    if tensor.is_floating_point() or tensor.is_complex() or tensor.ndim < 2:
        return False
    if tensor.numel() <= rows:
        return False
    cells = tensor.cpu().flatten(1).long()
    filters = [cells >= 0, cells[:, 1:] >= 0]
    # Zero pads tokens and masks. But a matrix of indicators often has one 1 for each example.
    if rows > len(tensor):
        filters.append(cells != 0)
    for is_kept in filters:
        counts = is_kept.sum(dim=1)
        if counts.sum() == rows and counts.min() < counts.max():
            return True
    return False
