"""Adding to a report what its accumulator knows of skipped, missing and unlabelled rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.analysis.values import compute_overall, leaves_out_waiting_windows
from streameval.metrics.metric import MetricOrName
from streameval.report.report import Report
from streameval.state.dimension_specs import WindowSpec
from streameval.state.labelling import Labelling
from streameval.state.provenance import UNKNOWN
from streameval.state.snapshot import Snapshot


def with_caveats(report: Report, snapshot: Snapshot, more: Sequence[MetricOrName] = ()) -> Report:
    """Return the report with the snapshot's provenance in it. `more` are its extra metrics."""
    provenance = snapshot.provenance
    if provenance is UNKNOWN:
        return report
    log_gaps = [gap._asdict() for gap in provenance.log_gaps]
    report = replace(report, skipped=provenance.skipped_rows, log_gaps=log_gaps or None)
    if provenance.labelling is None:
        return report

    labelling = _labelling(provenance.labelling, snapshot.spec.windows)
    report = replace(report, labelling=labelling)
    if report.windows:
        waiting = {window["start"] for window in labelling["windows"] if window["waiting"]}
        windows = [window | {"is_waiting": window["start"] in waiting} for window in report.windows]
        report = replace(report, windows=windows)
    if leaves_out_waiting_windows(snapshot) and provenance.waiting_rows:
        metrics = compute_overall(snapshot)
        if more:
            metrics |= compute_overall(snapshot, more)
        provisional = {"closed_rows": report.rows, "metrics": metrics}
        report = replace(report, rows=snapshot.rows, provisional=provisional)
        if report.sample:
            sample = report.sample | {"labelled_rows": snapshot.rows - snapshot.unlabelled_rows}
            report = replace(report, sample=sample)
    return report


def _labelling(labelling: Labelling, windows: WindowSpec | None) -> dict[str, Any]:
    """Return how many predictions have a label, overall and in each window."""
    entries = []
    if windows is not None:
        by_instant = labelling.in_windows_of(windows.clock, windows.most_kept).windows()
        numbers = windows.clock.numbers(np.array(list(by_instant), np.int64))
        for start, counts in zip(windows.starts_as_text(numbers), by_instant.values(), strict=True):
            entries.append({"start": start, **counts})
    return labelling.overall() | {"windows": entries}
