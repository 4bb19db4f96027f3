"""Matching the rows of two files, by their order or by an id."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from streameval.errors import InputError, brief
from streameval.sources.cells import spelling
from streameval.sources.cells.roles import Roles
from streameval.sources.cells.sieve import Sieve
from streameval.sources.rows import RIVAL, WORDS, Rows, as_pylist


def by_row(
    predictions: Iterator[Rows], truth: Iterator[Rows], names: Sequence[str], prefix: str
) -> Iterator[Rows]:
    streams, is_in_step = [predictions, truth], True
    (ours, theirs), paired = (next(stream, None) for stream in streams), 0
    while ours and theirs:
        size = min(len(ours), len(theirs))
        is_in_step = is_in_step and _has_the_same_words(ours[:size], theirs[:size])
        yield _beside(ours[:size], theirs[:size], prefix)
        paired += size
        ours, theirs = (
            ours[size:] or next(streams[0], None),
            theirs[size:] or next(streams[1], None),
        )
    if ours or theirs:
        left = (
            len(rows or ()) + sum(map(len, rest))
            for rows, rest in zip((ours, theirs), streams, strict=True)
        )
        counts = (
            f"{name} has {paired + rows:,} rows" for name, rows in zip(names, left, strict=True)
        )
        raise InputError(f"{' and '.join(counts)}; to pair rows by an id column, use id=")


def _has_the_same_words(rows: Rows, truth: Rows) -> bool:
    """It warns if not."""
    pairs = zip(rows.columns.get(WORDS, ()), truth.columns.get(WORDS, ()), strict=False)
    for row, (ours, theirs) in enumerate(pairs):
        if ours and theirs and ours != theirs:
            warnings.warn(
                f"the words differ between {rows.locate(row, '')} and {truth.locate(row, '')}; "
                "are the files of the same text, in the same order?",
                stacklevel=2,
            )
            return False
    return True


class ById:
    """Holds the second file's cells in memory, and hands each row out once."""

    def __init__(self, name: str, others: Iterator[Rows], prefix: str) -> None:
        self._name, self._prefix = name, prefix
        self._places: dict[Any, int] = {}
        self._ids: list[Any] = []
        self._roles: Roles = {}
        self._columns: dict[str, list[Any]] = {}
        self._repeated: list[Any] = []
        self._extra: list[Any] = []
        for rows in others:
            for row, why in rows.malformed.items():
                raise InputError(f"{rows.locate(row, '')}: {why}")
            self._ids += _ids(rows)
            self._keep(rows)
        repeated = [id for at, id in enumerate(self._ids) if self._places.setdefault(id, at) != at]
        if repeated:
            raise InputError(f"{name}: {_some(repeated, 'repeated')}")
        self._used, self._excused = bytearray(len(self._ids)), set[Any]()

    def joined(self, predictions: Iterator[Rows], sieve: Sieve, name: str) -> Iterator[Rows]:
        """Rows that `where` leaves out need no partner, and their partners need none either."""
        for rows in predictions:
            rows.unwanted = sieve.unwanted(rows)
            ids = _ids(rows)
            self._excused.update(ids[row] for row in rows.unwanted)
            places = [
                None if rows.is_unpaired(at) else self._claim(id) for at, id in enumerate(ids)
            ]
            if self._columns and not (self._extra or self._repeated):
                columns = {
                    own: [None if at is None else cells[at] for at in places]
                    for own, cells in self._columns.items()
                }

                def locate(row: int, column: str, ids: list[Any] = ids) -> str:
                    return f"{self._name}, id {brief(ids[row])}"

                yield _beside(rows, Rows(columns, locate, roles=self._roles), self._prefix)
        self._check(name)

    def _keep(self, rows: Rows) -> None:
        """Under the first file's names, which later ones may spell otherwise."""
        roles = {role: names for role, names in rows.roles.items() if role != "id"}
        self._roles = self._roles or roles
        if roles.keys() != self._roles.keys():
            raise InputError(f"{rows.locate(0, '')}: its columns are not those of {self._name}")
        pairs = zip(chain(*self._roles.values()), chain(*roles.values()), strict=True)
        for name, own in dict(pairs).items():
            self._columns.setdefault(name, []).extend(as_pylist(rows.columns[own]))

    def _check(self, name: str) -> None:
        unused = (id for id, used in zip(self._ids, self._used, strict=True) if not used)
        kinds = {
            "missing from them": [id for id in unused if id not in self._excused],
            "extra in them": self._extra,
            "repeated in them": self._repeated,
        }
        if problems := [_some(ids, kind) for kind, ids in kinds.items() if ids]:
            whose = f"the rows of {name}" if self._prefix == RIVAL else "the predictions"
            raise InputError(f"{whose} do not match {self._name}: {'; '.join(problems)}")

    def _claim(self, id: Any) -> int | None:
        at = self._places.get(id)
        if at is None or self._used[at]:
            (self._extra if at is None else self._repeated).append(id)
        else:
            self._used[at] = True
        return at


def _beside(rows: Rows, other: Rows, prefix: str) -> Rows:
    def locate(row: int, column: str) -> str:
        is_theirs = column.startswith(prefix) or (
            row in other.malformed and row not in rows.malformed
        )
        return (other if is_theirs else rows).locate(row, column)

    columns = rows.columns | {prefix + name: cells for name, cells in other.columns.items()}
    theirs = {role: [prefix + name for name in names] for role, names in other.roles.items()}
    malformed, roles = other.malformed | rows.malformed, theirs | rows.roles
    return Rows(columns, locate, malformed, rows.progress, roles, unwanted=rows.unwanted)


def _ids(rows: Rows) -> list[Any]:
    column = rows.roles["id"][0]
    ids = [
        cell.strip()
        if isinstance(cell, str) and "." in cell.rstrip("0")[:-1]
        else spelling.scalar(cell)
        for cell in as_pylist(rows.columns[column])
    ]
    for row, id in enumerate(ids):
        if (id is None or isinstance(id, list | dict)) and not rows.is_unpaired(row):
            raise InputError(f"{rows.locate(row, column)}: the id is missing")
    return ids


def _some(ids: list[Any], kind: str) -> str:
    return (
        f"{len(ids):,} {'id is' if len(ids) == 1 else 'ids are'} {kind}, such as {brief(ids[:3])}"
    )
