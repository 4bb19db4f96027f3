"""The ids of rows: giving each one spelling and a number, and keeping them for messages."""

from __future__ import annotations

import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval import kernels
from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.files.rows import Cells, as_pylist, in_one_piece, typed
from streameval.inputs.arrow import TEXT_TYPES, without_dictionary
from streameval.inputs.values import Array

_MOST_IDS = 2**30
_MOST_LOAD = 0.8
"""The share of its slots at which the index grows."""
_SPOOL_BYTES = 1 << 25
"""Ids that take more than this are moved to disk."""
_EXACT_FLOATS = 2**53
"""A float holds every whole number below this."""
_MOST_EXAMPLES = 3
_SCHEMA = pa.schema({"id": pa.string()})


def spelled(cells: Cells) -> pa.Array:
    """Return ids as text, which is empty if one is missing.

    7, "7" and 7.0 are one id, and "007" is another.
    """
    if not isinstance(cells, list):
        cells = in_one_piece(without_dictionary(cells))
        if pa.types.is_floating(cells.type) and _are_whole(cells):
            cells = cells.cast("int64")
        if pa.types.is_integer(cells.type) or cells.type in (*TEXT_TYPES, "string_view"):
            return _respelled(cells.cast("string").fill_null(""))
    return pa.array(list(map(_spelled, as_pylist(cells))), pa.string())


def plain_text(cells: Cells) -> pa.Array:
    """Return any column as text, with no step for each cell. What has no text is empty.

    Unlike `spelled`, it may give two files' equal values different spellings.
    """
    cells = typed(cells)
    if isinstance(cells, list):
        return spelled(cells)
    try:
        return in_one_piece(without_dictionary(cells)).cast("string").fill_null("")
    except pa.ArrowException:
        return pa.repeat("", len(cells))


def as_given(id: str) -> Any:
    """Return a spelled id as a message shows it, which is as a number if it is one."""
    return spelling.key(id)


def checksum(texts: pa.Array) -> int:
    """Return a number that depends on which texts there are, and not on their order."""
    return int(_digests(texts)[:, 0].sum())


def _are_whole(floats: pa.Array) -> bool:
    are_exact = pc.all(pc.less(pc.abs(floats), _EXACT_FLOATS)).as_py()
    return bool(are_exact and pc.all(pc.equal(pc.floor(floats), floats)).as_py())


def _respelled(texts: pa.Array) -> pa.Array:
    """Return each id in its one spelling. Python sees only the few that may need a change."""
    is_odd = np.empty(len(texts), bool)
    kernels.matching.flag_other_spellings(*_buffers(texts), is_odd)
    if not is_odd.any():
        return texts
    respelled = pa.array(list(map(_spelled, texts.filter(is_odd).to_pylist())), pa.string())
    return pc.replace_with_mask(texts, is_odd, respelled)


def _spelled(cell: Any) -> str:
    # Text such as "1.10" stays as it is, since it is not the id "1.1".
    is_fraction = isinstance(cell, str) and "." in cell.rstrip("0")[:-1] and "+" not in cell
    id = cell.strip() if is_fraction else spelling.scalar(cell)
    if id is None or isinstance(id, list | dict):
        return ""
    return str(id).encode(errors="backslashreplace").decode()


def _buffers(texts: pa.Array) -> tuple[Array, Array]:
    """Return the bytes of an array of strings, and the offset of each string in them."""
    _, offsets_buffer, text_buffer = texts.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int32, texts.offset + len(texts) + 1)
    return np.frombuffer(text_buffer or b"", np.uint8), offsets[texts.offset :]


def _digests(texts: pa.Array) -> Array:
    """Return a hash of two words for each text."""
    digests = np.empty((len(texts), 2), np.uint64)
    kernels.matching.digest(*_buffers(texts), digests)
    return digests


class IdIndex:
    """Numbers ids in the order in which they first come, in about 24 bytes each.

    DuckDB could do the join, but is slower. For 3M shuffled rows, its full join on ids as text took
    1.4 to 1.6 times the processor time of our whole job, before any check or count.
    """

    def __init__(self, expected: int) -> None:
        self.size = 0
        self._slots = np.zeros((expected * 3 // 2 + 1, 2), np.uint64)

    def numbers(self, ids: pa.Array) -> Array:
        """Return the number of each id. New ids get the next numbers."""
        largest_size = self.size + len(ids)
        if largest_size > _MOST_IDS:
            raise InputError(f"id= pairs up to {_MOST_IDS:,} rows")
        if largest_size >= _MOST_LOAD * len(self._slots):
            larger = np.zeros((2 * largest_size + 1, 2), np.uint64)
            kernels.matching.move(self._slots, larger)
            self._slots = larger
        numbers = np.empty(len(ids), np.int64)
        self.size = kernels.matching.number(_digests(ids), self._slots, self.size, numbers)
        return numbers


class SpooledIds:
    """Ids that are needed again only to be numbered and for messages. Many go to disk."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._first_rows = [0]
        self._file_offsets = [0]

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __iter__(self) -> Iterator[pa.Array]:
        """Yield the ids in the batches in which they were added."""
        return map(self._batch, range(len(self._first_rows) - 1))

    def __getitem__(self, row: int) -> pa.Scalar:
        batch = bisect_right(self._first_rows, row) - 1
        return self._batch(batch)[row - self._first_rows[batch]]

    def add(self, ids: pa.Array) -> None:
        """Append a batch. All must be added before any is read."""
        self._file.write(pa.record_batch([ids], _SCHEMA).serialize())
        self._first_rows.append(len(self) + len(ids))
        self._file_offsets.append(self._file.tell())

    def _batch(self, batch: int) -> pa.Array:
        start, stop = self._file_offsets[batch : batch + 2]
        self._file.seek(start)
        data = self._file.read(stop - start)
        return pa.ipc.read_record_batch(pa.py_buffer(data), _SCHEMA)[0]


@dataclass
class IdFault:
    """Counts the ids that are wrong in one way, and keeps a few for the message."""

    problem: str
    count: int = 0
    examples: list[Any] = field(default_factory=list)

    def add(self, ids: pa.Array | SpooledIds, rows: Array) -> None:
        """Note that the ids in these rows are wrong."""
        self.count += len(rows)
        for row in rows[: _MOST_EXAMPLES - len(self.examples)]:
            self.examples.append(as_given(ids[row].as_py()))

    def __str__(self) -> str:
        subject = "id is" if self.count == 1 else "ids are"
        return f"{self.count:,} {subject} {self.problem}, such as {brief(self.examples)}"
