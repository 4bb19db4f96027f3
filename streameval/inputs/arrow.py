"""Turning Arrow arrays into values. Whoever has one has already imported pyarrow."""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import count
from typing import Any, cast

import numpy as np

from streameval import kernels
from streameval.inputs.distinct import codes_in
from streameval.inputs.libraries import FEW_VALUES, from_numpy
from streameval.inputs.values import Array, Coded, Instants, Ragged, Values, offsets_of

FEW_STRINGS = 1 << 12

TEXT_TYPES = ("string", "large_string")


def from_arrow(array: Any) -> Values:
    arrow, kind = sys.modules["pyarrow"], array.type
    is_dictionary = isinstance(kind, arrow.DictionaryType)
    if isinstance(array, arrow.ChunkedArray):
        if array.num_chunks > 1 and is_dictionary:
            return _united(array.chunks)
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if isinstance(kind, arrow.TimestampType):
        return array.to_numpy(zero_copy_only=False).view(Instants if kind.tz else np.ndarray)
    if arrow.types.is_primitive(kind):
        if not array.null_count or arrow.types.is_floating(kind):
            return from_numpy(array.to_numpy(zero_copy_only=False))
    elif is_dictionary:
        if len(values := array.dictionary) > max(len(array), 1024):
            used = array.indices.dictionary_encode()
            array = arrow.DictionaryArray.from_arrays(used.indices, _taken(values, used.dictionary))
        codes, values = array.indices, array.dictionary.to_pylist()
        if codes.null_count:
            codes, values = codes.cast("int64").fill_null(len(values)), [*values, None]
        return Coded(codes.to_numpy(), values)
    elif isinstance(kind, arrow.FixedShapeTensorType) and not array.null_count:
        return from_numpy(array.to_numpy_ndarray()) if len(array) else np.empty((0, *kind.shape))
    elif is_list(array) and not array.null_count:
        return Ragged(offsets_of(array.value_lengths().to_numpy()), from_arrow(array.flatten()))
    elif len(array) >= FEW_VALUES and kind in (*TEXT_TYPES, "string_view"):
        return from_arrow(with_few_strings_coded(array).dictionary_encode())
    return list(array.to_pylist())


def is_list(array: Any) -> bool:
    return hasattr(array, "value_lengths") and not hasattr(array, "keys")


def _taken(values: Any, places: Any) -> Any:
    """Arrow cannot take from views of strings."""
    return (values.cast("large_string") if values.type == "string_view" else values).take(places)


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


def _united(chunks: list[Any]) -> Coded:
    """Arrow cannot unite dictionaries that hold nulls or views, or outgrow their codes' type."""
    seen: dict[Any, int] = defaultdict(count().__next__)
    each = [cast(Coded, from_arrow(chunk)) for chunk in chunks]
    # A code outside its own dictionary becomes one outside them all, to be refused later.
    tables = [np.append(codes_in(seen, rows.values), -1) for rows in each]
    codes, start = np.empty(sum(map(len, each)), np.int8 if len(seen) < 128 else np.int32), 0
    for rows, table in zip(each, tables, strict=True):
        kernels.ids.translate(rows.codes, table, codes[start : start + len(rows)])
        start += len(rows)
    return Coded(codes, list(seen))
