"""The report on one model, with the notes that a careful reader would add."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics import names
from streameval.metrics.confusion import Confusion
from streameval.metrics.interval_method import IntervalMethod
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import CUT_LISTS, MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.scores import WIDE
from streameval.metrics.table import PER_LABEL
from streameval.metrics.wildcards import escaped
from streameval.report.report import Report
from streameval.words import amount, counted

_FOR_THE_REST = " To get intervals for the other metrics, use se.Jackknife or the --jackknife flag."

_ROUNDING = 1e-12
_MOST_NAMED = 5


def report_of(
    method: IntervalMethod,
    headline: tuple[str, ...],
    with_intervals: bool,
    more: Sequence[MetricOrName],
) -> Report:
    """Return the report on one model's total. `more` are metrics beyond the usual ones."""
    inputs = method.inputs
    usual = [query.name for query in names.listed(inputs)]
    metrics = names.values(names.queries([*usual, *more], inputs), inputs)
    notes = [*nan_notes(inputs), *_notes(inputs), *_curve_notes(inputs)]
    intervals = None
    if with_intervals:
        intervals = intervals_of(method, more, per_label=True)
        notes.append(interval_note(method, metrics, intervals))
    return Report(
        inputs.task,
        inputs.counts.rows,
        metrics,
        _table_of_labels(inputs),
        notes,
        headline=extended_headline(headline, more),
        intervals=intervals,
    )


def _table_of_labels(inputs: MetricInputs) -> dict[str, list[Any]]:
    if inputs.task == "mean" or inputs.has_cut_lists:
        return {name: [] for name in ("label", *PER_LABEL, "support")}
    ids = inputs.averaged_ids
    table: dict[str, list[Any]] = {"label": inputs.labels.values[ids].tolist()}
    for name, query in PER_LABEL.items():
        table[name] = query(inputs)[ids].tolist()
    table["support"] = inputs.outcomes.support[ids].tolist()
    return table


def interval_note(method: IntervalMethod, metrics: Iterable[str], intervals: Container[str]) -> str:
    """Return the note on a report's intervals, with a remedy if some metrics have none."""
    if all(name in intervals for name in metrics):
        return method.note
    return method.note + _FOR_THE_REST


def intervals_of(
    method: IntervalMethod, more: Sequence[MetricOrName], per_label: bool
) -> dict[str, tuple[float, float]]:
    """Return the 95% intervals of those of the usual metrics, and of `more`, that have one."""
    inputs = method.inputs
    queries = {query.name: query for query in names.listed(inputs)} | parsable_queries(more, inputs)
    if per_label and not inputs.has_cut_lists:
        for label in inputs.labels.values[inputs.averaged_ids].tolist():
            for name, query in PER_LABEL.items():
                queries[f"{name}[{escaped(label)}]"] = query._replace(labels=[label])
    return method.for_report(queries)


def parsable_queries(asked: Sequence[MetricOrName], inputs: MetricInputs) -> dict[str, Query]:
    """Return the queries of the names that parse, as a group may lack a name's label."""
    queries = {}
    for name in asked:
        with suppress(InputError):
            queries[str(name)] = names.parse(name, inputs)
    return queries


def extended_headline(headline: tuple[str, ...], more: Sequence[MetricOrName]) -> tuple[str, ...]:
    """Return the headline metrics' names followed by those of `more`, without repeats."""
    return tuple(dict.fromkeys([*headline, *map(str, more)]))


def nan_notes(inputs: MetricInputs, model: str = "") -> Iterator[str]:
    """Yield a note if any rows had NaN scores. `model` names one of a comparison."""
    rows = int(inputs.scores.nan_rows()) if inputs.counts_nan else 0
    if rows:
        whose = f" from model {model}" if model else ""
        yield (
            f"{counted(rows, 'row')} had NaN scores{whose}, which count as wrong predictions. "
            "Metrics of scores take the worst case, or are left out if they have none."
        )


def _notes(inputs: MetricInputs) -> Iterator[str]:
    """Yield notes on a model that is no better than a baseline, on misses, and on weights."""
    if inputs.task == "mean" or not inputs.total:
        return
    if inputs.has_cut_lists:
        yield f"Precision, recall and the like are left out. Each {CUT_LISTS}."
        return
    outcomes = inputs.outcomes
    labels = inputs.labels.values
    if isinstance(inputs.predictions, Confusion):
        majority = outcomes.support.argmax()
        hits = outcomes.tp.sum()
        baseline = outcomes.support[majority]
        if hits <= baseline * (1 + _ROUNDING) and np.count_nonzero(outcomes.support) > 1:
            yield (
                f"Accuracy ({hits / inputs.total:.4f}) is no better than always predicting the "
                f"majority class, {brief(labels[majority])} ({baseline / inputs.total:.4f})."
            )
        missed = float(inputs.predictions.missed)
        if missed:
            yield f"Predictions {inputs.misses_in_words} count as misses: {amount(missed)}."
    never = labels[(outcomes.predicted == 0) & (outcomes.support > 0)]
    if len(never):
        were = "was" if len(never) == 1 else "were"
        yield f"{counted(len(never), 'label')} {were} never predicted: {_some(never)}."
    if inputs.counts.weighted:
        yield "Rows are weighted, so support is a sum of weights."


def _curve_notes(inputs: MetricInputs) -> Iterator[str]:
    """Yield notes on areas that are uncertain, undefined or easy to misread."""
    areas = [query for query in names.listed(inputs) if query.metric.needs == "curves"]
    if not areas or not inputs.total:
        return
    if inputs.task == "multiclass" and inputs.scores.tracking.scale == "raw":
        yield (
            "Each column of raw scores is ranked as it is. Logits compare across rows only after "
            'softmax: for those, set scores="logit".'
        )
    if not inputs.scores.exact:
        for query in areas:
            low = float(query._replace(end="low")(inputs))
            high = float(query._replace(end="high")(inputs))
            if high - low > WIDE:
                yield (
                    f"{query.name} lies between {low:.4f} and {high:.4f}, because scores were "
                    "binned. Raise max_bins to narrow the range."
                )
    outcomes = inputs.outcomes
    one_sided = inputs.labels.values[(outcomes.support == 0) | (outcomes.tn + outcomes.fp == 0)]
    if len(one_sided):
        note = f"ROC AUC is undefined for labels that are always or never true: {_some(one_sided)}."
        if inputs.task != "binary":
            note += f" Its averages leave out {counted(len(one_sided), 'label')}."
        yield note


def _some(labels: Array) -> str:
    """Return the first few labels, and how many more there are."""
    text = ", ".join(map(brief, labels[:_MOST_NAMED]))
    if len(labels) > _MOST_NAMED:
        text += f" and {len(labels) - _MOST_NAMED:,} more"
    return text
