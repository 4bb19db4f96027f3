"""Counting rows that are in memory."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import rapidstats
import torch
import torchmetrics.classification as torchmetrics
from scipy import sparse
from sklearn import metrics as sklearn

import streameval as se
from bench.harness import Entry, Race, labels, race_table
from bench.peers import bincount, fed, matrix_peers, tensors


def small_updates(convert: Any, calls: int = 5_000) -> Race:
    true, predicted = labels(256, 10)
    batch = convert(true), convert(predicted)
    batches = [batch] * calls

    def numpy() -> np.ndarray:
        return sum(bincount(np.asarray(batch[0]), np.asarray(batch[1]), 10) for _ in range(calls))

    return Race(
        lambda: fed(se.Multiclass(10), batches).confusion_matrix(),
        matrix_peers([tensors(true, predicted)] * calls, 10),
        numpy,
        calls=calls,
    )


def many_labels(classes: int) -> Race:
    true, predicted = labels(20_000_000, classes)
    peers = matrix_peers([tensors(true, predicted)], classes)
    if classes == 2:
        columns = pl.Series(true).cast(pl.Boolean), pl.Series(predicted).cast(pl.Boolean)

        def rapid() -> list[list[float]]:
            counts = rapidstats.metrics.confusion_matrix(*columns)
            return [[counts.tn, counts.fp], [counts.fn, counts.tp]]

        peers["rapidstats"] = rapid
    make = se.Binary if classes == 2 else partial(se.Multiclass, classes)
    return Race(
        lambda: make().update(true, predicted).confusion_matrix(),
        peers,
        lambda: bincount(true, predicted, classes),
        [true, predicted],
    )


def argmax(rows: int, classes: int) -> Race:
    true, predicted = labels(rows, classes)
    scores = np.random.default_rng(0).random((rows, classes), np.float32)
    scores[np.arange(rows), predicted] += 1
    return Race(
        lambda: se.Multiclass(classes).update(true, y_score=scores).confusion_matrix(),
        matrix_peers([tensors(true, scores)], classes),
        lambda: bincount(true, scores.argmax(axis=1), classes),
        [true, scores],
    )


def dense_multilabel() -> Race:
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, (500_000, 100), np.uint8)
    right = rng.random(true.shape, np.float32) < 0.8
    scores = ((true == right) + rng.random(true.shape, np.float32) * 0.98 + 0.01) / np.float32(2)

    def peer() -> Any:
        metric = torchmetrics.MultilabelConfusionMatrix(100, validate_args=False)
        metric.update(torch.from_numpy(scores), torch.from_numpy(true))
        return metric.compute()

    def numpy() -> np.ndarray:
        predicted = (scores >= 0.5).view(np.uint8)
        tp, t, p = (
            cells.sum(axis=0, dtype=np.int32) for cells in (true & predicted, true, predicted)
        )
        return np.stack([len(true) - t - p + tp, p - tp, t - tp, tp], axis=1).reshape(-1, 2, 2)

    return Race(
        lambda: se.Multilabel(100).update(true, y_score=scores).confusion_matrix(),
        {"torchmetrics": peer},
        numpy,
        [true, scores],
    )


def sparse_multilabel(rows: int = 1_000_000, width: int = 100_000) -> Race:
    def matrix(ids: np.ndarray) -> sparse.csr_matrix:
        offsets = np.arange(0, len(ids) + 1, 5)
        made = sparse.csr_matrix((np.ones(len(ids), np.int8), ids, offsets), (rows, width))
        made.sum_duplicates()
        return made.sign()

    true, predicted = map(matrix, labels(5 * rows, width))

    def numpy() -> np.ndarray:
        sides = true.multiply(predicted), true, predicted
        tp, t, p = (np.bincount(side.indices, minlength=width) for side in sides)
        return np.stack([rows - t - p + tp, p - tp, t - tp, tp], axis=1).reshape(-1, 2, 2)

    return Race(
        lambda: se.Multilabel(width).update(true, predicted).confusion_matrix(),
        {"scikit-learn": lambda: sklearn.multilabel_confusion_matrix(true, predicted)},
        numpy,
        [true.indices, predicted.indices, true.indptr, predicted.indptr, true.data, predicted.data],
    )


def text_labels(rows: int = 2_000_000) -> list[list[str]]:
    names = np.array([f"class_{i:02}" for i in range(50)], object)
    return [names[ids].tolist() for ids in labels(rows, 50)]


def matrix_of(pairs: pl.DataFrame) -> np.ndarray:
    """From rows of (true, predicted, count) in which every pair occurs."""
    return pairs.sort(pairs.columns[:-1])[:, -1].to_numpy().reshape(50, 50)


def text_lists() -> Race:
    true, predicted = text_labels()

    def numpy() -> np.ndarray:
        ids = np.unique(true + predicted, return_inverse=True)[1]
        return bincount(ids[: len(true)], ids[len(true) :], 50)

    return Race(
        lambda: se.Multiclass().update(true, predicted).confusion_matrix(),
        {"scikit-learn": lambda: sklearn.confusion_matrix(true, predicted)},
        numpy,
    )


def text_arrow() -> Race:
    true, predicted = text_labels()
    columns, frame = (
        (pa.array(true), pa.array(predicted)),
        pl.DataFrame({"t": true, "p": predicted}),
    )
    return Race(
        lambda: se.Multiclass().update(*columns).confusion_matrix(),
        {"Polars": lambda: matrix_of(frame.group_by("t", "p").len())},
    )


ENTRIES: list[Entry] = [
    ("One update of 256 labels, 10 classes, NumPy", 12, partial(small_updates, np.asarray)),
    (
        "One update of 256 labels, 10 classes, CPU tensors",
        6,
        partial(small_updates, torch.from_numpy),
    ),
    ("20M labels, 2 classes", 6, partial(many_labels, 2)),
    ("20M labels, 10 classes", 10, partial(many_labels, 10)),
    ("20M labels, 1,000 classes", 5, partial(many_labels, 1000)),
    ("Arg-max and count, 50,000 x 1,000 float32", 4, partial(argmax, 50_000, 1000)),
    ("Arg-max and count, 4M x 10 float32", 6, partial(argmax, 4_000_000, 10)),
    ("Multilabel, 500,000 x 100 float32 against uint8", 40, dense_multilabel),
    ("Multilabel CSR, 1M rows, 100,000 labels, 5 a row", 2, sparse_multilabel),
    ("2M text labels, 50 classes, Python lists", 8, text_lists),
    ("2M text labels, 50 classes, Arrow strings", 1.3, text_arrow),
]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES)
