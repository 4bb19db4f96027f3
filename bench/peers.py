"""The peers that several sections race against, and the loops that feed both sides."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import rapidstats
import torch
import torcheval.metrics as torcheval
import torchmetrics.classification as torchmetrics

from bench.harness import Job

Batch = Sequence[Any]
Feed = Callable[[Any, Iterable[Batch]], Any]

unchecked_matrix = partial(torchmetrics.MulticlassConfusionMatrix, validate_args=False)


def fed(metric: Any, batches: Iterable[Batch]) -> Any:
    for batch in batches:
        metric.update(*batch)
    return metric


def fed_scores(acc: Any, batches: Iterable[Batch]) -> Any:
    for true, scores in batches:
        acc.update(true, y_score=scores)
    return acc


def tensors(true: Any, predicted: Any, *others: Any) -> Batch:
    """In the order that torchmetrics and torcheval take, with the truth second."""
    return tuple(map(torch.as_tensor, (predicted, true, *others)))


def matrix_peers(batches: Sequence[Batch], classes: int, feed: Feed = fed) -> dict[str, Job]:
    return {
        "torchmetrics": lambda: feed(unchecked_matrix(classes), batches).compute(),
        "torcheval": lambda: feed(torcheval.MulticlassConfusionMatrix(classes), batches).compute(),
    }


def roc_auc_peers(true: np.ndarray, *scores_and_weights: np.ndarray) -> dict[str, Job]:
    columns = pl.Series(true).cast(pl.Boolean), *map(pl.Series, scores_and_weights)
    return {"rapidstats": lambda: rapidstats.metrics.roc_auc(*columns)}


def numpy_roc_auc(true: np.ndarray, scores: np.ndarray) -> float:
    """The fastest exact way in plain NumPy: sort each class, and search one for the other."""
    is_positive = true.astype(bool, copy=False)
    negatives = np.sort(scores[~is_positive])
    positives = np.sort(scores[is_positive])
    below = np.searchsorted(negatives, positives, "left").sum()
    at_or_below = np.searchsorted(negatives, positives, "right").sum()
    return (below + at_or_below) / (2 * len(negatives) * len(positives))


def polars_peers(query: pl.LazyFrame) -> dict[str, Job]:
    """The query's last column, from each engine, since either may be the faster."""
    return {
        "Polars": lambda: query.collect(engine="in-memory")[:, -1],
        "Polars, streaming": lambda: query.collect(engine="streaming")[:, -1],
    }


def bincount(
    true: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    return np.bincount(true * classes + predicted, weights, classes**2).reshape(classes, -1)
