"""What every file format gives: some rows of the wanted columns, and where each came from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from streameval.files.cells.roles import Columns
from streameval.files.locations.stores import File
from streameval.inputs.arrow import TEXT_TYPES, without_dictionary
from streameval.inputs.values import Array

Cells: TypeAlias = Any
"""An Arrow array, or a list where the values are not all of one type."""

BATCH_ROWS = 1 << 18
BARE = "value"
"""The name of the one column in a file with no header."""
TRUTH, RIVAL = "\0", "\1"
"""Put before the column names of a second file, which the first may use too."""
TIDIED = "\4"
"""Put before the name of a column of ids or times that a join has read."""
ASSUMED = "\5"
"""The column of a label that is assumed."""
ROW_ID = "\2"
"""Put before the name of a column that is read only to see that two files are in step."""
WORDS = f"{ROW_ID}words"
"""Such a column, of the words of each sentence."""


@dataclass
class Rows:
    columns: dict[str, Cells]
    locate: Callable[[int, str], str]
    """The file and line of a row's cell in some column."""
    malformed: dict[int, str] = field(default_factory=dict)
    """Why, by row. Such rows keep their place, so that two files stay in step."""
    progress: float = 0
    """How many of the file's bytes these stand for."""
    roles: dict[str, list[str]] = field(default_factory=dict)
    """The columns of each argument of `update`, once they have been chosen."""
    keys: Sequence[tuple[Mapping[str, Any], int]] = ()
    """Until then: the partition keys of each run of rows, and its length."""
    kept: Array | None = None
    """Those to count, if a join has dealt with the others already."""
    header: Columns = field(default_factory=lambda: Columns(()))
    """All the columns of their file, also those that were not read."""
    file: File | None = None
    """Where they are all from, unless they have been cut or joined."""

    def is_unpaired(self, row: int) -> bool:
        return row in self.malformed or (self.kept is not None and not self.kept[row])

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, span: slice) -> Rows:
        start, stop, _ = span.indices(len(self))
        return Rows(
            {name: cells[start:stop] for name, cells in self.columns.items()},
            lambda row, column: self.locate(start + row, column),
            {row - start: why for row, why in self.malformed.items() if start <= row < stop},
            self.progress * (stop - start) / max(len(self), 1),
            self.roles,
            kept=None if self.kept is None else self.kept[span],
            header=self.header,
        )


Part: TypeAlias = Iterable[Rows]
"""Lazy, so that the thread that iterates it does the parsing."""


class Source(ABC):
    """One open file."""

    name: str
    columns: Sequence[str]
    is_bare: bool = False
    """Whether it is one column of values with no header."""
    meanings: Mapping[str, Literal["number", "time", "id"]] = {}
    """Columns that are wanted only as these, so that a format may save itself work."""
    read_with: tuple[str, ...] = ()
    """The option, and then its value, that said where its rows are or what its columns are."""

    @abstractmethod
    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        """The file's rows in order, in parts that can be read at the same time."""


def own_name(column: str) -> str:
    return column.lstrip(TRUTH + RIVAL + TIDIED)


def lazily(read: Callable[..., Rows], *args: Any) -> Part:
    yield read(*args)


def as_pylist(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else list(without_dictionary(cells).to_pylist())


def in_one_piece(cells: Cells) -> Cells:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def joined(part: Part) -> Part:
    """The same rows in fewer batches: neighbours with the same columns and types are joined."""
    waiting: list[Rows] = []
    size, form = 0, None
    for rows in part:
        own = rows.roles, [(n, getattr(c, "type", None)) for n, c in rows.columns.items()]
        if waiting and (own != form or size >= BATCH_ROWS):
            yield _concatenated(waiting)
            waiting, size = [], 0
        waiting.append(rows)
        size, form = size + len(rows), own
    if waiting:
        yield _concatenated(waiting)


def _concatenated(each: list[Rows]) -> Rows:
    if len(each) == 1:
        return each[0]
    starts = list(accumulate(map(len, each), initial=0))

    def locate(row: int, column: str) -> str:
        at = bisect_right(starts, row) - 1
        return each[at].locate(row - starts[at], column)

    return Rows(
        {name: end_to_end([rows.columns[name] for rows in each]) for name in each[0].columns},
        locate,
        {
            at + row: why
            for at, rows in zip(starts, each, strict=False)
            for row, why in rows.malformed.items()
        },
        sum(rows.progress for rows in each),
        each[0].roles,
        header=each[0].header,
    )


def typed(cells: Cells) -> Cells:
    """A list as an Arrow array, if its values are all whole, all fractions or all text."""
    if isinstance(cells, list) and {*map(type, cells)} - {type(None)} in ({int}, {float}, {str}):
        with suppress(OverflowError, UnicodeError):
            return pa.array(cells)
    return cells


def end_to_end(pieces: list[Cells]) -> Cells:
    if _are_unlike(pieces):
        pieces = list(map(typed, pieces))
        if all(map(_is_text, pieces)):
            coded = pa.dictionary(pa.int32(), pa.large_string())
            pieces = [each.dictionary_encode().cast(coded) for each in pieces]
        else:
            pieces = [
                each if isinstance(each, list) else without_dictionary(each) for each in pieces
            ]
    if _are_unlike(pieces) or isinstance(pieces[0], list):
        return list(chain.from_iterable(map(as_pylist, pieces)))
    chunks = [chunk for each in pieces for chunk in getattr(each, "chunks", [each])]
    cells = pa.chunked_array(chunks, pieces[0].type)
    with suppress(pa.ArrowException):  # It cannot unite every kind of dictionary.
        return cells.combine_chunks()
    return cells


def _are_unlike(pieces: list[Cells]) -> bool:
    return len({getattr(each, "type", None) for each in pieces}) > 1


def _is_text(cells: Cells) -> bool:
    kind = getattr(cells, "type", None)
    return (kind.value_type if isinstance(kind, pa.DictionaryType) else kind) in TEXT_TYPES
