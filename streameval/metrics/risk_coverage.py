"""The error rate of a model that answers only where it is most confident, and its area."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.entries import Entries
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.scores import WIDE
from streameval.state.tables.table import Table
from streameval.state.tallies.sketch import Sketch, sketch_starts

_ROUNDING = 1e-9

_OTHER_PREDICTIONS = (
    "takes confidence as the distance from the threshold, and the predictions in y_pred are not "
    "those of the threshold; count the rows without y_pred, or give the confidence in each "
    'prediction to Multiclass(scores="confidence", risk_coverage=True)'
)


class _Spans(NamedTuple):
    """Rows by the range that their scores lie in: each key of a sketch, and each gap after one."""

    sketches: Array
    """The number of the sketch that each span is of."""
    lowest: Array
    highest: Array
    negatives: Array
    positives: Array


class _Steps(NamedTuple):
    """Rows of equal confidence, by sketch and then from the most confident down."""

    sketches: Array
    confidences: Array
    rows: Array
    errors: Array


def lacks(inputs: MetricInputs) -> str:
    """Return why these inputs have no risk-coverage curve, or "" if they have one."""
    reason = inputs.scores.lacks(_option(inputs))
    if reason:
        return reason
    if inputs.counts_nan and np.any(inputs.scores.nan_rows()):
        return (
            "has no confidence for the rows with NaN scores, which nan_rows counts; leave those "
            "rows out with mask="
        )
    if inputs.task == "binary" and not inputs.has_rounded_scores and not _follows_threshold(inputs):
        return _OTHER_PREDICTIONS
    return ""


def curve(inputs: MetricInputs) -> tuple[Array, Array, Array]:
    """Return the coverage and the risk at each confidence, from the highest down, and those."""
    if inputs.task not in ("binary", "multiclass"):
        raise InputError(f"a {inputs.task} task has no risk-coverage curve")
    reason = lacks(inputs)
    if reason:
        raise InputError(f"a risk-coverage curve {reason}")
    steps = _steps(_spans(inputs), _threshold(inputs), "estimate")
    answered = np.cumsum(steps.rows)
    return ratio(answered, answered[-1:]), np.cumsum(steps.errors) / answered, steps.confidences


def aurc(inputs: MetricInputs, query: Query) -> Any:
    """Return the area under the risk-coverage curve, or one of its bounds."""
    spans = _spans(inputs)

    def areas(end: str) -> Array:
        return _areas(_steps(spans, _threshold(inputs), end))

    is_binned = (spans.lowest < spans.highest).any()
    if query.end == "estimate" and is_binned and (areas("high") - areas("low") > WIDE).any():
        inputs.scores.warn_of_wide_bounds()
    return _by_group(inputs, areas(query.end)[None], np.nan)[0]


def _option(inputs: MetricInputs) -> str:
    """Return the option that turns on the sketch that the curve is made from."""
    return "curves" if inputs.task == "binary" else "risk_coverage"


def _threshold(inputs: MetricInputs) -> float | None:
    """Return a binary task's threshold, signed as the spans' scores are."""
    return None if inputs.threshold is None else _sign(inputs) * inputs.threshold


def _sign(inputs: MetricInputs) -> int:
    """Return the factor that makes a more positive score the greater."""
    return -1 if inputs.scores.tracking.lower_is_positive else 1


def _sketch(inputs: MetricInputs) -> tuple[Sketch, Table]:
    sketch = inputs.scores.tracking.by_option[_option(inputs)]
    assert isinstance(sketch, Sketch)
    return sketch, inputs.counts[sketch.name]


def _spans(inputs: MetricInputs) -> _Spans:
    sketch, table = _sketch(inputs)
    sizes = np.diff(sketch_starts(table))
    sketches = np.repeat(np.arange(len(sizes)), sizes)
    scores = _sign(inputs) * sketch.scores_of(table.keys[:, -1])
    scores[np.isnan(scores)] = -np.inf  # Rounding down to a bin can take a key past -inf's.
    counts = table.values.reshape(-1, 2).astype(float)
    kept = np.flatnonzero(counts[:, 0] + counts[:, 1])
    entries = kept // 2
    is_gap = kept % 2
    return _Spans(sketches[entries], scores[entries], scores[entries + is_gap], *counts[kept].T)


def _by_group(inputs: MetricInputs, values: Array, missing: float) -> Array:
    """Return rows of a value for each sketch in the shape of the groups, which may lack one."""
    table = _sketch(inputs)[1]
    if not inputs.counts.keys:
        return values[:, 0] if len(table) else np.full(len(values), missing)
    firsts = table[sketch_starts(table)[:-1]]
    firsts.keys[:, -1] = 0
    return Entries.of(inputs.counts, firsts, values).dense(1, missing)[..., 0]


def _follows_threshold(inputs: MetricInputs) -> bool:
    """Return whether a binary task's confusion matrix can be that of its threshold."""
    if np.any(inputs.confusion.missed):
        return False
    spans = _spans(inputs)
    if not len(spans.sketches):
        return True
    must_reach = spans.lowest >= _threshold(inputs)
    may_reach = must_reach | (spans.highest > _threshold(inputs))
    outcomes = inputs.outcomes
    slack = _ROUNDING * inputs.total
    for counted, rows in ((outcomes.tp, spans.positives), (outcomes.fp, spans.negatives)):
        limits = [np.bincount(spans.sketches, rows * marks) for marks in (must_reach, may_reach)]
        least, most = _by_group(inputs, np.stack(limits), 0.0)
        predicted = counted[..., inputs.positive]
        if np.any((predicted < least - slack) | (predicted > most + slack)):
            return False
    return True


