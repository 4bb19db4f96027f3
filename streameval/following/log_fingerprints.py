"""Identifying the files that a follower has read, so that overlapping states can be refused."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from streameval.files import fingerprints
from streameval.files.cells.reading import ReadOptions
from streameval.files.locations.stores import File
from streameval.following.log_files import LogFile, ReadPosition


class LogFingerprints:
    """Keeps a follower's set of fingerprints up to date as the files of one log are read."""

    def __init__(self, log: File, reading: ReadOptions, held: set[str]) -> None:
        """`held` has the fingerprints that the follower's state holds, and is changed in place."""
        self._log = log
        self._reading = reading
        self._held = held

    def renew(self, file: LogFile, before: ReadPosition) -> None:
        """Take the fingerprints of a file that has been read on from the position `before`."""
        if not file.position.has_rows or file.position.is_foreign:
            return
        if file.position.offset == before.offset and before.fingerprints:
            file.position = replace(file.position, fingerprints=before.fingerprints)
            return
        current = self._as_score_would_take_them(file)
        self._held.difference_update(before.fingerprints)
        self._held.update(current, self._lasting(file))
        file.position = replace(file.position, fingerprints=current)

    def _as_score_would_take_them(self, file: LogFile) -> list[str]:
        with suppress(OSError):  # It has just been rotated. The next read tries again.
            described = self._log._replace(path=str(file.path), size=file.path.stat().st_size)
            return list(fingerprints.contents_of([described], self._reading).selections)
        return []

    def _lasting(self, file: LogFile) -> Iterator[str]:
        """Yield the fingerprints that stay the same while the file grows."""
        start = file.read(0, fingerprints.START_BYTES)
        if growing := fingerprints.of_a_growing_file(self._log.path, start):
            yield growing
        # Two machines' logs may have the same path and first row, but seldom the same inode too.
        lines = start.lstrip().splitlines()
        header_lines = 0 if start.lstrip().startswith(b"{") else 1
        first_row = b"".join(lines[: header_lines + 1])
        path = os.fsencode(os.path.realpath(self._log.path))
        yield fingerprints.digest(path, str(file.inode).encode(), first_row)
