"""Working out a report from evidence, with the notes that a careful reader would add."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from streameval.errors import brief
from streameval.inputs.blocks import Array
from streameval.metrics import names
from streameval.metrics.confusion import Confusion
from streameval.metrics.evidence import Evidence
from streameval.metrics.names import METRICS, Query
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
    return Report(evidence.task, evidence.rows, metrics, table, list(_notes(evidence)))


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


def _some(labels: Array, most: int = 5) -> str:
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(brief, labels[:most])) + more
