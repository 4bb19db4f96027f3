"""An argument of `update`, in whatever container, as a column whose rows can be read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, TypeAlias, cast

import numpy as np

from streameval.errors import InputError, RowError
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
    as_ragged,
    is_missing,
    is_numeric,
    is_row,
    numbers_in,
    python_scalar,
    sliced,
)  # fmt: skip

Shape = tuple[int, ...]

SCALARS = frozenset(
    [str, int, float, bool, np.str_, np.int64, np.int32, np.float64, np.float32, np.bool_]
)
READY = frozenset(map(np.dtype, [bool, *"bBhHiIlLqQfd"]))
_FEW_ROWS = 1 << 12


@dataclass
class Lazy:
    """A column that has to be converted. It is left where it is, and read a few rows at a time."""

    shape: Shape
    """Where rows are lists, the later axes are those of the first row."""
    read: Callable[[int, int], Values]
    array: Any = None
    """The NumPy array or tensor behind it, if there is one."""
    headers: Sequence[Any] = ()
    stored_cells: int | None = None
    """Set where they are fewer than the shape says."""
    is_python: bool = False
    is_flat: bool = False
    """Whether `read` already takes all axes but the last as one."""


Column: TypeAlias = Array | Lazy


def column(name: str, value: Any) -> Column:
    if type(value) is np.ndarray and value.dtype in READY:
        return value
    return (_READERS.get(type(value)) or _reader_for(value))(name, value)


def values_of(given: Column) -> Values:
    return given.read(0, given.shape[0]) if isinstance(given, Lazy) else given


def of_values(values: Values, shape: Shape) -> Column:
    """Values that have been converted already."""
    if is_numeric(values):
        return values
    return Lazy(shape, partial(_slice, values, lambda rows: rows, sliced), is_python=True)


def of_array(array: Any, row_axes: int = 1) -> Column:
    """An array or tensor, whose first axes are read as one."""
    if (
        type(array) is np.ndarray
        and array.dtype in READY
        and (row_axes == 1 or array.flags.c_contiguous)
    ):
        return (
            array
            if row_axes == 1
            else array.reshape(prod(array.shape[:row_axes]), *array.shape[row_axes:])
        )
    convert = libraries.from_numpy if isinstance(array, np.ndarray) else libraries.from_torch
    return Lazy(tuple(array.shape), lambda *span: convert(flat_rows(array, row_axes, *span)), array)


def of_columns(name: str, columns: Sequence[tuple[Any, Any]], rows: int) -> Lazy:
    """Named columns side by side, as one matrix."""
    each = [column(name, values) for _, values in columns]
    is_lazy = Lazy in map(type, each)

    def read(start: int, stop: int) -> Values:
        found = [c.read(start, stop) if isinstance(c, Lazy) else c[start:stop] for c in each]
        if is_lazy and not all(map(is_numeric, found)):
            return list(zip(*map(as_list, found), strict=True))
        return np.array(found).reshape(len(found), stop - start).T

    alone = each[0][:, None] if len(each) == 1 and isinstance(each[0], np.ndarray) else None
    return Lazy((rows, len(each)), read, alone, [h for h, _ in columns if h is not None])


def reordered(frame: Lazy, order: Sequence[int]) -> Lazy:
    """Return a frame's columns in another order."""

    def read(start: int, stop: int) -> Values:
        rows = frame.read(start, stop)
        if isinstance(rows, np.ndarray):
            return rows.take(order, axis=1)
        return [[row[place] for place in order] for row in as_list(rows)]

    return Lazy(frame.shape, read, is_python=frame.is_python)


def whole(name: str, given: Column) -> Any:
    """All of a column as an array or tensor, to be reshaped."""
    if not isinstance(given, Lazy) or given.array is not None:
        return given.array if isinstance(given, Lazy) else given
    if isinstance(items := values_of(given), np.ndarray) and items.shape == given.shape:
        return items
    if isinstance(items, Ragged) and items.cells is not None:
        _check_every_score_is_stored(name, len(items.cells), given.shape)
        return as_matrix(name, items, given.shape[1])
    try:
        for length in given.shape[1:]:
            if ((rows := as_ragged(name, items)).lengths != length).any() or rows.sets is not None:
                raise RowError(name, 0, "")
            items = rows.items
    except RowError:
        raise InputError(f"{name} has rows of unequal length") from None
    if not is_numeric(items) and (numbers := as_integers(cells := as_list(items))) is None:
        numbers = np.fromiter(
            cells, float if set(map(type, cells)) == {float} else object, len(cells)
        )
    return (items if is_numeric(items) else numbers).reshape(given.shape)  # type: ignore[union-attr]


