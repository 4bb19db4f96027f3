"""Naming the two models of a comparison after their files or columns."""

from __future__ import annotations

import os
from typing import Any

from streameval.accumulators.base import Accumulator, empty_accumulator
from streameval.files.cells.roles import Roles


def with_model_names(template: Accumulator, wanted: Roles, paths: Any, against: Any) -> Accumulator:
    """Return the template, with names for its models if it is a comparison that has none.

    `paths` and `against` hold the predictions of models A and B. Either may be a data frame.
    """
    spec = template.spec
    if not spec.is_comparison or spec.pair.names:
        return template
    role = "pred" if wanted.get("pred_a") else "score"
    columns = [",".join(map(str, wanted.get(f"{role}_{side}", ()))) for side in "ab"]
    for a, b in (_file_names(paths, against), columns):
        if a.strip() and b.strip() and a != b:
            return empty_accumulator(spec.with_names((a, b)))
    return template


def _file_names(paths: Any, against: Any) -> list[str]:
    """Return the shortest ends of the two paths that differ, or empty names if there are none."""
    first_paths = list(paths) if isinstance(paths, list | tuple) else [paths]
    is_path = [isinstance(path, str | os.PathLike) for path in (*first_paths, against)]
    if not (first_paths and all(is_path)):
        return ["", ""]
    parts_a = _parts_of(first_paths[0])
    parts_b = _parts_of(against)
    kept = 1
    while kept < max(len(parts_a), len(parts_b)) and _says_too_little(parts_a, parts_b, kept):
        kept += 1
    name_a = "/".join(parts_a[-kept:])
    if len(first_paths) > 1:
        name_a += f" and {len(first_paths) - 1:,} more"
    return [name_a, "/".join(parts_b[-kept:])]


def _says_too_little(parts_a: list[str], parts_b: list[str], kept: int) -> bool:
    """Return whether the paths' last parts are the same, or begin with a glob such as *.csv."""
    a = parts_a[-kept:]
    b = parts_b[-kept:]
    return a == b or a[0].startswith("*") or b[0].startswith("*")


def _parts_of(path: Any) -> list[str]:
    text = os.fsdecode(path)
    if text == "-":
        return ["standard input"]
    return text.replace(os.sep, "/").rstrip("/").split("/")
