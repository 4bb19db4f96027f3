"""Opening a file in the format that its name and first bytes show."""

from __future__ import annotations

import codecs
import io
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError, brief
from streameval.files.cells.reading import ReadOptions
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
"""Among what `used_by` returns, it says that a file was text."""

_BUFFER_BYTES = 1 << 16
FAULTS = pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError
"""What Arrow and the system raise for a file that cannot be read."""

_PARQUET_MAGIC = b"PAR1"
_IPC_FILE_MAGIC = b"ARROW1"
_IPC_STREAM_MAGIC = b"\xff\xff\xff\xff"
_NPY_MAGIC = b"\x93NUMPY"
_ZIP_MAGIC = b"PK"
_MAGIC_BYTES = 16
_PROBLEM_BY_MAGIC = {
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh[1-9]1AY&": (
        "it is compressed; add the matching extension to its name: .gz, .zst or .bz2"
    ),
    rb"PK\x03\x04": "it is an archive; unpack it, or if it is a workbook, name it .xlsx",
    rb"\xd0\xcf\x11\xe0": "it is an old or encrypted workbook; save it as .xlsx with no password",
    rb"FEA1": "it is Feather 1; save it again as Feather 2 or Parquet",
    rb"\x80[\x02-\x05]": (
        "it is a pickle, which is never opened because it could run code; save it as .npy or "
        "Parquet"
    ),
    rb"ORC[\x00-\x08]|Obj\x01": "it is ORC or Avro; save it as Parquet",
    rb"\xfd7zXZ|\x04\x22\x4d\x18": "it is compressed with xz or lz4; unpack it first",
    rb"\x89SEVAL": "it is a saved state, which holds counts; open it with report or se.load",
    rb"SQLite format 3\0": "it is a SQLite database; export the table as CSV or Parquet",
    rb"(?s).{8}DUCK..\0\0": "it is a DuckDB database; export the table as CSV or Parquet",
}
"""What to say of the formats that are not read, by a pattern for their first bytes."""


class Expected(NamedTuple):
    """What is known of a file before it is opened."""

    core: Accumulator
    """The accumulator that its rows are for."""
    is_header: Callable[[Sequence[str]], bool]
    """Returns whether a record names the wanted columns."""
    may_be_bare: Callable[[], bool]
    """Returns whether it may be one column with no name."""
    may_be_empty: bool
    """Whether it may have no bytes, as a job's part has if its task had no rows."""
    is_truth: bool
    """Whether it is the second file, of true labels."""
    needs_every_row: bool = True
    """False if it is opened only to look at its columns and its first row."""

    @property
    def task_name(self) -> str:
        return self.core.spec.task.name


@contextmanager
def opened(file: File, expected: Expected, reading: ReadOptions) -> Iterator[Source | None]:
    """Yield the file as a source of rows, or None if it is an empty part.

    Parts that the source has handed out can still be read after this ends.
    """
    try:
        if file.kind == "empty table":
            yield None
        elif file.kind == "file":
            yield _file_source(file, expected, reading)
        elif file.stream is not None:
            yield _stream_source(file.name, file.stream, None, expected, reading)
        elif file.path == STDIN:
            yield _stream_source(file.name, sys.stdin.buffer, None, expected, reading)
        else:
            with open(file.path, "rb") as pipe:
                yield _stream_source(file.name, pipe, None, expected, reading)
    except FAULTS as error:
        raise error_in_file(file.name, error) from None


def named(name: str, part: Part) -> Part:
    """Yield a part's rows, and raise any error of reading as one that names the file."""
    try:
        yield from part
    except FAULTS as error:
        raise error_in_file(name, error) from None


def error_in_file(name: str, error: Exception) -> InputError:
    """Return Arrow's or the system's error as an InputError that names the file."""
    return InputError(f"{name}: {getattr(error, 'strerror', None) or error}")


def used_by(source: Source) -> set[str | tuple[str, ...]]:
    """Return what an open file was read with, as `effects.check_used` takes it."""
    is_text = isinstance(source, TextSource | json_documents.JsonArray)
    return {source.read_with, TEXT} if is_text else {source.read_with}


