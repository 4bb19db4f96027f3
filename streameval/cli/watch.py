"""Judging a running follower's counts, and saying what has changed."""

from __future__ import annotations

import time
from argparse import Namespace
from typing import Any

from streameval.cli import monitoring, output
from streameval.report.findings import of_alarm
from streameval.sources.cells.feeder import Outcome

_MANY_SKIPPED, _REST_PER_WORK = 100, 9
_LAPSED = "The kept windows no longer show that fall, which need not mean that it is over."


class Watch:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self.alarms: list[dict[str, Any]] = []
        """Those that last."""
        self._judged: Outcome | None = None
        self._due, self._has_doubted_columns = 0.0, False

    def judge_if_due(self, total: Outcome) -> None:
        """Each judgement replays every window, so it gets at most a tenth of the time."""
        if (start := time.monotonic()) >= self._due:
            self.judge(total)
            self._due = (now := time.monotonic()) + _REST_PER_WORK * (now - start)

    def judge(self, total: Outcome) -> None:
        if total is self._judged:
            return
        self._judged = total
        self._doubt_columns(total)
        found = monitoring.alarms_in(self._arguments, total) or []
        before = {_subject(each): each for each in self.alarms}
        self.alarms = [each for each in found if each["until"] is None]
        latest = {_subject(each): each for each in found if each["until"] is not None}
        lasting = set(map(_subject, self.alarms))
        for subject, alarm in before.items():
            if subject in lasting:
                continue
            if subject in latest:
                output.say_alarm(latest[subject])
            else:
                sentence = of_alarm(alarm).partition(": ")[2]
                output.say("lapsed alarm", f"{sentence} {_LAPSED}", is_plain=True)
        will_be_reported = self._arguments.once and self._arguments.format
        for each in () if will_be_reported else self.alarms:
            if _subject(each) not in before:
                output.say_alarm(each)

    def _doubt_columns(self, total: Outcome) -> None:
        """A JSON field that is misnamed cannot be told from one that has yet to appear."""
        if not (total.acc.rows or self._has_doubted_columns or self._arguments.once):
            self._has_doubted_columns = total.skipped.total() >= _MANY_SKIPPED
            if self._has_doubted_columns:
                causes = ", ".join(sorted(total.skipped))
                output.say("warning", f"every row so far is skipped ({causes}); check the columns")


def _subject(alarm: dict[str, Any]) -> tuple[str, str]:
    return alarm["alarm"], repr(alarm.get("group", ...))
