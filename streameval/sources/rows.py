"""What every file format gives: some rows of the wanted columns, and where each came from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from streameval.inputs.arrow import without_dictionary

Cells: TypeAlias = Any
"""An Arrow array, or a list where the values are not all of one type."""

BATCH_ROWS = 1 << 18
BARE = "value"
"""The name of the one column in a file with no header."""


@dataclass
class Rows:
    columns: dict[str, Cells]
    locate: Callable[[int, str], str]
    """The file and line of a row's cell in some column."""
    malformed: dict[int, str] = field(default_factory=dict)
    """Why, by row. Such rows keep their place, so that two files stay in step."""
    progress: float = 0
    """How many of the file's bytes these stand for."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, span: slice) -> Rows:
        start, stop, _ = span.indices(len(self))
        return Rows(
            {name: cells[start:stop] for name, cells in self.columns.items()},
            lambda row, column: self.locate(start + row, column),
            {row - start: why for row, why in self.malformed.items() if start <= row < stop},
            self.progress * (stop - start) / max(len(self), 1),
        )


Part: TypeAlias = Iterable[Rows]
"""Lazy, so that the thread that iterates it does the parsing."""


class Source(ABC):
    """One open file."""

    name: str
    columns: Sequence[str]
    is_bare: bool = False
    """Whether it is one column of values with no header."""

    @abstractmethod
    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        """The file's rows in order, in parts that can be read at the same time."""


def lazily(read: Callable[..., Rows], *args: Any) -> Part:
    yield read(*args)


def as_pylist(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else list(without_dictionary(cells).to_pylist())
