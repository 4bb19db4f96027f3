"""Counting rows from files, and dealing with the bad ones."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from streameval.accumulators.base import (
    Accumulator,
    counted_labels,
    empty_accumulator,
)
from streameval.errors import COUNT_AS_WRONG, InputError, MissingError, RowError, UnskippableError
from streameval.files.cells import bad_rows, markers
from streameval.files.cells.each_model import each_model
from streameval.files.cells.label_columns import in_label_order, with_columns_as_labels
from streameval.files.cells.marker_watch import Doubt, LabelWatch, Marked
from streameval.files.cells.ranges import edges_for
from streameval.files.cells.reader import CellReader
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.relabelling import merged, with_final_labels, with_slice_label
from streameval.files.cells.roles import LABEL_ROLES, PREDICTIONS, Roles, among, argument_of
from streameval.files.cells.row_filter import RowFilter
from streameval.files.cells.times import TimeReader
from streameval.files.cells.typed import numbers_of
from streameval.files.rows import ASSUMED, Cells, Rows
from streameval.inputs.values import Array, as_list, as_numbers, is_numeric
from streameval.state.counting.repeats import COUNT_LIMIT, are_counts
from streameval.state.labelling import Labelling


class ReadResult(NamedTuple):
    """The result of reading some rows: the counts of the good ones, and a tally of the rest."""

    acc: Accumulator
    skipped: Counter[str]
    """The number of bad rows, by cause."""
    labelling: Labelling | None = None
    """How many predictions have a label, where labels may be late or missing."""
    predictions: ReadResult | None = None
    """Every prediction without its label, if `acc` has only those with one. Drift reads these."""

    def plus(self, *others: ReadResult) -> ReadResult:
        """Return the sum of this outcome and some others."""
        outcomes = (self, *others)
        # One with no rows has had nothing to settle its labels.
        counted = [outcome.acc for outcome in outcomes if outcome.acc.rows] or [self.acc]
        predictions = [outcome.predictions for outcome in outcomes if outcome.predictions]
        return ReadResult(
            merged(counted) if len(counted) > 1 else counted[0],
            sum((outcome.skipped for outcome in outcomes), Counter[str]()),
            Labelling.sum(outcome.labelling for outcome in outcomes),
            ReadResult.plus(*predictions) if predictions else None,
        )


class Feeder:
    """Filters rows, and counts them in an accumulator like its template.

    Threads may share one once it `is_settled`: the first rows show how the rest are read.
    """

    def __init__(
        self,
        template: Accumulator,
        wanted: Roles,
        reading: ReadOptions,
        assumes_unit: bool,
        uncut: Sequence[str] = (),
        is_shard: bool = False,
    ) -> None:
        """Prepare to count. `uncut` names the slice search's columns that may yet need bins.

        A feeder that `is_shard` sees only some of the rows, so it cannot judge them as a whole.
        """
        self._template = template
        self._wanted = wanted
        self._reading = reading
        self._uncut = uncut
        self.times = TimeReader(reading.time_format, assumes_unit)
        spec = template.spec
        self.clock = spec.windows.clock if spec.windows else None
        self._is_multilabel = spec.task.name == "multilabel"
        self.is_partly_labelled = spec.is_partly_labelled
        self.declared = spec.task.declared
        self.skips_bad_rows = reading.skip_bad_rows
        self.row_filter = RowFilter(reading, wanted, self.times, self.clock, assumes_unit)
        self.labelling: Labelling | None = None
        self._acc: Accumulator | None = None
        self._skipped = Counter[str]()
        self._lock = threading.Lock()
        self.is_settled = False
        # The jackknife spreads rows with no cluster by their order, and runs should repeat.
        self._keeps_order = spec.has_clusters and "cluster" not in wanted
        self._marker_watch = None if is_shard else LabelWatch()
        self._marked: dict[tuple[Doubt, ...], Accumulator] = {}
        """Rows with a label such as NA, by the doubts that they raise."""
        self._marked_unlabelled: dict[tuple[Doubt, ...], Accumulator] = {}
        """The same rows without their true labels, where those may be absent."""
        self._marker_messages: dict[Doubt, str] = {}
        """The error for the first row that raised each doubt."""

    def resume(self, acc: Accumulator) -> None:
        """Take note of the labels that an earlier run found, which say what NA means."""
        if self._marker_watch:
            self._marker_watch.true.marked(list(map(str, _true_labels(acc))), None)
            labels = counted_labels(acc).tolist()
            self._marker_watch.predicted.marked(list(map(str, labels)), None)

    def take(self) -> ReadResult:
        """Return what has been counted since this was last called, and start afresh."""
        if self._acc is None:
            roles = {role: ",".join(names).split(",") for role, names in self._wanted.items()}
            acc = with_columns_as_labels(self._template, roles, [])
        else:
            self._settle_marked(self._acc)
            acc = with_final_labels(self._acc, self._cell_reader.spellings)
            if slices := self._template.spec.slices:
                acc = with_slice_label(acc, slices.label)
            self._acc = self._acc.empty_like()
        skipped = self._skipped
        self._skipped = Counter()
        return ReadResult(acc, skipped, self.labelling)

    def add(self, rows: Rows, only: Array | None = None) -> None:
        """Count the rows that meet the conditions, and are in the mask `only` if there is one."""
        if not len(rows):
            return
        acc = self._accumulator(rows)
        keep = self.wanted_rows(rows)
        if only is not None:
            keep = only.copy() if keep is None else only & keep
        counts = _counts_of(rows)
        if counts is not None and not counts.all():
            keep = counts > 0 if keep is None else keep & (counts > 0)
        if keep is not None and not keep.any():
            return
        ordered = in_label_order(rows.roles, acc.spec.task.declared)
        arguments = self._cell_reader.arguments(
            {
                role: {name: rows.columns[name] for name in names}
                for role, names in ordered.items()
                if role not in ("where", "id")
            }
        )
        self.is_settled = not self._keeps_order
        if self._cell_reader.finds_labels:
            keep = self._without_marked(acc, arguments, rows, keep)
        self._count(acc, arguments, rows, keep)

    def _count(
        self, acc: Accumulator, arguments: dict[str, Any], rows: Rows, keep: Array | None
    ) -> None:
        """Update `acc` with the kept rows, and try again without any that it refuses."""
        while keep is None or keep.any():
            try:
                acc.update(**arguments, mask=keep)
                return
            except RowError as error:
                self.drop(error, rows, bad_rows.columns_for(error.argument, rows.roles))
                if keep is None:
                    keep = np.ones(len(rows), bool)
                keep[error.rows] = False
            except InputError as error:
                raise InputError(f"from {rows.locate(0, '')}: {error}") from None

    def _without_marked(
        self, acc: Accumulator, arguments: dict[str, Any], rows: Rows, keep: Array | None
    ) -> Array | None:
        """Count apart the rows with a label such as NA, and return a mask of the other rows."""
        if self._marker_watch is None:
            return keep
        marked_by_doubt = self._marker_watch.marked(arguments, self._label_sets(rows), keep)
        if not marked_by_doubt:
            return keep
        with self._lock:
            for doubt, marked in marked_by_doubt.items():
                if doubt not in self._marker_messages:
                    self._marker_messages[doubt] = self._marker_message(doubt, marked, rows)
        # A row may raise several doubts, of which any one may prove right.
        raised = np.stack([marked.rows for marked in marked_by_doubt.values()], axis=1)
        is_marked = np.asarray(raised.any(axis=1))
        for combination in np.unique(raised[is_marked], axis=0):
            doubts = tuple(compress(marked_by_doubt, combination))
            with self._lock:
                if doubts not in self._marked:
                    self._marked[doubts] = acc.empty_like()
                    if self.is_partly_labelled:
                        self._marked_unlabelled[doubts] = acc.empty_like()
            # Counting clears the bad rows from this mask, so they are skipped only once.
            has_doubts = (raised == combination).all(axis=1)
            self._count(self._marked[doubts], arguments, rows, has_doubts)
            if self.is_partly_labelled:
                unlabelled = arguments | {"y_true": None}
                self._count(self._marked_unlabelled[doubts], unlabelled, rows, has_doubts)
        return ~is_marked if keep is None else keep & ~is_marked

    def _marker_message(self, doubt: Doubt, marked: Marked, rows: Rows) -> str:
        """Return the error for the first of some rows, should its marker be a missing label."""
        problem = markers.objection(marked.marker, doubt.among)
        error = MissingError(doubt.role, marked.rows.argmax(), problem)
        error.remedy = ""
        if argument_of(doubt.role) in PREDICTIONS and self._is_multilabel:
            error.problem += "; for a prediction of no labels, write []"
        elif argument_of(doubt.role) in PREDICTIONS:
            error.remedy = COUNT_AS_WRONG
        return bad_rows.message(error, rows, rows.roles[doubt.role])

    def _label_sets(self, rows: Rows) -> dict[str, Cells]:
        """Return the cells of each argument that is read as one column of label sets."""
        if not self._is_multilabel:
            return {}
        roles = ("y_true",) if self._reading.extract else LABEL_ROLES
        return {
            role: rows.columns[names[0]]
            for role, names in rows.roles.items()
            if argument_of(role) in roles and len(names) == 1
        }

    def _settle_marked(self, acc: Accumulator) -> None:
        """Add the rows that were counted apart to `acc`, unless their labels are missing ones."""
        if self._marker_watch is None:
            return
        marked = self._marked
        messages = self._marker_messages
        unlabelled = self._marked_unlabelled
        self._marked = {}
        self._marked_unlabelled = {}
        self._marker_messages = {}
        for doubts, apart in marked.items():
            of_truth = [doubt for doubt in doubts if doubt.role == "y_true"]
            if self.is_partly_labelled and any(map(self._marker_watch.is_missing, of_truth)):
                apart = unlabelled[doubts]
                doubts = tuple(doubt for doubt in doubts if doubt not in of_truth)
            proven = next(filter(self._marker_watch.is_missing, doubts), None)
            if proven is None:
                acc.merge(apart)
            elif apart.rows and not self.skips_bad_rows:
                raise InputError(messages[proven])
            elif apart.rows:
                self._skipped[bad_rows.cause(proven.role, is_missing=True)] += apart.rows

    def _accumulator(self, rows: Rows) -> Accumulator:
        """Return the accumulator. The first rows decide its labels and its bins."""
        with self._lock:
            if self._acc is None:
                acc = with_columns_as_labels(self._template, rows.roles, _first_label_column(rows))
                acc = self._with_bins(acc, rows)
                self._cell_reader = CellReader(acc, rows, self._reading, self.times)
                slices = acc.spec.slices
                if slices and slices.label is not None:
                    acc = with_slice_label(acc, self._cell_reader.counted_as(slices.label))
                self._acc = acc
            return self._acc

    def _with_bins(self, acc: Accumulator, rows: Rows) -> Accumulator:
        """Return an empty accumulator with bins for its slice search's columns of numbers."""
        slices = acc.spec.slices
        if slices is None:
            return acc
        label_columns = {
            column for role in among(rows.roles, LABEL_ROLES) for column in rows.roles[role]
        }
        uncut = {
            name: rows.columns[column]
            for name, column in zip(slices.over, rows.roles.get("over", ()), strict=True)
            if name in self._uncut and column not in label_columns
        }
        edges = edges_for(uncut, _counts_of(rows))
        return empty_accumulator(acc.spec.with_bins(edges)) if edges else acc

    def well_formed_rows(self, rows: Rows) -> Array:
        """Return a mask of the rows that are not malformed. The others are skipped, or raise."""
        keep = np.ones(len(rows), bool)
        if rows.malformed:
            if not self.skips_bad_rows:
                first = min(rows.malformed)
                problem = rows.malformed[first]
                raise InputError(f"{rows.locate(first, '')}: {problem} ({bad_rows.SKIP_REMEDY})")
            self._note_skipped("malformed", len(rows.malformed))
            keep[list(rows.malformed)] = False
        return keep

    def wanted_rows(self, rows: Rows) -> Array | None:
        """Return a mask of the sound rows that meet the conditions, or None for all the rows."""
        if rows.kept is not None:
            return None if rows.kept.all() else rows.kept.copy()
        if not (rows.malformed or self.row_filter.conditions):
            return None
        keep = self.well_formed_rows(rows)
        for column, error in self.row_filter.apply(rows, keep):
            self.drop(error, rows, [column])
        return keep

    def drop(self, error: RowError, rows: Rows, columns: list[str]) -> None:
        """Count the error's rows as skipped, or raise if they may not be skipped."""
        if columns == [ASSUMED]:
            raise InputError(f"unlabelled= names a label that cannot be counted: {error.problem}")
        if isinstance(error, UnskippableError) or not self.skips_bad_rows:
            raise InputError(bad_rows.message(error, rows, columns))
        cause = bad_rows.cause(error.argument, isinstance(error, MissingError))
        places = np.unique(error.rows)
        counts = _counts_of(rows)
        skipped = len(places) if counts is None else sum(counts[places].tolist())
        if skipped:
            self._note_skipped(cause, skipped)

    def _note_skipped(self, cause: str, rows: int) -> None:
        with self._lock:
            self._skipped[cause] += rows


