"""The shortcut for JSON Lines as one program writes them: every line laid out like the first."""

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


def parse_alike(block: TextBlock, columns: Sequence[str]) -> dict[str, pa.Array] | None:
    """None if the lines differ in layout, or a wanted field is not a scalar. It may raise too."""
    if not block.is_large:
        return None
    first = block.text[: block.text.find(b"\n") + 1]
    json.loads(first)  # From here on, it is known to be valid.
    layout = _TOKEN.sub(lambda token: token[0] if token["key"] else _GAP, first)
    # With each scalar replaced by its number, the JSON library says which belongs to which field.
    numbers = count()
    numbered = json.loads(re.sub(_GAP, lambda _: b"%d " % next(numbers), layout))
    gaps, pieces = [field(numbered, name) for name in columns], layout.split(_GAP)
    if not all(type(gap) is int for gap in gaps):
        return None
    places = np.full(len(pieces) - 1, -1)
    places[gaps] = range(len(columns))

    padding = bytes(kernels.json_lines.PADDING)
    ending = b"" if block.text.endswith(b"\n") else first[len(first.rstrip(b"\r\n")) :]
    text = np.frombuffer(b"".join([block.text, ending, padding]), np.uint8)
    starts, stops = np.empty((2, len(columns), block.lines), np.int32)
    fixed = np.frombuffer(b"".join([*pieces, padding]), np.uint8)
    ends = np.cumsum(list(map(len, pieces)))
    if not kernels.json_lines.find_values(text, fixed, ends, places, starts, stops):
        return None
    return {name: _values(text, starts[at], stops[at]) for at, name in enumerate(columns)}


def _loaded(tokens: list[bytes]) -> list[Any]:
    return json.loads(b"[%b]" % b",".join(tokens))


def _values(text: Array, starts: Array, stops: Array) -> pa.Array:
    """Raises if they are not all of one type."""
    if few := text_columns.dictionary(text, starts, stops, _loaded):
        return few
    initials = text[starts]
    nulls, strings = initials == ord("n"), initials == ord('"')
    tokens = text_columns.strings(text, starts + strings, stops - strings, nulls)
    spelled = bytes(tokens.buffers()[2] or b"")
    if not strings.any():
        return tokens.cast("float64" if any(mark in spelled for mark in b".eE") else "int64")
    if b"\\" in spelled or not (strings | nulls).all():
        raise ValueError("the strings need decoding, or are mixed with numbers")
    return tokens
