"""Folders whose log says which of their files are current. The others hold rows that are gone."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Callable
from importlib.util import find_spec
from itertools import islice, takewhile
from operator import attrgetter
from urllib.parse import unquote

import pyarrow as pa

from streameval import object_store
from streameval.errors import InputError
from streameval.sources.locations.stores import File, Store

_PARTITION = "partition."
_NOT_ALLOWED = "ACCESS_DENIED"


class Tables:
    """Reads each log once, since a second reading might be of another version."""

    def __init__(self) -> None:
        self._around: dict[str, list[File] | None] = {}

    def at(self, store: Store, folder: str, has: Callable[[str], bool]) -> list[File] | None:
        """A table's files, in order. None if it is an ordinary folder, which `has` some names."""
        if has("_delta_log"):
            if (real := store.real(folder)) not in self._around:
                self._around[real] = _delta_files(store, real)
            return self._around[real]
        metadata = (
            store.children(f"{folder}/metadata")
            if has("metadata") and _is_folder(store, f"{folder}/metadata")
            else ()
        )
        is_iceberg = any(each.path.endswith(".metadata.json") for each in metadata)
        if is_iceberg or has(".hoodie"):
            raise InputError(
                f"{folder}: {'Iceberg' if is_iceberg else 'Hudi'} tables are not read, and their "
                "files may hold deleted rows; export the table as Parquet"
            )
        return None

    def under(self, store: Store, real: str) -> list[File] | None:
        """The current files at or under a path that is in a table, as a glob may reach one."""
        is_file = real.endswith(".parquet") and not _is_folder(store, real)
        if (files := self._table_around(store, store.parent(real) if is_file else real)) is None:
            return None
        start = real if is_file else f"{real}/"
        later = islice(files, bisect_left(files, start, key=attrgetter("path")), None)
        return list(takewhile(lambda file: file.path.startswith(start), later))

    def _table_around(self, store: Store, folder: str | None) -> list[File] | None:
        if folder is None:
            return None
        if folder not in self._around:
            own = self.at(store, folder, lambda name: _is_folder(store, f"{folder}/{name}"))
            self._around[folder] = (
                self._table_around(store, store.parent(folder)) if own is None else own
            )
        return self._around[folder]


def _is_folder(store: Store, path: str) -> bool:
    """Keys often give no right to look at what lies above the data."""
    try:
        return (found := store.find(path)) is not None and found.kind == "folder"
    except (PermissionError, InputError) as error:
        if isinstance(error, InputError) and _NOT_ALLOWED not in str(error):
            raise
        return False


def _delta_files(store: Store, folder: str) -> list[File]:
    if find_spec("deltalake") is None:
        raise InputError(
            f"{folder}: a Delta table needs its extra: pip install 'streameval[delta]'"
        )
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    options = None
    if object_store.is_url(folder) and (endpoint := object_store.endpoint()):
        options = {
            "endpoint_url": endpoint,
            "allow_http": str(endpoint.startswith("http:")).lower(),
        }
    try:
        table = DeltaTable(folder, storage_options=options)
        actions = pa.table(table.get_add_actions(flatten=True))
    except (DeltaError, OSError) as error:
        raise InputError(f"{folder}: its Delta log cannot be read: {error}") from None
    mapping = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    if mapping != "none" or "deletionVectors" in (table.protocol().reader_features or ()):
        raise InputError(
            f"{folder}: Delta tables with deletion vectors or column mapping are not read; export "
            "the table as Parquet"
        )
    keys, columns = table.metadata().partition_columns, tuple(f.name for f in table.schema().fields)
    files = []
    for action in actions.select(
        ["path", "size_bytes", *(_PARTITION + k for k in keys)]
    ).to_pylist():
        path = unquote(action["path"])
        path = path if "://" in path else os.path.join(folder, path)
        values = {key: action[_PARTITION + key] for key in keys}
        files.append(
            File(path, size=action["size_bytes"], identity=path, keys=values, lacks=columns)
        )
    return sorted(files, key=attrgetter("path"))
