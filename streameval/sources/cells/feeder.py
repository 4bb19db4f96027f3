"""Counting rows from files, and dealing with the bad ones."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.labelling import Labelling
from streameval.errors import COUNT_AS_WRONG, InputError, MissingError, RowError, UnskippableError
from streameval.inputs.values import Array
from streameval.sources.cells.label_columns import in_label_order, with_columns_as_labels
from streameval.sources.cells.ranges import edges_for
from streameval.sources.cells.reader import CellReader
from streameval.sources.cells.reading import Reading
from streameval.sources.cells.relabelling import as_numbers_if_possible, merged
from streameval.sources.cells.roles import PREDICTIONS, SCORES, Roles
from streameval.sources.cells.sieve import Sieve
from streameval.sources.cells.times import TimeReader
from streameval.sources.rows import ASSUMED, Cells, Rows, own_name

_CAUSES = {
    "y_true": "label",
    **dict.fromkeys(SCORES, "score"),
    "cluster": "cluster",
    "sample_weight": "weight",
    "by": "key",
    "over": "level",
    "time": "time",
    "id": "id",
    "where": "where value",
}


class Outcome(NamedTuple):
    acc: Accumulator
    skipped: Counter[str]
    """Bad rows, by cause."""
    labelling: Labelling | None = None
    """Where labels may be late or missing."""

    def plus(self, *others: Outcome) -> Outcome:
        every = self, *others
        # One with no rows has had nothing to settle its labels.
        counted = [each.acc for each in every if each.acc.rows] or [self.acc]
        return Outcome(
            merged(counted) if counted[1:] else counted[0],
            sum((each.skipped for each in every), Counter[str]()),
            Labelling.sum(each.labelling for each in every),
        )


class Feeder:
    """Threads may share one once it `is_settled`: the first rows show how the rest are read."""

    def __init__(
        self, template: Accumulator, wanted: Roles, reading: Reading, looks_for_days: bool,
        uncut: Sequence[str] = (),
    ) -> None:  # fmt: skip
        self._template, self._wanted, self._reading = template, wanted, reading
        self._uncut = uncut
        self.times = TimeReader(reading.time_format, looks_for_days)
        self.clock, self.skips_bad_rows = Handle(template).clock, reading.skip_bad_rows
        self.sieve = Sieve(reading, wanted, self.times, self.clock, looks_for_days)
        self.labelling: Labelling | None = None
        self._acc: Accumulator | None = None
        self._skipped, self._lock = Counter[str](), threading.Lock()
        self.is_settled = False
        # The jackknife spreads rows with no cluster by their order, and runs should repeat.
        self._keeps_order = "cluster" in Handle(template).optional and "cluster" not in wanted

    def take(self) -> Outcome:
        """What has been counted since this was last called."""
        if self._acc is None:
            roles = {role: ",".join(names).split(",") for role, names in self._wanted.items()}
            acc = with_columns_as_labels(self._template, roles, [])
        else:
            acc, self._acc = as_numbers_if_possible(self._acc), self._acc.empty_like()
        skipped, self._skipped = self._skipped, Counter()
        return Outcome(acc, skipped, self.labelling)

    def add(self, rows: Rows, only: Array | None = None) -> None:
        if not len(rows):
            return
        acc = self._begun(rows)
        keep = self.wanted_rows(rows)
        keep = keep if only is None else only & (True if keep is None else keep)
        if keep is not None and not keep.any():
            return
        ordered = in_label_order(rows.roles, Handle(acc).declared)
        arguments = self._cells.arguments(
            {
                role: {name: rows.columns[name] for name in names}
                for role, names in ordered.items()
                if role not in ("where", "id")
            }
        )
        self.is_settled = not self._keeps_order
        while keep is None or keep.any():
            try:
                acc.update(**arguments, mask=keep)
                return
            except RowError as error:
                self.drop(error, rows, _columns_for(error.argument, rows.roles))
                keep = np.ones(len(rows), bool) if keep is None else keep
                keep[error.rows] = False
            except InputError as error:
                raise InputError(f"from {rows.locate(0, '')}: {error}") from None

    def _begun(self, rows: Rows) -> Accumulator:
        with self._lock:
            if self._acc is None:
                each = (rows.roles.get(role, []) for role in ("y_true", *PREDICTIONS))
                named: Cells = next(
                    (rows.columns[names[0]] for names in each if len(names) == 1), []
                )
                template = with_columns_as_labels(self._template, rows.roles, named)
                over = zip(Handle(template).over, rows.roles.get("over", ()), strict=True)
                labels = {n for role in ("y_true", *PREDICTIONS) for n in rows.roles.get(role, ())}
                uncut = {
                    n: rows.columns[c] for n, c in over if n in self._uncut and c not in labels
                }
                if edges := edges_for(uncut):
                    template = Handle(template).with_bins(edges)
                self._cells = CellReader(template, rows.roles, self._reading, self.times)
                self._acc = template
            return self._acc

    def sound_rows(self, rows: Rows) -> Array:
        keep = np.ones(len(rows), bool)
        if rows.malformed:
            first = min(rows.malformed)
            message = lambda: f"{rows.locate(first, '')}: {rows.malformed[first]}"  # noqa: E731
            self._skip("malformed", len(rows.malformed), message)
            keep[list(rows.malformed)] = False
        return keep

    def wanted_rows(self, rows: Rows) -> Array | None:
        """None for all."""
        if rows.kept is not None:
            return None if rows.kept.all() else rows.kept.copy()
        if not (rows.malformed or self.sieve.conditions):
            return None
        for column, error in self.sieve.apply(rows, keep := self.sound_rows(rows)):
            self.drop(error, rows, [column])
        return keep

    def drop(self, error: RowError, rows: Rows, columns: list[str]) -> None:
        """Counts the error's rows as skipped, or raises if bad rows are not to be."""

        def message() -> str:
            column = f", column {own_name(columns[0])!r}" if len(columns) == 1 else ""
            return f"{rows.locate(int(error.rows[0]), columns[0])}{column}: {error.problem}"

        if columns == [ASSUMED]:
            raise InputError(f"unlabelled= names a label that cannot be counted: {error.problem}")
        if isinstance(error, UnskippableError):
            is_answer = error.argument in PREDICTIONS
            raise InputError(message() + f" ({_FOR_ANSWERS})" * is_answer)
        role = error.argument.partition("[")[0]
        state = "no" if isinstance(error, MissingError) else "bad"
        cause = f"{state} {_CAUSES.get(role, 'prediction')}"
        is_answer = error.remedy == COUNT_AS_WRONG
        self._skip(cause, len(np.unique(error.rows)), message, _FOR_ANSWERS if is_answer else "")

    def _skip(self, cause: str, rows: int, message: Callable[[], str], remedy: str = "") -> None:
        if not self.skips_bad_rows:
            remedy = remedy or 'on_bad_row="skip" leaves such rows out'
            raise InputError(f"{message()} ({remedy})")
        with self._lock:
            self._skipped[cause] += rows


_FOR_ANSWERS = f"{COUNT_AS_WRONG}, and extract= takes the label out of free text"
"""Skipping the rows that a model failed on would flatter it."""


def _columns_for(argument: str, roles: Roles) -> list[str]:
    """An argument such as `by[1]` is one of its role's columns."""
    role, _, place = argument.partition("[")
    return [roles[role][int(place[:-1])]] if place else roles[role]
