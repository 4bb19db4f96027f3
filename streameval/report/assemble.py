"""The report of any accumulator: its total, and a table for each of its dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.analysis.models import has_cut_lists, interval_method
from streameval.analysis.slices import dropped_columns, slices_of, weak_slices
from streameval.analysis.timeline import Timeline, windows_of
from streameval.analysis.values import compute_each, compute_overall, headline_rows
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import CUT_LISTS
from streameval.report import model_names
from streameval.report.build import intervals_of, report_of
from streameval.report.caveats import with_caveats
from streameval.report.comparison import comparison_report, uncertainty_of
from streameval.report.partly_labelled import partly_labelled_report, with_prevalence, with_samples
from streameval.report.report import Report
from streameval.report.verdicts import correct_for_multiple_tests
from streameval.state.snapshot import Snapshot
from streameval.words import counted, number

MOST_JUDGED = 50
"""How many groups or windows of a comparison or jackknife get intervals that nobody asked for."""


def assemble(
    snapshot: Snapshot,
    intervals: bool = False,
    more: Sequence[MetricOrName] = (),
    sort: MetricOrName | None = None,
    min_rows: int = 1,
    searched: MetricOrName | None = None,
) -> Report:
    """Return the report that `Accumulator.report` describes. `more` are its extra metrics."""
    spec = snapshot.spec
    if spec.groups is None and (sort is not None or min_rows != 1):
        raise InputError(
            "sort= and min_rows= apply to groups, and there are none; group the rows with by="
        )
    headline = headline_rows(snapshot)
    if spec.is_partly_labelled:
        report = partly_labelled_report(headline, more)
        more = with_prevalence(spec, more)
    else:
        report = _report_of_total(headline.overall(), intervals, more)
    if spec.groups is not None:
        report = _with_groups(report, headline, intervals, more, sort, min_rows)
    if spec.windows is not None:
        report = _with_windows(report, snapshot, intervals, more)
    if spec.slices is not None or searched is not None:
        report = _with_slices(report, snapshot, searched or "accuracy")
    return with_caveats(report, snapshot, more)


def summary(snapshot: Snapshot) -> str:
    """Return one line on an accumulator's rows, its dimensions and its headline metrics."""
    spec = snapshot.spec
    parts = [counted(snapshot.rows, "row")]
    if spec.slices is not None:
        parts.append(f"over {len(spec.slices.over)} columns")
    for argument in spec.key_arguments:
        if argument == "by":
            parts.append(counted(len(snapshot.keys("by")), "group"))
        elif argument == "time":
            windows = windows_of(snapshot)
            kept = min(len(snapshot.keys("time")), windows.most_kept)
            parts.append(f"{counted(kept, 'bucket')} of {windows.every}")

    headline = headline_rows(snapshot)
    if has_cut_lists(snapshot.counts):
        parts.append("top-k lists cut above the threshold")
    elif snapshot.rows and spec.is_comparison:
        name = "accuracy" if spec.task.is_single_label else "f1_micro"
        parts.append(f"B minus A in {name} {compute_overall(headline, [name])[name]:+.4f}")
    elif snapshot.rows:
        labels = spec.task.shown_labels(snapshot.counts.labels)[0]
        if spec.task.name != "mean":
            parts.append(counted(len(labels), "label"))
        for name, value in compute_overall(headline, spec.task.headline).items():
            parts.append(f"{name} {number(value)}")
    return ", ".join(parts)


def _report_of_total(total: Snapshot, intervals: bool, more: Sequence[MetricOrName]) -> Report:
    spec = total.spec
    make = comparison_report if spec.is_comparison else report_of
    # Intervals are what a jackknife is for.
    headline = () if has_cut_lists(total.counts) else spec.task.headline
    report = make(interval_method(total), headline, intervals or spec.has_clusters, more)
    if not spec.is_comparison:
        return report
    names = model_names.names_of(spec)
    return replace(report, names=names, thresholds=model_names.thresholds_of(spec))


