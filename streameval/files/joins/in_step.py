"""Seeing that two files which are paired by row have the same examples in the same order."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.files.cells.roles import IDS
from streameval.files.joins import ids
from streameval.files.joins.shared_columns import FIRST_ROWS, are_distinct, first_difference
from streameval.files.rows import (
    ROW_ID,
    SHARED,
    WORDS,
    Cells,
    Rows,
    are_identical,
    as_pylist,
    in_one_piece,
    unprefixed_name,
)

_UNKNOWN_WORDS = {"<unk>", "[unk]"}
_TAG = re.compile(r"o|[bieslum](-.+)?", re.IGNORECASE)
_MIXERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)
"""SplitMix64's multipliers."""
_OR_ACCEPT = "or if the rows do belong together as they are, pass pair_by_row=True"


class StepCheck:
    """Compares the ids and words of two files, batch by batch.

    Words, and a column such as `id`, must agree in every row. A column such as `request_id` may
    be each file's own, so it is refused only if both have the same values in another order.
    So is a column of any other name, if its values are distinct.
    """

    def __init__(self) -> None:
        self._first_difference: dict[str, Callable[[], str]] = {}
        """Each describes where a column first differs. Finding a line is slow, so it waits."""
        self._checksums: dict[str, int] = {}
        """The left side's checksum less the right's, over the rows where a column differs."""
        self._first_values: dict[str, pa.Array] = {}
        """Those of each column with no key's name, which show whether it is distinct."""
        self._rows = 0
        self._index_starts = [0, 1]
        """The numbers from which the left side's row names may be counting up."""

    def compare(self, left: Rows, right: Rows) -> None:
        """Raise an InputError if two batches of equal length are plainly of other examples."""
        left_names = _compared_names(left)
        right_names = _compared_names(right)
        for name in sorted(left_names.keys() & right_names.keys()):
            left_cells = left.columns[left_names[name]]
            right_cells = right.columns[right_names[name]]
            if name.startswith(SHARED):
                self._compare_shared(name, left_cells, right_cells, left, right)
                continue
            if are_identical(left_cells, right_cells):
                continue
            if name == WORDS:
                _compare_words(as_pylist(left_cells), as_pylist(right_cells), left, right)
            else:
                self._compare_ids(name.removeprefix(ROW_ID), left_cells, right_cells, left, right)
        self._rows += len(left)

    def finish(self) -> None:
        """Raise an InputError if a column had the same values on both sides, in another order."""
        for name, difference in self._first_difference.items():
            if self._checksums[name] % 2**64:  # Checksums wrap round.
                continue
            if not name and self._index_starts:
                continue  # A new frame of predictions gets this index, whatever its rows are.
            if name.startswith(SHARED) and not are_distinct(self._first_values[name]):
                continue
            problem = f"the same values in another order: {difference()}"
            raise _out_of_step(name.removeprefix(SHARED), problem)

    def _compare_shared(
        self, name: str, left_cells: Cells, right_cells: Cells, left: Rows, right: Rows
    ) -> None:
        """Compare a column with no key's name. It may hold anything, so it is not respelled."""
        first_values = self._first_values.get(name, pa.array([], pa.string()))
        if len(first_values) < FIRST_ROWS:
            more = ids.plain_text(left_cells[:FIRST_ROWS])
            self._first_values[name] = pa.concat_arrays([first_values, more])
        elif not are_distinct(first_values):
            self._first_difference.pop(name, None)
            return
        if are_identical(left_cells, right_cells):
            return
        if name not in self._first_difference:
            row = first_difference(left_cells, right_cells)
            if row is None:
                return
            self._first_difference[name] = partial(
                _difference, left_cells, right_cells, row, left, right
            )
        change = _checksum_difference(left_cells, right_cells)
        self._checksums[name] = self._checksums.get(name, 0) + change

    def _note_row_names(self, names: pa.Array) -> None:
        """Forget each start from which these row names of the left side do not count up."""
        places = np.arange(self._rows, self._rows + len(names))
        self._index_starts = [
            start
            for start in self._index_starts
            if names.equals(ids.spelled(pa.array(places + start)))
        ]

    def _compare_ids(
        self, name: str, left_cells: Cells, right_cells: Cells, left: Rows, right: Rows
    ) -> None:
        left_ids = ids.spelled(left_cells)
        right_ids = ids.spelled(right_cells)
        if not name:
            self._note_row_names(left_ids)
        left_normal = _normal(left_ids)
        right_normal = _normal(right_ids)
        differ = np.asarray(pc.not_equal(left_normal, right_normal))
        for side in (left_ids, right_ids):  # A missing id agrees with any.
            differ = differ & np.asarray(pc.not_equal(side, ""))
        if not differ.any():
            return
        difference = partial(_difference, left_ids, right_ids, int(differ.argmax()), left, right)
        if name in IDS:
            raise _out_of_step(name, f"ids that disagree row by row: {difference()}")
        self._first_difference.setdefault(name, difference)
        left_checksum = ids.checksum(left_normal.filter(differ))
        right_checksum = ids.checksum(right_normal.filter(differ))
        self._checksums[name] = self._checksums.get(name, 0) + left_checksum - right_checksum


