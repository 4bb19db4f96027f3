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
from streameval.inputs.values import Array, Coded, Values, as_list, is_numeric, packed_as


def codes_in(known: dict[Any, int], rows: list[Any]) -> Array:
    """Each row's entry in a dict, with no Python run for any."""
    found = itemgetter(*rows)(known) if len(rows) > 1 else [known[row] for row in rows]
    return packed_as(np.int64, found)


def coded(name: str, values: Values) -> Coded:
    if isinstance(values, Coded):
        return values
    if is_numeric(values) and values.dtype == np.int64 and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low < len(values):
            return Coded(values - low, list(range(low, high + 1)))
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufmM":
        # Finer times than Python has would come out as plain numbers.
        unit = f"{values.dtype.kind}8[us]" if values.dtype.kind in "mM" else values.dtype
        found, codes = np.unique(values.astype(unit, copy=False), return_inverse=True)
        return Coded(codes, found.tolist())
    rows = as_list(values)
    seen: dict[Any, int] = defaultdict(count().__next__)
    try:
        return Coded(codes_in(seen, rows), list(seen))
    except TypeError:
        nested = [place for place, row in enumerate(rows) if _objection(hash, row)]
        raise RowError(name, nested or [0], "holds a collection, not one label") from None


def distinct(name: str, values: Values) -> Coded:
    """Like `coded`, with no value that goes unused."""
    rows = coded(name, values)
    if len(rows) and not 0 <= rows.codes.min() <= rows.codes.max() < len(rows.values):
        raise InputError(f"{name} is a damaged dictionary column: a code lies outside it")
    used = np.zeros(len(rows.values), bool)
    used[rows.codes] = True
    if used.all():
        return rows
    return Coded(rows.spread(used.cumsum() - 1), [rows.values[i] for i in used.nonzero()[0]])


def converted(name: str, rows: Coded, convert: Callable[[Any], Any]) -> Coded:
    """With `convert` applied to each value. Its ValueError is raised for the value's rows."""
    try:
        return Coded(rows.codes, list(map(convert, rows.values)))
    except ValueError:
        wrong, first = holding(rows, [_objection(convert, value) for value in rows.values])
    objection = _objection(convert, first)
    if isinstance(objection, FractionError) and name == "y_true":
        problem = f"{brief(first)} is not a whole number; if it marks a draw, pass ignore={first}"
        fraction = RowError(name, wrong, problem)
        fraction.remedy = SOFT_TARGETS
        raise fraction
    error = MissingError if isinstance(objection, NoValueError) else RowError
    raise error(name, wrong, str(objection))


def holding(rows: Coded, chosen: Sequence[object]) -> tuple[Array, Any]:
    """The rows that hold one of the chosen values, and the first row's value."""
    found = np.flatnonzero(rows.spread(list(map(bool, chosen))))
    return found, rows.values[rows.codes[found[0]]]


def _objection(convert: Callable[[Any], Any], value: Any) -> Exception | None:
    try:
        convert(value)
    except (ValueError, TypeError) as error:
        return error
    return None
