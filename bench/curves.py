"""Areas under curves, from a new accumulator: one ROC AUC at every size, and many at once."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scors
import torchmetrics.classification as torchmetrics

import streameval as se
from bench.harness import Entry, Race, logits, race_table, short, wanted
from bench.peers import fed, fed_scores, numpy_roc_auc, roc_auc_peers, tensors

_LEAST_ROWS_TIMED = 200_000
_CLASSES = 1_000
_CLASS_ROWS = 10_240
_BATCH_ROWS = 256


def rare_positives(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return labels of which a tenth are true, and float32 probabilities."""
    rng = np.random.default_rng(seed)
    true = rng.random(rows) < 0.1
    return true, (1 / (1 + np.exp(2 - true - rng.standard_normal(rows)))).astype(np.float32)


def one_roc_auc(rows: int) -> Race:
    """Small sizes are timed over many samples, so that the processor cannot learn one by heart."""
    samples = [rare_positives(rows, seed) for seed in range(max(_LEAST_ROWS_TIMED // rows, 1))]
    rapidstats = [roc_auc_peers(*sample)["rapidstats"] for sample in samples]
    return Race(
        lambda: [se.Binary().update(true, y_score=scores).roc_auc() for true, scores in samples],
        {
            "scors": lambda: [scors.roc_auc(*sample) for sample in samples],
            "rapidstats": lambda: [job() for job in rapidstats],
        },
        lambda: [numpy_roc_auc(*sample) for sample in samples],
        calls=len(samples),
    )


def against_numpy(rows: int) -> Race:
    race = one_roc_auc(rows)
    return Race(race.ours, {"NumPy": race.numpy, **race.peers})


def class_batches() -> list[tuple[np.ndarray, np.ndarray]]:
    true, scores = logits(_CLASS_ROWS, _CLASSES)
    count = _CLASS_ROWS // _BATCH_ROWS
    return list(zip(np.split(true, count), np.split(scores, count), strict=True))


def with_class_curves(batches: list[tuple[np.ndarray, np.ndarray]]) -> se.Multiclass:
    return fed_scores(se.Multiclass(_CLASSES, scores="logit", curves=True), batches)


def macro_roc_auc() -> Race:
    batches = class_batches()
    native = [tensors(*batch) for batch in batches]

    def peer() -> float:
        return fed(torchmetrics.MulticlassAUROC(_CLASSES, validate_args=False), native).compute()

    return Race(
        lambda: with_class_curves(batches).roc_auc("macro"),
        {"torchmetrics, exact": peer},
        tolerance=1e-4,
    )


ENTRIES: list[Entry] = [
    ("One ROC AUC, 1,000 rows", 0.3, partial(one_roc_auc, 1_000)),
    ("One ROC AUC, 10,000 rows", 1, partial(one_roc_auc, 10_000)),
    ("One ROC AUC, 100,000 rows", 1.3, partial(one_roc_auc, 100_000)),
    ("One ROC AUC, 1M rows", 2.5, partial(one_roc_auc, 1_000_000)),
    ("One ROC AUC, 10M rows", 1.5, partial(against_numpy, 10_000_000)),
    ("Macro ROC AUC of 10,240 x 1,000 logits, in batches of 256", 3, macro_roc_auc),
]


def times() -> Iterator[list[str]]:
    for cells in race_table(ENTRIES):
        yield cells[:-1]  # These rows have no read floor.


def saved_size() -> Iterator[list[str]]:
    yield ["Saved state", "Size", "Target: the size of the scores"]
    work = "Curves of 10,240 x 1,000 logits"
    if wanted(work):
        batches = class_batches()
        size = len(with_class_curves(batches).to_bytes())
        target = sum(scores.nbytes for _, scores in batches)
        yield [work, f"{size / 1e6:.1f} MB{short(size <= target)}", f"{target / 1e6:.1f} MB"]


TABLES = {"curves": times, "curves_saved": saved_size}
