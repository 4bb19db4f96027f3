"""Pairing predictions with true labels from a second file, by row or by id."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from streameval.errors import InputError, brief
from streameval.sources.cells import spelling
from streameval.sources.rows import Part, Rows, as_pylist

TRUTH = "\0"
"""Put before the truth file's column names, which the other file may use too."""


def by_row(
    parts: Iterator[Part], truth_parts: Iterator[Part], names: Sequence[str]
) -> Iterator[Part]:
    streams = [filter(len, chain.from_iterable(each)) for each in (parts, truth_parts)]
    (ours, theirs), paired = (next(stream, None) for stream in streams), 0
    while ours and theirs:
        size = min(len(ours), len(theirs))
        yield [_beside(ours[:size], theirs[:size])]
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


class ById:
    """Holds the true labels in memory, and hands each out once."""

    def __init__(self, name: str, parts: Iterator[Part], id_column: str) -> None:
        self._name = name
        self._places: dict[Any, int] = {}
        self._ids: list[Any] = []
        self._columns: dict[str, list[Any]] = {}
        self._repeated: list[Any] = []
        self._extra: list[Any] = []
        for rows in chain.from_iterable(parts):
            for row, why in rows.malformed.items():
                raise InputError(f"{rows.locate(row, '')}: {why}")
            self._ids += _ids(rows, id_column)
            for column, cells in rows.columns.items():
                self._columns.setdefault(column, []).extend(as_pylist(cells))
        repeated = [id for at, id in enumerate(self._ids) if self._places.setdefault(id, at) != at]
        if repeated:
            raise InputError(f"{name}: {_some(repeated, 'repeated')}")
        self._used = bytearray(len(self._ids))

    def joined(self, parts: Iterator[Part], id_column: str) -> Iterator[Part]:
        for rows in chain.from_iterable(parts):
            ids = _ids(rows, id_column)
            places = [
                None if row in rows.malformed else self._claim(id) for row, id in enumerate(ids)
            ]
            if not (self._extra or self._repeated):
                columns = {
                    name: [None if at is None else cells[at] for at in places]
                    for name, cells in self._columns.items()
                }

                def locate(row: int, column: str, ids: list[Any] = ids) -> str:
                    return f"{self._name}, id {brief(ids[row])}"

                yield [_beside(rows, Rows(columns, locate))] if columns else []

    def check(self) -> None:
        """Call this after the last prediction."""
        missing = [id for id, used in zip(self._ids, self._used, strict=True) if not used]
        kinds = {
            "missing from them": missing,
            "extra in them": self._extra,
            "repeated in them": self._repeated,
        }
        if problems := [_some(ids, kind) for kind, ids in kinds.items() if ids]:
            raise InputError(f"the predictions do not match {self._name}: {'; '.join(problems)}")

    def _claim(self, id: Any) -> int | None:
        at = self._places.get(id)
        if at is None or self._used[at]:
            (self._extra if at is None else self._repeated).append(id)
        else:
            self._used[at] = True
        return at


def _beside(rows: Rows, truth: Rows) -> Rows:
    def locate(row: int, column: str) -> str:
        in_truth = column.startswith(TRUTH) or (
            row in truth.malformed and row not in rows.malformed
        )
        return (truth if in_truth else rows).locate(row, column)

    columns = rows.columns | {TRUTH + name: cells for name, cells in truth.columns.items()}
    return Rows(columns, locate, truth.malformed | rows.malformed, rows.progress)


def _ids(rows: Rows, column: str) -> list[Any]:
    ids = [
        cell.strip()
        if isinstance(cell, str) and "." in cell.rstrip("0")[:-1]
        else spelling.scalar(cell)
        for cell in as_pylist(rows.columns[column])
    ]
    for row, id in enumerate(ids):
        if (id is None or isinstance(id, list | dict)) and row not in rows.malformed:
            raise InputError(f"{rows.locate(row, column)}: the id is missing")
    return ids


def _some(ids: list[Any], kind: str) -> str:
    return (
        f"{len(ids):,} {'id is' if len(ids) == 1 else 'ids are'} {kind}, such as {brief(ids[:3])}"
    )
