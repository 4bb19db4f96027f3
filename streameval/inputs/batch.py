"""The arguments of one update, fitted to the same rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from math import prod
from typing import Any, Self, TypeAlias

import numpy as np
from numpy import ndarray

from streameval.errors import InputError, RowError
from streameval.inputs.column_names import Names, match_columns
from streameval.inputs.columns import (
    KERNEL_TYPES,
    Column,
    LazyColumn,
    Shape,
    column,
    flat_rows,
    of_array,
    reordered,
    values_of,
    whole_array,
)
from streameval.inputs.device import on_device
from streameval.inputs.row_order import check_row_order
from streameval.inputs.values import Array, Coded, as_list, as_mask, as_weights, refuse, take
from streameval.inputs.vocabulary import Vocabulary

# A chunk has at most this many rows, and about this many cells in its widest column.
CHUNK_ROWS = 1 << 18
CHUNK_CELLS = 1 << 20

_DEVICE_SPEEDUP = 128
"""How many scores a GPU reduces in the time that the host reads one."""
_MAX_WEIGHT = 1e100

Chunk: TypeAlias = dict[str, Any]
"""The Values of each argument, in a bounded run of a batch's rows. GPU scores stay tensors."""


class Batch:
    """The columns of one update, by the name of their argument. `shape` is that of its rows."""

    # These defaults are on the class, so that a small update does not pay to set them.
    first_argument = "y_true"
    """The argument whose rows the others must match."""
    cells = 0
    """The number of cells in its largest column that is wide or lazy."""
    is_lazy = False
    """Whether some column is converted as it is read."""
    is_serial = False
    """Whether threads would only wait: Python objects need the GIL, and a GPU its stream."""
    lists_ids = False
    """Whether numeric multilabel rows list label ids."""
    key_columns: Sequence[str] = ("by",)
    """The arguments that `by` was split into."""
    key_names: tuple[str, ...] = ()
    """The names that the columns of `by` had in a frame or dict."""
    has_frames = False
    """Whether some argument has named columns."""
    unmatched: Mapping[str, Names] = {}
    """By argument, the names of a frame's columns if they do not name every label."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.rows = prod(shape)
        self.columns: dict[str, Any] = {}

    def add(
        self, name: str, given: Any, stretch: bool = False, wide: bool = False, hint: str = ""
    ) -> None:
        """Add an argument as a column, or raise if it does not have the batch's rows.

        With `stretch`, a scalar or an axis of length 1 repeats. A `wide` column has one more axis,
        for the labels. `hint` ends the message of an error about the shape.
        """
        if type(given) is not ndarray or given.dtype not in KERNEL_TYPES:
            given = column(name, given)
        row_shape = given.shape[:-1] if wide else given.shape
        if row_shape != self.shape or len(row_shape) != 1:
            given = self._fit_to_rows(name, given, row_shape, stretch, hint)
        if type(given) is LazyColumn:
            self.put(name, given)
            return
        self.columns[name] = given
        if wide and given.size > self.cells:
            self.cells = given.size

    def put(self, name: str, given: Column) -> None:
        """Add a column whose rows are known to fit."""
        cells = prod(given.shape)
        if isinstance(given, LazyColumn):
            if given.headers:
                self.has_frames = True
            if given.stored_cells is not None:
                cells = given.stored_cells
            self.is_lazy = True
            if given.is_python or on_device(given.array):
                self.is_serial = True
        self.columns[name] = given
        if cells > self.cells:
            self.cells = cells

    def holding(self, columns: dict[str, Any]) -> Self:
        """Return a batch like this one, with other columns of the same rows."""
        batch = object.__new__(type(self))
        vars(batch).update(vars(self), columns=columns)
        return batch

    def add_per_row(self, sample_weight: Any, mask: Any) -> None:
        """Add the weights and the mask, where they are given."""
        if sample_weight is not None:
            self.add("sample_weight", sample_weight, stretch=True)
        if mask is not None:
            self.add("mask", mask, stretch=True)

    def add_count(self, count: Any, first: Any) -> None:
        """Add how many rows each row stands for. `first` is the argument that they must match."""
        check_row_order(first, self.first_argument, count=count)
        self.add("count", count, stretch=True)

    def match_to_labels(self, arguments: Sequence[str], declared: Vocabulary) -> None:
        """Put the columns of the frames among `arguments` in the order of the labels.

        Where no labels are declared, columns stand for the numbers from 0.
        """
        names = {}
        for argument in arguments:
            headers = getattr(self.columns.get(argument), "headers", None)
            if headers:
                names[argument] = tuple(headers)
        if not names:
            return
        labels = declared.tolist() or range(max(map(len, names.values())))
        orders, self.unmatched = match_columns(names, tuple(labels), declared.accepts_ids)
        for argument, order in orders.items():
            self.columns[argument] = reordered(self.columns[argument], order)

    def count_every_cell(self, name: str) -> None:
        """Size the chunks for all of a column's cells, since a sparse one will be made dense."""
        self.cells = max(self.cells, prod(self.columns[name].shape))

    def leave_on_device(self, name: str, is_copied: bool) -> None:
        """Have scores that are on a GPU read as tensors, so that they can be reduced there.

        Unless all the scores are also copied to the host, chunks can then be much larger.
        """
        given = self.columns[name]
        if (
            isinstance(given, LazyColumn)
            and on_device(given.array)
            and given.array.is_floating_point()
        ):
            read = partial(flat_rows, given.array, len(self.shape))
            self.columns[name] = LazyColumn(given.shape, read)
            if not is_copied:
                self.cells //= _DEVICE_SPEEDUP

    @property
    def chunk_rows(self) -> int:
        """How many rows to read at a time."""
        rows_within_cells = CHUNK_CELLS * self.rows // max(self.cells, 1)
        return max(min(CHUNK_ROWS, rows_within_cells), 1)

    def whole(self) -> Chunk:
        """Return each column's values in all the rows."""
        chunk = self.columns.copy()
        for name, given in self.columns.items():
            if type(given) is LazyColumn:
                chunk[name] = given.read(0, self.rows) if given.values is None else given.values
        return chunk

    def chunk(self, start: int, stop: int) -> Chunk:
        """Return each column's values in the rows from `start` to `stop`."""
        return {
            name: given.read(start, stop) if isinstance(given, LazyColumn) else given[start:stop]
            for name, given in self.columns.items()
        }

    def _fit_to_rows(
        self, name: str, given: Column, row_shape: Shape, stretch: bool, hint: str
    ) -> Column:
        """Return a column whose rows are the batch's, flattened. Raise if its shape cannot be."""
        shape = self.shape
        label_shape = given.shape[len(row_shape) :]
        if not self.rows and given.shape[:1] == (0,):
            return given
        if stretch and not row_shape:
            return _repeated(name, given, self.rows)
        if row_shape == shape or _squeezed(row_shape) == _squeezed(shape):
            if isinstance(given, LazyColumn) and given.is_flat:
                return given
            array = whole_array(name, given)
            if row_shape != shape:
                array = array.reshape(shape + label_shape)
        elif stretch and len(row_shape) == len(shape) and all(map(_stretches, row_shape, shape)):
            array = whole_array(name, given)
            is_tensor = hasattr(array, "expand")
            array = array.expand(shape) if is_tensor else np.broadcast_to(array, shape)
        else:
            raise self._shape_error(name, given.shape, row_shape, stretch, hint)

        fitted = of_array(array, len(shape))
        headers = getattr(given, "headers", ())
        if not headers:
            return fitted
        if isinstance(fitted, LazyColumn):
            return LazyColumn(fitted.shape, fitted.read, headers=headers)
        return LazyColumn(fitted.shape, lambda start, stop: fitted[start:stop], headers=headers)

    def _shape_error(
        self, name: str, given_shape: Shape, row_shape: Shape, stretch: bool, hint: str
    ) -> InputError:
        """Return the error for an argument that does not have the batch's rows."""
        is_wide = len(given_shape) > len(row_shape)
        if stretch and row_shape == self.shape[: len(row_shape)]:
            missing_axes = len(self.shape) - len(row_shape)
            index = ", ".join([":"] * len(row_shape) + ["None"] * missing_axes)
            hint = f", or broadcast along axes of length 1, as in {name}[{index}]"
        elif "pred" in name and len(row_shape) > len(self.shape) and not is_wide:
            hint = "; scores go in y_score="
        if is_wide:
            hint = f", apart from a last axis with a column per label{hint}"
        return InputError(
            f"{name} has shape {given_shape}, but {self.first_argument} has rows of shape "
            f"{self.shape}; they must be the same{hint}"
        )


