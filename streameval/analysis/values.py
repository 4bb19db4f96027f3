"""Metrics and their intervals, in the shape of the accumulator that is asked.

That shape is one answer for all the rows, or a dict by key if there are groups. Windows and
clusters are summed. The answer of a comparison is model B's less model A's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import isnan, nan
from typing import Any

import numpy as np

from streameval.analysis.models import interval_method, metric_inputs, paired_models
from streameval.analysis.timeline import closed_windows
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics import names
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import STRICT, Query, ZeroDivision
from streameval.metrics.sampler import DEFAULT_SAMPLER, Interval, Sampler
from streameval.metrics.wildcards import refuse_wildcard
from streameval.state.provenance import Waiting
from streameval.state.snapshot import Snapshot

BLOCK_CELLS = 1 << 18
"""How many parts times labels of a stack are worked out at once."""


def headline_rows(snapshot: Snapshot) -> Snapshot:
    """Return the rows that values are of."""
    return closed_windows(snapshot) if leaves_out_waiting_windows(snapshot) else snapshot


def leaves_out_waiting_windows(snapshot: Snapshot) -> bool:
    """Return whether values are of the closed windows alone.

    They are if they stand for all the predictions, with the missing labels assumed or estimated.
    Early labels are a biased sample, and cannot stand for those that are still due.
    """
    waiting = snapshot.provenance.waiting
    is_estimated = snapshot.spec.is_partly_labelled and waiting is Waiting.UNTIL_DEADLINE
    return snapshot.spec.windows is not None and (is_estimated or waiting is Waiting.UNTIL_ASSUMED)


def compute(
    snapshot: Snapshot, metrics: Sequence[MetricOrName] = (), zero_division: ZeroDivision = None
) -> dict[Any, Any]:
    """Return the named metrics, or the usual ones."""
    snapshot = headline_rows(snapshot)
    if snapshot.spec.groups is None:
        return compute_overall(snapshot, metrics, zero_division)
    stack = snapshot.stacked_by("by")
    values = compute_each(stack, metrics, STRICT if zero_division is None else zero_division)
    return dict(zip(stack.counts.keys[0].tolist(), values, strict=True))


def compute_overall(
    snapshot: Snapshot, metrics: Sequence[MetricOrName] = (), zero_division: ZeroDivision = None
) -> dict[str, float]:
    """Return the named metrics, or the usual ones, of all the groups and windows together."""
    values = _named_values(snapshot.plain(), metrics, zero_division)
    return {name: float(value) for name, value in values.items()}


def compute_each(
    stack: Snapshot, metrics: Sequence[MetricOrName], zero_division: ZeroDivision = STRICT
) -> list[dict[str, float]]:
    """Return the named metrics, or the usual ones, of each part of a stack.

    By default an undefined value is NaN, since as 0 it would rank its part as the worst.
    """
    stack = stack.without("cluster")
    parts = len(stack.counts.keys[0])
    if not parts:
        _named_values(Snapshot.empty(stack.spec), metrics, zero_division)  # Checks the names.
    results: list[dict[str, float]] = [{} for _ in range(parts)]
    # A label that only other parts have met can still be asked for by name.
    all_labels = any(str(name).endswith("]") for name in metrics)
    for places, block in _blocks(stack, all_labels, by_scores=not metrics):
        own_results = [results[place] for place in places.tolist()]
        for name, column in _named_values(block, metrics, zero_division).items():
            for result, value in zip(own_results, column.tolist(), strict=True):
                result[name] = value
    return results


def evaluate(snapshot: Snapshot, query: Query) -> Any:
    """Return a query's number, or its array by label if it has no average."""
    if snapshot.spec.windows:
        snapshot = headline_rows(snapshot)
    is_by_label = query.metric.averages and query.average is None
    if snapshot.spec.groups is None:
        values = _query_values(snapshot.plain(), query)
        return values if is_by_label else float(values)

    if query.zero_division is None:
        query = query._replace(zero_division=STRICT)
    stack = snapshot.stacked_by("by").without("cluster")
    keys = stack.counts.keys[0].tolist()
    if not keys:
        _query_values(Snapshot.empty(stack.spec), query)  # Checks the query.
    results: list[Any] = []
    for _, block in _blocks(stack, all_labels=bool(is_by_label) or query.labels is not None):
        values = _query_values(block, query)
        results.extend(values if is_by_label else values.tolist())
    return dict(zip(keys, results, strict=True))


