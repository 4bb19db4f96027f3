"""Counting multilabel rows into per-label tallies and row overlaps."""

from __future__ import annotations

import numpy as np

from streameval import kernels
from streameval.counts.pieces import OVERLAPS, TALLIES, Piece
from streameval.counts.table import Table, slots_of
from streameval.inputs.batch import Axis
from streameval.inputs.blocks import Array
from streameval.inputs.device import DeviceScores
from streameval.inputs.multilabel import IGNORED, Sets
from streameval.inputs.scores import Scores, limits_of, thresholds_for


def count_predictions(
    truth: Array | Sets, predicted: Array | Sets, width: int, by: list[Axis], weights: Array | None
) -> dict[Piece, Table]:
    if isinstance(truth, Sets) and isinstance(predicted, Sets):
        return _count_sets(truth, predicted, width, by, weights)
    # A prediction of the ignored value is no prediction.
    predictions = indicators(predicted, width) & np.uint8(1)
    limits = np.array([1] * width + [0, 1], np.uint8)
    return _count_dense(indicators(truth, width), predictions, limits, by, weights)[0]


def count_scores(
    truth: Array, scores: Scores, thresholds: Array, by: list[Axis], weights: Array | None
) -> dict[Piece, Table]:
    if isinstance(scores, DeviceScores):
        predicted = scores.where(truth != IGNORED).reach(thresholds).view(np.uint8)
        return count_predictions(truth, predicted, truth.shape[1], by, weights)
    values = scores.unchecked
    limits = np.empty(truth.shape[1] + 2, values.dtype)
    limits[:-2], limits[-2:] = thresholds_for(thresholds, values.dtype), limits_of(scores.scale)
    tables, valid = _count_dense(truth, values, limits, by, weights)
    if not valid:
        scores.where(truth != IGNORED).check()
    return tables


def indicators(rows: Array | Sets, width: int) -> Array:
    return rows.as_indicators(width) if isinstance(rows, Sets) else rows


def _count_dense(
    truth: Array, scores: Array, limits: Array, by: list[Axis], weights: Array | None
) -> tuple[dict[Piece, Table], bool]:
    rows, width = truth.shape
    groups, slots = slots_of(by, rows)
    each = np.ones(rows, np.int32) if weights is None else weights
    lanes = kernels.jit.lanes_for(width)
    tallies = np.zeros((len(groups), 4, width + -width % len(lanes)), each.dtype)
    sizes = np.empty((3, rows), np.int32)
    valid = kernels.multilabel.count_dense(
        truth, scores, lanes, limits, slots, each, tallies, sizes
    )
    tallies = tallies[..., :width]
    labels = np.tile(np.arange(width), len(groups))
    keys = np.column_stack([np.repeat(groups, width, axis=0), labels])
    return _tables(keys, tallies.transpose(0, 2, 1).reshape(-1, 4), sizes, by, weights), valid


def _count_sets(
    truth: Sets, predicted: Sets, width: int, by: list[Axis], weights: Array | None
) -> dict[Piece, Table]:
    keys, true, predictions = _label_slots(truth, predicted, width, by)
    each = np.ones(len(truth), np.int32) if weights is None else weights
    tallies = np.zeros((len(keys), 4), each.dtype)
    sizes = np.empty((3, len(truth)), np.int32)
    kernels.multilabel.count_sets(
        truth.offsets, true, truth.ignored, predicted.offsets, predictions, each, tallies, sizes
    )
    return _tables(keys, tallies, sizes, by, weights)


def _label_slots(
    truth: Sets, predicted: Sets, width: int, by: list[Axis]
) -> tuple[Array, Array, Array]:
    """A key for each group and label in use, and each item's place among those keys."""
    sides, items = (truth, predicted), len(truth.ids) + len(predicted.ids)
    if not by and width <= items:
        true, predictions = (side.ids.astype(np.int32, copy=False) for side in sides)
        return np.arange(width)[:, None], true, predictions
    axes = [Axis(np.concatenate([side.per_item(ids) for side in sides]), span) for ids, span in by]
    labels = np.concatenate([side.ids for side in sides], dtype=np.int64)
    keys, slots = slots_of([*axes, Axis(labels, range(width))], items)
    return keys, slots[: len(truth.ids)], slots[len(truth.ids) :]


def _tables(
    keys: Array, tallies: Array, sizes: Array, by: list[Axis], weights: Array | None
) -> dict[Piece, Table]:
    return {
        TALLIES: Table(keys, tallies.astype(np.int64) if weights is None else tallies),
        OVERLAPS: Table.count([*by, *map(Axis.of, sizes)], weights),
    }
