"""The follower that `streameval.follow` returns and the command runs: when to read and to save."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any, Generic, Self, TypeVar, cast

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.files.data_checks import count_warnings, job_warnings, labelling_warnings
from streameval.files.job import Job
from streameval.files.label_checks import check_labels
from streameval.following.listener import Listener
from streameval.following.options import MAX_SECONDS, FollowOptions
from streameval.following.session import Session
from streameval.following.status import status_of
from streameval.following.watch import Watch
from streameval.following.without_labels import unseen_label_field
from streameval.metrics.metric import MetricOrName
from streameval.metrics.verdicts import Verdict
from streameval.report.checks import Checks
from streameval.state import settings

A = TypeVar("A", bound=Accumulator)

SHOW_EVERY_SECONDS = 2
_IDLE_SECONDS = 0.1


class Follower(Generic[A]):
    """The reader of a growing log that `streameval.follow` returns.

    It holds a lock on its state file until it is closed, so use it in a `with` block.

    After an error or Ctrl-C in the middle of reading, it neither reads nor saves again. The last
    checkpoint stays valid, and the next follower goes on from there.

    Example:
        >>> import streameval as se
        >>> from pathlib import Path
        >>> _ = Path("log.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
        >>> with se.follow(se.Multiclass(), "log.csv", state="live.state") as follower:
        ...     follower.poll().rows
        2
    """

    def __init__(
        self,
        job: Job,
        options: FollowOptions,
        checks: Checks,
        metrics: Sequence[MetricOrName],
        listener: Listener,
    ) -> None:
        options.check(job)
        if job.truth and job.late.wait is None:
            listener.on_warning(
                "without wait=, every row is kept on disk for ever, in case its label arrives or "
                "changes; set wait= to limit the disk space"
            )
        if not os.path.exists(options.state) and (doubt := unseen_label_field(job, options.source)):
            if options.once:
                raise InputError(doubt)
            listener.on_warning(doubt)
        self._job = job
        self._options = options
        self._metrics = metrics
        self._listener = listener
        self._watch = Watch(checks, listener, options.once, is_quiet=True)
        self._is_closed = False
        self._is_consistent = True
        self._cautioned_state: Accumulator | None = None
        self._cautions_given: set[str] = set()
        with ExitStack() as resources:
            self._session = Session(job, options, listener, resources)
            if options.prometheus:
                resources.enter_context(self._serving(options.prometheus))
            self._saved_at = time.monotonic()
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def counts(self) -> A:
        """A copy of the accumulator so far. Asking for it reads nothing new."""
        return cast(A, self._session.state.copy())

    @property
    def verdicts(self) -> list[Verdict]:
        """The latest verdict on each gate and alarm of `checks`, as a report lists them."""
        return list(self._watch.verdicts)

    @property
    def alarms(self) -> list[dict[str, Any]]:
        """The alarms that have been raised and have not ended, as a report lists them."""
        return list(self._watch.alarms)

    def poll(self) -> A:
        """Read everything that is new, and save if a checkpoint is due.

        A source that cannot be read for now gives a warning, and is tried again at the next poll.

        Returns:
            A copy of the accumulator, with all the rows so far.

        Raises:
            InputError: If the log is refused, or with `once=True` if a source cannot be read.

        Example:
            >>> import streameval as se
            >>> from pathlib import Path
            >>> _ = Path("log.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
            >>> with se.follow(se.Multiclass(), "log.csv", state="live.state") as follower:
            ...     follower.poll().accuracy()
            0.5
        """
        if not self._session.is_between_rounds:  # The last poll gave up on the labels.
            self._finish_round()
        self._finish_round()
        self._review(must_be_complete=self._options.once)
        return self.counts

    def run(
        self,
        show: Callable[[], object] = lambda: None,
        show_every: float = SHOW_EVERY_SECONDS,
        stop: threading.Event | None = None,
    ) -> A:
        """Keep reading as the `follow` command does, and save at the end.

        It ends when `stop` is set or standard input ends. With `once=True`, it ends when it has
        read all that is there, and if it is stopped before that, none of `verdicts` passes.

        Args:
            show: A function of no arguments to call regularly, with `verdicts` up to date. By
                default nothing is shown.
            show_every: The number of seconds between calls of `show`.
            stop: An event that another thread can set to end the run.

        Returns:
            A copy of the accumulator, with all the rows so far.

        Raises:
            InputError: If the log is refused, or with `once=True` if a source cannot be read.

        Example:
            >>> import streameval as se
            >>> from pathlib import Path
            >>> _ = Path("log.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
            >>> follower = se.follow(se.Multiclass(), "log.csv", state="live.state", once=True)
            >>> with follower:
            ...     follower.run().rows
            2
        """
        settings.number("show_every", show_every, 0, MAX_SECONDS)
        stop = stop or threading.Event()
        if self._options.once:
            self._finish_round(stop)
        else:
            self._follow(show, show_every, stop)
        self.save()
        is_stopped_early = self._options.once and stop.is_set()
        self._review(must_be_complete=self._options.once and not is_stopped_early)
        if is_stopped_early:
            self._watch.withhold_passes("the run was stopped early, so rows may be unread")
        return self.counts

    def status(self) -> dict[str, Any]:
        """Return the values that the `follow` command prints as a line of JSON.

        Returns:
            A dict of the counts and metrics so far. Its "recent" is the newest window. Without
            windows, that is the rows since the last call, or with late labels all the rows.

        Example:
            >>> import streameval as se
            >>> from pathlib import Path
            >>> _ = Path("log.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
            >>> with se.follow(se.Multiclass(), "log.csv", state="live.state") as follower:
            ...     _ = follower.poll()
            ...     follower.status()["rows"]
            2
        """
        recent = self._session.take_recent()
        return status_of(self._session.state, recent, self._watch, self._metrics)

    def save(self) -> None:
        """Write the counts and the read position to the state file now.

        Raises:
            OSError: If the file cannot be written. The last checkpoint stays valid, and the
                follower can go on.

        Example:
            >>> import streameval as se
            >>> from pathlib import Path
            >>> _ = Path("log.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
            >>> with se.follow(se.Multiclass(), "log.csv", state="live.state") as follower:
            ...     _ = follower.poll()
            ...     follower.save()
            ...     se.load("live.state").rows
            2
        """
        self._begin_change()
        try:
            self._session.save()
        except OSError:
            self._is_consistent = True
            raise
        self._is_consistent = True

    def close(self) -> None:
        """Save the state, and release its lock. Closing again does nothing.

        Raises:
            OSError: If the state file cannot be written.

        Example:
            >>> import streameval as se
            >>> from pathlib import Path
            >>> _ = Path("log.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
            >>> follower = se.follow(se.Multiclass(), "log.csv", state="live.state")
            >>> _ = follower.poll()
            >>> follower.close()
            >>> se.load("live.state").rows
            2
        """
        if self._is_closed:
            return
        with self._resources:
            try:
                if self._is_consistent:
                    self.save()
            finally:
                self._is_closed = True

    # Reading.

    def _follow(self, show: Callable[[], object], show_every: float, stop: threading.Event) -> None:
        session = self._session
        shown_at = time.monotonic()
        while not stop.is_set():
            has_caught_up = self._step(must_settle=False)
            self._save_if_due()
            self._watch.judge_if_due(session.state)
            if time.monotonic() - shown_at >= show_every:
                self._watch.judge(session.state)
                show()
                shown_at = time.monotonic()
            if has_caught_up and any(feed.has_ended for feed in session.feeds):
                self._finish_round(stop)  # The other source may have more by now.
                return
            if has_caught_up:
                # Even a sleep of 0 lets the thread that serves Prometheus run.
                rest = max(_IDLE_SECONDS, *(feed.rest_seconds for feed in session.feeds))
                time.sleep(0 if session.was_busy else rest)

    def _finish_round(self, stop: threading.Event | None = None) -> None:
        """Read each source to its end, or until one cannot be read."""
        while not (stop and stop.is_set()):
            has_caught_up = self._step(must_settle=True)
            self._save_if_due()
            if has_caught_up or self._session.trouble:
                return

    def _step(self, must_settle: bool) -> bool:
        self._begin_change()
        has_caught_up = self._session.step(must_settle)
        self._is_consistent = True
        if has_caught_up or self._session.trouble:
            self._watch.start_telling()
        return has_caught_up

    def _begin_change(self) -> None:
        """Mark the session as unfit to save, until the caller has finished changing it."""
        if self._is_closed:
            raise InputError("this follower is closed; call follow again to go on")
        if not self._is_consistent:
            raise InputError(
                "this follower was interrupted while it read or saved; close it and call follow "
                "again, which goes on from the last checkpoint"
            )
        self._is_consistent = False

    def _save_if_due(self) -> None:
        # The next chance may come only after a sleep.
        if time.monotonic() - self._saved_at < self._options.checkpoint_every - _IDLE_SECONDS:
            return
        self._saved_at = time.monotonic()
        try:
            self.save()
        except OSError as error:
            self._listener.on_warning(
                f"the checkpoint failed, so a restart would resume from the previous one: {error}"
            )

    # Looking at what was read.

    def _review(self, must_be_complete: bool) -> None:
        """Refuse counts that show a misreading, and otherwise judge them and give any cautions."""
        check_labels(self._session.total.acc, self._job.keeps_case)
        if must_be_complete:
            self._check_complete()
        self._watch.judge(self._session.state)
        self._give_new_cautions()

    def _check_complete(self) -> None:
        for feed in self._session.feeds:
            if feed.is_behind and feed.trouble:
                self.save()
                raise InputError(
                    f"some records could not be read ({feed.trouble}); those that were read are "
                    "saved, so run again to continue"
                )
            if feed.lag and not feed.trouble:
                self._listener.on_warning(
                    "a log ends in a half-written row, which is not counted yet"
                )

    def _give_new_cautions(self) -> None:
        state = self._session.state
        if state is self._cautioned_state:
            return
        self._cautioned_state = state
        total = self._session.total
        for message in job_warnings(self._job, total):
            if self._is_new_caution(message):
                self._listener.on_warning(message)
        if self._listener.wants_cautions:
            for message in (
                *count_warnings(total.acc, total.skipped),
                *labelling_warnings(total.labelling, self._job.late.estimates),
            ):
                if self._is_new_caution(message):
                    self._listener.on_warning(message)

    def _is_new_caution(self, message: str) -> bool:
        """Note a caution, and return False if one that differs only in its numbers was given."""
        # A final "s" goes too, since a count of 1 takes the singular.
        wording = re.sub(r"[0-9][0-9,.]*|s\b", "", message)
        is_new = wording not in self._cautions_given
        self._cautions_given.add(wording)
        return is_new

    @contextmanager
    def _serving(self, address: str) -> Iterator[None]:
        if find_spec("prometheus_client") is None:
            raise ImportError("prometheus= needs its extra: pip install 'streameval[cli]'")
        from streameval.following import prometheus

        with prometheus.serving(address, self._session, self._watch, self._metrics):
            yield
