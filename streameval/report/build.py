"""Working out a report from evidence, with the notes that a careful reader would add."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.errors import brief
from streameval.inputs.blocks import Array
from streameval.metrics import names
from streameval.metrics.confusion import Confusion
from streameval.metrics.evidence import Evidence
from streameval.metrics.names import METRICS, Query
from streameval.metrics.scored import WIDE
from streameval.report.layout import amount, counted
from streameval.report.report import Report

_PER_LABEL = {
    "precision": Query(METRICS["precision"]),
    "recall": Query(METRICS["recall"]),
    "f1": Query(METRICS["f{}"], number=1),
}


def report_of(evidence: Evidence) -> Report:
    ids = evidence.averaged_ids
    table: dict[str, list[Any]] = {"label": evidence.labels.values[ids].tolist()}
    table |= {name: query(evidence)[ids].tolist() for name, query in _PER_LABEL.items()}
    table["support"] = evidence.tallies.support[ids].tolist()
    metrics = names.values(names.queries((), evidence), evidence)
    return Report(
        evidence.task, evidence.rows, metrics, table, [*_notes(evidence), *_curve_notes(evidence)]
    )


def _notes(evidence: Evidence) -> Iterator[str]:
    if not evidence.total:
        return
    tallies, labels = evidence.tallies, evidence.labels.values
    if isinstance(evidence.cells, Confusion):
        majority = tallies.support.argmax()
        hits, baseline = tallies.tp.sum(), tallies.support[majority]
        if hits <= baseline * (1 + 1e-12) and np.count_nonzero(tallies.support) > 1:
            yield (
                f"Accuracy ({hits / evidence.total:.4f}) is no better than always predicting the "
                f"majority class, {brief(labels[majority])} ({baseline / evidence.total:.4f})."
            )
        if missed := float(evidence.cells.missed):
            yield f"Predictions of the ignored value count as misses: {amount(missed)}."
    never = labels[(tallies.predicted == 0) & (tallies.support > 0)]
    if len(never):
        were = "was" if len(never) == 1 else "were"
        yield f"{counted(len(never), 'label')} {were} never predicted: {_some(never)}."
    if evidence.weighted:
        yield "Rows are weighted, so support is a sum of weights."


def _curve_notes(evidence: Evidence) -> Iterator[str]:
    areas = [query for query in names.listed(evidence) if query.metric.needs == "curves"]
    if not areas or not evidence.total:
        return
    for query in [] if evidence.scores.exact else areas:
        low, high = (float(replace(query, end=end)(evidence)) for end in ("low", "high"))
        if high - low > WIDE:
            yield f"{query.name} lies between {low:.4f} and {high:.4f}; see max_bins."
    ids = np.arange(len(evidence.labels))
    tallies = evidence.tallies
    if len(
        one_sided := evidence.labels.values[
            ids[(tallies.support == 0) | (tallies.tn + tallies.fp == 0)]
        ]
    ):
        yield f"ROC AUC is undefined for labels that are always or never true: {_some(one_sided)}."


def _some(labels: Array, most: int = 5) -> str:
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(brief, labels[:most])) + more
