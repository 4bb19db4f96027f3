"""Finding the header of delimited text, and with it the delimiter."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from streameval.sources.formats.text import MAX_RECORD_BYTES, Text

MAX_TITLE_ROWS = 50

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    lines: int
    """How many it takes, with any title rows."""


def headers_in(text: Text) -> list[Header]:
    """The first records under each delimiter, the likeliest header first."""
    head, found = text.head.decode(errors="ignore"), []
    for delimiter in ",\t;|":
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
        found += [Header(row, delimiter, reader.line_num) for row in islice(reader, MAX_TITLE_ROWS)]
    return sorted(found, key=lambda each: (-sum(map(bool, each.names[1:])), each.lines))


def find_header(text: Text, fits: Callable[[Sequence[str]], bool]) -> Header | None:
    """The first record that names the wanted columns."""
    fitting = [each for each in headers_in(text) if any(each.names) and fits(each.names)]
    return min(fitting, key=lambda each: each.lines, default=None)


def is_table(text: Text, holds_sets: bool) -> bool:
    """Whether text with no known header has columns, and is not one value or set a line."""
    header, *others = headers_in(text) or [Header([], "", 0)]
    rows = [each.names for each in others if each.delimiter == header.delimiter and each.names]
    even = (
        len(header.names) > 1 and bool(rows) and all(len(row) == len(header.names) for row in rows)
    )
    flags = all(set(row) <= {"0", "1"} for row in rows) and not set(header.names) <= {"0", "1"}
    return even and (flags or not holds_sets)
