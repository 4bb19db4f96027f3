"""Calibration from the score sketch: in bins of equal mass, and for each class of Multiclass."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streameval import kernels
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import mean, ratio
from streameval.metrics.calibration import DEFAULT_BINS, Norm, Strategy, check_even_bins
from streameval.metrics.curves import ENDS
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.scores import WIDE
from streameval.state.tallies.calibration import BINS
from streameval.state.tallies.tracking import Tracking

_FULL_MASS = 2.0**40
"""Fractional weights are scaled to whole numbers with this total, so that they add up exactly."""
_ROUNDING = 1e-9


class Cells(NamedTuple):
    """The rows of some sketches in ascending order: those at each key, and those between two."""

    owners: Array
    """The sketch that each cell is in."""
    least: Array
    most: Array
    """The probabilities of a cell's rows lie from `least` to `most`."""
    rows: Array
    hits: Array
    sketches: int

    @classmethod
    def of(cls, values: Array, starts: Array, scores: Array, tracking: Tracking) -> Cells:
        """Return the cells that have rows, given the score of each of the sketches' keys."""
        scores = _probabilities(scores, tracking)
        following = np.roll(scores, -1)  # No rows come after a sketch's last key.
        with np.errstate(under="ignore"):
            just_above = np.minimum(np.nextafter(scores, np.inf), following)
        negatives, hits = values.reshape(-1, 2).T.astype(float)
        rows = negatives + hits
        kept = np.flatnonzero(rows)
        sketches = len(starts) - 1
        owners = np.repeat(np.arange(sketches), 2 * np.diff(starts))
        least = np.column_stack([scores, just_above]).ravel()
        most = np.column_stack([scores, following]).ravel()
        return cls(owners[kept], least[kept], most[kept], rows[kept], hits[kept], sketches)

    @property
    def forecast(self) -> Array:
        """Return the estimate of each cell's sum of probabilities."""
        return np.asarray(self.rows * (self.least + self.most) / 2)

    @property
    def forecast_slack(self) -> Array:
        """Return the most by which `forecast` can be off."""
        return np.asarray(self.rows * (self.most - self.least) / 2)

    def by_sketch(self, amounts: Array) -> Array:
        return np.bincount(self.owners, amounts, self.sketches)


class Bins(NamedTuple):
    """Sums by sketch and bin. A cell that an edge may split is put wholly in the lower bin."""

    rows: Array
    hits: Array
    forecast: Array
    rows_slack: Array
    """The most by which `rows` can be off."""
    excess_slack: Array
    """The most by which `hits - forecast` can be off."""

    @classmethod
    def of(cls, cells: Cells, bins: int, strategy: Strategy) -> Bins:
        shape = cells.sketches, bins
        if not len(cells.rows):
            return cls(*np.zeros((len(cls._fields), *shape)))
        find_stops = _quantile_stops if strategy == "quantile" else _even_stops
        stops, is_split = find_stops(cells, bins)
        places = np.repeat(np.arange(stops.size), np.diff(stops.ravel(), prepend=0))

        def by_bin(amounts: Array) -> Array:
            return np.bincount(places, amounts, stops.size).reshape(shape)

        def at_both_edges(amounts: Array) -> Array:
            at_upper = np.where(is_split, amounts[stops - 1], 0)
            return at_upper + np.roll(at_upper, 1, axis=1)  # The last edge splits nothing.

        # The rows that belong across an edge are at worst all the positives or all the negatives.
        movable = np.maximum(cells.hits * (1 - cells.least), (cells.rows - cells.hits) * cells.most)
        return cls(
            by_bin(cells.rows),
            by_bin(cells.hits),
            by_bin(cells.forecast),
            at_both_edges(cells.rows),
            by_bin(cells.forecast_slack) + at_both_edges(movable),
        )


def error(inputs: MetricInputs, query: Query, norm: Norm, strategy: Strategy) -> Any:
    """Return the calibration error of each label against the rest, or its average."""
    bins = _checked_bins(query.number or DEFAULT_BINS, strategy)
    return _value(inputs, query, lambda cells: _error_ends(Bins.of(cells, bins, strategy), norm))


def calibration_ratio(inputs: MetricInputs, query: Query) -> Any:
    """Return a class's mean probability divided by its share of the rows."""

    def ends_of(cells: Cells) -> Array:
        forecast = cells.by_sketch(cells.forecast)
        slack = cells.by_sketch(cells.forecast_slack)
        ends = np.stack([forecast, forecast - slack, forecast + slack])
        return np.asarray(ratio(ends, cells.by_sketch(cells.hits)))

    return _value(inputs, query, ends_of)


def reliability(
    inputs: MetricInputs, ids: Array | None, bins: int, strategy: Strategy
) -> tuple[Array, Array, Array]:
    """Return the share of hits, the mean probability and the rows of each occupied bin."""
    _require_probabilities(inputs, "this calibration curve")
    if ids is None and inputs.task != "binary":
        raise InputError('a calibration curve with strategy="quantile" needs a label')
    scores, values = inputs.scores.pooled_sketch(inputs.sketched(ids))
    cells = Cells.of(values, np.array([0, len(values)]), scores, inputs.scores.tracking)
    binned = Bins.of(cells, _checked_bins(bins, strategy), strategy)
    is_used = binned.rows > 0
    rows = binned.rows[is_used]
    return binned.hits[is_used] / rows, binned.forecast[is_used] / rows, rows


