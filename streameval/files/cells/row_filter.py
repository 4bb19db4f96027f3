"""Applying `where` to rows, and to whole partitions and row groups before they are read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from streameval.errors import RowError
from streameval.files.cells import roles, spelling
from streameval.files.cells.comparing import FAILS, UNCLEAR
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.roles import Roles
from streameval.files.cells.times import TimeReader
from streameval.files.cells.where import Condition
from streameval.files.rows import Rows, as_pylist
from streameval.inputs.clocks import Clock
from streameval.inputs.values import Array

_ROWS_TO_COMPARE_WITH_KEYS = 1000


class RowFilter:
    """The row filter: all the conditions of `where`, each of which a wanted row must meet."""

    def __init__(
        self,
        reading: ReadOptions,
        wanted: Roles,
        times: TimeReader,
        clock: Clock | None,
        assumes_unit: bool,
    ) -> None:
        """Parse the conditions. `times` reads the time column.

        Other columns of times may have its format, or a usual spelling.
        """
        self.conditions = [Condition(text) for text in reading.where or ()]
        self._readers = [
            times
            if roles.like(condition.column, wanted.get("time", ()))
            else TimeReader(reading.time_format, assumes_unit or not clock, is_lenient=True)
            for condition in self.conditions
        ]
        self._clock = clock
        self._cached_key_fails = cache(self._key_fails)

    def apply(self, rows: Rows, keep: Array) -> Iterator[tuple[str, RowError]]:
        """Clear `keep` where a condition is not met.

        Yield a column's name and an error for the rows that a condition cannot judge.
        """
        self._check_columns(rows)
        columns = rows.roles.get("where", [])
        outcomes = [
            condition.test(rows.columns[name], reader, self._clock)
            for condition, name, reader in zip(self.conditions, columns, self._readers, strict=True)
        ]
        # A row that fails any condition is not wanted, so it cannot be a bad row.
        for outcome in outcomes:
            keep &= outcome != FAILS
        for condition, name, outcome in zip(self.conditions, columns, outcomes, strict=True):
            unclear = np.flatnonzero(keep & (outcome == UNCLEAR))
            if len(unclear):
                keep[unclear] = False
                yield name, condition.error_for(rows.columns[name], unclear)

    def check_values(self, is_shard: bool) -> None:
        """Once every row has been read, refuse a condition that has shown two meanings."""
        for condition in self.conditions:
            condition.check_values(is_shard)

    def _check_columns(self, rows: Rows) -> None:
        if rows.header is None:
            return
        names_by_role = (rows.roles[role] for role in roles.among(rows.roles, roles.LABEL_ROLES))
        labels = [names[0] for names in names_by_role if len(names) == 1]
        for condition in self.conditions:
            condition.check_columns(rows.header, labels)

    def agrees_with_partition_keys(self, rows: Rows, keys: Mapping[str, Any]) -> bool:
        """Return whether the first rows agree with the partition keys that conditions name.

        A file's own column may be named like a folder's key, and hold something else.
        """

        def spelled(cell: Any) -> str:
            return str(spelling.scalar(spelling.exact_number(cell)))

        for name in rows.roles["where"]:
            for key in roles.like(name, list(keys)):
                cells = as_pylist(rows.columns[name][:_ROWS_TO_COMPARE_WITH_KEYS])
                if set(map(spelled, cells)) - {spelled(keys[key])}:
                    return False
        return True

    def rules_out(self, keys: Mapping[str, Any]) -> bool:
        """Return whether a partition's keys show that none of its rows is wanted."""
        return any(
            self._cached_key_fails(place, keys[name])
            for place, condition in enumerate(self.conditions)
            for name in roles.like(condition.column, list(keys))[:1]
        )

    def range_tests(self, columns: Roles) -> dict[str, list[Callable[[Any], bool]]]:
        """Return tests, by column, of whether a wanted row may lie between two extremes."""
        tests: dict[str, list[Callable[[Any], bool]]] = {}
        for condition, name, reader in zip(
            self.conditions, columns.get("where", ()), self._readers, strict=True
        ):
            test = partial(condition.may_hold, reader=reader, clock=self._clock)
            tests.setdefault(name, []).append(test)
        return tests

    def _key_fails(self, place: int, key: Any) -> bool:
        outcomes = self.conditions[place].test([key], self._readers[place], self._clock)
        return bool(outcomes[0] == FAILS)
