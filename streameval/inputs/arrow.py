"""Turning Arrow arrays into blocks. Whoever has one has already imported pyarrow."""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np

from streameval import kernels
from streameval.inputs.blocks import Array, Block, Coded, CodedRuns, Ragged, offsets_of
from streameval.inputs.libraries import from_numpy

FEW_STRINGS = 1 << 12

TEXT_TYPES = ("string", "large_string")


def from_arrow(array: Any) -> Block:
    arrow = sys.modules["pyarrow"]
    if isinstance(array, arrow.ChunkedArray):
        if array.num_chunks > 1 and arrow.types.is_dictionary(array.type):
            # Arrow cannot unite dictionaries that hold nulls, or outgrow their codes' type.
            return _runs(array.chunks) or from_arrow(without_dictionary(array))
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if arrow.types.is_dictionary(kind):
        if len(array.dictionary) > max(len(array), 1024):
            return from_arrow(array.dictionary_decode())
        codes = array.indices
        if codes.null_count:
            codes = codes.cast("int64").fill_null(len(array.dictionary))
        return Coded(codes.to_numpy(), [*array.dictionary.to_pylist(), None])
    if kind in (*TEXT_TYPES, "string_view"):
        return from_arrow(with_few_strings_coded(array).dictionary_encode())
    plain = arrow.types.is_floating(kind) or arrow.types.is_timestamp(kind)
    if plain or (arrow.types.is_primitive(kind) and not array.null_count):
        return from_numpy(array.to_numpy(zero_copy_only=False))
    if hasattr(array, "value_lengths") and not array.null_count:
        return Ragged(offsets_of(array.value_lengths().to_numpy()), from_arrow(array.flatten()))
    return list(array.to_pylist())


def without_dictionary(array: Any) -> Any:
    return array.cast(array.type.value_type) if hasattr(array.type, "index_type") else array


def codes_of_spans(text: Array, starts: Array, stops: Array) -> tuple[Array, Array] | None:
    """A code for each span of bytes, and each code's first row. None if they are not few."""
    codes, firsts = np.empty(len(starts), np.int16), np.empty(FEW_STRINGS, np.int64)
    found = kernels.strings.encode(text, starts, stops, codes, firsts)
    return (codes, firsts[:found]) if found >= 0 else None


def with_few_strings_coded(array: Any) -> Any:
    """A long array that repeats a few strings, as a dictionary: faster than Arrow would make it."""
    if len(array) < 1 << 14 or array.null_count or array.type not in TEXT_TYPES:
        return array
    _, offsets, text = array.buffers()
    width = np.int32 if array.type == "string" else np.int64
    offsets = np.frombuffer(offsets, width, array.offset + len(array) + 1)[array.offset :]
    found = codes_of_spans(np.frombuffer(text or b"", np.uint8), offsets[:-1], offsets[1:])
    if found is None:
        return array
    codes, firsts = found
    return sys.modules["pyarrow"].DictionaryArray.from_arrays(codes, array.take(firsts), safe=False)


def _runs(chunks: list[Any]) -> CodedRuns | None:
    """Of chunks that each have a small dictionary of text."""
    if chunks[0].dictionary.type not in TEXT_TYPES:
        return None
    if any(chunk.null_count or len(chunk) < 64 * len(chunk.dictionary) for chunk in chunks):
        return None
    seen: dict[str, int] = defaultdict(count().__next__)
    tables = ([seen[value] for value in chunk.dictionary.to_pylist()] for chunk in chunks)
    runs = [
        (chunk.indices.to_numpy(), np.array(table, np.int32))
        for chunk, table in zip(chunks, tables, strict=True)
    ]
    return CodedRuns(runs, list(seen))
