"""What a report shows, as grids of text that any format can draw."""

from __future__ import annotations

import heapq
from dataclasses import dataclass, field
from operator import sub
from typing import TYPE_CHECKING, Any

from streameval.report import findings, gate_sentences, verdicts
from streameval.report.words import amount, cell_text, counted, key_text, number, where_text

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
    is_text: bool = False
    """Whether the others are a user's text too."""


@dataclass(frozen=True)
class Page:
    title: str
    grids: list[Grid]
    notes: list[str]
    lead: list[str]
    """What it opens with, in sentences."""
    verdict: str = ""
    gates: list[tuple[str, str]] = field(default_factory=list)
    """The outcome of each gate and alarm, and a sentence on it."""
    weak: list[Grid] = field(default_factory=list)
    """The tables of weak slices, which come before the others."""


def page(report: Report, max_lines: int | None, weakest_lines: int = WEAKEST) -> Page:
    noun = "sentence" if report.task == "spans" else "row"
    title = f"{report.task.capitalize()}: {counted(report.rows, noun)}"
    if report.skipped:
        title += f", {report.skipped:,} skipped"
    grids = (
        [label_grid(report, max_lines, weakest_lines), metric_grid(report)] if report.rows else []
    )
    grids += slice_grids(report, max_lines) + _gap_grids(report, max_lines)
    grids += _cell_grids(report, max_lines) + _labelling_grids(report, max_lines)
    grids = [grid for grid in grids if grid.body or grid.footer]
    lead = [
        *findings.of_monitoring(report),
        *verdicts.sentences(report),
        *findings.of_slices(report),
    ]
    gates = [*(report.gates or ()), *(report.alarm_checks or ())]
    return Page(
        f"{report.title}. {title}" if report.title else title,
        grids,
        report.notes,
        lead,
        gate_sentences.heading(gates) if gates else "",
        [(gate["verdict"], gate_sentences.sentence(gate)) for gate in gates],
        _weak_grids(report, max_lines),
    )


def _first(entries: list[Any], max_lines: int | None, noun: str) -> tuple[list[Any], str]:
    shown = entries[:max_lines]
    return shown, f"The first {len(shown)} of {counted(len(entries), noun)}." * (
        len(shown) < len(entries)
    )


def _weak_grids(report: Report, max_lines: int | None) -> list[Grid]:
    shown, caption = _first(report.slices or [], max_lines, "weak slice")
    if not shown:
        return []
    caption = f"Of {report.slices_tested:,} that were tested. {caption}".strip()
    body = [
        [
            where_text(each["where"]),
            amount(each["rows"]),
            number(each["value"]) + span({"": each["interval"]}, ""),
            number(each["elsewhere"]),
            f"{each['excess_errors']:,.0f}",
        ]
        for each in shown
    ]
    grids = [
        Grid(
            ["weak slice", "rows", shown[0]["metric"], "elsewhere", "excess errors"],
            body,
            [],
            caption,
        )
    ]
    for each in shown:
        if examples := each.get("examples"):
            lines = [[row["at"], *map(key_text, row["cells"].values())] for row in examples]
            caption = f"Failing rows where {where_text(each['where'])}."
            grids.append(Grid(["at", *examples[0]["cells"]], lines, [], caption, is_text=True))
    return grids


def _gap_grids(report: Report, max_lines: int | None) -> list[Grid]:
    if not (gaps := report.gaps):
        return []
    against = f" Against {key_text(gaps['reference'])}." if "reference" in gaps else ""
    widest = [[name, valued(gaps["metrics"], name, gaps["intervals"])] for name in gaps["metrics"]]
    grids = [Grid(["gap", "widest"], widest, [], f"Gaps between groups.{against}")]
    shown, caption = _first(gaps["groups"], max_lines, "group")
    rates = [name.removesuffix("_ratio") for name in gaps["metrics"] if name.endswith("_ratio")]
    for names in [[r, f"{r}_difference", f"{r}_ratio"] for r in rates] if against else [rates]:
        body = [
            [key_text(g["key"]), *(valued(g["metrics"], n, g["intervals"]) for n in names)]
            for g in shown
        ]
        grids.append(Grid(["group", *names], body, [], caption))
    return grids


def _cell_grids(report: Report, max_lines: int | None) -> list[Grid]:
    shown, caption = _first(report.cells or [], max_lines, "cell")
    body = [
        [
            cell_text(each),
            amount(each["rows"]),
            *(valued(each["metrics"], n) for n in report.headline),
        ]
        for each in shown
    ]
    return [Grid(["cell", "rows", *report.headline], body, [], caption)]


def _labelling_grids(report: Report, max_lines: int | None) -> list[Grid]:
    windows = report.labelling["windows"] if report.labelling else []
    shown = windows[-(max_lines or 0) :]
    counts = "predictions", "waiting", "assumed", "unlabelled", "corrected"
    body = [
        [str(each["start"]), number(each["share_labelled"]), *(amount(each[n]) for n in counts)]
        for each in shown
    ]
    caption = f"The newest {len(shown)} of {len(windows):,} windows." * (len(shown) < len(windows))
    return [Grid(["window", "share_labelled", *counts], body, [], caption)]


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
                key_text(each[name]) + " (waiting)" * each.get("is_waiting", False),
                amount(each["rows"]),
                *(valued(each["metrics"], n, each.get("intervals")) for n in report.headline),
            ]
            for each in shown
        ]
        grids.append(Grid([title, "rows", *report.headline], body, caption=caption))
    return grids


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
