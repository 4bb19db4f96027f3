"""Followers that release 1.1 saved go on as if they had never stopped."""

import gzip
import os
import shutil
from pathlib import Path

import pytest

import streameval as se
from streameval import storage
from tests.following.logs import gaps
from tests.saved import followers

SAVED = Path(__file__).parents[1] / "saved" / "v1.1-follow"
DAYS = 11


def restore(name, folder=SAVED):
    """Copy a follower into the current folder. Only the paths in its state are changed."""
    shutil.copytree(folder / name, ".", dirs_exist_ok=True)
    if (packed := Path("s.waiting.gz")).exists():
        Path("s.waiting").write_bytes(gzip.decompress(packed.read_bytes()))
    header, arrays = storage.decode(Path("s").read_bytes())
    place = header["extras"]["follow"]
    for option in {"file", "truth"} & place["options"].keys():
        place["options"][option] = here(place["options"][option])
    for mark in place["marks"] + place.get("truth", {}).get("marks", []):
        mark["path"] = here(mark["path"])
    Path("s").write_bytes(storage.encode(header, arrays))


def here(path):
    return os.path.abspath(os.path.basename(path))


def assert_alike_from_the_stored_rows_on(resumed, whole):
    """Compare reports. Drift in a state that counted no predictions apart starts later."""
    if "drift" in whole and "labelling" in whole:
        sizes = [
            [(each["window"], each["rows"]) for each in report["drift"]["windows"]]
            for report in (resumed, whole)
        ]
        # The wait of some predictions in the first window may have ended.
        assert len(sizes[0]) >= 3
        assert sizes[0][1:] == sizes[1][1 - len(sizes[0]) :]
        resumed, whole = resumed | {"drift": None}, whole | {"drift": None}
    assert resumed == whole


@pytest.mark.parametrize("name", followers.FLAGS)
@pytest.mark.parametrize("is_rotated", [False, True])
def test_resuming_gives_what_an_uninterrupted_run_gives(run, monkeypatch, name, is_rotated):
    command = f"follow p --state s --once --format json {followers.FLAGS[name]}"
    restore(name)
    before = se.load("s").report()
    assert before.rows
    assert name == "plain" or before.labelling["waiting"]
    for log in "pt" if is_rotated else ():
        os.rename(f"{log}.1", f"{log}.2"), os.rename(log, f"{log}.1")
    for day in range(followers.DAYS_SAVED, DAYS):
        followers.write_day(name, day)
        if day in (followers.DAYS_SAVED, DAYS - 1):
            resumed = run(command).json
    state = se.load("s")
    assert gaps() == []

    os.mkdir("whole")
    monkeypatch.chdir("whole")
    for day in range(DAYS):
        followers.write_day(name, day)
    assert_alike_from_the_stored_rows_on(resumed, run(command).json)
    assert state == se.load("s")
    assert state.rows > before.rows


def test_a_resumed_state_learns_what_it_holds(run):
    restore("plain")
    run("follow p --state s --once", followers.FLAGS["plain"])
    run("score p.1 --save old", followers.FLAGS["plain"])
    assert "hold the same rows" in run("report s old").err
