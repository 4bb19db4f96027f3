"""Opening a file in the format that its name and first bytes show."""

from __future__ import annotations

import codecs
import io
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from streameval.accumulators.base import Accumulator
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.spans import Spans
from streameval.errors import InputError, brief
from streameval.sources.formats.conll import Conll
from streameval.sources.formats.delimited import Delimited
from streameval.sources.formats.headers import find_header, headers_in, is_table
from streameval.sources.formats.ipc import Ipc
from streameval.sources.formats.json_rows import JsonArray, JsonLines
from streameval.sources.formats.lines import Lines
from streameval.sources.formats.npy import Npy
from streameval.sources.formats.parquet import Parquet
from streameval.sources.formats.text import Text
from streameval.sources.locations.paths import COMPRESSIONS, STDIN, suffix_of
from streameval.sources.rows import Source

_UNREAD = {
    rb"PK\x03\x04|\x1f\x8b|\x28\xb5\x2f\xfd|BZh[1-9]1AY&": (
        "it is a workbook or archive; save it as CSV, or name it .gz, .zst or .bz2"
    ),
    rb"FEA1": "it is Feather 1; save it again as Feather 2 or Parquet",
    rb"\x80[\x02-\x05]": "it is a pickle, which is never opened; save it as .npy or Parquet",
}
"""By their first bytes."""


class Expected(NamedTuple):
    """What is known of a file before it is opened."""

    core: Accumulator
    """What its rows are for."""
    is_header: Callable[[Sequence[str]], bool]
    may_be_bare: bool


@contextmanager
def opened(path: str, expected: Expected, encoding: str) -> Iterator[Source]:
    name = "standard input" if path == STDIN else path
    with naming_errors(name), ExitStack() as stack:
        raw = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
        yield _source(name, raw, expected, encoding)


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """A reader's own errors become ours, naming the file."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


def _text_source(text: Text, expected: Expected) -> Source:
    suffix, start = suffix_of(text.name), text.head.lstrip()
    if start[:1] == b"[" and (suffix == ".json" or start[1:].lstrip()[:1] == b"{"):
        return JsonArray(text)
    if re.match(rb'{ *"', start) or (start and suffix in (".jsonl", ".ndjson")):
        return JsonLines(text)
    if start and suffix == ".json":
        raise InputError(f"{text.name}: it is neither a JSON array nor a JSON object a line")
    if start and isinstance(expected.core, Spans) and suffix != ".csv":
        return Conll(text, expected.may_be_bare)
    header, holds_sets = (
        find_header(text, expected.is_header),
        isinstance(expected.core, Multilabel),
    )
    may_be_lines = header is None and suffix not in (".csv", ".tsv") and expected.may_be_bare
    if may_be_lines and not is_table(text, holds_sets):
        return Lines(text, holds_sets)
    if not start:
        raise InputError(f"{text.name}: it is empty")
    return Delimited(text, header or headers_in(text)[0], holds_sets)


def _source(name: str, raw: Any, expected: Expected, encoding: str) -> Source:
    seekable, stream = os.path.isfile(name), raw
    if compression := COMPRESSIONS.get(Path(name).suffix.lower()):
        stream = io.BufferedReader(pa.CompressedInputStream(raw, compression))
    magic = stream.peek(8)[:8]
    if magic.startswith((b"PAR1", b"ARROW1", b"\x93NUMPY")):
        if compression or not seekable:
            raise InputError(f"{name}: this format must be an uncompressed file, not a stream")
        if magic.startswith(b"PAR1"):
            return Parquet(name, pa.OSFile(name))
        return Ipc(name, pa.OSFile(name), True) if magic.startswith(b"ARROW1") else Npy(name)
    if magic.startswith(b"\xff\xff\xff\xff"):
        return Ipc(name, stream, False)
    for pattern, problem in _UNREAD.items():
        if re.match(pattern, magic):
            raise InputError(f"{name}: {problem}")
    if codec(encoding) != "utf-8":
        stream = io.BufferedReader(
            pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
        )
    return _text_source(Text(name, stream, raw if seekable else None), expected)


def codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"encoding={brief(encoding)} is not a text encoding") from None
