"""Refusing files that are copies of each other, whose rows would count twice."""

from __future__ import annotations

import hashlib
import io
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice

import pyarrow as pa
import pyarrow.parquet as pq

from streameval import object_store
from streameval.errors import InputError
from streameval.files.locations import names
from streameval.files.locations.stores import File

_LEAST_BYTES = 32
"""A smaller file has too few rows to be told from its equal by chance."""
_SMALL_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 12
_READ_BYTES = 1 << 20
_REMOTE_THREADS = 16
_MOST_ROWS_READ = 1 << 16
_ARROW_STREAM = b"\xff\xff\xff\xff"
_LEAST_VARIED_ROWS = 32
"""If so many rows differ from the commonest one, two files do not match by chance."""
_LEAST_PACKED_BYTES = 256
"""Nor do they if their rows take this much room when compressed."""


def refuse_compressed_copies(files: Iterable[File]) -> None:
    """Refuse a.csv beside a.csv.gz, which is what `gzip -k` and `zstd` leave."""
    seen: dict[str, File] = {}
    for file in files:
        first = seen.setdefault(names.without_compression(file.path), file)
        if first is not file and first.size and file.size:
            raise InputError(
                f"{first.path} and {file.path} seem from their names to be one file twice, and its "
                "rows would count twice; remove one, or if their rows differ, rename one"
            )


def refuse_converted_copies(files: Iterable[File]) -> None:
    """Refuse a.csv beside a.parquet, among the files of one folder."""
    seen: dict[str, File] = {}
    for file in files:
        first = seen.setdefault(names.without_format(file.path), file)
        if first is file or not (first.size and file.size):
            continue
        if names.without_compression(first.path) != names.without_compression(file.path):
            raise InputError(
                f"{first.path} and {file.path} seem from their names to be one file in two "
                "formats, and its rows would count twice; choose one format with a glob, or if "
                "their rows differ, rename one"
            )


def refuse_equal_files(files: Iterable[File]) -> None:
    """Refuse two files of one partition that have the same bytes, unless that could be chance."""
    # A table's log has said which files are its rows.
    plain = [file for file in files if file.kind == "file" and not file.table]
    groups = _alike([file for file in plain if file.size >= _LEAST_BYTES], _size_and_partition)
    for key in (_middle, _digest):  # Each reads more than the one before, but of fewer files.
        groups = [alike for group in groups for alike in _alike(group, key)]
    for first, second, *_ in groups:
        if not could_recur(first):
            raise InputError(
                f"{first.path} and {second.path} have the same bytes, and their rows would count "
                "twice; remove one, or if both are meant to count, put them in folders named "
                "copy=1 and copy=2"
            )


def _alike(files: Sequence[File], key: Callable[[File], Hashable]) -> list[list[File]]:
    """Return the groups of two or more files that have the same key."""
    if key is not _size_and_partition and object_store.is_url(files[0].path):
        with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
            keys = list(pool.map(key, files))
    else:
        keys = list(map(key, files))
    by_key = defaultdict(list)
    for file_key, file in zip(keys, files, strict=True):
        by_key[file_key].append(file)
    return [group for group in by_key.values() if len(group) > 1]


def _size_and_partition(file: File) -> Hashable:
    return file.size, frozenset(file.keys.items())


def _middle(file: File) -> Hashable:
    """Return a checksum of some bytes that are past any header, and before any footer."""
    with suppress(OSError):  # Its reader will say what is wrong.
        if file.size <= _SAMPLE_BYTES:
            return zlib.crc32(file.read())
        with file.open() as opened:
            return zlib.crc32(opened.read_at(_SAMPLE_BYTES, (file.size - _SAMPLE_BYTES) // 2))
    return file.path


def _digest(file: File) -> Hashable:
    digest = hashlib.sha256()
    with suppress(OSError), file.open() as opened:
        while block := opened.read(_READ_BYTES):
            digest.update(block)
        return digest.digest()
    return file.path


def could_recur(file: File) -> bool:
    """Return whether a file has so few rows, or so little variety, that others could equal it."""
    if file.size > _SMALL_BYTES:
        return False
    try:
        data = _content(file)
        if data.startswith(b"PK"):
            return _rows_in_workbook(data) <= _LEAST_VARIED_ROWS
        rows = _rows_as_bytes(data)
    except (pa.ArrowException, OSError, ValueError, zipfile.BadZipFile):
        return True  # Its reader will say how it is damaged.
    varied_rows = len(rows) - max(Counter(rows).values(), default=0)
    packed_bytes = len(zlib.compress(b"\n".join(dict.fromkeys(rows))))
    return varied_rows < _LEAST_VARIED_ROWS and packed_bytes < _LEAST_PACKED_BYTES


def _content(file: File) -> bytes:
    """Return a small file's bytes, or the first of them after decompression."""
    data = file.read()
    codec = names.compression_of(file.path)
    if codec:
        return bytes(pa.input_stream(pa.py_buffer(data), codec).read(_READ_BYTES))
    return data


def _rows_as_bytes(data: bytes) -> list[bytes]:
    """Return a small file's first rows. Unless it is Parquet or Arrow, they are its lines."""
    if data.startswith(b"PAR1"):
        batches = pq.ParquetFile(pa.BufferReader(data)).iter_batches()
    elif data.startswith(b"ARROW1"):
        batches = pa.ipc.open_file(data).read_all().to_batches()
    elif data.startswith(_ARROW_STREAM):
        batches = pa.ipc.open_stream(data)
    else:
        return data.splitlines()[1:]  # The first may be a header.
    rows = chain.from_iterable(batch.to_pylist() for batch in batches)
    return [ascii(list(row.values())).encode() for row in islice(rows, _MOST_ROWS_READ)]


def _rows_in_workbook(data: bytes) -> int:
    """Return how many rows there are near the starts of a workbook's sheets, with their headers."""
    rows = 0
    with zipfile.ZipFile(io.BytesIO(data)) as workbook:
        for name in workbook.namelist():
            if name.startswith("xl/worksheets/"):
                with workbook.open(name) as sheet:
                    rows += sheet.read(_READ_BYTES).count(b"<row ")
    return rows
