"""Labels such as NA, which mark a missing value among numbers and are a class among words.

Only all the rows together show which. So they are counted as a class, and judged at the end.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from streameval.errors import RowError, brief
from streameval.files.cells import spelling
from streameval.inputs.distinct import coded
from streameval.inputs.values import Array, Coded, Ragged, Values, as_list, as_ragged, is_numeric


def among_numbers(labels: Collection[str]) -> list[str]:
    """Return the labels such as NA, if there are others and all the others are numbers."""
    markers = [label for label in labels if spelling.may_mean_missing(label)]
    if not markers:
        return []
    others = [label for label in labels if not spelling.may_mean_missing(label)]
    return markers if others and all(map(is_number, others)) else []


def is_number(label: Any) -> bool:
    """Return whether a label is a whole number or a truth value, however it is written."""
    return type(spelling.literal(label)) is int


def objection(marker: str) -> str:
    """Return the cause and the remedies for a marker among numbers."""
    return (
        f"{brief(marker)} marks a missing label, since the other labels are numbers; if it is a "
        "class, declare them all with labels="
    )


class MarkerWatch:
    """Keeps track of what the labels have been so far, and finds the rows that hold a marker."""

    def __init__(self) -> None:
        self.has_words = False
        self._has_numbers = False
        self._numbers: set[Any] = {None}
        """Values that need no second look."""

    @property
    def are_missing(self) -> bool:
        """Whether the markers stand for missing labels, by the rows so far."""
        return self._has_numbers and not self.has_words

    def rows_with_marker(self, values: Values, keep: Array | None) -> tuple[Array, str] | None:
        """Note a batch's labels. Return a mask of its kept rows with a marker, and the first one.

        Return None if there is no such row, or if any label so far has been a word.
        """
        if self.has_words:
            return None
        if isinstance(values, list) and not {list, set, dict}.isdisjoint(map(type, values)):
            values = _label_sets_of_good_rows(values)
        items = values.items if isinstance(values, Ragged) else values
        if is_numeric(items):
            return None
        try:
            batch = coded("", items)
        except RowError:  # Some labels are themselves lists, which the accumulator will refuse.
            batch = coded("", [item if isinstance(item, str) else None for item in as_list(items)])
        if self._has_numbers and self._numbers.issuperset(batch.values):
            return None
        is_kept = np.ones(len(values), bool) if keep is None else keep
        if isinstance(values, Ragged):
            is_kept = is_kept.repeat(values.lengths)
        is_marker = self._note_kinds(batch, is_kept)
        if self.has_words or not any(is_marker):
            return None
        places = np.flatnonzero((batch.spread(is_marker) > 0) & is_kept)
        rows = np.zeros(len(values), bool)
        rows[values.row_of(places) if isinstance(values, Ragged) else places] = True
        return rows, batch.values[batch.codes[places[0]]]

    def _note_kinds(self, batch: Coded, is_kept: Array) -> list[bool]:
        """Note the kinds of the values that kept rows hold, and return which are markers."""
        is_marker = [False] * len(batch.values)
        uses = np.bincount(batch.codes[is_kept], minlength=len(batch.values))
        for code in np.flatnonzero(uses).tolist():
            value = batch.values[code]
            if not isinstance(value, str):
                continue
            if value in self._numbers or is_number(value):
                self._numbers.add(value)
                self._has_numbers = True
            elif spelling.may_mean_missing(value):
                is_marker[code] = True
            else:
                self.has_words = True
                break
        return is_marker


def _label_sets_of_good_rows(rows: list[Any]) -> Ragged:
    """Return the label sets of a batch that has bad rows, with none for each of those."""
    return as_ragged("", [row if isinstance(row, list | set) else [] for row in rows])
