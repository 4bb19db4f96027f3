"""Deciding which of a log's files are to be read, and which rows cannot be accounted for."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from streameval.errors import InputError
from streameval.following.file_finder import FileFinder
from streameval.following.file_matching import FileMatching
from streameval.following.log_files import LogFile, ReadPosition
from streameval.following.rotation_order import RotationOrder


@dataclass(frozen=True)
class SurveyRules:
    """What a survey must know besides the files and their read positions."""

    is_first_start: bool = False
    """If so, only the live file is read."""
    if_rewritten: str | None = None
    """For a file that may hold rows that were counted: "read", "skip", or None to stop."""
    unseen_before: int = 0
    """Files from before this time may lack positions, since other names were looked for then."""


class Survey:
    """One look at a log's files. Raises InputError if rows could count twice."""

    def __init__(
        self,
        finder: FileFinder,
        matching: FileMatching,
        rules: SurveyRules,
        damaged_before: Collection[str],
    ) -> None:
        self._finder = finder
        self._matching = matching
        self._rules = rules
        self._damaged_before = damaged_before
        self.warnings: list[str] = []
        self.gaps: list[str] = []
        self.damaged: list[LogFile] = []
        """Archives that are cut short, and whose gap has been or is now reported."""
        self.incomplete: list[LogFile] = []
        """Archives that cannot be read to their end, also those that are still being written."""
        self.files = self._in_order()
        """The files, oldest first, each with its read position."""
        self.absence = self._absence()
        """Why nothing can be read for now, if that is so."""
        if not (self.absence or rules.is_first_start):
            self._note_doubtful_files()
            self._account_for_lost_files()

    def _in_order(self) -> list[LogFile]:
        """Return the log's files in the order in which they were written."""
        matching = self._matching
        known = [file for file in matching.known if not file.is_live]
        for file in known:
            if file.position.is_another_writers and file.is_named and self._finder.patterns:
                file.position = ReadPosition(file.inode)  # The user has now named it as a rotation.
        appeared = self._appeared(known)
        # Only a file that has given rows is known to be older than those that were never seen.
        older = [
            file for file in known + appeared if file.position.is_foreign or file.position.has_rows
        ]
        newer = [file for file in known + appeared if file not in older]
        order = RotationOrder(self._finder.stems, older, matching.vanished)
        if matching.vanished or self._rules.unseen_before:
            for file in order.older_than_those_read(newer):
                if file in appeared:
                    file.position = file.foreign_position()
                    self.gaps.append(
                        f"{file.path} is not counted: its name makes it older than rows that were "
                        "read, so it may be an edited copy"
                    )
        live = [matching.live] if matching.live else []
        return older + order.sorted(newer) + live

    def _appeared(self, known: Sequence[LogFile]) -> list[LogFile]:
        """Return the files that are new beside the log. Any not to be read become foreign."""
        matching = self._matching
        live = [matching.live] if matching.live else []
        appeared: list[LogFile] = []
        for file in matching.unknown:
            if file.is_live or not file.is_named or not (file.unpacked or file.size):
                continue
            if not self._rules.is_first_start and file.is_cut_short:
                self._note_cut_short(file)
                continue
            candidates = [*live, *known, *appeared]
            ours = (other for other in candidates if not other.position.is_foreign)
            original = next(filter(file.is_the_start_of, ours), None)
            if original or self._rules.is_first_start:
                file.position = file.foreign_position(original)
                if original and file.repeats_itself():
                    matching.doubtful.append(file)
            else:
                self._leave_out_unless_a_rotation(file, known)
            appeared.append(file)
        return appeared

    def _leave_out_unless_a_rotation(self, file: LogFile, known: Sequence[LogFile]) -> None:
        finder = self._finder
        could_be_one = (
            self._matching.may_have_rotated and file.modified >= self._rules.unseen_before
        )
        if finder.may_be_another_writers(file.path):
            ours = (other.path for other in known if not other.position.is_foreign)
            alike = next(filter(finder.may_be_another_writers, ours), None)
            if could_be_one and alike:
                raise InputError(
                    f"{file.path} may be a rotation of {finder.path}, as {alike.name} is, or "
                    "another writer's log; give the names of the rotations with rotated=, or for "
                    "labels truth_rotated="
                )
            file.position = replace(file.foreign_position(), is_another_writers=True)
            self.warnings.append(
                f"{file.path} is not counted, as its name suggests another writer's log; if it is "
                f"a rotation of {finder.path}, name it with rotated=, or for labels truth_rotated="
            )
        elif not could_be_one:
            file.position = file.foreign_position()
            self.warnings.append(
                f"{file.path} is not counted: {finder.path} was not rotated to it since it was "
                "last read"
            )

    def _note_cut_short(self, file: LogFile) -> None:
        """Record a gap for an incomplete archive, unless it has one or may still be growing."""
        self.incomplete.append(file)
        if file.version in self._damaged_before:
            self.damaged.append(file)
            return
        if file in self._matching.unknown:
            is_being_compressed = file.path.with_suffix("").exists()
            if is_being_compressed or not self._matching.may_have_rotated:
                return
        self.damaged.append(file)
        self.gaps.append(f"rows of {file.path} may be missing, as it is cut short or damaged")

    def _absence(self) -> str:
        """Return why the log cannot be read for now, or "" if it can.

        The positions are kept meanwhile, so that a log that comes back is read on exactly.
        """
        live = self._matching.live
        if not self._has_lost_a_file():
            return ""
        if live is None:
            return "is missing"
        is_emptied = live in self._matching.unknown and not self._new_files_with_rows()
        if is_emptied and self._may_have_been_edited() and self._rules.if_rewritten != "read":
            return "was emptied"
        return ""

    def _new_files(self) -> list[LogFile]:
        unknown = self._matching.unknown
        return [file for file in self.files if file in unknown and not file.position.is_foreign]

    def _new_files_with_rows(self) -> list[LogFile]:
        return [file for file in self._new_files() if file.has_a_row_before(file.size)]

    def _has_lost_a_file(self) -> bool:
        # A file that had no rows has nothing to be known by, so any new rotation may be it.
        has_a_new_rotation = any(not file.is_live for file in self._new_files())
        return any(position.has_rows or not has_a_new_rotation for position in self._matching.lost)

    def _has_a_new_damaged_file(self) -> bool:
        return any(file.version not in self._damaged_before for file in self.damaged)

    def _may_have_been_edited(self) -> bool:
        """Return whether a file that gave rows is gone, with no damaged archive to explain it."""
        had_rows = any(position.has_rows for position in self._matching.lost)
        return had_rows and not self._has_a_new_damaged_file()

    def _note_doubtful_files(self) -> None:
        for file in self._matching.doubtful:
            self.gaps.append(
                f"{file.path} is taken for a copy and not counted, as the same bytes have been "
                "read before; but this log has identical rows, so the file may hold new ones"
            )
        for file in self._moved_to_other_names():
            self.gaps.append(
                f"{self._finder.path} was rotated to {file.path}, a name that is not looked for, "
                "so other rotations may have been missed (--rotated and --truth-rotated give the "
                "names)"
            )
        for file in self._matching.known:
            if file.unread and file.is_cut_short:
                self._note_cut_short(file)

    def _moved_to_other_names(self) -> list[LogFile]:
        return [
            file
            for file in self._matching.known
            if not (file.is_named or file.position.is_finished)
            and file.as_seen(file.position).path != file.position.path
        ]

    def _account_for_lost_files(self) -> None:
        if self._has_lost_a_file() and not self._has_a_new_damaged_file():
            self.gaps.append(
                f"a file of {self._finder.path} was truncated, edited or removed, and no copy was "
                "found, so rows that were added after it was last read may be missing"
            )
        suspects = self._may_hold_counted_rows()
        if suspects and self._rules.if_rewritten is None:
            raise InputError(
                f"{suspects[0].path} was edited, trimmed or replaced, so it may hold rows that "
                "were counted before; to count it anew, use a new state=; to go on, pass "
                'if_rewritten="read" if all its rows are new, or if_rewritten="skip" to count '
                "only those added from now on; if the log was rotated to another name, give that "
                "with rotated=, or for labels truth_rotated="
            )
        if self._rules.if_rewritten == "skip":
            for file in suspects:
                file.position = file.position_at_end()
                self.gaps.append(
                    f"the first {file.size:,} bytes of {file.path} were skipped, as it was "
                    "rewritten, and they may hold new rows"
                )

    def _may_hold_counted_rows(self) -> list[LogFile]:
        """Return the files that would be read from their start, but may not be all new."""
        if self._may_have_been_edited():
            return self._new_files_with_rows()
        live = self._matching.live
        if live is None or live.position.offset or not live.has_a_row_before(live.size):
            return []
        # An editor keeps the old file under a name such as app.log.bak, which looks like a move.
        for file in self._moved_to_other_names():
            ending = file.path.name.removeprefix(self._finder.path.name)
            if file.position.has_rows and not re.search("[0-9]", ending):
                return [live]
        earlier = [file for file in self.files[:-1] if not file.position.is_foreign]
        return [live] if earlier and live.has_rows_of(earlier[-1]) else []
