"""Identifying the rows that a run reads, by a small sample of each file's content."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pyarrow as pa

from streameval import object_store
from streameval.files.cells.reading import Reading
from streameval.files.cells.where import Condition
from streameval.files.formats.parquet import reader_of
from streameval.files.locations.stores import File
from streameval.state.contents import Constraint, Contents, Selection

WHOLE_BYTES = 1 << 18
"""A file up to this size is hashed whole. Of a larger one, about this much is sampled."""
START_BYTES = 1 << 12
_SAMPLES = 32
_REMOTE_SAMPLES = 3
_REMOTE_THREADS = 16
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_ONE_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{(?![^\n]*\}\s*\n\s*\{)")
"""The start of a JSON object that is not followed by another on the next line."""


def contents_of(files: Sequence[File], reading: Reading) -> Contents:
    """Return the record of which rows are counted when these files are read in this way."""
    conditions = selection_of(reading)
    stored = [file for file in files if file.kind == "file"]
    identify = partial(_identified, reading=reading)
    found: Iterable[tuple[list[str], Selection]] = map(identify, stored)
    if any(object_store.is_url(file.path) for file in stored):
        with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
            found = pool.map(identify, stored)
    by_part: dict[Selection, list[str]] = {}
    for fingerprints, part in found:
        by_part.setdefault(part, []).extend(fingerprints)
    has_stream = any(file.kind == "stream" for file in files)
    contents = Contents.of_a_stream() if has_stream else Contents()
    for part, fingerprints in by_part.items():
        contents |= Contents.of(fingerprints, (*part, *conditions))
    return contents


def of_a_growing_file(path: str, start: bytes) -> str | None:
    """Return a fingerprint that stays the same while lines are added to the file at `path`.

    `start` is its first bytes. It is None if they are too few to tell two files apart, or no text.
    """
    start = start[:START_BYTES]
    if len(start) < START_BYTES or b"\0" in start:
        return None
    place = path if object_store.is_url(path) else os.path.abspath(path)
    return digest(os.fsencode(place), start)


def selection_of(reading: Reading) -> Selection:
    """Return which of a file's rows are counted when it is read in this way."""
    """Return the conditions that a row must meet to be counted, as a state saves them."""
    constraints = []
    for text in reading.where or ():
        if constraint := Condition(text).constraint():
            # Another run may give this name to another of a headerless file's columns.
            lists = ([name.casefold() for name in names] for names in reading.columns or ())
            places = [each.index(constraint.column) for each in lists if constraint.column in each]
            column = f"{constraint.column} at {places}" if places else constraint.column
            constraints.append(constraint._replace(column=column))
    return tuple(sorted(constraints, key=str))


def _identified(file: File, reading: Reading) -> tuple[list[str], Selection]:
    """Return a file's fingerprints, and which of its sheets or lists of records is read."""
    sample = _sample(file)
    # A part with only a header is the same in every run, and holds no row that could count twice.
    if file.is_one_of_several and not _has_rows(file, sample, reading):
        return [], ()
    return list(_fingerprints(file, sample)), _part_of(sample, reading)


def _fingerprints(file: File, sample: bytes) -> Iterator[str]:
    # Equal bytes in another partition stand for other rows.
    yield digest(ascii(sorted(file.keys.items())).encode(), sample)
    if growing := of_a_growing_file(file.path, sample):
        yield growing


def _part_of(sample: bytes, reading: Reading) -> Selection:
    if reading.sheet and sample.startswith(b"PK"):
        return (Constraint("sheet=", "in", "text", (reading.sheet.casefold(),)),)
    if reading.records and _ONE_OBJECT.match(sample):
        return (Constraint("records=", "in", "text", tuple(sorted(reading.records))),)
    return ()


def _has_rows(file: File, sample: bytes, reading: Reading) -> bool:
    """Return whether a file may have rows, given its sample. Only small ones can be empty."""
    if file.size > WHOLE_BYTES:
        return True
    if sample.startswith(b"PAR1"):
        # An empty file is mostly its footer, which takes longer to parse than a file to hash.
        footer = int.from_bytes(sample[-8:-4], "little")
        is_mostly_data = len(sample) > 3 * footer
        return is_mostly_data or bool(reader_of(pa.BufferReader(sample)).metadata.num_rows)
    text = sample.strip()
    may_lack_header = bool(reading.columns and text)
    return may_lack_header or b"\n" in text or text.startswith((b"{", b"[{"))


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


def digest(*parts: bytes) -> str:
    """Return the fingerprint of some bytes."""
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
