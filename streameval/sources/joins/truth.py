"""Pairing predictions with true labels from a second file, by row or by id."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from streameval.errors import InputError, brief
from streameval.sources.cells import spelling
from streameval.sources.cells.roles import Roles
from streameval.sources.files import FileReader
from streameval.sources.locations.stores import File
from streameval.sources.rows import TRUTH, WORDS, Part, Rows, as_pylist


def paired(
    reader: FileReader, files: Sequence[File], truth: Sequence[File], wanted: Roles, id: str | None
) -> Iterator[Part]:
    key = {"id": [id]} if id else {}
    ours = {role: names for role, names in wanted.items() if role != "y_true"} | key
    theirs = {"y_true": wanted["y_true"]} | key

    def rows_of(some: Sequence[File], roles: Roles, side: str) -> Iterator[Rows]:
        for file in some:
            for part in reader.parts(file, roles, side):
                yield from filter(len, part)

    gold = rows_of(truth, theirs, "y_true")
    if (first := next(gold, None)) is not None:
        gold, columns = chain([first], gold), first.roles["y_true"]
        if columns[1:]:  # A column per label, which the other files name alike.
            theirs["y_true"] = columns
            if ours.get("y_pred") == [] and not files[0].path.endswith(".npy"):
                ours["y_pred"] = columns
    predictions = rows_of(files, ours, "y_pred")
    if not id:
        yield from by_row(predictions, gold, [files[0].name, truth[0].name])
    else:
        lookup = ById(truth[0].name, gold)
        yield from lookup.joined(predictions)
        lookup.check()


def by_row(
    predictions: Iterator[Rows], truth: Iterator[Rows], names: Sequence[str]
) -> Iterator[Part]:
    streams, is_in_step = [predictions, truth], True
    (ours, theirs), paired = (next(stream, None) for stream in streams), 0
    while ours and theirs:
        size = min(len(ours), len(theirs))
        is_in_step = is_in_step and _has_the_same_words(ours[:size], theirs[:size])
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
    """Holds the true labels in memory, and hands each out once."""

    def __init__(self, name: str, truth: Iterator[Rows]) -> None:
        self._name = name
        self._places: dict[Any, int] = {}
        self._ids: list[Any] = []
        self._columns: dict[str, list[Any]] = {}
        self._repeated: list[Any] = []
        self._extra: list[Any] = []
        for rows in truth:
            for row, why in rows.malformed.items():
                raise InputError(f"{rows.locate(row, '')}: {why}")
            self._ids += _ids(rows)
            self._columns = self._columns or {name: [] for name in rows.roles["y_true"]}
            for cells, name in zip(self._columns.values(), rows.roles["y_true"], strict=True):
                cells += as_pylist(rows.columns[name])
        repeated = [id for at, id in enumerate(self._ids) if self._places.setdefault(id, at) != at]
        if repeated:
            raise InputError(f"{name}: {_some(repeated, 'repeated')}")
        self._used = bytearray(len(self._ids))

    def joined(self, predictions: Iterator[Rows]) -> Iterator[Part]:
        for rows in predictions:
            ids = _ids(rows)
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

                truth = Rows(columns, locate, roles={"y_true": list(columns)})
                yield [_beside(rows, truth)] if columns else []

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
    roles = {"y_true": [TRUTH + name for name in truth.roles["y_true"]]}
    roles |= {role: names for role, names in rows.roles.items() if role != "id"}
    return Rows(columns, locate, truth.malformed | rows.malformed, rows.progress, roles)


def _ids(rows: Rows) -> list[Any]:
    column = rows.roles["id"][0]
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
