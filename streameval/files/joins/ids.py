"""Rows' ids: one spelling for each, and a number."""

from __future__ import annotations

import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval import kernels
from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.files.rows import Cells, as_pylist, in_one_piece
from streameval.inputs.arrow import TEXT_TYPES, without_dictionary
from streameval.inputs.values import Array

_MOST, _SHELF_BYTES = 2**30, 1 << 25
_SCHEMA = pa.schema({"id": pa.string()})


def spelled(cells: Cells) -> pa.Array:
    """As text that is empty for a missing one. 7, "7" and 7.0 are one id, and "007" another."""
    if not isinstance(cells, list):
        cells = in_one_piece(without_dictionary(cells))
        if pa.types.is_floating(cells.type) and pc.all(pc.less(pc.abs(cells), 2**53)).as_py():
            is_whole = pc.all(pc.equal(pc.floor(cells), cells)).as_py()
            cells = cells.cast("int64") if is_whole else cells
        if pa.types.is_integer(cells.type) or cells.type in (*TEXT_TYPES, "string_view"):
            return _respelled(cells.cast("string").fill_null(""))
    return pa.array(list(map(_spelled, as_pylist(cells))), pa.string())


def as_given(id: str) -> Any:
    """For a message."""
    return spelling.key(id)


def checksum(texts: pa.Array) -> int:
    """Return a number that depends on which texts there are, and not on their order."""
    digests = np.empty((len(texts), 2), np.uint64)
    kernels.matching.digest(*_buffers(texts), digests)
    return int(digests[:, 0].sum())


def _respelled(texts: pa.Array) -> pa.Array:
    kernels.matching.mark_odd(*_buffers(texts), is_odd := np.empty(len(texts), bool))
    if not is_odd.any():
        return texts
    odd = pa.array(list(map(_spelled, texts.filter(is_odd).to_pylist())), pa.string())
    return pc.replace_with_mask(texts, is_odd, odd)


def _spelled(cell: Any) -> str:
    is_fraction = isinstance(cell, str) and "." in cell.rstrip("0")[:-1] and "+" not in cell
    id = cell.strip() if is_fraction else spelling.scalar(cell)
    if id is None or isinstance(id, list | dict):
        return ""
    return str(id).encode(errors="backslashreplace").decode()


def _buffers(texts: pa.Array) -> tuple[Array, Array]:
    _, offsets, text = texts.buffers()
    offsets = np.frombuffer(offsets, np.int32, texts.offset + len(texts) + 1)[texts.offset :]
    return np.frombuffer(text or b"", np.uint8), offsets


class IdIndex:
    """Numbers ids in the order in which they first come, in about 24 bytes each."""

    def __init__(self, expected: int) -> None:
        self.size, self._slots = 0, np.zeros((expected * 3 // 2 + 1, 2), np.uint64)

    def numbers(self, ids: pa.Array) -> Array:
        if (most := self.size + len(ids)) > _MOST:
            raise InputError(f"id= pairs up to {_MOST:,} rows")
        if most >= 0.8 * len(self._slots):
            old, self._slots = self._slots, np.zeros((2 * most + 1, 2), np.uint64)
            kernels.matching.move(old, self._slots)
        kernels.matching.digest(*_buffers(ids), digests := np.empty((len(ids), 2), np.uint64))
        out = np.empty(len(ids), np.int64)
        self.size = kernels.matching.number(digests, self._slots, self.size, out)
        return out


class IdShelf:
    """Ids that are needed again only to be numbered and for messages. Many go to disk."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SHELF_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts, self._offsets = [0], [0]

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[pa.Array]:
        return map(self._batch, range(len(self._starts) - 1))

    def __getitem__(self, row: int) -> pa.Scalar:
        at = bisect_right(self._starts, row) - 1
        return self._batch(at)[row - self._starts[at]]

    def add(self, ids: pa.Array) -> None:
        self._file.write(pa.record_batch([ids], _SCHEMA).serialize())
        self._starts.append(len(self) + len(ids))
        self._offsets.append(self._file.tell())

    def _batch(self, at: int) -> pa.Array:
        self._file.seek(self._offsets[at])
        data = self._file.read(self._offsets[at + 1] - self._offsets[at])
        return pa.ipc.read_record_batch(pa.py_buffer(data), _SCHEMA)[0]
