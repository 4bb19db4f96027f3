"""Reading multilabel rows, which come as indicator matrices or as sets of labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streameval.errors import InputError, RowError, brief
from streameval.inputs.batch import Chunk, refuse
from streameval.inputs.blocks import (
    Array,
    Ragged,
    as_matrix,
    as_ragged,
    head,
    is_numeric,
    offsets_of,
)
from streameval.inputs.labels import Ignore, coded, encode, ignored_rows
from streameval.inputs.vocabulary import Vocabulary

IGNORED = 2
"""Stands in an indicator matrix for an ignored cell."""

_NOT_AN_INDICATOR = "is not 0 or 1; scores go in y_score=, and lists of label ids need ids=True"


@dataclass(frozen=True)
class Sets:
    """Row i holds the label ids `ids[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    ids: Array
    ignored: Array
    """Flags the items that stand for an ignored cell, or is empty."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def per_item(self, per_row: Array) -> Array:
        return np.repeat(per_row, np.diff(self.offsets))

    def as_indicators(self, width: int) -> Array:
        matrix = np.zeros((len(self), width), np.uint8)
        cells = np.where(self.ignored, IGNORED, 1) if len(self.ignored) else 1
        matrix[self.per_item(np.arange(len(self))), self.ids] = cells
        return matrix


_NONE_IGNORED = np.zeros(0, bool)


def read_rows(
    chunk: Chunk, known: Vocabulary, ignore: Ignore
) -> tuple[Vocabulary, list[Array | Sets]]:
    """The labels, then the truth and any predictions. Drops rows whose cells are all ignored."""
    truth = _read(chunk, "y_true", ignore)
    if ignore is not None and (blank := _all_ignored(chunk, truth)).any():
        chunk.keep(~blank)
        truth = _read(chunk, "y_true", ignore)
    sides = {"y_true": truth}
    if "y_pred" in chunk:
        sides["y_pred"] = _read(chunk, "y_pred", ignore)
    named = {name: rows for name, rows in sides.items() if isinstance(rows, Ragged)}
    for name in ("y_true", "y_pred", "y_score"):
        if name in chunk and name not in named:
            known = known.of_columns(chunk.batch.columns[name])
    if named:
        if known.fixed and ignore is not None and known.find([ignore])[0] >= 0:
            raise InputError(f"ignore={brief(ignore)} is one of the labels, so it cannot pad a set")
        known, sets = _encoded(named, known)
        sides |= sets
    return known, [rows for rows in sides.values() if not isinstance(rows, Ragged)]


def _read(chunk: Chunk, name: str, ignore: Ignore) -> Array | Sets | Ragged:
    """Indicators as a matrix, or as Sets if sparse. Label sets stay Ragged."""
    block = chunk.read(name)
    width = chunk.batch.columns[name].shape[-1]
    if chunk.batch.lists_ids or not (is_numeric(block) and block.ndim == 2):
        block = as_ragged(name, block)
        if block.cells is not None:
            return _sparse(name, block, block.cells, ignore)
        if chunk.batch.lists_ids or _holds_text(block):
            return _without(name, block, ignore)
        if block.sets is not None:
            if len(lists := np.flatnonzero(~block.sets & (block.lengths > 0))):
                raise RowError(
                    name,
                    lists,
                    "lists numbers where other rows are sets; if they are labels, pass ids=True",
                )
            return _without(name, block, ignore)
    hint = "; lists of label ids need ids=True"
    return _indicators(name, as_matrix(name, block, width, hint), ignore)


def _indicators(name: str, cells: Array, ignore: Ignore) -> Array:
    if ignore in (0, 1):
        raise InputError(f"ignore={ignore} cannot mark indicator cells, which are 0 or 1")
    if cells.dtype == bool:
        cells = cells.view(np.uint8)
    if cells.dtype.kind in "iu" and cells.view(f"u{cells.itemsize}").max(initial=0) <= 1:
        return cells.astype(np.uint8, copy=False)
    true, ignored = cells == 1, ignored_rows(name, cells, ignore)
    refuse(name, cells, ~(true | ignored | (cells == 0)), _NOT_AN_INDICATOR)
    return true.view(np.uint8) + ignored.view(np.uint8) * np.uint8(IGNORED)


def _sparse(name: str, rows: Ragged, cells: Array, ignore: Ignore) -> Sets:
    if (cells == 1).all() and ignore not in (0, 1):
        return Sets(rows.offsets, np.asarray(rows.items), _NONE_IGNORED)
    with rows.locating_errors():
        cells = _indicators(name, cells, ignore)
    keep = cells != 0 if name == "y_true" else cells == 1
    ids = np.asarray(rows.items)[keep]
    return Sets(offsets_of(keep)[rows.offsets], ids, cells[keep] == IGNORED)


def _without(name: str, rows: Ragged, padding: Ignore) -> Ragged:
    if padding is None:
        return rows
    with rows.locating_errors():
        items = coded(name, rows.items)
    return Ragged(rows.offsets, items).keep_items(~ignored_rows(name, items, padding))


def _holds_text(rows: Ragged) -> bool:
    """Rows with nothing in them count too, since they can only be empty sets."""
    first = head(rows.items)
    return not first or any(isinstance(item, str | bytes) for item in first)


def _all_ignored(chunk: Chunk, truth: Array | Sets | Ragged) -> Array:
    if isinstance(truth, np.ndarray):
        return np.asarray((truth == IGNORED).all(axis=1))
    if isinstance(truth, Sets) and len(truth.ignored):
        ignored = np.diff(offsets_of(truth.ignored)[truth.offsets])
        return np.asarray(ignored == chunk.batch.columns["y_true"].shape[-1])
    return np.zeros(len(truth), bool)


def _encoded(named: dict[str, Ragged], known: Vocabulary) -> tuple[Vocabulary, dict[str, Sets]]:
    try:
        labels, ids = encode({name: rows.items for name, rows in named.items()}, known)
    except RowError as error:
        raise error.at(named[error.argument].row_of(error.rows)) from None
    pairs = zip(named.items(), ids, strict=True)
    return labels, {name: Sets(rows.offsets, each, _NONE_IGNORED) for (name, rows), each in pairs}
