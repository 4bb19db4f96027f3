"""Labels such as NA, which are missing values among numbers or lists, and classes among words."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from streameval.errors import brief
from streameval.files.cells import spelling


def among_numbers(labels: Collection[str]) -> list[str]:
    """Return the labels such as NA, if there are others and all the others are numbers."""
    markers = [label for label in labels if spelling.may_mean_missing(label)]
    if not markers:
        return []
    others = [label for label in labels if not spelling.may_mean_missing(label)]
    return markers if others and all(map(is_number, others)) else []


def is_number(label: Any) -> bool:
    """Return whether a label is a whole number or a truth value, however it is written."""
    return type(spelling.literal(label)) is int


def objection(marker: str, among: str = "numbers") -> str:
    """Return the cause and the remedies for a marker among numbers or lists."""
    return (
        f"{brief(marker)} marks a missing label, since the other labels are {among}; if it is a "
        "class, declare them all with labels="
    )
