"""The fields of JSON records. A nested one is named `a.b`."""

from __future__ import annotations

from typing import Any


def field_names(records: list[Any], depth: int = 8) -> list[str]:
    """Return the name of every field that any record has, down to a depth of nesting."""
    objects_by_key: dict[str, list[Any]] = {}
    for record in records:
        if not isinstance(record, dict):
            continue
        for key, value in record.items():
            objects = objects_by_key.setdefault(key, [])
            if isinstance(value, dict):
                objects.append(value)
    names = []
    for key, objects in objects_by_key.items():
        inner_names = field_names(objects, depth - 1) if depth else []
        if inner_names:
            names += [f"{key}.{inner}" for inner in inner_names]
        else:
            names.append(key)
    return names


def path_to(record: Any, name: str) -> list[str]:
    """Return the keys that lead to a field, or none if it is absent. A key may hold dots."""
    if not isinstance(record, dict):
        return []
    if name in record:
        return [name]
    for key, value in record.items():
        if name.startswith(f"{key}."):
            rest = path_to(value, name[len(key) + 1 :])
            if rest:
                return [key, *rest]
    return []


def field(record: Any, name: str) -> Any:
    """Return the value of a record's field, or None if it is absent."""
    path = path_to(record, name)
    for key in path:
        record = record[key]
    return record if path else None
