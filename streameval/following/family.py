"""Finding and opening the files that a log has been rotated to."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from stat import S_ISREG

from streameval.following.log_files import CODECS, LogFile, Mark, Unpacked
from streameval.following.rotation_order import MONTHS, YEAR_AND_MONTH

_STAMP = rf"[._-][0-9](?:[0-9TZ._:+-]|{'|'.join(MONTHS)})*"
_WRITER = rf"[._-](?!{YEAR_AND_MONTH})[0-9]{{1,7}}"
"""A worker's number, or a process id."""
_PACKED = f"(?:{'|'.join(map(re.escape, CODECS))})?"


class Rotated(Exception):
    """The files changed while they were being looked at."""


class Family:
    def __init__(self, path: str, patterns: Sequence[str], others: Sequence[str]) -> None:
        """`patterns` replace the usual names. The paths of `others` are of no file of this log."""
        self.path, self.patterns = Path(path), patterns
        self._others = set(map(os.path.realpath, others))
        self._unpacked: dict[object, Unpacked] = {}

    def opened(self, stack: ExitStack, marks: Sequence[Mark], widely: bool) -> list[LogFile]:
        """As they all were at one moment, oldest first. `widely` adds any that might be one."""
        listing, files = self._listing(marks, widely), []
        for inode, (path, is_named) in listing.items():
            try:
                file = stack.enter_context(path.open("rb"))
            except FileNotFoundError:
                raise Rotated from None
            except PermissionError:
                if is_named:
                    raise
                continue
            files.append(log := LogFile(path, file, path == self.path, is_named))
            if log.inode != inode:
                raise Rotated
            if path.suffix in CODECS and not log.is_live:
                if log.identity not in self._unpacked:
                    self._unpacked[log.identity] = Unpacked(file, CODECS[path.suffix])
                log.unpacked = self._unpacked[log.identity]
        if self._listing(marks, widely) != listing:
            raise Rotated
        return sorted(files, key=lambda each: (each.is_live, each.modified, each.path))

    def keep_unpacked(self, files: Sequence[LogFile]) -> None:
        for identity in self._unpacked.keys() - {each.identity for each in files}:
            self._unpacked.pop(identity).close()

    @property
    def stems(self) -> set[str]:
        """What the names of its rotations usually start with."""
        return {path.stem for path in self._names()}

    def may_be_another_writers(self, path: Path) -> bool:
        """As `app.1.log` may be a second worker's log."""
        forms = (rf"{re.escape(p.stem)}{_WRITER}{re.escape(p.suffix)}" for p in self._names())
        is_numbered = any(re.fullmatch(each + _PACKED, path.name) for each in forms)
        return is_numbered and bool(self.path.suffix) and not self.patterns

    def _names(self) -> set[Path]:
        """A link's target is rotated where it lies."""
        return {self.path, self.path.resolve()}

    def _listing(self, marks: Sequence[Mark], widely: bool) -> dict[int, tuple[Path, bool]]:
        candidates = [(self.path, True), *((each, True) for each in self._named())]
        candidates += [(Path(mark.path), False) for mark in marks if mark.path]
        candidates += [(each, False) for each in self._nearby(marks)] if widely else []
        found: dict[int, tuple[Path, bool]] = {}
        for path, is_named in candidates:
            with suppress(FileNotFoundError, NotADirectoryError):
                if (
                    S_ISREG((about := path.stat()).st_mode)
                    and str(path.resolve()) not in self._others
                ):
                    found.setdefault(about.st_ino, (path, is_named))
        return found

    def _named(self) -> Iterator[Path]:
        for path in sorted(self._names()):
            for pattern in self.patterns:
                for folder in (path.parent, Path.cwd()) if os.sep in pattern else (path.parent,):
                    yield from (
                        folder / each for each in sorted(glob.glob(pattern, root_dir=folder))
                    )
            if not self.patterns:
                name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
                usual = (
                    rf"{name}(?:[._-](?:old|tmp))?|(?:{name}|{stem}){_STAMP}{suffix}|{name}{_STAMP}"
                )
                form = re.compile(f"(?:{usual}){_PACKED}")
                yield from (each for each in _inside(path.parent) if form.fullmatch(each.name))

    def _nearby(self, marks: Sequence[Mark]) -> Iterator[Path]:
        inodes = {mark.inode for mark in marks}
        for path in sorted(self._names()):
            for each in _inside(path.parent):
                for inner in _inside(each) or [each]:
                    with suppress(OSError):
                        if path.stem in inner.name or inner.stat().st_ino in inodes:
                            yield inner


def _inside(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []
