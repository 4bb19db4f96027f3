"""Labels that come apart from their predictions. `follow` and `score` give the same answers."""

import json
import os
import resource
import shutil
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pa_csv
import pytest
from sklearn import metrics

import streameval as se
from streameval.following import pending_store
from tests.following import fraud
from tests.following.logs import append, as_json
from tests.kinds import close

BOTH = "p --truth t --id id --task binary --format json"
DAY = 86_400


def predictions(*rows):
    return as_json({"id": id, "pred": pred, "ts": 1.7e9 + day * DAY} for id, pred, day in rows)


def labels(*rows):
    return as_json({"id": id, "label": label} for id, label in rows)


EXAMPLE = {
    "p": predictions(*zip("abcde", [1, 1, 0, 0, 1], [0] * 5, strict=True)),
    "t": labels(*zip("cabxb", [1, 1, 1, 0, 0], strict=True)),
}
LATER = predictions(*((f"later{n}", 0, 9) for n in range(3)))


def cells(path="s"):
    acc = se.load(path)
    (tn, fp), (fn, tp) = getattr(acc, "total", lambda: acc)().confusion_matrix()
    return tp, fp, fn, tn


@pytest.mark.parametrize(("unlabelled", "expected"), [("skip", (1, 1, 1, 0)), ("0", (1, 2, 1, 1))])
def test_the_worked_example(run, unlabelled, expected):
    flags = f"{BOTH} --repeated last --unlabelled {unlabelled}"
    found = run("score", flags, "--save s", files=EXAMPLE).json["labelling"]
    assert cells() == expected
    counts = "labelled", "predictions", "labels_without_prediction", "corrected", "assumed"
    assert [found[name] for name in counts] == [3, 5, 1, 1, 2 * (unlabelled == "0")]
    append(LATER, "p")
    found = run("follow", flags, "--time ts --wait 1d --once --state f").json["labelling"]
    assert cells("f") == expected
    assert [found[name] for name in counts] == [3, 8, 1, 1, 2 * (unlabelled == "0")]


def test_scores_defaults_refuse_and_name_the_remedy(run):
    assert (
        "1 id is repeated, such as ['b'] (--repeated last" in run("score", BOTH, files=EXAMPLE).err
    )
    message = run("score", BOTH, "--repeated first").err
    assert (
        "missing from them, such as ['x']; 2 ids are extra in them, such as ['d', 'e']" in message
    )
    assert "--unlabelled skip" in message


def test_in_python(run):
    run("score", BOTH, files=EXAMPLE)
    with pytest.warns(UserWarning, match="Labelled: 3 of 5 predictions"):
        acc = se.evaluate(se.Binary(), "p", truth="t", id="id", repeated="first", unlabelled=0)
    assert acc.confusion_matrix().tolist() == [[1, 1], [1, 2]]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [(7, "7", True), (7.0, " 7", True), ("7.0", 7, True), ("-0", 0, True), ("007", 7, False),
     ("1.10", "1.1", False), ("e\u0301", "\xe9", True), (2**63 + 1, 2**63, False),
     ("a" * 40 + "b", "a" * 40 + "c", False), ("a", "a\0", False), ("\ud800", "\ud800", True)],
)  # fmt: skip
def test_how_ids_are_spelled(run, one, other, is_same):
    files = {"p": predictions((one, 1, 0), ("z", 1, 0)), "t": labels((other, 1), ("z", 1))}
    for command in ("score --unlabelled skip", "follow --once --state s"):
        assert run(command, BOTH, files=files).json["rows"] == 1 + is_same


FLAGS = [
    "--repeated last --unlabelled 0",
    "--repeated first --unlabelled skip --by region",
    "--repeated last --unlabelled 0 --by region --max-bins 16 --cluster customer",
    "--repeated last --unlabelled 0 --where region!=south --keep 3",
    "--repeated last --unlabelled skip --ignore 0 --weight amount",
]


