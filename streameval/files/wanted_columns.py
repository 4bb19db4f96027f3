"""Deciding which columns a job looks for, from its template and the names that were given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from streameval.errors import InputError
from streameval.files.cells.roles import Roles
from streameval.state.spec import Spec

_PAIRED_ROLES = (("pred_a", "pred_b"), ("score_a", "score_b"))


def wanted_columns(
    spec: Spec, named: Mapping[str, str | Sequence[str] | None], has_second_model_file: bool
) -> Roles:
    """Return the columns to look for, by argument. An empty list asks for the usual name."""
    given: Roles = {}
    for role, names in named.items():
        if isinstance(names, str | int):
            given[role] = [str(names)]
        elif names is not None:
            given[role] = list(map(str, names))
    if spec.slices is not None:
        searched = list(spec.slices.over)
        given.setdefault("over", searched)
        if len(given["over"]) != len(searched):
            raise InputError(f"over= needs a column for each of {searched}")
    for role in given:
        if role not in (*spec.required_columns, *spec.optional_columns):
            raise InputError(f"{role}= does not apply to {spec.kind}")
    for role in spec.required_columns:
        if role not in given:
            raise InputError(f"{spec.kind} needs a column named by {role}=")

    if spec.is_comparison:
        return {"y_true": []} | _for_two_models(given, has_second_model_file)
    if has_second_model_file:
        raise InputError(f"against= needs a Comparison, not {spec.kind}")
    return _for_one_model(given, spec)


def _for_one_model(given: Roles, spec: Spec) -> Roles:
    """Return the given columns, with the usual ones for true labels and any predictions needed."""
    is_confidence = spec.task.settings.get("scores") == "confidence"
    if is_confidence and "y_score" in spec.optional_columns and "y_score" not in given:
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
