"""Saved states as the commands use them, with their counts of skipped rows."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from streameval import storage
from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator
from streameval.errors import InputError, MergeError

if TYPE_CHECKING:
    from streameval.sources.job import Outcome


def save(path: str, acc: Accumulator, skipped: Mapping[str, int]) -> None:
    storage.write(
        path, saving.to_bytes(acc, {"skipped": dict(sorted(skipped.items()))} if skipped else {})
    )


def load_merged(patterns: Sequence[str]) -> Outcome:
    from streameval.sources.cells.relabelling import merged
    from streameval.sources.job import Outcome
    from streameval.sources.locations.paths import expand

    total, skipped = None, Counter[str]()
    for path in expand(patterns):
        acc, extras = saving.load_with_extras(path)
        try:
            total = acc if total is None else merged([total, acc])
        except MergeError as error:
            raise MergeError(f"{path}: {error}") from None
        skipped.update(skipped_in(extras, path))
    assert total is not None
    return Outcome(total, skipped)


def check_state_target(path: str | None) -> None:
    """Only a state may be overwritten by one."""
    if path and os.path.isfile(path) and os.path.getsize(path) and not storage.is_state(path):
        raise InputError(f"cannot write {path}: it exists, and is not a saved state")


def check_target(path: str | None, inputs: Sequence[str | None]) -> None:
    """Before any reading, so that a long run neither fails at its end nor overwrites its input."""
    if path is None:
        return
    if not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise InputError(f"cannot write {path}: its directory does not exist")
    existing = [each for each in inputs if each and os.path.exists(each)]
    if os.path.exists(path) and any(os.path.samefile(path, each) for each in existing):
        raise InputError(f"cannot write {path}: it is one of the inputs")


def skipped_in(extras: Mapping[str, Any], where: str) -> dict[str, int]:
    """The bad rows recorded in a saved state."""
    skipped = extras.get("skipped", {})
    if not isinstance(skipped, dict) or not all(type(n) is int for n in skipped.values()):
        raise InputError(f"{where}: its record of skipped rows is damaged")
    return skipped
