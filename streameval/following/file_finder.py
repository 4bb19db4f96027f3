"""Finding and opening the files that a log has been rotated to."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from stat import S_ISREG

from streameval.following.log_files import CODECS, LogFile, ReadPosition, Unpacked
from streameval.following.rotation_order import MONTHS, YEAR_AND_MONTH

_STAMP = rf"[._-][0-9](?:[0-9TZ._:+-]|{'|'.join(MONTHS)})*"
"""The number or date in a rotation's name."""
_WRITER = rf"[._-](?!{YEAR_AND_MONTH})[0-9]{{1,7}}"
"""A worker's number, or a process id."""
_COMPRESSED = f"(?:{'|'.join(map(re.escape, CODECS))})?"


class FilesChanged(Exception):
    """The files changed while they were being looked at, so the look must be repeated."""


class FileFinder:
    """Finds the live file of the log at `path`, and its rotations."""

    def __init__(self, path: str, patterns: Sequence[str], others: Sequence[str]) -> None:
        """Any glob `patterns` replace the usual names. `others` are paths that are no rotation."""
        self.path = Path(path)
        self.patterns = patterns
        self._others = set(map(os.path.realpath, others))
        self._unpacked: dict[object, Unpacked] = {}

    def open_all(
        self, stack: ExitStack, positions: Sequence[ReadPosition], widely: bool
    ) -> list[LogFile]:
        """Return the files as they all were at one moment, oldest first, or raise FilesChanged.

        They stay open until `stack` is closed. Looking `widely` adds any nearby file that might be
        a rotation under an unexpected name.
        """
        listing = self._listing(positions, widely)
        files = []
        for inode, (path, is_named) in listing.items():
            try:
                stream = stack.enter_context(path.open("rb"))
            except FileNotFoundError:
                raise FilesChanged from None
            except PermissionError:
                if is_named:
                    raise
                continue
            file = LogFile(path, stream, path == self.path, is_named)
            if file.inode != inode:
                raise FilesChanged
            if path.suffix in CODECS and not file.is_live:
                if file.identity not in self._unpacked:
                    self._unpacked[file.identity] = Unpacked(stream, CODECS[path.suffix])
                file.unpacked = self._unpacked[file.identity]
            files.append(file)
        if self._listing(positions, widely) != listing:
            raise FilesChanged
        return sorted(files, key=lambda file: (file.is_live, file.modified, file.path))

    def keep_unpacked(self, files: Sequence[LogFile]) -> None:
        """Discard the unpacked text of every compressed file but these."""
        for identity in self._unpacked.keys() - {file.identity for file in files}:
            self._unpacked.pop(identity).close()

    @property
    def stems(self) -> set[str]:
        """What the names of the log's rotations usually start with."""
        return {path.stem for path in self._live_paths()}

    def may_be_another_writers(self, path: Path) -> bool:
        """Return whether the name could be a second worker's log, as `app.1.log` could."""
        if self.patterns or not self.path.suffix:
            return False
        for live in self._live_paths():
            form = f"{re.escape(live.stem)}{_WRITER}{re.escape(live.suffix)}{_COMPRESSED}"
            if re.fullmatch(form, path.name):
                return True
        return False

    def _live_paths(self) -> list[Path]:
        """Return the log's path, and its target if it is a link, which is rotated where it lies."""
        return sorted({self.path, self.path.resolve()})

    def _listing(
        self, positions: Sequence[ReadPosition], widely: bool
    ) -> dict[int, tuple[Path, bool]]:
        """Return each file's path by its inode, with whether its name is one that is looked for."""
        candidates = [(path, True) for path in (self.path, *self._named())]
        candidates += [(Path(position.path), False) for position in positions if position.path]
        if widely:
            candidates += [(path, False) for path in self._nearby(positions)]
        listing: dict[int, tuple[Path, bool]] = {}
        for path, is_named in candidates:
            with suppress(FileNotFoundError, NotADirectoryError):
                status = path.stat()
                if S_ISREG(status.st_mode) and str(path.resolve()) not in self._others:
                    listing.setdefault(status.st_ino, (path, is_named))
        return listing

    def _named(self) -> Iterator[Path]:
        """Yield the paths whose names are those of rotations."""
        for live in self._live_paths():
            if not self.patterns:
                usual = _usual_names(live)
                yield from (path for path in _inside(live.parent) if usual.fullmatch(path.name))
            for pattern in self.patterns:
                folders = [live.parent, Path.cwd()] if os.sep in pattern else [live.parent]
                for folder in folders:
                    for name in sorted(glob.glob(pattern, root_dir=folder)):
                        yield folder / name

    def _nearby(self, positions: Sequence[ReadPosition]) -> Iterator[Path]:
        """Yield the paths beside the log, or one folder down, with its stem or a known inode."""
        inodes = {position.inode for position in positions}
        for live in self._live_paths():
            for neighbour in _inside(live.parent):
                for path in _inside(neighbour) or [neighbour]:
                    with suppress(OSError):
                        if live.stem in path.name or path.stat().st_ino in inodes:
                            yield path


def _usual_names(live: Path) -> re.Pattern[str]:
    """Return a pattern for names such as app.log.old, app-20240531.log and app.log.1.gz."""
    name = re.escape(live.name)
    stem = re.escape(live.stem)
    suffix = re.escape(live.suffix)
    forms = [f"{name}(?:[._-](?:old|tmp))?", f"(?:{name}|{stem}){_STAMP}{suffix}", name + _STAMP]
    return re.compile(f"(?:{'|'.join(forms)}){_COMPRESSED}")


def _inside(folder: Path) -> list[Path]:
    """Return the paths in a folder, or none if it cannot be listed or is no folder."""
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []
