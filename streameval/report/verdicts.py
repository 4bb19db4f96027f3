"""Whether model B is better than model A, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.metrics.multiple_tests import ALPHA, holm, pvalue_from_interval
from streameval.report.words import key_text

if TYPE_CHECKING:
    from streameval.report.report import Report

BETTER, WORSE, UNCLEAR, UNTESTED = "better", "worse", "not shown to differ", "not tested"

_MOST_NAMED = 8


def verdict(ends: tuple[float, float] | None, higher_is_better: bool) -> str:
    if ends is None:
        return UNTESTED
    if ends[0] > 0 or ends[1] < 0:
        return BETTER if (ends[0] > 0) == higher_is_better else WORSE
    return UNCLEAR


def correct_for_their_number(entries: Sequence[dict[str, Any]], tables: int) -> None:
    """Withdraw the verdicts of groups or windows that chance could explain among so many.

    Holm's correction runs over all their metrics. A report with both groups and windows has two
    such `tables`, which share the 5%.
    """
    tested = [
        (entry, name)
        for entry in entries
        for name, found in entry.get("verdicts", {}).items()
        if found != UNTESTED
    ]
    if not tested:
        return
    pvalues = []
    for entry, name in tested:
        low, high = entry["intervals"][name]
        pvalues.append(pvalue_from_interval(entry["metrics"].get(name, nan), low, high, 0.0))
    is_real = holm(np.array(pvalues), ALPHA / tables)
    for (entry, name), stands in zip(tested, is_real, strict=True):
        if not stands:
            entry["verdicts"][name] = UNCLEAR


def sentences(report: Report) -> Iterator[str]:
    if not (report.verdicts and report.rows):
        return
    for name, found in report.verdicts.items():
        change = _signed(report.metrics[name])
        if report.intervals and name in report.intervals:
            low, high = map(_signed, report.intervals[name])
            yield f"{name}: B is {found}, {change} [{low}, {high}]."
        else:
            yield f"{name}: {change}, {found}, as it has no interval here."
    for noun, entries, key in (
        ("group", report.groups, "key"),
        ("window", report.windows, "start"),
    ):
        judged = [each for each in entries or () if "verdicts" in each]
        for name in report.headline if judged else ():
            kinds = {"gains": BETTER, "loses": WORSE}
            found_in = {
                verb: [key_text(each[key]) for each in judged if each["verdicts"].get(name) == kind]
                for verb, kind in kinds.items()
            }
            if any(each["verdicts"].get(name, UNTESTED) != UNTESTED for each in judged):
                parts = [f"{verb} in {_some(keys, noun)}" for verb, keys in found_in.items()]
                yield f"{name} by {noun}: B {' and '.join(parts)}."


def _some(keys: list[str], noun: str) -> str:
    more = f" and {len(keys) - _MOST_NAMED:,} more" * (len(keys) > _MOST_NAMED)
    named = f"{noun}{'s' * (len(keys) > 1)} {', '.join(keys[:_MOST_NAMED])}{more}"
    return named if keys else f"no {noun} clearly"


def _signed(value: float) -> str:
    return "n/a" if value != value else f"{value:+.4f}"
