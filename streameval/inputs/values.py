"""The four forms that the values in some rows of a column take, whichever library held them.

They are a NumPy array, a Python list, `Coded` and `Ragged`.

A file's cell that cannot be read holds the ValueError that says why, to be raised if it is used.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from numbers import Number
from operator import countOf
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from streameval import kernels
from streameval.errors import RowError, brief
from streameval.kernels import UNKNOWN

Array: TypeAlias = NDArray[Any]

_HEAD_ROWS = 64
_FLOAT64 = np.dtype(np.float64)
_PANDAS_AND_NUMPY_MISSING_TYPES = ("NAType", "NaTType", "MaskedConstant")


class Instants(np.ndarray[Any, Any]):
    """Times that had a zone, now in UTC. A plain array of times has none."""


class Coded:
    """Dictionary-coded rows: row i holds `values[codes[i]]`. Values may repeat or go unused."""

    def __init__(self, codes: Array, values: list[Any]) -> None:
        self.codes = codes
        self.values = values

    def __len__(self) -> int:
        return len(self.codes)

    def spread(self, per_value: Any) -> Array:
        """Return a whole number for each row, given one for each value.

        A code that lies outside the values gives UNKNOWN.
        """
        table = np.empty(len(per_value) + 1, np.int64)
        table[:-1] = per_value
        table[-1] = UNKNOWN
        per_row = np.empty(len(self.codes), np.int64)
        kernels.ids.translate(self.codes, table, per_row)
        return per_row


@dataclass
class Ragged:
    """Rows of any lengths: row i holds `items[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    items: Values
    cells: Array | None = None
    """For rows of a sparse matrix, whose items are column numbers: the value stored at each."""
    sets: Array | None = None
    """Marks the rows that were given as Python sets, if any were."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        """The number of items in each row."""
        return self.offsets[1:] - self.offsets[:-1]

    def row_of(self, items: Array) -> Array:
        """Return the row that holds each of some places in `items`."""
        return np.searchsorted(self.offsets, items, side="right") - 1

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Make errors about items name the rows that hold them."""
        try:
            yield
        except RowError as error:
            raise error.at(self.row_of(error.rows)) from None


Values: TypeAlias = Array | list[Any] | Coded | Ragged


def offsets_of(lengths: Any) -> Array:
    """Return where each row starts, and last where they all end, given their lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def extremes(numbers: Array) -> tuple[Any, Any]:
    """Return the least and the greatest of some numbers, as Python's own. A NaN makes both NaN.

    `min` and `max` take several times as long to set up.
    """
    return numbers.item(numbers.argmin()), numbers.item(numbers.argmax())


def take(values: Values, rows: Array) -> Values:
    """Return the rows at some places, in the same form."""
    if isinstance(values, list):
        return [values[row] for row in rows.tolist()]
    if isinstance(values, Coded):
        return Coded(values.codes[rows], values.values)
    if isinstance(values, Ragged):
        lengths = values.lengths[rows]
        offsets = offsets_of(lengths)
        items = np.repeat(values.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        cells = None if values.cells is None else values.cells[items]
        sets = None if values.sets is None else values.sets[rows]
        return Ragged(offsets, take(values.items, items), cells, sets)
    return values[rows]


def sliced(values: Values, start: int, stop: int) -> Values:
    """Return the rows from `start` to `stop`, in the same form."""
    if isinstance(values, Coded):
        return Coded(values.codes[start:stop], values.values)
    if isinstance(values, Ragged):
        return take(values, np.arange(start, stop))
    return values[start:stop]


def head(values: Values) -> list[Any]:
    """Return enough of the first values to tell what kind they are."""
    return as_list(sliced(values, 0, min(len(values), _HEAD_ROWS)))


def as_list(values: Values) -> list[Any]:
    """Return the rows as a list of Python values."""
    if isinstance(values, Coded):
        return list(map(values.values.__getitem__, values.codes.tolist()))
    if isinstance(values, Ragged):
        items = as_list(values.items)
        return [items[start:stop] for start, stop in pairwise(values.offsets.tolist())]
    if isinstance(values, list):
        return values
    # Finer times than Python has would come out as plain numbers. Dates stay dates.
    if values.dtype.kind == "M" and values.dtype != "M8[D]":
        values = values.astype("M8[us]")
    return list(values.tolist())


def is_missing(value: object) -> bool:
    """Return whether a value is None, NaN, or a library's marker for a missing value."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in _PANDAS_AND_NUMPY_MISSING_TYPES


def is_row(value: object) -> bool:
    """Return whether a value is a collection, as opposed to one label or number."""
    if type(value) in (float, int, str):  # This spares the slow test for an abstract class.
        return False
    return isinstance(value, (list, tuple, range, Set)) or getattr(value, "ndim", 0) > 0


def is_numeric(values: Values) -> TypeGuard[Array]:
    """Return whether the values are an array of booleans, integers or floats."""
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf"


def as_ragged(name: str, values: Values) -> Ragged:
    """Return rows that are collections as a Ragged, or raise for those that are not."""
    if isinstance(values, Ragged):
        return values
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return Ragged(np.arange(len(values) + 1) * values.shape[1], values.reshape(-1))
    rows = as_list(values)
    row_types = set(map(type, rows))
    if not row_types <= {list, tuple, set, frozenset}:
        scalars = [place for place, row in enumerate(rows) if not is_row(row)]
        if scalars:
            first = rows[scalars[0]]
            problem = f"{brief(first)} is not a row of labels; give a list or set per row"
            raise RowError(name, scalars, problem)
        rows = [row.tolist() if hasattr(row, "tolist") else row for row in rows]
    sets = None
    if row_types <= {set, frozenset}:
        sets = np.ones(len(rows), bool)
    elif row_types != {list} and any(issubclass(row_type, Set) for row_type in row_types):
        sets = np.array([isinstance(row, Set) for row in rows])
    offsets = packed_as(np.int64, [0, *accumulate(map(len, rows))])
    return Ragged(offsets, _joined(rows), sets=sets)


def items_of_even_rows(values: Values, length: int) -> Values | None:
    """Return the items in all rows, or None unless each is a sequence of this length."""
    if type(values) is list and countOf(map(type, values), list) == len(values):
        return _joined(values) if countOf(map(len, values), length) == len(values) else None
    try:
        rows = as_ragged("", values)
    except RowError:
        return None
    return None if rows.sets is not None or np.count_nonzero(rows.lengths != length) else rows.items


def _joined(rows: list[Any]) -> list[Any]:
    """Return the items of some collections, which is quicker row by row than with `chain`."""
    items: list[Any] = []
    for row in rows:
        items.extend(row)
    return items


def packed_as(dtype: type[np.int64 | np.float64], numbers: Sequence[Any]) -> Array:
    """Return Python numbers as a read-only array, several times faster than np.array does.

    Raise struct.error for a value that does not fit the type.
    """
    code = "q" if dtype is np.int64 else "d"
    return np.frombuffer(_packer(code, len(numbers)).pack(*numbers), dtype)


@lru_cache(maxsize=256)
def _packer(code: str, count: int) -> struct.Struct:
    return struct.Struct(f"{count}{code}")


def numbers_in(rows: list[Any]) -> Array | None:
    """Return a list of Python numbers as an array, or None if that would change any of them."""
    first_type = type(rows[0])
    if first_type is int:
        return as_integers(rows)
    if first_type not in (float, bool) or countOf(map(type, rows), first_type) < len(rows):
        return None
    if first_type is float:
        return packed_as(np.float64, rows)
    return np.frombuffer(bytes(rows), bool)


def as_integers(values: Values) -> Array | None:
    """Return the values as int64, or None unless they are all whole numbers that fit."""
    if isinstance(values, list):
        if values and type(values[0]) is str:  # Text is common, and an exception is slow.
            return None
        try:
            return packed_as(np.int64, values)
        except (struct.error, TypeError):
            return None
    if not is_numeric(values) or (values.dtype == np.uint64 and values.max(initial=0) >= 2**63):
        return None
    if values.dtype.kind != "f":
        return np.ascontiguousarray(values, np.int64)
    integers = np.empty(len(values), np.int64)
    are_whole = kernels.ids.whole(np.ascontiguousarray(values), integers)
    return integers if are_whole else None


def as_numbers(name: str, values: Values) -> Array:
    """Return one number for each row, NaN where it is missing. Raise for rows of anything else."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values
    rows = as_list(values)
    if not _are_python_numbers(rows):
        rows = [np.nan if is_missing(value) else python_scalar(value) for value in rows]
        bad_rows = [row for row, value in enumerate(rows) if not _is_real(value)]
        if bad_rows:
            first = rows[bad_rows[0]]
            if isinstance(first, ValueError):  # A file's cell that could not be read.
                raise RowError(name, bad_rows, str(first))
            raise RowError(name, bad_rows, f"{brief(first)} is not a number")
    try:
        return packed_as(np.float64, rows)
    except struct.error:
        huge = [row for row, value in enumerate(rows) if 2**1023 < abs(value) < np.inf]
        raise RowError(name, huge or [0], "holds a number too large for a float") from None


def _are_python_numbers(rows: list[Any]) -> bool:
    """Return whether a list holds only Python's own real numbers.

    Their sum is a float, and that of anything else is not. Adding is much quicker than asking each
    for its type.
    """
    if rows and type(rows[0]) not in (float, int, bool):
        return False
    try:
        return type(sum(rows, 0.0)) is float
    except Exception:  # Adding another library's values can raise anything.
        return False


def as_mask(values: Values) -> Array:
    """Return the `mask` argument as booleans, or raise for rows that hold anything but 0 or 1."""
    if type(values) is np.ndarray and values.dtype.kind == "b":
        return np.ascontiguousarray(values)
    numbers = as_numbers("mask", values)
    mask = np.ascontiguousarray(numbers, bool)
    refuse("mask", numbers, mask != numbers, "is neither true nor false")
    return mask


def as_weights(values: Values) -> Array:
    """Return the `sample_weight` argument as float64. Its range is not checked here."""
    return np.ascontiguousarray(as_numbers("sample_weight", values), _FLOAT64)


def refuse(
    name: str, values: Array, wrong: Array, problem: str, error: type[RowError] = RowError
) -> None:
    """Raise for the rows in which any value is `wrong`, naming the first and then the `problem`."""
    if np.count_nonzero(wrong):
        rows = np.flatnonzero(wrong.reshape(len(wrong), -1).any(axis=1))
        raise error(name, rows, f"{brief(values[wrong][0])} {problem}")


def as_matrix(name: str, values: Values, width: int, remedy: str = "") -> Array:
    """Return `width` numbers for each row, NaN where one is missing.

    A sparse matrix's absent entries become 0. `remedy` ends the error for a row of another length.
    """
    if is_numeric(values) and values.shape[1:] == (width,):
        return values
    items = items_of_even_rows(values, width) if type(values) is list else None
    if type(items) is list and _are_python_numbers(items):
        return packed_as(np.float64, items).reshape(len(values), width)
    rows = as_ragged(name, values)
    if rows.cells is not None:
        matrix = np.zeros((len(rows), width), rows.cells.dtype)
        row_of_cell = np.repeat(np.arange(len(rows)), rows.lengths)
        # As in SciPy, entries for the same place add up.
        np.add.at(matrix, (row_of_cell, np.asarray(rows.items)), rows.cells)
        return matrix
    uneven = (rows.lengths != width).nonzero()[0]
    if len(uneven):
        problem = f"has {rows.lengths[uneven[0]]} values where {width} are needed{remedy}"
        raise RowError(name, uneven, problem)
    with rows.locating_errors():
        return as_numbers(name, rows.items).reshape(len(rows), width)


def python_scalar(value: Any) -> Any:
    """Return the Python value in a NumPy scalar or a tensor with no axes, or else the value."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _is_real(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, complex)
