"""Working out which label each column of scores or indicators stands for."""

from __future__ import annotations

from collections.abc import Sequence

from streameval.accumulators.base import Accumulator, empty_accumulator
from streameval.files.cells import spelling
from streameval.files.cells.roles import LABEL_ROLES, MATRIX_ROLES, Roles, among, argument_of
from streameval.files.rows import Cells, as_pylist, unprefixed_name
from streameval.inputs.column_names import check_beside_numbers, match_columns, readings
from streameval.inputs.vocabulary import Label, Vocabulary

_FIRST_ROWS = 1000


def with_columns_as_labels(template: Accumulator, roles: Roles, label_cells: Cells) -> Accumulator:
    """Return an empty accumulator. If its labels were undeclared, the columns' names declare them.

    `label_cells` are the first cells that hold labels. They show how much of a column's name is
    the label.
    """
    matrices = (roles[role] for role in among(roles, MATRIX_ROLES) if len(roles[role]) > 1)
    columns = next(matrices, None)
    settings = template.spec.task.settings
    has_undeclared_labels = "labels" in settings and settings["labels"] is None
    if not columns or not has_undeclared_labels:
        return template.empty_like()
    cells = as_pylist(label_cells[:_FIRST_ROWS])
    seen = {_folded(label) for cell in cells for label in [cell, *(spelling.items(cell) or ())]}
    labels = max(
        candidate_labels(columns), key=lambda naming: len(seen & set(map(_folded, naming)))
    )
    return empty_accumulator(template.spec.with_task_settings(labels=labels))


def candidate_labels(columns: Sequence[str]) -> list[list[Label]]:
    """Return the labels that columns may stand for. The first leaves out what their names share."""
    names = [unprefixed_name(name) for name in columns]
    return [spelling.labels_spelled(reading) for reading in readings(names)]


def in_label_order(roles: Roles, declared: Vocabulary) -> Roles:
    """Return the roles with their columns in the labels' order. Raise if that order is unclear."""
    names = {
        role: tuple(map(unprefixed_name, columns))
        for role, columns in roles.items()
        if argument_of(role) in MATRIX_ROLES and len(columns) > 1
    }
    if not names or not declared.fixed:
        return roles
    matching = match_columns(names, tuple(declared.tolist()), declared.accepts_ids)
    has_label_column = any(len(roles[role]) == 1 for role in among(roles, LABEL_ROLES))
    if has_label_column and not declared.is_text:
        for role, unmatched in matching.unmatched.items():
            check_beside_numbers(role, unmatched)
    ordered = dict(roles)
    for role, order in matching.orders.items():
        ordered[role] = [roles[role][column] for column in order]
    return ordered


def _folded(label: object) -> str:
    return str(spelling.scalar(label)).casefold()
