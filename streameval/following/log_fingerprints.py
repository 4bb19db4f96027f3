"""Identifying the files that a follower has read, so that overlapping states can be refused."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from streameval.files import fingerprints
from streameval.files.cells.reading import Reading
from streameval.files.locations.stores import File
from streameval.following.log_files import LogFile, Mark


class LogFingerprints:
    def __init__(self, log: File, reading: Reading, found: set[str]) -> None:
        """`found` is kept up to date. It has the fingerprints that the follower's state holds."""
        self._log = log
        self._reading = reading
        self._found = found

    def renew(self, file: LogFile, before: Mark) -> None:
        """Take the fingerprints of a file that has been read on from the mark `before`."""
        if not file.mark.has_rows or file.mark.is_foreign:
            return
        if file.mark.offset == before.offset and before.fingerprints:
            file.mark = replace(file.mark, fingerprints=before.fingerprints)
            return
        present = self._as_score_would_take_them(file)
        self._found.difference_update(before.fingerprints)
        self._found.update(present, self._lasting(file))
        file.mark = replace(file.mark, fingerprints=present)

    def _as_score_would_take_them(self, file: LogFile) -> list[str]:
        with suppress(OSError):  # It has just been rotated. The next read tries again.
            described = self._log._replace(path=str(file.path), size=file.path.stat().st_size)
            return list(fingerprints.contents_of([described], self._reading).selections)
        return []

    def _lasting(self, file: LogFile) -> Iterator[str]:
        """Yield those that stay the same while the file grows."""
        start = file.read(0, fingerprints.START_BYTES)
        if growing := fingerprints.of_a_growing_file(self._log.path, start):
            yield growing
        # Two machines' logs may have the same path and first row, but seldom the same inode too.
        lines = start.lstrip().splitlines()
        first_row = b"".join(lines[: 1 if start.lstrip().startswith(b"{") else 2])
        place = os.fsencode(os.path.realpath(self._log.path))
        yield fingerprints.digest(place, str(file.inode).encode(), first_row)
