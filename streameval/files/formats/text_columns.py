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
    """A dictionary of what `read` makes of the distinct spans. None if they are not few."""
    if (found := codes_of_spans(text, starts, stops)) is None:
        return None
    codes, firsts = found
    spans = zip(starts[firsts].tolist(), stops[firsts].tolist(), strict=True)
    values = read([text[start:stop].tobytes() for start, stop in spans])
    return pa.DictionaryArray.from_arrays(codes, values, safe=False)


def numbers(text: Array, starts: Array, stops: Array) -> pa.Array | None:
    """None unless they all are plain decimals."""
    out = np.empty(len(starts))
    return (
        _wrapped(out, pa.float64()) if kernels.numerals.decimals(text, starts, stops, out) else None
    )


def times(text: Array, starts: Array, stops: Array) -> pa.Array | None:
    """None unless they all are plain decimals, or all ISO 8601."""
    out = np.empty(len(starts), np.int64)
    if kind := kernels.numerals.times(text, starts, stops, out):
        return _wrapped(out, pa.timestamp("us", "UTC" if kind == kernels.numerals.ZONED else None))
    return numbers(text, starts, stops)


def _wrapped(values: Array, kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def strings(text: Array, starts: Array, stops: Array, nulls: Array | None = None) -> pa.Array:
    """The spans, and the text between them, are already an array of strings: take every other."""
    offsets = np.stack([starts, stops], axis=1)
    both = pa.StringArray.from_buffers(offsets.size - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    return pc.take(both, pa.array(np.arange(0, len(both), 2), mask=nulls))
