"""A follower is killed again and again while files of predictions and labels are written."""

import json
import random
import time
from pathlib import Path

import pytest

import streameval as se
from streameval.following import folder
from tests.following.forked import forked
from tests.following.logs import append, gaps
from tests.following.test_folders import table

KILLS = 6
FILES_BETWEEN_KILLS = 6


@pytest.mark.parametrize("truth", ["", "--truth labels --id id"])
def test_it_ends_equal_to_score(truth, run, monkeypatch):
    monkeypatch.setattr(folder, "QUIET_SECONDS", 1)
    chance = random.Random(0)
    flags = f"lake --task binary --score score --max-bins none --by region {truth}"
    follow = f"follow {flags} --state lake/s.state"
    # The forks then have no kernels to load.
    run(
        "score warm.csv --task binary --max-bins none",
        files={"warm.csv": table(0).drop(columns="pred").to_csv()},
    )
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
        with forked(f"{follow} --checkpoint-every 0 --show-every 0") as follower:
            # A slow machine must get as far as counting, or the kills would test nothing.
            earlier_rows = 100 * FILES_BETWEEN_KILLS * (kill - kill % 2)
            while json.loads(follower.stdout.readline())["rows"] < earlier_rows:
                pass
            for seed in range(kill * FILES_BETWEEN_KILLS, (kill + 1) * FILES_BETWEEN_KILLS):
                write_slowly(f"labels/{seed}", table(seed)[["id", "label"]])
                predictions = table(seed).drop(columns=["label"] if truth else [])
                write_slowly(f"lake/region={seed % 2}/{seed}", predictions)
            time.sleep(chance.random() / 10)
        rows_at_kills.add(se.load("lake/s.state").rows)
    assert len(rows_at_kills) > 2
    assert run(follow, "--once").status == 0
    assert run("score", flags, "--save whole").status == 0
    assert se.load("lake/s.state") == se.load("whole")
    assert (se.load("whole").rows, gaps("lake/s.state")) == (100 * KILLS * FILES_BETWEEN_KILLS, [])
