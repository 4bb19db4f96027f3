"""Judging the gate that a slice search must find nothing."""

from __future__ import annotations

from collections.abc import Sequence

from streameval.analysis.models import has_cut_lists
from streameval.analysis.slices import dropped_columns, weak_slices
from streameval.errors import InputError, brief
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import CUT_LISTS
from streameval.metrics.verdicts import Verdict, decide
from streameval.state.snapshot import Snapshot
from streameval.words import where_text


def judge_slices(snapshot: Snapshot, metric: MetricOrName, doubts: Sequence[str]) -> Verdict:
    """Return the verdict. It cannot pass if there are `doubts`, or a column was not searched."""
    if snapshot.spec.slices is None:
        raise InputError(
            "a gate on slices needs a slice search; give --over to slices or compare, or count the "
            "rows with Sliced"
        )
    reasons = [
        f"column {brief(name)} has too many distinct values to be searched; cut it into bins, or "
        "raise max_levels"
        for name in dropped_columns(snapshot)
    ]
    found = []
    if has_cut_lists(snapshot.counts):
        reasons.append(f"a search for slices {CUT_LISTS}")
    else:
        found = [where_text(each["where"]) for each in weak_slices(snapshot, metric).found]
    if not snapshot.rows:
        reasons.append("no row was counted")
    gate = "no regressed slice" if snapshot.spec.is_comparison else "no weak slice"
    return {"gate": gate, **decide(bool(found), [*reasons, *doubts]), "found": found}
