"""Drift sees each prediction once, when it comes, although the metrics wait for its label."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval import storage
from streameval.following import pending_store
from tests.following.logs import append, as_json

pytestmark = pytest.mark.filterwarnings("ignore:Labelled", "ignore:.*share of")

FOLLOW = "follow p --state s --once"
WINDOWS = "--time step --every 100 --keep 40 --format json"
BINARY = f"--task binary --score score {WINDOWS}"
JOIN = "--truth t --id id"
LATE = f"{JOIN} --wait 600 --unlabelled 0"
ALARM = "--alarm drift --alarm-reference 6"


def predictions():
    """Return 12 windows of 100 rows, of which the last four have far higher scores."""
    rng = np.random.default_rng(0)
    steps = np.arange(1200)
    scores = np.round(rng.random(1200) ** np.where(steps < 800, 4, 0.5), 3)
    return pd.DataFrame(
        {
            "id": steps,
            "step": steps,
            "score": scores,
            "p0": 1 - scores,
            "p1": scores,
            "bit": (scores > 0.5).astype(int),
            "animal": np.where(scores < 0.5, "cat", "dog"),
            "region": np.where(steps % 3, "north", "south"),
        }
    )


def write(rows, path="p", labelled=range(0, 500, 7)):
    """Add predictions to a log, and write labels for a few of the early ones."""
    append(rows.to_json(orient="records", lines=True), path)
    labels = ({"id": id, "label": id % 2, "kind": ["cat", "dog"][id % 2]} for id in labelled)
    Path("t").write_text(as_json(labels))


def without_labels(run, flags=BINARY, path="p"):
    """Return the counts of a log's predictions, in a run that reads no label."""
    run("score", path, flags, "--unlabelled estimate --save alone")
    return se.load("alone")


def has_same_drift(acc, expected):
    return acc.drift(6) == expected.drift(6)


@pytest.mark.parametrize("command", ["score p", FOLLOW])
@pytest.mark.parametrize(
    ("flags", "joining"),
    [
        (f"{BINARY} --by region", "--wait 600 --unlabelled 0"),
        (f"{BINARY} --where region=north", "--unlabelled skip"),
        (BINARY, "--wait 600 --unlabelled skip --jackknife"),
        (f"--task multiclass --pred animal {WINDOWS}", "--true kind --wait 600 --unlabelled cat"),
        (
            f"--task multiclass --score p0 p1 --curves {WINDOWS}",
            "--wait 600 --unlabelled skip",
        ),
    ],
)
def test_drift_is_that_of_a_run_with_no_labels(run, command, flags, joining):
    write(predictions())
    saving = "" if command == FOLLOW else "--save s"
    report = json.loads(run(command, flags, JOIN, joining, ALARM, saving).out)
    expected = json.loads(run("score p --unlabelled estimate", flags, ALARM).out)
    assert report["rows"] < expected["rows"]
    assert {alarm["since"] for alarm in report["alarms"]} == {800}
    saved = json.loads(run("report s --format json", ALARM).out)
    for key in ("drift", "alarms", "alarm_checks"):
        assert report[key] == saved[key] == expected[key]


def test_python_gives_what_the_command_gives(run):
    write(predictions())
    expected = without_labels(run)
    template = se.Windowed(se.Binary(), every=100, keep=40)
    options = {"y_score": "score", "time": "step", "truth": "t", "id": "id", "wait": 600}
    scored = se.evaluate(template, "p", unlabelled=0, **options)
    checks = se.Checks(alarms="drift", alarm_reference=6)
    with se.follow(template, "p", unlabelled=0, checks=checks, state="s", **options) as follower:
        followed = follower.poll()
        assert follower.status()["drift"]["newest"]["window"] == 1000
        assert follower.alarms == expected.alarms("drift", reference=6) != []
    for acc in (scored, followed, pickle.loads(pickle.dumps(followed)), template + followed):
        assert has_same_drift(acc, expected)


