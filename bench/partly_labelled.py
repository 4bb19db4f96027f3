"""The coverage and width of intervals from a labelled sample of the predictions."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import streameval as se
from bench.coverage.trials import TRIALS, generator, rows, share

TARGET = 0.93
WIDTH_TRIALS = 200
"""A mean width settles much sooner than a coverage does."""

OF_BINARY = ("accuracy", "precision", "recall", "f1", "mcc")
OF_CLASSES = ("accuracy", "f1_macro", "mcc", "recall[1]")


@dataclass
class Regime:
    rows: int
    labelled: int | Sequence[int]
    """How many rows are labelled at random: of all, or of those with each prediction."""
    class_shares: Sequence[float]
    recalls: Sequence[float]
    """A class's errors go to the other classes, in proportion to their shares."""
    metrics: Sequence[str] = ("prevalence",)

    def chances(self) -> np.ndarray:
        """Return the chance of each pair of a true and a predicted label."""
        shares = np.array(self.class_shares) / sum(self.class_shares)
        recalls = np.array(self.recalls)
        errors = np.outer((1 - recalls) / (1 - shares), shares)
        np.fill_diagonal(errors, recalls)
        return errors * shares[:, None]

    def template(self) -> se.Binary | se.Multiclass:
        classes = len(self.class_shares)
        return se.Binary() if classes == 2 else se.Multiclass(classes)


def _judge(rows: int, labelled: int, rate: float, sensitivity: float, specificity: float) -> Regime:
    return Regime(rows, labelled, [1 - rate, rate], [specificity, sensitivity])


JUDGES = {
    "5,000, 200, 0.7, 0.95, 0.8": _judge(5000, 200, 0.7, 0.95, 0.8),
    "5,000, 50, 0.7, 0.95, 0.8": _judge(5000, 50, 0.7, 0.95, 0.8),
    "5,000, 200, 0.5, 0.6, 0.6": _judge(5000, 200, 0.5, 0.6, 0.6),
    "50,000, 300, 0.7, 0.98, 0.95": _judge(50_000, 300, 0.7, 0.98, 0.95),
    "5,000, 100, 0.03, 0.9, 0.98": _judge(5000, 100, 0.03, 0.9, 0.98),
}
OTHERS = {
    "Binary, 100 of 5,000 labelled": Regime(5000, 100, [0.3, 0.7], [0.8, 0.95], OF_BINARY),
    "Binary, 5% positive, 300 flagged and 300 other rows of 20,000": Regime(
        20_000, [300, 300], [0.95, 0.05], [0.97, 0.8], (*OF_BINARY, "prevalence")
    ),
    "4 uneven classes, 200 of 5,000": Regime(5000, 200, [55, 25, 15, 5], [0.8] * 4, OF_CLASSES),
    "4 classes, one with 85%, 100 of each prediction of 20,000": Regime(
        20_000, [100] * 4, [85, 5, 5, 5], [0.95, 0.7, 0.7, 0.7], OF_CLASSES
    ),
    "10 even classes, 150 of 5,000": Regime(5000, 150, [1] * 10, [0.8] * 10, OF_CLASSES[:2]),
}


def _sample(regime: Regime, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the confusion matrix of the rows that get a label."""
    if isinstance(regime.labelled, int):
        return rng.multivariate_hypergeometric(counts.ravel(), regime.labelled).reshape(
            counts.shape
        )
    columns = zip(counts.T, regime.labelled, strict=True)
    return np.column_stack([rng.multivariate_hypergeometric(*column) for column in columns])


def _labels_alone(regime: Regime, counts: np.ndarray, sample: np.ndarray) -> se.Accumulator:
    """Return the labelled rows. At unequal rates they need weights, or they would be biased."""
    true, predicted = np.divmod(np.arange(sample.size).repeat(sample.ravel()), len(sample))
    weights = None
    if not isinstance(regime.labelled, int):
        weights = (counts.sum(axis=0) / sample.sum(axis=0))[predicted]
    return regime.template().update(true, predicted, sample_weight=weights)


def _measured(name: str) -> dict[str, list[str]]:
    """Return each metric's share of defined trials, its coverage in those, and its width."""
    warnings.simplefilter("ignore", se.ApproximationWarning)
    regime = (JUDGES | OTHERS)[name]
    rng = generator(name)
    chances = regime.chances()
    classes = len(chances)
    true, predicted = np.divmod(np.arange(chances.size), classes)
    population = regime.template().update(true, predicted, sample_weight=chances.ravel())
    truths = population.compute(*regime.metrics)

    covered = {metric: [] for metric in regime.metrics}
    widths = {metric: [] for metric in regime.metrics}
    for trial in range(TRIALS):
        counts = rng.multinomial(regime.rows, chances.ravel()).reshape(chances.shape)
        sample = _sample(regime, counts, rng)
        acc = se.PartlyLabelled(regime.template())
        acc.update(true, predicted, count=sample.ravel())
        acc.update(None, np.arange(classes), count=(counts - sample).sum(axis=0))
        alone = _labels_alone(regime, counts, sample) if trial < WIDTH_TRIALS else None
        for metric in regime.metrics:
            estimate, low, high = acc.interval(metric, seed=trial)
            if np.isnan(estimate):
                continue
            covered[metric].append(low <= truths[metric] <= high)
            if alone is not None:
                plain = alone.interval(metric, seed=trial)
                widths[metric].append((high - low, plain.high - plain.low))

    cells = {}
    for metric in regime.metrics:
        own, plain = np.mean(widths[metric], axis=0)
        width = round(own / plain, 2)
        cells[metric] = [
            share(len(covered[metric]) / TRIALS, None),
            share(np.mean(covered[metric]), TARGET),
            f"{width:.2f}" + (" (wider)" if width > 1 else ""),
        ]
    return cells


def _lines(name: str) -> list[list[str]]:
    if name in JUDGES:
        return [[name, *_measured(name)["prevalence"]]]
    return [[f"{name}: `{metric}`", *cells] for metric, cells in _measured(name).items()]


def _table(heading: str, regimes: dict[str, Regime]) -> Iterator[list[str]]:
    yield [heading, "Defined", "Coverage", "Width against the labels alone"]
    for lines in rows(_lines, regimes):
        yield from lines


TABLES = {
    "partly_prevalence": lambda: _table(
        "Rows, labelled rows, true rate, judge's sensitivity and specificity", JUDGES
    ),
    "partly_metrics": lambda: _table("Rows and metric", OTHERS),
}
