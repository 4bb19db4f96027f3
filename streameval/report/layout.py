"""What a report shows, as tables of text that any format can draw."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import TYPE_CHECKING, Any

from streameval.metrics.wildcards import escaped
from streameval.report import drift, findings, gate_sentences, model_names, regressions, verdicts
from streameval.words import amount, cell_text, counted, key_text, number, rank_text, where_text

if TYPE_CHECKING:
    from streameval.report.report import Report

Intervals = dict[str, tuple[float, float]] | None

WEAKEST = 20
"""How many labels a table shows when it has too many to show them all."""
_AVERAGES = ("micro", "macro", "weighted", "samples")


@dataclass(frozen=True)
class TextTable:
    """A table of text. The first column holds names, and the others hold numbers."""

    header: list[str]
    body: list[list[str]]
    footer: list[list[str]] = field(default_factory=list)
    caption: str = ""
    is_text: bool = False
    """Whether the other columns hold a user's text too, which must then be escaped."""


@dataclass(frozen=True)
class Page:
    """The parts of a report in the order of reading, ready for any format."""

    title: str
    grids: list[TextTable]
    notes: list[str]
    lead: list[str]
    """The sentences that it opens with."""
    verdict: str = ""
    gates: list[tuple[str, str]] = field(default_factory=list)
    """The outcome of each gate and alarm, and a sentence on it."""
    weak: list[TextTable] = field(default_factory=list)
    """The tables of weak slices, which come before the others."""
    legend: str = ""
    """In a comparison, which model is which."""
    regressed: list[str] = field(default_factory=list)
    """In a comparison, the sentences on slices that got worse, which follow the lead."""


def page(report: Report, max_lines: int | None, weakest_lines: int = WEAKEST) -> Page:
    """Return a report's layout, with at most `max_lines` lines in the body of each table."""
    noun = "sentence" if report.task == "spans" else "row"
    title = f"{report.task.capitalize()}: {counted(report.rows, noun)}"
    if report.sample:
        title += f", {report.sample['labelled_rows']:,} labelled"
    if report.skipped:
        title += f", {report.skipped:,} skipped"
    if report.title:
        title = f"{report.title}. {title}"

    grids = []
    if report.rows:
        grids += [_label_grid(report, max_lines, weakest_lines), _metric_grid(report)]
        grids.append(_sample_grid(report, max_lines))
    grids += [_standings_grid(report, max_lines), _gains_grid(report)]
    grids += [_group_grid(report, max_lines), _window_grid(report, max_lines)]
    grids += _gap_grids(report, max_lines)
    grids += [_cell_grid(report, max_lines), _labelling_grid(report, max_lines)]
    lead = [
        *findings.of_standings(report),
        *findings.of_monitoring(report),
        *drift.sentences(report.drift),
        *verdicts.sentences(report),
    ]
    regressed = list(findings.of_slices(report)) if report.models else []
    if not report.models:
        lead += findings.of_slices(report)
    checks = [*(report.gates or ()), *(report.alarm_checks or ())]
    return Page(
        title,
        grids=[grid for grid in grids if grid.body or grid.footer],
        notes=report.notes,
        lead=lead,
        verdict=gate_sentences.heading(checks) if checks else "",
        gates=[(check["verdict"], gate_sentences.sentence(check)) for check in checks],
        weak=_weak_grids(report, max_lines),
        legend=model_names.legend(report.names, report.thresholds),
        regressed=regressed,
    )


def _first(entries: list[Any], max_lines: int | None, noun: str) -> tuple[list[Any], str]:
    """Return the first entries, and a caption that says so if some are left out."""
    shown = entries[:max_lines]
    if len(shown) == len(entries):
        return shown, ""
    return shown, f"The first {len(shown)} of {counted(len(entries), noun)}."


def _weak_grids(report: Report, max_lines: int | None) -> list[TextTable]:
    """Return the table of weak slices, and a table of failing rows for each that has some."""
    noun = "regressed slice" if report.models else "weak slice"
    shown, caption = _first(report.slices or [], max_lines, noun)
    if not shown:
        return []
    caption = f"Slices tested: {report.slices_tested:,}. {caption}".strip()
    header, body = regressions.table(shown, report.names) if report.models else _weak_table(shown)
    grids = [TextTable(header, body, caption=caption)]
    for weak in shown:
        examples = weak.get("examples")
        if examples:
            header = ["at", *examples[0]["cells"]]
            body = [[row["at"], *map(key_text, row["cells"].values())] for row in examples]
            place = f" where {where_text(weak['where'])}" if weak["where"] else ""
            caption = f"{'Broken' if report.models else 'Failing'} rows{place}."
            grids.append(TextTable(header, body, caption=caption, is_text=True))
    return grids


