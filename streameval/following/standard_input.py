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

_DESCRIPTOR = 0
_READ_BYTES = 1 << 16
_READS_A_TURN = 64
_PATIENCE_SECONDS = 0.1


class StandardInput(Feed):
    """Reads what has arrived on standard input, without waiting long for more."""

    def __init__(
        self, reader: LogReader, is_read_to_its_end: bool, fingerprints: set[str] | None
    ) -> None:
        """`fingerprints` has those of earlier streams, or is None if rows may be sent again."""
        self._reader = reader
        self._is_read_to_its_end = is_read_to_its_end
        self._fingerprints = fingerprints
        self._source: TextSource | None = None
        self._start = b""
        self._unparsed = b""

    def saved_position(self) -> dict[str, Any]:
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
        more = self._receive()
        self._refuse_a_replay(more)
        self._unparsed += more
        if self._source is None:
            head = self._unparsed + b"\n" if self.has_ended else self._unparsed
            self._source = self._reader.source("standard input", head)
            if self._source is None:
                return []
            self._unparsed = self._unparsed[self._source.body_start :]
        parts = []
        while self._unparsed:
            used, text = self._reader.whole_records(self._source, self._unparsed, self.has_ended)
            if not used:
                break
            parts.append(self._reader.part(self._source, TextBlock(text, 1)))
            self._unparsed = self._unparsed[used:]
        return parts

    def _receive(self) -> bytes:
        """Return a turn's bytes, and note whether the input has ended or has more."""
        pieces: list[bytes] = []
        timeout = _PATIENCE_SECONDS if self._is_read_to_its_end else 0
        while not self.has_ended and len(pieces) < _READS_A_TURN:
            readable, _, _ = select.select([_DESCRIPTOR], [], [], timeout)
            if not readable:
                break
            pieces.append(os.read(_DESCRIPTOR, _READ_BYTES))
            self.has_ended = not pieces[-1]
            timeout = 0
        has_more = self._is_read_to_its_end or len(pieces) == _READS_A_TURN
        self.is_behind = has_more and not self.has_ended
        return b"".join(pieces)
