"""Intervals by drawing each count anew. docs/uncertainty.md gives the method and its coverage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by

DRAWS, FEWEST_DRAWS = 2000, 400

_CELLS_TO_DRAW = 500_000
_CELLS_A_BLOCK = 1 << 21


class Interval(NamedTuple):
    """A metric's `estimate`, and the `low` and `high` ends of its confidence interval.

    >>> import streameval as se
    >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).interval("accuracy").estimate
    0.75
    """

    estimate: float
    low: float
    high: float


class Kinds(NamedTuple):
    """Kinds of row. Each counts as so many `rows` of one `weight`."""

    keys: Array
    rows: Array
    weight: Array

    @classmethod
    def of(cls, keys: Array, sums: Array, squares: Array) -> Kinds:
        """Equal weights with the same sum, and the same sum of squares."""
        weight = ratio(squares, sums, 1.0)
        return cls(keys, sums / weight, weight)

    def weight_by(self, ids: Array, size: int) -> Array:
        """What a row of each id weighs, or for one that has none, a row of any."""
        sums = self.rows * self.weight
        sums, squares = sum_by(ids, np.stack([sums, sums * self.weight]), size)
        return np.where(sums > 0, ratio(squares, sums), ratio(squares.sum(), sums.sum(), 1.0))

    def pooled(self, ids: Array, keys: Array) -> Kinds:
        """With each as the one of `keys` that `ids` says."""
        sums = self.rows * self.weight
        return Kinds.of(keys, *sum_by(ids, np.stack([sums, sums * self.weight]), len(keys)))

    def drawn(self, rng: np.random.Generator, draws: int) -> Array:
        return (
            rng.standard_gamma(self.rows[:, None], (len(self.rows), draws)) * self.weight[:, None]
        )


@dataclass(frozen=True)
class Sampler:
    level: float = 0.95
    seed: int = 0
    method: str | None = None

    def interval(
        self,
        estimate: float,
        seen: Kinds,
        pseudo: Sequence[Kinds],
        measure: Callable[[Array, Array], Array],
    ) -> Interval:
        """Draws each count from a gamma distribution, once with each kind of `pseudo` rows added.

        `measure` takes kinds of row, and weights with a leading axis of draws.
        """
        rng = np.random.default_rng(self.seed)
        cells = len(seen.rows) + max(len(each.rows) for each in pseudo)
        draws = min(max(_CELLS_TO_DRAW // cells, FEWEST_DRAWS), DRAWS)
        values: list[list[Array]] = [[] for _ in pseudo]
        for done in range(0, draws, step := max(_CELLS_A_BLOCK // cells, 1)):
            drawn = seen.drawn(rng, size := min(step, draws - done))
            for results, extra in zip(values, pseudo, strict=True):
                weights = np.concatenate([drawn, extra.drawn(rng, size)]).T
                results.append(measure(np.concatenate([seen.keys, extra.keys]), weights))
        ends, tail = [estimate], (1 - self.level) / 2
        for each in map(np.concatenate, values):
            if len(defined := each[~np.isnan(each)]):
                ends += np.quantile(defined, [tail, 1 - tail], method="weibull").tolist()
        return Interval(estimate, min(ends), max(ends))


USUAL = Sampler()
