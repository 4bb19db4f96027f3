"""A leaderboard's models are each counted as they would be alone, and on paired buckets."""

import pickle

import numpy as np
import pytest

import streameval as se
from streameval.inputs import batch as batches

MODELS = ["small", "large", "base"]
ROWS = 300
TAGS = np.array(["O", "B-PER", "I-PER", "B-LOC"])


def labels(rng):
    return rng.choice(["cat", "dog", "fox"], ROWS)


def sets(rng):
    return [
        rng.choice(list("abcd"), size, replace=False).tolist() for size in rng.integers(0, 3, ROWS)
    ]


def bits(rng, *shape):
    return rng.integers(0, 2, (ROWS, *shape))


def tags(rng):
    return TAGS[rng.integers(0, 4, (ROWS, 5))].tolist()


# A template, its true labels, the argument that the models give, and one model's column.
CASES = {
    "binary": (se.Binary(), bits, "y_pred", bits),
    "binary scores": (se.Binary(), bits, "y_score", lambda rng: rng.random(ROWS).round(2)),
    "text": (se.Multiclass(), labels, "y_pred", labels),
    "probabilities": (
        se.Multiclass(),
        lambda rng: rng.integers(0, 3, ROWS),
        "y_score",
        lambda rng: rng.dirichlet([1, 1, 1], ROWS),
    ),
    "sets": (se.Multilabel(), sets, "y_pred", sets),
    "label scores": (
        se.Multilabel(),
        lambda rng: bits(rng, 3),
        "y_score",
        lambda rng: rng.random((ROWS, 3)),
    ),
    "spans": (se.Spans(), tags, "y_pred", tags),
}


@pytest.fixture(params=["buffered", "in threads"])
def either_path(request, monkeypatch):
    if request.param == "in threads":
        monkeypatch.setattr(batches, "CHUNK_ROWS", 64)
        monkeypatch.setattr("streameval.kernels.threads.CELLS_PER_THREAD", 1)


@pytest.mark.parametrize("case", CASES)
def test_each_model_is_counted_as_it_is_alone(case, either_path):
    template, truth, argument, predict = CASES[case]
    rng = np.random.default_rng(0)
    board = se.Leaderboard(template, MODELS)
    alone = {model: se.Jackknife(template) for model in MODELS}
    for weights in (None, rng.integers(0, 4, ROWS) / 2):
        true = truth(rng)
        columns = {model: predict(rng) for model in MODELS}
        shared = {"sample_weight": weights, "mask": rng.random(ROWS) < 0.9}
        shared["cluster"] = rng.integers(0, 99, ROWS)
        board.update(true, **{argument: columns}, **shared)
        for model in MODELS:
            alone[model].update(true, **{argument: columns[model]}, **shared)
    assert dict(board.items()) == alone
    assert board.rows == alone["base"].rows
    assert board.compute() == {model: alone[model].compute() for model in MODELS}
    assert board == board.copy() == pickle.loads(pickle.dumps(board))


@pytest.mark.parametrize("case", CASES)
def test_identical_models_have_identical_buckets(case, either_path):
    template, truth, argument, predict = CASES[case]
    rng = np.random.default_rng(1)

    def updated(board):
        same = predict(rng)
        columns = {"small": same, "large": predict(rng), "base": same}
        return board.update(truth(rng), **{argument: columns}, mask=rng.random(ROWS) < 0.9)

    board = updated(updated(se.Leaderboard(template, MODELS)))
    board = updated(board + updated(se.Leaderboard(template, MODELS[::-1])))
    assert board["small"] == board["base"] != board["large"]
