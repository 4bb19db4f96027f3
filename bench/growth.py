"""Costs that must not grow too fast: intervals with many labels, and the widest slice search."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import streameval as se
from bench.file_memory import command
from bench.harness import duration, labels, medians_in_turns, ratio, short, wanted

ROUNDS = 3
MOST_MEGABYTES = 1500


def by_command(path: Path, intervals: bool) -> None:
    flags = ["--intervals"] if intervals else []
    arguments = [sys.executable, "-m", "streameval", "score", str(path), *flags]
    subprocess.run(arguments, capture_output=True, check=True)


def in_python(path: Path, intervals: bool) -> None:
    str(se.evaluate(se.Multiclass(), path).report(intervals=intervals))


def intervals(folder: Path) -> Iterator[list[str]]:
    path = folder / "labels.csv"
    for classes, target in ((1000, 3), (10_000, 10)):
        for route, run in (("`score --intervals`", by_command), ("Python", in_python)):
            work = f"{route}, 1M rows, {classes:,} labels"
            if not wanted(work):
                continue
            true, predicted = labels(1_000_000, classes)
            pl.DataFrame({"y_true": true, "y_pred": predicted}).write_csv(path)
            jobs = {"with": partial(run, path, True), "without": partial(run, path, False)}
            jobs["with"]()  # This compiles the kernels.
            times = medians_in_turns(jobs, ROUNDS)
            growth = times["with"] / times["without"]
            measured = f"{ratio(growth)} the {duration(times['without'])} without intervals"
            met = growth <= target
            yield [work, duration(times["with"]), measured + short(met), f"at most {target}x"]


def slices(folder: Path, rows: int = 100_000) -> Iterator[list[str]]:
    path = folder / "slices.csv"
    for task, classes in (("multiclass", 10), ("binary", 2)):
        work = f"`slices`, {rows:,} rows, 64 columns of 100 levels, {task}"
        if not wanted(work):
            continue
        true, predicted = labels(rows, classes)
        rng = np.random.default_rng(1)
        names = np.array([f"v{level}" for level in range(100)])
        columns = {f"c{column}": rng.choice(names, rows) for column in range(64)}
        pl.DataFrame({"y_true": true, "y_pred": predicted, **columns}).write_csv(path)
        flags = ["--task", task, "--format", "json", "--over", *columns]
        counted, seconds, peak = command("slices", str(path), *flags)
        assert counted == rows
        met = int(peak.removesuffix(" MB")) <= MOST_MEGABYTES
        yield [work, duration(seconds), f"{peak} at peak{short(met)}", f"{MOST_MEGABYTES:,} MB"]


def table() -> Iterator[list[str]]:
    yield ["Work", "Time", "Cost", "Target"]
    with TemporaryDirectory() as folder:
        yield from intervals(Path(folder))
        yield from slices(Path(folder))
