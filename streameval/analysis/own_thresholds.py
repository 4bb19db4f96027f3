"""A threshold for each group or label, and the result of using them all together."""

from __future__ import annotations

from collections.abc import Sequence
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np

from streameval.analysis import curves, operating_points, values
from streameval.analysis.models import metric_inputs
from streameval.analysis.operating_points import OUTCOME_NAMES, OperatingPoint
from streameval.metrics import thresholds
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.queries import STRICT
from streameval.state.snapshot import Snapshot


class Choice(NamedTuple):
    """The threshold that was chosen for one group or label."""

    name: Any
    """The group's key, or the label."""
    rows: int
    point: OperatingPoint | None
    """None if no threshold will do."""


def by_group(
    snapshot: Snapshot, goal: MetricOrName, gates: Sequence[Gate], shown: Sequence[MetricOrName]
) -> list[Choice]:
    """Return the choice for each group of a binary task, summed over any windows."""
    stack = values.headline_rows(snapshot).stacked_by("by").without("cluster")
    return [
        Choice(key, group.rows, operating_points.chosen_point(group, goal, gates, shown))
        for key, group in stack.parts(all_labels=True)
    ]


def of_all_groups(
    total: Snapshot, points: Sequence[OperatingPoint], shown: Sequence[MetricOrName]
) -> OperatingPoint:
    """Return the results of all the rows, when each group is at its own point."""
    matrix = np.array([[point.counts[name] for name in OUTCOME_NAMES] for point in points]).sum(0)
    return operating_points.point_of(curves.with_outcomes(total, [matrix]), "combined", nan, shown)


def by_label(
    total: Snapshot, goal: MetricOrName, gates: Sequence[Gate], shown: Sequence[MetricOrName]
) -> list[Choice]:
    """Return the choice for each label of a multilabel task."""
    if not total.rows:
        return []
    inputs = metric_inputs(total)
    steps_by_label = curves.steps_by_label(inputs)
    best = curves.best_threshold(inputs, goal, gates).tolist()
    deciding = [goal, *(gate.metric for gate in gates)]
    choices = []
    for label, steps, threshold in zip(inputs.labels.tolist(), steps_by_label, best, strict=True):
        point = None
        if not isnan(threshold):
            step = steps.snapped(threshold)[1]
            strict = thresholds.values_at(steps, step, inputs, deciding, STRICT)
            # A value that is 0 only by convention is no ground for a choice.
            if not any(map(isnan, strict.values())):
                point = OperatingPoint(
                    "chosen",
                    operating_points.finite_threshold(
                        threshold, steps, inputs.scores.tracking.scale
                    ),
                    thresholds.values_at(steps, step, inputs, shown),
                    operating_points.named_counts(
                        thresholds.matrices(steps.fp[step], steps.tp[step], steps)
                    ),
                )
        choices.append(Choice(label, total.rows, point))
    return choices


def of_all_labels(
    total: Snapshot, points: Sequence[OperatingPoint], shown: Sequence[MetricOrName]
) -> OperatingPoint:
    """Return the results of all the labels, when each is at its own point."""
    moved = curves.at_threshold(total, [point.threshold for point in points])
    return operating_points.point_of(moved, "combined", nan, shown)
