"""Making Arrow columns of the spans that a kernel has found in a block of text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval import kernels
from streameval.inputs.arrow import codes_of_spans
from streameval.inputs.values import Array


def dictionary(text: Array, starts: Array, stops: Array, read: Callable[[list[bytes]], Any]) -> Any:
    """Return a dictionary array of what `read` makes of each distinct span, or None if many."""
    coded = codes_of_spans(text, starts, stops)
    if coded is None:
        return None
    codes, firsts = coded
    spans = zip(starts[firsts].tolist(), stops[firsts].tolist(), strict=True)
    values = read([text[start:stop].tobytes() for start, stop in spans])
    return pa.DictionaryArray.from_arrays(codes, values, safe=False)


def numbers(text: Array, starts: Array, stops: Array) -> pa.Array | None:
    """Return the spans as floats, or None unless they all are plain decimals."""
    out = np.empty(len(starts))
    if kernels.numerals.decimals(text, starts, stops, out):
        return _wrapped(out, pa.float64())
    return None


def times(text: Array, starts: Array, stops: Array) -> pa.Array | None:
    """Return the spans as times if all are ISO 8601, as floats if all are decimals, or None."""
    out = np.empty(len(starts), np.int64)
    if kind := kernels.numerals.times(text, starts, stops, out):
        return _wrapped(out, pa.timestamp("us", "UTC" if kind == kernels.numerals.ZONED else None))
    return numbers(text, starts, stops)


def _wrapped(values: Array, kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def strings(text: Array, starts: Array, stops: Array, nulls: Array | None = None) -> pa.Array:
    """Return the spans as strings, with null where `nulls` is true."""
    # The spans and the text between them already are an array of strings, so take every other.
    offsets = np.stack([starts, stops], axis=1)
    both = pa.StringArray.from_buffers(offsets.size - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    return pc.take(both, pa.array(np.arange(0, len(both), 2), mask=nulls))
