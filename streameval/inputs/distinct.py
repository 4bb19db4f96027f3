"""The distinct values in a column, so that Python runs once for each, and not for each row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np

from streameval.errors import (
    SOFT_TARGETS,
    FractionError,
    InputError,
    MissingError,
    NoValueError,
    RowError,
    brief,
)
from streameval.inputs.values import Array, Coded, Values, as_list, extremes, is_numeric, packed_as


def entries_of(known: dict[Any, int], rows: list[Any]) -> Sequence[int]:
    """Return each row's entry in a dict, without running Python code for each row."""
    # Only with several keys does itemgetter return a tuple.
    return itemgetter(*rows)(known) if len(rows) > 1 else [known[row] for row in rows]


def coded(name: str, values: Values) -> Coded:
    """Return a column as a list of values and a code for each row. Some values may go unused."""
    if isinstance(values, Coded):
        return values
    if is_numeric(values) and values.dtype == np.int64 and len(values):
        lowest, highest = extremes(values)
        if highest - lowest < len(values):  # Listing a short range is faster than sorting.
            return Coded(values - lowest, list(range(lowest, highest + 1)))
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufmM":
        # Finer times than Python has would come out as plain numbers.
        dtype = values.dtype
        if dtype.kind in "mM" and dtype != "M8[D]":
            dtype = np.dtype(f"{dtype.kind}8[us]")
        unique, codes = np.unique(values.astype(dtype, copy=False), return_inverse=True)
        return Coded(codes, unique.tolist())
    rows = as_list(values)
    codes_by_value: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = packed_as(np.int64, entries_of(codes_by_value, rows))
    except TypeError:
        unhashable = [place for place, row in enumerate(rows) if _error_of(hash, row)]
        raise RowError(name, unhashable or [0], "holds a collection, not one label") from None
    return Coded(codes, list(codes_by_value))


def distinct(name: str, values: Values) -> Coded:
    """Return a column as a list of values and a code for each row. Every value is used."""
    rows = coded(name, values)
    if rows is values and len(rows):  # These codes are another library's.
        lowest, highest = extremes(rows.codes)
        if lowest < 0 or highest >= len(rows.values):
            raise InputError(f"{name} is a damaged dictionary column: a code lies outside it")
    if len(rows) and len(rows.values) == 1:
        return rows
    is_used = np.zeros(len(rows.values), bool)
    is_used[rows.codes] = True
    if np.count_nonzero(is_used) == len(is_used):
        return rows
    new_codes = is_used.cumsum() - 1
    used_values = [rows.values[code] for code in is_used.nonzero()[0]]
    return Coded(rows.spread(new_codes), used_values)


def converted(name: str, rows: Coded, convert: Callable[[Any], Any]) -> Coded:
    """Return a coded column with `convert` applied to each value.

    If that raises a ValueError, raise a RowError for all the rows whose values it refuses.
    """
    try:
        return Coded(rows.codes, list(map(convert, rows.values)))
    except ValueError:
        errors = [_error_of(convert, value) for value in rows.values]
    bad_rows, first = rows_holding(rows, errors)
    cause = _error_of(convert, first)
    if isinstance(cause, FractionError) and name == "y_true":
        problem = (
            f"{brief(first)} is not a whole number; if it marks a tie or an undecided row, pass "
            f"ignore={first}"
        )
        error = RowError(name, bad_rows, problem)
        error.remedy = SOFT_TARGETS
        raise error
    if isinstance(cause, NoValueError):
        raise MissingError(name, bad_rows, str(cause))
    raise RowError(name, bad_rows, str(cause))


def rows_holding(column: Coded, chosen: Sequence[object]) -> tuple[Array, Any]:
    """Return the rows whose value is chosen, and the value of the first of them.

    `chosen` has something true or false for each of the column's values.
    """
    rows = np.flatnonzero(column.spread(list(map(bool, chosen))))
    return rows, column.values[column.codes[rows[0]]]


def _error_of(convert: Callable[[Any], Any], value: Any) -> Exception | None:
    """Return the error with which `convert` refuses a value, or None if it takes it."""
    try:
        convert(value)
    except (ValueError, TypeError) as error:
        return error
    return None
