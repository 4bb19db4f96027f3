"""The four forms that some rows of an argument can take, whichever library they came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from numbers import Number
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from streameval import kernels
from streameval.errors import InputError, RowError, brief

Array: TypeAlias = NDArray[Any]


class Coded:
    """Row i holds `values[codes[i]]`. Values may repeat or go unused."""

    def __init__(self, codes: Array, values: Sequence[Any] | Array) -> None:
        self.codes, self.values = codes, values

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def runs(self) -> list[tuple[Array, Array]]:
        """Each run of rows that has a dictionary of its own: its codes, and what each is here."""
        return [(self.codes, np.arange(len(self.values)))]

    def mapped(self, convert: Callable[[Any], Any]) -> Coded:
        twin = copy(self)
        twin.values = list(map(convert, self.values))
        return twin


class CodedRuns(Coded):
    """As a column spanning Parquet's row groups is. Common codes are made only if asked for."""

    def __init__(self, runs: list[tuple[Array, Array]], values: list[Any]) -> None:
        self._runs, self.values = runs, values
        self._codes: Array | None = None

    def __len__(self) -> int:
        return sum(len(codes) for codes, _ in self._runs)

    @property
    def runs(self) -> list[tuple[Array, Array]]:
        return self._runs

    @property
    def codes(self) -> Array:  # type: ignore[override]
        # Not cached_property, whose lock in Python 3.11 would make threads take turns.
        if self._codes is None:
            self._codes = self._common_codes()
        return self._codes

    def _common_codes(self) -> Array:
        codes, start = np.empty(len(self), np.int32), 0
        for own, table in self._runs:
            # A code outside its own dictionary becomes one outside them all, to be refused later.
            kernels.codes.translate(own, np.append(table, -1), codes[start:])
            start += len(own)
        return codes


@dataclass(frozen=True)
class Ragged:
    """Row i holds `items[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    items: Block
    cells: Array | None = None
    """For rows of a sparse matrix, whose items are column numbers: the value stored at each."""
    sets: Array | None = None
    """Marks the rows that were given as Python sets, if any were."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def row_of(self, items: Array) -> Array:
        return np.searchsorted(self.offsets, items, side="right") - 1

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Makes errors about items name their rows."""
        try:
            yield
        except RowError as error:
            raise error.at(self.row_of(error.rows)) from None

    def keep_items(self, keep: Array) -> Ragged:
        cells = None if self.cells is None else self.cells[keep]
        items = take(self.items, np.flatnonzero(keep))
        return replace(self, offsets=offsets_of(keep)[self.offsets], items=items, cells=cells)


Block: TypeAlias = Array | list[Any] | Coded | Ragged


def offsets_of(lengths: Any) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def take(block: Block, rows: Array) -> Block:
    if isinstance(block, list):
        return [block[row] for row in rows.tolist()]
    if isinstance(block, Coded):
        return Coded(block.codes[rows], block.values)
    if isinstance(block, Ragged):
        lengths = block.lengths[rows]
        offsets = offsets_of(lengths)
        items = np.repeat(block.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        cells = None if block.cells is None else block.cells[items]
        sets = None if block.sets is None else block.sets[rows]
        return Ragged(offsets, take(block.items, items), cells, sets)
    return block[rows]


def sliced(block: Block, start: int, stop: int) -> Block:
    if isinstance(block, Coded):
        return Coded(block.codes[start:stop], block.values)
    return take(block, np.arange(start, stop)) if isinstance(block, Ragged) else block[start:stop]


def head(block: Block) -> list[Any]:
    """Enough of the first values to tell what kind they are."""
    return as_list(sliced(block, 0, min(len(block), 64)))


def as_list(block: Block) -> list[Any]:
    if isinstance(block, Coded):
        return [block.values[code] for code in block.codes.tolist()]
    if isinstance(block, Ragged):
        items, offsets = as_list(block.items), block.offsets.tolist()
        return [items[start:stop] for start, stop in pairwise(offsets)]
    if isinstance(block, list):
        return block
    # Finer times than Python has would come out as plain numbers.
    return list((block.astype("M8[us]") if block.dtype.kind == "M" else block).tolist())


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def is_row(value: object) -> bool:
    """Whether `value` is a collection, as opposed to one label or number."""
    return isinstance(value, list | tuple | Set | range) or getattr(value, "ndim", 0) > 0


def is_numeric(block: Block) -> TypeGuard[Array]:
    return isinstance(block, np.ndarray) and block.dtype.kind in "biuf"


def as_ragged(name: str, block: Block) -> Ragged:
    if isinstance(block, Ragged):
        return block
    if isinstance(block, np.ndarray) and block.ndim == 2:
        return Ragged(np.arange(len(block) + 1) * block.shape[1], block.reshape(-1))
    rows = as_list(block)
    kinds = set(map(type, rows))
    if not kinds <= {list, tuple, set, frozenset}:
        if bare := [place for place, row in enumerate(rows) if not is_row(row)]:
            problem = f"{brief(rows[bare[0]])} is not a row of labels; give a list or set per row"
            raise RowError(name, bare, problem)
        rows = [row.tolist() if hasattr(row, "tolist") else row for row in rows]
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    sets = None
    if any(issubclass(kind, Set) for kind in kinds):
        sets = np.array([isinstance(row, Set) for row in rows])
    return Ragged(offsets, list(chain.from_iterable(rows)), sets=sets)


def as_numbers(name: str, block: Block) -> Array:
    """One number a row, NaN where it is missing."""
    if is_numeric(block):
        return block
    values = as_list(block)
    if not set(map(type, values)) <= {int, float, bool}:
        values = [np.nan if is_missing(value) else python_scalar(value) for value in values]
        if wrong := [row for row, value in enumerate(values) if not _is_real(value)]:
            raise RowError(name, wrong, f"{brief(values[wrong[0]])} is not a number")
    try:
        return np.array(values, np.float64)
    except OverflowError:
        raise InputError(f"{name} holds a number too large for a float") from None


def as_matrix(name: str, block: Block, width: int, remedy: str = "") -> Array:
    """`width` numbers a row, NaN where one is missing."""
    if is_numeric(block) and block.shape[1:] == (width,):
        return block
    rows = as_ragged(name, block)
    if rows.cells is not None:
        matrix = np.zeros((len(rows), width), rows.cells.dtype)
        places = np.repeat(np.arange(len(rows)), rows.lengths), np.asarray(rows.items)
        np.add.at(matrix, places, rows.cells)
        return matrix
    if len(uneven := np.flatnonzero(rows.lengths != width)):
        problem = f"has {rows.lengths[uneven[0]]} values where {width} are needed{remedy}"
        raise RowError(name, uneven, problem)
    with rows.locating_errors():
        return as_numbers(name, rows.items).reshape(len(rows), width)


def python_scalar(value: Any) -> Any:
    """Unwraps NumPy scalars and tensors with no axes."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _is_real(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, complex)
