"""The Hugging Face Trainer's `compute_metrics`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.accumulators.base import Accumulator, spec_of_template
from streameval.accumulators.binary import Binary
from streameval.accumulators.handle import Handle
from streameval.accumulators.multiclass import Multiclass
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.spans import Spans
from streameval.errors import InputError, brief
from streameval.inputs.libraries import from_torch, is_a
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.integrations._trainer_checks import PADDING, SAY_SHIFT, Observations, check_rows
from streameval.metrics.metric import Named
from streameval.state import settings
from streameval.words import counted

__all__ = ["compute_metrics"]

Head: TypeAlias = int | tuple[int, int] | None

_VOCABULARY = 1_000
"""From this many classes, labels for each token are likely to be a language model's."""


def compute_metrics(
    template: Accumulator,
    *metrics: Named,
    shift: bool | None = None,
    class_axis: Literal[1, -1] | None = None,
    rename: Mapping[str, str] | None = None,
    expected_rows: int | None = None,
    head: Head = None,
) -> Callable[..., dict[str, float]]:
    """The Trainer's `compute_metrics`, which gives `metrics` of an accumulator like `template`.

    `shift=True` scores each position against the next token, as a causal language model is
    trained. `class_axis=1` is for logits of shape (B, C, H, W). `rename` maps names to the keys to
    give them. `expected_rows` is checked against the rows counted. Of a model with several heads,
    `head` is the place of the output and labels to count, or a pair of those places. The outputs
    are taken as logits unless the template has `scores="raw"`. It never syncs: the Trainer has
    already gathered every rank's rows.

    >>> import numpy as np
    >>> import streameval as se
    >>> from transformers import EvalPrediction
    >>> from streameval.integrations.transformers import compute_metrics
    >>> compute = compute_metrics(se.Multiclass(), "recall[1]", rename={"recall[1]": "recall"})
    >>> compute(EvalPrediction(np.eye(2), np.array([1, 1])))
    {'recall': 0.5}
    """
    spec_of_template(template)
    if (handle := Handle(template)).needed or handle.is_comparison or handle.over:
        raise InputError(f"the Trainer gives only labels and logits, and {handle.kind} needs more")
    settings.choice("shift", shift, (None, False, True))
    settings.choice("class_axis", class_axis, (None, 1, -1))
    places = _places_of(head)
    assumes_logits = _needs_logits_assumed(handle)
    counts = _for_logits(handle) if assumes_logits else template.empty_like()
    keys = dict(rename or {})
    evaluation = (None, 0)
    seen = Observations()
    names = Handle(counts).measures(metrics)
    if unknown := [name for name in keys if name not in names]:
        raise InputError(f"rename has {brief(unknown[0])}, which is not among {brief(list(names))}")
    if len({keys.get(name, name) for name in names}) < len(names):
        raise InputError("rename gives two metrics the same key")

    def start_afresh() -> None:
        nonlocal seen
        counts.reset()
        seen = Observations()

    def count(labels: Array, outputs: Any) -> None:
        labels, outputs = _with_classes_last(handle, labels, outputs, class_axis)
        if shift is None:
            _look_for_shift(handle, labels, outputs, seen)
        if assumes_logits and _are_scores(outputs):
            seen.see_assumed_logits(outputs)
        counts.update(**_arguments(handle, _shifted(labels) if shift else labels, outputs))

    def compute(prediction: Any, compute_result: bool = True) -> dict[str, float]:
        nonlocal evaluation
        if (current := _evaluation()) != evaluation:  # The last one may have been interrupted.
            evaluation = current
            start_afresh()
        try:
            for labels, outputs in _batches(prediction):
                count(*_of_head(labels, outputs, places))
            if not compute_result:
                return {}
            seen.check()
            check_rows(counts.rows, expected_rows)
            values = Handle(counts).measures(metrics)
        except BaseException:
            start_afresh()
            raise
        start_afresh()
        return {keys.get(name, name): value for name, value in values.items()}

    return compute


def _needs_logits_assumed(handle: Handle[Any]) -> bool:
    """Return whether a template, as it stands, would read logits as probabilities."""
    if handle.spec.task.tracking and handle.spec.task.tracking.is_scale_unstated:
        return True
    return handle.settings.get("scores") == "probability"


def _for_logits(handle: Handle[Any]) -> Accumulator:
    """Return an empty accumulator that reads logits as the template reads their probabilities."""
    changes: dict[str, Any] = {"scores": "logit"}
    if "threshold" in handle.settings:
        probability = np.minimum(handle.settings["threshold"], 1)
        with np.errstate(divide="ignore"):
            changes["threshold"] = np.log(probability / (1 - probability)).tolist()
    return handle.with_settings(**changes)


def _evaluation() -> tuple[Any, int]:
    """What tells one pass over a loader from the next. An interrupted one is never unlisted."""
    if (accelerate := sys.modules.get("accelerate.state")) is None:
        return None, 0
    state = accelerate.GradientState()
    return state.active_dataloader, len(state.dataloader_references)


