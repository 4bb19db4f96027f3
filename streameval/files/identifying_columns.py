"""Finding the columns that say which example a row is, by which two files' order is checked."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from streameval.files.cells.roles import IDS, ROW_NAMES
from streameval.files.rows import ROW_ID, WORDS

_MAY_NAME_ROWS = re.compile(
    r"(?i:(?!label|class|categ|target|pred|true|gold)(.*[-_. ])?"
    r"(id|idx|index|key|name|file|filename|path|url)|text|sentence|question|prompt)|.*[a-z](Id|ID)"
)
"""Names such as sample_id, userId and filename, but not those such as label_id."""
_ID = re.compile(r"(?i:(.*[-_. ])?(id|uid|uuid|guid|qid))|.*[a-z](Id|ID)")
_TIME = re.compile(r"(?i:(.*[-_. ])?(ts|time|timestamp|datetime)|.*[-_. ]at)")
_TOKENS = ("tokens", "words")


def columns_to_compare(columns: Sequence[str], has_words: bool) -> dict[str, str]:
    """Return the columns that may say which example a row is, by a name that any file would use."""
    candidates: dict[str, list[str]] = {}
    for column in columns:
        name = column.strip().casefold()
        if has_words and name in _TOKENS:
            candidates.setdefault(WORDS, []).append(column)
        elif ROW_NAMES.fullmatch(column):
            candidates.setdefault(ROW_ID, []).append(column)
        elif _is_named_as_a_key(column):
            candidates.setdefault(ROW_ID + name, []).append(column)
    return _unambiguous(candidates)


def ids_or_times(columns: Sequence[str], used: Collection[str]) -> dict[str, str]:
    """Return the unused columns that are named as ids, or else as times, by their folded names."""
    candidates: dict[str, list[str]] = {}
    unused = [column for column in columns if column not in used]
    ids = [column for column in unused if _ID.fullmatch(column.strip())]
    # Times come second, since a rewrite may round them.
    for column in ids or [column for column in unused if _TIME.fullmatch(column.strip())]:
        candidates.setdefault(ROW_ID + column.strip().casefold(), []).append(column)
    return _unambiguous(candidates)


def other_columns(columns: Sequence[str], used: Collection[str]) -> dict[str, str]:
    """Return the columns that are not `used` and have no key's name, by their folded names."""
    used_names = {name.strip().casefold() for name in used}
    candidates: dict[str, list[str]] = {}
    for column in columns:
        name = column.strip().casefold()
        if not (name in used_names or ROW_NAMES.fullmatch(column) or _is_named_as_a_key(column)):
            candidates.setdefault(name, []).append(column)
    return _unambiguous(candidates)


def _is_named_as_a_key(column: str) -> bool:
    name = column.strip()
    return name.casefold() in IDS or bool(_MAY_NAME_ROWS.fullmatch(name))


def _unambiguous(candidates: dict[str, list[str]]) -> dict[str, str]:
    return {name: matches[0] for name, matches in candidates.items() if len(matches) == 1}
