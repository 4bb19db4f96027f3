"""A follower's counts and its positions in its sources, which are always saved together."""

from __future__ import annotations

import base64
import secrets
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, cast

from streameval.accumulators.base import (
    Accumulator,
    accumulator_of,
    provenance_of,
    snapshot_of,
)
from streameval.analysis.windows import present_window
from streameval.errors import InputError
from streameval.files import threads
from streameval.files.cells.feeder import ReadResult
from streameval.files.fingerprints import selection_of
from streameval.files.job import Job
from streameval.files.locations.stores import STDIN
from streameval.files.recording import outcome_of, state_of
from streameval.files.rows import Part
from streameval.following.checkpoint import Checkpoint, Progress
from streameval.following.feed import Feed
from streameval.following.gaps import Gaps
from streameval.following.listener import Listener
from streameval.following.opening import Opener, full_name
from streameval.following.options import FollowOptions
from streameval.following.resumption import Resumption
from streameval.following.saved_start import dropped_conditions, record_of_start
from streameval.state.contents import Contents
from streameval.state.labelling import Labelling
from streameval.state.provenance import Provenance

if TYPE_CHECKING:
    from streameval.following.late_labels import LateLabels


class Session:
    """One run over a state file, from locking it to letting it go.

    It reads in rounds: the predictions up to their end, and then any labels up to theirs. Between
    two calls of `step`, the counts are those of exactly the rows before the read positions.
    """

    def __init__(
        self, job: Job, options: FollowOptions, listener: Listener, resources: ExitStack
    ) -> None:
        """Lock the state and open the sources, which stay open until `resources` is closed."""
        self._job = job
        self._options = options
        self._listener = listener
        self._feeder = job.feeder()
        self._selection = selection_of(job.reading)
        self._sources = [full_name(source) for source in options.sources]
        # The random one tells this follower's state, and its copies, from all others.
        self._fingerprints = {secrets.token_hex(8)}
        self._contents = Contents()
        self._gaps = Gaps(options.accept_gaps, listener.on_gap)
        self._accepted_skips = 0
        self._has_read_rows = False
        self._cached_state: tuple[ReadResult, Provenance, Accumulator] | None = None
        self._last_saved: object = None
        """The positions and gaps of the last checkpoint, or None if the counts have changed."""
        self._turn = 0
        """The index of the feed that is read next."""
        self._next_settling = 0.0
        self.was_busy = False
        """Whether the latest round found any rows."""

        self._checkpoint = Checkpoint(options.state, resources)
        store = None
        if job.truth:
            store = self._checkpoint.open_store(self._sources, self._feeder.clock)
        self.total = ReadResult(self._feeder.take().acc, Counter(), Labelling() if store else None)
        progress, settled = self._restore()
        earlier_start = progress and progress.get("start")
        self._start = record_of_start(job, options, earlier_start)
        self._recent = self.total.acc.empty_like()
        self._late_labels: LateLabels | None = None
        if store:
            from streameval.following import late_labels  # It imports DuckDB, which is slow.

            earlier = self.total.predictions
            counter = job.prediction_counter(earlier.acc if earlier and earlier.acc.rows else None)
            self._late_labels = late_labels.LateLabels(
                job.late, self._feeder, store, self.total, settled, listener.on_warning, counter
            )
        self.feeds = self._open_feeds(progress, resources)
        self._copy_fingerprints()
        if dropped := dropped_conditions(earlier_start, self._start):
            listener.on_warning(
                "these gates or alarms of the last run are no longer checked or saved: "
                + ", ".join(map(repr, dropped))
            )
        # So that a rotation is followed, or a crash is noticed, even if no more is ever saved.
        if progress is None or STDIN in self._sources:
            self.save()

    @property
    def state(self) -> Accumulator:
        """The counts so far, with their provenance. It is the same object until they change.

        Another thread may ask for it while rows are being read.
        """
        total = self.total
        provenance = self._provenance(total)
        if cached := self._cached_state:
            cached_total, cached_provenance, state = cached
            if cached_total is total and cached_provenance == provenance:
                return state
        state = state_of(total, provenance)
        self._cached_state = (total, provenance, state)
        return state

    @property
    def is_between_rounds(self) -> bool:
        """Whether the next step reads predictions, and not labels."""
        return self._turn == 0

    @property
    def trouble(self) -> str:
        """Why a source that has unread rows cannot be read for now, or "" if all can."""
        return next((feed.trouble for feed in self.feeds if feed.is_behind and feed.trouble), "")

    def step(self, must_settle: bool) -> bool:
        """Read some of what is new, and return whether that ended a round.

        Late labels are counted at the end of a round. Unless it `must_settle`, that may be put off.
        """
        feed = self.feeds[self._turn]
        parts = feed.read()
        skipped = feed.take_skipped()
        self._copy_fingerprints()
        if self.is_between_rounds:
            self.was_busy = False
        if parts:
            self.was_busy = True
        if parts or skipped:
            self._add(parts, skipped)
        if feed.is_behind:
            return False
        self._turn = (self._turn + 1) % len(self.feeds)
        if self._late_labels and self.is_between_rounds:
            self._settle(self._late_labels, must_settle)
        return self.is_between_rounds

    def take_recent(self) -> Accumulator:
        """Return the counts of the newest window.

        Without windows, they are those of the rows since the last call, or with late labels of all.
        """
        recent = self._recent
        self._recent = recent.empty_like()
        if self.total.acc.spec.windows:
            return accumulator_of(present_window(snapshot_of(self.total.acc)))
        return self.total.acc.copy() if self._late_labels else recent

    def save(self) -> None:
        """Write a checkpoint, unless nothing has changed since the last."""
        positions = [feed.saved_position() for feed in self.feeds]
        if (positions, self._gaps.recorded) == self._last_saved:
            return
        progress = {
            "options": self._options_to_save(),
            "start": self._start,
            **positions[0],
            "time_format": self._feeder.times.format,
        }
        if not self._has_read_rows:
            progress["unread"] = self._sources
        if self._late_labels:
            self.total = self._late_labels.total
            settled = state_of(self._late_labels.settled)
            progress["truth"] = positions[1]
            progress["settled"] = base64.b64encode(settled.to_bytes()).decode()
        self._checkpoint.save(self.state, progress)
        self._last_saved = (positions, self._gaps.recorded)

    # Counting.

    def _add(self, parts: list[Part], skipped: Counter[str]) -> None:
        self._last_saved = None
        self._has_read_rows = True
        if self._late_labels:
            self._late_labels.add(self._turn, parts, skipped)
            return
        threads.feed(self._feeder, parts)
        new = self._feeder.take()
        self.total = self.total.plus(new._replace(skipped=new.skipped + skipped))
        self._recent = new.plus(ReadResult(self._recent, Counter())).acc

    def _settle(self, late_labels: LateLabels, must_settle: bool) -> None:
        start = time.monotonic()
        is_due = must_settle or start >= self._next_settling
        counts_predictions = is_due and late_labels.has_new_predictions
        if counts_predictions:  # Drift goes on even while the log of labels is missing.
            late_labels.count_predictions()
        settles = is_due and late_labels.has_news and not any(feed.trouble for feed in self.feeds)
        if settles:
            late_labels.settle(ends_waits=not any(feed.holds_waits for feed in self.feeds))
        if counts_predictions or settles:
            self._last_saved = None
            # A correction costs a recount, so this gets at most half of the time.
            end = time.monotonic()
            self._next_settling = end + (end - start)
        self.total = late_labels.total

    def _copy_fingerprints(self) -> None:
        """Copy the set that the feed changes, since another thread may ask for the state."""
        if self._contents.selections.keys() != self._fingerprints:
            self._contents = Contents.of(self._fingerprints, self._selection)

    def _provenance(self, total: ReadResult) -> Provenance:
        uncounted = Provenance(skipped=total.skipped, labelling=total.labelling).uncounted_rows
        if total.predictions:
            uncounted += total.predictions.skipped.total()
        has_new_skips = uncounted > self._accepted_skips
        return Provenance(
            skips_are_accepted=self._options.on_bad_row == "skip" or not has_new_skips,
            waiting=self._options.waiting,
            log_gaps=self._gaps.recorded,
            contents=self._contents,
            unlabelled_are_accepted=not self._options.truth or self._options.unlabelled is not None,
        )

    # Starting.

    def _options_to_save(self) -> dict[str, Any]:
        """Return the options that a later start must repeat."""
        job = self._job
        options = {"file": self._sources[0], **job.wanted, **asdict(job.reading)}
        if job.truth:
            options |= asdict(job.late) | {"truth": self._sources[1], "id": job.id}
        return options

    def _restore(self) -> tuple[Progress | None, ReadResult]:
        """Take up any saved state. Return its progress, and the counts whose wait has ended."""
        progress = None
        settled = self.total
        if saved := self._checkpoint.load():
            state, progress = saved
            provenance = provenance_of(state).accepting(self._options.accept_gaps, False)
            self._gaps.recorded = provenance.log_gaps
            # Until a row has been read, a mistaken option can still be put right.
            self._has_read_rows = progress.get("unread") != self._sources
            if self._has_read_rows:
                self.total, settled = self._resume(state, progress)
        if not self._has_read_rows and self._options.reset_reference is not False:
            raise InputError("reset_reference= has no effect, as this state has no reference yet")
        return progress, settled

    def _resume(self, state: Accumulator, progress: Progress) -> tuple[ReadResult, ReadResult]:
        """Return the saved total, and the counts of the rows whose wait has ended."""
        provenance = provenance_of(state)
        if provenance.contents.selections:
            self._fingerprints = set(provenance.contents.selections)
        if provenance.skips_are_accepted:
            self._accepted_skips = provenance.bad_rows

        resumption = Resumption(self._checkpoint.path, self._job, self.total.acc)
        resumption.check_options(self._options_to_save(), progress, provenance.labelling)
        start = self._options.reset_reference
        if start is not False:
            cast(Any, state).reset_reference(None if start is True else start)
        total = resumption.adapted(outcome_of(state))
        if total.acc.rows:  # The first rows have settled how labels are read.
            self._feeder = replace(self._job, template=total.acc.empty_like()).feeder()
        if total.acc.rows or progress.get("time_format"):
            self._feeder.times.settle(progress.get("time_format"))
        self._feeder.resume(total.acc)
        if not self._job.truth:
            return total, total
        settled = resumption.adapted(resumption.settled_in(progress))
        # The total is rebuilt from the settled counts, so they must spare the same reference.
        return total, settled._replace(acc=total.acc.empty_like().merge(settled.acc))

    def _open_feeds(self, progress: Progress | None, resources: ExitStack) -> list[Feed]:
        job = self._job
        options = self._options
        opener = Opener(
            state=self._checkpoint.path,
            others=[*self._checkpoint.files, *self._sources],
            kafka_config=options.kafka_config,
            is_once=options.once,
            has_read_rows=self._has_read_rows,
            if_rewritten=options.if_rewritten,
            gaps=self._gaps,
            warn=self._listener.on_warning,
        )
        columns = dict(job.wanted)
        label_columns = {}
        if job.truth:
            columns["id"] = [str(job.id)]
            label_columns = {"y_true": columns.pop("y_true"), "id": columns["id"]}
        predictions_job = replace(job, wanted=columns)
        predictions = opener.feed(
            self._sources[0], predictions_job, options.rotated, progress, self._fingerprints
        )
        resources.callback(predictions.close)
        if not job.truth:
            return [predictions]

        labels_job = replace(job, wanted=label_columns)
        labels_progress = progress and progress.get("truth", {})
        # The labels' fingerprints are not kept, since several models may share one log of labels.
        labels = opener.feed(
            self._sources[1], labels_job, options.truth_rotated, labels_progress, set()
        )
        resources.callback(labels.close)
        return [predictions, labels]
