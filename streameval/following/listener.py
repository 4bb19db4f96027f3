"""Where a follower's news goes. By default it is given as Python warnings."""

from __future__ import annotations

from typing import Any

from streameval.errors import warn_caller
from streameval.metrics.verdicts import Verdict
from streameval.report import findings, gate_sentences


class Listener:
    """Gives each piece of news as a warning. The command overrides these methods to print it."""

    wants_cautions = True
    """Whether to hear of what a report would show anyway, such as skipped rows."""

    def on_warning(self, message: str) -> None:
        """Tell of something that happened while reading or saving."""
        warn_caller(message)

    def on_gap(self, reason: str) -> None:
        """Tell of a place where rows may have been missed."""
        self.on_warning(f"gap in the log: {reason}")

    def on_alarm(self, alarm: dict[str, Any]) -> None:
        """Tell of an alarm that has begun or ended."""
        self.on_warning(findings.alarm_sentence(alarm))

    def on_inconclusive(self, verdict: Verdict) -> None:
        """Tell of an alarm that cannot be judged for now."""
        self.on_warning(f"not passed: {gate_sentences.why_not_passed(verdict)}")
