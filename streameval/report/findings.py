"""What a report comes to, in plain sentences: alarms, absent rows, and where the model is weak."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import isnan, nan
from typing import TYPE_CHECKING, Any

from streameval.metrics.gates import FEW_ROWS
from streameval.metrics.verdicts import PASSED, overall
from streameval.report.words import counted, key_text, number, start_text, where_text

if TYPE_CHECKING:
    from streameval.report.report import Report

_NONE_FOUND = "No weak slice was found: none is worse than elsewhere by more than chance explains."
_MOST_SLICES = 3
_MOST_ALARMS = 10
_MOST_GAPS = 5
_LABELS = {
    "waiting": "still waiting",
    "assumed": "assumed",
    "unlabelled": "left out",
    "corrected": "corrected",
    "labels_without_prediction": "labels with no prediction",
    "repeated_predictions": "repeated predictions left out",
    "overdue_predictions": "predictions that came after their wait",
}
_RATES = {
    "selection_rate": "Selection rates",
    "tpr": "True positive rates",
    "fpr": "False positive rates",
}


def of_slices(report: Report) -> Iterator[str]:
    if report.slices == []:
        yield _NONE_FOUND if report.slices_tested else "Nothing was searched for weak slices."
    for each in (report.slices or [])[:_MOST_SLICES]:
        yield (
            f"Where {where_text(each['where'])}, {each['metric']} is {each['value']:.1%} against "
            f"{each['elsewhere']:.1%} elsewhere: {each['excess_errors']:,.0f} extra errors in "
            f"{counted(each['judged'], 'row')}."
        )
    if (more := len(report.slices or ()) - _MOST_SLICES) > 0:
        yield f"The table has {counted(more, 'more weak slice')}."


def of_monitoring(report: Report) -> Iterator[str]:
    if report.alarm_checks and overall(report.alarm_checks) == PASSED:
        yield "No alarm is raised."
    yield from map(of_alarm, (report.alarms or [])[:_MOST_ALARMS])
    if (more := len(report.alarms or ()) - _MOST_ALARMS) > 0:
        yield f"JSON and CSV list {counted(more, 'more alarm')}."
    if report.labelling:
        yield of_labels(report.labelling)
    if report.provisional:
        yield _of_provisional(report.provisional, report.headline)
    for gap in (report.log_gaps or [])[:_MOST_GAPS]:
        yield f"{'Accepted gap' if gap['accepted'] else 'Gap'} in the log: {gap['reason']}."
    if (more := len(report.log_gaps or ()) - _MOST_GAPS) > 0:
        yield f"JSON lists {counted(more, 'more gap')}."


def _of_provisional(provisional: dict[str, Any], headline: Sequence[str]) -> str:
    metrics = provisional["metrics"]
    values = ", ".join(f"{name} {number(metrics[name])}" for name in headline if name in metrics)
    return (
        f"The values are of the {counted(provisional['closed_rows'], 'row')} in closed windows. "
        f"With the windows that still wait for labels, the provisional values are: {values}."
    )


def of_labels(counts: dict[str, Any]) -> str:
    more = "; ".join(
        f"{words}: {counts[name]:,}" for name, words in _LABELS.items() if counts[name]
    )
    share = f" ({counts['share_labelled']:.1%})" if counts["predictions"] else ""
    sentence = f"Labelled: {counts['labelled']:,} of {counted(counts['predictions'], 'prediction')}"
    bias = " Early labels are a biased sample." * bool(counts["waiting"])
    return f"{sentence}{share}{'; ' * bool(more)}{more}.{bias}"


def of_alarm(alarm: dict[str, Any]) -> str:
    where = f"in {key_text(alarm['group'])}" if "group" in alarm else "overall"
    value, since, until = alarm["value"], start_text(alarm["since"]), alarm["until"]
    when = f"since {since}" if until is None else f"from {since} through {start_text(until)}"
    noun = "reference" if "reference" in alarm else "bound"
    verb, side = ("fell", "under") if value < alarm["bound"] else ("rose", "over")
    return (
        f"{'Alarm' if until is None else 'Past alarm'}: {alarm['metric']} {verb} {where}. It is "
        f"{value:.4f} {when}, in {counted(alarm['rows'], 'row')}: "
        f"{100 * abs(alarm[noun] - value):.1f} points {side} its {noun} of {alarm[noun]:.4g}."
    )


def main_findings(report: Report) -> Iterator[str]:
    """Beyond those of slices and comparisons, which every format has."""
    if not (report.rows and report.headline) or report.models:
        return
    name = report.headline[-1]
    yield f"Overall, {name} is {number(report.metrics.get(name, nan))}."
    yield from _range_of(name, "group", report.groups or [], lambda each: key_text(each["key"]))
    yield from _range_of(
        name, "window", report.windows or [], lambda each: start_text(each["start"])
    )
    gaps = report.gaps
    for rate, words in _RATES.items():
        if gaps and (ends := gaps["intervals"][f"{rate}_difference"])[0] > 0:
            gap, (low, high) = 100 * gaps["metrics"][f"{rate}_difference"], ends
            yield (
                f"{words} differ between groups by up to {gap:.1f} points "
                f"({100 * low:.1f} to {100 * high:.1f})."
            )


def _range_of(
    name: str, noun: str, entries: list[dict[str, Any]], named: Callable[[Any], str]
) -> Iterator[str]:
    large = ((e["metrics"].get(name, nan), named(e)) for e in entries if e["rows"] >= FEW_ROWS)
    if len(found := sorted(each for each in large if not isnan(each[0]))) > 1:
        ends = " to ".join(f"{number(value)} ({key})" for value, key in (found[0], found[-1]))
        yield f"By {noun}, it runs from {ends}, among those of {FEW_ROWS} rows or more."
