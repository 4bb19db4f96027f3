"""Recognising a file's rows in another file, whatever its format and whatever else it holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from streameval.files.rows import ROW_ID, Rows
from streameval.following import row_hashes
from streameval.following.row_hashes import MODULUS, RUN_ROWS, HashIndex
from streameval.inputs.values import Array

T = TypeVar("T")

_SAMPLE_ROWS = 8
_LEAST_CHANGES = 24
"""In a run, so many rows must differ from the one before, or it could recur by chance."""
_MOST_CHANCE = 1e-9
_LEAST_ROWS_IN_A_TOTAL = 32
_LEAST_DISTINCT_ROWS = 6
"""Files with fewer rows, and fewer distinct ones, could have a checksum in common by chance."""


class RowPrint(NamedTuple):
    """What is remembered of the rows of a file."""

    rows: int
    checksum: int
    """The sum of the rows' hashes, which is the same in any order and adds up over files."""
    run: int
    """The hash of its most varied run of consecutive rows, or 0 if none is varied enough."""
    sample: Sequence[int]
    """The upper halves of its least hashes."""


def total_of(prints: Iterable[RowPrint]) -> tuple[int, int]:
    """Return the number of rows in some files, and their checksum."""
    prints = list(prints)
    return sum(each.rows for each in prints), sum(each.checksum for each in prints) % MODULUS


def have_a_telling_total(prints: Sequence[RowPrint]) -> bool:
    """Return whether other files are unlikely to have the same checksum as these by chance."""
    distinct = {value for each in prints for value in each.sample}
    rows = sum(each.rows for each in prints)
    return rows >= _LEAST_ROWS_IN_A_TOTAL or len(distinct) >= _LEAST_DISTINCT_ROWS


class HashedRows:
    """The hashes of the rows of one file."""

    def __init__(self, hashes: Array, runs: Array, identified: Array, identifiers: str) -> None:
        self._hashes = hashes
        self.runs = runs
        """The hash of each run of consecutive rows."""
        self.identified = identified
        """The hash of each row together with its ids or times, even if those are not in use."""
        self.identifiers = identifiers
        """The names of those extra columns."""
        self.distinct, counts = np.unique(hashes >> np.uint64(32), return_counts=True)
        rows = len(hashes)
        repeated_rows = rows - np.count_nonzero(counts == 1)
        self.chance = (repeated_rows + 1) / (rows + 1)
        """How likely an unrelated row is to equal one of these, by Good and Turing's estimate."""
        sample = self.distinct[:_SAMPLE_ROWS].tolist()
        self.print = RowPrint(rows, int(hashes.sum()), self._telling_run(runs), sample)

    def starts_with(self, other: RowPrint) -> bool:
        """Return whether the first rows are those of another file."""
        first = self._hashes[: other.rows]
        return len(first) == other.rows and int(first.sum()) == other.checksum

    def _telling_run(self, runs: Array) -> int:
        if not len(runs):
            return 0
        changes = np.concatenate([[0], np.cumsum(self._hashes[1:] != self._hashes[:-1])])
        changes_in_run = changes[RUN_ROWS - 1 :] - changes[: len(runs)]
        best = changes_in_run.argmax()
        is_periodic = (runs == runs[best]).sum() > 1
        return 0 if is_periodic or changes_in_run[best] < _LEAST_CHANGES else int(runs[best])


def hashed_files(files: Sequence[Sequence[Rows]]) -> Iterator[HashedRows]:
    """Hash the batches of several files at once, since each pass has a fixed cost."""
    hashes, identified = row_hashes.of_rows([rows for batches in files for rows in batches])
    runs = row_hashes.of_runs(hashes)
    start = 0
    for batches in files:
        stop = start + sum(map(len, batches))
        own_runs = runs[start : max(start, stop - RUN_ROWS + 1)]
        names = row_hashes.identifying_columns_of(batches[0]) if batches else []
        identifiers = ",".join(name.removeprefix(ROW_ID) for name in names)
        yield HashedRows(hashes[start:stop], own_runs, identified[start:stop], identifiers)
        start = stop


class PrintIndex(Generic[T]):
    """The prints of many files, so that a new file is compared with all at once."""

    def __init__(self) -> None:
        self._by_run = HashIndex[T]()
        self._by_sample = HashIndex[T]()
        self._sample_sizes: dict[T, int] = {}

    def add(self, file: T, rows: RowPrint) -> None:
        """Add a file's print."""
        self._by_run.add(file, [rows.run] if rows.run else [])
        self._by_sample.add(file, rows.sample)
        self._sample_sizes[file] = len(rows.sample)

    def held_in(self, hashed: HashedRows) -> list[T]:
        """Return the files that have more rows in a new one than chance explains."""
        held = [file for _, files in self._by_run.find(hashed.runs) for file in files]
        if hashed.chance**_SAMPLE_ROWS < _MOST_CHANCE:
            hits = Counter[T]()
            for _, files in self._by_sample.find(hashed.distinct):
                hits.update(files)
            for file, count in hits.items():
                # A file may have been split, so half of its sample is enough.
                if 2 * count >= self._sample_sizes[file] and hashed.chance**count < _MOST_CHANCE:
                    held.append(file)
        return list(dict.fromkeys(held))