def _steps(spans: _Spans, threshold: float | None, end: str) -> _Steps:
    """Return the steps for the estimate, or for the order that gives the "low" or "high" area.

    Without a threshold, the scores are confidences and the positives are the errors.
    """
    sketches, least, most, right, wrong = spans
    if threshold is not None:
        least, most, right, wrong = _folded(spans, threshold, end)
    if end == "estimate":
        with np.errstate(over="ignore", under="ignore"):
            return _sorted(sketches, np.nextafter(least, most), right + wrong, wrong)
    confidences = np.concatenate([most, least] if end == "low" else [least, most])
    errors = np.concatenate([np.zeros_like(right), wrong])
    return _sorted(np.tile(sketches, 2), confidences, np.concatenate([right, wrong]), errors)


def _folded(spans: _Spans, threshold: float, end: str) -> tuple[Array, Array, Array, Array]:
    """Return each span's least and greatest distance from a threshold, and right and wrong rows."""
    scores = np.stack([spans.lowest, spans.highest])
    with np.errstate(invalid="ignore", over="ignore"):
        distances = np.where(scores == threshold, 0, abs(scores - threshold))
    is_across = (spans.lowest < threshold) & (threshold < spans.highest)
    is_positive = np.where(is_across, distances[1] > distances[0], spans.lowest >= threshold)
    right = np.where(is_positive, spans.positives, spans.negatives)
    wrong = np.where(is_positive, spans.negatives, spans.positives)
    if end != "estimate":  # Any row of a gap that the threshold falls in may be right, or wrong.
        rows = right + wrong
        right = np.where(is_across, rows * (end == "low"), right)
        wrong = np.where(is_across, rows * (end == "high"), wrong)
    return np.where(is_across, 0, distances.min(axis=0)), distances.max(axis=0), right, wrong


def _sorted(sketches: Array, confidences: Array, rows: Array, errors: Array) -> _Steps:
    """Return the steps that some rows make once they are in order, and their ties are joined."""
    kept = np.flatnonzero(rows)
    order = kept[np.lexsort([-confidences[kept], sketches[kept]])]
    sketches = sketches[order]
    confidences = confidences[order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (sketches[1:] != sketches[:-1]) | (confidences[1:] != confidences[:-1])
    firsts = np.flatnonzero(is_first)
    step_rows = np.add.reduceat(rows[order], firsts)
    step_errors = np.add.reduceat(errors[order], firsts)
    return _Steps(sketches[firsts], confidences[firsts], step_rows, step_errors)


def _areas(steps: _Steps) -> Array:
    """Return each sketch's integral of errors / coverage, with a step's errors spread evenly."""
    sketches = steps.sketches
    totals = np.bincount(sketches, steps.rows)
    firsts = np.searchsorted(sketches, np.arange(len(totals)))
    # As shares, the rows of a light group are not lost in the running sum of heavy ones.
    shares = np.stack([steps.rows, steps.errors]) / totals[sketches]
    running = np.zeros_like(shares)
    running[:, 1:] = np.cumsum(shares[:, :-1], axis=1)
    rows, errors = shares
    rows_before, errors_before = running - running[:, firsts[sketches]]
    excess_errors = errors_before - rows_before * steps.errors / steps.rows
    areas = errors + excess_errors * np.log1p(ratio(rows, rows_before, 0.0))
    return np.clip(np.bincount(sketches, areas), 0.0, 1.0)
