"""Columns of any name that two files both have, which may show that their orders differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, combinations
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError
from streameval.files.cells.roles import DEFAULT_COLUMNS, Roles
from streameval.files.file_reader import FileReader
from streameval.files.formats import opening, workbook
from streameval.files.formats.frames import PandasFrame, PolarsFrame
from streameval.files.formats.parquet import Parquet
from streameval.files.identifying_columns import other_columns
from streameval.files.joins import ids
from streameval.files.locations.paths import suffix_of
from streameval.files.locations.stores import File
from streameval.files.rows import Cells, Source, are_identical, end_to_end

FIRST_ROWS = 1000
"""How many rows show whether a column's values are distinct."""
_LEAST_DISTINCT = 0.9
"""The share of a key's values that must be distinct. Real texts and names have a few repeats."""
_FIRST_PARQUET_ROWS = 1 << 15
"""About as many as the first block of a text file has."""
_READ_WHOLE = (".json", *workbook.SUFFIXES)


class Side(NamedTuple):
    """One of the files that are paired by row, with what `FileReader` needs to open it."""

    file: File
    wanted: Roles
    role: str


def columns_to_watch(reader: FileReader, sides: Sequence[Side]) -> Collection[str] | None:
    """Return the folded names of the shared columns that may contradict the files' order.

    Those that agree or repeat their values in the first rows are left out, and so need not be
    read. None means any column, which is the answer if two files cannot be opened beforehand.
    """
    # A file that cannot be read is reported when its turn comes.
    with suppress(InputError), ExitStack() as stack:
        starts = [_FileStart.of(reader, side, stack) for side in sides]
        if starts.count(None) > 1:
            return None
        known = [start for start in starts if start]
        watched: set[str] = set()
        if len(known) == len(starts):
            files_with = Counter(name for start in known for name in start.columns)
            for start in known:
                start.narrow([name for name in start.columns if files_with[name] > 1])
        for one, other in combinations(known, 2):
            watched |= _disagreeing_keys(one, other)
        if len(known) < len(starts):
            for start in known:
                watched |= {name for name in start.columns if start.may_be_key(name)}
        return watched
    return ()


def are_distinct(texts: pa.Array) -> bool:
    """Return whether a column's first values, given as text, are nearly all different."""
    first = texts[:FIRST_ROWS]
    present = first.filter(pc.not_equal(first, ""))
    return len(present) > 1 and len(present.unique()) >= _LEAST_DISTINCT * len(present)


def first_difference(cells: Cells, other_cells: Cells) -> int | None:
    """Return the first row that two columns both have and differ in, or None if there is none."""
    size = min(len(cells), len(other_cells))
    # Columns that differ mostly do so at once, and writing a long one as text is slow.
    for stop in (min(size, FIRST_ROWS), size):
        if not are_identical(cells[:stop], other_cells[:stop]):
            differ = pc.not_equal(ids.plain_text(cells[:stop]), ids.plain_text(other_cells[:stop]))
            row = int(pc.index(differ, True).as_py())
            if row >= 0:
                return row
    return None


class _FileStart:
    """An open file's columns that feed no argument and have no key's name, and their first rows."""

    def __init__(self, source: Source, side: Side, can_be_read_again: bool) -> None:
        self._source = source
        self._can_be_read_again = can_be_read_again
        used = chain(*side.wanted.values(), DEFAULT_COLUMNS[side.role or "y_true"])
        self.columns = {} if source.is_bare else other_columns(source.columns, list(used))
        """The file's spelling of each, by its folded name."""
        self._cells: dict[str, Cells] | None = None

    @classmethod
    def of(cls, reader: FileReader, side: Side, stack: ExitStack) -> _FileStart | None:
        """Open a file until `stack` closes, or return None if it should not be opened twice."""
        file = side.file
        if isinstance(file.stream, Source):
            is_in_memory = isinstance(file.stream, PandasFrame) or (
                isinstance(file.stream, PolarsFrame) and not file.stream.is_lazy
            )
            return cls(file.stream, side, can_be_read_again=is_in_memory)
        if file.kind != "file" or suffix_of(file.path) in _READ_WHOLE:
            return None
        source = stack.enter_context(reader.opened(file, side.wanted, side.role))
        return cls(source, side, can_be_read_again=True) if source else None

    def narrow(self, names: Collection[str]) -> None:
        """Forget all but these columns, so that the others are not read."""
        self.columns = {name: self.columns[name] for name in names}

    def first_cells(self, name: str) -> Cells | None:
        """Return a column's first batch or more, or None if its rows can be read only once."""
        if not self._can_be_read_again:
            return None
        if self._cells is None:
            self._cells = self._read_first_cells()
        return self._cells[name]

    def may_be_key(self, name: str) -> bool:
        """Return whether a column's first values are distinct, or cannot be looked at."""
        cells = self.first_cells(name)
        if cells is None:
            return True
        return are_distinct(ids.plain_text(cells[:FIRST_ROWS]))

    def _read_first_cells(self) -> dict[str, Cells]:
        source = self._source
        spellings = list(self.columns.values())
        source.meanings = dict.fromkeys(spellings, "id")
        if isinstance(source, Parquet):
            start = source.first_rows(spellings, _FIRST_PARQUET_ROWS)
        else:
            start = chain.from_iterable(source.parts(spellings))
        batches = []
        for rows in opening.named(source.name, start):
            batches.append(rows)
            if sum(map(len, batches)) >= FIRST_ROWS:
                break
        return {
            name: end_to_end([rows.columns[spelling] for rows in batches] or [[]])
            for name, spelling in self.columns.items()
        }


def _disagreeing_keys(one: _FileStart, other: _FileStart) -> set[str]:
    """Return the columns that are distinct in both files, and do not agree in their first rows."""
    keys = set()
    for name in one.columns.keys() & other.columns.keys():
        if not (one.may_be_key(name) and other.may_be_key(name)):
            continue
        cells = one.first_cells(name)
        other_cells = other.first_cells(name)
        if cells is None or other_cells is None or first_difference(cells, other_cells) is not None:
            keys.add(name)
    return keys
