"""Expanding globs and folders into files.

Every file in a folder is read, or is known to hold no rows, or is refused.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import PurePath
from urllib.parse import unquote

from streameval import object_store
from streameval.errors import InputError, brief, warn_caller
from streameval.files.locations import copies, names, spark_logs
from streameval.files.locations.names import COMPRESSIONS as COMPRESSIONS
from streameval.files.locations.stores import STDIN, File, Store, store_of
from streameval.files.locations.tables import Tables
from streameval.storage import PathLike

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_URL = re.compile(r"[a-z][a-z0-9+]+://")


def expand(paths: PathLike | Sequence[PathLike], refuses_copies: bool = True) -> list[File]:
    """Return the files that some paths, globs and folders stand for. A repeated one is refused.

    With `refuses_copies`, so are two that have the same bytes.
    """
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    given = [os.fspath(path) for path in paths]
    if not given:
        raise InputError("no files were given")
    files: dict[object, File] = {}
    tables = Tables()
    for path in given:
        for file in _files_of(path, tables, is_alone=len(given) == 1):
            first = files.setdefault(file.identity, file)
            if first is not file:
                raise InputError(
                    f"{file.path} is named twice (also as {first.path}), and would count twice"
                )
    if not files:
        raise InputError(f"there are no data files in {brief(given)}")
    copies.refuse_compressed_copies(files.values())
    if refuses_copies and len(files) > 1:
        copies.refuse_equal_files(files.values())
    if len(files) == 1 or not any(file.size for file in files.values()):
        return list(files.values())
    return [file._replace(is_one_of_several=True) for file in files.values()]


def suffix_of(name: str) -> str:
    """Return the suffix that names the file's format, which comes before any compression's."""
    return os.path.splitext(names.without_compression(name.lower()))[1]


def _files_of(path: str, tables: Tables, is_alone: bool) -> list[File]:
    """Return the files for one path, glob or folder. It `is_alone` if no other was given."""
    if path.startswith("kafka://"):
        raise InputError("a Kafka topic has no end; read it with follow --once")
    if path == STDIN:
        return [File(path, "stream", identity=path)]
    store = store_of(path)
    named = store.find(path)
    if named and named.kind in ("file", "stream") and is_alone:
        return [partitioned(named)]
    if named and not is_alone and _is_listed_by_a_shell(named):
        return []
    matches = [named] if named else store.matches(path)
    if not matches:
        if _URL.match(path) and not object_store.is_url(path):
            raise InputError("a URL is not read, unless it starts with s3://; download it first")
        raise InputError(f"{path}: no such file")
    files, has_used_log = walked(path, matches, bool(named), store, tables)
    if not files and (is_alone or not has_used_log):
        raise InputError(f"{path}: it holds no data files")
    if not files:
        warn_caller(f"{path}: it is not in its table's current version, so it is not counted")
    return files


def walked(
    path: str, matches: Sequence[File], is_named: bool, store: Store, tables: Tables
) -> tuple[list[File], bool]:
    """Return the data files at or under a path's matches, and whether a commit log chose any.

    A path `is_named` if it is no glob, and so is its own only match.
    """
    walk = _FolderWalk(store, tables)
    for match in matches:
        if is_named or not (walk.has_covered(match) or _is_stray(match, PurePath(path))):
            walk.take(match)
    if walk.unknown:
        raise InputError(
            f"{path}: it holds {brief(walk.unknown)}, and the names do not say whether to count "
            "them; choose the files with a glob, or give each data file an ordinary name such as "
            "b.csv, with no _ in front, and move the others out of the folder"
        )
    return walk.files, walk.has_used_log


def _is_listed_by_a_shell(named: File) -> bool:
    """Return whether a file is among several only because a shell expanded `folder/*`."""
    if names.is_being_written(named.base):
        warn_caller(f"{named.path}: passed over, as it is still being written")
        return True
    return names.is_bookkeeping(named.base)


class _FolderWalk:
    """Collects the files under a pattern's matches. It follows links, but to no folder twice."""

    def __init__(self, store: Store, tables: Tables) -> None:
        self.files: list[File] = []
        self.unknown: list[str] = []
        """The paths of what may hold rows, or may be a copy or a draft."""
        self.has_used_log = False
        """Whether a commit log has said which files to read."""
        self._store = store
        self._tables = tables
        self._visited: set[object] = set()
        self._entered: set[str] = set()

    def has_covered(self, match: File) -> bool:
        """Return whether a match is in a folder that was walked: `**` matches both."""
        parent = self._store.real(os.path.dirname(match.path.rstrip("/")))
        return any(folder in self._entered for folder in _folder_and_parents(self._store, parent))

    def take(self, match: File) -> None:
        """Add a file, or the files under a folder, that the user or a link has named."""
        if match.kind == "broken link":
            raise _broken_link_error(match)
        is_folder = match.kind == "folder"
        if is_folder and match.identity in self._visited:
            return
        listed = self._tables.under(self._store, match)
        if listed is not None:
            self.files += map(partitioned, listed)
            self.has_used_log = True
            self._visited.add(match.identity)
        elif is_folder:
            self._enter(match)
        else:
            self.files.append(partitioned(match))
        if is_folder:
            self._entered.add(self._store.real(match.path))

    def _enter(self, folder: File) -> None:
        if folder.identity in self._visited:
            return
        self._visited.add(folder.identity)
        entries = {entry.base: entry for entry in self._store.children(folder.path)}
        listed = self._tables.at(self._store, folder.path, entries.__contains__)
        if listed is not None:
            self.files += map(partitioned, listed)
            return
        uncommitted = spark_logs.uncommitted(entries)
        files_before = len(self.files)
        for name, entry in entries.items():
            if not names.is_hidden_or_bookkeeping(name) and name not in uncommitted:
                self._classify(entry, name)
        added = self.files[files_before:]
        if len(added) > 1:
            copies.refuse_converted_copies(file for file in added if file.base in entries)

    def _classify(self, entry: File, name: str) -> None:
        """Add a folder's entry to `files` or `unknown`, or enter it, or pass over it."""
        if entry.kind == "folder":
            if names.has_leading_underscore(name):
                self.unknown.append(entry.path)
            elif entry.is_link:
                self.take(entry)
            else:
                self._enter(entry)
        elif names.is_unfinished(name) or names.holds_no_rows(name):
            return
        elif entry.kind == "broken link":
            raise _broken_link_error(entry)
        elif (
            entry.kind == "file" and names.is_data(name) and not names.has_leading_underscore(name)
        ):
            self.files.append(partitioned(entry))
        elif entry.kind != "file" or entry.size:
            self.unknown.append(entry.path)


