"""Saved states as the commands use them, with their counts of skipped rows."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from streameval import object_store, storage
from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator
from streameval.cli.runs import Runs
from streameval.errors import InputError, MergeError


class State(NamedTuple):
    acc: Accumulator
    skipped: Counter[str]
    runs: Runs


def save(path: str, state: State) -> None:
    extras = {"skipped": dict(sorted(state.skipped.items())), "runs": state.runs.saved()}
    storage.write(path, saving.to_bytes(state.acc, {n: v for n, v in extras.items() if v}))


def load_merged(patterns: Sequence[str]) -> State:
    from streameval.sources.cells.relabelling import merged
    from streameval.sources.locations.paths import expand

    total, skipped, runs = None, Counter[str](), Runs()
    for path in (file.path for file in expand(patterns)):
        acc, extras = saving.load_with_extras(path)
        try:
            total = acc if total is None else merged([total, acc])
        except MergeError as error:
            raise MergeError(f"{path}: {error}") from None
        skipped.update(skipped_in(extras, path))
        if runs.add(Runs.saved_in(extras, path)) and acc.rows:
            warnings.warn(
                f"{path} holds a run that an earlier state holds too, so its rows count twice",
                stacklevel=2,
            )
    assert total is not None
    return State(total, skipped, runs)


def check_state_target(path: str | None) -> None:
    """Only a state may be overwritten by one."""
    from streameval.sources.locations.stores import store_of

    found = store_of(path).find(path) if path else None
    if found and found.kind == "file" and found.size and not storage.is_state(found.path):
        raise InputError(f"cannot write {path}: it exists, and is not a saved state")


def check_target(path: str | None, inputs: Sequence[str | None]) -> None:
    """Before any reading, so that a long run neither fails at its end nor overwrites its input."""
    if path is None:
        return
    if object_store.is_url(path):
        from streameval.sources.locations.stores import Bucket

        if not Bucket().find(object_store.SCHEME + object_store.key_of(path).partition("/")[0]):
            raise InputError(f"cannot write {path}: its bucket does not exist")
    elif not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise InputError(f"cannot write {path}: its directory does not exist")
    existing = [each for each in inputs if each and os.path.exists(each)]
    if path in inputs or (
        os.path.exists(path) and any(os.path.samefile(path, e) for e in existing)
    ):
        raise InputError(f"cannot write {path}: it is one of the inputs")


def skipped_in(extras: Mapping[str, Any], where: str) -> dict[str, int]:
    """The bad rows recorded in a saved state."""
    skipped = extras.get("skipped", {})
    if not isinstance(skipped, dict) or not all(type(n) is int for n in skipped.values()):
        raise InputError(f"{where}: its record of skipped rows is damaged")
    return skipped
