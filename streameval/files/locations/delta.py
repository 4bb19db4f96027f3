"""Delta tables: which files are current, and in which order they were written."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from operator import attrgetter
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from streameval import object_store
from streameval.errors import InputError
from streameval.files.formats.arrow_tables import names_in
from streameval.files.locations.stores import File, store_of

LOG = "_delta_log"

_PARTITION = "partition."
_COMMIT = re.compile(r"[0-9]{20}\.json")
_WRITES_NEW_ROWS = re.compile(r"WRITE|STREAMING UPDATE|COPY INTO|(CREATE|REPLACE) .*")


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
        with _readable(folder) as location:
            table = DeltaTable(location, storage_options=_storage_options(folder))
            return _files_of(table, folder)
    except (DeltaError, OSError) as error:
        raise InputError(f"{folder}: its Delta log cannot be read: {error}") from None


def commits_by_path(folder: str) -> dict[str, Commit]:
    """Return the commit that added each file, as far back as the log has been kept."""
    commits = {}
    for file in store_of(folder).children(f"{folder}/{LOG}"):
        if _COMMIT.fullmatch(file.base):
            actions = [json.loads(line) for line in file.read().splitlines() if line.strip()]
            operations = ((each.get("commitInfo") or {}).get("operation", "") for each in actions)
            has_new_rows = any(map(_WRITES_NEW_ROWS.fullmatch, operations))
            for action in actions:
                if action.get("add"):
                    path = _path_of(action["add"]["path"], folder)
                    commits[path] = Commit(int(file.base[:20]), has_new_rows)
    return commits


@contextmanager
def _readable(folder: str) -> Iterator[str]:
    """Give a folder with the table's log that deltalake can open: it takes %20 for a space."""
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
    columns = tuple(dict.fromkeys([*schema.names, *names_in(schema)]))
    actions = pa.table(table.get_add_actions(flatten=True))
    actions = actions.select(["path", "size_bytes", *(_PARTITION + key for key in keys)])
    files = []
    for action in actions.to_pylist():
        path = _path_of(action["path"], folder)
        values = {key: action[_PARTITION + key] for key in keys}
        size = action["size_bytes"]
        files.append(File(path, size=size, identity=path, keys=values, lacks=columns, table=folder))
    return sorted(files, key=attrgetter("path"))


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