class Audit:
    """A chunk at which a kernel has stopped, being searched for the cause.

    Rows that do not count are dropped first, since they may hold anything. `rows` has the places
    in the batch of those that are left.
    """

    def __init__(self, batch: Batch, chunk: Chunk, start: int, stop: int) -> None:
        self.batch = batch
        self.chunk = dict(chunk)
        self.rows = np.arange(start, stop)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Make errors name rows of the batch, and not of what is left of the chunk."""
        try:
            yield
        except RowError as error:
            raise error.at(self.rows[error.rows], self.batch.shape) from None

    def keep(self, keep: Array) -> None:
        """Drop the rows where `keep` is False."""
        kept = keep.nonzero()[0]
        if len(kept) < len(keep):
            self.chunk = {name: take(values, kept) for name, values in self.chunk.items()}
            self.rows = self.rows[kept]

    def apply_mask(self) -> None:
        """Drop the rows that the `mask` argument leaves out."""
        if "mask" in self.chunk:
            self.keep(as_mask(self.chunk.pop("mask")))

    def check_weights(self) -> None:
        """Raise for the rows whose weight is negative, missing or too large."""
        if "sample_weight" in self.chunk:
            weights = as_weights(self.chunk["sample_weight"])
            is_valid = (weights >= 0) & (weights < _MAX_WEIGHT)
            problem = "is not a weight: weights must be numbers from 0 up to 1e100"
            refuse("sample_weight", weights, ~is_valid, problem)


def _repeated(name: str, scalar: Column, rows: int) -> Column:
    """Return a column that has one value in every row."""
    value = values_of(of_array(whole_array(name, scalar).reshape(1)))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return LazyColumn((rows,), lambda start, stop: value.repeat(stop - start))
    values = as_list(value)
    return LazyColumn((rows,), lambda start, stop: Coded(np.zeros(stop - start, np.int64), values))


def _squeezed(shape: Shape) -> Shape:
    """Return a shape without its axes of length 1."""
    return tuple(length for length in shape if length != 1)


def _stretches(length: int, target: int) -> bool:
    return length in (1, target)
