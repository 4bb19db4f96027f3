"""A report's values as flat records, for CSV, and as columns, for data frames."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

from streameval.analysis.drift import MEASURES
from streameval.metrics.verdicts import INCONCLUSIVE
from streameval.words import cell_text, key_text, where_text

Record: TypeAlias = tuple[str, Any, str, float | None]
"""A scope, a name within it, a metric and its value."""

_Entry: TypeAlias = tuple[str, Any, dict[str, Any]]
"""A scope, a name within it, and its values by metric."""

_OF_TWO_MODELS = "a", "b", "broken", "fixed"
"""What only a regressed slice has."""


def records_of(report: dict[str, Any]) -> list[Record]:
    """Return a record for every value in what `Report.to_dict` gives."""
    entries = [*_results(report), *_checks(report), *_monitoring(report)]
    return [
        (scope, name, metric, value)
        for scope, name, values in entries
        for metric, value in values.items()
    ]


def slice_columns(slices: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Return the table of weak slices, by column."""
    columns = {"where": [where_text(weak["where"]) for weak in slices]}
    names = ["rows", "judged", "value", "elsewhere", "errors", "excess_errors"]
    names += [name for name in _OF_TWO_MODELS if slices and name in slices[0]]
    for name in names:
        columns[name] = [weak[name] for weak in slices]
    return columns


def entry_columns(entries: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Return a table of groups or windows by column, with None where one lacks a value."""
    rows = []
    for entry in entries:
        identity = {name: entry[name] for name in ("key", "start") if name in entry}
        rows.append(identity | _rows_of(entry) | _with_ends(entry))
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _results(report: dict[str, Any]) -> Iterator[_Entry]:
    """Yield the metrics of all the rows, and of each label, group, window, cell, slice and gap."""
    yield "all", "", {"rows": report["rows"], "skipped": report["skipped"], **_with_ends(report)}
    for row in report["labels"]:
        yield "label", row["label"], _without(row, "label")
    if "ranked_by" in report:
        for model in report["models"]:
            intervals = {report["ranked_by"]: model["interval"]}
            best, worst = model["rank"] or (None, None)
            ranks = {"best_rank": best, "worst_rank": worst}
            yield "model", model["name"], _with_ends(model | {"intervals": intervals}) | ranks
    for group in report.get("groups", ()):
        yield "group", key_text(group["key"]), _rows_of(group) | _with_ends(group)
    for window in report.get("windows", ()):
        yield "window", window["start"], _rows_of(window) | _with_ends(window)
    for cell in report.get("cells", ()):
        yield "cell", cell_text(cell), {"rows": cell["rows"], **cell["metrics"]}
    for weak in report.get("slices", ()):
        metric = weak["metric"]
        low, high = weak["interval"]
        values = {metric: weak["value"], f"{metric}.low": low, f"{metric}.high": high}
        counts = {name: weak[name] for name in ("rows", "elsewhere", "errors", "excess_errors")}
        counts |= {name: weak[name] for name in _OF_TWO_MODELS if name in weak}
        yield "slice", where_text(weak["where"]), values | counts
    sample = report.get("sample")
    if sample:
        yield "all", "", {"labelled_rows": sample["labelled_rows"]}
        for line in sample["predictions"]:
            yield "sample", key_text(line["label"]), _without(line, "label")
    for line in report.get("gains", ()):
        yield "gains", line["bin"], _without(line, "bin")
    gaps = report.get("gaps")
    if gaps:
        yield "gap", "", _with_ends(gaps)
        for group in gaps["groups"]:
            yield "gap", key_text(group["key"]), _with_ends(group)


def _checks(report: dict[str, Any]) -> Iterator[_Entry]:
    """Yield the verdict on each gate and alarm, as ones and zeros."""
    for scope, field in (("gate", "gates"), ("alarm", "alarm_checks")):
        for check in report.get(field, ()):
            is_inconclusive = check["verdict"] == INCONCLUSIVE
            outcome = {"passed": int(check["passed"]), "inconclusive": int(is_inconclusive)}
            yield scope, check[scope], outcome


def _monitoring(report: dict[str, Any]) -> Iterator[_Entry]:
    """Yield provisional values, gaps in the log, counts of late labels, drift and raised alarms."""
    provisional = report.get("provisional")
    if provisional:
        values = {"closed_rows": provisional["closed_rows"], **provisional["metrics"]}
        yield "provisional", "", values
    for gap in report.get("log_gaps", ()):
        yield "log_gap", gap["reason"], {"accepted": int(gap["accepted"])}
    labelling = report.get("labelling")
    if labelling:
        yield "labelling", "", _without(labelling, "windows")
        for window in labelling["windows"]:
            yield "labelling", window["start"], _without(window, "start")
    drift = report.get("drift", {})
    for cell in [*drift.get("windows", ()), *drift.get("groups", ())]:
        yield "drift", cell_text(cell), {name: cell[name] for name in MEASURES}
    for alarm in report.get("alarms", ()):
        where = cell_text(alarm | {"window": alarm["since"]})
        values = {name: alarm[name] for name in ("value", "bound", "rows")}
        values["is_over"] = int(alarm["until"] is not None)
        yield "alarm", f"{alarm['alarm']} in {where}", values


def _rows_of(entry: dict[str, Any]) -> dict[str, Any]:
    return {name: entry[name] for name in ("rows", "labelled_rows") if name in entry}


def _with_ends(entry: dict[str, Any]) -> dict[str, Any]:
    """Return an entry's metrics, and the ends of its intervals under names such as "f1.low"."""
    values = dict(entry["metrics"])
    for name, (low, high) in entry.get("intervals", {}).items():
        values[f"{name}.low"] = low
        values[f"{name}.high"] = high
    return values


def _without(values: dict[str, Any], left_out: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != left_out}
