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

_MAX_KERNEL_COLUMNS = 16
_PARSERS = {"number": text_columns.numbers, "time": text_columns.times, "id": text_columns.strings}
_AROUND_NAMES = '" \t'
"""What to strip from a name. After a space, a parser takes a quote for part of the field."""


class Delimited(TextSource):
    """Delimited text. Each block goes to the fastest of three parsers that can read it.

    They are a kernel for regular lines, Arrow's reader, and Python's `csv` module.
    """

    def __init__(
        self, text: Text, header: Header, blank_is_data: bool, core: Accumulator | None = None
    ) -> None:
        """With `blank_is_data`, a row of empty cells is a row of empty label sets.

        Given the `core` that the rows are for, R's NA is missing unless it is one of its labels.
        """
        super().__init__(text)
        self.header = header
        self._delimiter = header.delimiter
        self._blank_is_data = blank_is_data
        self._nulls: list[str] = []
        if core is not None and quoting.quotes_all_text(text.head, header.delimiter):
            task = core.spec.task
            named = [*task.declared.tolist(), task.settings["ignore"]]
            folded = {str(label).casefold() for label in named if label is not None}
            self._nulls = [word for word in quoting.NULLS if word.casefold() not in folded]
        self.columns = list(header.names)
        if has_row_names(text, header):
            self.columns = ["", *header.names]
        self.body_start = sum(map(len, text.head.splitlines(keepends=True)[: header.lines]))
        # A row that repeats a header of numbers, such as 0,1, is a row.
        has_words = any(isinstance(number(name), str) for name in self.columns)
        self._header_names = list(map(_normalized, self.columns)) if has_words else []

    def last_end(self, block: TextBlock) -> int:
        if len(self.columns) == 1:  # Blank lines are rows only if more rows follow, so they wait.
            block = replace(block, text=block.text.rstrip(b"\r\n"))
        return self.last_record_end(block)

    def tidied(self, block: TextBlock) -> TextBlock:
        block = super().tidied(block)
        text = with_doubled_quotes(block.text, self._delimiter)
        return replace(block, text=quoting.with_nulls_marked(text, self._delimiter, self._nulls))

    def last_record_end(self, block: TextBlock) -> int:
        """Return where the last whole record ends, taking a blank line for one too."""
        if b'"' not in block.text:
            return super().last_end(block)
        text = np.frombuffer(with_doubled_quotes(block.text, self._delimiter), np.uint8)
        end = kernels.records.last_end(text, ord(self._delimiter))
        if end < 0:  # The kernel gives the place of the bad quote as a negative number.
            raise self._unclosed_quote_error(block, -1 - end)
        return end

    def finished(self, last: TextBlock) -> TextBlock:
        ended = replace(last, text=last.text + b"\n")
        end = self.last_record_end(ended)
        if end < len(ended.text):
            raise self._unclosed_quote_error(last, end)
        if len(self.columns) == 1 and not self._blank_is_data:
            return replace(last, text=last.text.rstrip())
        return last

    def parse_quickly(self, block: TextBlock, columns: Sequence[str]) -> Rows | None:
        places = {name: self.columns.index(name) for name in columns}
        with suppress(pa.ArrowInvalid):
            cells = self._parse_regular(block, places) or self._parse_with_arrow(block, places)
            kept = self._data_rows(block, cells)
            if kept is not None:
                cells = {name: column.filter(kept) for name, column in cells.items()}
            return Rows(cells, self._locator(block, len(columns)), {}, block.progress)
        return None

    def parse(self, block: TextBlock, columns: Sequence[str]) -> Rows:
        width = len(self.columns)
        records = [record for _, record in self._records(block, len(columns))]
        malformed = {
            row: f"it has {len(record)} fields, and the header has {width}"
            for row, record in enumerate(records)
            if len(record) < width or any(record[width:])
        }
        cells = {}
        for name in columns:
            place = self.columns.index(name)
            fields = [
                None if row in malformed else record[place] for row, record in enumerate(records)
            ]
            cells[name] = pa.array(fields, pa.string())
        return Rows(cells, self._locator(block, len(columns)), malformed, block.progress)

    def _locator(self, block: TextBlock, columns_read: int) -> Callable[[int, str], str]:
        """Return a function that names a row's line. Lines are counted only if it is called."""

        def locate(row: int, column: str) -> str:
            line, _ = next(islice(self._records(block, columns_read), row, None))
            return f"{self.name}, line {line}"

        return locate

    def _parse_regular(
        self, block: TextBlock, places: dict[str, int]
    ) -> dict[str, pa.Array] | None:
        """Return a few columns of a large block with a whole record on every line, or else None."""
        if not block.is_large or len(places) > _MAX_KERNEL_COLUMNS:
            return None
        text = np.frombuffer(block.text, np.uint8)
        output_of_field = np.full(len(self.columns), -1)
        output_of_field[list(places.values())] = range(len(places))
        starts, stops = np.empty((2, len(places), block.lines), np.int32)
        if not kernels.records.find_fields(
            text, ord(self._delimiter), output_of_field, starts, stops
        ):
            return None
        return {
            name: self._column_of_spans(name, text, column_starts, column_stops)
            for name, column_starts, column_stops in zip(places, starts, stops, strict=True)
        }

    def _column_of_spans(self, name: str, text: Array, starts: Array, stops: Array) -> pa.Array:
        """Return a column in the type that its meaning asks for if it fits, or else as strings."""
        if name in self.meanings:
            typed = _PARSERS[self.meanings[name]](text, starts, stops)
            if typed:
                return typed
        coded = text_columns.dictionary(text, starts, stops, _decoded)
        return coded or text_columns.strings(text, starts, stops)

    def _parse_with_arrow(self, block: TextBlock, places: dict[str, int]) -> dict[str, pa.Array]:
        columns_read = [str(place) for place in places.values()]
        has_quotes = b'"' in block.text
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
                column_types=dict.fromkeys(columns_read, pa.string()),
                include_columns=columns_read,
                check_utf8=False,
            ),
        )
        columns = (with_few_strings_coded(column.combine_chunks()) for column in table.columns)
        return dict(zip(places, columns, strict=True))

    def _data_rows(self, block: TextBlock, cells: dict[str, pa.Array]) -> Array | None:
        """Return a mask of the rows that hold data, or None for all.

        Only rows of nothing but blanks and column names get a closer look.
        """
        texts = [column for column in cells.values() if not pa.types.is_primitive(column.type)]
        names_have_words = not all(isinstance(number(name), str | None) for name in self.columns)
        if len(texts) < len(cells) and not names_have_words:
            return None
        blank_or_name = ["", *self.columns]
        if texts and _rows_of_only(blank_or_name, texts) is None:
            return None
        all_places = {str(place): place for place in range(len(self.columns))}
        all_columns = self._parse_with_arrow(block, all_places).values()
        doubtful = _rows_of_only(blank_or_name, all_columns)
        if doubtful is None:
            return None
        doubtful_cells = (as_pylist(column.filter(doubtful)) for column in all_columns)
        records = list(zip(*doubtful_cells, strict=True))
        if any(map(self._is_reordered_header, set(records))):
            list(self._records(block, len(cells)))  # This raises, with its line.
        kept = ~doubtful
        kept[doubtful] = [self._is_data(record, len(cells)) for record in records]
        return kept

    def _records(self, block: TextBlock, columns_read: int) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the fields of each record that holds data."""
        lines = list(io.StringIO(block.text.decode(), newline=""))
        ending = block.ending.decode()
        numbers = list(accumulate((line.endswith(ending) for line in lines), initial=block.line))
        reader = csv.reader(lines, delimiter=self._delimiter)
        lines_done = 0
        for record in reader:
            if not record and len(self.columns) == 1:
                record = [""]
            if self._is_reordered_header(record):
                raise InputError(
                    f"{self.name}, line {numbers[lines_done]}: the header appears again, with its "
                    "columns in another order; give the parts as separate files"
                )
            if self._is_data(record, columns_read):
                yield numbers[lines_done], record
            lines_done = reader.line_num

    def _is_data(self, record: Sequence[str], columns_read: int) -> bool:
        """Return whether a record is a row, and is not blank or the header where it recurs."""
        if any(map(str.strip, record)):
            return self._as_header(record) != self._header_names or not self._header_names
        # With one column, leaving a blank out would put two files out of step.
        width = len(self.columns)
        return width == 1 or (self._blank_is_data and len(record) == columns_read == width)

    def _is_reordered_header(self, record: Sequence[str]) -> bool:
        names = self._as_header(record)
        return names != self._header_names and sorted(names) == sorted(self._header_names)

    def _as_header(self, record: Sequence[str]) -> list[str]:
        """Return a record's cells normalized as names are, or none if the first is no name."""
        may_be_header = bool(record) and _normalized(record[0]) in self._header_names
        return list(map(_normalized, record)) if may_be_header else []

    def _unclosed_quote_error(self, block: TextBlock, offset: int) -> InputError:
        line = block.line + line_breaks(block.text[:offset])
        return InputError(f"{self.name}, line {line}: a quote opens a field and does not close it")


def _decoded(fields: list[bytes]) -> list[str]:
    return [field.decode() for field in fields]


def _normalized(name: str) -> str:
    return name.strip(_AROUND_NAMES).lower()


def _rows_of_only(texts: Sequence[str], columns: Iterable[pa.Array]) -> Array | None:
    """Return a mask of the rows whose every cell is like one of `texts`, or None for no rows."""

    def normalized(array: pa.Array) -> pa.Array:
        return pc.utf8_lower(pc.utf8_trim(pc.utf8_trim_whitespace(array), _AROUND_NAMES))

    sought = normalized(pa.array(texts))
    rows = None
    # Dictionaries come first, since their few values mostly settle it.
    for column in sorted(columns, key=lambda column: not hasattr(column, "dictionary")):
        is_coded = hasattr(column, "dictionary")
        values = column.dictionary if is_coded else column
        matches = pc.is_in(normalized(values), sought).to_numpy(zero_copy_only=False)
        if not matches.any():
            return None
        if is_coded:
            matches = matches[column.indices.to_numpy()]
        rows = matches if rows is None else rows & matches
        if not rows.any():
            return None
    return rows
