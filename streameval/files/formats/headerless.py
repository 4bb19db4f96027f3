"""Delimited text that has no header, whose columns the user names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile

from streameval.errors import InputError, brief
from streameval.files.cells import roles
from streameval.files.cells.spelling import may_mean_missing, number
from streameval.files.formats.headers import Header, first_records
from streameval.files.formats.text import Text

_DELIMITERS = "\t,;| "
"""Text beside a tab often holds the others, and seldom the other way round."""
_USUAL_NAMES = {
    "id",
    *roles.DEFAULT_COLUMNS["y_true"],
    *roles.DEFAULT_COLUMNS["y_pred"],
    *roles.DEFAULT_SCORE_COLUMNS,
}


def given_header(
    text: Text, choices: Sequence[Sequence[str]], fits: Callable[[Sequence[str]], bool]
) -> Header | None:
    """Return the choice of names that has the wanted columns and is as wide as the first row."""
    fitting = {}
    for names in filter(fits, choices):
        for delimiter in _DELIMITERS:
            skipped, rows = _first_rows(text, delimiter)
            ends_in_delimiter = all(row[len(names) :] == [""] for row in rows)
            if rows and (len(rows[0]) == len(names) or ends_in_delimiter):
                all_names = [*names, ""] if ends_in_delimiter else list(names)
                header = Header(all_names, delimiter, skipped, is_given=True)
                fitting[tuple(names)] = (header, rows)
                break
    if len(fitting) > 1:
        raise InputError(
            f"{text.name}: more than one list of columns= fits it; give each file's label or "
            "prediction a name that only its own list has"
        )
    for header, rows in fitting.values():
        if _starts_with_names(rows, header.names):
            raise InputError(
                f"{text.name}: its first line, {brief(rows[0])}, is a header, which columns= would "
                "count as a row; leave out columns=, and choose the columns with y_true= and "
                "y_pred="
            )
        return header
    return None


def first_row(text: Text, holds_sets: bool) -> Header | None:
    """Return the first row of text that has columns, or None if it has one value or set a line."""
    for delimiter in _DELIMITERS:
        _, rows = _first_rows(text, delimiter)
        if not rows or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
            continue
        cells = {cell for row in rows for cell in row}
        if delimiter == "\t":
            is_table = any(sum(map(bool, row)) > 1 for row in rows)
        elif _are_fractions(cells):
            is_table = True
        elif delimiter == " ":  # Spaces also part words.
            is_table = not holds_sets and not any(map(_is_word, cells))
        elif holds_sets:  # Only a header over indicators tells columns from label sets.
            below = {cell for row in rows[1:] for cell in row}
            is_table = bool(below) and below <= {"0", "1"} and not cells <= {"0", "1"}
        else:
            is_table = len(rows) > 1
        if is_table:
            return Header(rows[0], delimiter, 1)
    return None


def name_over_numbers(text: Text) -> Header | None:
    """Return the first line if it is a word, and the lines after it are all numbers."""
    rows = [record.names for record in first_records(text, "\t")]
    if len(rows) < 3 or any(len(row) != 1 for row in rows):  # One number is too little to go by.
        return None
    first, *rest = (row[0] for row in rows)
    is_name = _is_word(first) and first[0].isalpha() and not may_mean_missing(first)
    if is_name and not any(map(_is_word, rest)):
        return Header([first], "\t", 1)
    return None


def is_data(text: Text, header: Header) -> bool:
    """Return whether a row that would be the header has a fraction, or a value that recurs."""
    _, rows = _first_rows(text, header.delimiter)
    if not rows or rows[0] != header.names:
        return False
    if any("." in cell and not _is_word(cell) for cell in rows[0]):
        return True
    pairs = (pair for row in rows[1:] for pair in zip(rows[0], row, strict=False))
    return any(first == later and _is_word(first) for first, later in pairs)


def _first_rows(text: Text, delimiter: str) -> tuple[int, list[list[str]]]:
    """Return how many lines of comments NumPy has put first, and the rows that follow them."""
    records = first_records(text, delimiter)
    lines = text.head.splitlines()[: len(records)]
    comments = len(list(takewhile(lambda line: line.startswith(b"# "), lines)))
    rows = [record.names for record in records[comments:] if record.names]
    if comments and rows and not any(map(_is_word, rows[0])):
        return comments, rows
    return 0, [record.names for record in records if record.names]


def _starts_with_names(rows: list[list[str]], names: Sequence[str]) -> bool:
    """Return whether the first row is a header, although the user has given `names`."""
    first = [cell.strip().casefold() for cell in rows[0]]
    if not all(_is_word(cell) for cell in first if cell):
        return False
    is_repeated = any(
        name.casefold() == cell != "" for cell, name in zip(first, names, strict=True)
    )
    below = [row for row in rows[1:] if len(row) == len(first)]
    columns = zip(*below, strict=True)
    is_over_numbers = any(
        all(isinstance(number(cell), int | float) for cell in column) for column in columns
    )
    return is_repeated or is_over_numbers or not _USUAL_NAMES.isdisjoint(first)


def _are_fractions(cells: set[str]) -> bool:
    return all("." in cell and not _is_word(cell) for cell in cells)


def _is_word(cell: str) -> bool:
    return isinstance(number(cell), str)
