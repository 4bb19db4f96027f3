"""Parsing a metric's name, or a Metric, into the query that it stands for."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from streameval.errors import InputError, brief
from streameval.inputs.vocabulary import Label
from streameval.metrics import point_names, wildcards
from streameval.metrics.gates import split_model
from streameval.metrics.metric import Metric, MetricOrName
from streameval.metrics.metric_inputs import Average, MetricInputs
from streameval.metrics.qualified import Qualified
from streameval.metrics.queries import ROW_TASKS, Query, ZeroDivision
from streameval.metrics.table import ALIASES, METRICS, TABLE, UNANSWERED

_NAME = re.compile(r"(.*?)(?:_(macro|micro|weighted|samples)|\[(.*)\])?", re.DOTALL)
_NUMBER = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})?")

_MOST_SUGGESTED = 3
_MOST_LISTED = 12
_LONGEST_MATCHED = 100


def listed(inputs: MetricInputs) -> Iterator[Query]:
    """Yield the queries that `compute()` answers when no name is asked for."""
    for metric in TABLE:
        is_listed = metric.listed or (metric is UNANSWERED and inputs.expects_misses)
        if not is_listed or inputs.task not in metric.tasks:
            continue
        averages: Sequence[Average] = [None]
        if metric.averages:
            allowed = metric.averages_for[inputs.task]
            averages = [average for average in allowed if average in metric.listed_averages]
        numbers: Sequence[float | None] = [None]
        if "{}" in metric.name:
            # The number is a k for the metrics of scores, and otherwise the beta of F1.
            numbers = inputs.scores.tracking.top_k if metric.needs else [1]
        for number in numbers:
            for average in averages:
                query = Query(metric, average, number=number)
                if not query.lacks(inputs):
                    yield query


def parse(name: MetricOrName, inputs: MetricInputs) -> Query:
    """Return the query that a name such as "f2_macro" or "recall[spam]" stands for."""
    if isinstance(name, str):
        model, rest = split_model(name)
        name = Qualified(rest, model) if model else name
    if isinstance(name, Qualified):
        return _parse_qualified(name, inputs)
    meaning = look_up(name)
    if meaning is None:
        suggestion = _suggestion(str(name), inputs)
        raise InputError(f"there is no metric named {brief(name)}; {suggestion}")
    wildcards.refuse_wildcard(name)
    query, label, is_macro_by_default = meaning
    if label is not None:
        query = query._replace(labels=[_label_named(label, inputs)])
    elif query.metric.averages and query.average is None:
        averages = query.metric.averages_for[inputs.task]
        if not ("binary" in averages or is_macro_by_default) and inputs.task in query.metric.tasks:
            spelling = '{}.averaged("{}")' if isinstance(name, Metric) else "{}_{}"
            choices = ", ".join(spelling.format(name, average) for average in averages)
            raise InputError(f"{name} needs an average or a label: {choices} or {name}[LABEL]")
        query = query._replace(average="binary" if "binary" in averages else "macro")
    query = query.for_task(inputs.task)
    query.check(inputs.task)
    return query


def look_up(name: MetricOrName) -> tuple[Query, str | None, bool] | None:
    """Return what a name means in any task, or None if there is no such metric.

    That is its query, the text of any label in it, and whether it is macro by default.
    """
    if isinstance(name, Metric):
        label = None if name.label is None else str(name.label)
        return Query(name.definition, name.average), label, False
    if not isinstance(name, str):
        raise InputError(
            f"{brief(name)} is not a metric's name; to ask for a list of metrics, unpack it with "
            "*names"
        )
    return _parsed(name)


def _parse_qualified(name: Qualified, inputs: MetricInputs) -> Query:
    query = parse(name.metric, inputs)
    if name.model:
        if not inputs.is_compared:
            raise InputError(
                f"{name} needs a comparison of two models, and there is only one; use {name.metric}"
            )
        if name.model == "gain" and query.metric.ideal is not None:
            raise InputError(
                f"{name} has no meaning, as {query.name} is best at {query.metric.ideal:g}; use "
                f"b.{name.metric} for model B's own value, or diff.{name.metric} for B minus A"
            )
        query = query._replace(model=name.model)
    return query._replace(end=name.end)


def _suggestion(name: str, inputs: MetricInputs) -> str:
    """Return the end of an error message: similar names, or else the usual ones."""
    parts: Any = _NAME.fullmatch(name[:_LONGEST_MATCHED])
    point = point_names.nearest(parts[1])
    if point and inputs.task in ROW_TASKS:
        return f"did you mean {point}{parts[0].removeprefix(parts[1])}?"
    known = [query.name for query in listed(inputs)]
    close = []
    if len(name) > 2:
        close = [other for other in known if other.startswith(name.lower())][:_MOST_SUGGESTED]
    if not close:
        close = difflib.get_close_matches(name[:_LONGEST_MATCHED].lower(), known, _MOST_SUGGESTED)
    if close:
        return f"did you mean {' or '.join(close)}?"
    ellipsis = ", ..." if len(known) > _MOST_LISTED else ""
    return f"the usual ones are {', '.join(known[:_MOST_LISTED])}{ellipsis}"


def as_tuple(names: MetricOrName | Sequence[MetricOrName]) -> tuple[MetricOrName, ...]:
    """Return one name, or a sequence of names, as a tuple."""
    return (names,) if isinstance(names, str | Metric | Qualified) else tuple(names)


def value(query: Query, inputs: MetricInputs) -> Any:
    """Return the one number that a parsed name stands for."""
    return one_number(query, query(inputs))


def one_number(query: Query, values: Any) -> Any:
    """Drop the axis of labels that the values of a name such as "recall[cat]" have."""
    return values[..., 0] if query.metric.averages and query.average is None else values


def queries(
    names: Sequence[MetricOrName], inputs: MetricInputs, zero_division: ZeroDivision = None
) -> dict[str, Query]:
    """Return the named queries by name, or the listed ones if no name is given."""
    by_name: dict[str, Query] = {}
    for name in _expanded(names, inputs):
        query = parse(name, inputs)
        if by_name.setdefault(str(name), query) != query:
            raise InputError(f"two metrics are named {brief(str(name))}; rename one")
    if not names:
        by_name = {query.name: query for query in listed(inputs)}
    if zero_division is None:
        return by_name
    return {name: query._replace(zero_division=zero_division) for name, query in by_name.items()}


def _expanded(names: Sequence[MetricOrName], inputs: MetricInputs) -> Sequence[MetricOrName]:
    """Return the names, with one for each label in place of any such as "recall[*]"."""
    with_wildcards = list(filter(wildcards.has_wildcard, names))
    if not with_wildcards:
        return names
    for name in with_wildcards:
        unprefixed = split_model(name)[1] if isinstance(name, str) else name
        if isinstance(unprefixed, str) and look_up(unprefixed) is None:
            parse(name, inputs)  # Raises, with the name as it was written.
        if not len(inputs.labels) and not inputs.counts.rows:
            parse(wildcards.stand_in(name), inputs)(inputs)  # Raises if it can have no value.
    return wildcards.expand(names, inputs.labels.tolist())


def values(queries: Mapping[str, Query], inputs: MetricInputs) -> dict[str, float]:
    """Return the value of each query, by name."""
    return {name: float(value(query, inputs)) for name, query in queries.items()}


@lru_cache(maxsize=1024)
def _parsed(name: str) -> tuple[Query, str | None, bool] | None:
    """Return a name's query, its label and whether it is macro by default, or else None."""
    parts: Any = _NAME.fullmatch("jaccard_macro" if name == "miou" else name)
    given, average, label = parts.groups()
    point = point_names.look_up(given)
    if point is not None:
        return Query(point, average), label, False
    stem = ALIASES.get(given, given)
    number = None if stem in METRICS else _NUMBER.search(stem)  # As in "d2_brier".
    metric = METRICS.get(_NUMBER.sub("{}", stem, 1) if number else stem)
    if average and metric and metric.by_class:
        metric = metric.by_class
    if metric is None or "{" in stem or (average and not metric.averages):
        return None
    if label is not None and not (metric.averages or metric.needs in ("calibration", "losses")):
        return None
    query = Query(metric, average, number=float(number[0]) if number else None)
    return query, label, given in ALIASES or given == "roc_auc_ovo"


def _label_named(text: str, inputs: MetricInputs) -> Label:
    """Return the label that the text between a name's brackets spells."""
    text = wildcards.unescaped(text)
    if not inputs.labels.is_text:
        text = {"True": "1", "False": "0"}.get(text, text)
    numeric = not inputs.labels.is_text and re.fullmatch(r"-?[0-9]{1,18}", text)
    label: Label = int(text) if numeric else text
    if inputs.labels.id_of(label) < 0 and inputs.counts.rows:
        raise inputs.unknown(label)
    return label
