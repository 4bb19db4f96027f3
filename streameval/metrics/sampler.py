"""Intervals by drawing each count anew. docs/reference/intervals.md has the method."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by

DRAWS = 2000
FEWEST_DRAWS = 400

PSEUDO_ROWS_A_CLASS = 0.5
"""docs/reference/intervals.md gives the coverage that this yields."""

_CELLS_TO_DRAW = 500_000
"""With many kinds of row, the draws are cut to about this many numbers in all, to save time."""
CELLS_A_BLOCK = 1 << 21
"""At most this many numbers are drawn at once, to bound memory."""


class Interval(NamedTuple):
    """A metric's value with its confidence interval, as a named tuple.

    Attributes:
        estimate: The metric's value on the rows that were counted.
        low: The lower end of the interval.
        high: The upper end of the interval.

    Example:
        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).interval("accuracy").estimate
        0.75
    """

    estimate: float
    low: float
    high: float


class RowKinds(NamedTuple):
    """Classes of identical rows. Each has a key, and counts as so many `rows` of one `weight`."""

    keys: Array
    rows: Array
    weight: Array

    @classmethod
    def of(cls, keys: Array, sums: Array, squares: Array) -> RowKinds:
        """Return rows of equal weight that have the given sums and sums of squares of weights."""
        weight = ratio(squares, sums, 1.0)
        return cls(keys, sums / weight, weight)

    def weight_by(self, ids: Array, size: int) -> Array:
        """Return the typical weight of a row of each id, or of any row for an id with none."""
        sums = self.rows * self.weight
        sums, squares = sum_by(ids, np.stack([sums, sums * self.weight]), size)
        return np.where(sums > 0, ratio(squares, sums), ratio(squares.sum(), sums.sum(), 1.0))

    def pooled(self, ids: Array, keys: Array) -> RowKinds:
        """Return the kinds merged into `keys`, where `ids` gives each one's index in `keys`."""
        sums = self.rows * self.weight
        return RowKinds.of(keys, *sum_by(ids, np.stack([sums, sums * self.weight]), len(keys)))

    def drawn(self, rng: np.random.Generator, draws: int) -> Array:
        """Return random total weights, with a row for each kind and a column for each draw."""
        rows = rng.standard_gamma(self.rows[:, None], (len(self.rows), draws))
        return rows * self.weight[:, None]


@dataclass(frozen=True)
class Sampler:
    """The settings of an interval, and the Bayesian bootstrap that most metrics use."""

    level: float = 0.95
    seed: int = 0
    method: str | None = None

    def interval(
        self,
        estimate: float,
        seen: RowKinds,
        pseudo: Sequence[RowKinds],
        measure: Callable[[Array, Array], Array],
    ) -> Interval:
        """Return an interval from gamma draws of each count, with each set of `pseudo` rows added.

        `measure` takes the keys of kinds of row, and weights with a leading axis of draws.
        """
        rng = np.random.default_rng(self.seed)
        cells = len(seen.rows) + max(len(extra.rows) for extra in pseudo)
        draws = draws_for(cells)
        draws_a_block = max(CELLS_A_BLOCK // cells, 1)
        blocks_by_set: list[list[Array]] = [[] for _ in pseudo]
        for done in range(0, draws, draws_a_block):
            size = min(draws_a_block, draws - done)
            drawn = seen.drawn(rng, size)
            for blocks, extra in zip(blocks_by_set, pseudo, strict=True):
                weights = np.concatenate([drawn, extra.drawn(rng, size)]).T
                blocks.append(measure(np.concatenate([seen.keys, extra.keys]), weights))
        return self.around(estimate, map(np.concatenate, blocks_by_set))

    def around(self, estimate: float, values_by_set: Iterable[Array]) -> Interval:
        """Return the interval that holds the estimate, and the middle of each set of draws."""
        tail = (1 - self.level) / 2
        ends = [estimate]
        for values in values_by_set:
            defined = values[~np.isnan(values)]
            if len(defined):
                ends += np.quantile(defined, [tail, 1 - tail], method="weibull").tolist()
        return Interval(estimate, min(ends), max(ends))


def draws_for(cells: int) -> int:
    """Return how many times to draw this many kinds of row."""
    return min(max(_CELLS_TO_DRAW // cells, FEWEST_DRAWS), DRAWS)


DEFAULT_SAMPLER = Sampler()
