"""Conditions on cells, such as `v>1`. They are parsed and compared, and never run as code."""

from __future__ import annotations

import operator
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.errors import InputError, RowError, brief
from streameval.inputs import time_text, times
from streameval.inputs.clocks import Clock
from streameval.inputs.columns import values_of
from streameval.inputs.distinct import coded
from streameval.inputs.values import Array, Instants, as_list, is_missing, is_numeric
from streameval.sources.cells import spelling
from streameval.sources.cells.times import TimeReader
from streameval.sources.cells.typed import cell_values, numbers_of
from streameval.sources.rows import Cells, as_pylist

FAILS, HOLDS, UNCLEAR = 0, 1, 2

_SECONDS_A_YEAR = 365 * 86_400
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CONDITION = re.compile(
    rf"""\s*({_QUOTED}|`[^`]*`|[^<>=!"'`]+?)\s*"""
    r"(<=|>=|==|!=|<>|<|>|=|(?<=\s)(?:not )?in(?= *[(\[]))\s*(.*?)\s*",
    re.DOTALL | re.IGNORECASE,
)
_VALUE = re.compile(rf"""{_QUOTED}|[^<>=|&"'`][^<>=]*""")
_LIST = re.compile(rf"""[(\[]\s*(?:(?:{_QUOTED}|[^,"'()\[\]]++)\s*,?\s*)++[)\]]""")
_ITEM = re.compile(rf"""{_QUOTED}|[^,\s][^,]*""")
_COMPOUND = re.compile(r"\s(and|or|&&?|\|\|?)\s|;", re.IGNORECASE)


class Condition:
    """Numbers compare as numbers, times as times, and the rest, or what is quoted, as text.

    An empty cell meets only `name=""`.
    """

    def __init__(self, text: str) -> None:
        parts = _CONDITION.fullmatch(text) if isinstance(text, str) and len(text) < 1e5 else None
        sign, value = (parts[2].lower(), parts[3]) if parts else ("", "")
        is_list = sign.endswith("in")
        is_compound = _COMPOUND.search(re.sub(_QUOTED, "", value))
        if not parts or is_compound or not (_LIST if is_list else _VALUE).fullmatch(value):
            raise InputError(
                f"where={brief(text)} is not a condition; write one like 'v>1', 'region!=eu' or "
                "'region in (eu, us)', quote a value that has signs, and give several one by one"
            )
        self.text, self.column = text, _unquoted(parts[1])
        self._order, self._is_negated = _ORDERS.get(sign), sign in ("!=", "<>", "not in")
        self._bounds = [
            _bound(v.strip()) for v in (_ITEM.findall(value[1:-1]) if is_list else [value])
        ]
        if self._order and self._bounds == [None]:
            raise InputError(f"where={brief(text)} compares with nothing")
        if self._order and value[0].isdecimal() and isinstance(self._bounds[0], str):
            raise InputError(
                f"where={brief(text)} compares with neither a number nor a whole date; for the "
                "order of text, in which 10 is before 9, quote the value"
            )

    def test(self, cells: Cells, reader: TimeReader, clock: Clock | None) -> Array:
        """FAILS, HOLDS or UNCLEAR for each."""
        compare = self._order or operator.eq
        each = [_compared(cells, compare, bound, reader, clock) for bound in self._bounds]
        if self._order:
            return each[0]
        holds, unclear = (
            np.logical_or.reduce([f == kind for f in each]) for kind in (HOLDS, UNCLEAR)
        )
        unclear &= ~holds
        if self._is_negated:
            holds = ~holds & (_compared(cells, operator.eq, None, reader, clock) == FAILS)
        return np.where(unclear, UNCLEAR, holds).astype(np.int8)

    def may_hold(self, ends: pa.Array, reader: TimeReader, clock: Clock | None) -> bool:
        """For some cell from the least to the greatest, or an empty one."""
        if None in self._bounds:
            return True
        if ends[0] == ends[1]:
            return bool(self.test(ends, reader, clock).any())
        is_ordered = pa.types.is_integer(ends.type) or pa.types.is_floating(ends.type)
        kind = date if pa.types.is_temporal(ends.type) else int | float if is_ordered else ()
        if self._is_negated or not all(isinstance(bound, kind) for bound in self._bounds):
            return True
        if self._order:
            return bool(self.test(ends, reader, clock).any())
        return any(
            _compared(ends[:1], operator.le, bound, reader, clock).all()
            and _compared(ends[1:], operator.ge, bound, reader, clock).all()
            for bound in self._bounds
        )

    def objection(self, cells: Cells, rows: Array) -> RowError:
        cell = as_pylist(cells[rows[0] : rows[0] + 1])[0]
        problem = f"{brief(cell)} cannot be compared as in {brief(self.text)}"
        is_time = isinstance(self._bounds[0], date)
        return RowError("where", rows, problem + "; say how it reads with time_format=" * is_time)


def _unquoted(text: str) -> str:
    return text[1:-1] if text[0] in "\"'`" else text.strip()


def _bound(given: str) -> Any:
    text = unicodedata.normalize("NFC", _unquoted(given).strip())
    if given[0] not in "\"'" and isinstance(number := spelling.exact_number(text), int | float):
        if not isinstance(spelling.number(text, may_be_large=True), str):
            return number
        return text
    with suppress(ValueError):
        return text or None if text.isdecimal() else time_text.parsed(text)
    if time_text.is_ambiguous(text):
        raise InputError(f"where= cannot tell the day in {brief(text)}; write it as 2024-05-31")
    return text or None


def _compared(
    cells: Cells, compare: Callable[..., Any], bound: Any, reader: TimeReader, clock: Clock | None
) -> Array:
    if isinstance(bound, date):
        return _compared_in_time(cells, compare, bound, reader, clock)
    is_number = isinstance(bound, int | float)
    is_plain = is_number and abs(bound) < 2**53 and not _has_narrow_floats(cells)
    values = numbers_of(cells) if is_plain else cell_values(cells)
    if is_numeric(values) and (is_number or bound is None):
        # NumPy takes a Python number in the column's own type, so 0.7 is a float32's 0.7.
        with np.errstate(over="ignore"):
            found = (
                values != values if bound is None else compare(values + values.dtype.type(0), bound)
            )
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
    if is_missing(cell) or (isinstance(cell, str) and not cell.strip()):
        return int(bound is None)
    if bound is None:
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
    # Unless a unit was given, a number so small is no time in seconds.
    least = _SECONDS_A_YEAR if reader.looks_for_days else -np.inf

    def one(cell: Any) -> int:
        if is_missing(cell):
            return FAILS
        with suppress(ValueError, OverflowError):
            if not isinstance(cell, int | float) or cell >= least:
                return int(compare(times.microseconds_of(cell, unit, zone), limit))
        return UNCLEAR

    if isinstance(values, np.ndarray) and not (is_numeric(values) and (values < least).any()):
        with suppress(RowError):  # Some are missing, or as far off as 9999-12-31.
            return np.asarray(compare(times.microseconds(values, unit, zone), limit)).view(np.int8)
    zone = UTC if isinstance(values, Instants) else zone
    try:
        rows = coded("where", values)
    except RowError:  # Some are lists.
        return np.array(list(map(one, as_list(values))), np.int8)
    return rows.spread(list(map(one, rows.values))).astype(np.int8)
