"""Ranking a leaderboard's models by one metric."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from math import isnan, nan
from typing import Any

import numpy as np

from streameval.analysis.models import interval_method
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics import names
from streameval.metrics.jackknife import FEW_DEGREES, JackknifeIntervals
from streameval.metrics.metric import MetricOrName
from streameval.metrics.multiple_tests import holm
from streameval.metrics.pairwise_tests import (
    Evidence,
    is_smooth,
    pvalues_of_pairs,
    unseen_variances,
)
from streameval.metrics.queries import STRICT, Query
from streameval.metrics.sampler import Interval, Sampler
from streameval.state.snapshot import Snapshot
from streameval.words import number, rank_text, some_of


@dataclass(frozen=True, repr=False)
class Standings:
    """The models of a `Leaderboard` in order of one metric, as its `ranking` returns them.

    One model beats another if its lead is more than chance explains. The chance that any "beats"
    in the whole table is false is at most 1 minus `level`.

    Example:
        >>> import streameval as se
        >>> predicted = {"old": [1, 1] * 200, "new": [1, 0] * 200}
        >>> board = se.Leaderboard(se.Binary(), ["old", "new"]).update([1, 0] * 200, predicted)
        >>> best = board.ranking("accuracy").models[0]
        >>> best["name"], best["rank"], best["beats"]
        ('new', (1, 1), ['old'])
    """

    metric: str
    """The name of the metric that the models are ranked by."""
    higher_is_better: bool
    """Whether a higher value of the metric is better."""
    level: float
    """The confidence level of the intervals and the tests."""
    models: list[dict[str, Any]]
    """The models, best first. Each has its "name", "value", "interval" (low, high), "rank" (best,
    worst) and the names that it "beats". One with an undefined value is last, with no rank."""
    pairs: list[dict[str, Any]]
    """Each pair of ranked models. It has the "leader", the "trailer", the "difference" of the
    leader's value minus the trailer's, its uncorrected "pvalue", and whether the leader "beats"."""
    notes: list[str]
    """Sentences that a reader should know before trusting the ranking."""

    def to_frame(self) -> Any:
        """Make a pandas data frame with a row for each model, best first.

        It needs the `pandas` extra.

        Returns:
            A data frame of "model", "value", "low", "high", "best_rank", "worst_rank" and "beats".

        Example:
            >>> import streameval as se
            >>> board = se.Leaderboard(se.Binary(), ["a", "b"]).update([1], {"a": [0], "b": [1]})
            >>> board.ranking("accuracy").to_frame()["model"].tolist()
            ['b', 'a']
        """
        return import_module("pandas").DataFrame(self._columns())

    def _columns(self) -> dict[str, list[Any]]:
        ranks = [model["rank"] or (None, None) for model in self.models]
        return {
            "model": [model["name"] for model in self.models],
            "value": [model["value"] for model in self.models],
            "low": [model["interval"][0] for model in self.models],
            "high": [model["interval"][1] for model in self.models],
            "best_rank": [best for best, _ in ranks],
            "worst_rank": [worst for _, worst in ranks],
            "beats": [model["beats"] for model in self.models],
        }

    def __repr__(self) -> str:
        lines = [f"Standings by {self.metric}, with {100 * self.level:g}% intervals:"]
        for model in self.models:
            low, high = map(number, model["interval"])
            value = f"{number(model['value'])} [{low}, {high}]"
            lines.append(f"  {model['name']!r}: {value}, rank {rank_text(model['rank'])}")
        return "\n".join(lines)


def models_of(board: Snapshot, all_labels: bool = False) -> dict[str, Snapshot]:
    """Return each model's rows in the jackknife's buckets, by name and in the declared order."""
    return dict(board.stacked().parts(all_labels))


def standings(board: Snapshot, metric: MetricOrName, level: float = 0.95) -> Standings:
    """Return a leaderboard's models in order of a metric, and which of them beat which."""
    # A label that only other models have predicted can still be asked for by name.
    parts = models_of(board, all_labels=str(metric).endswith("]"))
    methods = {name: _jackknife_of(part) for name, part in parts.items()}
    query = _ranked_query(metric, next(iter(methods.values())))
    sign = 1 if query.metric.higher_is_better else -1
    strict = query._replace(zero_division=STRICT)
    values = {name: float(method.estimate(strict)) for name, method in methods.items()}
    unranked = [name for name, value in values.items() if isnan(value)]
    ranked = [name for name, value in values.items() if not isnan(value)]
    ranked.sort(key=lambda name: -sign * values[name])
    in_order = [methods[name] for name in ranked]

    found = [method.interval_and_degrees(query, Sampler(level)) for method in in_order]
    intervals = [(float(interval.low), float(interval.high)) for interval, _ in found]
    better, worse = np.triu_indices(len(ranked), 1)
    if not is_smooth(query) or len(ranked) < 2:
        pvalues = np.full(len(better), nan)
        is_shown = _are_apart(in_order, query, level, better, worse)
    else:
        evidence = _evidence(in_order, strict, [interval for interval, _ in found], level)
        pvalues = pvalues_of_pairs(evidence, better, worse)
        is_shown = holm(pvalues, 1 - level)
    beats = np.zeros((len(ranked), len(ranked)), bool)
    beats[better, worse] = is_shown

    models: list[dict[str, Any]] = [
        {
            "name": name,
            "value": values[name],
            "interval": intervals[place],
            "rank": (1 + int(beats[:, place].sum()), len(ranked) - int(beats[place].sum())),
            "beats": [ranked[other] for other in np.flatnonzero(beats[place])],
        }
        for place, name in enumerate(ranked)
    ]
    for name in unranked:
        models.append(
            {"name": name, "value": nan, "interval": (nan, nan), "rank": None, "beats": []}
        )
    pairs = [
        {
            "leader": ranked[leader],
            "trailer": ranked[trailer],
            "difference": values[ranked[leader]] - values[ranked[trailer]],
            "pvalue": pvalue,
            "beats": bool(beats[leader, trailer]),
        }
        for leader, trailer, pvalue in zip(better, worse, pvalues.tolist(), strict=True)
    ]
    degrees = {name: each for name, (_, each) in zip(ranked, found, strict=True)}
    notes = _notes(str(metric), query, in_order[0], degrees, level) if ranked else []
    if unranked and board.rows:
        notes.append(f"Not ranked, because {metric} is undefined for them: {some_of(unranked)}.")
    return Standings(str(metric), query.metric.higher_is_better, level, models, pairs, notes)


