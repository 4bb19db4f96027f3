"""Recognising a file's rows in another file, whatever its format and whatever else it holds."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.files.rows import Cells, Rows, in_one_piece, typed
from streameval.inputs.arrow import TEXT_TYPES
from streameval.inputs.values import Array

# States hold these hashes, so how they are computed must never change.
MODULUS = 1 << 64
_BASE = 0x9E3779B97F4A7C15
_RUN_ROWS = 64
_SAMPLE_ROWS = 8

_LEAST_CHANGES = 24
"""In a run, so many rows must differ from the one before, or it could recur by chance."""
_MOST_CHANCE = 1e-9
_MEANINGS_OF_TEXT = {
    r"^-?\d+(\.\d*)?([eE][-+]?\d+)?$": pa.float64(),
    r"^\d{4}-\d\d-\d\d([T ][\d:.]+)?$": pa.timestamp("us"),
    r"^\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[-+][\d:]+)$": pa.timestamp("us", "UTC"),
}


class RowPrint(NamedTuple):
    """What is remembered of the rows of a file."""

    rows: int
    checksum: int
    """The sum of the rows' hashes, which is the same in any order and adds up over files."""
    run: int
    """The hash of its most varied run of consecutive rows, or 0 if none is varied enough."""
    sample: Sequence[int]
    """The upper halves of its least hashes."""
    chance: float
    """How likely an unrelated row is to equal one of its rows."""

    def would_show(self, other: RowPrint) -> bool:
        """Return whether the rows of another file would be recognised here, in any order."""
        return bool(self.chance ** len(other.sample) < _MOST_CHANCE)


class HashedRows:
    """The hash of each row of a file, made from the columns that are counted."""

    def __init__(self, batches: Sequence[Rows]) -> None:
        self._hashes = np.concatenate([np.zeros(0, np.uint64), *map(_of_rows, batches)])
        runs = _of_runs(self._hashes)
        self._runs = np.sort(runs)
        self._distinct, counts = np.unique(self._hashes >> np.uint64(32), return_counts=True)
        rows = len(self._hashes)
        repeated_rows = rows - int((counts == 1).sum())
        chance = float(f"{(repeated_rows + 1) / (rows + 1):.2g}")  # Good and Turing's estimate.
        sample = self._distinct[:_SAMPLE_ROWS].tolist()
        checksum = int(self._hashes.sum())
        self.print = RowPrint(rows, checksum, self._telling_run(runs), sample, chance)

    def starts_with(self, other: RowPrint) -> bool:
        """Return whether the first rows are those of another file."""
        first = self._hashes[: other.rows]
        return len(first) == other.rows and int(first.sum()) == other.checksum

    def holds(self, others: PrintTable) -> Array:
        """Return a mask of the files that have more rows in this one than chance explains."""
        found = _are_among(others.samples, self._distinct) & others.is_sampled
        hits = found.sum(axis=1)
        # A file may have been split, so half of its sample is enough.
        has_sample = 2 * hits >= others.is_sampled.sum(axis=1)
        has_sample &= self.print.chance**hits < _MOST_CHANCE
        return np.asarray(has_sample | (_are_among(others.runs, self._runs) & (others.runs != 0)))

    def _telling_run(self, runs: Array) -> int:
        if not len(runs):
            return 0
        changes = np.concatenate([[0], np.cumsum(self._hashes[1:] != self._hashes[:-1])])
        changes_in_run = changes[_RUN_ROWS - 1 :] - changes[: len(runs)]
        best = changes_in_run.argmax()
        is_periodic = (runs == runs[best]).sum() > 1
        return 0 if is_periodic or changes_in_run[best] < _LEAST_CHANGES else int(runs[best])


class PrintTable:
    """The prints of many files as arrays, so that a new file is compared with all at once."""

    def __init__(self, prints: Sequence[RowPrint] = ()) -> None:
        self.runs = np.zeros(0, np.uint64)
        self.samples = np.zeros((0, _SAMPLE_ROWS), np.uint64)
        self.is_sampled = self.samples != 0
        self.extend(prints)

    def extend(self, prints: Sequence[RowPrint]) -> None:
        """Add some files' prints at the end."""
        padded = [[*each.sample, *[0] * (_SAMPLE_ROWS - len(each.sample))] for each in prints]
        samples = np.array(padded, np.uint64).reshape(-1, _SAMPLE_ROWS)
        self.runs = np.concatenate([self.runs, np.array([each.run for each in prints], np.uint64)])
        self.samples = np.concatenate([self.samples, samples])
        self.is_sampled = self.samples != 0


def _are_among(values: Array, ordered: Array) -> Array:
    if not len(ordered):
        return np.zeros(values.shape, bool)
    return np.asarray(ordered.take(ordered.searchsorted(values), mode="clip") == values)


def _of_rows(rows: Rows) -> Array:
    hashes = np.ones(len(rows), np.uint64)
    for role in sorted(rows.roles):
        for name in rows.roles[role]:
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


def _of_runs(hashes: Array) -> Array:
    """Return a hash of each run of consecutive rows, by doubling the runs' length."""
    length = 1
    while length < _RUN_ROWS:
        hashes = _mixed(hashes[:-length] * np.uint64(_BASE) + hashes[length:])
        length *= 2
    return hashes


def _mixed(values: Array) -> Array:
    values = (values ^ (values >> np.uint64(32))) * np.uint64(_BASE)
    values = (values ^ (values >> np.uint64(29))) * np.uint64(_BASE)
    return np.asarray(values ^ (values >> np.uint64(32)))
