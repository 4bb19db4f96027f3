"""The axes of labels, and what they refuse."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from streameval.errors import InputError, RowError, UnskippableError, brief
from streameval.inputs.axis import Axis, NewValues, Undo
from streameval.inputs.distinct import rows_holding
from streameval.inputs.values import Array, Values, head
from streameval.inputs.vocabulary import Ignore, Label, Vocabulary

_NOT_MET = ...
"""Keeps the place of a negative label that no row has had. An ellipsis is nobody's label."""


class Labels(Axis):
    """An axis of labels, which are all text or all numbers.

    Once they are fixed, by `labels=` or by the number of score columns, none is added.
    """

    may_skip_lookup = True

    def answers(self, values: Values, name: str) -> Array:
        """Return the id of each prediction, with the ignored value's for any that is no label."""
        ids = self.ids(values, name)
        is_label = ids.view(np.uint64) < self.size  # Negative ids become huge.
        return np.where(is_label, ids, self.ignored)

    def adopt(self, vocabulary: Vocabulary) -> Array | None:
        if not len(vocabulary):
            return None
        if self.size and vocabulary != self._start:
            self._check_can_join(vocabulary)
        return super().adopt(vocabulary)

    def _check_can_join(self, other: Vocabulary) -> None:
        """Raise if another state's labels cannot be added to these."""
        if self.fixed and other.fixed:
            raise InputError(f"{len(other)} columns cannot be added to {self.size} columns")
        if self.fixed:
            outside = other.values[self._start.find(other.values) < 0]
            if len(outside):
                raise InputError(
                    f"label {brief(outside[0])} is not among the {self.size} columns, which stand "
                    f"for {self._start}; name the columns with labels="
                )
        ours = self._first_label()
        theirs = other.values[0]
        if other.is_text and not isinstance(ours, str):
            raise InputError(_mixed_kinds(theirs, ours))
        if isinstance(ours, str) and not other.is_text:
            raise InputError(_mixed_kinds(ours, theirs))

    def _first_label(self) -> Label:
        labels = self._start.values[:1].tolist() or self._added
        return labels[0]

    def _admit(self, new: NewValues) -> None:
        if self.size:
            first_label = self._first_label()
        else:
            _, first_column = next(iter(new.values()))
            first_label = first_column.values[0]
        label_type = type(first_label)
        for name, (rows, column) in new.items():
            are_refused = [self.fixed or type(label) is not label_type for label in column.values]
            if any(are_refused):
                places, label = rows_holding(column, are_refused)
                problem = (
                    self._undeclared(label) if self.fixed else _mixed_kinds(label, first_label)
                )
                raise RowError(name, rows[places], problem)
        super()._admit(new)

    def _undeclared(self, label: Label) -> str:
        """Return the message for a label that is not among the fixed ones."""
        message = (
            f"{brief(label)} is not one of the labels ({self._start}); "
            "declare it in labels=, or leave it out with ignore="
        )
        if self._start.is_text and type(label) is int and 0 <= label < self.size:
            message += "; if rows hold ids, make labels= a mapping from each id to its name"
        return message


class LabelsWithIds(Labels):
    """Declared names, for which a row may also give the id: as a number, or as a file's text."""

    def _choose_lookup(self, is_range: bool) -> None:
        super()._choose_lookup(is_range)
        if self._start.is_id(self._ignore):
            self.ignored = self._ignore

    def _aliases(self) -> dict[Any, int]:
        ids = range(self.size)
        return {id: id for id in ids} | {str(id): id for id in ids}

    def _numbers(self) -> Array:
        return np.arange(self.size)


