"""`se.follow` is the command's follower: the same states, defaults and refusals."""

import json
import os
import socket
import subprocess
import sys
import threading
import urllib.request
import warnings
from pathlib import Path

import pytest

import streameval as se
from streameval import storage
from streameval.cli.main import main
from streameval.files.cells.feeder import Feeder
from tests.following.logs import append, as_json, clean_pass, lines
from tests.following.test_saved_followers import DAYS, assert_alike_from_the_stored_rows_on, restore
from tests.saved import followers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LATE = {"truth": "t", "id": "id", "y_score": "score"}
KEYWORDS = {
    "assumed": LATE | {"by": "region", "time": "ts", "wait": "3d", "unlabelled": 0},
    "csv": LATE | {"time": "ts", "wait": "3d", "repeated": "first", "where": "region=north"},
    "no_wait": LATE,
    "plain": {"y_true": "guess", "y_pred": "guess_too", "by": "region", "time": "ts"},
}
TEMPLATES = {
    "assumed": se.Windowed(se.Grouped(se.Binary()), every="day"),
    "csv": se.Windowed(se.Binary(), every="day"),
    "no_wait": se.Binary(),
    "plain": se.Windowed(se.Grouped(se.Multiclass()), every="day"),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(template=None, **keywords):
    template = se.Multiclass() if template is None else template
    return se.follow(template, "log", state="s", **keywords)


def by_python(name):
    with se.follow(TEMPLATES[name], "p", state="s", **KEYWORDS[name]) as follower:
        return follower.poll()


def by_command(name, *flags):
    assert main(["follow", "p", "--state=s", "--once", *followers.FLAGS[name].split(), *flags]) == 0
    return se.load("s")


def in_one_run(name):
    """Return the command's state after all the days' logs, read at once in another folder."""
    os.mkdir("whole")
    os.chdir("whole")
    for day in range(DAYS):
        followers.write_day(name, day)
    return by_command(name)


def assert_same(acc, other):
    assert acc.rows
    assert acc == other
    assert acc.report().to_dict() == other.report().to_dict()


def test_polls_return_copies_of_the_counts_so_far():
    append(lines(0, 10))
    with follow(checkpoint_every=1000) as follower:
        first = follower.poll()
        append(lines(10, 30))
        second = follower.poll()
        assert (first, second) == (clean_pass(10), clean_pass(30))
        second.update([1], [1])
        assert follower.poll() == clean_pass(30)
        assert se.load("s").rows == 0
    assert se.load("s") == clean_pass(30)
    with pytest.raises(se.InputError, match="is closed"):
        follower.poll()


def test_a_poll_catches_up_and_saves_when_due(monkeypatch):
    monkeypatch.setattr("streameval.following.log.TURN_BYTES", 100)
    monkeypatch.setattr("streameval.following.log.BLOCK_BYTES", 100)
    append(lines(0, 30))
    with follow(checkpoint_every=0) as follower:
        assert follower.poll() == se.load("s") == clean_pass(30)


def test_the_templates_own_rows_are_not_counted():
    append(lines(0, 10))
    with follow(clean_pass(3)) as follower:
        assert follower.poll() == clean_pass(10)


@pytest.mark.parametrize("name", followers.FLAGS)
@pytest.mark.parametrize("turns", [(by_python, by_command), (by_command, by_python)])
def test_python_and_the_command_resume_each_other(name, turns):
    for day in range(DAYS):
        followers.write_day(name, day)
        if day == 5:
            turns[0](name)
    assert_same(turns[1](name), in_one_run(name))


@pytest.mark.parametrize("name", followers.FLAGS)
def test_a_follower_of_release_1_1_resumes(name):
    restore(name)
    for day in range(followers.DAYS_SAVED, DAYS):
        followers.write_day(name, day)
    resumed, whole = by_python(name), in_one_run(name)
    assert resumed.rows
    assert resumed == whole
    assert_alike_from_the_stored_rows_on(resumed.report().to_dict(), whole.report().to_dict())


def test_a_follower_of_release_1_0_resumes():
    saved = Path(__file__).parents[1] / "saved" / "v1-follow" / "app.checkpoint"
    header, arrays = storage.decode(saved.read_bytes())
    header["extras"]["follow"]["options"]["file"] = os.path.abspath("app.log")
    Path("s").write_bytes(storage.encode(header, arrays))
    append(lines(0, 100), "app.log.1")
    append(lines(100, 330), "app.log")
    with se.follow(se.Multiclass(), "app.log", state="s") as follower:
        assert follower.poll() == clean_pass(330)


def test_a_command_that_was_told_to_keep_288_windows_resumes():
    followers.write_day("csv", 0)
    saved = by_command("csv", "--keep=288")
    assert_same(by_python("csv"), saved)


def test_columns_with_commas_are_those_of_a_list():
    append(lines(0, 10))
    assert main(["follow", "log", "--state=s", "--once", "--by=n,label"]) == 0
    with follow(se.Grouped(se.Multiclass()), by=["n", "label"]) as follower:
        assert follower.poll().total() == clean_pass(10)


def test_an_exception_in_the_block_saves_and_unlocks():
    def fail_after_a_poll():
        with follow() as follower:
            follower.poll()
            with pytest.raises(se.InputError, match="another follower"):
                follow()
            raise KeyError

    append(lines(0, 10))
    with pytest.raises(KeyError):
        fail_after_a_poll()
    assert se.load("s") == clean_pass(10)
    follow().close()


@pytest.mark.parametrize("has_late_labels", [False, True])
def test_an_interrupted_poll_loses_and_doubles_no_row(monkeypatch, has_late_labels):
    def write(start, stop):
        append(lines(start, stop))
        append(lines(start, stop), "t")

    def interrupt(*_):
        raise KeyboardInterrupt

    keywords = {"truth": "t", "id": "n"} if has_late_labels else {}
    write(0, 10)
    with follow(checkpoint_every=0, **keywords) as follower:
        follower.poll()
        write(10, 30)
        with monkeypatch.context() as patch:
            patch.setattr(Feeder, "take", interrupt)
            with pytest.raises(KeyboardInterrupt):
                follower.poll()
        with pytest.raises(se.InputError, match="was interrupted"):
            follower.poll()
    assert se.load("s") == clean_pass(10)
    with follow(**keywords) as follower:
        assert follower.poll() == clean_pass(30)


def test_skipped_rows_are_warned_of_once_and_keep_gates_from_passing():
    append(lines(0, 10) + "{broken\n")
    with follow() as follower, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        follower.poll()
        append("{broken\n")
        acc = follower.poll()
    assert [(str(each.message), each.filename) for each in caught] == [
        ("skipped 1 bad row (malformed: 1)", __file__)
    ]
    with pytest.raises(se.InconclusiveError, match="2 bad rows"):
        acc.require("accuracy>=0")
    with follow(on_bad_row="skip") as follower:
        follower.poll().require("accuracy>=0")


def test_a_gap_is_a_warning_and_is_in_the_provenance():
    append(lines(0, 10))
    with follow() as follower:
        follower.poll()
        os.remove("log")
        with pytest.warns(UserWarning, match="gap in the log: .* is missing"):
            assert follower.poll().report().log_gaps


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"truth": "t"}, "both truth= and id="),
        ({"truth": "t", "id": "n", "unlabelled": 0}, "needs wait="),
        ({"repeated": "error"}, "repeated= would have no effect"),
        ({"truth_rotated": "t*"}, "truth_rotated= has no effect"),
        ({"kafka_config": "c"}, "kafka_config= has no effect"),
        ({"once": True, "prometheus": 0}, "prometheus= has no effect"),
        ({"reset_reference": True}, "applies to alarms on time windows"),
        ({"if_rewritten": "guess"}, "if_rewritten"),
        ({"checkpoint_every": -1}, "checkpoint_every"),
        ({"sheet": "a"}, "sheet= does not apply"),
        ({"checks": se.Checks(require="acuracy>=0")}, "acuracy"),
        ({"checks": se.Checks(expect_rows=3)}, "final count"),
    ],
)
def test_refusals_leave_no_state(keywords, message):
    append(lines(0, 10))
    with pytest.raises(se.InputError, match=message):
        follow(**keywords)
    assert os.listdir() == ["log"]


