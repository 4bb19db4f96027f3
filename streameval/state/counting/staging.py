"""Letting one task check and write rows for another, which commits them."""

from __future__ import annotations

from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.values import Array
from streameval.state.counting.ledger import Ledger
from streameval.state.tables.buffer import Buffer


class Staging:
    """What a task uses of a ledger while it writes, but with no commit."""

    expects = 0
    buffer: Buffer

    def __init__(self, ledger: Ledger, slots: Array | None, side: str = "") -> None:
        self._ledger, self._slots, self.side = ledger, slots, side
        self.labels = ledger.labels

    @property
    def slots(self) -> Staging | None:
        return None if self._slots is None else self

    def ids(self, batch: Batch, chunk: Chunk) -> Array | None:
        """As `Slots.ids`. They are found once, since rows with no cluster would get others."""
        return self._slots

    def room(self, form: tuple[bool, int, int], rows: int, items: int = 0) -> Buffer:
        self.buffer = self._ledger.room((*form, self.side), rows, items)
        self._start = self.buffer.end
        return self.buffer

    def commit(self, buffer: Buffer, rows: int) -> int:
        return rows

    @property
    def is_intact(self) -> bool:
        """Making room in another buffer may have emptied this one."""
        return self.buffer.end == self._start and self.buffer in self._ledger.buffers.values()
