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


class Feed(ABC):
    is_behind = False
    """Whether reading has yet to reach what was the end when it last began to catch up."""
    has_ended = False
    trouble = ""
    """Why it cannot be read for now. Meanwhile no wait ends."""
    lag, lag_unit = 0, "bytes"
    """What was there, and was not read."""

    @abstractmethod
    def read(self) -> list[Part]:
        """Some of what is new. The position moves past it."""

    @abstractmethod
    def position(self) -> dict[str, Any]:
        """As it is saved."""

    def take_skipped(self) -> Counter[str]:
        """Return how many records were no rows, by cause, since this was last called."""
        return Counter()

    def close(self) -> None:  # noqa: B027
        """Most have nothing to let go of."""
