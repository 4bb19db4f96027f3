"""The files of a folder that have been counted, and whether a new one repeats their rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from streameval.files.locations.copies import could_recur
from streameval.files.locations.names import without_format
from streameval.files.locations.paths import partitioned
from streameval.files.locations.stores import File
from streameval.following.row_prints import (
    HashedRows,
    PrintIndex,
    RowPrint,
    have_a_telling_total,
    total_of,
)
from streameval.following.row_traces import Trace, Traces

MOST_GONE = 10_000
"""How many of the files that are gone are remembered."""

Version = tuple[int, int, int]
"""A file's size, modification time and inode."""


def version_of(file: File) -> Version:
    """Return what changes when a file does, and stays when it is renamed."""
    inode = file.identity[1] if isinstance(file.identity, tuple) else 0
    return file.size, file.modified, inode


@dataclass(eq=False)
class CountedFile:
    """A file as it was when its rows were counted."""

    path: str
    version: Version
    print: RowPrint
    fingerprints: Sequence[str]
    trace: Trace
    new_rows: int
    """How many of its rows were counted when it was last read, and not before."""
    departure: int = 0
    """0 while it is there. Files that went with no file counted in between share a number."""
    is_reported: bool = False
    """Whether a gap has said that its rows may have been counted twice."""

    @property
    def file(self) -> File:
        return partitioned(File(self.path))

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def partition(self) -> tuple[object, ...]:
        return _partition_of(self.folder)

    def may_share_rows_with(self, file: File) -> bool:
        """Return False for a file in another partition, where equal cells stand for other rows."""
        return all(file.keys.get(name, value) == value for name, value in self.file.keys.items())


@lru_cache(maxsize=1 << 16)
def _partition_of(folder: str) -> tuple[object, ...]:
    return tuple(partitioned(File(f"{folder}/")).keys.items())


