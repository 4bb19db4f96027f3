"""Counting predictions whose labels come apart from them, in any order, and may be corrected.

A sketch cannot take a row back. So rows stay in the pending store, labelled or not, until their
wait ends and they join the settled counts. After a correction, the total is worked out again from
the settled counts and the stored rows. So it is when a label comes for a prediction that an
estimate has counted without one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from math import inf

from streameval.files.cells.feeder import Feeder, ReadResult
from streameval.files.joins import intake
from streameval.files.joins.by_id import IdJoin
from streameval.files.joins.lateness import Lateness
from streameval.files.prediction_counter import PredictionCounter
from streameval.files.rows import TRUTH, Part, Rows
from streameval.files.threads import feed, in_order
from streameval.following.feed import Warn
from streameval.following.pending_store import LABELS, PREDICTIONS, SIDES, PendingStore
from streameval.inputs.watermark import Watermark
from streameval.state.labelling import Labelling

_FEW_STRAYS = 100
_OVERDUE = (
    "some predictions came after their wait had ended, and are left out, since they may have been "
    "counted before; their number is reported as overdue_predictions"
)
_STRAYS = (
    "most of the labels whose wait has just ended had no prediction; their ids may be spelled "
    "differently in the two logs, or wait= may be too short"
)


class LateLabels:
    """Joins the two sides' rows by id, and keeps the counts of the pairs.

    It keeps four notes in the store. "counted" is the place up to which `total` has the rows, and
    "predictions_counted" is that for `total.predictions`. "present" says how far the predictions'
    times have come, and "forgotten" is the time up to which ids have been removed.
    """

    def __init__(
        self,
        late: Lateness,
        feeder: Feeder,
        store: PendingStore,
        total: ReadResult,
        settled: ReadResult,
        warn: Warn,
        counter: PredictionCounter | None,
    ) -> None:
        self._late = late
        self._feeder = feeder
        self._store = store
        self._counter = counter
        self._warn_once = cache(warn)
        self.total = total
        """The counts of all the rows, as of the last `settle`."""
        self.settled = settled
        """The counts of the rows that have left the store."""
        self._watermark: Watermark | None = None
        if feeder.clock and late.wait:
            self._watermark = late.present(feeder.clock)
            self._watermark.rows, self._watermark.latest = store.notes.get("present", (0, []))

    @property
    def has_news(self) -> bool:
        """Whether rows have been stored since the last `settle`."""
        return bool(self._store.notes.get("counted", 0) < self._store.notes["end"])

    @property
    def has_new_predictions(self) -> bool:
        """Whether predictions that drift needs may have been stored since `count_predictions`."""
        notes = self._store.notes
        return self._counter is not None and notes.get("predictions_counted", 0) < notes["end"]

    def add(self, side_index: int, parts: Iterable[Part], skipped: Counter[str]) -> None:
        """Store rows, which the next `settle` counts. The feed has left out the `skipped`."""
        side = SIDES[side_index]
        screen = intake.of_predictions if side == PREDICTIONS else intake.of_labels
        batches = [screen(rows, self._feeder) for rows in in_order(parts)]
        overdue = 0
        if self._watermark and side == PREDICTIONS:
            overdue = sum(self._leave_out_overdue(rows, self._watermark) for rows in batches)
            self._store.notes["present"] = (self._watermark.rows, self._watermark.latest)
        if batches:
            self._store.add(side, batches)
        if overdue:
            self._warn_once(_OVERDUE)
        bad = self._feeder.take()
        if bad.skipped or skipped or overdue:
            labelling = Labelling(Counter({(None, "overdue_predictions"): overdue}))
            left_out = ReadResult(bad.acc, bad.skipped + skipped, labelling)
            self.total = self.total.plus(left_out)
            self.settled = self.settled.plus(left_out)

    def count_predictions(self) -> None:
        """Count the new predictions for drift. It must come before `settle`, which removes some."""
        assert self._counter is not None
        notes = self._store.notes
        for rows in self._store.new_predictions(notes.get("predictions_counted", 0)):
            self._counter.add(rows)
        new = self._counter.take()
        earlier = self.total.predictions
        if earlier is None or new.acc.rows or new.skipped:
            self.total = self.total._replace(predictions=earlier.plus(new) if earlier else new)
        notes["predictions_counted"] = notes["end"]

    def settle(self, ends_waits: bool = True) -> None:
        """Count the new rows and end waits. Both sides must have been read up to date."""
        store = self._store
        since = store.notes.get("counted", 0)
        total = None
        # Adding the new rows reads them twice, so it pays only while they are under half.
        if 2 * store.size(since) < store.size():
            total = self._total_with_new_rows(since)
        given_up = self._end_waits() if ends_waits else None
        if total is None:
            stored, _ = self._count(only_chosen=False)
            total = self.settled.plus(stored)._replace(predictions=self.total.predictions)
        elif given_up is not None:
            total = total.plus(given_up)
        self.total = total
        store.notes["counted"] = store.notes["end"]

    def _leave_out_overdue(self, rows: Rows, watermark: Watermark) -> int:
        """Drop the rows that are as old as some forgotten ids, and return how many there were."""
        assert rows.kept is not None
        instants = intake.instants_in(rows)
        watermark.add(instants[rows.kept])
        is_overdue = rows.kept & (instants <= self._store.notes.get("forgotten", -inf))
        rows.kept = rows.kept & ~is_overdue
        return int(is_overdue.sum())

    def _end_waits(self) -> ReadResult | None:
        """Move the overdue ids to the settled counts. Return what those with no label add."""
        store = self._store
        now = self._watermark.now if self._watermark else None
        wait = self._late.wait or 0
        if now is None or not store.choose_overdue(now, wait):
            return None
        labelled, given_up = self._count(only_chosen=True, gives_up=True)
        store.remove_chosen()
        store.notes["forgotten"] = max(now - wait, store.notes.get("forgotten", -inf))
        labelling = labelled.labelling or Labelling()
        strays = labelling.total("labels_without_prediction")
        if strays > max(labelling.total("labelled"), _FEW_STRAYS):
            self._warn_once(_STRAYS)
        expired = Labelling(Counter({(None, "expired_labels"): strays}))
        given_up = given_up._replace(labelling=Labelling.sum([given_up.labelling, expired]))
        self.settled = self.settled.plus(labelled, given_up)
        return given_up

    def _total_with_new_rows(self, since: int) -> ReadResult | None:
        """Return the total plus the rows from `since` on, or None if one is of a counted id."""
        self._store.choose_touched(since)
        before, _ = self._count(only_chosen=True, before=since)
        labelling_before = before.labelling or Labelling()
        if labelling_before.total("predictions" if self._late.estimates else "labelled"):
            return None
        after, _ = self._count(only_chosen=True)
        change = (after.labelling or Labelling()) - labelling_before
        return self.total.plus(after._replace(labelling=change))

    def _count(
        self, only_chosen: bool, before: int | None = None, gives_up: bool = False
    ) -> tuple[ReadResult, ReadResult]:
        """Return the counts of the stored rows, and what giving up on missing labels adds."""
        feeder = self._feeder
        labelled = given_up = ReadResult(feeder.take().acc, Counter(), Labelling())
        for predictions, labels in self._store.shares(only_chosen, before):
            join = IdJoin(self._store.sources[LABELS], labels, TRUTH, self._late, feeder.clock)
            unlabelled: list[Rows] | None = [] if gives_up else None
            feed(feeder, _paired(join, predictions, unlabelled))
            labelling = self._labelling_of(join)
            labelled = labelled.plus(feeder.take()._replace(labelling=labelling))
            if unlabelled:
                feed(feeder, ([assumed] for rows in unlabelled for assumed in join.give_up(rows)))
                counted = feeder.take()
                change = self._labelling_of(join) - labelling
                given_up = given_up.plus(counted._replace(labelling=change))
        return labelled, given_up

    def _labelling_of(self, join: IdJoin) -> Labelling:
        """Return a copy of the join's counts of labelled and waiting rows so far."""
        source = self._store.sources[PREDICTIONS]
        labelling = join.finish(source, self._feeder.skips_bad_rows, is_whole=False)
        counts = labelling.counts.copy()
        counts[None, "labels_of_rows_left_out"] = join.labels_of_rows_left_out
        return Labelling(counts)


def _paired(
    join: IdJoin, predictions: Iterator[Rows], unlabelled: list[Rows] | None
) -> Iterator[Part]:
    """Yield the predictions that count, and add those with no label to any list `unlabelled`."""
    for rows in predictions:
        paired, others = join.pair(rows)
        if unlabelled is not None:
            unlabelled.append(others)
        yield paired
