"""Whether model B is better than model A, in words."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from math import isnan, nan
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.metrics.multiple_tests import ALPHA, holm, pvalue_from_interval
from streameval.report import model_names
from streameval.words import key_text, some_of

if TYPE_CHECKING:
    from streameval.report.report import Report

BETTER = "better"
WORSE = "worse"
UNCLEAR = "not shown to differ"
UNTESTED = "not tested"

_MOST_NAMED = 8
_OF_SCORES = "roc_auc", "roc_auc_macro", "average_precision", "average_precision_macro", "log_loss"


def compared_by(headline: Sequence[str], available: Container[str]) -> list[str]:
    """Return the metrics on which two models are shown, out of those that they have."""
    wanted = "accuracy", *headline, "subset_accuracy", "mcc", "unanswered", "nan_rows", *_OF_SCORES
    return [name for name in dict.fromkeys(wanted) if name in available]


def verdict(ends: tuple[float, float] | None, higher_is_better: bool) -> str:
    """Return what the interval of B minus A says of model B."""
    if ends is None:
        return UNTESTED
    low, high = ends
    if low > 0:
        return BETTER if higher_is_better else WORSE
    if high < 0:
        return WORSE if higher_is_better else BETTER
    return UNCLEAR


def correct_for_multiple_tests(entries: Sequence[dict[str, Any]], tables: int) -> None:
    """Withdraw the verdicts of groups or windows that chance could explain among so many.

    Holm's correction runs over all their metrics. A report with both groups and windows has two
    such `tables`, which share the 5%.
    """
    tested = [
        (entry, name)
        for entry in entries
        for name, outcome in entry.get("verdicts", {}).items()
        if outcome != UNTESTED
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
    """Yield a comparison's verdict on each metric, and then where B gains and loses."""
    if not (report.verdicts and report.rows):
        return
    _, candidate = model_names.shown(report.names)
    for name, outcome in report.verdicts.items():
        change = _signed(report.metrics[name])
        if report.intervals and name in report.intervals:
            low, high = map(_signed, report.intervals[name])
            yield f"{name}: {candidate} is {outcome}, {change} [{low}, {high}]."
        else:
            yield f"{name}: {change}, {outcome}, as this metric has no confidence interval here."
    yield from _gains_and_losses(candidate, report.headline, report.groups or [], "group", "key")
    yield from _gains_and_losses(
        candidate, report.headline, report.windows or [], "window", "start"
    )


def _gains_and_losses(
    candidate: str, metrics: Sequence[str], entries: list[dict[str, Any]], noun: str, key_field: str
) -> Iterator[str]:
    """Yield, for each tested metric, the groups or windows in which B is better and worse."""
    for name in metrics:
        keys_by_verdict: dict[str, list[str]] = {BETTER: [], WORSE: [], UNCLEAR: []}
        for entry in entries:
            outcome = entry.get("verdicts", {}).get(name, UNTESTED)
            if outcome != UNTESTED:
                keys_by_verdict[outcome].append(key_text(entry[key_field]))
        if any(keys_by_verdict.values()):
            gains = _named(keys_by_verdict[BETTER], noun)
            losses = _named(keys_by_verdict[WORSE], noun)
            yield f"{name} by {noun}: {candidate} gains in {gains} and loses in {losses}."


def _named(keys: list[str], noun: str) -> str:
    """Return some groups or windows in words, such as "groups north, south"."""
    if not keys:
        return f"no {noun} clearly"
    ending = "s" if len(keys) > 1 else ""
    return f"{noun}{ending} {some_of(keys, _MOST_NAMED)}"


def _signed(value: float) -> str:
    return "n/a" if isnan(value) else f"{value:+.4f}"
