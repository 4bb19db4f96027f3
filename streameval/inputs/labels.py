"""Turning blocks of labels into ids. Python runs once per distinct label, never per row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from operator import itemgetter
from typing import Any, NoReturn, TypeAlias

import numpy as np

from streameval import kernels
from streameval.errors import InputError, MissingError, NoValueError, RowError, brief
from streameval.inputs.blocks import Array, Block, Coded, as_list, is_numeric, python_scalar
from streameval.inputs.vocabulary import ABSENT, Vocabulary, label_of, mixed_kinds, packed

Ignore: TypeAlias = int | float | str | None

MISS = -1
"""The id of a prediction that is the ignored value."""


@dataclass(frozen=True)
class Distinct:
    """The values that a block really holds, and the way from them back to its rows."""

    name: str
    values: Array
    codes: Array
    used: Array
    """The code of each value."""

    def spread(self, per_value: Array) -> Array:
        """From one entry per value to one per row."""
        if per_value.dtype == self.codes.dtype and np.array_equal(per_value, self.used):
            return self.codes
        out = np.empty(len(self.codes), per_value.dtype)
        if len(out):
            table = np.zeros(self.used[-1] + 1, per_value.dtype)
            table[self.used] = per_value
            kernels.codes.translate(self.codes, table, out)
        return out

    def value_at(self, row: int) -> Any:
        return python_scalar(self.values[np.searchsorted(self.used, self.codes[row])])

    def refuse(
        self, wrong: Array, problem: Callable[[Any], str], error: type[RowError] = RowError
    ) -> NoReturn:
        """Raise for the rows that hold a `wrong` value."""
        rows = np.flatnonzero(self.spread(wrong))
        raise error(self.name, rows, problem(self.value_at(rows[0])))

    def converted(self, convert: Callable[[Any], Any]) -> Distinct:
        """With `convert` applied to each value. Its ValueError is raised for the value's rows."""
        values = self.values.tolist()
        try:
            return replace(self, values=packed([convert(value) for value in values]))
        except ValueError:
            wrong = np.array([bool(_objection(convert, value)) for value in values])
            first = _objection(convert, self.value_at(int(self.spread(wrong).argmax())))
            error = MissingError if isinstance(first, NoValueError) else RowError
            self.refuse(wrong, lambda _: str(first), error)


def coded(name: str, block: Block) -> Array | Coded:
    """Numbers as they are, and anything else as codes."""
    if isinstance(block, Coded) or is_numeric(block):
        return block
    if isinstance(block, np.ndarray) and block.dtype.kind in "mM":
        values, codes = np.unique(block.astype(f"{block.dtype.kind}8[us]"), return_inverse=True)
        return Coded(codes, values.tolist())
    rows = as_list(block)
    seen: dict[Any, int] = defaultdict(count().__next__)
    try:
        found = itemgetter(*rows)(seen) if len(rows) > 1 else [seen[row] for row in rows]
    except TypeError:
        nested = [place for place, row in enumerate(rows) if _objection(hash, row)]
        raise RowError(name, nested or [0], "holds a collection, not one label") from None
    if len(seen) <= 256:
        return Coded(np.frombuffer(bytes(found), np.uint8), list(seen))
    return Coded(np.fromiter(found, np.int32, len(rows)), list(seen))


def distinct(name: str, block: Block) -> Distinct:
    rows = coded(name, block)
    if not isinstance(rows, Coded):
        rows = _coded_numbers(rows)
    marks = np.zeros(len(rows.values), bool)
    if not kernels.codes.mark(rows.codes, marks):
        raise InputError(f"{name} is a damaged dictionary column: a code lies outside it")
    used = np.flatnonzero(marks)
    if isinstance(rows.values, np.ndarray):
        return Distinct(name, rows.values[used], rows.codes, used)
    values = np.fromiter((rows.values[code] for code in used.tolist()), object, len(used))
    return Distinct(name, values, rows.codes, used)


def flags_of(block: Block) -> Array | None:
    """Whole numbers that are all 0 or 1, as bytes. None for anything else."""
    if not is_numeric(block) or block.dtype.kind == "f":
        return None
    flags = np.empty(len(block), np.int8)
    return flags if kernels.codes.narrow_flags(block, flags) else None


def ignored_rows(name: str, block: Array | Coded, ignore: Ignore) -> Array:
    if isinstance(block, np.ndarray):
        return np.zeros(block.shape, bool) if isinstance(ignore, str) else block == ignore
    values = distinct(name, block)
    return values.spread(np.array([_is(value, ignore) for value in values.values], bool))


