"""Working out a report from evidence, with the notes that a careful reader would add."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics import names
from streameval.metrics.confusion import Confusion
from streameval.metrics.doubt import Doubt
from streameval.metrics.evidence import Evidence
from streameval.metrics.metric import Named
from streameval.metrics.queries import Query
from streameval.metrics.scores import WIDE
from streameval.metrics.table import PER_LABEL
from streameval.report.report import Report
from streameval.report.words import amount, counted

FOR_THE_REST = " Values with none can have one from se.Jackknife, or in the command --jackknife."


def report_of(
    doubt: Doubt, headline: tuple[str, ...], with_intervals: bool, more: Sequence[Named]
) -> Report:
    ids = (evidence := doubt.evidence).averaged_ids
    table: dict[str, list[Any]] = {"label": evidence.labels.values[ids].tolist()}
    table |= {name: query(evidence)[ids].tolist() for name, query in PER_LABEL.items()}
    table["support"] = evidence.outcomes.support[ids].tolist()
    asked = names.queries([*(query.name for query in names.listed(evidence)), *more], evidence)
    metrics, notes = names.values(asked, evidence), [*_notes(evidence), *_curve_notes(evidence)]
    ends = intervals_of(doubt, more, per_label=True) if with_intervals else None
    if ends is not None:
        notes.append(doubt.note + FOR_THE_REST * (not set(metrics) <= set(ends)))
    rows, headline = evidence.counts.rows, extended(headline, more)
    return Report(evidence.task, rows, metrics, table, notes, headline=headline, intervals=ends)


def intervals_of(
    doubt: Doubt, more: Sequence[Named], per_label: bool
) -> dict[str, tuple[float, float]]:
    """Of the listed metrics, and of any `more`, that have one."""
    evidence = doubt.evidence
    queries = {query.name: query for query in names.listed(evidence)} | known_of(more, evidence)
    for label in evidence.labels.values[evidence.averaged_ids].tolist() if per_label else ():
        queries |= {f"{n}[{label}]": q._replace(labels=[label]) for n, q in PER_LABEL.items()}
    return doubt.for_report(queries)


def known_of(asked: Sequence[Named], evidence: Evidence) -> dict[str, Query]:
    """A group may lack a label that a name has."""
    queries = {}
    for name in asked:
        with suppress(InputError):
            queries[str(name)] = names.parse(name, evidence)
    return queries


def extended(headline: tuple[str, ...], more: Sequence[Named]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*headline, *map(str, more)]))


def _notes(evidence: Evidence) -> Iterator[str]:
    if not evidence.total:
        return
    outcomes, labels = evidence.outcomes, evidence.labels.values
    if isinstance(evidence.predictions, Confusion):
        majority = outcomes.support.argmax()
        hits, baseline = outcomes.tp.sum(), outcomes.support[majority]
        if hits <= baseline * (1 + 1e-12) and np.count_nonzero(outcomes.support) > 1:
            yield (
                f"Accuracy ({hits / evidence.total:.4f}) is no better than always predicting the "
                f"majority class, {brief(labels[majority])} ({baseline / evidence.total:.4f})."
            )
        if missed := float(evidence.predictions.missed):
            which = "that are no label" if evidence.expects_misses else "of the ignored value"
            yield f"Predictions {which} count as misses: {amount(missed)}."
    never = labels[(outcomes.predicted == 0) & (outcomes.support > 0)]
    if len(never):
        were = "was" if len(never) == 1 else "were"
        yield f"{counted(len(never), 'label')} {were} never predicted: {_some(never)}."
    if evidence.counts.weighted:
        yield "Rows are weighted, so support is a sum of weights."


def _curve_notes(evidence: Evidence) -> Iterator[str]:
    areas = [query for query in names.listed(evidence) if query.metric.needs == "curves"]
    if not areas or not evidence.total:
        return
    if evidence.task == "multiclass" and evidence.scores.tracking.scale == "raw":
        yield (
            "Each column of raw scores is ranked as it is. Logits compare across rows only after "
            'softmax: for those, set scores="logit".'
        )
    for query in [] if evidence.scores.exact else areas:
        low, high = (float(query._replace(end=end)(evidence)) for end in ("low", "high"))
        if high - low > WIDE:
            yield f"{query.name} lies between {low:.4f} and {high:.4f}; see max_bins."
    outcomes = evidence.outcomes
    one_sided = evidence.labels.values[(outcomes.support == 0) | (outcomes.tn + outcomes.fp == 0)]
    if len(one_sided):
        note = f"ROC AUC is undefined for labels that are always or never true: {_some(one_sided)}."
        if evidence.task != "binary":
            note += f" Its averages leave out {counted(len(one_sided), 'label')}."
        yield note


def _some(labels: Array, most: int = 5) -> str:
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(brief, labels[:most])) + more
