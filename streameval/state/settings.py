"""Checking constructors' arguments, and putting each in the one form that is compared and saved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.column_names import check_label_order
from streameval.inputs.columns import column, values_of
from streameval.inputs.libraries import is_a
from streameval.inputs.scores import Scale, limits_of
from streameval.inputs.values import as_numbers, is_missing, is_row, python_scalar
from streameval.inputs.vocabulary import EMPTY, MAX_LABELS, Ignore, Vocabulary, named_label
from streameval.state.tallies.tracking import OPTIONAL_TALLIES, ScoreSettings, TaskName, Tracking

_WHOLE_LIMIT = 2**62
"""Whole settings stay under this, so that arithmetic on them fits in 64 bits."""

NEEDS_DECISION_VALUES = (
    "needs decision values, not probabilities, as its margin of 1 is on their scale; pass the "
    'output of decision_function with scores="raw", or logits with scores="logit"'
)

_VARIANTS = {"multiclass": {"curves": "pairwise"}, "multilabel": {"ranking": "graded"}}
"""For each task, the switches that also take a word, which keeps more than True does."""


def labels(value: Any) -> Vocabulary:
    """Return the labels that were declared as a count, a list or a mapping, if any were."""
    if value is None:
        return EMPTY
    if type(value) is not int and isinstance(value, Mapping):
        return Vocabulary.of_mapping(value)
    return Vocabulary.declared(value)


def ignore(value: Any) -> Ignore:
    """Return the value to ignore: a label, or a fraction such as the 0.5 of a drawn game."""
    value = python_scalar(value)
    is_fraction = isinstance(value, float) and np.isfinite(value) and value % 1 != 0
    if value is None or is_fraction:
        return value
    return named_label("ignore", value)


def choice(name: str, value: Any, choices: Sequence[Any]) -> Any:
    """Return the one of `choices` that equals `value`, or raise."""
    # An array cannot be tested with `in`. Most values are plain, which is quicker to tell.
    is_one_value = type(value) in (bool, str) or not is_row(value)
    if not is_one_value or value not in choices:
        raise InputError(f"{name}={brief(value)} is not one of {list(choices)}")
    return choices[choices.index(value)]


def unknown(value: Any, is_declared: bool, declared_by: str) -> dict[str, str]:
    """Return the `unknown=` setting as it is saved, which is empty for the default."""
    if choice("unknown", value, ("error", "miss")) == "error":
        return {}
    if not is_declared:
        raise InputError(f'unknown="miss" needs to know the labels; name them with {declared_by}')
    return {"unknown": value}


def scale(value: Any, *more: Scale) -> Scale:
    """Return the `scores=` setting, which must be one of the usual scales or of `more`."""
    chosen: Scale = choice("scores", value, ("probability", "logit", "raw", *more))
    return chosen


def whole(name: str, value: Any, least: int = 1) -> int:
    """Return a setting as an int, or raise unless it is a whole number of at least `least`."""
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not is_integer or not least <= value < _WHOLE_LIMIT:
        raise InputError(f"{name}={brief(value)} must be a whole number of at least {least}")
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    """Return a setting as a float, or raise unless it is a number from `low` to `high`."""
    value = python_scalar(value)
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name}={brief(value)} must be a number from {low:g} to {high:g}")
    return float(value)


def threshold(value: Any, scores: Scale, lower_is_positive: bool = False) -> float:
    """Return one threshold on the scale of `scores`. The default stands for even odds."""
    if value is None:
        return 0.5 if scores == "probability" else 0.0
    if is_missing(value):
        infinity = "minus infinity" if lower_is_positive else "infinity"
        raise InputError(
            f"a threshold is NaN; if best_threshold found none for a label, use {infinity}, which "
            "never predicts that label"
        )
    # Infinity, which predicts nothing, is where a ROC curve starts.
    unreached = -np.inf if lower_is_positive else np.inf
    if not is_row(value) and value == unreached:
        return unreached
    if scores == "probability" and isinstance(python_scalar(value), Real) and not 0 <= value <= 1:
        raise InputError(
            f"threshold={brief(python_scalar(value))} must be a number from 0 to 1, as the scores "
            'are taken as probabilities; for another scale, set scores="logit" or scores="raw"'
        )
    return number("threshold", value, *limits_of(scores)) + 0.0  # This makes -0.0 into 0.0.


def thresholds(value: Any, scores: Scale, labels: Vocabulary) -> float | list[float]:
    """Return one threshold for all labels, or a list with one for each."""
    if not is_row(value) and not hasattr(value, "__len__"):
        return threshold(value, scores)
    given = column("threshold", value)
    if len(given.shape) != 1:
        return threshold(value, scores)
    if is_a(value, "pandas", "Series"):
        check_label_order("threshold", list(value.index), labels.tolist())
    by_label = as_numbers("threshold", values_of(given))
    return [threshold(label_threshold, scores) for label_threshold in by_label.tolist()]


def max_fpr(value: Any) -> float | None:
    """Return the false positive rate at which a partial ROC AUC stops, or None for all of it."""
    return None if value is None else number("max_fpr", value, np.finfo(float).tiny, 1)


def tracking(
    task: TaskName,
    scores: Scale,
    options: Mapping[str, Any],
    is_scale_unstated: bool = False,
    lower_is_positive: bool = False,
) -> tuple[Tracking, dict[str, Any]]:
    """Return the optional tallies that a constructor's `options` ask for, and their settings.

    The options are `max_bins`, `top_k`, `nan`, and a switch for any other of OPTIONAL_TALLIES.
    """
    switches = dict(options)
    max_bins = switches.pop("max_bins")
    if max_bins is not None:
        max_bins = whole("max_bins", max_bins, least=2)
    top_k = _top_k(switches.pop("top_k", ()))
    switches["nan"] = choice("nan", switches.get("nan", "error"), ("error", "miss")) == "miss"
    for name, value in switches.items():
        if name not in OPTIONAL_TALLIES:
            raise InputError(f"there is no option {brief(name)}")
        variant = _VARIANTS.get(task, {}).get(name)
        switches[name] = choice(name, value, (False, True, variant) if variant else (False, True))
    if switches.get("hinge") and (is_scale_unstated or scores not in ("raw", "logit")):
        raise InputError(f"hinge loss {NEEDS_DECISION_VALUES}")

    if switches["calibration"] and scores == "raw":
        if task != "binary":
            raise InputError('calibration=True needs scores="probability" or scores="logit"')
        switches["calibration"] = False  # There it is on by default, so nobody asked for it.
    if scores == "confidence":
        if switches["curves"] or top_k or switches.get("ranking"):
            raise InputError(
                'ranking, curves and top-k need every class\'s score, not scores="confidence"'
            )
        switches["calibration"] = True  # That is all that a confidence is good for.

    is_graded = switches.get("ranking") == "graded"
    score_settings = ScoreSettings(task, scores, max_bins, top_k, lower_is_positive, is_graded)
    is_implied = {"top_k": bool(top_k), "pairwise": switches["curves"] == "pairwise"}
    tallies = {}
    for name, make in OPTIONAL_TALLIES.items():
        if is_implied.get(name, switches.get(name)):
            tallies[name] = make(score_settings)
    saved = {
        "scores": scores,
        "curves": switches.pop("curves"),
        "calibration": switches.pop("calibration"),
        "max_bins": max_bins,
    }
    if task != "binary":
        saved["top_k"] = list(top_k)
    # Later options are saved only when they are on, so that earlier states have equal settings.
    for name, value in switches.items():
        if value:
            saved[name] = "miss" if name == "nan" else value
    if lower_is_positive:
        saved["lower_is_positive"] = True
    compares_rows = "curves" in tallies or "risk_coverage" in tallies
    return Tracking(score_settings, tallies, is_scale_unstated and compares_rows), saved


def _top_k(value: Any) -> tuple[int, ...]:
    """Return one k or several as distinct numbers in ascending order."""
    given = value if is_row(value) else [value]
    top_k = tuple(sorted({whole("top_k", k) for k in given}))
    if top_k and top_k[-1] > MAX_LABELS:
        raise InputError(f"top_k={top_k[-1]} is more than the {MAX_LABELS:,} labels there can be")
    return top_k
