"""Turning a file's cells into arguments of `update`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.files.cells.answers import Extractor, one_hot, only
from streameval.files.cells.derived import element
from streameval.files.cells.label_columns import namings
from streameval.files.cells.reading import Reading
from streameval.files.cells.roles import PREDICTIONS, SCORES, Roles
from streameval.files.cells.times import TimeReader
from streameval.files.cells.typed import (
    cell_values,
    has_lists,
    ids_of,
    keys_of,
    mapped,
    numbers_of,
)
from streameval.files.rows import Cells, as_pylist
from streameval.inputs.columns import Column, of_columns, of_values
from streameval.inputs.distinct import coded, distinct
from streameval.inputs.values import (
    Coded,
    Ragged,
    Values,
    as_list,
    as_ragged,
    head,
    is_numeric,
    take,
)


class CellReader:
    """Knows how one accumulator wants its labels. Found ones are text: see `relabelling`."""

    def __init__(
        self, template: Accumulator, roles: Roles, reading: Reading, times: TimeReader
    ) -> None:
        task = template.spec.task
        slices = template.spec.slices
        known, ignore = task.declared, task.settings["ignore"]
        self._task_name, self._ignore_case, self._ids = task.name, reading.ignore_case, reading.ids
        self._known, self._times, self._positive = known, times, task.settings.get("positive")
        self._extractor = (
            Extractor(reading.extract, reading.ignore_case) if reading.extract else None
        )
        self._over, self._bins = (list(slices.over), dict(slices.bins)) if slices else ([], {})
        self._one_score = task.name == "binary" or task.settings.get("scores") == "confidence"
        has_columns = bool(roles.keys() & SCORES) and not self._one_score
        self._as_text = known.is_text or not (len(known) or has_columns)
        named = [*(known.tolist() if known.is_text else []), *([] if ignore is None else [ignore])]
        self._named = {self._folded(spelling.literal(each)): each for each in named}
        self._verbatim = {each for each in named if isinstance(each, str)}
        self._label = lru_cache(1 << 16, typed=True)(self._label_of)
        self._one_text_label = lru_cache(1 << 16)(self._unwrapped)
        self.finds_labels = self._as_text and not len(known) and task.name != "spans"
        """Whether any cell may bring a new label."""
        self.spellings: dict[str, set[str]] = {}
        """The ways in which each label that is a number has been written."""

    def arguments(self, cells: Mapping[str, Mapping[str, Cells]]) -> dict[str, Any]:
        """From each argument's columns, by name."""
        options = {"ids": True} if self._ids and self._task_name == "multilabel" else {}
        return {role: self._argument(role, columns) for role, columns in cells.items()} | options

    def _argument(self, role: str, columns: Mapping[str, Cells]) -> Any:
        first, *others = columns.values()
        if role == "by":
            return {name: _column(role, keys_of(each)) for name, each in columns.items()}
        if role == "over":
            named = zip(self._over, columns.values(), strict=True)
            return {
                n: _column(role, (_exact_numbers if n in self._bins else keys_of)(c))
                for n, c in named
            }
        if role in SCORES and others and self._one_score:
            raise InputError(
                f"y_score= names {len(columns)} columns; name only the "
                f"{'positive label' if self._positive is not None else 'prediction'}'s"
            )
        if others and role in ("time", "sample_weight", "cluster"):
            raise InputError(f"{role}= takes one column")
        if role == "cluster":
            return _column(role, ids_of(first))
        if role == "time":
            return self._times.read(first)
        is_single_label = self._task_name not in ("multilabel", "spans")
        if others and is_single_label and role not in SCORES:
            return _column(role, self._one_hot(columns))
        if others:
            parts = [(None, _column(role, numbers_of(each))) for each in columns.values()]
            return of_columns(role, parts, len(first))
        if role == "sample_weight":
            return _column(role, numbers_of(first, may_be_large=True))
        if role in SCORES:
            return _column(role, self._scores(first))
        extractor = self._extractor if role in PREDICTIONS else None
        if is_single_label:
            return _column(role, self._single(first, extractor))
        if self._task_name == "spans":
            return _column(role, _lists(first, lambda rows: rows.items, ordered=True))
        cells = list(map(extractor.all, as_pylist(first))) if extractor else first
        return _column(role, _lists(cells, self._items, ids=self._ids))

    def _scores(self, cells: Cells) -> Values:
        if not self._one_score:
            return _lists(cells, lambda rows: mapped(rows.items, spelling.number), ordered=True)
        if not holds_lists(cells):
            return numbers_of(cells)
        # A vector has a score for each of the labels 0 and 1, and a list of one is that score.
        first, second, third = (numbers_of(element(cells, step)) for step in "012")
        if _are_empty(second):
            return first
        if self._positive not in (0, 1) or not _are_empty(third):
            raise InputError(
                "y_score= names a column of lists, and one score a row is needed; choose an "
                "element by adding .0 or .1 to the name"
            )
        return second if self._positive else first

    def _single(self, cells: Cells, extractor: Extractor | None) -> Values:
        values = cell_values(cells)
        if isinstance(values, Ragged) and (values.lengths == 1).all():
            values = values.items
        if extractor:
            values = mapped(distinct("", values) if is_numeric(values) else values, extractor.first)
        return self._labels(values, self._one_label)

    def _one_hot(self, columns: Mapping[str, Cells]) -> Values:
        is_declared = self._known.fixed and len(self._known) == len(columns)
        labels = (
            self._known.tolist() if is_declared else map(self._label, namings(list(columns))[0])
        )
        return one_hot(list(map(numbers_of, columns.values())), list(labels))

    def _labels(self, values: Values, label: Callable[[Any], Any]) -> Values:
        if is_numeric(values):
            if not self._as_text:
                return values
            values = distinct("", values)
        return mapped(values if isinstance(values, Coded) else as_list(values), label)

    def _one_label(self, cell: Any) -> Any:
        return self._one_text_label(cell) if isinstance(cell, str) else self._unwrapped(cell)

    def _unwrapped(self, cell: Any) -> Any:
        return self._item(cell if isinstance(cell, str) and cell in self._verbatim else only(cell))

    def _item(self, cell: Any) -> Any:
        return cell if isinstance(cell, list | dict | ValueError) else self._label(cell)

    def _items(self, rows: Ragged) -> Values:
        """Labels, unless the rows are lists of numbers, which are indicators."""
        are_sets = self._ids or rows.sets is not None
        if are_sets or any(isinstance(item, str) for item in head(rows.items)):
            return self._labels(rows.items, self._item)
        return rows.items

    def _label_of(self, cell: Any) -> Any:
        if isinstance(cell, str) and cell.strip() in self._verbatim:
            return cell.strip()
        value = self._folded(spelling.literal(cell))
        if value in self._named:
            return self._named[value]
        if spelling.is_null(cell) or (not self._as_text and spelling.may_mean_missing(cell)):
            return None
        if not (self._as_text and type(value) is int):
            return value
        if self.finds_labels:
            text = self._folded(str(cell).strip())
            written = text if spelling.is_shown_as_written(text) else str(value)
            self.spellings.setdefault(str(value), set()).add(written)
        return str(value)

    def _folded(self, value: Any) -> Any:
        return value.casefold() if self._ignore_case and isinstance(value, str) else value