def _broken_link_error(link: File) -> InputError:
    return InputError(
        f"{link.path}: no such file, as the link is broken; restore its target, or remove it"
    )


def _folder_and_parents(store: Store, real: str | None) -> Iterator[str]:
    while real:
        yield real
        real = store.parent(real)


def partitioned(file: File) -> File:
    """Return the file with the partition keys of the `name=value` folders in its path."""
    steps = file.path.replace(os.sep, "/").split("/")[:-1]
    keys = dict([_key_in(step) for step in steps if "=" in step[1:]])
    return file._replace(keys=keys | dict(file.keys)) if keys else file


@lru_cache(maxsize=1024)
def _key_in(folder: str) -> tuple[str, str | None]:
    name, _, value = folder.partition("=")
    return unquote(name), None if value == _HIVE_NULL else unquote(value)


def _is_stray(match: File, pattern: PurePath) -> bool:
    """Return whether a wildcard led to a hidden or unfinished file that was not asked for.

    A pattern such as `*.tmp` or `_logs/*` does ask for them.
    """
    hidden = {part for part in PurePath(match.path).parts if names.is_hidden_or_bookkeeping(part)}
    asked = [part for part in pattern.parts if part.startswith((".", "_"))]
    for name in hidden:
        if not any(fnmatch(name, part) for part in asked):
            return True
    is_unfinished = names.is_unfinished(match.base) and match.kind != "folder"
    return is_unfinished and not names.is_unfinished(pattern.name)
