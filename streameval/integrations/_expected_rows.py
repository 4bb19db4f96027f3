"""What `expected_rows` asks of an accumulator or of a collection's members, in every adapter."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from streameval.accumulators.collection import Collection
from streameval.errors import InputError, brief
from streameval.integrations._members import AnyAccumulator, members_of

RowsByMember: TypeAlias = int | Mapping[str, int] | None


def check_expected_rows(
    total: AnyAccumulator, expected: RowsByMember, remedy: str = "", is_cut_short: bool = False
) -> None:
    """Raise unless the rows are as many as expected, or in an epoch that was cut short, no more.

    A number applies to each member but the means, and a dict to the members that it names.
    `remedy` is the adapter's own advice, for the error's message.
    """
    members = members_of(total)
    for name, rows in expected_by_member(total, expected).items():
        counted = members[name].rows
        if counted == rows or (is_cut_short and counted < rows):
            continue
        message = f"expected_rows is {rows:,}, but the ranks counted {counted:,}"
        if isinstance(total, Collection):
            message += f" in {brief(name)}; if members differ in their rows, pass a dict by name"
        raise InputError(f"{message}; {remedy}" if remedy else message)


def expected_by_member(acc: AnyAccumulator, expected: RowsByMember) -> dict[str, int]:
    """Return the rows of each of `members_of(acc)` that is checked, or raise for a wrong name."""
    if expected is None:
        return {}
    members = members_of(acc)
    if not isinstance(expected, Mapping):
        # A mean may get one value for a batch, or one for each token.
        names = [name for name, member in members.items() if member.spec.task.name != "mean"]
        return dict.fromkeys(names or members, expected)
    for name in expected:
        if not isinstance(acc, Collection):
            raise InputError(
                f"expected_rows names {brief(name)}, but only a Collection has members; pass a "
                "number"
            )
        if name not in members:
            raise InputError(
                f"expected_rows names {brief(name)}, but the members are {brief(list(members))}"
            )
    return {name: rows for name, rows in expected.items() if rows is not None}
