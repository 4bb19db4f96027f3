"""What a ledger needs of a task, and what a task may use of a ledger."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Protocol, Self

import numpy as np

from streameval import kernels
from streameval.errors import InputError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.labels import Labels, LabelsWithIds
from streameval.inputs.values import Array, as_mask, as_weights
from streameval.inputs.vocabulary import Ignore, Vocabulary
from streameval.state.counting.matrix import Matrix
from streameval.state.counting.slots import Slots
from streameval.state.tables.buffer import Buffer, Form, Layout
from streameval.state.tallies.levels import Levels
from streameval.state.tallies.tally import ROWS, Tally


class WritableLedger(Protocol):
    """The part of a ledger that a task uses while it writes. `Ledger` documents each member."""

    labels: Labels
    slots: Slots | None
    levels: Levels | None
    buffers: dict[Any, Buffer]
    private_rows: int

    def room(self, form: tuple[Any, ...], rows: int, items: int = 0) -> Buffer: ...

    def commit(self, buffer: Buffer, rows: int) -> int: ...

    def commit_together(self, joint: Buffer, a: Buffer, b: Buffer, rows: int) -> int: ...

    def matrix(self, tally: Tally, form: Form) -> Matrix | None: ...

    def fix_labels(self, columns: Vocabulary) -> None: ...


class Task(ABC):
    """Checks and writes one kind of row: single-label, multilabel or spans.

    A task holds settings and no state, so ledgers share it.
    """

    ids: int
    """How many ids each row has in a buffer."""
    positional = 2
    """How many arguments `update` takes by position. `read` takes them all so, for speed."""
    levels: Callable[[Undo], Levels] | None = None
    """Makes a ledger's levels, if the task has a slice search."""

    def __init__(self, declared: Vocabulary, ignore: Ignore, tallies: Sequence[Tally]) -> None:
        self.declared = declared
        self.ignore = ignore
        self.tallies = {tally.name: tally for tally in (ROWS, *tallies)}
        # Declared labels never change, so every ledger can have the same axis.
        axis_type = LabelsWithIds if declared.accepts_ids else Labels
        self._axis = axis_type([], declared, ignore=ignore) if declared.fixed else None

    def in_buckets(self) -> Self:
        """Return a copy of this task with the tallies that the jackknife keeps."""
        task = copy(self)
        task.tallies = {
            kept.name: kept for tally in self.tallies.values() for kept in tally.in_buckets()
        }
        return task

    @abstractmethod
    def read(self, *args: Any, **kwargs: Any) -> Batch:
        """Return the arguments of `update` as a batch, having checked only their shapes."""

    @abstractmethod
    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        """Check and commit a chunk, and return how many of its rows went in.

        That is all or none, unless the ledger is private to a thread. This is the quick path: at
        anything unknown or wrong it stops, by returning early or by raising InputError, and leaves
        the explanation to `audit`.
        """

    @abstractmethod
    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        """Drop ignored rows and learn new labels, so that `write` takes the rest, or else raise."""

    @abstractmethod
    def layout(self, form: Form) -> Layout:
        """Return the arrays that a buffer needs for rows of this form, besides ids and weights."""

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        """Return the label axis for a new ledger. `columns` fixes labels that were not declared."""
        return self._axis or Labels(undo, columns or self.declared, ignore=self.ignore)


def check_columns(ledger: WritableLedger, batch: Batch, name: str, learning: bool = False) -> None:
    """Raise unless the matrix argument `name` has a column for each label.

    When `learning`, the first matrix fixes labels that were not declared.
    """
    width = batch.columns[name].shape[-1]
    if learning and not ledger.labels.fixed:
        ledger.fix_labels(Vocabulary.numbered(width))
    labels = ledger.labels
    if width != labels.size or not labels.fixed:
        listed = labels.sorted()[0] if labels.fixed else ""
        raise InputError(
            f"{name} has {width} columns, but there are {labels.size} labels "
            f"({listed}); give one column per label"
        )


def checked_slots(
    slots: Slots | None, batch: Batch, chunk: Chunk, buffer: Buffer, rows: int
) -> Array | None:
    """Return each row's slot, or None if they are all 0, and copy any weights to the buffer.

    A masked row gets MISS, and one with a new key or a bad weight gets UNKNOWN.
    """
    slot_ids = slots.ids(batch, chunk) if slots else None
    mask = chunk.get("mask")
    weights = chunk.get("sample_weight")
    if mask is None and weights is None:
        return slot_ids
    if mask is not None:
        mask = as_mask(mask)
    buffered_weights = None
    if weights is not None:
        weights = as_weights(weights)
        buffered_weights = buffer.arrays["weights"]
    checked = np.empty(rows, np.int64)
    kernels.ids.mark(slot_ids, mask, weights, buffered_weights, buffer.end, checked)
    return checked
