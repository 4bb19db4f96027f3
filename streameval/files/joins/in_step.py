"""Seeing that two files which are paired by row have the same examples in the same order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.files.cells.roles import IDS, ROW_NAMES
from streameval.files.joins import ids
from streameval.files.rows import ROW_ID, WORDS, Cells, Rows, as_pylist, own_name

_MAY_NAME_ROWS = re.compile(
    r"(?i:(?!label|class|categ|target|pred|true|gold)(.*[-_. ])?"
    r"(id|idx|index|key|name|file|filename|path|url)|text|sentence|question|prompt)|.*[a-z](Id|ID)"
)
_TOKENS = ("tokens", "words")
_UNKNOWN_WORDS = {"<unk>", "[unk]"}
_TAG = re.compile(r"o|[bieslum](-.+)?", re.IGNORECASE)
_OR_ACCEPT = "or if the rows do belong together as they are, pass pair_by_row=True"


def columns_to_compare(columns: Sequence[str], has_words: bool) -> dict[str, str]:
    """Return the columns that may say which example a row is, by a name that any file would use."""
    found: dict[str, list[str]] = {}
    for column in columns:
        name = column.strip().casefold()
        if has_words and name in _TOKENS:
            found.setdefault(WORDS, []).append(column)
        elif ROW_NAMES.fullmatch(column):
            found.setdefault(ROW_ID, []).append(column)
        elif name in IDS or _MAY_NAME_ROWS.fullmatch(column.strip()):
            found.setdefault(ROW_ID + name, []).append(column)
    return {name: each[0] for name, each in found.items() if len(each) == 1}


class StepCheck:
    """Compares the ids and words of two files, batch by batch.

    Words, and a column such as `id`, must agree in every row. A column such as `request_id` may
    be each file's own, so it is refused only if both have the same values in another order.
    """

    def __init__(self) -> None:
        self._first_difference: dict[str, str] = {}
        self._checksums: dict[str, int] = {}
        """Of one side's values less the other's, in the rows where they differ."""

    def compare(self, ours: Rows, theirs: Rows) -> None:
        our_names = _compared_names(ours)
        their_names = _compared_names(theirs)
        for name in sorted(our_names.keys() & their_names.keys()):
            one = ours.columns[our_names[name]]
            other = theirs.columns[their_names[name]]
            if _are_equal(one, other):
                continue
            if name == WORDS:
                _compare_words(as_pylist(one), as_pylist(other), ours, theirs)
            else:
                self._compare_ids(name.removeprefix(ROW_ID), one, other, ours, theirs)

    def finish(self) -> None:
        for name, difference in self._first_difference.items():
            if self._checksums[name] % 2**64 == 0:
                raise _out_of_step(name, f"the same values in another order: {difference}")

    def _compare_ids(self, name: str, one: Cells, other: Cells, ours: Rows, theirs: Rows) -> None:
        our_ids = ids.spelled(one)
        their_ids = ids.spelled(other)
        left = _normal(our_ids)
        right = _normal(their_ids)
        differ = np.asarray(pc.not_equal(left, right))
        for side in (our_ids, their_ids):
            differ = differ & np.asarray(pc.not_equal(side, ""))
        if not differ.any():
            return
        row = int(differ.argmax())
        difference = (
            f"{brief(ids.as_given(our_ids[row].as_py()))} at {ours.locate(row, '')}, but "
            f"{brief(ids.as_given(their_ids[row].as_py()))} at {theirs.locate(row, '')}"
        )
        if name in IDS:
            raise _out_of_step(name, f"ids that disagree row by row: {difference}")
        self._first_difference.setdefault(name, difference)
        change = ids.checksum(left.filter(differ)) - ids.checksum(right.filter(differ))
        self._checksums[name] = self._checksums.get(name, 0) + change


def _compared_names(rows: Rows) -> dict[str, str]:
    """Return the columns to compare. Of two files that are side by side, the first's are taken."""
    names = reversed(rows.columns)
    return {own_name(name): name for name in names if own_name(name).startswith(ROW_ID)}


def _are_equal(one: Cells, other: Cells) -> bool:
    if type(one) is not type(other):
        return False
    return bool(one == other if isinstance(one, list) else one.equals(other))


def _normal(texts: pa.Array) -> pa.Array:
    """Return ids less the case and the leading zeros, which a spreadsheet may have changed."""
    return pc.utf8_ltrim(pc.utf8_lower(texts), "0")


def _out_of_step(name: str, problem: str) -> InputError:
    if not name:
        return InputError(
            f"the row names of the two files have {problem}; give that column a name and pair the "
            f"rows with id=, {_OR_ACCEPT}"
        )
    return InputError(
        f"both files have a column {brief(name)}, with {problem}; pair the rows with "
        f"id={brief(name)}, {_OR_ACCEPT}"
    )


def _compare_words(one: list[Any], other: list[Any], ours: Rows, theirs: Rows) -> None:
    for row, sentences in enumerate(zip(one, other, strict=True)):
        if sentences[0] == sentences[1]:
            continue
        left, right = map(_words_in, sentences)
        if not (left and right):
            continue
        pairs = zip([*left, ""], [*right, ""], strict=False)
        for pair in pairs:
            folded = {word.casefold() for word in pair}
            if len(folded) > 1 and _UNKNOWN_WORDS.isdisjoint(folded):
                raise InputError(
                    f"the words differ: {brief(pair[0])} in {ours.locate(row, '')}, but "
                    f"{brief(pair[1])} in {theirs.locate(row, '')}; give files of the same text in "
                    f"the same order, {_OR_ACCEPT}"
                )


def _words_in(sentence: Any) -> list[str]:
    """Return a sentence's words, or none if its column has numbers or tags."""
    if isinstance(sentence, bytes):
        sentence = sentence.decode().split()
    elif isinstance(sentence, str):
        sentence = spelling.nested(sentence) or sentence.split()
    words = list(map(str, sentence)) if isinstance(sentence, list) else []
    numbered = [str(place) for place in range(len(words) + 1)]
    is_other_column = words in (numbered[:-1], numbered[1:]) or all(map(_TAG.fullmatch, words))
    return [] if is_other_column else words
