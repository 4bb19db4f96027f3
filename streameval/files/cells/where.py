"""Conditions on cells, such as `v>1`. They are parsed and compared, and never run as code."""

from __future__ import annotations

import operator
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, time
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError, RowError, brief
from streameval.files.cells import spelling
from streameval.files.cells.comparing import (
    FAILS,
    HOLDS,
    NO_NUMBER,
    UNCLEAR,
    compared,
    unclear_if_number,
)
from streameval.files.cells.marker_watch import ColumnWatch
from streameval.files.cells.roles import Columns
from streameval.files.cells.times import TimeReader
from streameval.files.cells.typed import cell_values
from streameval.files.rows import Cells, as_pylist
from streameval.inputs import time_text
from streameval.inputs.clocks import Clock
from streameval.inputs.values import Array, is_numeric
from streameval.state.contents import Constraint

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CONDITION = re.compile(
    rf"""\s*({_QUOTED}|`[^`]*`|[^<>=!"'`]+?)\s*"""
    r"(<=|>=|==|!=|<>|<|>|=|(?<=\s)(?:not )?in(?= *[(\[]))\s*(.*?)\s*",
    re.DOTALL | re.IGNORECASE,
)
_VALUE = re.compile(rf"""{_QUOTED}|[^<>=|&"'`][^<>=]*""")
_LIST = re.compile(rf"""[(\[]\s*(?:(?:{_QUOTED}|[^,"'()\[\]]++)\s*,?\s*)++[)\]]""")
_ITEM = re.compile(rf"""{_QUOTED}|[^,\s][^,]*""")
_SEVERAL_VALUES = re.compile(r"[,|]|^[(\[].*[)\]]$")
_VERSION = re.compile(r"[0-9]+\.[0-9]*[1-9][0-9]*")
_PLAIN_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"
_PADDED = re.compile(r"0[0-9]+")
_COMPOUND = re.compile(r"\s(and|or|&&?|\|\|?)\s|;", re.IGNORECASE)
_MAX_CHARACTERS = 100_000


