"""What Grouped and Windowed share: the template's own tables, with one more key column in front."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator, check_template
from streameval.counts.counts import Counts
from streameval.counts.slots import Dimension
from streameval.errors import InputError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Batch
from streameval.inputs.values import Array

T = TypeVar("T", bound=Accumulator)

BLOCK_CELLS = 1 << 18
"""How many keys times labels are worked out at once."""


class Wrapper(Accumulator, Generic[T]):
    _role: ClassVar[str]
    """The argument of `update` that gives the keys."""

    _template: T

    def __init__(
        self, template: T, settings: dict[str, Any], dimension: Callable[[Undo], Dimension]
    ) -> None:
        check_template(template)
        if self._role in template._column_roles()[0]:
            raise InputError(f"{self._kind} cannot be nested in itself; by= takes several columns")
        self._template, inner = template.empty_like(), template._ledger
        described = {"template": template._described(), **settings}
        super().__init__(described, inner.task, [dimension, *inner.dimensions])

    def total(self) -> T:
        """All the rows, as one accumulator like the template."""
        return self._template._holding(self._counts().pooled())

    def _overall(self) -> Accumulator:
        return self.total()._overall()

    def _rows_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Batch:
        try:
            return self._template._read(*args, **kwargs)
        except TypeError:
            try:
                inspect.signature(self._template.update).bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{self._kind}.update() {error}") from None
            raise

    def _sliced(self, counts: Counts) -> T:
        """It lists only the labels that it would have found by itself."""
        return self._template._holding(counts.pruned())

    def _each(self, counts: Counts) -> Iterator[tuple[Any, T]]:
        keys = counts.keys[0].tolist()
        return ((key, self._sliced(counts.within(place))) for place, key in enumerate(keys))

    def _by_key(
        self, counts: Counts, metrics: Sequence[str], zero_division: float = 0.0
    ) -> list[dict[str, float]]:
        """Each key's metrics, over any inner wrapper's keys."""
        inner = self._template.empty_like()._overall()  # A new one, so that each call may warn.
        if type(inner).compute is not saving.KINDS[inner._kind].compute:  # A subclass's own.
            slices = (each._overall() for _, each in self._each(counts))
            return [each.compute(*metrics, zero_division=zero_division) for each in slices]
        if not counts.rows:
            inner.compute(*metrics, zero_division=zero_division)  # Checks the names.
        counts = counts.pooled(depth=1) if counts.keys[1:] else counts
        results: list[Any] = [None] * len(counts.keys[0])
        # A label that only other keys have met can still be asked for by name.
        names_a_label = any(str(name).endswith("]") for name in metrics)
        for block in _blocks(counts):
            some = counts.among(block)
            some = some if some is counts or names_a_label else some.pruned()
            values = inner._values(some, metrics, zero_division)
            rows = zip(*(each.tolist() for each in values.values()), strict=True)
            for place, row in zip(block.tolist(), rows, strict=True):
                results[place] = dict(zip(values, row, strict=False))
        return results

    def _entries(self, counts: Counts, chosen: Array, intervals: bool) -> list[dict[str, Any]]:
        """As a report lists some groups or windows."""
        if not len(chosen):
            return []
        counts = counts.among(chosen)
        found = zip(counts.rows_by_key().tolist(), self._by_key(counts, ()), strict=True)
        entries = [{"rows": rows, "metrics": metrics} for rows, metrics in found]
        for entry, (_, each) in zip(entries, self._each(counts) if intervals else (), strict=False):
            entry["intervals"] = each._overall()._intervals()
        return entries

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        needed, optional = self._template._column_roles()
        return (*needed, self._role), optional


def _blocks(counts: Counts) -> Iterator[Array]:
    """Keys that answer the same questions, since they all have scores or all lack some."""
    lacking = counts.rows_by_key(unscored_only=True) > 0
    step = max(BLOCK_CELLS // max(len(counts.labels), 1), 1)
    for alike in (np.flatnonzero(lacking), np.flatnonzero(~lacking)):
        yield from (alike[start : start + step] for start in range(0, len(alike), step))
