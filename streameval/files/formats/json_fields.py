"""The fields of JSON records. A nested one is named `a.b`."""

from __future__ import annotations

from typing import Any


def names(records: list[Any], depth: int = 8) -> list[str]:
    nested: dict[str, list[Any]] = {}
    for record in records:
        for name, value in record.items() if isinstance(record, dict) else ():
            nested.setdefault(name, []).extend([value] if isinstance(value, dict) else [])
    inner = {name: names(values, depth - 1) if depth else [] for name, values in nested.items()}
    return [full for name in inner for full in [f"{name}.{each}" for each in inner[name]] or [name]]


def path_to(record: Any, name: str) -> list[str]:
    """The keys that lead to a field, or none. A key may itself hold dots."""
    if not isinstance(record, dict) or name in record:
        return [name] if isinstance(record, dict) else []
    for key, value in record.items():
        if name.startswith(f"{key}.") and (rest := path_to(value, name[len(key) + 1 :])):
            return [key, *rest]
    return []


def field(record: Any, name: str) -> Any:
    path = path_to(record, name)
    for key in path:
        record = record[key]
    return record if path else None
