"""One argument of `update`, left where it is and read a bounded number of rows at a time."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain, filterfalse, pairwise
from math import prod
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs import libraries
from streameval.inputs.arrow import from_arrow
from streameval.inputs.blocks import Block, as_list, is_missing, is_numeric, is_row
from streameval.inputs.libraries import is_a

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Column:
    name: str
    shape: Shape
    """Where rows are lists, the later axes are those of the first row."""
    read: Callable[[int, int], Block]
    array: Any = None
    """The NumPy array or tensor behind it, if there is one."""
    row_axes: int = 1
    headers: Sequence[Any] = ()
    stored_cells: int | None = None
    """Set for sparse matrices."""
    is_python: bool = False

    @property
    def cells(self) -> int:
        return prod(self.shape) if self.stored_cells is None else self.stored_cells

    def check_order(self, expected: Sequence[Any], whose: str) -> None:
        """Columns are taken by position, so the expected names in another order are a mistake."""
        if len(self.headers) != len(expected):
            return
        ours, theirs = (list(map(str, names)) for names in (self.headers, expected))
        if ours != theirs and set(ours) == set(theirs):
            raise InputError(
                f"{self.name} has its columns in the order {brief(ours)}, but {whose} "
                f"{brief(theirs)}; reorder one of them"
            )

    def whole(self) -> Any:
        """All of it as an array or tensor, to be reshaped."""
        if self.array is not None:
            return self.array
        try:
            array = np.array(as_list(self.read(0, self.shape[0])), dtype=object)
            return array.reshape(self.shape)
        except ValueError:
            raise InputError(f"{self.name} has rows of unequal length") from None

    def classes_last(self, class_axis: int) -> Column:
        if class_axis in (-1, len(self.shape) - 1):
            return self
        if class_axis != 1 or len(self.shape) < 2:
            raise InputError(f"class_axis is 1 or -1, for a {self.name} with at least two axes")
        array = self.whole()
        if isinstance(array, np.ndarray):
            return _of_array(self.name, np.moveaxis(array, 1, -1))
        return _of_array(self.name, array.movedim(1, -1))

    def in_rows(self, rows: Shape, *, wide: bool = False, stretch: bool = False) -> Column | None:
        """This column read by the flattened `rows`, or None if its shape does not fit them.

        A `wide` column has one more axis. With `stretch`, axes of length 1 repeat.
        """
        own, width = (self.shape[:-1], self.shape[-1:]) if wide else (self.shape, ())
        if own == rows and len(rows) == 1:
            return self
        if _squeezed(own) == _squeezed(rows):
            array = self.whole().reshape(rows + width)
        elif stretch and _stretches(own, rows):
            array = self.whole()
            array = np.broadcast_to(array, rows) if _is_numpy(array) else array.expand(rows)
        else:
            return None
        return replace(_of_array(self.name, array, len(rows)), headers=self.headers)


def column(name: str, value: Any) -> Column:
    """Wrap anything array-like."""
    if isinstance(value, Column):
        return replace(value, name=name)
    if isinstance(value, np.ndarray):
        if value.dtype == object and value.ndim == 1 and not np.ma.isMaskedArray(value):
            return replace(_of_sequence(name, value, np.ndarray.tolist), is_python=True)
        return _of_array(name, value if np.ma.isMaskedArray(value) else np.asarray(value))
    if isinstance(value, list | tuple | range):
        as_is = _of_sequence(name, value, lambda rows: rows if type(rows) is list else list(rows))
        return replace(as_is, is_python=True)
    if is_a(value, "torch", "Tensor"):
        return _of_tensor(name, value.detach())
    if (columns := libraries.frame_columns(value)) is not None:
        return of_columns(name, columns, len(value))
    if is_a(value, "pandas", "Series", "Index"):
        return column(name, value.to_numpy() if isinstance(value.dtype, np.dtype) else value.array)
    if is_a(getattr(value, "dtype", None), "pandas", "ArrowDtype"):
        return column(name, value.__arrow_array__())
    if is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return _of_sequence(name, value, libraries.from_pandas)
    if is_a(value, "polars", "Series"):
        return _of_sequence(name, value, libraries.from_polars)
    if is_a(value, "pyarrow", "Array", "ChunkedArray"):
        return _of_sequence(name, value, from_arrow)
    if is_a(value, "scipy.sparse", "sparray", "spmatrix"):
        return _of_sparse(name, value) if value.ndim == 2 else column(name, value.toarray())
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        return column(name, _exported(name, value))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        raise InputError(f"{name} is a {type(value).__name__}; pass a list, array or column")
    return _of_array(name, np.array(value, dtype=object))


def of_columns(name: str, columns: Sequence[tuple[Any, Any]], rows: int) -> Column:
    """Named columns side by side, as one matrix."""
    parts = [column(name, values) for _, values in columns]

    def read(start: int, stop: int) -> Block:
        blocks = [part.read(start, stop) for part in parts]
        if len(numbers := [block for block in blocks if is_numeric(block)]) < len(blocks):
            return list(zip(*map(as_list, blocks), strict=True))
        return np.stack(numbers, axis=1) if parts else np.empty((stop - start, 0))

    alone = parts[0].array[:, None] if len(parts) == 1 and parts[0].array is not None else None
    return Column(
        name,
        (rows, len(parts)),
        read,
        alone,
        headers=[header for header, _ in columns if header is not None],
    )


def flat_rows(array: Any, row_axes: int, start: int, stop: int) -> Any:
    """Rows of an array or tensor, as if its first axes were flattened. Copies few others."""
    if row_axes == 1:
        return array[start:stop]
    slab = prod(array.shape[1:row_axes])
    first, last = start // slab, (stop - 1) // slab
    start, stop = start - first * slab, stop - first * slab
    if first == last:
        return flat_rows(array[first], row_axes - 1, start, stop)
    if slab <= stop - start:
        rows = (last + 1 - first) * slab
        return array[first : last + 1].reshape(rows, *array.shape[row_axes:])[start:stop]
    halves = [
        flat_rows(array[first], row_axes - 1, start, slab),
        flat_rows(array[last], row_axes - 1, 0, stop - slab),
    ]
    if _is_numpy(array):
        return (np.ma if np.ma.isMaskedArray(array) else np).concatenate(halves)
    return sys.modules["torch"].cat(halves)


def _of_array(name: str, array: Any, row_axes: int = 1) -> Column:
    convert = libraries.from_numpy if _is_numpy(array) else libraries.from_torch

    def read(start: int, stop: int) -> Block:
        return convert(flat_rows(array, row_axes, start, stop))

    return Column(name, tuple(array.shape), read, array, row_axes)


def _of_tensor(name: str, tensor: Any) -> Column:
    if not libraries.is_dense(tensor):
        raise InputError(f"{name} is a sparse, nested or meta tensor; pass a dense one")
    shared = tensor.is_cpu and not (tensor.is_floating_point() and tensor.element_size() < 4)
    return _of_array(name, tensor.numpy(force=True) if shared else tensor)


def _of_sequence(name: str, values: Any, convert: Callable[[Any], Block]) -> Column:
    def read(start: int, stop: int) -> Block:
        return convert(values[start:stop])

    # A row that will be dropped may be missing or empty, so the shape is that of one that is not.
    starts = [0, *range(1, len(values), 1024), len(values)]
    rows = chain.from_iterable(as_list(read(*span)) for span in pairwise(starts))
    first: Any = None
    for row in filterfalse(is_missing, rows):
        first = row
        if not is_row(row) or len(row):
            break
    shape = [len(values)]
    while is_row(first):
        shape.append(len(first))
        first = next(iter(first), None) if not isinstance(first, Set) and len(shape) < 32 else None
    return Column(name, tuple(shape), read)


def _of_sparse(name: str, matrix: Any) -> Column:
    rows = matrix.tocsr()

    def read(start: int, stop: int) -> Block:
        return libraries.from_csr(name, rows, start, stop)

    # Scores are made dense, a chunk at a time.
    return Column(
        name, rows.shape, read, stored_cells=None if name == "y_score" else len(rows.data)
    )


def _exported(name: str, value: Any) -> Any:
    try:
        return np.asarray(value) if hasattr(value, "__array__") else np.from_dlpack(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InputError(f"{name} cannot be read as an array in main memory: {error}") from error


def _is_numpy(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def _squeezed(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _stretches(shape: Shape, to: Shape) -> bool:
    return not shape or (
        len(shape) == len(to) and all(own in (1, full) for own, full in zip(shape, to, strict=True))
    )
