"""Removing repeated examples from the arguments of `update`, where each may have many rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch

from streameval.errors import InputError
from streameval.inputs.keys import lists_columns
from streameval.inputs.values import Array, is_row
from streameval.integrations._batches import is_plain_tensor, tensors_in
from streameval.integrations._filtered_rows import (
    MAX_TRIMMED_TOKENS,
    by_example,
    filters_to,
    has_row_count,
)

_UNEVEN_ROWS = (
    "to remove padding, the step must return the same number of rows for each example, and it "
    "seems to have left some out; return the unfiltered values with mask="
)


class ExampleLayout(NamedTuple):
    """One way in which the rows of a step's arguments may belong to the examples of its batch."""

    axis: int
    """The axis of `y_true` from which repeated examples are removed."""
    examples: Array
    """The example that each place along that axis belongs to."""
    batch_axis: int
    """Where the examples were before any flattening: 0, or 1 if time came first."""


Head = tuple[dict[str, Any], ExampleLayout]
"""A classifier's arguments, and their layout."""


def members_without_padding(
    by_member: dict[str, dict[str, Any]], is_real: Array, batch: Any, batch_axis: int | None
) -> dict[str, dict[str, Any]]:
    """Return each member's arguments without padding. A mean may use a classifier's layout."""
    heads = {
        name: (arguments, _find_layout(arguments, len(is_real), batch, batch_axis))
        for name, arguments in by_member.items()
        if "y_true" in arguments
    }
    kept = {}
    for name, arguments in by_member.items():
        if name in heads:
            kept[name] = _real_rows(*heads[name], is_real)
        else:
            kept[name] = without_padding(arguments, is_real, batch, batch_axis, [*heads.values()])
    return kept


def without_padding(
    arguments: dict[str, Any],
    is_real: Array,
    batch: Any,
    batch_axis: int | None,
    heads: Sequence[Head] = (),
) -> dict[str, Any]:
    """Return the arguments of `update` with only the rows of the examples where `is_real`."""
    layout = _find_layout(arguments, len(is_real), batch, batch_axis, heads)
    return _real_rows(arguments, layout, is_real)


def _real_rows(arguments: dict[str, Any], layout: ExampleLayout, is_real: Array) -> dict[str, Any]:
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
    arguments: dict[str, Any],
    batch_size: int,
    batch: Any,
    batch_axis: int | None,
    heads: Sequence[Head] = (),
) -> ExampleLayout:
    """Return the only layout that fits the shapes, `batch_axis` and the batch, or else raise."""
    if not is_row(_rows_in(arguments)):
        raise InputError(
            "the step returns one value for a batch in which examples were repeated to even out "
            "the ranks, and they cannot be taken out of it; return a value for each row, as "
            'reduction="none" does'
        )
    shared = _layout_of_heads(_shape_of(_rows_in(arguments)), heads)
    # Rows that are only as many as the examples may have been filtered to that number by chance.
    if shared is not None and (shared.axis == 1 or len(shared.examples) > batch_size):
        return shared
    tensors = list(filter(is_plain_tensor, tensors_in(batch)))
    layouts = []
    for layout in _layouts_that_fit(arguments, batch_size):
        has_a_row_per_example = layout.axis == 0 and len(layout.examples) == batch_size
        if batch_axis in (None, layout.batch_axis) or has_a_row_per_example:
            layouts.append(layout)
    if not layouts or _may_be_filtered(arguments, batch_size, tensors):
        raise InputError(_UNEVEN_ROWS)
    if shared is not None:
        return shared
    if batch_axis == 1 and layouts[-1].axis == 1:
        return layouts[-1]  # The first axis is time, although it may be as long as the batch.
    if len(layouts) > 1:
        y_true = arguments.get("y_true")
        layouts = [layout for layout in layouts if _agrees_with_batch(y_true, layout, tensors)]
    if len(layouts) != 1:
        raise InputError(
            "the step returns several rows for each example, and padding cannot be removed "
            "without knowing which example each row belongs to; pass batch_axis=0 if they come "
            "example by example, or batch_axis=1 if they are time-major"
        )
    return layouts[0]


def _shape_of(rows: Any) -> tuple[int, ...]:
    return tuple(rows.shape) if hasattr(rows, "shape") else (len(rows),)


def _layout_of_heads(shape: tuple[int, ...], heads: Sequence[Head]) -> ExampleLayout | None:
    """Return the layout of the classifiers that have as many rows as a mean, if they agree."""
    layouts = []
    for arguments, layout in heads:
        labels_shape = _shape_of(arguments["y_true"])
        if shape == labels_shape or (layout.axis == 0 and shape == labels_shape[:1]):
            layouts.append(layout)
        elif shape == (math.prod(labels_shape),):
            examples = np.indices(labels_shape, sparse=True)[layout.axis]
            flat = np.broadcast_to(layout.examples[examples], labels_shape).ravel()
            layouts.append(layout._replace(axis=0, examples=flat))
    for layout in layouts[1:]:
        if layout.axis != layouts[0].axis or not np.array_equal(
            layout.examples, layouts[0].examples
        ):
            return None
    return layouts[0] if layouts else None


def _may_be_filtered(
    arguments: dict[str, Any], batch_size: int, tensors: list[torch.Tensor]
) -> bool:
    """Return whether flat rows may be only some of the batch's, although they divide evenly."""
    if arguments.get("mask") is not None:
        return False  # The step leaves rows out with that.
    rows, *other_axes = _shape_of(_rows_in(arguments))
    has_any_shape = arguments.get("flatten") or "values" in arguments
    if has_any_shape and other_axes and batch_size in (rows, other_axes[0]):
        return False  # The examples still have an axis of their own.
    y_true = arguments.get("y_true")
    # True labels are often shifted by a token. Values of such a length could as well be filtered.
    trimmed = 0 if y_true is None else MAX_TRIMMED_TOKENS
    of_examples = list(by_example(tensors, batch_size))
    fits = rows == batch_size or any(has_row_count(each, rows, trimmed) for each in of_examples)
    if fits and not any(filters_to(each, rows) for each in of_examples):
        return False
    layouts = _layouts_that_fit(arguments, batch_size)
    return not any(_agrees_with_batch(y_true, layout, tensors) for layout in layouts)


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
    order = np.argsort(layout.examples, kind="stable")
    labels = y_true.cpu().movedim(layout.axis, 0)[order].reshape(batch_size, -1)
    return any(
        _holds_labels(tensor.cpu().reshape(batch_size, -1), labels)
        for tensor in by_example(tensors, batch_size)
    )


def _holds_labels(batch_values: torch.Tensor, labels: torch.Tensor) -> bool:
    """Return whether a matrix with a row for each example holds its labels, perhaps shifted."""
    width = labels.shape[1]
    trimmed = batch_values.shape[1] - width
    if batch_values.shape[1] == 1:  # One label holds for all of an example's rows.
        candidates = [batch_values]
    elif trimmed <= MAX_TRIMMED_TOKENS:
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
