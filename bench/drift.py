"""How often the alarm on drift is false, and how soon a true one comes, in seeded simulations."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import streameval as se
from bench.coverage.trials import generator, rows
from bench.harness import short

REFERENCE, HORIZON, AFTER_SHIFT, ROWS = 30, 500, 100, 200
RUNS_WITH_A_SHIFT = 21
SHRINKING = 0.8
"""The shift in scores multiplies the logits by this, which changes no predicted label."""
RELABELLED = {"small": 0.05, "large": 0.1}
"""A shift in a label's share gives that label to this share of the rows."""


class Case(NamedTuple):
    runs: int = 500
    sizes: float = 0
    """The spread of the log of windows' sizes."""
    wobble: float = 0
    """The spread of windows' mean logits. At 0.15, a label's share has thrice the variance."""
    is_tied: bool = False
    classes: int = 2
    groups: int = 1
    is_weighted: bool = False


CASES = {
    "Independent rows": Case(),
    "Sizes from 30 to 1,400": Case(sizes=1),
    "Extra variation": Case(wobble=0.15),
    "Extra variation, those sizes": Case(sizes=1, wobble=0.15),
    "Ten distinct scores, extra variation": Case(wobble=0.15, is_tied=True),
    "Weights, extra variation": Case(wobble=0.15, is_weighted=True),
    "5 classes, extra variation": Case(wobble=0.15, classes=5),
    "4 groups, one of which shifts; extra variation": Case(wobble=0.15, groups=4),
}


def windows(case: Case, count: int, rng: np.random.Generator, shift: str = "") -> se.Windowed:
    """Return the reference, `count` more closed windows, and one that is open."""
    shape = (REFERENCE + count + 1, case.groups)
    sizes = np.maximum(ROWS * np.exp(case.sizes * rng.standard_normal(shape)), 5).astype(int)
    cell = np.arange(sizes.size).repeat(sizes.ravel())
    step, group = np.divmod(cell, case.groups)
    columns = 1 if case.classes == 2 else case.classes
    means = case.wobble * rng.standard_normal((sizes.size, columns)) - 1
    logits = means[cell] + rng.standard_normal((len(cell), columns), np.float32)

    is_shifted = (step >= REFERENCE) & (group == 0)
    if shift == "scores":
        logits[is_shifted] *= SHRINKING
    elif shift in RELABELLED:
        chosen = np.flatnonzero(is_shifted & (rng.random(len(cell)) < RELABELLED[shift]))
        # They are copies of rows that have the label.
        has_label = logits[:, 0] > 0 if columns == 1 else logits.argmax(axis=1) == 0
        logits[chosen] = logits[rng.choice(np.flatnonzero(has_label), len(chosen))]

    if columns == 1:
        template = se.Binary(calibration=False)
        scores = 1 / (1 + np.exp(-logits[:, 0]))
        if case.is_tied:
            scores = (np.floor(10 * scores) + 0.5) / 10
    else:
        template = se.Multiclass(columns, scores="logit", risk_coverage=True)
        scores = logits
    by = {"by": group} if case.groups > 1 else {}
    acc = se.Windowed(se.Grouped(template) if by else template, every=1, keep=1000)
    weights = rng.lognormal(logits[:, 0] / 2) if case.is_weighted else None
    return acc.update(np.zeros_like(step), y_score=scores, time=step, sample_weight=weights, **by)


def alarms(acc: se.Windowed) -> list[dict] | None:
    """None if it is inconclusive, which counts as a false alarm on calm windows."""
    try:
        return acc.alarms("drift", horizon=HORIZON)
    except se.InconclusiveError:
        return None


def delay(acc: se.Windowed) -> float:
    return min((each["raised"] + 1 - REFERENCE for each in alarms(acc) or ()), default=np.inf)


def median_delay(case: Case, rng: np.random.Generator, shift: str) -> str:
    delays = [delay(windows(case, AFTER_SHIFT, rng, shift)) for _ in range(RUNS_WITH_A_SHIFT)]
    median = np.median(delays)
    return f"{median:g}" if median < np.inf else f"over {AFTER_SHIFT}"


def simulate(name: str) -> list[str]:
    case = CASES[name]
    rng = generator(name)
    warnings.simplefilter("ignore", se.ApproximationWarning)
    false = np.mean([alarms(windows(case, HORIZON, rng)) != [] for _ in range(case.runs)])
    cells = [name, str(case.runs), f"{false:.1%}" + short(false <= 0.05)]
    cells += [median_delay(case, rng, "scores"), median_delay(case, rng, "small")]
    return [*cells, median_delay(case, generator(f"{name}, large"), "large")]


def table() -> Iterator[list[str]]:
    yield ["Windows", "Runs", "False alarms", "Delay: scores", "A label, 5%", "A label, 10%"]
    yield from rows(simulate, CASES)
