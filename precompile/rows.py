"""Made-up predictions for each task, in the forms in which people hold them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

Columns: TypeAlias = dict[str, Any]
"""The arguments of an update, by name."""

NAMES = np.array(["ant", "bee", "cat", "dog", "eel"])
TAGS = np.array(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])


def binary(rows: int) -> Columns:
    random = np.random.default_rng(0)
    scores = random.random(rows)
    true = (random.random(rows) < scores).astype(np.int64)
    return {"y_true": true, "y_pred": (scores >= 0.5).astype(np.int64), "y_score": scores}


def multiclass(rows: int, classes: int = len(NAMES)) -> Columns:
    random = np.random.default_rng(0)
    scores = random.dirichlet(np.ones(classes), rows)
    predicted = scores.argmax(axis=1)
    true = np.where(random.random(rows) < 0.7, predicted, random.integers(0, classes, rows))
    return {"y_true": true, "y_pred": predicted, "y_score": scores}


def multilabel(rows: int) -> Columns:
    random = np.random.default_rng(0)
    scores = random.random((rows, len(NAMES)))
    true = (random.random(scores.shape) < scores).astype(np.int64)
    return {"y_true": true, "y_pred": (scores >= 0.5).astype(np.int64), "y_score": scores}


def spans(rows: int) -> Columns:
    true, predicted = np.random.default_rng(0).integers(0, len(TAGS), (2, rows, 8))
    return {"y_true": true, "y_pred": predicted}


def named(ids: Any) -> list[Any]:
    """Return labels as text, and each row of indicators as a list of it."""
    return NAMES[ids].tolist() if ids.ndim == 1 else [NAMES[row == 1].tolist() for row in ids]


def groups(rows: int) -> Any:
    return np.random.default_rng(1).integers(0, len(NAMES), rows)


def weights(rows: int) -> Any:
    return np.random.default_rng(2).random(rows)


def seconds(rows: int) -> Any:
    """Return Unix times that cover a day."""
    return 1_700_000_000 + np.arange(rows) * 86_400 // rows
