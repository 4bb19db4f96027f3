"""The roles of each model's columns, where a job has several models."""

from __future__ import annotations

from streameval.inputs.model_batches import model_argument
from streameval.state.spec import Spec

MODEL_ARGUMENTS = ("y_pred", "y_score")
"""The arguments that each model has for itself."""

_OF_A_COMPARISON = (
    {"y_pred": "pred_a", "y_score": "score_a"},
    {"y_pred": "pred_b", "y_score": "score_b"},
)


def roles_by_model(spec: Spec) -> list[dict[str, str]]:
    """Return the roles that stand for each model's `y_pred` and `y_score`, if there are several."""
    if spec.is_comparison:
        return list(_OF_A_COMPARISON)
    return [
        {argument: model_argument(argument, model) for argument in MODEL_ARGUMENTS}
        for model in spec.model_names
    ]
