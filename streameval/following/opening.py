"""Opening a log, a folder, a topic or standard input, at a position that was saved."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from streameval.errors import FormatError, InputError
from streameval.files.job import Job
from streameval.files.locations.paths import partitioned
from streameval.files.locations.stores import STDIN, File
from streameval.following import kafka
from streameval.following.feed import KAFKA, Feed, Warn
from streameval.following.file_finder import FileFinder
from streameval.following.folder import Folder
from streameval.following.folder_listing import FolderListing, full_folder_name, is_folder_or_glob
from streameval.following.gaps import Gaps, Notices
from streameval.following.log import Log, LogProgress
from streameval.following.log_checks import check_log
from streameval.following.log_files import ReadPosition
from streameval.following.log_fingerprints import LogFingerprints
from streameval.following.log_reader import LogReader
from streameval.following.standard_input import CUT_OFF, StandardInput
from streameval.following.survey import SurveyRules


def is_file(source: str) -> bool:
    """Return whether a source names a file, and not a topic or standard input."""
    return source != STDIN and not source.startswith(KAFKA)


def full_name(source: str) -> str:
    """Return the name under which a source is saved. Raises InputError if it cannot be followed."""
    if source.startswith(KAFKA):
        kafka.check_url(source)
    if not is_file(source):
        return source
    if is_folder_or_glob(source):
        return full_folder_name(source)
    check_log(source)
    return os.path.abspath(source)


@dataclass(frozen=True)
class Opener:
    """Opens a follower's sources, with the options that all of them share."""

    state: str
    others: Sequence[str]
    """Files that are known to be no rotation."""
    kafka_config: str | None
    is_once: bool
    has_read_rows: bool
    if_rewritten: str | None
    gaps: Gaps
    warn: Warn

    def feed(
        self,
        source: str,
        job: Job,
        rotated: Sequence[str],
        saved: Mapping[str, Any] | None,
        fingerprints: set[str],
    ) -> Feed:
        """Open a source. The feed keeps the fingerprints of what it reads in `fingerprints`."""
        progress = saved or {}
        is_folder = is_file(source) and is_folder_or_glob(source)
        if self.has_read_rows and is_file(source):  # It may be missing for now.
            is_folder = "folder" in progress
        try:
            if is_folder:
                return self._folder(source, job, progress, fingerprints)
            topic_position = kafka.TopicPosition.from_saved(progress)
            positions = []
            if saved is not None and not source.startswith(KAFKA) and "folder" not in saved:
                positions = [ReadPosition(**fields) for fields in progress["marks"]]
            log_progress = LogProgress(positions, list(map(str, progress.get("damaged", ()))))
            temporary_gaps = tuple(map(str, progress.get("temporary_gaps", ())))
            header = str(progress.get("header", ""))
        except (TypeError, KeyError, ValueError, AttributeError):
            raise FormatError(
                f"{self.state}: its read position is damaged; restore it from a backup, or start "
                "again with a new state="
            ) from None
        notices = Notices(source, self.gaps, self.warn, temporary_gaps)
        if source.startswith(KAFKA):
            reader = LogReader(job, {})
            return kafka.Topic(
                source, self.kafka_config, reader, topic_position, notices, fingerprints
            )
        log = partitioned(File(source))
        reader = LogReader(job, log.keys, header)
        if source == STDIN:
            if progress.get("is_cut_off") and self.has_read_rows:
                notices.record_gap(CUT_OFF)
            has_ids = "id" in job.wanted  # Then a row that is sent again is recognised.
            return StandardInput(reader, self.is_once, None if has_ids else fingerprints)
        if saved is None and not os.path.isfile(source):
            raise InputError(f"{source}: no such file")
        has_new_names = saved is not None and saved.get("rotated") != list(rotated)
        unseen_before = self._last_look(positions) if has_new_names else 0
        return Log(
            FileFinder(source, rotated, [path for path in self.others if path != source]),
            reader,
            log_progress,
            SurveyRules(saved is None, self.if_rewritten, unseen_before),
            notices,
            LogFingerprints(log, job.reading, fingerprints),
            self.is_once,
        )

    def _folder(
        self, source: str, job: Job, progress: Mapping[str, Any], fingerprints: set[str]
    ) -> Folder:
        temporary_gaps = tuple(map(str, progress.get("temporary_gaps", ())))
        others = [path for path in self.others if path != source]
        return Folder(
            job,
            FolderListing(source, [*others, f"{self.state}.waiting.tmp"]),
            progress.get("folder", {}),
            Notices(source, self.gaps, self.warn, temporary_gaps),
            fingerprints,
            self.if_rewritten,
            self.is_once,
        )

    def _last_look(self, positions: Sequence[ReadPosition]) -> int:
        """Return a time before which no file was written that is newer than the known ones."""
        saved_at = os.stat(self.state).st_mtime_ns
        if positions and positions[-1].modified >= 0:  # Release 1.0 saved no times.
            return min(saved_at, positions[-1].modified)
        return saved_at
