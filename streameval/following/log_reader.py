"""From the bytes of a JSON Lines or CSV log to its rows. No single row stops it."""

from __future__ import annotations

import codecs
import io
import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.files.cells import roles, selection
from streameval.files.formats.delimited import Delimited
from streameval.files.formats.headers import find_header, headers_in
from streameval.files.formats.json_rows import JsonLines
from streameval.files.formats.opening import named
from streameval.files.formats.text import (
    BLOCK_BYTES,
    HEAD_BYTES,
    MAX_RECORD_BYTES,
    Text,
    TextBlock,
    TextSource,
)
from streameval.files.job import Job
from streameval.files.rows import Part

_MAX_LINES_A_RECORD = 100
DAMAGED = b"\xef\xbf\xbd"
"""A line that every format finds malformed."""


class LogReader:
    """Works out a log's format, cuts its bytes at whole records, and parses them."""

    def __init__(self, job: Job, keys: Mapping[str, Any], header: str = "") -> None:
        """`keys` are the columns that the log's folders give, as "region=eu/" does."""
        self._job = job
        self._keys = keys
        self.header = header
        """The last CSV header, for a file that was truncated and got no new one."""
        self._delimiter = ","

    def source(self, name: str, head: bytes) -> TextSource | None:
        """Return a parser for the file that starts with `head`, or None until a line shows how."""
        if b"\n" not in head and len(head) >= HEAD_BYTES:  # Too long to be a header.
            head = b"{\n"
        if b"\n" not in head and self._is_json_object(head):
            head += b"\n"
        head = head[: head.rfind(b"\n") + 1]
        text = Text(name, io.BytesIO(self.as_utf8(head)))
        if not text.head.strip():
            return None
        keys = list(self._keys)
        fits = partial(selection.fits, self._job.wanted_among((), keys), keys)
        header = None if text.head.lstrip().startswith(b"{") else find_header(text, fits)
        if header is None and not self.header and (b"{" in text.head or _is_named_json(name)):
            return JsonLines(text)
        if header is None and self.header:
            text = Text(name, io.BytesIO(self.header.encode()))
        holds_sets = self._job.template.spec.task.name == "multilabel"
        layout = header or find_header(text, fits) or headers_in(text)[0]
        source = Delimited(text, layout, holds_sets, self._job.template)
        self._delimiter = layout.delimiter
        selection.select(self._job.wanted_among(source.columns, keys), source.columns, keys, name)
        self.header = text.head[: source.body_start].decode()
        # The offset must be into the file's own bytes, which may not be UTF-8.
        header_lines = head.splitlines(keepends=True)[: header.lines] if header else []
        source.body_start = sum(map(len, header_lines))
        return source

    def whole_records(self, source: TextSource, data: bytes, is_last: bool) -> tuple[int, bytes]:
        """Return how many of the bytes make whole records, and the text to parse for them.

        If `is_last`, no more bytes will follow. A line that can start no record is given as one
        damaged row, so that reading goes on after it.
        """
        is_a_full_block = len(data) == BLOCK_BYTES  # Then the next block has the line's end.
        if isinstance(source, JsonLines) and not (is_last or is_a_full_block):
            # Nothing more can belong to a whole object, so it need not wait for its line break.
            is_last = self._is_json_object(data[data.rfind(b"\n") + 1 :])
        text = data + b"\n" if is_last else data
        end, has_stray_quote = _end_of_records(source, text)
        if end:
            records = self.as_utf8(text[:end]).removeprefix(codecs.BOM_UTF8)
            return min(end, len(data)), records
        is_too_long = data.count(b"\n") > _MAX_LINES_A_RECORD or len(data) >= MAX_RECORD_BYTES
        if has_stray_quote or is_last or is_too_long:
            first_line_bytes = data.find(b"\n") + 1 or len(data)
            return first_line_bytes, DAMAGED + b"\n"
        return 0, b""

    def may_be_a_row(self, source: TextSource, rest: bytes) -> bool:
        """Return whether what follows a CSV log's last whole record has all of a row's cells."""
        if isinstance(source, JsonLines) or not rest.strip():
            return False
        return rest.count(self._delimiter.encode()) >= len(source.columns) - 1

    def _is_json_object(self, line: bytes) -> bool:
        if not line.rstrip().endswith(b"}"):
            return False
        try:
            return isinstance(json.loads(self.as_utf8(line)), dict)
        except (ValueError, RecursionError):
            return False

    def part(self, source: TextSource, block: TextBlock) -> Part:
        """Return the rows of a block of whole records, with the columns that the job wants."""
        columns = self._columns(source, block)
        keys = list(self._keys)
        chosen = selection.select(self._job.wanted_among(columns, keys), columns, keys, source.name)
        chosen.set_column_types(source, bool(self._job.reading.time_format))
        rows = source.rows_in(block, chosen.needs)
        return named(source.name, chosen.completed(rows, self._keys))

    def _columns(self, source: TextSource, block: TextBlock) -> list[str]:
        """Return the source's columns, and any wanted JSON fields that have not appeared yet."""
        columns = list(source.columns)
        if not isinstance(source, JsonLines):
            return columns
        for role, names in self._job.wanted.items():
            keys = list(self._keys) if names else []
            if selection.fits({role: names}, keys, columns):
                continue
            wanted = ",".join(names).split(",") if names else _usual_name(role, block)
            columns += [name for name in wanted if not selection.fits({role: [name]}, (), columns)]
        return columns

    def as_utf8(self, data: bytes) -> bytes:
        """Return the lines in UTF-8, with DAMAGED for any that cannot be decoded."""
        # A writer that does not append leaves a hole of zeros after a truncation.
        data = data.lstrip(b"\0")
        return data if data.isascii() else b"\n".join(map(self._line_as_utf8, data.split(b"\n")))

    def _line_as_utf8(self, line: bytes) -> bytes:
        try:
            return line.decode(self._job.reading.encoding).encode()
        except UnicodeError:
            return DAMAGED


