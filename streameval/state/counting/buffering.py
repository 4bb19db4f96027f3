"""How long rows with scores wait in a buffer: while they are smaller than their tables may be."""

from __future__ import annotations

from math import prod

import numpy as np

from streameval.inputs.batch import Batch
from streameval.state.counting.slots import Slots
from streameval.state.counting.task import Task
from streameval.state.tables import buffer as buffers
from streameval.state.tables.buffer import Form, Layout

MAX_BUFFER_BYTES = 1 << 26
"""The most that a buffer holds, however many sketches its rows would be spread over."""

_WIDEST_SCORE_BYTES = 8

_OUTCOME_BYTES = 40
"""A label's entry in the table of outcomes is a key and four sums."""


def layout_of(task: Task, form: Form) -> Layout:
    """Return the arrays that a buffer has for a task's rows of one form."""
    layout = task.layout(form)
    return layout | {"weights": (np.float64, ())} if form.weighted else layout


def sorts_scores(task: Task) -> bool:
    """Return whether counting a task's rows means sorting their scores."""
    return any(tally.needs_scores and tally.merges_slowly for tally in task.tallies.values())


def bytes_worth_buffering(task: Task, slots: Slots | None, width: int) -> int:
    """Return the size up to which rows of `width` scores are smaller than their tables may be."""
    slot_count = 1
    if slots:
        # Until some keys are known, there may be any number of them.
        slot_count = slots.size or MAX_BUFFER_BYTES
    largest = max([tally.bytes_when_full(slot_count, width) for tally in task.tallies.values()])
    return min(largest, MAX_BUFFER_BYTES)


def bytes_of_outcomes(labels: int) -> int:
    """Return the size up to which buffered items are smaller than their table may be."""
    return min(labels * _OUTCOME_BYTES, MAX_BUFFER_BYTES)


def is_worth_buffering(task: Task, slots: Slots | None, batch: Batch) -> bool:
    """Return whether a large batch takes less memory in a buffer than it might in tables."""
    scores = batch.columns.get("y_score")
    if scores is None:
        return False
    score_bytes = scores.itemsize if isinstance(scores, np.ndarray) else _WIDEST_SCORE_BYTES
    form = Form(
        weighted="sample_weight" in batch.columns,
        score_bytes=max(score_bytes, buffers.MIN_SCORE_BYTES),
        width=prod(scores.shape) // batch.rows,
    )
    batch_bytes = batch.rows * buffers.row_bytes(task.ids, layout_of(task, form))
    return batch_bytes <= bytes_worth_buffering(task, slots, form.width)
