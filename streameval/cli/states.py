"""Saved states as the commands use them, with their counts of skipped rows."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from streameval import object_store, storage
from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.labelling import Labelling
from streameval.cli.runs import Runs
from streameval.errors import InputError, MergeError

if TYPE_CHECKING:
    from streameval.sources.cells.feeder import Outcome


class State(NamedTuple):
    outcome: Outcome
    runs: Runs


def save(path: str, state: State) -> None:
    storage.write(path, to_bytes(state))


def to_bytes(state: State, **more: Any) -> bytes:
    (acc, skipped, labelling), handle = state.outcome, Handle(state.outcome.acc)
    extras = {"skipped": dict(sorted(skipped.items())), "runs": state.runs.saved(), **more}
    extras = {name: value for name, value in extras.items() if value}
    if labelling is not None:
        kept = labelling.in_windows_of(handle.clock, handle.keep) if handle.clock else labelling
        extras["labelling"] = kept.saved()
    return saving.to_bytes(acc, extras)


def state_of(acc: Accumulator, extras: Mapping[str, Any], where: str) -> State:
    from streameval.sources.cells.feeder import Outcome

    skipped = extras.get("skipped", {})
    if not isinstance(skipped, dict) or not all(type(n) is int for n in skipped.values()):
        raise InputError(f"{where}: its record of skipped rows is damaged")
    outcome = Outcome(acc, Counter(skipped), Labelling.saved_in(extras, where))
    return State(outcome, Runs.saved_in(extras, where))


def load_merged(patterns: Sequence[str]) -> State:
    from streameval.sources.cells.relabelling import merged
    from streameval.sources.locations.paths import expand

    total, runs = None, Runs()
    for path in (file.path for file in expand(patterns)):
        own, own_runs = state_of(*saving.load_with_extras(path), path)
        try:
            acc = own.acc if total is None else merged([total.acc, own.acc])
        except MergeError as error:
            raise MergeError(f"{path}: {error}") from None
        total = own if total is None else total.plus(own._replace(acc=acc.empty_like()))
        total = total._replace(acc=acc)
        if runs.add(own_runs) and own.acc.rows:
            warnings.warn(
                f"{path} holds a run that an earlier state holds too, so its rows count twice",
                stacklevel=2,
            )
    assert total is not None
    return State(total, runs)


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
