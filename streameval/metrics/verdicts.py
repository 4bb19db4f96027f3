"""The three outcomes of a gate or an alarm. Every front end takes them from here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

PASSED = "passed"
FAILED = "failed"
INCONCLUSIVE = "inconclusive"

Verdict: TypeAlias = dict[str, Any]
"""An entry of a report's "gates" or "alarm_checks", with the fields that `decide` gives."""


def decide(has_failed: bool, doubts: Sequence[str]) -> Verdict:
    """Return the verdict on one condition. It passes only if nothing casts doubt on it."""
    if has_failed:
        outcome = FAILED
    elif doubts:
        outcome = INCONCLUSIVE
    else:
        outcome = PASSED
    return {"verdict": outcome, "passed": outcome == PASSED, "doubts": list(doubts)}


def overall(verdicts: Iterable[Verdict]) -> str:
    """Return the worst outcome among some verdicts."""
    outcomes = {verdict["verdict"] for verdict in verdicts}
    for outcome in (FAILED, INCONCLUSIVE):
        if outcome in outcomes:
            return outcome
    return PASSED
