"""Opening a file in the format that its name and first bytes show."""

from __future__ import annotations

import codecs
import io
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import pyarrow as pa

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError, brief
from streameval.files.cells.reading import Reading
from streameval.files.cells.spelling import FASTTEXT
from streameval.files.formats import headerless, json_documents, workbook
from streameval.files.formats.conll import Conll
from streameval.files.formats.delimited import Delimited
from streameval.files.formats.headers import find_header, headers_in
from streameval.files.formats.ipc import Ipc
from streameval.files.formats.json_rows import JsonLines
from streameval.files.formats.lines import Lines
from streameval.files.formats.npy import Npy
from streameval.files.formats.parquet import Parquet
from streameval.files.formats.text import Text, TextSource
from streameval.files.locations.names import COMPRESSIONS
from streameval.files.locations.paths import suffix_of
from streameval.files.locations.stores import STDIN, File
from streameval.files.rows import Part, Source

SMALL_BYTES = 1 << 18
"""Such a file is fetched in one piece."""

TEXT = "text"

_BUFFER_BYTES = 1 << 16
FAULTS = pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError
_UNREAD = {
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh[1-9]1AY&": "it is compressed; name it .gz, .zst or .bz2",
    rb"PK\x03\x04": "it is an archive; unpack it, or if it is a workbook, name it .xlsx",
    rb"\xd0\xcf\x11\xe0": "it is an old or encrypted workbook; save it as .xlsx with no password",
    rb"FEA1": "it is Feather 1; save it again as Feather 2 or Parquet",
    rb"\x80[\x02-\x05]": "it is a pickle, which is never opened; save it as .npy or Parquet",
    rb"ORC[\x00-\x08]|Obj\x01": "it is ORC or Avro; save it as Parquet",
    rb"\xfd7zXZ|\x04\x22\x4d\x18": "it is compressed with xz or lz4; unpack it first",
    rb"\x89SEVAL": "it is a saved state, which holds counts; open it with report or se.load",
    rb"SQLite format 3\0": "it is a SQLite database; export the table as CSV or Parquet",
    rb"(?s).{8}DUCK..\0\0": "it is a DuckDB database; export the table as CSV or Parquet",
}
"""By their first bytes."""


class Expected(NamedTuple):
    """What is known of a file before it is opened."""

    core: Accumulator
    """What its rows are for."""
    is_header: Callable[[Sequence[str]], bool]
    may_be_bare: Callable[[], bool]
    may_be_empty: bool
    """As a part is, if its task had no rows."""
    is_truth: bool
    """Whether it is the second file, of true labels."""
    needs_every_row: bool = True
    """False if it is opened only to look at its columns and its first row."""


@contextmanager
def opened(file: File, expected: Expected, reading: Reading) -> Iterator[Source | None]:
    """None for an empty part. Parts that have been handed out can be read after this ends."""
    try:
        if file.kind == "empty table":
            yield None
        elif file.kind == "file":
            yield _stored(file, expected, reading)
        elif file.stream is not None:
            yield _streamed(file.name, file.stream, None, expected, reading)
        else:
            with (
                nullcontext(sys.stdin.buffer)
                if file.path == STDIN
                else open(file.path, "rb") as raw
            ):
                yield _streamed(file.name, raw, None, expected, reading)
    except FAULTS as error:
        raise naming_file(file.name, error) from None


def named(name: str, part: Part) -> Part:
    """A reader's own errors become ours, naming the file."""
    try:
        yield from part
    except FAULTS as error:
        raise naming_file(name, error) from None


def naming_file(name: str, error: Exception) -> InputError:
    return InputError(f"{name}: {getattr(error, 'strerror', None) or error}")


def used_by(source: Source) -> set[str | tuple[str, ...]]:
    """Return what an open file was read with, as `effects.check_used` takes it."""
    is_text = isinstance(source, TextSource | json_documents.JsonArray)
    return {source.read_with, TEXT} if is_text else {source.read_with}


def _text_source(text: Text, expected: Expected, reading: Reading) -> Source:
    suffix = suffix_of(text.name)
    start = text.head.lstrip()
    if start[:1] == b"[" and (suffix == ".json" or start[1:].lstrip()[:1] == b"{"):
        return json_documents.array_in(text, expected.needs_every_row)
    if re.match(rb'{\s*"', start) and (whole := json_documents.object_in(text)) is not None:
        return _from_one_object(text, whole, expected, reading)
    if re.match(rb'{ *"', start) or (start and suffix in (".jsonl", ".ndjson")):
        return JsonLines(text)
    if start and suffix == ".json":
        json_documents.content_of(text)  # If it is damaged, this says where.
        raise InputError(f"{text.name}: it is neither a JSON array nor a JSON object a line")
    if start and expected.core.spec.task.name == "spans" and suffix != ".csv":
        return Conll(text, expected.may_be_bare())
    return _delimited_or_lines(text, expected, reading)


