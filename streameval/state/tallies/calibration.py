"""Sums for log loss, the Brier score and calibration, by bin of probability."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streameval import kernels
from streameval.inputs.scores import Scale
from streameval.inputs.values import Array
from streameval.state.tables.buffer import Rows
from streameval.state.tables.grid import places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.fixed_point import LIMB, FixedPointSums
from streameval.state.tallies.forecasts import TILE_CELLS, softmax, truth_of
from streameval.state.tallies.tally import Ids

BINS = 600
"""So that 10, 15, 20 or 100 even bins are made of whole ones."""

_EPSILON = np.finfo(np.float64).eps
_LOSS_LIMITS = -np.log1p(-_EPSILON), -np.log(_EPSILON)


@dataclass(frozen=True)
class Calibration(FixedPointSums):
    """Rows and hits, then the sums of probability, log loss and squared error."""

    scale: Scale = "probability"

    plain_columns, unit = 2, 2.0**-20

    @classmethod
    def of(cls, labelled: bool, scale: Scale) -> Calibration:
        columns = (Ids.LABEL, range(BINS)) if labelled else (range(BINS),)
        return cls("calibration", columns, width=8, needs_scores=True, scale=scale)

    def count(self, rows: Rows) -> Table:
        rows = rows.kept()
        by, weights, scores = rows.by, rows.weights, rows.arrays["scores"]
        if not len(scores):
            return self.empty(rows.has_dimensions)
        if "tops" in rows.arrays:
            hits, terms = self._of_classes(rows.ids[1], rows.arrays["tops"], scores)
            return _summed(hits, terms[0], lambda tile: terms[:, tile].copy(), by, weights)
        is_confidence = self.scale == "confidence"
        hits = (
            (rows.ids[1] == rows.ids[2]).view(np.int8) if is_confidence else truth_of(rows).ravel()
        )
        cells = scores.ravel()
        if len(self.columns) > 1:  # Each cell of a matrix is a forecast of its own.
            counted = (hits >= 0).nonzero()[0]
            owners, labels = np.divmod(counted.astype(np.int32), scores.shape[1])
            by, hits, cells = (
                [*(each[owners] for each in by), labels],
                hits[counted],
                cells[counted],
            )
            weights = None if weights is None else weights[owners]
        probabilities = cells
        if self.scale == "logit":
            with np.errstate(over="ignore"):
                probabilities = 1 / (1 + np.exp(np.negative(cells, dtype=np.float64)))

        def terms_of(tile: slice) -> Array:
            return self._of_cells(hits[tile], cells[tile], probabilities[tile])

        return _summed(hits, probabilities, terms_of, by, weights)

    def _of_cells(self, hits: Array, scores: Array, probabilities: Array) -> Array:
        probability, loss, error = terms = np.empty((3, len(hits)))
        probability[:], error[:] = probabilities, hits
        if self.scale == "logit":
            np.logaddexp(0, np.multiply(1 - 2 * error, scores, out=loss), out=loss)
        else:
            np.abs(np.subtract(1 - error, probability, out=loss), out=loss)
            with np.errstate(divide="ignore"):
                np.negative(np.log(loss, out=loss), out=loss)
        np.square(np.subtract(probability, error, out=error), out=error)
        return terms

    def _of_classes(self, true: Array, tops: Array, scores: Array) -> tuple[Array, Array]:
        """Each row is one forecast, binned by its top class's probability."""
        confidence, loss, error = terms = np.empty((3, len(true)))
        for tile in _tiles(len(true), scores.shape[1]):
            given, top = scores[tile], tops[tile]
            errors = softmax(given, top) if self.scale == "logit" else given.astype(np.float64)
            rows = np.arange(len(errors))
            confidence[tile], loss[tile] = errors[rows, top], errors[rows, true[tile]]
            errors[rows, true[tile]] -= 1
            error[tile] = np.square(errors, out=errors).sum(axis=1)
        with np.errstate(divide="ignore"):
            np.negative(np.log(loss, out=loss), out=loss)
        return (tops == true).view(np.int8), terms

    def is_possible(self, table: Table) -> bool:
        rows, hits, probability = self.sums(table)[:3] * [[1 + 1e-9], [1], [1]]
        return super().is_possible(table) and bool(((hits <= rows) & (probability <= rows)).all())


def _tiles(rows: int, width: int) -> list[slice]:
    step = max(TILE_CELLS // width, 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _summed(
    hits: Array,
    probabilities: Array,
    terms_of: Callable[[slice], Array],
    by: list[Array],
    weights: Array | None,
) -> Table:
    """`terms_of` gives some forecasts' probabilities, log losses and squared errors."""
    bins = np.empty(len(hits), np.int32)
    kernels.calibration.find_bins(probabilities, BINS, bins)
    keys, places = places_of([*by, bins])
    sums = np.zeros((len(keys), 8), np.int64 if weights is None else np.float64)
    for tile in _tiles(len(hits), 3):
        terms, each = terms_of(tile), None if weights is None else weights[tile]
        terms[1].clip(*_LOSS_LIMITS, out=terms[1])
        kernels.calibration.add_up(
            places[tile], hits[tile], terms, each, Calibration.unit, LIMB, sums
        )
    used = sums[:, 0] != 0
    return Table(keys, sums) if used.all() else Table(keys, sums)[used.nonzero()[0]]
