"""Putting a log's rotations in the order in which they were written, by their names.

Modification times are a last resort, since compressing or copying a file renews them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from streameval.following.log_files import CODECS, LogFile, ReadPosition

MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"
YEAR_AND_MONTH = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])"


class Stamp(NamedTuple):
    """The number or date in a rotation's name."""

    form: str
    """The rest of the name. Only stamps of one form can be compared."""
    numbers: tuple[int, ...]
    always_rises: bool
    """True for a date or a long serial number. A short number may count up or down."""


class RotationOrder:
    """The order of files that have given no rows yet, worked out from those that have."""

    def __init__(
        self, stems: Iterable[str], known: Sequence[LogFile], vanished: Sequence[ReadPosition]
    ) -> None:
        """`known` are older files, oldest first. `vanished` are positions that match no file."""
        self._stems = sorted(stems, key=len, reverse=True)
        self._read = [file.path for file in known if not file.position.is_foreign]
        self._left_unread = [
            file.path
            for file in known
            if file.position.is_foreign and file.position.copy_of is None
        ]
        self._vanished = [Path(position.path) for position in vanished]

    def sorted(self, files: Sequence[LogFile]) -> list[LogFile]:
        """Return the files, oldest first."""
        stamps = self._comparable_stamps(files)
        if not stamps:
            return sorted(files, key=lambda file: file.modified)
        rises = self._rises(stamps)
        return sorted(files, key=lambda file: stamps[file].numbers, reverse=not rises)

    def older_than_those_read(self, files: Sequence[LogFile]) -> list[LogFile]:
        """Return the files whose names put them before the newest file that has given rows."""
        stamps = self._comparable_stamps(files)
        read = self._numbers(self._read[-1:], stamps)
        if not read:
            return []
        if self._rises(stamps):
            return [file for file in files if stamps[file].numbers < read[0]]
        return [file for file in files if stamps[file].numbers > read[0]]

    def _rises(self, stamps: dict[LogFile, Stamp]) -> bool:
        """Return whether later files have higher numbers. With logrotate they have lower ones."""
        if any(stamp.always_rises for stamp in stamps.values()):
            return True
        lowest = min(stamp.numbers for stamp in stamps.values())
        if read := self._numbers(self._read, stamps):
            if len(read) > 1:
                return read[-2] < read[-1]
            vanished = self._numbers(self._vanished, stamps)
            has_taken_an_old_number = bool(vanished) and read[-1] <= min(vanished)
            return read[-1] < lowest and not has_taken_an_old_number
        if left_unread := self._numbers(self._left_unread, stamps):
            return max(left_unread) < lowest
        if lowest > (1,):  # Where numbers are shifted up, the newest is always 0 or 1.
            return True
        return _were_renamed_in_this_order(sorted(stamps, key=lambda file: stamps[file].numbers))

    def _comparable_stamps(self, files: Sequence[LogFile]) -> dict[LogFile, Stamp]:
        """Return each file's stamp, or nothing unless all have one of the same form."""
        stamps = {file: stamp for file in files if (stamp := self._stamp(file.path))}
        forms = {stamp.form for stamp in stamps.values()}
        return stamps if len(stamps) == len(files) and len(forms) == 1 else {}

    def _numbers(self, paths: Sequence[Path], like: dict[LogFile, Stamp]) -> list[tuple[int, ...]]:
        """Return the numbers in those of the paths whose stamps have the form of `like`."""
        forms = {stamp.form for stamp in like.values()}
        stamps = map(self._stamp, paths)
        return [stamp.numbers for stamp in stamps if stamp and stamp.form in forms]

    def _stamp(self, path: Path) -> Stamp | None:
        """Return None if the name has no number, or a date that does not start with its year."""
        name = path.stem if path.suffix in CODECS else path.name
        stem = next((stem for stem in self._stems if name.startswith(stem)), "")
        name = name.removeprefix(stem)
        for number, month in enumerate(MONTHS, 1):
            name = name.replace(month, f"{number:02}")
        groups = re.findall("[0-9]+", name)
        if not groups:
            return None
        is_long = len(groups[0]) >= len("YYYY")
        if len(groups) > 1 and not is_long:
            return None
        if len(groups[0]) == len("YYYYMMDD") and not re.match(YEAR_AND_MONTH, groups[0]):
            return None
        return Stamp(re.sub("[0-9]+", "#", name), tuple(map(int, groups)), is_long)


def _were_renamed_in_this_order(files: Sequence[LogFile]) -> bool:
    """Return whether the first was the live file when last seen, and the times agree."""
    times = [file.modified for file in files]
    was_live = bool(files[0].position.path)
    return was_live and times == sorted(times) and not any(file.unpacked for file in files)
