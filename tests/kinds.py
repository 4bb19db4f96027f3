"""Every kind of accumulator, with made-up rows for it. One line here puts it under all the laws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import streameval as se

ANIMALS = np.array(["owl", "cat", "鲸", "accuracy", "dog"], dtype=object)


class Kind(NamedTuple):
    make: Callable
    rows: Callable

    def sample(self, n, seed=0):
        return self.rows(np.random.default_rng(seed), n)

    def filled(self, n=60, seed=0):
        return self.make().update(**self.sample(n, seed))


def noisy(rng, true, classes):
    return np.where(rng.random(true.shape) < 0.7, true, rng.integers(0, classes, true.shape))


def ids(classes, names=None):
    def rows(rng, n):
        true = rng.integers(0, classes, n)
        pair = true, noisy(rng, true, classes)
        return {
            k: v if names is None else names[v]
            for k, v in zip(("y_true", "y_pred"), pair, strict=True)
        }

    return rows


def rambling(rng, n):
    true = rng.integers(0, 3, n)
    return {"y_true": ANIMALS[true], "y_pred": ANIMALS[noisy(rng, true, 5)]}


def binary_scores(rng, n):
    true = rng.integers(0, 2, n)
    return {"y_true": true, "y_score": np.round(0.3 * true + 0.7 * rng.random(n), 2)}


def class_scores(rng, n, classes=4):
    true = rng.integers(0, classes, n)
    scores = rng.random((n, classes)) + 0.4 * np.eye(classes)[true]
    return {"y_true": true, "y_score": scores / scores.sum(axis=1, keepdims=True)}


def confidences(rng, n):
    return ids(5, ANIMALS)(rng, n) | {"y_score": rng.random(n)}


def indicators(rng, n):
    true = (rng.random((n, 4)) < 0.35).astype(np.int64)
    return {"y_true": true, "y_pred": noisy(rng, true, 2)}


def label_scores(rng, n):
    true = indicators(rng, n)["y_true"]
    return {"y_true": true, "y_score": np.round(0.3 * true + 0.7 * rng.random((n, 4)), 2)}


def grades(rng, n):
    batch = label_scores(rng, n)
    return batch | {"y_true": batch["y_true"] * rng.integers(1, 4, (n, 4))}


def label_sets(rng, n):
    return {
        name: np.fromiter((set(ANIMALS[:4][row == 1]) for row in matrix), object, n)
        for name, matrix in indicators(rng, n).items()
    }


def with_holes(rows, hole):
    def holed(rng, n):
        batch = rows(rng, n)
        true = batch["y_true"]
        return batch | {"y_true": np.where(rng.random(true.shape) < 0.3, hole, true)}

    return holed


def partly(rows):
    def with_few_labels(rng, n):
        batch = rows(rng, n)
        true = batch["y_true"]
        absent = None if true.dtype == object else np.nan
        return batch | {"y_true": np.where(rng.random(n) < 0.3, absent, true)}

    return with_few_labels


def with_nan(rows):
    def spoiled(rng, n):
        batch = rows(rng, n)
        scores = batch["y_score"]
        return batch | {"y_score": np.where(rng.random(scores.shape) < 0.1, np.nan, scores)}

    return spoiled


TAGS = ["O", "B-a", "I-a", "B-b-c", "I-b-c"]


def sentences(rng, n):
    true = rng.integers(0, 5, (n, 6))
    return {"y_true": true, "y_pred": noisy(rng, true, 5)}


def numbers(rng, n):
    return {"values": rng.normal(size=n) * 10.0 ** rng.integers(-3, 4, n)}


def compared(rows, stem="pred"):
    def with_a_rival(rng, n):
        true, a = rows(rng, n).values()
        is_right = (rng.random(n) < 0.8).reshape(n, *[1] * (a.ndim - 1))
        other = rows(rng, n)
        b = np.where(
            is_right, *((true, other["y_true"]) if stem == "pred" else (a, other["y_score"]))
        )
        return {"y_true": true, f"{stem}_a": a, f"{stem}_b": b}

    return with_a_rival


def contested(rows):
    """Gives each of MODELS a column of its own, which is the first's in most rows."""

    def with_rivals(rng, n):
        batch = rows(rng, n)
        name = "y_pred" if "y_pred" in batch else "y_score"
        first = batch.pop(name)
        for model in MODELS:
            is_same = (rng.random(n) < 0.8).reshape(n, *[1] * (first.ndim - 1))
            batch[f"{name}[{model}]"] = np.where(is_same, first, rows(rng, n)[name])
        return batch

    return with_rivals


def keyed(rows, **choices):
    def with_keys(rng, n):
        drawn = {
            name: np.array(each, object)[rng.integers(len(each), size=n)]
            for name, each in choices.items()
        }
        return rows(rng, n) | drawn

    return with_keys


def over(rows):
    def with_levels(rng, n):
        levels = keyed(lambda *_: {}, region=REGIONS, age=[7, 30, 45.5, 80, None], id=range(30))
        return rows(rng, n) | {"over": levels(rng, n)}

    return with_levels


