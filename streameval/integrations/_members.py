"""Treating one accumulator and a `Collection` of them alike."""

from __future__ import annotations

from typing import Any, TypeAlias

from streameval.accumulators.base import Accumulator, spec_of_template
from streameval.accumulators.collection import Collection

AnyAccumulator: TypeAlias = Accumulator | Collection


def check_template(template: object) -> None:
    """Raise unless `template` is an accumulator or a collection."""
    if not isinstance(template, Collection):
        spec_of_template(template)


def members_of(acc: AnyAccumulator) -> dict[str, Accumulator]:
    """Return a collection's members by name, or a single accumulator under the name ""."""
    return dict(acc.items()) if isinstance(acc, Collection) else {"": acc}


def has_rows(acc: AnyAccumulator) -> bool:
    """Return whether an accumulator, or any member of a collection, has counted a row."""
    return any(member.rows for member in members_of(acc).values())


def keywords_of(acc: AnyAccumulator, by_member: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the keywords of `acc.update`, given those of each of `members_of(acc)`."""
    return by_member if isinstance(acc, Collection) else by_member[""]
