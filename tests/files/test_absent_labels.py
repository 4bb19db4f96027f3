"""`--unlabelled estimate` gives what `PartlyLabelled.update` does, wherever the labels are."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se

pytestmark = pytest.mark.filterwarnings("ignore:Labelled")
CLASSES = {"numbers": [0, 1, 2], "words": ["cat", "dog", "owl"]}


def sample(classes, rows=90):
    rng = np.random.default_rng(0)
    predicted = rng.integers(0, len(classes), rows)
    true = np.where(rng.random(rows) < 0.7, predicted, rng.integers(0, len(classes), rows))
    labels = [classes[each] if row % 3 == 2 else None for row, each in enumerate(true)]
    return pd.DataFrame(
        {
            "id": range(rows),
            "label": pd.Series(labels, dtype=object),
            "pred": [classes[each] for each in predicted],
        }
    )


def counted(frame, task=se.Multiclass):
    return se.PartlyLabelled(task()).update(frame["label"].tolist(), frame["pred"].tolist())


def write(frame, path):
    if path.endswith(".csv"):
        frame.to_csv(path, index=False)
    elif path.endswith(".jsonl"):
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_parquet(path)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("classes", [[0, 1], *CLASSES.values()], ids=["binary", *CLASSES])
def test_every_route_gives_the_same_counts(run, suffix, classes):
    frame = sample(classes)
    task = se.Binary if len(classes) == 2 else se.Multiclass
    expected = counted(frame, task)
    write(frame, f"both.{suffix}")
    write(frame[["id", "pred"]], f"pred.{suffix}")
    write(frame[["id", "label"]].dropna(), f"some.{suffix}")
    write(frame[["id", "label"]], f"sheet.{suffix}")
    flags = f"--unlabelled estimate --task {task.__name__.lower()} --save out"

    assert se.evaluate(se.PartlyLabelled(task()), f"both.{suffix}") == expected
    assert se.evaluate(task(), f"both.{suffix}", unlabelled="estimate") == expected
    for truth in (f"some.{suffix} --id id", f"sheet.{suffix} --id id"):
        result = run(f"score pred.{suffix} --truth {truth} {flags} --format json")
        assert se.load("out") == expected
        assert result.json["labelling"]["labelled"] == 30
    if suffix != "parquet":
        with se.follow(se.PartlyLabelled(task()), f"both.{suffix}", state="s") as follower:
            assert follower.poll() == expected


def test_a_marker_among_numbers_is_no_label_and_among_words_is_refused(run):
    frame = sample(CLASSES["numbers"])
    frame.to_csv("rows.csv", index=False, na_rep="NA")
    assert se.evaluate(se.Multiclass(), "rows.csv", unlabelled="estimate") == counted(frame)
    report = run("score rows.csv --truth rows.csv --id id --unlabelled estimate --format json").json
    assert report["labelling"]["labelled"] == 30
    sample(CLASSES["words"]).to_csv("rows.csv", index=False, na_rep="NA")
    assert "may stand for no label" in run("score rows.csv --unlabelled estimate").err


@pytest.mark.parametrize("command", ["score", "follow --once --state s"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_the_column_may_be_absent_unless_it_is_named(run, command, suffix):
    write(sample(CLASSES["words"])[["pred"]], f"pred.{suffix}")
    command += f" pred.{suffix} --unlabelled estimate --format json"
    mistyped = run(command, "--true lable")
    assert mistyped.status == 2
    assert "'lable'" in mistyped.err
    assert run(command).json["rows"] == 90


@pytest.mark.parametrize(("field", "named"), [("label", None), ("y_true", None), ("own", "own")])
def test_a_json_field_may_first_come_after_many_rows(run, field, named):
    records = [{"pred": 1}] * 1500 + [{"pred": 1, field: 0}, {"pred": 1, field: 1}]
    Path("rows.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    template = se.PartlyLabelled(se.Binary())
    acc = se.evaluate(template, "rows.jsonl", y_true=named)
    assert (acc.rows, acc.labelled.rows) == (1502, 2)
    with se.follow(template, "rows.jsonl", y_true=named, state="s", once=True) as follower:
        assert follower.poll() == acc


def test_the_report_says_that_unlabelled_rows_are_counted(run):
    write(sample([0, 1]), "rows.csv")
    text = run("score rows.csv --truth rows.csv --id id --unlabelled estimate").out
    assert "counted without one: 60" in text
    assert "never counted" not in text


def test_a_class_named_estimate_can_be_assumed(run):
    Path("p.csv").write_text("id,pred\n1,estimate\n2,quote\n")
    Path("t.csv").write_text("id,label\n2,quote\n")
    report = run(
        "score p.csv --truth t.csv --id id --unlabelled assume:estimate --format json"
    ).json
    assert (report["labelling"]["assumed"], report["metrics"]["accuracy"]) == (1, 1)


def test_what_cannot_be_estimated_is_refused(run):
    write(sample([0, 1]), "rows.csv")
    with pytest.raises(se.InputError, match="counts every prediction"):
        se.evaluate(se.PartlyLabelled(se.Binary()), "rows.csv", unlabelled="skip")
    assert "one model" in run("score rows.csv --unlabelled estimate --jackknife").err
