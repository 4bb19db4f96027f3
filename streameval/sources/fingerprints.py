"""Identifying the rows that a run reads, by a small sample of each file's content."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import pyarrow as pa

from streameval import object_store
from streameval.accumulators.contents import Constraint, Contents
from streameval.sources.cells.reading import Reading
from streameval.sources.cells.where import _ORDERS, Condition
from streameval.sources.locations.stores import File

WHOLE_BYTES = 1 << 18
"""A file up to this size is hashed whole. Of a larger one, about this much is sampled."""
START_BYTES = 1 << 12
_SAMPLES = 32
_REMOTE_SAMPLES = 3
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}


def contents_of(files: Sequence[File], reading: Reading) -> Contents:
    """Return the record of which rows are counted when these files are read in this way."""
    contents = Contents()
    if any(file.kind == "stream" for file in files):
        contents = Contents.of_a_stream()
    fingerprints = [
        fingerprint
        for file in files
        if file.kind == "file"
        for fingerprint in _fingerprints(file, reading)
    ]
    conditions = map(Condition, reading.where or ())
    selection = sorted(filter(None, map(_constraint, conditions)), key=str)
    return contents | Contents.of(fingerprints, tuple(selection))


def of_a_growing_file(path: str, start: bytes, records: str | None = None) -> str | None:
    """Return a fingerprint that stays the same while lines are added to the file at `path`.

    `start` is its first bytes. It is None if they are too few to tell two files apart, or no text.
    """
    start = start[:START_BYTES]
    if len(start) < START_BYTES or b"\0" in start:
        return None
    place = path if object_store.is_url(path) else os.path.abspath(path)
    return _digest(os.fsencode(place), ascii(records).encode(), start)


def _fingerprints(file: File, reading: Reading) -> Iterator[str]:
    sample = _sample(file)
    # A part with only a header is the same in every run, and holds no row that could count twice.
    if file.is_one_of_several and not _has_rows(file, sample):
        return
    # Partition keys and the chosen sheet decide which rows the bytes stand for.
    part = ascii([sorted(file.keys.items()), reading.sheet, getattr(reading, "records", None)])
    yield _digest(part.encode(), sample)
    if growing := of_a_growing_file(file.path, sample, getattr(reading, "records", None)):
        yield growing


def _has_rows(file: File, sample: bytes) -> bool:
    """Return whether a file may have rows, given its sample. Only small ones can be empty."""
    if file.size > WHOLE_BYTES:
        return True
    if sample.startswith(b"PAR1"):
        import pyarrow.parquet as pq

        return bool(pq.read_metadata(pa.BufferReader(sample)).num_rows)
    text = sample.strip()
    return b"\n" in text or text.startswith((b"{", b"[{"))


def _sample(file: File) -> bytes:
    """Return a small file's bytes, or evenly spaced blocks of a large one's and its size."""
    if file.size <= WHOLE_BYTES:
        return _decompressed(file.read())
    samples = _REMOTE_SAMPLES if object_store.is_url(file.path) else _SAMPLES
    size = WHOLE_BYTES // samples
    offsets = [(file.size - size) * n // (samples - 1) for n in range(samples)]
    with file.open() as opened:
        blocks = [opened.read_at(size, offset) for offset in offsets]
    return b"".join([*blocks, str(file.size).encode()])


def _decompressed(data: bytes) -> bytes:
    """Return a small compressed file's content, so that it matches its plain copy."""
    for magic, codec in _CODECS.items():
        if data.startswith(magic):
            with suppress(OSError):
                content = pa.input_stream(pa.py_buffer(data), codec).read(WHOLE_BYTES + 1)
                if len(content) <= WHOLE_BYTES:
                    return bytes(content)
    return data


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _constraint(condition: Condition) -> Constraint | None:
    """Return None for a condition whose values are of mixed kinds, and so cannot be compared."""
    kinds, values = zip(*map(_comparable, condition._bounds), strict=True)
    signs: dict[Any, str] = {order: sign for sign, order in _ORDERS.items()}
    operator = signs.get(condition._order) or ("not in" if condition._is_negated else "in")
    if len(set(kinds)) > 1:
        return None
    return Constraint(condition.column.casefold(), operator, kinds[0], values)


def _comparable(value: Any) -> tuple[str, Any]:
    if isinstance(value, date):
        instant = value if isinstance(value, datetime) else datetime.combine(value, time())
        return f"time{instant:%z}", instant.isoformat()
    if isinstance(value, int | float):
        return "number", value
    return "text", value or ""
