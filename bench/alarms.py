"""How often alarms are false, and how soon true ones come, in seeded simulations."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import streameval as se
from bench.coverage.trials import TRIALS, generator, rows
from bench.harness import short

REFERENCE, HORIZON, USUAL, FALLEN = 30, 500, 0.9, 0.85


class Case(NamedTuple):
    variance: float
    """Over the binomial's, in a window of 200 rows."""
    sizes: float = 0
    """The spread of the log of windows' sizes."""
    groups: int = 1
    is_clustered: bool = False
    """Whether windows of every size have that variance, and not that spread of true rates."""
    delay: float | None = None


CASES = {
    "Binomial": Case(1, delay=7),
    "Three times the variance": Case(3, delay=15),
    "Binomial, sizes from 30 to 1,400 *": Case(1, 1),
    "Three times the variance at 200 rows, those sizes *": Case(3, 1),
    "Three times the variance at every size, those sizes *": Case(3, 1, is_clustered=True),
    "10 groups, one of which falls; three times the variance *": Case(3, groups=10),
}


def windows(case: Case, rates: np.ndarray, rng: np.random.Generator) -> se.Windowed:
    sizes = np.maximum(200 * np.exp(case.sizes * rng.standard_normal(rates.shape)), 5).astype(int)
    if case.variance > 1:
        size = ((sizes if case.is_clustered else 200) - 1) / (case.variance - 1) - 1
        rates = rng.beta(rates * size, (1 - rates) * size)
    hits = rng.binomial(sizes, rates)
    counts = np.stack([hits, sizes - hits], axis=-1)
    group, step, is_miss = (
        each.ravel().repeat(counts.ravel()) for each in np.indices(counts.shape)
    )
    template, by = (
        (se.Grouped(se.Binary()), {"by": group}) if case.groups > 1 else (se.Binary(), {})
    )
    acc = se.Windowed(template, every=1, keep=1000)
    return acc.update(np.ones_like(step), 1 - is_miss, time=step, **by)


def alarms(acc: se.Windowed, condition: str) -> list[dict] | None:
    """None if it is inconclusive, which counts as a false alarm on calm windows."""
    try:
        return acc.alarms(condition, horizon=HORIZON)
    except se.InconclusiveError:
        return None


def simulate(name: str) -> list[str]:
    case, rng, conditions = CASES[name], generator(name), (f"recall>={USUAL}", "recall")
    trials = TRIALS // 4 if case.groups > 1 else TRIALS
    false, delays = np.zeros(2), np.empty((trials, 2))
    steady, falling = (np.full((case.groups, REFERENCE + n + 1), USUAL) for n in (HORIZON, 100))
    falling[0, REFERENCE:] = FALLEN
    warnings.simplefilter("ignore", se.ApproximationWarning)
    for trial in range(trials):
        calm, fallen = windows(case, steady, rng), windows(case, falling, rng)
        for at, condition in enumerate(conditions):
            false[at] += alarms(calm, condition) != []
            raised = (each["raised"] for each in alarms(fallen, condition) or ())
            delays[trial, at] = min(
                (n + 1 - REFERENCE for n in raised if n >= REFERENCE), default=np.inf
            )
    shares = [f"{each:.1%}" + short(each <= 0.05) for each in false / trials]
    floor, reference = np.median(delays, axis=0)
    target = f" (target {case.delay})" + short(floor <= case.delay) if case.delay else ""
    return [name, shares[0], f"{floor:g}{target}", shares[1], f"{reference:g}"]


def table() -> Iterator[list[str]]:
    yield [
        "Windows",
        "With a bound: false alarms",
        "Delay",
        "Against the reference: false alarms",
        "Delay",
    ]
    yield from rows(simulate, CASES)
