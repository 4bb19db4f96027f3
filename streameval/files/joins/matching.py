"""Setting the rows of two files side by side, and pairing them by their order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.files.joins.in_step import StepCheck
from streameval.files.rows import Rows


def by_row(
    left_batches: Iterator[Rows],
    right_batches: Iterator[Rows],
    names: Sequence[str],
    prefix: str,
    check: StepCheck | None,
) -> Iterator[Rows]:
    """Yield the rows of two files side by side. Without a `check`, their order is trusted.

    `names` has the two files' names, and the right one's columns get the `prefix`.
    """
    left = next(left_batches, None)
    right = next(right_batches, None)
    paired = 0
    while left and right:
        size = min(len(left), len(right))
        left_head = left[:size]
        right_head = right[:size]
        yield beside(left_head, right_head, prefix)
        if check:  # This comes afterwards, since true labels that disagree are the plainer fault.
            check.compare(left_head, right_head)
        paired += size
        left = left[size:] or next(left_batches, None)
        right = right[size:] or next(right_batches, None)
    if left or right:
        left_rows = paired + len(left or ()) + sum(map(len, left_batches))
        right_rows = paired + len(right or ()) + sum(map(len, right_batches))
        raise InputError(
            f"{names[0]} has {left_rows:,} rows and {names[1]} has {right_rows:,} rows; to pair "
            "rows by an id column, use id="
        )
    if check:
        check.finish()


def beside(left: Rows, right: Rows, prefix: str) -> Rows:
    """Return two batches of equal length as one. The right one's columns get the `prefix`."""

    def locate(row: int, column: str) -> str:
        is_malformed_on_the_right = row in right.malformed and row not in left.malformed
        side = right if column.startswith(prefix) or is_malformed_on_the_right else left
        return side.locate(row, column)

    right_columns = {prefix + name: cells for name, cells in right.columns.items()}
    right_roles = {role: [prefix + name for name in names] for role, names in right.roles.items()}
    return Rows(
        left.columns | right_columns,
        locate,
        malformed=right.malformed | left.malformed,
        progress=left.progress,
        roles=right_roles | left.roles,
        kept=left.kept,
        header=left.header,
    )


def is_alike(one: Any, other: Any) -> bool:
    """Return whether two cells are the same label, or the same labels, however each is spelled."""
    if spelling.literal(one) == spelling.literal(other):
        return True
    items = spelling.items(one)
    other_items = spelling.items(other)
    if items is None or other_items is None:
        return False
    labels = [str(spelling.scalar(item)) for item in items]
    other_labels = [str(spelling.scalar(item)) for item in other_items]
    if isinstance(items, set) or isinstance(other_items, set):
        return set(labels) == set(other_labels)
    return labels == other_labels
