"""Counting rows from files, and dealing with the bad ones."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.errors import InputError, MissingError, RowError, UnskippableError
from streameval.sources.cells.reader import CellReader
from streameval.sources.cells.relabelling import as_numbers_if_possible
from streameval.sources.cells.roles import MATRIX_ROLES, Roles, in_label_order, labels_of
from streameval.sources.joins.truth import TRUTH
from streameval.sources.rows import Rows

_CAUSES = {
    "y_true": "label",
    "y_score": "score",
    "sample_weight": "weight",
    "by": "key",
    "time": "time",
}


@dataclass(frozen=True)
class Reading:
    """How cells are read."""

    skip_bad_rows: bool = False
    ignore_case: bool = False
    ids: bool = False
    encoding: str = "utf-8"


class Feeder:
    """Threads may share one."""

    def __init__(self, template: Accumulator, roles: Roles, reading: Reading) -> None:
        """Where labels are undeclared and each has a column, the columns' names declare them."""
        columns = next((roles[role] for role in MATRIX_ROLES if len(roles.get(role, ())) > 1), None)
        if columns and Handle(template).settings.get("labels", ()) is None:
            template = Handle(template).with_settings(labels=labels_of(columns))
        self._reading, self._lock = reading, threading.Lock()
        self._cells = CellReader(template, "y_score" in roles, reading.ignore_case, reading.ids)
        self._acc = template.empty_like()
        self.skipped = Counter[str]()

    def result(self) -> Accumulator:
        return as_numbers_if_possible(self._acc)

    def add(self, rows: Rows, roles: Roles) -> None:
        bad = np.array(list(rows.malformed), np.int64)
        if rows.malformed:
            first = min(rows.malformed)
            self._skip(
                "malformed",
                len(rows.malformed),
                lambda: f"{rows.locate(first, '')}: {rows.malformed[first]}",
            )
        if len(bad) == len(rows):
            return
        ordered = in_label_order(roles, Handle(self._acc).declared).items()
        cells = {role: {name: rows.columns[name] for name in names} for role, names in ordered}
        arguments = self._cells.arguments(cells)
        while len(bad) < len(rows):
            keep = np.bincount(bad, minlength=len(rows)) == 0 if len(bad) else None
            try:
                self._acc.update(**arguments, mask=keep)
                return
            except RowError as error:
                self._drop(error, rows, _columns_for(error.argument, roles))
                bad = np.union1d(bad, error.rows)
            except InputError as error:
                raise InputError(f"from {rows.locate(0, '')}: {error}") from None

    def _drop(self, error: RowError, rows: Rows, columns: list[str]) -> None:
        def message() -> str:
            column = f", column {columns[0].removeprefix(TRUTH)!r}" if len(columns) == 1 else ""
            return f"{rows.locate(int(error.rows[0]), columns[0])}{column}: {error.problem}"

        if isinstance(error, UnskippableError):
            raise InputError(message())
        state = "no" if isinstance(error, MissingError) else "bad"
        self._skip(
            f"{state} {_CAUSES.get(error.argument.partition('[')[0], 'prediction')}",
            len(np.unique(error.rows)),
            message,
        )

    def _skip(self, cause: str, rows: int, message: Callable[[], str]) -> None:
        if not self._reading.skip_bad_rows:
            raise InputError(f'{message()} (on_bad_row="skip" leaves such rows out)')
        with self._lock:
            self.skipped[cause] += rows


def _columns_for(argument: str, roles: Roles) -> list[str]:
    """An argument such as `by[1]` is one of its role's columns."""
    role, _, place = argument.partition("[")
    return [roles[role][int(place[:-1])]] if place else roles[role]
