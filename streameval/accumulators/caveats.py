"""Adding to a report what its accumulator knows of skipped, missing and unlabelled rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.labelling import Labelling
from streameval.accumulators.provenance import UNKNOWN, Waiting
from streameval.metrics.metric import Named
from streameval.report.report import Report


def with_caveats(report: Report, acc: Accumulator, more: Sequence[Named] = ()) -> Report:
    """Return the report with the accumulator's provenance in it. `more` are its extra metrics."""
    provenance = acc._provenance
    if provenance is UNKNOWN:
        return report
    handle = Handle(acc)
    log_gaps = [gap._asdict() for gap in provenance.log_gaps]
    report = replace(report, skipped=provenance.skipped_rows, log_gaps=log_gaps or None)
    if provenance.labelling is None:
        return report

    labelling = _labelling(provenance.labelling, handle)
    report = replace(report, labelling=labelling)
    if report.windows:
        waiting = {each["start"] for each in labelling["windows"] if each["waiting"]}
        windows = [each | {"is_waiting": each["start"] in waiting} for each in report.windows]
        report = replace(report, windows=windows)
    if provenance.waiting is Waiting.UNTIL_ASSUMED and provenance.waiting_rows and handle.clock:
        everything = handle.overall()
        metrics = everything.compute()
        if more:
            metrics |= everything.compute(*more)
        provisional = {"closed_rows": report.rows, "metrics": metrics}
        report = replace(report, rows=acc.rows, provisional=provisional)
    return report


def _labelling(labelling: Labelling, handle: Handle[Any]) -> dict[str, Any]:
    windows = []
    clock = handle.clock
    found = labelling.in_windows_of(clock, handle.keep).windows() if clock else {}
    if clock and found:
        starts = handle.starts(clock.numbers(np.array(list(found), np.int64)))
        for start, counts in zip(starts, found.values(), strict=True):
            windows.append({"start": start, **counts})
    return labelling.overall() | {"windows": windows}
