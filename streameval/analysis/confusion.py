"""Confusion matrices: reading them from counts, and making counts from one."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from streameval.errors import InputError
from streameval.inputs.column_names import check_label_order, check_same_order
from streameval.inputs.columns import column, values_of
from streameval.inputs.libraries import is_a
from streameval.inputs.values import Array, as_matrix
from streameval.inputs.vocabulary import Ignore, Label, Vocabulary
from streameval.kernels import MISS
from streameval.metrics.arithmetic import ratio
from streameval.metrics.confusion import Confusion
from streameval.metrics.labelled_sample import Estimate
from streameval.metrics.means import NO_LABELS
from streameval.metrics.metric_inputs import CUT_LISTS, MetricInputs
from streameval.state import settings as checks
from streameval.state.counting.counts import Counts
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import PAIRS, ROWS, rows_table

MAX_MATRIX_LABELS = 5_000

_AXES_TO_SUM: dict[str, Any] = {"true": -1, "pred": -2, "all": (-2, -1)}


def confusion_matrix(inputs: MetricInputs, labels: Any, normalize: str | None) -> Array:
    """Return a single-label task's matrix, or a multilabel task's 2 by 2 matrix for each label."""
    checks.choice("normalize", normalize, [None, *_AXES_TO_SUM])
    if inputs.task == "mean":
        raise InputError(NO_LABELS)
    if inputs.task == "spans":
        raise InputError("spans have no confusion matrix, as they have no true negatives")
    if inputs.has_cut_lists:
        raise InputError(f"a confusion matrix {CUT_LISTS}")
    if inputs.task == "multilabel":
        outcomes = inputs.outcomes if labels is None else inputs.outcomes_of(inputs.ids(labels))
        cells = np.stack([outcomes.tn, outcomes.fp, outcomes.fn, outcomes.tp], axis=-1)
        matrices = cells.reshape(*cells.shape[:-1], 2, 2)
        return matrices if normalize is None else _shares(matrices, normalize)

    ids = np.arange(len(inputs.labels)) if labels is None else inputs.ids(labels)
    if len(ids) > MAX_MATRIX_LABELS:
        raise InputError(
            f"a dense matrix of {len(ids):,} labels is past the limit of "
            f"{MAX_MATRIX_LABELS:,}; choose some with labels=, or use most_confused(n)"
        )
    matrix = inputs.confusion.matrix(ids)
    if normalize is None:
        return matrix
    if normalize == "all" and labels is None and isinstance(inputs.predictions, Estimate):
        # The total is known even where a column is not.
        return cast(Array, ratio(matrix, inputs.total[..., None, None], 0.0))
    # A prediction that is no label has no column, but belongs in its true label's total.
    with_misses = np.concatenate([matrix, inputs.confusion.missed_of(ids)[..., None]], axis=-1)
    return np.ascontiguousarray(_shares(with_misses, normalize)[..., :-1])


def _shares(matrices: Array, normalize: str) -> Array:
    totals = matrices.sum(_AXES_TO_SUM[normalize], keepdims=True)
    return cast(Array, ratio(matrices, totals, 0.0))


def most_confused(
    inputs: MetricInputs, n: int, ignore: Ignore
) -> list[tuple[Label, Ignore, float]]:
    """Return the `n` commonest mistakes, as (true label, predicted label, count)."""
    if not isinstance(inputs.predictions, Confusion):
        raise InputError(f"a {inputs.task} task has no pairs of a true and a predicted label")
    worst = inputs.confusion.worst(n)
    true, predicted = inputs.labels.values[worst.keys.T].tolist()
    for place in np.flatnonzero(worst.keys[:, 1] == MISS):
        predicted[place] = None if inputs.expects_misses else ignore
    return list(zip(true, predicted, worst.weight.tolist(), strict=True))


def read_matrix(matrix: Any, labels: Any, rows: str) -> tuple[Array, Vocabulary]:
    """Return a user's confusion matrix as a new array whose rows are true labels, and those."""
    given = column("matrix", matrix)
    if len(given.shape) != 2 or given.shape[0] != given.shape[1] or not given.shape[0]:
        raise InputError(f"matrix has shape {given.shape}, and must be square")
    size = given.shape[0]
    cells = as_matrix("matrix", values_of(given), size)
    if not (cells.min() >= 0 and cells.sum(dtype=np.float64) < 2**62):
        raise InputError("matrix must hold counts: none negative, NaN or beyond 2**62")
    names = checks.labels(size if labels is None else labels)
    if len(names) != size:
        raise InputError(f"matrix has {size} rows, but there are {len(names)} labels")

    headers = tuple(getattr(given, "headers", ()))
    check_label_order("matrix", headers, names.tolist())
    if is_a(matrix, "pandas", "DataFrame"):
        check_label_order("the matrix's index", list(matrix.index), names.tolist())
        check_same_order("matrix", headers, tuple(matrix.index), "its index")
    if checks.choice("rows", rows, ("true", "predicted")) == "predicted":
        cells = cells.T
    has_fractions = (cells % 1).any()
    return cells.astype(np.float64 if has_fractions else np.int64, order="C"), names


def snapshot_of_matrix(spec: Spec, matrix: Array, labels: Vocabulary) -> Snapshot:
    """Return the counts of a single-label task that has this confusion matrix, which it changes."""
    writer = spec.writer
    matrix[labels.values == writer.ignore] = 0
    axis = writer.axis([])
    true_labels = labels.values[matrix.any(axis=1)]
    predicted_labels = labels.values[matrix.any(axis=0)]
    axis.learn({"y_true": true_labels, "y_pred": predicted_labels})

    ids = axis.ids(labels.values)
    ids = np.where(ids == axis.ignored, MISS, ids)
    pairs = Table.of(ids[np.argwhere(matrix)], matrix[matrix != 0][:, None])
    # Weights may add up to less than one row.
    rows = max(round(pairs.values.sum()), 1) if len(pairs) else 0
    tables = {ROWS.name: rows_table(np.array([rows]), scored=False), PAIRS.name: pairs}
    counts = Counts(axis.sorted()[0], (), writer.tallies, tables.get)
    return Snapshot(spec, counts.lacking_squares())
