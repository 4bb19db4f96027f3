"""Deciding which of a file's columns feed which argument of `update`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from streameval.errors import InputError, brief

Roles: TypeAlias = dict[str, list[str]]
"""Column names by argument. An empty list asks for the usual name."""

PREDICTIONS, SCORES = ("y_pred", "pred_a", "pred_b"), ("y_score", "score_a", "score_b")
MATRIX_ROLES = ("y_true", *PREDICTIONS, *SCORES)
USUAL = {"y_true": ("y_true", "label"), "y_pred": ("y_pred", "pred", "prediction")}


def resolve(
    wanted: Mapping[str, Sequence[str]], columns: Sequence[str], keys: Sequence[str] = ()
) -> Roles:
    """The file's own spelling of each wanted column. `keys` are only listed in an error."""
    roles = {}
    for role, names in wanted.items():
        choices = [[n] for name in names for n in split(name, columns)] or [list(USUAL[role])]
        roles[role] = [_only(role, each, columns, keys) for each in choices]
        if len(set(roles[role])) < len(roles[role]) and role != "where":
            raise InputError(f"{role}= names a column twice")
    return roles


def fits(wanted: Mapping[str, Sequence[str]], columns: Sequence[str]) -> bool:
    """Whether a record looks like a header with these columns, even if it repeats one."""
    return all(
        all(like(n, columns) for name in names for n in split(name, columns))
        if names
        else any(like(name, columns) for name in USUAL[role])
        for role, names in wanted.items()
    )


def split(name: str, columns: Sequence[str]) -> list[str]:
    """ "a,b" is two columns, unless one is called that."""
    return name.split(",") if "," in name and not like(name, columns) else [name]


def like(name: str, columns: Sequence[str]) -> list[str]:
    exact = [column for column in columns if column == name]
    return exact or [c for c in columns if c.strip().casefold() == name.strip().casefold()]


def _only(role: str, names: Sequence[str], columns: Sequence[str], keys: Sequence[str]) -> str:
    found = [column for name in names for column in like(name, columns)]
    if len(found) == 1:
        return found[0]
    problem = (
        f"more than one column fits {role}="
        if found
        else f"no column is named {' or '.join(map(brief, names))}"
    )
    every = [*columns, *keys]
    shown = ", ".join(map(brief, every[:30])) + ", ..." * (len(every) > 30)
    raise InputError(f"{problem}; the columns are {shown or 'none'}; choose with {role}=")
