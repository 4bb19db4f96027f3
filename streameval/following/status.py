"""A running follower's numbers as plain values, for a table, a JSON line or Prometheus."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator, snapshot_of
from streameval.analysis import values
from streameval.analysis.drift import drift_summary
from streameval.analysis.timeline import Timeline
from streameval.errors import InputError
from streameval.following.watch import Watch
from streameval.metrics.metric import MetricOrName
from streameval.metrics.queries import STRICT, ZeroDivision
from streameval.metrics.verdicts import overall
from streameval.report.report import defined
from streameval.state.snapshot import Snapshot


def status_of(
    state: Accumulator, recent: Accumulator, watch: Watch, metrics: Sequence[MetricOrName]
) -> dict[str, Any]:
    """Return the usual metrics and `metrics`, of all the rows and of the `recent` ones."""
    snapshot = snapshot_of(state)
    provenance = snapshot.provenance
    status = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        **rows_and_metrics(snapshot, metrics),
        "skipped": provenance.skipped_rows,
        "skipped_by_cause": dict(provenance.skipped),
        "recent": rows_and_metrics(snapshot_of(recent), metrics, STRICT),
    }
    if provenance.labelling:
        status["labelling"] = provenance.labelling.overall()
        if newest := labelling_of_newest_window(snapshot):
            status["recent"]["labelling"] = newest
    if provenance.log_gaps:
        status["log_gaps"] = [gap._asdict() for gap in provenance.log_gaps]
    reference = watch.checks.alarm_reference
    if drift := drift_summary(snapshot, reference, each_window=False, each_group=False):
        status["drift"] = drift
    if watch.checks.alarms:
        status["alarms"] = watch.alarms
    if watch.verdicts:
        status["verdict"] = overall(watch.verdicts)
    return defined(status)


def rows_and_metrics(
    snapshot: Snapshot, metrics: Sequence[MetricOrName], zero_division: ZeroDivision = None
) -> dict[str, Any]:
    """Return the number of rows, the usual metrics, and those of `metrics` that have a value.

    For a window, `zero_division` should be STRICT, since a dashboard would show a 0 as a fall.
    """
    headline = values.headline_rows(snapshot)
    computed = values.compute_overall(headline, (), zero_division)
    if available := available_metrics(snapshot, metrics):
        computed |= values.compute_overall(headline, available, zero_division)
    return {"rows": snapshot.rows, "metrics": computed}


def available_metrics(snapshot: Snapshot, metrics: Sequence[MetricOrName]) -> list[MetricOrName]:
    """Return those of `metrics` that can be computed. One may name a label that is yet to come."""
    available = []
    for metric in metrics:
        with suppress(InputError):
            values.compute_overall(snapshot, [metric])
            available.append(metric)
    return available


def labelling_of_newest_window(snapshot: Snapshot) -> dict[str, Any] | None:
    """Return how many of the newest window's predictions have their labels, if that is known."""
    labelling = snapshot.provenance.labelling
    windows = snapshot.spec.windows
    if not (labelling and windows):
        return None
    number = Timeline(snapshot).present
    if number is None:
        return None
    start = int(windows.clock.starts(np.array([number]))[0])
    return labelling.windows().get(start)
