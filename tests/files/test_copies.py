"""Copies of a file are not counted twice in one run."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

import streameval as se
from tests.files.tables import refusal, scored

FRAME = pd.DataFrame({"label": [0, 1] * 250, "pred": [0, 1, 1, 1] * 125})
FORMATS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode(), mtime=0),
    "parquet": lambda frame: frame.to_parquet(),
}


def write(content, *paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


@pytest.mark.parametrize("suffix", FORMATS)
def test_files_with_the_same_bytes_are_refused(run, suffix):
    content = FORMATS[suffix](FRAME)
    write(content, f"d/a.{suffix}", f"d/a (1).{suffix}")
    assert "copy=1 and copy=2" in refusal(run("score d"))
    with pytest.raises(se.InputError, match="same bytes"):
        se.evaluate(se.Multiclass(), "d/*")
    write(content, f"e/copy=1/a.{suffix}", f"e/copy=2/a.{suffix}")
    assert scored(run, "e")["rows"] == 1000


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("frame", [FRAME[:0], FRAME[:10], FRAME * 0])
def test_files_that_could_be_equal_by_chance_are_counted(run, suffix, frame):
    write(FORMATS[suffix](frame), f"d/a.{suffix}", f"d/b.{suffix}")
    assert se.evaluate(se.Multiclass(), "d").rows == 2 * len(frame)


def test_files_that_differ_in_one_byte_are_counted(run):
    content = FORMATS["csv"](pd.concat([FRAME] * 10))
    write(content + b"1,1\n", "d/a.csv")
    write(content + b"1,0\n", "d/b.csv")
    assert scored(run, "d")["rows"] == 10_002


def test_one_name_in_two_formats_is_refused_in_a_folder(run):
    for suffix in ("csv", "parquet"):
        write(FORMATS[suffix](FRAME), f"d/p.{suffix}")
    assert "two formats" in refusal(run("score d"))
    assert scored(run, "d/*.csv")["rows"] == 500
    Path("d/p.csv").rename("d/q.csv")
    assert scored(run, "d")["rows"] == 1000
