"""Counting each file of a folder, a glob or a lake once, when it is finished."""

from __future__ import annotations

import re
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, takewhile
from typing import Any, NamedTuple

from streameval.errors import InputError
from streameval.files import fingerprints
from streameval.files.cells.roles import NoSuchColumnError, like
from streameval.files.file_reader import FileReader, without_identifiers
from streameval.files.job import Job
from streameval.files.joins.label_order import dates_in, natural_key
from streameval.files.locations.names import compression_of
from streameval.files.locations.paths import suffix_of
from streameval.files.locations.spark_logs import SINK_LOG
from streameval.files.locations.stores import Disk, File
from streameval.files.rows import BATCH_ROWS, Part, Rows, joined
from streameval.files.threads import in_order
from streameval.following.compactions import doubled_files
from streameval.following.counted_files import CountedFile, CountedFiles, Version, version_of
from streameval.following.feed import TURN_BYTES, Feed
from streameval.following.folder_listing import FolderListing
from streameval.following.gaps import Notices
from streameval.following.row_prints import HashedRows, RowPrint, hashed_files, total_of

QUIET_SECONDS = 2.0
"""A file whose format marks no end is finished once it has been unchanged for so long."""
UNENDED_QUIET_SECONDS = 60.0
"""The same for text whose last line has no line break, and so may be half a row."""

_TURN_SECONDS = 1.0
_REMOVAL_SECONDS = 0.02
_REST_PER_LOOK = 20
"""An idle follower sleeps so many times as long as it took to look for changes."""
_MOST_REST_SECONDS = 2.0
_MOST_GAPS = 20
_MAGIC_AT_BOTH_ENDS = (b"PAR1", b"ARROW1")
_MAGIC_OF_A_KNOWN_LENGTH = (b"\x93NUMPY", b"PK\x03\x04")
_ARROW_STREAM = b"\xff\xff\xff\xff"
_END_BYTES = 8
_UNFINISHED = "it has just changed, or lacks its footer or its last line break"
_CHOICES = (
    "if all its rows are new, pass --if-rewritten read; if none is, --if-rewritten skip; or count "
    "the folder afresh with a new --state"
)


class _NotCountedError(Exception):
    """Says why a file is left for now."""


class _Content(NamedTuple):
    """A finished file, as it was read."""

    file: File
    batches: list[Rows]
    fingerprints: list[str]


