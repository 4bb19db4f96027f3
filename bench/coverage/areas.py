"""ROC AUC, of one model and of two."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import special, stats

import streameval as se
from bench.coverage.trials import TRIALS, generator, rows, share
from bench.harness import short

# Positives, negatives, the true area, the scores' shape, and the most width allowed.
POPULATIONS = {
    "30, 2,970, 0.98": (30, 2970, 0.98, "normal", None),
    "10, 990, 0.95": (10, 990, 0.95, "normal", None),
    "50, 50, 0.98": (50, 50, 0.98, "normal", None),
    "100, 900, 0.90": (100, 900, 0.9, "normal", 1.1),
    "500, 500, 0.90": (500, 500, 0.9, "normal", 1.1),
    "20, 20, 0.60 *": (20, 20, 0.6, "normal", None),
    "200, 20, 0.10 *": (200, 20, 0.1, "normal", None),
    "100, 900, 0.95, exponential *": (100, 900, 0.95, "exponential", None),
    "300, 3,000, 0.97, some positives missed outright *": (300, 3000, 0.97, "mixture", None),
}


def _one_model(name: str) -> list[str]:
    positives, negatives, area, shape, widest = POPULATIONS[name]
    true, rng = np.arange(positives + negatives) < positives, generator(name)
    found = np.empty((TRIALS, 2, 2))
    for trial in found:
        scores = rng.standard_normal(len(true))
        if shape == "exponential":
            scores = rng.exponential(np.where(true, area / (1 - area), 1))
        elif shape == "mixture":
            scores += 20 * (true & (rng.random(len(true)) < 2 * area - 1))
        else:
            scores += true * np.sqrt(2) * stats.norm.ppf(area)
        acc = se.Binary(scores="raw").update(true, y_score=scores)
        with warnings.catch_warnings(action="ignore"):
            trial[:] = [acc.interval("roc_auc", method=each)[1:] for each in ("delong", None)]
    textbook, ours = ((found[..., 0] <= area) & (area <= found[..., 1])).mean(axis=0)
    before, after = np.ptp(found, axis=2).mean(axis=0)
    width = f"{after / before:.2f}" + short(widest is None or after / before <= widest)
    return [name, share(textbook, None), share(ours, 0.935), width]


def one_model() -> Iterator[list[str]]:
    yield [
        "Positives, negatives, true AUC",
        "DeLong",
        "Default (target 93.5%)",
        "Width, over DeLong's",
    ]
    yield from rows(_one_model, POPULATIONS)


def _from_rows(true: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    """DeLong's paired standard error."""
    moved, variance = stats.rankdata(b) - stats.rankdata(a), 0.0
    for own in (true, ~true):
        within = stats.rankdata(b[own]) - stats.rankdata(a[own])
        variance += stats.sem((moved[own] - within) / (~own).sum()) ** 2
    return np.sqrt(variance)


def _two_models(name: str) -> list[str]:
    correlation, rng = float(name.split()[-1]), generator(name)

    def sample(size: int) -> tuple[tuple[np.ndarray, ...], se.Interval]:
        true, (own, other) = rng.random(size) < 0.3, rng.standard_normal((2, size))
        rival = correlation * own + np.sqrt(1 - correlation**2) * other
        a, b = (special.expit(1.5 * true + each - 1) for each in (own, rival))
        both = se.Comparison(se.Binary(calibration=False, max_bins=None))
        return (true, a, b), both.update(true, score_a=a, score_b=b).difference("roc_auc")

    errors = []
    for _ in range(5):
        columns, found = sample(200_000)
        errors.append(abs(np.ptp(found) / 2 / stats.norm.ppf(0.975) / _from_rows(*columns) - 1))
    covered = np.mean([(each := sample(500)[1]).low <= 0 <= each.high for _ in range(TRIALS)])
    return [name, f"{max(errors):.2%}" + short(max(errors) <= 0.02), share(covered, None)]


def two_models() -> Iterator[list[str]]:
    yield [
        "Two models",
        "Standard error, off by at 200,000 rows (target 2%)",
        "Coverage at 500 rows *",
    ]
    yield from rows(_two_models, [f"Correlation {each}" for each in (0.9, 0.99, 0.999)])
