"""How often a leaderboard says that one of several equally good models beats another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import streameval as se
from bench.coverage.trials import TRIALS, generator, rows, share
from bench.harness import short

MODELS = [f"m{number}" for number in range(8)]
CLASS_SHARES = [0.55, 0.25, 0.15, 0.05]
BETTER_ACCURACY = 0.85
POWER = "2,000 rows, one model at accuracy 0.85 and seven at 0.8"


@dataclass
class Regime:
    rows: int
    metric: str = "accuracy"
    accuracy: float = 0.8
    clusters: int = 0
    """Each model has its own skill in each cluster."""


REGIMES = {
    "300 rows, accuracy 0.8": Regime(300),
    "2,000 rows, accuracy 0.8": Regime(2000),
    "2,000 rows, accuracy 0.98": Regime(2000, accuracy=0.98),
    "20 rows, accuracy 0.8": Regime(20),
    "1,000 rows, macro F1 of 4 uneven classes": Regime(1000, "f1_macro"),
    "300 rows, ROC AUC": Regime(300, "roc_auc"),
    "2,000 rows in 200 clusters, accuracy 0.8": Regime(2000, clusters=200),
    "2,000 rows in 15 clusters, accuracy 0.8": Regime(2000, clusters=15),
}


def _ranking(regime: Regime, rng: np.random.Generator, has_better: bool = False) -> se.Standings:
    shape = len(MODELS), regime.rows
    if regime.metric == "roc_auc":
        true = rng.random(regime.rows) < 0.3
        logits = 1.5 * true - 1 + (rng.standard_normal(regime.rows) + rng.standard_normal(shape))
        scores = dict(zip(MODELS, 1 / (1 + np.exp(-logits)), strict=True))
        board = se.Leaderboard(se.Binary(calibration=False), MODELS)
        return board.update(true, y_score=scores).ranking(regime.metric)

    accuracy = np.full(shape, regime.accuracy)
    if has_better:
        accuracy[0] = BETTER_ACCURACY
    cluster = None
    if regime.clusters:
        owner = rng.integers(regime.clusters, size=regime.rows)
        accuracy += rng.uniform(-0.2, 0.2, (len(MODELS), regime.clusters))[:, owner]
        cluster = owner + rng.integers(1 << 40)
    classes = len(CLASS_SHARES)
    true = rng.choice(classes, regime.rows, p=CLASS_SHARES)
    errors = (rng.random(shape) > accuracy) * rng.integers(1, classes, shape)
    predicted = dict(zip(MODELS, (true + errors) % classes, strict=True))
    board = se.Leaderboard(se.Multiclass(classes), MODELS)
    return board.update(true, predicted, cluster=cluster).ranking(regime.metric)


def _simulated(name: str) -> list[str]:
    rng = generator(name)
    has_better = name == POWER
    regime = Regime(2000) if has_better else REGIMES[name]
    better = MODELS[0] if has_better else None
    corrected, uncorrected, found = [], [], []
    for _ in range(TRIALS):
        pairs = _ranking(regime, rng, has_better).pairs
        false = [pair for pair in pairs if pair["leader"] != better]
        corrected.append(any(pair["beats"] for pair in false))
        uncorrected.append(any(pair["pvalue"] <= 0.05 for pair in false))
        found.append(sum(pair["beats"] for pair in pairs if pair["leader"] == better))
    wrong = np.mean(corrected)
    power = share(np.mean(found) / (len(MODELS) - 1), None) if has_better else ""
    return [name, f"{wrong:.1%}" + short(wrong <= 0.05), share(np.mean(uncorrected), None), power]


def table() -> Iterator[list[str]]:
    yield ["Eight models", 'Runs with a false "beats"', "Without Holm's correction", "Leads found"]
    yield from rows(_simulated, [*REGIMES, POWER])
