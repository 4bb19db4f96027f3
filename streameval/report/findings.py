"""What a report comes to, in plain sentences: alarms, absent rows, and where the model is weak."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import isnan, nan
from typing import TYPE_CHECKING, Any

from streameval.metrics.gates import FEW_ROWS
from streameval.report import regressions
from streameval.words import counted, key_text, number, rounded, some_of, start_text, where_text

if TYPE_CHECKING:
    from streameval.report.report import Report

_NONE_FOUND = "No weak slice was found: none is worse than elsewhere by more than chance explains."
_MOST_SLICES = 3
_MOST_ALARMS = 10
_MOST_GAPS = 5
_MOST_WINNERS = 5
_LABELS = {
    "waiting": "still waiting",
    "assumed": "assumed",
    "unlabelled": "left out",
    "corrected": "corrected",
    "labels_without_prediction": "labels with no prediction",
    "repeated_predictions": "repeated predictions left out",
    "overdue_predictions": "predictions that came after their wait for a label had ended",
}
_RATES = {
    "selection_rate": "Selection rates",
    "tpr": "True positive rates",
    "fpr": "False positive rates",
}


def of_slices(report: Report) -> Iterator[str]:
    """Yield a sentence on each of the weakest slices, or one that says there are none."""
    if report.models and report.slices is not None:
        yield from regressions.sentences(report.slices, report.slices_tested, report.names)
        return
    if report.slices == []:
        yield _NONE_FOUND if report.slices_tested else "Nothing was searched for weak slices."
    for weak in (report.slices or [])[:_MOST_SLICES]:
        yield (
            f"Where {where_text(weak['where'])}, {weak['metric']} is {weak['value']:.1%} against "
            f"{weak['elsewhere']:.1%} elsewhere: {weak['excess_errors']:,.0f} extra errors in "
            f"{counted(weak['judged'], 'row')}."
        )
    more = len(report.slices or ()) - _MOST_SLICES
    if more > 0:
        yield f"The table has {counted(more, 'more weak slice')}."


def of_standings(report: Report) -> Iterator[str]:
    """Yield sentences on which of a leaderboard's models may be the best, and whom they beat."""
    if report.standings is None:
        return
    ranked = [model for model in report.standings.models if model["rank"]]
    if len(ranked) < 2:
        return
    metric = report.standings.metric
    if not report.standings.higher_is_better:
        metric += ", where lower is better"
    winners = [model for model in ranked if model["beats"]]
    first = ranked[0]
    if not winners:
        yield f"By {metric}, no model is shown to beat another."
    elif first["rank"] == (1, 1):
        yield f"By {metric}, {first['name']} is the best: it beats every other ranked model."
        winners = winners[1:]
    else:
        rivals = [model["name"] for model in ranked[1:] if model["name"] not in first["beats"]]
        yield f"By {metric}, {first['name']} leads, but is not shown to beat {some_of(rivals)}."
    for model in winners[:_MOST_WINNERS]:
        yield f"Model {model['name']} beats {some_of(model['beats'])}."
    if len(winners) > _MOST_WINNERS:
        yield "The JSON report lists whom the other models beat."


def of_monitoring(report: Report) -> Iterator[str]:
    """Yield sentences on alarms, late labels, provisional values and gaps in the log."""
    yield from map(alarm_sentence, (report.alarms or [])[:_MOST_ALARMS])
    more = len(report.alarms or ()) - _MOST_ALARMS
    if more > 0:
        yield f"The JSON and CSV reports list {counted(more, 'more alarm')}."
    if report.labelling:
        yield of_labels(report.labelling, is_estimate=report.sample is not None)
    if report.provisional:
        yield _of_provisional(report.provisional, report.headline)
    for gap in (report.log_gaps or [])[:_MOST_GAPS]:
        yield f"{'Accepted gap' if gap['accepted'] else 'Gap'} in the log: {gap['reason']}."
    more = len(report.log_gaps or ()) - _MOST_GAPS
    if more > 0:
        yield f"The JSON report lists {counted(more, 'more gap')}."


def _of_provisional(provisional: dict[str, Any], headline: Sequence[str]) -> str:
    metrics = provisional["metrics"]
    values = ", ".join(f"{name} {number(metrics[name])}" for name in headline if name in metrics)
    return (
        f"The values are of the {counted(provisional['closed_rows'], 'row')} in closed windows. "
        f"With the windows that still wait for labels, the provisional values are: {values}."
    )


