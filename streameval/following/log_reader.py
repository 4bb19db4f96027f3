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
    def __init__(self, job: Job, keys: Mapping[str, Any], header: str = "") -> None:
        """`keys` are those that the log's folders name."""
        self._job, self._keys = job, keys
        self.header = header
        """The last CSV header, for a file that was truncated and got no new one."""
        self._delimiter = ","

    def source(self, name: str, head: bytes) -> TextSource | None:
        """None until a whole line shows the format."""
        if b"\n" not in head and len(head) >= HEAD_BYTES:  # Too long to be a header.
            head = b"{\n"
        if b"\n" not in head and self._is_json_object(head):
            head += b"\n"
        head = head[: head.rfind(b"\n") + 1]
        text = Text(name, io.BytesIO(self.as_utf8(head)))
        if not text.head.strip():
            return None
        fits = partial(selection.fits, self._job.wanted, list(self._keys))
        header = None if text.head.lstrip().startswith(b"{") else find_header(text, fits)
        if header is None and not self.header and (b"{" in text.head or _is_named_json(name)):
            return JsonLines(text)
        if header is None and self.header:
            text = Text(name, io.BytesIO(self.header.encode()))
        holds_sets = self._job.template.spec.task.name == "multilabel"
        layout = header or find_header(text, fits) or headers_in(text)[0]
        source = Delimited(text, layout, holds_sets)
        self._delimiter = layout.delimiter
        selection.select(self._job.wanted, source.columns, list(self._keys), name)
        self.header = text.head[: source.body_start].decode()
        source.body_start = sum(map(len, head.splitlines(True)[: header.lines])) if header else 0
        return source

    def whole(self, source: TextSource, data: bytes, is_last: bool) -> tuple[int, bytes]:
        """How many bytes make whole records, and the text to parse for them."""
        is_a_full_block = len(data) == BLOCK_BYTES  # Then the next block has the line's end.
        if isinstance(source, JsonLines) and not (is_last or is_a_full_block):
            # Nothing more can belong to a whole object, so it need not wait for its line break.
            is_last = self._is_json_object(data[data.rfind(b"\n") + 1 :])
        ended, stray_quote = data + b"\n" if is_last else data, False
        if isinstance(source, Delimited) and (open_at := _long_quote(source, ended)) is not None:
            ended, stray_quote = ended[:open_at], True
        while True:
            try:
                end = source.last_end(TextBlock(ended[: ended.rfind(b"\n") + 1], 0))
                break
            except InputError:
                ended, stray_quote = ended[: len(ended) // 2], True
        stray_quote |= not end and data.count(b"\n") > _MAX_LINES_A_RECORD
        if end or not (stray_quote or is_last or len(data) >= MAX_RECORD_BYTES):
            return min(end, len(data)), self.as_utf8(ended[:end]).removeprefix(codecs.BOM_UTF8)
        return data.find(b"\n") + 1 or len(data), DAMAGED + b"\n"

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
        chosen = selection.select(
            self._job.wanted, self._columns(source, block), list(self._keys), source.name
        )
        chosen.explain_to(source, bool(self._job.reading.time_format))
        return named(source.name, chosen.completed(source.rows_in(block, chosen.needs), self._keys))

    def _columns(self, source: TextSource, block: TextBlock) -> list[str]:
        """A JSON field need not have appeared yet: labels often come late."""
        columns = list(source.columns)
        for role, names in self._job.wanted.items() if isinstance(source, JsonLines) else ():
            if not selection.fits({role: names}, list(self._keys) if names else (), columns):
                usual = sorted(
                    roles.USUAL.get(role, ()), key=lambda n: f'"{n}"'.encode() not in block.text
                )
                typed = [each for name in names for each in name.split(",")] or usual[:1]
                columns += [
                    name for name in typed if not selection.fits({role: [name]}, (), columns)
                ]
        return columns

    def as_utf8(self, data: bytes) -> bytes:
        # A writer that does not append leaves a hole of zeros after a truncation.
        data = data.lstrip(b"\0")
        return data if data.isascii() else b"\n".join(map(self._line, data.split(b"\n")))

    def _line(self, line: bytes) -> bytes:
        try:
            return line.decode(self._job.reading.encoding).encode()
        except UnicodeError:
            return DAMAGED


def _long_quote(source: Delimited, data: bytes) -> int | None:
    """Where the first record starts that has too many lines: a later stray quote may close it."""
    if b'"' not in data:
        return None
    text = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(text == ord("\n")) + 1
    quotes_before = np.flatnonzero(text == ord('"')).searchsorted(ends)
    start = 0
    for line in np.flatnonzero(np.diff(quotes_before, prepend=0) % 2).tolist():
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
    """Also once rotated, as `app.jsonl.1` is."""
    return any(each.startswith((".json", ".ndjson")) for each in Path(name).suffixes)
