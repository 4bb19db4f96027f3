"""Turning the labels and outputs that the Hugging Face Trainer gives into `update`'s arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.libraries import from_torch, is_a
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.task_specs import TaskSpec
from streameval.words import counted

PADDING = -100
"""The label that the Trainer gives to positions that do not count. It also pads the outputs."""

# The Trainer's own losses are means of batches, in which repeated rows have counted.
_ROW_LOSS_REMEDY = 'have the model also return the loss of each row, with reduction="none"'


def to_numpy(values: Any) -> Any:
    """Return a tensor on any device, or anything array-like, as a NumPy array."""
    return from_torch(values) if is_a(values, "torch", "Tensor") else np.asarray(values)


def are_scores(outputs: Any) -> bool:
    """Return whether outputs are scores. `preprocess_logits_for_metrics` may have made them ids."""
    return "float" in str(outputs.dtype)


def batches_in(prediction: Any) -> list[tuple[Any, Any]]:
    """Return the labels and the outputs of each batch in an EvalPrediction."""
    labels = prediction.label_ids
    outputs = prediction.predictions
    if labels is None:
        raise InputError("the Trainer gave no labels; name their column with label_names=")
    # With eval_do_concat_batches=False they are lists of batches. A tuple is of several heads.
    if isinstance(labels, list):
        return list(zip(labels, outputs, strict=True))
    return [(labels, outputs)]


def pick_head(labels: Any, outputs: Any, places: tuple[int, int] | None) -> tuple[Array, Any]:
    """Return one head's labels and outputs. `places` are those of its output and of its labels.

    Unless a head is chosen, outputs after the first must have another shape, as hidden states do.
    """
    all_labels = _each(labels)
    all_outputs = _each(outputs)
    if places is None:
        shapes = [getattr(output, "shape", None) for output in all_outputs]
        if len(all_labels) == 1 and shapes.count(shapes[0]) == 1:
            return to_numpy(all_labels[0]), all_outputs[0]
        problem = "it is not clear which to count"
    else:
        output_place, labels_place = places
        if len(all_labels) <= 1:  # The heads share their labels.
            labels_place = 0
        elif len(all_outputs) <= 1:  # The heads share their output.
            output_place = 0
        if output_place < len(all_outputs) and labels_place < len(all_labels):
            return to_numpy(all_labels[labels_place]), all_outputs[output_place]
        problem = "head= is out of range"
    raise InputError(
        f"the Trainer gave {counted(len(all_outputs), 'output')} and "
        f"{counted(len(all_labels), 'label array')}, and {problem}; choose with head=0 for the "
        "first of each, or with head=(output, labels) if their indices differ"
    )


def pick_row_values(outputs: Any, place: int) -> Array:
    """Return the output that a `Mean` counts, which must have one number for each row."""
    all_outputs = _each(outputs)
    if place >= len(all_outputs):
        raise InputError(
            f"the Trainer gave {counted(len(all_outputs), 'output')}, and head= is out of range"
        )
    values = to_numpy(all_outputs[place])
    if values.shape[1:] not in ((), (1,)) or not values.ndim:
        raise InputError(
            f"a Mean needs one number for each row, but output {place} has shape {values.shape}; "
            f"{_ROW_LOSS_REMEDY}, or choose another output with head="
        )
    return values.reshape(-1)


def labelled_rows(labels: Any, rows: int, place: int | None, shift: bool | None) -> Array:
    """Return which of a `Mean`'s rows have a label, in the array at `place` or else in any."""
    all_labels = _each(labels)
    if place is not None and len(all_labels) > 1:
        if place >= len(all_labels):
            raise InputError(
                f"the Trainer gave {counted(len(all_labels), 'label array')}, and head= is out of "
                "range"
            )
        all_labels = [all_labels[place]]
    by_row = [array for array in map(to_numpy, all_labels) if array.shape[:1] == (rows,)]
    if not by_row:
        raise InputError(
            f"a Mean needs one number for each row, but its {counted(rows, 'value')} and the "
            f"labels differ in number; {_ROW_LOSS_REMEDY}"
        )
    is_labelled = np.zeros(rows, dtype=bool)
    for array in by_row:
        scored = next_tokens(array) if shift and array.ndim == 2 else array
        is_labelled |= (scored != PADDING).any(axis=tuple(range(1, scored.ndim)))
    return is_labelled


