"""Calibration from the sums that `calibration=True` keeps for each even bin of probability."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.distributions import clopper_pearson
from streameval.metrics.entries import Entries
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.state.tables.table import Table
from streameval.state.tallies.calibration import BINS, Calibration

Norm: TypeAlias = Literal["l1", "l2", "max"]
Strategy: TypeAlias = Literal["uniform", "quantile"]

DEFAULT_BINS = 15

_UNSEEN_ERRORS = 4
"""About so many confident errors are expected in a sample that, once in 40 times, shows none."""
_MOST_EVENTS = 1e9
_TRIALS_AN_EVENT = 1e3
"""With so many trials, a binomial interval is a Poisson one."""


def error(inputs: MetricInputs, query: Query, norm: Norm) -> Any:
    """Return the calibration error. Labels are binned apart, so their errors cannot cancel."""
    table = _binned(inputs, query.ids(inputs), query.number or DEFAULT_BINS)
    rows, hits, forecast = Calibration.sums(table)[:3]
    gaps = ratio(abs(hits - forecast), rows, 0.0)
    entries = Entries.of(inputs.counts, table, rows)
    if norm == "l1":
        return ratio(entries.sum(gaps), entries.sum())
    if norm == "l2":
        return np.sqrt(ratio(entries.sum(gaps**2), entries.sum()))
    if entries.owners is None:
        return gaps.max(initial=0)
    largest = np.zeros(entries.groups)
    np.maximum.at(largest, entries.owners, gaps)
    return largest


def reliability(inputs: MetricInputs, ids: Array | None, bins: int) -> tuple[Array, Array, Array]:
    """Return the share of hits, the mean probability and the rows of each occupied bin."""
    table = _binned(inputs, ids, bins)
    sums = sum_by(table.keys[:, -1], Calibration.sums(table)[:3], int(bins))
    rows, hits, forecast = sums[:, sums[0] > 0]
    return hits / rows, forecast / rows, rows


def calibration_ratio(inputs: MetricInputs, query: Query) -> Any:
    """Return the mean probability divided by the share of positives."""
    table = inputs.scores.calibration_table(query.ids(inputs))
    _, hits, forecast = Entries.of(inputs.counts, table, Calibration.sums(table)[:3]).sum()
    return ratio(forecast, hits)


def ratio_refusal(inputs: MetricInputs, query: Query) -> str:
    """Return why a calibration ratio has no interval, or "" if it has one."""
    if inputs.counts.weighted:
        return "the rows are weighted, and calibration keeps no sums of squared weights"
    if inputs.task == "multilabel" and query.labels is None:
        return "labels in one row depend on each other, and rows are not kept; name one label"
    return ""


def ratio_ends(inputs: MetricInputs, query: Query, level: float) -> tuple[float, float]:
    """Return the ends of the interval of one label's calibration ratio, which must be defined.

    It is the exact Poisson interval of the number of positives that would give the ratio the
    relative variance that the delta method finds.
    """
    table = inputs.scores.calibration_table(query.ids(inputs))
    _, hits, forecast, _, squared_error = Calibration.sums(table)
    positives = float(hits.sum())
    estimate = float(forecast.sum()) / positives
    if not estimate:
        return 0.0, _UNSEEN_ERRORS / positives

    # The sum of (p - estimate * y) ** 2 is not kept. The bins' edges give two upper bounds on it.
    lower_edges = table.keys[:, -1] / BINS
    upper_edges = lower_edges + 1 / BINS
    by_edges = forecast @ upper_edges - 2 * estimate * (hits @ lower_edges)
    of_positives = hits @ (upper_edges if estimate < 1 else lower_edges)
    by_brier = squared_error.sum() - positives + 2 * (1 - estimate) * of_positives
    squares = min(by_edges, by_brier) + estimate**2 * positives

    least_variance = min(_UNSEEN_ERRORS, positives) / positives**2
    relative_variance = max(float(squares / forecast.sum() ** 2), least_variance)
    events = min(1 / relative_variance, _MOST_EVENTS)
    trials = _TRIALS_AN_EVENT * max(events, 1)
    fewest, most = clopper_pearson(events, trials, level)
    scaled = estimate * events / trials
    return scaled / most, float(ratio(scaled, fewest, np.inf))


def brier_reliability(inputs: MetricInputs, query: Query) -> Any:
    return error(inputs, query, "l2") ** 2


def brier_resolution(inputs: MetricInputs, query: Query) -> Any:
    """Return the variance of the outcomes that lies between the bins."""
    within_bins = _outcome_variance(inputs, query, DEFAULT_BINS)
    return np.maximum(brier_uncertainty(inputs, query) - within_bins, 0)


def brier_uncertainty(inputs: MetricInputs, query: Query) -> Any:
    """Return the Brier score of always forecasting each label's share of the rows."""
    return _outcome_variance(inputs, query, bins=1)


def brier_within_bin(inputs: MetricInputs, query: Query) -> Any:
    """Return the Brier score less what it would be if each row had its bin's mean probability."""
    of_bin_means = brier_reliability(inputs, query) + _outcome_variance(inputs, query, DEFAULT_BINS)
    return inputs.scores.loss(query.ids(inputs), squared=True) - of_bin_means


def d2_brier(inputs: MetricInputs, query: Query) -> Any:
    """Return the share of the Brier score of a constant forecast that the model removes."""
    loss = inputs.scores.loss(query.ids(inputs), squared=True)
    if inputs.task == "multiclass":
        support = inputs.outcomes.support
        shares = ratio(support, support.sum(-1, keepdims=True), 0.0)
        baseline = (shares * (1 - shares)).sum(-1)
    else:
        baseline = brier_uncertainty(inputs, query)
    return 1 - ratio(loss, baseline)


def check_even_bins(bins: float) -> None:
    """Raise unless so many even bins can be made of whole ones of those that are kept."""
    if bins not in range(1, BINS + 1) or BINS % bins:
        raise InputError(f"bins={brief(bins)} must divide {BINS}, as 10, 15, 20, 50 and 100 do")


def _outcome_variance(inputs: MetricInputs, query: Query, bins: int) -> Any:
    """Return the mean squared distance of an outcome from its bin's share of hits."""
    table = _binned(inputs, query.ids(inputs), bins)
    rows, hits = Calibration.sums(table)[:2]
    shares = ratio(hits, rows, 0.0)
    return Entries.of(inputs.counts, table, rows).mean(shares * (1 - shares))


def _binned(inputs: MetricInputs, ids: Array | None, bins: float) -> Table:
    """Return the chosen labels' sums, with the fine bins merged into `bins` even ones."""
    table = inputs.scores.calibration_table(ids)
    check_even_bins(bins)
    keys = table.keys.copy()
    keys[:, -1] //= BINS // int(bins)
    return Table(keys, table.values).totals(keys.shape[1])
