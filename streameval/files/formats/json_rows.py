"""JSON Lines, and rows from JSON records."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from streameval.files.cells.typed import EXACT_FLOAT_LIMIT
from streameval.files.formats.json_fields import field, field_names, path_to
from streameval.files.formats.json_layout import parse_alike
from streameval.files.formats.text import PARSER_BYTES, Text, TextBlock, TextSource
from streameval.files.rows import Rows

_SAMPLE_LINES = 1000
_SAMPLE_BYTES = 1 << 20
_LINES_FOR_TYPES = 64
FAST_PARSER_ERRORS = (
    pa.ArrowException,
    LookupError,
    ValueError,
    TypeError,
    OverflowError,
    RecursionError,
)
"""What a fast parser may raise for a block that it cannot read."""
_BETWEEN_OBJECTS = re.compile(rb"}[ \t\r]*\n[ \t]*{")
_NO_OBJECT = "it is not a JSON object"


class JsonLines(TextSource):
    """Text with a JSON object on each line."""

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        text.read_second_line()
        self.columns = field_names(_sample(text.head))

    def parse_quickly(self, block: TextBlock, columns: Sequence[str]) -> Rows | None:
        for parser in (parse_alike, _parse_with_arrow):
            with suppress(*FAST_PARSER_ERRORS):
                cells = parser(block, columns)
                if cells and not any(map(_may_be_rounded, cells.values())):
                    return Rows(cells, self.by_line(block), {}, block.progress)
        return None  # Types differ from row to row, or lines are blank or damaged.

    def parse(self, block: TextBlock, columns: Sequence[str]) -> Rows:
        texts = block.text.split(block.ending)
        lines = [(number, text) for number, text in enumerate(texts, block.line) if text.strip()]
        rows = rows_of([_value_or_none(text) for _, text in lines], columns)
        rows.locate = lambda row, _: f"{self.name}, line {lines[row][0]}"
        rows.progress = block.progress
        return rows


def _parse_with_arrow(block: TextBlock, columns: Sequence[str]) -> dict[str, pa.Array] | None:
    """Return the columns, or None unless each line is one object.

    They have the types of the first rows. Arrow raises if a later row differs.
    """
    sample = _sample(block.text, _LINES_FOR_TYPES)
    paths = {name: _first_path(sample, name) for name in columns}
    nested_types: dict[str, Any] = {}
    for name, (*outer_keys, last_key) in paths.items():
        node = nested_types
        for key in outer_keys:
            node = node.setdefault(key, {})
        node[last_key] = pa.array([field(record, name) for record in sample]).type
    schema = pa.schema(_arrow_fields(nested_types))
    table = pa.json.read_json(
        pa.BufferReader(block.text),
        pa.json.ReadOptions(use_threads=False, block_size=PARSER_BYTES),
        pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
    )
    cells = {
        name: pc.struct_field(table[first], rest) if rest else table[first]
        for name, (first, *rest) in paths.items()
    }
    for column in cells.values():
        column.validate(full=True)  # An escape may spell half a character.
    # Arrow takes no notice of where lines end.
    has_one_a_line = len(table) == block.lines == len(_BETWEEN_OBJECTS.findall(block.text)) + 1
    return cells if has_one_a_line else None


def _first_path(records: list[Any], name: str) -> list[str]:
    """Return the keys that lead to a field in the first record that has it."""
    for record in records:
        if path := path_to(record, name):
            return path
    return [name]


def _may_be_rounded(column: pa.Array) -> bool:
    """Return whether a column has floats so large that they may be rounded whole numbers.

    Beside one float, whole numbers are read as floats too.
    """
    values = getattr(column, "dictionary", column)
    if pa.types.is_list(values.type):
        return _may_be_rounded(pc.list_flatten(values))
    if not pa.types.is_floating(values.type):
        return False
    largest = pc.max(pc.abs(values)).as_py() or 0
    return largest >= EXACT_FLOAT_LIMIT


def _arrow_fields(nested_types: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    """Return the fields of a schema, with a struct for each inner dictionary of types."""
    return [
        (key, pa.struct(_arrow_fields(inner)) if isinstance(inner, dict) else inner)
        for key, inner in nested_types.items()
    ]


def rows_of(records: list[Any], columns: Sequence[str]) -> Rows:
    """Return the wanted fields of some records. One that is no object is a malformed row."""
    malformed = {
        row: _NO_OBJECT for row, record in enumerate(records) if not isinstance(record, dict)
    }
    cells = {name: [field(record, name) for record in records] for name in columns}
    return Rows(cells, lambda row, column: "", malformed)


def _value_or_none(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _sample(text: bytes, lines: int = _SAMPLE_LINES) -> list[Any]:
    """Return the first records: those that start in the first MiB, up to a number."""
    end = text.find(b"\n", _SAMPLE_BYTES)
    start = text if end < 0 else text[:end]
    return [_value_or_none(line) for line in islice(start.splitlines(), lines)]
