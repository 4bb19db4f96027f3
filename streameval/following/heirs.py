"""Telling which file is which, in a log that is renamed, copied, compressed and truncated.

A file is known by its content, and its inode only breaks ties. So a copy takes over its original's
mark, and a truncated file loses it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from streameval.following.log_files import DIGESTED_BYTES, LogFile, Mark

_COPYING_NANOSECONDS = 60 * 10**9


class Heirs:
    """Gives each mark to the file that has it now."""

    def __init__(self, files: Sequence[LogFile], marks: Sequence[Mark]) -> None:
        self.live = next((each for each in files if each.is_live), None)
        self.unknown = list(files)
        self.doubtful: list[LogFile] = []
        """Those known only by bytes that another file could have too."""
        self._heirs: dict[int, LogFile] = {}
        self._marks = marks
        originals = [at for at, mark in enumerate(marks) if mark.copy_of is None]
        copies = [at for at, mark in enumerate(marks) if mark.copy_of is not None]
        self._by_inode(originals)
        self._by_content(originals)
        self._by_short_copy(originals, [marks[at] for at in copies])
        self._by_inode(copies)
        self._by_content(copies)
        self._if_refilled()
        self.known = [self._heirs[at] for at in sorted(self._heirs)]
        self.orphans = [marks[at] for at in self._left(originals) if not marks[at].is_finished]
        self.vanished = [marks[at] for at in self._left(originals)]
        """The marks that no file has. Those that were not finished are the orphans."""

    @property
    def may_have_rotated(self) -> bool:
        if (live := self.live) is None or live in self.unknown:
            return True
        return not (live.has_a_row_before(live.mark.offset) or live.is_as_at(live.mark))

    def _left(self, places: Iterable[int]) -> list[int]:
        return [at for at in places if at not in self._heirs]

    def _give(self, at: int, file: LogFile, mark: Mark | None = None) -> None:
        file.mark, self._heirs[at] = mark or self._marks[at], file
        self.unknown.remove(file)

    def _by_inode(self, places: list[int]) -> None:
        files = {each.inode: each for each in self.unknown}
        for at in self._left(places):
            mark = self._marks[at]
            if (file := files.get(mark.inode)) in self.unknown and file is not None:
                is_same = not file.is_live and file.is_as_at(mark)
                # An inode is used again, so nothing but a header proves little.
                is_proof = file.has_a_row_before(mark.offset) if not is_same else True
                if is_same or (file.bears(mark) and (is_proof or not mark.is_finished)):
                    self._give(at, file)

    def _by_content(self, places: list[int]) -> None:
        """The longest mark is the most particular. The live file is tried first."""
        for at in sorted(self._left(places), key=lambda at: -self._marks[at].offset):
            mark = self._marks[at]
            for file in sorted(self.unknown, key=lambda each: not each.is_live):
                if not mark.offset or (file.is_live and mark.is_finished) or not file.bears(mark):
                    continue
                if file.has_a_row_before(mark.offset) or file.size == mark.offset:
                    self._give(at, file)
                    self.doubtful += [file] * (mark.is_finished and file.repeats_itself())
                    break

    def _by_short_copy(self, places: list[int], copies: list[Mark]) -> None:
        """Rows that were read between a copy and the truncation leave the copy under the mark."""
        for at in self._left(places):
            mark = self._marks[at]
            if mark.is_finished or not mark.offset:
                continue
            fresh = [
                each
                for each in copies
                if each.copy_of == mark.inode
                and mark.modified - each.modified < _COPYING_NANOSECONDS
            ]
            for file in reversed(self.unknown):
                is_its_copy = file.starts_as(mark) or any(map(file.bears, fresh))
                if is_its_copy and not file.is_live and file.size < mark.offset:
                    self._give(at, file, file.marked_at(file.size, mark.line))
                    break

    def _if_refilled(self) -> None:
        """A truncated file still bears its mark if the same bytes were written again."""
        at = next((at for at, file in self._heirs.items() if file is self.live), None)
        if at is None or (live := self.live) is None or live.inode != live.mark.inode:
            return
        for file in self.unknown if live.has_a_row_before(live.mark.offset) else ():
            if file.is_named and file.bears(live.mark) and not file.is_the_start_of(live):
                self._give(at, file)
                live.mark = Mark(live.inode)
                return self.unknown.append(live)


def foreign(file: LogFile, copy_of: LogFile | None = None) -> Mark:
    """Only its start is digested, so that an old compressed file need not be unpacked."""
    mark = file.marked_at(len(file.read(0, 8 * DIGESTED_BYTES)))
    inode = copy_of.inode if copy_of else None
    return replace(mark, is_finished=True, is_foreign=True, copy_of=inode)
