"""Warnings about counts that are right, and deserve a second look.

What shows that the files were misread is refused instead: see `label_checks`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.accumulators.base import Accumulator, accumulator_of, counted_labels, snapshot_of
from streameval.accumulators.binary import Binary
from streameval.analysis.slices import share_in_outer_bin
from streameval.errors import COUNT_AS_WRONG, InputError, brief
from streameval.files import label_checks
from streameval.files.cells import markers
from streameval.report import findings
from streameval.state.labelling import Labelling

if TYPE_CHECKING:
    from streameval.files.cells.feeder import Outcome
    from streameval.files.job import Job


def cautions(acc: Accumulator, skipped: Mapping[str, int]) -> Iterator[str]:
    task = acc.spec.task
    labels = counted_labels(acc)
    if skipped:
        causes = ", ".join(f"{cause}: {rows:,}" for cause, rows in sorted(skipped.items()))
        flatters = task.name in ("binary", "multiclass") and "prediction" in causes
        remedy = f"; that may flatter the model: {COUNT_AS_WRONG}" * flatters
        yield f"skipped {sum(skipped.values()):,} bad rows ({causes}){remedy}"
    for name in getattr(acc, "dropped", ()):
        yield f"{brief(name)} has too many levels to be searched; see max_levels= and bins="
    if labels.is_text and not labels.fixed and len(task.declared) < 2:
        yield from _of_spellings(labels.tolist())
    if "unknown" in task.settings and acc.rows:
        plain: Any = accumulator_of(snapshot_of(acc).plain())
        models = [plain.a, plain.b] if acc.spec.is_comparison else [plain]
        if (share := max(each.compute("unanswered")["unanswered"] for each in models)) > 0.9:
            yield (
                f"{share:.0%} of the predictions are no label; check the column, ignore_case=True "
                'and extract=, or see one with unknown="error"'
            )
    if any(sides.have_none_in_common for sides in label_checks.sides_of(acc)):
        yield "the true and predicted labels have none in common; are they spelled alike?"
    if task.name == "binary" and not acc.spec.is_comparison:
        with suppress(InputError):  # It has no curves.
            yield from _of_direction(acc)


def cautions_of_job(job: Job, outcome: Outcome) -> Iterator[str]:
    """Those that only whoever read the files can give."""
    acc = outcome.acc
    bins = acc.spec.slices.bins if acc.spec.slices else {}
    has_predictions = outcome.labelling and outcome.labelling.total("predictions")
    if job.reading.where and not (acc.rows or outcome.skipped or has_predictions):
        yield f"no row meets {' and '.join(map(brief, job.reading.where))}"
    for name in (each for each in job.uncut if each in bins):
        # Each edge had a tenth of the first rows to itself.
        if (share := share_in_outer_bin(snapshot_of(acc), name)) > 1.25 - len(bins[name]) / 10:
            yield (
                f"{share:.0%} of the rows are in one end range of {brief(name)}, whose edges came "
                "from the first rows; if the rows are sorted, choose them with bins="
            )


def of_labelling(labelling: Labelling | None) -> Iterator[str]:
    """For Python, which gets no report."""
    if labelling and (counts := labelling.overall())["labelled"] < counts["predictions"]:
        yield findings.of_labels(counts)


def _of_spellings(labels: list[str]) -> Iterator[str]:
    """Yield what a reading would refuse, and states that were saved apart can add up to."""
    if twins := label_checks.case_twins(labels):
        shown = ", ".join(map(brief, twins[:5]))
        yield f"some labels differ only in case, and are counted apart: {shown}"
    if missing := markers.among_numbers(labels):
        yield f"{brief(missing[0])} is counted as a label among numbers"


def _of_direction(acc: Accumulator) -> Iterator[str]:
    overall = accumulator_of(snapshot_of(acc).plain())
    assert isinstance(overall, Binary)
    if (area := overall.bounds("roc_auc")[1]) < 0.5:
        # Chance alone has this spread. With very few rows, only a large gap can be seen at all.
        share = overall.confusion_matrix(normalize="all").sum(axis=1)
        spread = 1 / np.sqrt(12 * overall.rows * share.prod())
        if 0.5 - area > min(3 * spread, 0.35):
            yield (
                f"ROC AUC is {area:.3g}, under the 0.5 of chance: the score may be the other "
                "label's; see positive="
            )