def _exact_numbers(cells: Cells) -> Values:
    """A float32 stays one, so that it reaches the edge that it prints as."""
    return cell_values(cells) if getattr(cells, "type", None) == "float32" else numbers_of(cells)


def holds_lists(cells: Cells) -> bool:
    """Return whether a column has lists, or starts with text that is a printed list."""
    if has_lists(cells):
        return True
    texts = (cell for cell in as_pylist(cells[:8]) if isinstance(cell, str))
    return any(spelling.unwrapped(text.lstrip()).startswith("[") for text in texts)


def _are_empty(values: Values) -> bool:
    return (
        bool(np.isnan(values).all())
        if is_numeric(values)
        else not any(each is not None for each in as_list(values))
    )


def _lists(
    cells: Cells, convert: Callable[[Ragged], Values], ordered: bool = False, ids: bool = False
) -> Values:
    """A row that is no list stays as it is, for the accumulator to refuse."""
    values = cell_values(cells)
    if isinstance(values, Ragged):
        return Ragged(values.offsets, convert(values))
    if isinstance(values, Coded):  # Each distinct cell is read once.
        found = distinct("", values)
        each = _lists(found.values, convert, ordered, ids)
        if isinstance(each, Ragged) and set(map(type, as_list(each.items))) == {str}:
            each = replace(each, items=coded("", each.items))
        return take(each, found.codes)
    given, read_text = as_list(values), lru_cache(None)(spelling.items)
    rows = [
        read_text(cell, ids) if isinstance(cell, str) else spelling.items(cell) for cell in given
    ]
    # Among rows of indicators, an empty cell or a word is a bad row, and not a set of labels.
    usable = list if ordered or (not ids and _has_indicators(rows)) else list | set
    whole = as_ragged("", [row if isinstance(row, usable) else [] for row in rows])
    sets = None if whole.sets is None else np.ones(len(whole), bool)
    values = Ragged(whole.offsets, convert(whole), sets=sets)
    if all(isinstance(row, usable) for row in rows):
        return values
    kept = (row if sets is None else set(row) for row in as_list(values))
    return [
        new if isinstance(row, usable) else cell if isinstance(cell, str) else None
        for new, row, cell in zip(kept, rows, given, strict=True)
    ]


def _has_indicators(rows: list[Any]) -> bool:
    return any(type(row) is list and row and not isinstance(row[0], str) for row in rows)


def _column(name: str, values: Values) -> Column:
    shape: tuple[int, ...] = (len(values),)
    if isinstance(values, Ragged) or (isinstance(values, list) and name in SCORES):
        lengths = (
            values.lengths
            if isinstance(values, Ragged)
            else [len(r) for r in values if isinstance(r, list)]
        )
        if len(lengths):  # The commonest, so that the odd row takes the blame.
            shape += (int(np.bincount(lengths).argmax()),)
    return of_values(values, shape)
