"""The arguments of one update, fitted to the same rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from streameval.errors import InputError, RowError
from streameval.inputs.column_names import Names, match_columns
from streameval.inputs.columns import (
    READY,
    Column,
    Lazy,
    Shape,
    column,
    flat_rows,
    of_array,
    reordered,
    values_of,
    whole,
)
from streameval.inputs.device import on_device
from streameval.inputs.values import Array, Coded, as_list, as_mask, as_weights, refuse, take
from streameval.inputs.vocabulary import Vocabulary

CHUNK_ROWS = 1 << 18
CHUNK_CELLS = 1 << 20

_DEVICE_CELLS = 128
"""The scores that a GPU reduces in the time that we read one."""

Chunk: TypeAlias = dict[str, Any]
"""The Values of each argument, in a bounded run of a batch's rows. GPU scores stay tensors."""


class Batch:
    cells = 0
    """Of its largest column."""
    is_lazy = False
    is_serial = False
    """Whether threads would only wait: Python objects need the GIL, and a GPU its stream."""
    lists_ids = False
    """Whether numeric multilabel rows list label ids."""
    key_columns: Sequence[str] = ("by",)
    """The arguments that `by` was split into."""
    key_names: tuple[str, ...] = ()
    """The names that those had in a frame or dict."""
    has_frames = False
    """Whether some argument has named columns."""
    unmatched: Mapping[str, Names] = {}
    """By argument, the names of a frame's columns if they do not name every label."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.rows = shape, prod(shape)
        self.columns: dict[str, Any] = {}

    def add(
        self, name: str, given: Any, stretch: bool = False, wide: bool = False, hint: str = ""
    ) -> None:
        """With `stretch`, axes of length 1 repeat. A `wide` column has one more axis."""
        if type(given) is not ndarray or given.dtype not in READY:
            given = column(name, given)
        own = given.shape[:-1] if wide else given.shape
        if own != self.shape or len(own) != 1:
            given = self._fitted(name, given, own, stretch, hint)
        if wide or type(given) is Lazy:
            self.put(name, given)
        else:
            self.columns[name] = given

    def put(self, name: str, given: Column) -> None:
        """Add a column whose rows are known to fit."""
        cells = prod(given.shape)
        if isinstance(given, Lazy):
            if given.headers:
                self.has_frames = True
            cells = cells if given.stored_cells is None else given.stored_cells
            self.is_lazy = True
            self.is_serial |= given.is_python or on_device(given.array)
        self.columns[name], self.cells = given, max(self.cells, cells)

    def add_per_row(self, sample_weight: Any, mask: Any) -> None:
        if sample_weight is not None:
            self.add("sample_weight", sample_weight, True)
        if mask is not None:
            self.add("mask", mask, True)

    def match_to_labels(self, arguments: Sequence[str], declared: Vocabulary) -> None:
        """Put the columns of the frames among `arguments` in the order of the labels.

        Where no labels are declared, columns stand for the numbers from 0.
        """
        names = {}
        for argument in arguments:
            if headers := getattr(self.columns.get(argument), "headers", None):
                names[argument] = tuple(headers)
        if not names:
            return
        labels = declared.tolist() or range(max(map(len, names.values())))
        orders, self.unmatched = match_columns(names, tuple(labels), declared.accepts_ids)
        for argument, order in orders.items():
            self.columns[argument] = reordered(self.columns[argument], order)

    def leave_on_device(self, name: str, is_copied: bool) -> None:
        """Scores on a GPU are read as tensors, so that they can be reduced there."""
        given, axes = self.columns[name], len(self.shape)
        if isinstance(given, Lazy) and on_device(given.array) and given.array.is_floating_point():
            tensor = given.array
            self.columns[name] = Lazy(given.shape, lambda *span: flat_rows(tensor, axes, *span))
            self.cells //= 1 if is_copied else _DEVICE_CELLS

    @property
    def chunk_rows(self) -> int:
        return max(min(CHUNK_ROWS, CHUNK_CELLS * self.rows // max(self.cells, 1)), 1)

    def chunk(self, start: int, stop: int) -> Chunk:
        return {
            name: given.read(start, stop) if isinstance(given, Lazy) else given[start:stop]
            for name, given in self.columns.items()
        }

    def _fitted(self, name: str, given: Column, own: Shape, stretch: bool, hint: str) -> Column:
        rows, width = self.shape, given.shape[len(own) :]
        if not self.rows and given.shape[:1] == (0,):
            return given
        if stretch and not own:
            return _repeated(name, given, self.rows)
        if own == rows or _squeezed(own) == _squeezed(rows):
            if isinstance(given, Lazy) and given.is_flat:
                return given
            array = whole(name, given)
            array = array if own == rows else array.reshape(rows + width)
        elif stretch and len(own) == len(rows) and all(map(_stretches, own, rows)):
            array = whole(name, given)
            array = array.expand(rows) if hasattr(array, "expand") else np.broadcast_to(array, rows)
        else:
            if stretch and own == rows[: len(own)]:
                hint = f", or repeat along axes of length 1: {name}[:{', :' * (len(own) - 1)}"
                hint += f"{', None' * (len(rows) - len(own))}]"
            elif "pred" in name and len(own) > len(rows) and not width:
                hint = "; scores go in y_score="
            raise InputError(
                f"{name} has shape {given.shape}, but y_true has rows of shape {rows}; "
                f"they must be the same{', and then a column per label' * len(width)}{hint}"
            )
        fitted = of_array(array, len(rows))
        if headers := getattr(given, "headers", ()):
            read = fitted.read if isinstance(fitted, Lazy) else lambda *span: fitted[slice(*span)]
            return Lazy(fitted.shape, read, headers=headers)
        return fitted


class Audit:
    """A chunk that a kernel stopped at. Rows that are left out go first: they may hold anything."""

    def __init__(self, batch: Batch, chunk: Chunk, start: int, stop: int) -> None:
        self.batch, self.chunk, self.rows = batch, dict(chunk), np.arange(start, stop)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Makes errors name rows of the batch, not of what is left of the chunk."""
        try:
            yield
        except RowError as error:
            raise error.at(self.rows[error.rows], self.batch.shape) from None

    def keep(self, keep: Array) -> None:
        if len(kept := keep.nonzero()[0]) < len(keep):
            chunk = {name: take(values, kept) for name, values in self.chunk.items()}
            self.chunk, self.rows = chunk, self.rows[kept]

    def apply_mask(self) -> None:
        if "mask" in self.chunk:
            self.keep(as_mask(self.chunk.pop("mask")))

    def check_weights(self) -> None:
        if "sample_weight" in self.chunk:
            weights = as_weights(self.chunk["sample_weight"])
            wrong = ~((weights >= 0) & (weights < 1e100))
            refuse("sample_weight", weights, wrong, "is not a weight: they run from 0 up to 1e100")


def _repeated(name: str, given: Column, rows: int) -> Column:
    """One value for every row."""
    value = values_of(of_array(whole(name, given).reshape(1)))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return Lazy((rows,), lambda start, stop: value.repeat(stop - start))
    values = as_list(value)
    return Lazy((rows,), lambda start, stop: Coded(np.zeros(stop - start, np.int64), values))


def _squeezed(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _stretches(length: int, to: int) -> bool:
    return length in (1, to)
