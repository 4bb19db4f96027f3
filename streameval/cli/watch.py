"""Judging a running follower's counts, and saying what has changed."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.cli import gates, output
from streameval.errors import InputError
from streameval.metrics.verdicts import INCONCLUSIVE, Verdict, decide

_MANY_SKIPPED = 100
_REST_PER_WORK = 9


class Watch:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self.alarms: list[dict[str, Any]] = []
        """Those that last."""
        self.verdicts: list[Verdict] = []
        """On each gate and each alarm."""
        self._judged: Accumulator | None = None
        self._due = 0.0
        self._has_doubted_columns = False

    def judge_if_due(self, state: Accumulator) -> None:
        """Each judgement replays every window, so it gets at most a tenth of the time."""
        start = time.monotonic()
        if start >= self._due:
            self.judge(state)
            now = time.monotonic()
            self._due = now + _REST_PER_WORK * (now - start)

    def judge(self, state: Accumulator) -> None:
        if state is self._judged:
            return
        self._judged = state
        self._doubt_columns(state)
        raised, checks = gates.alarms_in(self._arguments, state) or ([], [])
        if not self._arguments.once:
            self._say_new_doubts(checks)
        self._say_changes(raised)
        self.verdicts = self._gate_verdicts(state) + checks

    def _gate_verdicts(self, state: Accumulator) -> list[Verdict]:
        if self._arguments.once and self._arguments.format:  # The report will judge them.
            return []
        try:
            return gates.gate_verdicts(self._arguments, state, is_final=False)
        except InputError as error:  # A label or group that a gate names may not have come yet.
            conditions = [*self._arguments.require, *self._arguments.require_each]
            return [{"gate": each, **decide(False, [str(error)])} for each in conditions]

    def _say_changes(self, raised: Sequence[dict[str, Any]]) -> None:
        before = set(map(_subject, self.alarms))
        self.alarms = [each for each in raised if each["until"] is None]
        ended = {_subject(each): each for each in raised if each["until"] is not None}
        for subject in before - set(map(_subject, self.alarms)):
            if subject in ended:
                output.say_alarm(ended[subject])
        if self._arguments.once and self._arguments.format:  # The report will name them.
            return
        for each in self.alarms:
            if _subject(each) not in before:
                output.say_alarm(each)

    def _say_new_doubts(self, checks: Sequence[Verdict]) -> None:
        in_doubt = {each.get("alarm") for each in self.verdicts if each["verdict"] == INCONCLUSIVE}
        for check in checks:
            if check["verdict"] == INCONCLUSIVE and check["alarm"] not in in_doubt:
                output.say_verdict(check)

    def _doubt_columns(self, state: Accumulator) -> None:
        """A JSON field that is misnamed cannot be told from one that has yet to appear."""
        if state.rows or self._has_doubted_columns or self._arguments.once:
            return
        provenance = Handle(state).provenance
        if provenance.skipped_rows >= _MANY_SKIPPED:
            self._has_doubted_columns = True
            causes = ", ".join(sorted(provenance.skipped))
            output.say("warning", f"every row so far is skipped ({causes}); check the columns")


def _subject(alarm: dict[str, Any]) -> tuple[str, str]:
    return alarm["alarm"], repr(alarm.get("group", ...))
