"""Judging a running follower's counts, and telling of what has changed."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, cast

from streameval.accumulators.base import Accumulator, provenance_of, snapshot_of
from streameval.errors import InputError
from streameval.following.listener import Listener
from streameval.metrics.verdicts import INCONCLUSIVE, PASSED, Verdict, decide
from streameval.report.checks import Checks
from streameval.state.provenance import causes_in_words
from streameval.state.snapshot import Snapshot

_MANY_SKIPPED = 100
_REST_PER_WORK = 9
"""Each judgement replays every window, so judging gets at most a tenth of the time."""


class Watch:
    """Keeps the latest verdicts on some checks, and tells when an alarm begins or ends."""

    def __init__(
        self, checks: Checks, listener: Listener, is_once: bool = False, is_quiet: bool = False
    ) -> None:
        """One that `is_once` judges only final counts, whose report will explain any doubts.

        One that `is_quiet` tells of no verdict or alarm until `start_telling` is called.
        """
        self.checks = checks
        self.alarms: list[dict[str, Any]] = []
        """The alarms that have not ended."""
        self.verdicts: list[Verdict] = []
        """The verdict on each gate, and then on each alarm."""
        self._listener = listener
        self._is_once = is_once
        self._is_quiet = is_quiet
        self._told_alarms: set[tuple[str, str]] = set()
        self._told_doubts: set[str] = set()
        self._judged: Accumulator | None = None
        self._next_due = 0.0
        self._has_doubted_columns = False

    def start_telling(self) -> None:
        """Have the next judgement tell of all that holds then, if this has been quiet so far."""
        if self._is_quiet:
            self._is_quiet = False
            self._judged = None
            self._next_due = 0.0

    def withhold_passes(self, doubt: str) -> None:
        """Make each passing verdict inconclusive, until the next judgement."""
        self.verdicts = [
            {**verdict, **decide(False, [doubt])} if verdict["verdict"] == PASSED else verdict
            for verdict in self.verdicts
        ]
        self._judged = None

    def judge_if_due(self, state: Accumulator) -> None:
        """Judge the counts, unless that would take too much of the follower's time."""
        start = time.monotonic()
        if start >= self._next_due:
            self.judge(state)
            end = time.monotonic()
            self._next_due = end + _REST_PER_WORK * (end - start)

    def judge(self, state: Accumulator) -> None:
        """Bring the verdicts and alarms up to date with the counts."""
        if state is self._judged:
            return
        snapshot = snapshot_of(state)
        raised, alarm_verdicts = self.checks.judge_alarms(snapshot) or ([], [])
        if not self._is_once:
            self._doubt_columns(state)
        self.alarms = [alarm for alarm in raised if alarm["until"] is None]
        if not self._is_quiet:
            if not self._is_once:
                self._tell_new_doubts(alarm_verdicts)
            self._tell_changed_alarms(raised)
        self.verdicts = self._gate_verdicts(snapshot) + alarm_verdicts
        self._judged = state

    def _gate_verdicts(self, snapshot: Snapshot) -> list[Verdict]:
        try:
            return self.checks.judge_gates(snapshot, is_final=False)
        except InputError as error:  # A label or group that a gate names may not have come yet.
            gates = [*cast(Any, self.checks.require), *cast(Any, self.checks.require_each)]
            return [{"gate": str(gate), **decide(False, [str(error)])} for gate in gates]

    def _tell_changed_alarms(self, raised: Sequence[dict[str, Any]]) -> None:
        before = self._told_alarms
        self._told_alarms = set(map(_subject, self.alarms))
        ended = {_subject(alarm): alarm for alarm in raised if alarm["until"] is not None}
        for subject in before - self._told_alarms:
            if subject in ended:
                self._listener.on_alarm(ended[subject])
        for alarm in self.alarms:
            if _subject(alarm) not in before:
                self._listener.on_alarm(alarm)

    def _tell_new_doubts(self, alarm_verdicts: Sequence[Verdict]) -> None:
        in_doubt = [verdict for verdict in alarm_verdicts if verdict["verdict"] == INCONCLUSIVE]
        before = self._told_doubts
        self._told_doubts = {verdict["alarm"] for verdict in in_doubt}
        for verdict in in_doubt:
            if verdict["alarm"] not in before:
                self._listener.on_inconclusive(verdict)

    def _doubt_columns(self, state: Accumulator) -> None:
        """Warn once if no row counts: a misnamed JSON field looks like one that is yet to come."""
        if state.rows or self._has_doubted_columns:
            return
        provenance = provenance_of(state)
        if provenance.skipped_rows >= _MANY_SKIPPED:
            self._has_doubted_columns = True
            causes = causes_in_words(provenance.skipped)
            self._listener.on_warning(f"every row so far is skipped ({causes}); check the columns")


def _subject(alarm: dict[str, Any]) -> tuple[str, str]:
    """Return an alarm's condition and group, which stay the same while it lasts."""
    return alarm["alarm"], repr(alarm.get("group", ...))
