"""Deciding whether a job counts predictions that have no true label."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from streameval.accumulators.base import Accumulator, empty_accumulator
from streameval.errors import InputError, brief
from streameval.state.provenance import ESTIMATE
from streameval.state.spec import Spec


def names_drift(alarms: Iterable[object]) -> bool:
    """Return whether one of the alarms is on drift."""
    return any(isinstance(alarm, str) and alarm.strip() == "drift" for alarm in alarms)


def unlabelled_option(spec: Spec, unlabelled: Any) -> Any:
    """Return the option `unlabelled`, which a partly labelled template settles."""
    if not spec.is_partly_labelled:
        return unlabelled
    if unlabelled not in (None, ESTIMATE):
        raise InputError(
            f"unlabelled={brief(unlabelled)} does not fit a partly labelled accumulator, which "
            "counts every prediction; leave it out, or start again with a plain one"
        )
    return ESTIMATE


def partly_labelled(template: Accumulator) -> Accumulator:
    """Return a template that is partly labelled inside its groups and windows."""
    spec = template.spec
    if spec.is_partly_labelled:
        return template
    is_one_model = not (spec.is_comparison or spec.model_names or spec.slices)
    if not is_one_model or spec.has_clusters or spec.task.name not in ("binary", "multiclass"):
        raise InputError(
            'unlabelled="estimate" is for one model of a binary or multiclass task, with no '
            'jackknife or slice search; unlabelled="skip" counts only the labelled rows of truth=, '
            'and for a class that is named "estimate", write assume:estimate'
        )
    wrapped = Spec(spec.task).partly_labelled()
    for dimension in reversed(spec.dimensions):
        wrapped = wrapped.split_by(dimension)
    result: Accumulator = empty_accumulator(wrapped)
    return result