def _batches(prediction: Any) -> list[tuple[Any, Any]]:
    """Lists are of batches, from `eval_do_concat_batches=False`. Tuples are of several outputs."""
    labels, outputs = prediction.label_ids, prediction.predictions
    if labels is None:
        raise InputError("the Trainer gave no labels; name their column with label_names=")
    if isinstance(labels, list):
        return list(zip(labels, outputs, strict=True))
    return [(labels, outputs)]


def _places_of(head: Head) -> tuple[int, int] | None:
    """Return the place of a head's output, and that of its labels."""
    if head is None:
        return None
    pair = head if isinstance(head, tuple) and len(head) == 2 else (head, head)
    return settings.whole("head", pair[0], least=0), settings.whole("head", pair[1], least=0)


def _of_head(labels: Any, outputs: Any, places: tuple[int, int] | None) -> tuple[Array, Any]:
    """Return one head's labels and outputs.

    Unless a head is chosen, outputs after the first must be of another kind, as hidden states are.
    """
    all_labels = labels if isinstance(labels, tuple | list) else [labels]
    all_outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
    if places is None:
        shapes = [getattr(each, "shape", None) for each in all_outputs]
        if len(all_labels) == 1 and shapes.count(shapes[0]) == 1:
            return _on_host(all_labels[0]), all_outputs[0]
        problem = "which to count is not known"
    else:
        # Heads may share their labels, or an output.
        output = places[0] if len(all_outputs) > 1 or len(all_labels) == 1 else 0
        label = places[1] if len(all_labels) > 1 else 0
        if output < len(all_outputs) and label < len(all_labels):
            return _on_host(all_labels[label]), all_outputs[output]
        problem = "head= is past their end"
    raise InputError(
        f"the Trainer gave {counted(len(all_outputs), 'output')} and "
        f"{counted(len(all_labels), 'label array')}, and {problem}; choose with head=0 for the "
        "first of each, or with head=(output, labels) where their places differ"
    )


def _look_for_shift(handle: Handle[Any], labels: Array, outputs: Any, seen: Observations) -> None:
    """Raise if there are as many classes as a language model has, or else gather evidence."""
    if not isinstance(handle.core, Multiclass) or labels.ndim != 2 or labels.shape[1] < 2:
        return
    has_classes = outputs.ndim > labels.ndim
    classes = outputs.shape[-1] if has_classes else labels.max(initial=0) + 1
    if classes >= _VOCABULARY and not handle.declared.is_text:
        raise InputError(
            f"each token has one of {int(classes):,} classes, as in a language model; {SAY_SHIFT}"
        )
    predicted = _on_host(outputs.argmax(-1) if has_classes else outputs)
    if predicted.shape == labels.shape:
        seen.see_unshifted_tokens(labels, predicted)


def _shifted(labels: Array) -> Array:
    """Return each position's next label. Moving the labels spares a copy of the logits."""
    if labels.ndim != 2:
        raise InputError(f"shift=True needs labels of shape (batch, tokens), not {labels.shape}")
    return np.column_stack([labels[:, 1:], np.full(len(labels), PADDING)])


def _with_classes_last(
    handle: Handle[Any], labels: Array, outputs: Any, class_axis: int | None
) -> tuple[Array, Any]:
    if isinstance(handle.core, Multilabel):
        return _classes_last(labels, class_axis), _classes_last(outputs, class_axis)
    if outputs.ndim > labels.ndim:
        return labels, _classes_last(outputs, class_axis)
    return labels, outputs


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


def _are_scores(outputs: Any) -> bool:
    """`preprocess_logits_for_metrics` may have turned logits into ids."""
    return "float" in str(outputs.dtype)


def _arguments(handle: Handle[Any], labels: Array, outputs: Any) -> dict[str, Any]:
    """Return the arguments of `update` for one batch, whose classes are on the last axis."""
    are_logits = _are_scores(outputs)
    if isinstance(handle.core, Spans):
        return {"y_true": labels, "y_pred": outputs, "mask": labels != PADDING}
    if isinstance(handle.core, Multilabel):
        if handle.settings["ignore"] is None and (labels == PADDING).any():
            raise InputError(f"some labels are padding; make the template with ignore={PADDING}")
        return {"y_true": labels, "y_score" if are_logits else "y_pred": outputs, "flatten": True}
    if (
        isinstance(handle.core, Binary)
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
    if isinstance(handle.core, Binary) and names.is_text and len(names) == 2:
        names = Vocabulary.declared([handle.settings[side] for side in ("negative", "positive")])

    def named(ids: Any) -> Any:
        if not names.fixed or names.is_range or names.accepts_ids:
            return ids
        ids = _on_host(ids)  # They are floats for a model with one logit.
        is_id = (ids >= 0) & (ids < len(names)) & (ids % 1 == 0)
        return np.where(is_id, names.values.take(np.where(is_id, ids, 0).astype(int)), ids)

    predictions = {"y_score": outputs} if are_logits else {"y_pred": named(outputs)}
    return {"y_true": named(labels), **predictions, "mask": labels != PADDING, "flatten": True}


def _on_host(values: Any) -> Any:
    return from_torch(values) if is_a(values, "torch", "Tensor") else np.asarray(values)