def _counts_of(rows: Rows) -> Array | None:
    """Return how many rows each row stands for, if a column says so. A bad count gives 1."""
    if "count" not in rows.roles:
        return None
    values = numbers_of(rows.columns[rows.roles["count"][0]], may_be_large=True)
    if not is_numeric(values):
        values = [value if isinstance(value, int | float) else None for value in as_list(values)]
        values = [None if value is None or abs(value) >= COUNT_LIMIT else value for value in values]
    numbers = as_numbers("count", values)
    return np.where(are_counts(numbers), numbers, 1).astype(np.int64)


def _true_labels(acc: Accumulator) -> list[Any]:
    """Return the labels that some row has as its true label, or all where they are not found."""
    labels = counted_labels(acc)
    if labels.fixed or not labels.is_text or acc.spec.task.name in ("binary", "spans"):
        return list(labels.tolist())
    model = each_model(acc)[0]  # All models share their true labels.
    if acc.spec.is_partly_labelled:
        model = model.labelled
    is_true = ~np.isnan(model.recall(None, zero_division=np.nan))
    return list(compress(model.labels, is_true))


def _first_label_column(rows: Rows) -> Cells:
    """Return the true labels or the predictions, whichever is first to be a single column."""
    for role in among(rows.roles, LABEL_ROLES):
        names = rows.roles[role]
        if len(names) == 1:
            return rows.columns[names[0]]
    return []
