"""Hand and Till's ROC AUC: the mean over pairs of classes of how well the two are told apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.metrics import curves
from streameval.metrics.arithmetic import ratio
from streameval.metrics.entries import Entries
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.scores import WIDE
from streameval.state.tallies.sketch import sketch_starts


def lacks(inputs: MetricInputs) -> str:
    """Return why the inputs have no one-against-one ROC AUC, or "" if they have one."""
    return inputs.scores.lacks("pairwise") or inputs.scores.lacks("curves")


def roc_auc(inputs: MetricInputs, query: Query) -> Any:
    """Return the mean area of the pairs whose classes both have rows."""
    if query.average is None:
        raise InputError("roc_auc_ovo is a mean over pairs of classes, and has no value by label")
    table = inputs.counts[inputs.scores.tracking.by_option["pairwise"].name]
    starts = sketch_starts(table)
    areas = curves.roc_auc(table.values, starts).T
    shares = np.isfinite(areas[0]).astype(float)
    if query.average == "weighted":
        shares *= np.add.reduceat(table.values.sum(axis=1), starts[:-1])
    terms = np.vstack([shares, np.nan_to_num(areas) * shares])
    sums = Entries.of(inputs.counts, table[starts[:-1]], terms).sum()
    ends = ratio(sums[1:], sums[0])
    if query.end == "estimate" and (ends[2] - ends[1] > WIDE).any():
        inputs.scores.warn_of_wide_bounds()
    return ends[curves.ENDS.index(query.end)]
