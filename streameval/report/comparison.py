"""The report on two models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.metrics import names
from streameval.metrics.interval_method import IntervalMethod
from streameval.metrics.metric import MetricOrName
from streameval.metrics.multiple_tests import ALPHA
from streameval.metrics.paired import PairedIntervals
from streameval.metrics.queries import Query
from streameval.metrics.table import PER_LABEL
from streameval.report.build import extended_headline, interval_note, nan_notes, parsable_queries
from streameval.report.report import Report
from streameval.report.verdicts import compared_by, verdict
from streameval.words import counted


def comparison_report(
    method: IntervalMethod,
    headline: tuple[str, ...],
    requires_intervals: bool,
    more: Sequence[MetricOrName],
) -> Report:
    """Return the report on model B against model A.

    It has intervals if the counts allow them. If they do not, `requires_intervals` raises.
    """
    paired = method.whole
    assert isinstance(paired, PairedIntervals)
    a = paired.a
    b = paired.b
    queries = names.queries([*_usual_names(method, headline), *more], a)
    judged: dict[str, Any] = {}
    notes = [
        "These weighted counts do not record their effective sample size, so there are no "
        "intervals."
    ]
    if requires_intervals or not method.lacks_squares:
        judged = _judged(method, queries)
        notes = [interval_note(method, queries, judged["intervals"])]
        if method is paired and not a.counts.weighted:  # The test takes rows as independent.
            notes.insert(0, _mcnemar_note(paired))
    notes += [*nan_notes(a, "A"), *nan_notes(b, "B")]
    if "roc_auc" in queries:
        headline = (*headline, "roc_auc")
    return Report(
        "comparison",
        a.counts.rows,
        {name: float(paired.estimate(query)) for name, query in queries.items()},
        _by_label(paired),
        notes,
        headline=extended_headline(headline, more),
        models={"a": names.values(queries, a), "b": names.values(queries, b)},
        **judged,
    )


def uncertainty_of(
    method: IntervalMethod, headline: Sequence[str], more: Sequence[MetricOrName]
) -> dict[str, Any]:
    """Return the "intervals" and "verdicts" of a comparison in one group or window."""
    return _judged(
        method, parsable_queries([*_usual_names(method, headline), *more], method.inputs)
    )


def _usual_names(method: IntervalMethod, headline: Sequence[str]) -> list[str]:
    """Return the names of the metrics that a comparison shows without being asked."""
    inputs = method.inputs
    available = {
        query.name for query in names.listed(inputs) if inputs.counts.rows or not query.metric.needs
    }
    return compared_by(headline, available)


def _judged(method: IntervalMethod, queries: dict[str, Query]) -> dict[str, Any]:
    """Return the queries' "intervals", and the "verdicts" on those that are differences."""
    ends = method.for_report(queries)
    verdicts = {
        name: verdict(ends.get(name), query.model == "gain" or query.metric.higher_is_better)
        for name, query in queries.items()
        if method.whole.is_difference(query) and query.metric.ideal is None
    }
    return {"intervals": ends, "verdicts": verdicts}


def _by_label(paired: PairedIntervals) -> dict[str, list[Any]]:
    """Return the table of labels, by column."""
    a = paired.a
    b = paired.b
    columns = {"label": a.labels.values, "f1_a": PER_LABEL["f1"](a), "f1_b": PER_LABEL["f1"](b)}
    if paired.is_single_label:
        columns["fixed"], columns["broken"] = paired.changes()
    columns["support"] = a.outcomes.support
    ids = np.union1d(a.averaged_ids, b.averaged_ids)
    return {name: column[ids].tolist() for name, column in columns.items()}


def _mcnemar_note(paired: PairedIntervals) -> str:
    fixed, broken, pvalue = paired.mcnemar()
    noun = "sentence" if paired.a.task == "spans" else "row"
    direction = "more" if fixed > broken else "less"
    if pvalue >= ALPHA:
        conclusion = "not clearly different in accuracy"
    elif paired.is_single_label:
        conclusion = f"{direction} accurate"
    else:
        conclusion = f"entirely correct {direction} often"
    return (
        f"B fixes {counted(fixed, noun)} and breaks {broken:,}: it is {conclusion} "
        f"(McNemar p = {pvalue:.3g})."
    )
