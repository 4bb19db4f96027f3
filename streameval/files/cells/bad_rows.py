"""What to say of a bad row: where it is, why it is bad, and what to do about it."""

from __future__ import annotations

import re

from streameval.errors import (
    COUNT_AS_WRONG,
    COUNT_NAN_AS_WRONG,
    SOFT_TARGETS,
    MissingError,
    RowError,
    UnskippableError,
)
from streameval.files.cells.roles import PREDICTIONS, SCORES, Roles, argument_of
from streameval.files.rows import Rows, unprefixed_name

SKIP_REMEDY = 'on_bad_row="skip" leaves such rows out'
_CORRECT_REMEDY = (
    "such cells need correcting in the file, because skipping their rows could bias the result"
)
_ANSWER_REMEDY = f"{COUNT_AS_WRONG}, and extract= takes the label out of free text"
_FRACTION_REMEDY = "that leaves its rows out; if it is a class, declare them all with labels="

_NOUN_BY_ROLE = {
    "y_true": "label",
    **dict.fromkeys(SCORES, "score"),
    "cluster": "cluster",
    "sample_weight": "weight",
    "count": "count",
    "by": "key",
    "over": "level",
    "time": "time",
    "id": "id",
    "where": "where value",
}


def cause(argument: str, is_missing: bool) -> str:
    """Return the cause that skipped rows are counted under, such as "no label" or "bad score"."""
    noun = _NOUN_BY_ROLE.get(argument_of(argument), "prediction")
    return f"no {noun}" if is_missing else f"bad {noun}"


def columns_for(argument: str, roles: Roles) -> list[str]:
    """Return the columns that fed an argument. One such as `by[1]` has one of its role's."""
    if argument in roles:
        return roles[argument]
    role, _, place = argument.rpartition("[")
    return [roles[role][int(place.removesuffix("]"))]]


def message(error: RowError, rows: Rows, columns: list[str]) -> str:
    """Return the error's file, line and column, then its problem, and then any remedy."""
    place = rows.locate(int(error.rows[0]), columns[0])
    if len(columns) == 1:
        place += f", column {unprefixed_name(columns[0])!r}"
    remedy = _remedy(error)
    if remedy:
        return f"{place}: {error.problem} ({remedy})"
    return f"{place}: {error.problem}"


def _remedy(error: RowError) -> str:
    """Return what to do about a bad row, or "" if there is nothing to add to its problem.

    Skipping is offered only where a value is absent, and is not the model's. The rows that a model
    failed on, or that are all spelled one way, are no fair sample.
    """
    if _quotes_labels_that_differ_in_case(error):
        return "ignore_case=True treats labels that differ only in case as one"
    if isinstance(error, UnskippableError):
        return _ANSWER_REMEDY if argument_of(error.argument) in PREDICTIONS else ""
    if error.remedy == COUNT_AS_WRONG:
        return _ANSWER_REMEDY
    if error.remedy == COUNT_NAN_AS_WRONG:
        return 'correct it in the file, or count such rows as wrong with nan="miss"'
    if error.remedy == SOFT_TARGETS:
        return _FRACTION_REMEDY
    is_of_the_model = argument_of(error.argument) in (*PREDICTIONS, *SCORES)
    if isinstance(error, MissingError) and not is_of_the_model:
        return SKIP_REMEDY
    states_a_remedy = "; " in error.problem
    return "" if states_a_remedy else _CORRECT_REMEDY


def _quotes_labels_that_differ_in_case(error: RowError) -> bool:
    quoted = set(re.findall(r"'([^']*)'", error.problem))
    return len({label.casefold() for label in quoted}) < len(quoted)
