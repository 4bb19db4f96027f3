"""Watching a column for what a marker such as NA means in it.

Only all the rows together show that. So marked rows are counted apart, and judged at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import RowError
from streameval.files.cells import spelling
from streameval.files.cells.markers import is_number
from streameval.files.cells.roles import LABEL_ROLES, among
from streameval.files.cells.typed import cell_values
from streameval.files.rows import Cells
from streameval.inputs.columns import values_of
from streameval.inputs.distinct import coded
from streameval.inputs.values import Array, Coded, Ragged, Values, as_list, as_ragged, is_numeric

_MOST_KNOWN_VALUES = 1 << 16


class Doubt(NamedTuple):
    """A reason why a marker may be missing: its argument may hold only numbers, or only lists."""

    role: str
    among: str


class Marked(NamedTuple):
    """A mask of the rows of a batch that hold a marker, and the first such marker."""

    rows: Array
    marker: str


class LabelWatch:
    """Finds the rows whose labels may be missing, and says in the end whether they are."""

    def __init__(self) -> None:
        self.true = ColumnWatch(is_number)
        self.predicted = ColumnWatch(is_number)
        self._lists = dict[str, ColumnWatch]()

    def marked(
        self, arguments: Mapping[str, Any], label_sets: Mapping[str, Cells], keep: Array | None
    ) -> dict[Doubt, Marked]:
        """Note a batch's labels, and return its kept rows that are in doubt.

        `label_sets` has the cells of each argument that is one column of label sets.
        """
        by_doubt = {}
        for role in among(arguments, LABEL_ROLES):
            # A word among the true labels makes a marker a class on both sides.
            if not self.true.has_words:
                watch = self.true if role == "y_true" else self.predicted
                by_doubt[Doubt(role, "numbers")] = watch.marked(values_of(arguments[role]), keep)
            if role in label_sets:
                by_doubt[Doubt(role, "lists")] = self._marked_sets(role, label_sets[role], keep)
        return {doubt: marked for doubt, marked in by_doubt.items() if marked}

    def is_missing(self, doubt: Doubt) -> bool:
        """Return whether the markers that raised a doubt are missing labels, by the rows so far."""
        if doubt.among == "lists":
            return self._lists[doubt.role].has_only_usual
        # What a model answers cannot make a class of a gap in the true labels.
        if doubt.role == "y_true" and self.true.has_only_usual:
            return True
        has_words = self.true.has_words or self.predicted.has_words
        return (self.true.has_usual or self.predicted.has_usual) and not has_words

    def _marked_sets(self, role: str, cells: Cells, keep: Array | None) -> Marked | None:
        """Note a column of label sets, and return its kept rows that are a bare marker."""
        watch = self._lists.setdefault(role, ColumnWatch(spelling.is_printed_collection))
        if watch.has_words or (watch.has_usual and _are_all_lists(cells)):
            return None
        values = cell_values(cells)
        if isinstance(values, Ragged):
            watch.has_usual = True
            return None
        if isinstance(values, list):
            values = list(map(_as_text_of_set, values))
        return watch.marked(values, keep)


class ColumnWatch:
    """Keeps track of whether a column has held usual values, such as numbers, and other words."""

    def __init__(self, is_usual: Callable[[str], bool]) -> None:
        self.has_usual = False
        self.has_words = False
        self._is_usual = is_usual
        self._known: set[Any] = {None}
        """Values that need no second look."""

    @property
    def has_only_usual(self) -> bool:
        """Whether there have been usual values, and nothing else but markers and gaps."""
        return self.has_usual and not self.has_words

    def marked(self, values: Values, keep: Array | None) -> Marked | None:
        """Note a batch's values, and return its kept rows that hold a marker.

        Return None if there is no such row, or if any value so far has been a word.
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
        if self.has_usual and self._known.issuperset(batch.values):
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
        return Marked(rows, batch.values[batch.codes[places[0]]].strip())

    def _note_kinds(self, batch: Coded, is_kept: Array) -> list[bool]:
        """Note the kinds of the values that kept rows hold, and return which are markers."""
        is_marker = [False] * len(batch.values)
        uses = np.bincount(batch.codes[is_kept], minlength=len(batch.values))
        for code in np.flatnonzero(uses).tolist():
            value = batch.values[code]
            if not isinstance(value, str) or value in self._known:
                continue
            if spelling.may_mean_missing(value) and not spelling.is_null(value):
                is_marker[code] = True
            elif self._is_usual(value):
                self.has_usual = True
                if len(self._known) < _MOST_KNOWN_VALUES:
                    self._known.add(value)
            elif value.strip() and not spelling.is_null(value):
                self.has_words = True
                break
        return is_marker


def _are_all_lists(cells: Cells) -> bool:
    """Return whether every cell is a list, or starts as a printed one. This is a quick check."""
    if isinstance(cells, list):
        return set(map(type, cells)) == {list}
    if pa.types.is_nested(cells.type):
        return True
    texts = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
    is_text = pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type)
    return is_text and bool(pc.all(pc.starts_with(texts, "[")).as_py())


def _as_text_of_set(cell: Any) -> str | None:
    """Return text as it is, a printed list in place of a real one, and otherwise None."""
    if isinstance(cell, list):
        return "[]"
    return cell if isinstance(cell, str) else None


def _label_sets_of_good_rows(rows: list[Any]) -> Ragged:
    """Return the label sets of a batch that has bad rows, with none for each of those."""
    return as_ragged("", [row if isinstance(row, list | set) else [] for row in rows])
