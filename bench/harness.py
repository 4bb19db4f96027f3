"""Timing streameval beside its peers, in one run, with their results checked equal."""

import platform
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import streameval as se

ONLY = ""
MIN_SECONDS = 1.0
ROUNDS = 7

Job = Callable[[], Any]


@dataclass
class Prepared:
    """A job that starts from a state, which is made afresh for each run and is not timed."""

    prepare: Callable[[], Any]
    work: Callable[[Any], Any]

    def __call__(self) -> Any:
        return self.work(self.prepare())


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
    rounds: int = ROUNDS
    """Fewer where a peer takes very long."""


Entry = tuple[str, float, Callable[[], Race]]
"""The work, the target ratio, and how to set the race up."""


def wanted(work: str) -> bool:
    """Whether `--only` lets this row be set up and run."""
    return ONLY.casefold() in work.casefold()


def samples(job: Job, least: int, seconds: float) -> list[float]:
    times: list[float] = []
    while len(times) < least or (sum(times) < seconds and len(times) < 51):
        run = partial(job.work, job.prepare()) if isinstance(job, Prepared) else job
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return times


def median_seconds(job: Job) -> float:
    return statistics.median(samples(job, ROUNDS, MIN_SECONDS))


def medians_in_turns(jobs: dict[str, Job], rounds: int = ROUNDS) -> dict[str, float]:
    """The jobs take turns, so that a slow spell of the machine falls on them all."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(0.1)  # Lets the last library's spinning threads go idle.
            times[name].append(statistics.median(samples(job, 1, MIN_SECONDS / rounds)))
    return {name: statistics.median(each) for name, each in times.items()}


def race_table(entries: Iterable[Entry], baselines: bool = True) -> Iterator[list[str]]:
    extra = ["NumPy", "Read floor"] if baselines else []
    yield ["Work", "streameval", "Fastest peer", "Ratio", "Target", *extra]
    for work, target, set_up in entries:
        if wanted(work):
            yield [work, *_run(set_up(), target)][: 5 + len(extra)]


def _run(race: Race, target: float) -> list[str]:
    jobs = {"ours": race.ours, **race.peers, **({"NumPy": race.numpy} if race.numpy else {})}
    expected, *others = (np.asarray(job(), float) for job in jobs.values())
    for result in others:
        np.testing.assert_allclose(result, expected, rtol=race.tolerance)
    if race.inputs:
        jobs["floor"] = lambda: [array.max() for array in race.inputs]
    times = {name: each / race.calls for name, each in medians_in_turns(jobs, race.rounds).items()}
    ours, (peer, name) = times["ours"], min((times[name], name) for name in race.peers)
    return [
        duration(ours),
        f"{name}, {duration(peer)}",
        ratio(peer / ours) + short(peer / ours >= target),
        f"{target:g}x",
        *(duration(times[each]) if each in times else "" for each in ("NumPy", "floor")),
    ]


def short(met: bool) -> str:
    return "" if met else " (short)"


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


def logits(rows: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """True labels, and normal float32 logits whose largest is the prediction of `labels`."""
    true, predicted = labels(rows, classes)
    rng = np.random.default_rng(1)
    scores = rng.standard_normal((rows, classes), np.float32)
    scores[np.arange(rows), predicted] = scores.max(axis=1) + rng.uniform(0.1, 2, rows)
    return true, scores


def scored(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Binary labels, and float32 probabilities."""
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, rows)
    return true, (1 / (1 + np.exp(0.5 - true - rng.standard_normal(rows)))).astype(np.float32)


def weights(rows: int) -> np.ndarray:
    return np.random.default_rng(2).random(rows)


def keys(rows: int, groups: int) -> np.ndarray:
    return np.random.default_rng(1).integers(0, groups, rows)


def group_values(grouped: se.Grouped, metric: str) -> list[float]:
    """Every group's value, in the order of the keys."""
    return [values[metric] for values in grouped.compute(metric).values()]
