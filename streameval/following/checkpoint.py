"""A follower's files: its state, the lock on it, and the store of pending rows beside it."""

from __future__ import annotations

import os
import secrets
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from streameval import storage
from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator, snapshot_of
from streameval.errors import InputError
from streameval.files.joins.lateness import ASSUME
from streameval.inputs.clocks import Clock
from streameval.state import saved_format
from streameval.state.provenance import ESTIMATE

if TYPE_CHECKING:
    from streameval.following.pending_store import PendingStore

Progress: TypeAlias = dict[str, Any]
"""What is saved beside the counts: the options, and how far each source has been read."""

_SUFFIXES = ("", ".lock", ".next", ".waiting", ".waiting.wal")


class Checkpoint:
    """Saves the counts, the read positions and any pending rows as one.

    With pending rows that takes three steps. The next state is written beside the last, with a
    random token. The store commits that token with its rows. The new state is renamed over the
    old. After a crash, the store's token says which of the two states holds.
    """

    def __init__(self, path: str, resources: ExitStack) -> None:
        """Lock the state at `path` until `resources` is closed."""
        self.path = os.path.realpath(path)
        self.files = [self.path + suffix for suffix in _SUFFIXES]
        self._resources = resources
        self._next_path = f"{self.path}.next"
        self._store_path = f"{self.path}.waiting"
        self._store: PendingStore | None = None
        if os.path.isdir(self.path):
            raise InputError(f"{path} is a folder, and state= takes a file; name one inside it")
        self._lock()
        storage.remove_leftovers(self.path)
        storage.remove_leftovers(self._next_path)

    def open_store(self, sources: list[str], clock: Clock | None) -> PendingStore:
        """Open the pending rows, and finish or undo a save that a crash interrupted."""
        if find_spec("duckdb") is None:
            raise InputError("follow with truth= needs its extra: pip install 'streameval[cli]'")
        from streameval.following.pending_store import PendingStore

        store = PendingStore(self._store_path, sources, clock)
        self._resources.callback(store.close)
        self._store = store
        if os.path.exists(self._next_path):
            _, extras = saving.load_with_extras(self._next_path)
            if _token_in(extras) == store.notes.get("token"):
                os.replace(self._next_path, self.path)
            else:
                os.remove(self._next_path)
        return store

    def load(self) -> tuple[Accumulator, Progress] | None:
        """Return the saved counts and progress, or None on a first start."""
        state = None
        extras: dict[str, Any] = {}
        if os.path.exists(self.path):
            state, extras = saving.load_with_extras(self.path)
        if self._store and _token_in(extras) != self._store.notes.get("token"):
            raise InputError(
                f"{self.path} and {self._store_path} were not saved together; restore both from "
                "one copy, or remove both to start anew"
            )
        if state is None:
            return None
        if not isinstance(extras.get("follow"), dict):
            raise InputError(
                f"{self.path} was not saved by follow, and has no read position; give state= a new "
                "path"
            )
        return state, upgraded(extras["follow"], state)

    def save(self, state: Accumulator, progress: Progress) -> None:
        """Write a checkpoint. After an OSError the last one stands, and this can be tried again."""
        if self._store is None:
            _write(self.path, state, progress)
            return
        token = secrets.token_hex(8)
        self._store.notes["token"] = token
        _write(self._next_path, state, progress | {"token": token})
        self._store.commit()
        try:
            os.replace(self._next_path, self.path)
        except OSError as error:
            # Another try would overwrite the only state that matches the committed rows.
            raise InputError(f"cannot replace {self.path}: {error}; nothing is lost") from None

    def _lock(self) -> None:
        try:
            import fcntl
        except ImportError:
            raise InputError("follow needs Linux or macOS, whose file locks it uses") from None
        # The state itself is replaced at each save, so the lock needs a file of its own.
        lock = self._resources.enter_context(open(f"{self.path}.lock", "ab"))  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another follower is using {self.path}; stop it first, or give state= another path"
            ) from None
        # Closing is not enough while a forked child, such as a data loader, has the file open.
        self._resources.callback(fcntl.flock, lock, fcntl.LOCK_UN)


def upgraded(progress: Progress, state: Accumulator) -> Progress:
    """Return saved progress in today's terms. Releases 1.0 and 1.1 took "estimate" for a label."""
    options = progress.get("options")
    is_estimate = isinstance(options, dict) and options.get("unlabelled") == ESTIMATE
    if not is_estimate or state.spec.is_partly_labelled:
        return progress
    return progress | {"options": progress["options"] | {"unlabelled": ASSUME + ESTIMATE}}


def _write(path: str, state: Accumulator, progress: Progress) -> None:
    storage.write(path, saved_format.encode(snapshot_of(state), {"follow": progress}))


def _token_in(extras: dict[str, Any]) -> str | None:
    progress = extras.get("follow")
    return progress.get("token") if isinstance(progress, dict) else None
