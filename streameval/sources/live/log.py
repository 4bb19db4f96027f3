"""Reading what has been added to a log, through any rotations."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

from streameval.sources.formats.text import (
    BLOCK_BYTES,
    HEAD_BYTES,
    MAX_RECORD_BYTES,
    TextBlock,
    line_breaks,
)
from streameval.sources.live.family import Family, Rotated
from streameval.sources.live.feed import TURN_BYTES, Feed, Warn
from streameval.sources.live.heirs import Heirs, foreign
from streameval.sources.live.log_files import LogFile, Mark
from streameval.sources.live.log_reader import LogReader
from streameval.sources.rows import Part

_NAME_THEM = "give the names of its rotations with rotated="


class Log(Feed):
    def __init__(
        self, family: Family, reader: LogReader, marks: list[Mark] | None, warn: Warn,
        unseen_before: int = 0,
    ) -> None:  # fmt: skip
        """Without `marks`, it starts at the top of the live file, and leaves older ones unread.

        Files from `unseen_before` a time may lack marks, since other names were looked for then.
        """
        self._family, self._reader, self._warn = family, reader, warn
        self._marks, self._unseen_before = marks or [], unseen_before
        self._is_new, self._damaged = marks is None, set[object]()
        if self._is_new:
            with self._surveyed() as files:
                self._marks = [each.as_seen(each.mark) for each in files]
            self._is_new = False

    def position(self) -> dict[str, Any]:
        marks, patterns = list(map(asdict, self._marks)), list(self._family.patterns)
        return {"header": self._reader.header, "marks": marks, "rotated": patterns}

    def close(self) -> None:
        self._family.keep_unpacked([])

    def read(self) -> list[Part]:
        with self._surveyed() as files:
            if self.trouble:  # The marks stay, so that it is known if it comes back.
                self.is_behind = False
                return []
            # Once the writer is in the new file, it will add no more to the old ones.
            has_moved_on = any(each.is_live and each.size for each in files)
            parts, self.is_behind = list[Part](), False
            for each in files:
                is_closed = bool(each.unpacked) or (has_moved_on and not each.is_live)
                if each.unread and not self.is_behind:
                    self.is_behind = self._advance(each, is_closed, parts)
                is_finished = not each.unread and (is_closed or each.mark.is_finished)
                each.mark = each.as_seen(replace(each.mark, is_finished=is_finished))
            self._marks = [each.mark for each in files]
            self.lag = sum(each.unread for each in files)
            return parts

    @contextmanager
    def _surveyed(self) -> Iterator[list[LogFile]]:
        """The log's files, open and each with its mark, in the order in which they were written."""
        widely = False
        while True:
            with ExitStack() as stack, suppress(Rotated):
                files = self._family.opened(stack, self._marks, widely)
                heirs = Heirs(files, self._marks)
                if heirs.orphans and not widely:
                    widely = True
                    continue
                ours = self._with_the_new(heirs)
                self._warn_of_losses(heirs, ours)
                yield ours
                self._family.keep_unpacked(
                    [f for f in files if f.identity in self._damaged or (f in ours and f.unread)]
                )
                return

    def _with_the_new(self, heirs: Heirs) -> list[LogFile]:
        live, files = [heirs.live] if heirs.live else [], [*heirs.known]
        for file in heirs.unknown:
            if file.is_live or not file.is_named or not (file.unpacked or file.size):
                continue
            originals = (each for each in [*live, *files] if not each.mark.is_foreign)
            original = next(filter(file.is_the_start_of, originals), None)
            if self._is_new:
                file.mark = foreign(file, original)
            elif self._is_damaged(file):
                continue
            else:
                self._judge(file, original, heirs)
            files.append(file)
        old = [each for each in files if not each.is_live]
        # Only a file that has given rows is known to be older than those that were never seen.
        return sorted(old, key=lambda each: each.modified if each.mark.line == 1 else 0) + live

    def _judge(self, file: LogFile, original: LogFile | None, heirs: Heirs) -> None:
        """Whether a file that has appeared is a rotation that was never seen live."""
        name, log = file.path, self._family.path
        if original:
            file.mark = foreign(file, original)
            heirs.doubtful += [file] * file.repeats_itself()
        elif not heirs.may_have_rotated or file.modified < self._unseen_before:
            file.mark = foreign(file)
            self._warn(f"{name} is not counted: {log} was not rotated to it since it was last read")
        elif self._family.may_be_a_strangers(name):
            self._warn(f"{name} is counted as a rotation of {log}; if it is none, {_NAME_THEM}")

    def _is_damaged(self, file: LogFile) -> bool:
        if not (file.unpacked and file.size >= 0 and file.unpacked.fault):
            return False
        is_being_packed = file.path.with_suffix("").exists() and file.mark == Mark(file.inode)
        if file.identity not in self._damaged and not is_being_packed:
            self._warn(f"rows of {file.path} may be missing, as it is cut short or damaged")
        self._damaged.add(file.identity)
        return True

    def _warn_of_losses(self, heirs: Heirs, files: list[LogFile]) -> None:
        log = self._family.path
        # A file that had no rows yet has nothing to be known by.
        new = [f for f in files if f in heirs.unknown and not (f.is_live or f.mark.is_foreign)]
        is_lost = any(mark.line > 1 or not new for mark in heirs.orphans)
        was_missing, self.trouble = (
            self.trouble,
            "it is missing" if is_lost and not heirs.live else "",
        )
        if self.trouble:
            if not was_missing:
                self._warn(
                    f"{log} is missing, and no copy was found; nothing more of it is counted "
                    f"until it is back; if it was moved, {_NAME_THEM}"
                )
            return
        if is_lost:
            self._warn(
                f"{log} was truncated, edited or replaced, and no copy was found; any rows added "
                "since it was last read are not counted, and any old rows that it still holds "
                f"count twice; if it was moved, {_NAME_THEM}"
            )
        for file in heirs.doubtful:
            self._warn(
                f"{file.path} is taken for a copy, as its bytes have been read before; but its "
                "rows repeat, so it may hold new ones, which are then not counted"
            )
        for file in heirs.known:
            has_moved = file.as_seen(file.mark).path != file.mark.path
            if has_moved and not (file.is_named or file.mark.is_finished):
                self._warn(
                    f"{log} was rotated to {file.path}, a name that is not looked for, so a second "
                    f"rotation since it was last read would be missed; {_NAME_THEM}"
                )
            if file.unread:
                self._is_damaged(file)

    def _advance(self, log: LogFile, is_closed: bool, parts: list[Part]) -> bool:
        """Adds to `parts`, and returns whether there is more to read at once."""
        mark, size = log.mark, log.size
        witness = log.marked_at(size)
        head = log.read(0, HEAD_BYTES) + b"\n" * is_closed
        if (source := self._reader.source(str(log.path), head)) is None:
            return False
        start = offset = max(mark.offset, min(source.body_start, size))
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
