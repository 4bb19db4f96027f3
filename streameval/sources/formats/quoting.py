"""Spark writes a quote inside a field as \\" where others write two."""

from __future__ import annotations

import re
from functools import cache


def with_doubled_quotes(text: bytes, delimiter: str) -> bytes:
    """Text of the same length. A field that is valid as it stands is left alone."""
    if b"\\" not in text or b'\\"' not in text:
        return text
    return _next_escaped_field(delimiter).sub(_doubled, text)


def _doubled(found: re.Match[bytes]) -> bytes:
    escapes = re.sub(rb"\\.", lambda each: b'""' if each[0] == b'\\"' else each[0], found[2] or b"")
    return found[1] + escapes + (found[3] or b"")


@cache
def _next_escaped_field(delimiter: str) -> re.Pattern[bytes]:
    """The usual fields before it; then itself, or else a field that is valid in neither way."""
    ends = re.escape(delimiter) + r"\r\n"
    at_end = rf"(?=[{ends}]|\Z)"
    usual = rf'"(?:[^"]++|"")*+"{at_end}|[^"{ends}][^{ends}]*+|[{ends}]'
    escaped = rf'"(?:[^"\\]++|\\.)*+"{at_end}'
    return re.compile(rf"((?:{usual})*+)(?:({escaped})|([^{ends}]*+))".encode(), re.DOTALL)
