"""CSV and its relatives, and plain text with one value a line."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streameval import kernels
from streameval.errors import InputError
from streameval.inputs.arrow import with_few_strings_coded
from streameval.sources import cutting
from streameval.sources.rows import Rows
from streameval.sources.text import (
    MAX_RECORD_BYTES,
    PARSER_BYTES,
    Block,
    Text,
    TextSource,
    line_breaks,
    undecodable,
)

MAX_TITLE_ROWS = 50
_FEW_COLUMNS = 16

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    lines: int
    """How many it takes, with any title rows."""


def headers_in(text: Text) -> list[Header]:
    """The first records under each delimiter, the likeliest header first."""
    if b"\0" in text.head[:4]:
        raise undecodable(text.name, UnicodeDecodeError("utf-8", b"", 0, 0, ""))
    head, found = text.head.decode(errors="replace"), []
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


class Delimited(TextSource):
    def __init__(self, text: Text, header: Header, blank_is_data: bool) -> None:
        """With `blank_is_data`, a row of empty cells is a row of empty label sets."""
        super().__init__(text)
        self.columns, self._delimiter, self._blank_is_data = (
            header.names,
            header.delimiter,
            blank_is_data,
        )
        self.body_start = sum(map(len, text.head.splitlines(keepends=True)[: header.lines]))
        self.check_encoding(Block(text.head[: self.body_start], 1))

    def last_end(self, block: Block) -> int:
        if len(self.columns) == 1:
            block = replace(block, text=block.text.rstrip(b"\r\n"))
        return self._last_end(block)

    def _last_end(self, block: Block) -> int:
        if b'"' not in block.text:
            return super().last_end(block)
        end = kernels.records.last_end(np.frombuffer(block.text, np.uint8), ord(self._delimiter))
        if end < 0:
            raise self._unclosed(block, -1 - end)
        return end

    def finished(self, last: Block) -> Block:
        ended = replace(last, text=last.text + b"\n")
        if (end := self._last_end(ended)) < len(ended.text):
            raise self._unclosed(last, end)
        trimmed = len(self.columns) == 1 and not self._blank_is_data
        return replace(last, text=last.text.rstrip()) if trimmed else last

    def parse(self, block: Block, columns: Sequence[str]) -> Rows:
        def locate(row: int, column: str) -> str:
            line, _ = next(islice(self._records(block, columns), row, None))
            return f"{self.name}, line {line}"

        self.check_encoding(block)
        places = {name: self.columns.index(name) for name in columns}
        with suppress(pa.ArrowInvalid):
            cells = self._parse_regular(block, places) or self._parse_with_arrow(block, places)
            if not self._may_have_other_rows(cells):
                return Rows(cells, locate, progress=block.progress)
        # Something is unusual, so the block is read record by record.
        records, width = [record for _, record in self._records(block, columns)], len(self.columns)
        malformed = {
            row: f"it has {len(record)} fields, and the header has {width}"
            for row, record in enumerate(records)
            if len(record) < width or any(record[width:])
        }
        cells = {
            name: pa.array(
                [None if row in malformed else r[place] for row, r in enumerate(records)],
                pa.string(),
            )
            for name, place in places.items()
        }
        return Rows(cells, locate, malformed, block.progress)

    def _parse_regular(self, block: Block, places: dict[str, int]) -> dict[str, pa.Array] | None:
        """The shortcut: a few columns of a block that has a whole record on every line."""
        if not block.is_large or len(places) > _FEW_COLUMNS:
            return None
        text, wanted = np.frombuffer(block.text, np.uint8), np.full(len(self.columns), -1)
        wanted[list(places.values())] = range(len(places))
        starts, stops = np.empty((2, len(places), block.lines), np.int32)
        if not kernels.records.find_fields(text, ord(self._delimiter), wanted, starts, stops):
            return None
        return {
            name: cutting.coded(text, start, stop, _decoded) or cutting.strings(text, start, stop)
            for name, start, stop in zip(places, starts, stops, strict=True)
        }

    def _parse_with_arrow(self, block: Block, places: dict[str, int]) -> dict[str, pa.Array]:
        wanted = [str(place) for place in places.values()]
        table = pa.csv.read_csv(
            pa.BufferReader(block.text),
            pa.csv.ReadOptions(
                column_names=[str(place) for place in range(len(self.columns))],
                use_threads=False,
                block_size=PARSER_BYTES,
            ),
            pa.csv.ParseOptions(
                delimiter=self._delimiter,
                newlines_in_values=b'"' in block.text,
                ignore_empty_lines=len(self.columns) > 1,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                check_utf8=False,
            ),
        )
        columns = (with_few_strings_coded(each.combine_chunks()) for each in table.columns)
        return dict(zip(places, columns, strict=True))

    def _may_have_other_rows(self, cells: dict[str, pa.Array]) -> bool:
        """Whether some rows may be empty, or headers."""
        columns = sorted(cells.values(), key=lambda each: not pa.types.is_dictionary(each.type))
        return all(_holds(each, [""]) for each in columns) or (
            all(_holds(each, self.columns) for each in columns)
            and any(_holds(each, list(cells)) for each in columns)
        )

    def _records(self, block: Block, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        """With the line of each. Empty rows are left out, and so is the header where it recurs."""
        keeps_blanks = self._blank_is_data and len(columns) == len(self.columns)
        reader = csv.reader(io.StringIO(block.text.decode(), newline=""), delimiter=self._delimiter)
        line, header = block.line, _spelled(self.columns)
        for record in reader:
            if len(self.columns) == 1:  # Leaving a blank out would put two files out of step.
                record, keeps_blanks = record or [""], True
            is_data = any(map(str.strip, record)) or (keeps_blanks and len(record) == len(columns))
            if is_data and (spelled := _spelled(record)) != header:
                if spelled[0] in header and sorted(spelled) == sorted(header):
                    raise InputError(
                        f"{self.name}, line {line}: the header recurs with its columns in another "
                        "order; give the parts as separate files"
                    )
                yield line, record
            line = block.line + reader.line_num

    def _unclosed(self, block: Block, at: int) -> InputError:
        line = block.line + line_breaks(block.text[:at])
        return InputError(f"{self.name}, line {line}: a quote opens a field and does not close it")


class Lines(TextSource):
    """One value a line. A blank line is an empty value, but for those at the very end."""

    columns, is_bare = ("value",), True

    def __init__(self, text: Text, blank_is_data: bool) -> None:
        super().__init__(text)
        self._blank_is_data = blank_is_data

    def last_end(self, block: Block) -> int:
        return super().last_end(replace(block, text=block.text.rstrip()))

    def finished(self, last: Block) -> Block:
        return last if self._blank_is_data else replace(last, text=last.text.rstrip())

    def parse(self, block: Block, columns: Sequence[str]) -> Rows:
        self.check_encoding(block)
        values = pa.array(block.text.splitlines(), pa.string())
        return Rows({"value": values}, self.by_line(block), {}, block.progress)


def _decoded(fields: list[bytes]) -> list[str]:
    return [field.decode() for field in fields]


def _spelled(cells: Sequence[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip().casefold() for cell in cells]


def _holds(column: pa.Array, texts: Sequence[str]) -> bool:
    """Whether a cell may be spelled like one of these."""
    values = column.dictionary if pa.types.is_dictionary(column.type) else column
    cells, wanted = (
        pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_ltrim(each, "\ufeff")))
        for each in (values, pa.array(texts, pa.string()))
    )
    return bool(pc.any(pc.is_in(cells, wanted)).as_py())
