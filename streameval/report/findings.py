"""What a report comes to, in plain sentences: the gates' verdicts, and where the model is weak."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import isnan, nan
from typing import TYPE_CHECKING, Any

from streameval.report.words import cell_text, counted, key_text, number, period_of, where_text

if TYPE_CHECKING:
    from streameval.report.report import Report

FEW_ROWS = 30
"""A group, window or cell with fewer is too small to judge."""

_MOST_NAMED, _MOST_SLICES = 5, 3
_RATES = {
    "selection_rate": "Selection rates",
    "tpr": "True positive rates",
    "fpr": "False positive rates",
}


def verdict(gates: Sequence[dict[str, Any]]) -> str:
    failed = sum(not gate["passed"] for gate in gates)
    if failed:
        return f"Failed: {failed} of {counted(len(gates), 'gate')}"
    unjudged = any(gate.get("unjudged") or gate.get("folded_rows") for gate in gates)
    return f"Passed: {counted(len(gates), 'gate')}" + ", with some rows not judged" * unjudged


def of_gate(gate: dict[str, Any]) -> str:
    name = gate["gate"]
    if "cells" not in gate:
        value = gate["value"]
        shown = (
            f"{value:,}"
            if isinstance(value, int)
            else "undefined"
            if value != value
            else f"{value:.6g}"
        )
        return f"{name} {'holds' if gate['passed'] else 'fails'}: it is {shown}."
    return " ".join(filter(None, [of_each(gate), unjudged_in(gate)]))


def of_each(gate: dict[str, Any]) -> str:
    name, failing, cells = gate["gate"], gate["failing"], gate["cells"]
    if failing:
        return f"{name} fails in {len(failing):,} of {cells:,}: {_some(failing)}."
    if not gate["passed"]:
        return f"{name} fails, as nothing could be judged."
    return f"{name} holds in {cells - len(gate['unjudged']):,} of {cells:,}."


def unjudged_in(gate: dict[str, Any]) -> str:
    small, folded = gate["unjudged"], gate["folded_rows"]
    verb = "is" if len(small) == 1 else "are"
    parts = [f"{len(small):,} {verb} too small to judge: {_some(small)}."] * bool(small)
    parts += [f"Not judged: {counted(folded, 'row')} older than the kept windows."] * bool(folded)
    return " ".join(parts)


def _some(cells: Sequence[dict[str, Any]]) -> str:
    def shown(cell: dict[str, Any]) -> str:
        value = "undefined" if cell["value"] != cell["value"] else f"{cell['value']:.4g}"
        return f"{cell_text(cell)} ({value}, {counted(cell['rows'], 'row')})"

    more = f"; and {len(cells) - _MOST_NAMED:,} more" * (len(cells) > _MOST_NAMED)
    return "; ".join(map(shown, cells[:_MOST_NAMED])) + more


def of_slices(report: Report) -> Iterator[str]:
    if report.slices == []:
        yield "No weak slice was found: none is worse than elsewhere by more than chance explains."
    for each in (report.slices or [])[:_MOST_SLICES]:
        yield (
            f"Where {where_text(each['where'])}, {each['metric']} is {each['value']:.1%} against "
            f"{each['elsewhere']:.1%} elsewhere: {each['excess_errors']:,.0f} extra errors in "
            f"{counted(each['rows'], 'row')}."
        )
    if (more := len(report.slices or ()) - _MOST_SLICES) > 0:
        yield f"The table has {counted(more, 'more weak slice')}."


def main_findings(report: Report) -> Iterator[str]:
    """Beyond those of slices and comparisons, which every format has."""
    if not (report.rows and report.headline) or report.models:
        return
    name = report.headline[-1]
    yield f"Overall, {name} is {number(report.metrics.get(name, nan))}."
    yield from _range_of(name, "group", report.groups or [], lambda each: key_text(each["key"]))
    yield from _range_of(name, "window", report.windows or [], lambda each: period_of([each]))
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
