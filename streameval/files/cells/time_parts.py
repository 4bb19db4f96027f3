"""One time from several columns, such as year, month and day, or a date and an hour."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.files.rows import Cells, in_one_piece

_UNITS = ("year", "month", "day", "hour", "minute", "second")
_YEAR_DIGITS = 4


def in_order(names: list[str]) -> list[str]:
    """Return the columns from the year down. Those that are named after units are put in order."""
    if len(names) > len(_UNITS):
        raise InputError(f"time= takes at most {len(_UNITS)} columns: {', '.join(_UNITS)}")
    by_unit = {name.strip().casefold(): name for name in names}
    needed = _UNITS[: len(names)]
    if by_unit.keys() == set(needed):
        return [by_unit[unit] for unit in needed]
    if by_unit.keys() <= set(_UNITS):
        raise InputError(
            f"time= needs a column for every unit from the year down, as in {', '.join(needed)}"
        )
    return names


def joined(columns: Mapping[str, Cells]) -> pa.Array:
    """Return each row's time as text. The first column is a year, or else a whole date."""
    first, *rest = map(_texts, columns.values())
    month, day, *time_of_day = [*rest, "01"] if len(rest) == 1 else rest
    from_year = _with_time_of_day(pc.binary_join_element_wise(first, month, day, "-"), time_of_day)
    is_year = pc.equal(pc.utf8_length(first), _YEAR_DIGITS)
    if pc.all(is_year).as_py():
        return from_year
    return pc.if_else(is_year, from_year, _with_time_of_day(first, rest))


def _with_time_of_day(days: pa.Array, time_of_day: list[pa.Array]) -> pa.Array:
    if not time_of_day:
        return days
    return pc.binary_join_element_wise(days, pc.binary_join_element_wise(*time_of_day, ":"), " ")


def _texts(cells: Cells) -> pa.Array:
    """Return the cells as text of two characters or more, and null where they are empty."""
    if isinstance(cells, list) or pa.types.is_nested(cells.type):
        listed = cells if isinstance(cells, list) else cells.to_pylist()
        cells = pa.array(list(map(_text, listed)), pa.string())
    coded = in_one_piece(cells).dictionary_encode()
    texts = pc.utf8_trim_whitespace(coded.dictionary.cast("string"))
    texts = pc.replace_substring_regex(texts, r"^([0-9]+)\.0*$", r"\1")
    padded = pc.if_else(pc.equal(texts, ""), None, pc.utf8_lpad(texts, 2, "0"))
    return padded.take(coded.indices)


def _text(cell: Any) -> str | None:
    value = spelling.scalar(cell)
    return None if value is None else str(value)
