"""What becomes of labels that come twice, or never."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from streameval.errors import InputError, brief
from streameval.inputs import times
from streameval.inputs.clocks import Clock, TimeClock
from streameval.inputs.times import DAY
from streameval.inputs.watermark import Watermark
from streameval.state import settings
from streameval.state.provenance import ESTIMATE

ASSUME = "assume:"
"""A prefix which says that the rest is a label, even if it is one of the RULES."""
RULES = ("error", "skip", ESTIMATE)


@dataclass(frozen=True)
class Lateness:
    """The options of a join by id. A follower saves them by name."""

    repeated: str = "error"
    """What to do if an id has several labels: "error", or take the "first" or the "last"."""
    unlabelled: str = "error"
    """What to do if a prediction has no label: one of the RULES, or else the label to assume."""
    wait: int | None = None
    """How long a prediction waits for its label, in the clock's instants."""

    @classmethod
    def of(cls, clock: Clock | None, repeated: Any, unlabelled: Any, wait: Any) -> Lateness:
        """Check the options as the user gave them. None stands for the default."""
        repeated = settings.choice("repeated", repeated or "error", ("error", "first", "last"))
        if not isinstance(unlabelled, str | int | None):
            raise InputError(
                f'unlabelled={brief(unlabelled)} is not "error", "skip", "estimate" or a label'
            )
        unlabelled = "error" if unlabelled is None else str(unlabelled)
        if unlabelled.removeprefix(ASSUME) not in RULES:
            unlabelled = unlabelled.removeprefix(ASSUME)
        if wait is not None:
            if clock is None:
                raise InputError(
                    "wait= is measured by the predictions' timestamps, so it needs time= to name "
                    "their column"
                )
            if isinstance(clock, TimeClock):
                wait = times.duration("wait", wait)
            else:
                wait = clock.length("wait", wait)
        return cls(repeated, unlabelled, wait)

    @property
    def assumed(self) -> str | None:
        """The label that a prediction with none is given, if there is one."""
        return None if self.unlabelled in RULES else self.unlabelled.removeprefix(ASSUME)

    @property
    def estimates(self) -> bool:
        """Whether a prediction is counted even while it has no label."""
        return self.unlabelled == ESTIMATE

    def present(self, clock: Clock) -> Watermark:
        """Return a watermark, which says when a wait has passed."""
        # One misdated row can then cut at most a quarter off any wait.
        leeway = (self.wait or 0) // 4
        return Watermark(clock, min(leeway, DAY) if isinstance(clock, TimeClock) else leeway)


STRICT = Lateness()
"""The default, under which every id must be on each side exactly once."""
