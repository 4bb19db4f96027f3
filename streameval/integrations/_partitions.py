"""What Dask and Spark share: counting one partition of a data frame, as a pure function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.errors import InputError, RowError
from streameval.inputs.columns import of_columns
from streameval.sources.cells.roles import Roles, in_label_order, resolve
from streameval.sources.evaluate import Names, wanted_for


def roles_in(template: Accumulator, named: Mapping[str, Names], columns: Sequence[str]) -> Roles:
    roles = resolve(wanted_for(template, named), list(columns), "the data frame")
    return in_label_order(roles, Handle(template).declared)


def count_partition(
    template: Accumulator,
    roles: Roles,
    options: Mapping[str, Any],
    number: int,
    frames: Iterable[Any],
) -> Accumulator:
    acc, rows = template.empty_like(), 0
    for frame in filter(len, frames):
        arguments = {
            role: of_columns(role, [(name, frame[name]) for name in names], len(frame))
            if names[1:]
            else frame[names[0]]
            for role, names in roles.items()
        }
        try:
            acc.update(**arguments, **options)
        except InputError as error:
            located = error.at(error.rows + rows) if isinstance(error, RowError) else error
            raise InputError(f"partition {number}: {located}") from None
        rows += len(frame)
    return acc
