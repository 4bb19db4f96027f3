"""Large batches with options, each up to its whole answer."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torcheval.metrics as torcheval

import streameval as se
from bench.harness import (
    Entry,
    Race,
    group_values,
    keys,
    labels,
    logits,
    race_table,
    scored,
    weights,
)
from bench.peers import bincount, fed, polars_peers, roc_auc_peers, tensors, unchecked_matrix

ROWS = 10_000_000
GROUPS = 10_000


def pixels() -> Race:
    true, scores = logits(4 * 512 * 512, 19)
    true = true.reshape(4, 512, 512)
    scores = np.ascontiguousarray(np.moveaxis(scores.reshape(4, 512, 512, 19), -1, 1))

    def ours() -> np.ndarray:
        acc = se.Multiclass(19).update(true, y_score=scores, flatten=True, class_axis=1)
        return acc.confusion_matrix()

    native = [tensors(true, scores)]
    return Race(ours, {"torchmetrics": lambda: fed(unchecked_matrix(19), native).compute()})


def log_loss(words: int = 50_257) -> Race:
    true, scores = logits(4 * 256, words)
    true, scores = true.reshape(4, 256), scores.reshape(4, 256, words)

    def ours() -> float:
        acc = se.Multiclass(words, scores="logit", calibration=True)
        return acc.update(true, y_score=scores, flatten=True).log_loss()

    native = [tensors(true, scores)]
    return Race(
        ours,
        {"torcheval": lambda: fed(torcheval.Perplexity(), native).compute().log()},
        tolerance=1e-5,  # torcheval works in float32.
    )


def weighted_labels() -> Race:
    (true, predicted), weight = labels(ROWS, 10), weights(ROWS)
    return Race(
        lambda: se.Multiclass(10).update(true, predicted, sample_weight=weight).confusion_matrix(),
        {"`np.bincount`": lambda: bincount(true, predicted, 10, weight)},
    )


def roc_auc() -> Race:
    true, scores = scored(ROWS)
    return Race(
        lambda: se.Binary().update(true, y_score=scores).roc_auc(), roc_auc_peers(true, scores)
    )


def weighted_roc_auc() -> Race:
    (true, scores), weight = scored(ROWS), weights(ROWS)

    def ours() -> float:
        acc = se.Binary(calibration=False)
        return acc.update(true, y_score=scores, sample_weight=weight).roc_auc()

    return Race(ours, roc_auc_peers(true, scores, weight))


def accuracy_by_group() -> Race:
    (true, predicted), by = labels(ROWS, 10), keys(ROWS, GROUPS)

    def ours() -> list[float]:
        grouped = se.Grouped(se.Multiclass(10)).update(true, predicted, by=by)
        return group_values(grouped, "accuracy")

    frame = pl.LazyFrame({"g": by, "t": true, "p": predicted})
    right = frame.select("g", right=pl.col("t") == pl.col("p"))
    return Race(ours, polars_peers(right.group_by("g").mean().sort("g")))


def roc_auc_by_group(rows: int = 1_000_000) -> Race:
    (true, scores), by = scored(rows), keys(rows, GROUPS)

    def ours() -> list[float]:
        return group_values(se.Grouped(se.Binary()).update(true, y_score=scores, by=by), "roc_auc")

    # Mann and Whitney's U, from the positives' ranks within their group.
    frame = pl.LazyFrame({"g": by, "t": true, "s": scores})
    sums = frame.group_by("g").agg(
        ranks=(pl.col("s").rank() * pl.col("t")).sum(), positives=pl.col("t").sum(), rows=pl.len()
    )
    positives = pl.col("positives")
    u = pl.col("ranks") - positives * (positives + 1) / 2
    areas = sums.select("g", area=u / (positives * (pl.col("rows") - positives)))
    return Race(ours, polars_peers(areas.sort("g")))


ENTRIES: list[Entry] = [
    ("Pixels, 4 x 19 x 512 x 512, `class_axis=1`", 10, pixels),
    ("Log loss of 4 x 256 x 50,257 logits", 2, log_loss),
    ("10M weighted labels", 2.5, weighted_labels),
    ("ROC AUC of 10M scores, default Binary", 8, roc_auc),
    ("ROC AUC of 10M weighted scores, `calibration=False`", 6, weighted_roc_auc),
    ("Accuracy of each of 10,000 groups, 10M rows", 1.5, accuracy_by_group),
    ("ROC AUC of each of 10,000 groups, 1M rows", 1.5, roc_auc_by_group),
]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES, baselines=False)
