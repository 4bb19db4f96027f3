"""Refusing options that would have no effect, since whoever gave one expected something of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from streameval.errors import InputError, brief
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.roles import PREDICTIONS, SCORES, among
from streameval.state.spec import Spec

SCORE_SETTINGS = (
    "threshold",
    "scores",
    "curves",
    "calibration",
    "ranking",
    "risk_coverage",
    "pairwise",
    "hinge",
    "top_k",
    "max_bins",
    "nan",
    "lower_is_positive",
)
"""The settings that act only on scores."""


def no_effect(option: str, reason: str) -> InputError:
    """Return the error for an option that changes nothing."""
    return InputError(f"{option}= would have no effect, as {reason}; leave it out")


def check_reading(reading: ReadOptions, spec: Spec, reads_times: bool) -> None:
    """Refuse the reading options that do not apply to a task.

    `reads_times` is whether any column is read as times, for windows or for a condition.
    """
    if reading.ids and spec.task.name != "multilabel":
        raise no_effect("ids", "it is for the label sets of a multilabel task")
    if reading.ignore_case and spec.task.name == "spans":
        raise no_effect("ignore_case", "tags are read as they are written")
    if reading.time_format and not reads_times:
        raise no_effect("time_format", "no column is read as times")


def check_settings(given: Collection[str], roles: Collection[str]) -> None:
    """Refuse any setting that was `given` if none of the `roles`, which get columns, uses it."""
    has_scores = bool(among(roles, SCORES))
    has_predictions = bool(among(roles, PREDICTIONS))
    for name in given:
        if name in SCORE_SETTINGS and not has_scores:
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


def check_for_frames(reading: ReadOptions) -> None:
    """Refuse the options for file formats, in a job that reads only data frames."""
    from streameval.files.formats.opening import codec

    is_given = {
        "encoding": codec(reading.encoding) != "utf-8",
        "sheet": reading.sheet is not None,
        "columns": bool(reading.columns),
        "records": bool(reading.records),
    }
    for option, given in is_given.items():
        if given:
            raise no_effect(option, "it applies to files, not to a data frame")


def check_used(reading: ReadOptions, used: Collection[str | Sequence[str]]) -> None:
    """Refuse the options for file formats that were not `used` to open any file."""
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
