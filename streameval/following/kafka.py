"""A Kafka topic of JSON records. Its offsets are saved with the counts, and never on the broker."""

from __future__ import annotations

import io
import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

from streameval.errors import InputError
from streameval.files.fingerprints import digest
from streameval.files.formats.json_rows import JsonLines
from streameval.files.formats.text import Text, TextBlock
from streameval.files.rows import Part
from streameval.following import kafka_client
from streameval.following.feed import KAFKA, Feed
from streameval.following.gaps import Notices
from streameval.following.kafka_client import Client, Unreadable
from streameval.following.log_reader import DAMAGED, LogReader

_ADDRESS = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}"
_URL = re.compile(rf"{KAFKA}({_ADDRESS}(?:,{_ADDRESS})*)/([A-Za-z0-9._-]+)")
_RECORDS_A_TURN = 100_000
_REFRESH_SECONDS = 5
_RETRY_SECONDS = 1
_SILENT_PATIENCES = 3
"""After so many of the client's timeouts with no record, a broker counts as refusing them."""
_FRAME_BYTES = 5
"""The Schema Registry's serializers put a zero byte and the schema's id before a record."""


def check_url(url: str) -> None:
    """Raise InputError for a malformed URL, without repeating it, as it may hold a password."""
    if not _URL.fullmatch(url):
        raise InputError(
            f"a topic is named as {KAFKA}HOST:PORT/TOPIC; credentials go in a file, which "
            "kafka_config= names"
        )


@dataclass
class TopicPosition:
    """How far each partition has been read, and what shows that it is still the same one."""

    offsets: dict[int, int] = field(default_factory=dict)
    topic_id: str | None = None
    last_records: dict[int, tuple[int, str]] = field(default_factory=dict)
    """The offset and the digest of the last record that was read."""

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> TopicPosition:
        offsets = {
            int(partition): int(offset) for partition, offset in saved.get("offsets", {}).items()
        }
        last_records = {
            int(partition): (int(offset), str(text))
            for partition, (offset, text) in saved.get("last_records", {}).items()
        }
        return cls(offsets, saved.get("topic_id"), last_records)

    def saved(self) -> dict[str, Any]:
        return {
            "offsets": {str(partition): offset for partition, offset in self.offsets.items()},
            "topic_id": self.topic_id,
            "last_records": {str(partition): last for partition, last in self.last_records.items()},
        }


