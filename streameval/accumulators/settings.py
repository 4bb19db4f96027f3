"""Checking constructors' arguments, and putting each in the one form that is compared and saved."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.blocks import as_numbers, is_row, python_scalar
from streameval.inputs.columns import column
from streameval.inputs.labels import Ignore
from streameval.inputs.scores import Scale, limits_of
from streameval.inputs.vocabulary import Label, Vocabulary, label_of


def label(name: str, value: Any) -> Label:
    try:
        return label_of(value)
    except ValueError as error:
        raise InputError(f"{name}: {str(error).split(';')[0]}") from None


def labels(value: Any) -> Vocabulary:
    return Vocabulary.found() if value is None else Vocabulary.declared(value)


def ignore(value: Any) -> Ignore:
    """A label, or a fraction such as the 0.5 that marks a drawn game."""
    value = python_scalar(value)
    if value is None or (isinstance(value, float) and np.isfinite(value) and value % 1):
        return value
    return label("ignore", value)


def choice(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if is_row(value) or value not in choices:
        raise InputError(f"{name}={brief(value)} is not one of {list(choices)}")
    return choices[choices.index(value)]


def scale(value: Any) -> Scale:
    chosen: Scale = choice("scores", value, ("probability", "logit", "raw"))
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
    # Infinity, which predicts nothing, is where a ROC curve starts.
    return (
        np.inf
        if not is_row(value) and value == np.inf
        else number("threshold", value, *limits_of(scores))
    )


def thresholds(value: Any, scores: Scale) -> float | list[float]:
    """One threshold, or one per label."""
    if not is_row(value) and not hasattr(value, "__len__"):
        return threshold(value, scores)
    given = column("threshold", value)
    if len(given.shape) != 1:
        return threshold(value, scores)
    each = as_numbers("threshold", given.read(0, given.shape[0]))
    return [threshold(number, scores) for number in each.tolist()]
