"""The report on two models."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from streameval.metrics import names
from streameval.metrics.doubt import Doubt
from streameval.metrics.metric import Named
from streameval.metrics.paired import Paired
from streameval.metrics.queries import Query
from streameval.metrics.table import PER_LABEL
from streameval.report.build import FOR_THE_REST, extended, known_of
from streameval.report.report import Report
from streameval.report.verdicts import verdict
from streameval.report.words import counted

_OF_SCORES = "roc_auc", "roc_auc_macro", "average_precision", "average_precision_macro", "log_loss"


def compared_by(headline: Sequence[str], listed: Container[str]) -> list[str]:
    """The metrics on which two models are shown, out of those that they have."""
    every = "accuracy", *headline, "subset_accuracy", "mcc", "unanswered", *_OF_SCORES
    return [name for name in dict.fromkeys(every) if name in listed]


def comparison_report(
    doubt: Doubt, headline: tuple[str, ...], insists: bool, more: Sequence[Named]
) -> Report:
    paired = doubt.whole
    assert isinstance(paired, Paired)
    a, b = paired.a, paired.b
    queries = names.queries([*_usual(doubt, headline), *more], a)
    judged: dict[str, Any] = {}
    notes = ["These weighted counts do not say how many rows they have, so there are no intervals."]
    if insists or not doubt.lacks_squares:
        judged = _judged(doubt, queries)
        notes = [doubt.note + FOR_THE_REST * (len(judged["intervals"]) < len(queries))]
        if doubt is paired and not a.counts.weighted:  # The test takes rows as independent.
            notes.insert(0, _mcnemar_note(paired))
    return Report(
        "comparison",
        a.counts.rows,
        {name: float(paired.estimate(query)) for name, query in queries.items()},
        _by_label(paired),
        notes,
        headline=extended(headline, [*(["roc_auc"] if "roc_auc" in queries else []), *more]),
        models={"a": names.values(queries, a), "b": names.values(queries, b)},
        **judged,
    )


def uncertainty_of(doubt: Doubt, headline: Sequence[str], more: Sequence[Named]) -> dict[str, Any]:
    return _judged(doubt, known_of([*_usual(doubt, headline), *more], doubt.evidence))


def _usual(doubt: Doubt, headline: Sequence[str]) -> list[str]:
    listed = names.listed(evidence := doubt.evidence)
    return compared_by(
        headline, {q.name for q in listed if evidence.counts.rows or not q.metric.needs}
    )


def _judged(doubt: Doubt, queries: dict[str, Query]) -> dict[str, Any]:
    ends = doubt.for_report(queries)
    verdicts = {
        name: verdict(ends.get(name), query.model == "gain" or query.metric.higher_is_better)
        for name, query in queries.items()
        if doubt.whole.is_difference(query)
    }
    return {"intervals": ends, "verdicts": verdicts}


def _by_label(paired: Paired) -> dict[str, list[Any]]:
    a, b = paired.a, paired.b
    columns = {"label": a.labels.values, "f1_a": PER_LABEL["f1"](a), "f1_b": PER_LABEL["f1"](b)}
    if paired.is_single_label:
        columns["fixed"], columns["broken"] = paired.changes()
    columns["support"] = a.outcomes.support
    ids = np.union1d(a.averaged_ids, b.averaged_ids)
    return {name: column[ids].tolist() for name, column in columns.items()}


def _mcnemar_note(paired: Paired) -> str:
    fixed, broken, pvalue = paired.mcnemar()
    noun = "sentence" if paired.a.task == "spans" else "row"
    found = "more accurate" if fixed > broken else "less accurate"
    if not paired.is_single_label:
        found = f"wholly right {'more' if fixed > broken else 'less'} often"
    return (
        f"B fixes {counted(fixed, noun)} and breaks {broken:,}: it is "
        f"{found if pvalue < 0.05 else 'not clearly different in accuracy'} "
        f"(McNemar p = {pvalue:.3g})."
    )
