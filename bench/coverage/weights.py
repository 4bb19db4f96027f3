"""Weighted rows."""

from collections.abc import Iterator

import numpy as np

import streameval as se
from bench.coverage.trials import TRIALS, generator, rows, share

# The spread of lognormal weights, what a negative weighs, and what a mistake does.
WEIGHTS = {
    "Lognormal, spread 1": (1, 1, 1),
    "Lognormal, spread 1.5": (1.5, 1, 1),
    "Negatives downsampled 1 in 100": (0, 100, 1),
    "Mistakes weigh 5 times as much *": (0.5, 1, 5),
}


def _simulated(name: str) -> list[str]:
    (spread, negative, mistake), rng = WEIGHTS[name], generator(name)

    def sample(size: int) -> list[tuple[se.Accumulator, str]]:
        true, classes = rng.random(size) < 0.4, rng.choice(5, size, p=[0.4, 0.25, 0.2, 0.1, 0.05])
        wrong = rng.random(size) < np.where(true, 0.2, 0.05)
        weights = rng.lognormal(0, spread, size) * np.where(true, 1, negative)
        options = {"sample_weight": weights * np.where(wrong, mistake, 1)}
        guessed = (classes + wrong * rng.integers(1, 5, size)) % 5
        cells = rng.random((size, 4)) < 0.3
        flipped = cells ^ (wrong[:, None] & (rng.random(cells.shape) < 0.5))
        tags = np.where([cells, flipped], 1, 0)
        rival = true ^ (wrong & (rng.random(size) < 0.8)) ^ (rng.random(size) < 0.02)
        binary = se.Binary().update(true, true ^ wrong, **options)
        return [
            (binary, "accuracy"),
            (binary, "f1"),
            (se.Multiclass(5).update(classes, guessed, **options), "f1_macro"),
            (se.Multilabel(4).update(cells, flipped, **options), "f1_micro"),
            (se.Spans(["O", "B-a"]).update(*tags, **options), "f1_micro"),
            (se.Comparison(se.Binary()).update(true, true ^ wrong, rival, **options), "accuracy"),
        ]

    truths = [acc.compute(metric)[metric] for acc, metric in sample(4_000_000)]
    covered = np.zeros(len(truths))
    for seed in range(TRIALS):
        for at, (acc, metric) in enumerate(sample(1000)):
            found = getattr(acc, "difference", getattr(acc, "interval", None))(metric, seed=seed)
            covered[at] += found.low <= truths[at] <= found.high
    return [name, *(share(each, 0.93) for each in covered / TRIALS)]


def table() -> Iterator[list[str]]:
    tasks = "Multiclass macro F1", "Multilabel micro F1", "Spans micro F1", "Paired accuracy"
    yield ["Weights of 1,000 rows (target 93%)", "Accuracy", "F1", *tasks]
    yield from rows(_simulated, WEIGHTS)
