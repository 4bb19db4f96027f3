"""Turning slices of other libraries' columns into values.

Nothing here imports those libraries: a value of theirs means that the caller already has.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array, Coded, Instants, Ragged, Values, offsets_of

FEW_VALUES = 512
"""Fewer are quicker to take as Python's own than to have their library encode."""

_RECENT_CATEGORIES: dict[int, tuple[Any, list[Any]]] = {}
"""Indexes of categories and their values, by the index's `id`, which holding it keeps unique.

The batches of a column share one index, which never changes, and pandas is slow to list it.
"""
_MAX_RECENT_CATEGORIES = 64

_ADDED_DTYPE = 2
"""The `isbuiltin` of a dtype that another library has added to NumPy."""


def is_a(value: object, module: str, *classes: str) -> bool:
    """Return whether a value is of one of a module's classes, without importing the module."""
    library = sys.modules.get(module)
    for name in classes:  # noqa: SIM110 (A generator takes twice as long.)
        if isinstance(value, getattr(library, name, ())):
            return True
    return False


def frame_columns(value: Any) -> list[tuple[Any, Any]] | None:
    """Return the name and values of each column of a data frame, or None for anything else."""
    if not hasattr(type(value), "columns"):
        return None
    if is_a(value, "pandas", "DataFrame"):
        return list(value.items())
    if is_a(value, "polars", "DataFrame"):
        return list(zip(value.columns, value.get_columns(), strict=True))
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return list(zip(value.column_names, value.columns, strict=True))
    return None


def is_dense(tensor: Any) -> bool:
    """Return whether a tensor is an ordinary one, with a value in every cell."""
    is_strided = tensor.layout is sys.modules["torch"].strided
    return is_strided and not (tensor.is_meta or tensor.is_nested)


def from_numpy(array: Array) -> Array:
    """Return an array's values in a type that kernels compile for. Masked ones become None."""
    if isinstance(array, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(array)
        array = np.where(missing, np.array(None), array.data) if missing.any() else array.data
    if array.dtype.isbuiltin == _ADDED_DTYPE and array.dtype.type.__module__ == "ml_dtypes":
        # These are JAX's narrow types, such as bfloat16 and int4.
        return array.astype(np.int8 if "int" in array.dtype.name else np.float32)
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def from_torch(tensor: Any) -> Array:
    """Return a tensor on any device as an array. Floats of under 32 bits are widened."""
    if tensor.itemsize < 4 and tensor.is_floating_point():
        if not tensor.is_cpu:
            tensor = tensor.cpu()  # It is copied first, while it is still small.
        tensor = tensor.float()
    return tensor.numpy(force=True)


def from_pandas(array: Any) -> Values:
    """Return the values of a pandas extension array: categorical, nullable, text or zoned times."""
    dtype = array.dtype
    categories = _categories(dtype.categories, len(array)) if dtype.name == "category" else None
    if categories is not None:
        codes = array.codes
        if len(codes) and codes.item(codes.argmin()) < 0:  # A missing value has the code -1.
            return Coded(codes + np.int64(1), [None, *categories])
        return Coded(codes, categories)
    if is_a(dtype, "pandas", "DatetimeTZDtype"):
        return np.asarray(array.tz_convert(None)).view(Instants)
    if hasattr(dtype, "numpy_dtype") and not array.isna().any():
        return from_numpy(array.to_numpy(dtype.numpy_dtype))
    codes, values = array.factorize(use_na_sentinel=False)
    return Coded(codes, values.tolist())


def _categories(index: Any, rows: int) -> list[Any] | None:
    """Return a pandas index of categories as a list, or None if it is too long for so few rows."""
    if remembered := _RECENT_CATEGORIES.get(id(index)):
        return remembered[1]
    if len(index) > max(rows, FEW_VALUES):
        return None
    categories: list[Any] = index.tolist()
    if len(categories) <= FEW_VALUES:
        if len(_RECENT_CATEGORIES) >= _MAX_RECENT_CATEGORIES:
            _RECENT_CATEGORIES.clear()
        _RECENT_CATEGORIES[id(index)] = index, categories
    return categories


def from_polars(series: Any) -> Values:
    """Return the values of a Polars series."""
    polars = sys.modules["polars"]
    dtype = series.dtype
    type_name = type(dtype).__name__
    if type_name in ("String", "Categorical", "Enum"):
        if len(series) < FEW_VALUES:
            return list(series.to_list())
        text = series.cast(polars.String)
        values = text.unique().drop_nulls()
        codes = text.cast(polars.Enum(values)).to_physical().cast(polars.Int32)
        return Coded(codes.fill_null(len(values)).to_numpy(), [*values.to_list(), None])
    if type_name == "Datetime":
        return series.to_numpy().view(Instants if dtype.time_zone else np.ndarray)
    if series.null_count():
        return list(series.to_list())
    if not dtype.is_nested() and "128" not in type_name:  # NumPy has no 128-bit integers.
        return from_numpy(series.to_numpy())
    if type_name == "Array" and dtype.inner.is_float():
        return from_numpy(series.to_numpy())
    if type_name in ("List", "Array") and len(series) >= FEW_VALUES:
        rows = series.cast(polars.List(dtype.inner))
        lengths = rows.list.len()
        # Exploding an empty list would make a null.
        items = rows.filter(lengths > 0).explode()
        return Ragged(offsets_of(lengths.to_numpy()), from_polars(items))
    return list(series.to_list())


def from_csr(name: str, matrix: Any, start: int, stop: int) -> Ragged:
    """Return the rows from `start` to `stop` of a SciPy CSR matrix."""
    offsets = matrix.indptr[start : stop + 1].astype(np.int64)
    stored = slice(offsets[0], offsets[-1])
    columns = matrix.indices[stored]
    cells = from_numpy(matrix.data[stored])
    offsets -= offsets[0]
    # SciPy does not check these, and a kernel will index with them.
    if (
        len(offsets) != stop - start + 1
        or (offsets[1:] < offsets[:-1]).any()
        or not len(columns) == len(cells) == offsets[-1]
        or (len(columns) and not 0 <= columns.min() <= columns.max() < matrix.shape[1])
    ):
        raise InputError(f"{name} is a damaged sparse matrix: its indices lie outside its shape")
    rows = Ragged(offsets, columns, cells)
    return _with_repeats_added(rows, matrix.shape[1]) if name == "y_score" else rows


def _with_repeats_added(rows: Ragged, width: int) -> Ragged:
    """Return sparse rows in which entries for the same place are added up, as SciPy reads them."""
    row_starts = np.arange(len(rows) + 1) * width
    places = np.repeat(row_starts[:-1], rows.lengths) + np.asarray(rows.items)
    if (places[1:] > places[:-1]).all():
        return rows
    distinct, positions = np.unique(places, return_inverse=True)
    cells = np.asarray(rows.cells)
    sums = np.zeros(len(distinct), cells.dtype)
    np.add.at(sums, positions, cells)
    return Ragged(distinct.searchsorted(row_starts), distinct % width, sums)
