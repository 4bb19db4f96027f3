"""Setting the rows of two files side by side, and pairing them by their order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.files.joins.in_step import StepCheck
from streameval.files.rows import Rows


def by_row(
    predictions: Iterator[Rows],
    truth: Iterator[Rows],
    names: Sequence[str],
    prefix: str,
    check: StepCheck | None,
) -> Iterator[Rows]:
    """Yield the rows of two files side by side. Without a `check`, their order is trusted."""
    streams = [predictions, truth]
    (ours, theirs), paired = (next(stream, None) for stream in streams), 0
    while ours and theirs:
        size = min(len(ours), len(theirs))
        yield beside(ours[:size], theirs[:size], prefix)
        if check:  # Afterwards, since true labels that disagree are the plainer fault.
            check.compare(ours[:size], theirs[:size])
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
    if check:
        check.finish()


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
    if spelling.literal(one) == spelling.literal(other):
        return True
    a, b = map(spelling.items, (one, other))
    if a is None or b is None:
        return False
    kind = set if set in (type(a), type(b)) else list
    return bool(kind(map(str, map(spelling.scalar, a))) == kind(map(str, map(spelling.scalar, b))))
