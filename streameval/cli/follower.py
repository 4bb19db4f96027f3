"""A follower's counts and its place in the log, which are always saved together."""

from __future__ import annotations

import fcntl
import os
from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

from streameval import storage
from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.windowed import Windowed
from streameval.cli.output import say
from streameval.cli.runs import Runs
from streameval.cli.states import skipped_in
from streameval.errors import FormatError, InputError
from streameval.sources.cells.label_columns import namings
from streameval.sources.cells.relabelling import merged
from streameval.sources.job import Job
from streameval.sources.live.follow import FollowedFile, FollowedInput, LogReader
from streameval.sources.live.log_files import Mark


class Follower:
    log: FollowedFile | FollowedInput

    def __init__(self, job: Job, path: str, state: str) -> None:
        self._job, self._state = job, os.path.realpath(state)
        self._path = path if path == "-" else os.path.abspath(path)
        self._feeder, self._runs = job.feeder(), Runs.new()
        self.total = self._template = self._feeder.take().acc
        self.skipped = Counter[str]()
        self._since_shown = self.total
        self._options = {"file": self._path, **job.wanted, **asdict(job.reading)}
        self._is_saved = False

    def __enter__(self) -> Self:
        # The state itself is replaced at each save, so the lock needs a file of its own.
        self._lock = open(f"{self._state}.lock", "ab")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._resume()
        except BlockingIOError:
            self._lock.close()
            raise InputError(f"another follower is using {self._state}") from None
        except BaseException:
            self._lock.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.close()

    def poll(self) -> bool:
        """Count what is new. False if nothing was."""
        marks = self.log.marks
        busy = self.log.poll(self._feeder)
        if busy:
            new, skipped = self._feeder.take()
            self.total, self._since_shown = (
                merged([each, new]) if each.rows else new
                for each in (self.total, self._since_shown)
            )
            self.skipped = self.skipped + skipped
        self._is_saved &= not busy and marks == self.log.marks
        return busy

    def take_recent(self) -> Accumulator:
        """The newest time bucket, or without buckets the rows since this was last called."""
        recent, self._since_shown = self._since_shown, self._template
        if isinstance(self.total, Windowed):
            return self.total.last(self.total.every)
        return recent

    def save(self) -> None:
        place = {
            "options": self._options,
            "header": self._reader.header,
            "marks": list(map(asdict, self.log.marks)),
            "time_format": self._feeder.times.format,
        }
        extras = {"skipped": dict(self.skipped), "follow": place, "runs": self._runs.saved()}
        storage.write(self._state, saving.to_bytes(self.total, extras))
        self._is_saved = True

    def try_to_save(self) -> None:
        try:
            if not self._is_saved:
                self.save()
        except OSError as error:
            say("warning", f"the checkpoint failed, and the last one stands: {error}")

    def _resume(self) -> None:
        storage.remove_leftovers(self._state)
        header, marks = "", None
        if os.path.exists(self._state):
            acc, extras = saving.load_with_extras(self._state)
            header, marks = self._checked(acc, extras.get("follow"))
            self.total, self.skipped = acc, Counter(skipped_in(extras, self._state))
            self._runs = Runs.saved_in(extras, self._state) or self._runs
            if acc.rows:  # The first rows have settled how times and labels are read.
                self._feeder = replace(self._job, template=acc.empty_like()).feeder()
                self._feeder.times.settle(extras["follow"].get("time_format"))
        elif self._path != "-" and not os.path.isfile(self._path):
            raise InputError(f"{self._path}: no such file")
        self._reader = LogReader(self._job, self._path, header)
        warn = partial(say, "warning")
        self.log = (
            FollowedInput(self._reader)
            if self._path == "-"
            else FollowedFile(self._path, self._reader, marks, warn)
        )
        if marks is None:
            self.save()  # So that a rotation is followed even if the first rows are never saved.

    def _checked(self, acc: Accumulator, place: Any) -> tuple[str, list[Mark]]:
        if place is None:
            raise InputError(f"{self._state} was not saved by follow, and has no read position")
        remedy = "use the same ones, or a new --state"
        if Handle(self._job.template).settings.get("labels", ()) is None:
            # The first rows may have shown that columns' names stand for labels in another way.
            columns = [",".join(names).split(",") for names in self._job.wanted.values()]
            labels = Handle(acc).declared.tolist()
            if any(labels in namings(each) for each in columns if each[1:]):
                self._template = Handle(self._template).with_settings(labels=labels)
        if difference := Handle(acc).difference(self._template):
            raise InputError(f"{self._state} has other options ({difference}); {remedy}")
        try:
            before, marks = place["options"], [Mark(**each) for each in place["marks"]]
            changed = [n for n in before | self._options if before.get(n) != self._options.get(n)]
            header = str(place["header"])
        except (TypeError, KeyError):
            raise FormatError(f"{self._state}: its read position is damaged") from None
        if changed:
            raise InputError(f"{self._state} has other options ({', '.join(changed)}); {remedy}")
        return header, marks
