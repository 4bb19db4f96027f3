"""The search for slices on which model B is worse than model A."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streameval as se
from streameval.cli.main import main

ROWS = 9000
OVER = ["region", "device"]


def frame(errors_of_b, labels=2):
    """Return rows on which A errs 10% of the time, and B as a function of the rows says."""
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(
        {
            "id": range(ROWS),
            "label": rng.integers(labels, size=ROWS),
            "region": rng.choice(["east", "north", "south", "west"], ROWS),
            "device": rng.choice(["app", "tv", "web"], ROWS),
            "age": rng.integers(100, size=ROWS),
        }
    )
    for name, errors in (("old", 0.1), ("new", errors_of_b(rows))):
        rows[name] = (rows.label + (rng.random(ROWS) < errors)) % labels
    return rows


def in_the_east(rows):
    return np.where(rows.region == "east", 0.25, 0.05)


def searched(rows, task=None, **settings):
    acc = se.Sliced(se.Comparison(task or se.Binary()), OVER, **settings)
    return acc.update(rows.label, rows.old, rows.new, over=rows)


def places(acc, metric="accuracy"):
    return [found["where"] for found in acc.weakest(metric)]


@pytest.mark.parametrize(
    ("errors_of_b", "expected"),
    [
        (lambda rows: 0.1, []),
        (lambda rows: np.where(rows.region == "east", 0.1, 0.01), []),
        (in_the_east, [{"region": "east"}]),
        (lambda rows: np.where(rows.region == "east", 0.4, 0.1), [{"region": "east"}]),
        (
            lambda rows: np.where((rows.region == "east") & (rows.device == "tv"), 0.5, 0.1),
            [{"region": "east", "device": "tv"}],
        ),
        (lambda rows: 0.2, [{}]),
        (lambda rows: np.where(rows.device == "tv", 0.5, 0.2), [{}, {"device": "tv"}]),
    ],
)
def test_only_what_got_worse_is_listed(errors_of_b, expected):
    assert places(searched(frame(errors_of_b))) == expected


@pytest.mark.parametrize("is_counted", [False, True])
def test_each_model_is_searched_at_its_own_threshold(tmp_path, capsys, is_counted):
    rows = frame(in_the_east)
    # One threshold for both would make a model predict a single label.
    scored = rows.assign(old=0.1 + 0.2 * rows.old, new=0.6 + 0.2 * rows.new)
    flags = "--task binary --score old new --threshold 0.3 0.8 --over region device --format json"
    if is_counted:
        scored = scored.value_counts(["label", "old", "new", *OVER]).reset_index()
        flags += " --count count"
    scored.round(1).to_csv(tmp_path / "rows.csv", index=False)
    assert main(["compare", str(tmp_path / "rows.csv"), "--fail-on-slices", *flags.split()]) == 1
    [found] = json.loads(capsys.readouterr().out)["slices"]
    east = rows[rows.region == "east"]
    assert (found["where"], found["rows"]) == ({"region": "east"}, len(east))
    assert found["a"] == pytest.approx(metrics.accuracy_score(east.label, east.old))
    assert found["b"] == pytest.approx(metrics.accuracy_score(east.label, east.new))
    assert found["interval"] == pytest.approx(searched(rows).weakest()[0]["interval"])


def test_b_is_not_worse_everywhere_if_it_is_better_somewhere():
    acc = searched(frame(lambda rows: np.where(rows.region == "east", 0.02, 0.25)))
    assert sorted(where["region"] for where in places(acc)) == ["north", "south", "west"]


@pytest.mark.parametrize("metric", ["accuracy", "recall", "precision", "f1"])
def test_values_are_those_of_scikit_learn(metric):
    rows = frame(in_the_east)
    east, rest = rows[rows.region == "east"], rows[rows.region != "east"]
    score = getattr(metrics, f"{metric}_score")
    (found,) = searched(rows).weakest(metric)
    assert found["a"] == pytest.approx(score(east.label, east.old))
    assert found["b"] == pytest.approx(score(east.label, east.new))
    assert found["value"] == pytest.approx(found["b"] - found["a"])
    elsewhere = score(rest.label, rest.new) - score(rest.label, rest.old)
    assert found["elsewhere"] == pytest.approx(elsewhere)
    alone = se.Comparison(se.Binary()).update(east.label, east.old, east.new)
    assert found["interval"] == pytest.approx(alone.difference(metric)[1:], abs=0.004)
    if metric == "accuracy":
        assert (found["fixed"], found["broken"]) == alone.mcnemar()[:2]


def test_scores_sets_shards_and_saved_states_give_the_same_findings(tmp_path):
    rows = frame(in_the_east)
    expected = searched(rows).weakest()
    searched(rows[:4000]).save(tmp_path / "first.state")
    assert se.load(tmp_path / "first.state").merge(searched(rows[4000:])).weakest() == expected

    scored = se.Sliced(se.Grouped(se.Comparison(se.Binary())), OVER)
    scored.update(
        rows.label, score_a=rows.old * 0.9, score_b=rows.new * 0.9, by=rows.age, over=rows
    )
    assert scored.weakest() == expected

    sets = [np.eye(2, dtype=int)[rows[name]] for name in ("label", "old", "new")]
    assert (
        se.Sliced(se.Comparison(se.Multilabel()), OVER).update(*sets, over=rows).weakest()
        == expected
    )


def test_a_few_clusters_do_not_make_a_regression():
    rows = frame(in_the_east)
    acc = se.Sliced(se.Jackknife(se.Comparison(se.Binary())), OVER)
    few = np.where(rows.region == "east", rows.id % 3, rows.id)
    columns = rows.label, rows.old, rows.new
    assert places(acc.copy().update(*columns, over=rows, cluster=few)) == []
    assert places(acc.update(*columns, over=rows, cluster=rows.id)) == [{"region": "east"}]


def test_dropping_some_right_predictions_does_not_lower_precision():
    truth = np.arange(5000) >= 50
    new = np.arange(5000) < 4850
    acc = se.Sliced(se.Comparison(se.Binary()), "all")
    acc.update(truth, np.ones(5000, bool), new, over={"all": np.zeros(5000, int)})
    assert acc.weakest("precision") == []


def test_a_column_that_was_not_searched_keeps_the_gate_from_passing():
    rows = frame(lambda rows: 0.05)
    checks = se.Checks(fail_on_slices=True)
    assert searched(rows).report(checks=checks).verdict == "passed"
    assert searched(rows, max_levels=3).report(checks=checks).verdict == "inconclusive"


def test_the_command_finds_what_python_does_and_leaves_the_comparison_alone(tmp_path, capsys):
    rows = frame(in_the_east, labels=3)
    both, old, new = (str(tmp_path / f"{name}.csv") for name in ("both", "old", "new"))
    rows.to_csv(both, index=False)
    rows.rename(columns={"old": "pred"}).drop(columns="new").to_csv(old, index=False)
    rows[["id", "new"]].rename(columns={"new": "pred"})[::-1].to_csv(new, index=False)

    def run(*words):
        status = main([*words, "--metric", "recall[1]", "--format", "json"])
        return status, json.loads(capsys.readouterr().out)

    one_file = "compare", both, "--pred", "old", "--pred", "new", "--require", "b.accuracy>0.5"
    expected = (
        searched(rows, se.Multiclass(), label=1).report(metric="recall[1]").to_dict()["slices"]
    )
    assert [found["where"] for found in expected] == [{"region": "east"}]
    status, report = run(*one_file, "--over", *OVER)
    assert report.pop("slices") == json.loads(json.dumps(expected))
    assert (status, report) == run(*one_file)

    search = "--over", *OVER, "--fail-on-slices"
    status, report = run("compare", old, "--against", new, "--id", "id", *search, "--examples", "2")
    assert (status, report["gates"][0]["found"]) == (1, ["region = east"])
    examples = report["slices"][0]["examples"]
    assert len(examples) == 2
    for example in examples:
        row = rows.iloc[int(example["cells"]["id"])]
        assert row.old == row.label == 1 != row.new

    assert run("slices", both, "--pred", "new", *search)[0] == 1
    assert run("slices", both, "--pred", "old", *search)[0] == 0


def test_every_format_says_where_b_is_worse():
    report = searched(frame(in_the_east)).report()
    for text in (report.to_text(), report.to_markdown(), report.to_html()):
        assert "B is worse where region = east" in text
        assert "regressed slice" in text
    assert "slice,region = east,broken," in report.to_csv()
    assert "B is worse everywhere" in searched(frame(lambda rows: 0.2)).report().to_text()
