"""The columns of pandas and Polars frames, as the cells that a file of them would have."""

from __future__ import annotations

import datetime
import sys
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.files.rows import Cells
from streameval.inputs.values import is_missing

_FILE_VALUES = (str, bytes, int, float, Decimal, datetime.date, datetime.time, datetime.timedelta)
"""The types of single value that some file format has."""


def pandas_cells(series: Any) -> Cells:
    """Return the cells of a pandas Series."""
    pandas = sys.modules["pandas"]
    dtype = series.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        return _categorical_cells(series)
    if isinstance(dtype, pandas.SparseDtype):
        return pandas_cells(series.sparse.to_dense())
    if dtype == np.dtype(object):
        # Arrow would make floats of long whole numbers, and refuses a mixture of types.
        suits_arrow = pandas.api.types.infer_dtype(series) == "string"
    else:
        suits_arrow = not isinstance(dtype, pandas.IntervalDtype | pandas.PeriodDtype)
    if suits_arrow:
        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(series)
    return [_plain(value) for value in series]


def polars_cells(series: Any) -> Cells:
    """Return the cells of a Polars Series."""
    polars = sys.modules["polars"]
    # Arrow has no such types. It would be given the addresses of the objects.
    if series.dtype == polars.Object or str(series.dtype) in ("Int128", "UInt128"):
        return [_plain(value) for value in series.to_list()]
    # The oldest level has no views of strings, which many of Arrow's functions refuse.
    return series.to_arrow(compat_level=polars.CompatLevel.oldest())


def _categorical_cells(series: Any) -> Cells:
    """Return a dictionary array, or a list if the categories are not all of one type."""
    codes = series.cat.codes.to_numpy()
    categories = pandas_cells(series.cat.categories.to_series())
    if isinstance(categories, list):
        if not all(isinstance(category, str) and category.isascii() for category in categories):
            by_code = [*categories, None]  # A missing value has the code -1.
            return [by_code[code] for code in codes.tolist()]
        categories = pa.array(categories, pa.string())
    if isinstance(categories, pa.ChunkedArray):
        categories = categories.combine_chunks()
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), categories)


def _plain(value: Any) -> Any:
    """Return any Python object as a value that a file could hold."""
    if isinstance(value, np.datetime64) and value.dtype != "M8[D]":
        value = value.astype("M8[us]")  # A finer time would become a plain number.
    if hasattr(value, "tolist"):
        value = value.tolist()
    if is_missing(value):
        return None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        # Only its printed form tells the labels {0, 1} from the indicators [0, 1].
        return repr({_plain(item) for item in value})
    if isinstance(value, (dict, *_FILE_VALUES)):
        return value
    return str(value)
