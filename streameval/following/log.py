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
from streameval.following.family import Family, Rotated
from streameval.following.feed import TURN_BYTES, Feed
from streameval.following.gaps import Notices
from streameval.following.heirs import Heirs
from streameval.following.log_files import LogFile, Mark
from streameval.following.log_fingerprints import LogFingerprints
from streameval.following.log_reader import LogReader
from streameval.following.survey import Rules, Survey


@dataclass
class LogPosition:
    """How far a log has been read."""

    marks: list[Mark] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    """The versions of the archives whose damage has been recorded as a gap."""


class Log(Feed):
    def __init__(
        self,
        family: Family,
        reader: LogReader,
        position: LogPosition,
        rules: Rules,
        notices: Notices,
        fingerprints: LogFingerprints,
        is_once: bool,
    ) -> None:
        self._family = family
        self._reader = reader
        self._position = position
        self._rules = rules
        self._notices = notices
        self._fingerprints = fingerprints
        self._is_once = is_once
        if rules.is_first_start:
            with self._surveyed() as survey:
                position.marks = [each.as_seen(each.mark) for each in survey.files]
            self._rules = replace(rules, is_first_start=False)

    def position(self) -> dict[str, Any]:
        return {
            "header": self._reader.header,
            "rotated": list(self._family.patterns),
            "temporary_gaps": list(self._notices.temporary_gaps),
            **asdict(self._position),
        }

    def close(self) -> None:
        self._family.keep_unpacked([])

    def read(self) -> list[Part]:
        with self._surveyed() as survey:
            self.trouble = survey.absence
            self.is_behind = False
            if survey.absence:
                reason = f"{self._family.path} {survey.absence}, and no copy was found"
                self._notices.set_temporary_gaps([reason])
                return []
            for warning in survey.warnings:
                self._notices.warn(warning)
            for reason in survey.gaps:
                self._notices.record_gap(reason)
            parts = self._read_on(survey.files)
            self._position = LogPosition(
                [each.mark for each in survey.files], [each.version for each in survey.damaged]
            )
            self.lag = sum(each.unread for each in survey.files)
            if not self.is_behind:
                self._notices.set_temporary_gaps(self._unended_rows(survey.files))
            return parts

    def _read_on(self, files: list[LogFile]) -> list[Part]:
        # Once the writer is in the new file, it will add no more to the old ones.
        has_moved_on = any(each.is_live and each.size for each in files)
        parts: list[Part] = []
        for each in files:
            before = each.mark
            is_closed = bool(each.unpacked) or (has_moved_on and not each.is_live)
            if each.unread and not self.is_behind:
                # The last line of a damaged archive may be only the start of a row.
                self.is_behind = self._advance(each, is_closed and not each.is_cut_short, parts)
                if each.is_cut_short and not self.is_behind:
                    each.mark = replace(each.mark, is_foreign=True)
            self._fingerprints.renew(each, before)
            is_finished = not each.unread and (is_closed or each.mark.is_finished)
            each.mark = each.as_seen(replace(each.mark, is_finished=is_finished))
        return parts

    def _unended_rows(self, files: list[LogFile]) -> Iterator[str]:
        """Yield a gap's reason for each CSV file that a last read leaves with a likely row."""
        for each in files if self._is_once else ():
            if not each.unread:
                continue
            source = self._source(each, is_closed=False)
            rest = each.read(each.mark.offset, HEAD_BYTES)
            if source and self._reader.may_be_a_row(source, rest):
                yield (
                    f"the end of {each.path} is not counted until a line break or a closing quote "
                    "shows that its row is whole"
                )

    @contextmanager
    def _surveyed(self) -> Iterator[Survey]:
        """Open the log's files as they all are at one moment."""
        marks = self._position.marks
        widely = False
        while True:
            with ExitStack() as stack, suppress(Rotated):
                files = self._family.opened(stack, marks, widely)
                heirs = Heirs(files, marks)
                if heirs.orphans and not widely:
                    widely = True
                    continue
                survey = Survey(self._family, heirs, self._rules, self._position.damaged)
                yield survey
                unread = [each for each in survey.files if each.unread]
                self._family.keep_unpacked(survey.incomplete + unread)
                return

    def _source(self, log: LogFile, is_closed: bool) -> TextSource | None:
        return self._reader.source(str(log.path), log.read(0, HEAD_BYTES) + b"\n" * is_closed)

    def _advance(self, log: LogFile, is_closed: bool, parts: list[Part]) -> bool:
        """Adds to `parts`, and returns whether there is more to read at once."""
        mark, size = log.mark, log.size
        witness = log.marked_at(size)
        if (source := self._source(log, is_closed)) is None:
            return False
        if (start := _next_row(log, source, is_closed)) is None:
            return False
        offset = start
        line, blocks = mark.line, list[TextBlock]()
        while offset < min(size, start + TURN_BYTES):
            for room in (BLOCK_BYTES, MAX_RECORD_BYTES):
                data = log.read(offset, room)
                used, text = self._reader.whole(
                    source, data, is_closed and offset + len(data) == size
                )
                if used:
                    break
            else:
                break
            blocks.append(TextBlock(text, line))
            offset, line = offset + used, line + line_breaks(text)
        reached = log.marked_at(offset, line)
        if not (log.bears(mark) and log.bears(witness) and log.read(size - 1, 1)):
            return True  # It was truncated while being read. The next survey finds its copy.
        parts += (self._reader.part(source, block) for block in blocks)
        log.mark = reached
        return offset >= start + TURN_BYTES or (bool(blocks) and not log.is_live)


def _next_row(log: LogFile, source: TextSource, is_closed: bool) -> int | None:
    """Return where the first unread row starts, or None if that is not known yet."""
    offset = log.mark.offset
    if offset <= source.body_start:
        return min(source.body_start, log.size)
    if log.read(offset - 1, 1) in (b"\n", b"\r"):
        return offset
    # The mark is inside a line, whose start was counted or skipped.
    rest, line_break, _ = log.read(offset, MAX_RECORD_BYTES).partition(b"\n")
    if isinstance(source, JsonLines) and rest.strip():
        return offset
    if line_break or is_closed or len(rest) == MAX_RECORD_BYTES:
        return offset + len(rest) + len(line_break)
    return None
