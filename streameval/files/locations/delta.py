"""Delta tables: which files are current, and in which order they were written."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from operator import attrgetter
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from streameval import object_store
from streameval.errors import InputError
from streameval.files.locations.stores import File, store_of

LOG = "_delta_log"

_PARTITION_PREFIX = "partition."
_COMMIT_FILE = re.compile(r"(?P<version>[0-9]{20})\.json")
_WRITES_NEW_ROWS = re.compile(r"WRITE|STREAMING UPDATE|COPY INTO|(CREATE|REPLACE) .*")
_KEEPS_ROWS = ("OPTIMIZE", "UPDATE", "DELETE", "MERGE")
"""The operations whose new files have rows of those that they replace."""
_MOST_COMMITS_TRACED = 1000
_REMOTE_THREADS = 16


class Commit(NamedTuple):
    """The commit that added a file to its table."""

    version: int
    has_new_rows: bool
    """False where a compaction, an update or the like has rewritten older rows, in any order."""


def current_files(folder: str) -> list[File]:
    """Return the files of the table's current version, sorted by path."""
    if find_spec("deltalake") is None:
        raise InputError(
            f"{folder}: a Delta table needs its extra: pip install 'streameval[delta]'"
        )
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        with _openable_location(folder) as location:
            table = DeltaTable(location, storage_options=_storage_options(folder))
            return _files_of(table, folder)
    except (DeltaError, OSError) as error:
        raise InputError(f"{folder}: its Delta log cannot be read: {error}") from None


def commits_by_path(folder: str) -> dict[str, Commit]:
    """Return the commit that added each file, as far back as the log has been kept."""
    commits = {}
    for file in store_of(folder).children(f"{folder}/{LOG}"):
        name = _COMMIT_FILE.fullmatch(file.base)
        if not name:
            continue
        actions = [json.loads(line) for line in file.read().splitlines() if line.strip()]
        operations = ((action.get("commitInfo") or {}).get("operation", "") for action in actions)
        has_new_rows = any(map(_WRITES_NEW_ROWS.fullmatch, operations))
        for action in actions:
            if action.get("add"):
                path = _path_of(action["add"]["path"], folder)
                commits[path] = Commit(int(name["version"]), has_new_rows)
    return commits


def with_predecessors(folder: str, paths: Iterable[str]) -> set[str]:
    """Return some files' paths, and those of the earlier files whose rows were rewritten to them.

    Only the newest commits are traced, as far back as the log has been kept.
    """
    log = store_of(folder).children(f"{folder}/{LOG}")
    commit_files = [file for file in log if _COMMIT_FILE.fullmatch(file.base)]
    newest_first = sorted(commit_files, reverse=True)[:_MOST_COMMITS_TRACED]
    with ThreadPoolExecutor(_REMOTE_THREADS if object_store.is_url(folder) else 1) as pool:
        rewrites = list(pool.map(_rewriting_actions, newest_first))
    traced = set(paths)
    for actions in rewrites:
        added = [action["add"] for action in actions if action.get("add")]
        removed = [action["remove"] for action in actions if action.get("remove")]
        # Rows stay in their partition, which is their folder.
        added_paths = (_path_of(file["path"], folder) for file in added)
        partitions = {os.path.dirname(path) for path in added_paths if path in traced}
        removed_paths = (_path_of(file["path"], folder) for file in removed)
        traced.update(path for path in removed_paths if os.path.dirname(path) in partitions)
    return traced


def _rewriting_actions(commit: File) -> list[dict[str, Any]]:
    """Return a commit's actions if it moves rows from some files to others, or else none."""
    content = commit.read()
    if b'"remove"' not in content:
        return []
    actions = [json.loads(line) for line in content.splitlines() if line.strip()]
    for action in actions:
        operation = (action.get("commitInfo") or {}).get("operation")
        changes_data = (action.get("add") or {}).get("dataChange", True)
        if operation in _KEEPS_ROWS or not changes_data:
            return actions
    return []


@contextmanager
def _openable_location(folder: str) -> Iterator[str]:
    """Yield a folder that has the table's log, and that deltalake can open.

    It takes %20 in a local path for a space, so the log of such a table is copied elsewhere.
    """
    if object_store.is_url(folder) or unquote(folder) == folder:
        yield folder
        return
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(os.path.join(folder, LOG), os.path.join(copy, LOG))
        yield copy


def _storage_options(folder: str) -> dict[str, str] | None:
    endpoint = object_store.endpoint()
    if not (object_store.is_url(folder) and endpoint):
        return None
    return {"endpoint_url": endpoint, "allow_http": str(endpoint.startswith("http:")).lower()}


def _files_of(table: Any, folder: str) -> list[File]:
    """Return the files that a `deltalake.DeltaTable` lists, sorted by path."""
    mapping = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    if mapping != "none" or "deletionVectors" in (table.protocol().reader_features or ()):
        raise InputError(
            f"{folder}: Delta tables with deletion vectors or column mapping are not read; export "
            "the table as Parquet"
        )
    if not table.file_uris():
        return []
    keys = table.metadata().partition_columns
    schema = pa.schema(table.schema().to_arrow())
    columns = tuple(dict.fromkeys([*schema.names, *_flattened_names(schema)]))
    actions = pa.table(table.get_add_actions(flatten=True))
    actions = actions.select(["path", "size_bytes", *(_PARTITION_PREFIX + key for key in keys)])
    files = []
    for action in actions.to_pylist():
        path = _path_of(action["path"], folder)
        values = {key: action[_PARTITION_PREFIX + key] for key in keys}
        size = action["size_bytes"]
        files.append(File(path, size=size, identity=path, keys=values, lacks=columns, table=folder))
    return sorted(files, key=attrgetter("path"))


def _flattened_names(fields: Iterable[pa.Field]) -> Iterator[str]:
    """Yield the names of some columns, with `a.b` and so on in place of a struct `a`."""
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _flattened_names(field.flatten())
        else:
            yield field.name


def _path_of(logged: str, folder: str) -> str:
    """Return the path of a file in the log. A shallow clone has absolute ones, as URIs."""
    uri = urlsplit(logged)
    if uri.scheme in ("s3", "s3a", "s3n"):
        return object_store.SCHEME + unquote(logged.partition("://")[2])
    if object_store.is_url(folder):
        if not uri.scheme and not logged.startswith("/"):
            return f"{folder}/{unquote(logged)}"
    elif uri.scheme == "file":
        from urllib.request import url2pathname

        return url2pathname(uri.path)
    elif not uri.scheme:
        return os.path.normpath(os.path.join(folder, unquote(logged)))
    raise InputError(
        f"{folder}: its Delta log lists a file in another kind of store, which is not read; export "
        "the table as Parquet"
    )
