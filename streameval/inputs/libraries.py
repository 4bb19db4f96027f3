"""Turning slices of other libraries' columns into blocks.

Nothing here imports those libraries: a value of theirs means that the caller already has.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.blocks import Array, Block, Coded, Ragged, offsets_of


def is_a(value: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return any(isinstance(value, getattr(library, name, ())) for name in classes)


def frame_columns(value: Any) -> list[tuple[Any, Any]] | None:
    """The named columns of a data frame. None for anything else."""
    if is_a(value, "pandas", "DataFrame"):
        return list(value.items())
    if is_a(value, "polars", "DataFrame"):
        return list(zip(value.columns, value.get_columns(), strict=True))
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return list(zip(value.column_names, value.columns, strict=True))
    return None


def numpy_view(value: Any) -> Array | None:
    """An array, a view of a CPU tensor, or a copy of another that is small. Otherwise None."""
    if type(value) is np.ndarray:
        return value
    if type(value) is not getattr(sys.modules.get("torch"), "Tensor", None):
        return None
    try:
        if value.is_cpu:
            return (value.detach() if value.requires_grad else value).numpy()
    except (TypeError, RuntimeError):  # Of a type or layout that NumPy lacks.
        pass
    small = is_dense(value) and value.ndim == 1 and len(value) <= 1 << 12
    return from_torch(value) if small else None


def is_dense(tensor: Any) -> bool:
    return str(tensor.layout) == "torch.strided" and not (tensor.is_meta or tensor.is_nested)


def from_numpy(array: Array) -> Array:
    """The same values in a type that kernels compile for."""
    if isinstance(array, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(array)
        array = np.where(missing, np.array(None), array.data) if missing.any() else array.data
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def from_torch(tensor: Any) -> Array:
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.cpu().float()
    return np.asarray(tensor.numpy(force=True))


def from_pandas(array: Any) -> Block:
    """For extension arrays: categorical, nullable, text and zoned times."""
    if is_a(array.dtype, "pandas", "DatetimeTZDtype"):
        return np.asarray(array.tz_convert(None))
    if hasattr(array.dtype, "numpy_dtype") and not array.isna().any():
        return np.asarray(array.to_numpy(array.dtype.numpy_dtype))
    codes, values = array.factorize(use_na_sentinel=False)
    return Coded(codes, values.tolist())


def from_polars(series: Any) -> Block:
    polars = sys.modules["polars"]
    if series.dtype in (polars.String, polars.Categorical, polars.Enum):
        text = series.cast(polars.String)
        values = text.unique().drop_nulls()
        codes = text.cast(polars.Enum(values)).to_physical().cast(polars.Int32)
        return Coded(codes.fill_null(len(values)).to_numpy(), [*values.to_list(), None])
    plain = not (series.null_count() or series.dtype.is_nested() or "128" in str(series.dtype))
    if plain or series.dtype == polars.Datetime:
        return from_numpy(series.to_numpy())
    if series.dtype in (polars.List, polars.Array) and not series.null_count():
        rows = series.cast(polars.List(series.dtype.inner))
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
