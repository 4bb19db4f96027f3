"""Accumulators in mid-stream, whose next batch brings new labels, keys, times and weights."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import streameval as se
from tests.saved.reading import opened

ROWS = 12
WORDS = np.array([f"w{i}" for i in range(30, 0, -1)])


def ids(step):
    """Each step has more labels than the one before."""
    true = np.arange(ROWS) * 5 % (2 + 2 * step) + step
    return {"y_true": true, "y_pred": np.where(np.arange(ROWS) % 3, true, 0)}


def words(step):
    return {name: WORDS[each].tolist() for name, each in ids(step).items()}


def scores(step):
    rng = np.random.default_rng(step)
    return {
        "y_true": rng.integers(0, 3, ROWS),
        "y_score": rng.multinomial(16, [1 / 3] * 3, ROWS) / 16,
    }


def binary_scores(step):
    return {"y_true": np.arange(ROWS) % 2, "y_score": scores(step)["y_score"][:, 0]}


def indicators(step):
    return scores(step) | {"y_true": (scores(step + 9)["y_score"] > 0.3).astype(int)}


def sets(step):
    return {name: [{word, "all"} for word in each] for name, each in words(step).items()}


def tags(step):
    return {name: [[f"B-{w}", f"I-{w}", "O"] for w in each] for name, each in words(step).items()}


def keys(step):
    return {"by": np.arange(ROWS) % 2 - step}


def times(step):
    """Later steps push earlier buckets out."""
    return {"time": 10 * step + np.arange(ROWS)}


def rounded(array):
    """Weighted sums depend on their order in the last digits."""
    return array.astype(np.float32) if array.dtype.kind == "f" else array


class Stream(NamedTuple):
    make: Callable
    columns: tuple
    metric: str = "f1_macro"

    def batch(self, step):
        batch = {name: each for draw in self.columns for name, each in draw(step).items()}
        return batch | ({"sample_weight": np.arange(ROWS) % 3 + 0.5} if step > 1 else {})

    def started(self):
        """With some rows that a read has seen, and some that may still wait in a buffer."""
        acc = self.make().update(**self.batch(0))
        acc.compute(self.metric)
        return acc.update(**self.batch(1))

    def seen(self, acc):
        """A metric as well as the bytes, since they may come from different counts."""
        header, arrays = opened(acc.to_bytes())
        return (
            acc.rows,
            re.sub(r"\d+\.\d+", lambda n: f"{float(n[0]):.9f}", repr(acc.compute(self.metric))),
            repr(header),
            *(rounded(each).tobytes() for each in arrays.values()),
        )


TRACKED = {"scores": "probability", "curves": True, "calibration": True, "top_k": 2, "max_bins": 8}
STREAMS = {
    "plain": Stream(se.Multiclass, (ids,)),
    "scored": Stream(lambda: se.Multiclass(**TRACKED), (scores,), "roc_auc_macro"),
    "grouped": Stream(lambda: se.Grouped(se.Multiclass()), (words, keys)),
    "windowed": Stream(lambda: se.Windowed(se.Binary(), 10, 2), (binary_scores, times), "brier"),
    "indicators": Stream(lambda: se.Multilabel(**TRACKED), (indicators,), "f1_samples"),
    "sets": Stream(se.Multilabel, (sets,)),
    "spans": Stream(se.Spans, (tags,)),
}
