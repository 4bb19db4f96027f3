"""The order in which files of labels were written, which decides what corrects what."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from streameval.files.locations import delta
from streameval.files.locations.stores import File

_NUMBER = re.compile(r"([0-9]+)")
_DATED = re.compile(
    r"(year|month|day|hour|minute)=[0-9]+$|[^0-9]*(19|20)[0-9]{2}([-_.]?[01]?[0-9]|[^0-9]*$)"
)
"""The name of a file or folder that has a date with the year first, or is a part of a date."""
_UNKNOWN = delta.Commit(-1, has_new_rows=False)


class LabelOrder:
    """The order of some files, from a Delta table's log, or from dates in their names."""

    def __init__(self, files: Sequence[File]) -> None:
        self._commits: dict[str, delta.Commit] = {}
        for table in {file.table for file in files if file.table}:
            self._commits |= delta.commits_by_path(table)
        self.files = sorted(files, key=self._sort_key)
        """The files from the oldest to the newest, as far as that is known."""

    def is_known(self, earlier: File, later: File) -> bool:
        """Return whether a row that is read first is sure to have been written first."""
        if earlier.table and earlier.table == later.table:
            commit = self._commit(later)
            is_later = earlier is later or self._commit(earlier).version < commit.version
            return is_later and commit.has_new_rows
        if earlier is later:
            return True
        name_pairs = zip(_names_in_path(earlier), _names_in_path(later), strict=False)
        one, other = next(pair for pair in name_pairs if pair[0] != pair[1])
        # Splitting leaves the text at the even places, and the numbers at the odd ones.
        differ_only_in_numbers = _NUMBER.split(one)[::2] == _NUMBER.split(other)[::2]
        return differ_only_in_numbers and bool(_DATED.match(one) and _DATED.match(other))

    def _commit(self, file: File) -> delta.Commit:
        return self._commits.get(file.path, _UNKNOWN)

    def _sort_key(self, file: File) -> tuple[Any, ...]:
        """Return a key that sorts month=9 before month=10."""
        return natural_key(file.table or file.path), self._commit(file).version, file.path


def natural_key(path: str) -> list[Any]:
    """Return a key that sorts the numbers in paths by their values."""
    return [int(piece) if place % 2 else piece for place, piece in enumerate(_NUMBER.split(path))]


def dates_in(path: str) -> list[int]:
    """Return the numbers in those of a path's folder and file names that have a date."""
    names = filter(_DATED.match, re.split(r"[/\\]", path))
    return [int(number) for name in names for number in _NUMBER.findall(name)]


def _names_in_path(file: File) -> list[str]:
    return re.split(r"[/\\]", file.path)