class CountedFiles:
    """The record of a folder's counted files, in the order in which they were counted."""

    def __init__(self, saved: Mapping[str, Any], root: str, fingerprints: set[str]) -> None:
        """Paths are saved without their start, `root`. `fingerprints` is changed in place."""
        self._root = root
        self._fingerprints = fingerprints
        self.all = [
            CountedFile(
                root + path, (size, time, inode), RowPrint(*rows), marks, Trace(*trace), *rest
            )
            for path, (size, time, inode), rows, marks, trace, *rest in saved.get("files", ())
        ]
        self.forgotten_until = int(saved.get("forgotten_until", -1))
        """The latest modification time of a file that is no longer remembered."""
        self._present = {each.path: each for each in self.all if not each.departure}
        self._next_departure = int(saved.get("next_departure", 1))
        self._last_departure = max((each.departure for each in self.all), default=0)
        self._prints: PrintIndex[CountedFile] | None = None
        self._traces: Traces | None = None
        self._dropped: set[CountedFile] = set()
        """The records that are still in `_prints`, since making that again is slow."""
        self._saved: dict[str, Any] | None = None
        self.changes = 0
        """How often the record has changed in this run."""
        self._gone: list[CountedFile] = []
        self._sets: dict[tuple[int, int], list[CountedFile]] | None = None

    def saved(self) -> dict[str, Any]:
        """Return the record as plain values. It is the same object until something changes."""
        if self._saved is None:
            files = [
                (
                    each.path.removeprefix(self._root),
                    each.version,
                    each.print,
                    each.fingerprints,
                    (each.trace.identifiers, each.trace.hashes, tuple(each.trace.sightings)),
                    each.new_rows,
                    each.departure,
                    each.is_reported,
                )
                for each in self.all
            ]
            self._saved = {
                "files": files,
                "forgotten_until": self.forgotten_until,
                "next_departure": self._next_departure,
            }
        return self._saved

    def note_change(self) -> None:
        """Have `saved` take up a change that was made to a record."""
        self._saved = None
        self.changes += 1

    @property
    def paths(self) -> set[str]:
        """The paths of the counted files that have not been missed."""
        return set(self._present)

    def at(self, path: str) -> CountedFile | None:
        """Return the counted file that was last seen at a path, unless it has since been missed."""
        return self._present.get(path)

    def match(self, files: Sequence[File]) -> tuple[list[File], list[tuple[File, File]]]:
        """Note what has moved or gone. Return the new or changed files, and each move's ends."""
        present = {}
        others = []
        for file in files:
            known = self._present.get(file.path)
            # A folder that was restored from a backup has new inodes.
            if known and known.version[:2] == (file.size, file.modified):
                present[file.path] = known
            else:
                others.append(file)
        missing = [each for each in self.all if present.get(each.path) is not each]
        by_version = {each.version: each for each in missing}
        moves = []
        for file in others:
            if known := by_version.pop(version_of(file), None):
                moves.append((known.file, file))
                known.path = file.path
                known.departure = 0
                present[file.path] = known
        pending = [file for file in others if file.path not in present]
        for file in pending:
            known = self._present.get(file.path)
            if known and known.path == file.path:
                present[file.path] = known
        if present != self._present:
            for each in missing:
                if not each.departure and present.get(each.path) is not each:
                    each.departure = self._last_departure = self._next_departure
            self._present = present
            self.note_change()
        self._gone = [each for each in missing if each.departure]
        self._sets = None
        return pending, moves

    def add(
        self,
        file: File,
        hashed: HashedRows,
        fingerprints: Sequence[str],
        start: int,
        replaced: Sequence[CountedFile],
    ) -> None:
        """Record a file that is counted from row `start`, in place of the `replaced` records."""
        if replaced:
            self._drop(replaced)
        trace = Trace.of(hashed)
        new_rows = hashed.print.rows - start
        new = CountedFile(file.path, version_of(file), hashed.print, fingerprints, trace, new_rows)
        if self._traces is None:
            self._traces = Traces(each.trace for each in self.all)
        self._traces.note(hashed.identified[start:])
        self._traces.add(trace)
        if self._prints:
            self._prints.add(new, new.print)
        self.all.append(new)
        self._present[new.path] = new
        self._fingerprints.update(new.fingerprints)
        self._next_departure = self._last_departure + 1
        self.note_change()
        if len(self._gone) > MOST_GONE:
            oldest = sorted(self._gone, key=lambda each: each.departure)[:-MOST_GONE]
            self.forgotten_until = max(self.forgotten_until, *(each.version[1] for each in oldest))
            self._drop(oldest)

    def _drop(self, files: Sequence[CountedFile]) -> None:
        dropped = set(files)
        self.all = [each for each in self.all if each not in dropped]
        self._gone = [each for each in self._gone if each not in dropped]
        for each in files:
            self._fingerprints.difference_update(each.fingerprints)
        self._sets = None
        self._dropped |= dropped
        if len(self._dropped) > len(self.all):
            self._prints = self._traces = None
            self._dropped = set()

    def repeated_in(
        self, file: File, hashed: HashedRows, fingerprints: Sequence[str]
    ) -> list[CountedFile]:
        """Return the counted files whose rows are in a new file, beyond any chance."""
        if not self._fingerprints.isdisjoint(fingerprints) and not could_recur(file):
            for each in self.all:
                if each.print[:2] == hashed.print[:2] and {*each.fingerprints} & {*fingerprints}:
                    return [each]
        if self._prints is None:
            self._prints = PrintIndex()
            for each in self.all:
                self._prints.add(each, each.print)
        found = (each for each in self._prints.held_in(hashed) if each not in self._dropped)
        return [each for each in found if each.may_share_rows_with(file)]

    def moved_to(self, file: File, rows: RowPrint) -> CountedFile | None:
        """Return a file that is gone, of which this is a copy with the same time or stem."""
        for each in self._gone:
            if each.print[:2] != rows[:2] or not each.may_share_rows_with(file):
                continue
            has_its_stem = without_format(each.file.base) == without_format(file.base)
            if each.version[1] == file.modified or (has_its_stem and each.path != file.path):
                return each
        return None

    def grown_into(
        self, file: File, hashed: HashedRows, repeated: Sequence[CountedFile]
    ) -> CountedFile | None:
        """Return a file that is gone, if this is the same one, renamed and with more rows."""
        inode = version_of(file)[2]
        for each in self._gone:
            if each.version[2] != inode or not hashed.starts_with(each.print):
                continue
            # Inodes are used again, and a few rows may be the same by chance.
            is_known = each in repeated or each.trace.is_found_in(hashed)
            if is_known and each.may_share_rows_with(file) and set(repeated) <= {each}:
                return each
        return None

    def adding_up_to(self, file: File, total: tuple[int, int]) -> list[CountedFile]:
        """Return several files with just these rows that are in one folder, or went together."""
        if self._sets is None:
            sets = defaultdict[object, list[CountedFile]](list)
            last_departure = max((each.departure for each in self._gone), default=0)
            for each in self.all:
                if each.departure in (0, last_departure):
                    sets[each.folder].append(each)
                    sets[each.folder, each.departure].append(each)
                    sets[each.departure].append(each)
            self._sets = {
                total_of(each.print for each in files): files
                for files in sets.values()
                if sum(bool(each.print.rows) for each in files) > 1
            }
        files = self._sets.get(total, [])
        is_in_partition = all(each.may_share_rows_with(file) for each in files)
        is_telling = have_a_telling_total([each.print for each in files])
        return files if is_in_partition and is_telling else []
