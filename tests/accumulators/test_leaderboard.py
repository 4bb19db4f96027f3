"""A leaderboard's models are each counted as they would be alone, and on paired buckets."""

import pickle

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.accumulators.base import snapshot_of
from streameval.analysis.models import interval_method, query_of
from streameval.inputs import batch as batches
from tests.kinds import close, flat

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
        monkeypatch.setattr("streameval.state.counting.many_models.BLOCK_ROWS", 200)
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
        if weights is None:  # Sums of weights agree only up to rounding.
            assert dict(board.items()) == alone
    assert board.rows == alone["base"].rows
    assert flat(board.compute()) == close(flat({model: alone[model].compute() for model in MODELS}))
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


def test_the_difference_of_identical_models_has_no_variance(either_path):
    rng = np.random.default_rng(2)
    shards = []
    for rows in (7, 300, 90):
        true, predicted = rng.integers(0, 3, (2, rows))
        shard = se.Leaderboard(se.Multiclass(), ["a", "b"])
        shards.append(shard.update(true, {"a": predicted, "b": predicted}))
    parts = snapshot_of(sum(shards)).stacked().parts()
    query = query_of(se.Multiclass().spec, "f1_macro")
    a, b = (interval_method(part).without_each.estimate(query) for _, part in parts)
    assert np.var(a - b) == 0 < np.var(a)


def test_rows_that_come_one_at_a_time_fill_many_buckets():
    board = se.Leaderboard(se.Binary(), ["a", "b"])
    for _ in range(200):
        board.update([1], {"a": [1], "b": [0]})
    assert len(snapshot_of(board["b"]).counts["rows"]) > 50


def test_buffers_that_fill_at_different_times_lose_nothing(monkeypatch):
    monkeypatch.setattr("streameval.state.tables.buffer.BUFFER_BYTES", 1 << 10)
    rng = np.random.default_rng(3)
    board = se.Leaderboard(se.Multilabel(), ["few", "many"])
    alone = {model: se.Multilabel() for model in board}
    for step in range(40):
        true = sets(rng)[:50]
        predicted = {"few": sets(rng)[:50], "many": [list("abcdefghij"[: step % 11])] * 50}
        board.update(true, predicted)
        for model in board:
            alone[model].update(true, predicted[model])
    assert {model: own.total() for model, own in board.items()} == alone


def test_a_label_that_another_model_predicted_is_not_averaged(either_path):
    true = ["cat", "dog"] * 50
    board = se.Leaderboard(se.Multiclass(), ["right", "odd"])
    board.update(true, {"right": true, "odd": ["cat", "fox"] * 50})
    assert board.f1("macro") == {"right": 1, "odd": pytest.approx(1 / 3)}
    assert board["right"].labels == ["cat", "dog"]


def test_questions_that_are_parsed_first_are_answered_by_model():
    scores = {"a": [0.25, 0.5, 0.375, 0.75], "b": [0.1, 0.2, 0.3, 0.4]}
    board = se.Leaderboard(se.Binary(), scores).update([0, 0, 1, 1], y_score=pd.DataFrame(scores))
    assert board.bounds("roc_auc") == {"a": (0.75, 0.75), "b": (1, 1)}
    assert board.ece() == {m: own.ece() for m, own in board.items()}
    both = se.Collection({"it": board})
    assert both.compute("it/roc_auc") == {"it/roc_auc": {"a": 0.75, "b": 1}}


def test_a_bad_row_names_its_model_and_leaves_no_trace(either_path):
    good = np.linspace(0, 1, ROWS)
    board = se.Leaderboard(se.Binary(), MODELS).update([1], y_score={m: [0.5] for m in MODELS})
    before = board.to_bytes()
    scores = {"small": good, "large": good, "base": np.where(np.arange(ROWS) == 250, np.nan, good)}
    with pytest.raises(se.InputError, match=r"y_score\[base\], row 250"):
        board.update(np.arange(ROWS) % 2, y_score=scores, mask=np.arange(ROWS) % 3 > 0)
    assert board.to_bytes() == before


def test_only_a_row_that_counts_needs_a_cluster(either_path):
    board = se.Leaderboard(se.Binary(), ["a", "b"])
    ones, users = [1] * 100, ["ann"] * 99 + [None]
    with pytest.raises(se.InputError, match="cluster, row 99"):
        board.update(ones, {"a": ones, "b": ones}, cluster=users)
    board.update(ones, {"a": ones, "b": ones}, cluster=users, mask=np.arange(100) < 99)
    assert board["b"] == se.Jackknife(se.Binary()).update(ones[1:], ones[1:], cluster="ann")


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ({"small": [1], "lrage": [1], "base": [1]}, "no model 'lrage'; did you mean 'large'"),
        ({"small": [1], "base": [1]}, r"nothing for \['large'\]"),
        ({"small": [1], "large": [1, 0], "base": [1]}, r"y_pred\[large\] has shape"),
        ([[1], [1], [1]], "must map each model's name"),
        (None, "needs each model's predicted labels"),
    ],
)
def test_mistaken_columns_are_refused(predicted, message):
    with pytest.raises(se.InputError, match=message):
        se.Leaderboard(se.Binary(), MODELS).update([1], predicted)


@pytest.mark.parametrize("models", [["a"], ["a", "a"], "ab", {"a", "b"}, [1, 2], None])
def test_mistaken_names_are_refused(models):
    with pytest.raises(se.InputError, match="model"):
        se.Leaderboard(se.Binary(), models)


def test_it_neither_holds_nor_goes_inside_other_wrappers():
    board = se.Leaderboard(se.Jackknife(se.Binary()), MODELS)
    assert board == se.Leaderboard(se.Binary(), MODELS)
    for wrap in (
        se.Grouped,
        se.Jackknife,
        lambda x: se.Windowed(x, 1),
        lambda x: se.Sliced(x, "k"),
    ):
        with pytest.raises(se.InputError, match="cannot hold a Leaderboard"):
            wrap(board)
    for template in (se.Mean(), se.Comparison(se.Binary()), se.Grouped(se.Binary())):
        with pytest.raises(se.InputError, match=f"not a {type(template).__name__}"):
            se.Leaderboard(template, MODELS)


def test_the_order_of_the_models_does_not_matter_but_their_names_do():
    predicted = {"a": [1, 0], "b": [1, 1]}
    one, other = (
        se.Leaderboard(se.Binary(), list(n)).update([1, 1], predicted) for n in ("ab", "ba")
    )
    assert one == other
    assert list((other + one).recall().items()) == [("b", 1), ("a", 0.5)]
    with pytest.raises(se.MergeError, match=r"only one has the models \['b', 'c'\]"):
        one.merge(se.Leaderboard(se.Binary(), ["a", "c"]))
    with pytest.raises(KeyError, match="did you mean 'a'"):
        one["A"]
