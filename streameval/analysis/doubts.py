"""The reasons why no gate or alarm can pass on an accumulator's rows."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from streameval.analysis.models import metric_inputs
from streameval.metrics.gates import FEW_ROWS
from streameval.state.snapshot import Snapshot


def doubts_about(snapshot: Snapshot, gated: Collection[str] = ()) -> list[str]:
    """Return each reason with its remedy. `gated` names the metrics that have gates."""
    provenance = snapshot.provenance
    has_windows = snapshot.spec.windows is not None
    has_one_label = bool(provenance.unaccepted_unlabelled) and _has_one_true_label(snapshot)
    return provenance.doubts(gated, has_windows, has_one_label)


def _has_one_true_label(snapshot: Snapshot) -> bool:
    """Return whether all rows have the same true label, and are too many for that to be chance."""
    if snapshot.spec.task.name not in ("binary", "multiclass") or snapshot.rows < FEW_ROWS:
        return False
    total = snapshot.overall().without("cluster")
    if total.spec.is_comparison:
        total = total.model("b")
    return bool(np.count_nonzero(metric_inputs(total).outcomes.support) == 1)
