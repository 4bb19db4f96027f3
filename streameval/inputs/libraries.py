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


def is_a(value: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return any(isinstance(value, getattr(library, name, ())) for name in classes)


def frame_columns(value: Any) -> list[tuple[Any, Any]] | None:
    """The named columns of a data frame. None for anything else."""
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
    return tensor.layout is sys.modules["torch"].strided and not (
        tensor.is_meta or tensor.is_nested
    )


def from_numpy(array: Array) -> Array:
    """The same values in a type that kernels compile for."""
    if isinstance(array, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(array)
        array = np.where(missing, np.array(None), array.data) if missing.any() else array.data
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def from_torch(tensor: Any) -> Array:
    if tensor.itemsize < 4 and tensor.is_floating_point():
        tensor = (tensor if tensor.is_cpu else tensor.cpu()).float()
    return tensor.numpy(force=True)


def from_pandas(array: Any) -> Values:
    """For extension arrays: categorical, nullable, text and zoned times."""
    dtype = array.dtype
    if dtype.name == "category" and len(dtype.categories) <= max(len(array), FEW_VALUES):
        codes, values = array.codes, dtype.categories.tolist()
        return (
            Coded(codes + np.int64(1), [None, *values])
            if (codes < 0).any()
            else Coded(codes, values)
        )
    if is_a(dtype, "pandas", "DatetimeTZDtype"):
        return np.asarray(array.tz_convert(None)).view(Instants)
    if hasattr(dtype, "numpy_dtype") and not array.isna().any():
        return from_numpy(array.to_numpy(dtype.numpy_dtype))
    codes, values = array.factorize(use_na_sentinel=False)
    return Coded(codes, values.tolist())


def from_polars(series: Any) -> Values:
    polars, dtype = sys.modules["polars"], series.dtype
    kind = type(dtype).__name__
    if kind in ("String", "Categorical", "Enum"):
        if len(series) < FEW_VALUES:
            return list(series.to_list())
        text = series.cast(polars.String)
        values = text.unique().drop_nulls()
        codes = text.cast(polars.Enum(values)).to_physical().cast(polars.Int32)
        return Coded(codes.fill_null(len(values)).to_numpy(), [*values.to_list(), None])
    if kind == "Datetime":
        return series.to_numpy().view(Instants if dtype.time_zone else np.ndarray)
    if not (series.null_count() or dtype.is_nested() or "128" in kind):
        return from_numpy(series.to_numpy())
    if kind == "Array" and dtype.inner.is_float() and not series.null_count():
        return from_numpy(series.to_numpy())
    if kind in ("List", "Array") and len(series) >= FEW_VALUES and not series.null_count():
        rows = series.cast(polars.List(dtype.inner))
        lengths = rows.list.len()
        # Exploding an empty list would make a null.
        items = rows.filter(lengths > 0).explode()
        return Ragged(offsets_of(lengths.to_numpy()), from_polars(items))
    return list(series.to_list())


def from_csr(name: str, matrix: Any, start: int, stop: int) -> Ragged:
    offsets = matrix.indptr[start : stop + 1].astype(np.int64)
    stored = slice(offsets[0], offsets[-1])
    columns, cells = matrix.indices[stored], from_numpy(matrix.data[stored])
    offsets -= offsets[0]
    # SciPy does not check these, and a kernel will index with them.
    if (
        len(offsets) != stop - start + 1
        or (offsets[1:] < offsets[:-1]).any()
        or not len(columns) == len(cells) == offsets[-1]
        or (len(columns) and not 0 <= columns.min() <= columns.max() < matrix.shape[1])
    ):
        raise InputError(f"{name} is a damaged sparse matrix: its indices lie outside its shape")
    return Ragged(offsets, columns, cells)
