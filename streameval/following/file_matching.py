"""Telling which file is which, in a log that is renamed, copied, compressed and truncated.

A file is known by its content, and its inode only breaks ties. So a copy takes over its original's
read position, and a truncated file loses it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from streameval.following.log_files import LogFile, ReadPosition

_COPYING_NANOSECONDS = 60 * 10**9
"""How long the original may still be written to while a rotation copies it."""


class FileMatching:
    """Gives each saved read position to the file that now has the bytes that it was taken of."""

    def __init__(self, files: Sequence[LogFile], positions: Sequence[ReadPosition]) -> None:
        self.live = next((file for file in files if file.is_live), None)
        self.unknown = list(files)
        """The files that match no position."""
        self.doubtful: list[LogFile] = []
        """The files that are known only by bytes that another file could have too."""
        self._positions = positions
        self._file_by_index: dict[int, LogFile] = {}

        originals = [index for index, saved in enumerate(positions) if saved.copy_of is None]
        copies = [index for index, saved in enumerate(positions) if saved.copy_of is not None]
        self._match_by_inode(originals)
        self._match_by_content(originals)
        self._match_short_copies(originals, [positions[index] for index in copies])
        self._match_by_inode(copies)
        self._match_by_content(copies)
        self._rematch_if_refilled()

        self.known = [self._file_by_index[index] for index in sorted(self._file_by_index)]
        """The files that match a position, oldest first."""
        self.vanished = [positions[index] for index in self._unmatched(originals)]
        """The positions that no file matches."""
        self.lost = [position for position in self.vanished if not position.is_finished]
        """The vanished positions whose files may have had unread rows."""

    @property
    def may_have_rotated(self) -> bool:
        """Whether the live file could be another than the one that was last read."""
        live = self.live
        if live is None or live in self.unknown:
            return True
        return not (live.has_a_row_before(live.position.offset) or live.is_as_at(live.position))

    def _unmatched(self, indices: Iterable[int]) -> list[int]:
        return [index for index in indices if index not in self._file_by_index]

    def _match(self, index: int, file: LogFile, position: ReadPosition | None = None) -> None:
        file.position = position or self._positions[index]
        self._file_by_index[index] = file
        self.unknown.remove(file)

    def _match_by_inode(self, indices: list[int]) -> None:
        files = {file.inode: file for file in self.unknown}
        for index in self._unmatched(indices):
            position = self._positions[index]
            file = files.get(position.inode)
            if file is None or file not in self.unknown:
                continue
            if not file.is_live and file.is_as_at(position):
                self._match(index, file)
                continue
            # An inode is used again, so nothing but a header proves little.
            has_proof = file.has_a_row_before(position.offset)
            if file.matches(position) and (has_proof or not position.is_finished):
                self._match(index, file)

    def _match_by_content(self, indices: list[int]) -> None:
        # The furthest position is the most particular, and the live file is the likeliest.
        for index in sorted(self._unmatched(indices), key=lambda i: -self._positions[i].offset):
            position = self._positions[index]
            if not position.offset:
                continue
            for file in sorted(self.unknown, key=lambda file: not file.is_live):
                if (file.is_live and position.is_finished) or not file.matches(position):
                    continue
                if file.has_a_row_before(position.offset) or file.size == position.offset:
                    self._match(index, file)
                    if position.is_finished and file.repeats_itself():
                        self.doubtful.append(file)
                    break

    def _match_short_copies(self, indices: list[int], copies: list[ReadPosition]) -> None:
        """Match copies that end before the position, as rows were read before the truncation."""
        for index in self._unmatched(indices):
            position = self._positions[index]
            if position.is_finished or not position.offset:
                continue
            fresh_copies = [
                copy
                for copy in copies
                if copy.copy_of == position.inode
                and position.modified - copy.modified < _COPYING_NANOSECONDS
            ]
            for file in reversed(self.unknown):
                is_its_copy = file.starts_as(position) or any(map(file.matches, fresh_copies))
                if is_its_copy and not file.is_live and file.size < position.offset:
                    self._match(index, file, file.position_at(file.size, position.line))
                    break

    def _rematch_if_refilled(self) -> None:
        """Move the live file's position to its copy, if it was truncated and refilled alike."""
        live = self.live
        index = next((i for i, file in self._file_by_index.items() if file is live), None)
        if index is None or live is None or live.inode != live.position.inode:
            return
        if not live.has_a_row_before(live.position.offset):
            return
        for file in self.unknown:
            if file.is_named and file.matches(live.position) and not file.is_the_start_of(live):
                self._match(index, file)
                live.position = ReadPosition(live.inode)
                self.unknown.append(live)
                return