def _with_groups(
    report: Report,
    snapshot: Snapshot,
    intervals: bool,
    more: Sequence[MetricOrName],
    sort: MetricOrName | None,
    min_rows: int,
) -> Report:
    stack = snapshot.stacked_by("by")
    keys = stack.counts.keys[0].tolist()
    listed = np.flatnonzero(stack.counts.rows_by_key() >= min_rows)
    entries = _entries(snapshot, stack, listed, intervals, more)
    groups = [{"key": keys[place], **entry} for place, entry in zip(listed, entries, strict=True)]

    headline = report.headline
    if sort is not None:
        values = compute_each(stack, [sort])
        for place, group in zip(listed, groups, strict=True):
            group["metrics"] |= values[place]
        order = np.argsort([group["metrics"][str(sort)] for group in groups], kind="stable")
        groups = [groups[place] for place in order]
        headline = tuple(dict.fromkeys([*headline, str(sort)]))
    notes = list(report.notes)
    hidden = len(keys) - len(groups)
    if hidden:
        notes.append(f"{counted(hidden, 'group')} with under {min_rows:,} rows not listed.")
    return replace(report, groups=groups, headline=headline, notes=notes)


def _with_windows(
    report: Report, snapshot: Snapshot, intervals: bool, more: Sequence[MetricOrName]
) -> Report:
    over_groups = snapshot.without("by")
    timeline = Timeline(over_groups)
    kept = np.flatnonzero(~timeline.is_folded)
    starts = windows_of(snapshot).starts_as_text(timeline.numbers[kept])
    entries = _entries(snapshot, over_groups.stacked(), kept, intervals, more)
    windows = [{"start": start, **entry} for start, entry in zip(starts, entries, strict=True)]
    notes = list(report.notes)
    folded = int(timeline.rows[timeline.is_folded].sum())
    if folded:
        notes.append(f"The total includes {counted(folded, 'row')} older than the listed windows.")
    return replace(report, windows=windows, notes=notes)


def _with_slices(report: Report, snapshot: Snapshot, metric: MetricOrName) -> Report:
    if has_cut_lists(snapshot.counts):
        return replace(report, notes=[*report.notes, f"A search for weak slices {CUT_LISTS}."])
    max_levels = slices_of(snapshot.spec).max_levels
    slices = weak_slices(snapshot, metric)
    notes = list(report.notes)
    for name in dropped_columns(snapshot):
        notes.append(
            f"Not searched for weak slices: column {brief(name)} has over {max_levels:,} distinct "
            "values. Divide a numeric column into bins, or raise max_levels."
        )
    return replace(report, slices=slices.found, slices_tested=slices.tested, notes=notes)


def _entries(
    whole: Snapshot, stack: Snapshot, places: Array, intervals: bool, more: Sequence[MetricOrName]
) -> list[dict[str, Any]]:
    """Return what a report lists of some groups or windows, which are parts of a stack."""
    if not len(places):
        return []
    stack = stack.holding(stack.counts.among(places))
    rows = stack.counts.rows_by_key()
    entries: list[dict[str, Any]] = [
        {"rows": size, "metrics": metrics}
        for size, metrics in zip(rows.tolist(), compute_each(stack, ()), strict=True)
    ]
    if more:
        for entry, metrics in zip(entries, compute_each(stack, more), strict=True):
            entry["metrics"] |= metrics

    spec = stack.spec
    if spec.is_partly_labelled:
        return with_samples(entries, stack, intervals, more)
    judged = []
    if intervals:
        judged = list(range(len(entries)))
    elif spec.is_comparison or spec.has_clusters:
        judged = np.argsort(-rows, kind="stable")[:MOST_JUDGED].tolist()
    for place in judged:
        method = interval_method(stack.part(place))
        if method.lacks_squares and not intervals:
            continue
        if spec.is_comparison:
            entries[place] |= uncertainty_of(method, spec.task.headline, more)
        else:
            entries[place]["intervals"] = intervals_of(method, more, per_label=False)
    correct_for_multiple_tests(entries, tables=len(whole.spec.required_columns))
    return entries
