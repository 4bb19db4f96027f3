"""Deciding which of a file's columns feed which argument of `update`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from streameval.errors import InputError, brief

Roles: TypeAlias = dict[str, list[str]]
"""Column names by argument. An empty list asks for the usual name."""

PREDICTIONS = ("y_pred", "pred_a", "pred_b")
SCORES = ("y_score", "score_a", "score_b")
LABEL_ROLES = ("y_true", *PREDICTIONS)
MATRIX_ROLES = (*LABEL_ROLES, *SCORES)
"""The arguments that may have a column for each label."""
DEFAULT_COLUMNS = {"y_true": ("y_true", "label"), "y_pred": ("y_pred", "pred", "prediction")}
"""The names to look for where the user has chosen no column."""
DEFAULT_SCORE_COLUMNS = ("y_score", "score")
"""The names to look for as a binary task's scores, in a file that has no predictions."""
MAY_BE_PREDICTIONS = re.compile(r".*pred.*|\s*y_?hat\s*", re.IGNORECASE)
IDS = ("id", "uid", "uuid", "guid", "qid")
ROW_NAMES = re.compile(r"\s*|Unnamed: 0|__index_level_[0-9]__")
"""What R and pandas call the column of a frame's index."""

_MOST_NAMES_SHOWN = 30


def argument_of(role: str) -> str:
    """Return the argument that a role feeds. That of `y_pred[forest]` is `y_pred`."""
    return role.partition("[")[0]


def among(roles: Iterable[str], arguments: Sequence[str]) -> list[str]:
    """Return the roles that feed any of these arguments, in the order of the arguments."""
    found = [role for role in roles if argument_of(role) in arguments]
    return sorted(found, key=lambda role: arguments.index(argument_of(role)))


def usual_columns(role: str) -> Sequence[str]:
    """Return the names to look for where the user has chosen no column for a role."""
    return DEFAULT_COLUMNS["y_pred" if argument_of(role) in PREDICTIONS else role]


class NoSuchColumnError(InputError):
    """A wanted column is not in a file. `problem` says so, and `role` is what it was for."""

    def __init__(self, problem: str, role: str) -> None:
        super().__init__(problem, role)
        self.problem = problem
        self.role = role

    def __str__(self) -> str:
        return f"{self.problem}; choose with {argument_of(self.role)}="


class Columns:
    """The names of a file's columns, to look up in any case.

    They are indexed, since a model can have a column for each of thousands of classes, and every
    row that might be the header is searched for all of them.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._spellings: dict[str, list[str]] = {}
        for name in self.names:
            self._spellings.setdefault(name.strip().casefold(), []).append(name)

    def like(self, name: str) -> list[str]:
        """Return the columns of exactly this name, or else those that differ in case or spaces."""
        close = self._spellings.get(name.strip().casefold(), [])
        return [column for column in close if column == name] or close

    def split(self, name: str) -> list[str]:
        """Return the names in "a,b", which is two columns unless one is called that."""
        return name.split(",") if "," in name and not self.like(name) else [name]

    def fit(self, wanted: Mapping[str, Sequence[str]]) -> bool:
        """Return whether every wanted column is among these, even if it is there twice."""
        for role, given in wanted.items():
            if given:
                is_there = all(self.like(name) for joined in given for name in self.split(joined))
            else:
                is_there = any(map(self.like, DEFAULT_COLUMNS[role]))
            if not is_there:
                return False
        return True


def resolve(wanted: Mapping[str, Sequence[str]], known: Columns, keys: Sequence[str] = ()) -> Roles:
    """Return the file's spelling of each wanted column. `keys` are only listed in an error."""
    roles = {}
    for role, given in wanted.items():
        if given:
            names = [name for joined in given for name in known.split(joined)]
            roles[role] = [_one_column(argument_of(role), [name], known, keys) for name in names]
        else:
            roles[role] = [_one_column(role, DEFAULT_COLUMNS[role], known, keys)]
        if len(set(roles[role])) < len(roles[role]) and role != "where":
            raise InputError(f"{argument_of(role)}= names a column twice")
    return roles


def like(name: str, columns: Sequence[str]) -> list[str]:
    """Return the columns of exactly this name, or else those that differ in case or spaces."""
    return Columns(columns).like(name)


def _one_column(role: str, names: Sequence[str], columns: Columns, keys: Sequence[str]) -> str:
    """Return the one column that has any of the names. Raise if there are none or several."""
    matches = [column for name in names for column in columns.like(name)]
    if len(matches) == 1:
        return matches[0]
    available = [*columns.names, *keys]
    shown = ", ".join(map(brief, available[:_MOST_NAMES_SHOWN])) or "none"
    if len(available) > _MOST_NAMES_SHOWN:
        shown += ", ..."
    if matches:
        raise InputError(
            f"more than one column fits {role}=; the columns are {shown}; choose with {role}="
        )
    sought = " or ".join(map(brief, names))
    raise NoSuchColumnError(f"no column is named {sought}; the columns are {shown}", role)
