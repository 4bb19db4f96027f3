"""Sums for log loss, the Brier score and calibration, by bin of probability."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streameval import kernels
from streameval.inputs.scores import Scale
from streameval.inputs.values import Array
from streameval.state.tables.buffer import PREDICTED, TRUE, BufferedRows
from streameval.state.tables.grid import places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.fixed_point import LIMB, ROUNDING_SLACK, FixedPointSums
from streameval.state.tallies.forecasts import TILE_CELLS, truth_of
from streameval.state.tallies.tally import Ids

BINS = 600
"""So that 10, 15, 20 or 100 even bins are made of whole ones."""

_EVERY_BIN = np.arange(BINS)[:, None]

_TERMS = 3
"""Each forecast has a probability, a log loss and a squared error."""

_WIDTH = 2 + 2 * _TERMS
_CACHE_LINE_CELLS = 8


@dataclass(frozen=True)
class Calibration(FixedPointSums):
    """By bin of probability: rows, hits, and sums of probability, log loss and squared error.

    A forecast is one probability, and a hit is a forecast of something that was true.
    """

    scale: Scale = "probability"
    lower_is_positive: bool = False
    """Whether the scores are those of the negative label. The table is still of the positive."""

    plain_columns = 2
    unit = 2.0**-20

    @classmethod
    def of(cls, labelled: bool, scale: Scale, lower_is_positive: bool = False) -> Calibration:
        """Return the tally. If `labelled`, each label has bins of its own."""
        columns = (Ids.LABEL, range(BINS)) if labelled else (range(BINS),)
        return cls(
            "calibration",
            columns,
            width=_WIDTH,
            needs_scores=True,
            scale=scale,
            lower_is_positive=lower_is_positive,
        )

    def count(self, rows: BufferedRows) -> Table:
        rows = rows.kept()
        by = rows.by
        weights = rows.weights
        scores = rows.arrays["scores"]
        if not len(scores):
            return self.empty(rows.has_dimensions)
        if "tops" in rows.arrays:
            true = rows.ids[TRUE]
            tops = rows.arrays["tops"]
            terms = np.empty((_TERMS, len(true)))
            if self.scale == "logit":
                kernels.calibration.terms_of_logits(scores, true, tops, terms)
            else:
                _terms_of_probabilities(scores, true, tops, terms)
            hits = (tops == true).view(np.int8)
            return _summed(hits, terms[0], lambda tile: terms[:, tile].copy(), by, weights)

        if self.scale == "confidence":
            hits = (rows.ids[TRUE] == rows.ids[PREDICTED]).view(np.int8)
        else:
            hits = truth_of(rows).ravel()
        forecasts = scores.ravel()
        if len(self.columns) > 1:  # Each cell of a multilabel matrix is a forecast of its own.
            counted = (hits >= 0).nonzero()[0]
            cell_rows, labels = np.divmod(counted.astype(np.int32), scores.shape[1])
            by = [*(column[cell_rows] for column in by), labels]
            hits = hits[counted]
            forecasts = forecasts[counted]
            weights = None if weights is None else weights[cell_rows]
        if self.lower_is_positive:
            if self.scale == "probability":
                return _summed_complements(hits, forecasts, by, weights)
            forecasts = -forecasts
        logits = forecasts if self.scale == "logit" else None
        probabilities = forecasts
        if logits is not None:
            probabilities = np.empty(len(logits))
            kernels.calibration.sigmoid(logits, probabilities)

        def terms_of(tile: slice) -> Array:
            terms = np.empty((_TERMS, len(hits[tile])))
            tile_logits = None if logits is None else logits[tile]
            kernels.calibration.terms_of_forecasts(
                hits[tile], probabilities[tile], tile_logits, terms
            )
            return terms

        return _summed(hits, probabilities, terms_of, by, weights)

    def is_possible(self, table: Table) -> bool:
        rows, hits, probability = self.sums(table)[:3]
        most = rows * (1 + ROUNDING_SLACK)
        return super().is_possible(table) and bool(((hits <= most) & (probability <= most)).all())


def _terms_of_probabilities(scores: Array, true: Array, tops: Array, terms: Array) -> None:
    """Write each row's top probability, log loss and squared error, as the rows of `terms`."""
    confidence, loss, error = terms
    for tile in _tiles(len(true), scores.shape[1]):
        probabilities = scores[tile].astype(np.float64)
        rows = np.arange(len(probabilities))
        confidence[tile] = probabilities[rows, tops[tile]]
        loss[tile] = probabilities[rows, true[tile]]
        errors = probabilities  # They are worked out in place.
        errors[rows, true[tile]] -= 1
        error[tile] = np.square(errors, out=errors).sum(axis=1)
    with np.errstate(divide="ignore"):
        np.log(loss, out=loss)
    np.negative(loss, out=loss)


def _summed_complements(
    hits: Array, of_negative: Array, by: list[Array], weights: Array | None
) -> Table:
    """Return the table of forecasts that are given as the probabilities of the negative label."""
    probabilities = np.subtract(1, of_negative, dtype=np.float64)

    def terms_of(tile: slice) -> Array:
        # The losses are the same for either label, and 1 - p has lost the digits of a tiny p.
        terms = np.empty((_TERMS, len(hits[tile])))
        kernels.calibration.terms_of_forecasts(1 - hits[tile], of_negative[tile], None, terms)
        terms[0] = probabilities[tile]
        return terms

    return _summed(hits, probabilities, terms_of, by, weights)


def _tiles(rows: int, width: int) -> list[slice]:
    """Return slices that cut rows of this width into runs that stay in cache."""
    step = max(TILE_CELLS // width, 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _summed(
    hits: Array,
    probabilities: Array,
    terms_of: Callable[[slice], Array],
    by: list[Array],
    weights: Array | None,
) -> Table:
    """Return the table of some forecasts.

    `terms_of` returns the probabilities, log losses and squared errors of a slice of them.
    """
    bins = np.empty(len(hits), np.int32)
    kernels.calibration.find_bins(probabilities, BINS, bins)
    keys, places = places_of([*by, bins]) if by else (_EVERY_BIN, bins)
    sums = np.zeros((len(keys), _WIDTH), np.int64 if weights is None else np.float64)
    tiles = _tiles(len(hits), _WIDTH)
    # The padding keeps the rows of parts from competing for the same lines of the cache.
    parts = np.empty((2 * _TERMS, len(hits[tiles[0]]) + _CACHE_LINE_CELLS), np.int64)
    for tile in tiles:
        forecasts = places[tile], hits[tile], terms_of(tile), Calibration.unit
        if weights is None:
            kernels.calibration.add_up(*forecasts, LIMB, parts, sums)
        else:
            kernels.calibration.add_up_weighted(*forecasts, weights[tile], sums)
    used = sums[:, 0] != 0
    return Table(keys, sums) if used.all() else Table(keys, sums)[used.nonzero()[0]]
