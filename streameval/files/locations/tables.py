"""Folders whose log says which of their files are current. The others hold rows that are gone."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Callable
from itertools import islice, takewhile
from operator import attrgetter
from typing import NamedTuple

from streameval import object_store
from streameval.errors import InputError
from streameval.files.locations import delta, spark_logs
from streameval.files.locations.stores import File, Store

_NOT_ALLOWED = "ACCESS_DENIED"


class _LoggedTable(NamedTuple):
    """A Delta table or a Spark sink, with the files that its log lists."""

    folder: str
    files: list[File]
    """Sorted by path."""

    def whole(self) -> list[File]:
        """Return its files. A table that has none is still there to be read, as no rows."""
        return self.files or [File(self.folder, "empty table", identity=self.folder)]

    def is_self_contained(self) -> bool:
        """Return whether all its files are in its own folder, unlike a shallow clone's."""
        ends = self.files[:1] + self.files[-1:]
        return all(file.path.startswith(_path_prefix(self.folder)) for file in ends)


class Tables:
    """Finds tables and their files. It reads a log once, lest it see two versions."""

    def __init__(self, on_logged: spark_logs.OnLogged | None = None) -> None:
        self._on_logged = on_logged
        self._table_by_folder: dict[str, _LoggedTable | None] = {}
        self._uncommitted: dict[str, set[str]] = {}

    def at(self, store: Store, folder: str, has: Callable[[str], bool]) -> list[File] | None:
        """Return a table's files, or None for an ordinary folder. `has` says what is in it."""
        table = self._table_at(store, folder, has)
        return table.whole() if table else None

    def under(self, store: Store, match: File) -> list[File] | None:
        """Return the current files at or under a path that is in a table, or else None."""
        is_folder = match.kind == "folder"
        if not (is_folder or match.base.endswith(".parquet") or match.base.startswith("part-")):
            return None
        real = store.real(match.path)
        table = self._table_around(store, real if is_folder else store.parent(real))
        if table is None:
            return None if is_folder or self._is_committed(store, real, match.base) else []
        if real == table.folder:
            return table.whole()
        if not table.is_self_contained():
            raise InputError(
                f"{match.path}: its table also has files in other folders, as a shallow clone "
                f"does; name {table.folder} itself, and choose rows with where="
            )
        start = _path_prefix(real) if is_folder else real
        first = bisect_left(table.files, start, key=attrgetter("path"))
        later = islice(table.files, first, None)
        return list(takewhile(lambda file: file.path.startswith(start), later))

    def _table_at(
        self, store: Store, folder: str, has: Callable[[str], bool]
    ) -> _LoggedTable | None:
        """Return the table whose log is in this very folder, or None."""
        is_delta = has(delta.LOG)
        if not (is_delta or has(spark_logs.SINK_LOG)):
            _refuse_other_table_formats(store, folder, has)
            return None
        real = store.real(folder)
        if real not in self._table_by_folder:
            if is_delta:
                files = delta.current_files(real)
            else:
                files = spark_logs.sink_files(store, real, self._on_logged)
            self._table_by_folder[real] = _LoggedTable(real, files)
        return self._table_by_folder[real]

    def _table_around(self, store: Store, folder: str | None) -> _LoggedTable | None:
        """Return the table whose log is in a folder or in any above it, or None."""
        if folder is None:
            return None
        if folder not in self._table_by_folder:
            table = self._table_at(
                store, folder, lambda name: _is_folder(store, f"{folder}/{name}")
            )
            self._table_by_folder[folder] = table or self._table_around(store, store.parent(folder))
        return self._table_by_folder[folder]

    def _is_committed(self, store: Store, real: str, name: str) -> bool:
        folder = store.parent(real)
        if folder is None or not spark_logs.is_of_a_transaction(name):
            return True
        if folder not in self._uncommitted:
            entries = {entry.base: entry for entry in store.children(folder)}
            self._uncommitted[folder] = spark_logs.uncommitted(entries)
        return name not in self._uncommitted[folder]


def _refuse_other_table_formats(store: Store, folder: str, has: Callable[[str], bool]) -> None:
    """Raise if the folder is an Iceberg or a Hudi table."""
    metadata = f"{folder}/metadata"
    is_iceberg = (
        has("metadata")
        and _is_folder(store, metadata)
        and any(file.path.endswith(".metadata.json") for file in store.children(metadata))
    )
    if is_iceberg or has(".hoodie"):
        raise InputError(
            f"{folder}: {'Iceberg' if is_iceberg else 'Hudi'} tables are not read, and their "
            "files may hold deleted rows; export the table as Parquet"
        )


def _path_prefix(folder: str) -> str:
    """Return what the paths in a folder start with."""
    return folder + ("/" if object_store.is_url(folder) else os.sep)


def _is_folder(store: Store, path: str) -> bool:
    """Return whether a path is a folder that may be looked at.

    Credentials often give no right to look at what lies above the data.
    """
    try:
        entry = store.find(path)
    except PermissionError:
        return False
    except InputError as error:
        if _NOT_ALLOWED in str(error):
            return False
        raise
    return entry is not None and entry.kind == "folder"
