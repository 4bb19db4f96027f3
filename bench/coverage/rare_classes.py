"""Macro averages over many classes, some so rare that a sample misses them."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

import streameval as se
from bench.coverage.trials import generator, rows, share

TRIALS = 50
METRICS = "precision_macro", "recall_macro", "f1_macro"


class Population(NamedTuple):
    sizes: np.ndarray
    """In proportion to each class's share of the rows, largest first."""
    recalls: tuple[float, float]
    """Of the largest class and of the smallest."""
    rows: int
    errs_to_next: bool = False
    """Whether an error names the next class. Otherwise it names one in proportion to its size."""
    cluster: int = 0
    """The rows in a cluster, which all have one true class. With 0 there is no jackknife."""
    is_multilabel: bool = False


_GAMMA = stats.gamma.isf((np.arange(300) + 0.5) / 300, 0.3)
_LOGNORMAL = stats.lognorm.isf((np.arange(150) + 0.5) / 150, 2.5)
_RANKS = np.arange(1.0, 301)
POPULATIONS = {
    "300 classes, Gamma sizes, 10,000 rows": Population(_GAMMA, (0.9, 0.02), 10_000, True),
    "300 classes, Zipf sizes, 10,000 rows": Population(1 / _RANKS, (0.5, 0.5), 10_000),
    "300 classes, Gamma sizes, 10,000 rows, jackknife": Population(
        _GAMMA, (0.9, 0.02), 10_000, True, 1
    ),
    "150 classes, lognormal sizes, 3,000 rows *": Population(_LOGNORMAL, (0.95, 0.1), 3000),
    "150 classes, lognormal sizes, 600 clusters of 5 *": Population(
        _LOGNORMAL, (0.95, 0.1), 3000, cluster=5
    ),
    "100 classes as labels, Zipf sizes, 1,000 rows, jackknife *": Population(
        _RANKS[:100] ** -1.2, (0.9, 0.5), 1000, cluster=1, is_multilabel=True
    ),
}


def _simulated(name: str) -> list[str]:
    population, rng = POPULATIONS[name], generator(name)
    shares = population.sizes / population.sizes.sum()
    size = len(shares)
    recalls = np.linspace(*population.recalls, size)
    errors = np.roll(np.eye(size), 1, axis=1) if population.errs_to_next else shares
    matrix = shares[:, None] * (np.diag(recalls) + (1 - recalls)[:, None] * errors)
    truths = np.array([*se.Multiclass.from_confusion_matrix(matrix).compute(*METRICS).values()])

    repeats = max(population.cluster, 1)
    found = np.empty((TRIALS, len(METRICS), 2))
    for seed, trial in enumerate(found):
        true = rng.choice(size, population.rows // repeats, p=shares).repeat(repeats)
        others = rng.choice(size, len(true), p=shares)
        wrong = (true + 1) % size if population.errs_to_next else others
        batch = [true, np.where(rng.random(len(true)) < recalls[true], true, wrong)]
        acc = se.Multiclass()
        if population.is_multilabel:
            acc = se.Multilabel(size)
            batch = [np.eye(size, dtype=bool)[each] for each in batch]
        if population.cluster:
            acc = se.Jackknife(acc).update(*batch, cluster=np.arange(len(true)) // repeats)
        else:
            acc.update(*batch)
        with warnings.catch_warnings(action="ignore", category=se.ApproximationWarning):
            trial[:] = [acc.interval(metric, seed=seed)[1:] for metric in METRICS]
    covered = ((found[..., 0] <= truths) & (truths <= found[..., 1])).mean(axis=0)
    widths = np.ptp(found, axis=2).mean(axis=0)
    cells = zip(covered, widths, strict=True)
    return [name, *(f"{share(each, 0.93)}, {width:.2f}" for each, width in cells)]


def table() -> Iterator[list[str]]:
    yield ["Population (target 93%)", "Macro precision", "Macro recall", "Macro F1"]
    yield from rows(_simulated, POPULATIONS)
