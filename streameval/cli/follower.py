"""A follower's counts and its places in its sources, which are always saved together."""

from __future__ import annotations

import base64
import secrets
import time
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.cli.checkpoint import Checkpoint
from streameval.cli.output import say
from streameval.cli.resumption import Resumption
from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.files.cells.feeder import Outcome
from streameval.files.fingerprints import selection_of
from streameval.files.job import Job
from streameval.files.locations.stores import STDIN
from streameval.files.recording import outcome_of, state_of
from streameval.files.threads import feed
from streameval.following.feed import Feed
from streameval.following.gaps import Gaps
from streameval.following.opening import Opener, full_name
from streameval.state.contents import Contents
from streameval.state.labelling import Labelling
from streameval.state.provenance import Provenance, Waiting

if TYPE_CHECKING:
    from streameval.following.late_labels import LateLabels

_warn = partial(say, "warning")


class Follower:
    """It reads in rounds: the predictions up to their end, and then any labels up to theirs."""

    def __init__(self, job: Job, arguments: Namespace, stack: ExitStack) -> None:
        self._job = job
        self._arguments = arguments
        self._feeder = job.feeder()
        self._selection = selection_of(job.reading)
        # The random one tells this follower's state, and its copies, from all others.
        self._fingerprints = {secrets.token_hex(8)}
        self._gaps = Gaps(arguments.accept_gaps, partial(say, "gap", is_plain=True))
        self._contents = Contents()
        self._accepted_skips = 0
        self._state: tuple[Outcome, Provenance, Accumulator] | None = None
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
            provenance = Handle(saved[0]).provenance
            self._gaps.recorded = provenance.accepting(arguments.accept_gaps, False).log_gaps
            if not self._is_unread:
                self.total, settled = self._resumed(*saved)
        if self._is_unread and arguments.reset_reference is not None:
            raise InputError("--reset-reference has no effect, as this state has no reference yet")
        self._since_shown = self.total.acc.empty_like()
        self._late: LateLabels | None = None
        if room:
            from streameval.following import late_labels

            self._late = late_labels.LateLabels(
                job.late, self._feeder, room, self.total, settled, _warn
            )
        self.feeds = self._opened(arguments, place, stack)
        self._note_contents()
        self._turn, self._settle_at, self._saved = 0, 0.0, object()
        self.was_busy = False
        # So that a rotation is followed, or a crash is noticed, even if no more is ever saved.
        if place is None or STDIN in self._sources:
            self.save()

    @property
    def state(self) -> Accumulator:
        """The counts so far, with all that is known of skipped, missing and unlabelled rows."""
        total = self.total
        provenance = self._provenance(total)
        known = self._state
        if known is None or known[0] is not total or known[1] != provenance:
            known = self._state = total, provenance, state_of(total, provenance)
        return known[2]

    def _note_contents(self) -> None:
        """Copy what the feed has found, since another thread may ask for the state."""
        if self._contents.selections.keys() != self._fingerprints:
            self._contents = Contents.of(self._fingerprints, self._selection)

    def _provenance(self, total: Outcome) -> Provenance:
        arguments = self._arguments
        waiting = Waiting.ACCEPTED
        if self._job.truth:
            waiting = Waiting.of(self._job.late.wait is not None, arguments.unlabelled)
        has_new_skips = total.skipped.total() > self._accepted_skips
        return Provenance(
            skips_are_accepted=arguments.on_bad_row == "skip" or not has_new_skips,
            waiting=waiting,
            log_gaps=self._gaps.recorded,
            contents=self._contents,
        )

    def poll(self, is_urgent: bool) -> bool:
        """Read some of what is new. Returns whether that ended a round."""
        source = self.feeds[self._turn]
        parts = source.read()
        skipped = source.take_skipped()
        self._note_contents()
        self.was_busy = bool(parts) or (self.was_busy and bool(self._turn))
        if parts or skipped:
            self._saved, self._is_unread = object(), False
            if self._late:
                self._late.add(self._turn, parts, skipped)
            else:
                feed(self._feeder, parts)
                new = self._feeder.take()
                self.total = self.total.plus(new._replace(skipped=new.skipped + skipped))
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
        if (positions, self._gaps.recorded) == self._saved:
            return
        place = {"options": self._options, **positions[0], "time_format": self._feeder.times.format}
        if self._is_unread:
            place["unread"] = self._sources
        if self._late:
            self.total = self._late.total
            text = base64.b64encode(state_of(self._late.settled).to_bytes()).decode()
            place |= {"truth": positions[1], "settled": text}
        self._checkpoint.save(self.state, place)
        self._saved = positions, self._gaps.recorded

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
            self._checkpoint.path,
            others,
            arguments.kafka_config,
            arguments.once,
            not self._is_unread,
            arguments.if_rewritten,
            self._gaps,
            _warn,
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
        feeds: list[Feed] = []
        for source, (wanted, rotated, saved) in zip(self._sources, sides, strict=True):
            # Labels are not what a state holds: several models may share them.
            fingerprints = set() if feeds else self._fingerprints
            own_job = replace(job, wanted=wanted)
            feeds.append(opener.feed(source, own_job, rotated, saved, fingerprints))
            stack.callback(feeds[-1].close)
        return feeds

    def _resumed(self, state: Accumulator, place: dict[str, Any]) -> tuple[Outcome, Outcome]:
        """Return the saved total, and the counts of the rows whose wait has ended."""
        arguments = self._arguments
        provenance = Handle(state).provenance
        if provenance.contents.selections:
            self._fingerprints = set(provenance.contents.selections)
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
        self._feeder.resume(total.acc)
        if not self._job.truth:
            return total, total
        settled = rules.as_asked(rules.settled_in(place))
        # The total is rebuilt from the settled counts, so they must spare the same reference.
        return total, settled._replace(acc=total.acc.empty_like().merge(settled.acc))
