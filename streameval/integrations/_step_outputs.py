"""From what a training step returns to the arguments of `update`, less any repeated examples."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch

from streameval.accumulators.handle import Handle
from streameval.errors import InputError, brief
from streameval.inputs.keys import lists_columns
from streameval.inputs.values import Array, is_row
from streameval.integrations._batches import tensors_in

_MOST_SHIFT = 2
"""How far true labels may be shifted or trimmed from those in the batch, and still be known."""


def arguments_in(outputs: Any, handle: Handle[Any]) -> dict[str, Any]:
    if not isinstance(outputs, Mapping) or "y_true" not in outputs:
        raise InputError(
            'the step must return a dict such as {"y_true": y, "y_score": logits}, or one that '
            "holds such a dict under the callback's key="
        )
    known = [*inspect.signature(handle.unwrapped.update).parameters, *handle.needed]
    known += [name for name in handle.optional if name not in known]
    absent = [name for name in known if name not in outputs]
    for name in outputs.keys() - known:
        meant = "sample_weight" if name in ("weight", "weights") else str(name)
        if close := difflib.get_close_matches(meant, absent, 1, cutoff=0.88):
            raise InputError(f"the step returned {brief(name)}; did you mean {close[0]!r}?")
    return {name: outputs[name] for name in known if name in outputs}


class Layout(NamedTuple):
    """Which example each place along an axis of the arguments belongs to."""

    axis: int
    owners: Array
    batch_axis: int


def unpadded(
    arguments: dict[str, Any], real: Array, batch: Any, batch_axis: int | None
) -> dict[str, Any]:
    """`batch_axis` is where examples were before any flattening: 0, or 1 if time came first."""
    layouts = [
        each
        for each in _layouts(arguments, len(real))
        if batch_axis in (None, each.batch_axis) or (each.axis, len(each.owners)) == (0, len(real))
    ]
    if not layouts:
        raise InputError(
            "to remove padding, the step must return as many rows for each example; drop rows "
            "with mask"
        )
    if layouts[1:]:
        tensors = list(tensors_in(batch))
        seen = [each for each in layouts if _is_seen(arguments["y_true"], each, tensors)]
        if len(seen) != 1:
            raise InputError(
                "the step returns several rows for each example, and to remove padding it must be "
                "known whose each is; pass batch_axis=0 if they come example by example, or "
                "batch_axis=1 if they are time-major"
            )
        layouts = seen
    axis, keep = layouts[0].axis, real[layouts[0].owners]
    moved = axis and arguments.get("class_axis") == 1
    return {
        name: _kept(value, axis + (moved and name == "y_score"), keep, name == "by")
        for name, value in arguments.items()
    }


def _layouts(arguments: dict[str, Any], size: int) -> Iterator[Layout]:
    true, examples = arguments["y_true"], np.arange(size)
    each, rest = divmod(len(true), size)
    if not rest:
        yield Layout(0, examples.repeat(each), 0)
    if arguments.get("flatten") and getattr(true, "shape", ())[1:2] == (size,):
        yield Layout(1, examples, 1)
    elif each > 1 and not rest:
        yield Layout(0, np.tile(examples, each), 1)


def _is_seen(true: Any, layout: Layout, tensors: list[torch.Tensor]) -> bool:
    """Whether each example's true labels would then be that example's in a tensor of the batch."""
    if not isinstance(true, torch.Tensor):
        return False
    size, order = int(layout.owners.max()) + 1, np.argsort(layout.owners, kind="stable")
    labels = true.cpu().movedim(layout.axis, 0)[order].reshape(size, -1)
    for tensor in tensors:
        for axis in (axis for axis, length in enumerate(tensor.shape[:2]) if length == size):
            given = tensor.cpu().movedim(axis, 0).reshape(size, -1)
            spare = given.shape[1] - labels.shape[1]
            starts = range(spare + 1) if spare <= _MOST_SHIFT else ()
            runs = [given[:, start : start + labels.shape[1]] for start in starts]
            runs = [given] if given.shape[1] == 1 else runs
            if any(((run == labels) | (labels < 0)).all() for run in runs):
                return True
    return False


def _kept(value: Any, axis: int, keep: Array, are_keys: bool = False) -> Any:
    if isinstance(value, Mapping):
        return {name: _kept(each, axis, keep) for name, each in value.items()}
    if are_keys and lists_columns(value):
        return tuple(_kept(each, axis, keep) for each in value)
    if not is_row(value):
        return value
    if not hasattr(value, "shape") and not axis:
        return list(compress(value, keep)) if len(value) == len(keep) else value
    value = value if hasattr(value, "shape") else np.array(value)
    # An axis of length 1 repeats, and any other length is for `update` to refuse.
    if value.shape[axis : axis + 1] != keep.shape:
        return value
    return value[:, keep] if axis == 1 else value[:, :, keep] if axis else value[keep]
