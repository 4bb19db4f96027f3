"""What a follower reads from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

from streameval.files.rows import Part

Warn: TypeAlias = Callable[[str], None]

KAFKA = "kafka://"
TURN_BYTES = 1 << 25
"""About the most that one `read` takes from a file, so that checkpoints come in between."""


class Feed(ABC):
    """A log, a folder, a topic or standard input, which gives its new rows a turn at a time."""

    is_behind = False
    """Whether reading has yet to reach what was the end when it last began to catch up."""
    has_ended = False
    """Whether no more rows can come."""
    trouble = ""
    """Why it cannot be read for now, or "" if it can. Meanwhile no wait ends."""
    holds_waits = False
    """Whether it has rows that cannot be read yet, so that no wait may end."""
    rest_seconds = 0.0
    """How long an idle follower should sleep, if looking for new rows is costly."""
    lag = 0
    """How much was left unread by the last `read`, in `lag_unit`."""
    lag_unit = "bytes"

    @abstractmethod
    def read(self) -> list[Part]:
        """Return some of the new rows, and move the read position past them."""

    @abstractmethod
    def saved_position(self) -> dict[str, Any]:
        """Return the read position as plain values, for a checkpoint."""

    def take_skipped(self) -> Counter[str]:
        """Return how many records were no rows, by cause, since this was last called."""
        return Counter()

    def close(self) -> None:  # noqa: B027
        """Release any connection or temporary file."""
