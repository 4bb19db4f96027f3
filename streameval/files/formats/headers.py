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
    names: list[str]
    delimiter: str
    lines: int
    """How many it takes, with any title rows."""
    is_given: bool = False
    """Whether the user has named the columns, in a file that does not."""


def headers_in(text: Text) -> list[Header]:
    """The first records under each delimiter, the likeliest header first."""
    delimiters = ",\t;|" + " " * bool(_AS_R_QUOTES.match(text.head))
    found = [each for delimiter in delimiters for each in first_records(text, delimiter)]
    return sorted(found, key=lambda each: (-sum(map(bool, each.names[1:])), each.lines))


def find_header(text: Text, fits: Callable[[Sequence[str]], bool]) -> Header | None:
    """The first record that names the wanted columns."""
    by_line = sorted(headers_in(text), key=lambda each: each.lines)
    if found := next((each for each in by_line if any(each.names) and fits(each.names)), None):
        return found
    # Spaces also part words, so the rows must show that these part columns.
    header, *rows = first_records(text, " ") or [Header([], " ", 0)]
    widths = {len(each.names) - len(header.names) for each in rows if each.names}
    return header if widths in ({0}, {1}) and header.names[1:] and fits(header.names) else None


def has_row_names(text: Text, header: Header) -> bool:
    """R writes no header for them. It quotes them or counts from 1, unlike a stray last column."""
    if header.is_given:
        return False
    records = first_records(text, header.delimiter, header.lines + _ROWS_TO_SEE)
    rows = [each.names for each in records if each.lines > header.lines and each.names]
    if {len(row) for row in rows} != {len(header.names) + 1} or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    lines = text.head.splitlines()[header.lines : header.lines + 1]
    is_like_r = lines[0].startswith(b'"') or names == [str(n + 1) for n in range(len(rows))]
    return is_like_r and len(set(names)) == len(rows)


def first_records(text: Text, delimiter: str, most: int = MAX_TITLE_ROWS) -> list[Header]:
    """Return the first rows as they are under one delimiter."""
    lines = io.TextIOWrapper(io.BytesIO(text.head), "utf-8", "ignore", newline="")
    reader = csv.reader(lines, delimiter=delimiter)
    return [Header(row, delimiter, reader.line_num) for row in islice(reader, most)]
