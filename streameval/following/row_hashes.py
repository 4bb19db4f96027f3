"""Hashing rows by what their cells mean, so that a row has one hash in every format."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.files.file_reader import COMPARED
from streameval.files.rows import ROW_ID, Cells, Rows, in_one_piece, joined, typed
from streameval.inputs.arrow import TEXT_TYPES
from streameval.inputs.values import Array

T = TypeVar("T")

# States hold these hashes, so how they are computed must never change.
MODULUS = 1 << 64
RUN_ROWS = 64
_BASE = 0x9E3779B97F4A7C15
_LEAST_EXACT_NUMBER = 1 << 16
"""Smaller numbers are hashed as float32, as a rewrite may round a score. Ids and times are not."""
_MEANINGS_OF_TEXT = {
    r"^-?\d+(\.\d*)?([eE][-+]?\d+)?$": pa.float64(),
    r"(?i)^(true|false)$": pa.bool_(),
    r"^\d{4}-\d\d-\d\d([T ][\d:.]+)?$": pa.timestamp("us"),
    r"^\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[-+][\d:]+)$": pa.timestamp("us", "UTC"),
}
_FILTER_SIZE = 1 << 21


class HashIndex(Generic[T]):
    """Items under their hashes. A search takes no longer as more are added."""

    def __init__(self) -> None:
        self._items = defaultdict[int, list[T]](list)
        self._may_have = np.zeros(_FILTER_SIZE, bool)
        """Rules out most of a large file's hashes, without a loop over them."""

    def add(self, item: T, hashes: Iterable[int]) -> None:
        """File an item under each of some hashes."""
        for value in hashes:
            self._items[value].append(item)
            self._may_have[value % _FILTER_SIZE] = True

    def find(self, hashes: Array) -> Iterator[tuple[int, list[T]]]:
        """Yield each of the hashes that has items, with those items, as often as it is given."""
        for value in hashes[self._may_have[hashes % np.uint64(_FILTER_SIZE)]].tolist():
            if value in self._items:
                yield value, self._items[value]


def identifying_columns_of(rows: Rows) -> list[str]:
    """Return the columns that were read only to tell rows apart."""
    return sorted(name for name in rows.columns if name.startswith(ROW_ID))


def of_rows(batches: Sequence[Rows]) -> tuple[Array, Array]:
    """Return a hash of each row's counted cells, and another that adds its identifying cells."""
    counted = [np.zeros(0, np.uint64)]
    identified = [np.zeros(0, np.uint64)]
    for rows in joined(batches):
        roles = sorted(role for role in rows.roles if role != COMPARED)
        names = [name for role in roles for name in rows.roles[role]]
        counted.append(_with_columns(np.ones(len(rows), np.uint64), rows, names))
        identified.append(_with_columns(counted[-1], rows, identifying_columns_of(rows)))
    return np.concatenate(counted), np.concatenate(identified)


def _with_columns(hashes: Array, rows: Rows, names: Sequence[str]) -> Array:
    for name in names:
        hashes = _mixed(hashes + _of_cells(rows.columns[name]))
    hashes[list(rows.malformed)] = 1
    return hashes


def _of_cells(cells: Cells) -> Array:
    """Return a hash of each cell, which is the same for a number or a time and for its text."""
    cells = in_one_piece(typed(cells))
    if isinstance(cells, list):
        cells = pa.array([None if cell is None else ascii(cell).strip("'") for cell in cells])
    if cells.null_count == len(cells):
        return np.zeros(len(cells), np.uint64)
    if cells.null_count:
        hashes = np.zeros(len(cells), np.uint64)
        cells = cells.cast(pa.large_string()) if cells.type in TEXT_TYPES else cells
        hashes[cells.is_valid().to_numpy(zero_copy_only=False)] = _of_cells(cells.drop_null())
        return hashes
    dtype = cells.type
    if pa.types.is_dictionary(dtype):
        return np.asarray(_of_cells(cells.dictionary)[cells.indices.to_numpy()])
    if dtype in TEXT_TYPES:
        return _of_text(cells.cast(pa.large_string()))
    if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype):
        cells = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    elif hasattr(cells, "value_lengths"):
        ends = np.cumsum(cells.value_lengths().to_numpy(), dtype=np.int64)
        return _of_segments(_of_cells(cells.flatten()), np.concatenate([[0], ends]))
    with suppress(pa.ArrowException):
        numbers = cells.cast(pa.float64(), safe=False).to_numpy()
        is_small = np.abs(numbers) < _LEAST_EXACT_NUMBER
        numbers = numbers + 0.0  # This copies them, and makes -0.0 into 0.0.
        numbers[is_small] = numbers[is_small].astype(np.float32)
        return _mixed(numbers.view(np.uint64) + np.uint64(1))
    return _of_cells(list(map(ascii, cells.to_pylist())))


def _of_text(cells: Any) -> Array:
    """Hash each cell by itself, so that its hash does not depend on which others it is with."""
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1)
    hashes = _of_segments(np.frombuffer(data or b"", np.uint8, bounds[-1]), bounds)
    for pattern, dtype in _MEANINGS_OF_TEXT.items():
        fits = pc.match_substring_regex(texts, pattern)
        if fits.true_count:
            with suppress(pa.ArrowInvalid):
                meant = texts.filter(fits).cast(dtype)
                hashes[fits.to_numpy(zero_copy_only=False)] = _of_cells(meant)
    return np.asarray(hashes[encoded.indices.to_numpy()])


def _of_segments(values: Array, bounds: Array) -> Array:
    """Return a hash of the values between each two bounds."""
    places = np.arange(len(values)) - np.repeat(bounds[:-1], np.diff(bounds))
    sums = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(_mixed(values + places.astype(np.uint64) * np.uint64(_BASE)), out=sums[1:])
    return np.asarray(np.diff(sums[bounds]))


def of_runs(hashes: Array) -> Array:
    """Return a hash of each run of consecutive rows, by doubling the runs' length."""
    length = 1
    while length < RUN_ROWS:
        hashes = _mixed(hashes[:-length] * np.uint64(_BASE) + hashes[length:])
        length *= 2
    return hashes


def _mixed(values: Array) -> Array:
    values = (values ^ (values >> np.uint64(32))) * np.uint64(_BASE)
    values = (values ^ (values >> np.uint64(29))) * np.uint64(_BASE)
    return np.asarray(values ^ (values >> np.uint64(32)))
