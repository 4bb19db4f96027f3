"""Deciding which columns a job looks for, from its template and the names that were given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from streameval.errors import InputError, brief
from streameval.files.cells.model_roles import MODEL_ARGUMENTS
from streameval.files.cells.roles import Roles, argument_of
from streameval.inputs.model_batches import model_argument
from streameval.state.spec import Spec

_PAIRED_ROLES = (("pred_a", "pred_b"), ("score_a", "score_b"))


def wanted_columns(spec: Spec, named: Mapping[str, Any], other_files: int) -> Roles:
    """Return the columns to look for, by role. An empty list asks for the usual name.

    `other_files` is the number of models, beyond the first, that have files of their own.
    """
    models = spec.model_names
    given: Roles = {}
    for role, names in named.items():
        if names is None:
            continue
        if isinstance(names, Mapping) and not (models and role in MODEL_ARGUMENTS):
            raise InputError(f"{role}= takes the names of columns, not a mapping")
        given[role] = _as_names(names)
    if spec.slices is not None:
        searched = list(spec.slices.over)
        given.setdefault("over", searched)
        if len(given["over"]) != len(searched):
            raise InputError(f"over= needs a column for each of {searched}")
    applicable = {*spec.required_columns, *map(argument_of, spec.optional_columns)}
    for role in given:
        if role not in applicable:
            raise InputError(f"{role}= does not apply to {spec.kind}")
    for role in spec.required_columns:
        if role not in given:
            raise InputError(f"{spec.kind} needs a column named by {role}=")

    if not (models or spec.is_comparison):
        if other_files:
            raise InputError(f"against= needs a Comparison or a Leaderboard, not {spec.kind}")
        return _for_one_model(given, spec)
    needed_files = len(models) - 1 if models else 1
    if other_files not in (0, needed_files):
        raise InputError(
            f"against= needs a file for each model but the first, which is {needed_files}, and "
            f"has {other_files}"
        )
    if models:
        return _for_ranked_models(given, named, spec, have_own_files=other_files > 0)
    return {"y_true": []} | _for_two_models(given, other_files > 0)


def _as_names(names: str | int | Sequence[str] | Mapping[str, Any]) -> list[str]:
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))


def _for_ranked_models(
    given: Roles, named: Mapping[str, Any], spec: Spec, have_own_files: bool
) -> Roles:
    """Return the columns that a leaderboard's models share, and then those of each model."""
    models = spec.model_names
    wanted = _for_one_model(given, spec)
    for argument in MODEL_ARGUMENTS:
        if argument not in wanted:
            continue
        names = wanted.pop(argument)
        columns = named.get(argument)
        if isinstance(columns, Mapping):
            if set(columns) != set(models):
                raise InputError(
                    f"{argument}= has the models {brief(list(columns))}, but the Leaderboard has "
                    f"{brief(list(models))}"
                )
            of_each = [_as_names(columns[model]) for model in models]
        elif have_own_files:
            of_each = [names] * len(models)
        else:
            of_each = [[name] for name in names or models]
            if len(of_each) != len(models):
                raise InputError(
                    f"{argument}= needs a column for each of the models {brief(list(models))}, "
                    "or a mapping from each model to its columns"
                )
        for model, own in zip(models, of_each, strict=True):
            wanted[model_argument(argument, model)] = own
    return wanted


def _for_one_model(given: Roles, spec: Spec) -> Roles:
    """Return the given columns, with the usual ones for true labels and any predictions needed."""
    is_confidence = spec.task.settings.get("scores") == "confidence"
    if is_confidence and spec.task.tracking is not None and "y_score" not in given:
        raise InputError('scores="confidence" needs a column named by y_score=')
    predicts_from_scores = "y_score" in given and not is_confidence
    usual: Roles = {"y_true": []}
    if not predicts_from_scores:
        usual["y_pred"] = []
    return usual | given


def _for_two_models(given: Roles, has_second_model_file: bool) -> Roles:
    """Return the given columns, with the usual predictions if each model has a file of its own."""
    for role_a, role_b in _PAIRED_ROLES:
        if (role_a in given) != (role_b in given):
            absent = role_b if role_a in given else role_a
            raise InputError(f"Comparison needs a column named by {absent}= too")
    if "pred_a" in given or "score_a" in given:
        return given
    if not has_second_model_file:
        raise InputError("Comparison needs a column named by pred_a=, or by score_a=")
    return given | {"pred_a": [], "pred_b": []}