def metrics_in(report):
    """Those of the closed windows, which are undefined if none is kept, and any of all the rows."""
    provisional = report.get("provisional", {"metrics": {}})
    found = [*report["metrics"].values(), *provisional["metrics"].values()]
    return np.array(found, float).tolist()


@pytest.mark.parametrize("flags", FLAGS)
def test_following_bit_by_bit_ends_as_scoring_does(run, flags, monkeypatch):
    monkeypatch.setattr(pending_store, "_IDS_A_SHARE", 150)
    flags = f"{BOTH} --score score --time ts --every day --wait 5d {flags}"
    for new_predictions, new_labels in (world := fraud.World(days=16, rows=60)).days():
        append(as_json(new_predictions) + "damaged\n", "p"), append(as_json(new_labels), "t")
        followed = run("follow --once --state s", flags).json
    scored = run("score --on-bad-row skip --save whole", flags).json
    assert followed["labelling"] == scored["labelling"]
    assert followed["skipped"] == scored["skipped"] == 16
    assert metrics_in(followed) == close(metrics_in(scored))
    assert not np.isnan(metrics_in(scored)).all()
    assert "--weight" in flags or se.load("s") == se.load("whole")
    assert run("follow --once --state replay", flags).json["labelling"] == scored["labelling"]
    assert "--weight" in flags or se.load("replay") == se.load("whole")
    assert run("report s --format json").json["labelling"] == scored["labelling"]
    with duckdb.connect("s.waiting") as room:
        kept = len(room.sql("from predictions where kept").fetchall())
    assert kept <= (world.predictions.ts > world.predictions.ts.max() - 5 * DAY).sum()


