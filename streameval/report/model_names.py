"""How reports and plots speak of the two models of a comparison."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from streameval.state.pair_spec import at_threshold
from streameval.state.spec import Spec
from streameval.words import some_of

_MOST_CHARACTERS = 40
_MOST_THRESHOLDS = 6


def names_of(spec: Spec) -> dict[str, str] | None:
    """Return the models' names under "a" and "b", if they have names."""
    return dict(zip("ab", spec.pair.names, strict=True)) if spec.pair.names else None


def thresholds_of(spec: Spec) -> dict[str, Any] | None:
    """Return the models' thresholds under "a" and "b", unless both are the task's default."""
    if "threshold" not in spec.task.settings:
        return None
    thresholds = {side: spec.task_of(side).settings["threshold"] for side in "ab"}
    default = at_threshold(spec.task, None).settings["threshold"]
    return None if thresholds["a"] == thresholds["b"] == default else thresholds


def shown(names: Mapping[str, str] | None, most: int = _MOST_CHARACTERS) -> tuple[str, str]:
    """Return what to call each model: its name cut to fit, or its letter if that is no help."""
    if names is None:
        return "A", "B"
    a, b = (_cut(names[side], most) for side in "ab")
    return ("A", "B") if a == b else (a, b)


def difference(names: Mapping[str, str] | None) -> str:
    """Return what a comparison's values are, such as "new minus old"."""
    a, b = shown(names)
    return f"{b} minus {a}"


def legend(names: Mapping[str, str] | None, thresholds: Mapping[str, Any] | None) -> str:
    """Return sentences that say which model is which, or "" if there is nothing to say."""
    if not (names or thresholds):
        return ""
    sentences = []
    for side, role in (("a", "Baseline (A)"), ("b", "Candidate (B)")):
        facts = [_cut(names[side], 5 * _MOST_CHARACTERS)] if names else []
        if thresholds and isinstance(thresholds[side], list):
            listed = some_of(list(map(str, thresholds[side])), _MOST_THRESHOLDS)
            facts.append(f"thresholds {listed}")
        elif thresholds:
            facts.append(f"threshold {thresholds[side]}")
        sentences.append(f"{role}: {', '.join(facts)}.")
    return " ".join(sentences)


def _cut(name: str, most: int) -> str:
    if len(name) <= most:
        return name
    kept = (most - 1) // 2
    return f"{name[:kept]}…{name[-kept:]}"
