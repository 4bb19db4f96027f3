"""Telling a value that is undefined for want of data from one that the model made undefined."""

from __future__ import annotations

import numpy as np

from streameval.analysis.models import metric_inputs
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.outcomes import Outcomes, Rate
from streameval.metrics.queries import Query
from streameval.metrics.shares import always_predicted, never_predicted
from streameval.state.snapshot import Snapshot

ENOUGH_ROWS = 10
"""So many rows of a label should have drawn a prediction of it."""


def _rarer_side(outcomes: Outcomes) -> Array:
    return np.minimum(outcomes.support, outcomes.tn + outcomes.fp)


_ROWS_IGNORED: dict[str, Rate] = {
    "mcc": _rarer_side,
    "positive_likelihood_ratio": never_predicted,
    "negative_likelihood_ratio": always_predicted,
}
"""As `Share.rows_ignored`, for the metrics that are no share of rows."""


def rows_ignored(stack: Snapshot, query: Query) -> Array:
    """Return, for each part of a stack, the rows that show the model to be why it is undefined.

    They are the rows of labels that the model never predicts there, or for NPV and the like always
    predicts. In a comparison the model is B.
    """
    share = query.metric.share
    rule = share.rows_ignored if share else _ROWS_IGNORED.get(query.metric.name)
    rows = stack.labelled_rows_by_key()
    if rule is None or not len(rows):
        return np.zeros(len(rows))
    plain = stack.without("cluster")
    inputs = metric_inputs(plain.model("b") if plain.spec.is_comparison else plain)
    ids = query.ids(inputs)
    if ids is None and inputs.positive is not None:
        ids = np.array([inputs.positive])
    outcomes = inputs.outcomes if ids is None else inputs.outcomes_of(ids)
    # Outcomes are sums of weights, whose scale says nothing about the number of rows.
    rows_per_weight = ratio(rows, inputs.total, 0.0)
    return np.asarray(rule(outcomes).sum(axis=-1) * rows_per_weight).round(6)
