"""Identifying the rows that a run reads, by a small sample of each file's content."""

from __future__ import annotations

import hashlib
import os
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from streameval import object_store
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.where import Condition
from streameval.files.formats.parquet import reader_of
from streameval.files.locations.stores import File
from streameval.state.contents import Constraint, Contents, Selection

WHOLE_BYTES = 1 << 18
"""A file up to this size is hashed whole. Of a larger one, about this much is sampled."""
START_BYTES = 1 << 12
"""How much of its start identifies a file that may grow."""
_MOST_KEPT_BYTES = 1 << 24
_FINGERPRINT_DIGITS = 16
_SAMPLES = 32
"""How many blocks of a large file are hashed. Each costs a request if the file is remote."""
_REMOTE_SAMPLES = 3
_REMOTE_THREADS = 16
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_ONE_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{(?![^\n]*\}\s*\n\s*\{)")
"""The start of a JSON object that is not followed by another on the next line."""


class _Identity(NamedTuple):
    """What a state records about one file."""

    fingerprints: list[str]
    part: Selection
    """Which of its sheets or lists of records is read."""


class _WatchedFile(File):
    """A file that shows its bytes to `on_read` whenever it is read whole."""

    on_read: Callable[[File, bytes], None] | None = None

    def read(self) -> bytes:
        data = super().read()
        if self.on_read is not None:
            self.on_read(self, data)
        return data


class Fingerprinter:
    """Works out which rows a job counts. The small files that it reads are not read again."""

    def __init__(self, reading: ReadOptions) -> None:
        self._reading = reading
        self._identities: dict[str, _Identity] = {}
        """Those of the small files that were hashed as they were read, by path."""
        self._kept: dict[str, bytes] = {}
        """The bytes of the other small files that have been read, by path."""
        self._kept_bytes = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a new one, since a job is sent to other machines, which read other files."""
        return Fingerprinter, (self._reading,)

    def watched(self, file: File) -> File:
        """Return the file to read in place of this one, so that it need not be read twice."""
        if file.kind != "file" or file.size > WHOLE_BYTES:
            return file
        watched = _WatchedFile._make(file)
        watched.on_read = self._note
        return watched

    def contents_of(self, files: Sequence[File]) -> Contents:
        """Return the record of which rows are counted when these files are read."""
        stored = [file for file in files if file.kind == "file"]
        if any(object_store.is_url(file.path) for file in stored):
            with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
                identities = list(pool.map(self._identity_of, stored))
        else:
            identities = list(map(self._identity_of, stored))
        fingerprints_by_part: dict[Selection, list[str]] = {}
        for fingerprints, part in identities:
            fingerprints_by_part.setdefault(part, []).extend(fingerprints)

        has_stream = any(file.kind == "stream" for file in files)
        contents = Contents.of_a_stream() if has_stream else Contents()
        conditions = selection_of(self._reading)
        for part, fingerprints in fingerprints_by_part.items():
            contents |= Contents.of(fingerprints, (*part, *conditions))
        return contents

    def _note(self, file: File, data: bytes) -> None:
        """Keep a file's bytes while there is room, and otherwise hash them now.

        Hashing hands the GIL to the other readers, so it costs less once they have finished.
        """
        with self._lock:
            has_room = self._kept_bytes + len(data) <= _MOST_KEPT_BYTES
            if has_room:
                self._kept_bytes += len(data)
                self._kept[file.path] = data
        if not has_room:
            with suppress(pa.ArrowException, OSError):  # Its reader will say how it is damaged.
                self._identities[file.path] = _identify(file, _decompressed(data), self._reading)

    def _identity_of(self, file: File) -> _Identity:
        if file.path in self._identities:
            return self._identities[file.path]
        data = self._kept.get(file.path)
        sample = _sample(file) if data is None else _decompressed(data)
        return _identify(file, sample, self._reading)


def contents_of(files: Sequence[File], reading: ReadOptions) -> Contents:
    """Return the record of which rows are counted when these files are read in this way."""
    return Fingerprinter(reading).contents_of(files)


def of_a_growing_file(path: str, start: bytes) -> str | None:
    """Return a fingerprint that stays the same while lines are added to the file at `path`.

    `start` is its first bytes. Return None if they are too few to tell files apart, or no text.
    """
    start = start[:START_BYTES]
    if len(start) < START_BYTES or b"\0" in start:
        return None
    place = path if object_store.is_url(path) else os.path.abspath(path)
    return digest(os.fsencode(place), start)


def selection_of(reading: ReadOptions) -> Selection:
    """Return the conditions that a row must meet to be counted, as a state saves them."""
    given_headers = [[name.casefold() for name in names] for names in reading.columns or ()]
    constraints = []
    for text in reading.where or ():
        constraint = Condition(text).constraint()
        if not constraint:
            continue
        # Another run may give this name to another of a headerless file's columns.
        name = constraint.column
        places = [header.index(name) for header in given_headers if name in header]
        if places:
            constraint = constraint._replace(column=f"{name} at {places}")
        constraints.append(constraint)
    return tuple(sorted(constraints, key=str))


def _identify(file: File, sample: bytes, reading: ReadOptions) -> _Identity:
    """Return what a state records about a file, given its sample."""
    # A part with only a header is the same in every run, and holds no row that could count twice.
    if file.is_one_of_several and not _has_rows(file, sample, reading):
        return _Identity([], ())
    # Equal bytes in another partition stand for other rows.
    partition = ascii(sorted(file.keys.items())).encode()
    fingerprints = [digest(partition, sample)]
    while_growing = of_a_growing_file(file.path, sample)
    if while_growing:
        fingerprints.append(while_growing)
    return _Identity(fingerprints, _part_of(sample, reading))


def _part_of(sample: bytes, reading: ReadOptions) -> Selection:
    """Return which sheet or list of records is read, if the file is of a format that has them."""
    if reading.sheet and sample.startswith(b"PK"):
        return (Constraint("sheet=", "in", "text", (reading.sheet.casefold(),)),)
    if reading.records and _ONE_OBJECT.match(sample):
        return (Constraint("records=", "in", "text", tuple(sorted(reading.records))),)
    return ()


def _has_rows(file: File, sample: bytes, reading: ReadOptions) -> bool:
    """Return whether a file may have rows, given its sample. Only small ones can be empty."""
    if file.size > WHOLE_BYTES:
        return True
    if sample.startswith(b"PAR1"):
        # An empty file is mostly its footer, which takes longer to parse than a file to hash.
        footer_size = int.from_bytes(sample[-8:-4], "little")
        is_mostly_data = len(sample) > 3 * footer_size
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
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:_FINGERPRINT_DIGITS]