def check_one_output_each(labels: Any, outputs: Any, classifiers: int, means: int) -> None:
    """Raise unless the outputs and label arrays pair off with a collection's members."""
    output_count = len(_each(outputs))
    label_count = len(_each(labels))
    if output_count == classifiers + means and label_count in (1, classifiers):
        return
    remedy = 'give each member its position, as in head={"intent": 0, "topic": 1}'
    if means and output_count < classifiers + means:
        remedy = f"for a Mean of the loss, {_ROW_LOSS_REMEDY}; or {remedy}"
    raise InputError(
        f"the Trainer gave {counted(output_count, 'output')} and "
        f"{counted(label_count, 'label array')} for {counted(classifiers + means, 'member')}; "
        f"{remedy}"
    )


def _each(arrays: Any) -> Sequence[Any]:
    """Return the Trainer's outputs or label arrays as a sequence, even if there is only one."""
    return arrays if isinstance(arrays, tuple | list) else [arrays]


def next_tokens(labels: Array) -> Array:
    """Return each position's next label. Moving the labels spares a copy of the logits."""
    if labels.ndim != 2:
        raise InputError(f"shift=True needs labels of shape (batch, tokens), not {labels.shape}")
    return np.column_stack([labels[:, 1:], np.full(len(labels), PADDING)])


def with_classes_last(
    task: TaskSpec, labels: Array, outputs: Any, class_axis: int | None
) -> tuple[Array, Any]:
    """Return the labels and outputs, with any axis of classes moved to the end."""
    if task.name == "multilabel":
        return _classes_last(labels, class_axis), _classes_last(outputs, class_axis)
    if outputs.ndim > labels.ndim:
        return labels, _classes_last(outputs, class_axis)
    return labels, outputs


def update_arguments(task: TaskSpec, labels: Array, outputs: Any) -> dict[str, Any]:
    """Return the arguments of `update` for one batch, whose classes are on the last axis."""
    if task.name == "spans":
        return {"y_true": labels, "y_pred": outputs, "mask": labels != PADDING}
    if task.name == "multilabel":
        if task.settings["ignore"] is None and (labels == PADDING).any():
            raise InputError(f"some labels are padding; make the template with ignore={PADDING}")
        argument = "y_score" if are_scores(outputs) else "y_pred"
        return {"y_true": labels, argument: outputs, "flatten": True}

    names = _labels_by_id(task)
    arguments = {"y_true": _named(labels, names), "mask": labels != PADDING, "flatten": True}
    if not are_scores(outputs):
        arguments["y_pred"] = _named(outputs, names)
    elif task.name == "binary" and outputs.ndim > labels.ndim and outputs.shape[-1] == 2:
        arguments["y_score"] = _logit_of_positive(task, outputs)
    else:
        arguments["y_score"] = outputs
    return arguments


def _classes_last(array: Any, class_axis: int | None) -> Any:
    if class_axis is None and array.ndim > 3 and len(set(array.shape[1:])) == 1:
        raise InputError(
            f"logits of shape {tuple(array.shape)} may have their classes first or last; "
            "pass class_axis=1 or class_axis=-1"
        )
    if class_axis != 1 or array.ndim < 3:
        return array
    if isinstance(array, np.ndarray):
        return np.moveaxis(array, 1, -1)
    return array.movedim(1, -1)


def _logit_of_positive(task: TaskSpec, outputs: Any) -> Array:
    """Return the one logit whose sigmoid is the positive label's share of a softmax over two.

    With `lower_is_positive` it is the negative label's share, as that setting expects.
    """
    logits = to_numpy(outputs).astype(np.float64)
    positive = 1 if task.settings["positive"] else 0
    if task.settings.get("lower_is_positive"):
        positive = 1 - positive
    # Two infinite logits give NaN, which `update` refuses or counts as a miss.
    with np.errstate(invalid="ignore", over="ignore"):
        return logits[..., positive] - logits[..., 1 - positive]


def _labels_by_id(task: TaskSpec) -> Vocabulary:
    """Return the declared labels in the order of the model's ids."""
    declared = task.declared
    if task.name == "binary" and declared.is_text and len(declared) == 2:
        return Vocabulary.declared([task.settings["negative"], task.settings["positive"]])
    return declared


def _named(ids: Any, names: Vocabulary) -> Any:
    """Return the declared label of each id. Anything else, such as padding, stays as it is."""
    if not names.fixed or names.is_range or names.accepts_ids:
        return ids
    ids = to_numpy(ids)
    # They are floats for a model with one logit.
    is_id = (ids >= 0) & (ids < len(names)) & (ids % 1 == 0)
    places = np.where(is_id, ids, 0).astype(int)
    return np.where(is_id, names.values.take(places), ids)
