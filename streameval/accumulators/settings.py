"""Checking constructors' arguments, and putting each in the one form that is compared and saved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from streameval.counts.calibration import Calibration
from streameval.counts.label_sets import HitsAtK
from streameval.counts.ranking import Ranking
from streameval.counts.sketch import Sketch
from streameval.counts.tally import RANKS
from streameval.counts.tracking import Tracking
from streameval.errors import InputError, brief
from streameval.inputs.column_names import check_label_order
from streameval.inputs.columns import column, values_of
from streameval.inputs.libraries import is_a
from streameval.inputs.scores import Scale, limits_of
from streameval.inputs.values import as_numbers, is_missing, is_row, python_scalar
from streameval.inputs.vocabulary import EMPTY, MAX_LABELS, Ignore, Vocabulary, named_label
from streameval.metrics.evidence import TaskName
from streameval.metrics.sampler import Sampler

_LABELS_HAVE_IDS = "labels_have_ids"
_SCORES_NOT_GIVEN = "scores_not_given"


def labels(value: Any) -> Vocabulary:
    if value is None:
        return EMPTY
    if isinstance(value, Mapping):
        return Vocabulary.of_mapping(value)
    return Vocabulary.declared(value)


def hints(labels: Vocabulary, tracking: Tracking) -> dict[str, bool]:
    """Return what the settings leave out: facts that decide only which input is taken."""
    found = {}
    if labels.accepts_ids:
        found[_LABELS_HAVE_IDS] = True
    if tracking.is_scale_unstated:
        found[_SCORES_NOT_GIVEN] = True
    return found


def arguments(saved: Mapping[str, Any], hints: Mapping[str, Any]) -> dict[str, Any]:
    """Return the constructor's arguments that give these settings and hints."""
    found = dict(saved)
    if hints.get(_LABELS_HAVE_IDS) and isinstance(saved["labels"], list):
        found["labels"] = dict(enumerate(saved["labels"]))
    if hints.get(_SCORES_NOT_GIVEN) and saved["scores"] == "raw":
        found["scores"] = None
    return found


def ignore(value: Any) -> Ignore:
    """A label, or a fraction such as the 0.5 that marks a drawn game."""
    value = python_scalar(value)
    if value is None or (isinstance(value, float) and np.isfinite(value) and value % 1):
        return value
    return named_label("ignore", value)


def choice(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if is_row(value) or value not in choices:
        raise InputError(f"{name}={brief(value)} is not one of {list(choices)}")
    return choices[choices.index(value)]


def unknown(value: Any, is_declared: bool, declared_by: str) -> dict[str, str]:
    """The setting, where it is not the default."""
    if choice("unknown", value, ("error", "miss")) == "error":
        return {}
    if not is_declared:
        raise InputError(f'unknown="miss" needs to know the labels; name them with {declared_by}')
    return {"unknown": value}


def scale(value: Any, *more: Scale) -> Scale:
    chosen: Scale = choice("scores", value, ("probability", "logit", "raw", *more))
    return chosen


def whole(name: str, value: Any, least: int = 1) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | np.integer)
        or not least <= value < 2**62
    ):
        raise InputError(f"{name}={brief(value)} must be a whole number of at least {least}")
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    value = python_scalar(value)
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name}={brief(value)} must be a number from {low:g} to {high:g}")
    return float(value)


def threshold(value: Any, scores: Scale) -> float:
    if value is None:
        return 0.5 if scores == "probability" else 0.0
    if is_missing(value):
        raise InputError(
            "a threshold is NaN; where best_threshold found none, infinity predicts nothing"
        )
    # Infinity, which predicts nothing, is where a ROC curve starts.
    return (
        np.inf
        if not is_row(value) and value == np.inf
        else number("threshold", value, *limits_of(scores))
    )


def thresholds(value: Any, scores: Scale, labels: Vocabulary) -> float | list[float]:
    """One threshold, or one per label."""
    if not is_row(value) and not hasattr(value, "__len__"):
        return threshold(value, scores)
    given = column("threshold", value)
    if len(given.shape) != 1:
        return threshold(value, scores)
    if is_a(value, "pandas", "Series"):
        check_label_order("threshold", list(value.index), labels.tolist())
    each = as_numbers("threshold", values_of(given))
    return [threshold(number, scores) for number in each.tolist()]


def sampler(level: Any, seed: Any, method: Any = None) -> Sampler:
    method = choice("method", method, (None, "delong"))
    return Sampler(number("level", level, 0.5, 0.995), whole("seed", seed, least=0), method)


def max_fpr(value: Any) -> float | None:
    return None if value is None else number("max_fpr", value, np.finfo(float).tiny, 1)


def tracking(
    task: TaskName,
    scores: Scale,
    curves: Any,
    calibration: Any,
    max_bins: Any,
    top_k: Any = (),
    ranking: Any = False,
) -> tuple[Tracking, dict[str, Any]]:
    """What to keep about scores, and the settings that say so."""
    curves = choice("curves", curves, (False, True))
    calibration = choice("calibration", calibration, (False, True))
    if calibration and scores == "raw":
        if task != "binary":
            raise InputError('calibration=True needs scores="probability" or scores="logit"')
        calibration = False  # There it is on by default, so nobody asked for it.
    calibration |= scores == "confidence"  # That is all it is good for.
    max_bins = None if max_bins is None else whole("max_bins", max_bins, least=2)
    ks = sorted({whole("top_k", k) for k in (top_k if is_row(top_k) else [top_k])})
    if ks and ks[-1] > MAX_LABELS:
        raise InputError(f"top_k={ks[-1]} is more than the {MAX_LABELS:,} labels there can be")
    ranking = choice("ranking", ranking, (False, True))
    if scores == "confidence" and (curves or ks or ranking):
        raise InputError(
            'ranking, curves and top-k need every class\'s score, not scores="confidence"'
        )
    softmax = (task, scores) == ("multiclass", "logit")
    mirrored, ks_kept = scores == "probability" or softmax, tuple(ks)
    kept = Tracking(
        scores,
        Sketch.of(task != "binary", max_bins, mirrored, softmax) if curves else None,
        Calibration.of(task == "multilabel", scores) if calibration else None,
        (RANKS if task == "multiclass" else HitsAtK(top_k=ks_kept)) if ks else None,
        ks_kept,
        Ranking.of(ks_kept) if ranking else None,
    )
    chosen = {"scores": scores, "curves": curves, "calibration": calibration, "max_bins": max_bins}
    more = {"ranking": True} if ranking else {}  # So that other states open in older releases.
    return kept, chosen if task == "binary" else chosen | {"top_k": ks} | more
