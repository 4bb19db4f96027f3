"""Setting the rows of two files side by side, and pairing them by their order."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from streameval.errors import InputError
from streameval.sources.cells import spelling
from streameval.sources.rows import WORDS, Rows


def by_row(
    predictions: Iterator[Rows], truth: Iterator[Rows], names: Sequence[str], prefix: str
) -> Iterator[Rows]:
    streams, is_in_step = [predictions, truth], True
    (ours, theirs), paired = (next(stream, None) for stream in streams), 0
    while ours and theirs:
        size = min(len(ours), len(theirs))
        is_in_step = is_in_step and _has_the_same_words(ours[:size], theirs[:size])
        yield beside(ours[:size], theirs[:size], prefix)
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


def beside(rows: Rows, other: Rows, prefix: str) -> Rows:
    def locate(row: int, column: str) -> str:
        is_theirs = column.startswith(prefix) or (
            row in other.malformed and row not in rows.malformed
        )
        return (other if is_theirs else rows).locate(row, column)

    columns = rows.columns | {prefix + name: cells for name, cells in other.columns.items()}
    theirs = {role: [prefix + name for name in names] for role, names in other.roles.items()}
    malformed, roles = other.malformed | rows.malformed, theirs | rows.roles
    return Rows(columns, locate, malformed, rows.progress, roles, kept=rows.kept)


def is_alike(one: Any, other: Any) -> bool:
    """As labels, or as sets of them, however each file spells those."""
    if spelling.scalar(one) == spelling.scalar(other):
        return True
    a, b = map(spelling.items, (one, other))
    if a is None or b is None:
        return False
    kind = set if set in (type(a), type(b)) else list
    return bool(kind(map(str, map(spelling.scalar, a))) == kind(map(str, map(spelling.scalar, b))))