REGIONS, STEPS = ["north", None, 7, "south"], range(-20, 60, 7)
MODELS = ["small", "鲸", "base"]
USERS = [*range(-3, 9), "ann", "鲸", "7"]
OVER = {"over": ["region", "age", "id"], "bins": {"age": [30, 60]}, "max_levels": 8}
TRACKED = {"curves": True, "calibration": True, "top_k": (1, 3), "max_bins": 16}

KINDS = {
    "binary": Kind(se.Binary, ids(2)),
    "binary_text": Kind(lambda: se.Binary("cat"), ids(2, ANIMALS)),
    "binary_scores": Kind(lambda: se.Binary(ignore=-1), with_holes(binary_scores, -1)),
    "multiclass": Kind(lambda: se.Multiclass(6), ids(5)),
    "multiclass_found": Kind(se.Multiclass, ids(5, np.array([-7, 0, 3, 4, 10**12]))),
    "multiclass_text": Kind(lambda: se.Multiclass(ignore="dog"), ids(5, ANIMALS)),
    "multiclass_scores": Kind(lambda: se.Multiclass(ignore=-100), with_holes(class_scores, -100)),
    "multiclass_confidence": Kind(lambda: se.Multiclass(scores="confidence"), confidences),
    "multilabel": Kind(lambda: se.Multilabel(ignore=-1), with_holes(indicators, -1)),
    "multilabel_scores": Kind(lambda: se.Multilabel(threshold=[0.2, 0.4, 0.5, 0.6]), label_scores),
    "binary_binned": Kind(lambda: se.Binary(scores="logit", max_bins=5), binary_scores),
    "multiclass_tracked": Kind(
        lambda: se.Multiclass(ignore=1, scores="logit", **TRACKED), class_scores
    ),
    "multilabel_tracked": Kind(
        lambda: se.Multilabel(ignore=-1, **TRACKED), with_holes(label_scores, -1)
    ),
    "binary_nan": Kind(lambda: se.Binary(nan="miss"), with_nan(binary_scores)),
    "binary_lower": Kind(
        lambda: se.Binary(nan="miss", max_bins=8, lower_is_positive=True), with_nan(binary_scores)
    ),
    "multiclass_nan": Kind(
        lambda: se.Multiclass(scores="logit", nan="miss", **TRACKED), with_nan(class_scores)
    ),
    "multilabel_nan": Kind(
        lambda: se.Multilabel(ignore=-1, nan="miss", **TRACKED),
        with_nan(with_holes(label_scores, -1)),
    ),
    "spans": Kind(lambda: se.Spans(TAGS, ignore=-100), with_holes(sentences, -100)),
    "comparison": Kind(
        lambda: se.Comparison(se.Multiclass(ignore="dog")), compared(ids(5, ANIMALS))
    ),
    "comparison_binary": Kind(lambda: se.Comparison(se.Binary("cat")), compared(ids(2, ANIMALS))),
    "grouped": Kind(lambda: se.Grouped(se.Multiclass()), keyed(ids(5, ANIMALS), by=REGIONS)),
    "grouped_sets": Kind(lambda: se.Grouped(se.Multilabel()), keyed(label_sets, by=REGIONS)),
    "windowed": Kind(
        lambda: se.Windowed(se.Binary(max_bins=8), "10s", 3), keyed(binary_scores, time=STEPS)
    ),
    "windowed_groups": Kind(
        lambda: se.Windowed(se.Grouped(se.Multilabel(**TRACKED)), 10, 3),
        keyed(label_scores, by=REGIONS, time=STEPS),
    ),
    "grouped_windows": Kind(
        lambda: se.Grouped(se.Windowed(se.Multiclass(scores="logit", **TRACKED), 10, 2)),
        keyed(class_scores, by=REGIONS, time=STEPS),
    ),
    "multiclass_misses": Kind(lambda: se.Multiclass(ANIMALS[:3], unknown="miss"), rambling),
    "monthly": Kind(
        lambda: se.Windowed(se.Binary(), "month", 3, timezone="Asia/Kolkata"),
        keyed(ids(2), time=[f"2024-{month:02}-01T02:00" for month in range(1, 7)]),
    ),
    "jackknife": Kind(lambda: se.Jackknife(se.Multiclass()), keyed(ids(5, ANIMALS), cluster=USERS)),
    "jackknife_sliced": Kind(
        lambda: se.Windowed(se.Grouped(se.Jackknife(se.Multilabel(**TRACKED))), 10, 3),
        keyed(label_scores, by=REGIONS, time=STEPS, cluster=USERS),
    ),
    "jackknife_rivals": Kind(
        lambda: se.Jackknife(se.Comparison(se.Binary(max_bins=8, calibration=False))),
        keyed(compared(binary_scores, "score"), cluster=USERS),
    ),
    "comparison_scores": Kind(
        lambda: se.Comparison(se.Multiclass(ignore=1, **TRACKED, scores="logit")),
        compared(class_scores, "score"),
    ),
    "comparison_thresholds": Kind(
        lambda: se.Comparison(se.Binary(), names=("old", "new"), thresholds=(0.5, 0.3)),
        compared(binary_scores, "score"),
    ),
    "comparison_sets": Kind(
        lambda: se.Grouped(se.Comparison(se.Multilabel())), keyed(compared(label_sets), by=REGIONS)
    ),
    "comparison_spans": Kind(
        lambda: se.Comparison(se.Spans(TAGS, ignore=-100)), with_holes(compared(sentences), -100)
    ),
    "leaderboard": Kind(
        lambda: se.Leaderboard(se.Multiclass(), MODELS), keyed(contested(rambling), cluster=USERS)
    ),
    "leaderboard_scores": Kind(
        lambda: se.Leaderboard(se.Binary(max_bins=8), MODELS),
        keyed(contested(binary_scores), cluster=USERS[:4]),
    ),
    "leaderboard_sets": Kind(
        lambda: se.Leaderboard(se.Multilabel(), MODELS), keyed(contested(label_sets), cluster=USERS)
    ),
    "sliced": Kind(lambda: se.Sliced(se.Multiclass(), **OVER, label="cat"), over(ids(5, ANIMALS))),
    "sliced_clusters": Kind(
        lambda: se.Sliced(se.Windowed(se.Jackknife(se.Multilabel()), 10, 3), **OVER),
        over(keyed(label_sets, time=STEPS, cluster=USERS[:4])),
    ),
    "sliced_rivals": Kind(
        lambda: se.Sliced(se.Jackknife(se.Comparison(se.Binary(max_bins=8))), **OVER),
        over(keyed(compared(binary_scores, "score"), cluster=USERS[:4])),
    ),
    "partly": Kind(
        lambda: se.PartlyLabelled(se.Binary(max_bins=8), pooled=True), partly(binary_scores)
    ),
    "partly_windowed": Kind(
        lambda: se.Windowed(se.PartlyLabelled(se.Multiclass(ignore="鲸")), 20, 2),
        keyed(partly(ids(3, ANIMALS)), time=STEPS),
    ),
    "partly_grouped": Kind(
        lambda: se.Grouped(se.PartlyLabelled(se.Multiclass(scores="logit", **TRACKED))),
        keyed(partly(class_scores), by=REGIONS[:2]),
    ),
    "mean": Kind(se.Mean, numbers),
    "mean_nan": Kind(lambda: se.Mean(nan="miss"), numbers),
    "mean_wrapped": Kind(
        lambda: se.Windowed(se.Grouped(se.Jackknife(se.Mean())), 10, 3),
        keyed(numbers, by=REGIONS, time=STEPS, cluster=USERS),
    ),
    "multiclass_pairwise": Kind(
        lambda: se.Multiclass(ignore=1, scores="logit", curves="pairwise", hinge=True, max_bins=8),
        class_scores,
    ),
    "multilabel_graded": Kind(
        lambda: se.Multilabel(ignore=-1, ranking="graded", top_k=2), with_holes(grades, -1)
    ),
    "multilabel_sets": Kind(se.Multilabel, label_sets),
    "multilabel_ranking": Kind(
        lambda: se.Multilabel(ignore=-1, ranking=True, top_k=(1, 3)), with_holes(label_scores, -1)
    ),
    "grouped_risk_coverage": Kind(
        lambda: se.Grouped(se.Multiclass(scores="logit", risk_coverage=True, max_bins=8)),
        keyed(class_scores, by=REGIONS),
    ),
    "grouped_ranking": Kind(
        lambda: se.Grouped(se.Multiclass(ranking=True, top_k=2)), keyed(class_scores, by=REGIONS)
    ),
}