def _difference(left_cells: Cells, right_cells: Cells, row: int, left: Rows, right: Rows) -> str:
    """Return what the two sides have in a row, and where that is in their files."""

    def shown(cells: Cells, rows: Rows) -> str:
        text = ids.plain_text(cells[row : row + 1])[0].as_py()
        return f"{brief(ids.as_given(text))} at {rows.locate(row, '')}"

    return f"{shown(left_cells, left)}, but {shown(right_cells, right)}"


def _checksum_difference(left: Cells, right: Cells) -> int:
    """Return the left cells' checksum less the right's, neither of which depends on their order."""
    dtype = getattr(left, "type", None)
    is_one_type = dtype is not None and dtype == getattr(right, "type", None)
    if is_one_type and (dtype in ("float32", "float64") or pa.types.is_timestamp(dtype)):
        return _checksum_of_bits(left) - _checksum_of_bits(right)
    return ids.checksum(ids.plain_text(left)) - ids.checksum(ids.plain_text(right))


def _checksum_of_bits(numbers: Cells) -> int:
    """Return a checksum of floats or times, which is far quicker than that of their text."""
    present = in_one_piece(numbers).drop_null()
    bits = present.view(f"uint{present.type.bit_width}").to_numpy().astype(np.uint64)
    for multiplier in _MIXERS:
        bits ^= bits >> np.uint64(32)
        bits *= multiplier
    bits ^= bits >> np.uint64(32)
    return int(bits.sum())


def _compared_names(rows: Rows) -> dict[str, str]:
    """Return the columns to compare. Of two files that are side by side, the first's are taken."""
    names = reversed(rows.columns)
    return {
        unprefixed_name(name): name for name in names if unprefixed_name(name).startswith(ROW_ID)
    }


def _normal(texts: pa.Array) -> pa.Array:
    """Return ids less the case and the leading zeros, which a spreadsheet may have changed."""
    return pc.utf8_ltrim(pc.utf8_lower(texts), "0")


def _out_of_step(name: str, problem: str) -> InputError:
    """Return the error for a column that shows the files' orders to differ."""
    if not name:
        return InputError(
            f"the row names of the two files have {problem}; give that column a name and pair the "
            f"rows with id=, {_OR_ACCEPT}"
        )
    return InputError(
        f"both files have a column {brief(name)}, with {problem}; pair the rows with "
        f"id={brief(name)}, {_OR_ACCEPT}"
    )


def _compare_words(
    left_sentences: list[Any], right_sentences: list[Any], left: Rows, right: Rows
) -> None:
    """Raise an InputError at the first word that differs in more than case, and is not <unk>."""
    for row, sentences in enumerate(zip(left_sentences, right_sentences, strict=True)):
        if sentences[0] == sentences[1]:
            continue
        left_words, right_words = map(_words_in, sentences)
        if not (left_words and right_words):
            continue
        # The empty word at each end shows if one sentence is longer.
        for left_word, right_word in zip([*left_words, ""], [*right_words, ""], strict=False):
            folded = {left_word.casefold(), right_word.casefold()}
            if len(folded) > 1 and _UNKNOWN_WORDS.isdisjoint(folded):
                raise InputError(
                    f"the words differ: {brief(left_word)} in {left.locate(row, '')}, but "
                    f"{brief(right_word)} in {right.locate(row, '')}; give files of the same text "
                    f"in the same order, {_OR_ACCEPT}"
                )


def _words_in(sentence: Any) -> list[str]:
    """Return a sentence's words, or none if its column has numbers or tags."""
    if isinstance(sentence, bytes):
        sentence = sentence.decode().split()
    elif isinstance(sentence, str):
        sentence = spelling.nested(sentence) or sentence.split()
    words = list(map(str, sentence)) if isinstance(sentence, list) else []
    numbered = [str(place) for place in range(len(words) + 1)]
    are_positions = words in (numbered[:-1], numbered[1:])  # They count from 0 or from 1.
    return [] if are_positions or all(map(_TAG.fullmatch, words)) else words
