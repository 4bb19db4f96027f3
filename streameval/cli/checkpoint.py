"""A follower's files: its state, the lock on it, and the room of waiting rows beside it."""

from __future__ import annotations

import os
import secrets
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from streameval import storage
from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator, snapshot_of
from streameval.errors import InputError
from streameval.inputs.clocks import Clock
from streameval.state import saved_format

if TYPE_CHECKING:
    from streameval.following.waiting_room import WaitingRoom


class Checkpoint:
    """With a room, the next state is written beside the last, under a token. The room then commits
    that token with its rows, and the state is renamed. After a crash, the room says which holds.
    """

    def __init__(self, path: str, stack: ExitStack) -> None:
        self.path, self._stack = os.path.realpath(path), stack
        self._next, self._room_path = f"{self.path}.next", f"{self.path}.waiting"
        self.files = [
            self.path + each for each in ("", ".lock", ".next", ".waiting", ".waiting.wal")
        ]
        self._room: WaitingRoom | None = None
        if os.path.isdir(self.path):
            raise InputError(f"{path} is a folder, and --state takes a file; name one inside it")
        try:
            import fcntl
        except ImportError:
            raise InputError("follow needs Linux or macOS, whose file locks it uses") from None
        # The state itself is replaced at each save, so the lock needs a file of its own.
        lock = stack.enter_context(open(f"{self.path}.lock", "ab"))  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another follower is using {self.path}") from None
        for each in (self.path, self._next):
            storage.remove_leftovers(each)

    def open_room(self, names: list[str], clock: Clock | None) -> WaitingRoom:
        if find_spec("duckdb") is None:
            raise InputError("follow with truth= needs its extra: pip install 'streameval[cli]'")
        from streameval.following.waiting_room import WaitingRoom

        self._room = room = WaitingRoom(self._room_path, names, clock)
        self._stack.callback(room.close)
        if os.path.exists(self._next):
            is_committed = _token_in(saving.load_with_extras(self._next)[1]) == room.notes.get(
                "token"
            )
            os.replace(self._next, self.path) if is_committed else os.remove(self._next)
        return room

    def load(self) -> tuple[Accumulator, dict[str, Any]] | None:
        """With its read position. None on a first start."""
        acc, extras = (
            saving.load_with_extras(self.path) if os.path.exists(self.path) else (None, {})
        )
        if self._room and _token_in(extras) != self._room.notes.get("token"):
            raise InputError(
                f"{self.path} and {self._room_path} were not saved together; restore both from one "
                "copy, or remove both to start anew"
            )
        if acc is None:
            return None
        if not isinstance(extras.get("follow"), dict):
            raise InputError(f"{self.path} was not saved by follow, and has no read position")
        return acc, extras["follow"]

    def save(self, state: Accumulator, place: dict[str, Any]) -> None:
        """After an OSError, it can be tried again."""
        if self._room is None:
            return storage.write(
                self.path, saved_format.encode(snapshot_of(state), {"follow": place})
            )
        self._room.notes["token"] = token = secrets.token_hex(8)
        storage.write(
            self._next,
            saved_format.encode(snapshot_of(state), {"follow": place | {"token": token}}),
        )
        self._room.commit()
        try:
            os.replace(self._next, self.path)
        except OSError as error:
            raise InputError(f"cannot replace {self.path}: {error}; nothing is lost") from None


def _token_in(extras: dict[str, Any]) -> str | None:
    place = extras.get("follow")
    return place.get("token") if isinstance(place, dict) else None
