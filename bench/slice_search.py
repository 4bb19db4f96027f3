"""How often the slice search finds what is not there, and exactly what is, in seeded runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import streameval as se
from bench.coverage.trials import generator, rows, share
from bench.harness import short

ROWS, RUNS, ERRORS = 50_000, 400, 0.1
LEVELS = [2, 3, 4, 5, 6, 7, 8] * 2 + [3, 4, 5, 6, 7, 5]
EDGES = list(range(10, 100, 10))

Where = dict[str, Any]


@dataclass
class Regime:
    planted: list[tuple[Where, float]] = field(default_factory=list)
    """Each weakness, and its share of errors."""
    users: int = 0
    """They have their own skill, and their own levels in half of the columns."""
    skew: float = 0
    numeric: int = 0
    """So many columns, from the last, are numbers from 0 to 100."""


LEVELS_PLANTED = [({"c5": 0}, 0.14), ({"c3": 1, "c4": 2}, 0.2), ({"c6": 3, "c13": 4}, 0.3)]
REGIMES = {
    "Nothing planted": Regime(),
    "Nothing planted, 2,000 clusters": Regime(users=2000),
    "Nothing planted, 300 clusters of skewed size *": Regime(users=300, skew=1),
    "Nothing planted, 5 numeric columns *": Regime(numeric=5),
    "A level at 14% errors, and pairs at 20% and 30%": Regime(LEVELS_PLANTED),
    "A range at 15%, and a range and level at 22% *": Regime(
        [({"c19": [30, 60]}, 0.15), ({"c2": 1, "c18": [80, None]}, 0.22)], numeric=5
    ),
    "A level at 18%, 2,000 clusters *": Regime([({"c5": 0}, 0.18)], users=2000),
}


def inside(where: Where, columns: dict[str, np.ndarray]) -> np.ndarray:
    def has(values: np.ndarray, level: Any) -> np.ndarray:
        if isinstance(level, list):
            return (level[0] <= values) & (values < (level[1] or np.inf))
        return values == level

    return np.all([has(columns[name], level) for name, level in where.items()], axis=0)


def _found(regime: Regime, rng: np.random.Generator) -> list[Where]:
    columns = {f"c{at}": rng.integers(size, size=ROWS) for at, size in enumerate(LEVELS)}
    bins = dict.fromkeys(list(columns)[len(columns) - regime.numeric :], EDGES)
    columns |= {name: rng.uniform(0, 100, ROWS) for name in bins}
    template, more, skill = se.Binary(), {}, 1.0
    if regime.users:
        sizes = rng.lognormal(0, regime.skew, regime.users)
        user = rng.choice(regime.users, ROWS, p=sizes / sizes.sum())
        columns |= {name: columns[name][user] for name in list(columns)[1::2]}
        template, more = se.Jackknife(template), {"cluster": user + rng.integers(1 << 40)}
        skill = rng.gamma(2, 0.5, regime.users)[user]
    chance = np.full(ROWS, ERRORS)
    for where, errors in regime.planted:
        chance = np.maximum(chance, errors * inside(where, columns))
    acc, is_right = se.Sliced(template, list(columns), bins=bins), rng.random(ROWS) > chance * skill
    acc.update(np.ones(ROWS, bool), is_right, over=columns, **more)
    return [each["where"] for each in acc.weakest()]


def _simulated(name: str) -> list[str]:
    regime, rng = REGIMES[name], generator(name)
    planted, runs = [w for w, _ in regime.planted], [_found(regime, rng) for _ in range(RUNS)]
    extras = np.array([sum(where not in planted for where in found) for found in runs])
    if not planted:
        wrong = (extras > 0).mean()
        return [name, f"{wrong:.1%}" + short(wrong <= 0.05), "", ""]
    recovered = np.mean([all(where in found for where in planted) for found in runs])
    return [name, "", share(recovered, 0.95), f"{extras.mean():.3f}" + short(extras.mean() <= 0.1)]


def table() -> Iterator[list[str]]:
    yield ["Data", "Runs with a finding", "All found exactly", "Extra findings a run"]
    yield from rows(_simulated, REGIMES)
