"""The columns of one source that feed each argument of `update`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from streameval.errors import InputError
from streameval.files.cells import roles, time_parts
from streameval.files.cells.derived import derived_columns
from streameval.files.cells.roles import Columns, Roles
from streameval.files.rows import Part, Source

_MEANINGS: dict[str, Any] = {
    **dict.fromkeys([*roles.SCORES, "sample_weight", "count"], "number"),
    "time": "time",
    "id": "id",
    "compared": "id",
}
"""What the column of each role holds, so that a parser can go straight to that type."""


class Selection:
    """The columns that play each role in one file, and those to read in order to have them."""

    def __init__(self, wanted: Roles, columns: Sequence[str], keys: Sequence[str]) -> None:
        self._derived = derived_columns(wanted, columns, keys)
        known = Columns([*columns, *self._derived])
        self._header = Columns([*columns, *keys])
        shown = [key for key in keys if not known.like(key)]
        self.roles = roles.resolve(wanted, known, shown)
        times = self.roles.get("time", [])
        self._time_parts = time_parts.in_order(times) if len(times) > 1 else []

        uses = Counter(name for names in self.roles.values() for name in names)
        needs: list[str] = []
        for name in uses:
            needs += self._derived[name].needs if name in self._derived else [name]
        # Even where every column is a key, one has to say how many rows there are.
        self.needs = list(dict.fromkeys(needs)) or list(columns[:1])

        # A column with two uses stays as the file has it, since they may need different types.
        uses.update(name for column in self._derived.values() for name in column.needs)
        self._meanings = {
            name: _MEANINGS[roles.argument_of(role)]
            for role in roles.among(self.roles, list(_MEANINGS))
            for name in self.roles[role]
            if uses[name] == 1 and name not in self._time_parts
        }

    def set_column_types(self, source: Source, has_time_format: bool) -> None:
        """Tell a source which of its columns hold numbers, times and ids."""
        source.meanings = {
            name: meaning
            for name, meaning in self._meanings.items()
            if meaning != "time" or not has_time_format
        }

    def parts(self, source: Source, keys: Mapping[str, Any]) -> Iterator[Part]:
        """Return the source's parts, completed. `keys` are its file's partition keys."""
        return (self.completed(part, keys) for part in source.parts(self.needs))

    def completed(self, part: Part, keys: Mapping[str, Any]) -> Part:
        """Yield a part's rows, with their derived columns and their roles added."""
        for rows in part:
            rows.keys = rows.keys or [(keys, len(rows))]
            rows.columns |= {name: column.make(rows) for name, column in self._derived.items()}
            rows.roles = self.roles
            rows.header = self._header
            if self._time_parts:
                parts = {name: rows.columns[name] for name in self._time_parts}
                name = " ".join(parts)
                rows.columns[name] = time_parts.joined(parts)
                rows.roles = self.roles | {"time": [name]}
            yield rows


def select(wanted: Roles, columns: Sequence[str], keys: Sequence[str], where: str) -> Selection:
    """Return the selection for a file's columns and partition keys. Errors start with `where`.

    The files of a folder mostly have the same columns, so the result is cached.
    """
    asked = tuple((role, tuple(names)) for role, names in wanted.items())
    try:
        return _selection(asked, tuple(columns), tuple(keys))
    except roles.NoSuchColumnError as error:
        raise roles.NoSuchColumnError(f"{where}: {error.problem}", error.role) from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@lru_cache(maxsize=16)
def _selection(wanted: Any, columns: tuple[str, ...], keys: tuple[str, ...]) -> Selection:
    return Selection({role: list(names) for role, names in wanted}, columns, keys)


def fits(wanted: Roles, keys: Sequence[str], columns: Sequence[str]) -> bool:
    """Return whether a record looks like a header from which the wanted columns can be had."""
    return Columns([*columns, *derived_columns(wanted, columns, keys)]).fit(wanted)
