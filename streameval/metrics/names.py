"""From a metric's name, or a Metric, to the query that it stands for."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from streameval.errors import InputError, brief
from streameval.inputs.vocabulary import Label
from streameval.metrics.evidence import Evidence
from streameval.metrics.gates import split_model
from streameval.metrics.metric import Metric, Named, Qualified
from streameval.metrics.queries import Query, ZeroDivision
from streameval.metrics.table import ALIASES, METRICS, TABLE, UNANSWERED

_NAME = re.compile(r"(.*?)(?:_(macro|micro|weighted|samples)|\[(.*)\])?", re.DOTALL)
_NUMBER = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})?")


def listed(evidence: Evidence) -> Iterator[Query]:
    """What `compute()` gives when no name is asked for."""
    for metric in TABLE:
        is_listed = metric.listed or (metric is UNANSWERED and evidence.expects_misses)
        if evidence.task in metric.tasks and is_listed:
            averages = [
                a for a in metric.averages_for[evidence.task] if a in metric.listed_averages
            ]
            numbers: Sequence[float | None] = [1 if "{}" in metric.name else None]
            if metric.needs and "{}" in metric.name:
                numbers = evidence.scores.tracking.top_k
            for number in numbers:
                for average in averages if metric.averages else [None]:
                    if not (query := Query(metric, average, number=number)).lacks(evidence):
                        yield query


def parse(name: Named, evidence: Evidence) -> Query:
    """The query that a name such as "f2_macro" or "recall[spam]" stands for."""
    if isinstance(name, str):
        model, rest = split_model(name)
        name = Qualified(rest, model) if model else name
    if isinstance(name, Qualified):
        return _parse_qualified(name, evidence)
    if isinstance(name, Metric):
        query, is_alias = Query(name.definition, name.average), False
        label = None if name.label is None else str(name.label)
    elif not isinstance(name, str):
        raise InputError(f"{brief(name)} is not a metric's name; to ask for a list, use *names")
    elif parsed := _parsed(name):
        query, label, is_alias = parsed
    else:
        raise InputError(f"there is no metric named {brief(name)}; {_suggestion(name, evidence)}")
    if label is not None:
        query = query._replace(labels=[_label_named(label, evidence)])
    elif query.metric.averages and query.average is None:
        averages = query.metric.averages_for[evidence.task]
        if not ("binary" in averages or is_alias) and evidence.task in query.metric.tasks:
            spelling = '{}.averaged("{}")' if isinstance(name, Metric) else "{}_{}"
            choices = ", ".join(spelling.format(name, average) for average in averages)
            raise InputError(f"{name} needs an average or a label: {choices} or {name}[LABEL]")
        query = query._replace(average="binary" if "binary" in averages else "macro")
    query.check(evidence.task)
    return query


def _parse_qualified(name: Qualified, evidence: Evidence) -> Query:
    query = parse(name.metric, evidence)
    if name.model:
        if not evidence.is_compared:
            raise InputError(f"{name} is of two models, and there is only one; use {name.metric}")
        query = query._replace(model=name.model)
    return query._replace(end=name.end)


def _suggestion(name: str, evidence: Evidence) -> str:
    known = [each.name for each in listed(evidence)]
    close = [each for each in known if len(name) > 2 and each.startswith(name.lower())][:3]
    close = close or difflib.get_close_matches(name[:100].lower(), known, 3)
    usual = f"the usual ones are {', '.join(known[:12])}{', ...' * (len(known) > 12)}"
    return f"did you mean {' or '.join(close)}?" if close else usual


def as_tuple(names: Named | Sequence[Named]) -> tuple[Named, ...]:
    return (names,) if isinstance(names, str | Metric | Qualified) else tuple(names)


def value(query: Query, evidence: Evidence) -> Any:
    """The one number that a parsed name stands for."""
    values = query(evidence)
    return values[..., 0] if query.metric.averages and query.average is None else values


def queries(
    names: Sequence[Named], evidence: Evidence, zero_division: ZeroDivision = None
) -> dict[str, Query]:
    """The named queries, or the listed ones if no name is given."""
    found: dict[str, Query] = {}
    for name in names:
        if found.setdefault(str(name), query := parse(name, evidence)) != query:
            raise InputError(f"two metrics are named {brief(str(name))}; rename one")
    found = found or {query.name: query for query in listed(evidence)}
    if zero_division is None:
        return found
    return {name: query._replace(zero_division=zero_division) for name, query in found.items()}


def values(queries: Mapping[str, Query], evidence: Evidence) -> dict[str, float]:
    return {name: float(value(query, evidence)) for name, query in queries.items()}


@lru_cache(maxsize=1024)
def _parsed(name: str) -> tuple[Query, str | None, bool] | None:
    """Also the label in it, and whether it is an alias."""
    parts: Any = _NAME.fullmatch("jaccard_macro" if name == "miou" else name)
    given, average, label = parts.groups()
    stem = ALIASES.get(given, given)
    number = _NUMBER.search(stem)
    metric = METRICS.get(_NUMBER.sub("{}", stem, 1))
    if metric is None or "{" in stem or (average and not metric.averages):
        return None
    if label is not None and not (metric.averages or metric.needs in ("calibration", "losses")):
        return None
    return (
        Query(metric, average, number=float(number[0]) if number else None),
        label,
        given in ALIASES,
    )


def _label_named(text: str, evidence: Evidence) -> Label:
    if not evidence.labels.is_text:
        text = {"True": "1", "False": "0"}.get(text, text)
    numeric = not evidence.labels.is_text and re.fullmatch(r"-?[0-9]{1,18}", text)
    label: Label = int(text) if numeric else text
    if evidence.labels.id_of(label) < 0 and evidence.counts.rows:
        raise evidence.unknown(label)
    return label
