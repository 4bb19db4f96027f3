"""Making Arrow columns of the spans that a kernel has found in a block of text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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


def strings(text: Array, starts: Array, stops: Array, nulls: Array | None = None) -> pa.Array:
    """The spans, and the text between them, are already an array of strings: take every other."""
    offsets = np.stack([starts, stops], axis=1)
    both = pa.StringArray.from_buffers(offsets.size - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    return pc.take(both, pa.array(np.arange(0, len(both), 2), mask=nulls))
