"""The Hugging Face Trainer's `compute_metrics`."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator, check_template
from streameval.accumulators.binary import Binary
from streameval.accumulators.handle import Handle
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.spans import Spans
from streameval.errors import InputError, brief
from streameval.inputs.libraries import from_torch, is_a
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.metric import Named

__all__ = ["compute_metrics"]

PADDING = -100

_VOCABULARY = 1_000
"""From this many classes, labels for each token are likely to be a language model's."""


def compute_metrics(
    template: Accumulator,
    *metrics: Named,
    shift: bool | None = None,
    class_axis: Literal[1, -1] | None = None,
    rename: Mapping[str, str] | None = None,
    expected_rows: int | None = None,
) -> Callable[..., dict[str, float]]:
    """The Trainer's `compute_metrics`, which gives `metrics` of an accumulator like `template`.

    `shift=True` scores each position against the next token, as a causal language model is
    trained. `class_axis=1` is for logits of shape (B, C, H, W). `rename` maps names to the keys to
    give them. `expected_rows` is checked against the rows counted. It never syncs: the Trainer has
    already gathered every rank's rows.

    >>> import numpy as np
    >>> import streameval as se
    >>> from transformers import EvalPrediction
    >>> from streameval.integrations.transformers import compute_metrics
    >>> compute = compute_metrics(se.Multiclass(), "recall[1]", rename={"recall[1]": "recall"})
    >>> compute(EvalPrediction(np.eye(2), np.array([1, 1])))
    {'recall': 0.5}
    """
    check_template(template)
    if (handle := Handle(template)).needed or handle.is_comparison or handle.over:
        raise InputError(f"the Trainer gives only labels and logits, and {handle.kind} needs more")
    settings.choice("shift", shift, (None, False, True))
    settings.choice("class_axis", class_axis, (None, 1, -1))
    counts, keys, evaluation = template.empty_like(), dict(rename or {}), (None, 0)
    names = Handle(counts).measures(metrics)
    if unknown := [name for name in keys if name not in names]:
        raise InputError(f"rename has {brief(unknown[0])}, which is not among {brief(list(names))}")
    if len({keys.get(name, name) for name in names}) < len(names):
        raise InputError("rename gives two metrics the same key")

    def compute(prediction: Any, compute_result: bool = True) -> dict[str, float]:
        nonlocal evaluation
        if (current := _evaluation()) != evaluation:  # The last one may have been interrupted.
            evaluation = current
            counts.reset()
        try:
            for labels, outputs in _batches(prediction):
                counts.update(**_arguments(template, labels, outputs, shift, class_axis))
            if not compute_result:
                return {}
            _check_rows(counts.rows, expected_rows, current[0])
            values = Handle(counts).measures(metrics)
        except BaseException:
            counts.reset()
            raise
        counts.reset()
        return {keys.get(name, name): value for name, value in values.items()}

    return compute


def _evaluation() -> tuple[Any, int]:
    """What tells one pass over a loader from the next. An interrupted one is never unlisted."""
    if (accelerate := sys.modules.get("accelerate.state")) is None:
        return None, 0
    state = accelerate.GradientState()
    return state.active_dataloader, len(state.dataloader_references)


def _check_rows(rows: int, expected_rows: int | None, loader: Any) -> None:
    remedy = (
        "an IterableDataset with no length is padded on several ranks unless dispatch_batches=True"
    )
    if expected_rows not in (None, rows):
        raise InputError(
            f"expected_rows is {expected_rows:,}, but {rows:,} were counted; note that {remedy}"
        )
    shard: Any = getattr(loader, "dataset", None)
    may_pad = is_a(shard, "accelerate.data_loader", "IterableDatasetShard") and not shard.drop_last
    if may_pad and expected_rows is None and not hasattr(shard.dataset, "__len__"):
        warnings.warn(
            f"some rows may count twice: {remedy}; check with expected_rows=", stacklevel=3
        )


def _batches(prediction: Any) -> list[tuple[Any, Any]]:
    """Lists are of batches, from `eval_do_concat_batches=False`. Tuples are of several outputs."""
    labels, outputs = prediction.label_ids, prediction.predictions
    if labels is None:
        raise InputError("the Trainer gave no labels; name their column with label_names=")
    pairs = zip(labels, outputs, strict=True) if isinstance(labels, list) else [(labels, outputs)]
    return [(_on_host(_first(true)), _first(predicted)) for true, predicted in pairs]


def _first(outputs: Any) -> Any:
    return outputs[0] if isinstance(outputs, tuple | list) else outputs


def _shifted(labels: Array, shift: bool | None, classes: int) -> Array:
    """Moving the labels spares a copy of the logits."""
    if shift is None and labels.ndim == 2 and labels.shape[1] > 1 and classes >= _VOCABULARY:
        warnings.warn(
            "these look like a language model's logits: pass shift=True if it predicts the next "
            "token, or shift=False if it predicts each position's own",
            stacklevel=4,
        )
    if shift and labels.ndim != 2:
        raise InputError(f"shift=True needs labels of shape (batch, tokens), not {labels.shape}")
    return np.column_stack([labels[:, 1:], np.full(len(labels), PADDING)]) if shift else labels


def _classes_last(outputs: Any, class_axis: int | None) -> Any:
    if class_axis is None and outputs.ndim > 3 and len(set(outputs.shape[1:])) == 1:
        raise InputError(
            f"logits of shape {tuple(outputs.shape)} may have their classes first or last; "
            "pass class_axis=1 or class_axis=-1"
        )
    if class_axis != 1 or outputs.ndim < 3:
        return outputs
    return (
        np.moveaxis(outputs, 1, -1) if isinstance(outputs, np.ndarray) else outputs.movedim(1, -1)
    )


def _arguments(
    template: Accumulator, labels: Array, outputs: Any, shift: bool | None, class_axis: int | None
) -> dict[str, Any]:
    handle = Handle(template)
    # `preprocess_logits_for_metrics` may have turned logits into ids.
    are_logits = "float" in str(outputs.dtype)
    if isinstance(handle.core, Multilabel):
        labels, outputs = (_classes_last(each, class_axis) for each in (labels, outputs))
    elif outputs.ndim > labels.ndim:
        outputs = _classes_last(outputs, class_axis)
    classes = outputs.shape[-1] if outputs.ndim > labels.ndim else labels.max(initial=0) + 1
    labels = _shifted(labels, shift, classes)
    if are_logits and handle.settings.get("scores") == "probability":
        raise InputError('the Trainer gives logits; make the template with scores="logit"')
    if isinstance(handle.core, Spans):
        return {"y_true": labels, "y_pred": outputs, "mask": labels != PADDING}
    if isinstance(handle.core, Multilabel):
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
        ids = _on_host(ids)  # They are floats for a model with one logit.
        is_id = (ids >= 0) & (ids < len(names)) & (ids % 1 == 0)
        return np.where(is_id, names.values.take(np.where(is_id, ids, 0).astype(int)), ids)

    predictions = {"y_score": outputs} if are_logits else {"y_pred": named(outputs)}
    return {"y_true": named(labels), **predictions, "mask": labels != PADDING, "flatten": True}


def _on_host(values: Any) -> Any:
    return from_torch(values) if is_a(values, "torch", "Tensor") else np.asarray(values)