def _value(inputs: MetricInputs, query: Query, ends_of: Callable[[Cells], Array]) -> Any:
    """Return the end that a query asks for, given a function from cells to each sketch's ENDS."""
    _require_probabilities(inputs, query.name)
    area = partial(_area, ends_of=ends_of, tracking=inputs.scores.tracking)
    ids = inputs.sketched(query.ids(inputs))
    ends = inputs.scores.areas(area, ids, pooled=inputs.task == "binary", reads_scores=True)
    if query.average or not query.metric.averages:  # The latter is then of one label.
        # Unlike an area under a curve, a calibration error is defined for a class with no rows.
        ends = mean(ends)
    if query.end == "estimate" and (ends[2] - ends[1] > WIDE).any():
        inputs.scores.warn_of_wide_bounds()
    return ends[ENDS.index(query.end)]


def _area(
    values: Array,
    starts: Array,
    scores: Array,
    ends_of: Callable[[Cells], Array],
    tracking: Tracking,
) -> Array:
    return ends_of(Cells.of(values, starts, scores, tracking)).T


def _error_ends(binned: Bins, norm: Norm) -> Array:
    """Return the estimate, the low bound and the high bound of each sketch's error."""
    excess = abs(binned.hits - binned.forecast)
    slack = binned.excess_slack
    excesses = np.stack([excess, np.maximum(excess - slack, 0), excess + slack])
    most_rows = binned.rows + binned.rows_slack
    fewest_rows = np.maximum(binned.rows - binned.rows_slack, 0)
    gaps = np.minimum(ratio(excesses, np.stack([binned.rows, most_rows, fewest_rows]), 1.0), 1)
    gaps[excesses == 0] = 0
    total = binned.rows.sum(-1)
    if norm == "max":
        return np.where(total > 0, gaps.max(-1), np.nan)
    if norm == "l2":
        return np.asarray(np.minimum(np.sqrt(ratio((excesses * gaps).sum(-1), total)), 1))
    return np.asarray(np.minimum(ratio(excesses.sum(-1), total), 1))


def _even_stops(cells: Cells, bins: int) -> tuple[Array, Array]:
    """Return where each even bin's cells stop, and whether its upper edge may split the last."""
    upper_edges = np.arange(1, bins + 1) / bins
    places = cells.owners * bins + np.searchsorted(upper_edges[:-1], cells.least)
    stops = np.bincount(places, minlength=cells.sketches * bins).cumsum().reshape(-1, bins)
    is_own = cells.owners[stops - 1] == np.arange(cells.sketches)[:, None]
    is_split = is_own & (stops > 0) & (cells.most[stops - 1] > upper_edges)
    is_split[:, -1] = False
    return stops, is_split


def _quantile_stops(cells: Cells, bins: int) -> tuple[Array, Array]:
    """Return where each quantile bin's cells stop, and whether its upper edge may split the last.

    Whole weights count as repeated rows, whose edges are those of `numpy.percentile`. With other
    weights, an edge is the least score that has its share of the weight at or below it.
    """
    total = cells.by_sketch(cells.rows)
    is_fraction = abs(cells.rows - np.rint(cells.rows)) > _ROUNDING * cells.rows
    is_whole = (cells.by_sketch(is_fraction) == 0) & (total <= _FULL_MASS)
    scaled = cells.rows / total[cells.owners] * _FULL_MASS
    mass = np.rint(np.where(is_whole[cells.owners], cells.rows, scaled)).astype(np.int64)
    running = np.append(0, mass.cumsum())
    starts = np.searchsorted(cells.owners, np.arange(cells.sketches + 1))
    before = running[starts[:-1], None]
    last_rank = np.maximum(running[starts[1:], None] - before - 1, 0)

    def cell_at(ranks: Array) -> Array:
        overall = before + np.minimum(ranks, last_rank).astype(np.int64)
        return np.minimum(np.searchsorted(running, overall, "right"), len(mass)) - 1

    # The percentages are rounded as scikit-learn's are, since a row can lie just on an edge.
    shares = np.linspace(0, 1, bins + 1)[1:] * 100 / 100
    ranks = np.where(is_whole[:, None], shares * last_rank, (shares - _ROUNDING) * last_rank)
    below = cell_at(np.floor(ranks))
    above = cell_at(np.floor(ranks) + 1)
    step = cells.least[above] - cells.most[below]
    edges = cells.least[above] - step * (1 - ranks % 1)
    reaches_above = is_whole[:, None] & (ranks % 1 >= 0.5) & (edges >= cells.least[above])
    last_cells = np.where(reaches_above, above, below)

    # Distinct logits can give one probability, and ties stay together.
    is_last_of_tie = (cells.most[1:] > cells.least[:-1]) | (np.diff(cells.owners) > 0)
    tie_stops = np.flatnonzero(np.append(is_last_of_tie, True)) + 1
    stops = tie_stops[np.searchsorted(tie_stops, last_cells, "right")]
    stops = np.clip(stops, starts[:-1, None], starts[1:, None])
    stops[:, -1] = starts[1:]
    is_split = (cells.most > cells.least)[stops - 1] & (total[:, None] > 0)
    is_split[:, -1] = False
    return stops, is_split


def _checked_bins(bins: float, strategy: Strategy) -> int:
    if strategy == "uniform":
        check_even_bins(bins)
    elif bins > BINS:
        raise InputError(f"bins={brief(bins)} must be at most {BINS}")
    return int(bins)


def _probabilities(scores: Array, tracking: Tracking) -> Array:
    """Return the positive label's probability at each of a sketch's scores."""
    # The logits of Multiclass went through softmax before they were counted.
    if tracking.scale == "probability" or tracking.task == "multiclass":
        return 1 - scores if tracking.lower_is_positive else scores
    probabilities = np.empty(len(scores))
    kernels.calibration.sigmoid(-scores if tracking.lower_is_positive else scores, probabilities)
    return probabilities


def _require_probabilities(inputs: MetricInputs, what: str) -> None:
    inputs.scores.require("curves", what)
    inputs.scores.require("probabilities", what)
