"""A file's column of times. Each cell is read alone, so no other row can change its meaning."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.files.cells.typed import EXACT_FLOAT_LIMIT, cell_values, mapped
from streameval.files.rows import Cells
from streameval.inputs.arrow import TEXT_TYPES
from streameval.inputs.columns import Column, of_values
from streameval.inputs.distinct import distinct
from streameval.inputs.values import Array, Values, is_numeric

_EXCEL = "excel"
"""The format of a spreadsheet's days since 1899."""
_BY_CELL = "by cell"
"""Stands for the format where none was given, nor any unit. See `_number_without_unit`."""

_FORMAT_BY_DIGITS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_CENTURIES = range(19, 22)
"""The first two digits of a number that is taken for a date."""
_LEAST_TEN_DIGIT_DATE = 1900_00_00_00
_MILLISECONDS_IN_A_DAY = 86_400_000
_LEAST_SECONDS = 10**8
"""March 1973. Years, steps and a spreadsheet's days are all smaller numbers."""
_EXCEL_EPOCH = datetime(1899, 12, 30)


class TimeReader:
    """Reads a column of times: in the user's format, or else as numbers or ISO 8601."""

    def __init__(
        self, format: str | None = None, assumes_unit: bool = False, is_lenient: bool = False
    ) -> None:
        """With `assumes_unit`, nobody has said what numbers count, so each has to show it.

        One that `is_lenient` passes on what does not fit the format, as it is.
        """
        self.format = format or (_BY_CELL if assumes_unit else None)
        self._is_lenient = is_lenient

    def read(self, cells: Cells) -> Column:
        """Return the cells as the `time` argument of `update`."""
        return of_values(self.values(cells), (len(cells),))

    def values(self, cells: Cells) -> Values:
        """Return the cells as times or numbers, with an error for each that does not fit."""
        if self.format is None:
            return _unformatted(cells)
        if self.format == _BY_CELL:
            return _without_unit(_unformatted(cells))
        return self._formatted(cells, self.format)

    def settle(self, format: str | None) -> None:
        """Go on with the `format` that a follower saved, so that it resumes exactly.

        Release 1.1 saved the format that its first rows had shown, or None for seconds.
        """
        if self.format == _BY_CELL:
            self.format = format

    def _formatted(self, cells: Cells, format: str) -> Values:
        def read(cell: Any) -> Any:
            time = _parsed_time(format, cell)
            is_other_text = isinstance(cell, str) and isinstance(time, ValueError)
            return cell if self._is_lenient and is_other_text else time

        is_text = not isinstance(cells, list) and cells.type in TEXT_TYPES
        if is_text:
            times = _parsed_by_arrow(cells, format)
            if times is not None:
                return times
        values = cell_values(cells)
        return mapped(distinct("", values) if is_numeric(values) else values, read)


def check_format(format: str | None) -> None:
    """Raise unless `format` is None, "excel", or a `strptime` format that fixes a time."""
    if format is not None and format != _EXCEL and not _fixes_a_time(format):
        raise InputError(
            f"time_format={brief(format)} is neither 'excel' nor a format that has a year and "
            "skips no unit below it, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %I:%M %p'"
        )


def _fixes_a_time(format: str) -> bool:
    """Return whether a format keeps the year, and each next part of a time up to some point."""
    example = datetime(2024, 5, 31, 15, 45, tzinfo=UTC)
    try:
        parsed = datetime.strptime(example.strftime(format), format)
    except (ValueError, TypeError, re.error):
        return False
    parts = ("year", "month", "day", "hour", "minute")
    is_kept = [getattr(parsed, part) == getattr(example, part) for part in parts]
    has_no_gaps = is_kept == sorted(is_kept, reverse=True)
    has_clear_hours = ("%p" in format) == ("%I" in format)
    return is_kept[0] and has_no_gaps and has_clear_hours


def _parsed_by_arrow(texts: pa.Array, format: str) -> Values | None:
    """Return the times, or None unless every text is exactly of the format."""
    if format == _EXCEL or "%Z" in format:
        return None
    with suppress(pa.ArrowException):
        # Arrow is quick, but takes 31 February for 2 March. Such a day prints otherwise.
        times = pc.strptime(texts, format, "s")
        if pc.all(pc.equal(pc.strftime(times, format), texts)).as_py():
            return cell_values(times)
    return None


