"""Finding the lines, records and fields of delimited text."""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, kernel

_QUOTE, _LF, _CR, _SPACE, _TAB = b'"\n\r \t'


@kernel
def count_line_feeds(text: In) -> int:
    """Return how many line feeds there are in `text`."""
    feeds = 0
    whole = len(text) - len(text) % simd.LANES
    for at in range(0, whole, simd.LANES):
        simd.prefetch(text, at)
        feeds += simd.how_many(simd.equal(text, at, _LF))
    for byte in text[whole:]:
        feeds += byte == _LF
    return feeds


@kernel
def last_end(text: In, delimiter: int) -> int:
    """Return where the last whole record ends, or 0 if there is none.

    For a stray quote that would swallow later lines, return -1 minus its position.
    """
    end = opened = 0
    quoted = spans_lines = just_closed = False
    at_field_start = True
    for at in range(len(text)):
        byte = text[at]
        line_break = byte == _LF or (byte == _CR and at + 1 < len(text) and text[at + 1] != _LF)
        if quoted:
            quoted = byte != _QUOTE
            just_closed = byte == _QUOTE
            spans_lines |= line_break
            # Tab-separated text is often unquoted, so a quote around tabs and lines is a stray one.
            if spans_lines and byte == delimiter == _TAB:
                return -1 - opened
            continue
        if byte == _QUOTE and (at_field_start or just_closed):
            quoted = True
            if at_field_start:
                opened = at
                spans_lines = False
        elif just_closed and spans_lines and byte != delimiter and byte > _SPACE:
            return -1 - opened
        elif line_break:
            end = at + 1
        at_field_start = line_break or byte == delimiter
        just_closed = False
    return end


@kernel
def find_fields(text: In, delimiter: int, columns: In, starts: Out, stops: Out) -> bool:
    """Write where each line has its wanted fields, inside any quotes.

    `columns` gives each field's row in `starts` and `stops`, or -1. Return False unless every line
    has that many fields and ends in a line feed, and no wanted field has an escape or a stray
    quote.
    """
    line = field = start = quotes = 0
    length = len(text) if len(text) >= simd.LANES else 0  # Shorter text is declined.
    for first in range(0, length, simd.LANES):
        at = min(first, len(text) - simd.LANES)  # The last lanes overlap the ones before them.
        marks = simd.equal(text, at, delimiter) | simd.equal(text, at, _QUOTE)
        marks |= simd.equal(text, at, _LF) | simd.equal(text, at, _CR)
        marks >>= np.uint64(first - at)
        while marks:
            here = stop = first + simd.first(marks)
            byte = text[np.uint64(here)]
            marks &= marks - np.uint64(1)  # This clears the lowest mark.
            if byte == _QUOTE:
                if not quotes & 1 and here > start and text[here - 1] != _QUOTE:
                    return False
                quotes += 1
            elif byte == _CR:
                if here + 1 == len(text) or text[here + 1] != _LF:
                    return False
            elif byte == _LF or not quotes & 1:
                ends_line = byte == _LF
                column = columns[np.uint64(field)]
                if ends_line != (field == len(columns) - 1) or line == starts.shape[1]:
                    return False
                stop -= ends_line and stop > start and text[np.uint64(stop - 1)] == _CR
                if quotes and (
                    quotes & 1 or text[stop - 1] != _QUOTE or (quotes > 2 and column >= 0)
                ):
                    return False
                if column >= 0:
                    starts[np.uint64(column), np.uint64(line)] = start + (quotes > 0)
                    stops[np.uint64(column), np.uint64(line)] = stop - (quotes > 0)
                field = 0 if ends_line else field + 1
                line += ends_line
                start = here + 1
                quotes = 0
    return line == starts.shape[1] and start == len(text)
