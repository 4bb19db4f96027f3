"""Counting rows from files, and dealing with the bad ones."""

from __future__ import annotations

import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streameval.accumulators.base import Accumulator, counted_labels, empty_accumulator
from streameval.errors import COUNT_AS_WRONG, InputError, MissingError, RowError, UnskippableError
from streameval.files.cells import markers
from streameval.files.cells.label_columns import in_label_order, with_columns_as_labels
from streameval.files.cells.ranges import edges_for
from streameval.files.cells.reader import CellReader
from streameval.files.cells.reading import Reading
from streameval.files.cells.relabelling import merged, with_final_labels
from streameval.files.cells.roles import PREDICTIONS, SCORES, Roles
from streameval.files.cells.sieve import Sieve
from streameval.files.cells.times import TimeReader
from streameval.files.rows import ASSUMED, Cells, Rows, own_name
from streameval.inputs.columns import values_of
from streameval.inputs.values import Array
from streameval.state.labelling import Labelling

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
        self,
        template: Accumulator,
        wanted: Roles,
        reading: Reading,
        assumes_unit: bool,
        uncut: Sequence[str] = (),
        is_shard: bool = False,
    ) -> None:
        """One that `is_shard` sees only some of the rows, so it cannot judge them as a whole."""
        self._template = template
        self._wanted = wanted
        self._reading = reading
        self._uncut = uncut
        self.times = TimeReader(reading.time_format, assumes_unit)
        spec = template.spec
        self.clock = spec.windows.clock if spec.windows else None
        self.skips_bad_rows = reading.skip_bad_rows
        self.sieve = Sieve(reading, wanted, self.times, self.clock, assumes_unit)
        self.labelling: Labelling | None = None
        self._acc: Accumulator | None = None
        self._skipped = Counter[str]()
        self._lock = threading.Lock()
        self.is_settled = False
        # The jackknife spreads rows with no cluster by their order, and runs should repeat.
        self._keeps_order = spec.has_clusters and "cluster" not in wanted
        self._watch = None if is_shard else markers.MarkerWatch()
        self._marked: dict[str, Accumulator] = {}
        """Rows with a label such as NA, by their cause should they turn out to be bad."""
        self._first_marked = ""
        """The error for the first of them."""

    def resume(self, acc: Accumulator) -> None:
        """Take note of the labels that an earlier run found, which say what NA means."""
        if self._watch:
            self._watch.rows_in(list(map(str, counted_labels(acc).tolist())), None)

    def take(self) -> Outcome:
        """What has been counted since this was last called."""
        if self._acc is None:
            roles = {role: ",".join(names).split(",") for role, names in self._wanted.items()}
            acc = with_columns_as_labels(self._template, roles, [])
        else:
            self._settle_marked(self._acc)
            acc = with_final_labels(self._acc, self._cells.spellings)
            self._acc = self._acc.empty_like()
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
        ordered = in_label_order(rows.roles, acc.spec.task.declared)
        arguments = self._cells.arguments(
            {
                role: {name: rows.columns[name] for name in names}
                for role, names in ordered.items()
                if role not in ("where", "id")
            }
        )
        self.is_settled = not self._keeps_order
        if self._cells.finds_labels:
            keep = self._without_marked(acc, arguments, rows, keep)
        self._count(acc, arguments, rows, keep)

    def _count(
        self, acc: Accumulator, arguments: dict[str, Any], rows: Rows, keep: Array | None
    ) -> None:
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

    def _without_marked(
        self, acc: Accumulator, arguments: dict[str, Any], rows: Rows, keep: Array | None
    ) -> Array | None:
        """Count apart the rows with a label such as NA, and return a mask of the other rows."""
        if self._watch is None or self._watch.has_words:
            return keep
        roles = [role for role in ("y_true", *PREDICTIONS) if role in arguments]
        found = {role: self._watch.rows_in(values_of(arguments[role]), keep) for role in roles}
        for role, each in found.items():
            if each is None or self._watch.has_words:
                continue
            marked, marker = each
            keep = np.ones(len(rows), bool) if keep is None else keep
            marked &= keep
            keep = keep & ~marked
            cause = f"no {_CAUSES.get(role, 'prediction')}"
            with self._lock:
                if not self._marked:
                    error = MissingError(role, marked.argmax(), markers.objection(marker))
                    error.remedy = COUNT_AS_WRONG if role in PREDICTIONS else ""
                    message = _located(error, rows, rows.roles[role])
                    self._first_marked = _with_remedy(message, _remedy_for(error))
                if cause not in self._marked:
                    self._marked[cause] = acc.empty_like()
            self._count(self._marked[cause], arguments, rows, marked)
        return keep

    def _settle_marked(self, acc: Accumulator) -> None:
        """Add the rows that were counted apart to `acc`, unless their labels are missing ones."""
        marked, self._marked = self._marked, {}
        for cause, apart in marked.items():
            if not (self._watch and self._watch.are_missing):
                acc.merge(apart)
            elif apart.rows and not self.skips_bad_rows:
                raise InputError(self._first_marked)
            elif apart.rows:
                self._skipped[cause] += apart.rows

    def _begun(self, rows: Rows) -> Accumulator:
        with self._lock:
            if self._acc is None:
                each = (rows.roles.get(role, []) for role in ("y_true", *PREDICTIONS))
                named: Cells = next(
                    (rows.columns[names[0]] for names in each if len(names) == 1), []
                )
                template = with_columns_as_labels(self._template, rows.roles, named)
                slices = template.spec.slices
                over = zip(slices.over if slices else (), rows.roles.get("over", ()), strict=True)
                labels = {n for role in ("y_true", *PREDICTIONS) for n in rows.roles.get(role, ())}
                uncut = {
                    n: rows.columns[c] for n, c in over if n in self._uncut and c not in labels
                }
                if edges := edges_for(uncut):
                    template = empty_accumulator(template.spec.with_bins(edges))
                self._cells = CellReader(template, rows.roles, self._reading, self.times)
                self._acc = template
            return self._acc

    def sound_rows(self, rows: Rows) -> Array:
        keep = np.ones(len(rows), bool)
        if rows.malformed:
            first = min(rows.malformed)
            message = lambda: f"{rows.locate(first, '')}: {rows.malformed[first]}"  # noqa: E731
            self._skip("malformed", len(rows.malformed), message, _SKIP)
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
        message = partial(_located, error, rows, columns)
        if columns == [ASSUMED]:
            raise InputError(f"unlabelled= names a label that cannot be counted: {error.problem}")
        if isinstance(error, UnskippableError):
            remedy = _FOR_ANSWERS if error.argument in PREDICTIONS else ""
            raise InputError(_with_remedy(message(), _for_case(error) or remedy))
        role = error.argument.partition("[")[0]
        state = "no" if isinstance(error, MissingError) else "bad"
        cause = f"{state} {_CAUSES.get(role, 'prediction')}"
        self._skip(cause, len(np.unique(error.rows)), message, _remedy_for(error))

    def _skip(self, cause: str, rows: int, message: Callable[[], str], remedy: str) -> None:
        if not self.skips_bad_rows:
            raise InputError(_with_remedy(message(), remedy))
        with self._lock:
            self._skipped[cause] += rows


