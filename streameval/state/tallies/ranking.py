"""Sums over rows of how well their scores rank their true labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.grid import places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.fixed_point import LIMB, ROUNDING_SLACK, FixedPointSums

MEASURES = "lrap", "coverage_error", "ranking_loss", "mrr"
MEASURES_AT_K = "ndcg_at_{}", "map_at_{}", "hit_rate_at_{}"


@dataclass(frozen=True)
class Ranking(FixedPointSums):
    """For each term, the rows and the sum of its value over them.

    The terms are MEASURES, and then MEASURES_AT_K for each k. kernels/ranking.py works them out.
    With grades there is one more, the NDCG of the whole order.
    """

    top_k: tuple[int, ...] = ()
    is_graded: bool = False

    plain_columns = 1
    unit = 2.0**-10

    @classmethod
    def of(cls, top_k: tuple[int, ...], is_graded: bool) -> Ranking:
        """Return the tally for these values of k, which ascend."""
        terms = range(len(MEASURES) + len(MEASURES_AT_K) * len(top_k) + is_graded)
        return cls(
            "ranking", (terms,), width=3, needs_scores=True, top_k=top_k, is_graded=is_graded
        )

    @property
    def terms(self) -> int:
        """Return the number of terms."""
        return len(MEASURES) + len(MEASURES_AT_K) * len(self.top_k) + self.is_graded

    def term_of(self, name: str, k: Any) -> int:
        """Return the key of a measure. Only those of MEASURES_AT_K use `k`."""
        if name == "ndcg":
            return self.terms - 1
        if name in MEASURES:
            return MEASURES.index(name)
        return len(MEASURES) + len(MEASURES_AT_K) * self.top_k.index(k) + MEASURES_AT_K.index(name)

    def write(self, scores: Array, truth: Array, out: Array) -> None:
        """Write each row's terms to `out`, so that its scores need not be kept.

        `truth` has each row's true class, or its indicators.
        """
        measure = kernels.ranking.of_classes if truth.ndim == 1 else kernels.ranking.of_labels
        ks, gains = cutoffs(self.top_k, scores.shape[1])
        measure(np.ascontiguousarray(scores), truth, ks, gains, out)

    def write_graded(self, scores: Array, grades: Array, is_ignored: Array, out: Array) -> None:
        """Write the NDCG of graded labels over that which `write` gave. Ignored cells have 0."""
        # Ignored cells come last, and tie with nothing.
        keys = np.negative(scores, dtype=np.float64, order="C")
        keys[is_ignored] = np.nan
        order = keys.argsort()
        grades = grades.astype(np.float64, order="C")
        width = scores.shape[1]
        ks, _ = cutoffs(self.top_k, width)
        discounts = _discounts(width)
        kernels.ranking.of_grades(keys, order, grades, np.sort(grades), ks, discounts, out)

    def worst_of_classes(self, classes: int) -> list[float]:
        """Return the terms of a row whose true class comes last, and is in no top k."""
        last = {
            "lrap": 1 / classes,
            "coverage_error": classes,
            "ranking_loss": 1,
            "mrr": 1 / classes,
        }
        return [last[name] for name in MEASURES] + [0] * (self.terms - len(MEASURES))

    def count(self, rows: BufferedRows) -> Table:
        slots, places = places_of([rows.slots], rows.slots)
        dtype = np.int64 if rows.weights is None else np.float64
        sums = np.zeros((len(slots), self.terms, self.width), dtype)
        kernels.ranking.add_up(places, rows.arrays["ranking"], rows.weights, self.unit, LIMB, sums)
        places, terms = sums[..., 0].nonzero()
        by = [slots[places, 0]] if rows.has_dimensions else []
        keys = np.column_stack([*by, terms])
        return Table(keys, sums[places, terms])

    def is_possible(self, table: Table) -> bool:
        rows, sums = self.sums(table)
        is_share = table.keys[:, -1] != MEASURES.index("coverage_error")
        has_every_term = len(table) == self.terms * np.count_nonzero(table.keys[:, -1] == 0)
        fits = (sums <= rows * (1 + ROUNDING_SLACK))[is_share].all()
        return bool(super().is_possible(table) and has_every_term and fits)


@lru_cache(maxsize=16)
def cutoffs(top_k: tuple[int, ...], width: int) -> tuple[Array, Array]:
    """Return each k, up to `width`, and the discounted gain of the first 0, 1, 2... places."""
    ks = np.minimum(np.array(top_k, np.int64), width)
    discounts = _discounts(int(ks.max(initial=0)))
    return ks, np.append(0, np.cumsum(discounts))


@lru_cache(maxsize=16)
def _discounts(places: int) -> Array:
    """Return what NDCG multiplies the gain by at each of the first places of a ranking."""
    return 1 / np.log2(np.arange(places) + 2)