def test_windows_agree_with_pandas_and_those_that_wait_are_marked(run):
    world = fraud.World(days=12, rows=100)
    files = {"p": as_json(world.predictions.to_dict("records")), "t": as_json(world.labels)}
    flags = f"{BOTH} --score score --time ts --every day --wait 5d --repeated last --unlabelled 0"
    report, rows = run("score", flags, files=files).json, world.joined(5 * DAY)
    days = rows.groupby(rows.ts // DAY)
    each = zip(report["windows"], report["labelling"]["windows"], days, strict=True)
    for window, labelling, (_, own) in each:
        counted = own.dropna()
        assert window["metrics"]["accuracy"] == pytest.approx(
            metrics.accuracy_score(counted.label, counted.score >= 0.5)
        )
        assert window["is_waiting"] == own.label.isna().any()
        assert labelling["share_labelled"] == pytest.approx(own.is_labelled.mean())
        assert labelling["corrected"] == own.corrections.sum()
    for format in ("table", "markdown", "csv"):
        assert "share_labelled" in (out := run("score", flags.replace("json", format)).out)
        assert "(waiting)" in out or "labelling,,waiting" in out
    assert run("score", flags, "--require share_labelled>0.99 --save s --html s.html").status == 1
    assert "still waiting" in open("s.html").read()  # noqa: SIM115
    weeks = run("report s --every 4d --format json").json["labelling"]
    assert (len(weeks["windows"]), weeks["assumed"]) == (3, report["labelling"]["assumed"])
    run("merge s -o m")
    assert run("report m --format json").json["labelling"] == report["labelling"]


WAITING = f"follow {BOTH} --once --state s --time ts --every day --wait 3d"


@pytest.mark.parametrize("days", [[14_000], [14_000] * 5, [300], [2.5]])
def test_rows_dated_far_ahead_end_no_wait(run, days):
    odd = ((f"odd{n}", 0, day) for n, day in enumerate(days))
    files = {"p": predictions(*((n, 0, n / 10 - 1) for n in range(11)), *odd), "t": ""}
    assert run(WAITING, "--unlabelled 0", files=files).json["labelling"]["assumed"] == 0


def test_a_label_after_the_wait_has_no_prediction_and_does_not_stay(run):
    run(WAITING, "--unlabelled 0", files={"p": predictions(("a", 1, 0)) + LATER, "t": ""})
    append(labels(("a", 1)), "t")
    found = run(WAITING, "--unlabelled 0").json["labelling"]
    assert (found["labels_without_prediction"], cells()) == (1, (0, 1, 0, 0))
    append(predictions(*((n, 0, 20) for n in range(3))), "p")
    assert run(WAITING, "--unlabelled 0").json["labelling"]["labels_without_prediction"] == 1
    with duckdb.connect("s.waiting") as room:
        assert room.sql("from labels").fetchall() == []


def test_a_repeated_prediction_counts_once(run):
    run(WAITING, files={"p": predictions(("a", 1, 0)), "t": labels(("a", 1))})
    append(predictions(("a", 0, 1)), "p")
    assert run(WAITING).json["labelling"]["repeated_predictions"] == 1
    assert cells() == (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("stops", "cause", "goes_on"),
    [
        ("--repeated error", "1 id is repeated", "--repeated last"),
        ("--unlabelled error", "2 ids are extra", "--unlabelled skip"),
        (
            "--negative 0 --unlabelled no",
            "--unlabelled names a label",
            "--negative 0 --unlabelled 0",
        ),
    ],
)
def test_a_policy_that_stops_it_can_be_changed_and_nothing_is_lost(run, stops, cause, goes_on):
    ran = run(WAITING, stops, files=EXAMPLE | {"p": EXAMPLE["p"] + LATER})
    assert (ran.status, cause in ran.err) == (2, True), ran.err
    assert run(WAITING, goes_on).json["labelling"]["labelled"] == 3
    assert "other options" in run(WAITING, stops).err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("follow p --state s --truth t", "both --truth and --id"),
        ("follow p --state s --truth t --id id --unlabelled 0", "needs --wait"),
        ("follow p --state s --truth t --id id --wait 3d", "needs --time"),
        ("follow p --state s --truth u --id id", "no such file"),
        ("score p --truth t --repeated last", "both --truth and --id"),
        ("score p --truth t --id id --time ts --wait soon", "not a duration"),
        ("score kafka://127.0.0.1:1/p", "follow --once"),
    ],
)
def test_usage(run, flags, cause):
    ran = run(flags, files=EXAMPLE)
    assert (ran.status, cause in ran.err) == (2, True), ran.err


@pytest.mark.parametrize("lost", ["s", "s.waiting"])
def test_a_state_and_its_room_go_together(run, lost):
    run(WAITING, files=EXAMPLE)
    shutil.copyfile(lost, "older")
    append(LATER, "p"), run(WAITING)
    os.replace("older", lost)
    assert "were not saved together" in run(WAITING).err
    os.remove(lost)
    assert "were not saved together" in run(WAITING).err


@pytest.mark.parametrize("step", ["commit", "rename"])
def test_a_crash_inside_a_checkpoint(run, monkeypatch, step):
    def crash(*arguments, replace=os.replace):
        if step == "commit" or str(arguments[0]).endswith(".next"):
            raise KeyboardInterrupt
        replace(*arguments)

    run(WAITING, files={"p": EXAMPLE["p"], "t": ""})
    append(EXAMPLE["t"], "t")
    with monkeypatch.context() as patch:
        patch.setattr(
            *((pending_store.PendingStore, "commit") if step == "commit" else (os, "replace")),
            crash,
        )
        assert run(WAITING).status == 130
    assert run(WAITING).json["labelling"]["repeated_labels"] == 1
    assert cells() == (1, 1, 1, 0)


