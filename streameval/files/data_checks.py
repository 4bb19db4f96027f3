"""Data checks that warn about counts which are right, but deserve a second look.

What shows that the files were misread is refused instead: see `label_checks`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from streameval.accumulators.base import Accumulator, counted_labels, snapshot_of
from streameval.analysis.slices import share_in_outer_bin
from streameval.errors import COUNT_AS_WRONG, InputError, brief
from streameval.files import label_checks
from streameval.files.cells import markers
from streameval.files.cells.each_model import each_model
from streameval.report import findings
from streameval.state.labelling import Labelling
from streameval.state.provenance import causes_in_words
from streameval.words import counted

if TYPE_CHECKING:  # These need pyarrow, which `import streameval` does not.
    from streameval.files.cells.feeder import ReadResult
    from streameval.files.job import Job

_MOST_UNANSWERED = 0.9
"""If a larger share of the predictions are no label, they were probably misread."""
_QUANTILES = 10
"""A slice search that chooses its own ranges cuts the first rows at their deciles."""
_OUTER_BIN_MARGIN = 0.25
"""How much more of the rows an outer range may hold than the first rows suggest."""
_CHANCE_AUC = 0.5
_STANDARD_ERRORS = 3
_LARGE_AUC_GAP = 0.35
"""A ROC AUC this far under chance is warned about, however few the rows."""


def count_warnings(acc: Accumulator, skipped: Mapping[str, int]) -> Iterator[str]:
    """Yield warnings about an accumulator's counts. `skipped` has its bad rows by cause."""
    task = acc.spec.task
    if skipped:
        yield _skipped_rows_warning(skipped, task.name)
    for column in getattr(acc, "dropped", ()):
        yield (
            f"{brief(column)} has too many levels (distinct values) to be searched; raise "
            "max_levels=, or cut a numeric column into ranges with bins="
        )
    labels = counted_labels(acc)
    if labels.is_text and not labels.fixed and len(task.declared) < 2:
        yield from _spelling_warnings(labels.tolist())
    if "unknown" in task.settings and acc.rows:
        yield from _unanswered_warnings(acc)
    if any(sides.have_none_in_common for sides in label_checks.sides_of(acc)):
        yield "the true and predicted labels have none in common; are they spelled alike?"
    if task.name == "binary" and not acc.spec.is_comparison:
        with suppress(InputError):  # It may have no curves.
            prefixes = [f"model {brief(name)}: " for name in acc.spec.model_names] or [""]
            for prefix, model in zip(prefixes, each_model(acc), strict=True):
                yield from (prefix + warning for warning in _reversed_score_warnings(model))


def job_warnings(job: Job, outcome: ReadResult) -> Iterator[str]:
    """Yield the warnings that depend on how the files were read, which a state does not record."""
    acc = outcome.acc
    has_predictions = outcome.labelling and outcome.labelling.total("predictions")
    if job.reading.where and not (acc.rows or outcome.skipped or has_predictions):
        yield f"no row meets {' and '.join(map(brief, job.reading.where))}"
    edges = acc.spec.slices.bins if acc.spec.slices else {}
    for column in job.uncut:
        if column not in edges:
            continue
        share = share_in_outer_bin(snapshot_of(acc), column)
        # Each edge had a tenth of the first rows to itself.
        if share > 1 + _OUTER_BIN_MARGIN - len(edges[column]) / _QUANTILES:
            yield (
                f"{share:.0%} of the rows are in the lowest or highest range of {brief(column)}, "
                "whose edges came from the first rows; if the rows are sorted, choose the edges "
                "with bins="
            )


def labelling_warnings(labelling: Labelling | None, is_estimate: bool = False) -> Iterator[str]:
    """Yield a warning if some predictions have no label, for callers that show no report."""
    if not labelling:
        return
    counts = labelling.overall()
    if counts["labelled"] < counts["predictions"]:
        yield findings.of_labels(counts, is_estimate)


def _skipped_rows_warning(skipped: Mapping[str, int], task_name: str) -> str:
    causes = causes_in_words(skipped)
    message = f"skipped {counted(sum(skipped.values()), 'bad row')} ({causes})"
    if task_name in ("binary", "multiclass") and "prediction" in causes:
        message += f"; that may make the model look better than it is: {COUNT_AS_WRONG}"
    return message


def _spelling_warnings(labels: list[str]) -> Iterator[str]:
    """Warn about labels that one reading would refuse, but that merged states can hold."""
    twins = label_checks.case_twins(labels)
    if twins:
        shown = ", ".join(map(brief, twins[: label_checks.MOST_SHOWN]))
        yield f"some labels differ only in case, and are counted apart: {shown}"
    missing = markers.among_numbers(labels)
    if missing:
        yield (
            f"{brief(missing[0])} is counted as a label, although the other labels are numbers; "
            "check whether it stands for a missing value"
        )


def _unanswered_warnings(acc: Accumulator) -> Iterator[str]:
    """Warn if nearly all of a model's predictions are no label."""
    models = each_model(acc)
    share = max(model.compute("unanswered")["unanswered"] for model in models)
    if share > _MOST_UNANSWERED:
        yield (
            f"{share:.0%} of the predictions match no label; check that the column is the right "
            "one, and whether it needs ignore_case=True or extract=; to see such a prediction, "
            'pass unknown="error"'
        )


def _reversed_score_warnings(acc: Accumulator) -> Iterator[str]:
    """Warn if a binary model's scores are clearly worse than chance."""
    (model,) = each_model(acc)
    _, highest_auc = model.bounds("roc_auc")
    if highest_auc < _CHANCE_AUC:
        class_shares = model.confusion_matrix(normalize="all").sum(axis=1)
        # This is the standard error of the Mann-Whitney statistic for random scores.
        standard_error = 1 / np.sqrt(12 * model.rows * class_shares.prod())
        if _CHANCE_AUC - highest_auc > min(_STANDARD_ERRORS * standard_error, _LARGE_AUC_GAP):
            if acc.spec.task.settings.get("lower_is_positive"):
                remedy = "if higher scores mean positive, leave out lower_is_positive=True"
            else:
                remedy = "if lower scores mean positive, set lower_is_positive=True"
            yield (
                f"ROC AUC is {highest_auc:.3g}, below the 0.5 of random guessing: the scores may "
                f"be those of the other class; check positive=, or {remedy}"
            )
