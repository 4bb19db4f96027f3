"""What `expected_rows` asks of an accumulator or of a collection's members."""

from __future__ import annotations

from collections.abc import Mapping

from streameval.accumulators.base import Accumulator
from streameval.accumulators.collection import Collection
from streameval.errors import InputError, brief


def check_expected_rows(total: Accumulator | Collection, expected: int | Mapping[str, int]) -> None:
    """Raise InputError unless the sum of all ranks has the expected number of rows."""
    if not isinstance(total, Collection):
        if isinstance(expected, Mapping):
            raise InputError("expected_rows can be a dict only for a Collection; pass a number")
        _check(total.rows, expected, "")
        return
    if not isinstance(expected, Mapping):
        expected = dict.fromkeys(_members_that_count_rows(total), expected)
    for name, rows in expected.items():
        if name not in total:
            raise InputError(
                f"expected_rows names {brief(name)}, but the members are {brief(list(total))}"
            )
        _check(total[name].rows, rows, f" in {brief(name)}")


def _members_that_count_rows(collection: Collection) -> list[str]:
    """Return all members but the means, which may get one value a batch, unless all are means."""
    names = [name for name, member in collection.items() if member.spec.task.name != "mean"]
    return names or list(collection)


def _check(rows: int, expected: int, where: str) -> None:
    if rows == expected:
        return
    by_member = "; if members differ in their rows, pass a dict by name" if where else ""
    raise InputError(
        f"expected_rows is {expected:,}, but the ranks counted {rows:,}{where}; if a sampler pads "
        "its last batch in a loop of your own, pass mask=padding_mask(loader, batch_index); if the "
        f"rows were gathered first, read the accumulator without all_merge{by_member}"
    )
