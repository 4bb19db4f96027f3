"""An argument of `update`, in whatever container, as a column whose rows can be read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, TypeAlias, cast

import numpy as np
from numpy import ndarray

from streameval.errors import InputError
from streameval.inputs import libraries
from streameval.inputs.arrow import from_arrow
from streameval.inputs.device import Reduced
from streameval.inputs.values import (
    Array,
    Coded,
    Ragged,
    Values,
    as_integers,
    as_list,
    as_matrix,
    is_missing,
    is_numeric,
    is_row,
    items_of_even_rows,
    numbers_in,
    python_scalar,
    sliced,
)

Shape: TypeAlias = tuple[int, ...]

SCALARS = frozenset(
    [str, int, float, bool, np.str_, np.int64, np.int32, np.float64, np.float32, np.bool_]
)
"""The usual types of a single label or number."""
KERNEL_TYPES = frozenset(map(np.dtype, [bool, *"bBhHiIlLqQfd"]))
"""The dtypes that kernels take as they are: booleans, integers, float32 and float64."""

_FEW_ROWS = 1 << 12
"""A column with at most this many rows is converted at once, and a longer one lazily."""
_FEW_CELLS = 1 << 18
"""A 16-bit tensor with at most this many cells is widened at once."""
_MAX_AXES = 31
"""Nested lists are not followed deeper than this, as a list may hold itself."""


@dataclass(slots=True)
class LazyColumn:
    """A column that has to be converted. It is left where it is, and read a few rows at a time."""

    shape: Shape
    """Where rows are lists, the later axes are those of the first row."""
    read: Callable[[int, int], Values]
    """Returns the values of the rows from a start to a stop."""
    array: Any = None
    """The NumPy array or tensor behind it, if there is one."""
    headers: Sequence[Any] = ()
    """The names of a frame's columns."""
    stored_cells: int | None = None
    """How many cells it holds, if that is fewer than its shape says."""
    is_python: bool = False
    """Whether it holds Python objects, so that reading it needs the GIL."""
    is_flat: bool = False
    """Whether `read` already takes all axes but the last as one."""
    values: Values | None = None
    """All of its rows, if they need no more converting."""
    list_length: int | None = None
    """For top-k lists, how many entries each was cut to."""


Column: TypeAlias = Array | LazyColumn


# Making columns.


def column(name: str, value: Any) -> Column:
    """Return the argument `name` as a column, whatever its container."""
    container = type(value)
    if container is LazyColumn or (container is ndarray and value.dtype in KERNEL_TYPES):
        return value
    reader = _READERS.get(container) or _reader_for(value)
    return reader(name, value)


def of_values(values: Values, shape: Shape) -> Column:
    """Return a column of values that have been converted already."""
    if isinstance(values, np.ndarray) and is_numeric(values):
        return values
    return LazyColumn(shape, partial(_read_values, values), is_python=True, values=values)


def of_array(array: Any, row_axes: int = 1) -> Column:
    """Return a column of an array or tensor, whose first `row_axes` axes are read as one."""
    if type(array) is np.ndarray and array.dtype in KERNEL_TYPES:
        if row_axes == 1:
            return array
        if array.flags.c_contiguous:  # Otherwise reshaping would copy all of it.
            return array.reshape(prod(array.shape[:row_axes]), *array.shape[row_axes:])
    convert = libraries.from_numpy if isinstance(array, np.ndarray) else libraries.from_torch

    def read(start: int, stop: int) -> Values:
        return convert(flat_rows(array, row_axes, start, stop))

    return LazyColumn(tuple(array.shape), read, array)


def of_columns(name: str, columns: Sequence[tuple[Any, Any]], rows: int) -> LazyColumn:
    """Return one matrix of columns side by side. Each is given with its header, or with None."""
    parts = [column(name, values) for _, values in columns]
    has_lazy_part = LazyColumn in map(type, parts)

    def read(start: int, stop: int) -> Values:
        slices = [
            part.read(start, stop) if isinstance(part, LazyColumn) else part[start:stop]
            for part in parts
        ]
        if has_lazy_part and not all(map(is_numeric, slices)):
            return list(zip(*map(as_list, slices), strict=True))
        return np.array(slices).reshape(len(slices), stop - start).T

    array = None
    if len(parts) == 1 and isinstance(parts[0], np.ndarray):
        array = parts[0][:, None]
    headers = [header for header, _ in columns if header is not None]
    return LazyColumn((rows, len(parts)), read, array, headers)


# Reading and reshaping columns.