class BinaryLabels(Labels):
    """A binary task's labels. Id 1 is the positive one, and id 0 the other, once it is known."""

    def __init__(self, undo: Undo, positive: Label, negative: Label | None, ignore: Ignore) -> None:
        self._positive = positive
        self._is_negative_declared = negative is not None
        super().__init__(undo, _in_id_order(negative, positive), ignore=ignore)

    @property
    def is_blank(self) -> bool:
        return self._start.values[0] is _NOT_MET

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        if self._sorted is None:
            self._sorted = _in_sorted_order(*self._start.values.tolist()), None
        return self._sorted

    def learn_early(self, true: Values) -> None:
        """Take the negative label from the first rows, which nearly always show it."""
        for value in head(true):
            label = self._as_key(value)
            if label not in (self._positive, self._ignore):
                if type(label) is type(self._positive):
                    self._restart(_in_id_order(label, self._positive))
                return

    def adopt(self, vocabulary: Vocabulary) -> None:
        ours, _ = self.sorted()
        labels = Vocabulary.found(ours.values, vocabulary.values).tolist()
        if len(set(map(type, labels))) > 1:
            raise InputError(_mixed_kinds(labels[-1], labels[0]))
        if len(labels) > 2:
            raise InputError(
                f"Binary takes positive={brief(self._positive)} and one other label, not all of "
                f"{brief(labels)}; name the two labels with positive= and negative=, "
                "leave one out with ignore=, or use Multiclass"
            )
        if len(labels) > len(ours):
            negative = labels[1] if labels[0] == self._positive else labels[0]
            self._restart(_in_id_order(negative, self._positive))

    def _admit(self, new: NewValues) -> None:
        """Take the first new label of the positive one's type as the negative. Refuse any other."""
        negative = self._start.tolist()[0]
        for _, column in new.values():
            are_alike = [type(label) is type(self._positive) for label in column.values]
            if negative is _NOT_MET and any(are_alike):
                is_only_value = len(are_alike) == 1
                negative = column.values[0] if is_only_value else rows_holding(column, are_alike)[1]
        for name, (rows, column) in new.items():
            are_refused = [label != negative for label in column.values]
            if any(are_refused):
                places, label = rows_holding(column, are_refused)
                # Unless it is declared, the rows that were taken as negative may be the bad ones.
                error = RowError if self._is_negative_declared else UnskippableError
                raise error(name, rows[places], self._no_room_for(label, negative))
        self._restart(_in_id_order(negative, self._positive))

    def _build_hash_table(self) -> Array:
        # No label is ever inserted into a binary task's table, so axes can share one.
        table = self._hash_table = _shared_hash_table(*self._start.values.tolist(), self._ignore)
        return table

    def _no_room_for(self, label: Label, negative: object) -> str:
        """Return the message for a label that can be neither the positive nor the negative one."""
        if negative is _NOT_MET:
            return (
                f"{brief(label)} and positive={brief(self._positive)} mix text with numbers; "
                "name the positive label with positive="
            )
        return (
            f"{brief(label)} is a third label, besides {brief(negative)} and "
            f"positive={brief(self._positive)}; name the two labels with positive= and negative=, "
            "leave one out with ignore=, or use Multiclass"
        )


# Nearly every binary task has the same two labels, so what follows from them is worked out once.


@lru_cache(maxsize=64)
def _in_id_order(negative: Any, positive: Label) -> Vocabulary:
    """Return a binary task's negative label, or a stand-in for it, and then the positive one."""
    pair = [_NOT_MET if negative is None else negative, positive]
    return Vocabulary(np.array(pair, np.int64 if type(negative) is int else object))


@lru_cache(maxsize=64)
def _in_sorted_order(negative: Any, positive: Label) -> Vocabulary:
    """Return those of a binary task's labels that have been met, sorted."""
    return Vocabulary.found([positive] if negative is _NOT_MET else [negative, positive])


@lru_cache(maxsize=64)
def _shared_hash_table(negative: Any, positive: Label, ignore: Ignore) -> Array:
    """Return the table in which kernels look up a binary task's labels."""
    return Axis([], _in_id_order(negative, positive), ignore=ignore)._build_hash_table()


def _mixed_kinds(one: Label, other: Label) -> str:
    return f"labels {brief(one)} and {brief(other)} mix text with numbers; convert one to the other"
