"""Timing streameval beside its peers, in one run, with their results checked equal."""

import platform
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import streameval as se

ONLY = ""
MIN_SECONDS = 1.0

Job = Callable[[], Any]


@dataclass
class Race:
    """Each job does the whole work, and returns the same numbers."""

    ours: Job
    peers: dict[str, Job]
    numpy: Job | None = None
    inputs: list[Any] = field(default_factory=list)
    """Arrays whose max() is the read floor."""
    calls: int = 1
    """How many updates a job makes, when the time of one is wanted."""
    tolerance: float = 1e-6


Entry = tuple[str, float, Callable[[], Race]]
"""The work, the target ratio, and how to set the race up."""


def median_seconds(job: Job) -> float:
    times: list[float] = []
    while len(times) < 5 or (sum(times) < MIN_SECONDS and len(times) < 51):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race_table(entries: Iterable[Entry], baselines: bool = True) -> Iterator[list[str]]:
    extra = ["NumPy", "Read floor"] if baselines else []
    yield ["Work", "streameval", "Fastest peer", "Ratio", "Target", *extra]
    for work, target, set_up in entries:
        if ONLY in work:
            yield [work, *_run(set_up(), target)][: 5 + len(extra)]


def _run(race: Race, target: float) -> list[str]:
    def timed(job: Job) -> float:
        np.testing.assert_allclose(np.asarray(job(), float), expected, rtol=race.tolerance)
        time.sleep(0.2)  # Lets the last library's spinning threads go idle.
        return median_seconds(job) / race.calls

    expected = np.asarray(race.ours(), float)
    ours = timed(race.ours)
    peer, name = min((timed(job), name) for name, job in race.peers.items())
    floor = median_seconds(lambda: [array.max() for array in race.inputs])
    return [
        duration(ours),
        f"{name}, {duration(peer)}",
        f"{ratio(peer / ours)}{'' if peer / ours >= target else ' (short)'}",
        f"{target:g}x",
        duration(timed(race.numpy)) if race.numpy else "",
        duration(floor) if race.inputs else "",
    ]


def ratio(value: float) -> str:
    return f"{value:.{2 if value < 3 else 1 if value < 100 else 0}f}x"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(": ")[1] for line in lines if "model name" in line), platform.machine())
    return (
        f"{se.get_num_threads()} cores of {cpu}; Python {platform.python_version()}, "
        f"NumPy {version('numpy')}, Numba {version('numba')}"
    )


def labels(rows: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Uniform true labels, and predictions of which 80% are right."""
    rng = np.random.default_rng(0)
    true = rng.integers(0, classes, rows)
    wrong = (true + rng.integers(1, classes, rows)) % classes
    return true, np.where(rng.random(rows) < 0.8, true, wrong)
