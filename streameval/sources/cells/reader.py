"""Turning a file's cells into arguments of `update`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.accumulators.base import Accumulator
from streameval.accumulators.binary import Binary
from streameval.accumulators.handle import Handle
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.spans import Spans
from streameval.inputs.arrow import TEXT_TYPES, from_arrow, without_dictionary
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
from streameval.sources.cells import spelling
from streameval.sources.rows import Cells


class CellReader:
    """Knows how one accumulator wants its labels. Found ones are text: see `relabelling`."""

    def __init__(self, template: Accumulator, scored: bool, ignore_case: bool, ids: bool) -> None:
        handle = Handle(template)
        core, known, ignore = handle.core, handle.declared, handle.settings["ignore"]
        self._core, self._ignore_case, self._ids = core, ignore_case, ids
        self._one_score = isinstance(core, Binary) or handle.settings.get("scores") == "confidence"
        self._as_text = known.is_text or not (len(known) or (scored and not self._one_score))
        named = [*(known.tolist() if known.is_text else []), *([] if ignore is None else [ignore])]
        self._named = {self._folded(spelling.scalar(each)): each for each in named}
        self._verbatim = {each for each in named if isinstance(each, str)}
        self._label = lru_cache(1 << 16)(self._label_of)

    def arguments(self, cells: Mapping[str, Mapping[str, Cells]]) -> dict[str, Any]:
        """From each argument's columns, by name."""
        options = {"ids": True} if self._ids and isinstance(self._core, Multilabel) else {}
        return {role: self._argument(role, columns) for role, columns in cells.items()} | options

    def _argument(self, role: str, columns: Mapping[str, Cells]) -> Any:
        first, *others = columns.values()
        if role == "by":
            return {
                name: _column(role, _mapped(_values(each), _key)) for name, each in columns.items()
            }
        if role == "time":
            return _column(role, _times(first))
        if others:
            parts = [(None, _column(role, _numbers(each))) for each in columns.values()]
            return of_columns(role, parts, len(first))
        if role == "sample_weight" or (
            role == "y_score" and self._one_score and not _has_lists(first)
        ):
            return _column(role, _numbers(first, may_be_large=role == "sample_weight"))
        if role == "y_score":
            return _column(
                role, _lists(first, lambda rows: _mapped(rows.items, spelling.number), ordered=True)
            )
        if isinstance(self._core, Spans):
            return _column(role, _lists(first, lambda rows: rows.items, ordered=True))
        if isinstance(self._core, Multilabel):
            return _column(role, _lists(first, self._items, ids=self._ids))
        return _column(role, self._labels(_values(first)))

    def _labels(self, values: Values) -> Values:
        if is_numeric(values):
            if not self._as_text:
                return values
            values = distinct("", values)
        if isinstance(values, Coded):
            return _mapped(values, self._label)
        return [
            each if isinstance(each, list | dict) else self._label(each) for each in as_list(values)
        ]

    def _items(self, rows: Ragged) -> Values:
        """Labels, unless the rows are lists of numbers, which are indicators."""
        are_sets = self._ids or rows.sets is not None
        if are_sets or any(isinstance(item, str) for item in head(rows.items)):
            return self._labels(rows.items)
        return rows.items

    def _label_of(self, cell: Any) -> Any:
        if isinstance(cell, str) and cell.strip() in self._verbatim:
            return cell.strip()
        value = self._folded(spelling.scalar(cell))
        if value in self._named:
            return self._named[value]
        return str(value) if self._as_text and type(value) is int else value

    def _folded(self, value: Any) -> Any:
        return value.casefold() if self._ignore_case and isinstance(value, str) else value


def _values(cells: Cells) -> Values:
    return cells if isinstance(cells, list) else from_arrow(cells)


def _mapped(values: Values, convert: Callable[[Any], Any]) -> Values:
    if isinstance(values, Coded):
        return Coded(values.codes, list(map(convert, values.values)))
    return (
        values
        if isinstance(values, np.ndarray) and values.dtype != object
        else [convert(value) for value in as_list(values)]
    )


def _numbers(cells: Cells, may_be_large: bool = False) -> Values:
    if not isinstance(cells, list):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return _values(cells.cast(pa.float64()))
    return _mapped(_values(cells), lambda value: spelling.number(value, may_be_large))


def _key(cell: Any) -> Any:
    value = spelling.scalar(cell)
    # As text, 1.10 and 1.1 are different versions.
    return cell.strip() if isinstance(cell, str) and isinstance(value, float) else value


def _times(cells: Cells) -> Values:
    if not isinstance(cells, list) and (cells := without_dictionary(cells)).type in TEXT_TYPES:
        for kind in (pa.int64(), pa.float64(), pa.timestamp("us", "UTC"), pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                cells[:1].cast(kind)  # Failing on a whole column is slow.
                return _values(cells.cast(kind))
    return _mapped(_values(cells), spelling.number)


def _has_lists(cells: Cells) -> bool:
    return not isinstance(cells, list) and pa.types.is_nested(cells.type)


def _lists(
    cells: Cells, convert: Callable[[Ragged], Values], ordered: bool = False, ids: bool = False
) -> Values:
    """A row that is no list stays as it is, for the accumulator to refuse."""
    values = _values(cells)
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
    usable = list if ordered else list | set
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


def _column(name: str, values: Values) -> Column:
    shape: tuple[int, ...] = (len(values),)
    if isinstance(values, Ragged) or (isinstance(values, list) and name == "y_score"):
        lengths = (
            values.lengths
            if isinstance(values, Ragged)
            else [len(r) for r in values if isinstance(r, list)]
        )
        if len(lengths):  # The commonest, so that the odd row takes the blame.
            shape += (int(np.bincount(lengths).argmax()),)
    return of_values(values, shape)
