"""Pairing predictions with labels by id: in files, and as a follower catches up."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

import streameval as se
from bench.file_memory import command
from bench.files import FOLDER
from bench.harness import duration, labels, medians_in_turns, ratio, short, wanted

DAY = 86_400


def written(suffix: str, rows: int) -> tuple[str, str]:
    """Predictions over 60 days, and their labels in another order."""
    rng, (true, predicted) = np.random.default_rng(4), labels(rows, 10)
    ids = "txn-" + pl.Series(rng.permutation(rows) * 104_729 + 10**11).cast(str)
    times, order = 1_700_000_000 + np.arange(rows) * 60 * DAY // rows, rng.permutation(rows)
    frames = {
        "predictions": pl.DataFrame({"id": ids, "ts": times, "pred": predicted}),
        "labels": pl.DataFrame({"id": ids, "label": true})[order],
    }
    paths = [str(Path(FOLDER.name, f"{name}.{suffix}")) for name in frames]
    for frame, path in zip(frames.values(), paths, strict=True):
        getattr(frame, f"write_{suffix}")(path)
    return paths[0], paths[1]


def scoring(suffix: str) -> list[str]:
    ours, theirs = written(suffix, 10_000_000)

    def evaluate() -> list[int]:
        acc = se.evaluate(se.Multiclass(), ours, truth=theirs, id="id")
        return acc.confusion_matrix().ravel().tolist()

    def duck() -> list[int]:
        pairs = f"'{ours}' join '{theirs}' using (id) group by label, pred order by label, pred"
        return [rows for (rows,) in duckdb.execute(f"select count(*) from {pairs}").fetchall()]

    assert evaluate() == duck()
    times = medians_in_turns({"ours": evaluate, "DuckDB": duck}, rounds=5)
    peak = command("score", ours, "--truth", theirs, "--id", "id", "--format", "json")[2]
    return _cells(times["ours"], "DuckDB", times["DuckDB"], 0.5, peak)


def following(*flags: str) -> list[str]:
    ours, theirs = written("ndjson", 5_000_000)
    both = ours, "--truth", theirs, "--id", "id", "--format", "json", *flags
    runs = []
    for _ in range(4):  # The first compiles.
        state = f"{ours}.{time.time_ns()}"
        runs.append((command("score", *both), command("follow", *both, "--once", "--state", state)))
        assert [rows for rows, _, _ in runs[-1]] == [5_000_000] * 2
    scored, followed = (statistics.median(run[side][1] for run in runs[1:]) for side in (0, 1))
    return _cells(followed, "`score`", scored, 0.3, runs[-1][1][2])


def _cells(ours: float, peer: str, theirs: float, target: float, peak: str) -> list[str]:
    return [
        duration(ours),
        f"{peer}, {duration(theirs)}",
        ratio(theirs / ours) + short(theirs / ours >= target),
        f"{target:g}x",
        peak + short(int(peak.split()[0]) < 1000),
    ]


ROWS = {
    "`score --truth --id`, 10M shuffled text ids, Parquet": lambda: scoring("parquet"),
    "`score --truth --id`, the same in CSV": lambda: scoring("csv"),
    "`follow --truth` catching up on 5M predictions and labels, JSON Lines": following,
    "`follow --truth`, the same by day, with half the waits over": lambda: following(
        "--time", "ts", "--every", "day", "--wait", "30d", "--unlabelled", "0"
    ),
}


def table() -> Iterator[list[str]]:
    yield ["Work", "streameval", "Against", "Ratio", "Target", "Peak memory (target 1 GB)"]
    yield from ([work, *measure()] for work, measure in ROWS.items() if wanted(work))
