"""The four forms that the values in some rows of a column take, whichever library held them.

A file's cell that cannot be read holds the ValueError that says why, to be raised if it is used.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from numbers import Number
from operator import countOf
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from streameval import kernels
from streameval.errors import RowError, brief
from streameval.kernels import UNKNOWN

Array: TypeAlias = NDArray[Any]


class Instants(np.ndarray[Any, Any]):
    """Times that had a zone, now in UTC. A plain array of times has none."""


class Coded:
    """Row i holds `values[codes[i]]`. Values may repeat or go unused."""

    def __init__(self, codes: Array, values: list[Any]) -> None:
        self.codes, self.values = codes, values

    def __len__(self) -> int:
        return len(self.codes)

    def spread(self, per_value: Any) -> Array:
        """From a whole number for each value to one for each row. A bad code gives UNKNOWN."""
        out, table = np.empty(len(self.codes), np.int64), np.empty(len(per_value) + 1, np.int64)
        table[:-1], table[-1] = per_value, UNKNOWN
        kernels.ids.translate(self.codes, table, out)
        return out


@dataclass
class Ragged:
    """Row i holds `items[offsets[i]:offsets[i + 1]]`."""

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
        return self.offsets[1:] - self.offsets[:-1]

    def row_of(self, items: Array) -> Array:
        return np.searchsorted(self.offsets, items, side="right") - 1

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Makes errors about items name their rows."""
        try:
            yield
        except RowError as error:
            raise error.at(self.row_of(error.rows)) from None


Values: TypeAlias = Array | list[Any] | Coded | Ragged


def offsets_of(lengths: Any) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def take(values: Values, rows: Array) -> Values:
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
    if isinstance(values, Coded):
        return Coded(values.codes[start:stop], values.values)
    return (
        take(values, np.arange(start, stop)) if isinstance(values, Ragged) else values[start:stop]
    )


def head(values: Values) -> list[Any]:
    """Enough of the first values to tell what kind they are."""
    return as_list(sliced(values, 0, min(len(values), 64)))


def as_list(values: Values) -> list[Any]:
    if isinstance(values, Coded):
        return list(map(values.values.__getitem__, values.codes.tolist()))
    if isinstance(values, Ragged):
        items, offsets = as_list(values.items), values.offsets.tolist()
        return [items[start:stop] for start, stop in pairwise(offsets)]
    if isinstance(values, list):
        return values
    # Finer times than Python has would come out as plain numbers.
    return list((values.astype("M8[us]") if values.dtype.kind == "M" else values).tolist())


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def is_row(value: object) -> bool:
    """Whether `value` is a collection, as opposed to one label or number."""
    return isinstance(value, (list, tuple, range, Set)) or getattr(value, "ndim", 0) > 0


def is_numeric(values: Values) -> TypeGuard[Array]:
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf"


def as_ragged(name: str, values: Values) -> Ragged:
    if isinstance(values, Ragged):
        return values
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return Ragged(np.arange(len(values) + 1) * values.shape[1], values.reshape(-1))
    rows = as_list(values)
    kinds = set(map(type, rows))
    if not kinds <= {list, tuple, set, frozenset}:
        if bare := [place for place, row in enumerate(rows) if not is_row(row)]:
            problem = f"{brief(rows[bare[0]])} is not a row of labels; give a list or set per row"
            raise RowError(name, bare, problem)
        rows = [row.tolist() if hasattr(row, "tolist") else row for row in rows]
    offsets = packed_as(np.int64, [0, *accumulate(map(len, rows))])
    sets = None
    if kinds <= {set, frozenset}:
        sets = np.ones(len(rows), bool)
    elif kinds != {list} and any(issubclass(kind, Set) for kind in kinds):
        sets = np.array([isinstance(row, Set) for row in rows])
    return Ragged(offsets, list(chain.from_iterable(rows)), sets=sets)


