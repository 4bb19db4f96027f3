"""The shortcut for small batches, where Python's overhead would outweigh the counting."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval import kernels
from streameval.counts.pairs import is_plain
from streameval.inputs.blocks import Array

MAX_BATCH_ROWS = 1 << 12
MAX_ENTRIES = 120_000
MAX_MATRIX_SIZE = 128

Guess: TypeAlias = Literal["label", "top column", "score"]
"""What comes with each true label."""


def takes(holds: Guess, array: Array) -> bool:
    """Whether an inbox's kernels can read `array`."""
    kind = is_plain(array) or (holds == "score" and array.dtype in ("?", "f4", "f8"))
    return kind and array.ndim == 1 and len(array) <= MAX_BATCH_ROWS and array.flags.c_contiguous


class Inbox:
    """Checked rows that join the tables later: when it fills, or on the next read.

    Few labels are counted at once into a matrix. Otherwise the rows wait as unsorted entries.
    It accepts only labels that the accumulator has already admitted, so joining cannot fail.
    """

    __slots__ = (
        "buffer",
        "filled",
        "holds",
        "is_matrix",
        "limits",
        "post",
        "second_type",
        "true_type",
    )

    def __init__(
        self, holds: Guess, true: Array, second: Array, limits: Array, old: Inbox | None
    ) -> None:
        """It takes over the memory of an `old` inbox, whose rows have joined the tables."""
        self.holds, self.limits, self.filled = holds, limits, 0
        self.true_type, self.second_type = true.dtype, second.dtype
        size = int(limits[1]) - int(limits[0]) + 1
        self.is_matrix = holds != "score" and size <= MAX_MATRIX_SIZE
        shape = 2, min(MAX_BATCH_ROWS + (4 * old.filled if old else 0), MAX_ENTRIES)
        kernel: Any = kernels.inbox.list_scores if holds == "score" else kernels.inbox.list_labels
        if self.is_matrix:
            kernel, self.buffer = kernels.inbox.count_labels, np.zeros((size, size), np.int64)
        elif old is not None and (old.buffer.shape, old.buffer.dtype) == (shape, limits.dtype):
            self.buffer = old.buffer
        else:
            self.buffer = np.empty(shape, limits.dtype)
        self.post: Callable[..., int] = kernel.compiled_for(true, second, self.buffer, 0, limits)

    def add(self, holds: Guess, true: Array, second: Array) -> bool:
        if holds != self.holds or true.dtype != self.true_type or second.dtype != self.second_type:
            return False
        try:
            filled = self.post(true, second, self.buffer, self.filled, self.limits)
        except TypeError:  # Not contiguous vectors.
            return False
        if filled < 0:
            return False
        self.filled = filled
        return True