def labels_in(name: str, block: Block, ignore: Ignore = None) -> Distinct:
    values = distinct(name, block)
    if values.values.dtype == np.int64 or set(map(type, values.values)) == {str}:
        return values
    return values.converted(lambda value: ignore if _is(value, ignore) else label_of(value))


def encode(
    blocks: Mapping[str, Block], known: Vocabulary, ignore: Ignore = None
) -> tuple[Vocabulary, list[Array]]:
    """The vocabulary of some blocks of labels, and each as ids. `ignore` becomes MISS."""
    if (
        known.fixed
        and known.is_range
        and not (isinstance(ignore, int) and 0 <= ignore < len(known))
    ):
        tops = map(_top_id, blocks.values())
        if all(top is not None and top < len(known) for top in tops):
            return known, list(blocks.values())  # type: ignore[arg-type]
    columns = [labels_in(name, block, ignore) for name, block in blocks.items()]
    vocabulary = known if known.fixed else _found(columns, known, ignore)
    return vocabulary, [ids_of(column, vocabulary, ignore) for column in columns]


def ids_of(column: Distinct, vocabulary: Vocabulary, ignore: Ignore = None) -> Array:
    ids = vocabulary.find(column.values)
    ids[equal_to(column.values, ignore)] = MISS
    if (unknown := ids == ABSENT).any():
        column.refuse(
            unknown,
            lambda label: (
                f"{brief(label)} is not one of the labels ({vocabulary}); "
                "declare it in labels=, or leave it out with ignore="
            ),
        )
    return column.spread(ids.astype(np.int16 if len(vocabulary) < 2**15 else np.int32))


def equal_to(values: Array, label: Ignore) -> Array:
    """Which of some checked labels are `label`."""
    comparable = label is not None and (values.dtype == object or not isinstance(label, str))
    return (
        np.asarray(values == np.array(label, object if values.dtype == object else None))
        if comparable
        else np.zeros(len(values), bool)
    )


def _found(columns: list[Distinct], known: Vocabulary, ignore: Ignore) -> Vocabulary:
    kept = [column.values[~equal_to(column.values, ignore)] for column in columns]
    vocabulary = Vocabulary.found(*kept)
    # Numbers sort before text, so the ends show whether there are both.
    ends = [*known.outline().tolist(), *vocabulary.outline().tolist()]
    if len(set(map(type, ends))) > 1:
        model = known.tolist()[0] if len(known) else next(v[:1].tolist()[0] for v in kept if len(v))
        for column in columns:
            wrong = np.array([type(value) is not type(model) for value in column.values.tolist()])
            if (wrong := wrong & ~equal_to(column.values, ignore)).any():
                column.refuse(wrong, lambda label: mixed_kinds(label, model))
    return vocabulary


def _coded_numbers(numbers: Array) -> Coded:
    if numbers.dtype == bool:
        numbers = numbers != 0  # A view of other data may hold bytes above 1.
        return Coded(numbers.view(np.uint8), np.arange(2))
    room = 4 * len(numbers) + 1024
    if (top := _top_id(numbers)) is not None and top < room:
        return Coded(numbers, np.arange(top + 1))
    low, high = (numbers.min().item(), numbers.max().item()) if len(numbers) else (1, 0)
    if -(2**62) < low <= high < 2**62:
        whole = numbers.astype(np.int64, copy=False)
        if numbers.dtype.kind != "f" or (whole == numbers).all():
            low, high, numbers = int(low), int(high), whole
            if high - low < room:
                return Coded(numbers - low, np.arange(low, high + 1))
    values, codes = np.unique(numbers, return_inverse=True)
    return Coded(codes, values)


def _top_id(block: Block) -> int | None:
    """The greatest of some integers. None if they are something else, or one is negative."""
    if not isinstance(block, np.ndarray) or block.dtype.kind not in "iu" or block.dtype == "u8":
        return None
    # Read as unsigned, a negative id is past the top of its type, so one pass checks both ends.
    top = int(block.view(f"u{block.itemsize}").max(initial=0))
    return top if top <= np.iinfo(block.dtype).max else None


def _is(value: Any, ignore: Ignore) -> bool:
    try:
        return ignore is not None and bool(label_of(value) == ignore)
    except ValueError:
        return isinstance(value, float | np.floating) and bool(value == ignore)


def _objection(convert: Callable[[Any], Any], value: Any) -> Exception | None:
    try:
        convert(value)
    except (ValueError, TypeError) as error:
        return error
    return None
