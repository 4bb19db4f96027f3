"""The axes of labels, and what they refuse."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streameval.errors import InputError, RowError, UnskippableError, brief
from streameval.inputs.axis import Axis, Undo
from streameval.inputs.distinct import holding
from streameval.inputs.values import Array, Coded, Values
from streameval.inputs.vocabulary import Ignore, Label, Vocabulary


class Labels(Axis):
    """All text or all numbers. Once they are fixed, by `labels=` or by columns, none is added."""

    keeps_numbers = True

    def answers(self, values: Values, name: str) -> Array:
        """Like `ids`, with that of the ignored value for whatever is no label."""
        ids = self.ids(values, name)
        return np.where(ids.view(np.uint64) < self.size, ids, self.ignored)

    def adopt(self, vocabulary: Vocabulary) -> Array | None:
        if vocabulary != self._start and len(vocabulary) and self.size:
            self._check_joinable(vocabulary)
        return super().adopt(vocabulary) if len(vocabulary) else None

    def _check_joinable(self, other: Vocabulary) -> None:
        if self.fixed and other.fixed:
            raise InputError(f"{len(other)} columns cannot be added to {self.size} columns")
        if self.fixed and len(outside := other.values[self._start.find(other.values) < 0]):
            raise InputError(
                f"label {brief(outside[0])} is not among the {self.size} columns, which stand for "
                f"{self._start}; name the columns with labels="
            )
        if isinstance(ours := self._example(), str) != other.is_text:
            pair = (other.values[0], ours) if other.is_text else (ours, other.values[0])
            raise InputError(_mixed_kinds(*pair))

    def _example(self) -> Label:
        return (self._start.values[:1].tolist() or self._added)[0]

    def _admit(self, new: Mapping[str, tuple[Array, Coded]]) -> None:
        model = self._example() if self.size else next(iter(new.values()))[1].values[0]
        for name, (rows, found) in new.items():
            wrong = [self.fixed or type(label) is not type(model) for label in found.values]
            if any(wrong):
                places, label = holding(found, wrong)
                problem = (
                    f"{brief(label)} is not one of the labels ({self._start}); "
                    f"declare it in labels=, or leave it out with ignore="
                )
                if self._start.is_text and type(label) is int and 0 <= label < self.size:
                    problem += "; if rows hold ids, make labels= a mapping from each id to its name"
                raise RowError(
                    name, rows[places], problem if self.fixed else _mixed_kinds(label, model)
                )
        super()._admit(new)


class LabelsWithIds(Labels):
    """Declared names, for which a row may also give the id: as a number, or as a file's text."""

    def _settle(self, is_range: bool) -> None:
        super()._settle(is_range)
        if self._start.is_id(self._ignore):
            self.ignored = self._ignore

    def _aliases(self) -> dict[Any, int]:
        ids = range(self.size)
        return {id: id for id in ids} | {str(id): id for id in ids}

    def _numbers(self) -> Array:
        return np.arange(self.size)


class TwoLabels(Labels):
    """Id 1 is the positive label, and id 0 the other, which may not have been met yet."""

    def __init__(self, undo: Undo, positive: Label, negative: Label | None, ignore: Ignore) -> None:
        self._positive, self._is_declared = positive, negative is not None
        super().__init__(undo, self._pair(negative), ignore=ignore)

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        if self._sorted is None:
            met = [label for label in self._start.tolist() if label is not ...]
            self._sorted = Vocabulary.found(met), None
        return self._sorted

    def adopt(self, vocabulary: Vocabulary) -> None:
        labels = Vocabulary.found(self.sorted()[0].values, vocabulary.values).tolist()
        if len(set(map(type, labels))) > 1:
            raise InputError(_mixed_kinds(labels[-1], labels[0]))
        if len(labels) > 2:
            raise InputError(
                f"Binary takes positive={brief(self._positive)} and one other label, not all of "
                f"{brief(labels)}; set positive= or ignore=, or use Multiclass"
            )
        if len(labels) > len(self.sorted()[0]):
            self._restart(self._pair(labels[labels[0] == self._positive]))

    def _admit(self, new: Mapping[str, tuple[Array, Coded]]) -> None:
        negative = self._start.tolist()[0]
        for _, found in new.values():
            alike = [type(label) is type(self._positive) for label in found.values]
            if negative is ... and any(alike):
                negative = holding(found, alike)[1]
        for name, (rows, found) in new.items():
            if any(third := [label != negative for label in found.values]):
                places, label = holding(found, third)
                error = RowError if self._is_declared else UnskippableError
                raise error(name, rows[places], self._no_room_for(label, negative))
        self._restart(self._pair(negative))

    def _pair(self, negative: Label | None) -> Vocabulary:
        """An ellipsis, which is nobody's label, keeps the place of one that has not been met."""
        pair = [... if negative is None else negative, self._positive]
        return Vocabulary(np.array(pair, np.int64 if type(negative) is int else object))

    def _no_room_for(self, label: Label, negative: object) -> str:
        if negative is ...:
            return (
                f"{brief(label)} and positive={brief(self._positive)} mix text with numbers; "
                "name the positive label with positive="
            )
        return (
            f"{brief(label)} is a third label, beside {brief(negative)} and "
            f"positive={brief(self._positive)}; set positive= or ignore=, or use Multiclass"
        )


def _mixed_kinds(one: Label, other: Label) -> str:
    return f"labels {brief(one)} and {brief(other)} mix text with numbers; convert one to the other"
