"""What a report shows, as grids of text that any format can draw."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streameval.report.report import Report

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


def page(report: Report, max_lines: int | None) -> Page:
    title = f"{report.task.capitalize()}: {counted(report.rows, 'row')}"
    if report.skipped:
        title += f", {report.skipped:,} skipped"
    grids = [label_grid(report, max_lines), metric_grid(report)] if report.rows else []
    grids += slice_grids(report, max_lines)
    return Page(title, [grid for grid in grids if grid.body or grid.footer], report.notes)


def label_grid(report: Report, max_lines: int | None) -> Grid:
    table = report.labels
    shown, caption = list(range(len(table["label"]))), ""
    if max_lines is not None and len(shown) > max_lines:
        f1, support = table["f1"], table["support"]
        weakest = heapq.nsmallest(min(WEAKEST, max_lines), shown, lambda i: (f1[i], -support[i]))
        caption = f"The {len(weakest)} labels with the lowest F1, out of {len(shown):,}."
        shown = weakest
    body = [[cell(name, column[i]) for name, column in table.items()] for i in shown]
    return Grid(list(table), body, _average_lines(report), caption)


def metric_grid(report: Report) -> Grid:
    """The metrics that the label grid does not show."""
    above = {"accuracy", *report.labels, *(f"{c}_{a}" for c in report.labels for a in _AVERAGES)}
    lines = [[name, number(v)] for name, v in report.metrics.items() if name not in above]
    return Grid(["metric", "value"], lines)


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
        body = [
            [
                key_text(each[name]),
                amount(each["rows"]),
                *(valued(each["metrics"], n) for n in report.headline),
            ]
            for each in shown
        ]
        grids.append(Grid([title, "rows", *report.headline], body, caption=caption))
    return grids


def key_text(key: Any) -> str:
    if isinstance(key, tuple | list):
        return " / ".join(map(key_text, key))
    return "(missing)" if key is None else str(key)


def valued(metrics: dict[str, float], name: str) -> str:
    return number(metrics[name]) if name in metrics else ""


def cell(column: str, value: Any) -> str:
    if column == "label":
        return str(value)
    return amount(value) if column == "support" or isinstance(value, int) else number(value)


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
        cells = {column: number(metrics[name]) for column, name in names.items() if name in metrics}
        cells |= {"label": title, "support": amount(sum(report.labels["support"]))}
        return [cells.get(column, "") for column in report.labels]

    lines = [line("accuracy", {"f1": "accuracy"})] if "accuracy" in metrics else []
    for average in _AVERAGES:
        same_as_accuracy = average == "micro" and "accuracy" in metrics
        if f"f1_{average}" in metrics and not same_as_accuracy:
            lines.append(line(f"{average} avg", {c: f"{c}_{average}" for c in report.labels}))
    return lines
