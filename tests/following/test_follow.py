import fcntl
import json
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import streameval as se
from tests.following.forked import forked
from tests.following.logs import ONCE, append, clean_pass, gaps, line, lines, rotate


def test_half_written_lines_wait_and_bad_rows_are_counted(run):
    append(b'{"pred": 1}\nnonsense\n\xff\n' + line(0).encode() + line(1)[:9].encode())
    assert "half-written" in run(ONCE).err
    status = run(ONCE).json
    assert (status["rows"], status["skipped_by_cause"]) == (1, {"no label": 1, "malformed": 2})
    append(line(1)[9:])
    assert run(ONCE).json["skipped"] == 3
    assert se.load("s") == clean_pass(2)


@pytest.mark.parametrize("how", ["rename", "copy"])
@pytest.mark.parametrize("row", [line, lambda n: f"{n},{n % 7},{n % 5}\n"])
def test_rotations_while_it_was_down(run, how, row):
    append(row(99), "log.9")  # From before the first start.
    append(("" if row is line else "n,label,pred\n") + row(0))
    run(ONCE)
    for number in (1, 2):
        append(row(number))
        rotate(how, number)
    append(row(3))
    assert [run(ONCE).err for _ in range(2)] == ["", ""]
    assert se.load("s") == clean_pass(4)


def test_a_copy_counts_nothing_twice_before_the_truncation(run):
    append(line(0))
    run(ONCE)
    append(line(1))
    shutil.copyfile("log", "log.1")
    run(ONCE)
    Path("log").write_text(line(2))
    run(ONCE)
    assert se.load("s") == clean_pass(3)


def test_a_hole_a_replacement_character_and_a_stray_quote_lose_no_good_row(run):
    run(ONCE, files={"log": "\0" * 2**21 + line(0) + line(1).replace('"n"', '"\ufffd"')})
    assert se.load("s") == clean_pass(2)
    status = run(
        "follow a.csv --state t --once", files={"a.csv": 'label,pred\n"1,1\n' + "1,1\n" * 200}
    ).json
    assert (status["rows"], status["skipped"]) == (200, 1)


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_a_whole_json_record_need_not_wait_for_its_line_break(run, rows, ending):
    ran = run(ONCE, files={"log": lines(0, rows).rstrip()})
    assert (ran.json["rows"], ran.err) == (rows, "")
    append(ending)
    assert run(ONCE).json["rows"] == rows
    append(line(rows))
    assert run(ONCE).err == ""
    assert se.load("s") == clean_pass(rows + 1)


def test_a_json_record_that_is_cut_after_an_inner_object_waits(run):
    assert run(ONCE, files={"log": line(0) + '{"a": {"b": 1}'}).json["rows"] == 1
    append(', "label": 1, "pred": 1}')
    assert run(ONCE).err == ""
    assert se.load("s") == clean_pass(2)


@pytest.mark.parametrize(("start", "rest"), [("a,a", "b\n"), ('a,"a\nb\n', '"\n')])
def test_a_gate_waits_for_a_csv_row_that_may_be_whole(run, start, rest):
    ran = run(ONCE, "--require accuracy>=0.5", files={"log": "label,pred\na,a\n" + start})
    assert (ran.status, "until a line break" in ran.err) == (1, True)
    append(rest)
    assert run(ONCE, "--require accuracy>=0.5").json["metrics"]["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("flags", "status"), [("", 1), ("--on-bad-row skip", 0), ("--require skipped_share<=0.8", 0)]
)
def test_a_gate_passes_with_skipped_rows_only_at_the_users_word(run, flags, status):
    files = {"log": "label,pred\na,a\na,\na,\na,\n"}
    assert run(ONCE, "--require accuracy>=0.9", flags, files=files).status == status


def test_an_ambiguous_date_is_skipped_with_its_remedy(run):
    files = {"log": "label,pred,ts\na,a,01/02/2024\na,a,2024-02-02\n"}
    flags = "--time ts --every day --require accuracy>=0.9"
    warning, verdict = run(ONCE, flags, files=files).err.splitlines()
    assert all("bad time: 1" in each and "--time-format" in each for each in (warning, verdict))


def test_changed_options_and_a_second_follower_are_refused(run):
    run(ONCE, files={"log": line(0)})
    assert all("other options" in run(ONCE, more).err for more in ("--ignore 1", "--pred n"))
    with open("s.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another follower" in run(ONCE).err


def test_nested_fields_groups_and_windows(run):
    rows = [{"y": {"true": 1, "guess": n % 2}, "at": 1000 * n, "lang": "en"} for n in range(4)]
    flags = "--true y.true --pred y.guess --by lang --time at --unit ms --every 1s"
    assert (
        run(ONCE, flags, files={"log": "".join(json.dumps(r) + "\n" for r in rows)}).json["recent"][
            "rows"
        ]
        == 1
    )
    report = run("report s --every 2s --format json").json
    assert [(w["start"], w["rows"]) for w in report["windows"]] == [
        (f"1970-01-01T00:00:0{s}+00:00", 2) for s in (0, 2)
    ]
    assert report["groups"][0]["key"] == "en"
    assert report == run("score log --format json", flags.replace("1s", "2s")).json


def test_standard_input(run):
    command = [sys.executable, "-m", "streameval", "follow", "-", "--state", "s"]
    subprocess.run(command, input=line(0) + line(1).strip(), text=True, check=True)
    assert se.load("s") == clean_pass(2)


PIPED = [sys.executable, "-m", "streameval", "follow", "-", "--state", "s"]


def test_standard_input_that_is_sent_again_is_refused(run):
    texts = lines(0, 200), lines(0, 300), lines(200, 400)
    runs = [subprocess.run(PIPED, input=text, text=True, capture_output=True) for text in texts]
    assert [each.returncode for each in runs] == [0, 2, 0]
    assert se.load("s") == clean_pass(400)
    assert len(gaps()) == 1  # The refused stream had new rows too.


def test_a_crash_while_reading_standard_input_is_a_gap(run):
    subprocess.run(PIPED, input=line(0), text=True, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*PIPED, "--show-every", "0"], **pipes) as follower:
        assert follower.stdout.readline()
        follower.kill()
    subprocess.run(PIPED, input=line(1), text=True, check=True)
    assert ["not read to its end" in reason for reason in gaps()] == [True]


