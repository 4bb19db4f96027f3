"""Opening a log, a topic or standard input, at a position that was saved."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from streameval.errors import FormatError, InputError
from streameval.sources.job import Job
from streameval.sources.live import kafka
from streameval.sources.live.family import Family
from streameval.sources.live.feed import KAFKA, Feed, Warn
from streameval.sources.live.log import Log
from streameval.sources.live.log_files import CODECS, Mark
from streameval.sources.live.log_reader import LogReader
from streameval.sources.live.standard_input import StandardInput
from streameval.sources.locations.paths import partitioned
from streameval.sources.locations.stores import STDIN, File


def full_name(source: str) -> str:
    if source.startswith(KAFKA):
        kafka.check_url(source)
    return source if source == STDIN or source.startswith(KAFKA) else os.path.abspath(source)


@dataclass(frozen=True)
class Opener:
    state: str
    others: Sequence[str]
    """Files that are known to be no rotation."""
    kafka_config: str | None
    is_once: bool
    warn: Warn

    def feed(
        self, source: str, job: Job, rotated: Sequence[str], saved: Mapping[str, Any] | None
    ) -> Feed:
        try:
            position = {} if saved is None else saved
            offsets = {int(at): int(each) for at, each in position.get("offsets", {}).items()}
            is_log = saved is not None and not source.startswith(KAFKA)
            marks = [Mark(**each) for each in position["marks"]] if is_log else None
            header = str(position.get("header", ""))
        except (TypeError, KeyError, ValueError, AttributeError):
            raise FormatError(f"{self.state}: its read position is damaged") from None
        if source.startswith(KAFKA):
            return kafka.Topic(source, self.kafka_config, LogReader(job, {}), offsets, self.warn)
        reader = LogReader(job, partitioned(File(source)).keys, header)
        if source == STDIN:
            return StandardInput(reader, self.is_once)
        if (suffix := os.path.splitext(source)[1]) in CODECS:
            raise InputError(f"{source}: a {suffix} file cannot be followed; score reads it whole")
        if saved is None and not os.path.isfile(source):
            raise InputError(f"{source}: no such file")
        has_new_names = saved is not None and saved.get("rotated") != list(rotated)
        unseen_before = os.stat(self.state).st_mtime_ns if has_new_names else 0
        family = Family(source, rotated, [each for each in self.others if each != source])
        return Log(family, reader, marks, self.warn, unseen_before)
