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

_READ_BYTES = 1 << 20
_NANOSECONDS_IN_A_SECOND = 10**9
_WILDCARDS = frozenset("*?[")


class File(NamedTuple):
    """A file or a stream to read, or a folder while it is being listed."""

    path: str
    kind: Literal["file", "folder", "stream", "broken link", "empty table"] = "file"
    size: int = 0
    modified: int = 0
    """When it last changed, in nanoseconds since 1970."""
    identity: object = None
    """A value that is equal for all the names of one file."""
    is_link: bool = False
    keys: Mapping[str, Any] = {}
    """The value of each partition column."""
    lacks: tuple[str, ...] = ()
    """Columns of its table or lake, which are empty if it was written before they were added."""
    is_one_of_several: bool = False
    """Whether other files are read with it. It may then be empty, as a job's part can be."""
    share: tuple[int, int] = (0, 1)
    """Which of how many equal parts of its row groups to read."""
    table: str | None = None
    """The folder of the Delta table whose log lists it."""
    stream: Any = None
    """A stream that has been opened already, to look at its start."""

    @property
    def name(self) -> str:
        """The name to use in messages."""
        return "standard input" if self.path == STDIN else self.path

    @property
    def base(self) -> str:
        """The last step of the path."""
        return self.path.rpartition(os.sep)[2].rpartition("/")[2]

    def open(self) -> Any:
        """Open it as an Arrow file that threads may share."""
        if object_store.is_url(self.path):
            return object_store.client().open_input_file(object_store.key_of(self.path))
        return pa.OSFile(os.fsencode(self.path))

    def read(self) -> bytes:
        """Return all of its bytes."""
        if object_store.is_url(self.path):
            return bytes(self.open().read())
        # Each system call lets another thread in, and `open` would make twice as many.
        descriptor = os.open(self.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            content = os.read(descriptor, self.size + 1)
            while len(content) != self.size and (more := os.read(descriptor, _READ_BYTES)):
                content += more
            return content
        finally:
            os.close(descriptor)


class Disk:
    """This machine's file system."""

    def find(self, path: str) -> File | None:
        """Return what is at a path, or None if nothing is."""
        try:
            return _described(path, os.stat(path), os.path.islink(path))
        except (FileNotFoundError, NotADirectoryError):
            return File(path, "broken link") if os.path.islink(path) else None

    def children(self, folder: str) -> list[File]:
        """Return a folder's files and folders, sorted by path."""
        files = []
        with os.scandir(folder) as entries:
            for entry in entries:
                try:
                    files.append(_described(entry.path, entry.stat(), entry.is_symlink()))
                except OSError:
                    files.append(File(entry.path, "broken link"))
        return sorted(files)

    def matches(self, pattern: str) -> list[File]:
        """Return the files and folders that a glob matches, sorted by path."""
        paths = sorted(glob.glob(pattern, recursive=True))
        return list(filter(None, map(self.find, paths)))

    def real(self, path: str) -> str:
        """Return the absolute path, with links resolved."""
        return os.path.realpath(path)

    def parent(self, real: str) -> str | None:
        """Return the folder that holds a real path, or None for the root."""
        above = os.path.dirname(real)
        return None if above == real else above


def _described(path: str, status: os.stat_result, is_link: bool) -> File:
    kind: Literal["file", "folder", "stream"]
    if stat.S_ISREG(status.st_mode):
        kind = "file"
    elif stat.S_ISDIR(status.st_mode):
        kind = "folder"
    else:
        kind = "stream"
    return File(path, kind, status.st_size, status.st_mtime_ns, _identity(path, status), is_link)


def _identity(path: str, status: os.stat_result) -> object:
    """Return a value that is equal for two names only if they are of one file."""
    if not status.st_ino:  # On Windows, a folder's listing has no inodes.
        status = os.stat(path)
    if not status.st_ino:  # Some network drives have none at all.
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


class Bucket:
    """An S3 store, with the methods of `Disk`.

    Each request takes long, so a folder is listed once, with all that is under it.
    """

    def __init__(self) -> None:
        self._listed: dict[str, list[File]] = {}

    def find(self, path: str) -> File | None:
        return self._file(self._info(path, object_store.key_of(path)))

    def children(self, folder: str) -> list[File]:
        folder = self.real(folder)
        if folder not in self._listed:
            from pyarrow.fs import FileSelector

            selector = FileSelector(
                object_store.key_of(folder), allow_not_found=True, recursive=True
            )
            listed: dict[str, list[File]] = {folder: []}
            for file in sorted(filter(None, map(self._file, self._info(folder, selector)))):
                listed.setdefault(posixpath.dirname(file.path), []).append(file)
            self._listed |= listed
        return self._listed[folder]

    def matches(self, pattern: str) -> list[File]:
        steps = object_store.key_of(pattern).split("/")
        first_wild = next((place for place, step in enumerate(steps) if _WILDCARDS & set(step)), 0)
        if first_wild == 0:  # There is no wildcard, or it is in the bucket's name.
            return []
        start = File(object_store.SCHEME + "/".join(steps[:first_wild]), "folder")
        by_path = {file.path: file for file in self._matching(start, steps[first_wild:])}
        return sorted(by_path.values())

    def real(self, path: str) -> str:
        return path.rstrip("/")

    def parent(self, real: str) -> str | None:
        return posixpath.dirname(real) if "/" in object_store.key_of(real) else None

    def _matching(self, file: File, steps: list[str]) -> Iterator[File]:
        """Yield what the remaining steps of a glob match, from a file or folder down."""
        if not steps:
            yield file
        elif file.kind == "folder":
            is_deep = steps[0] == "**"
            if is_deep:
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
    """Return the store that holds a path or URL."""
    return Bucket() if object_store.is_url(path) else Disk()


def check_unchanged(file: File) -> None:
    """Raise if an object in a bucket was replaced: its pieces may be of two versions."""
    if object_store.is_url(file.path) and file.modified:
        now = Bucket().find(file.path)
        if now is None or _size_and_second(now) != _size_and_second(file):
            raise InputError(
                f"{file.path}: it changed while it was being read; run again once it is fully "
                "written"
            )


def _size_and_second(file: File) -> tuple[int, int]:
    # A listing may give fractions of a second, which a request for one object does not.
    return file.size, file.modified // _NANOSECONDS_IN_A_SECOND
