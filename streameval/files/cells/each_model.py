"""The counts of all the rows for each of a job's models, whether it has one or several."""

from __future__ import annotations

from typing import Any

from streameval.accumulators.base import Accumulator, accumulator_of, snapshot_of
from streameval.state.snapshot import Snapshot


def each_model(acc: Accumulator) -> list[Any]:
    """Return an accumulator of all the rows, with no wrappers, for each of the models."""
    return [accumulator_of(model) for model in snapshots_by_model(acc)]


def snapshots_by_model(acc: Accumulator) -> list[Snapshot]:
    """Return a snapshot of all the rows, with no dimensions, for each of the models."""
    snapshot = snapshot_of(acc)
    if acc.spec.model_names:
        return [model.plain() for _, model in snapshot.stacked().parts()]
    plain = snapshot.plain()
    return [plain.model(side) for side in "ab"] if acc.spec.is_comparison else [plain]