def test_a_full_disk_is_a_clear_error_and_loses_nothing(run):
    run(WAITING, files=EXAMPLE)
    many = pd.util.hash_array(pd.RangeIndex(100_000).to_numpy()).astype(str)
    append(predictions(*((id, 1, 0) for id in many)), "p")
    append(labels(*((id, 1) for id in many)), "t")
    room = os.path.getsize("s.waiting") + 100_000
    ran = subprocess.run(
        [sys.executable, "-m", "streameval", *WAITING.split()], capture_output=True, text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )  # fmt: skip
    assert (ran.returncode, "nothing is lost" in ran.stderr) == (2, True), ran.stderr
    assert run(WAITING).status == 0
    assert cells() == (100_001, 1, 1, 0)


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        ("--task multilabel --unlabelled=", [["a", "b"], [], "a", None]),
        ("--task spans --unlabelled skip", [["B-X", "O"], ["O", "O"]]),
        ("--unlabelled other", ["cat", 1, True, 2.0, "1", None, [1], 0.5]),
        ("--task binary --unlabelled false", [True, False]),
    ],
)
def test_cells_of_any_kind_come_back_as_they_went_in(run, flags, values):
    flags = f"p --truth t --id id --time ts --wait 1d --on-bad-row skip --repeated last {flags}"
    for turn in range(len(values)):
        ids, value = range(10 * turn, 10 * turn + 5), values[turn]
        append(predictions(*((n, values[n % len(values)], 0) for n in ids)), "p")
        append(labels(*((n, value) for n in ids[1:])), "t")
        run("follow --once --state s", flags)
    append(predictions(*((f"z{n}", values[0], 9) for n in range(3))), "p")
    followed = json.loads(run("follow --once --state s --format json", flags).out)
    assert followed == run("score --format json", flags).json
    assert followed["rows"]


def test_corrections_across_files_follow_the_dates_in_their_names(run):
    files = {
        "p": predictions(("a", 1, 0)),
        "t2024-05-31.jsonl": labels(("a", 0)),
        "t2024-06-01.jsonl": labels(("a", 1)),
    }
    ran = run("score p --truth t*.jsonl --id id --repeated last --require accuracy>=1", files=files)
    assert ran.status == 0


def test_a_hundred_score_columns(run):
    rng = np.random.default_rng(0)
    rows, names = 150_000, [str(n) for n in range(100)]
    scores, truth = rng.integers(0, 1000, (100, rows)), rng.integers(0, 100, rows)
    pa_csv.write_csv(pa.table([np.arange(rows), *scores], ["id", *names]), "p")
    pa_csv.write_csv(pa.table({"id": np.arange(rows), "label": truth}), "t")
    flags = "--scores raw --no-curves --score"
    status = run("follow p --truth t --id id --state s --once", flags, ",".join(names)).json
    assert status["rows"] == rows
    assert status["metrics"]["accuracy"] == pytest.approx((scores.argmax(0) == truth).mean())


def test_a_lack_of_memory_is_not_blamed_on_the_disk(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pending_store, "_BASE_MEGABYTES", 1)
        patch.setattr(pending_store, "_MEGABYTES_A_CELL", 0)
        many = predictions(*((f"more{n}", 1, 0) for n in range(50_000)))
        ran = run(WAITING, files=EXAMPLE | {"p": EXAMPLE["p"] + many})
    assert (ran.status, "more memory" in ran.err, "make room" in ran.err) == (2, True, False)
    assert run(WAITING).json["labelling"]["labelled"] == 3


@pytest.mark.parametrize(("label_id", "status"), [("1", 1), ("001", 0)])
def test_no_gate_passes_once_labels_have_expired_and_none_has_matched(run, label_id, status):
    gated = f"{WAITING} --unlabelled 0 --require accuracy>=0.5"
    files = {"p": predictions(("001", 0, 0)) + LATER, "t": labels((label_id, 0), ("x", 1))}
    first = run(gated, files=files)
    assert (first.status, "every true label is assumed" in first.err) == (status, bool(status))
    append(predictions(*((f"last{n}", 0, 20) for n in range(3))), "p")
    for ran in (run(gated), run(gated), run("report s --require accuracy>=0.5")):
        assert ran.status == status
        assert ("no label has ever matched" in ran.out + ran.err) == bool(status)
