"""Identifying the rows that a run reads, by a small sample of each file's content."""

from __future__ import annotations

import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from streameval import object_store
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.where import Condition
from streameval.files.formats.parquet import reader_of
from streameval.files.locations import delta
from streameval.files.locations.paths import partitioned
from streameval.files.locations.stores import File
from streameval.state.contents import Constraint, Contents, Selection, qualifiers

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
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TRUTH = "truth="
"""The name of the qualifier for the true labels' files. No partition key has an equals sign."""
_ONE_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{(?![^\n]*\}\s*\n\s*\{)")
"""The start of a JSON object that is not followed by another on the next line."""


class _Identity(NamedTuple):
    """What a sample of one file's bytes says about it."""

    digest: str
    start: bytes
    """The digest of its first bytes, if it is text that is long enough to be told by them."""
    part: Selection
    """Which of its sheets or lists of records is read."""


class _Folder(NamedTuple):
    """Where a file really is, whatever links and working directory led to it."""

    path: str
    keys: dict[str, str]
    """The partition keys in that path."""

    @classmethod
    def at(cls, path: str) -> _Folder:
        real = path if object_store.is_url(path) else os.path.realpath(path)
        keys = partitioned(File(f"{real}/")).keys
        return cls(real, {name: value or "" for name, value in keys.items()})

    def child(self, name: str) -> _Folder:
        """Return the folder of that name inside this one, which must not be a link."""
        keys = partitioned(File(f"{name}/")).keys
        own_keys = {key: value or "" for key, value in keys.items()}
        return _Folder(os.path.join(self.path, name), self.keys | own_keys)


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
        self._folders: dict[str, _Folder] = {}
        self._identities: dict[str, _Identity | None] = {}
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

    def contents_of(
        self, files: Sequence[File], truth: Sequence[File] = (), has_ids: bool = False
    ) -> Contents:
        """Return the record of which rows are counted when these files are read.

        `truth` has the files of their true labels, and `has_ids` says that ids pair the rows.
        """
        stored = [file for file in files if file.kind == "file"]
        has_tiny_file = any(file.size < START_BYTES for file in stored)
        truth_digest = self._digest_of_all(truth) if has_tiny_file else None
        fingerprints_by_part: dict[Selection, list[str]] = {}
        for file, identity in zip(stored, self._identities_of(stored), strict=True):
            if identity:
                fingerprints = self._fingerprints(file, identity, truth_digest, has_ids)
                fingerprints_by_part.setdefault(identity.part, []).extend(fingerprints)
        fingerprints_by_part.setdefault((), []).extend(self._delta_fingerprints(stored))

        has_stream = any(file.kind == "stream" for file in files)
        contents = Contents.of_a_stream() if has_stream else Contents()
        conditions = selection_of(self._reading)
        for part, part_fingerprints in fingerprints_by_part.items():
            contents |= Contents.of(part_fingerprints, (*part, *conditions))
        return contents

    def _folder_at(self, path: str) -> _Folder:
        """Return where a folder is. A lake's folders share their parents, which are found once."""
        if path not in self._folders:
            parent, name = os.path.split(path)
            is_plain_name = name not in ("", os.curdir, os.pardir)
            if is_plain_name and not (object_store.is_url(path) or os.path.islink(path)):
                self._folders[path] = self._folder_at(parent).child(name)
            else:
                self._folders[path] = _Folder.at(path)
        return self._folders[path]

    def _fingerprints(
        self, file: File, identity: _Identity, truth_digest: str | None, has_ids: bool
    ) -> Iterator[str]:
        """Yield the fingerprints of one file."""
        folder = self._folder_at(os.path.dirname(file.path))
        place = os.fsencode(f"{folder.path}/{file.base}")
        # Equal bytes in another partition stand for other rows.
        keys = {name: str(value) for name, value in file.keys.items()} | folder.keys
        if truth_digest and file.size < START_BYTES:
            # So few predictions may be equal by chance, and then their labels tell them apart.
            keys[_TRUTH] = truth_digest
            if has_ids:  # The very same file has the same examples, whatever their labels are now.
                yield digest(place, identity.digest.encode())
        yield identity.digest + qualifiers(keys)
        if identity.start:
            yield digest(place, identity.start)

    def _delta_fingerprints(self, files: Sequence[File]) -> Iterator[str]:
        """Yield a fingerprint for each file of a Delta table, and for each that it replaced."""
        paths_by_table: dict[str, list[str]] = {}
        for file in files:
            if file.table:
                paths_by_table.setdefault(file.table, []).append(file.path)
        for table, paths in paths_by_table.items():
            for path in delta.with_predecessors(table, paths):
                folder, name = os.path.split(path)
                # A name with a UUID is known in any copy of its table.
                unique_name = name if _UUID.search(name) else path
                yield digest(os.fsencode(unique_name)) + qualifiers(self._folder_at(folder).keys)

    def _digest_of_all(self, files: Sequence[File]) -> str | None:
        """Return one digest of some files, or None unless there are some and all are stored."""
        if not files or any(file.kind != "file" for file in files):
            return None
        identities = filter(None, self._identities_of(files))
        return digest(*sorted(identity.digest.encode() for identity in identities))

    def _identities_of(self, files: Sequence[File]) -> list[_Identity | None]:
        if not any(object_store.is_url(file.path) for file in files):
            return list(map(self._identity_of, files))
        with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
            return list(pool.map(self._identity_of, files))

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

    def _identity_of(self, file: File) -> _Identity | None:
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
    start_digest = _digest_of_start(start)
    if not start_digest:
        return None
    folder, name = os.path.split(path)
    return digest(os.fsencode(f"{_Folder.at(folder).path}/{name}"), start_digest)


def _digest_of_start(content: bytes) -> bytes:
    """Return the digest of a file's first bytes, which is empty if they are too few or no text."""
    start = content[:START_BYTES]
    if len(start) < START_BYTES or b"\0" in start:
        return b""
    return hashlib.sha256(start).digest()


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


def _identify(file: File, sample: bytes, reading: ReadOptions) -> _Identity | None:
    """Return what a file's sample says about it, or None if it has no rows."""
    # A part with only a header is the same in every run, and holds no row that could count twice.
    if file.is_one_of_several and not _has_rows(file, sample, reading):
        return None
    return _Identity(digest(sample), _digest_of_start(sample), _part_of(sample, reading))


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
