"""Streams a model's predictions through two processes, merges their counts, and reports."""

from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

import streameval as se

PREDICTIONS = Path(__file__).with_name("digits.csv")
WORKERS = 2


def score_shard(worker: int) -> se.Multiclass:
    acc = se.Multiclass(10, scores="probability")
    with PREDICTIONS.open() as file:
        lines = islice(file, 1 + worker, None, WORKERS)
        while batch := list(islice(lines, 128)):
            table = np.loadtxt(batch, delimiter=",", ndmin=2)
            acc.update(table[:, 0], y_score=table[:, 2:])
    return acc


if __name__ == "__main__":
    with ProcessPoolExecutor(WORKERS) as pool:
        first, *others = pool.map(score_shard, range(WORKERS))
    total = first.merge(*others)
    print(total.report())
    print("\nMost confused (true, predicted, rows):", total.most_confused(3))
