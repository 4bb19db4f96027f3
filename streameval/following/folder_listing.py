"""Listing the data files of a folder or a glob again and again, by the rules of `score`."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from streameval.errors import InputError
from streameval.files.locations import copies, delta, paths
from streameval.files.locations.spark_logs import OnLogged
from streameval.files.locations.stores import Disk, File
from streameval.files.locations.tables import Tables


def is_folder_or_glob(source: str) -> bool:
    """Return whether a path stands for many files. A file's own name may look like a glob."""
    return os.path.isdir(source) or (glob.has_magic(source) and not os.path.exists(source))


def full_folder_name(source: str) -> str:
    """Return a folder or glob as it is saved. Raises InputError if it is in a Delta table."""
    if not (os.path.isdir(source) or os.path.isabs(source)):
        source = os.path.join(glob.escape(os.getcwd()), source)
    real = Path(source).resolve()
    for folder in (real, *real.parents):
        if os.path.isdir(folder / delta.LOG):
            raise _delta_refusal(str(folder))
    return os.path.abspath(source)


def _delta_refusal(table: str) -> InputError:
    return InputError(
        f"{table} cannot be followed, as it is a Delta table, whose commits may change or delete "
        "rows that were counted; use score, which reads its current version"
    )


class FolderListing(Disk):
    """The disk as a follower sees it: without its own files, and with files that come and go."""

    def __init__(self, source: str, left_out: Collection[str]) -> None:
        self._source = source
        self._left_out = set(map(os.path.realpath, left_out))
        self._left_out_names = set(map(os.path.basename, [*left_out, *self._left_out]))
        self._folders: list[str] = []
        """The folders that the last listing looked into."""
        self._last_look: list[Any] | None = None

    def has_changed(self) -> bool:
        """Return whether `files` may differ since the last call. This is much quicker than it."""
        look: list[Any] = []
        if not os.path.isdir(self._source):
            for path in glob.iglob(self._source, recursive=True):
                with suppress(OSError):
                    status = os.stat(path)
                    look.append((path, status.st_size, status.st_ctime_ns))
        for folder in self._folders:
            look.append(folder)
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    try:
                        status = entry.stat()
                        look.append((entry.name, status.st_size, status.st_ctime_ns))
                    except OSError:
                        look.append(entry.name)
        has_changed = look != self._last_look
        self._last_look = look
        return has_changed

    def files(self, on_logged: OnLogged) -> list[File]:
        """Return the data files. Raises InputError where `score` would refuse their names."""
        self._folders = []
        named = self.find(self._source)
        if named is None and not glob.has_magic(self._source):
            raise InputError(f"{self._source}: no such folder")
        matches = [named] if named else self.matches(self._source)
        try:
            files, _ = paths.walked(self._source, matches, bool(named), self, Tables(on_logged))
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        for file in files:
            if file.table:
                raise _delta_refusal(file.table)
        copies.refuse_compressed_copies(files)
        # Two names of one file, such as a link to the latest, stand for its rows once.
        links_last = sorted(files, key=lambda file: file.is_link)
        by_identity = {file.identity: file for file in reversed(links_last) if file.kind == "file"}
        return [file._replace(is_one_of_several=True) for file in by_identity.values()]

    def children(self, folder: str) -> list[File]:
        self._folders.append(folder)
        try:
            return list(filter(self._is_seen, super().children(folder)))
        except FileNotFoundError:  # It has just been removed.
            return []

    def matches(self, pattern: str) -> list[File]:
        return list(filter(self._is_seen, super().matches(pattern)))

    def _is_seen(self, entry: File) -> bool:
        if entry.kind == "broken link" and not os.path.lexists(entry.path):
            return False  # It was removed while its folder was listed.
        return entry.base not in self._left_out_names or self.real(entry.path) not in self._left_out
