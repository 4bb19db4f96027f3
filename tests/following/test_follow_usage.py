"""What `follow` refuses before it reads a row."""

import gzip
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import streameval as se
from tests.following.logs import line


def sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("create table t (label, pred)")


MAKERS = {
    "a pipe": os.mkfifo,
    "a saved state": se.Binary().save,
    "a SQLite database": sqlite,
    "a DuckDB database": lambda path: duckdb.connect(path).close(),
    "a Parquet file": pd.DataFrame({"label": [1], "pred": [1]}).to_parquet,
    "a compressed file": lambda path: Path(path).write_bytes(gzip.compress(line(0).encode())),
    "a JSON array": lambda path: Path(path).write_text(f"[\n{line(0)}]"),
}


@pytest.mark.parametrize("what", MAKERS)
@pytest.mark.parametrize("sources", ["x", "log --truth x --id n"])
def test_what_is_no_log_is_named(run, what, sources):
    MAKERS[what]("x")
    ran = run(f"follow {sources} --state s --once", files={"log": line(0)})
    assert (ran.status, f"x cannot be followed, as it is {what}" in ran.err) == (2, True), ran.err
    assert sorted(os.listdir()) == ["log", "x"]


def test_a_compressed_name_is_refused(run):
    ran = run("follow a.gz --state s --once", files={"a.gz": ""})
    assert (ran.status, "score reads it" in ran.err) == (2, True)


def test_a_folder_is_no_state(run):
    os.mkdir("s")
    ran = run("follow log --state s --once", files={"log": line(0)})
    assert (ran.status, "s is a folder" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("others", "flag"),
    [
        ("-", "--rotated a*"),
        ("-", "--if-rewritten read"),
        ("log --once", "--truth-rotated a*"),
        ("log --once --truth - --id n", "--truth-rotated a*"),
        ("log --once", "--kafka-config c"),
        ("log --once", "--show-every 0"),
        ("- --format json", "--show-every 1"),
        ("log --once", "--prometheus 0"),
        ("log --once", "--title Mine"),
        ("log --once", "--intervals"),
        ("log --once", "--all-labels"),
        ("log --once --by n", "--sort accuracy"),
        ("log --once --by n", "--min-rows 5"),
        ("log --once --by n --task binary", "--gaps"),
        ("log --once --by n --time n --every 1", "--cross"),
        ("log --once --time n --every 1", "--reset-reference"),
    ],
)
def test_a_flag_with_no_effect_is_refused(run, others, flag):
    ran = run("follow --state s", others, flag, files={"log": line(0)})
    assert (ran.status, f"{flag.split()[0]} has no effect" in ran.err) == (2, True), ran.err