def classes_last(name: str, given: Column, class_axis: int) -> Column:
    axes = len(given.shape)
    if class_axis in (-1, axes - 1):
        return given
    if class_axis != 1 or axes < 2:
        raise InputError(f"class_axis is 1 or -1, for a {name} with at least two axes")
    array, order = whole(name, given), (0, *range(2, axes), 1)
    return of_array(
        array.transpose(order) if isinstance(array, np.ndarray) else array.permute(order)
    )


def is_one_hot(name: str, value: Any, axis: int) -> bool:
    """Return whether an axis of an array or tensor holds one-hot vectors.

    A vector may also have no 1, as an unlabelled pixel does, but most must have one.
    """
    array = whole(name, column(name, value))
    if array.ndim < 2 or array.shape[axis] < 2 or 0 in array.shape:
        return False
    if isinstance(array, np.ndarray) and array.dtype.kind not in "biuf":
        return False
    if array.max() != 1:
        return False
    ones = (array == 1).sum(axis)
    return bool(ones.max() == 1 and 2 * ones.sum() > prod(ones.shape))


def flat_rows(array: Any, row_axes: int, start: int, stop: int) -> Any:
    """Rows of an array or tensor, as if its first axes were flattened. Copies few others."""
    if row_axes == 1:
        return array if stop - start == array.shape[0] else array[start:stop]
    slab = prod(array.shape[1:row_axes])
    first, last = start // slab, (stop - 1) // slab
    start, stop = start - first * slab, stop - first * slab
    if first == last:
        return flat_rows(array[first], row_axes - 1, start, stop)
    if slab <= stop - start:
        rows = (last + 1 - first) * slab
        slabs = flat_rows(array, 1, first, last + 1).reshape(rows, *array.shape[row_axes:])
        return flat_rows(slabs, 1, start, stop)
    halves = [
        flat_rows(array[first], row_axes - 1, start, slab),
        flat_rows(array[last], row_axes - 1, 0, stop - slab),
    ]
    if isinstance(array, np.ndarray):
        return (np.ma if np.ma.isMaskedArray(array) else np).concatenate(halves)
    return sys.modules["torch"].cat(halves)


def _slice(
    values: Any, convert: Callable[[Any], Values], cut: Any, start: int, stop: int
) -> Values:
    if stop - start == len(values):
        return convert(values)
    return convert(cut(values, start, stop) if cut else values[start:stop])


def _of_numpy(name: str, array: Array) -> Column:
    if np.ma.isMaskedArray(array):
        return of_array(array)
    if array.dtype == object and array.ndim == 1:
        return _of_python(name, array)
    return of_array(np.asarray(array))


def _of_python(name: str, rows: Any) -> Column:
    convert: Any = np.ndarray.tolist if isinstance(rows, np.ndarray) else _as_list
    if 0 < len(rows) <= _FEW_ROWS and (numbers := numbers_in(convert(rows))) is not None:
        return numbers
    read = partial(_slice, rows, convert, None)
    return Lazy((len(rows), *_shape_of_a_row(rows)), read, is_python=True)


def _as_list(rows: Any) -> list[Any]:
    return rows if type(rows) is list else list(rows)


def _shape_of_a_row(rows: Iterable[Any]) -> Shape:
    """A row that will be dropped may be missing or empty, so this is of the first that is not."""
    shape: Shape = ()
    for row in rows:
        if type(row) in SCALARS and row == row:
            return ()
        if not is_missing(row):
            shape = ()
            while is_row(row) and len(shape) < 31:
                shape += (len(row),)
                row = None if isinstance(row, Set) else next(iter(row), None)
            if shape != (0,):
                break
    return shape


def _of_series(convert: Callable[[Any], Values], name: str, series: Any) -> Column:
    """Another library's column. Its first rows show its shape, and are often all that it has."""
    size = len(series)
    rows = convert(series if size <= _FEW_ROWS else series[:_FEW_ROWS])
    if size <= _FEW_ROWS and type(rows) is np.ndarray and rows.dtype in READY:
        return rows
    read = partial(_slice, series, convert, None)
    shape: Shape = ()
    for start in range(0, max(size, 1), _FEW_ROWS):
        rows = read(start, min(start + _FEW_ROWS, size)) if start else rows
        if isinstance(rows, Coded) or (isinstance(rows, np.ndarray) and rows.dtype != object):
            shape = getattr(rows, "shape", ())[1:]
            break
        if isinstance(rows, Ragged):
            first = int(np.append(rows.lengths > 0, False).argmax())
            items = sliced(rows.items, *rows.offsets[first : first + 2]) if len(rows) else []
            shape = (len(items), *_shape_of_a_row(as_list(sliced(items, 0, min(len(items), 1)))))
        else:
            shape = _shape_of_a_row(rows) or shape
        if shape != (0,) and (shape or not all(map(is_missing, rows))):  # type: ignore[arg-type]
            break
    return of_values(rows, (size, *shape)) if len(rows) == size else Lazy((size, *shape), read)


