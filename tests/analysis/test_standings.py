"""A leaderboard's ranking, its report and its plot."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, log_loss

import streameval as se
from streameval.cli.main import main
from streameval.metrics.distributions import student_pvalues


def board_of(true, predicted, template=None, **more):
    return se.Leaderboard(template or se.Binary(), list(predicted)).update(true, predicted, **more)


def scored_board(true, scores, template=None):
    return se.Leaderboard(template or se.Binary(), list(scores)).update(true, y_score=scores)


def beats(board, metric="accuracy"):
    return {model["name"]: model["beats"] for model in board.ranking(metric).models}


def noisy(accuracies, rows=2000):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, rows)
    return true, {name: true ^ (rng.random(rows) > each) for name, each in accuracies.items()}


def scores_with(skills, rows=2000):
    rng = np.random.default_rng(1)
    true = rng.integers(0, 2, rows)
    logits = {name: each * (true - 0.5) + rng.normal(size=rows) for name, each in skills.items()}
    return true, {name: 1 / (1 + np.exp(-each)) for name, each in logits.items()}


@pytest.fixture(scope="module")
def board():
    return board_of(*noisy({"weak": 0.6, "one": 0.8, "best": 0.95, "other": 0.8}))


def test_pvalues_of_students_t_are_scipys():
    t = np.array([0, 0.1, 2, 3.5, 40, np.inf])
    degrees = np.array([5, 1, 63, 7.5, 2, 9])
    np.testing.assert_allclose(student_pvalues(t, degrees), 2 * stats.t.sf(t, degrees), rtol=1e-9)


def test_ranks_follow_from_who_beats_whom(board):
    ranking = board.ranking("accuracy")
    ranks = {model["name"]: model["rank"] for model in ranking.models}
    assert ranks == {"best": (1, 1), "one": (2, 3), "other": (2, 3), "weak": (4, 4)}
    for model in ranking.models:
        own = board[model["name"]].interval("accuracy")
        assert (model["value"], *model["interval"]) == pytest.approx(tuple(own))
    assert ranking.to_frame()["worst_rank"].tolist() == [1, 3, 3, 4]
    assert pickle.loads(pickle.dumps(ranking)) == ranking


def test_a_pair_is_tested_by_the_jackknife_of_its_difference():
    true, predicted = noisy({"a": 0.85, "b": 0.8}, rows=600)
    weights = np.random.default_rng(2).uniform(0.5, 2, 600)
    # These clusters are found by trial to be in buckets of their own.
    ids = []
    for each in range(40):
        trial = [*ids, each]
        acc = se.Jackknife(se.Binary()).update([1] * len(trial), [1] * len(trial), cluster=trial)
        if len(se.accumulators.base.snapshot_of(acc).counts["rows"]) == len(trial):
            ids = trial
    cluster = np.resize(ids, 600)

    def difference(kept):
        a, b = (
            f1_score(true[kept], each[kept], average="macro", sample_weight=weights[kept])
            for each in predicted.values()
        )
        return a - b

    without = np.array([difference(cluster != each) for each in ids])
    squares = (without - without.mean()) ** 2
    error = np.sqrt(squares.mean() * (len(ids) - 1))
    degrees = min(2 / (((squares / squares.sum()) ** 2).sum() - 1 / len(ids)), len(ids) - 1)
    whole = difference(cluster >= 0)
    board = board_of(true, predicted, cluster=cluster, sample_weight=weights)
    (pair,) = board.ranking("f1_macro").pairs
    assert pair["difference"] == pytest.approx(abs(whole))
    assert pair["pvalue"] == pytest.approx(2 * stats.t.sf(abs(whole) / error, degrees))


def test_lower_may_be_better():
    true, scores = scores_with({"poor": 0.5, "good": 3})
    board = scored_board(true, scores)
    first = board.ranking("log_loss").models[0]
    assert first["value"] == pytest.approx(log_loss(true, scores["good"]))
    cost = se.Metric("cost", lambda c: (c.fp + 9 * c.fn) / c.total, higher_is_better=False)
    for metric in ("log_loss", "fpr", cost, "roc_auc", "gini", "eer", "recall_at_fpr_0.1"):
        assert beats(board, metric) == {"good": ["poor"], "poor": []}
    with pytest.raises(se.InputError, match="cannot be ranked by calibration_ratio"):
        board.ranking("calibration_ratio")


@pytest.mark.parametrize("metric", ["accuracy", "log_loss", "roc_auc", "ks", "ece"])
def test_identical_models_do_not_beat_each_other(metric):
    true, scores = scores_with({"a": 2})
    assert beats(scored_board(true, scores | {"b": scores["a"]}), metric) == {"a": [], "b": []}


@pytest.mark.parametrize(("rows", "is_shown"), [(1, False), (5, False), (40, True)])
def test_always_right_against_always_wrong_needs_enough_rows(rows, is_shown):
    board = board_of([1] * rows, {"a": [1] * rows, "b": [0] * rows})
    assert bool(beats(board)["a"]) == is_shown


def test_few_clusters_or_telling_rows_prove_little():
    clustered = board_of([1] * 500, {"a": [1] * 500, "b": [0] * 500}, cluster=[*range(5)] * 100)
    assert not beats(clustered)["a"]
    true, predicted = noisy({"a": 0.8})
    worse = predicted["a"].copy()
    worse[np.flatnonzero(worse == true)[:5]] ^= 1
    assert not beats(board_of(true, predicted | {"b": worse}))["a"]


def test_a_perfect_value_on_two_rows_beats_nobody():
    true, predicted = noisy({"usual": 0.8})
    timid = np.zeros_like(true)
    timid[np.flatnonzero(true)[:2]] = 1
    assert beats(board_of(true, predicted | {"timid": timid}), "precision")["timid"] == []


@pytest.mark.parametrize("metric", ["f1_macro", "recall_macro", "fnr_macro", "balanced_accuracy"])
@pytest.mark.parametrize(("rare_rows", "is_shown"), [(2, False), (30, True)])
def test_a_rare_class_needs_enough_rows(metric, rare_rows, is_shown):
    true, predicted = noisy({"a": 0.9, "b": 0.9})
    predicted = {"a": [*predicted["a"], *[2] * rare_rows], "b": [*predicted["b"], *[0] * rare_rows]}
    board = board_of([*true, *[2] * rare_rows], predicted, se.Multiclass(3))
    assert bool(beats(board, metric)["a"]) == is_shown


def test_an_undefined_value_is_not_ranked():
    true, predicted = noisy({"silent": 0.5, "a": 0.9, "b": 0.6})
    board = board_of(true, predicted | {"silent": 0 * true})
    report = board.report(metrics="precision")
    models = report.to_dict()["models"]
    assert [model["rank"] for model in models] == [[1, 1], [2, 2], None]
    assert (models[-1]["name"], models[-1]["value"], models[-1]["beats"]) == ("silent", None, [])
    assert "undefined for them: silent" in report.to_text()
    assert "silent" in report.to_html()
    assert "model,silent" in report.to_csv()
    assert [model["rank"] for model in board.empty_like().ranking("f1").models] == [None] * 3
    assert board.empty_like().report().rows == 0


@pytest.mark.parametrize("max_bins", [4, None])
def test_bins_of_scores_make_no_lead(max_bins):
    # Both models put the rows in one order, but one crowds most of its scores into one bin.
    true, scores = scores_with({"spread": 1}, rows=4000)
    spread = scores["spread"]
    crowded = np.where(spread > np.quantile(spread, 0.2), 0.6 + spread * 1e-9, spread / 2)
    board = scored_board(true, scores | {"crowded": crowded}, se.Binary(max_bins=max_bins))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(se.ApproximationWarning, "issue", lambda message: None)
        for metric in ("roc_auc", "average_precision"):
            assert beats(board, metric) == {"spread": [], "crowded": []}


def test_a_label_that_one_model_predicts_can_be_named():
    predicted = {"a": ["x", "y"] * 100, "b": ["x", "z"] * 100}
    board = board_of(["x", "y"] * 100, predicted, se.Multiclass())
    assert [model["value"] for model in board.ranking("f1_macro").models] == [1, 1 / 3]
    assert [model["rank"] for model in board.ranking("precision[z]").models] == [(1, 1), None]


def test_the_report_ranks_by_its_first_metric(board):
    report = board.report(metrics=["fpr", "mcc"])
    result = json.loads(json.dumps(report.to_dict()))
    best = result["models"][0]
    assert (result["ranked_by"], result["rows"], len(result["pairs"])) == ("fpr", 2000, 6)
    assert (best["name"], best["rank"], len(best["beats"])) == ("best", [1, 1], 3)
    assert best["metrics"]["mcc"] == pytest.approx(board["best"].mcc())
    assert "best is the best" in report.to_text()
    assert ("model", "weak", "best_rank", 4) in report.to_records()


def test_names_stay_text():
    name = "<b>$x$|\x1b[0m"
    report = board_of(*noisy({name: 0.9, "b": 0.6})).report()
    for text in (report.to_text(), report.to_markdown(), report.to_html()):
        assert "\x1b" not in text
    assert "<b>$" not in report.to_markdown() + report.to_html()
    assert report.to_html().count("<img") == 1


def test_the_plot_lists_the_best_first(board):
    from matplotlib.figure import Figure

    ax = board.plot.ranking("accuracy", max_models=3, ax=Figure().subplots())
    assert ax.get_yticklabels()[0].get_text() == "best"
    assert ax.get_title().startswith("The first 3 of 4 models")


def test_gates_are_refused(board):
    with pytest.raises(se.InputError, match="gates, alarms and gaps are about one model"):
        board.require("accuracy>=0.5")
    for checks in (se.Checks(require="f1>=0.5"), se.Checks(require_each="f1>=0.5")):
        with pytest.raises(se.InputError, match="gates, alarms and gaps are about one model"):
            board.report(checks=checks)
    assert board.report(checks=se.Checks(expect_rows=2000)).verdict == "passed"


def test_saved_boards_merge_and_report(board, tmp_path, capsys):
    one, both = str(tmp_path / "one.state"), str(tmp_path / "both.state")
    board.save(one)
    board.save(both)
    assert main(["merge", one, both, "-o", both]) == 0
    assert main(["report", both, "--metric", "recall", "--format", "json"]) == 0
    expected = (board + board).report(metrics="recall").to_dict()
    assert json.loads(capsys.readouterr().out) == expected
    assert main(["report", both, "--require", "recall>=0.1"]) == 2
