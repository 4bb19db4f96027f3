"""What some writers mean by quotes.

Spark writes a quote inside a field as \\" where others write two. R leaves its NA unquoted.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

NULLS = ("NA", "NULL", "None")
"""Each starts with N, which is all that is searched for at first."""
_BARE_IN_R = {*NULLS, "NaN", "Inf", "TRUE", "FALSE", "True", "False", "true", "false", "nan", "inf"}
_WORD = re.compile(r"^[^\W\d]|[^\W\d]{2}")
"""Numbers and times have single letters, as in 1e-05."""
_HEAD_BYTES = 1 << 14


def with_doubled_quotes(text: bytes, delimiter: str) -> bytes:
    """Return text of the same length, with `""` for each quote that a backslash escapes.

    A field that is valid as it stands is left alone.
    """
    if b"\\" not in text or b'\\"' not in text:
        return text
    return _next_escaped_field(delimiter).sub(_doubled, text)


def _doubled(match: re.Match[bytes]) -> bytes:
    usual_fields, escaped_field, invalid_field = match.groups(b"")
    return usual_fields + re.sub(rb"\\.", _doubled_if_quote, escaped_field) + invalid_field


def _doubled_if_quote(escape: re.Match[bytes]) -> bytes:
    return b'""' if escape[0] == b'\\"' else escape[0]


@cache
def _next_escaped_field(delimiter: str) -> re.Pattern[bytes]:
    """Return a pattern for a run of usual fields, and then an escaped or an invalid one."""
    ends = re.escape(delimiter) + r"\r\n"
    at_end = rf"(?=[{ends}]|\Z)"
    usual = rf'"(?:[^"]++|"")*+"{at_end}|[^"{ends}][^{ends}]*+|[{ends}]'
    escaped = rf'"(?:[^"\\]++|\\.)*+"{at_end}'
    return re.compile(rf"((?:{usual})*+)(?:({escaped})|([^{ends}]*+))".encode(), re.DOTALL)


def quotes_all_text(head: bytes, delimiter: str) -> bool:
    """Return whether text starts as R writes it: every word is in quotes, but for the likes of NA.

    Most writers quote only what has to be, and then an NA without quotes says nothing.
    """
    if b'"' not in head:
        return False
    text = head[: head.rfind(b"\n", 0, _HEAD_BYTES) + 1].decode(errors="ignore")
    mark = re.escape(delimiter)
    header, _, body = text.partition("\n")
    fields = [field.strip() for field in re.findall(rf'"(?:[^"]|"")*+"|[^{mark}\r\n]+', body)]
    bare = (field for field in fields if not field.lstrip("\ufeff").startswith('"'))
    if any(_WORD.search(field) and field.lstrip("-") not in _BARE_IN_R for field in bare):
        return False
    names = {name.strip().strip('"') for name in header.split(delimiter)}
    needlessly_quoted = re.compile(rf'"([^"{mark}\r\n]+)"')
    return any(match[1] not in names for match in map(needlessly_quoted.fullmatch, fields) if match)


def with_nulls_marked(text: bytes, delimiter: str, nulls: Sequence[str]) -> bytes:
    """Return text of the same length, with `\\N` for each of `nulls` that is a field unquoted."""
    if not nulls or b"N" not in text:
        return text
    data = np.frombuffer(text, np.uint8)
    ends_a_field = np.zeros(256, bool)  # Indexed by byte.
    ends_a_field[list(f"{delimiter}\r\n".encode())] = True
    starts = np.flatnonzero(data == ord("N"))
    starts = starts[ends_a_field[data[starts - 1]] | (starts == 0)]
    if not len(starts):
        return text
    quotes_before = np.flatnonzero(data == ord('"')).searchsorted(starts)
    starts = starts[quotes_before % 2 == 0]  # The others are inside a quoted field.
    marked = np.frombuffer(text + b"\n" * max(map(len, nulls)), np.uint8).copy()
    for word in map(str.encode, nulls):
        word_starts = starts[ends_a_field[marked[starts + len(word)]]]
        for place, byte in enumerate(word):
            word_starts = word_starts[marked[word_starts + place] == byte]
        for place, byte in enumerate(b"\\N".ljust(len(word))):
            marked[word_starts + place] = byte
    return marked[: len(text)].tobytes()
