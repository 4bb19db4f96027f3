"""Folders whose log says which of their files are current. The others hold rows that are gone."""

from __future__ import annotations

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from streameval.errors import InputError

_DELTA_LOG = "_delta_log"


def table_files(folder: Path) -> list[str] | None:
    """None if it is an ordinary folder."""
    others = {"Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}
    if (folder / _DELTA_LOG).is_dir():
        return _delta_files(folder)
    for kind, pattern in others.items():
        if any(folder.glob(pattern)):
            raise InputError(
                f"{folder}: {kind} tables are not read, and their files may hold deleted rows; "
                "export the table as Parquet"
            )
    return None


def current(files: list[str], from_logs: set[str]) -> list[str]:
    """Without those that a table above them has removed, as a glob or a partition may reach.

    Those `from_logs` stand, since a log that is read again may be at another version.
    """

    @cache
    def listed_above(folder: Path) -> frozenset[str] | None:
        if (listed := table_files(folder)) is not None:
            return frozenset(map(os.path.realpath, listed))
        return None if folder == folder.parent else listed_above(folder.parent)

    def is_current(file: str) -> bool:
        listed = listed_above(Path(file).parent.resolve()) if file.endswith(".parquet") else None
        return listed is None or os.path.realpath(file) in listed

    return [file for file in files if file in from_logs or is_current(file)]


def _delta_files(folder: Path) -> list[str]:
    if find_spec("deltalake") is None:
        raise InputError(
            f"{folder}: a Delta table needs its extra: pip install 'streameval[delta]'"
        )
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(folder)
    except DeltaError as error:
        raise InputError(f"{folder}: its Delta log cannot be read: {error}") from None
    mapping = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    if mapping != "none" or "deletionVectors" in (table.protocol().reader_features or ()):
        raise InputError(
            f"{folder}: Delta tables with deletion vectors or column mapping are not read; export "
            "the table as Parquet"
        )
    return sorted(table.file_uris())
