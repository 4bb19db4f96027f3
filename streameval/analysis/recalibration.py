"""Fitting a calibrator to the score sketch of one label, or of each."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streameval.analysis import values
from streameval.errors import ApproximationWarning, InputError, brief
from streameval.inputs.scores import limits_of
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics.calibrator import Calibrator, Fit, Layout
from streameval.metrics.calibrator_fits import FAR, Isotonic, ScoreCounts, Sigmoid
from streameval.metrics.curves import CROWDED, CurveSteps
from streameval.metrics.metric_inputs import MetricInputs
from streameval.state.snapshot import Snapshot


def calibrators(
    snapshot: Snapshot, method: str, label: Label | None
) -> Calibrator | dict[Label, Calibrator]:
    """Return the calibrator, or with groups one for each key."""

    def attempt(inputs: MetricInputs) -> Calibrator | InputError:
        if inputs.kept_scores is None:
            raise InputError(f"a calibrator needs scores, and a {inputs.task} task keeps none")
        try:
            return _calibrator(inputs, method, label)
        except InputError as error:  # The group's key is not known here.
            return error

    found = values.ask_one_model(snapshot, "a calibrator", attempt)
    if isinstance(found, InputError):
        raise found
    if isinstance(found, dict):
        for key, each in found.items():
            if isinstance(each, InputError):
                raise InputError(
                    f"in the group {brief(key)}, {each} (acc[key] has one group's rows, and "
                    "acc.total() has all)"
                )
    return found


def _calibrator(inputs: MetricInputs, method: str, label: Label | None) -> Calibrator:
    inputs.scores.require("curves", "a calibrator")
    if not inputs.total:
        raise InputError("a calibrator needs rows, and none with any weight have been counted")
    tracking = inputs.scores.tracking
    scale = "probability" if tracking.is_scale_unstated else tracking.scale
    chosen = None if label is None else inputs.ids([label])
    needs_softmax = inputs.task == "multiclass" and scale == "logit"
    if inputs.task == "binary" or (chosen is not None and not needs_softmax):
        return Calibrator(method, scale, "single", [_fit(inputs, method, chosen)])

    # An ignored label has a score column but no fit.
    columns = inputs.counts.labels
    places = columns.find(inputs.labels.values)
    fits: list[Fit | None] = [None] * len(columns)
    for id in range(len(places)) if chosen is None else chosen:
        fit = _fit(inputs, method, np.array([id]))
        fits[places[id]] = fit
    layout: Layout = "labels"
    if inputs.task == "multiclass":
        layout = "classes" if chosen is None else "one_class"
    return Calibrator(method, scale, layout, fits, columns.tolist())


def _fit(inputs: MetricInputs, method: str, ids: Array | None) -> Fit:
    """Return the fit of one label, or raise if its rows are all of one class."""
    steps = _without_nan_rows(inputs, inputs.steps(ids))
    for name, weights in (("positive", steps.positives), ("negative", steps.negatives)):
        if not weights.any():
            whose = "there" if ids is None else f"for {brief(inputs.labels.values[ids[0]])} there"
            other_labels = "" if inputs.task == "binary" else ", or fit the others with label="
            raise InputError(
                f"a calibrator needs scored rows of both classes, and {whose} are no {name} "
                f"ones; count more rows{other_labels}"
            )
    if method == "sigmoid":
        return Sigmoid.fitted(_score_counts(steps))
    if steps.crowded.any():
        ApproximationWarning.issue(
            f"over {CROWDED:.0%} of the rows share a bin, and the calibrator gives them all one "
            "probability; max_bins=None tells their scores apart"
        )
    return Isotonic.fitted(_score_counts(steps), rises=steps.sign > 0)


def _score_counts(steps: CurveSteps) -> ScoreCounts:
    """Return the steps in ascending order, each with the range of its scores."""
    lows = steps.sign * steps.thresholds[::-1].clip(-FAR, FAR)
    below_next = np.append(np.nextafter(lows[1:], -np.inf), lows[-1])
    highs = np.where(steps.mixed[::-1], np.maximum(below_next, lows), lows)
    negatives = steps.negatives[::-1].astype(np.float64)
    positives = steps.positives[::-1].astype(np.float64)
    if steps.sign > 0:
        return ScoreCounts(lows, highs, negatives, positives)
    return ScoreCounts(-highs[::-1], -lows[::-1], negatives[::-1], positives[::-1])


def _without_nan_rows(inputs: MetricInputs, steps: CurveSteps) -> CurveSteps:
    """Return the steps less the rows with NaN scores, which say nothing about any score.

    `nan="miss"` keeps those at the wrong end of the scale, where real scores may lie too.
    """
    nan_rows = inputs.scores.nan_rows() if inputs.counts_nan else 0
    if not nan_rows:
        return steps
    least, most = limits_of(inputs.scores.tracking.scale)
    if steps.sign < 0:
        least, most = most, least
    negatives = np.where(steps.thresholds == most, 0, steps.negatives)
    positives = np.where(steps.thresholds == least, 0, steps.positives)
    removed = (steps.negatives - negatives) + (steps.positives - positives)
    left = negatives + positives
    if inputs.task == "binary" and removed.dtype.kind == "i":
        has_real_scores = removed.sum() != nan_rows
    else:  # nan_rows has neither weights nor labels, so only the other class can show them.
        has_real_scores = left[removed > 0].any()
    if has_real_scores:
        raise InputError(
            "a calibrator cannot tell the rows with NaN scores from those scored exactly "
            f"{least:g} or {most:g}; count the rows again, and leave the former out with mask="
        )
    kept = left > 0
    return replace(
        steps,
        thresholds=steps.thresholds[kept],
        negatives=negatives[kept],
        positives=positives[kept],
        mixed=steps.mixed[kept],
    )
