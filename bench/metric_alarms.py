"""False alarms and delays for metrics that are no share of unweighted rows.

Each case counts a stock of windows once. A run draws its windows from the stock, and is judged by
the package's own code from their values on. The first runs are also counted from their rows.
"""

import warnings
from collections.abc import Iterator
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

import streameval as se
from bench.coverage.trials import generator, rows
from bench.harness import short
from streameval.accumulators.base import snapshot_of
from streameval.analysis.alarm_readings import Measured
from streameval.analysis.alarm_values import MeasuredCells
from streameval.analysis.alarms import Replay, Series
from streameval.analysis.cells import Cells
from streameval.analysis.watched import Watched
from streameval.metrics.alarms import Detector

REFERENCE = 30
HORIZON = 500
AFTER_A_FALL = 100
RUNS = 1000
STOCK = 6000


class Case(NamedTuple):
    metric: str
    usual: float = 0.9
    """The model's ROC AUC."""
    fallen: float = 0.85
    positives: int = 40
    """Of 200 rows."""
    sizes: float = 0
    """The spread of the log of windows' sizes."""
    weights: float = 0
    """The spread of the log of rows' weights."""
    blunders: float = 0
    """The share of rows that get a wrong score of almost 0 or 1."""
    delays: tuple[int, int] | None = None
    """If there are targets, every window has exactly `positives`."""


CASES = {
    "ROC AUC, 0.90 to 0.85": Case("roc_auc", delays=(12, 16)),
    "ROC AUC, 10 positives, 0.90 to 0.80": Case("roc_auc", 0.9, 0.8, 10, delays=(10, 13)),
    "ROC AUC, 0.75 to 0.68": Case("roc_auc", 0.75, 0.68, delays=(14, 20)),
    "ROC AUC, varying sizes": Case("roc_auc", sizes=1),
    "ROC AUC, 0.9995 to 0.99": Case("roc_auc", 0.9995, 0.99),
    "ROC AUC, weights": Case("roc_auc", weights=1),
    "Recall, weights": Case("recall", weights=1),
    "Log loss": Case("log_loss"),
    "Log loss, 1 row in 2,000 a blunder": Case("log_loss", blunders=0.0005),
    "Log loss, weights, varying sizes": Case("log_loss", sizes=1, weights=1),
    "Average precision, varying sizes": Case("average_precision", sizes=1),
    "Macro F1, varying sizes": Case("f1_macro", sizes=1),
    "ECE, varying sizes, 0.90 to 0.75": Case("ece", fallen=0.75, sizes=1),
    "Calibration ratio, 0.90 to 0.80": Case("calibration_ratio", fallen=0.8),
    "Recall at an FPR of 0.05, varying sizes": Case("recall_at_fpr_0.05", sizes=1),
}


