"""One label from what a tool wrote for it: free text, a list of one, or one-hot columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.errors import InputError, NoValueError, brief
from streameval.files.cells import spelling
from streameval.inputs.values import Coded, Values, as_list, is_numeric

_PRINTED_ITEM = re.compile(r"""\[\s*('[^']*'|"[^"]*"|-?[0-9]+)\s*\]""")


class Extractor:
    """The label is the first group that took part in a match, or else all of the match."""

    def __init__(self, pattern: str, ignore_case: bool) -> None:
        try:
            self._pattern = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
        except (re.error, TypeError, OverflowError, RecursionError) as error:
            raise InputError(
                f"extract={brief(pattern)} is no regular expression: {error}"
            ) from None

    def first(self, cell: Any) -> Any:
        cell = cell if isinstance(cell, str) else only(cell)
        if cell is None or isinstance(cell, ValueError):
            return cell
        found = self._pattern.search(_text(cell))
        return (
            _label_in(found) if found else NoValueError(f"extract= finds nothing in {brief(cell)}")
        )

    def all(self, cell: Any) -> list[str] | None:
        return None if cell is None else list(map(_label_in, self._pattern.finditer(_text(cell))))


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else str(spelling.scalar(cell))


def _label_in(found: re.Match[str]) -> str:
    return next((group for group in found.groups() if group is not None), found[0])


def only(cell: Any) -> Any:
    """A list's one item, or the cell itself if it is no list."""
    if isinstance(cell, str):
        text = spelling.unwrapped(cell.strip())
        if text.startswith(spelling.FASTTEXT):
            cell = spelling.fasttext_labels(text)
        elif text.startswith("[") and _PRINTED_ITEM.fullmatch(text):
            cell = spelling.items(text)
    if isinstance(cell, dict) or (isinstance(cell, list) and len(cell) > 1):
        return ValueError(
            f"{brief(cell)} holds a collection, not one label; for its first item, add .0 to the "
            "column's name, or for several labels a row, use Multilabel"
        )
    if isinstance(cell, list):
        cell = cell[0] if cell else None
    return only(cell) if isinstance(cell, list | dict) else cell


def one_hot(columns: Sequence[Values], labels: Sequence[Any]) -> Coded:
    """The label of the one column that has a 1."""
    cells = np.array([each if is_numeric(each) else _zeros_and_ones(each) for each in columns])
    ones = cells == 1
    is_clear = (ones.sum(axis=0) == 1) & (ones | (cells == 0)).all(axis=0)
    unclear = ValueError("one of these columns must be 1, and the others 0")
    return Coded(np.where(is_clear, ones.argmax(axis=0), len(labels)), [*labels, unclear])


def _zeros_and_ones(values: Values) -> list[float]:
    return [each if each in (0, 1) else np.nan for each in as_list(values)]
