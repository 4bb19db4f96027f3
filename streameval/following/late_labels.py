"""Counting predictions whose labels come apart from them, in any order, and may be corrected.

A sketch cannot take a row back. So rows stay in the waiting room, labelled or not, until their wait
ends and they join the settled counts. After a correction, the total is those and the room, anew.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from math import inf

from streameval.files.cells.feeder import Feeder, Outcome
from streameval.files.joins import intake
from streameval.files.joins.by_id import ById
from streameval.files.joins.lateness import Lateness
from streameval.files.rows import TRUTH, Part, Rows
from streameval.files.threads import feed, in_order
from streameval.following.feed import Warn
from streameval.following.waiting_room import LABELS, PREDICTIONS, SIDES, WaitingRoom
from streameval.inputs.present import Present
from streameval.state.labelling import Labelling

_FEW = 100
_OVERDUE = (
    "some predictions came after their wait had ended, and are left out, since they may have been "
    "counted before; overdue_predictions counts them"
)
_STRAYS = (
    "most of the labels whose wait has just ended had no prediction; their ids may be spelled "
    "otherwise, or wait= be too short"
)


class LateLabels:
    def __init__(
        self, late: Lateness, feeder: Feeder, room: WaitingRoom, total: Outcome, settled: Outcome,
        warn: Warn,
    ) -> None:  # fmt: skip
        self._warn_once = cache(warn)
        self._late, self._feeder, self._clock, self._names = late, feeder, feeder.clock, room.names
        self.room, self.total, self.settled = room, total, settled
        self._present = self._late.present(self._clock) if self._clock and self._late.wait else None
        if self._present:
            self._present.rows, self._present.latest = self.room.notes.get("present", (0, []))

    def add(self, side: int, parts: Iterable[Part], skipped: Counter[str]) -> None:
        """Store rows, which the next `settle` counts. The feed has left out the `skipped`."""
        screened = intake.of_labels if side else intake.of_predictions
        batches = [screened(rows, self._feeder) for rows in in_order(parts)]
        overdue = 0
        if self._present and SIDES[side] == PREDICTIONS:
            overdue = sum(self._leave_out_overdue(rows, self._present) for rows in batches)
            self.room.notes["present"] = self._present.rows, self._present.latest
        if batches:
            self.room.add(SIDES[side], batches)
        if overdue:
            self._warn_once(_OVERDUE)
        bad = self._feeder.take()
        if bad.skipped or skipped or overdue:
            labelling = Labelling(Counter({(None, "overdue_predictions"): overdue}))
            left_out = Outcome(bad.acc, bad.skipped + skipped, labelling)
            self.total = self.total.plus(left_out)
            self.settled = self.settled.plus(left_out)

    def _leave_out_overdue(self, rows: Rows, present: Present) -> int:
        """Stop keeping the rows as old as some whose ids are forgotten. Returns their number."""
        assert rows.kept is not None
        instants = intake.instants_in(rows)
        present.add(instants[rows.kept])
        is_overdue = rows.kept & (instants <= self.room.notes.get("forgotten", -inf))
        rows.kept = rows.kept & ~is_overdue
        return int(is_overdue.sum())

    @property
    def has_news(self) -> bool:
        return bool(self.room.notes.get("counted", 0) < self.room.notes["end"])

    def settle(self) -> None:
        """Only once both sides have been read up to now, as it ends waits."""
        since = self.room.notes.get("counted", 0)
        total = self._with_the_new(since) if 2 * self.room.size(since) < self.room.size() else None
        now = self._present.now if self._present else None
        if now is not None and self.room.choose_overdue(now, wait := self._late.wait or 0):
            labelled, given_up = self._counted(are_chosen=True, gives_up=True)
            self.room.remove_chosen()
            self.room.notes["forgotten"] = max(now - wait, self.room.notes.get("forgotten", -inf))
            fates = labelled.labelling or Labelling()
            if fates.total("labels_without_prediction") > max(fates.total("labelled"), _FEW):
                self._warn_once(_STRAYS)
            self.settled = self.settled.plus(labelled, given_up)
            total = total and total.plus(given_up)
        self.total = total or self.settled.plus(self._counted(are_chosen=False)[0])
        self.room.notes["counted"] = self.room.notes["end"]

    def _with_the_new(self, since: int) -> Outcome | None:
        """None if some new row is about an id that has been counted."""
        self.room.choose_touched(since)
        before = self._counted(are_chosen=True, before=since)[0].labelling or Labelling()
        if before.total("labelled"):
            return None
        after = self._counted(are_chosen=True)[0]
        return self.total.plus(after._replace(labelling=(after.labelling or Labelling()) - before))

    def _counted(
        self, are_chosen: bool, before: int | None = None, gives_up: bool = False
    ) -> tuple[Outcome, Outcome]:
        """The rows with labels; and what giving up on the others adds."""
        feeder = self._feeder
        labelled = given_up = Outcome(feeder.take().acc, Counter(), Labelling())
        for predictions, labels in self.room.shares(are_chosen, before):
            join = ById(self._names[LABELS], labels, TRUTH, self._late, self._clock)
            lone: list[Rows] | None = [] if gives_up else None
            feed(feeder, _paired(join, predictions, lone))
            early = self._finished(join)
            labelled = labelled.plus(feeder.take()._replace(labelling=early))
            if lone:
                feed(feeder, ([each] for rows in lone for each in join.give_up(rows)))
                given_up = given_up.plus(
                    feeder.take()._replace(labelling=self._finished(join) - early)
                )
        return labelled, given_up

    def _finished(self, join: ById) -> Labelling:
        found = join.finish(self._names[PREDICTIONS], self._feeder.skips_bad_rows, is_whole=False)
        return Labelling(found.counts.copy())


def _paired(join: ById, predictions: Iterator[Rows], lone: list[Rows] | None) -> Iterator[Part]:
    for rows in predictions:
        paired, others = join.pair(rows)
        if lone is not None:
            lone.append(others)
        yield paired