_SKIP = 'on_bad_row="skip" leaves such rows out'
_CORRECT = "such cells need correcting: to leave their rows out could bias the result"
_FOR_ANSWERS = f"{COUNT_AS_WRONG}, and extract= takes the label out of free text"


def _remedy_for(error: RowError) -> str:
    """Return what to do about a bad row.

    Skipping is offered only where a value is absent, and is not the model's. The rows that a model
    failed on, or that are all spelled one way, are no fair sample.
    """
    if remedy := _for_case(error):
        return remedy
    if error.remedy == COUNT_AS_WRONG:
        return _FOR_ANSWERS
    is_of_the_model = error.argument in (*PREDICTIONS, *SCORES)
    if isinstance(error, MissingError) and not is_of_the_model:
        return _SKIP
    has_own_remedy = "; " in error.problem
    return "" if has_own_remedy else _CORRECT


def _for_case(error: RowError) -> str:
    """Return a remedy if the error quotes labels that differ only in case."""
    quoted = set(re.findall(r"'([^']*)'", error.problem))
    has_twins = len({each.casefold() for each in quoted}) < len(quoted)
    return "ignore_case=True joins labels that differ only in case" if has_twins else ""


def _with_remedy(message: str, remedy: str) -> str:
    return f"{message} ({remedy})" if remedy else message


def _located(error: RowError, rows: Rows, columns: list[str]) -> str:
    """Return the error's problem after its file, line and column."""
    column = f", column {own_name(columns[0])!r}" if len(columns) == 1 else ""
    return f"{rows.locate(int(error.rows[0]), columns[0])}{column}: {error.problem}"


def _columns_for(argument: str, roles: Roles) -> list[str]:
    """An argument such as `by[1]` is one of its role's columns."""
    role, _, place = argument.partition("[")
    return [roles[role][int(place[:-1])]] if place else roles[role]
