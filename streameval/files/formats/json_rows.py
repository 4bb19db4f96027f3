"""JSON Lines, and JSON arrays of objects."""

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

from streameval.files.formats.json_fields import field, names, path_to
from streameval.files.formats.json_layout import parse_alike
from streameval.files.formats.text import PARSER_BYTES, Text, TextBlock, TextSource
from streameval.files.rows import Rows

_SAMPLE = 1000
_SAMPLE_BYTES = 1 << 20
UNFIT = pa.ArrowException, LookupError, ValueError, TypeError, OverflowError, RecursionError
_BETWEEN = re.compile(rb"}[ \t\r]*\n[ \t]*{")
_NO_OBJECT = "it is not a JSON object"


class JsonLines(TextSource):
    def __init__(self, text: Text) -> None:
        super().__init__(text)
        text.read_second_line()
        self.columns = names(_sample(text.head))

    def parse_quickly(self, block: TextBlock, columns: Sequence[str]) -> Rows | None:
        for parser in (parse_alike, _parse_with_arrow):
            with suppress(*UNFIT):
                cells = parser(block, columns)
                if cells and not any(map(_may_be_rounded, cells.values())):
                    return Rows(cells, self.by_line(block), {}, block.progress)
        return None  # Types differ from row to row, or lines are blank or damaged.

    def parse(self, block: TextBlock, columns: Sequence[str]) -> Rows:
        texts = block.text.split(block.ending)
        lines = [each for each in enumerate(texts, block.line) if each[1].strip()]
        rows = rows_of([_loads(text) for _, text in lines], columns)
        rows.locate, rows.progress = (
            lambda row, _: f"{self.name}, line {lines[row][0]}",
            block.progress,
        )
        return rows


def _parse_with_arrow(block: TextBlock, columns: Sequence[str]) -> dict[str, pa.Array] | None:
    """With the types of the first rows, raising if another differs. None if a line is blank."""
    sample, example = _sample(block.text, 64), dict[str, Any]()
    paths = {
        name: next((p for each in sample if (p := path_to(each, name))), [name]) for name in columns
    }
    for name, (*outer, last) in paths.items():
        node = example
        for step in outer:
            node = node.setdefault(step, {})
        node[last] = pa.array([field(each, name) for each in sample]).type
    table = pa.json.read_json(
        pa.BufferReader(block.text),
        pa.json.ReadOptions(use_threads=False, block_size=PARSER_BYTES),
        pa.json.ParseOptions(
            explicit_schema=pa.schema(_fields(example)), unexpected_field_behavior="ignore"
        ),
    )
    cells = {
        name: pc.struct_field(table[first], rest) if rest else table[first]
        for name, (first, *rest) in paths.items()
    }
    for column in cells.values():
        column.validate(full=True)  # An escape may spell half a character.
    # Arrow takes no notice of where lines end.
    return cells if len(table) == block.lines == len(_BETWEEN.findall(block.text)) + 1 else None


def _may_be_rounded(column: pa.Array) -> bool:
    """Beside one float, whole numbers are read as floats, which cannot hold the longest."""
    values = getattr(column, "dictionary", column)
    if pa.types.is_list(values.type):
        return _may_be_rounded(pc.list_flatten(values))
    return pa.types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) >= 2**53


def _fields(example: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    return [(k, pa.struct(_fields(v)) if isinstance(v, dict) else v) for k, v in example.items()]


def rows_of(records: list[Any], columns: Sequence[str]) -> Rows:
    """Return the wanted fields of some records. One that is no object is a malformed row."""
    malformed = {row: _NO_OBJECT for row, each in enumerate(records) if not isinstance(each, dict)}
    cells = {name: [field(each, name) for each in records] for name in columns}
    return Rows(cells, lambda row, column: "", malformed)


def _loads(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _sample(text: bytes, lines: int = _SAMPLE) -> list[Any]:
    """Return the first records: those that start in the first MiB, up to a number."""
    end = text.find(b"\n", _SAMPLE_BYTES)
    start = text if end < 0 else text[:end]
    return [_loads(line) for line in islice(start.splitlines(), lines)]
