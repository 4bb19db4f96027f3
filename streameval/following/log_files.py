"""One file of a log, and the mark of how far it has been read."""

from __future__ import annotations

import hashlib
import lzma
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from streameval.files.locations.paths import COMPRESSIONS

CODECS = COMPRESSIONS | {".lz4": "lz4", ".xz": "xz"}
DIGESTED_BYTES = 2048

_SAMPLE_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 22
_TELLING_ROWS = 10
"""So many different rows do not recur in the same order by chance."""


@dataclass(frozen=True)
class Mark:
    """The digests are of what lay at the file's start, and just before the offset."""

    inode: int
    offset: int = 0
    line: int = 1
    head: str = ""
    tail: str = ""
    is_finished: bool = False
    """Whether it had been rotated away and read to its end, so that its loss loses nothing."""
    path: str = ""
    size: int = -1
    modified: int = -1
    is_foreign: bool = False
    """Whether it is never to be read: it is from before the first start, or is no rotation."""
    copy_of: int | None = None
    """The inode of a file that this foreign one was a copy of."""
    is_another_writers: bool = False
    """Whether it is foreign only for its name, so that it is read once the user names it."""
    fingerprints: Sequence[str] = ()
    """Of the file as it was when it was last read. They are replaced as it grows."""

    @property
    def has_rows(self) -> bool:
        """Whether any of the file's rows have been read."""
        return self.line > 1


class Unpacked:
    """A compressed file's text, in a temporary file, as far as anyone has asked for it."""

    def __init__(self, file: BinaryIO, codec: str) -> None:
        self._raw = os.fdopen(os.dup(file.fileno()), "rb")
        self._stream = (
            lzma.LZMAFile(self._raw)  # noqa: SIM115
            if codec == "xz"
            else pa.CompressedInputStream(self._raw, codec)
        )
        self._text = tempfile.TemporaryFile()  # noqa: SIM115
        self.fault = ""

    def descriptor(self, up_to: float) -> int:
        while self._text.tell() < up_to and not self._raw.closed:
            try:
                more = self._stream.read(1 << 18)
            except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
                more, self.fault = b"", str(error)
            self._text.write(more)
            if not more:
                self._raw.close()
        self._text.flush()
        return self._text.fileno()

    def close(self) -> None:
        self._raw.close()
        self._text.close()


class LogFile:
    """Its size is that of when it was opened."""

    def __init__(self, path: Path, file: BinaryIO, is_live: bool, is_named: bool) -> None:
        """It `is_named` if its name is one that the log's rotations get."""
        self.path, self._file, self.is_live, self.is_named = path, file, is_live, is_named
        found = os.fstat(file.fileno())
        self.inode, self._size, self.modified = found.st_ino, found.st_size, found.st_mtime_ns
        self.identity = self.inode, self._size, self.modified
        self.unpacked: Unpacked | None = None
        self.mark = Mark(self.inode)

    @property
    def size(self) -> int:
        if self.unpacked is None:
            return self._size
        return os.fstat(self.unpacked.descriptor(float("inf"))).st_size

    @property
    def version(self) -> str:
        """Tells it from another file, and from itself after a write, but not after a rename."""
        return f"{self._size}:{self.modified}"

    @property
    def is_cut_short(self) -> bool:
        """Whether it is an archive that cannot be unpacked to its end."""
        if self.unpacked is None:
            return False
        self.unpacked.descriptor(float("inf"))
        return bool(self.unpacked.fault)

    @property
    def unread(self) -> int:
        if self.mark.is_foreign or (self.mark.is_finished and self.is_as_at(self.mark)):
            return 0
        return max(self.size - self.mark.offset, 0)

    def read(self, offset: int, size: int) -> bytes:
        if self.unpacked is None:
            return os.pread(self._file.fileno(), max(min(size, self._size - offset), 0), offset)
        return os.pread(self.unpacked.descriptor(offset + size), size, offset)

    def marked_at(self, offset: int, line: int = 1) -> Mark:
        span = min(offset, DIGESTED_BYTES)
        head, tail = (
            hashlib.sha256(self.read(at, span)).hexdigest()[:32] for at in (0, offset - span)
        )
        return Mark(self.inode, offset, line, head, tail)

    def marked_at_its_end(self) -> Mark:
        lines = sum(chunk.count(b"\n") for chunk in self._chunks(self.size))
        return self.marked_at(self.size, 1 + max(lines, 1))

    def as_seen(self, mark: Mark) -> Mark:
        path = os.path.realpath(self.path)
        return replace(mark, inode=self.inode, path=path, size=self._size, modified=self.modified)

    def is_as_at(self, mark: Mark) -> bool:
        return self.identity == (mark.inode, mark.size, mark.modified)

    def starts_as(self, mark: Mark) -> bool:
        return self.marked_at(min(mark.offset, DIGESTED_BYTES)).head == mark.head

    def bears(self, mark: Mark) -> bool:
        return not mark.offset or (
            self.starts_as(mark) and self.marked_at(mark.offset).tail == mark.tail
        )

    def has_a_row_before(self, offset: int) -> bool:
        """Every file of a CSV log starts with the same header."""
        head = self.read(0, min(offset, 1 << 16))
        return b"\n" in head.strip() or b"{" in head

    def is_the_start_of(self, other: LogFile) -> bool:
        head = self.read(0, DIGESTED_BYTES)
        return head == other.read(0, len(head)) and other.bears(self.marked_at(self.size))

    def has_rows_of(self, other: LogFile) -> bool:
        """Return whether it has the first or last rows of `other`, as a trimmed copy would.

        Rows that repeat within `other` prove nothing, so then it is False.
        """
        first = other.read(0, _SAMPLE_BYTES).split(b"\n")[1:-1]
        last = other.read(max(other.size - _SAMPLE_BYTES, 0), _SAMPLE_BYTES).split(b"\n")[1:-1]
        if any(len(set(rows)) < max(len(rows), _TELLING_ROWS) for rows in (first, last)):
            return False
        if b"\n".join(first[:_TELLING_ROWS]) in self.read(0, 2 * _SAMPLE_BYTES):
            return True
        ending = b"\n".join(last[-_TELLING_ROWS:])
        chunks = self._chunks(min(self.size, other.size), overlap=len(ending))
        return any(ending in chunk for chunk in chunks)

    def _chunks(self, end: int, overlap: int = 0) -> Iterator[bytes]:
        for start in range(0, end, _CHUNK_BYTES):
            yield self.read(start, _CHUNK_BYTES + overlap)

    def repeats_itself(self) -> bool:
        """Then another file with the same bytes need not be its copy."""
        lines = self.read(0, 1 << 16).splitlines()[1:-1]
        periods = range(1, min(len(lines) // 2, 100) + 1)
        return any(lines[period:] == lines[:-period] for period in periods)
