"""Pairing rows by their ids. One side is held in memory, and the predictions stream past it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from streameval import kernels
from streameval.errors import InputError, brief
from streameval.files.joins.held_labels import HeldLabels
from streameval.files.joins.ids import IdFault, as_given
from streameval.files.joins.intake import ids_in, instants_in
from streameval.files.joins.label_order import LabelOrder
from streameval.files.joins.lateness import Lateness
from streameval.files.joins.matching import beside
from streameval.files.prediction_counter import PredictionCounter
from streameval.files.rows import ASSUMED, TRUTH, Rows
from streameval.inputs.clocks import Clock
from streameval.inputs.values import Array
from streameval.state.labelling import Labelling

_LONG_AGO = -(2**62)
"""An instant before any other, to which a wait can be added without overflow."""


class IdJoin:
    """A hash join of predictions with labels, both of which have been through `intake`.

    The labels may be the predictions of another model.
    """

    def __init__(
        self,
        name: str,
        labels: Iterable[Rows],
        prefix: str,
        late: Lateness,
        clock: Clock | None,
        order: LabelOrder | None = None,
        counter: PredictionCounter | None = None,
    ) -> None:
        """Read all the `labels`, which messages call `name`, and whose columns get the `prefix`.

        Without an `order`, the labels come in the order in which they were written. A `counter`
        is given each id's first prediction.
        """
        self._name = name
        self._prefix = prefix
        self._late = late
        self._clock = clock
        self._counter = counter
        self._labels = HeldLabels(name, labels, late.repeated, order, is_truth=prefix == TRUTH)
        self.labelling = Labelling()
        if self._labels.repeats:
            self.labelling.counts[None, "repeated_labels"] = self._labels.repeats
        self._first_id: str | None = None
        """The id of the first prediction that was kept."""
        self._extra = IdFault("extra in them")
        self._repeated = IdFault("repeated in them")
        self._is_predicted = np.zeros(self._labels.distinct + 1, bool)
        """Whether each id has had a prediction. It grows as ids without a label come."""
        self._is_left_out = np.zeros(self._labels.distinct + 1, bool)
        """Whether each labelled id's prediction was left out. The last is for all other ids."""

    def joined(self, predictions: Iterable[Rows]) -> Iterator[Rows]:
        """Yield all of a file's predictions beside their labels.

        Those with no label are given up at once, or with a wait, once that has passed.
        """
        wait = self._late.wait
        if not (self._clock and wait):
            for rows in predictions:
                paired, unlabelled = self.pair(rows)
                yield from paired
                yield from self.give_up(unlabelled)
            return

        watermark = self._late.present(self._clock)
        waiting = deque[tuple[int, Rows]]()  # Each batch has the time at which its wait ends.
        for rows in predictions:
            paired, unlabelled = self.pair(rows)
            yield from paired
            instants = instants_in(rows)
            watermark.add(instants[rows.kept])
            latest = int(instants[unlabelled.kept].max(initial=_LONG_AGO))
            waiting.append((latest + wait, unlabelled))
            while waiting and watermark.now is not None and waiting[0][0] <= watermark.now:
                _, overdue = waiting.popleft()
                yield from self.give_up(overdue)
        now = watermark.now
        if now is None:
            return
        for _, unlabelled in waiting:
            is_overdue = (instants_in(unlabelled) + wait <= now) & np.asarray(unlabelled.kept)
            yield from self.give_up(replace(unlabelled, kept=is_overdue))

    def pair(self, rows: Rows) -> tuple[list[Rows], Rows]:
        """Return a batch's labelled rows beside their labels, and its unlabelled rows.

        Both hold the whole batch, and differ in what is `kept`. The list may be empty if none is.
        It holds all that counts at once, so for an estimate it has the unlabelled rows too.
        """
        assert rows.kept is not None
        labels = self._labels
        ids = ids_in(rows)
        if self._first_id is None and rows.kept.any():
            self._first_id = ids[int(rows.kept.argmax())].as_py()
        numbers = labels.index.numbers(ids)
        is_first = self._claim(numbers, rows.kept)
        if self._counter:
            self._counter.add(replace(rows, kept=is_first))
        self._repeated.add(ids, np.flatnonzero(rows.kept & ~is_first))
        self._is_left_out[np.minimum(numbers[~rows.kept], labels.distinct)] = True
        has_label = is_first & (numbers < labels.distinct)
        self._tally(rows, predictions=is_first, labelled=has_label)
        unlabelled = replace(rows, kept=is_first & ~has_label, progress=0)
        as_they_are = [unlabelled] if self._late.estimates and np.any(unlabelled.kept) else []
        # A later join must see the rows that were left out, or it would miss their ids.
        may_be_joined_again = self._prefix != TRUTH and labels.distinct > 0
        if not (has_label.any() or may_be_joined_again):
            return as_they_are, unlabelled

        numbers *= has_label  # The other rows get the first id's label, and are not counted.
        if labels.corrections is not None:
            self._tally(rows, corrected=labels.corrections[numbers] * has_label)

        def locate(row: int, column: str) -> str:
            return f"{self._name}, id {brief(as_given(ids[row].as_py()))}"

        their_labels = Rows(labels.columns_for(numbers), locate, roles=labels.roles)
        labelled = beside(replace(rows, kept=has_label), their_labels, self._prefix)
        return [labelled, *as_they_are], unlabelled

    def give_up(self, unlabelled: Rows) -> Iterator[Rows]:
        """Stop waiting for these rows' labels. Yield the rows if a label is assumed for them."""
        assert unlabelled.kept is not None
        label = self._late.assumed
        if label is None:
            self._tally(unlabelled, unlabelled=unlabelled.kept)
            if self._late.unlabelled == "error":
                self._extra.add(ids_in(unlabelled), np.flatnonzero(unlabelled.kept))
        elif unlabelled.kept.any():
            self._tally(unlabelled, assumed=unlabelled.kept)
            cells = pa.DictionaryArray.from_arrays(np.zeros(len(unlabelled), np.int8), [label])
            columns = unlabelled.columns | {ASSUMED: cells}
            roles = unlabelled.roles | {"y_true": [ASSUMED]}
            yield replace(unlabelled, columns=columns, roles=roles)

    def finish(self, name: str, skips_bad_rows: bool, is_whole: bool = True) -> Labelling:
        """Return the counts of what was paired, or raise an InputError if ids do not match.

        `name` is that of the predictions. Unless they are whole, a label's may be yet to come.
        """
        distinct = self._labels.distinct
        is_accounted_for = self._is_predicted[:distinct] | self._is_left_out[:distinct]
        unpredicted = np.flatnonzero(~is_accounted_for)
        self.labelling.counts[None, "labels_without_prediction"] = len(unpredicted)
        self.labelling.counts[None, "repeated_predictions"] = self._repeated.count
        missing = IdFault("missing from them")
        if is_whole and self._late.unlabelled == "error" and not self._late.wait:
            missing.add(self._labels.ids, self._labels.rows_of(unpredicted))
        faults = [missing, self._extra]
        if not skips_bad_rows:
            faults.append(self._repeated)
        problems = "; ".join(str(fault) for fault in faults if fault.count)
        if not problems:
            if is_whole and not is_accounted_for.any():
                self._refuse_unmatched_ids()
            return self.labelling
        if self._prefix != TRUTH:
            raise InputError(f"the rows of {name} do not match {self._name}: {problems}")
        remedy = self._remedy(missing.count)
        raise InputError(f"the predictions do not match {self._name}: {problems}{remedy}")

    @property
    def labels_of_rows_left_out(self) -> int:
        """How many labels are those of predictions that were bad, or did not meet a condition."""
        return int(self._is_left_out[: self._labels.distinct].sum())

    def _refuse_unmatched_ids(self) -> None:
        """Raise an InputError that no label matches a prediction, unless a side is empty."""
        if self._first_id is None or not self._labels.distinct:
            return
        label_id = as_given(self._labels.ids[0].as_py())
        raise InputError(
            "no id is on both sides: the predictions have ids such as "
            f"{brief(as_given(self._first_id))}, and {self._name} such as {brief(label_id)}; they "
            "may be spelled differently, so write them the same way in both files; if none of "
            "these predictions has a label yet, give a file of labels that has only its header"
        )

    def _claim(self, numbers: Array, kept: Array) -> Array:
        """Mark the kept rows' ids as predicted, and return which rows are the first of theirs."""
        known = self._labels.index.size
        lacking = known - len(self._is_predicted)
        if lacking > 0:  # Doubling keeps the copies rare.
            self._is_predicted = np.pad(self._is_predicted, (0, lacking + known))
        is_first = kept.copy()
        kernels.matching.claim(numbers, self._is_predicted, is_first)
        return is_first

    def _remedy(self, unpredicted: int) -> str:
        """Return what to do about ids that only one side has."""
        if unpredicted and self._extra.count and not self.labelling.total("labelled"):
            return " (no id is on both sides; write them the same way in both files)"
        if unpredicted:
            return (
                " (add the missing predictions; if those rows were never meant to have one, "
                'unlabelled="skip" leaves them out)'
            )
        if self._extra.count:
            return (
                ' (unlabelled="skip" leaves out predictions that have no label, or unlabelled= '
                'can name a label to assume; for a labelled sample, use unlabelled="estimate")'
            )
        return ""

    def _tally(self, rows: Rows, **amounts: Array) -> None:
        """Add each row's amounts to the counts of those names, by window if there is a clock."""
        starts: list[int | None] = [None]
        clock = self._clock
        if clock:
            row_windows = clock.numbers(instants_in(rows))
            windows, window_of_row = np.unique(row_windows, return_inverse=True)
            starts = clock.starts(windows).tolist()
        for name, by_row in amounts.items():
            totals = np.bincount(window_of_row, by_row).tolist() if clock else [by_row.sum()]
            for start, total in zip(starts, totals, strict=True):
                if total:
                    self.labelling.counts[start, name] += int(total)
