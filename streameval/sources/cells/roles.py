"""Deciding which of a file's columns feed which argument of `update`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from streameval.errors import InputError, brief
from streameval.inputs.vocabulary import Label, Vocabulary
from streameval.sources.cells.spelling import labels_spelled
from streameval.sources.joins.truth import TRUTH

Roles: TypeAlias = dict[str, list[str]]
"""Column names by argument. An empty list asks for the usual name."""

MATRIX_ROLES = ("y_true", "y_pred", "y_score")
USUAL = {"y_true": ("y_true", "label"), "y_pred": ("y_pred", "pred", "prediction")}


def resolve(wanted: Mapping[str, Sequence[str]], columns: Sequence[str], where: str) -> Roles:
    """The file's own spelling of each wanted column."""
    roles = {}
    for role, names in wanted.items():
        # "a,b" is two columns, unless one is called that.
        names = [n for name in names for n in ([name] if _like(name, columns) else name.split(","))]
        roles[role] = [_only(role, [name], columns, where) for name in names] or [
            _only(role, USUAL[role], columns, where)
        ]
        if len(set(roles[role])) < len(roles[role]):
            raise InputError(f"{role}= names a column twice")
    return roles


def fits(wanted: Mapping[str, Sequence[str]], columns: Sequence[str]) -> bool:
    """Whether a record looks like a header with these columns, even if it repeats one."""
    return all(
        all(
            _like(name, columns) or all(_like(n, columns) for n in name.split(","))
            for name in names
        )
        if names
        else any(_like(name, columns) for name in USUAL[role])
        for role, names in wanted.items()
    )


def labels_of(columns: Sequence[str]) -> list[Label]:
    """The labels that a column each stands for: `p_a`, `a_prob` and `p0` lose what all share."""
    names = [name.removeprefix(TRUTH).strip() for name in columns]
    short = [name[::-1] for name in _unprefixed([name[::-1] for name in _unprefixed(names)])]
    if len(stems := {name.rstrip("0123456789") for name in short}) == 1:
        short = [name.removeprefix(*stems) for name in short]
    return labels_spelled(short if all(short) else names)


def in_label_order(roles: Roles, declared: Vocabulary) -> Roles:
    """Columns that are named after the labels follow their order. Others keep their own."""
    return {
        role: _ordered(names, declared.tolist() or range(len(names)))
        if names[1:] and role in MATRIX_ROLES
        else names
        for role, names in roles.items()
    }


def _ordered(columns: list[str], labels: Sequence[Label]) -> list[str]:
    for names in (
        labels_spelled([name.removeprefix(TRUTH) for name in columns]),
        labels_of(columns),
    ):
        for spelled in (str, lambda name: str(name).casefold()):
            places = dict(zip(map(spelled, names), columns, strict=True))
            if len(places) == len(columns) == len(labels) and set(places) == set(
                map(spelled, labels)
            ):
                return [places[spelled(label)] for label in labels]
    return columns


def _unprefixed(names: list[str]) -> list[str]:
    starts = [names[0][: mark.end()] for mark in re.finditer("[_.: ]", names[0])]
    prefix = max((each for each in starts if all(n.startswith(each) for n in names)), default="")
    return [name.removeprefix(prefix) for name in names]


def _like(name: str, columns: Sequence[str]) -> list[str]:
    exact = [column for column in columns if column == name]
    return exact or [c for c in columns if c.strip().casefold() == name.strip().casefold()]


def _only(role: str, names: Sequence[str], columns: Sequence[str], where: str) -> str:
    found = [column for name in names for column in _like(name, columns)]
    if len(found) == 1:
        return found[0]
    problem = (
        f"more than one column fits {role}="
        if found
        else f"no column is named {' or '.join(map(brief, names))}"
    )
    shown = ", ".join(map(brief, columns[:30])) + ", ..." * (len(columns) > 30)
    raise InputError(f"{where}: {problem}; the columns are {shown or 'none'}; choose with {role}=")
