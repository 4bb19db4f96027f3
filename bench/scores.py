"""Curves and rankings from scores."""

from collections.abc import Iterator

import torcheval.metrics as torcheval
from sklearn import metrics as sk

import streameval as se
from bench.harness import Entry, Race, race_table, scored
from bench.peers import fed, fed_scores, numpy_roc_auc, roc_auc_peers, tensors


def roc_auc() -> Race:
    true, scores = scored(10_000_000)

    return Race(
        lambda: se.Binary(calibration=False).update(true, y_score=scores).roc_auc(),
        roc_auc_peers(true, scores),
        lambda: numpy_roc_auc(true, scores),
        [true, scores],
    )


def small_updates(calls: int = 4_000) -> Race:
    """Every batch has new scores, so the sketch keeps merging. Both give the recall at 0.5."""
    batches = list(
        zip(*(column.reshape(calls, 256) for column in scored(256 * calls)), strict=True)
    )
    native = [tensors(*batch) for batch in batches]

    def peer() -> float:
        return fed(torcheval.BinaryBinnedPrecisionRecallCurve(threshold=101), native).compute()[1][
            50
        ]

    return Race(
        lambda: fed_scores(se.Binary(), batches).recall(),
        {"torcheval, 101 bins": peer},
        calls=calls,
        tolerance=1e-5,
    )


def ranking() -> Race:
    true, scores = (column.reshape(100_000, 100) for column in scored(10_000_000))

    def ours() -> list[float]:
        acc = se.Multilabel(100, ranking=True).update(true, y_score=scores)
        return [acc.lrap(), acc.coverage_error(), acc.ranking_loss()]

    peers = sk.label_ranking_average_precision_score, sk.coverage_error, sk.label_ranking_loss
    return Race(ours, {"scikit-learn": lambda: [each(true, scores) for each in peers]}, rounds=1)


ENTRIES: list[Entry] = [
    ("ROC AUC of 10M float32 scores, `calibration=False`", 10, roc_auc),
    ("One update of 256 scores, default Binary", 3, small_updates),
    ("LRAP, coverage error and ranking loss, 100,000 x 100", 50, ranking),
]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES)
