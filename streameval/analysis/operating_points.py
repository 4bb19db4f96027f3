"""The best threshold, beside its neighbours and the current one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import isinf, isnan, nan, nextafter
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from streameval.analysis import curves, values
from streameval.analysis.confusion import confusion_matrix
from streameval.analysis.models import metric_inputs
from streameval.analysis.partly_labelled import refuse_unlabelled
from streameval.errors import InputError
from streameval.inputs.scores import Scale, limits_of
from streameval.inputs.values import Array
from streameval.metrics.curves import CurveSteps, roc_curve
from streameval.metrics.gates import Gate, split_end
from streameval.metrics.metric import Metric, MetricOrName
from streameval.state.snapshot import Snapshot

OUTCOME_NAMES = ("tn", "fp", "fn", "tp")

_NEIGHBOURS = ((2, 0.05), (1, 0.01))
"""How far each pair of neighbours is from the chosen threshold: at least this many distinct scores,
and about this share of the rows."""


class OperatingPoint(NamedTuple):
    """A classifier's results at one threshold."""

    role: str
    """This is "chosen", "neighbour", "current", "shared" or "combined"."""
    threshold: float
    """It is NaN if each group or label has its own."""
    metrics: dict[str, float]
    counts: dict[str, Any]
    """The value of each of OUTCOME_NAMES."""


def total_of(snapshot: Snapshot) -> Snapshot:
    """Return the rows that a threshold is chosen on, with their groups and windows summed."""
    total = values.headline_rows(snapshot).plain()
    refuse_unlabelled(total, "thresholds")
    total = total.labelled()
    if total.spec.kind not in ("Binary", "Multilabel"):
        raise InputError(
            f"a threshold is chosen for a binary or multilabel task, not for {total.spec.kind}"
        )
    return total


def operating_points(
    total: Snapshot, goal: MetricOrName, gates: Sequence[Gate], shown: Sequence[MetricOrName]
) -> list[OperatingPoint]:
    """Return the chosen, neighbouring and current thresholds' results, from the lowest threshold.

    The chosen one has the best `goal` of those that pass the `gates`. There may be none. Only a
    binary task has neighbours.
    """
    points = [current_point(total, shown)]
    chosen = chosen_point(total, goal, gates, shown)
    if chosen is None:
        return points
    if total.spec.task.name == "binary":
        thresholds, shares = _shares_predicted_positive(total)
        inputs = metric_inputs(total)
        steps = curves.curve_steps(inputs, None, None)
        sound = inputs.scores.sound_points(steps)
        current = total.spec.task.settings["threshold"]
        for place in _neighbours(steps.snapped(chosen.threshold)[1], shares):
            if thresholds[place] != current and place <= sound[-1]:
                points.append(_point_at(total, "neighbour", float(thresholds[place]), shown))
    return sorted([*points, chosen], key=attrgetter("threshold"))


def current_point(total: Snapshot, shown: Sequence[MetricOrName]) -> OperatingPoint:
    """Return the results at the threshold in the task's settings."""
    return _point_at(total, "current", total.spec.task.settings["threshold"], shown)


def chosen_point(
    total: Snapshot, goal: MetricOrName, gates: Sequence[Gate], shown: Sequence[MetricOrName]
) -> OperatingPoint | None:
    """Return the results at the one best threshold that passes the gates, if there is one."""
    best = _best_threshold(total, goal, gates)
    if isnan(best):
        return None
    if isinf(best):
        inputs = metric_inputs(total)
        best = finite_threshold(best, inputs.steps(None), inputs.scores.tracking.scale)
    return _point_at(total, "chosen", best, shown)


def finite_threshold(threshold: float, steps: CurveSteps, scale: Scale) -> float:
    """Return a threshold that predicts the same, and is finite if any is. JSON has no infinity."""
    if threshold != steps.cuts[0] or not len(steps.thresholds):
        return threshold
    past_every_score = nextafter(steps.thresholds[0], threshold)
    least, most = limits_of(scale)
    return past_every_score if least <= past_every_score <= most else threshold


def _best_threshold(total: Snapshot, goal: MetricOrName, gates: Sequence[Gate]) -> float:
    """Return the best threshold, or NaN if it would rest on a value that is 0 by convention."""
    if not total.rows:
        return nan
    best: float = curves.best_threshold(metric_inputs(total), goal, gates)
    if isnan(best):
        return nan
    at_best = curves.at_threshold(total, best)
    for metric in (goal, *(gate.metric for gate in gates)):
        if not isinstance(metric, str):
            continue
        if isnan(values.measure(at_best, *split_end(metric), is_gated=True)):
            return nan
    return best


def _shares_predicted_positive(total: Snapshot) -> tuple[Array, Array]:
    """Return every threshold from the strictest, and the share of the rows that reach each."""
    inputs = metric_inputs(total)
    steps = curves.curve_steps(inputs, None, None)
    fpr, tpr, thresholds = roc_curve(steps, drop_intermediate=False)

    # The shares of the negative and the positive rows, in that order.
    class_shares = confusion_matrix(inputs, None, "all").sum(axis=1)
    labels = total.spec.task.shown_labels(total.counts.labels)[0].tolist()
    if labels[1] != total.spec.task.settings["positive"]:
        class_shares = class_shares[::-1]
    return thresholds, np.nan_to_num([fpr, tpr]).T @ class_shares


def _neighbours(place: int, shares: Array) -> set[int]:
    """Return the places of the thresholds to show on either side of the best one's."""
    places = []
    for steps, share in _NEIGHBOURS:
        higher = int(shares.searchsorted(shares[place] - share))
        lower = int(shares.searchsorted(shares[place] + share, "right")) - 1
        places += [min(higher, place - steps), max(lower, place + steps)]
    # The first threshold is infinity.
    return {place for place in places if 0 < place < len(shares)}


def _point_at(
    total: Snapshot, role: str, threshold: float | list[float], shown: Sequence[MetricOrName]
) -> OperatingPoint:
    moved = curves.at_threshold(total, threshold)
    # It differs from `threshold` if that falls inside a bin. Labels then each have their own edge.
    used = moved.spec.task.settings["threshold"]
    if isinstance(used, list):
        used = nan if isinstance(threshold, list) else threshold
    return point_of(moved, role, float(used), shown)


def point_of(
    moved: Snapshot, role: str, threshold: float, shown: Sequence[MetricOrName]
) -> OperatingPoint:
    """Return the results of rows as they are now predicted. Labels' counts are summed."""
    counts = [0.0] * len(OUTCOME_NAMES)
    if moved.rows:
        outcomes = [Metric(name, attrgetter(name)) for name in OUTCOME_NAMES]
        if moved.spec.task.name == "multilabel":
            outcomes = [outcome.averaged("micro") for outcome in outcomes]
        counts = list(values.compute_overall(moved, outcomes).values())
    return OperatingPoint(
        role, threshold, values.compute_overall(moved, shown), named_counts(counts)
    )


def named_counts(counts: Iterable[Any]) -> dict[str, Any]:
    """Return TN, FP, FN and TP by name, as integers where they are whole."""
    return {
        name: int(count) if count.is_integer() else count
        for name, count in zip(OUTCOME_NAMES, map(float, counts), strict=True)
    }
