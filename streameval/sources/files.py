"""From the paths that a user gives to open sources."""

from __future__ import annotations

import codecs
import glob
import io
import os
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
from streameval.sources.columnar import Ipc, Npy, Parquet
from streameval.sources.conll import Conll
from streameval.sources.delimited import Delimited
from streameval.sources.headers import find_header, headers_in, is_table
from streameval.sources.json_rows import JsonArray, JsonLines
from streameval.sources.lines import Lines
from streameval.sources.rows import Source
from streameval.sources.text import Text
from streameval.storage import PathLike

STDIN = "-"

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_TABLES = (".csv", ".tsv")
_KNOWN = (
    *_TABLES,
    ".txt",
    ".conll",
    ".json",
    ".jsonl",
    ".ndjson",
    ".parquet",
    ".pq",
    ".npy",
    ".arrow",
    ".arrows",
    ".feather",
    ".ipc",
)


class Expected(NamedTuple):
    """What is known of a file before it is opened."""

    core: Accumulator
    """What its rows are for."""
    is_header: Callable[[Sequence[str]], bool]
    may_be_bare: bool


def expand(paths: PathLike | Sequence[PathLike]) -> list[str]:
    """Files, with globs and directories of parts spelled out. One named twice is an error."""
    files: dict[object, str] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fspath(given)
        matches = (
            [path]
            if path == STDIN or os.path.exists(path)
            else sorted(glob.glob(path, recursive=True))
        )
        found = [
            file
            for match in matches
            for file in (_parts(match) if os.path.isdir(match) else [match])
        ]
        if not found:
            raise InputError(f"{path}: {'it holds no data files' if matches else 'no such file'}")
        for file in found:
            identity = file if file == STDIN else (os.stat(file).st_dev, os.stat(file).st_ino)
            if identity in files:
                raise InputError(
                    f"{file} is named twice (also as {files[identity]}), and would count twice"
                )
            files[identity] = file
    if not files:
        raise InputError("no files were given")
    return list(files.values())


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
    suffix, start = _suffix(text.name), text.head.lstrip()
    if start[:1] == b"[" and (suffix == ".json" or start[1:].lstrip()[:1] == b"{"):
        return JsonArray(text)
    if start[:2] == b'{"' or (start and suffix in (".jsonl", ".ndjson")):
        return JsonLines(text)
    if start and suffix == ".json":
        raise InputError(f"{text.name}: it is neither a JSON array nor a JSON object a line")
    if start and isinstance(expected.core, Spans) and suffix != ".csv":
        return Conll(text, expected.may_be_bare)
    header, holds_sets = (
        find_header(text, expected.is_header),
        isinstance(expected.core, Multilabel),
    )
    may_be_lines = header is None and suffix not in _TABLES and expected.may_be_bare
    if may_be_lines and not is_table(text, holds_sets):
        return Lines(text, holds_sets)
    if not start:
        raise InputError(f"{text.name}: it is empty")
    return Delimited(text, header or headers_in(text)[0], holds_sets)


def _source(name: str, raw: Any, expected: Expected, encoding: str) -> Source:
    seekable, stream = os.path.isfile(name), raw
    if compression := _COMPRESSIONS.get(Path(name).suffix.lower()):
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
    if magic.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
        raise InputError(
            f"{name}: it is a workbook or archive; save it as CSV, or name it .gz or .zst"
        )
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


def _suffix(name: str) -> str:
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in _COMPRESSIONS else path.suffix


def _parts(directory: str) -> list[str]:
    """Leaving out hidden files, and markers such as _SUCCESS."""
    return [
        str(path)
        for path in sorted(Path(directory).rglob("*"))
        if path.is_file() and (_suffix(path.name) in _KNOWN or path.name.startswith("part"))
        if not any(step.startswith(("_", ".")) for step in path.relative_to(directory).parts)
    ]