def evaluate_one_number(snapshot: Snapshot, query: Query) -> Any:
    """Return the number of a query that has an average or at most one label."""
    found = evaluate(snapshot, query)
    if snapshot.spec.groups is None:
        return float(names.one_number(query, found))
    return {key: float(names.one_number(query, value)) for key, value in found.items()}


def evaluate_pair(snapshot: Snapshot, first: Query, second: Query) -> Any:
    """Return the values of two queries as a tuple, or a dict of tuples if there are groups."""
    firsts = evaluate(snapshot, first)
    seconds = evaluate(snapshot, second)
    if snapshot.spec.groups is None:
        return firsts, seconds
    return {key: (value, seconds[key]) for key, value in firsts.items()}


def bounds(snapshot: Snapshot, query: Query, is_one_number: bool) -> Any:
    """Return the least and the greatest value that the area under a curve may have.

    `is_one_number` is for a query that was parsed from a name such as "roc_auc[cat]".
    """

    def of_part(part: Snapshot) -> tuple[Any, Any]:
        plain = part.plain()
        low, high = (_query_values(plain, query._replace(end=end)) for end in ("low", "high"))
        if is_one_number:
            low = names.one_number(query, low)
            high = names.one_number(query, high)
        return (low, high) if np.ndim(low) else (float(low), float(high))

    return ask_each(snapshot, of_part, all_labels=True)


def interval(snapshot: Snapshot, metric: MetricOrName, sampler: Sampler = DEFAULT_SAMPLER) -> Any:
    """Return a metric's estimate with its confidence interval."""
    if snapshot.spec.groups is None:
        return overall_interval(headline_rows(snapshot), metric, sampler)
    # The name is checked against all the labels, as a group may lack the one that it names.
    query = parse(snapshot, metric)
    return ask_each(snapshot, lambda part: interval_of_part(part, query, sampler))


def overall_interval(
    snapshot: Snapshot, metric: MetricOrName, sampler: Sampler = DEFAULT_SAMPLER
) -> Interval:
    """Return the interval of a metric of all the groups and windows together."""
    method = interval_method(snapshot.overall())
    return method.interval(names.parse(metric, method.inputs), sampler)


def interval_of_part(part: Snapshot, query: Query, sampler: Sampler = DEFAULT_SAMPLER) -> Interval:
    """Return the interval of one group or window. It is all NaN if the value is undefined."""
    method = interval_method(part)
    if isnan(method.estimate(query._replace(zero_division=STRICT))):
        return Interval(nan, nan, nan)
    return method.interval(query, sampler)


def parse(snapshot: Snapshot, metric: MetricOrName) -> Query:
    """Return what a metric's name means for a snapshot, whose labels it may name."""
    return names.parse(metric, interval_method(snapshot.plain()).inputs)


def measure(
    snapshot: Snapshot, metric: MetricOrName, end: str = "", is_gated: bool = False
) -> float:
    """Return a metric of all the rows, or with `end` the "low" or "high" end of its interval.

    If it `is_gated`, an undefined value is NaN, whatever the convention.
    """
    refuse_wildcard(metric)
    zero_division: ZeroDivision = STRICT if is_gated else None
    value = compute_overall(snapshot, [metric], zero_division)[str(metric)]
    if not end or (is_gated and isnan(value)):
        return value
    return float(getattr(overall_interval(snapshot, metric), end))


def ask_each(
    snapshot: Snapshot, question: Callable[[Snapshot], Any], all_labels: bool = False
) -> Any:
    """Return the answer to a question about rows that have no groups or windows.

    With `all_labels`, each group lists the labels of every group, so that arrays line up.
    """
    snapshot = headline_rows(snapshot)
    if snapshot.spec.groups is None:
        return question(snapshot.overall())
    return {key: question(part) for key, part in snapshot.stacked_by("by").parts(all_labels)}


