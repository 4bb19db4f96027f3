"""Comparing a column of cells with one value of a condition."""

from __future__ import annotations

import operator
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date
from decimal import Decimal
from typing import Any

import numpy as np

from streameval.errors import RowError
from streameval.files.cells import spelling
from streameval.files.cells.times import TimeReader
from streameval.files.cells.typed import EXACT_FLOAT_LIMIT, cell_values, numbers_of
from streameval.files.rows import Cells, as_pylist
from streameval.inputs import times
from streameval.inputs.clocks import Clock
from streameval.inputs.columns import values_of
from streameval.inputs.distinct import coded
from streameval.inputs.values import Array, Coded, Instants, as_list, is_missing, is_numeric

# The outcomes of a comparison. The first two are False and True, so a mask can be viewed as them.
FAILS = 0
HOLDS = 1
UNCLEAR = 2

NO_NUMBER: Any = object()
"""As a bound, it equals an empty cell and one such as NA."""


def compared(
    cells: Cells, compare: Callable[..., Any], bound: Any, reader: TimeReader, clock: Clock | None
) -> Array:
    """Return FAILS, HOLDS or UNCLEAR for each cell. The bound None equals an empty cell."""
    if isinstance(bound, date):
        return _compared_in_time(cells, compare, bound, reader, clock)
    is_number = isinstance(bound, int | float)
    fits_float64 = is_number and abs(bound) < EXACT_FLOAT_LIMIT and not _has_narrow_floats(cells)
    values = numbers_of(cells) if fits_float64 else cell_values(cells)
    if is_numeric(values) and not isinstance(bound, str):
        if not is_number:  # The bound stands for a missing value, which among numbers is NaN.
            return np.asarray(values != values).view(np.int8)
        # NumPy takes a Python number in the column's own type, so 0.7 is a float32's 0.7.
        with np.errstate(over="ignore"):
            holds = compare(values + values.dtype.type(0), bound)
        return np.asarray(holds).view(np.int8)
    try:
        rows = coded("where", values)
    except RowError:  # Some are lists.
        return np.array(
            [_compared_cell(cell, compare, bound) for cell in as_pylist(cells)], np.int8
        )
    return rows.spread([_compared_cell(cell, compare, bound) for cell in rows.values]).astype(
        np.int8
    )


def _has_narrow_floats(cells: Cells) -> bool:
    return not isinstance(cells, list) and cells.type in ("float32", "float16")


def _compared_cell(cell: Any, compare: Callable[..., Any], bound: Any) -> int:
    """Return FAILS, HOLDS or UNCLEAR for one cell and a bound that is no time."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    is_empty = is_missing(cell) or (isinstance(cell, str) and not cell.strip())
    if isinstance(bound, str) and isinstance(cell, str) and cell.strip() == bound:
        return int(compare(bound, bound))  # Even if it is a spreadsheet's error.
    is_empty = is_empty or spelling.is_null(cell)
    if bound is None:
        return int(is_empty)
    if bound is NO_NUMBER:
        return int(is_empty or spelling.may_mean_missing(cell))
    if is_empty or (not isinstance(bound, str) and spelling.may_mean_missing(cell)):
        return FAILS
    if isinstance(bound, str):
        text = cell.strip() if isinstance(cell, str) else str(spelling.scalar(cell))
        return int(compare(unicodedata.normalize("NFC", text), bound))
    number = float(cell) if isinstance(cell, Decimal) else spelling.exact_number(cell)
    if isinstance(number, int | float):
        return int(compare(number, bound))
    return FAILS if compare is operator.eq and isinstance(cell, str) else UNCLEAR


def _compared_in_time(
    cells: Cells, compare: Callable[..., Any], bound: date, reader: TimeReader, clock: Clock | None
) -> Array:
    """Return FAILS, HOLDS or UNCLEAR for each cell, read as a time."""
    unit = getattr(clock, "unit", "s")
    zone = getattr(clock, "zone", UTC)
    values = values_of(reader.read(cells))
    limit = times.microseconds_of(bound, unit, zone)

    def outcome_of(cell: Any) -> int:
        if is_missing(cell):
            return FAILS
        with suppress(ValueError, OverflowError):
            return int(compare(times.microseconds_of(cell, unit, zone), limit))
        return UNCLEAR

    if isinstance(values, np.ndarray):
        with suppress(RowError):  # Some are missing, or as far off as 9999-12-31.
            return np.asarray(compare(times.microseconds(values, unit, zone), limit)).view(np.int8)
    if isinstance(values, Instants):
        zone = UTC
    try:
        rows = coded("where", values)
    except RowError:  # Some are lists.
        return np.array(list(map(outcome_of, as_list(values))), np.int8)
    return rows.spread(list(map(outcome_of, rows.values))).astype(np.int8)


def unclear_if_number(cells: Cells, outcomes: Array) -> Array:
    """Return the outcomes with UNCLEAR for numbers, which would all sort before a word."""
    values = cell_values(cells)
    if is_numeric(values):
        is_number = values == values
    elif isinstance(values, Coded):
        is_number = values.spread(list(map(_is_number, values.values))) > 0
    else:
        is_number = np.array(list(map(_is_number, as_pylist(cells))), bool)
    return np.where(is_number, UNCLEAR, outcomes).astype(np.int8)


def _is_number(cell: Any) -> bool:
    return isinstance(spelling.scalar(cell), int | float)
