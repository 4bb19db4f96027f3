"""The shortcut for small batches, where Python's overhead would outweigh the counting."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from streameval import kernels
from streameval.counts.pairs import is_plain
from streameval.inputs.blocks import Array

MAX_BATCH_ROWS = 1 << 12
MAX_BYTES = 1_900_000
MAX_MATRIX_SIZE = 128

Guess: TypeAlias = Literal["label", "top column", "score"]
"""What comes with each true label."""


class Limits(NamedTuple):
    """What an inbox may accept."""

    low: int
    high: int
    ignore: int
    """A true label outside that range, or else any inside it."""
    scores: tuple[float, ...] = ()
    """The least and the greatest."""


def takes(holds: Guess, array: Array) -> bool:
    """Whether an inbox's kernels can read `array`."""
    kind = is_plain(array) or (holds == "score" and array.dtype in ("?", "f4", "f8"))
    return kind and array.ndim == 1 and len(array) <= MAX_BATCH_ROWS and array.flags.c_contiguous


class Inbox:
    """Checked rows that join the tables later: when it fills, or on the next read.

    Few labels are counted at once into `matrix`. Otherwise the rows wait as they came.
    It accepts only labels that the accumulator has already admitted, so joining cannot fail.
    """

    def __init__(
        self, holds: Guess, true: Array, guess: Array, limits: Limits, expected_rows: int
    ) -> None:
        self.holds, self.limits = holds, limits
        self.matrix: Array | None = None
        self._slip = np.array([*limits[:3], 0], np.int64)
        size = limits.high - limits.low + 1
        kernel: Any = kernels.inbox.list_scores if holds == "score" else kernels.inbox.list_labels
        if holds != "score" and size <= MAX_MATRIX_SIZE:
            kernel, self.matrix = kernels.inbox.count_labels, np.zeros((size, size), np.int64)
            self._buffers = [self.matrix]
        else:
            types = np.dtype(np.uint8) if holds == "score" else true.dtype, guess.dtype
            most = MAX_BYTES // sum(each.itemsize for each in types)
            room = min(MAX_BATCH_ROWS + expected_rows, most)
            self._buffers = [np.empty(room, each) for each in types]
        self._rest = self._slip, *self._buffers, *limits.scores
        self._post = kernel.compiled_for(true, guess, *self._rest)

    def add(self, holds: Guess, true: Array, guess: Array) -> bool:
        try:
            return holds == self.holds and self._post(true, guess, *self._rest)
        except TypeError:  # They are not contiguous vectors of the first batch's types.
            return False

    @property
    def waiting(self) -> int:
        return int(self._slip[kernels.inbox.FILLED])

    def rows(self) -> tuple[Array, Array]:
        """The true labels and the guesses that are waiting."""
        true, guess = (each[: self.waiting] for each in self._buffers)
        return self._slip.take(true) if self.holds == "score" else true, guess
