"""Working out a report from evidence, with the notes that a careful reader would add."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streameval.errors import brief
from streameval.inputs.values import Array
from streameval.metrics import intervals, names
from streameval.metrics.confusion import Confusion
from streameval.metrics.evidence import Evidence
from streameval.metrics.intervals import Sampler
from streameval.metrics.metric import Named
from streameval.metrics.paired import Paired
from streameval.metrics.scores import WIDE
from streameval.metrics.table import PER_LABEL
from streameval.report.layout import amount, counted
from streameval.report.report import Report

_INTERVALS = "Intervals are 95%, and take rows as independent."


def report_of(
    evidence: Evidence, headline: tuple[str, ...], with_intervals: bool, more: Sequence[Named]
) -> Report:
    ids = evidence.averaged_ids
    table: dict[str, list[Any]] = {"label": evidence.labels.values[ids].tolist()}
    table |= {name: query(evidence)[ids].tolist() for name, query in PER_LABEL.items()}
    table["support"] = evidence.outcomes.support[ids].tolist()
    asked = names.queries([*(query.name for query in names.listed(evidence)), *more], evidence)
    metrics, headline = names.values(asked, evidence), _extended(headline, more)
    notes = [*_notes(evidence), *_curve_notes(evidence)]
    ends = intervals.for_report(evidence, per_label=True, more=more) if with_intervals else None
    if ends is not None:
        notes.append(
            _INTERVALS
            + " Values with none cannot have one from counts." * (not set(metrics) <= set(ends))
        )
    return Report(
        evidence.task,
        evidence.counts.rows,
        metrics,
        table,
        notes,
        headline=_extended(headline, more),
        intervals=ends,
    )


def comparison_report(
    paired: Paired, headline: tuple[str, ...], with_intervals: bool, more: Sequence[Named]
) -> Report:
    a, b = paired.a, paired.b
    ids = np.union1d(a.averaged_ids, b.averaged_ids)
    f1_a, f1_b = (PER_LABEL["f1"](each) for each in (a, b))
    columns = (a.labels.values, f1_a, f1_b, *paired.changes(), a.outcomes.support)
    header = ("label", "f1_a", "f1_b", "fixed", "broken", "support")
    table = {name: column[ids].tolist() for name, column in zip(header, columns, strict=True)}
    queries = names.queries([*compared_by(headline), *["unanswered"] * a.expects_misses, *more], a)
    ends, notes = None, ["Rows are weighted, so there are no intervals and no test."]
    if with_intervals:
        ends = {
            name: paired.difference(query, Sampler(0.95, 0))[1:] for name, query in queries.items()
        }
        fixed, broken, pvalue = paired.mcnemar()
        verdict = "more accurate" if fixed > broken else "less accurate"
        notes = [
            f"B fixes {counted(fixed, 'row')} and breaks {broken:,}: it is "
            f"{verdict if pvalue < 0.05 else 'not clearly different in accuracy'} (McNemar p = "
            f"{pvalue:.3g}).",
            _INTERVALS,
        ]
    return Report(
        "comparison",
        a.counts.rows,
        {name: paired.estimate(query) for name, query in queries.items()},
        table,
        notes,
        headline=_extended(headline, more),
        intervals=ends,
        models={"a": names.values(queries, a), "b": names.values(queries, b)},
    )


def _extended(headline: tuple[str, ...], more: Sequence[Named]) -> tuple[str, ...]:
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


def compared_by(headline: Sequence[str]) -> list[str]:
    """The metrics on which two models are shown."""
    return list(dict.fromkeys(["accuracy", *headline, "mcc"]))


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
        yield f"ROC AUC is undefined for labels that are always or never true: {_some(one_sided)}."


def _some(labels: Array, most: int = 5) -> str:
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(brief, labels[:most])) + more