def test_twenty_kills_while_a_writer_appends_and_rotates(run):
    run(ONCE, files={"log": line(0)})  # The forks then have no kernels to load.
    chance, done, written = random.Random(0), threading.Event(), [line(0)]

    def write():
        while not done.wait(0.004):
            text = line(len(written))
            append(text[:11])
            append(text[11:])
            written.append(text)
            if len(written) % 150 == 0:
                rotate("rename" if len(written) % 300 else "copy", len(written))

    writer = threading.Thread(target=write)
    writer.start()
    rows_at_kills = set()
    try:
        for kill in range(21):
            with forked("follow log --state s --checkpoint-every 0.1 --show-every 0") as follower:
                assert follower.stdout.readline()
                time.sleep(chance.uniform(0, 0.2))
                status = follower.end(signal.SIGKILL if kill < 20 else signal.SIGTERM)
            rows_at_kills.add(se.load("s").rows)
    finally:
        done.set()
        writer.join()
    assert (status, len(rows_at_kills) > 2) == (0, True)
    assert run(ONCE).err == ""
    assert se.load("s") == clean_pass(len(written))


def test_a_row_of_empty_sets_counts_as_it_does_for_score(run):
    files, options = (
        {"log": "\ufefflabel,pred\na,a\n,\nb,a\n"},
        "--task multilabel --encoding utf-8-sig",
    )
    assert run(ONCE, options, files=files).json["rows"] == 3
    run("score log --save whole", options)
    assert se.load("s") == se.load("whole")


@pytest.mark.parametrize("apart", [101, 500])
def test_two_stray_quotes_do_not_swallow_the_rows_between(run, apart):
    text = 'label,pred\n"a\nb",c\n"a,a\n' + "a,a\n" * apart + 'a",a\n' + "b,b\n" * 200
    status = run(ONCE, files={"log": text}).json
    assert (status["rows"], status["skipped"]) == (apart + 202, 1)


def test_a_higher_limit_on_groups_is_taken_up(run):
    flags = "--by n --time n --every 2 --max-groups"
    run(ONCE, flags, 3, files={"log": line(0) + line(1)})
    append(line(2) + line(3))
    assert "--max-groups" in run(ONCE, flags, 3).err
    assert run(ONCE, flags, 4).json["rows"] == 4
    assert se.load("s").total().total() == clean_pass(4)
    assert "other options" in run(ONCE, flags, 3).err


@pytest.mark.parametrize("far", ["2062-01-01", "2024-08-01"])
def test_a_row_dated_far_ahead_is_not_recent(run, far):
    days = ["2024-05-01"] * 5 + [far] + ["2024-05-02"] * 4
    log = "label,pred,t\n" + "".join(f"1,{int(day != days[-1])},{day}\n" for day in days)
    assert run(ONCE, "--time t --every day", files={"log": log}).json["recent"]["rows"] == 4
    assert run("report s --last 1 --require-each accuracy>0.5").status == 1


def test_without_file_locks_it_refuses(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    ran = run(ONCE, files={"log": line(0)})
    assert (ran.status, "needs Linux or macOS" in ran.err) == (2, True)


def test_a_mistaken_option_can_be_put_right_until_a_row_is_read(run):
    assert run(ONCE, "--true y --task binary", files={"log": "label,pred\n1,1\n"}).status == 2
    assert run(ONCE).json["rows"] == 1
    assert "other options" in run(ONCE, "--task binary").err


@pytest.mark.parametrize("flags", ["", "--by pred --time pred --every 1"])
def test_naming_the_negative_label_gets_past_a_third(run, flags):
    run(ONCE, flags := f"--task binary {flags}", files={"log": "label,pred\n1,1\n0,1\n"})
    append("7,1\n0,0\n")
    assert "third label" in run(ONCE, flags).err
    assert run(ONCE, flags, "--negative 7").status == 2
    status = run(ONCE, flags, "--negative 0").json
    assert (status["rows"], status["skipped_by_cause"]) == (3, {"bad label": 1})


def test_rows_that_are_bad_are_not_said_to_miss_the_filter(run):
    ran = run(ONCE, "--where n>=0 --true absent", files={"log": line(0)})
    assert ("no row meets" in ran.err, "no label: 1" in ran.err) == (False, True)
