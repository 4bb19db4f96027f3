"""Count metrics of independent rows with no weights."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

import streameval as se
from bench.harness import wanted

TRIALS = 2000
# Each class's share of the rows, and the chance that one of its rows is predicted right.
POPULATIONS = {
    "Balanced": ([0.5, 0.5], [0.85, 0.85]),
    "1% positives": ([0.99, 0.01], [0.99, 0.7]),
    "Nearly perfect": ([0.5, 0.5], [0.995, 0.995]),
    "5 classes": ([0.4, 0.25, 0.2, 0.1, 0.05], [0.9, 0.85, 0.8, 0.7, 0.6]),
    "50 classes": ([0.02] * 50, [0.8] * 50),
}


def simulated(population: str, rows: int) -> list[str]:
    """Model B repeats A's answer on half the rows, and on the rest errs four fifths as often."""
    shares, recalls = map(np.array, POPULATIONS[population])
    size, rng = len(shares), np.random.default_rng(rows)
    template = se.Binary() if size == 2 else se.Multiclass(size)
    names = ["accuracy", "f1" if size == 2 else "f1[0]", "f1_macro", "mcc"]
    matrix = np.where(np.eye(size), recalls, (1 - recalls) / (size - 1)).T * shares[:, None]
    truths = [*type(template).from_confusion_matrix(matrix).compute(*names).values()]
    truths.append(0.1 * shares @ (1 - recalls))

    def predicted(true: np.ndarray, errs: float) -> np.ndarray:
        wrong = rng.random(rows) < errs * (1 - recalls[true])
        return (true + wrong * rng.integers(1, size, rows)) % size

    covered, warned = np.zeros(len(truths)), 0
    for trial in range(TRIALS):
        true = rng.choice(size, rows, p=shares)
        a = predicted(true, 1)
        both = se.Comparison(template).update(
            true, a, np.where(rng.random(rows) < 0.5, a, predicted(true, 0.8))
        )
        model = both.a
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = [model.interval(name, seed=trial) for name in names]
        found.append(both.difference("accuracy", seed=trial))
        covered += [
            each.low <= truth <= each.high for each, truth in zip(found, truths, strict=True)
        ]
        warned += bool(caught)
    return [population, f"{rows:,}", *(f"{share / TRIALS:.1%}" for share in (*covered, warned))]


def table() -> Iterator[list[str]]:
    yield ["Population", "Rows", "Accuracy", "F1", "Macro F1", "MCC", "Paired accuracy", "Warned"]
    cases = product(filter(wanted, POPULATIONS), (100, 1000, 10_000))
    with ProcessPoolExecutor() as pool:
        yield from pool.map(simulated, *zip(*cases, strict=True))
