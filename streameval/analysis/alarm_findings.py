"""What alarms on metrics and on drift have in common: their detector, findings and verdict."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streameval.analysis.timeline import windows_of
from streameval.errors import InputError, brief
from streameval.metrics.alarms import FEWEST_WINDOWS, Detector
from streameval.metrics.verdicts import Verdict, decide
from streameval.state import settings
from streameval.state.snapshot import Snapshot
from streameval.words import counted, some_of

RESET = "start a new reference with follow --reset-reference"

_HORIZON = 500
_MOST_DOUBTS = 3


class Alarms(NamedTuple):
    raised: list[dict[str, Any]]
    """Each fall that was found, with those that last first."""
    checks: list[Verdict]
    """The verdict on each condition."""

    @classmethod
    def joined(cls, parts: Iterable[Alarms]) -> Alarms:
        """Return the alarms of several conditions together."""
        whole = cls([], [])
        for part in parts:
            whole.raised.extend(part.raised)
            whole.checks.extend(part.checks)
        whole.raised.sort(key=lambda alarm: (alarm["until"] is not None, "group" not in alarm))
        return whole


def checked_chance(chance: float) -> float:
    """Return the chance of a false alarm, or raise InputError if it is out of range."""
    return settings.number("chance", chance, 1e-12, 0.25)


def detector_for(
    snapshot: Snapshot, reference: int, horizon: int | None, chance: float
) -> Detector:
    """Return the detector of one series. The total and the groups share `chance` equally."""
    settings.number("reference", settings.whole("reference", reference), FEWEST_WINDOWS, 1e9)
    if horizon is None:
        horizon = max(_HORIZON, windows_of(snapshot).keep or len(snapshot.keys("time")))
    series_count = 1 + (len(snapshot.keys("by")) if snapshot.spec.groups else 0)
    return Detector(reference, settings.whole("horizon", horizon), chance / series_count)


def check_enough_kept(snapshot: Snapshot, condition: str, needed: int) -> None:
    """Raise InputError unless the state can keep the closed windows that a condition needs."""
    windows = windows_of(snapshot)
    if windows.most_kept <= needed:
        raise InputError(
            f"the alarm {condition} needs {needed} closed windows and the newest, but "
            f"keep= is {windows.keep}; keep more windows"
        )


def series_name(group: Any) -> str:
    """Return the name of a group's series, or of the total's if `group` is the ellipsis."""
    return "the total" if group is ... else f"group {brief(group)}"


@dataclass
class Findings:
    """What one condition comes to over the total and the groups."""

    condition: str
    raised: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    correlated: list[str] = field(default_factory=list)
    """The names of the series whose neighbouring reference windows are alike."""
    _doubts: list[str] = field(default_factory=list)
    _unjudged: list[dict[str, Any]] = field(default_factory=list)

    def doubt(self, reason: str) -> None:
        """Record why the condition cannot pass."""
        if reason not in self._doubts:
            self._doubts.append(reason)

    def doubt_folded_reference(self, group: Any, other_remedy: str = "") -> None:
        self.doubt(
            f"the reference windows of {series_name(group)} were folded into the total, as they "
            f"are older than the kept windows; {RESET}{other_remedy}"
        )

    def doubt_few_windows(self, group: Any, windows: int, needed: int) -> None:
        self.doubt(
            f"{series_name(group)} has {counted(windows, 'closed window')}, and {needed} are "
            "needed (a window is closed once a newer one has a counted row and none of its own "
            "rows waits for a label)"
        )

    def pass_over(self, group: Any, rows: int) -> None:
        """Record that a group has too few windows to be judged."""
        self._unjudged.append({"group": group, "rows": rows, "reason": "few windows"})

    def alarms(self, doubts: Sequence[str], rows: int) -> Alarms:
        """Return the alarms and the verdict, given the state's own doubts and its rows."""
        own = self._doubts if rows else ["no row was counted"]
        if len(own) > _MOST_DOUBTS:
            own = [*own[:_MOST_DOUBTS], f"{len(own) - _MOST_DOUBTS:,} more groups are inconclusive"]
        is_raised = any(alarm["until"] is None for alarm in self.raised)
        verdict = {"alarm": self.condition, **decide(is_raised, [*own, *doubts])}
        verdict["unjudged"] = self._unjudged
        notes = list(self.notes)
        if self.correlated:
            notes.append(
                f"Neighbouring windows drift together in {some_of(self.correlated)}, so false "
                "alarms are likelier than stated; use longer windows."
            )
        if notes:
            verdict["note"] = " ".join(notes)
        return Alarms(self.raised, [verdict])
