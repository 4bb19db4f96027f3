"""Finding the header of delimited text, and with it the delimiter."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from streameval.files.formats.text import MAX_RECORD_BYTES, Text

MAX_TITLE_ROWS = 50

_ROWS_TO_SEE = 20
_AS_R_QUOTES = re.compile(rb'"[^"\n]*"( "[^"\n]*")*\r?\n"[^"\n]*" ')

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))


class Header(NamedTuple):
    """A record that names the columns, or may do so, with the delimiter that parts them."""

    names: list[str]
    delimiter: str
    lines: int
    """The number of lines that it takes up, with any title rows above it."""
    is_given: bool = False
    """Whether the user has named the columns, in a file that does not."""


def headers_in(text: Text, most: int = MAX_TITLE_ROWS + 1) -> list[Header]:
    """Return the first records under each delimiter, with the likeliest header first."""
    delimiters = [",", "\t", ";", "|"]
    if _AS_R_QUOTES.match(text.head):
        delimiters.append(" ")
    records = [
        record for delimiter in delimiters for record in first_records(text, delimiter, most)
    ]
    return sorted(records, key=_fullest_then_earliest)


def _fullest_then_earliest(record: Header) -> tuple[int, int]:
    # The first name is left out, as the column of a frame's index has none.
    return -sum(map(bool, record.names[1:])), record.lines


def find_header(text: Text, fits: Callable[[Sequence[str]], bool]) -> Header | None:
    """Return the first record that names the wanted columns, or None."""
    # It is nearly always the first line, and parsing more is much of a small file's cost.
    for record in headers_in(text, most=1):
        if record.lines == 1 and any(record.names) and fits(record.names):
            return record
    for record in sorted(headers_in(text), key=lambda record: record.lines):
        if any(record.names) and fits(record.names):
            return record
    records = first_records(text, " ")
    if not records:
        return None
    # Spaces also part words, so the rows must show that these part columns. Rows with names, as R
    # writes them, all have one more field.
    header, *rows = records
    extra_fields = {len(row.names) - len(header.names) for row in rows if row.names}
    if extra_fields in ({0}, {1}) and len(header.names) > 1 and fits(header.names):
        return header
    return None


def has_row_names(text: Text, header: Header) -> bool:
    """Return whether each row starts with its name, for which R writes no header.

    R quotes the names or counts from 1, which tells them from a stray last column.
    """
    if header.is_given:
        return False
    records = first_records(text, header.delimiter, header.lines + _ROWS_TO_SEE)
    rows = [record.names for record in records if record.lines > header.lines and record.names]
    if {len(row) for row in rows} != {len(header.names) + 1} or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    is_quoted = text.head.splitlines()[header.lines].startswith(b'"')
    counts_from_one = names == [str(number) for number in range(1, len(rows) + 1)]
    return (is_quoted or counts_from_one) and len(set(names)) == len(rows)


def first_records(text: Text, delimiter: str, most: int = MAX_TITLE_ROWS + 1) -> list[Header]:
    """Return the first rows as they are under one delimiter."""
    lines = io.TextIOWrapper(io.BytesIO(text.head), "utf-8", "ignore", newline="")
    reader = csv.reader(lines, delimiter=delimiter)
    return [Header(row, delimiter, reader.line_num) for row in islice(reader, most)]
