"""Turning a file's cells into arguments of `update`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

import numpy as np
import pyarrow as pa

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.files.cells.answers import Extractor, one_hot, single_item
from streameval.files.cells.derived import element
from streameval.files.cells.label_columns import candidate_labels
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.roles import LABEL_ROLES, PREDICTIONS, SCORES, among, argument_of
from streameval.files.cells.times import TimeReader
from streameval.files.cells.typed import (
    cell_values,
    has_lists,
    ids_of,
    keys_of,
    mapped,
    numbers_of,
)
from streameval.files.rows import Cells, Rows, as_pylist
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
from streameval.inputs.vocabulary import Label

_CACHED_LABELS = 1 << 16
_ROWS_TO_CHECK_FOR_LISTS = 8


class CellReader:
    """Turns cells into what one accumulator takes.

    Labels that are not declared are given to it as text, unless a schema shows that all of them
    are integers: see `relabelling`.
    """

    def __init__(
        self, template: Accumulator, first_rows: Rows, reading: ReadOptions, times: TimeReader
    ) -> None:
        roles = first_rows.roles
        task = template.spec.task
        self._task_name = task.name
        self._slices = template.spec.slices
        self._declared = task.declared
        self._positive = task.settings.get("positive")
        self._times = times
        self._ignore_case = reading.ignore_case
        self._ids = reading.ids
        self._takes_one_score = task.name == "binary" or task.settings.get("scores") == "confidence"

        has_score_for_each_label = bool(among(roles, SCORES)) and not self._takes_one_score
        has_declared = len(task.declared) > 0
        given_labels = [task.settings["ignore"], self._slices.label if self._slices else None]
        are_all_integers = (
            task.name == "multiclass"
            and not reading.extract
            and not any(isinstance(label, str) for label in given_labels)
            and _has_only_integer_labels(first_rows)
        )
        self._labels_are_text = task.declared.is_text or not (
            has_declared or has_score_for_each_label or are_all_integers
        )
        self.finds_labels = self._labels_are_text and not has_declared and task.name != "spans"
        """Whether any cell may bring a new label."""
        self.spellings: dict[str, set[str]] = {}
        """The ways in which each label that is a number has been written."""

        named = list(task.declared.tolist()) if task.declared.is_text else []
        if task.settings["ignore"] is not None:
            named.append(task.settings["ignore"])
        self._named = {self._folded(spelling.literal(label)): label for label in named}
        """The labels that the user has named, by the value of a cell that means each."""
        self._verbatim = {label for label in named if isinstance(label, str)}
        self._named_nulls = set(filter(spelling.is_null, self._verbatim))
        self._extractor = None
        if reading.extract:
            self._extractor = Extractor(reading.extract, reading.ignore_case, self._named_nulls)
        self._cached_label = lru_cache(_CACHED_LABELS, typed=True)(self._label_of)
        self._cached_unwrapped_label = lru_cache(_CACHED_LABELS)(self._unwrapped_label)

    def arguments(self, cells: Mapping[str, Mapping[str, Cells]]) -> dict[str, Any]:
        """Return the arguments of `update`, given each argument's columns by name."""
        arguments = {
            role: self._argument(argument_of(role), columns) for role, columns in cells.items()
        }
        if self._ids and self._task_name == "multilabel":
            arguments["ids"] = True
        return arguments

    def _argument(self, role: str, columns: Mapping[str, Cells]) -> Any:
        first, *others = columns.values()
        if role == "by":
            return {name: _column(role, keys_of(cells)) for name, cells in columns.items()}
        if role == "over":
            return self._slice_columns(columns)
        if role in SCORES and others and self._takes_one_score:
            scored = "prediction" if self._positive is None else "positive label"
            raise InputError(f"y_score= names {len(columns)} columns; name only the {scored}'s")
        if others and role in ("time", "sample_weight", "count", "cluster"):
            raise InputError(f"{role}= takes one column")
        if role == "cluster":
            return _column(role, ids_of(first))
        if role == "time":
            return self._times.read(first)
        is_single_label = self._task_name not in ("multilabel", "spans")
        if others and is_single_label and role not in SCORES:
            return _column(role, self._one_hot(columns))
        if others:
            parts = [(None, _column(role, numbers_of(cells))) for cells in columns.values()]
            return of_columns(role, parts, len(first))
        if role in ("sample_weight", "count"):
            return _column(role, numbers_of(first, may_be_large=True))
        if role in SCORES:
            return _column(role, self._scores(first))
        extractor = self._extractor if role in PREDICTIONS else None
        if is_single_label:
            return _column(role, self._single_labels(first, extractor))
        if self._task_name == "spans":
            return _column(role, _lists(first, lambda rows: rows.items, ordered=True))
        cells = list(map(extractor.all, as_pylist(first))) if extractor else first
        label_sets = _lists(cells, self._set_items, ids=self._ids, named_nulls=self._named_nulls)
        return _column(role, label_sets)

    def _slice_columns(self, columns: Mapping[str, Cells]) -> dict[str, Column]:
        """Return the `over` argument: numbers for the binned columns, and keys for the others."""
        assert self._slices is not None
        by_name = {}
        for name, cells in zip(self._slices.over, columns.values(), strict=True):
            values = _exact_numbers(cells) if name in self._slices.bins else keys_of(cells)
            by_name[name] = _column("over", values)
        return by_name

    def _scores(self, cells: Cells) -> Values:
        """Return one score or a list of scores for each row, as the task needs."""
        if not self._takes_one_score:
            return _lists(cells, lambda rows: mapped(rows.items, spelling.number), ordered=True)
        if not holds_lists(cells):
            return numbers_of(cells)
        # A vector has a score for each of the labels 0 and 1, and a list of one is that score.
        first, second, third = (numbers_of(element(cells, step)) for step in ("0", "1", "2"))
        if _are_empty(second):
            return first
        if self._positive not in (0, 1) or not _are_empty(third):
            raise InputError(
                "y_score= names a column of lists, and one score per row is needed; choose an "
                "element by adding .0 or .1 to the name"
            )
        return second if self._positive else first

    def _single_labels(self, cells: Cells, extractor: Extractor | None) -> Values:
        values = cell_values(cells)
        if isinstance(values, Ragged) and (values.lengths == 1).all():
            values = values.items
        if extractor:
            values = mapped(distinct("", values) if is_numeric(values) else values, extractor.first)
        return self._labels(values, self._one_label)

    def _one_hot(self, columns: Mapping[str, Cells]) -> Values:
        """Return each row's label, from a column of 0 or 1 for each label."""
        if self._declared.fixed and len(self._declared) == len(columns):
            labels = list(self._declared.tolist())
        else:
            labels = [self._cached_label(name) for name in candidate_labels(list(columns))[0]]
        return one_hot(list(map(numbers_of, columns.values())), labels)

    def _labels(self, values: Values, label: Callable[[Any], Any]) -> Values:
        """Return the values with `label` applied, unless they can stay an array of numbers."""
        if is_numeric(values):
            if not self._labels_are_text:
                return values
            values = distinct("", values)
        return mapped(values if isinstance(values, Coded) else as_list(values), label)

    def _one_label(self, cell: Any) -> Any:
        if isinstance(cell, str):
            return self._cached_unwrapped_label(cell)
        return self._unwrapped_label(cell)  # A list cannot be a key of the cache.

    def _unwrapped_label(self, cell: Any) -> Any:
        """Return the label in a cell, which may hold it as a list of one."""
        is_named = isinstance(cell, str) and cell in self._verbatim
        return self._item_label(cell if is_named else single_item(cell))

    def _item_label(self, cell: Any) -> Any:
        return cell if isinstance(cell, list | dict | ValueError) else self._cached_label(cell)

    def _set_items(self, rows: Ragged) -> Values:
        """Return the items as labels, unless the rows are lists of numbers: indicators."""
        are_sets = self._ids or rows.sets is not None
        if are_sets or any(isinstance(item, str) for item in head(rows.items)):
            return self._labels(rows.items, self._item_label)
        return rows.items

    def counted_as(self, label: Label) -> Label:
        """Return the label under which cells are counted if they mean one that the user named."""
        if label in self._verbatim:
            return label
        value = self._folded(spelling.literal(label))
        if value in self._named:
            return cast(Label, self._named[value])
        if type(value) is not int:
            return value if isinstance(value, str) else label
        return str(value) if self._labels_are_text else value

    def _label_of(self, cell: Any) -> Any:
        """Return the label that a cell's value is counted under, or None if it is missing."""
        if isinstance(cell, str) and cell.strip() in self._verbatim:
            return cell.strip()
        value = self._folded(spelling.literal(cell))
        if value in self._named:
            return self._named[value]
        if spelling.is_null(cell) or (
            not self._labels_are_text and spelling.may_mean_missing(cell)
        ):
            return None
        if not (self._labels_are_text and type(value) is int):
            return value
        if self.finds_labels:
            text = self._folded(str(cell).strip())
            written = text if spelling.is_shown_as_written(text) else str(value)
            self.spellings.setdefault(str(value), set()).add(written)
        return str(value)

    def _folded(self, value: Any) -> Any:
        return value.casefold() if self._ignore_case and isinstance(value, str) else value


