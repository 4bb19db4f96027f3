"""Merging 1,000 shards, each of 10,000 rows, from their bytes."""

from collections.abc import Iterator

import numpy as np

import streameval as se
from bench.harness import duration, labels, median_seconds, wanted


def measured(work: str, template: se.Accumulator, **columns: np.ndarray) -> list[str]:
    shards = [
        template.empty_like()
        .update(**{name: rows[shard::1000] for name, rows in columns.items()})
        .to_bytes()
        for shard in range(1000)
    ]

    def merge() -> bytes:
        return template.empty_like().merge(*map(se.from_bytes, shards)).to_bytes()

    assert se.from_bytes(merge()) == template.empty_like().update(**columns)
    return [
        work,
        f"{len(shards[0]) / 1e3:,.1f} kB",
        f"{len(merge()) / 1e3:,.1f} kB",
        duration(median_seconds(merge)),
    ]


def table() -> Iterator[list[str]]:
    yield ["State", "One shard", "Merged", "Load, check and merge"]
    for classes in (10, 1000):
        if wanted(work := f"{classes:,} classes"):
            true, predicted = labels(10_000_000, classes)
            yield measured(work, se.Multiclass(classes), y_true=true, y_pred=predicted)
    if wanted(work := "Binary with curves"):
        true = labels(10_000_000, 1000)[0] % 2
        scores = np.random.default_rng(0).random(len(true), np.float32)
        yield measured(work, se.Binary(), y_true=true, y_score=scores)
