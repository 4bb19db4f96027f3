"""Refusing options that would have no effect, since whoever gave one expected something of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from streameval.errors import InputError, brief
from streameval.files.cells.roles import PREDICTIONS, SCORES
from streameval.inputs.clocks import Timed

if TYPE_CHECKING:
    from streameval.files.cells.reading import Reading
    from streameval.files.job import Job

OF_SCORES = ("threshold", "scores", "curves", "calibration", "ranking", "top_k", "max_bins")
"""The settings that act only on scores."""


def no_effect(option: str, reason: str) -> InputError:
    """Return the error for an option that changes nothing."""
    return InputError(f"{option}= would have no effect, as {reason}; leave it out")


def check_job(job: Job, compares_times: bool) -> None:
    """Check the reading options against the task. `compares_times` is about its conditions."""
    spec = job.template.spec
    has_durations = spec.windows is not None and isinstance(spec.windows.clock, Timed)
    if job.reading.ids and spec.task.name != "multilabel":
        raise no_effect("ids", "it is for the label sets of a multilabel task")
    if job.reading.ignore_case and spec.task.name == "spans":
        raise no_effect("ignore_case", "tags are read as they are written")
    if job.reading.time_format and not (compares_times or has_durations):
        raise no_effect("time_format", "no column is read as times")
    if job.pairs_by_row and (job.id or not (job.truth or job.against)):
        raise no_effect("pair_by_row", "no second file is paired by row")


def check_settings(given: Collection[str], roles: Collection[str]) -> None:
    """Check the names of the settings that were `given` against the arguments that get a column."""
    has_scores = any(role in SCORES for role in roles)
    has_predictions = any(role in PREDICTIONS for role in roles)
    for name in given:
        if name in OF_SCORES and not has_scores:
            raise InputError(
                f"{name}= would have no effect, as no scores are read; name their column with "
                "y_score=, or leave it out"
            )
        if name == "threshold" and has_predictions:
            raise InputError(
                "threshold= would have no effect, as the predicted labels are given; leave it "
                "out, or leave out y_pred= to predict from the scores"
            )
        if name == "unknown" and not has_predictions:
            raise no_effect(name, "the predictions come from scores")


def check_for_frames(reading: Reading) -> None:
    """Refuse the options for file formats, in a job that reads only data frames."""
    from streameval.files.formats.opening import codec

    is_given = {
        "encoding": codec(reading.encoding) != "utf-8",
        "sheet": reading.sheet is not None,
        "columns": bool(reading.columns),
        "records": bool(reading.records),
    }
    for option in is_given:
        if is_given[option]:
            raise no_effect(option, "it applies to files, not to a data frame")


def check_used(reading: Reading, used: Collection[str | Sequence[str]]) -> None:
    """Check the options for formats against what was `used` to open the files."""
    from streameval.files.formats.opening import TEXT, codec

    if codec(reading.encoding) != "utf-8" and TEXT not in used:
        raise no_effect("encoding", "no file is text")
    for names in reading.columns or ():
        if ("columns", *names) not in used:
            raise no_effect(
                "columns", f"no delimited file both lacks a header and fits {brief(names)}"
            )
    for field in reading.records or ():
        if ("records", field) not in used:
            raise no_effect("records", f"no file is one JSON object with a list at {brief(field)}")