def _weak_table(shown: list[dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    header = ["weak slice", "rows", shown[0]["metric"], "elsewhere", "excess errors"]
    body = [
        [
            where_text(weak["where"]),
            amount(weak["rows"]),
            number(weak["value"]) + _brackets(*weak["interval"]),
            number(weak["elsewhere"]),
            f"{weak['excess_errors']:,.0f}",
        ]
        for weak in shown
    ]
    return header, body


def _gap_grids(report: Report, max_lines: int | None) -> list[TextTable]:
    """Return the table of the widest gaps, and the tables of each group's rates."""
    gaps = report.gaps
    if not gaps:
        return []
    caption = "Gaps between groups."
    rates = [name.removesuffix("_ratio") for name in gaps["metrics"] if name.endswith("_ratio")]
    columns_by_table = [rates]
    if "reference" in gaps:
        caption += f" Against {key_text(gaps['reference'])}."
        columns_by_table = [[rate, f"{rate}_difference", f"{rate}_ratio"] for rate in rates]
    widest = [
        [name, _value_text(gaps["metrics"], name, gaps["intervals"])] for name in gaps["metrics"]
    ]
    grids = [TextTable(["gap", "widest"], widest, caption=caption)]

    shown, caption = _first(gaps["groups"], max_lines, "group")
    for names in columns_by_table:
        body = [[key_text(group["key"]), *_values_of(group, names)] for group in shown]
        grids.append(TextTable(["group", *names], body, caption=caption))
    return grids


def _standings_grid(report: Report, max_lines: int | None) -> TextTable:
    """Return the table of a leaderboard's models, best first."""
    if report.standings is None or not report.rows:
        return TextTable([], [])
    shown, caption = _first(report.standings.models, max_lines, "model")
    ranked_by, *others = report.headline
    body = [
        [
            model["name"],
            rank_text(model["rank"]),
            number(model["value"]) + (_brackets(*model["interval"]) if model["rank"] else ""),
            str(len(model["beats"])),
            *_values_of(model, others),
        ]
        for model in shown
    ]
    return TextTable(["model", "rank", ranked_by, "beats", *others], body, caption=caption)


def _sample_grid(report: Report, max_lines: int | None) -> TextTable:
    """Return the table of how many of the rows with each prediction have a true label."""
    lines = report.sample["predictions"] if report.sample else []
    caption = ""
    if max_lines is not None and len(lines) > max_lines:
        caption = f"The {max_lines} predictions with the fewest labelled rows, of {len(lines):,}."
        lines = heapq.nsmallest(max_lines, lines, lambda line: line["labelled_rows"])
    body = [
        [
            "(no label)" if line["label"] is None else str(line["label"]),
            amount(line["rows"]),
            amount(line["labelled_rows"]),
            number(line["share_labelled"]),
        ]
        for line in lines
    ]
    return TextTable(["predicted", "rows", "labelled", "share_labelled"], body, caption=caption)


def _is_estimated(report: Report) -> bool:
    return report.sample is not None and report.sample["labelled_rows"] < report.rows


def _gains_grid(report: Report) -> TextTable:
    """Return the gains table. Its rows and positives are fractions where a tie is shared."""
    rates = "rate", "lift", "cumulative_recall", "cumulative_lift"
    body = [
        [
            str(line["bin"]),
            amount(line["rows"]),
            amount(line["positives"]),
            *(number(line[name]) for name in rates),
            f"{line['min_score']:.6g}",
            f"{line['max_score']:.6g}",
        ]
        for line in report.gains or ()
    ]
    header = ["bin", "rows", "positives", *rates, "min_score", "max_score"]
    return TextTable(header, body, caption="Gains, with the likeliest positives first.")


def _cell_grid(report: Report, max_lines: int | None) -> TextTable:
    """Return the table of each group in each window."""
    shown, caption = _first(report.cells or [], max_lines, "cell")
    body = []
    for entry in shown:
        values = [_value_text(entry["metrics"], name) for name in report.headline]
        body.append([cell_text(entry), amount(entry["rows"]), *values])
    return TextTable(["cell", "rows", *report.headline], body, caption=caption)


def _labelling_grid(report: Report, max_lines: int | None) -> TextTable:
    """Return the table of how many predictions have a label in the newest windows."""
    windows = report.labelling["windows"] if report.labelling else []
    shown = windows[-max_lines:] if max_lines else windows
    columns = "predictions", "waiting", "assumed", "unlabelled", "corrected"
    body = []
    for window in shown:
        counts = [amount(window[name]) for name in columns]
        body.append([str(window["start"]), number(window["share_labelled"]), *counts])
    caption = ""
    if len(shown) < len(windows):
        caption = f"The newest {len(shown)} of {len(windows):,} windows."
    return TextTable(["window", "share_labelled", *columns], body, caption=caption)


def _label_grid(report: Report, max_lines: int | None, weakest_lines: int) -> TextTable:
    """Return the table of labels. Of more than `max_lines`, it shows only the weakest."""
    table = report.labels
    shown = list(range(len(table["label"])))
    caption = ""
    if max_lines is not None and len(shown) > max_lines:
        shown = weakest(report, min(weakest_lines, max_lines))
        if "broken" in table:
            worst = "most rows broken"
        elif report.models:
            worst = "greatest loss in F1"
        else:
            worst = "lowest F1"
        caption = f"The {len(shown)} labels with the {worst}, out of {len(table['label']):,}."
    body = []
    for index in shown:
        label = table["label"][index]
        line = [
            _label_table_text(name, column[index])
            + interval_text(report.intervals, f"{name}[{escaped(label)}]")
            for name, column in table.items()
        ]
        body.append(line)
    footer = [] if report.models else _average_lines(report)
    header = list(table)
    if _is_estimated(report):
        header[header.index("support")] = "estimated support"
    return TextTable(header, body, footer, caption)


def _metric_grid(report: Report) -> TextTable:
    """Return the table of the metrics that the table of labels does not show."""
    lines = []
    if report.models:
        for name in report.metrics:
            by_model = [_value_text(metrics, name) for metrics in report.models.values()]
            lines.append([name, *by_model, _value_text(report.metrics, name, report.intervals)])
        models = model_names.shown(report.names)
        return TextTable(["metric", *models, model_names.difference(report.names)], lines)
    averages = [f"{column}_{average}" for column in report.labels for average in _AVERAGES]
    already_shown = {"accuracy", *report.labels, *averages}
    for name in report.metrics:
        if name not in already_shown:
            lines.append([name, _value_text(report.metrics, name, report.intervals)])
    return TextTable(["metric", "value"], lines)


def weakest(report: Report, n: int) -> list[int]:
    """Return the indices of the `n` labels that most need a look. Larger labels win ties."""
    table = report.labels
    if "broken" in table:
        merit = [-broken for broken in table["broken"]]
    elif "f1_b" in table:
        merit = [b - a for a, b in zip(table["f1_a"], table["f1_b"], strict=True)]
    else:
        merit = table.get("f1", [])
    return heapq.nsmallest(n, range(len(merit)), lambda i: (merit[i], -table["support"][i]))


def _group_grid(report: Report, max_lines: int | None) -> TextTable:
    """Return the table of the first groups."""
    shown, caption = _first(report.groups or [], max_lines, "group")
    return _headline_grid(report, shown, "group", "key", caption)


def _window_grid(report: Report, max_lines: int | None) -> TextTable:
    """Return the table of the newest windows."""
    shown = report.windows or []
    caption = ""
    if max_lines is not None and len(shown) > max_lines:
        caption = f"The newest {max_lines} of {counted(len(shown), 'window')}."
        shown = shown[-max_lines:]
    return _headline_grid(report, shown, "window", "start", caption)


def _headline_grid(
    report: Report, entries: list[dict[str, Any]], noun: str, key_field: str, caption: str
) -> TextTable:
    """Return a table of the headline metrics of some groups or windows."""
    if report.models:
        caption = f"{model_names.difference(report.names)}. {caption}".strip()
    counts = {"rows": "rows"}
    if report.sample:
        counts["labelled_rows"] = "labelled"
    body = []
    for entry in entries:
        name = key_text(entry[key_field])
        if entry.get("is_waiting"):
            name += " (waiting)"
        rows = [amount(entry[count]) for count in counts]
        body.append([name, *rows, *_values_of(entry, report.headline)])
    return TextTable([noun, *counts.values(), *report.headline], body, caption=caption)


def _values_of(entry: dict[str, Any], names: Sequence[str]) -> list[str]:
    """Return a group's or window's named values as text, each with its interval if it has one."""
    return [_value_text(entry["metrics"], name, entry.get("intervals")) for name in names]


def _value_text(metrics: dict[str, float], name: str, intervals: Intervals = None) -> str:
    """Return a metric's value and any interval as text, or "" if there is no such metric."""
    return number(metrics[name]) + interval_text(intervals, name) if name in metrics else ""


def interval_text(intervals: Intervals, name: str) -> str:
    """Return a metric's interval as it follows the value, or "" if it has none."""
    if intervals and name in intervals:
        return _brackets(*intervals[name])
    return ""


def _brackets(low: float, high: float) -> str:
    return f" [{number(low)}, {number(high)}]"


def _label_table_text(column: str, value: Any) -> str:
    """Return a value in the table of labels as text: a label, a count or a rate."""
    if column == "label":
        return str(value)
    if isinstance(value, float) and isnan(value):
        return number(value)
    if column in ("support", "fixed", "broken") or isinstance(value, int):
        return amount(value)
    return number(value)


def _average_lines(report: Report) -> list[list[str]]:
    """Return the summary lines of scikit-learn's classification report."""
    metrics = report.metrics
    support = sum(report.labels["support"])
    if _is_estimated(report):  # The total is known even where the labels' supports are not.
        support = sum(line["rows"] for line in (report.sample or {})["predictions"])

    def line(title: str, names: dict[str, str]) -> list[str]:
        cells = {
            column: _value_text(metrics, name, report.intervals)
            for column, name in names.items()
            if name in metrics
        }
        cells |= {"label": title, "support": amount(support)}
        return [cells.get(column, "") for column in report.labels]

    lines = [line("accuracy", {"f1": "accuracy"})] if "accuracy" in metrics else []
    for average in _AVERAGES:
        same_as_accuracy = average == "micro" and "accuracy" in metrics
        if f"f1_{average}" in metrics and not same_as_accuracy:
            lines.append(
                line(f"{average} avg", {column: f"{column}_{average}" for column in report.labels})
            )
    return lines