def _exact_numbers(cells: Cells) -> Values:
    """Return the cells as numbers. A float32 stays one, to reach the edge that it prints as."""
    return cell_values(cells) if getattr(cells, "type", None) == "float32" else numbers_of(cells)


def _has_only_integer_labels(rows: Rows) -> bool:
    """Return whether the types of the columns show that every label of the job is an integer."""
    if not rows.has_final_types:
        return False
    for role in among(rows.roles, LABEL_ROLES):
        name, *others = rows.roles[role]
        cells = rows.columns[name]
        if others or isinstance(cells, list):
            return False
        # The largest unsigned values do not fit a label, and are kept as text.
        if not pa.types.is_integer(cells.type) or cells.type == pa.uint64():
            return False
    return True


def holds_lists(cells: Cells) -> bool:
    """Return whether a column has lists, or starts with text that is a printed list."""
    if has_lists(cells):
        return True
    texts = (cell for cell in as_pylist(cells[:_ROWS_TO_CHECK_FOR_LISTS]) if isinstance(cell, str))
    return any(spelling.unwrapped(text.lstrip()).startswith("[") for text in texts)


def _are_empty(values: Values) -> bool:
    if is_numeric(values):
        return bool(np.isnan(values).all())
    return all(value is None for value in as_list(values))


