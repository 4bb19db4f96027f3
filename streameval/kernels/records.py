"""Finding where the records of delimited text end, when quoted fields may hold line breaks."""

from __future__ import annotations

from streameval.kernels.jit import In, Kernel

_QUOTE, _LF, _CR, _SPACE, _TAB = b'"\n\r \t'


@Kernel
def last_end(text: In, delimiter: int) -> int:
    """Where the last whole record ends, or 0.

    A stray quote that would swallow later lines gives its place instead, as -1 - place.
    """
    end = opened = 0
    quoted = spans_lines = just_closed = False
    at_field_start = True
    for at in range(len(text)):
        byte = text[at]
        line_break = byte == _LF or (byte == _CR and at + 1 < len(text) and text[at + 1] != _LF)
        if quoted:
            quoted, just_closed = byte != _QUOTE, byte == _QUOTE
            spans_lines |= line_break
            # Tab-separated text is often unquoted, so a quote around tabs and lines is a stray one.
            if spans_lines and byte == delimiter == _TAB:
                return -1 - opened
            continue
        if byte == _QUOTE and (at_field_start or just_closed):
            quoted = True
            if at_field_start:
                opened, spans_lines = at, False
        elif just_closed and spans_lines and byte != delimiter and byte > _SPACE:
            return -1 - opened
        elif line_break:
            end = at + 1
        at_field_start, just_closed = line_break or byte == delimiter, False
    return end
