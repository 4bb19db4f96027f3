"""Top-k lists, whose time should follow their length and not the number of labels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import streameval as se
from bench.harness import duration, medians_in_turns, ratio, short, wanted

ROWS = 1024
LENGTH = 100
BATCHES = 50
TRUE_LABELS = 5
"""How many true labels a multilabel row has."""
FEW_LABELS = 10_000
MANY_LABELS = 1_000_000
TARGET = 1.5

Arguments = dict[str, Any]

JOBS = {
    "Multiclass": (se.Multiclass, 0),
    "Multilabel, 5 labels a row reach the threshold": (se.Multilabel, 5),
    "Multilabel, all 100 reach it": (se.Multilabel, LENGTH),
}
"""The task, and how many scores in a row are positive."""


def batches_of(kind: Any, labels: int, positive: int) -> list[Arguments]:
    """Return batches of lists, best first. Half of the true labels are in their row's list."""
    rng = np.random.default_rng(0)
    step = labels // (2 * LENGTH)
    batches = []
    for _ in range(BATCHES):
        distinct = np.arange(2 * LENGTH) * step + rng.integers(step, size=(ROWS, 2 * LENGTH))
        candidates = rng.permuted(distinct, axis=1)
        scores = positive - np.arange(LENGTH) - rng.uniform(0.1, 0.9, (ROWS, LENGTH))
        places = rng.integers(2 * LENGTH, size=(ROWS, TRUE_LABELS))
        true = np.take_along_axis(candidates, places, axis=1)
        batch: Arguments = {
            "y_score": scores.astype(np.float32),
            "score_ids": candidates[:, :LENGTH].copy(),
        }
        if kind is se.Multiclass:
            batches.append(batch | {"y_true": true[:, 0].copy()})
        else:
            batches.append(batch | {"y_true": true, "ids": True})
    return batches


def hit_rate(kind: Any, labels: int, batches: list[Arguments]) -> float:
    """Count the batches in a new accumulator, and return its hit rate at 10."""
    acc = kind(labels, scores="raw", top_k=(10, LENGTH), ranking=True)
    for batch in batches:
        acc.update(**batch)
    return acc.compute("hit_rate_at_10", "ndcg_at_100", "mrr")["hit_rate_at_10"]


def expected_hit_rate(batches: list[Arguments]) -> float:
    hits = [
        (batch["y_true"].reshape(ROWS, -1, 1) == batch["score_ids"][:, None, :10]).any(axis=(1, 2))
        for batch in batches
    ]
    return float(np.mean(hits))


def table() -> Iterator[list[str]]:
    heading = f"{BATCHES} batches of {ROWS:,} top-{LENGTH} lists"
    yield [heading, f"{FEW_LABELS:,} labels", f"{MANY_LABELS:,} labels", "Growth", "Target"]
    for work, (kind, positive) in JOBS.items():
        if not wanted(work):
            continue
        jobs: dict[str, Any] = {}
        for labels in (FEW_LABELS, MANY_LABELS):
            batches = batches_of(kind, labels, positive)
            jobs[str(labels)] = partial(hit_rate, kind, labels, batches)
            np.testing.assert_allclose(jobs[str(labels)](), expected_hit_rate(batches))
        few, many = medians_in_turns(jobs).values()
        growth = ratio(many / few) + short(many / few <= TARGET)
        yield [work, duration(few), duration(many), growth, f"at most {TARGET:g}x"]
