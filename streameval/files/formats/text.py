"""Cutting a stream of text into blocks of whole records."""

from __future__ import annotations

import codecs
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np

from streameval import kernels
from streameval.errors import InputError
from streameval.files.rows import Part, Rows, Source

HEAD_BYTES = 1 << 20
BLOCK_BYTES = 1 << 23
LARGE_BYTES = 1 << 21
"""Less text than this is not worth loading a kernel for."""
MAX_RECORD_BYTES = 1 << 24
_LINE_BYTES = 1 << 16
PARSER_BYTES = 1 << 18
"""Arrow parses fastest in pieces that stay in cache. A longer record takes the slow path."""


@dataclass(frozen=True)
class TextBlock:
    """Some whole records of a text file, in UTF-8."""

    text: bytes
    line: int
    """The number of its first line."""
    progress: float = 0
    """How many bytes of the stored file it stands for."""

    @property
    def is_large(self) -> bool:
        return len(self.text) >= LARGE_BYTES

    @property
    def ending(self) -> bytes:
        """The byte that ends a line. Beside line feeds, a carriage return does not."""
        return b"\n" if b"\n" in self.text else b"\r"

    @property
    def lines(self) -> int:
        """The number of lines, with a last one that has no line break."""
        breaks = line_breaks(self.text)
        return breaks if self.text.endswith((b"\n", b"\r")) else breaks + 1


def line_breaks(text: bytes) -> int:
    """Return the number of line feeds, or if there are none, of carriage returns."""
    if len(text) < LARGE_BYTES:
        return text.count(b"\n") or text.count(b"\r")
    return kernels.records.count_line_feeds(np.frombuffer(text, np.uint8)) or text.count(b"\r")


class Text:
    """A stream of UTF-8 whose head can be looked at first."""

    def __init__(self, name: str, stream: BinaryIO, raw: Any = None) -> None:
        """`raw` is the file beneath, whose position measures progress."""
        self.name = name
        self._stream = stream
        self._raw = raw
        self.head = self.read(HEAD_BYTES)
        self.has_ended = len(self.head) < HEAD_BYTES
        """Whether the head is known to be all that there is."""
        self.head = self.head.removeprefix(codecs.BOM_UTF8)
        self.check(TextBlock(self.head, 1), is_whole=False)

    def read_second_line(self) -> None:
        """Extend the head past its first line, unless that is longer than a record may be."""
        while not self.has_ended and b"\n" not in self.head.strip():
            if len(self.head) > MAX_RECORD_BYTES:
                return
            more = self.read(max(len(self.head), HEAD_BYTES))
            self.has_ended = not more
            self.head += more

    def read(self, size: int) -> bytes:
        """Return `size` bytes and the rest of their last line, so that few blocks need cutting."""
        try:
            return self._stream.read(size) + self._stream.readline(min(size, _LINE_BYTES))
        except UnicodeError as error:
            raise undecodable(self.name, error) from None

    def check(self, block: TextBlock, is_whole: bool = True) -> None:
        """Raise unless a block is UTF-8. If not `is_whole`, it may end within a character."""
        try:
            if not block.text.isascii():  # Several times faster, and it copies nothing.
                codecs.utf_8_decode(block.text, "strict", is_whole)
        except UnicodeDecodeError as error:
            line = block.line + line_breaks(block.text[: error.start])
            raise undecodable(f"{self.name}, line {line}", error) from None

    def position(self) -> int:
        """Return how many bytes of the stored file have been read, or 0 for a stream."""
        return int(self._raw.tell()) if self._raw else 0


class TextSource(Source):
    """A format of text, which is cut into blocks that threads can parse apart."""

    body_start = 0
    """How many bytes come before the first record."""

    def __init__(self, text: Text) -> None:
        self.name = text.name
        self.text = text

    @abstractmethod
    def parse(self, block: TextBlock, columns: Sequence[str]) -> Rows:
        """Return a block's rows, parsed record by record, whatever they hold."""

    def parse_quickly(self, block: TextBlock, columns: Sequence[str]) -> Rows | None:
        """Return the rows that `parse` would, or None if the block has anything unusual."""
        return None

    def rows_in(self, block: TextBlock, columns: Sequence[str]) -> Part:
        """Yield a block's rows. An unusual record slows only the piece of the block around it."""
        self.text.check(block)
        block = self.tidied(block)
        rows = self.parse_quickly(block, columns)
        if rows is not None:
            yield rows
            return
        for piece in self._pieces(block):
            rows = self.parse_quickly(piece, columns) if block.is_large else None
            yield self.parse(piece, columns) if rows is None else rows

    def tidied(self, block: TextBlock) -> TextBlock:
        """Return the block as the parsers need it.

        Files that were joined end to end have a byte-order mark at the start of some lines.
        """
        if codecs.BOM_UTF8[:1] not in block.text:
            return block
        text = block.text.removeprefix(codecs.BOM_UTF8)
        return replace(block, text=text.replace(block.ending + codecs.BOM_UTF8, block.ending))

    def last_end(self, block: TextBlock) -> int:
        """Return the offset at which the last whole record ends, or 0 if none does."""
        # A carriage return at the very end may be half of a CRLF.
        return block.text.rfind(b"\n") + 1 or block.text.rfind(b"\r", 0, -1) + 1

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        return (self.rows_in(block, columns) for block in self.blocks())

    def blocks(self) -> Iterator[TextBlock]:
        """Yield the text after the header, cut at the ends of records."""
        waiting = self.text.head[self.body_start :]
        line = 1 + line_breaks(self.text.head) - line_breaks(waiting)
        position = 0
        while more := self.text.read(BLOCK_BYTES):
            end = self.last_end(TextBlock(waiting, line))
            if end:
                block = TextBlock(waiting[:end], line, self.text.position() - position)
                line += line_breaks(block.text)
                position = self.text.position()
                yield block
            waiting = waiting[end:] + more
            if not end and len(waiting) > MAX_RECORD_BYTES + len(more):
                raise InputError(
                    f"{self.name}, line {line}: a record is past the limit of "
                    f"{MAX_RECORD_BYTES >> 20} MiB; is a line break or a closing quote missing?"
                )
        if waiting:
            yield self.finished(TextBlock(waiting, line, self.text.position() - position))

    def finished(self, last: TextBlock) -> TextBlock:
        """Return the file's last block, ready to parse. Raise if it is cut short."""
        return last

    def _pieces(self, block: TextBlock) -> Iterator[TextBlock]:
        """Yield a block in pieces of whole records, of about `PARSER_BYTES` each."""
        start = 0
        line = block.line
        size = len(block.text)
        while start < size:
            window = TextBlock(block.text[start : start + PARSER_BYTES], line)
            end = self.last_end(window) if start + PARSER_BYTES < size else 0
            text = window.text[:end] or block.text[start:]
            yield TextBlock(text, line, block.progress * len(text) / size)
            start += len(text)
            line += line_breaks(text)

    def by_line(self, block: TextBlock) -> Callable[[int, str], str]:
        """Return a function that names a row's line, in a block that has one row a line."""
        return lambda row, _: f"{self.name}, line {block.line + row}"


def undecodable(where: str, error: UnicodeError) -> InputError:
    """Return the error for text that is not in the expected encoding."""
    encoding = getattr(error, "encoding", "its encoding")
    return InputError(f"{where}: the text is not {encoding}; name its encoding with encoding=")