def _text_source(text: Text, expected: Expected, reading: ReadOptions) -> Source:
    """Return the source for text: JSON, CoNLL, delimited, or one value a line."""
    suffix = suffix_of(text.name)
    start = text.head.lstrip()
    if start[:1] == b"[" and (suffix == ".json" or start[1:].lstrip()[:1] == b"{"):
        return json_documents.array_in(text, expected.needs_every_row)
    if re.match(rb'{\s*"', start):
        content = json_documents.object_in(text)
        if content is not None:
            return _from_one_object(text, content, expected, reading)
    if re.match(rb'{ *"', start) or (start and suffix in (".jsonl", ".ndjson")):
        return JsonLines(text)
    if start and suffix == ".json":
        json_documents.content_of(text)  # If it is damaged, this says where.
        raise InputError(
            f"{text.name}: it is neither a JSON array nor JSON Lines, with one object per line"
        )
    if start and expected.task_name == "spans" and suffix != ".csv":
        return Conll(text, expected.may_be_bare())
    return _delimited_or_lines(text, expected, reading)


def _from_one_object(
    text: Text, content: dict[str, Any], expected: Expected, reading: ReadOptions
) -> Source:
    """Return the records inside the object, or the object itself if it is one row."""
    if inside := json_documents.records_in(text.name, content, reading.records or ()):
        return inside
    is_one_line = b"\n" not in text.head.strip() and text.has_ended
    has_only_lists = all(isinstance(value, list) and len(value) > 1 for value in content.values())
    are_columns = has_only_lists and expected.task_name not in ("multilabel", "spans")
    # By default, pandas saves each column as an object whose keys number the rows.
    are_columns |= all(isinstance(value, dict) and "0" in value for value in content.values())
    if is_one_line and not are_columns:
        row = JsonLines(text)
        if expected.is_header(row.columns) or not json_documents.lists_of_records(content):
            return row
    raise json_documents.not_a_row_error(text.name, content)


def _delimited_or_lines(text: Text, expected: Expected, reading: ReadOptions) -> Source:
    start = text.head.lstrip()
    holds_sets = expected.task_name == "multilabel"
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
    names = list(filter(None, header.names))
    if names in (reading.columns or ()):
        source.read_with = ("columns", *names)
    return source


def _file_source(file: File, expected: Expected, reading: ReadOptions) -> Source | None:
    """Return the source for a stored file, which can be read in any order."""
    name = file.name
    if file.size <= SMALL_BYTES:
        content = file.read()
        arrow_file = pa.BufferReader(content)
        magic = content[:_MAGIC_BYTES]
    else:
        arrow_file = file.open()
        magic = arrow_file.read_at(_MAGIC_BYTES, 0)
    if magic.startswith(_PARQUET_MAGIC) or (not magic and ".parq" in suffix_of(name)):
        return Parquet(name, arrow_file)  # An empty one is a failed write, and is refused.
    if magic.startswith(_IPC_FILE_MAGIC):
        return Ipc(name, arrow_file, is_file=True)
    if magic.startswith(_NPY_MAGIC):
        return Npy(file)
    if magic.startswith(_ZIP_MAGIC) and name.lower().endswith(workbook.SUFFIXES):
        return workbook.Workbook(
            name,
            arrow_file,
            expected.is_header,
            reading.sheet,
            sheet_is_required=not expected.is_truth,
            blank_is_data=expected.task_name == "multilabel",
        )
    arrow_file.seek(0)
    raw = io.BufferedReader(arrow_file, _BUFFER_BYTES)
    return _stream_source(name, raw, raw, expected, reading)


def _stream_source(
    name: str, stream: Any, raw: Any, expected: Expected, reading: ReadOptions
) -> Source | None:
    """Return the source for bytes that are read in order. `raw` is any stored file beneath."""
    compression = COMPRESSIONS.get(os.path.splitext(name)[1].lower())
    if compression and stream.peek(1):
        stream = io.BufferedReader(pa.CompressedInputStream(stream, compression))
    magic = stream.peek(_MAGIC_BYTES)[:_MAGIC_BYTES]
    if not magic and expected.may_be_empty:
        return None
    if magic.startswith((_PARQUET_MAGIC, _IPC_FILE_MAGIC, _NPY_MAGIC)):
        raise InputError(f"{name}: this format must be an uncompressed file, not a stream")
    if magic.startswith(_IPC_STREAM_MAGIC):
        return Ipc(name, stream, is_file=False)
    for pattern, problem in _PROBLEM_BY_MAGIC.items():
        if re.match(pattern, magic):
            raise InputError(f"{name}: {problem}")
    if codec(reading.encoding) != "utf-8":
        stream = io.BufferedReader(
            pa.transcoding_input_stream(pa.PythonFile(stream, "r"), reading.encoding, "utf-8")
        )
    return _text_source(Text(name, stream, raw), expected, reading)


def codec(encoding: str) -> str:
    """Return Python's name for an encoding. Raise if it is not one of text."""
    try:
        "".encode(encoding)  # Unlike `lookup`, this refuses codecs such as base64.
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"encoding={brief(encoding)} is not a text encoding") from None
