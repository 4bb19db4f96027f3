"""One file of a log, and the position up to which it has been read."""

from __future__ import annotations

import hashlib
import lzma
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from streameval.files.locations.paths import COMPRESSIONS

CODECS = COMPRESSIONS | {".lz4": "lz4", ".xz": "xz"}

_DIGESTED_BYTES = 2048
_DIGEST_LENGTH = 32
_FOREIGN_BYTES = 8 * _DIGESTED_BYTES
_SAMPLE_BYTES = 1 << 16
_UNPACKING_BYTES = 1 << 18
_CHUNK_BYTES = 1 << 22
_TELLING_ROWS = 10
"""So many different rows do not recur in the same order by chance."""
_LONGEST_PERIOD = 100
"""The most lines in a cycle that is looked for in a file that repeats itself."""


@dataclass(frozen=True)
class ReadPosition:
    """How far one file has been read, and what the file is recognised by. Its fields are saved."""

    inode: int
    offset: int = 0
    line: int = 1
    head: str = ""
    """A digest of the bytes at the file's start."""
    tail: str = ""
    """A digest of the bytes just before the offset."""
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
    """The file's fingerprints when it was last read. They are replaced as it grows."""

    @property
    def has_rows(self) -> bool:
        """Whether any of the file's rows have been read."""
        return self.line > 1


class Unpacked:
    """A compressed file's text, in a temporary file, as far as anyone has asked for it."""

    def __init__(self, file: BinaryIO, codec: str) -> None:
        self._raw = os.fdopen(os.dup(file.fileno()), "rb")
        if codec == "xz":
            self._stream = lzma.LZMAFile(self._raw)  # noqa: SIM115
        else:
            self._stream = pa.CompressedInputStream(self._raw, codec)
        self._text = tempfile.TemporaryFile()  # noqa: SIM115
        self.fault = ""
        """Why unpacking stopped before the end, if it did."""

    def descriptor(self, up_to: float) -> int:
        """Unpack at least `up_to` bytes if there are so many, and return the text's descriptor."""
        while self._text.tell() < up_to and not self._raw.closed:
            try:
                more = self._stream.read(_UNPACKING_BYTES)
            except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
                more = b""
                self.fault = str(error)
            self._text.write(more)
            if not more:
                self._raw.close()
        self._text.flush()
        return self._text.fileno()

    def close(self) -> None:
        self._raw.close()
        self._text.close()