def of_labels(counts: dict[str, Any], is_estimate: bool = False) -> str:
    """Return a sentence on how many predictions have a label, and on what became of the rest."""
    labelled = f"Labelled: {counts['labelled']:,} of {counted(counts['predictions'], 'prediction')}"
    if counts["predictions"]:
        labelled += f" ({counts['share_labelled']:.1%})"
    wording = _LABELS | {"unlabelled": "counted without one"} if is_estimate else _LABELS
    others = [f"{words}: {counts[name]:,}" for name, words in wording.items() if counts[name]]
    sentence = "; ".join([labelled, *others]) + "."
    if counts["unlabelled"] and not is_estimate:
        sentence += (
            " Predictions that get no label are never counted, so the metrics describe only the "
            "labelled ones."
        )
    elif counts["waiting"]:
        sentence += (
            " Early labels are a biased sample, because some outcomes are reported sooner than "
            "others, so the metrics may change if more arrive."
        )
    return sentence


def alarm_sentence(alarm: dict[str, Any]) -> str:
    """Return sentences on one alarm: what moved, where, when, and how far."""
    where = f"in {key_text(alarm['group'])}" if "group" in alarm else "overall"
    since = start_text(alarm["since"])
    if alarm["until"] is None:
        heading = "Alarm"
        when = f"since {since}"
    else:
        heading = "Past alarm"
        when = f"from {since} through {start_text(alarm['until'])}"
    value = alarm["value"]
    baseline = "reference" if "reference" in alarm else "bound"
    if "direction" in alarm:  # It is no share of rows, so a difference is not in points.
        verb = "fell" if alarm["direction"] == "down" else "rose"
        return (
            f"{heading}: {alarm['metric']} {verb} {where}. It is "
            f"{rounded(value, alarm[baseline])} {when}, in windows that hold "
            f"{counted(alarm['rows'], 'row')} in all, against its {baseline} of "
            f"{rounded(alarm[baseline], value)}."
        )
    has_fallen = value < alarm["bound"]
    verb = "fell" if has_fallen else "rose"
    side = "under" if has_fallen else "over"
    points = 100 * abs(alarm[baseline] - value)
    return (
        f"{heading}: {alarm['metric']} {verb} {where}. It is "
        f"{value:.4f} {when}, in windows that hold {counted(alarm['rows'], 'row')} in all: "
        f"{points:.1f} points {side} its {baseline} of {alarm[baseline]:.4g}."
    ) + _other_moves(alarm)


def _other_moves(alarm: dict[str, Any]) -> str:
    """Return a sentence on the other shares that moved in an alarm on drift, or else ""."""
    moves = [
        f"{move['metric']} ({move['reference']:.3g}, then {move['value']:.3g})"
        for move in alarm.get("also", ())
    ]
    return f" Also moved: {'; '.join(moves)}." if moves else ""


def main_findings(report: Report) -> Iterator[str]:
    """Yield the HTML page's sentences on one model's headline metric, its range and its gaps."""
    if not (report.rows and report.headline) or report.models or report.standings:
        return
    name = report.headline[-1]
    yield f"Overall, {name} is {number(report.metrics.get(name, nan))}."
    yield from _range_of(name, "group", report.groups or [], lambda group: key_text(group["key"]))
    yield from _range_of(
        name, "window", report.windows or [], lambda window: start_text(window["start"])
    )
    if not report.gaps:
        return
    for rate, words in _RATES.items():
        low, high = report.gaps["intervals"][f"{rate}_difference"]
        if low > 0:
            gap = report.gaps["metrics"][f"{rate}_difference"]
            yield (
                f"{words} differ between groups by up to {100 * gap:.1f} points "
                f"({100 * low:.1f} to {100 * high:.1f})."
            )


def _range_of(
    name: str, noun: str, entries: list[dict[str, Any]], named: Callable[[Any], str]
) -> Iterator[str]:
    """Yield a sentence on a metric's lowest and highest groups or windows, if there are two."""
    values = []
    for entry in entries:
        value = entry["metrics"].get(name, nan)
        if entry.get("labelled_rows", entry["rows"]) >= FEW_ROWS and not isnan(value):
            values.append((value, named(entry)))
    if len(values) > 1:
        ends = " to ".join(f"{number(value)} ({key})" for value, key in (min(values), max(values)))
        rows = "labelled rows" if "labelled_rows" in entries[0] else "rows"
        yield f"By {noun}, it runs from {ends}, among {noun}s with at least {FEW_ROWS} {rows}."
