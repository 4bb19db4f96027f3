"""Spelling out globs and folders as files."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import PurePath
from urllib.parse import unquote

from streameval import object_store
from streameval.errors import InputError, brief
from streameval.sources.locations.stores import STDIN, File, Store, store_of
from streameval.sources.locations.tables import Tables
from streameval.storage import PathLike

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}

_DATA = re.compile(
    r"\.(csv|tsv|txt|conll|json|jsonl|ndjson|parquet|parq|pq|npy|arrows?|feather|ipc)"
    r"(\.(gz|zstd?))?$|\.parquet\.gzip$|^part"
)
_WRITERS_OWN = r"_(success|temporary|delta_log|(common_|spark_)?metadata|(started|committed)_.*)$"
_MARKER = re.compile(rf"\.[^.]|~\$|.*_\$folder\$$|{_WRITERS_OWN}")
_BEING_WRITTEN = r"inprogress(\.[-0-9a-f]+)?|_copying_|filepart|crdownload"
_UNFINISHED = re.compile(rf"\.({_BEING_WRITTEN}|tmp|part|partial)$")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


def expand(paths: PathLike | Sequence[PathLike]) -> list[File]:
    """Files, with globs and folders of parts spelled out. One named twice is an error."""
    given = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    files: dict[object, File] = {}
    tables = Tables()
    for path in given:
        for file in _files_of(path, tables, is_alone=len(given) == 1):
            if (first := files.setdefault(file.identity, file)) is not file:
                raise InputError(
                    f"{file.path} is named twice (also as {first.path}), and would count twice"
                )
    if not files:
        raise InputError(
            f"there are no data files in {brief(given)}" if given else "no files were given"
        )
    if len(files) == 1 or not any(file.size for file in files.values()):
        return list(files.values())
    return [file._replace(is_one_of_several=True) for file in files.values()]


def suffix_of(name: str) -> str:
    """Before that of any compression."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSIONS else suffix


def _files_of(path: str, tables: Tables, is_alone: bool) -> list[File]:
    if path.startswith("kafka://"):
        raise InputError("a Kafka topic has no end; read it with follow --once")
    if path == STDIN:
        return [File(path, "stream", identity=path)]
    named = (store := store_of(path)).find(path)
    if named and named.kind in ("file", "stream") and is_alone:
        return [partitioned(named)]
    if named and not is_alone and _is_listed_by_a_shell(named):
        return []
    if not (matches := [named] if named else store.matches(path)):
        is_other_url = re.match(r"[a-z][a-z0-9+]+://", path) and not object_store.is_url(path)
        raise InputError(
            "a URL is not read, unless it starts with s3://; download it first"
            if is_other_url
            else f"{path}: no such file"
        )
    walk = _Walk(store, tables)
    for match in matches:
        if named or not (walk.has_covered(match) or _is_stray(match, PurePath(path))):
            walk.take(match)
    if walk.passed_over and walk.files:
        warnings.warn(
            f"{path}: passed over {brief(walk.passed_over)}, which are not data files by their "
            "names, or are broken links; to read one, name it",
            stacklevel=4,
        )
    if not walk.files and (is_alone or not walk.met_table):
        others = f" that are known by their names, but {brief(walk.passed_over)}"
        raise InputError(f"{path}: it holds no data files{others * bool(walk.passed_over)}")
    if not walk.files:
        warnings.warn(f"{path}: it is not in its table's current version", stacklevel=4)
    return walk.files


def _is_listed_by_a_shell(named: File) -> bool:
    """Whether it is among several only because a shell has spelled out `folder/*`."""
    if is_unfinished := bool(re.search(rf"\.({_BEING_WRITTEN})$", named.base.lower())):
        warnings.warn(f"{named.path}: passed over, as it is still being written", stacklevel=5)
    return is_unfinished or bool(re.match(_WRITERS_OWN, named.base.lower()))


class _Walk:
    """The files under what a pattern matched. Links are followed, but to no folder twice."""

    def __init__(self, store: Store, tables: Tables) -> None:
        self.files: list[File] = []
        self.passed_over: list[str] = []
        self.met_table = False
        self._store, self._tables = store, tables
        self._visited: set[object] = set()
        self._entered: set[str] = set()

    def has_covered(self, match: File) -> bool:
        """A ** matches a folder, and then all that is in it."""
        path = self._store.real(os.path.dirname(match.path.rstrip("/")))
        return any(each in self._entered for each in _upwards(self._store, path))

    def take(self, match: File) -> None:
        if match.kind == "broken link":
            raise InputError(f"{match.path}: no such file")
        is_folder = match.kind == "folder"
        if is_folder and match.identity in self._visited:
            return
        real = self._store.real(match.path) if is_folder or match.path.endswith(".parquet") else ""
        if real and (listed := self._tables.under(self._store, real)) is not None:
            self.files += map(partitioned, listed)
            self.met_table = True
            self._visited.add(match.identity)
        elif is_folder:
            self._enter(match)
        else:
            self.files.append(partitioned(match))
        if is_folder:
            self._entered.add(real)

    def _enter(self, folder: File) -> None:
        if folder.identity in self._visited:
            return
        self._visited.add(folder.identity)
        entries = {each.base: each for each in self._store.children(folder.path)}
        if (listed := self._tables.at(self._store, folder.path, entries.__contains__)) is not None:
            self.files += map(partitioned, listed)
            return
        for base, entry in entries.items():
            name, is_folder = base.lower(), entry.kind == "folder"
            if _MARKER.match(name) or (not is_folder and _UNFINISHED.search(name)):
                continue
            is_set_aside = name.startswith("_") and "=" not in name
            if is_folder and not is_set_aside:
                (self.take if entry.is_link else self._enter)(entry)
            elif entry.kind == "file" and _DATA.search(name) and not is_set_aside:
                self.files.append(partitioned(entry))
            else:
                self.passed_over.append(entry.path)


def _upwards(store: Store, real: str | None) -> Iterator[str]:
    while real:
        yield real
        real = store.parent(real)


def partitioned(file: File) -> File:
    """With the keys of the `name=value` folders in its path."""
    steps = file.path.replace(os.sep, "/").split("/")[:-1]
    keys = dict([_key_in(step) for step in steps if "=" in step[1:]])
    return file._replace(keys=keys | dict(file.keys)) if keys else file


@lru_cache(maxsize=1024)
def _key_in(folder: str) -> tuple[str, str | None]:
    name, _, value = folder.partition("=")
    return unquote(name), None if value == _NO_KEY else unquote(value)


def _is_stray(match: File, pattern: PurePath) -> bool:
    """Whether a wildcard led to a marker or an unfinished part. *.tmp asks for the latter."""
    markers = {part for part in PurePath(match.path).parts if _MARKER.match(part.lower())}
    asked = [part for part in pattern.parts if part.startswith((".", "_"))]
    if any(not any(fnmatch(marker, part) for part in asked) for marker in markers):
        return True
    is_unfinished = bool(_UNFINISHED.search(match.base.lower())) and match.kind != "folder"
    return is_unfinished and not _UNFINISHED.search(pattern.name.lower())
