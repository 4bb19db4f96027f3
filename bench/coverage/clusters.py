"""The jackknife, where clusters differ in their labels and in how well they are predicted."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

import streameval as se
from bench.coverage.trials import TRIALS, generator, rows, share
from bench.harness import short

BOOTSTRAPPED_TRIALS, RESAMPLES = 40, 300


@dataclass
class Regime:
    clusters: int
    size: int
    skew: float = 0
    """The spread of the logarithm of a cluster's size."""
    spread: float = 0.5
    """Of a cluster's own effects."""
    positives: float = 0.3
    skill: float = 1
    is_weighted: bool = False


REGIMES = {
    "2,000 independent rows": Regime(2000, 1, spread=0),
    "300 clusters of 10": Regime(300, 10),
    "200 clusters of skewed size": Regime(200, 8, skew=1.2),
    "15 clusters": Regime(15, 100),
    "1% positives, clustered": Regime(300, 10, positives=0.01),
    "99.8% accurate, clustered": Regime(300, 10, skill=3.3),
    "60 weighted clusters, unlike each other *": Regime(60, 30, 0.5, 1, is_weighted=True),
}
TARGETS = dict.fromkeys(list(REGIMES)[:2], 0.93)
TASKS = {
    "Binary": (se.Binary(), ["accuracy", "f1", "roc_auc", "average_precision", "log_loss"]),
    "Two binary": (se.Comparison(se.Binary(calibration=False)), ["accuracy", "roc_auc"]),
    "Multiclass": (se.Multiclass(4), ["accuracy", "f1_macro"]),
    "Multilabel": (se.Multilabel(4), ["f1_macro", "f1_samples"]),
    "Spans": (se.Spans(["O", "B-a", "B-b"]), ["f1_micro", "f1_macro"]),
}


def _sample(task: str, regime: Regime, clusters: int, rng: np.random.Generator) -> dict[str, Any]:
    sizes = np.ceil(regime.size * rng.lognormal(0, regime.skew, clusters)).astype(int)
    owner = np.arange(clusters).repeat(sizes)
    odds, skill, gain = (regime.spread * rng.standard_normal((3, clusters)))[:, owner, None]
    shape = len(owner), 1 if "inary" in task else 4
    true = rng.random(shape) < expit(logit(regime.positives) + odds)
    margin = regime.skill + skill + rng.standard_normal(shape)
    scores = (2 * true - 1) * margin
    batch = {"cluster": owner + rng.integers(1 << 40), "y_true": true, "y_pred": scores > 0}
    if task == "Binary":
        batch |= {"y_pred": None, "y_score": expit(2 * scores)}
    elif task == "Two binary":
        rival = (2 * true - 1) * (margin + 0.1 + gain / 2 + rng.standard_normal(shape) / 2)
        del batch["y_pred"]
        batch |= {"score_a": expit(2 * scores), "score_b": expit(2 * rival)}
    elif task == "Multiclass":
        classes = true[:, 0] * rng.integers(1, 4, len(owner))
        errors = (margin[:, 0] < 0) * rng.integers(1, 4, len(owner))
        batch |= {"y_true": classes, "y_pred": (classes + errors) % 4}
    elif task == "Spans":
        kinds = rng.integers(1, 3, shape)
        batch |= {"y_true": true * kinds, "y_pred": (scores > 0) * kinds}
    weights = {"sample_weight": rng.lognormal(0, 0.7, len(owner))} if regime.is_weighted else {}
    return batch | weights


def _bootstrapped(task: str, batch: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    """The widths of percentile intervals, from resampling whole clusters."""
    (template, metrics), batch = TASKS[task], dict(batch)
    owner = np.unique(batch.pop("cluster"), return_inverse=True)[1]
    drawn = rng.multinomial(size := owner.max() + 1, np.full(size, 1 / size), RESAMPLES)
    accs = (template.empty_like().update(**batch, sample_weight=each[owner]) for each in drawn)
    values = [list(acc.compute(*metrics).values()) for acc in accs]
    return np.ptp(np.quantile(values, [0.025, 0.975], axis=0, method="weibull"), axis=0)


def _simulated(name: str) -> list[str]:
    (task, regime_name), rng = name.split(": "), generator(name)
    regime, (template, metrics) = REGIMES[regime_name], TASKS[task]
    everyone = _sample(task, regime, 2_000_000 // regime.size, rng)
    del everyone["cluster"]
    truths = np.array(list(template.empty_like().update(**everyone).compute(*metrics).values()))
    found, widths, warned = np.empty((TRIALS, len(metrics), 2)), [], 0
    for seed, trial in enumerate(found):
        batch = _sample(task, regime, regime.clusters, rng)
        acc = se.Jackknife(template).update(
            **batch | ({"cluster": None} if regime.size == 1 else {})
        )
        with warnings.catch_warnings(record=True, action="always") as caught:
            trial[:] = [acc.interval(metric, seed=seed)[1:] for metric in metrics]
        warned += bool(caught)
        if regime_name in TARGETS and seed < BOOTSTRAPPED_TRIALS:
            widths.append(_bootstrapped(task, batch, rng))
    covered = ((found[..., 0] <= truths) & (truths <= found[..., 1])).mean(axis=0)
    width = ""
    if widths:
        widest = (np.ptp(found, axis=2).mean(axis=0) / np.mean(widths, axis=0)).max()
        width = f"{widest:.2f}" + short(widest <= 1.1)
    lowest = share(covered.min(), TARGETS.get(regime_name, 0.91))
    return [
        regime_name,
        task,
        lowest,
        metrics[covered.argmin()],
        width,
        share(warned / TRIALS, None),
    ]


def table() -> Iterator[list[str]]:
    yield [
        "Data",
        "Task",
        "Lowest coverage",
        "Of",
        "Greatest width, over the bootstrap's",
        "Warned",
    ]
    yield from rows(_simulated, [f"{task}: {regime}" for regime in REGIMES for task in TASKS])