class Topic(Feed):
    """Reads every partition of a topic, and records a gap where records have gone."""

    lag_unit = "records"

    def __init__(
        self,
        url: str,
        config: str | None,
        reader: LogReader,
        position: TopicPosition,
        notices: Notices,
        fingerprints: set[str],
    ) -> None:
        self._url = url
        self._reader = reader
        self._position = position
        self._notices = notices
        self._fingerprints = fingerprints
        self._ends: dict[int, int] = {}
        """Where each partition ended when this began to catch up."""
        self._refreshed = -inf
        self._silent_seconds = 0.0
        self._tombstones = 0
        self._gives_ids = False
        servers, _, topic = url.removeprefix(KAFKA).partition("/")
        self._client = Client(servers, topic, config)
        try:
            self._look_ahead()
        except Unreadable as error:
            self.close()
            raise InputError(f"cannot read {url}: {error}") from None

    def saved_position(self) -> dict[str, Any]:
        return self._position.saved()

    def close(self) -> None:
        self._client.close()

    def take_skipped(self) -> Counter[str]:
        skipped = Counter(tombstone=self._tombstones)
        self._tombstones = 0
        return +skipped  # The plus drops a count of 0.

    def read(self) -> list[Part]:
        try:
            if not self.lag or self._is_refresh_due():
                self._look_ahead()
            parts = self._consume() if self.lag else []
        except Unreadable as error:
            self._note_trouble(str(error))
            self._unassign_all()
            self._refreshed = -inf  # The topic may be another by the time that it is back.
            self.is_behind = True
            time.sleep(_RETRY_SECONDS)
            return []
        self._measure_lag()
        self.is_behind = bool(self.lag)
        if not self.lag:
            self.trouble = ""
        return parts

    def _note_trouble(self, trouble: str) -> None:
        if trouble != self.trouble:
            self._notices.warn(f"cannot read {self._url} for now: {trouble}")
        self.trouble = trouble

    def _is_refresh_due(self) -> bool:
        return time.monotonic() - self._refreshed > _REFRESH_SECONDS

    def _measure_lag(self) -> None:
        offsets = self._position.offsets
        self.lag = sum(max(end - offsets[partition], 0) for partition, end in self._ends.items())

    def _look_ahead(self) -> None:
        """Find where each partition ends, and now and then new partitions and lost records."""
        if self._is_refresh_due():
            ends = self._refresh()
        else:
            ends = self._client.ends(self._client.assigned)
        if not self.lag:  # Or it would never catch up with a busy topic.
            self._ends = ends
        self._ends = {
            partition: min(end, ends.get(partition, 0)) for partition, end in self._ends.items()
        }
        self._measure_lag()

    def _refresh(self) -> dict[int, int]:
        """Check the topic, assign its partitions, and return where they end."""
        topic_id, partitions = self._client.describe()
        self._gives_ids = topic_id is not None
        starts = self._client.starts(partitions)
        ends = self._client.ends(partitions)
        if not self._position.offsets:
            self._position.offsets = dict(starts)
        if topic_id and self._position.topic_id not in (None, topic_id):
            self._start_anew()
        self._position.topic_id = topic_id or self._position.topic_id
        for partition in sorted(partitions):
            self._assign(partition, starts[partition], ends[partition])
        self._refreshed = time.monotonic()
        return ends

    def _start_anew(self) -> None:
        self._unassign_all()
        self._position = TopicPosition()
        self._ends = {}
        self.lag = 0
        self._notices.record_gap(
            f"{self._url} was deleted and made again, so records that the old topic got after it "
            "was last read may be missing"
        )

    def _assign(self, partition: int, start: int, end: int) -> None:
        """Fetch a partition from the saved offset, or from the nearest that it still has."""
        position = self._position
        # One that was added since the first start is wanted from its first record.
        offset = position.offsets.setdefault(partition, 0)
        if start <= offset <= end and partition in self._client.assigned:
            return
        if offset < start:
            self._notices.record_gap(
                f"{self._name(partition)}: retention removed up to {start - offset:,} unread "
                f"records, from offset {offset:,}"
            )
            offset = start
        elif offset > end:
            self._notices.record_gap(
                f"{self._name(partition)} was truncated below offset {offset:,}, so any new "
                f"records before offset {end:,} are not counted"
            )
            offset = end
            position.last_records.pop(partition, None)
        position.offsets[partition] = offset
        # The last record is fetched again, to see that the partition still has it.
        last, _ = position.last_records.get(partition, (offset, ""))
        self._client.assign(partition, last if start <= last < offset else offset)

    def _consume(self) -> list[Part]:
        """Return the rows of a turn's records, and move the offsets past them."""
        codes = self._client.codes
        began = time.monotonic()
        records = defaultdict[int, list[Any]](list)
        reached: dict[int, int] = {}
        faults = []
        for message in self._client.consume(_RECORDS_A_TURN):
            error = message.error()
            if error is None:
                records[message.partition()].append(message)
            elif error.code() == codes._PARTITION_EOF:  # Transactions' markers have offsets too.
                reached[message.partition()] = message.offset()
            else:
                faults.append(message)
        if (records or reached) and not self._is_the_same_topic():
            self._unassign_all()
            self._refreshed = -inf
            return []
        lost_offset_codes = (codes._AUTO_OFFSET_RESET, codes._LOG_TRUNCATION)
        trouble = ""
        for message in faults:
            # The client has stopped fetching this partition, or may have, until it is assigned.
            self._client.unassign(message.partition())
            self._refreshed = -inf
            if message.error().code() not in lost_offset_codes:
                trouble = self._client.explain(message.error())

        before = dict(self._position.offsets)
        parts = [self._new_part(partition, records[partition]) for partition in sorted(records)]
        for partition, offset in reached.items():
            self._position.offsets[partition] = max(self._position.offsets[partition], offset)
        if self._position.offsets != before:
            self._silent_seconds = 0
            self.trouble = ""
        else:
            self._silent_seconds += time.monotonic() - began
        if trouble:
            self._note_trouble(trouble)
        elif self._silent_seconds > _SILENT_PATIENCES * kafka_client.PATIENCE_SECONDS:
            self._note_trouble(self.trouble or "the broker has unread records, but sends none")
        return [part for part in parts if part is not None]

    def _is_the_same_topic(self) -> bool:
        """Return False if the topic was made again, whose records must not move the old offsets."""
        return not self._gives_ids or self._client.topic_id() == self._position.topic_id

    def _unassign_all(self) -> None:
        """Stop fetching. Whatever was fetched and not counted will be fetched again."""
        for partition in list(self._client.assigned):
            self._client.unassign(partition)

    def _new_part(self, partition: int, records: list[Any]) -> Part | None:
        """Move the position past the records, and return the rows of those not read before."""
        position = self._position
        last, last_digest = position.last_records.get(partition, (-1, ""))
        if records[0].offset() == last and _digest_of(records[0]) != last_digest:
            self._notices.record_gap(
                f"{self._name(partition)} was truncated or replaced, and written again, so any "
                f"new records up to offset {last:,} are not counted"
            )
            position.last_records[partition] = last, _digest_of(records[0])
        offset = position.offsets[partition]
        if records[0].offset() < offset:
            records = [record for record in records if record.offset() >= offset]
        if not records:
            return None
        position.offsets[partition] = records[-1].offset() + 1
        position.last_records[partition] = records[-1].offset(), _digest_of(records[-1])
        self._fingerprints.add(digest((position.topic_id or self._url).encode()))
        values = [record.value() for record in records]
        if None in values:
            self._tombstones += values.count(None)
            records = [record for record in records if record.value() is not None]
            values = [record.value() for record in records]
        return self._part(self._name(partition), records, values) if records else None

    def _part(self, name: str, records: list[Any], lines: list[bytes]) -> Part:
        """Yield the rows of some records, whose values are made into one line each."""
        text = b"\n".join(lines)
        if b"\0" in text:
            lines = [line[_FRAME_BYTES:] if line.startswith(b"\0") else line for line in lines]
            text = b"\n".join(lines)
        if text.count(b"\n") >= len(lines) or not all(map(bytes.strip, lines)):
            text = b"\n".join(line.replace(b"\n", b" ").strip() or DAMAGED for line in lines)
        text = self._reader.as_utf8(text + b"\n")
        source = JsonLines(Text(name, io.BytesIO(text)))
        done = 0
        for rows in self._reader.part(source, TextBlock(text, 1)):

            def locate(row: int, column: str, first: int = done) -> str:
                return f"{name}, offset {records[first + row].offset()}"

            rows.locate = locate
            done += len(rows)
            yield rows

    def _name(self, partition: int) -> str:
        return f"{self._url}, partition {partition}"


def _digest_of(record: Any) -> str:
    return digest(ascii([record.timestamp(), record.key(), record.value()]).encode())
