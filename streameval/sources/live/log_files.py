"""Keeping our place in a log that is renamed, copied and truncated under us.

Every file of the log's family has a mark: how far it was read, and digests of what lay at its start
and just before that point. A file is known by its content as well as its inode, so a copy takes
over its original's mark, and a truncated file loses it.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO

_DIGESTED_BYTES = 2048


@dataclass(frozen=True)
class Mark:
    inode: int
    offset: int = 0
    line: int = 1
    head: str = ""
    tail: str = ""
    is_finished: bool = False
    """Whether it had been rotated away and read to its end, so that its loss loses nothing."""


@dataclass(eq=False)
class LogFile:
    name: str
    file: BinaryIO
    is_live: bool
    mark: Mark

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self.file.fileno(), size, offset)

    def marked_at(self, offset: int, line: int = 1) -> Mark:
        span = min(offset, _DIGESTED_BYTES)
        head, tail = (
            hashlib.sha256(self.read(at, span)).hexdigest()[:32] for at in (0, offset - span)
        )
        return Mark(self.mark.inode, offset, line, head, tail)

    def bears(self, mark: Mark) -> bool:
        own = self.marked_at(mark.offset)
        return not mark.offset or (own.head, own.tail) == (mark.head, mark.tail)


@contextmanager
def surveyed(path: Path, marks: Sequence[Mark]) -> Iterator[tuple[list[LogFile], bool]]:
    """The log's files, open and each with its mark, the live one last; and whether one was lost."""
    while True:
        with ExitStack() as stack, suppress(_Rotated):
            listing = _family(path, marks)
            files = [_opened(stack, each, inode, each == path) for each, inode in listing.items()]
            found = _matched(path, files, marks)
            if _family(path, marks) != listing:
                raise _Rotated
            yield found
            return


class _Rotated(Exception):
    """The files changed while they were being looked at."""


def _is_named_for(path: Path, other: str) -> bool:
    """As `app.log.1`, `app.log-20240531` and `app-2024-05-31.log` are for `app.log`."""
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    dated = rf"{stem}([._-][0-9]{{4}}-?[0-9]{{2}}[0-9T._:-]+|\.[0-9]+){suffix}"
    return bool(re.fullmatch(rf"{name}([._-]([0-9][0-9T._:-]*|old))?|{dated}", other))


def _family(path: Path, marks: Sequence[Mark]) -> dict[Path, int]:
    """The inodes of the files named for the log, and of any already read, oldest first."""
    inodes, found = {mark.inode for mark in marks}, {}
    for entry in os.scandir(path.parent):
        with suppress(FileNotFoundError):
            if _is_named_for(path, entry.name) or entry.inode() in inodes:
                found[path.with_name(entry.name)] = entry.stat()
    order = sorted(found, key=lambda each: (each == path, found[each].st_mtime_ns, each))
    kept = {found[each].st_ino: each for each in order if S_ISREG(found[each].st_mode)}
    return {each: found[each].st_ino for each in order if kept.get(found[each].st_ino) == each}


def _opened(stack: ExitStack, path: Path, inode: int, is_live: bool) -> LogFile:
    try:
        file = stack.enter_context(path.open("rb"))
    except FileNotFoundError:
        raise _Rotated from None
    if os.fstat(file.fileno()).st_ino != inode:
        raise _Rotated
    return LogFile(str(path), file, is_live, Mark(inode))


def _matched(path: Path, files: list[LogFile], marks: Sequence[Mark]) -> tuple[list[LogFile], bool]:
    # Checked first: until the live file is truncated, a copy of it holds nothing new.
    live = next((each for each in files if each.is_live), None)
    copies = [f for f in files if live and f is not live and live.bears(f.marked_at(f.size))]
    free, orphans, lost = list(files), [], False
    for mark in marks:
        if same := next((f for f in free if f.mark.inode == mark.inode and f.bears(mark)), None):
            same.mark = mark
            free.remove(same)
        else:
            orphans.append(mark)
    for mark in orphans:
        candidates = [each for each in free if mark.offset and not mark.is_finished]
        # Rows that came between the copy and the truncation leave the copy shorter than the mark.
        heirs = [f for f in candidates if f.bears(mark)] or [
            f
            for f in candidates
            if not f.is_live and f.size < mark.offset and f.marked_at(mark.offset).head == mark.head
        ]
        if heirs:
            heirs[0].mark = heirs[0].marked_at(min(mark.offset, heirs[0].size), mark.line)
            free.remove(heirs[0])
        lost |= not heirs and not mark.is_finished
    # A file that only has the inode of one that we read is no part of the log.
    strangers = [f for f in free if not _is_named_for(path, Path(f.name).name)]
    return [each for each in files if each not in free or each not in copies + strangers], lost
