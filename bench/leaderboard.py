"""What a leaderboard costs, beside scoring each of its models alone."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import streameval as se
from bench.harness import duration, medians_in_turns, ratio, short, wanted

ROWS = 1_000_000
MODELS = [f"model {number}" for number in range(20)]
TARGET = 1.5

Rows = tuple[Any, np.ndarray, str, dict[str, np.ndarray]]
"""A template, the true labels, the argument that the models give, and each model's column."""


def labels() -> Rows:
    rng = np.random.default_rng(0)
    true = rng.integers(0, 10, ROWS)
    columns = {
        model: np.where(rng.random(ROWS) < 0.8, true, rng.integers(0, 10, ROWS)) for model in MODELS
    }
    return se.Multiclass(10), true, "y_pred", columns


def binary_scores() -> Rows:
    rng = np.random.default_rng(0)
    true = (rng.random(ROWS) < 0.1).astype(np.int64)
    logits = (rng.normal(2 * true - 2) for _ in MODELS)
    scores = [(1 / (1 + np.exp(-each))).astype(np.float32) for each in logits]
    return se.Binary(), true, "y_score", dict(zip(MODELS, scores, strict=True))


def together(rows: Rows, metric: str) -> list[float]:
    template, true, argument, columns = rows
    ranking = se.Leaderboard(template, MODELS).update(true, **{argument: columns}).ranking(metric)
    values = {model["name"]: model["value"] for model in ranking.models}
    return [values[model] for model in MODELS]


def alone(rows: Rows, metric: str) -> list[float]:
    template, true, argument, columns = rows
    return [
        template.empty_like().update(true, **{argument: column}).interval(metric).estimate
        for column in columns.values()
    ]


def table() -> Iterator[list[str]]:
    yield ["20 models, 1M rows", "Leaderboard", "Each alone", "Times as long", "Target"]
    for work, make, metric in (
        ("Labels of 10 classes, accuracy", labels, "accuracy"),
        ("Labels of 10 classes, macro F1", labels, "f1_macro"),
        ("Binary scores, ROC AUC", binary_scores, "roc_auc"),
    ):
        if wanted(work):
            rows = make()
            jobs = {job.__name__: partial(job, rows, metric) for job in (together, alone)}
            np.testing.assert_allclose(jobs["together"](), jobs["alone"](), rtol=1e-9)
            ours, plain = medians_in_turns(dict(jobs), rounds=3).values()
            cost = ratio(ours / plain) + short(ours / plain <= TARGET)
            yield [work, duration(ours), duration(plain), cost, f"at most {TARGET}x"]