def _usual_name(role: str, block: TextBlock) -> list[str]:
    """Return a list of the first usual name for a role, preferring one that the block has."""
    usual = list(roles.DEFAULT_COLUMNS.get(role, ()))
    in_the_block = [name for name in usual if f'"{name}"'.encode() in block.text]
    return (in_the_block or usual)[:1]


def _end_of_records(source: TextSource, text: bytes) -> tuple[int, bool]:
    """Return where the last whole record ends, and whether a stray quote came in the way."""
    has_stray_quote = False
    open_at = _long_quote(source, text) if isinstance(source, Delimited) else None
    if open_at is not None:
        text = text[:open_at]
        has_stray_quote = True
    # The last row of a log with one column must not wait for another to follow it.
    last_end = source.last_record_end if isinstance(source, Delimited) else source.last_end
    while True:
        whole_lines = text[: text.rfind(b"\n") + 1]
        try:
            return last_end(TextBlock(whole_lines, 0)), has_stray_quote
        except InputError:
            text = text[: len(text) // 2]
            has_stray_quote = True


def _long_quote(source: Delimited, data: bytes) -> int | None:
    """Return where the first record with too many lines starts, or None if none has.

    A later stray quote may close such a record, so the parser would not object to it.
    """
    if b'"' not in data:
        return None
    text = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(text == ord("\n")) + 1
    quotes_before = np.flatnonzero(text == ord('"')).searchsorted(ends)
    start = 0
    lines_with_odd_quotes = np.flatnonzero(np.diff(quotes_before, prepend=0) % 2)
    for line in lines_with_odd_quotes.tolist():
        if ends[line] > start and line + _MAX_LINES_A_RECORD < len(ends):
            start = max(start, int(ends[line - 1]) if line else 0)
            try:
                end = source.last_end(TextBlock(data[start : ends[line + _MAX_LINES_A_RECORD]], 0))
            except InputError:
                return None
            if not end:
                return start
            start += end
    return None


def _is_named_json(name: str) -> bool:
    """Return whether the name is a JSON file's, also once rotated, as `app.jsonl.1` is."""
    return any(suffix.startswith((".json", ".ndjson")) for suffix in Path(name).suffixes)
