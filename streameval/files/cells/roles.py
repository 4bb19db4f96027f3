"""Deciding which of a file's columns feed which argument of `update`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from streameval.errors import InputError, brief

Roles: TypeAlias = dict[str, list[str]]
"""Column names by argument. An empty list asks for the usual name."""

PREDICTIONS, SCORES = ("y_pred", "pred_a", "pred_b"), ("y_score", "score_a", "score_b")
MATRIX_ROLES = ("y_true", *PREDICTIONS, *SCORES)
USUAL = {"y_true": ("y_true", "label"), "y_pred": ("y_pred", "pred", "prediction")}
USUAL_SCORES = ("y_score", "score")
"""Those of a binary task, in a file that has no predictions."""
MAY_BE_PREDICTIONS = re.compile(r".*pred.*|\s*y_?hat\s*", re.IGNORECASE)
IDS = ("id", "uid", "uuid", "guid", "qid")
ROW_NAMES = re.compile(r"\s*|Unnamed: 0|__index_level_[0-9]__")
"""What R and pandas call the column of a frame's index."""


class NoSuchColumnError(InputError):
    """A wanted column is not in a file. `problem` says so, and `role` is what it was for."""

    def __init__(self, problem: str, role: str) -> None:
        super().__init__(problem, role)
        self.problem = problem
        self.role = role

    def __str__(self) -> str:
        return f"{self.problem}; choose with {self.role}="


class Columns:
    """Names to look up. They are indexed, since a model can have a column for each of thousands
    of classes, and every row that might be the header is searched for all of them."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._spellings: dict[str, list[str]] = {}
        for name in self.names:
            self._spellings.setdefault(name.strip().casefold(), []).append(name)

    def like(self, name: str) -> list[str]:
        """Those spelled exactly so, or else those that differ in case or outer spaces."""
        close = self._spellings.get(name.strip().casefold(), [])
        return [each for each in close if each == name] or close

    def split(self, name: str) -> list[str]:
        """ "a,b" is two columns, unless one is called that."""
        return name.split(",") if "," in name and not self.like(name) else [name]

    def fit(self, wanted: Mapping[str, Sequence[str]]) -> bool:
        """Whether they look like a header with these columns, even if they repeat one."""
        return all(
            all(self.like(n) for name in names for n in self.split(name))
            if names
            else any(map(self.like, USUAL[role]))
            for role, names in wanted.items()
        )


def resolve(wanted: Mapping[str, Sequence[str]], known: Columns, keys: Sequence[str] = ()) -> Roles:
    """The file's own spelling of each wanted column. `keys` are only listed in an error."""
    roles = {}
    for role, names in wanted.items():
        choices = [[n] for name in names for n in known.split(name)] or [list(USUAL[role])]
        roles[role] = [_only(role, each, known, keys) for each in choices]
        if len(set(roles[role])) < len(roles[role]) and role != "where":
            raise InputError(f"{role}= names a column twice")
    return roles


def like(name: str, columns: Sequence[str]) -> list[str]:
    return Columns(columns).like(name)


def _only(role: str, names: Sequence[str], columns: Columns, keys: Sequence[str]) -> str:
    found = [column for name in names for column in columns.like(name)]
    if len(found) == 1:
        return found[0]
    problem = (
        f"more than one column fits {role}="
        if found
        else f"no column is named {' or '.join(map(brief, names))}"
    )
    every = [*columns.names, *keys]
    shown = ", ".join(map(brief, every[:30])) + ", ..." * (len(every) > 30)
    problem += f"; the columns are {shown or 'none'}"
    if found:
        raise InputError(f"{problem}; choose with {role}=")
    raise NoSuchColumnError(problem, role)