OF_ONE_TOTAL = {name: kind for name, kind in KINDS.items() if not name.startswith("leaderboard")}
"""The kinds whose rows have one total, so that they can be wrapped and gated."""

every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
LABELLED = {name: kind for name, kind in KINDS.items() if not name.startswith("mean")}
every_labelled_kind = pytest.mark.parametrize("kind", LABELLED.values(), ids=list(LABELLED))
WEIGHABLE = {name: kind for name, kind in KINDS.items() if not name.startswith("sliced")}
every_weighable_kind = pytest.mark.parametrize("kind", WEIGHABLE.values(), ids=list(WEIGHABLE))


def part(batch, rows):
    return {name: part(v, rows) if name == "over" else v[rows] for name, v in batch.items()}


def from_shuffled_shards(template, shards=7, **batch):
    """Shuffles the rows into shards, sends each through bytes, and merges them."""
    order = np.random.default_rng(0).permutation(len(batch["y_true"]))
    states = [template.empty_like().update(**part(batch, r)) for r in np.array_split(order, shards)]
    return sum(se.from_bytes(state.to_bytes()) for state in states)


def without_row_counts(values):
    """Return flat results without nan_rows, which like `rows` counts rows whatever they weigh."""
    return {key: value for key, value in values.items() if key[-1] != "nan_rows"}


def flat(results, prefix=()):
    """Nested results as one mapping, for pytest.approx."""
    if not isinstance(results, dict):
        return {prefix: results}
    return {
        k: v for name, inner in results.items() for k, v in flat(inner, (*prefix, name)).items()
    }


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)
