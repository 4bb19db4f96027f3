"""Standard input, which cannot be read again after a crash."""

from __future__ import annotations

import os
import select
from typing import Any

from streameval.errors import InputError
from streameval.files.fingerprints import START_BYTES, digest
from streameval.files.formats.text import TextBlock, TextSource
from streameval.files.rows import Part
from streameval.following.feed import Feed
from streameval.following.log_reader import LogReader

CUT_OFF = "standard input was not read to its end when the follower last stopped"

_READS_A_TURN, _PATIENCE_SECONDS = 64, 0.1


class StandardInput(Feed):
    def __init__(
        self, reader: LogReader, is_read_to_its_end: bool, fingerprints: set[str] | None
    ) -> None:
        """`fingerprints` has those of earlier streams, or is None if rows may be sent again."""
        self._reader, self._waiting, self._is_read_to_its_end = reader, b"", is_read_to_its_end
        self._source: TextSource | None = None
        self._fingerprints = fingerprints
        self._start = b""

    def position(self) -> dict[str, Any]:
        return {"header": self._reader.header, "marks": [], "is_cut_off": not self.has_ended}

    def _refuse_a_replay(self, more: bytes) -> None:
        if self._fingerprints is None or len(self._start) == START_BYTES:
            return
        self._start += more[: START_BYTES - len(self._start)]
        rows = self._start.splitlines()
        # Streams of a few kinds of row may start alike by chance.
        if len(self._start) < START_BYTES or 2 * len(set(rows)) < len(rows):
            return
        fingerprint = digest(self._start)
        if fingerprint in self._fingerprints:
            raise InputError(
                "standard input starts with rows that this state has counted; send only new rows, "
                "or follow the file itself with a new state="
            )
        self._fingerprints.add(fingerprint)

    def read(self) -> list[Part]:
        pieces: list[bytes] = []
        patience = _PATIENCE_SECONDS if self._is_read_to_its_end else 0
        while not self.has_ended and select.select([0], [], [], 0 if pieces else patience)[0]:
            pieces.append(os.read(0, 1 << 16))
            self.has_ended = not pieces[-1]
            if len(pieces) == _READS_A_TURN:
                break
        has_more = self._is_read_to_its_end or len(pieces) == _READS_A_TURN
        self.is_behind = has_more and not self.has_ended
        more = b"".join(pieces)
        self._refuse_a_replay(more)
        self._waiting += more
        if self._source is None:
            self._source = self._reader.source(
                "standard input", self._waiting + b"\n" * self.has_ended
            )
            self._waiting = self._waiting[self._source.body_start if self._source else 0 :]
        parts = []
        while self._source and self._waiting:
            used, text = self._reader.whole(self._source, self._waiting, self.has_ended)
            if not used:
                break
            parts.append(self._reader.part(self._source, TextBlock(text, 1)))
            self._waiting = self._waiting[used:]
        return parts
