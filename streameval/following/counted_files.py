"""The files of a folder that have been counted, and whether a new one repeats their rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from streameval.files.locations.copies import could_recur
from streameval.files.locations.names import without_format
from streameval.files.locations.paths import partitioned
from streameval.files.locations.stores import File
from streameval.following.row_prints import MODULUS, HashedRows, PrintTable, RowPrint

MOST_GONE = 10_000
"""How many of the files that are gone are remembered."""
_LEAST_ROWS_IN_A_TOTAL = 32
_LEAST_DISTINCT_ROWS = 6
"""Files with fewer rows, and fewer distinct ones, could have a checksum in common by chance."""

Version = tuple[int, int, int]
"""A file's size, modification time and inode."""


def version_of(file: File) -> Version:
    """Return what changes when a file does, and stays when it is renamed."""
    inode = file.identity[1] if isinstance(file.identity, tuple) else 0
    return file.size, file.modified, inode


def total_of(prints: Iterable[RowPrint]) -> tuple[int, int]:
    """Return the number of rows in some files, and their checksum."""
    prints = list(prints)
    return sum(each.rows for each in prints), sum(each.checksum for each in prints) % MODULUS


@dataclass(eq=False)
class CountedFile:
    """A file as it was when its rows were counted."""

    path: str
    version: Version
    print: RowPrint
    fingerprints: Sequence[str]
    departure: int = 0
    """0 while it is there. Files that were first missed at the same time share a number."""

    @property
    def file(self) -> File:
        return partitioned(File(self.path))

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    def may_share_rows_with(self, file: File) -> bool:
        """Return False for a file in another partition, where equal cells stand for other rows."""
        return all(file.keys.get(name, value) == value for name, value in self.file.keys.items())


class CountedFiles:
    """The record of a folder's counted files, in the order in which they were counted."""

    def __init__(self, saved: Mapping[str, Any], root: str, fingerprints: set[str]) -> None:
        """Paths are saved without their start, `root`. `fingerprints` is changed in place."""
        self._root = root
        self._fingerprints = fingerprints
        self.all = [
            CountedFile(root + path, (size, time, inode), RowPrint(*rows), marks, int(departure))
            for path, (size, time, inode), rows, marks, departure in saved.get("files", ())
        ]
        self.forgotten_until = int(saved.get("forgotten_until", -1))
        """The latest modification time of a file that is no longer remembered."""
        self._present = {each.path: each for each in self.all if not each.departure}
        self._table: PrintTable | None = None
        self._saved: dict[str, Any] | None = None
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
                    each.departure,
                )
                for each in self.all
            ]
            self._saved = {"files": files, "forgotten_until": self.forgotten_until}
        return self._saved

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
            departure = max(each.departure for each in self.all) + 1
            for each in missing:
                if not each.departure and present.get(each.path) is not each:
                    each.departure = departure
            self._present = present
            self._saved = None
        self._gone = [each for each in missing if each.departure]
        self._sets = None
        return pending, moves

    def add(self, new: CountedFile, replaced: Sequence[CountedFile] = ()) -> None:
        """Record a file, and drop the records of any files whose rows it now stands for."""
        if replaced:
            self._drop(replaced)
        self.all.append(new)
        self._present[new.path] = new
        self._fingerprints.update(new.fingerprints)
        self._saved = None
        if self._table:
            self._table.extend([new.print])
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
        self._table = None
        self._sets = None

    def repeated_in(
        self, file: File, hashed: HashedRows, fingerprints: Sequence[str]
    ) -> list[CountedFile]:
        """Return the counted files whose rows are in a new file, beyond any chance."""
        if not self._fingerprints.isdisjoint(fingerprints) and not could_recur(file):
            for each in self.all:
                if each.print[:2] == hashed.print[:2] and {*each.fingerprints} & {*fingerprints}:
                    return [each]
        if self._table is None:
            self._table = PrintTable([each.print for each in self.all])
        found = (self.all[place] for place in np.flatnonzero(hashed.holds(self._table)))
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
        return files if is_in_partition and _have_a_telling_total(files) else []

    def take_doubtful_folders(self) -> list[str]:
        """Return the folders whose files all went at once, and seem to live on in later ones.

        This catches the compactions that no single file shows. Each is returned only once.
        """
        departure = max((each.departure for each in self._gone), default=0)
        by_folder: dict[str, list[CountedFile]] = {
            each.folder: [] for each in self._gone if each.departure == departure
        }
        for each in self.all:
            if each.departure in (0, departure) and each.folder in by_folder:
                by_folder[each.folder].append(each)
        doubtful = []
        for folder, files in by_folder.items():
            gone = list(takewhile(lambda each: each.departure, files))
            later = [each.print for each in files[len(gone) :] if not each.departure]
            if len(gone) > 1 and _have_a_telling_total(gone) and _may_hold(later, gone):
                doubtful.append(folder)
                self._drop(gone)
                self._saved = None
        return doubtful


def _have_a_telling_total(files: Sequence[CountedFile]) -> bool:
    distinct = {value for each in files for value in each.print.sample}
    rows = sum(each.print.rows for each in files)
    return rows >= _LEAST_ROWS_IN_A_TOTAL or len(distinct) >= _LEAST_DISTINCT_ROWS


def _may_hold(later: Sequence[RowPrint], gone: Sequence[CountedFile]) -> bool:
    """Return whether fewer files have just the same rows, or one could hide them among others."""
    rows, checksum = total_of(each.print for each in gone)
    largest = max(gone, key=lambda each: each.print.rows).print
    if any(each.rows >= rows and not each.would_show(largest) for each in later):
        return True
    for each in later[: len(gone) - 1]:
        rows -= each.rows
        checksum -= each.checksum
        if (rows, checksum % MODULUS) == (0, 0):
            return True
    return False
