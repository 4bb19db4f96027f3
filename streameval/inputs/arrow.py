"""Turning Arrow arrays into values. Whoever has one has already imported pyarrow."""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import count
from typing import Any, cast

import numpy as np

from streameval import kernels
from streameval.inputs.distinct import entries_of
from streameval.inputs.libraries import FEW_VALUES, from_numpy
from streameval.inputs.values import Array, Coded, Instants, Ragged, Values, offsets_of, packed_as

TEXT_TYPES = ("string", "large_string")

FEW_STRINGS = 1 << 12
"""The most distinct strings that our own kernel encodes."""
_MIN_ROWS_TO_ENCODE = 1 << 14
"""A shorter array of strings is left for Arrow to encode."""
_SMALL_DICTIONARY = 1024
"""A larger dictionary that outnumbers the rows is cut down to the values that they use."""


def from_arrow(array: Any) -> Values:
    """Return the values of an Arrow array or chunked array."""
    arrow = sys.modules["pyarrow"]
    dtype = array.type
    is_dictionary = isinstance(dtype, arrow.DictionaryType)
    if isinstance(array, arrow.ChunkedArray):
        if array.num_chunks > 1 and is_dictionary:
            return _join_dictionaries(array.chunks)
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if isinstance(dtype, arrow.TimestampType):
        return array.to_numpy(zero_copy_only=False).view(Instants if dtype.tz else np.ndarray)
    if arrow.types.is_primitive(dtype):
        # A null becomes NaN, which would make floats of integers and lose their last digits.
        if not array.null_count or arrow.types.is_floating(dtype):
            return from_numpy(array.to_numpy(zero_copy_only=False))
    elif is_dictionary:
        if len(array.dictionary) > max(len(array), _SMALL_DICTIONARY):
            array = _without_unused_values(array)
        codes = array.indices
        values = array.dictionary.to_pylist()
        if codes.null_count:
            codes = codes.cast("int64").fill_null(len(values))
            values.append(None)
        return Coded(codes.to_numpy(), values)
    elif isinstance(dtype, arrow.FixedShapeTensorType) and not array.null_count:
        return from_numpy(array.to_numpy_ndarray()) if len(array) else np.empty((0, *dtype.shape))
    elif is_list(array) and not array.null_count:
        return Ragged(_offsets_of_lists(array), from_arrow(array.flatten()))
    elif len(array) >= FEW_VALUES and dtype in (*TEXT_TYPES, "string_view"):
        return from_arrow(with_few_strings_coded(array).dictionary_encode())
    return list(array.to_pylist())


def is_list(array: Any) -> bool:
    """Return whether each row of an Arrow array is a list. A map, which has keys, is not."""
    return hasattr(array, "value_lengths") and not hasattr(array, "keys")


def _offsets_of_lists(array: Any) -> Array:
    """Return where each list of an array with no nulls starts, and last where they all end."""
    arrow = sys.modules["pyarrow"]
    if not len(array) or not isinstance(array, (arrow.ListArray, arrow.LargeListArray)):
        return offsets_of(array.value_lengths().to_numpy())
    stored = array.offsets.to_numpy()  # Those of a slice do not start at 0.
    return np.asarray(np.subtract(stored, stored[0], dtype=np.int64))


def without_dictionary(array: Any) -> Any:
    """Return an Arrow array with its values in place of any dictionary codes."""
    return array.cast(array.type.value_type) if hasattr(array.type, "index_type") else array


def codes_of_spans(text: Array, starts: Array, stops: Array) -> tuple[Array, Array] | None:
    """Return a code for each span of bytes, and the first row that has each code.

    Return None if there are more than a few distinct spans.
    """
    codes = np.empty(len(starts), np.int16)
    first_rows = np.empty(FEW_STRINGS, np.int64)
    distinct = kernels.strings.encode(text, starts, stops, codes, first_rows)
    return (codes, first_rows[:distinct]) if distinct >= 0 else None


def with_few_strings_coded(array: Any) -> Any:
    """Return a long array that repeats a few strings as a dictionary array, and others as they are.

    This is faster than Arrow's own encoding.
    """
    if len(array) < _MIN_ROWS_TO_ENCODE or array.null_count or array.type not in TEXT_TYPES:
        return array
    _, offsets_buffer, text_buffer = array.buffers()
    offset_type = np.int32 if array.type == "string" else np.int64
    # The buffers may be those of a longer array, of which this is a slice.
    offsets = np.frombuffer(offsets_buffer, offset_type, array.offset + len(array) + 1)
    offsets = offsets[array.offset :]
    text = np.frombuffer(text_buffer or b"", np.uint8)
    encoded = codes_of_spans(text, offsets[:-1], offsets[1:])
    if encoded is None:
        return array
    codes, first_rows = encoded
    arrow = sys.modules["pyarrow"]
    return arrow.DictionaryArray.from_arrays(codes, array.take(first_rows), safe=False)


def _without_unused_values(array: Any) -> Any:
    """Return a dictionary array whose dictionary has only the values that its rows use."""
    values = array.dictionary
    if values.type == "string_view":  # Arrow cannot take from views of strings.
        values = values.cast("large_string")
    used = array.indices.dictionary_encode()
    arrow = sys.modules["pyarrow"]
    return arrow.DictionaryArray.from_arrays(used.indices, values.take(used.dictionary))


def _join_dictionaries(chunks: list[Any]) -> Coded:
    """Return the rows of several dictionary arrays, coded with one list of values.

    Arrow cannot join dictionaries that hold nulls or views, or that outgrow their codes' type.
    """
    parts = [cast(Coded, from_arrow(chunk)) for chunk in chunks]
    codes_by_value: dict[Any, int] = defaultdict(count().__next__)
    # A code outside its own dictionary becomes -1, to be refused later.
    tables = [packed_as(np.int64, (*entries_of(codes_by_value, part.values), -1)) for part in parts]
    code_type = np.int8 if len(codes_by_value) < 2**7 else np.int32
    codes = np.empty(sum(map(len, parts)), code_type)
    start = 0
    for part, table in zip(parts, tables, strict=True):
        stop = start + len(part)
        kernels.ids.translate(part.codes, table, codes[start:stop])
        start = stop
    return Coded(codes, list(codes_by_value))
