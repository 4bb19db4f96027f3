"""Curves from scores."""

from collections.abc import Iterator

import numpy as np
import torcheval.metrics as torcheval

import streameval as se
from bench.harness import Entry, Race, race_table, scored
from bench.peers import fed, fed_scores, roc_auc_peers, tensors


def roc_auc() -> Race:
    true, scores = scored(10_000_000)

    def numpy() -> float:
        negatives, positives = (np.sort(scores[true == side]) for side in (0, 1))
        below = [np.searchsorted(negatives, positives, side).mean() for side in ("left", "right")]
        return np.mean(below) / len(negatives)

    return Race(
        lambda: se.Binary(calibration=False).update(true, y_score=scores).roc_auc(),
        roc_auc_peers(true, scores),
        numpy,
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


ENTRIES: list[Entry] = [
    ("ROC AUC of 10M float32 scores, `calibration=False`", 10, roc_auc),
    ("One update of 256 scores, default Binary", 3, small_updates),
]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES)
