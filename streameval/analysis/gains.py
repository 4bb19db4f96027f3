"""The gains table of one label, and of a report."""

from __future__ import annotations

from typing import Any

from streameval.analysis.curves import curve_steps
from streameval.analysis.models import metric_inputs
from streameval.analysis.values import headline_rows
from streameval.errors import ApproximationWarning, InputError
from streameval.metrics import gains
from streameval.metrics.curves import CROWDED, CurveSteps
from streameval.state import settings as checks
from streameval.state.snapshot import Snapshot

MOST_BINS = 10_000


def checked_bins(name: str, bins: Any) -> int:
    """Return the number of lines of a gains table, which the argument `name` gave."""
    count = checks.whole(name, bins)
    if count > MOST_BINS:
        raise InputError(f"{name}={count} is too many lines; use at most {MOST_BINS:,}")
    return count


def table_of(steps: CurveSteps, bins: int) -> list[dict[str, Any]]:
    """Return the gains table of some steps. Warn if many of the rows have an unknown order."""
    if len(steps.mixed) and steps.crowded.any():
        ApproximationWarning.issue(
            f"over {CROWDED:.0%} of the rows share one bin of scores, so the gains table is rough; "
            "raise max_bins or set it to None"
        )
    return gains.gains_table(steps, bins)


def overall_table(snapshot: Snapshot, bins: Any) -> list[dict[str, Any]]:
    """Return the gains table of all the groups and windows of a binary task together."""
    if snapshot.spec.task.name != "binary" or snapshot.spec.is_comparison:
        raise InputError(
            "a report's gains table is of one binary model; in Python, gains_table(label=...) "
            "gives that of one label of other tasks"
        )
    inputs = metric_inputs(headline_rows(snapshot).plain())
    inputs.scores.require("curves", "a gains table")
    return table_of(curve_steps(inputs, None, None), checked_bins("gains", bins))
