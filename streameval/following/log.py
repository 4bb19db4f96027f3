"""Reading what has been added to a log, through any rotations."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from streameval.files.formats.json_rows import JsonLines
from streameval.files.formats.text import (
    BLOCK_BYTES,
    HEAD_BYTES,
    MAX_RECORD_BYTES,
    TextBlock,
    TextSource,
    line_breaks,
)
from streameval.files.rows import Part
from streameval.following.feed import TURN_BYTES, Feed
from streameval.following.file_finder import FileFinder, FilesChanged
from streameval.following.file_matching import FileMatching
from streameval.following.gaps import Notices
from streameval.following.log_files import LogFile, ReadPosition
from streameval.following.log_fingerprints import LogFingerprints
from streameval.following.log_reader import LogReader
from streameval.following.survey import Survey, SurveyRules


@dataclass
class LogProgress:
    """How far a log has been read. Its fields are saved."""

    marks: list[ReadPosition] = field(default_factory=list)
    """The read position of each of its files, oldest first."""
    damaged: list[str] = field(default_factory=list)
    """The versions of the archives whose damage has been recorded as a gap."""


class Log(Feed):
    """A log file and its rotations, which are surveyed anew at each read."""

    def __init__(
        self,
        finder: FileFinder,
        reader: LogReader,
        progress: LogProgress,
        rules: SurveyRules,
        notices: Notices,
        fingerprints: LogFingerprints,
        is_once: bool,
    ) -> None:
        self._finder = finder
        self._reader = reader
        self._progress = progress
        self._rules = rules
        self._notices = notices
        self._fingerprints = fingerprints
        self._is_once = is_once
        if rules.is_first_start:
            with self._surveyed() as survey:
                progress.marks = [file.as_seen(file.position) for file in survey.files]
            self._rules = replace(rules, is_first_start=False)

    def saved_position(self) -> dict[str, Any]:
        return {
            "header": self._reader.header,
            "rotated": list(self._finder.patterns),
            "temporary_gaps": list(self._notices.temporary_gaps),
            **asdict(self._progress),
        }

    def close(self) -> None:
        self._finder.keep_unpacked([])

    def read(self) -> list[Part]:
        with self._surveyed() as survey:
            self.trouble = survey.absence
            self.is_behind = False
            if survey.absence:
                reason = f"{self._finder.path} {survey.absence}, and no copy was found"
                self._notices.set_temporary_gaps([reason])
                return []
            for warning in survey.warnings:
                self._notices.warn(warning)
            for reason in survey.gaps:
                self._notices.record_gap(reason)
            parts = self._read_on(survey.files)
            self._progress = LogProgress(
                [file.position for file in survey.files], [file.version for file in survey.damaged]
            )
            self.lag = sum(file.unread for file in survey.files)
            if not self.is_behind:
                self._notices.set_temporary_gaps(self._unended_rows(survey.files))
            return parts

    def _read_on(self, files: list[LogFile]) -> list[Part]:
        """Return a turn's rows from the oldest files that have some, and move their positions."""
        # Once the writer is in the new file, it will add no more to the old ones.
        has_moved_on = any(file.is_live and file.size for file in files)
        parts: list[Part] = []
        for file in files:
            before = file.position
            is_closed = bool(file.unpacked) or (has_moved_on and not file.is_live)
            if file.unread and not self.is_behind:
                # The last line of a damaged archive may be only the start of a row.
                ends_a_row = is_closed and not file.is_cut_short
                self.is_behind = self._advance(file, ends_a_row, parts)
                if file.is_cut_short and not self.is_behind:
                    file.position = replace(file.position, is_foreign=True)
            self._fingerprints.renew(file, before)
            is_finished = not file.unread and (is_closed or file.position.is_finished)
            file.position = file.as_seen(replace(file.position, is_finished=is_finished))
        return parts

    def _unended_rows(self, files: list[LogFile]) -> Iterator[str]:
        """Yield a gap's reason for each CSV file that a last read leaves with a likely row."""
        if not self._is_once:
            return
        for file in files:
            if not file.unread:
                continue
            source = self._source(file, is_closed=False)
            rest = file.read(file.position.offset, HEAD_BYTES)
            if source and self._reader.may_be_a_row(source, rest):
                yield (
                    f"the end of {file.path} is not counted until a line break or a closing quote "
                    "shows that its row is whole"
                )

    @contextmanager
    def _surveyed(self) -> Iterator[Survey]:
        """Open the log's files as they all are at one moment."""
        positions = self._progress.marks
        widely = False
        while True:
            with ExitStack() as stack, suppress(FilesChanged):
                files = self._finder.open_all(stack, positions, widely)
                matching = FileMatching(files, positions)
                if matching.lost and not widely:
                    widely = True
                    continue
                survey = Survey(self._finder, matching, self._rules, self._progress.damaged)
                yield survey
                unread = [file for file in survey.files if file.unread]
                self._finder.keep_unpacked(survey.incomplete + unread)
                return

    def _source(self, file: LogFile, is_closed: bool) -> TextSource | None:
        head = file.read(0, HEAD_BYTES)
        if is_closed:
            head += b"\n"
        return self._reader.source(str(file.path), head)

    def _advance(self, file: LogFile, is_closed: bool, parts: list[Part]) -> bool:
        """Add a turn's rows to `parts`, and return whether there is more to read at once.

        The last line of a file that `is_closed` is a whole row, even with no line break.
        """
        before = file.position
        size = file.size
        end_before_reading = file.position_at(size)
        source = self._source(file, is_closed)
        if source is None:
            return False
        start = _next_row(file, source, is_closed)
        if start is None:
            return False

        offset = start
        line = before.line
        blocks: list[TextBlock] = []
        while offset < min(size, start + TURN_BYTES):
            used, text = self._records_at(file, source, offset, is_closed)
            if not used:
                break
            blocks.append(TextBlock(text, line))
            offset += used
            line += line_breaks(text)
        reached = file.position_at(offset, line)

        is_intact = file.matches(before) and file.matches(end_before_reading)
        if not (is_intact and file.read(size - 1, 1)):
            return True  # It was truncated while being read. The next survey finds its copy.
        parts.extend(self._reader.part(source, block) for block in blocks)
        file.position = reached
        return offset >= start + TURN_BYTES or (bool(blocks) and not file.is_live)

    def _records_at(
        self, file: LogFile, source: TextSource, offset: int, is_closed: bool
    ) -> tuple[int, bytes]:
        """Return how many bytes from `offset` on make a block of whole records, and their text."""
        for most_bytes in (BLOCK_BYTES, MAX_RECORD_BYTES):  # One record may exceed a block.
            data = file.read(offset, most_bytes)
            is_last = is_closed and offset + len(data) == file.size
            used, text = self._reader.whole_records(source, data, is_last)
            if used:
                return used, text
        return 0, b""


def _next_row(file: LogFile, source: TextSource, is_closed: bool) -> int | None:
    """Return where the first unread row starts, or None if that is not known yet."""
    offset = file.position.offset
    if offset <= source.body_start:
        return min(source.body_start, file.size)
    if file.read(offset - 1, 1) in (b"\n", b"\r"):
        return offset
    # The position is inside a line, whose start was counted or skipped.
    rest, line_break, _ = file.read(offset, MAX_RECORD_BYTES).partition(b"\n")
    if isinstance(source, JsonLines) and rest.strip():
        return offset
    if line_break or is_closed or len(rest) == MAX_RECORD_BYTES:
        return offset + len(rest) + len(line_break)
    return None
