"""Fast parsing of JSON Lines as one program writes them: every line laid out like the first."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from streameval import kernels
from streameval.files.formats import text_columns
from streameval.files.formats.json_fields import field
from streameval.files.formats.text import TextBlock
from streameval.inputs.values import Array

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"(?P<key>\s*:)?|[^\s{}\[\],:"]++')
_GAP = b"\0"
"""Stands for a scalar in a line's layout. Valid JSON cannot hold this byte."""


def parse_alike(block: TextBlock, columns: Sequence[str]) -> dict[str, pa.Array] | None:
    """Return the columns, or None if lines differ in layout or a wanted field is no scalar.

    It may also raise any of `json_rows.UNFIT`.
    """
    if not block.is_large:
        return None
    first = block.text[: block.text.find(b"\n") + 1]
    json.loads(first)  # From here on, it is known to be valid.
    layout = _TOKEN.sub(lambda token: token[0] if token["key"] else _GAP, first)
    # With each scalar replaced by its number, the JSON library says which belongs to which field.
    numbers = count()
    numbered = json.loads(re.sub(_GAP, lambda _: b"%d " % next(numbers), layout))
    gaps = [field(numbered, name) for name in columns]
    if not all(type(gap) is int for gap in gaps):
        return None
    pieces = layout.split(_GAP)
    column_of_gap = np.full(len(pieces) - 1, -1)
    column_of_gap[gaps] = range(len(columns))

    padding = bytes(kernels.json_lines.PADDING)
    ending = b"" if block.text.endswith(b"\n") else first[len(first.rstrip(b"\r\n")) :]
    text = np.frombuffer(b"".join([block.text, ending, padding]), np.uint8)
    starts, stops = np.empty((2, len(columns), block.lines), np.int32)
    fixed = np.frombuffer(b"".join([*pieces, padding]), np.uint8)
    ends = np.cumsum(list(map(len, pieces)))
    if not kernels.json_lines.find_values(text, fixed, ends, column_of_gap, starts, stops):
        return None
    return {name: _values(text, starts[place], stops[place]) for place, name in enumerate(columns)}


def _loaded(tokens: list[bytes]) -> list[Any]:
    return json.loads(b"[%b]" % b",".join(tokens))


def _values(text: Array, starts: Array, stops: Array) -> pa.Array:
    """Return the JSON scalars in some spans as a column. Raise if they differ in type."""
    if coded := text_columns.dictionary(text, starts, stops, _loaded):
        return coded
    initials = text[starts]
    nulls = initials == ord("n")
    strings = initials == ord('"')
    # Adding the mask moves a string's ends inside its quotes.
    tokens = text_columns.strings(text, starts + strings, stops - strings, nulls)
    all_bytes = bytes(tokens.buffers()[2] or b"")
    if not strings.any():
        return tokens.cast("float64" if any(mark in all_bytes for mark in b".eE") else "int64")
    if b"\\" in all_bytes or not (strings | nulls).all():
        raise ValueError("the strings need decoding, or are mixed with numbers")
    return tokens