def _lists(
    cells: Cells,
    convert: Callable[[Ragged], Values],
    ordered: bool = False,
    ids: bool = False,
    named_nulls: Collection[str] = (),
) -> Values:
    """Return a list or a set for each cell, with the items that `convert` makes of theirs.

    A cell that is no collection stays as it is, for the accumulator to refuse. So does a set where
    the items are `ordered`. `named_nulls` are declared labels such as #N/A, which are not missing.
    """
    values = cell_values(cells)
    if isinstance(values, Ragged):
        return Ragged(values.offsets, convert(values))
    if isinstance(values, Coded):  # Each distinct cell is read once.
        unique = distinct("", values)
        lists = _lists(unique.values, convert, ordered, ids, named_nulls)
        if isinstance(lists, Ragged) and set(map(type, as_list(lists.items))) == {str}:
            lists = replace(lists, items=coded("", lists.items))
        return take(lists, unique.codes)

    given = as_list(values)
    items_in_text = lru_cache(None)(spelling.items)
    rows = [
        items_in_text(cell, ids) if isinstance(cell, str) else spelling.items(cell)
        for cell in given
    ]
    if named_nulls:
        rows = [
            {cell} if isinstance(cell, str) and cell.strip() in named_nulls else row
            for row, cell in zip(rows, given, strict=True)
        ]
    # Among rows of indicators, an empty cell or a word is a bad row, and not a set of labels.
    needs_lists = ordered or (not ids and _has_indicators(rows))
    usable = list if needs_lists else list | set
    ragged = as_ragged("", [row if isinstance(row, usable) else [] for row in rows])
    sets = None if ragged.sets is None else np.ones(len(ragged), bool)
    converted = Ragged(ragged.offsets, convert(ragged), sets=sets)
    if all(isinstance(row, usable) for row in rows):
        return converted

    with_bad_rows: list[Any] = []
    for items, row, cell in zip(as_list(converted), rows, given, strict=True):
        if isinstance(row, usable):
            with_bad_rows.append(items if sets is None else set(items))
        elif isinstance(cell, str) and not spelling.is_null(cell):
            with_bad_rows.append(cell)
        elif not needs_lists and (cell is None or isinstance(cell, str)):
            with_bad_rows.append({None})  # This is refused as a missing label.
        else:
            with_bad_rows.append(None)
    return with_bad_rows


def _has_indicators(rows: list[Any]) -> bool:
    return any(type(row) is list and row and not isinstance(row[0], str) for row in rows)


def _column(role: str, values: Values) -> Column:
    """Return the values as an argument of `update`, which has two axes if they are lists."""
    lengths: Any = ()
    if isinstance(values, Ragged):
        lengths = values.lengths
    elif isinstance(values, list) and role in SCORES:
        lengths = [len(row) for row in values if isinstance(row, list)]
    if not len(lengths):
        return of_values(values, (len(values),))
    # The width is the commonest length, so that the odd row takes the blame.
    width = int(np.bincount(lengths).argmax())
    return of_values(values, (len(values), width))
