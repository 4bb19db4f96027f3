"""What a report shows, as grids of text that any format can draw."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field
from operator import sub
from typing import TYPE_CHECKING, Any

from streameval.report import verdicts

if TYPE_CHECKING:
    from streameval.report.report import Report

Intervals = dict[str, tuple[float, float]] | None

WEAKEST = 20
_AVERAGES = ("micro", "macro", "weighted", "samples")


@dataclass(frozen=True)
class Grid:
    """The first column is text, and the others are numbers."""

    header: list[str]
    body: list[list[str]]
    footer: list[list[str]] = field(default_factory=list)
    caption: str = ""


@dataclass(frozen=True)
class Page:
    title: str
    grids: list[Grid]
    notes: list[str]
    lead: list[str]
    """What it opens with, in sentences."""


def page(report: Report, max_lines: int | None, weakest_lines: int = WEAKEST) -> Page:
    noun = "sentence" if report.task == "spans" else "row"
    title = f"{report.task.capitalize()}: {counted(report.rows, noun)}"
    if report.skipped:
        title += f", {report.skipped:,} skipped"
    grids = (
        [label_grid(report, max_lines, weakest_lines), metric_grid(report)] if report.rows else []
    )
    grids += slice_grids(report, max_lines)
    grids = [grid for grid in grids if grid.body or grid.footer]
    return Page(title, grids, report.notes, list(verdicts.sentences(report, key_text)))


def label_grid(report: Report, max_lines: int | None, weakest_lines: int) -> Grid:
    table = report.labels
    shown, caption = list(range(len(table["label"]))), ""
    if max_lines is not None and len(shown) > max_lines:
        shown = weakest(report, min(weakest_lines, max_lines))
        worst = "greatest loss in F1" if report.models else "lowest F1"
        worst = "most rows broken" if "broken" in table else worst
        caption = f"The {len(shown)} labels with the {worst}, out of {len(table['label']):,}."
    body = [
        [
            cell(name, column[i]) + span(report.intervals, f"{name}[{table['label'][i]}]")
            for name, column in table.items()
        ]
        for i in shown
    ]
    if report.models:
        return Grid(list(table), body, caption=caption)
    return Grid(list(table), body, _average_lines(report), caption)


def metric_grid(report: Report) -> Grid:
    """The metrics that the label grid does not show."""
    if report.models:
        sides = report.models.values()
        lines = [
            [
                name,
                *(valued(side, name) for side in sides),
                valued(report.metrics, name, report.intervals),
            ]
            for name in report.metrics
        ]
        return Grid(["metric", "A", "B", "B less A"], lines)
    above = {"accuracy", *report.labels, *(f"{c}_{a}" for c in report.labels for a in _AVERAGES)}
    rest = [name for name in report.metrics if name not in above]
    return Grid(
        ["metric", "value"], [[n, valued(report.metrics, n, report.intervals)] for n in rest]
    )


def weakest(report: Report, n: int) -> list[int]:
    """The places of the labels that most need a look."""
    table = report.labels
    if "broken" in table:
        merit = [-each for each in table["broken"]]
    else:
        merit = table.get("f1") or list(map(sub, table.get("f1_b", ()), table.get("f1_a", ())))
    return heapq.nsmallest(n, range(len(merit)), lambda i: (merit[i], -table["support"][i]))


def slice_grids(report: Report, max_lines: int | None) -> list[Grid]:
    grids = []
    for title, name, entries in (
        ("group", "key", report.groups),
        ("window", "start", report.windows),
    ):
        shown, caption = entries or [], ""
        if max_lines is not None and len(shown) > max_lines:
            which = "first" if name == "key" else "newest"
            caption = f"The {which} {max_lines} of {counted(len(shown), title)}."
            shown = shown[:max_lines] if name == "key" else shown[-max_lines:]
        if report.models:
            caption = f"B less A. {caption}".strip()
        body = [
            [
                key_text(each[name]),
                amount(each["rows"]),
                *(valued(each["metrics"], n, each.get("intervals")) for n in report.headline),
            ]
            for each in shown
        ]
        grids.append(Grid([title, "rows", *report.headline], body, caption=caption))
    return grids


def key_text(key: Any) -> str:
    if isinstance(key, tuple | list):
        return " / ".join(map(key_text, key))
    return "(missing)" if key is None else str(key)


def valued(metrics: dict[str, float], name: str, intervals: Intervals = None) -> str:
    return number(metrics[name]) + span(intervals, name) if name in metrics else ""


def span(intervals: Intervals, name: str) -> str:
    return (
        " [{}, {}]".format(*map(number, intervals[name])) if intervals and name in intervals else ""
    )


def cell(column: str, value: Any) -> str:
    if column == "label":
        return str(value)
    return (
        amount(value)
        if column in ("support", "fixed", "broken") or isinstance(value, int)
        else number(value)
    )


def number(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:.4f}"


def amount(value: float) -> str:
    """A count of rows, which weights may have made fractional."""
    return f"{value:,.0f}" if value >= 1000 or value == int(value) else f"{value:.4g}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _average_lines(report: Report) -> list[list[str]]:
    """The summary rows of scikit-learn's classification report."""
    metrics = report.metrics

    def line(title: str, names: dict[str, str]) -> list[str]:
        cells = {
            column: valued(metrics, name, report.intervals)
            for column, name in names.items()
            if name in metrics
        }
        cells |= {"label": title, "support": amount(sum(report.labels["support"]))}
        return [cells.get(column, "") for column in report.labels]

    lines = [line("accuracy", {"f1": "accuracy"})] if "accuracy" in metrics else []
    for average in _AVERAGES:
        same_as_accuracy = average == "micro" and "accuracy" in metrics
        if f"f1_{average}" in metrics and not same_as_accuracy:
            lines.append(line(f"{average} avg", {c: f"{c}_{average}" for c in report.labels}))
    return lines
