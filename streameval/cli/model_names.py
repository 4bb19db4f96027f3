"""Short names for models, from their columns or their files."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence

from streameval.errors import InputError
from streameval.files.locations.names import without_format

_LAST_WORD = re.compile(r"[_.: -]+[^_.: -]*$")


def of_columns(columns: Sequence[str]) -> list[str]:
    """Return a name for each model's column, or for its list of columns such as "a_cat,a_dog"."""
    return _first_distinct([[_shared_start(joined), joined] for joined in columns])


def of_files(paths: Sequence[str]) -> list[str]:
    """Return each file's stem, with as many of its folders as it takes to tell it from the rest."""
    return _first_distinct([_names_of_file(path) for path in paths])


def _shared_start(joined: str) -> str:
    if "," not in joined:
        return joined
    start = os.path.commonprefix(joined.split(","))  # noqa: RUF071 (these are not paths)
    return _LAST_WORD.sub("", start) or joined


def _names_of_file(path: str) -> list[str]:
    """Return the names that a path may go by, from the shortest."""
    parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".")] or [path]
    while len(parts) > 1 and parts[-1].startswith("*"):  # A glob is named by its folder.
        parts.pop()
    *folders, file = parts
    stem = without_format(file)
    with_folders = ["/".join([*folders[start:], stem]) for start in range(len(folders), -1, -1)]
    return [*with_folders, path]


def _first_distinct(choices: list[list[str]]) -> list[str]:
    """Return the first of each model's names that no other model has."""
    while True:
        uses = Counter(names[0] for names in choices)
        clashing = [names for names in choices if uses[names[0]] > 1]
        if not clashing:
            return [names[0] for names in choices]
        if all(len(names) == 1 for names in clashing):
            raise InputError(f"{clashing[0][0]!r} is given for two models; give each model once")
        for names in clashing:
            if len(names) > 1:
                del names[0]