def ask_one_model(snapshot: Snapshot, what: str, question: Callable[[MetricInputs], Any]) -> Any:
    """Return the answer to a question that has no difference between two models, such as a curve.

    `what` names the answer, for the error that a comparison gets.
    """
    _check_one_model(snapshot, what)
    return ask_each(snapshot, lambda part: question(metric_inputs(part.plain())), all_labels=True)


def ask_one_model_at_once(
    snapshot: Snapshot, what: str, question: Callable[[MetricInputs], Array]
) -> Any:
    """Return what `ask_one_model` would, for a question that takes a leading axis of groups."""
    if snapshot.spec.groups is None:
        return ask_one_model(snapshot, what, question)
    _check_one_model(snapshot, what)
    stack = headline_rows(snapshot).stacked_by("by").without("cluster")
    answers: list[Array] = []
    for _, block in _blocks(stack, all_labels=True):
        answers.extend(question(metric_inputs(block)))
    return dict(zip(stack.counts.keys[0].tolist(), answers, strict=True))


def _check_one_model(snapshot: Snapshot, what: str) -> None:
    if snapshot.spec.is_comparison:
        raise InputError(
            f"{what} is of one model; get it from the Comparison's .a or .b (if the Comparison is "
            "wrapped, call total() first)"
        )


def is_exact(snapshot: Snapshot) -> bool:
    """Return whether every curve that `compute` reads has all its distinct scores."""
    summed = headline_rows(snapshot).without("time").without("cluster")
    if summed.spec.groups is not None:
        summed = summed.stacked_by("by")
    models = [summed.model(side) for side in "ab"] if summed.spec.is_comparison else [summed]
    scores = (metric_inputs(model).kept_scores for model in models)
    return all(each is None or each.exact for each in scores)


def _named_values(
    snapshot: Snapshot, metrics: Sequence[MetricOrName], zero_division: ZeroDivision
) -> dict[str, Any]:
    """Return values by name for counts with no dimension. Those of a stack are arrays."""
    if not snapshot.spec.is_comparison:
        inputs = metric_inputs(snapshot)
        queries = names.queries(metrics, inputs, zero_division)
        return {name: names.value(query, inputs) for name, query in queries.items()}

    paired = paired_models(snapshot)
    queries = names.queries(metrics, paired.a, zero_division)
    if not metrics and not snapshot.rows:  # Only rows show whether the models give scores.
        queries = {name: query for name, query in queries.items() if not query.metric.needs}
    return {name: paired.estimate(query) for name, query in queries.items()}


def _query_values(snapshot: Snapshot, query: Query) -> Any:
    if not snapshot.spec.is_comparison:
        return query(metric_inputs(snapshot))
    if query.model in ("a", "b"):
        paired = paired_models(snapshot)
        return query(paired.a if query.model == "a" else paired.b)
    return paired_models(snapshot).difference(query)


def _blocks(
    stack: Snapshot, all_labels: bool, by_scores: bool = False
) -> Iterator[tuple[Array, Snapshot]]:
    """Yield the places of a few parts of a stack, and a stack of only those.

    With `by_scores`, parts that have rows with no score or no true label are kept apart, since
    they have fewer of the usual metrics. Otherwise the places are in order.
    """
    counts = stack.counts
    lacks_scores = np.zeros(len(counts.keys[0]), bool)
    if by_scores:
        lacks_scores = counts.rows_by_key(unscored_only=True) > 0
        if stack.spec.is_partly_labelled:
            lacks_scores |= stack.labelled_rows_by_key() < counts.rows_by_key()
    step = max(BLOCK_CELLS // max(len(counts.labels), 1), 1)
    for alike in (np.flatnonzero(lacks_scores), np.flatnonzero(~lacks_scores)):
        for start in range(0, len(alike), step):
            places = alike[start : start + step]
            block = counts.among(places)
            if block is not counts and not all_labels:
                block = block.pruned()
            yield places, stack.holding(block)