def _jackknife_of(part: Snapshot) -> JackknifeIntervals:
    method = interval_method(part)
    assert isinstance(method, JackknifeIntervals)
    return method


def _ranked_query(metric: MetricOrName, method: JackknifeIntervals) -> Query:
    """Return the metric's query, or raise if the metric does not put models in an order."""
    query = names.parse(metric, method.inputs)
    if query.metric.ideal is not None:
        raise InputError(
            f"models cannot be ranked by {query.name}, which is best at {query.metric.ideal:g}, "
            "so that neither higher nor lower is better; rank by another metric, and list this "
            "one after it"
        )
    return query


def _evidence(
    methods: Sequence[JackknifeIntervals], query: Query, intervals: Sequence[Interval], level: float
) -> Evidence:
    """Return what the tests of pairs need. Each model's values are worked out only once."""
    sign = 1 if query.metric.higher_is_better else -1

    def merits(end: str) -> Array:
        return sign * np.array([method.estimate(query._replace(end=end)) for method in methods])

    values = merits("estimate")
    is_sketched = query.metric.needs == "curves"
    least, most = np.sort([merits("low"), merits("high")], 0) if is_sketched else (values, values)
    without_each = np.array([method.without_each.estimate(query) for method in methods])
    weights = np.asarray(methods[0].without_each.inputs.total, float)
    unseen = np.array(
        [
            unseen_variances(method, query, own, interval, level)[::sign]
            for method, own, interval in zip(methods, without_each, intervals, strict=True)
        ]
    )
    return Evidence(values, least, most, sign * without_each, weights, is_sketched, unseen)


def _are_apart(
    methods: Sequence[JackknifeIntervals], query: Query, level: float, better: Array, worse: Array
) -> Array:
    """Mark the pairs whose intervals do not meet, when all the intervals hold together.

    This is the test for a metric that is not smooth enough for a t test.
    """
    if not len(better):
        return np.zeros(0, bool)
    sampler = Sampler(1 - (1 - level) / len(methods))
    ends = [method.interval_and_degrees(query, sampler)[0][1:] for method in methods]
    low, high = np.array(ends).T
    return np.asarray((low[better] > high[worse]) | (high[better] < low[worse]))


def _notes(
    metric: str, query: Query, method: JackknifeIntervals, degrees: dict[str, float], level: float
) -> list[str]:
    unit = "clusters" if method.has_clusters else method.unit
    notes = [
        f"Intervals are {100 * level:g}% jackknife confidence intervals, and assume that {unit} "
        f'are independent. The chance that any "beats" is false is at most {100 * (1 - level):g}%.'
    ]
    if not is_smooth(query):
        notes.append(
            f"As {metric} does not suit a paired test, one model beats another only if their "
            "intervals, widened for the number of models, do not meet."
        )
    doubtful = [name for name, each in degrees.items() if each < FEW_DEGREES]
    if doubtful:
        notes.append(
            f"A few {unit} dominate these models' intervals, which may be too narrow: "
            f"{some_of(doubtful)}."
        )
    return notes
