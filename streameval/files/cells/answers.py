"""One label from what a tool wrote for it: free text, a list of one, or one-hot columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from streameval.errors import InputError, NoValueError, brief
from streameval.files.cells import spelling
from streameval.inputs.values import Coded, Values, as_list, is_numeric

_PRINTED_ITEM = re.compile(r"""\[\s*('[^']*'|"[^"]*"|-?[0-9]+)\s*\]""")


class Extractor:
    """Finds labels in free text. Each is a match's first group that took part, or all of it."""

    def __init__(self, pattern: str, ignore_case: bool, named_nulls: Collection[str] = ()) -> None:
        """`named_nulls` are declared labels such as #N/A, which are not missing."""
        self._named_nulls = named_nulls
        try:
            self._pattern = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
        except (re.error, TypeError, OverflowError, RecursionError) as error:
            raise InputError(
                f"extract={brief(pattern)} is not a valid regular expression: {error}"
            ) from None

    def first(self, cell: Any) -> Any:
        """Return the first label in a cell, None for an empty cell, or the error that it has."""
        if not isinstance(cell, str):
            cell = single_item(cell)
        if self._is_missing(cell):
            return None
        if isinstance(cell, ValueError):
            return cell
        match = self._pattern.search(_as_text(cell))
        if match is None:
            return NoValueError(f"extract= finds nothing in {brief(cell)}")
        return _label_in(match)

    def all(self, cell: Any) -> list[str] | None:
        """Return every label in a cell, or None for an empty cell."""
        if self._is_missing(cell):
            return None
        return list(map(_label_in, self._pattern.finditer(_as_text(cell))))

    def _is_missing(self, cell: Any) -> bool:
        # A pattern such as [A-D] would find an answer in #N/A.
        return cell is None or (spelling.is_null(cell) and cell.strip() not in self._named_nulls)


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else str(spelling.scalar(cell))


def _label_in(match: re.Match[str]) -> str:
    return next((group for group in match.groups() if group is not None), match[0])


def single_item(cell: Any) -> Any:
    """Return a list's one item, any other cell as it is, or an error for a collection."""
    if isinstance(cell, str):
        text = spelling.unwrapped(cell.strip())
        if text.startswith(spelling.FASTTEXT):
            cell = spelling.fasttext_labels(text)
        elif text.startswith("[") and _PRINTED_ITEM.fullmatch(text):
            cell = spelling.items(text)
    if isinstance(cell, dict) or (isinstance(cell, list) and len(cell) > 1):
        return ValueError(
            f"{brief(cell)} holds a collection, not one label; for its first item, add .0 to the "
            "column's name, or for several labels per row, use Multilabel"
        )
    if isinstance(cell, list):
        cell = cell[0] if cell else None
    return single_item(cell) if isinstance(cell, list | dict) else cell


def one_hot(columns: Sequence[Values], labels: Sequence[Any]) -> Coded:
    """Return for each row the label of the one column that has a 1, or else an error."""
    cells = np.array(
        [values if is_numeric(values) else _zeros_and_ones(values) for values in columns]
    )
    ones = cells == 1
    is_clear = (ones.sum(axis=0) == 1) & (ones | (cells == 0)).all(axis=0)
    unclear = ValueError("in one-hot labels, one of these columns must be 1, and the others 0")
    codes = np.where(is_clear, ones.argmax(axis=0), len(labels))
    return Coded(codes, [*labels, unclear])


def _zeros_and_ones(values: Values) -> list[float]:
    return [value if value in (0, 1) else np.nan for value in as_list(values)]
