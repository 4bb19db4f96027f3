"""Curves from scores."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import rapidstats
import torch
import torcheval.metrics as torcheval

import streameval as se
from bench.harness import Entry, Race, race_table


def scored(rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, rows)
    return true, (1 / (1 + np.exp(0.5 - true - rng.standard_normal(rows)))).astype(np.float32)


def roc_auc() -> Race:
    true, scores = scored(10_000_000)
    columns = pl.Series(true).cast(pl.Boolean), pl.Series(scores)

    def numpy() -> float:
        negatives, positives = (np.sort(scores[true == side]) for side in (0, 1))
        below = [np.searchsorted(negatives, positives, side).mean() for side in ("left", "right")]
        return np.mean(below) / len(negatives)

    return Race(
        lambda: se.Binary(calibration=False).update(true, y_score=scores).roc_auc(),
        {"rapidstats": lambda: rapidstats.metrics.roc_auc(*columns)},
        numpy,
        [true, scores],
    )


def small_updates(calls: int = 4_000) -> Race:
    """Every batch has new scores, so the sketch keeps merging. Both give the recall at 0.5."""
    batches = list(
        zip(*(column.reshape(calls, 256) for column in scored(256 * calls)), strict=True)
    )
    tensors = [(torch.from_numpy(scores), torch.from_numpy(true)) for true, scores in batches]

    def ours() -> float:
        acc = se.Binary()
        for true, scores in batches:
            acc.update(true, y_score=scores)
        return acc.recall()

    def peer() -> float:
        metric = torcheval.BinaryBinnedPrecisionRecallCurve(threshold=101)
        for batch in tensors:
            metric.update(*batch)
        return metric.compute()[1][50]

    return Race(ours, {"torcheval, 101 bins": peer}, calls=calls, tolerance=1e-5)


ENTRIES: list[Entry] = [
    ("ROC AUC of 10M float32 scores, `calibration=False`", 10, roc_auc),
    ("One update of 256 scores, default Binary", 3, small_updates),
]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES)
