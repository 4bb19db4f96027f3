"""What becomes of labels that come twice, or never."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from streameval.errors import InputError, brief
from streameval.inputs import times
from streameval.inputs.clocks import Clock, Timed
from streameval.inputs.present import DAY, Present
from streameval.state import settings


@dataclass(frozen=True)
class Lateness:
    repeated: str = "error"
    unlabelled: str = "error"
    """Or "skip", or the label to assume."""
    wait: int | None = None
    """In the clock's instants."""

    @classmethod
    def of(cls, clock: Clock | None, repeated: Any, unlabelled: Any, wait: Any) -> Lateness:
        repeated = settings.choice("repeated", repeated or "error", ("error", "first", "last"))
        if not isinstance(unlabelled, str | int | None):
            raise InputError(f'unlabelled={brief(unlabelled)} is not "error", "skip" or a label')
        if wait is not None:
            if clock is None:
                raise InputError("wait= runs on the predictions' own time, so it needs time=")
            wait = (times.duration if isinstance(clock, Timed) else clock.length)("wait", wait)
        return cls(repeated, "error" if unlabelled is None else str(unlabelled), wait)

    @property
    def assumed(self) -> str | None:
        return None if self.unlabelled in ("error", "skip") else self.unlabelled

    def present(self, clock: Clock) -> Present:
        """One misdated row can cut at most a quarter off any wait."""
        leeway = (self.wait or 0) // 4
        return Present(clock, min(leeway, DAY) if isinstance(clock, Timed) else leeway)


STRICT = Lateness()
