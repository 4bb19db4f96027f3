"""A follower resumes from its state alone, in the command and in Python alike."""

import json
import os
import socket
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

import streameval as se
from streameval import storage
from tests.following.broker import Broker
from tests.following.logs import lines
from tests.following.test_saved_followers import (
    SAVED,
    assert_alike_from_the_stored_rows_on,
    restore,
)
from tests.saved import followers

ALONE = "follow --state s --once --format json"
ROW = '{"label": 1, "pred": 1, "g": "a"}\n{"label": 1, "pred": 0, "g": "b"}\n'
START = "follow log --state s --once --task binary --by g"


@pytest.mark.parametrize("name", followers.FLAGS)
def test_a_state_of_release_1_1_resumes_alone(run, monkeypatch, name):
    restore(name)
    followers.write_day(name, followers.DAYS_SAVED)
    first = run(ALONE)
    assert "kept no gates, alarms or metrics" in first.err
    followers.write_day(name, followers.DAYS_SAVED + 1)
    os.mkdir("whole")
    monkeypatch.chdir("whole")
    resumed = run("follow --state ../s --once --format json").json
    # Settings may be repeated.
    flags = followers.FLAGS[name].replace("--truth t", "--truth ../t")
    assert run("follow --state ../s --once --format json", flags).json == resumed

    for day in range(followers.DAYS_SAVED + 2):
        followers.write_day(name, day)
    whole = run("follow p --state s --once --format json", followers.FLAGS[name]).json
    assert_alike_from_the_stored_rows_on(resumed, whole)


@pytest.mark.parametrize("name", followers.FLAGS_WITH_CHECKS)
def test_a_stored_state_keeps_its_gates_and_alarms(run, monkeypatch, name):
    restore(name, SAVED.parent / "v2-follow")
    followers.write_day(name, followers.DAYS_SAVED)
    resumed = run(ALONE)
    report = json.loads(resumed.out)
    flags = followers.FLAGS_WITH_CHECKS[name]
    counts = flags.count("--require"), flags.count("--alarm ")
    assert (resumed.status, len(report["gates"]), len(report["alarm_checks"])) == (1, *counts)

    os.mkdir("whole")
    monkeypatch.chdir("whole")
    for day in range(followers.DAYS_SAVED + 1):
        followers.write_day(name, day)
    whole = run("follow p --state s --once", followers.FLAGS_WITH_CHECKS[name])
    if name == "checked":  # It was saved without the predictions that drift reads.
        assert_alike_from_the_stored_rows_on(report, json.loads(whole.out))
    else:
        assert report == json.loads(whole.out)


def test_the_prometheus_port_is_saved_and_outlasts_a_single_pass(run):
    Path("log").write_text(ROW)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with se.follow(se.Binary(), "log", state="s", prometheus=f"127.0.0.1:{port}") as follower:
        follower.poll()
    assert run(ALONE).json["rows"] == 2
    with (
        se.follow(state="s") as follower,
        closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection,
    ):
        follower.poll()
        connection.request("GET", "/metrics")
        assert b"streameval_" in connection.getresponse().read()


def test_a_state_of_release_1_0_resumes_alone(run):
    header, arrays = storage.decode((SAVED.parent / "v1-follow" / "app.checkpoint").read_bytes())
    header["extras"]["follow"]["options"]["file"] = os.path.abspath("app.log")
    Path("s").write_bytes(storage.encode(header, arrays))
    Path("app.log.1").write_text(lines(0, 100))
    Path("app.log").write_text(lines(100, 330))
    with pytest.warns(UserWarning, match="earlier release"), se.follow(state="s") as follower:
        assert follower.poll().rows == 330


def test_gates_metrics_and_rotation_names_hold_in_another_folder(run, monkeypatch):
    flags = "--require recall>=0.9 --metric fnr --rotated old/* --format json"
    assert run(START, flags, files={"log": ROW}).status == 1
    os.mkdir("old")
    with open("log", "a") as log:
        log.write(ROW)
    os.rename("log", "old/monday")
    Path("log").write_text(ROW.replace('"b"', '"c"'))
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    result = run("follow --state ../s --once --format json")
    report = json.loads(result.out)
    assert (result.status, report["rows"], report["verdict"]) == (1, 6, "failed")
    assert '"fnr"' in result.out
    with se.follow(state="../s") as follower:
        follower.poll()
        assert follower.verdicts == report["gates"]
        assert "fnr" in json.dumps(follower.status())