def values_of(given: Column) -> Values:
    """Return the values in all the rows of a column."""
    return given.read(0, given.shape[0]) if isinstance(given, LazyColumn) else given


def reordered(frame: LazyColumn, order: Sequence[int]) -> LazyColumn:
    """Return a frame's columns in another order."""

    def read(start: int, stop: int) -> Values:
        rows = frame.read(start, stop)
        if isinstance(rows, np.ndarray):
            return rows.take(order, axis=1)
        return [[row[place] for place in order] for row in as_list(rows)]

    return LazyColumn(frame.shape, read, is_python=frame.is_python)


def whole_array(name: str, given: Column) -> Any:
    """Return all of a column as one array or tensor, which can be reshaped."""
    if not isinstance(given, LazyColumn):
        return given
    if given.array is not None:
        return given.array
    items = values_of(given)
    if isinstance(items, np.ndarray) and items.shape == given.shape:
        return items
    if isinstance(items, Ragged) and items.cells is not None:
        _check_every_score_is_stored(name, len(items.cells), given.shape)
        return as_matrix(name, items, given.shape[1])

    for length in given.shape[1:]:  # Each pass removes one level of nested lists.
        inner_items = items_of_even_rows(items, length)
        if inner_items is None:
            raise InputError(f"{name} has rows of unequal length")
        items = inner_items
    if is_numeric(items):
        return items.reshape(given.shape)
    cells = as_list(items)
    are_floats = bool(cells) and type(cells[0]) is float
    array = numbers_in(cells) if are_floats else as_integers(cells)
    if array is None:
        array = np.fromiter(cells, object, len(cells))
    return array.reshape(given.shape)


def classes_last(name: str, given: Column, class_axis: int) -> Column:
    """Return a column with its axis of classes moved to the end."""
    axes = len(given.shape)
    if class_axis in (-1, axes - 1):
        return given
    if class_axis != 1 or axes < 2:
        raise InputError(f"class_axis must be 1 or -1, and {name} must have at least two axes")
    array = whole_array(name, given)
    order = (0, *range(2, axes), 1)
    moved = array.transpose(order) if isinstance(array, np.ndarray) else array.permute(order)
    return of_array(moved)


def is_one_hot(name: str, value: Any, axis: int) -> bool:
    """Return whether an axis of an array or tensor holds one-hot vectors.

    A vector may also have no 1, as an unlabelled pixel does, but most must have one.
    """
    array = whole_array(name, column(name, value))
    if array.ndim < 2 or array.shape[axis] < 2 or 0 in array.shape:
        return False
    if isinstance(array, np.ndarray) and array.dtype.kind not in "biuf":
        return False
    if array.max() != 1:
        return False
    ones = (array == 1).sum(axis)
    return bool(ones.max() == 1 and 2 * ones.sum() > prod(ones.shape))


def flat_rows(array: Any, row_axes: int, start: int, stop: int) -> Any:
    """Return some rows of an array or tensor, as if its first `row_axes` axes were flattened.

    Flattening all of it first might copy all of it. This copies few rows but those that it returns.
    """
    if row_axes == 1:
        return array if stop - start == array.shape[0] else array[start:stop]
    # A slab is the rows that share a place along the first axis, such as one image's pixels.
    slab_rows = prod(array.shape[1:row_axes])
    first = start // slab_rows
    last = (stop - 1) // slab_rows
    start -= first * slab_rows
    stop -= first * slab_rows
    if first == last:
        return flat_rows(array[first], row_axes - 1, start, stop)
    if slab_rows <= stop - start:  # The slabs are small, so whole ones are flattened.
        rows = (last + 1 - first) * slab_rows
        slabs = flat_rows(array, 1, first, last + 1).reshape(rows, *array.shape[row_axes:])
        return flat_rows(slabs, 1, start, stop)
    halves = [
        flat_rows(array[first], row_axes - 1, start, slab_rows),
        flat_rows(array[last], row_axes - 1, 0, stop - slab_rows),
    ]
    if not isinstance(array, np.ndarray):
        return sys.modules["torch"].cat(halves)
    module: Any = np.ma if np.ma.isMaskedArray(array) else np
    return module.concatenate(halves)


def _read_values(values: Values, start: int, stop: int) -> Values:
    return values if stop - start == len(values) else sliced(values, start, stop)


def _read_converted(rows: Any, convert: Callable[[Any], Values], start: int, stop: int) -> Values:
    return convert(rows if stop - start == len(rows) else rows[start:stop])


# A reader for each kind of container. Each takes the argument's name and value.