@pytest.mark.parametrize("step", [(pending_store.PendingStore, "commit"), (os, "replace")])
def test_repeats_corrections_and_crashes_count_no_prediction_twice(run, monkeypatch, step):
    def crash(*arguments):
        raise KeyboardInterrupt

    rows = predictions()
    write(rows[:600])
    run(FOLLOW, BINARY, LATE)
    for start in (600, 900):
        write(rows[start - 50 : start + 300])
        append(as_json([{"id": 490, "label": start // 300 % 2}] * (start // 300)), "t")
        with monkeypatch.context() as patch:
            patch.setattr(*step, crash)
            assert run(FOLLOW, BINARY, LATE, "--if-rewritten skip").status == 130
        report = run(FOLLOW, BINARY, LATE, "--if-rewritten skip").json
    assert report["labelling"]["repeated_predictions"] == 100
    write(rows, "once")
    assert has_same_drift(se.load("s"), without_labels(run, path="once"))


def test_drift_goes_on_while_the_labels_are_missing(run):
    rows = predictions()
    write(rows[:600])
    run(FOLLOW, BINARY, LATE)
    write(rows[600:])
    labels = Path("t").read_bytes()
    os.remove("t")
    with pytest.warns(UserWarning, match="missing"), se.follow(state="s") as follower:
        counts = follower.poll()
    assert counts.report().labelling["predictions"] == 600
    assert has_same_drift(counts, without_labels(run))
    Path("t").write_bytes(labels)
    run("follow --state s --once")
    assert has_same_drift(se.load("s"), without_labels(run))


def test_shards_merge_though_one_has_no_label_yet(run):
    rows = predictions()
    write(rows[:700], "early"), write(rows[700:], "late"), write(rows)
    for name in ("early", "late"):
        run("follow", name, f"--state {name}.state --once", BINARY, LATE)
    assert se.load("late.state").rows == 0
    run("merge late.state early.state --save sum")
    expected = without_labels(run)
    assert has_same_drift(se.load("sum"), expected)
    assert has_same_drift(se.load("early.state") + se.load("late.state"), expected)


def test_a_monitor_with_no_label_yet_shows_drift_on_its_page(run):
    write(predictions(), labelled=())
    flags = f"{JOIN} --wait 5000 --unlabelled 0 --html page.html"
    report = json.loads(run(FOLLOW, BINARY, flags, ALARM).out)
    assert (report["rows"], report["verdict"]) == (0, "failed")
    page = Path("page.html").read_text()
    assert "Drift at step 1000" in page.replace("1,000", "1000")
    assert "Drift from 6 reference windows" in page


@pytest.mark.parametrize("unlabelled", ["0", "estimate"])
def test_a_page_is_drawn_before_any_window_is_closed(run, unlabelled):
    write(predictions())
    flags = f"{JOIN} --wait 5000 --unlabelled {unlabelled} --by region --html page.html"
    assert run(FOLLOW, BINARY, flags).json["provisional"]["closed_rows"] == 0
    assert "the 0 rows in closed windows" in Path("page.html").read_text()
    with pytest.raises(se.InputError, match="every window still waits"):
        se.load("s").plot.by_group()


def test_numbers_become_text_beside_a_true_label_that_is_text(run):
    rows = predictions()
    flags = f"--task multiclass --pred bit {WINDOWS} {JOIN} --unlabelled skip"
    write(rows[:700], "early"), write(rows[700:], "late", labelled=range(1, 1200, 7))
    append(as_json([{"id": 700, "label": "other"}]), "t")
    for name in ("early", "late"):
        run("score", name, f"--save {name}.state", flags)
    run("merge early.state late.state --save sum")
    windows = se.load("sum").relabel({"0": "cat", "1": "dog"}).drift()
    assert [list(each["label_shares"]) for each in windows] == [["cat", "dog"]] * 12


def test_parts_and_changed_copies_keep_their_predictions(run):
    write(predictions())
    options = {"y_score": "score", "time": "step", "by": "region"}
    late = {"truth": "t", "id": "id", "wait": 600, "unlabelled": 0}
    template = se.Grouped(se.Windowed(se.Binary(), every=100))
    acc = se.evaluate(template, "p", **options, **late)
    expected = se.evaluate(template, "p", **options, unlabelled="estimate")
    for change in (
        lambda each: each["south"],
        lambda each: each.total(),
        lambda each: each.total().coarsened(200),
        lambda each: each.relabel({0: "ok", 1: "fraud"}),
        lambda each: each.copy().reset_reference(900),
    ):
        assert has_same_drift(se.from_bytes(change(acc).to_bytes()), change(expected))


def test_a_reset_reference_lasts_through_restarts(run):
    rows = predictions()
    write(rows[:1000])
    run(FOLLOW, BINARY, LATE)
    run(FOLLOW, BINARY, LATE, "--reset-reference 800")
    write(rows[1000:])
    assert run(FOLLOW, BINARY, LATE).json["drift"]["reference"]["since"] == 800


def test_rows_from_elsewhere_leave_drift_in_doubt(run):
    write(predictions()[:800])
    run("score p --save s", BINARY, JOIN, "--wait 100 --unlabelled 0")
    acc = se.load("s")
    assert acc.alarms("drift", reference=6) == []
    acc.update([1], y_score=[0.5], time=0)
    with pytest.raises(se.InconclusiveError, match="drift needs every prediction"):
        acc.alarms("drift", reference=6)


@pytest.mark.parametrize("command", ["score p", FOLLOW])
def test_bad_predictions_leave_drift_in_doubt_before_their_labels_come(run, command):
    rows = predictions()[:800]
    write(rows.assign(score=rows.score.where(rows.step < 790)))
    saving = "" if command == FOLLOW else "--save s"
    doubted = run(command, BINARY, LATE, ALARM, saving)
    assert (doubted.status, "drift lacks 10 bad predictions" in doubted.err) == (1, True)
    assert run("report s", ALARM).status == 1
    assert run("report s --on-bad-row skip", ALARM).status == 0
    assert run(command, BINARY, LATE, ALARM, "--on-bad-row skip").status == 0


@pytest.mark.parametrize("command", ["score p", FOLLOW])
def test_a_third_label_with_no_true_one_is_refused_unless_both_are_named(run, command):
    rows = predictions()
    write(rows.assign(bit=rows.bit.where(rows.step != 1100, 2)))
    flags = f"--task binary --pred bit {WINDOWS} {JOIN} --unlabelled skip"
    refused = run(command, flags)
    assert (refused.status, "--negative" in refused.err) == (2, True)
    assert run(command, flags, "--negative 0").json["rows"] == 72


def test_only_runs_that_leave_predictions_out_count_them_apart(run):
    write(predictions())
    for flags, is_apart in [
        (LATE, True),
        (f"{JOIN} --unlabelled 0", False),
        (f"{JOIN} --wait 600 --unlabelled estimate", False),
    ]:
        run("score p --save s", BINARY, flags)
        header, _ = storage.decode(Path("s").read_bytes())
        assert ("predictions" in header) == is_apart


def test_predictions_that_belong_to_another_state_are_refused(run):
    write(predictions())
    run("score p --save s", BINARY, LATE)
    run("score p --save grouped --by region", BINARY, LATE)
    header, arrays = storage.decode(Path("s").read_bytes())
    other_header, other_arrays = storage.decode(Path("grouped").read_bytes())
    header["predictions"] = other_header["predictions"]
    theirs = {name: each for name, each in other_arrays.items() if name.startswith("predictions/")}
    with pytest.raises(se.FormatError, match="predictions do not belong"):
        se.from_bytes(storage.encode(header, arrays | theirs))