class Condition:
    """One condition of `where`: a column, a sign, and one value or a list of them.

    Numbers compare as numbers, times as times, and the rest, or what is quoted, as text.
    An empty cell meets only `name=""`.
    """

    def __init__(self, text: str) -> None:
        column, sign, value = _parts_of(text)
        is_list = sign.endswith("in")
        self.text = text
        self.column = _unquoted(column)
        self._sign = sign
        self._order = _ORDERS.get(sign)
        self._is_negated = sign in ("!=", "<>", "not in")
        items = _ITEM.findall(value[1:-1]) if is_list else [value]
        self._values = [_Operand(item.strip()) for item in items]
        self._bounds = [operand.bound for operand in self._values]
        self.has_times = any(isinstance(bound, date) for bound in self._bounds)
        names_a_marker = any(map(spelling.may_mean_missing, self._bounds))
        asks_if_empty = None in self._bounds and not names_a_marker
        self._watch = ColumnWatch(_is_number) if asks_if_empty else None
        self._marker: str | None = None
        """A cell such as NA that was taken for a value, and not for an empty cell."""
        if self._order:
            self._check_ordered_value(value)
        elif not (is_list or self.has_times or self._values[0].is_quoted):
            self._check_is_one_value(value)

    def _check_ordered_value(self, value: str) -> None:
        if self._bounds == [None]:
            raise InputError(f"where={brief(self.text)} compares with nothing")
        if value[0].isdecimal() and isinstance(self._bounds[0], str):
            raise InputError(
                f"where={brief(self.text)} compares with neither a number nor a whole date; to "
                "compare alphabetically, so that 10 is before 9, quote the value"
            )

    def _check_is_one_value(self, value: str) -> None:
        if _SEVERAL_VALUES.search(value):
            listed = re.sub(r"\s*[,|]\s*", ", ", value.strip("()[]"))
            several = f"{self.column} {self._membership_sign} ({listed})"
            raise InputError(
                f"where={brief(self.text)} may mean one value or several; for several write "
                f"{brief(several)}, and for one, quote it"
            )

    @property
    def _membership_sign(self) -> str:
        return "not in" if self._is_negated else "in"

    def test(self, cells: Cells, reader: TimeReader, clock: Clock | None) -> Array:
        """Return FAILS, HOLDS or UNCLEAR for each cell."""
        if self._order:
            outcome = compared(cells, self._order, self._bounds[0], reader, clock)
            return unclear_if_number(cells, outcome) if self._values[0].is_word else outcome
        self._note_markers(cells)
        outcomes = [
            value.narrowed(cells, compared(cells, operator.eq, value.bound, reader, clock))
            for value in self._values
        ]
        holds = np.logical_or.reduce([outcome == HOLDS for outcome in outcomes])
        unclear = np.logical_or.reduce([outcome == UNCLEAR for outcome in outcomes])
        unclear &= ~holds
        if self._is_negated:
            # A missing value meets no negated condition. Beside text, NA is not missing.
            has_text = any(isinstance(bound, str | None) for bound in self._bounds)
            missing = None if has_text else NO_NUMBER
            is_present = compared(cells, operator.eq, missing, reader, clock) == FAILS
            holds = ~holds & is_present
        return np.where(unclear, UNCLEAR, holds).astype(np.int8)

    def _note_markers(self, cells: Cells) -> None:
        if self._watch is None or self._watch.has_words:
            return
        if getattr(cells, "type", None) == "string":
            # There may be many distinct numbers, which Python need not see one by one.
            is_plain_number = pc.match_substring_regex(cells, _PLAIN_NUMBER)
            if pc.any(is_plain_number).as_py():
                self._watch.has_usual = True
            cells = pc.filter(cells, pc.invert(is_plain_number))
        values = cell_values(cells)
        if is_numeric(values):
            self._watch.has_usual = True
        elif marked := self._watch.marked(values, None):
            self._marker = self._marker or marked.marker

    def constraint(self) -> Constraint | None:
        """Return the condition as a state saves it, or None if its values are of mixed kinds."""
        sign = self._sign if self._order else self._membership_sign
        kinds, values = zip(*(value.saved(sign) for value in self._values), strict=True)
        if len(set(kinds)) > 1:
            return None
        return Constraint(self.column.casefold(), sign, kinds[0], values)

    @property
    def words(self) -> list[str]:
        """The unquoted words among its values, each of which may be meant as a column's name."""
        return [value.bound for value in self._values if value.is_word]

    def check_columns(self, header: Columns, labels: Collection[str]) -> None:
        """Refuse a comparison with another column. `labels` are the columns that hold labels.

        A class or a split may be named like a column, so `split=test` is judged by `check_values`.
        """
        for value in self._values:
            columns = header.like(value.bound) if value.is_word else []
            if columns:
                value.names_a_column = True
                if self._order or columns[0] in labels:
                    raise self._two_columns_error(value)

    def check_values(self, is_shard: bool) -> None:
        """Refuse what all the cells, once they have been tested, show to have two meanings.

        A shard may well lack a number's own spelling, so its spellings are not judged.
        """
        if self._marker and self._watch and self._watch.has_only_usual and not is_shard:
            items = ", ".join([*(value.given for value in self._values), f'"{self._marker}"'])
            raise InputError(
                f"where={brief(self.text)} is unclear, as {brief(self._marker)} is listed among "
                f"numbers; if it means an empty cell, write '{self.column} {self._membership_sign} "
                f"({items})'"
            )
        for value in self._values:
            if value.names_a_column and not value.is_met:
                raise self._two_columns_error(value)
            if value.is_met:
                spellings = value.matched
                is_unclear = len(spellings) > 1
            else:
                spellings = value.passed_over
                is_unclear = len(spellings) > 0
            if is_unclear and not is_shard:
                raise InputError(
                    f"where={brief(self.text)} is unclear, as the column spells that number as "
                    f"{brief(sorted(spellings.values()))}; to compare text, quote the value, and "
                    "to compare numbers, use >= and <="
                )

    def _two_columns_error(self, value: _Operand) -> InputError:
        return InputError(
            f"where={brief(self.text)} names the column {brief(value.bound)}, and two columns "
            "cannot be compared; add a column with the result, or to compare with that text, "
            "quote it"
        )

    def may_hold(self, ends: pa.Array, reader: TimeReader, clock: Clock | None) -> bool:
        """Return whether it may hold for an empty cell, or for one between the two `ends`."""
        if None in self._bounds:
            return True
        if ends[0] == ends[1]:
            return bool(self.test(ends, reader, clock).any())
        if self._is_negated or not all(_sorts_with(bound, ends.type) for bound in self._bounds):
            return True
        if self._order:
            return bool(self.test(ends, reader, clock).any())
        return any(
            compared(ends[:1], operator.le, bound, reader, clock).all()
            and compared(ends[1:], operator.ge, bound, reader, clock).all()
            for bound in self._bounds
        )

    def error_for(self, cells: Cells, rows: Array) -> RowError:
        """Return the error for the rows whose cells cannot be compared."""
        cell = as_pylist(cells[rows[0] : rows[0] + 1])[0]
        problem = f"{brief(cell)} cannot be compared as in {brief(self.text)}"
        if self.has_times:
            problem += "; give the format of the column's times with time_format="
        elif self._values[0].is_word:
            problem += "; to compare it as text, quote the value"
        return RowError("where", rows, problem)