def test_alarms_and_verdicts_are_warned_of_and_served():
    def write(step, hits):
        append(as_json({"label": 1, "pred": int(n < hits), "t": step} for n in range(100)))

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    checks = se.Checks(require="recall>=0.5", alarms="recall>=0.9", alarm_reference=5)
    template = se.Windowed(se.Binary(), every=1)
    for step in range(10):
        write(step, 95)
    with follow(template, time="t", checks=checks, metrics="f2", prometheus=port) as follower:
        follower.poll()
        assert [verdict["verdict"] for verdict in follower.verdicts] == ["passed", "passed"]
        for step in range(10, 14):
            write(step, 60)
        with pytest.warns(UserWarning, match="Alarm: "):
            follower.poll()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}") as response:
            served = response.read().decode()
        status = json.loads(json.dumps(follower.status()))
    assert (len(follower.alarms), status["verdict"]) == (1, "failed")
    assert "f2" in status["recent"]["metrics"]
    assert "streameval_rows_total 1400.0\n" in served
    assert "streameval_alarms 1.0\n" in served


def test_run_follows_until_it_is_stopped():
    def show():
        if follower.counts.rows == 10:
            append(lines(10, 30))
        else:
            stop.set()

    stop = threading.Event()
    append(lines(0, 10))
    with follow() as follower:
        assert follower.run(show, 0, stop) == se.load("s") == clean_pass(30)


def test_importing_needs_no_extra_and_following_names_it():
    script = (
        "import sys; sys.modules.update(pyarrow=None, duckdb=None, prometheus_client=None); "
        "import streameval as se; se.follow(se.Binary(), 'log', state='s')"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stderr.endswith("follow needs its extra: pip install 'streameval[cli]'\n")


def test_a_rate_that_the_recent_rows_leave_undefined_is_null():
    Path("log").write_text('{"label": 1, "prediction": 1}\n' * 5)
    with follow(se.Binary(), y_true="label", y_pred="prediction") as follower:
        follower.poll()
        recent = follower.status()["recent"]["metrics"]
    assert (recent["recall"], recent["specificity"], recent["npv"]) == (1.0, None, None)
