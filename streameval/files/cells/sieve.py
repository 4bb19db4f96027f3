"""Applying `where` to rows, and to whole partitions and row groups before they are read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from streameval.errors import RowError
from streameval.files.cells import roles, spelling
from streameval.files.cells.comparing import FAILS, UNCLEAR
from streameval.files.cells.reading import Reading
from streameval.files.cells.roles import Roles
from streameval.files.cells.times import TimeReader
from streameval.files.cells.where import Condition
from streameval.files.rows import Rows, as_pylist
from streameval.inputs.clocks import Clock
from streameval.inputs.values import Array


class Sieve:
    def __init__(
        self,
        reading: Reading,
        wanted: Roles,
        times: TimeReader,
        clock: Clock | None,
        assumes_unit: bool,
    ) -> None:
        """`times` reads the time column. Others may have its format, or a usual spelling."""
        self.conditions = [Condition(text) for text in reading.where or ()]
        self._readers = [
            times
            if roles.like(each.column, wanted.get("time", ()))
            else TimeReader(reading.time_format, assumes_unit or not clock, is_lenient=True)
            for each in self.conditions
        ]
        self._clock, self._key_fails = clock, cache(self._fails)

    def apply(self, rows: Rows, keep: Array) -> Iterator[tuple[str, RowError]]:
        """Clears `keep` where a condition is not met, and gives the rows that it cannot judge."""
        self._check_columns(rows)
        columns = rows.roles.get("where", [])
        found = self._tested(rows)
        for each in found:
            keep &= each != FAILS
        for condition, name, each in zip(self.conditions, columns, found, strict=True):
            if len(unclear := np.flatnonzero(keep & (each == UNCLEAR))):
                keep[unclear] = False
                yield name, condition.objection(rows.columns[name], unclear)

    def check_values(self, is_shard: bool) -> None:
        """Once every row has been read, refuse a condition that has shown two meanings."""
        for condition in self.conditions:
            condition.check_values(is_shard)

    def _check_columns(self, rows: Rows) -> None:
        each = (rows.roles.get(role, ()) for role in ("y_true", *roles.PREDICTIONS))
        labels = [names[0] for names in each if len(names) == 1]
        for condition in self.conditions:
            condition.check_columns(rows.header, labels)

    def is_as_keys_say(self, rows: Rows, keys: Mapping[str, Any]) -> bool:
        """A file's own column may be named like a folder's key, and hold something else."""

        def spelled(cell: Any) -> str:
            return str(spelling.scalar(spelling.exact_number(cell)))

        return all(
            set(map(spelled, as_pylist(rows.columns[name][:1000]))) <= {spelled(keys[key])}
            for name in rows.roles["where"]
            for key in roles.like(name, list(keys))
        )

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

    def _tested(self, rows: Rows) -> list[Array]:
        each = zip(self.conditions, rows.roles.get("where", []), self._readers, strict=True)
        return [test.test(rows.columns[name], reader, self._clock) for test, name, reader in each]

    def _fails(self, place: int, key: Any) -> bool:
        return not self.conditions[place].test([key], self._readers[place], self._clock)[0]