def _from_one_object(
    text: Text, whole: dict[str, Any], expected: Expected, reading: Reading
) -> Source:
    """Return the records inside the object, or the object itself if it is one row."""
    if inside := json_documents.records_in(text.name, whole, reading.records or ()):
        return inside
    is_one_line = b"\n" not in text.head.strip() and text.has_ended
    has_only_lists = all(isinstance(each, list) and len(each) > 1 for each in whole.values())
    are_columns = has_only_lists and expected.core.spec.task.name not in ("multilabel", "spans")
    # By default, pandas saves each column as an object whose keys number the rows.
    are_columns |= all(isinstance(each, dict) and "0" in each for each in whole.values())
    if is_one_line and not are_columns:
        row = JsonLines(text)
        if expected.is_header(row.columns) or not json_documents.has_lists_of_records(whole):
            return row
    raise json_documents.refusal(text.name, whole)


def _delimited_or_lines(text: Text, expected: Expected, reading: Reading) -> Source:
    start = text.head.lstrip()
    holds_sets = expected.core.spec.task.name == "multilabel"
    may_be_lines = suffix_of(text.name) not in (".csv", ".tsv") and expected.may_be_bare()
    if may_be_lines and start.startswith(FASTTEXT.encode()):
        return Lines(text, holds_sets)
    header = find_header(text, expected.is_header)
    header = header or headerless.given_header(text, reading.columns or (), expected.is_header)
    first_row = None if header else headerless.first_row(text, holds_sets)
    if expected.is_truth and not (header or first_row):
        first_row = headerless.name_over_numbers(text)
    if may_be_lines and not (header or first_row):
        return Lines(text, holds_sets)
    if not start:
        raise InputError(f"{text.name}: it is empty")
    header = header or first_row or headers_in(text)[0]
    source = Delimited(text, header, holds_sets, expected.core)
    # Of a file that was split into parts, the first keeps the header.
    if (names := list(filter(None, header.names))) in (reading.columns or ()):
        source.read_with = ("columns", *names)
    return source


def _stored(file: File, expected: Expected, reading: Reading) -> Source | None:
    name = file.name
    if file.size <= SMALL_BYTES:
        native, magic = pa.BufferReader(whole := file.read()), whole[:8]
    else:
        magic = (native := file.open()).read_at(8, 0)
    if magic.startswith(b"PAR1") or (not magic and ".parq" in suffix_of(name)):
        return Parquet(name, native)  # An empty one is a failed write, and is refused.
    if magic.startswith(b"ARROW1"):
        return Ipc(name, native, True)
    if magic.startswith(b"\x93NUMPY"):
        return Npy(file)
    if magic.startswith(b"PK") and name.lower().endswith(workbook.SUFFIXES):
        holds_sets = expected.core.spec.task.name == "multilabel"
        sheet, insists = reading.sheet, not expected.is_truth
        return workbook.Workbook(name, native, expected.is_header, sheet, insists, holds_sets)
    native.seek(0)
    raw = io.BufferedReader(native, _BUFFER_BYTES)
    return _streamed(name, raw, raw, expected, reading)


def _streamed(
    name: str, stream: Any, raw: Any, expected: Expected, reading: Reading
) -> Source | None:
    if (compression := COMPRESSIONS.get(os.path.splitext(name)[1].lower())) and stream.peek(1):
        stream = io.BufferedReader(pa.CompressedInputStream(stream, compression))
    magic = stream.peek(16)[:16]
    if not magic and expected.may_be_empty:
        return None
    if magic.startswith((b"PAR1", b"ARROW1", b"\x93NUMPY")):
        raise InputError(f"{name}: this format must be an uncompressed file, not a stream")
    if magic.startswith(b"\xff\xff\xff\xff"):
        return Ipc(name, stream, False)
    for pattern, problem in _UNREAD.items():
        if re.match(pattern, magic):
            raise InputError(f"{name}: {problem}")
    if codec(reading.encoding) != "utf-8":
        stream = io.BufferedReader(
            pa.transcoding_input_stream(pa.PythonFile(stream, "r"), reading.encoding, "utf-8")
        )
    return _text_source(Text(name, stream, raw), expected, reading)


def codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"encoding={brief(encoding)} is not a text encoding") from None
