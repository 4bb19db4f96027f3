"""What Grouped and Windowed share: the template's own tables, with one more key column in front."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator, check_template
from streameval.counts.counts import Counts
from streameval.counts.pieces import Ids
from streameval.errors import InputError
from streameval.inputs.batch import Chunk
from streameval.inputs.blocks import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.intervals import Interval

T = TypeVar("T", bound=Accumulator)


class Templated(Accumulator, Generic[T]):
    """Takes its labels and their rules from another accumulator's settings."""

    _template: T

    @classmethod
    def _from_settings(cls, settings: Mapping[str, Any]) -> Self:
        return super()._from_settings({**settings, "template": saving.build(settings["template"])})

    def _with_settings(self, **changes: Any) -> Self:
        changed = self._template._with_settings(**changes)._described()
        return self._from_settings(self._settings | {"template": changed})

    @property
    def _core(self) -> Accumulator:
        return self._template._core

    @property
    def _has_label_ids(self) -> bool:
        return any(Ids.LABEL in piece.columns for piece in self._pieces)

    def _admit(self, seen: Vocabulary, parts: Sequence[Counts]) -> Vocabulary:
        return self._template._admit(seen, parts)


class Wrapper(Templated[T]):
    _role: ClassVar[str]
    """The argument of `update` that gives the keys."""

    def __init__(self, template: T, settings: dict[str, Any]) -> None:
        check_template(template)
        if self._role in template._column_roles()[0]:
            raise InputError(f"{self._kind} cannot be nested in itself; by= takes several columns")
        self._template = template.empty_like()
        blank = Counts(template._blank.labels, (Vocabulary.found(), *template._blank.keys), {})
        super().__init__({"template": template._described(), **settings}, blank, template._pieces)

    def total(self) -> T:
        """All the rows, as one accumulator like the template."""
        return self._total(self._counts())

    def _total(self, counts: Counts) -> T:
        return self._pooled(counts, np.ones(len(counts.keys[0]), np.int64))

    def _pooled(self, counts: Counts, factors: Array) -> T:
        return self._sliced(counts.pooled(factors))

    def _each(self, counts: Counts) -> Iterator[tuple[Any, T]]:
        return (
            (key, self._sliced(counts.within(i))) for i, key in enumerate(counts.keys[0].tolist())
        )

    def _sliced(self, counts: Counts) -> T:
        """It lists only the labels that it would have found by itself."""
        return self._template._holding(counts.pruned(self._has_label_ids))

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        needed, optional = self._template._column_roles()
        return (*needed, self._role), optional

    def _measures(self, names: Sequence[str]) -> dict[str, float]:
        return self.total()._measures(names)

    def _interval(self, name: str) -> Interval:
        return self.total()._interval(name)

    def _entry(self, intervals: bool = False) -> dict[str, Any]:
        return self.total()._entry(intervals)

    def _count(self, chunk: Chunk, known: Vocabulary) -> Counts | None:
        return self._template._count(chunk, known)

    def _check_keys(self, parts: Sequence[Counts], depth: int = 0) -> None:
        self._template._check_keys(parts, depth + 1)

    def _folded(self, counts: Counts, depth: int = 0) -> Counts:
        return self._template._folded(counts, depth + 1)

    def _fault(self, counts: Counts) -> str:
        return self._template._fault(counts)
