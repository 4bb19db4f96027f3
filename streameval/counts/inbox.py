"""The fast lane for small batches, where Python's overhead would outweigh the counting."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from streameval.inputs.blocks import Array

FIRST_ROWS = 1 << 12
MAX_ROWS = 1 << 16


class Inbox:
    """Checked entries that wait to be counted together, when it fills or on the next read.

    It accepts only labels that the accumulator has already admitted, so that count cannot fail.
    """

    __slots__ = ("argument", "buffer", "filled", "first_type", "limits", "post", "second_type")

    def __init__(
        self, kernel: Any, argument: str, first: Array, second: Array, limits: Array, rows: int
    ) -> None:
        self.argument = argument
        self.first_type, self.second_type = first.dtype, second.dtype
        self.limits = limits
        self.buffer = np.empty((2, rows), limits.dtype)
        self.filled = 0
        self.post: Callable[..., int] = kernel.compiled_for(first, second, self.buffer, 0, limits)

    def add(self, first: Array, second: Array) -> bool:
        if first.dtype != self.first_type or second.dtype != self.second_type:
            return False
        try:
            filled = self.post(first, second, self.buffer, self.filled, self.limits)
        except TypeError:  # Not contiguous vectors.
            return False
        if filled < 0:
            return False
        self.filled = filled
        return True

    def contents(self) -> dict[str, Array]:
        """As arguments of `update`."""
        first, second = self.buffer[:, : self.filled]
        return {"y_true": first, self.argument: second}