def _of_tensor(name: str, tensor: Any) -> Column:
    if tensor.requires_grad:
        tensor = tensor.detach()
    is_narrow = tensor.itemsize == 2  # Widening copies, so a large one is left to be read in parts.
    if tensor.is_cpu and not (is_narrow and tensor.numel() > _FEW_ROWS * 64):
        try:
            array = (tensor.float() if is_narrow and tensor.is_floating_point() else tensor).numpy()
        except (TypeError, RuntimeError):  # Of a type or layout that NumPy lacks.
            pass
        else:
            return array if array.dtype in READY else column(name, array)
    if not libraries.is_dense(tensor):
        raise InputError(f"{name} is a sparse, nested or meta tensor; pass a dense one")
    return of_array(tensor)


def _of_pandas_series(name: str, series: Any) -> Column:
    return column(name, series.values if isinstance(series.dtype, np.dtype) else series.array)


def _of_frame(name: str, frame: Any) -> Column:
    return of_columns(name, libraries.frame_columns(frame) or [], len(frame))


def _of_pandas_frame(name: str, frame: Any) -> Column:
    """Taking its columns one by one is slow, so numbers are taken together."""
    if len(frame) > _FEW_ROWS or not is_numeric(numbers := frame.to_numpy()):
        return _of_frame(name, frame)
    matrix = libraries.from_numpy(numbers)
    return Lazy(
        matrix.shape, lambda start, stop: matrix[start:stop], matrix, frame.columns.tolist()
    )


def _of_sparse(name: str, matrix: Any) -> Column:
    if matrix.ndim != 2:
        _check_every_score_is_stored(name, matrix.nnz, matrix.shape)
        return column(name, matrix.toarray())
    rows = matrix.tocsr()
    stored = None if name == "y_score" else len(rows.data)  # Scores are made dense.
    return Lazy(rows.shape, partial(libraries.from_csr, name, rows), stored_cells=stored)


def _check_every_score_is_stored(name: str, stored: int, shape: Shape) -> None:
    """Only a matrix with a row per example and a column per label may leave scores out."""
    if name == "y_score" and stored < prod(shape):
        raise InputError(
            f"{name} is sparse with shape {shape}, and an absent entry has no score; if those "
            "are scores of 0, pass its toarray()"
        )


def _of_reduced(name: str, given: Reduced) -> Column:
    flat = Reduced(given.facts.reshape(-1, given.facts.shape[-1]), given.width)
    shape = (*given.facts.shape[:-1], given.width)
    return Lazy(
        shape, lambda *span: cast(Values, flat[slice(*span)]), stored_cells=len(flat), is_flat=True
    )


def _of_other(name: str, value: Any) -> Column:
    if type(value) in SCALARS:
        value = python_scalar(value)
        fits = type(value) is not str and (type(value) is not int or abs(value) < 2**63)
        return of_array(np.array(value, None if fits else object))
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


Reader: TypeAlias = Callable[[str, Any], Column]

_CONTAINERS: list[tuple[str, str, Reader]] = [
    ("numpy", "ndarray", _of_numpy),
    ("builtins", "list tuple range", _of_python),
    ("torch", "Tensor", _of_tensor),
    ("pandas", "DataFrame", _of_pandas_frame),
    ("pandas", "Series Index", _of_pandas_series),
    ("pandas.arrays", "ArrowExtensionArray", lambda name, a: column(name, a.__arrow_array__())),
    ("pandas.api.extensions", "ExtensionArray", partial(_of_series, libraries.from_pandas)),
    ("polars", "DataFrame", _of_frame),
    ("polars", "Series", partial(_of_series, libraries.from_polars)),
    ("pyarrow", "Table RecordBatch", _of_frame),
    ("pyarrow", "Array ChunkedArray", partial(_of_series, from_arrow)),
    ("scipy.sparse", "sparray spmatrix", _of_sparse),
]
_READERS: dict[type, Reader] = {Lazy: lambda name, given: given, Reduced: _of_reduced}


def _reader_for(value: Any) -> Reader:
    fitting = (
        r for module, kinds, r in _CONTAINERS if libraries.is_a(value, module, *kinds.split())
    )
    return _READERS.setdefault(type(value), next(fitting, _of_other))
