"""Applying `where` to rows, and to whole partitions and row groups before they are read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from streameval.errors import RowError
from streameval.inputs.clocks import Clock
from streameval.inputs.values import Array
from streameval.sources.cells import roles
from streameval.sources.cells.reading import Reading
from streameval.sources.cells.roles import Roles
from streameval.sources.cells.times import TimeReader
from streameval.sources.cells.where import FAILS, UNCLEAR, Condition
from streameval.sources.rows import Rows


class Sieve:
    def __init__(
        self, reading: Reading, wanted: Roles, times: TimeReader, clock: Clock | None,
        looks_for_days: bool,
    ) -> None:  # fmt: skip
        """`times` reads the time column. Without one, a time format is for these conditions."""
        self.conditions = [Condition(text) for text in reading.where or ()]
        format = None if clock else reading.time_format
        self._readers = [
            times
            if roles.like(each.column, wanted.get("time", ()))
            else TimeReader(format, looks_for_days or not clock)
            for each in self.conditions
        ]
        self._clock, self._key_fails = clock, cache(self._fails)

    def apply(self, rows: Rows, keep: Array) -> Iterator[tuple[str, RowError]]:
        """Clears `keep` where a condition is not met, and gives the rows that it cannot judge."""
        columns = rows.roles.get("where", [])
        found = [
            condition.test(rows.columns[name], reader, self._clock)
            for condition, name, reader in zip(self.conditions, columns, self._readers, strict=True)
        ]
        for each in found:
            keep &= each != FAILS
        for condition, name, each in zip(self.conditions, columns, found, strict=True):
            if len(unclear := np.flatnonzero(keep & (each == UNCLEAR))):
                keep[unclear] = False
                yield name, condition.objection(rows.columns[name], unclear)

    def rules_out(self, keys: Mapping[str, Any]) -> bool:
        """Whether no row of a partition is wanted."""
        return any(
            self._key_fails(place, keys[name])
            for place, condition in enumerate(self.conditions)
            for name in roles.like(condition.column, list(keys))[:1]
        )

    def range_tests(self, found: Roles) -> dict[str, list[Callable[[Any], bool]]]:
        """For each column, whether a wanted row may lie between its least and its greatest."""
        tests: dict[str, list[Callable[[Any], bool]]] = {}
        for condition, name, reader in zip(
            self.conditions, found.get("where", ()), self._readers, strict=True
        ):
            test = partial(condition.may_hold, reader=reader, clock=self._clock)
            tests.setdefault(name, []).append(test)
        return tests

    def _fails(self, place: int, key: Any) -> bool:
        return not self.conditions[place].test([key], self._readers[place], self._clock)[0]
