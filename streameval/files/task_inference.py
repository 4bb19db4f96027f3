"""Deciding between a binary and a multiclass task, where nobody has said which it is."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from streameval.errors import InputError
from streameval.files import survey
from streameval.files.cells.reading import ReadOptions
from streameval.files.locations.stores import File

_MULTICLASS_SETTINGS = ("labels", "top_k", "ranking", "risk_coverage", "pairwise", "hinge")
_BINARY_SETTINGS = ("threshold", "positive", "negative", "lower_is_positive")


def infer_task(
    list_files: Callable[[], Sequence[File]],
    reading: ReadOptions,
    score_columns: Sequence[str] | None,
    prediction_columns: Sequence[str] | None,
    settings: Mapping[str, Any],
) -> str:
    """Return "binary" if the files have one score a row, "multilabel" for grades, or "multiclass".

    The columns are those that were named for one model, and `settings` are the task's options that
    were given. `list_files` is called only if those leave the question open. Its streams must be
    `survey.buffered`, as their first rows are looked at.
    """
    if settings.get("graded"):
        return "multilabel"
    if not _may_be_binary(score_columns, prediction_columns, settings):
        return "multiclass"
    try:
        files = list_files()
    except InputError:
        return "multiclass"  # Whoever reads the files meets the same error.
    score_column = score_columns[0] if score_columns else None
    return "binary" if survey.has_one_score_a_row(files, reading, score_column) else "multiclass"


def _may_be_binary(
    score_columns: Sequence[str] | None,
    prediction_columns: Sequence[str] | None,
    settings: Mapping[str, Any],
) -> bool:
    if any(map(settings.get, _MULTICLASS_SETTINGS)) or settings.get("scores") == "confidence":
        return False
    # Beside predicted labels, one score a row may be the confidence in them.
    if prediction_columns and not any(map(settings.get, _BINARY_SETTINGS)):
        return False
    if not score_columns:
        return not prediction_columns
    return len(score_columns) == 1 and "," not in score_columns[0]
