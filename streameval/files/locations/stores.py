"""Listing and opening files, on this machine or in a bucket."""

from __future__ import annotations

import glob
import os
import posixpath
import stat
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from streameval import object_store
from streameval.errors import InputError

STDIN = "-"


class File(NamedTuple):
    """Or a folder, while it is being listed."""

    path: str
    kind: Literal["file", "folder", "stream", "broken link", "empty table"] = "file"
    size: int = 0
    modified: int = 0
    identity: object = None
    """The same for all its names."""
    is_link: bool = False
    keys: Mapping[str, Any] = {}
    """The value of each partition column."""
    lacks: tuple[str, ...] = ()
    """Columns of its table or lake, which are empty if it was written before they were added."""
    is_one_of_several: bool = False
    """If so it may be empty, as a part is whose task had no rows."""
    share: tuple[int, int] = (0, 1)
    """Which of how many equal parts of its row groups to read."""
    table: str | None = None
    """The folder of the Delta table whose log lists it."""
    stream: Any = None
    """A stream that has been opened already, to look at its start."""

    @property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else self.path

    @property
    def base(self) -> str:
        return self.path.rpartition(os.sep)[2].rpartition("/")[2]

    def open(self) -> Any:
        """As an Arrow file that threads may share."""
        if object_store.is_url(self.path):
            return object_store.client().open_input_file(object_store.key_of(self.path))
        return pa.OSFile(os.fsencode(self.path))

    def read(self) -> bytes:
        if object_store.is_url(self.path):
            return bytes(self.open().read())
        # Each system call lets another thread in, and `open` would make twice as many.
        handle = os.open(self.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            whole = os.read(handle, self.size + 1)
            while len(whole) != self.size and (more := os.read(handle, 1 << 20)):
                whole += more
            return whole
        finally:
            os.close(handle)


class Disk:
    def find(self, path: str) -> File | None:
        try:
            return _described(path, os.stat(path), os.path.islink(path))
        except (FileNotFoundError, NotADirectoryError):
            return File(path, "broken link") if os.path.islink(path) else None

    def children(self, folder: str) -> list[File]:
        found = []
        with os.scandir(folder) as entries:
            for entry in entries:
                try:
                    found.append(_described(entry.path, entry.stat(), entry.is_symlink()))
                except OSError:
                    found.append(File(entry.path, "broken link"))
        return sorted(found)

    def matches(self, pattern: str) -> list[File]:
        return list(filter(None, map(self.find, sorted(glob.glob(pattern, recursive=True)))))

    def real(self, path: str) -> str:
        return os.path.realpath(path)

    def parent(self, real: str) -> str | None:
        return None if (above := os.path.dirname(real)) == real else above


def _described(path: str, status: os.stat_result, is_link: bool) -> File:
    mode = status.st_mode
    kind: Any = "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "stream"
    return File(path, kind, status.st_size, status.st_mtime_ns, _identity(path, status), is_link)


def _identity(path: str, status: os.stat_result) -> object:
    """Return a value that is equal for two names only if they are of one file."""
    if not status.st_ino:  # On Windows, a folder's listing has no inodes.
        status = os.stat(path)
    if not status.st_ino:  # Some network drives have none at all.
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


class Bucket:
    """Each request takes long, so a folder is listed once, with all that is under it."""

    def __init__(self) -> None:
        self._listed: dict[str, list[File]] = {}

    def find(self, path: str) -> File | None:
        return self._file(self._info(path, object_store.key_of(path)))

    def children(self, folder: str) -> list[File]:
        if (folder := self.real(folder)) not in self._listed:
            from pyarrow.fs import FileSelector

            selector = FileSelector(object_store.key_of(folder), True, recursive=True)
            listed: dict[str, list[File]] = {folder: []}
            for file in sorted(filter(None, map(self._file, self._info(folder, selector)))):
                listed.setdefault(posixpath.dirname(file.path), []).append(file)
            self._listed |= listed
        return self._listed[folder]

    def matches(self, pattern: str) -> list[File]:
        steps = object_store.key_of(pattern).split("/")
        fixed = next((at for at, step in enumerate(steps) if set(step) & set("*?[")), 0)
        start = File(object_store.SCHEME + "/".join(steps[:fixed]), "folder")
        found = {each.path: each for each in self._matching(start, steps[fixed:])} if fixed else {}
        return sorted(found.values())

    def real(self, path: str) -> str:
        return path.rstrip("/")

    def parent(self, real: str) -> str | None:
        return posixpath.dirname(real) if "/" in object_store.key_of(real) else None

    def _matching(self, file: File, steps: list[str]) -> Iterator[File]:
        if not steps:
            yield file
        elif file.kind == "folder":
            if is_deep := steps[0] == "**":
                yield from self._matching(file, steps[1:])
            for child in self.children(file.path):
                if fnmatchcase(child.base, steps[0]):
                    yield from self._matching(child, steps if is_deep else steps[1:])

    def _info(self, path: str, asked: Any) -> Any:
        try:
            return object_store.client().get_file_info(asked)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"{path}: {error}") from None

    def _file(self, info: Any) -> File | None:
        path = object_store.SCHEME + info.path
        if info.is_file:
            return File(path, "file", info.size, info.mtime_ns or 0, path)
        return File(path, "folder", identity=path) if info.type.name == "Directory" else None


Store = Disk | Bucket


def store_of(path: str) -> Store:
    return Bucket() if object_store.is_url(path) else Disk()


def check_unchanged(file: File) -> None:
    """An object is fetched in pieces, which would be of two versions if it was replaced."""
    if object_store.is_url(file.path) and file.modified:
        now = Bucket().find(file.path)
        if now is None or (now.size, now.modified // 10**9) != (file.size, file.modified // 10**9):
            raise InputError(f"{file.path}: it changed while it was being read")
