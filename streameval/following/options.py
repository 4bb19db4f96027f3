"""A follower's own options, with their defaults and the combinations that are refused."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from streameval import object_store
from streameval.errors import InputError
from streameval.files.formats.opening import codec
from streameval.files.job import Job
from streameval.files.locations.stores import STDIN
from streameval.following.feed import KAFKA
from streameval.following.folder_listing import is_folder_or_glob
from streameval.following.opening import is_file
from streameval.state import settings
from streameval.state.provenance import ESTIMATE, Waiting

MAX_SECONDS = 1e9


@dataclass(frozen=True)
class FollowOptions:
    """The arguments of `streameval.follow` that a job does not hold, or not as they were given.

    None stands for an option that was left out. The defaults skip bad and unlabelled rows, but
    gates pass over such rows only if the user has asked for that.
    """

    source: str
    state: str
    truth: str | None
    id: str | None
    on_bad_row: str | None
    repeated: str | None
    unlabelled: str | int | None
    wait: Any
    once: bool
    checkpoint_every: float
    rotated: Sequence[str]
    truth_rotated: Sequence[str]
    if_rewritten: str | None
    kafka_config: str | None
    accept_gaps: bool
    reset_reference: Any
    """False to leave the alarms' reference alone, True for the newest windows, or a time."""
    prometheus: str | None
    checks_to_save: dict[str, Any] = field(default_factory=dict)
    """The gates, alarms and metrics, as the state keeps them for a restart."""

    def __post_init__(self) -> None:
        if bool(self.truth) != bool(self.id):
            raise InputError("follow pairs labels by id, so it needs both truth= and id=")
        if not self.truth:
            return
        if self.unlabelled not in (None, "skip", ESTIMATE) and not self.wait:
            raise InputError("unlabelled= is for when a wait ends, so it needs wait= and time=")
        if self.source == self.truth == STDIN:
            raise InputError(
                "only one of the predictions and truth= can be standard input; give the other as "
                "a file"
            )
        if STDIN in self.sources and self.wait and not self.once:
            raise InputError(
                "wait= must know when both logs have been read up to date, which a pipe cannot "
                "tell; follow a file instead, or pass once=True to read the pipe to its end"
            )

    @property
    def sources(self) -> list[str]:
        """The source of the predictions, and then that of the labels if they have their own."""
        return [self.source, self.truth] if self.truth else [self.source]

    @property
    def waiting(self) -> Waiting:
        """How predictions that still lack a label affect the results."""
        if not self.truth:
            return Waiting.ACCEPTED
        return Waiting.of(self.wait is not None, self.unlabelled)

    def with_defaults(self) -> dict[str, Any]:
        """Return the job's keywords whose defaults differ from those of `evaluate`."""
        keywords = {
            "on_bad_row": self.on_bad_row,
            "repeated": self.repeated,
            "unlabelled": self.unlabelled,
        }
        defaults = {"on_bad_row": "skip"}
        if self.truth:
            defaults |= {"repeated": "last", "unlabelled": "skip"}
        for name, default in defaults.items():
            if keywords[name] is None:
                keywords[name] = default
        return keywords

    def check(self, job: Job) -> None:
        """Raise InputError if the job cannot be followed with these options."""
        if self.reset_reference is not False and job.template.spec.windows is None:
            raise InputError(
                "reset_reference= applies to alarms on time windows; name a column of times with "
                "time="
            )
        settings.number("checkpoint_every", self.checkpoint_every, 0, MAX_SECONDS)
        settings.choice("if_rewritten", self.if_rewritten, (None, "read", "skip"))
        for name, reason in self._without_effect().items():
            if getattr(self, name):
                raise InputError(f"{name}= has no effect, as {reason}; leave it out")
        has_short_breaks = b"\n".decode(codec(job.reading.encoding), "ignore") == "\n"
        if not (has_short_breaks or all(map(is_folder_or_glob, self.sources))):
            raise InputError("follow needs an encoding with one-byte line breaks, such as UTF-8")
        if self.prometheus and job.template.spec.is_comparison:
            raise InputError("prometheus= serves one model's numbers, not a Comparison's")
        if any(map(object_store.is_url, [*self.sources, self.state])):
            raise InputError("follow needs its log and its state on this machine, not in a bucket")

    def _without_effect(self) -> dict[str, str]:
        """Return the options that could change nothing, each with the reason."""
        reasons = {}
        if not is_file(self.source) or is_folder_or_glob(self.source):
            reasons["rotated"] = "the predictions do not come from a file"
        if not (self.truth and is_file(self.truth)) or is_folder_or_glob(self.truth):
            reasons["truth_rotated"] = "no labels come from a file of their own"
        if not any(map(is_file, self.sources)):
            reasons["if_rewritten"] = "no file is followed"
        if not any(source.startswith(KAFKA) for source in self.sources):
            reasons["kafka_config"] = f"no {KAFKA} topic is followed"
        if self.once:
            reasons["prometheus"] = "once=True exits when it has read the log"
        return reasons
