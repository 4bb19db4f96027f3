"""How groups differ from each other."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.analysis.partly_labelled import has_unknown_column, refuse_unlabelled
from streameval.analysis.values import compute_each, headline_rows
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.gaps import gaps_of
from streameval.metrics.metric import MetricOrName
from streameval.state import settings as checks
from streameval.state.snapshot import Snapshot


def defined_values(snapshot: Snapshot, metric: MetricOrName, min_rows: int) -> tuple[Array, Array]:
    """Return the values and the rows of the groups with a defined value and at least `min_rows`."""
    stack = headline_rows(snapshot).stacked_by("by")
    values = np.array([each[str(metric)] for each in compute_each(stack, [metric])])
    rows = stack.counts.rows_by_key()
    is_kept = ~np.isnan(values)
    if snapshot.spec.task.counts_nan_values:  # Leaving such a group out would flatter the rest.
        is_kept |= np.array(
            [each["nan_rows"] > 0 for each in compute_each(stack, ["nan_rows"])], bool
        )
    is_kept |= has_unknown_column(stack)  # Nor may one be left out for want of labels,
    is_kept &= np.maximum(stack.labelled_rows_by_key(), 1) >= min_rows  # unless that is asked for.
    return values[is_kept], rows[is_kept]


def fairness_gaps(snapshot: Snapshot, reference: Any, min_rows: int) -> dict[str, Any]:
    """Return how the groups' selection and error rates differ, as `Grouped.gaps` describes.

    `reference` is a group's key, or the ellipsis for none, since None is a key.
    """
    spec = snapshot.spec
    if spec.groups is None:
        raise InputError(
            "gaps are measured between groups, and there are none; group the rows with by="
        )
    if spec.task.name != "binary" or spec.is_comparison:
        raise InputError("gaps between groups need a binary task and a single model")
    refuse_unlabelled(headline_rows(snapshot), "gaps between groups")
    counts = headline_rows(snapshot).stacked_by("by").counts
    keys = counts.keys[0].tolist()
    place = None
    if reference is not ...:
        if reference not in keys:
            raise InputError(
                f"reference={brief(reference)} is none of the groups, which are {brief(keys)}"
            )
        place = keys.index(reference)
    return gaps_of(counts, keys, place, checks.whole("min_rows", min_rows))
