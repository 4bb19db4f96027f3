"""Cutting a stream of text into blocks of whole records."""

from __future__ import annotations

import codecs
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from streameval import kernels
from streameval.errors import InputError
from streameval.sources.rows import Part, Rows, Source, lazily

HEAD_BYTES = 1 << 20
BLOCK_BYTES = 1 << 22
LARGE_BYTES = 1 << 21
"""Less text than this is not worth loading a kernel for."""
MAX_RECORD_BYTES = 1 << 24
_LINE_BYTES = 1 << 16
PARSER_BYTES = 1 << 18
"""Arrow parses fastest in pieces that stay in cache. A longer record takes the slow path."""


@dataclass(frozen=True)
class Block:
    text: bytes
    line: int
    """The number of its first line."""
    progress: float = 0

    @property
    def is_large(self) -> bool:
        return len(self.text) >= LARGE_BYTES

    @property
    def lines(self) -> int:
        return line_breaks(self.text) + (not self.text.endswith((b"\n", b"\r")))


def line_breaks(text: bytes) -> int:
    if len(text) < LARGE_BYTES:
        return text.count(b"\n") or text.count(b"\r")
    return kernels.records.count_line_feeds(np.frombuffer(text, np.uint8)) or text.count(b"\r")


class Text:
    """A stream of UTF-8 whose head can be looked at first."""

    def __init__(self, name: str, stream: BinaryIO, raw: Any = None) -> None:
        """`raw` is the file beneath, whose position measures progress."""
        self.name, self._stream, self._raw = name, stream, raw
        self.head = self.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)

    def read(self, size: int) -> bytes:
        """`size` bytes and the rest of their last line, so that few blocks need cutting."""
        try:
            return self._stream.read(size) + self._stream.readline(min(size, _LINE_BYTES))
        except UnicodeError as error:
            raise undecodable(self.name, error) from None

    def position(self) -> int:
        return int(self._raw.tell()) if self._raw else 0


class TextSource(Source):
    body_start = 0
    """How many bytes come before the first record."""

    def __init__(self, text: Text) -> None:
        self.name, self.text = text.name, text

    @abstractmethod
    def parse(self, block: Block, columns: Sequence[str]) -> Rows: ...

    def last_end(self, block: Block) -> int:
        """Where the last whole record ends, or 0."""
        return block.text.rfind(b"\n") + 1 or block.text.rfind(b"\r", 0, -1) + 1

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        return (lazily(self.parse, block, columns) for block in self.blocks())

    def blocks(self) -> Iterator[Block]:
        line = 1 + line_breaks(self.text.head[: self.body_start])
        waiting, done = self.text.head[self.body_start :], 0
        while more := self.text.read(BLOCK_BYTES):
            if end := self.last_end(Block(waiting, line)):
                block = Block(waiting[:end], line, self.text.position() - done)
                line, done = line + line_breaks(block.text), self.text.position()
                yield block
            waiting = waiting[end:] + more
            if not end and len(waiting) > MAX_RECORD_BYTES + len(more):
                raise InputError(
                    f"{self.name}, line {line}: a record is past the limit of "
                    f"{MAX_RECORD_BYTES >> 20} MiB; is a line break or a closing quote missing?"
                )
        if waiting:
            yield self.finished(Block(waiting, line, self.text.position() - done))

    def finished(self, last: Block) -> Block:
        """The last block, checked."""
        return last

    def by_line(self, block: Block) -> Callable[[int, str], str]:
        """Locates the rows of a block that has one a line."""
        return lambda row, _: f"{self.name}, line {block.line + row}"

    def check_encoding(self, block: Block) -> None:
        try:
            if not block.text.isascii():
                block.text.decode()
        except UnicodeDecodeError as error:
            line = block.line + line_breaks(block.text[: error.start])
            raise undecodable(f"{self.name}, line {line}", error) from None


def undecodable(where: str, error: UnicodeError) -> InputError:
    encoding = getattr(error, "encoding", "its encoding")
    return InputError(f"{where}: the text is not {encoding}; name its encoding with encoding=")
