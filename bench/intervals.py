"""An interval from counts, beside a bootstrap over the rows."""

from collections.abc import Iterator
from functools import partial

from scipy.stats import bootstrap
from sklearn.metrics import f1_score

import streameval as se
from bench.harness import duration, labels, median_seconds, ratio, wanted


def table() -> Iterator[list[str]]:
    yield ["Work", "streameval", "SciPy", "Ratio", "Target"]
    if not wanted(work := "Macro F1, 100,000 rows, 2,000 draws"):
        return
    rows, f1 = labels(100_000, 10), partial(f1_score, average="macro")
    ours = median_seconds(lambda: se.Multiclass(10).update(*rows).interval("f1_macro"))
    resample = partial(
        bootstrap, rows, f1, paired=True, vectorized=False, method="percentile", rng=0
    )
    peer = 100 * median_seconds(lambda: resample(n_resamples=20))
    yield [work, duration(ours), duration(peer), ratio(peer / ours), "500x"]