class LogFile:
    """An open file of a log. Whatever is added to it after it was opened is not seen."""

    def __init__(self, path: Path, file: BinaryIO, is_live: bool, is_named: bool) -> None:
        status = os.fstat(file.fileno())
        self._file = file
        self._size_on_disk = status.st_size
        self.path = path
        self.is_live = is_live
        """Whether it is the file that has the log's own name."""
        self.is_named = is_named
        """Whether its name is the log's, or one that the log's rotations get."""
        self.inode = status.st_ino
        self.modified = status.st_mtime_ns
        self.identity = (self.inode, self._size_on_disk, self.modified)
        self.unpacked: Unpacked | None = None
        self.position = ReadPosition(self.inode)

    @property
    def size(self) -> int:
        """The number of bytes of text. A compressed file is unpacked to find it."""
        if self.unpacked is None:
            return self._size_on_disk
        return os.fstat(self.unpacked.descriptor(inf)).st_size

    @property
    def version(self) -> str:
        """A name that changes when the file is written to, but not when it is renamed."""
        return f"{self._size_on_disk}:{self.modified}"

    @property
    def is_cut_short(self) -> bool:
        """Whether it is an archive that cannot be unpacked to its end."""
        if self.unpacked is None:
            return False
        self.unpacked.descriptor(inf)
        return bool(self.unpacked.fault)

    @property
    def unread(self) -> int:
        """The number of bytes that are still to be read."""
        position = self.position
        if position.is_foreign or (position.is_finished and self.is_as_at(position)):
            return 0
        return max(self.size - position.offset, 0)

    def read(self, offset: int, size: int) -> bytes:
        """Return up to `size` bytes of text from `offset` on."""
        if self.unpacked is not None:
            return os.pread(self.unpacked.descriptor(offset + size), size, offset)
        available = max(self._size_on_disk - offset, 0)
        return os.pread(self._file.fileno(), min(size, available), offset)

    # Taking positions.

    def position_at(self, offset: int, line: int = 1) -> ReadPosition:
        """Return the position of a reader that has reached this offset and line."""
        span = min(offset, _DIGESTED_BYTES)
        head = self._digest(0, span)
        tail = self._digest(offset - span, span)
        return ReadPosition(self.inode, offset, line, head, tail)

    def position_at_end(self) -> ReadPosition:
        """Return the position of a reader that has read the whole file."""
        lines = sum(chunk.count(b"\n") for chunk in self._chunks(self.size))
        return self.position_at(self.size, 1 + max(lines, 1))

    def foreign_position(self, copy_of: LogFile | None = None) -> ReadPosition:
        """Return a position that keeps the file from ever being read."""
        # Only its start is digested, so that an old compressed file need not be unpacked.
        position = self.position_at(len(self.read(0, _FOREIGN_BYTES)))
        inode = copy_of.inode if copy_of else None
        return replace(position, is_finished=True, is_foreign=True, copy_of=inode)

    def as_seen(self, position: ReadPosition) -> ReadPosition:
        """Return the position with this file's present inode, path, size and time."""
        return replace(
            position,
            inode=self.inode,
            path=os.path.realpath(self.path),
            size=self._size_on_disk,
            modified=self.modified,
        )

    # Recognising the file.

    def is_as_at(self, position: ReadPosition) -> bool:
        """Return whether its inode, size and time are still those that the position recorded."""
        return self.identity == (position.inode, position.size, position.modified)

    def starts_as(self, position: ReadPosition) -> bool:
        """Return whether it starts with the same bytes as the position's file."""
        return self.position_at(min(position.offset, _DIGESTED_BYTES)).head == position.head

    def matches(self, position: ReadPosition) -> bool:
        """Return whether it has the position's bytes, both at its start and before the offset."""
        if not position.offset:
            return True
        return self.starts_as(position) and self.position_at(position.offset).tail == position.tail

    def has_a_row_before(self, offset: int) -> bool:
        """Return whether there is more than a CSV header, which all of a log's files share."""
        head = self.read(0, min(offset, _SAMPLE_BYTES))
        return b"\n" in head.strip() or b"{" in head

    def is_the_start_of(self, other: LogFile) -> bool:
        """Return whether `other` begins with all of this file's text."""
        head = self.read(0, _DIGESTED_BYTES)
        return head == other.read(0, len(head)) and other.matches(self.position_at(self.size))

    def has_rows_of(self, other: LogFile) -> bool:
        """Return whether it has the first or last rows of `other`, as a trimmed copy would.

        Rows that repeat within `other` prove nothing, so then it is False.
        """
        # The first and last lines of a sample may be a header, or only part of a row.
        first = other.read(0, _SAMPLE_BYTES).split(b"\n")[1:-1]
        last = other.read(max(other.size - _SAMPLE_BYTES, 0), _SAMPLE_BYTES).split(b"\n")[1:-1]
        if any(len(set(rows)) < max(len(rows), _TELLING_ROWS) for rows in (first, last)):
            return False
        if b"\n".join(first[:_TELLING_ROWS]) in self.read(0, 2 * _SAMPLE_BYTES):
            return True
        ending = b"\n".join(last[-_TELLING_ROWS:])
        chunks = self._chunks(min(self.size, other.size), overlap=len(ending))
        return any(ending in chunk for chunk in chunks)

    def repeats_itself(self) -> bool:
        """Return whether its lines go in a cycle. Then a file with the same bytes may be new."""
        lines = self.read(0, _SAMPLE_BYTES).splitlines()[1:-1]
        periods = range(1, min(len(lines) // 2, _LONGEST_PERIOD) + 1)
        return any(lines[period:] == lines[:-period] for period in periods)

    def _digest(self, offset: int, size: int) -> str:
        return hashlib.sha256(self.read(offset, size)).hexdigest()[:_DIGEST_LENGTH]

    def _chunks(self, end: int, overlap: int = 0) -> Iterator[bytes]:
        for start in range(0, end, _CHUNK_BYTES):
            yield self.read(start, _CHUNK_BYTES + overlap)
