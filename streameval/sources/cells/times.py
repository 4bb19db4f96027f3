"""A file's column of times."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from statistics import mode
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError, brief
from streameval.inputs.arrow import TEXT_TYPES
from streameval.inputs.columns import Column, of_values
from streameval.inputs.distinct import distinct
from streameval.inputs.values import Values, is_numeric
from streameval.sources.cells import spelling
from streameval.sources.cells.typed import cell_values, mapped
from streameval.sources.rows import Cells, as_pylist

SERIAL = "excel"
"""The format of a spreadsheet's days since 1899."""

_FIRST_ROWS = 100
_IN_DIGITS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_PLAUSIBLE_YEAR = re.compile(r"(19|20|21)[0-9]+")
_SERIAL_START = datetime(1899, 12, 30)


class TimeReader:
    def __init__(
        self, format: str | None = None, looks_for_days: bool = False, is_lenient: bool = False
    ) -> None:
        """With `looks_for_days`, the first times decide whether numbers are days like 20240105.

        One that `is_lenient` passes on what does not fit the format, as it is.
        """
        self.looks_for_days, self._is_lenient = looks_for_days, is_lenient
        self.format, self._is_settled = format, format is not None or not looks_for_days

    def read(self, cells: Cells) -> Column:
        return of_values(self.values(cells), (len(cells),))

    def values(self, cells: Cells) -> Values:
        if not self._is_settled:
            self._look_at_first(cells)
        return self._formatted(cells) if self.format else _unformatted(cells)

    def settle(self, format: str | None) -> None:
        """As earlier rows did."""
        self.format, self._is_settled = self.format or format, True

    def _look_at_first(self, cells: Cells) -> None:
        sample = (
            as_pylist(cells[at : at + _FIRST_ROWS]) for at in range(0, len(cells), _FIRST_ROWS)
        )
        present = (v for some in sample for v in map(spelling.scalar, some) if v is not None)
        if first := [str(each) for each in islice(present, _FIRST_ROWS)]:
            format = _IN_DIGITS.get(mode(map(len, first)), "")
            # A mistyped day is a bad row, and must not turn the others into seconds.
            are_days = sum(_is_date(each, format) for each in first) >= 2 / 3 * len(first)
            self.settle(format if are_days else None)

    def _time(self, cell: Any) -> Any:
        time = _time(self.format or "", cell)
        return (
            cell
            if self._is_lenient and isinstance(cell, str) and isinstance(time, ValueError)
            else time
        )

    def _formatted(self, cells: Cells) -> Values:
        assert self.format is not None
        if (
            not isinstance(cells, list)
            and cells.type in TEXT_TYPES
            and self.format != SERIAL
            and "%Z" not in self.format
        ):
            with suppress(pa.ArrowException):
                # Arrow is quick, but takes 31 February for 2 March. Such a day prints otherwise.
                times = pc.strptime(cells, self.format, "s")
                if pc.all(pc.equal(pc.strftime(times, self.format), cells)).as_py():
                    return cell_values(times)
        values = cell_values(cells)
        return mapped(distinct("", values) if is_numeric(values) else values, self._time)


def check_format(format: str | None) -> None:
    if format not in (None, SERIAL):
        try:
            example = datetime(2024, 5, 31, 15, 45, tzinfo=UTC)
            read = datetime.strptime(example.strftime(format), format)
            # What it keeps of a time is the year, and each next part up to some point.
            kept = [a == b for a, b in zip(read.timetuple()[:5], example.timetuple(), strict=False)]
            is_whole = kept[0] and kept == sorted(kept, reverse=True)
            is_whole &= ("%p" in format) == ("%I" in format)
        except (ValueError, TypeError, re.error):
            is_whole = False
        if not is_whole:
            raise InputError(
                f"time_format={brief(format)} is neither 'excel' nor a format with a year "
                "and no gaps, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %I:%M %p'"
            )


def _is_date(digits: str, format: str) -> bool:
    is_plausible = _IN_DIGITS.get(len(digits)) == format and _PLAUSIBLE_YEAR.fullmatch(digits)
    return bool(is_plausible) and isinstance(_time(format, digits), datetime)


def _time(format: str, cell: Any) -> Any:
    if isinstance(cell, date) or (value := spelling.scalar(cell)) is None:
        return cell if isinstance(cell, date) else None
    try:
        if format == SERIAL:
            return _SERIAL_START + timedelta(milliseconds=round(spelling.number(cell) * 86_400_000))
        text = cell.strip() if isinstance(cell, str) and isinstance(value, float) else str(value)
        # Without marks between them, Python would take 2024111 for some day or other.
        if format in _IN_DIGITS.values() and _IN_DIGITS.get(len(text)) != format:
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
    """Numbers and ISO 8601 at Arrow's speed. Floats come first: as integers, it takes 0x10."""
    if not isinstance(cells, list) and cells.type in TEXT_TYPES:
        for kind in (pa.float64(), pa.timestamp("us", "UTC"), pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                cells[:1].cast(kind)  # Failing on a whole column is slow.
                values = cell_values(cells.cast(kind))
                is_rounded = is_numeric(values) and (abs(values) >= 2**53).any()
                return cell_values(cells.cast(pa.int64())) if is_rounded else values
    return mapped(cell_values(cells), spelling.exact_number)
