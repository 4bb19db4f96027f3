"""Letting one task check and write rows for another, which commits them."""

from __future__ import annotations

from typing import Any

from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.values import Array
from streameval.state.counting.task import WritableLedger
from streameval.state.tables.buffer import Buffer


class Staging:
    """Stands in for a ledger while a task writes, and holds back the commit.

    `buffer` is the one that the task wrote to. In a comparison, `side` names its model.
    """

    private_rows = 0
    buffer: Buffer

    def __init__(self, ledger: WritableLedger, slots: Array | None, side: str = "") -> None:
        self._ledger = ledger
        self._slots = slots
        self.side = side
        self.labels = ledger.labels

    @property
    def slots(self) -> Staging | None:
        """Return this object, which also stands in for the ledger's slots if there are any."""
        return None if self._slots is None else self

    def ids(self, batch: Batch, chunk: Chunk) -> Array | None:
        """Return the rows' slots, found only once because rows with no cluster get new ones."""
        return self._slots

    def room(self, form: tuple[bool, int, int], rows: int, items: int = 0) -> Buffer:
        self.buffer = self._ledger.room((*form, self.side), rows, items)
        self._start = self.buffer.end
        return self.buffer

    def commit(self, buffer: Buffer, rows: int) -> int:
        return rows

    def release(self, rows: int) -> int:
        """Make the commit that was held back."""
        return self._ledger.commit(self.buffer, rows)

    @property
    def is_intact(self) -> bool:
        """Return whether the rows are still there. Making room in one buffer empties the others."""
        return self.buffer.end == self._start and self.buffer in self._ledger.buffers.values()


class PairStaging(Staging):
    """Stands in for a ledger while a comparison writes. `buffer` has the joint rows."""

    _sides: tuple[Buffer, Buffer] | None = None

    @property
    def buffers(self) -> Any:
        return self._ledger.buffers

    def room(self, form: tuple[Any, ...], rows: int, items: int = 0) -> Buffer:
        return self._ledger.room(form, rows, items)

    def commit(self, buffer: Buffer, rows: int) -> int:
        self.buffer = buffer
        return rows

    def commit_together(self, joint: Buffer, a: Buffer, b: Buffer, rows: int) -> int:
        self._sides = a, b
        return self.commit(joint, rows)

    def release(self, rows: int) -> int:
        if self._sides is None:
            return super().release(rows)
        return self._ledger.commit_together(self.buffer, *self._sides, rows)
