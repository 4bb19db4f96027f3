"""A follower's counts and its places in its sources, which are always saved together."""

from __future__ import annotations

import base64
import time
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.contents import Contents
from streameval.accumulators.handle import Handle
from streameval.accumulators.labelling import Labelling
from streameval.accumulators.provenance import LogGap, Provenance, Waiting
from streameval.cli.checkpoint import Checkpoint
from streameval.cli.output import say
from streameval.cli.resumption import Resumption
from streameval.sources.cells import spelling
from streameval.sources.cells.feeder import Outcome
from streameval.sources.job import Job
from streameval.sources.live.feed import Feed
from streameval.sources.live.opening import Opener, full_name
from streameval.sources.recording import outcome_of, state_of
from streameval.sources.threads import feed

if TYPE_CHECKING:
    from streameval.sources.live.late_labels import LateLabels

_warn = partial(say, "warning")


class Follower:
    """It reads in rounds: the predictions up to their end, and then any labels up to theirs."""

    def __init__(self, job: Job, arguments: Namespace, stack: ExitStack) -> None:
        self._job = job
        self._arguments = arguments
        self._feeder = job.feeder()
        self._contents = Contents.of_a_stream()
        self._gaps: tuple[LogGap, ...] = ()
        self._accepted_skips = 0
        self._state: tuple[Outcome, tuple[LogGap, ...], Accumulator] | None = None
        self._sources = [full_name(each) for each in (arguments.file, job.truth) if each]
        self._options = {"file": self._sources[0], **job.wanted, **asdict(job.reading)}
        if job.truth:
            self._options |= asdict(job.late) | {"truth": self._sources[1], "id": job.id}
        self._checkpoint = Checkpoint(arguments.state, stack)
        room = self._checkpoint.open_room(self._sources, self._feeder.clock) if job.truth else None
        nothing = Outcome(self._feeder.take().acc, Counter(), Labelling() if room else None)
        self.total = settled = nothing
        place, self._is_unread = None, True
        if saved := self._checkpoint.load():
            place = saved[1]
            # Until a row has been read, a mistaken option can still be put right.
            self._is_unread = place.get("unread") == self._sources
            if not self._is_unread:
                self.total, settled = self._resumed(*saved)
        self._since_shown = self.total.acc.empty_like()
        self._late: LateLabels | None = None
        if room:
            from streameval.sources.live import late_labels

            self._late = late_labels.LateLabels(
                job.late, self._feeder, room, self.total, settled, _warn
            )
        self.feeds = self._opened(arguments, place, stack)
        self._turn, self._settle_at, self._saved = 0, 0.0, object()
        self.was_busy = False
        if place is None:
            self.save()  # So that a rotation is followed even if the first rows are never saved.

    @property
    def state(self) -> Accumulator:
        """The counts so far, with all that is known of skipped, missing and unlabelled rows."""
        total = self.total
        gaps = self._gaps
        known = self._state
        if known is None or known[0] is not total or known[1] is not gaps:
            known = self._state = total, gaps, state_of(total, self._provenance(total, gaps))
        return known[2]

    def record_gap(self, source: str, reason: str) -> None:
        """Note that rows may have been missed. It is saved with the position that moved past."""
        if not any((gap.source, gap.reason) == (source, reason) for gap in self._gaps):
            self._gaps += (LogGap(source, reason, self._arguments.accept_gaps),)
            self._saved = object()
            say("gap", reason, is_plain=True)

    def _provenance(self, total: Outcome, gaps: tuple[LogGap, ...]) -> Provenance:
        arguments = self._arguments
        waiting = Waiting.ACCEPTED
        if self._job.truth:
            waiting = Waiting.of(self._job.late.wait is not None, arguments.unlabelled)
        has_new_skips = total.skipped.total() > self._accepted_skips
        return Provenance(
            skips_are_accepted=arguments.on_bad_row == "skip" or not has_new_skips,
            waiting=waiting,
            log_gaps=gaps,
            contents=self._contents,
        )

    def poll(self, is_urgent: bool) -> bool:
        """Read some of what is new. Returns whether that ended a round."""
        source = self.feeds[self._turn]
        parts = source.read()
        self.was_busy = bool(parts) or (self.was_busy and bool(self._turn))
        if parts:
            self._saved, self._is_unread = object(), False
            if self._late:
                self._late.add(self._turn, parts)
            else:
                feed(self._feeder, parts)
                self.total = self.total.plus(new := self._feeder.take())
                self._since_shown = new.plus(Outcome(self._since_shown, Counter())).acc
        if source.is_behind:
            return False
        self._turn = (self._turn + 1) % len(self.feeds)
        if self._late and not self._turn:
            self._settle(self._late, is_urgent)
        return not self._turn

    def take_recent(self) -> Accumulator:
        """The newest window. With none: the rows since the last call, or with late labels all."""
        recent, self._since_shown = self._since_shown, self._since_shown.empty_like()
        if (handle := Handle(self.total.acc)).clock:
            return handle.present()
        return self.total.acc if self._late else recent

    def save(self) -> None:
        positions = [each.position() for each in self.feeds]
        if positions == self._saved:
            return
        place = {"options": self._options, **positions[0], "time_format": self._feeder.times.format}
        if self._is_unread:
            place["unread"] = self._sources
        if self._late:
            self.total = self._late.total
            text = base64.b64encode(state_of(self._late.settled).to_bytes()).decode()
            place |= {"truth": positions[1], "settled": text}
        self._checkpoint.save(self.state, place)
        self._saved = positions

    def _settle(self, late: LateLabels, is_urgent: bool) -> None:
        """A correction costs a recount, so unless it is urgent this gets at most half the time."""
        is_due = (start := time.monotonic()) >= self._settle_at or is_urgent
        if late.has_news and is_due and not any(each.trouble for each in self.feeds):
            late.settle()
            self._settle_at, self._saved = 2 * time.monotonic() - start, object()
        self.total = late.total

    def _opened(
        self, arguments: Namespace, place: dict[str, Any] | None, stack: ExitStack
    ) -> list[Feed]:
        job, others = self._job, [*self._checkpoint.files, *self._sources]
        opener = Opener(
            self._checkpoint.path, others, arguments.kafka_config, arguments.once, _warn
        )
        sides = [(job.wanted, arguments.rotated, place)]
        if job.truth:
            ours = {**job.wanted, "id": [str(job.id)]}
            theirs = {"y_true": ours.pop("y_true"), "id": ours["id"]}
            labels_place = place and place.get("truth", {})
            sides = [
                (ours, arguments.rotated, place),
                (theirs, arguments.truth_rotated, labels_place),
            ]
        feeds = []
        for source, (wanted, rotated, saved) in zip(self._sources, sides, strict=True):
            feeds.append(opener.feed(source, replace(job, wanted=wanted), rotated, saved))
            stack.callback(feeds[-1].close)
        return feeds

    def _resumed(self, state: Accumulator, place: dict[str, Any]) -> tuple[Outcome, Outcome]:
        """Return the saved total, and the counts of the rows whose wait has ended."""
        arguments = self._arguments
        provenance = Handle(state.accept(gaps=arguments.accept_gaps)).provenance
        self._gaps = provenance.log_gaps
        if provenance.contents.selections:
            self._contents = provenance.contents
        if provenance.skips_are_accepted:
            self._accepted_skips = provenance.skipped_rows

        rules = Resumption(self._checkpoint.path, self._job, self.total.acc)
        rules.check_options(self._options, place, provenance.labelling)
        if arguments.reset_reference is not None:
            start = spelling.scalar(arguments.reset_reference)
            Handle(state).with_keys("time").reset_reference(start)
        total = rules.as_asked(outcome_of(state))
        if total.acc.rows:  # The first rows have settled how labels are read.
            self._feeder = replace(self._job, template=total.acc.empty_like()).feeder()
        if total.acc.rows or place.get("time_format"):
            self._feeder.times.settle(place.get("time_format"))
        if not self._job.truth:
            return total, total
        settled = rules.as_asked(rules.settled_in(place))
        # The total is rebuilt from the settled counts, so they must spare the same reference.
        return total, settled._replace(acc=total.acc.empty_like().merge(settled.acc))