class Folder(Feed):
    """The files of a folder or a glob. Each is read whole, so a checkpoint has all of it or none.

    A file is *waiting* while its writer may not have finished it. It is *held* if it cannot be
    read or may repeat counted rows, which is a gap until that changes.
    """

    def __init__(
        self,
        job: Job,
        listing: FolderListing,
        saved: Mapping[str, Any],
        notices: Notices,
        held_fingerprints: set[str],
        if_rewritten: str | None,
        is_once: bool,
    ) -> None:
        self._job = job
        self._listing = listing
        self._notices = notices
        self._if_rewritten = if_rewritten
        self._is_once = is_once
        self._reader = FileReader(job.template, job.reading)
        self._fingerprinter = fingerprints.Fingerprinter(job.reading)
        root = re.split(r"[*?[]", notices.source + "/")[0].rpartition("/")[0]
        self._counted = CountedFiles(saved, root, held_fingerprints)
        self._has_read_a_file = bool(self._counted.all)
        self._queue = deque[File]()
        self._waiting: dict[str, File] = {}
        self._held: dict[str, str] = {}
        """The reason for each path."""
        self._doubts: dict[str, str] = dict(saved.get("doubts", ()))
        """Why each file that may repeat rows is held. This outlasts the records that showed it."""
        self._doubts_in_force: set[str] = set()
        self._unreadable: dict[tuple[str, Version], tuple[tuple[str, ...], str]] = {}
        """The columns that each bad file was allowed to lack, and its error."""
        self._first_seen: dict[tuple[str, Version], float] = {}
        self._awaited: set[str] = set()
        """The waiting files that must be counted before the next wait for a label ends."""
        self._has_paused = False
        self._last_checked = -1

    def saved_position(self) -> dict[str, Any]:
        return {
            "folder": self._counted.saved() | {"doubts": list(self._doubts.items())},
            "temporary_gaps": list(self._notices.temporary_gaps),
        }

    def read(self) -> list[Part]:
        if not self._queue:
            self._look()
        contents = self._read_some()
        batches: list[Rows] = []
        hashed = hashed_files([each.batches for each in contents])
        for content, hashed_rows in zip(contents, hashed, strict=True):
            batches += self._new_rows(content, hashed_rows)
        self._check_for_compactions(len(contents))
        self.lag = sum(file.size for file in self._queue)
        self.is_behind = bool(self._queue) or self._pauses()
        if not self.is_behind:
            self._end_round()
        return [[each] for each in joined(batches)]

    # Finding the files to read.

    def _look(self) -> None:
        """Queue the files that are new, changed or waiting, oldest first."""
        start = time.monotonic()
        has_changed = self._listing.has_changed()
        self.rest_seconds = min(_REST_PER_LOOK * (time.monotonic() - start), _MOST_REST_SECONDS)
        pending = list(self._waiting.values())
        self._waiting = {}
        if has_changed or self.trouble:
            self._held = {}
            self._doubts_in_force = set()
            pending = self._listed()
        self._queue.extend(sorted(pending, key=_order))

    def _listed(self) -> list[File]:
        try:
            files = self._files_after_removals()
        except InputError as error:
            if not self._counted.all:
                raise
            self.trouble = str(error)
            return []
        self.trouble = ""
        pending, moves = self._counted.match(files)
        for old, new in moves:
            self._check_partition(old, new)
        now = time.monotonic()
        keys = [(file.path, version_of(file)) for file in pending]
        self._first_seen = {key: self._first_seen.get(key, now) for key in keys}
        self._unreadable = {key: self._unreadable[key] for key in keys if key in self._unreadable}
        if not pending:
            return []
        paths = {file.path for file in pending}
        return [file for file in self._job.with_absent_columns(files) if file.path in paths]

    def _files_after_removals(self) -> list[File]:
        """List the files once no more are going. Half of a retention looks like a compaction."""
        paths = self._counted.paths
        while True:
            files = self._listing.files(self._check_sink_log)
            left = paths & {file.path for file in files}
            if left == paths:
                return files
            paths = left
            time.sleep(_REMOVAL_SECONDS)

    def _check_sink_log(self, is_present: Mapping[str, bool]) -> None:
        """Record a gap if Spark has committed a file since the last counted one, and it is gone."""
        counted = {each.path.rpartition("/")[2] for each in self._counted.all}
        newer = takewhile(lambda name: name not in counted, reversed(list(is_present)))
        missed = [name for name in newer if not is_present[name]]
        if counted and missed:
            self._notices.record_gap(
                f"{SINK_LOG} lists {missed[-1]}, which was removed before it could be counted"
            )

    def _check_partition(self, old: File, new: File) -> None:
        """Record a gap if a move has changed the value of a column that is in use."""
        in_use = ",".join(chain(*self._job.wanted.values())).split(",")
        for name in {*old.keys, *new.keys}:
            if old.keys.get(name) != new.keys.get(name) and like(name, in_use):
                self._notices.record_gap(
                    f"files were moved to another {name}= partition, and their rows stay counted "
                    "under the old one; count the folder afresh with a new --state"
                )

    def _check_for_compactions(self, arrivals: int) -> None:
        """Record a gap for removed files whose rows may have been counted again."""
        record = self._counted.changes
        if record == self._last_checked:
            return
        for gone in doubled_files(self._counted.all, arrivals):
            self._counted.note_change()
            others = f" and {len(gone) - 1} more" if gone[1:] else ""
            self._notices.record_gap(
                f"the rows of {gone[0].path}{others} may have been counted twice, as files were "
                "removed and later ones seem to hold their rows; after a compaction, count the "
                "folder afresh with a new --state, and otherwise pass --accept-gaps"
            )
        self._last_checked = record

    def _pauses(self) -> bool:
        """In a single pass, wait once for new files to settle. Return whether it did."""
        if not (self._is_once and self._waiting) or self._has_paused:
            return False
        self._has_paused = True
        time.sleep(max(0, QUIET_SECONDS - min(map(self._quiet_seconds, self._waiting.values()))))
        return True

    def _end_round(self) -> None:
        reasons = [self.trouble] if self.trouble else list(self._held.values())
        for path, file in self._waiting.items():
            if self._is_once or self._quiet_seconds(file) > UNENDED_QUIET_SECONDS:
                reasons.append(f"{path} is not counted yet, as {_UNFINISHED}")
        if not (self.trouble or self._waiting):
            self._doubts = {key: self._doubts[key] for key in sorted(self._doubts_in_force)}
        self._notices.set_temporary_gaps(sorted(reasons)[:_MOST_GAPS])
        self._has_paused = False
        # A busy folder always has some file waiting, so waits end whenever the earlier ones are in.
        self._awaited = (self._awaited or set(self._waiting)) & self._waiting.keys()
        self.holds_waits = bool(reasons or self._awaited)

    # Reading files.

    def _read_some(self) -> list[_Content]:
        """Read the next files in the queue, and set aside those that are unfinished or bad."""
        contents = []
        size = rows = 0
        deadline = time.monotonic() + _TURN_SECONDS
        while self._queue and size < TURN_BYTES and rows < BATCH_ROWS:
            file = self._queue.popleft()
            size += file.size
            try:
                if content := self._read(file):
                    contents.append(content)
                    self._has_read_a_file = True
                    rows += sum(map(len, content.batches))
                else:
                    self._waiting[file.path] = file
            except _NotCountedError as reason:
                self._hold(file, reason)
            if time.monotonic() > deadline:
                break
        return contents

    def _hold(self, file: File, reason: _NotCountedError) -> None:
        self._held[file.path] = f"{file.path} is not counted: {reason}"

    def _read(self, file: File) -> _Content | None:
        """Return what a file holds, or None if it is unfinished or has changed."""
        key = (file.path, version_of(file))
        lacks, problem = self._unreadable.get(key, (None, ""))
        if lacks != file.lacks:
            try:
                if not self._is_finished(file):
                    return None
                parts = self._reader.parts(file, self._job.wanted, has_identifiers=True)
                is_large = file.size > fingerprints.WHOLE_BYTES
                batches = list(in_order(parts) if is_large else filter(len, chain(*parts)))
                marks = sorted(self._fingerprinter.contents_of([file]).selections)
                return _Content(file, batches, marks) if _is_unchanged(file) else None
            except (InputError, OSError) as error:
                if not _is_unchanged(file) or self._quiet_seconds(file) < QUIET_SECONDS:
                    return None
                if _is_about_the_options(error) and not self._has_read_a_file:
                    raise
                problem = str(error).removeprefix(f"{file.path}: ")
                if isinstance(error, InputError):  # Permissions change without a new version.
                    self._unreadable[key] = (file.lacks, problem)
        raise _NotCountedError(f"{problem}; mend, replace or remove the file")

    def _is_finished(self, file: File) -> bool:
        with open(file.path, "rb") as opened:
            start = opened.read(_END_BYTES)
            opened.seek(max(file.size - _END_BYTES, 0))
            end = opened.read(_END_BYTES)
        for magic in _MAGIC_AT_BOTH_ENDS:
            if start.startswith(magic):
                return file.size > 2 * len(magic) and end.endswith(magic)
        if ".parq" in suffix_of(file.path) and file.size < _END_BYTES:
            return False
        is_text = not start.startswith((*_MAGIC_OF_A_KNOWN_LENGTH, _ARROW_STREAM))
        is_ended = end.rstrip(b"\0").endswith((b"\n", b"\r")) or not end
        is_whole_json = start.lstrip().startswith((b"{", b"[")) and end.endswith((b"}", b"]"))
        if is_text and not (is_ended or is_whole_json or compression_of(file.path)):
            return self._quiet_seconds(file) >= UNENDED_QUIET_SECONDS
        return self._quiet_seconds(file) >= QUIET_SECONDS

    def _quiet_seconds(self, file: File) -> float:
        """Return how long a file has been unchanged, even if its writer's clock is ahead."""
        watched = time.monotonic() - self._first_seen[file.path, version_of(file)]
        return max(watched, time.time() - file.modified / 1e9)

    # Deciding which of its rows are new.

    def _new_rows(self, content: _Content, hashed: HashedRows) -> list[Rows]:
        """Return a file's rows that are to be counted, and record it. Or else hold it."""
        file, batches, marks = content
        try:
            start, replaced = self._first_new_row(file, hashed, marks)
        except _NotCountedError as reason:
            self._hold(file, reason)
            return []
        self._counted.add(file, hashed, marks, start, replaced)
        new = []
        for rows in map(without_identifiers, batches):
            if start < len(rows):
                new.append(rows[start:] if start > 0 else rows)
            start -= len(rows)
        return new

    def _first_new_row(
        self, file: File, hashed: HashedRows, marks: Sequence[str]
    ) -> tuple[int, Sequence[CountedFile]]:
        """Return how many of a file's rows to pass over, and the records that its own replaces."""
        counted = self._counted
        rows = hashed.print
        earlier = counted.at(file.path)
        replaced = [earlier] if earlier else []
        repeated = [
            each for each in counted.repeated_in(file, hashed, marks) if each is not earlier
        ]
        total = total_of([rows])
        # A compaction may also keep the name of one of the files that it joins.
        for originals in (repeated + replaced, counted.adding_up_to(file, total)):
            are_gone = all(each.departure or each is earlier for each in originals)
            if repeated and are_gone and total_of(each.print for each in originals) == total:
                return rows.rows, originals
        if not earlier and (moved := counted.moved_to(file, rows)):
            return rows.rows, [moved]
        if not earlier and (shorter := counted.grown_into(file, hashed, repeated)):
            return shorter.print.rows, [shorter]
        doubt = self._doubt(file, rows, repeated)
        if earlier and not hashed.starts_with(earlier.print):
            doubt = "it was rewritten after its rows were counted"
        if not doubt:
            return (earlier.print.rows if earlier else 0), replaced
        if self._if_rewritten is None:
            self._doubts[_doubt_key(file, rows)] = doubt
            self._doubts_in_force.add(_doubt_key(file, rows))
            raise _NotCountedError(f"{doubt}; {_CHOICES}")
        if self._if_rewritten == "read":
            return 0, replaced
        self._notices.record_gap(f"{file.path} was skipped, as {doubt}, and it may hold new rows")
        return rows.rows, replaced

    def _doubt(self, file: File, rows: RowPrint, repeated: Sequence[CountedFile]) -> str:
        """Return why a file may hold rows that were counted from other files, or "" if not."""
        originals = repeated or self._counted.adding_up_to(file, total_of([rows]))
        if originals and originals != [self._counted.at(file.path)]:
            return f"it repeats rows of {originals[0].path}, as a copy or a compaction does"
        if file.modified <= self._counted.forgotten_until:
            return "it is as old as removed files that are no longer remembered"
        return self._doubts.get(_doubt_key(file, rows), "")


def _doubt_key(file: File, rows: RowPrint) -> str:
    """Return what stays the same when a held file is renamed."""
    return f"{file.modified} {rows.checksum}"


def _order(file: File) -> tuple[Any, ...]:
    return dates_in(file.path), file.modified, natural_key(file.path)


def _is_unchanged(file: File) -> bool:
    with suppress(OSError):
        now = Disk().find(file.path)
        return now is not None and version_of(now) == version_of(file)
    return False


def _is_about_the_options(error: Exception) -> bool:
    """Return whether a file lacks a column, which in the first file suggests a mistyped name."""
    return any(isinstance(each, NoSuchColumnError) for each in (error, error.__context__))
