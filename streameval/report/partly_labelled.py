"""The report on rows of which only some have a true label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np

from streameval.analysis.labelled_shares import labelled_shares, unknown_labels
from streameval.analysis.models import interval_method
from streameval.analysis.partly_labelled import rates_differ
from streameval.errors import brief
from streameval.metrics.metric import MetricOrName
from streameval.metrics.queries import Query
from streameval.metrics.table import METRICS
from streameval.metrics.wildcards import escaped
from streameval.report.build import intervals_of, parsable_queries, report_of
from streameval.report.report import Report
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.words import some_of

MOST_WITH_INTERVALS = 200
"""How many groups or windows get intervals that nobody asked for."""

_MOST_NAMED = 5
_PREVALENCE = Query(METRICS["prevalence"])

Ends = dict[str, tuple[float, float]]


def with_prevalence(spec: Spec, more: Sequence[MetricOrName]) -> list[MetricOrName]:
    """Return a report's extra metrics, which in a binary task include the prevalence."""
    return ["prevalence", *more] if spec.task.name == "binary" else list(more)


def partly_labelled_report(snapshot: Snapshot, more: Sequence[MetricOrName]) -> Report:
    """Return the report on the total, which always has intervals. `more` are its extra metrics."""
    spec = snapshot.spec
    total = snapshot.overall()
    method = interval_method(total)
    inputs = method.inputs
    # The last headline metric is the main one, so prevalence comes first.
    headline = (*map(str, with_prevalence(spec, ())), *spec.task.headline)
    report = report_of(method, headline, False, with_prevalence(spec, more))

    labels = dict(report.labels)
    support = labels.pop("support")
    labels["prevalence"] = _PREVALENCE(inputs)[inputs.averaged_ids].tolist()
    labels["support"] = support
    prevalences = {
        f"prevalence[{escaped(label)}]": _PREVALENCE._replace(labels=[label])
        for label in labels["label"]
    }
    intervals = intervals_of(method, with_prevalence(spec, more), per_label=True)
    intervals |= method.for_report(prevalences)

    labelled_rows = total.labelled().rows
    shares = labelled_shares(inputs)
    notes = list(report.notes)
    if labelled_rows < total.rows:
        notes = [*_on_unknown(snapshot, shares), _assumption(snapshot), *notes]
    if labelled_rows:
        notes.append(method.note)
    sample = {"labelled_rows": labelled_rows, "predictions": shares}
    return replace(report, labels=labels, intervals=_defined(intervals), notes=notes, sample=sample)


def with_samples(
    entries: list[dict[str, Any]], stack: Snapshot, intervals: bool, more: Sequence[MetricOrName]
) -> list[dict[str, Any]]:
    """Return the entries of a stack's groups or windows, with their labelled rows and intervals.

    Without `intervals`, only the metrics that tables show get one, in the best labelled parts.
    """
    labelled = stack.labelled_rows_by_key()
    for entry, rows in zip(entries, labelled.tolist(), strict=True):
        entry["labelled_rows"] = rows
    places = np.argsort(-labelled, kind="stable")
    if not intervals:
        places = places[: min(np.count_nonzero(labelled), MOST_WITH_INTERVALS)]
    for place in places.tolist():
        method = interval_method(stack.part(place))
        if intervals:
            ends = intervals_of(method, more, per_label=False)
        else:
            shown = [*stack.spec.task.headline, *more]
            ends = method.for_report(parsable_queries(shown, method.inputs))
        values = entries[place]["metrics"]
        entries[place]["intervals"] = {
            name: each for name, each in _defined(ends).items() if not isnan(values.get(name, 0))
        }
    return entries


def _defined(intervals: Ends) -> Ends:
    return {name: ends for name, ends in intervals.items() if not isnan(ends[0])}


def _assumption(snapshot: Snapshot) -> str:
    """Return the note on what the estimates rest on."""
    note = (
        "Metrics and supports are estimates for all rows. They assume that within each predicted "
        "label, the labelled rows are a random sample"
    )
    parts = _parts_in_words(snapshot.spec)
    if rates_differ(snapshot):
        parts = parts or "group or window"
        return (
            f"{note} of their {parts}. The share that is labelled differs between those by more "
            f"than chance, so totals add up an estimate for each {parts}."
        )
    return f"{note}, taken at the same rate in every {parts}." if parts else f"{note}."


def _on_unknown(snapshot: Snapshot, shares: list[dict[str, Any]]) -> Iterator[str]:
    """Yield notes on why values are undefined, and on what to label."""
    never = [line["label"] for line in shares if not line["labelled_rows"]]
    if len(never) == len(shares):
        yield (
            "No row has a true label, so only the predictions are known. To get estimates, label "
            "a random sample of the rows with each predicted label."
        )
        return
    if never:
        yield (
            f"No row that was predicted as {_some(never)} has a true label, so the values that "
            "depend on those rows are undefined. Label a random sample of them."
        )
    in_some_part = [label for label in unknown_labels(snapshot) if label not in never]
    if in_some_part:
        parts = _parts_in_words(snapshot.spec).replace(" and ", " or ") or "group or window"
        yield (
            f"In some {parts}, no row that was predicted as {_some(in_some_part)} has a true "
            "label, so the totals that depend on those rows are undefined. Label a random sample "
            f"of them, or leave out that {parts}."
        )


def _parts_in_words(spec: Spec) -> str:
    nouns = {"by": "group", "time": "window"}
    return " and ".join(noun for name, noun in nouns.items() if name in spec.key_arguments)


def _some(labels: list[Any]) -> str:
    return some_of(["no label" if each is None else brief(each) for each in labels], _MOST_NAMED)
