"""Checked rows that wait to be counted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.values import Array

BUFFER_BYTES = 1 << 20

# Positions in a row's ids. The docstring of `BufferedRows` says which task has which.
SLOT = 0
TRUE = 1
PREDICTED = 2
RANK = 3
PREDICTED_B = 3
OVERLAP = 3
ITEMS_END = 4
WRONG_TOKENS = 5
RIGHT_TOKENS = 6

MIN_SCORE_BYTES = 4
"""Narrower scores are kept as float32."""

_ID_BYTES = 4
_SIGN_BIT = 31
"""Shifting an id by this many bits gives MISS if it is negative, and otherwise 0."""

_SPARE_BYTES = 64
"""Kernels read a whole vector at a matrix's last cell."""

Layout: TypeAlias = dict[str, tuple[Any, tuple[int, ...]]]
"""The dtype and the shape of one row in each of a buffer's arrays, beside its ids."""


class Form(NamedTuple):
    """What a batch brought besides labels. All the rows in one buffer have the same form."""

    weighted: bool
    score_bytes: int
    """The bytes in a score, or 0 if there are none."""
    width: int
    """The columns in a row of scores or indicators, or 0 if there are none."""
    side: str = ""
    """In a comparison, the model that the rows belong to: "a" or "b"."""
    model: int = 0
    """In a leaderboard, the id of the model that the rows belong to."""


@dataclass
class BufferedRows:
    """Checked rows from one buffer, as `Tally.count` gets them. There is at least one.

    The arrays are views of the buffer, which is used again: do not change them or keep them.

    A row whose slot is negative was masked or ignored. It must not be counted, and its ids and
    scores may be anything. `Table.count` skips such rows, and `kept` drops them.
    """

    ids: Array
    """An int32 array of shape (ids, rows), so `ids[TRUE]` has a number for each row.

    Every task has SLOT. In a single-label task, TRUE and PREDICTED are label ids, and a prediction
    may be MISS. Binary has 1 for the positive label and 0 for the other. RANK follows if top-k is
    tracked, or PREDICTED_B in the joint rows of a comparison.

    In multilabel and span tasks, TRUE, PREDICTED and OVERLAP are how many labels were true,
    predicted and both. Spans also have WRONG_TOKENS and RIGHT_TOKENS.
    """
    arrays: dict[str, Array]
    """The arrays of the task's `layout`, and any "weights". The first axis of each is the row.

    "scores" has a column for each label, or a single column for binary scores and confidences.
    They are float32 or float64, on the scale that the user declared. With multiclass scores,
    "tops" is each row's best column. Multilabel matrices have "truth" and "predicted", whose cells
    are 0 or 1. An ignored cell is MISS in "truth".
    """
    items: Array
    """For labels that come as lists, three arrays: the row, label and outcome of each label."""
    scored: bool
    """Whether the rows came with scores."""
    has_dimensions: bool
    """Whether there are groups, windows or clusters, so that a table's first key is the slot."""

    @property
    def slots(self) -> Array:
        """Return each row's slot: 0 if there are no dimensions, and negative if it is left out."""
        return self.ids[SLOT]

    @property
    def by(self) -> list[Array]:
        """Return the key columns that a table must begin with: the slots, or none at all."""
        return [self.ids[SLOT]] if self.has_dimensions else []

    @property
    def weights(self) -> Array | None:
        """Return each row's weight as a float64, or None if the rows have no weights."""
        return self.arrays.get("weights")

    def in_first_buckets(self, buckets: int) -> BufferedRows:
        """Return these rows, each moved to the first jackknife bucket of its group and window."""
        ids = self.ids.copy()
        ids[SLOT] = np.where(self.slots < 0, self.slots, self.slots // buckets * buckets)
        return replace(self, ids=ids)

    def labelled(self) -> BufferedRows:
        """Return these rows, with those that have no true label marked as left out."""
        return replace(self, ids=self.ids | (self.ids[TRUE] >> _SIGN_BIT))

    def kept(self) -> BufferedRows:
        """Return only the rows that are not left out, which may be none. `items` is unchanged."""
        if self.slots.min() >= 0:
            return self
        kept = (self.slots >= 0).nonzero()[0]
        arrays = {name: array.take(kept, axis=0) for name, array in self.arrays.items()}
        return BufferedRows(
            self.ids.take(kept, axis=1), arrays, self.items, self.scored, self.has_dimensions
        )


class Buffer:
    """Fixed room for rows of one form.

    A task writes past `end`, where nobody looks. Moving `end` is what commits a batch.
    """

    def __init__(self, form: Form, ids: int, layout: Layout, capacity: int, items: int) -> None:
        self.form = form
        self.capacity = capacity
        self.end = 0
        self.ids = np.empty((ids, capacity), np.int32)
        self.id_views = self.ids[SLOT].data, self.ids[TRUE].data, self.ids[PREDICTED].data
        """The memory of the first three ids, which Python writes to faster than to an array."""
        self.items = np.empty((3, items), np.int32)
        self.arrays: dict[str, Array] = {}
        for name, (dtype, shape) in layout.items():
            padded = np.empty(capacity * prod(shape) + _SPARE_BYTES, dtype)
            self.arrays[name] = padded[:-_SPARE_BYTES].reshape(capacity, *shape)
        self.cursors: dict[str, int] = {}
        """For each tally that counts these rows, how many it has counted."""

    def enlarged(self, capacity: int) -> Buffer:
        """Return a buffer with the same rows, which have no items, and room for this many."""
        layout = {name: (array.dtype, array.shape[1:]) for name, array in self.arrays.items()}
        larger = Buffer(self.form, len(self.ids), layout, capacity, 0)
        larger.ids[:, : self.end] = self.ids[:, : self.end]
        for name, array in self.arrays.items():
            larger.arrays[name][: self.end] = array[: self.end]
        larger.end = self.end
        larger.cursors = dict(self.cursors)
        return larger

    def next(self, name: str, rows: int) -> Array:
        """Return the part of an array that the next rows are to be written to."""
        return self.arrays[name][self.end : self.end + rows]

    def items_before(self, row: int) -> int:
        """Return how many items belong to the rows before this one."""
        return int(self.ids[ITEMS_END, row - 1]) if row and self.items.size else 0

    def since(self, start: int, has_dimensions: bool) -> BufferedRows:
        """Return the committed rows from `start` on."""
        arrays = {name: array[start : self.end] for name, array in self.arrays.items()}
        items = self.items[:, self.items_before(start) : self.items_before(self.end)]
        if start:  # Items name their rows, which are now numbered from `start`.
            items = items - np.array([[start], [0], [0]], np.int32)
        scored = self.form.score_bytes > 0
        return BufferedRows(self.ids[:, start : self.end], arrays, items, scored, has_dimensions)


def row_bytes(ids: int, layout: Layout) -> int:
    """Return the bytes that one row takes in a buffer, without its items."""
    array_bytes = sum(np.dtype(dtype).itemsize * prod(shape) for dtype, shape in layout.values())
    return _ID_BYTES * ids + array_bytes