class _Operand:
    """One value of a condition, with what the cells have shown about it so far."""

    def __init__(self, given: str) -> None:
        self.bound = _bound(given)
        self.is_quoted = given[0] in "\"'"
        self.is_word = isinstance(self.bound, str) and not self.is_quoted
        self.names_a_column = False
        self.is_met = False
        self.matched: dict[Any, str] = {}
        """The spellings of this number that were taken for it, by their key as a group."""
        self.passed_over: dict[Any, str] = {}
        """The spellings that were taken for something else, as 1.10 is for 1.1."""
        self.given = given

    def saved(self, sign: str) -> tuple[str, Any]:
        """Return its kind, and a plain value that compares with others of that kind."""
        bound = self.bound
        if isinstance(bound, date):
            instant = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
            return f"time{instant:%z}", instant.isoformat()
        if not isinstance(bound, int | float):
            return "text", bound or ""
        # As numbers, v=1.10 and v!=1.1 would seem to exclude each other.
        is_version = _VERSION.fullmatch(self.given) and self.given != repr(bound)
        if sign.endswith("in") and is_version:
            return "text", self.given
        return "number", bound

    def narrowed(self, cells: Cells, equal: Array) -> Array:
        """Return `equal`, which compares cells with this, less other spellings of its number."""
        holds = equal == HOLDS
        if isinstance(self.bound, int | float) and holds.any():
            others = [text for text in _texts_in(cells, holds) if not self._note_spelling(text)]
            if others:
                equal = np.where(_is_among(cells, others), FAILS, equal)
                holds = equal == HOLDS
        if not self.is_met and holds.any():
            self.is_met = True
        return equal

    def _note_spelling(self, cell: str) -> bool:
        """Note text that equals this number, and return whether it means it.

        05 means 5, but 1.10 does not mean 1.1.
        """
        text = cell.strip()
        are_versions = _VERSION.fullmatch(self.given) and _VERSION.fullmatch(text)
        is_same = text == self.given or not (are_versions or _PADDED.fullmatch(self.given))
        spellings = self.matched if is_same else self.passed_over
        spellings[spelling.key(text)] = text
        return is_same


def _parts_of(text: str) -> tuple[str, str, str]:
    """Return a condition's column, sign and value, as text. Raise if it is not one condition."""
    is_short_text = isinstance(text, str) and len(text) < _MAX_CHARACTERS
    parts = _CONDITION.fullmatch(text) if is_short_text else None
    if parts:
        column, sign, value = parts.groups()
        sign = sign.lower()
        pattern = _LIST if sign.endswith("in") else _VALUE
        is_compound = _COMPOUND.search(re.sub(_QUOTED, "", value))
        if not is_compound and pattern.fullmatch(value):
            return column, sign, value
    raise InputError(
        f"where={brief(text)} is not a condition; write one like 'v>1', 'region!=eu' or 'region in "
        "(eu, us)', quote a value that contains symbols, and give each condition separately"
    )


def _is_number(text: str) -> bool:
    return isinstance(spelling.number(text), int | float)


def _sorts_with(bound: Any, column_type: pa.DataType) -> bool:
    """Return whether a bound is compared in the order that a column's statistics use."""
    if pa.types.is_temporal(column_type):
        return isinstance(bound, date)
    has_numbers = pa.types.is_integer(column_type) or pa.types.is_floating(column_type)
    return has_numbers and isinstance(bound, int | float)


def _texts_in(cells: Cells, chosen: Array) -> set[str]:
    """Return the distinct texts in the chosen cells."""
    if isinstance(cells, list):
        return {cell for cell in compress(cells, chosen) if isinstance(cell, str)}
    if pa.types.is_primitive(cells.type):
        return set()
    some = _without_views(cells).filter(chosen).unique()
    return {cell for cell in as_pylist(some) if isinstance(cell, str)}


def _is_among(cells: Cells, texts: list[str]) -> Array:
    if isinstance(cells, list):
        return np.array([cell in texts for cell in cells])
    return np.asarray(pc.is_in(_without_views(cells), pa.array(texts)))


def _without_views(cells: Cells) -> Cells:
    """Return the cells with plain strings in place of views, which Arrow cannot filter."""
    return cells.cast("large_string") if "string_view" in str(cells.type) else cells


def _unquoted(text: str) -> str:
    return text[1:-1] if text[0] in "\"'`" else text.strip()


def _bound(given: str) -> Any:
    """Return a condition's value as a number, a time or text, or None if it is empty."""
    text = unicodedata.normalize("NFC", _unquoted(given).strip())
    if given[0] not in "\"'":
        number = spelling.exact_number(text)
        if isinstance(number, int | float):
            may_have_thousands = isinstance(spelling.number(text, may_be_large=True), str)
            return text if may_have_thousands else number
    if text.isdecimal():
        return text
    with suppress(ValueError):
        return time_text.parsed(text)
    if time_text.is_ambiguous(text):
        raise InputError(
            f"where= cannot tell the day from the month in {brief(text)}; write it as 2024-05-31"
        )
    return text or None