def test_a_state_from_python_resumes_in_the_command(run):
    followers.write_day("plain", 0)
    template = se.Windowed(se.Grouped(se.Multiclass()), every="day")
    checks = se.Checks(require_each="accuracy>=0.9", last=1, alarms="accuracy>=0.9", min_rows=2)
    columns = {"y_true": "guess", "y_pred": "guess_too", "by": "region", "time": "ts"}
    with se.follow(template, "p", state="s", checks=checks, **columns) as follower:
        follower.save()
    report = json.loads(run(ALONE).out)
    with se.follow(state="s", once=True) as follower:
        expected = follower.poll().report(checks=checks).to_dict()
    assert report["rows"] == followers.ROWS_A_DAY
    assert report["gates"] == expected["gates"]
    assert report["alarm_checks"] == expected["alarm_checks"]


def test_flags_override_what_may_change_and_no_more(run):
    run(START, "--require recall>=0.9", files={"log": ROW})
    replaced = run(ALONE, "--require recall>=0.5 --max-groups 200000 --negative 0")
    assert replaced.status == 0
    assert "no longer checked or saved: 'recall>=0.9'" in replaced.err
    assert [gate["gate"] for gate in run(ALONE).json["gates"]] == ["recall>=0.5"]
    for flags in ("--positive 0 --negative 1", "--task multiclass", "--by label", "--jackknife"):
        assert "was saved with other options" in run(ALONE, flags).err


@pytest.mark.parametrize(
    ("flags", "changed"),
    [
        ("--labels 4 --cluster id", "--labels 5"),
        ("--count guess", "--count guess_too"),
        ("--time ts --every 1h --unit s --timezone Europe/Paris --keep 288", "--every 2h"),
        ("--time ts --every 3600s --where region=north --ignore-case", "--where region=south"),
        ("--labels 4 --unknown miss --jackknife", "--unknown error"),
    ],
)
def test_a_setting_may_be_left_out_or_repeated_but_not_changed(run, flags, changed):
    followers.write_day("plain", 0)
    first = run("follow p --state s --once --format json --true guess --pred guess_too", flags).json
    assert run(ALONE).json == first
    assert run(ALONE, flags).json == first
    assert "was saved with other options" in run(ALONE, changed).err


def test_skipping_by_default_is_not_saved_as_consent(run):
    files = {"log": ROW + "broken\n" + ROW}
    assert run(START, "--require recall>=0.1", files=files).status == 1
    assert run(ALONE).status == 1
    assert run(ALONE, "--on-bad-row skip").status == 0


def test_a_metric_of_your_own_must_be_given_again(run):
    Path("log").write_text(ROW)
    cost = se.Metric("cost", lambda counts: counts.fn / counts.total, higher_is_better=False)
    with se.follow(se.Binary(), "log", state="s", checks=se.Checks(require=cost <= 0.1)):
        pass
    assert "your own metric 'cost'" in run(ALONE).err
    with se.follow(state="s", metrics=cost) as follower:
        follower.poll()
        assert follower.verdicts[0]["verdict"] == "failed"


def test_naming_the_log_starts_from_the_flags_alone_and_says_what_that_drops(run):
    run(START, "--require recall>=0.9", files={"log": ROW})
    assert "no longer checked or saved: 'recall>=0.9'" in run(START).err
    assert run(ALONE).status == 0


def test_kafka_settings_are_read_again_and_never_saved(run, monkeypatch):
    broker = Broker()
    try:
        broker.send("p", [{"label": 1, "pred": 1}])
        command = f"follow {broker.url('p')} --state s --once --kafka-config k"
        assert run(command, files={"k": "sasl.password=hunter2"}).json["rows"] == 1
        header, _ = storage.decode(Path("s").read_bytes())
        assert "hunter2" not in json.dumps(header)
        os.mkdir("elsewhere")
        monkeypatch.chdir("elsewhere")
        broker.send("p", [{"label": 1, "pred": 0}])
        assert run("follow --state ../s --once").json["rows"] == 2
        os.remove("../k")
        assert os.path.abspath("../k") in run("follow --state ../s --once").err
    finally:
        broker.close()


def test_a_missing_state_says_what_to_give(run):
    assert "name the log" in run(ALONE).err
    assert not os.listdir()
