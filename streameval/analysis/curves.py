"""Curves from scores, and the thresholds that they let one choose after the rows are counted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.analysis.models import metric_inputs
from streameval.errors import ApproximationWarning, InputError, brief
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics import calibration, names, shared_threshold, sketch_calibration, thresholds
from streameval.metrics.calibration import Strategy
from streameval.metrics.confusion import TWO_BY_TWO
from streameval.metrics.curves import CurveSteps
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.state import settings as checks
from streameval.state.counting.counts import Counts
from streameval.state.snapshot import Snapshot
from streameval.state.tables.table import Table
from streameval.state.tallies.label_sets import OUTCOMES, OVERLAPS, UNKNOWN_SIZE
from streameval.state.tallies.tally import PAIRS


def curve_steps(inputs: MetricInputs, label: Label | None, average: str | None) -> CurveSteps:
    """Return the points of one label's curves, or with `average="micro"` of all the cells'."""
    _require(inputs, "curves", "a curve")
    checks.choice("average", average, (None, "micro"))
    if inputs.task != "binary" and (label is None) != (average == "micro"):
        raise InputError('a curve needs either a label or average="micro"')
    return inputs.steps(None if label is None else inputs.ids([label]))


def calibration_query(snapshot: Snapshot, name: str, label: Label | None, bins: int) -> Query:
    """Return the query for a calibration error, by its name without any label."""
    meaning = names.look_up(name)
    assert meaning is not None
    task = snapshot.spec.task.name
    labels = None if label is None else [label]
    query = meaning[0]._replace(labels=labels, number=bins).for_task(task)
    if query.metric.averages and query.average is None and label is None:
        if task != "binary":
            raise InputError('strategy="quantile" needs either a label or average="macro"')
        return query._replace(average="binary")
    return query


def reliability(
    inputs: MetricInputs, label: Label | None, bins: int, strategy: Strategy
) -> tuple[Array, Array, Array]:
    """Return the share that came true, the mean probability and the rows of each occupied bin."""
    checks.choice("strategy", strategy, ("uniform", "quantile"))
    bins = checks.whole("bins", bins)
    reads_sketch = strategy == "quantile" or (inputs.task == "multiclass" and label is not None)
    _require(inputs, "curves" if reads_sketch else "calibration", "calibration_curve")
    ids = None if label is None else inputs.ids([label])
    if reads_sketch:
        return sketch_calibration.reliability(inputs, ids, bins, strategy)
    return calibration.reliability(inputs, ids, bins)


def best_threshold(inputs: MetricInputs, metric: MetricOrName, gates: Sequence[Gate]) -> Any:
    """Return the best threshold that passes the gates, or an array with one for each label.

    The labels share one threshold if the metric is of them all together.
    """
    if shared_threshold.is_goal(metric, inputs):
        return _best_shared_threshold(inputs, metric, gates)
    found = [thresholds.best(steps, inputs, metric, gates) for steps in steps_by_label(inputs)]
    if any(is_doubtful for _, is_doubtful in found):
        ApproximationWarning.issue(
            "this is the best threshold among the bins' edges, and a better one may lie inside "
            "a small bin; max_bins=None tries every score"
        )
    best = np.array([threshold for threshold, _ in found])
    return best.item() if inputs.task == "binary" else best


def _best_shared_threshold(
    inputs: MetricInputs, metric: MetricOrName, gates: Sequence[Gate]
) -> float:
    all_steps = steps_by_label(inputs)
    best = shared_threshold.best(all_steps, inputs, metric, gates)
    if not inputs.scores.exact:
        if not np.isnan(best):
            for steps in all_steps:
                steps.snapped(best)  # Raises if it falls inside a crowded bin.
        ApproximationWarning.issue(
            "the scores outgrew max_bins, so this shared threshold was chosen by each label's "
            "counts at its nearest bin edge; max_bins=None tries every score"
        )
    return best


def at_threshold(snapshot: Snapshot, threshold: Any) -> Snapshot:
    """Return the same rows of a binary or multilabel task, predicted at another threshold."""
    if not snapshot.unlabelled_rows:  # Otherwise the curves are refused.
        snapshot = snapshot.labelled()
    inputs = metric_inputs(snapshot)
    spec = snapshot.spec.with_task_settings(threshold=threshold)
    all_steps = steps_by_label(inputs)
    counts = snapshot.counts
    if not counts.tables:
        return Snapshot.empty(spec).with_provenance(snapshot.provenance)

    asked = spec.task.settings["threshold"]
    if isinstance(asked, list) and len(asked) != len(all_steps):
        raise InputError(f"threshold has {len(asked)} values for {len(all_steps)} labels")
    wanted = np.broadcast_to(asked, len(all_steps)).tolist()
    used = []
    matrices = []
    for steps, one_threshold in zip(all_steps, wanted, strict=True):
        edge, step = steps.snapped(one_threshold)
        if step not in inputs.scores.sound_points(steps):
            raise InputError(
                f"threshold {brief(one_threshold)} could count rows with NaN scores as right; use "
                "one inside the scale of the scores, or leave those rows out with mask="
            )
        used.append(edge)
        matrices.append(thresholds.matrices(steps.fp[step], steps.tp[step], steps))
    if used != wanted:
        edges = used[0] if inputs.task == "binary" else used
        spec = spec.with_task_settings(threshold=edges)
        ApproximationWarning.issue(
            f"threshold {brief(asked)} falls inside a bin, so {brief(edges)} was used; "
            "raise max_bins for a closer one"
        )

    return with_outcomes(snapshot.holding(counts, spec), matrices)


def with_outcomes(snapshot: Snapshot, matrices: Sequence[Array]) -> Snapshot:
    """Return the same rows with predictions that give each label this TN, FP, FN and TP."""
    counts = snapshot.counts
    if snapshot.spec.task.name == "binary":
        predictions = _binary_tables(matrices[0])
    else:
        predictions = _multilabel_tables(counts, np.stack(matrices))
    return snapshot.holding(counts.holding(counts.tables | predictions).lacking_squares())


def _binary_tables(matrix: Array) -> dict[str, Table]:
    """Return the tables of predictions that have this TN, FP, FN and TP."""
    pairs = Table(TWO_BY_TWO, matrix.reshape(4, 1)).nonzero()
    return {PAIRS.name: pairs} if len(pairs) else {}


def _multilabel_tables(counts: Counts, matrices: Array) -> dict[str, Table]:
    """Return the tables of predictions that have each label's TN, FP, FN and TP."""
    row_weights = counts[OVERLAPS.name].values
    outcomes = matrices.astype(row_weights.dtype)
    # In place of true negatives the table has the ignored cells, which stay the same.
    old = counts[OUTCOMES.name]
    outcomes[:, 0] = 0
    outcomes[old.keys[:, 0], 0] = old.values[:, 0]
    return {
        OUTCOMES.name: Table(np.arange(len(outcomes))[:, None], outcomes),
        OVERLAPS.name: Table(np.full((1, 3), UNKNOWN_SIZE), row_weights.sum(keepdims=True)),
    }


def steps_by_label(inputs: MetricInputs) -> list[CurveSteps]:
    if inputs.task not in ("binary", "multilabel"):
        raise InputError(f"a {inputs.task} task has no threshold")
    _require(inputs, "curves", "another threshold")
    if inputs.task == "binary":
        return [inputs.steps(None)]
    return [inputs.steps(np.array([label])) for label in range(len(inputs.labels))]


def _require(inputs: MetricInputs, option: str, what: str) -> None:
    if inputs.kept_scores is None:
        raise InputError(f"{what} needs scores, and a {inputs.task} task keeps none")
    inputs.scores.require(option, what)
