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
from streameval.files.cells.typed import cell_values, numbers_of
from streameval.files.rows import Cells, as_pylist
from streameval.inputs import times
from streameval.inputs.clocks import Clock
from streameval.inputs.columns import values_of
from streameval.inputs.distinct import coded
from streameval.inputs.values import Array, Coded, Instants, as_list, is_missing, is_numeric

FAILS, HOLDS, UNCLEAR = 0, 1, 2

NO_NUMBER: Any = object()
"""As a bound, it equals an empty cell and one such as NA."""


def compared(
    cells: Cells, compare: Callable[..., Any], bound: Any, reader: TimeReader, clock: Clock | None
) -> Array:
    """Return FAILS, HOLDS or UNCLEAR for each cell. The bound None equals an empty cell."""
    if isinstance(bound, date):
        return _compared_in_time(cells, compare, bound, reader, clock)
    is_number = isinstance(bound, int | float)
    is_plain = is_number and abs(bound) < 2**53 and not _has_narrow_floats(cells)
    values = numbers_of(cells) if is_plain else cell_values(cells)
    if is_numeric(values) and not isinstance(bound, str):
        # NumPy takes a Python number in the column's own type, so 0.7 is a float32's 0.7.
        with np.errstate(over="ignore"):
            found = compare(values + values.dtype.type(0), bound) if is_number else values != values
        return np.asarray(found).view(np.int8)
    try:
        rows = coded("where", values)
    except RowError:  # Some are lists.
        return np.array([_one(cell, compare, bound) for cell in as_pylist(cells)], np.int8)
    return rows.spread([_one(cell, compare, bound) for cell in rows.values]).astype(np.int8)


def _has_narrow_floats(cells: Cells) -> bool:
    return not isinstance(cells, list) and cells.type in ("float32", "float16")


def _one(cell: Any, compare: Callable[..., Any], bound: Any) -> int:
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
    unit, zone = getattr(clock, "unit", "s"), getattr(clock, "zone", UTC)
    values, limit = values_of(reader.read(cells)), times.microseconds_of(bound, unit, zone)

    def one(cell: Any) -> int:
        if is_missing(cell):
            return FAILS
        with suppress(ValueError, OverflowError):
            return int(compare(times.microseconds_of(cell, unit, zone), limit))
        return UNCLEAR

    if isinstance(values, np.ndarray):
        with suppress(RowError):  # Some are missing, or as far off as 9999-12-31.
            return np.asarray(compare(times.microseconds(values, unit, zone), limit)).view(np.int8)
    zone = UTC if isinstance(values, Instants) else zone
    try:
        rows = coded("where", values)
    except RowError:  # Some are lists.
        return np.array(list(map(one, as_list(values))), np.int8)
    return rows.spread(list(map(one, rows.values))).astype(np.int8)


def unclear_if_number(cells: Cells, found: Array) -> Array:
    """Return `found`, with UNCLEAR for numbers: every one of them is before a word."""
    values = cell_values(cells)
    if is_numeric(values):
        is_number = values == values
    elif isinstance(values, Coded):
        is_number = values.spread(list(map(_is_number, values.values))) > 0
    else:
        is_number = np.array(list(map(_is_number, as_pylist(cells))), bool)
    return np.where(is_number, UNCLEAR, found).astype(np.int8)


def _is_number(cell: Any) -> bool:
    return isinstance(spelling.scalar(cell), int | float)
