"""Putting plain NumPy values into each container, in a given type and layout.

A holder takes values, the name of a dtype, and a layout. Rows of unequal length come as `Ragged`.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from scipy import sparse

STORED_AS = {"bfloat16": "float32", "category": "str"}


class Ragged(NamedTuple):
    items: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, cells, present):
        return cls(cells[present], np.append(0, present.sum(axis=1).cumsum()))

    def lists(self, dtype):
        items = typed(self.items, dtype).tolist()
        return [items[start:stop] for start, stop in pairwise(self.offsets.tolist())]


def typed(values, dtype):
    return values.astype(STORED_AS.get(dtype, dtype), order="C")


def rounded(values, dtype):
    """The nearest values that `dtype` holds, as float64."""
    return torch.tensor(values, dtype=torch.float64).to(getattr(torch, dtype)).double().numpy()


def in_numpy(values, dtype, layout):
    if isinstance(values, Ragged):
        rows = np.fromiter(map(set, values.lists(dtype)), object)
        return in_numpy(rows, "object", layout)
    values = typed(values, dtype)
    if layout == "strided":
        return np.stack([values, np.zeros_like(values)], axis=-1)[..., 0]
    return np.asfortranarray(values) if layout == "fortran" else values


def in_list(values, dtype, layout):
    return values.lists(dtype) if isinstance(values, Ragged) else typed(values, dtype).tolist()


def in_pandas(values, dtype, layout):
    if isinstance(values, Ragged):
        return pd.Series(values.lists(dtype), dtype=object)
    # Rows are matched by position, so an index in another order must not matter.
    index, cells = pd.RangeIndex(len(values), 0, -1), in_numpy(values, dtype, layout)
    if values.ndim == 2:
        return pd.DataFrame(cells, index, copy=False)
    return pd.Series(cells, index, dtype, copy=False)


def arrow_column(values, dtype):
    if isinstance(values, Ragged):
        offsets = pa.array(values.offsets, pa.int32())
        return pa.ListArray.from_arrays(offsets, arrow_column(values.items, dtype))
    if values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(
            arrow_column(values.ravel(), dtype), values.shape[1]
        )
    if dtype in ("str", "object", "category"):
        text = pa.array(values, pa.large_string() if dtype == "object" else pa.string())
        return text.dictionary_encode() if dtype == "category" else text
    return pa.array(typed(values, dtype))


def in_arrow(values, dtype, layout):
    """Arrow has no strides. Its nearest likeness is chunks that start inside their buffers."""
    if layout == "fortran" and not isinstance(values, Ragged) and values.ndim == 2:
        return pa.table({str(i): arrow_column(each, dtype) for i, each in enumerate(values.T)})
    whole = arrow_column(values, dtype)
    cut = len(whole) // 3
    return pa.chunked_array([whole[:cut], whole[cut:]]) if layout == "strided" else whole


def in_polars(values, dtype, layout):
    return pl.from_arrow(in_arrow(values, dtype, layout), rechunk=False)


def in_torch(values, dtype, layout):
    tensor = torch.from_numpy(typed(values, dtype)).to(getattr(torch, dtype))
    if layout == "strided":
        return torch.stack([tensor, torch.zeros_like(tensor)], dim=-1)[..., 0]
    if layout == "fortran":
        return tensor.transpose(0, -1).contiguous().transpose(0, -1)
    return tensor


def in_sparse(values, dtype, layout):
    """For indicators. The other arguments beside them are NumPy's."""
    kinds = {"contiguous": sparse.csr_array, "fortran": sparse.csc_matrix}
    return kinds.get(layout, sparse.coo_array)(typed(values, dtype))


HOLDERS = {
    "numpy": in_numpy,
    "list": in_list,
    "pandas": in_pandas,
    "polars": in_polars,
    "arrow": in_arrow,
    "torch": in_torch,
    "sparse": in_sparse,
}
