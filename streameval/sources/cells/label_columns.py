"""Where each label has a column of scores or indicators: which label each column stands for."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.errors import brief
from streameval.inputs.vocabulary import Label, Vocabulary
from streameval.sources.cells import spelling
from streameval.sources.cells.roles import MATRIX_ROLES, Roles
from streameval.sources.rows import Cells, as_pylist, own_name

_FIRST_ROWS, _MOST_SEARCHED = 1000, 200


def with_columns_as_labels(template: Accumulator, roles: Roles, named: Cells) -> Accumulator:
    """An empty accumulator. If its labels were undeclared, the columns' names declare them.

    `named` are the first cells that name labels, which show how much of a column's name does.
    """
    columns = next((roles[role] for role in MATRIX_ROLES if len(roles.get(role, ())) > 1), None)
    if not columns or Handle(template).settings.get("labels", ()) is not None:
        return template.empty_like()
    cells = as_pylist(named[:_FIRST_ROWS])
    met = {_folded(label) for cell in cells for label in [cell, *(spelling.items(cell) or ())]}
    labels = max(namings(columns), key=lambda each: len(met & set(map(_folded, each))))
    return Handle(template).with_settings(labels=labels)


def namings(columns: Sequence[str]) -> list[list[Label]]:
    """What they may stand for. In the first, `p_a`, `a_prob` and `p0` lose what all share."""
    names = [own_name(name).strip() for name in columns]
    shorter = [each for unprefixed in _unprefixed(names) for each in _unsuffixed(unprefixed)]
    numbers = short = shorter[-1]
    if len(stems := {name.rstrip("0123456789") for name in short}) == 1:
        numbers = [name.removeprefix(*stems) for name in short]
    found = [numbers if all(numbers) else names, *shorter]
    return [spelling.labels_spelled(each) for each in found if all(each)] or [list(names)]


def in_label_order(roles: Roles, declared: Vocabulary) -> Roles:
    """Columns that are named after the labels follow their order. Others keep their own."""
    return {
        role: _ordered(names, declared.tolist() or range(len(names)))
        if names[1:] and role in MATRIX_ROLES
        else names
        for role, names in roles.items()
    }


def _ordered(columns: list[str], labels: Sequence[Label]) -> list[str]:
    exact = spelling.labels_spelled([own_name(name) for name in columns])
    for names in (exact, *namings(columns)):
        for spelled in (str, lambda name: str(name).casefold()):
            places, wanted = (
                dict(zip(map(spelled, names), columns, strict=True)),
                list(map(spelled, labels)),
            )
            if len(places) == len(columns) == len(labels) and set(places) == set(wanted):
                return [places[label] for label in wanted]
    return _by_what_they_hold(columns, labels)


def _by_what_they_hold(columns: list[str], labels: Sequence[Label]) -> list[str]:
    """As `pDog` holds `dog`. Where that orders only some, they keep their order, with a warning."""
    texts = [label.casefold() for label in labels if isinstance(label, str)]
    if len(texts) != len(columns) or len(columns) > _MOST_SEARCHED:
        return columns
    names = [own_name(name).casefold() for name in columns]
    start, end = (_shared([name[::step] for name in names]) for step in (1, -1))
    own = [name[start : len(name) - end] for name in names]
    held = [
        [at for at, text in enumerate(texts) if text in n and o and o in text]
        for n, o in zip(names, own, strict=True)
    ]
    places = [max(each, key=lambda at: len(texts[at]), default=-1) for each in held]
    if sorted(places) == list(range(len(columns))):
        return [columns[places.index(at)] for at in range(len(columns))]
    if any(place not in (-1, at) for at, place in enumerate(places)):
        warnings.warn(
            f"the columns {brief(list(map(own_name, columns)))} are taken in order for the labels "
            f"{brief(list(labels))}, though some are named like others",
            stacklevel=2,
        )
    return columns


def _shared(names: list[str]) -> int:
    """How many letters they all start with."""
    return [*(len(set(each)) > 1 for each in zip(*names, strict=False)), True].index(True)


def _folded(label: object) -> str:
    return str(spelling.scalar(label)).casefold()


def _unprefixed(names: list[str]) -> list[list[str]]:
    """As they are, and then without more and more of the words that they all start with."""
    starts = ["", *(names[0][: mark.end()] for mark in re.finditer(r"[_.: ()\[\]]", names[0]))]
    shared = [each for each in starts if all(name.startswith(each) for name in names)]
    return [[name.removeprefix(prefix) for name in names] for prefix in shared]


def _unsuffixed(names: list[str]) -> list[list[str]]:
    return [[name[::-1] for name in each] for each in _unprefixed([n[::-1] for n in names])]
