"""Removing repeated examples from the arguments of `update`, where each may have many rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch

from streameval.errors import InputError
from streameval.inputs.keys import lists_columns
from streameval.inputs.values import Array, is_row
from streameval.integrations._batches import is_plain_tensor, tensors_in

_MAX_TRIMMED_TOKENS = 2
"""How far true labels may be shifted or trimmed from those in the batch, and still be known."""


class ExampleLayout(NamedTuple):
    """One way in which the rows of a step's arguments may belong to the examples of its batch."""

    axis: int
    """The axis of `y_true` from which repeated examples are removed."""
    examples: Array
    """The example that each place along that axis belongs to."""
    batch_axis: int
    """Where the examples were before any flattening: 0, or 1 if time came first."""


def without_padding(
    arguments: dict[str, Any], is_real: Array, batch: Any, batch_axis: int | None
) -> dict[str, Any]:
    """Return the arguments of `update` with only the rows of the examples where `is_real`."""
    if not is_row(_rows_in(arguments)):
        raise InputError(
            "the step returns one value for a batch in which examples were repeated to even out "
            "the ranks, and they cannot be taken out of it; return a value for each row, as "
            'reduction="none" does'
        )
    layout = _find_layout(arguments, len(is_real), batch, batch_axis)
    keep = is_real[layout.examples]
    kept = {}
    for name, value in arguments.items():
        axis = layout.axis
        if name in ("y_score", "score_ids") and axis == 1 and arguments.get("class_axis") == 1:
            axis = 2  # The classes come between time and the examples.
        if name == "by" and lists_columns(value):
            kept[name] = tuple(_filtered(keys, axis, keep) for keys in value)
        else:
            kept[name] = _filtered(value, axis, keep)
    return kept


def _rows_in(arguments: dict[str, Any]) -> Any:
    """Return the argument whose shape is that of the rows: the true labels, or a mean's values."""
    return arguments["y_true"] if "y_true" in arguments else arguments["values"]


def _find_layout(
    arguments: dict[str, Any], batch_size: int, batch: Any, batch_axis: int | None
) -> ExampleLayout:
    """Return the only layout that fits the shapes, `batch_axis` and the batch, or else raise."""
    layouts = []
    for layout in _layouts_that_fit(arguments, batch_size):
        has_a_row_per_example = layout.axis == 0 and len(layout.examples) == batch_size
        if batch_axis in (None, layout.batch_axis) or has_a_row_per_example:
            layouts.append(layout)
    if not layouts:
        raise InputError(
            "to remove padding, the step must return the same number of rows for each example; to "
            "leave rows out, return a mask"
        )
    if batch_axis == 1 and layouts[-1].axis == 1:
        return layouts[-1]  # The first axis is time, although it may be as long as the batch.
    if len(layouts) > 1:
        tensors = list(tensors_in(batch))
        y_true = arguments.get("y_true")
        layouts = [layout for layout in layouts if _agrees_with_batch(y_true, layout, tensors)]
    if len(layouts) != 1:
        raise InputError(
            "the step returns several rows for each example, and padding cannot be removed "
            "without knowing which example each row belongs to; pass batch_axis=0 if they come "
            "example by example, or batch_axis=1 if they are time-major"
        )
    return layouts[0]


def _layouts_that_fit(arguments: dict[str, Any], batch_size: int) -> Iterator[ExampleLayout]:
    """Yield the layouts that the shape of `y_true` allows."""
    y_true = _rows_in(arguments)
    examples = np.arange(batch_size)
    rows_per_example, rows_over = divmod(len(y_true), batch_size)
    if not rows_over:
        yield ExampleLayout(axis=0, examples=examples.repeat(rows_per_example), batch_axis=0)
    has_any_shape = arguments.get("flatten") or "values" in arguments
    if has_any_shape and getattr(y_true, "shape", ())[1:2] == (batch_size,):
        yield ExampleLayout(axis=1, examples=examples, batch_axis=1)
    elif rows_per_example > 1 and not rows_over:
        yield ExampleLayout(axis=0, examples=np.tile(examples, rows_per_example), batch_axis=1)


def _agrees_with_batch(y_true: Any, layout: ExampleLayout, tensors: list[torch.Tensor]) -> bool:
    """Return whether a layout gives each example the labels that a tensor of the batch gives it."""
    if not isinstance(y_true, torch.Tensor):
        return False
    batch_size = int(layout.examples.max()) + 1
    by_example = np.argsort(layout.examples, kind="stable")
    labels = y_true.cpu().movedim(layout.axis, 0)[by_example].reshape(batch_size, -1)
    for tensor in tensors:
        for axis, length in enumerate(tensor.shape[:2]):
            if length != batch_size:
                continue
            batch_values = tensor.cpu().movedim(axis, 0).reshape(batch_size, -1)
            if _holds_labels(batch_values, labels):
                return True
    return False


def _holds_labels(batch_values: torch.Tensor, labels: torch.Tensor) -> bool:
    """Return whether a matrix with a row for each example holds its labels, perhaps shifted."""
    width = labels.shape[1]
    trimmed = batch_values.shape[1] - width
    if batch_values.shape[1] == 1:  # One label holds for all of an example's rows.
        candidates = [batch_values]
    elif trimmed <= _MAX_TRIMMED_TOKENS:
        candidates = [batch_values[:, start : start + width] for start in range(trimmed + 1)]
    else:
        return False
    is_ignored = labels < 0  # The step may have put -100 in place of some.
    return any(((candidate == labels) | is_ignored).all() for candidate in candidates)


def _filtered(value: Any, axis: int, keep: Array) -> Any:
    """Return an argument with only the places of an axis where `keep` is True."""
    if isinstance(value, Mapping):
        return {name: _filtered(column, axis, keep) for name, column in value.items()}
    if not is_row(value):
        return value
    if not hasattr(value, "shape"):
        if axis == 0:
            return list(compress(value, keep)) if len(value) == len(keep) else value
        value = np.array(value)
    # An axis of length 1 repeats, and any other length is for `update` to refuse.
    if value.shape[axis : axis + 1] != keep.shape:
        return value
    if is_plain_tensor(value) and keep.any():
        return _joined_runs(value, axis, keep)
    if axis == 0:
        return value[keep]
    return value[:, keep] if axis == 1 else value[:, :, keep]


def _joined_runs(tensor: torch.Tensor, axis: int, keep: Array) -> torch.Tensor:
    """Return the kept places of a tensor's axis. Indexing by the mask would wait for a GPU."""
    edges = np.flatnonzero(np.diff(keep, prepend=False, append=False))
    runs = edges.reshape(-1, 2).tolist()
    detached = tensor.detach()
    return torch.cat([detached.narrow(axis, start, stop - start) for start, stop in runs], axis)
