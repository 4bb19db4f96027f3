"""Hinge loss: from the sketch for a binary task, and from its own sums for a multiclass one."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.curves import ENDS
from streameval.metrics.entries import Entries
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.scores import WIDE
from streameval.state.settings import NEEDS_DECISION_VALUES


def lacks(inputs: MetricInputs) -> str:
    """Return why the inputs have no hinge loss, or "" if they have one."""
    if inputs.scores.tracking.scale not in ("raw", "logit"):
        return NEEDS_DECISION_VALUES
    return inputs.scores.lacks("curves" if inputs.task == "binary" else "hinge")


def hinge_loss(inputs: MetricInputs, query: Query) -> Any:
    """Return the mean hinge loss, or the bound on it that the query asks for."""
    if inputs.task == "multiclass":
        entries = inputs.scores.entries("hinge")
        rows, fractions = entries.weight
        with np.errstate(over="ignore"):
            entries.weight = np.stack([rows, np.ldexp(fractions, entries.keys[:, 0])])
        rows, losses = entries.sum()
        return ratio(losses, rows)
    low, high = _bounds_from_sketch(inputs)
    if query.end == "estimate" and np.any(high > low + WIDE * np.maximum(low, 1)):
        inputs.scores.warn_of_wide_bounds()
    return (low / 2 + high / 2, low, high)[ENDS.index(query.end)]


def _bounds_from_sketch(inputs: MetricInputs) -> Any:
    """Return the least and greatest loss, with the rows between two keys at the one or other."""
    sketch = inputs.scores.tracking.sketch
    assert sketch is not None
    table = inputs.counts[sketch.name]
    scores = sketch.scores_of(table.keys[:, -1])
    if sketch.lower_is_positive:
        scores = -scores
    next_scores = np.roll(scores, -1)  # No rows follow a sketch's last key.
    negatives, positives, negatives_after, positives_after = table.values.T
    known = _losses(negatives, -scores) + _losses(positives, scores)
    low = known + _losses(negatives_after, -scores) + _losses(positives_after, next_scores)
    high = known + _losses(negatives_after, -next_scores) + _losses(positives_after, scores)
    sums = Entries.of(inputs.counts, table, np.stack([table.values.sum(axis=1), low, high])).sum()
    return ratio(sums[1:], sums[0])


def _losses(rows: Array, margins: Array) -> Array:
    """Return the loss of so many rows at each margin. No rows have none, even at infinity."""
    return rows * np.where(rows > 0, np.maximum(1 - margins, 0), 0)
