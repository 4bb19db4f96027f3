"""Folders whose log says which of their files are current. The others hold rows that are gone."""

from __future__ import annotations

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


def check_not_a_log(path: str) -> None:
    for each in (Path(path), *Path(path).parents):
        if each.name == _DELTA_LOG:
            raise InputError(f"{each.parent} is a Delta table; name the folder, not its files")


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