def _without_unit(values: Values) -> Values:
    """Apply `_number_without_unit` to each number, without Python where all are of one kind."""
    if not is_numeric(values):
        return mapped(values, _number_without_unit)
    if not len(values) or _are_all_seconds(values):
        return values
    format = _format_in_digits(values.min())
    if format and format == _format_in_digits(values.max()) and not (values % 1).any():
        digits = pa.array(values.astype(np.int64)).dictionary_encode()
        days = _parsed_by_arrow(digits.dictionary.cast("string"), format)
        if isinstance(days, np.ndarray):
            return days[digits.indices.to_numpy()]
    return mapped(distinct("", values), _number_without_unit)


def _are_all_seconds(numbers: Array) -> bool:
    """Return whether all that are not NaN lie from 1973 to where ten digits look like a date."""
    least = np.fmin.reduce(numbers)
    greatest = np.fmax.reduce(numbers)
    return bool(least >= _LEAST_SECONDS and greatest < _LEAST_TEN_DIGIT_DATE)


def _number_without_unit(cell: Any) -> Any:
    """Return a date for the likes of 20240105, an error for a small number, or else the cell."""
    if not isinstance(cell, int | float):
        return cell
    if format := _format_in_digits(cell):
        time = _parsed_time(format, cell)
        if isinstance(time, ValueError):
            return ValueError(f"{time}; if the times count from 1970, give their unit with unit=")
        return time
    if abs(cell) < _LEAST_SECONDS:
        return ValueError(
            f"{brief(spelling.scalar(cell))} is too small to be taken for seconds since 1970; for "
            "a spreadsheet's days pass time_format=\"excel\", for years time_format='%Y', for "
            'steps give every= a number, and for seconds pass unit="s"'
        )
    return cell


def _format_in_digits(number: Any) -> str | None:
    """Return the format of a number that starts like a year and is as long as a date."""
    for digits, format in _FORMAT_BY_DIGITS.items():
        century = 10 ** (digits - 2)
        if _CENTURIES.start * century <= number < _CENTURIES.stop * century:
            return format
    return None


def _parsed_time(format: str, cell: Any) -> Any:
    """Return a cell's time in a format, None if it is missing, or the error that it has."""
    if isinstance(cell, date):
        return cell
    value = spelling.scalar(cell)
    if value is None or spelling.is_no_number(cell):
        return None
    try:
        if format == _EXCEL:
            return _EXCEL_EPOCH + timedelta(
                milliseconds=round(spelling.number(cell) * _MILLISECONDS_IN_A_DAY)
            )
        text = cell.strip() if isinstance(cell, str) and isinstance(value, float) else str(value)
        # Without marks between them, Python would take 2024111 for some day or other.
        if format in _FORMAT_BY_DIGITS.values() and _FORMAT_BY_DIGITS.get(len(text)) != format:
            raise ValueError(text)
        time = datetime.strptime(text, format)
        if "%Z" in format and not time.tzinfo:  # Python reads the name, and then forgets it.
            if not re.search("UTC|GMT", text):
                raise ValueError(text)
            return time.replace(tzinfo=UTC)
        return time
    except (ValueError, TypeError, OverflowError):
        return ValueError(f"{brief(cell)} is not a time of the form {brief(format)}")


def _unformatted(cells: Cells) -> Values:
    """Return the cells as numbers, as times if they are ISO 8601, or else as text."""
    if not isinstance(cells, list) and cells.type in TEXT_TYPES:
        # Floats are tried before integers, since Arrow would read 0x10 as an integer.
        for kind in (pa.float64(), pa.timestamp("us", "UTC"), pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                cells[:1].cast(kind)  # Failing on a whole column is slow.
                values = cell_values(cells.cast(kind))
                is_rounded = is_numeric(values) and (abs(values) >= EXACT_FLOAT_LIMIT).any()
                return cell_values(cells.cast(pa.int64())) if is_rounded else values
    return mapped(cell_values(cells), _number_or_text)


def _number_or_text(cell: Any) -> Any:
    return None if spelling.is_no_number(cell) else spelling.exact_number(cell)
