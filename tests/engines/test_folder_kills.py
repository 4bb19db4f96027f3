"""A follower is killed again and again while files of predictions and labels are written."""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

import streameval as se
from tests.following.logs import append, gaps
from tests.following.test_folders import table

KILLS = 6
FILES_BETWEEN_KILLS = 6


@pytest.mark.parametrize("truth", ["", "--truth labels --id id"])
def test_it_ends_equal_to_score(truth, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance = random.Random(0)
    command = [sys.executable, "-m", "streameval"]
    flags = f"lake --task binary --score score --max-bins none --by region {truth}".split()
    follow = [*command, "follow", *flags, "--state", "lake/s.state"]
    for name in ("lake/region=0", "lake/region=1", "labels"):
        Path(name).mkdir(parents=True)

    def write_slowly(path, frame):
        is_text = chance.random() < 0.3
        data = frame.to_csv(index=False).encode() if is_text else frame.to_parquet()
        path += ".csv" if is_text else ".parquet"
        cut = chance.randrange(len(data))
        append(data[:cut], path)
        time.sleep(0.02)
        append(data[cut:], path)

    rows_at_kills = set()
    for kill in range(KILLS):
        often = ["--checkpoint-every", "0", "--show-every", "0"]
        with subprocess.Popen([*follow, *often], stdout=subprocess.PIPE) as follower:
            try:
                # A slow machine must get as far as counting, or the kills would test nothing.
                earlier_rows = 100 * FILES_BETWEEN_KILLS * (kill - kill % 2)
                while json.loads(follower.stdout.readline())["rows"] < earlier_rows:
                    pass
                for seed in range(kill * FILES_BETWEEN_KILLS, (kill + 1) * FILES_BETWEEN_KILLS):
                    write_slowly(f"labels/{seed}", table(seed)[["id", "label"]])
                    predictions = table(seed).drop(columns=["label"] if truth else [])
                    write_slowly(f"lake/region={seed % 2}/{seed}", predictions)
                time.sleep(chance.random() / 10)
            finally:
                follower.kill()
        rows_at_kills.add(se.load("lake/s.state").rows)
    assert len(rows_at_kills) > 2
    subprocess.run([*follow, "--once"], check=True, capture_output=True)
    subprocess.run([*command, "score", *flags, "--save", "whole"], check=True, capture_output=True)
    assert se.load("lake/s.state") == se.load("whole")
    assert (se.load("whole").rows, gaps("lake/s.state")) == (100 * KILLS * FILES_BETWEEN_KILLS, [])
