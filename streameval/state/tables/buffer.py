"""Checked rows that wait to be counted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.values import Array

BUFFER_BYTES = 1 << 20

SLOT, ITEMS_END = 0, 4
"""Rows of `ids`. A task names the others."""

_SPARE_BYTES = 64
"""Kernels read a whole vector at a matrix's last cell."""

Layout: TypeAlias = dict[str, tuple[Any, tuple[int, ...]]]
"""The dtype and the shape of one row in each of a buffer's arrays, beside its ids."""


class Form(NamedTuple):
    """What a batch brought. The rows in one buffer are alike in this."""

    weighted: bool
    score_bytes: int
    """The size of a score, or 0 if there are none."""
    width: int
    """Of a row of scores or indicators, or 0."""
    side: str = ""
    """In a comparison, the model that they are of."""


@dataclass
class Rows:
    """Some rows of a buffer, as a tally sees them. One whose slot is negative is left out."""

    ids: Array
    arrays: dict[str, Array]
    items: Array
    """For labels that come as lists: the row, label and outcome of each."""
    scored: bool
    is_sliced: bool
    """Whether there are groups or windows, and so a first key column of slots."""

    @property
    def slots(self) -> Array:
        return self.ids[SLOT]

    @property
    def by(self) -> list[Array]:
        return [self.ids[SLOT]] if self.is_sliced else []

    @property
    def weights(self) -> Array | None:
        return self.arrays.get("weights")

    def in_first_buckets(self, buckets: int) -> Rows:
        ids = self.ids.copy()
        ids[SLOT] = np.where(self.slots < 0, self.slots, self.slots // buckets * buckets)
        return replace(self, ids=ids)

    def kept(self) -> Rows:
        """Without the rows that are left out, whose scores may be anything."""
        if self.slots.min() >= 0:
            return self
        kept = (self.slots >= 0).nonzero()[0]
        arrays = {name: array.take(kept, axis=0) for name, array in self.arrays.items()}
        return Rows(self.ids.take(kept, axis=1), arrays, self.items, self.scored, self.is_sliced)


class Buffer:
    """A task writes past `end`, where nobody looks. Moving `end` is what commits a batch."""

    def __init__(self, form: Form, ids: int, layout: Layout, capacity: int, items: int) -> None:
        self.form, self.capacity, self.end = form, capacity, 0
        self.ids = np.empty((ids, capacity), np.int32)
        self.cells = self.ids.data
        """The same memory, which Python writes to faster."""
        self.items = np.empty((3, items), np.int32)
        self.arrays = {
            name: np.empty(capacity * prod(shape) + _SPARE_BYTES, dtype)[:-_SPARE_BYTES].reshape(
                capacity, *shape
            )
            for name, (dtype, shape) in layout.items()
        }
        self.cursors: dict[str, int] = {}
        """For each tally that counts these rows, how many it has."""

    def next(self, name: str, rows: int) -> Array:
        """The room in an array for some more rows."""
        return self.arrays[name][self.end : self.end + rows]

    def items_before(self, row: int) -> int:
        return int(self.ids[ITEMS_END, row - 1]) if row and self.items.size else 0

    def since(self, start: int, is_sliced: bool) -> Rows:
        arrays = {name: array[start : self.end] for name, array in self.arrays.items()}
        items = self.items[:, self.items_before(start) : self.items_before(self.end)]
        items = items - np.array([[start], [0], [0]], np.int32) if start else items
        return Rows(
            self.ids[:, start : self.end], arrays, items, self.form.score_bytes > 0, is_sliced
        )


def row_bytes(ids: int, layout: Layout) -> int:
    return 4 * ids + sum(np.dtype(dtype).itemsize * prod(shape) for dtype, shape in layout.values())