class Stock:
    """The rows and values of some windows with the usual model, and then some with a worse one."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case = case
        windows = STOCK + STOCK // 6
        self.lengths = np.maximum(200 * np.exp(case.sizes * rng.standard_normal(windows)), 20)
        self.lengths = self.lengths.astype(int)
        self.starts = self.lengths.cumsum() - self.lengths
        time = np.repeat(np.arange(windows), self.lengths)
        share = case.positives / 200
        if case.delays:
            self.true = np.arange(len(time)) % 200 < case.positives
        else:
            self.true = rng.random(len(time)) < share
        usual, fallen = (2**0.5 * NormalDist().inv_cdf(auc) for auc in (case.usual, case.fallen))
        signal = rng.standard_normal(len(time)) + self.true * np.where(time < STOCK, usual, fallen)
        logits = usual * (signal - usual / 2) + np.log(share / (1 - share))
        is_blunder = rng.random(len(time)) < case.blunders
        logits[is_blunder] = np.where(self.true[is_blunder], -30, 30)
        self.score = 1 / (1 + np.exp(-logits))
        self.weights = rng.lognormal(0, case.weights, len(time)) if case.weights else None

        snapshot = snapshot_of(self.windowed(np.arange(windows)))
        self.spec = snapshot.spec
        cells = MeasuredCells(Watched.parse(case.metric, self.spec), Cells(snapshot, ["time"]))
        self.values = cells.values
        self.sizes = cells.sizes
        self.pooled = cache(self._pooled)

    def windowed(self, windows: np.ndarray) -> se.Windowed:
        time = np.repeat(np.arange(len(windows)), self.lengths[windows])
        return self._fed(se.Windowed(self._template(), every=1, keep=2 * STOCK), windows, time=time)

    def series(self, windows: np.ndarray) -> Series:
        def pooled(start: int, stop: int) -> float:
            return self.pooled(tuple(windows[start:stop].tolist()))

        data = Measured(self.values[windows], self.sizes[windows], pooled)
        return Series(..., list(range(len(windows))), data, self.lengths[windows], REFERENCE)

    def _template(self) -> se.Binary:
        return se.Binary(max_bins=1 << 16)

    def _pooled(self, windows: tuple[int, ...]) -> float:
        metric = self.case.metric
        return self._fed(self._template(), np.array(windows)).compute(metric)[metric]

    def _fed(self, acc, windows: np.ndarray, **keys):
        lengths = self.lengths[windows]
        offsets = np.repeat(self.starts[windows] - (lengths.cumsum() - lengths), lengths)
        at = offsets + np.arange(lengths.sum())
        weights = None if self.weights is None else self.weights[at]
        return acc.update(self.true[at], y_score=self.score[at], sample_weight=weights, **keys)


def judged(stock: Stock, windows: np.ndarray, condition: str) -> list[int] | None:
    """Return the windows that raised alarms, or None if the verdict is inconclusive."""
    replay = Replay(Watched.parse(condition, stock.spec), Detector(REFERENCE, HORIZON, 0.05))
    replay.add(stock.series(windows))
    raised, (check,) = replay.findings.alarms([], rows=1)
    if check["verdict"] == "inconclusive":
        return None
    return sorted(alarm["raised"] for alarm in raised)


def judged_from_rows(stock: Stock, windows: np.ndarray, condition: str) -> list[int] | None:
    acc = stock.windowed(np.append(windows, 0))  # The newest window is not closed.
    try:
        return sorted(alarm["raised"] for alarm in acc.alarms(condition, horizon=HORIZON))
    except se.InconclusiveError:
        return None


def simulate(name: str) -> list[str]:
    warnings.simplefilter("ignore", se.ApproximationWarning)
    case = CASES[name]
    rng = generator(name)
    stock = Stock(case, rng)
    defined = np.flatnonzero(stock.sizes)
    usual = defined[defined < STOCK]
    fallen = defined[defined >= STOCK]
    # The bound is exactly the model's level, which is the hardest case.
    level = stock.pooled(tuple(usual.tolist()))
    sign = "<=" if case.metric in ("log_loss", "ece") else ">="
    conditions = (f"{case.metric}{sign}{level:.6f}", case.metric)

    false = np.zeros(2)
    delays = np.empty((RUNS, 2))
    for run in range(RUNS):
        calm = rng.choice(usual, REFERENCE + HORIZON)
        falling = np.append(calm[:REFERENCE], rng.choice(fallen, AFTER_A_FALL))
        for at, condition in enumerate(conditions):
            false[at] += judged(stock, calm, condition) != []
            raised = judged(stock, falling, condition)
            if run < 2:
                assert raised == judged_from_rows(stock, falling, condition), condition
            later = [window + 1 - REFERENCE for window in raised or () if window >= REFERENCE]
            delays[run, at] = min(later, default=np.inf)

    cells = [name]
    targets = case.delays or (None, None)
    for share, delay, target in zip(false / RUNS, np.median(delays, axis=0), targets, strict=True):
        text = f"{delay:g}" if np.isfinite(delay) else f"over {AFTER_A_FALL}"
        if target:
            text += f" (target {target})" + short(delay <= target)
        cells += [f"{share:.1%}" + short(share <= 0.05), text]
    return cells


def table() -> Iterator[list[str]]:
    yield [
        "Metric and windows",
        "With a bound: false alarms",
        "Delay",
        "Against the reference: false alarms",
        "Delay",
    ]
    yield from rows(simulate, CASES)
