"""How often the 95% intervals of operating points contain the population's value."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

import streameval as se
from bench.coverage.trials import generator, rows, share

TRIALS = 1000
TARGET = 0.93
METRICS = [
    "recall_at_precision_0.9",
    "recall_at_fpr_0.01",
    "precision_at_recall_0.8",
    "precision_at_top_0.05",
    "ks",
    "eer",
]
_LABELS = 4


@dataclass(frozen=True)
class Population:
    """Normal scores, which are higher by a constant for the positives."""

    rows: int
    positives: float
    auc: float
    step: float = 0.0
    """Scores are rounded down to a multiple of this."""
    mislabelled: float = 0.0
    """The share of the positives that are labelled negative, which caps the precision."""
    max_bins: int | None = None
    is_weighted: bool = False
    cluster_size: int = 1
    rival_auc: float | None = None
    average: str = ""

    @property
    def shift(self) -> float:
        return np.sqrt(2) * special.ndtri(self.auc)


POPULATIONS = {
    "30 positives in 100, AUC 0.85": Population(100, 0.3, 0.85),
    "600 in 2,000, AUC 0.7": Population(2000, 0.3, 0.7),
    "600 in 2,000, AUC 0.98": Population(2000, 0.3, 0.98),
    "Rare: 30 in 3,000, AUC 0.95": Population(3000, 0.01, 0.95),
    "No skill: 150 in 500": Population(500, 0.3, 0.5),
    "About 15 distinct scores": Population(2000, 0.3, 0.9, step=0.5),
    "Precision never passes 0.91": Population(1000, 0.3, 0.9, mislabelled=0.09),
    "Precision never passes 0.895": Population(1000, 0.3, 0.9, mislabelled=0.105),
    "20,000 rows in 64 bins *": Population(20_000, 0.3, 0.9, max_bins=64),
    "Uneven weights, negatives downsampled *": Population(600, 0.2, 0.9, is_weighted=True),
    "100 clusters of 10 *": Population(1000, 0.3, 0.9, cluster_size=10),
    "Two models, AUC 0.88 and 0.9 *": Population(600, 0.3, 0.88, rival_auc=0.9),
    "Two models with tied scores *": Population(2000, 0.3, 0.88, step=0.5, rival_auc=0.9),
    "Two models, 40 clusters of 10 *": Population(400, 0.3, 0.88, cluster_size=10, rival_auc=0.9),
    "Macro average of 4 labels, 30 in 150 *": Population(150, 0.2, 0.9, average="_macro"),
}


def true_values(population: Population) -> np.ndarray:
    """The value of each of METRICS, from the normal distribution's own curve."""
    if population.rival_auc:
        a = replace(population, rival_auc=None)
        return true_values(replace(a, auc=population.rival_auc)) - true_values(a)
    thresholds = np.arange(12, -9, -(population.step or 1e-4))
    found = population.positives * special.ndtr(population.shift - thresholds)
    tp = found * (1 - population.mislabelled)
    fp = (1 - population.positives) * special.ndtr(-thresholds) + found - tp
    recall = tp / tp[-1]
    fpr = fp / fp[-1]
    precision = tp / (tp + fp)
    return np.array(
        [
            recall[precision >= 0.9].max(initial=0),
            recall[fpr <= 0.01].max(),
            precision[recall >= 0.8].max(),
            np.interp(0.05, tp + fp, tp) / 0.05,
            abs(recall - fpr).max(),
            np.interp(1, fpr + recall, fpr),
        ]
    )


def counted(population: Population, rng: np.random.Generator):
    """An accumulator that has counted one sample."""
    size = population.rows
    shape = (size, _LABELS) if population.average else (size,)
    options = {}
    cluster = np.arange(size) // population.cluster_size

    def normal() -> np.ndarray:
        if population.cluster_size == 1:
            return rng.standard_normal(shape)
        return (rng.standard_normal(size)[cluster] + rng.standard_normal(size)) / np.sqrt(2)

    true = special.ndtr(normal()) < population.positives
    if population.is_weighted:
        true = rng.random(size) < 0.5
        by_class = np.where(true, population.positives, 1 - population.positives)
        options["sample_weight"] = by_class * rng.lognormal(0, 1, size)
    noise = normal()
    if population.cluster_size > 1:
        options["cluster"] = cluster
        noise = np.where(true, noise, -noise)  # A hard cluster is hard in both classes.

    def scores(noise: np.ndarray, shift: float) -> np.ndarray:
        exact = noise + shift * true
        return np.floor(exact / population.step) if population.step else exact

    task = se.Multilabel if population.average else se.Binary
    acc = task(scores="raw", curves=True, max_bins=population.max_bins)
    if population.rival_auc:
        acc = se.Comparison(acc)
        rival_noise = 0.95 * noise + np.sqrt(1 - 0.95**2) * rng.standard_normal(size)
        options["score_a"] = scores(noise, population.shift)
        options["score_b"] = scores(
            rival_noise, replace(population, auc=population.rival_auc).shift
        )
    else:
        options["y_score"] = scores(noise, population.shift)
    if population.is_weighted or population.cluster_size > 1 or population.average:
        acc = se.Jackknife(acc)
    return acc.update(true & (rng.random(shape) >= population.mislabelled), **options)


def _simulated(name: str) -> list[str]:
    population = POPULATIONS[name]
    rng = generator(name)
    truths = true_values(population)
    found = np.empty((TRIALS, len(METRICS), 3))
    with warnings.catch_warnings(action="ignore", category=se.ApproximationWarning):
        for trial in found:
            acc = counted(population, rng)
            trial[:] = [acc.interval(metric + population.average) for metric in METRICS]
    estimates, lows, highs = np.moveaxis(found, -1, 0)
    covered = ((lows <= truths + 1e-9) & (truths - 1e-9 <= highs)).mean(axis=0)
    # No interval that is the same distance from every estimate can be narrower than this.
    needed = 2 * np.quantile(abs(estimates - truths), 0.95, axis=0)
    widths = (highs - lows).mean(axis=0)
    cells = [
        f"{share(each, TARGET)}, {width:.2f}" for each, width in zip(covered, widths, strict=True)
    ]
    return [name, *cells, f"{np.median(widths / np.maximum(needed, 1e-9)):.1f}"]


def table() -> Iterator[list[str]]:
    yield ["Population (target 93%)", *(f"`{name}`" for name in METRICS), "Width, over the ideal"]
    yield from rows(_simulated, POPULATIONS)
