"""The Hugging Face Trainer's `compute_metrics`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.binary import Binary
from streameval.accumulators.handle import Handle
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.spans import Spans
from streameval.errors import InputError
from streameval.inputs.libraries import from_torch, is_a
from streameval.inputs.vocabulary import Vocabulary

__all__ = ["compute_metrics"]

PADDING = -100


def compute_metrics(template: Accumulator, *metrics: str) -> Callable[..., dict[str, float]]:
    """For sequence or token classification, with `batch_eval_metrics` on or off.

    It never syncs: the Trainer has already gathered every rank's rows.
    """
    if (handle := Handle(template)).needed:
        raise InputError(f"the Trainer gives only labels and logits, and {handle.kind} needs more")
    counts = template.empty_like()

    def compute(prediction: Any, compute_result: bool = True) -> dict[str, float]:
        try:
            counts.update(
                **_arguments(template, _first(prediction.label_ids), _first(prediction.predictions))
            )
        except InputError:
            counts.reset()  # So that half an evaluation cannot leak into the next.
            raise
        if not compute_result:
            return {}
        result = Handle(counts).measures(metrics)
        counts.reset()
        return result

    return compute


def _first(outputs: Any) -> Any:
    return outputs[0] if isinstance(outputs, tuple | list) else outputs


def _arguments(template: Accumulator, labels: Any, outputs: Any) -> dict[str, Any]:
    labels, handle = _on_host(labels), Handle(template)
    # `preprocess_logits_for_metrics` may have turned logits into ids.
    are_logits = "float" in str(outputs.dtype)
    if are_logits and handle.settings.get("scores") == "probability":
        raise InputError('the Trainer gives logits; make the template with scores="logit"')
    if isinstance(template, Spans):
        return {"y_true": labels, "y_pred": outputs, "mask": labels != PADDING}
    if isinstance(template, Multilabel):
        return {"y_true": labels, "y_score" if are_logits else "y_pred": outputs, "flatten": True}
    if (
        isinstance(template, Binary)
        and are_logits
        and outputs.ndim > labels.ndim
        and outputs.shape[-1] == 2
    ):
        pair = _on_host(outputs).astype(np.float64)
        outputs = (
            pair[..., 1] - pair[..., 0]
            if handle.settings["positive"]
            else pair[..., 0] - pair[..., 1]
        )
    names = handle.declared
    if isinstance(template, Binary) and names.is_text and len(names) == 2:
        names = Vocabulary.declared([handle.settings[side] for side in ("negative", "positive")])

    def named(ids: Any) -> Any:
        if not names.fixed or names.is_range:
            return ids
        ids = _on_host(ids)
        return np.where((ids >= 0) & (ids < len(names)), names.values.take(ids, mode="clip"), ids)

    predictions = {"y_score": outputs} if are_logits else {"y_pred": named(outputs)}
    return {"y_true": named(labels), **predictions, "mask": labels != PADDING, "flatten": True}


def _on_host(values: Any) -> Any:
    return from_torch(values) if is_a(values, "torch", "Tensor") else np.asarray(values)