def packed_as(dtype: type[np.int64 | np.float64], numbers: Sequence[Any]) -> Array:
    """Several times faster than np.array. Raises struct.error for what does not fit."""
    code = "q" if dtype is np.int64 else "d"
    return np.frombuffer(struct.Struct(f"{len(numbers)}{code}").pack(*numbers), dtype)


def numbers_in(rows: list[Any]) -> Array | None:
    """Python's own numbers as an array, if that keeps each as it is."""
    kind = type(rows[0])
    if kind is int:
        return as_integers(rows)
    if kind in (float, bool) and countOf(map(type, rows), kind) == len(rows):
        return packed_as(np.float64, rows) if kind is float else np.frombuffer(bytes(rows), bool)
    return None


def as_integers(values: Values) -> Array | None:
    """Whole numbers as int64. None for anything else."""
    if isinstance(values, list):
        try:
            return None if values and type(values[0]) is str else packed_as(np.int64, values)
        except (struct.error, TypeError):
            return None
    if not is_numeric(values) or (values.dtype == np.uint64 and values.max(initial=0) >= 2**63):
        return None
    if values.dtype.kind != "f":
        return np.ascontiguousarray(values, np.int64)
    out = np.empty(len(values), np.int64)
    return out if kernels.ids.whole(np.ascontiguousarray(values), out) else None


def as_numbers(name: str, values: Values) -> Array:
    """One number a row, NaN where it is missing."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values
    rows = as_list(values)
    if not set(map(type, rows)) <= {int, float, bool}:
        rows = [np.nan if is_missing(value) else python_scalar(value) for value in rows]
        if wrong := [row for row, value in enumerate(rows) if not _is_real(value)]:
            first = rows[wrong[0]]
            is_worded = isinstance(first, ValueError)
            raise RowError(
                name, wrong, str(first) if is_worded else f"{brief(first)} is not a number"
            )
    try:
        return packed_as(np.float64, rows)
    except struct.error:
        huge = [row for row, value in enumerate(rows) if 2**1023 < abs(value) < np.inf]
        raise RowError(name, huge or [0], "holds a number too large for a float") from None


def as_mask(values: Values) -> Array:
    if type(values) is np.ndarray and values.dtype.kind == "b":
        return np.ascontiguousarray(values)
    mask = np.ascontiguousarray(numbers := as_numbers("mask", values), bool)
    refuse("mask", numbers, mask != numbers, "is neither true nor false")
    return mask


def as_weights(values: Values) -> Array:
    return np.ascontiguousarray(as_numbers("sample_weight", values), np.float64)


def refuse(
    name: str, values: Array, wrong: Array, problem: str, error: type[RowError] = RowError
) -> None:
    """Raise for the rows in which any value is `wrong`."""
    if np.count_nonzero(wrong):
        rows = np.flatnonzero(wrong.reshape(len(wrong), -1).any(axis=1))
        raise error(name, rows, f"{brief(values[wrong][0])} {problem}")


def as_matrix(name: str, values: Values, width: int, remedy: str = "") -> Array:
    """`width` numbers a row, NaN where one is missing."""
    if is_numeric(values) and values.shape[1:] == (width,):
        return values
    rows = as_ragged(name, values)
    if rows.cells is not None:
        matrix = np.zeros((len(rows), width), rows.cells.dtype)
        places = np.repeat(np.arange(len(rows)), rows.lengths), np.asarray(rows.items)
        np.add.at(matrix, places, rows.cells)
        return matrix
    if len(uneven := (rows.lengths != width).nonzero()[0]):
        problem = f"has {rows.lengths[uneven[0]]} values where {width} are needed{remedy}"
        raise RowError(name, uneven, problem)
    with rows.locating_errors():
        return as_numbers(name, rows.items).reshape(len(rows), width)


def python_scalar(value: Any) -> Any:
    """Unwraps NumPy scalars and tensors with no axes."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _is_real(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, complex)
