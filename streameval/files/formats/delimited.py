"""CSV and its relatives."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streameval import kernels
from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.files.cells.spelling import number
from streameval.files.formats import quoting, text_columns
from streameval.files.formats.headers import Header, has_row_names
from streameval.files.formats.quoting import with_doubled_quotes
from streameval.files.formats.text import (
    PARSER_BYTES,
    Text,
    TextBlock,
    TextSource,
    line_breaks,
)
from streameval.files.rows import Rows, as_pylist
from streameval.inputs.arrow import with_few_strings_coded
from streameval.inputs.values import Array

_FEW_COLUMNS = 16
_PARSERS = {"number": text_columns.numbers, "time": text_columns.times, "id": text_columns.strings}
_AROUND_NAMES = '\ufeff" \t'
"""After a byte-order mark, as in files joined end to end, a quote is not seen as one."""


class Delimited(TextSource):
    def __init__(
        self, text: Text, header: Header, blank_is_data: bool, core: Accumulator | None = None
    ) -> None:
        """With `blank_is_data`, a row of empty cells is a row of empty label sets.

        Given the `core` that the rows are for, R's NA is missing unless it is one of its labels.
        """
        super().__init__(text)
        self.header = header
        self._nulls: list[str] = []
        if core is not None and quoting.quotes_all_text(text.head, header.delimiter):
            task = core.spec.task
            named = [*task.declared.tolist(), task.settings["ignore"]]
            folded = {str(label).casefold() for label in named if label is not None}
            self._nulls = [word for word in quoting.NULLS if word.casefold() not in folded]
        self.columns = [""] * has_row_names(text, header) + header.names
        self._delimiter = header.delimiter
        self._blank_is_data = blank_is_data
        self.body_start = sum(map(len, text.head.splitlines(keepends=True)[: header.lines]))
        # A row that repeats a header of numbers, such as 0,1, is a row.
        is_text = any(isinstance(number(name), str) for name in self.columns)
        self._header = list(map(_spelled, self.columns)) if is_text else []

    def last_end(self, block: TextBlock) -> int:
        if len(self.columns) == 1:
            block = replace(block, text=block.text.rstrip(b"\r\n"))
        return self._last_record_end(block)

    def tidied(self, block: TextBlock) -> TextBlock:
        block = super().tidied(block)
        text = with_doubled_quotes(block.text, self._delimiter)
        return replace(block, text=quoting.with_nulls_marked(text, self._delimiter, self._nulls))

    def _last_record_end(self, block: TextBlock) -> int:
        if b'"' not in block.text:
            return super().last_end(block)
        text = np.frombuffer(with_doubled_quotes(block.text, self._delimiter), np.uint8)
        end = kernels.records.last_end(text, ord(self._delimiter))
        if end < 0:
            raise self._unclosed(block, -1 - end)
        return end

    def finished(self, last: TextBlock) -> TextBlock:
        ended = replace(last, text=last.text + b"\n")
        if (end := self._last_record_end(ended)) < len(ended.text):
            raise self._unclosed(last, end)
        trimmed = len(self.columns) == 1 and not self._blank_is_data
        return replace(last, text=last.text.rstrip()) if trimmed else last

    def parse_quickly(self, block: TextBlock, columns: Sequence[str]) -> Rows | None:
        places = {name: self.columns.index(name) for name in columns}
        with suppress(pa.ArrowInvalid):
            cells = self._parse_regular(block, places) or self._parse_with_arrow(block, places)
            if (kept := self._data_rows(block, cells)) is not None:
                cells = {name: each.filter(kept) for name, each in cells.items()}
            return Rows(cells, self._locator(block, len(columns)), {}, block.progress)
        return None

    def parse(self, block: TextBlock, columns: Sequence[str]) -> Rows:
        places, width = {name: self.columns.index(name) for name in columns}, len(self.columns)
        records = [record for _, record in self._records(block, len(columns))]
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
        return Rows(cells, self._locator(block, len(columns)), malformed, block.progress)

    def _locator(self, block: TextBlock, wanted: int) -> Callable[[int, str], str]:
        def locate(row: int, column: str) -> str:
            line, _ = next(islice(self._records(block, wanted), row, None))
            return f"{self.name}, line {line}"

        return locate

    def _parse_regular(
        self, block: TextBlock, places: dict[str, int]
    ) -> dict[str, pa.Array] | None:
        """The shortcut: a few columns of a block that has a whole record on every line."""
        if not block.is_large or len(places) > _FEW_COLUMNS:
            return None
        text, wanted = np.frombuffer(block.text, np.uint8), np.full(len(self.columns), -1)
        wanted[list(places.values())] = range(len(places))
        starts, stops = np.empty((2, len(places), block.lines), np.int32)
        if not kernels.records.find_fields(text, ord(self._delimiter), wanted, starts, stops):
            return None
        return {
            name: (name in self.meanings and _PARSERS[self.meanings[name]](text, start, stop))
            or text_columns.dictionary(text, start, stop, _texts)
            or text_columns.strings(text, start, stop)
            for name, start, stop in zip(places, starts, stops, strict=True)
        }

    def _parse_with_arrow(self, block: TextBlock, places: dict[str, int]) -> dict[str, pa.Array]:
        wanted, has_quotes = [str(place) for place in places.values()], b'"' in block.text
        # Where its own blocks meet, Arrow drops the line feed of a quoted CRLF.
        must_be_whole = has_quotes and b"\r" in block.text
        table = pa.csv.read_csv(
            pa.BufferReader(block.text),
            pa.csv.ReadOptions(
                column_names=[str(place) for place in range(len(self.columns))],
                use_threads=False,
                block_size=len(block.text) + 1 if must_be_whole else PARSER_BYTES,
            ),
            pa.csv.ParseOptions(
                delimiter=self._delimiter,
                newlines_in_values=has_quotes,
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

    def _data_rows(self, block: TextBlock, cells: dict[str, pa.Array]) -> Array | None:
        """Which rows to keep, or None for all. Only blanks and column names get a closer look."""
        texts = [each for each in cells.values() if not pa.types.is_primitive(each.type)]
        may_be_names = not all(isinstance(number(name), str | None) for name in self.columns)
        if len(texts) < len(cells) and not may_be_names:
            return None
        if texts and _rows_of_only(["", *self.columns], texts) is None:
            return None
        every = self._parse_with_arrow(block, {str(at): at for at in range(len(self.columns))})
        if (doubtful := _rows_of_only(["", *self.columns], every.values())) is None:
            return None
        records = list(
            zip(*(as_pylist(each.filter(doubtful)) for each in every.values()), strict=True)
        )
        if any(map(self._is_reordered_header, set(records))):
            list(self._records(block, len(cells)))  # This raises, with its line.
        kept = ~doubtful
        kept[doubtful] = [self._is_data(record, len(cells)) for record in records]
        return kept

    def _records(self, block: TextBlock, wanted: int) -> Iterator[tuple[int, list[str]]]:
        """Those that hold data, with the line of each."""
        lines = list(io.StringIO(block.text.decode(), newline=""))
        ending = block.ending.decode()
        numbers = list(accumulate((line.endswith(ending) for line in lines), initial=block.line))
        reader, done = csv.reader(lines, delimiter=self._delimiter), 0
        for fields in reader:
            record = fields or [""] * (len(self.columns) == 1)
            if self._is_reordered_header(record):
                raise InputError(
                    f"{self.name}, line {numbers[done]}: the header recurs with its columns in "
                    "another order; give the parts as separate files"
                )
            if self._is_data(record, wanted):
                yield numbers[done], record
            done = reader.line_num

    def _is_data(self, record: Sequence[str], wanted: int) -> bool:
        """An empty row is not, and nor is the header where it recurs."""
        if any(map(str.strip, record)):
            return self._as_header(record) != self._header or not self._header
        # With one column, leaving a blank out would put two files out of step.
        width = len(self.columns)
        return width == 1 or (self._blank_is_data and len(record) == wanted == width)

    def _is_reordered_header(self, record: Sequence[str]) -> bool:
        spelled = self._as_header(record)
        return spelled != self._header and sorted(spelled) == sorted(self._header)

    def _as_header(self, record: Sequence[str]) -> list[str]:
        """Its cells spelled as names are, or nothing if the first shows that it is no header."""
        may_be = bool(record) and _spelled(record[0]) in self._header
        return list(map(_spelled, record)) if may_be else []

    def _unclosed(self, block: TextBlock, at: int) -> InputError:
        line = block.line + line_breaks(block.text[:at])
        return InputError(f"{self.name}, line {line}: a quote opens a field and does not close it")


def _texts(fields: list[bytes]) -> list[str]:
    return [field.decode() for field in fields]


def _spelled(name: str) -> str:
    return name.strip(_AROUND_NAMES).lower()


def _rows_of_only(texts: Sequence[str], columns: Iterable[pa.Array]) -> Array | None:
    """The rows whose every cell is spelled like one of `texts`. None if there are none."""

    def spelled(array: pa.Array) -> pa.Array:
        return pc.utf8_lower(pc.utf8_trim(pc.utf8_trim_whitespace(array), _AROUND_NAMES))

    rows, wanted = None, spelled(pa.array(texts))
    for column in sorted(columns, key=lambda each: not hasattr(each, "dictionary")):
        found = pc.is_in(spelled(getattr(column, "dictionary", column)), wanted)
        found = found.to_numpy(zero_copy_only=False)
        if hasattr(column, "dictionary") and found.any():
            found = found[column.indices.to_numpy()]
        if not found.any() or not (rows := found if rows is None else rows & found).any():
            return None
    return rows
