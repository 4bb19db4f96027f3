"""What a comparison's report says of the slices on which model B is worse than model A."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from streameval.report import model_names
from streameval.words import amount, counted, number, where_text

_MOST_SLICES = 3


def sentences(
    slices: list[dict[str, Any]], tested: int, names: Mapping[str, str] | None
) -> Iterator[str]:
    """Yield a sentence on each of the strongest regressions, or one that says there are none."""
    b = model_names.shown(names)[1]
    if not slices:
        if tested:
            yield f"No regressed slice was found: in none is {b} worse beyond chance."
        else:
            yield "Nothing was searched for regressed slices."
    for found in slices[:_MOST_SLICES]:
        change = (
            f"{found['metric']} goes from {found['a']:.1%} to {found['b']:.1%}, with "
            f"{counted(found['broken'], 'row')} broken and {found['fixed']:,} fixed."
        )
        if found["where"]:
            yield f"{b} is worse where {where_text(found['where'])}: {change}"
        elif len(slices) == 1:
            yield f"{b} is worse everywhere: {change} No slice stands out from the rest."
        else:
            yield f"{b} is worse everywhere: {change} The slices below lose more than the rest."
    more = len(slices) - _MOST_SLICES
    if more > 0:
        yield f"The table has {counted(more, 'more regressed slice')}."


def table(
    slices: list[dict[str, Any]], names: Mapping[str, str] | None
) -> tuple[list[str], list[list[str]]]:
    """Return the header and the body of the table of some regressed slices."""
    metric = slices[0]["metric"]
    header = [
        "regressed slice",
        "rows",
        f"{metric}_a",
        f"{metric}_b",
        model_names.difference(names),
        "fixed",
        "broken",
    ]
    body = [
        [
            where_text(found["where"]),
            amount(found["rows"]),
            number(found["a"]),
            number(found["b"]),
            "{:+.4f} [{:+.4f}, {:+.4f}]".format(found["value"], *found["interval"]),
            amount(found["fixed"]),
            amount(found["broken"]),
        ]
        for found in slices
    ]
    return header, body
