"""What every file format gives: some rows of the wanted columns, and where each came from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pyarrow as pa

from streameval.files.locations.stores import File
from streameval.inputs.arrow import TEXT_TYPES, without_dictionary
from streameval.inputs.values import Array

if TYPE_CHECKING:
    from streameval.files.cells.roles import Columns

Cells: TypeAlias = Any
"""An Arrow array, or a list where the values are not all of one type."""

BATCH_ROWS = 1 << 18
"""About how many rows are counted at a time."""
BARE = "value"
"""The name of the one column in a file with no header."""

# These prefixes are control characters, so that no file's own column names clash with them.
TRUTH = "\0"
"""The prefix of the columns from a file of true labels."""
MODEL = "\1"
"""The prefix of the columns from the second model's file. The third's have it twice, and so on."""
PARSED = "\4"
"""The prefix of a column of ids or times that a join has parsed."""
ASSUMED = "\5"
"""The column that holds the label which is assumed for rows that have none."""
ROW_ID = "\2"
"""The prefix of a column that is read only to check that two files have their rows in one order."""
SHARED = ROW_ID * 2
"""The prefix of such a column if its name does not say that it is a key."""
WORDS = f"{ROW_ID}words"
"""The column of each sentence's words, by which the order of two files is checked."""


@dataclass
class Rows:
    """A batch of rows as they were read, before their cells become labels or numbers."""

    columns: dict[str, Cells]
    locate: Callable[[int, str], str]
    """Returns the file and line of a cell, given its row and its column."""
    malformed: dict[int, str] = field(default_factory=dict)
    """The fault of each malformed row. Such rows keep their place, so two files stay in step."""
    progress: float = 0
    """How many of the file's bytes these rows stand for."""
    roles: dict[str, list[str]] = field(default_factory=dict)
    """The columns of each argument of `update`, once they have been chosen."""
    keys: Sequence[tuple[Mapping[str, Any], int]] = ()
    """The partition keys and the length of each run of rows, until they are made into columns."""
    kept: Array | None = None
    """A mask of the rows to count, if a join has dealt with the others already."""
    header: Columns | None = None
    """All the columns of their file, also those that were not read."""
    file: File | None = None
    """The file that the rows are from, unless they have been sliced or joined."""
    has_final_types: bool = False
    """Whether all the other rows of the job are known to have columns of the same types."""

    def is_unpaired(self, row: int) -> bool:
        """Return whether a row is malformed, or was left out by a join."""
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
"""Some batches of a file. It is lazy, so that the thread that iterates it does the parsing."""


class Source(ABC):
    """An open file or data frame."""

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
        """Yield the rows in order, in parts that can be read at the same time."""


def unprefixed_name(column: str) -> str:
    """Return a column's name as its file has it, without the prefixes that joins add."""
    return column.lstrip(TRUTH + MODEL + PARSED)


def lazily(read: Callable[..., Rows], *args: Any) -> Part:
    """Return a part of one batch, which is read when the part is iterated."""
    yield read(*args)


def as_pylist(cells: Cells) -> list[Any]:
    """Return the cells as a list of Python values."""
    return cells if isinstance(cells, list) else list(without_dictionary(cells).to_pylist())


def in_one_piece(cells: Cells) -> Cells:
    """Return a chunked array as a plain one, and any other cells as they are."""
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def joined(part: Part) -> Part:
    """Yield the same rows in fewer batches, by joining neighbours whose columns are alike."""
    waiting: list[Rows] = []
    waiting_rows = 0
    waiting_schema = None
    for rows in part:
        types = [(name, _type_of(cells)) for name, cells in rows.columns.items()]
        schema = (rows.roles, types)
        if waiting and (schema != waiting_schema or waiting_rows >= BATCH_ROWS):
            yield _concatenated(waiting)
            waiting = []
            waiting_rows = 0
        waiting.append(rows)
        waiting_rows += len(rows)
        waiting_schema = schema
    if waiting:
        yield _concatenated(waiting)


def _concatenated(batches: list[Rows]) -> Rows:
    first = batches[0]
    if len(batches) == 1:
        return first
    starts = list(accumulate(map(len, batches), initial=0))

    def locate(row: int, column: str) -> str:
        batch = bisect_right(starts, row) - 1
        return batches[batch].locate(row - starts[batch], column)

    columns = {name: end_to_end([rows.columns[name] for rows in batches]) for name in first.columns}
    malformed = {}
    for start, rows in zip(starts, batches, strict=False):
        for row, problem in rows.malformed.items():
            malformed[start + row] = problem
    progress = sum(rows.progress for rows in batches)
    return Rows(columns, locate, malformed, progress, first.roles, header=first.header)


def typed(cells: Cells) -> Cells:
    """Return a list of only integers, only floats or only text as an Arrow array."""
    if not isinstance(cells, list):
        return cells
    value_types = set(map(type, cells)) - {type(None)}
    if value_types in ({int}, {float}, {str}):
        with suppress(OverflowError, UnicodeError):
            return pa.array(cells)
    return cells


def are_identical(one: Cells, other: Cells) -> bool:
    """Return whether two columns have the same values and types. Others may still mean the same."""
    if type(one) is not type(other):
        return False
    return bool(one == other if isinstance(one, list) else one.equals(other))


def end_to_end(pieces: list[Cells]) -> Cells:
    """Return the pieces of a column as one. It is a list if they cannot be given one type."""
    if _are_unlike(pieces):
        pieces = list(map(typed, pieces))
        if all(map(_is_text, pieces)):
            dictionary_type = pa.dictionary(pa.int32(), pa.large_string())
            pieces = [piece.dictionary_encode().cast(dictionary_type) for piece in pieces]
        else:
            pieces = [
                piece if isinstance(piece, list) else without_dictionary(piece) for piece in pieces
            ]
    if _are_unlike(pieces) or isinstance(pieces[0], list):
        return list(chain.from_iterable(map(as_pylist, pieces)))
    chunks = [chunk for piece in pieces for chunk in getattr(piece, "chunks", [piece])]
    cells = pa.chunked_array(chunks, pieces[0].type)
    with suppress(pa.ArrowException):  # Arrow cannot unite every kind of dictionary.
        return cells.combine_chunks()
    return cells


def _type_of(cells: Cells) -> pa.DataType | None:
    """Return the Arrow type of some cells, or None for a list."""
    return getattr(cells, "type", None)


def _are_unlike(pieces: list[Cells]) -> bool:
    return len(set(map(_type_of, pieces))) > 1


def _is_text(cells: Cells) -> bool:
    dtype = _type_of(cells)
    if isinstance(dtype, pa.DictionaryType):
        dtype = dtype.value_type
    return dtype in TEXT_TYPES
