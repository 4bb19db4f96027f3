"""`compare` as a release gate: each model's threshold and name, and the files that it writes."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, recall_score

import streameval as se
from streameval.cli.main import main
from streameval.report.comment import MOST_BYTES

RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 2, 600)
OLD, NEW = (0.3 * TRUE + 0.7 * RNG.random((2, 600))).round(2)
GROUP = RNG.choice(["de", "en"], 600)
SCORES = "models.csv --score old --score new"


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"label": TRUE, "old": OLD, "new": NEW, "group": GROUP})
    frame.to_csv("models.csv", index=False)

    def run(words):
        status = main(["compare", *words.split()])
        printed = capsys.readouterr()
        return status, printed.out or printed.err

    return run


def counted(rows=slice(None), **settings):
    acc = se.Comparison(se.Binary(), **settings)
    return acc.update(TRUE[rows], score_a=OLD[rows], score_b=NEW[rows])


def test_each_model_has_its_threshold_through_wrappers_shards_and_saving(tmp_path):
    weights = np.arange(600) % 3 + 0.5
    shards = []
    for rows in (slice(250), slice(250, None)):
        acc = se.Grouped(se.Jackknife(se.Comparison(se.Binary(), thresholds=(0.5, 0.4))))
        columns = {"score_a": OLD, "score_b": NEW, "by": GROUP, "sample_weight": weights}
        acc.update(TRUE[rows], **{name: column[rows] for name, column in columns.items()})
        acc.save(tmp_path / "shard.state")
        shards.append(pickle.loads(pickle.dumps(se.load(tmp_path / "shard.state"))))
    both = shards[0].merge(shards[1]).total().total()
    for model, scores, threshold in ((both.a, OLD, 0.5), (both.b, NEW, 0.4)):
        assert model.spec == se.Binary(threshold=threshold).spec
        expected = f1_score(TRUE, scores >= threshold, sample_weight=weights)
        assert model.f1() == pytest.approx(expected)


def test_thresholds_must_match_to_merge_and_names_need_not():
    for other in (None, (0.5, 0.3), (0.4, 0.5)):
        with pytest.raises(ValueError, match="threshold"):
            counted(thresholds=(0.5, 0.4)).merge(counted(thresholds=other))
    merged = counted(slice(9), names=("x", "y")).merge(counted(slice(9, None), names=("p", "q")))
    assert merged.report().names == {"a": "x", "b": "y"}
    assert merged.report().metrics == counted(thresholds=(0.5, 0.5)).report().metrics


def test_a_multilabel_model_may_have_a_threshold_for_each_label():
    true = np.column_stack([TRUE, 1 - TRUE])
    scores = np.column_stack([OLD, NEW])
    template = se.Multilabel(labels=["x", "y"])
    both = se.Comparison(template, thresholds=(0.5, [0.3, 0.6]))
    both.update(true, score_a=scores, score_b=scores)
    assert both.b == se.Multilabel(["x", "y"], threshold=[0.3, 0.6]).update(true, y_score=scores)
    assert both.a == template.update(true, y_score=scores)


@pytest.mark.parametrize(
    "settings",
    [{"thresholds": bad} for bad in (0.5, (0.5,), (0.5, 2), (0.5, None), {0.1, 0.2})]
    + [{"names": bad} for bad in ("ab", ("x", "x"), ("x", ""), (1, 2))],
)
def test_bad_pairs_are_refused(settings):
    with pytest.raises(se.InputError):
        se.Comparison(se.Binary(), **settings)


def test_thresholds_with_nothing_to_do_are_refused(compare):
    with pytest.raises(se.InputError, match="no effect"):
        se.Comparison(se.Binary(), thresholds=(0.5, 0.4)).update([1], [1], [0])
    for flags in ("--threshold .1,.2,.3", "--threshold-b .4", "--markdown models.csv"):
        assert compare(f"{SCORES} {flags}")[0] == 2


@pytest.mark.parametrize(
    "flags",
    ["--threshold .5 --threshold .4", "--threshold .5,.4", "--threshold-a .5 --threshold-b .4"],
)
def test_the_command_takes_two_thresholds(compare, flags):
    report = json.loads(compare(f"{SCORES} {flags} --format json")[1])
    assert report["thresholds"] == {"a": 0.5, "b": 0.4}
    assert report["names"] == {"a": "old", "b": "new"}
    assert report["models"]["a"]["recall"] == pytest.approx(recall_score(TRUE, OLD >= 0.5))
    assert report["models"]["b"]["recall"] == pytest.approx(recall_score(TRUE, NEW >= 0.4))


@pytest.mark.parametrize("method", ["require", "require_each"])
@pytest.mark.parametrize(
    ("gate", "status"),
    [
        ("b.recall>=0.8", 0),
        ("a.recall>=0.8", 1),
        ("b.recall.low>=0.7", 0),
        ("b.recall.low>=0.86", 1),
        ("b.recall.high>=0.99", 1),
        ("diff.recall.low>-0.05", 0),
        ("diff.recall.low>0.1", 1),
        ("diff.f1.high>=0", 0),
        ("gain.fpr.high>=0", 1),
    ],
)
def test_gates_on_the_candidate_and_on_the_change(compare, method, gate, status):
    flag = method.replace("_", "-")
    assert compare(f"{SCORES} --threshold .5,.4 --by group --{flag} {gate}")[0] == status
    acc = se.Grouped(se.Comparison(se.Binary(), thresholds=(0.5, 0.4)))
    acc.update(TRUE, score_a=OLD, score_b=NEW, by=GROUP)
    verdict = acc.report(checks=se.Checks(**{method: gate})).verdict
    assert verdict == ("failed" if status else "passed")


def test_models_are_named_by_the_part_of_their_paths_that_differs(compare, tmp_path):
    for folder, scores in (("v1", OLD), ("v2", NEW)):
        (tmp_path / folder).mkdir()
        frame = pd.DataFrame({"label": TRUE, "pred": (scores > 0.5).astype(int)})
        frame.to_csv(f"{folder}/p.csv", index=False)
    old, new = tmp_path / "v1/p.csv", tmp_path / "v2/p.csv"
    both = se.evaluate(se.Comparison(se.Binary()), old, against=new)
    assert both.report().names == {"a": "v1/p.csv", "b": "v2/p.csv"}
    assert "accuracy: v2/p.csv is" in compare("v1/p.csv --against v2/p.csv")[1]
    assert "accuracy: y is" in compare("v1/p.csv --against v2/p.csv --names x y")[1]


def test_one_run_writes_a_page_and_a_comment_with_the_verdict_first(compare, tmp_path):
    gates = "--require b.recall>=0.5 --require b.f1>=0.99"
    status, printed = compare(f"{SCORES} {gates} --html p.html --markdown c.md --format json")
    assert (status, json.loads(printed)["verdict"]) == (1, "failed")
    assert (tmp_path / "c.md").read_text("utf-8").startswith("**Failed: 1 of 2 gates.**")
    for name in ("p.html", "c.md"):
        text = (tmp_path / name).read_text("utf-8")
        parts = "Failed: 1", "fails: it is", "Candidate (B): new", "What changed", "McNemar"
        places = [text.index(part) for part in parts]
        assert places == sorted(places)


def test_a_multilabel_list_in_the_command_is_still_one_for_each_label(compare):
    columns = {"x": TRUE, "y": 1 - TRUE, "a0": OLD, "a1": NEW, "b0": NEW, "b1": OLD}
    pd.DataFrame(columns).to_csv("sets.csv", index=False)
    command = "sets.csv --task multilabel --true x,y --score a0,a1 --score b0,b1 --format json"
    shared = json.loads(compare(f"{command} --threshold .3,.6")[1])
    assert shared["thresholds"] == {"a": [0.3, 0.6], "b": [0.3, 0.6]}
    own = json.loads(compare(f"{command} --threshold-a .5 --threshold-b .3,.6")[1])
    assert own["thresholds"] == {"a": 0.5, "b": [0.3, 0.6]}
    assert own["models"]["b"] == shared["models"]["b"]


def test_two_files_take_two_thresholds(compare):
    for name, scores in (("old.csv", OLD), ("new.csv", NEW)):
        pd.DataFrame({"label": TRUE, "score": scores}).to_csv(name, index=False)
    printed = compare("old.csv --against new.csv --score score --threshold .5,.4 --format json")[1]
    assert json.loads(printed)["models"]["b"]["f1"] == pytest.approx(f1_score(TRUE, NEW >= 0.4))


def test_names_stay_text():
    report = counted(names=("<b>$^$|", "\x1b[2J\n@all")).report()
    for text in (report.to_html(), report._repr_html_(), report.to_markdown()):
        assert "<b>$" not in text
        assert "\x1b" not in text
    assert "\\@all" in report.to_markdown()
    assert "\x1b" not in report.to_text()


def test_a_comment_is_bounded():
    labels = [f"{number}{'é' * 3000}" for number in range(40)]
    acc = se.Comparison(se.Multiclass()).update(labels, labels, labels)
    gates = [f"b.accuracy>={bound / 100}" for bound in range(30)] + ["b.accuracy>2"]
    comment = acc.report(checks=se.Checks(require=gates)).to_markdown()
    assert len(comment.encode()) <= MOST_BYTES
    assert "fails" in comment.splitlines()[2]
    assert "did not fit" in comment
