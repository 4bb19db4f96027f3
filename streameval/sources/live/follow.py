"""Counting what has been added to a log since it was last read."""

from __future__ import annotations

import codecs
import io
import os
import select
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from streameval.accumulators.handle import Handle
from streameval.accumulators.multilabel import Multilabel
from streameval.errors import InputError
from streameval.sources.cells import roles, selection
from streameval.sources.cells.feeder import Feeder
from streameval.sources.formats.delimited import Delimited
from streameval.sources.formats.headers import find_header, headers_in
from streameval.sources.formats.json_rows import JsonLines
from streameval.sources.formats.opening import named
from streameval.sources.formats.text import (
    BLOCK_BYTES,
    HEAD_BYTES,
    MAX_RECORD_BYTES,
    Text,
    TextBlock,
    TextSource,
    line_breaks,
)
from streameval.sources.job import Job, feed
from streameval.sources.live.log_files import LogFile, Mark, surveyed
from streameval.sources.locations.paths import partitioned
from streameval.sources.locations.stores import File
from streameval.sources.rows import Part

_BLOCKS_A_TURN = 8
_MAX_LINES_A_RECORD = 100
_DAMAGED = b"\xef\xbf\xbd"
"""A line that every format finds malformed."""


class LogReader:
    """Turns bytes of a JSON Lines or CSV log into counts. No single row stops it."""

    def __init__(self, job: Job, path: str, header: str = "") -> None:
        self._job, self._keys = job, partitioned(File(path)).keys
        self.header = header
        """The last CSV header, for a file that was truncated and got no new one."""

    def source(self, name: str, head: bytes) -> TextSource | None:
        """None until a whole line shows the format."""
        if b"\n" not in head and len(head) >= HEAD_BYTES:  # Too long to be a header.
            head = b"{\n"
        head = head[: head.rfind(b"\n") + 1]
        text = Text(name, io.BytesIO(self._utf8(head)))
        if not text.head.strip():
            return None
        fits = partial(selection.fits, self._job.wanted, list(self._keys))
        header = None if text.head.lstrip().startswith(b"{") else find_header(text, fits)
        if header is None and not self.header and (b"{" in text.head or _is_named_json(name)):
            return JsonLines(text)
        if header is None and self.header:
            text = Text(name, io.BytesIO(self.header.encode()))
        holds_sets = isinstance(Handle(self._job.template).core, Multilabel)
        source = Delimited(
            text, header or find_header(text, fits) or headers_in(text)[0], holds_sets
        )
        selection.select(self._job.wanted, source.columns, list(self._keys), name)
        self.header = text.head[: source.body_start].decode()
        source.body_start = sum(map(len, head.splitlines(True)[: header.lines])) if header else 0
        return source

    def whole(self, source: TextSource, data: bytes, is_last: bool) -> tuple[int, bytes]:
        """How many bytes make whole records, and the text to parse for them."""
        ended, stray_quote = data + b"\n" if is_last else data, False
        while True:
            try:
                end = source.last_end(TextBlock(ended[: ended.rfind(b"\n") + 1], 0))
                break
            except InputError:
                ended, stray_quote = ended[: len(ended) // 2], True
        stray_quote |= not end and data.count(b"\n") > _MAX_LINES_A_RECORD
        if end or not (stray_quote or is_last or len(data) >= MAX_RECORD_BYTES):
            return min(end, len(data)), self._utf8(ended[:end]).removeprefix(codecs.BOM_UTF8)
        return data.find(b"\n") + 1 or len(data), _DAMAGED + b"\n"

    def count(self, source: TextSource, blocks: Sequence[TextBlock], feeder: Feeder) -> None:
        def part(block: TextBlock) -> Part:
            chosen = selection.select(
                self._job.wanted, self._columns(source, block), list(self._keys), source.name
            )
            chosen.explain_to(source, bool(self._job.reading.time_format))
            return named(
                source.name, chosen.completed(source.rows_in(block, chosen.needs), self._keys)
            )

        feed(feeder, map(part, blocks))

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

    def _utf8(self, data: bytes) -> bytes:
        # A writer that does not append leaves a hole of zeros after a truncation.
        data = data.lstrip(b"\0")
        return data if data.isascii() else b"\n".join(map(self._line, data.split(b"\n")))

    def _line(self, line: bytes) -> bytes:
        try:
            return line.decode(self._job.reading.encoding).encode()
        except UnicodeError:
            return _DAMAGED


def _is_named_json(name: str) -> bool:
    """Also once rotated, as `app.jsonl.1` is."""
    return any(each.startswith((".json", ".ndjson")) for each in Path(name).suffixes)


class FollowedFile:
    def __init__(
        self, path: str, reader: LogReader, marks: list[Mark] | None, warn: Callable[[str], None]
    ) -> None:
        """Without `marks`, it starts at the top of the live file, and leaves older ones unread."""
        self._path, self._reader, self._warn = Path(path), reader, warn
        if marks is None:
            with surveyed(self._path, []) as (files, _):
                marks = [
                    f.mark if f.is_live else replace(f.marked_at(f.size), is_finished=True)
                    for f in files
                ]
        self.marks = marks
        self.has_ended = False
        self.unread_bytes = 0

    def poll(self, feeder: Feeder) -> bool:
        """Count some more rows. False if there were none."""
        with surveyed(self._path, self.marks) as (files, lost):
            if lost:
                self._warn(
                    f"{self._path} was truncated or removed, and no copy was found; "
                    "any rows added to it since it was last read are not counted"
                )
            # Once the writer is in the new file, it will add no more to the old ones.
            moved_on = any(each.is_live and each.size for each in files)
            busy = any(self._advance(each, feeder, moved_on and not each.is_live) for each in files)
            self.marks = [each.mark for each in files]
            self.unread_bytes = sum(max(each.size - each.mark.offset, 0) for each in files)
            return busy

    def _advance(self, log: LogFile, feeder: Feeder, is_closed: bool) -> bool:
        mark, size = log.mark, log.size
        if mark.offset >= size:
            log.mark = replace(mark, is_finished=is_closed or mark.is_finished)
            return False
        witness = log.marked_at(size)
        source = self._reader.source(
            log.name, log.read(0, min(size, HEAD_BYTES)) + b"\n" * is_closed
        )
        if source is None:
            return False
        offset, line, blocks = (
            max(mark.offset, min(source.body_start, size)),
            mark.line,
            list[TextBlock](),
        )
        while len(blocks) < _BLOCKS_A_TURN and offset < size:
            for room in (BLOCK_BYTES, MAX_RECORD_BYTES):
                data = log.read(offset, min(room, size - offset))
                used, text = self._reader.whole(
                    source, data, is_closed and offset + len(data) == size
                )
                if used:
                    break
            else:
                break
            blocks.append(TextBlock(text, line))
            offset, line = offset + used, line + line_breaks(text)
        reached = log.marked_at(offset, line)
        if not (log.bears(mark) and log.bears(witness)):
            return True  # It was truncated while being read. The next survey finds its copy.
        self._reader.count(source, blocks, feeder)
        log.mark = reached
        return bool(blocks)


class FollowedInput:
    """Standard input, which cannot be read again after a crash."""

    def __init__(self, reader: LogReader) -> None:
        self._reader, self._waiting = reader, b""
        self._source: TextSource | None = None
        self.marks: list[Mark] = []
        self.unread_bytes = 0
        self.has_ended = False

    def poll(self, feeder: Feeder) -> bool:
        pieces: list[bytes] = []
        while len(pieces) < 64 and not self.has_ended and select.select([0], [], [], 0)[0]:
            pieces.append(os.read(0, 1 << 16))
            self.has_ended = not pieces[-1]
        self._waiting += b"".join(pieces)
        if self._source is None:
            self._source = self._reader.source(
                "standard input", self._waiting + b"\n" * self.has_ended
            )
            self._waiting = self._waiting[self._source.body_start if self._source else 0 :]
        while self._source and self._waiting:
            used, text = self._reader.whole(self._source, self._waiting, self.has_ended)
            if not used:
                break
            self._reader.count(self._source, [TextBlock(text, 1)], feeder)
            self._waiting = self._waiting[used:]
        return bool(pieces)
