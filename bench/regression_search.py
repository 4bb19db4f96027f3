"""How often the search for regressed slices finds what is not there, and what is."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

import streameval as se
from bench.coverage.trials import generator, rows, share
from bench.harness import short
from bench.slice_search import EDGES, Where, inside

ROWS, RUNS, PLANTED_RUNS = 20_000, 400, 50
LEVELS = [2, 3, 4, 5, 6, 8]
BOTH_WRONG = 0.05


@dataclass
class Regime:
    broken: float = 0.05
    fixed: float = 0.05
    planted: list[tuple[Where, float]] = field(default_factory=list)
    """Each regression, and its share of broken rows. The empty slice holds every row."""
    improved: list[Where] = field(default_factory=list)
    """The slices in which twice as many rows are fixed."""
    users: int = 0
    """Each suits one model better, and has its own levels in half of the columns."""
    skew: float = 0
    metric: str = "accuracy"
    """For precision, B predicts a random half of A's positives, so the two are equal."""


LEVEL, PAIR, RANGE = {"c3": 0}, {"c1": 1, "c2": 2}, {"number": [30, 60]}
REGIMES = {
    "Equal models that disagree on 30% of rows": Regime(0.15, 0.15),
    "Equal models that disagree on 1% of rows": Regime(0.005, 0.005),
    "B better overall": Regime(fixed=0.06),
    "B better in two slices, and equal in the rest": Regime(improved=[LEVEL, PAIR]),
    "Equal models, 1,000 clusters": Regime(users=1000),
    "Equal models, 200 clusters of skewed size": Regime(users=200, skew=1),
    "Equal precision, with half as many positives from B": Regime(metric="precision"),
    "A level with 9% broken": Regime(planted=[(LEVEL, 0.09)]),
    "A pair with 12% broken, and B better elsewhere": Regime(0.04, planted=[(PAIR, 0.12)]),
    "A range with 10% broken": Regime(planted=[(RANGE, 0.1)]),
    "A level with 15% broken, 1,000 clusters": Regime(planted=[(LEVEL, 0.15)], users=1000),
    "All rows with 7% broken": Regime(planted=[({}, 0.07)]),
}


def _found(regime: Regime, rng: np.random.Generator) -> list[Where]:
    columns = {f"c{at}": rng.integers(size, size=ROWS) for at, size in enumerate(LEVELS)}
    columns["number"] = rng.uniform(0, 100, ROWS)
    template, more, lean = se.Comparison(se.Binary()), {}, 0.0
    if regime.users:
        sizes = rng.lognormal(0, regime.skew, regime.users)
        user = rng.choice(regime.users, ROWS, p=sizes / sizes.sum())
        columns |= {name: columns[name][user] for name in list(columns)[1::2]}
        template, more = se.Jackknife(template), {"cluster": user + rng.integers(1 << 40)}
        lean = rng.uniform(-0.05, 0.05, regime.users)[user]
    broken, fixed = np.full(ROWS, regime.broken), np.full(ROWS, regime.fixed)
    for where, chance in regime.planted:
        broken = np.where(inside(where, columns), chance, broken)
    for where in regime.improved:
        fixed = np.where(inside(where, columns), 2 * regime.fixed, fixed)

    draw = rng.random(ROWS)
    is_hard = (draw > 0.5) & (draw < 0.5 + BOTH_WRONG)
    truth = np.ones(ROWS, bool)
    a = ~is_hard & (draw < 1 - fixed + lean)
    b = ~is_hard & (draw > broken + lean)
    if regime.metric == "precision":
        truth, a = ~is_hard, rng.random(ROWS) < 0.5
        b = a & (rng.random(ROWS) < 0.5)
    acc = se.Sliced(template, list(columns), bins={"number": EDGES})
    acc.update(truth, a, b, over=columns, **more)
    return [each["where"] for each in acc.weakest(regime.metric)]


def _simulated(name: str) -> list[str]:
    regime, rng = REGIMES[name], generator(name)
    planted = [where for where, _ in regime.planted]
    runs = [_found(regime, rng) for _ in range(PLANTED_RUNS if planted else RUNS)]
    flagged = np.mean([bool(found) for found in runs])
    if not planted:
        return [name, f"{flagged:.1%}" + short(flagged <= 0.05), "", ""]
    exact = np.mean([all(where in found for where in planted) for found in runs])
    extras = np.mean([sum(where not in planted for where in found) for found in runs])
    return [name, share(flagged, 0.95), share(exact, None), f"{extras:.3f}"]


def table() -> Iterator[list[str]]:
    yield ["Data", "Runs with a finding", "Found exactly", "Other findings a run"]
    yield from rows(_simulated, REGIMES)