def _of_numpy(name: str, array: Array) -> Column:
    if np.ma.isMaskedArray(array):
        return of_array(array)
    if array.dtype == object and array.ndim == 1:
        return _of_python(name, array)
    return of_array(np.asarray(array))


def _of_python(name: str, rows: Any) -> Column:
    """Return a column of a list, tuple, range or vector of Python objects."""
    size = len(rows)
    if not 0 < size <= _FEW_ROWS:
        read = partial(_read_converted, rows, _as_list)
        return LazyColumn((size, *_shape_of_a_row(rows)), read, is_python=True)
    if type(rows) is not list:
        rows = _as_list(rows)
    if type(rows[0]) is str:
        return of_values(rows, (size,))
    numbers = numbers_in(rows)
    return of_values(rows, (size, *_shape_of_a_row(rows))) if numbers is None else numbers


def _as_list(rows: Any) -> list[Any]:
    if type(rows) is list:
        return rows
    return np.ndarray.tolist(rows) if isinstance(rows, np.ndarray) else list(rows)


def _shape_of_a_row(rows: Iterable[Any]) -> Shape:
    """Return the shape of the first row that is neither missing nor empty.

    Those say nothing, since a row that will be dropped may hold anything.
    """
    shape: Shape = ()
    for row in rows:
        if type(row) in SCALARS and row == row:  # NaN is not equal to itself.
            return ()
        if is_missing(row):
            continue
        shape = ()
        while is_row(row) and len(shape) < _MAX_AXES:
            shape += (len(row),)
            is_set = type(row) is not list and isinstance(row, Set)
            row = None if is_set else next(iter(row), None)
        if shape != (0,):
            break
    return shape


def _of_series(convert: Callable[[Any], Values], name: str, series: Any) -> Column:
    """Return a column of another library's, given the function that converts a slice of that."""
    size = len(series)
    rows = convert(series if size <= _FEW_ROWS else series[:_FEW_ROWS])
    if size <= _FEW_ROWS:
        if type(rows) is np.ndarray and rows.dtype in KERNEL_TYPES:
            return rows
        if type(rows) is Coded:
            return of_values(rows, (size,))
    read = partial(_read_converted, series, convert)

    # The first rows nearly always show the shape of a row. If they are missing or empty, read on.
    row_shape: Shape = ()
    for start in range(0, max(size, 1), _FEW_ROWS):
        if start:
            rows = read(start, min(start + _FEW_ROWS, size))
        if isinstance(rows, Coded) or (isinstance(rows, np.ndarray) and rows.dtype != object):
            row_shape = getattr(rows, "shape", ())[1:]
            break
        if isinstance(rows, Ragged):
            first_filled = int(np.append(rows.lengths > 0, False).argmax())
            bounds = rows.offsets[first_filled : first_filled + 2]
            items = sliced(rows.items, *bounds) if len(rows) else []
            first_item = as_list(sliced(items, 0, min(len(items), 1)))
            row_shape = (len(items), *_shape_of_a_row(first_item))
            is_shape_known = row_shape != (0,)
        else:
            row_shape = _shape_of_a_row(rows) or row_shape
            is_shape_known = row_shape != (0,) if row_shape else not all(map(is_missing, rows))
        if is_shape_known:
            break
    shape = (size, *row_shape)
    return of_values(rows, shape) if len(rows) == size else LazyColumn(shape, read)


def _of_tensor(name: str, tensor: Any) -> Column:
    is_16_bit = tensor.itemsize == 2
    # Widening copies, so a large tensor that needs it is left to be read in parts.
    if tensor.is_cpu and not (is_16_bit and tensor.numel() > _FEW_CELLS):
        try:
            if is_16_bit and tensor.is_floating_point():
                tensor = tensor.detach().float()
            array = tensor.numpy(force=True)  # This detaches it, and copies nothing.
        except (TypeError, RuntimeError):  # NumPy lacks its type or layout.
            pass
        else:
            return array if array.dtype in KERNEL_TYPES else column(name, array)
    if not libraries.is_dense(tensor):
        raise InputError(f"{name} is a sparse, nested or meta tensor; pass a dense one")
    return of_array(tensor.detach() if tensor.requires_grad else tensor)


def _of_jax_tracer(name: str, tracer: Any) -> Column:
    raise InputError(
        f"{name} is being traced by JAX, as inside jit, grad or vmap, so it has no values yet; "
        "return it from the traced function, and call update outside"
    )


