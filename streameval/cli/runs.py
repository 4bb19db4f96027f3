"""Which runs of the command a saved state holds, so that adding one in twice is noticed."""

from __future__ import annotations

import hashlib
import heapq
import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from streameval import object_store
from streameval.accumulators.base import Accumulator
from streameval.errors import InputError

if TYPE_CHECKING:
    from streameval.sources.locations.stores import File

MOST = 4096
"""Of more, a state keeps the least ids. Two states that share many runs then still share those."""


class Runs:
    def __init__(self, ids: Iterable[str] = ()) -> None:
        self._ids = set(ids)

    @classmethod
    def new(cls) -> Runs:
        return cls([secrets.token_hex(8)])

    @classmethod
    def of_reading(cls, files: Sequence[File], where: object, acc: Accumulator) -> Runs:
        """The same files read the same way are the same run, and save the same bytes."""
        if any(file.kind == "stream" for file in files):
            return cls.new()
        paths = (f.path if object_store.is_url(f.path) else os.path.abspath(f.path) for f in files)
        read = ascii([sorted(zip(paths, (file.modified for file in files), strict=True)), where])
        return cls([hashlib.sha256(read.encode() + acc.to_bytes()).hexdigest()[:16]])

    @classmethod
    def saved_in(cls, extras: Mapping[str, Any], where: str) -> Runs:
        ids = extras.get("runs", [])
        if not isinstance(ids, list) or not all(isinstance(each, str) for each in ids):
            raise InputError(f"{where}: its record of runs is damaged")
        return cls(ids)

    def __bool__(self) -> bool:
        return bool(self._ids)

    def add(self, other: Runs) -> bool:
        """Returns whether any was here already."""
        is_repeated = not self._ids.isdisjoint(other._ids)
        self._ids |= other._ids
        return is_repeated

    def saved(self) -> list[str]:
        return heapq.nsmallest(MOST, self._ids)
