"""The small calls of training loops and services. Times are those of one update."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd
import torch
import torcheval.metrics as torcheval
import torchmetrics.classification as torchmetrics
from river import metrics as river
from scipy.special import softmax
from torcheval.metrics.functional import multiclass_f1_score

import streameval as se
from bench.harness import (
    Entry,
    Prepared,
    Race,
    group_values,
    keys,
    labels,
    logits,
    race_table,
    scored,
    weights,
)
from bench.peers import Batch, Feed, fed, fed_scores, matrix_peers, tensors, unchecked_matrix

ROWS = 256
POOL = 64 * ROWS
# A batch of 1,000 logits a row takes a megabyte, so a large pool would time the memory bus.
WIDE_POOL = 8 * ROWS
# Enough that rows waiting in a buffer are counted in the course of a job.
CALLS = 2_000
SINGLE_ROWS = 20_000
NAMES = np.array([f"class_{i}" for i in range(10)], object)

# pandas lends read-only arrays. The peers only read them, and so are spared a copy.
warnings.filterwarnings("ignore", "The given NumPy array is not writable")


def rotating(
    *columns: Any, convert: Callable[[Any], Any] = np.asarray, rows: int = ROWS, calls: int = CALLS
) -> list[Batch]:
    """Cuts the columns into a pool of batches, and goes round it."""
    pool = [
        tuple(convert(column[start : start + rows]) for column in columns)
        for start in range(0, len(columns[0]), rows)
    ]
    return list(islice(cycle(pool), calls))


def both_sides(*columns: Any, **options: Any) -> tuple[list[Batch], list[Batch]]:
    """The same batches as arrays, and as the tensor peers take them."""
    native = rotating(*tensors(*columns), convert=torch.as_tensor, **options)
    return rotating(*columns, **options), native


def masked() -> Race:
    batches, native = both_sides(*labels(POOL, 10), weights(POOL) < 0.8)

    def ours() -> np.ndarray:
        acc = se.Multiclass(10)
        for true, predicted, mask in batches:
            acc.update(true, predicted, mask=mask)
        return acc.confusion_matrix()

    def fed_kept(metric: Any, batches: Iterable[Batch]) -> Any:
        for predicted, true, mask in batches:
            metric.update(predicted.masked_select(mask), true.masked_select(mask))
        return metric

    return Race(ours, matrix_peers(native, 10, fed_kept), calls=CALLS)


def weighted() -> Race:
    batches = rotating(*labels(POOL, 10), weights(POOL))

    def ours() -> np.ndarray:
        acc = se.Multiclass(10)
        for true, predicted, weight in batches:
            acc.update(true, predicted, sample_weight=weight)
        return acc.confusion_matrix()

    def peer() -> np.ndarray:
        cells = np.zeros(100)
        for true, predicted, weight in batches:
            cells += np.bincount(true * 10 + predicted, weight, 100)
        return cells.reshape(10, 10)

    return Race(ours, {"`np.bincount`": peer}, calls=CALLS)


def by_group() -> Race:
    batches = rotating(*labels(POOL, 10), keys(POOL, 8))

    def ours() -> list[float]:
        grouped = se.Grouped(se.Multiclass(10))
        for true, predicted, by in batches:
            grouped.update(true, predicted, by=by)
        return group_values(grouped, "accuracy")

    def peer() -> np.ndarray:
        cells = np.zeros(800, np.int64)
        for true, predicted, by in batches:
            cells += np.bincount(by * 100 + true * 10 + predicted, minlength=800)
        matrices = cells.reshape(8, 10, 10)
        return matrices.trace(axis1=1, axis2=2) / matrices.sum(axis=(1, 2))

    return Race(ours, {"`np.bincount`": peer}, calls=CALLS)


def converted(container: Callable[[np.ndarray], Any], to_array: Callable[[Any], Any]) -> Race:
    """The peers convert by way of NumPy, which is quicker than `torch.tensor`."""
    batches = rotating(*labels(POOL, 10), convert=container)

    def fed_converted(metric: Any, batches: Iterable[Batch]) -> Any:
        for true, predicted in batches:
            metric.update(torch.from_numpy(to_array(predicted)), torch.from_numpy(to_array(true)))
        return metric

    return Race(
        lambda: fed(se.Multiclass(10), batches).confusion_matrix(),
        matrix_peers(batches, 10, fed_converted),
        calls=CALLS,
    )


def text_lists() -> Race:
    batches = rotating(*labels(POOL, 10), convert=lambda ids: NAMES[ids].tolist())

    def peer() -> list[list[int]]:
        pairs: Counter[tuple[str, str]] = Counter()
        for true, predicted in batches:
            pairs.update(zip(true, predicted))  # noqa: B905
        return [[pairs[true, predicted] for predicted in NAMES] for true in NAMES]

    return Race(
        lambda: fed(se.Multiclass(), batches).confusion_matrix(), {"`Counter`": peer}, calls=CALLS
    )


def categoricals(rows: int = 96) -> Race:
    """Slices of two columns of text categories. The peer gets ids, already in tensors."""
    true, predicted = labels(64 * rows, 10)
    columns = (pd.Series(NAMES[ids], dtype="category") for ids in (true, predicted))
    batches = rotating(*columns, convert=lambda series: series, rows=rows)
    _, native = both_sides(true, predicted, rows=rows)
    return Race(
        lambda: fed(se.Multiclass(), batches).confusion_matrix(),
        {"torchmetrics, on ids": lambda: fed(unchecked_matrix(10), native).compute()},
        calls=CALLS,
    )


def one_text_row() -> Race:
    rows = list(zip(*(NAMES[ids] for ids in labels(SINGLE_ROWS, 10)), strict=True))
    return Race(
        lambda: fed(se.Multiclass(), rows).f1("macro"),
        {"river": lambda: fed(river.MacroF1(), rows).get()},
        calls=SINGLE_ROWS,
    )


def one_scored_row() -> Race:
    rows = list(zip(*(column.tolist() for column in scored(SINGLE_ROWS)), strict=True))
    return Race(
        lambda: fed_scores(se.Binary(), rows).roc_auc(),
        {"river, 10 thresholds": lambda: fed(river.ROCAUC(), rows).get()},
        calls=SINGLE_ROWS,
        tolerance=1e-2,  # river bins the scores.
    )


def bfloat16() -> Race:
    scores, true = tensors(*logits(POOL, 10))
    batches = rotating(true, scores.bfloat16(), convert=torch.as_tensor)
    return Race(
        lambda: fed_scores(se.Multiclass(10), batches).confusion_matrix(),
        matrix_peers([batch[::-1] for batch in batches], 10),
        calls=CALLS,
    )


def top_5(calls: int = 1_000) -> Race:
    batches, native = both_sides(*logits(WIDE_POOL, 1000), calls=calls)
    return Race(
        lambda: fed_scores(se.Multiclass(1000, top_k=5), batches).top_k_accuracy(5),
        {"torcheval": lambda: fed(torcheval.MulticlassAccuracy(k=5), native).compute()},
        calls=calls,
    )


def curves(calls: int = 1_000) -> Race:
    true, scores = logits(calls * ROWS, 10)
    batches, native = both_sides(true, softmax(scores, axis=1), calls=calls)
    peer = partial(torchmetrics.MulticlassAUROC, 10, thresholds=100, validate_args=False)
    return Race(
        lambda: fed_scores(se.Multiclass(10, curves=True), batches).roc_auc("macro"),
        {"torchmetrics, 100 thresholds": lambda: fed(peer(), native).compute()},
        calls=calls,
        tolerance=1e-4,  # torchmetrics bins the scores.
    )


def calibration() -> Race:
    batches, native = both_sides(*logits(POOL, 10))
    ours = partial(se.Multiclass, 10, scores="logit", calibration=True)
    peer = partial(torchmetrics.MulticlassCalibrationError, 10, n_bins=15, validate_args=False)
    return Race(
        lambda: fed_scores(ours(), batches).ece(15),
        {"torchmetrics": lambda: fed(peer(), native).compute()},
        calls=CALLS,
        tolerance=1e-4,  # torchmetrics adds up each bin in float32.
    )


def multilabel() -> Race:
    true, scores = (column.reshape(POOL, 28) for column in scored(POOL * 28))
    batches, native = both_sides(true.astype(np.float32), scores)

    def peer() -> torch.Tensor:
        metric = torchmetrics.MultilabelStatScores(28, average=None, validate_args=False)
        tp, fp, tn, fn, _ = fed(metric, native).compute().T
        return torch.stack([tn, fp, fn, tp], dim=1).reshape(28, 2, 2)

    return Race(
        lambda: fed_scores(se.Multilabel(28), batches).confusion_matrix(),
        {"torchmetrics": peer},
        calls=CALLS,
    )


def tokens(calls: int = 500) -> Race:
    """The ignored tokens are scattered, as the later pieces of words are."""
    size = 32 * 128
    true, scores = logits(16 * size, 9)
    true[weights(len(true)) < 0.4] = -100
    _, native = both_sides(true, scores, rows=size, calls=calls)
    batches = rotating(true.reshape(-1, 128), scores.reshape(-1, 128, 9), rows=32, calls=calls)

    def ours() -> np.ndarray:
        acc = se.Multiclass(9, ignore=-100)
        for true, scores in batches:
            acc.update(true, y_score=scores, flatten=True)
        return acc.confusion_matrix()

    return Race(
        ours,
        {"torchmetrics": lambda: fed(unchecked_matrix(9, ignore_index=-100), native).compute()},
        calls=calls,
    )


def computed_after_each(batches: list[Batch], metric: Any) -> list[torch.Tensor]:
    return [metric.update(*batch).compute() for batch in batches]


def running_f1() -> Race:
    batches, native = both_sides(*labels(POOL, 10))

    def ours() -> list[float]:
        acc = se.Multiclass(10)
        return [acc.update(true, predicted).f1("macro") for true, predicted in batches]

    peer = partial(torcheval.MulticlassF1Score, num_classes=10, average="macro")
    return Race(ours, {"torcheval": lambda: computed_after_each(native, peer())}, calls=CALLS)


def running_accuracy(
    make: Callable[[], Any], peer: Callable[[], Any], feed: Feed, earlier: Batch, *later: np.ndarray
) -> Race:
    """`feed` puts the `earlier` rows in, untimed. The `later` ones have scores."""
    batches, native = both_sides(*later)

    def filled() -> Any:
        acc = feed(make(), [earlier])
        acc.compute()  # So that none of the earlier rows' work is left for the timed part.
        return acc

    def ours(acc: Any) -> list[float]:
        return [acc.update(true, y_score=scores).accuracy() for true, scores in batches]

    theirs = Prepared(
        lambda: fed(peer(), [tensors(*earlier)]), partial(computed_after_each, native)
    )
    return Race(Prepared(filled, ours), {"torcheval": theirs}, calls=CALLS)


def running_wide_accuracy() -> Race:
    make, earlier = partial(se.Multiclass, 1000), labels(500_000, 1000)
    return running_accuracy(
        make, torcheval.MulticlassAccuracy, fed, earlier, *logits(WIDE_POOL, 1000)
    )


def running_binary_accuracy(rows_in: int = 200_000) -> Race:
    """Every batch has new scores, as the sketch would meet them."""
    columns = scored(rows_in + CALLS * ROWS)
    earlier, later = zip(*(np.split(column, [rows_in]) for column in columns), strict=True)
    return running_accuracy(se.Binary, torcheval.BinaryAccuracy, fed_scores, earlier, *later)


def one_shot() -> Race:
    batches, native = both_sides(*labels(POOL, 10))

    def peer() -> list[torch.Tensor]:
        return [multiclass_f1_score(*batch, num_classes=10, average="macro") for batch in native]

    return Race(
        lambda: [se.Multiclass(10).update(*batch).f1("macro") for batch in batches],
        {"torcheval's function": peer},
        calls=CALLS,
    )


ENTRIES: list[Entry] = [
    ("With a mask", 8, masked),
    ("With weights", 0.5, weighted),
    ("By 8 integer groups", 0.5, by_group),
    (
        "Lists of ints",
        4,
        partial(converted, np.ndarray.tolist, lambda ids: np.fromiter(ids, np.int64, len(ids))),
    ),
    ("Lists of text", 1, text_lists),
    ("pandas Series", 3, partial(converted, pd.Series, lambda series: series.values)),
    ("96 rows of pandas categoricals", 1, categoricals),
    ("One row of text labels", 0.5, one_text_row),
    ("One row with a score, default Binary", 2, one_scored_row),
    ("bfloat16 logits", 2, bfloat16),
    ("Top 5 of 1,000 logits", 2.5, top_5),
    ("`curves=True`, new scores each time", 3, curves),
    ("`calibration=True`, from logits", 2, calibration),
    ("Multilabel, 28 scores against float targets", 8, multilabel),
    ("Tokens, 32 x 128 x 9, 40% ignored", 5, tokens),
    ("Update, then macro F1", 4, running_f1),
    ("Update from logits, then accuracy; 1,000 classes, 500,000 rows in", 2, running_wide_accuracy),
    (
        "Update with scores, then accuracy; default Binary, 200,000 rows in",
        1.5,
        running_binary_accuracy,
    ),
    ("New accumulator, update, macro F1", 1.5, one_shot),
]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES, baselines=False)