def _of_pandas_series(name: str, series: Any) -> Column:
    # pandas takes longer to make a public view of this array than a kernel does to count it.
    array = getattr(series, "_values", None)
    if type(array) is not np.ndarray:
        array = series.values if isinstance(series.dtype, np.dtype) else series.array
    return column(name, array)


def _of_pandas_arrow_array(name: str, array: Any) -> Column:
    return column(name, array.__arrow_array__())


def _of_frame(name: str, frame: Any) -> Column:
    return of_columns(name, libraries.frame_columns(frame) or [], len(frame))


def _of_pandas_frame(name: str, frame: Any) -> Column:
    if len(frame) > _FEW_ROWS:
        return _of_frame(name, frame)
    # Taking its columns one by one is slow, so a small frame of numbers is taken whole.
    cells = frame.to_numpy()
    if not is_numeric(cells):
        return _of_frame(name, frame)
    matrix = libraries.from_numpy(cells)
    headers = frame.columns.tolist()
    return LazyColumn(matrix.shape, lambda start, stop: matrix[start:stop], matrix, headers)


def _of_sparse(name: str, matrix: Any) -> Column:
    if matrix.ndim != 2:
        _check_every_score_is_stored(name, matrix.nnz, matrix.shape)
        return column(name, matrix.toarray())
    rows = matrix.tocsr()
    read = partial(libraries.from_csr, name, rows)
    return LazyColumn(rows.shape, read, stored_cells=len(rows.data))


def _check_every_score_is_stored(name: str, stored: int, shape: Shape) -> None:
    """Raise if sparse scores that are about to be made dense have absent entries.

    Only a matrix with a row for each example and a column for each label may leave scores out.
    """
    if name == "y_score" and stored < prod(shape):
        raise InputError(
            f"{name} is sparse with shape {shape}, and an absent entry has no score; if those "
            "are scores of 0, pass its toarray()"
        )


def _of_reduced(name: str, given: Reduced) -> Column:
    flat = Reduced(given.facts.reshape(-1, given.facts.shape[-1]), given.width)
    shape = (*given.facts.shape[:-1], given.width)

    def read(start: int, stop: int) -> Values:
        return cast(Values, flat[start:stop])

    return LazyColumn(shape, read, stored_cells=len(flat), is_flat=True)


def _of_other(name: str, value: Any) -> Column:
    """Return a column of a scalar, or of anything that NumPy can make an array of."""
    if type(value) in SCALARS:
        value = python_scalar(value)
        needs_object = type(value) is str or (type(value) is int and abs(value) >= 2**63)
        return of_array(np.array(value, object if needs_object else None))
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        try:
            array = np.asarray(value) if hasattr(value, "__array__") else np.from_dlpack(value)
        except (TypeError, ValueError, RuntimeError, BufferError) as error:
            raise InputError(
                f"{name} cannot be read as an array in main memory: {error}"
            ) from error
        return column(name, array)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        raise InputError(f"{name} is a {type(value).__name__}; pass a list, array or column")
    return of_array(np.array(value, dtype=object))


_Reader: TypeAlias = Callable[[str, Any], Column]

_CONTAINERS: list[tuple[str, list[str], _Reader]] = [
    ("numpy", ["ndarray"], _of_numpy),
    ("builtins", ["list", "tuple", "range"], _of_python),
    ("torch", ["Tensor"], _of_tensor),
    ("jax.core", ["Tracer"], _of_jax_tracer),
    ("pandas", ["DataFrame"], _of_pandas_frame),
    ("pandas", ["Series", "Index"], _of_pandas_series),
    ("pandas.arrays", ["ArrowExtensionArray"], _of_pandas_arrow_array),
    ("pandas.api.extensions", ["ExtensionArray"], partial(_of_series, libraries.from_pandas)),
    ("polars", ["DataFrame"], _of_frame),
    ("polars", ["Series"], partial(_of_series, libraries.from_polars)),
    ("pyarrow", ["Table", "RecordBatch"], _of_frame),
    ("pyarrow", ["Array", "ChunkedArray"], partial(_of_series, from_arrow)),
    ("scipy.sparse", ["sparray", "spmatrix"], _of_sparse),
]
"""A module, some of its classes, and their reader. The first that fits a value is used."""

_READERS: dict[type, _Reader] = {Reduced: _of_reduced}
"""The reader of each type that has been met."""


def _reader_for(value: Any) -> _Reader:
    """Return the reader of a value's type, and remember it."""
    for module, classes, reader in _CONTAINERS:
        if libraries.is_a(value, module, *classes):
            return _READERS.setdefault(type(value), reader)
    return _READERS.setdefault(type(value), _of_other)
