"""A Kafka topic of JSON records. Its offsets are saved with the counts, and never on the broker."""

from __future__ import annotations

import io
import re
import time
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from streameval.errors import InputError
from streameval.sources.formats.json_rows import JsonLines
from streameval.sources.formats.text import Text, TextBlock
from streameval.sources.live.feed import KAFKA, Feed, Warn
from streameval.sources.live.log_reader import DAMAGED, LogReader
from streameval.sources.rows import Part

_ADDRESS = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}"
_URL = re.compile(rf"{KAFKA}({_ADDRESS}(?:,{_ADDRESS})*)/([A-Za-z0-9._-]+)")
_SETTING = re.compile(r"([a-z][a-z0-9._]*) *= *(.*)")
_RECORDS_A_TURN, _PATIENCE_SECONDS, _REFRESH_SECONDS = 100_000, 10, 5
_NO_SECRETS = {"", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl", "plain", "true", "false"}
_FIXED = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "log_level": 0,
}
"""Exactness rests on these, and the client's log could show its settings."""


def check_url(url: str) -> None:
    """It is not repeated, as it may hold a password."""
    if not _URL.fullmatch(url):
        raise InputError(
            f"a topic is named as {KAFKA}HOST:PORT/TOPIC; credentials go in a file, which "
            "kafka_config= names"
        )


class Topic(Feed):
    lag_unit = "records"

    def __init__(
        self, url: str, config: str | None, reader: LogReader, offsets: dict[int, int], warn: Warn
    ) -> None:
        if find_spec("confluent_kafka") is None:
            raise InputError("Kafka needs its extra: pip install 'streameval[kafka]'")
        import confluent_kafka

        self._kafka: Any = confluent_kafka
        self._url, self._reader, self._warn = url, reader, warn
        servers, _, self._topic = url.removeprefix(KAFKA).partition("/")
        self._given = _settings(config) if config else {}
        self._offsets = offsets
        self._ends: dict[int, int] = {}
        self._assigned: set[int] = set()
        self._refreshed, self._is_new = -float("inf"), not offsets
        usual = {"group.id": "streameval", "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
        try:
            self._consumer = self._kafka.Consumer(
                usual | self._given | _FIXED | {"bootstrap.servers": servers}
            )
        except self._kafka.KafkaException as error:
            raise InputError(f"{config}: {self._told(error.args[0])}") from None
        except (TypeError, ValueError, AttributeError):
            raise InputError(f"{config}: it has a setting that only a program can give") from None
        try:
            self._look_ahead()
        except self._kafka.KafkaException as error:
            self.close()
            raise InputError(f"cannot read {url}: {self._told(error.args[0])}") from None

    def position(self) -> dict[str, Any]:
        return {"offsets": {str(partition): at for partition, at in self._offsets.items()}}

    def close(self) -> None:
        self._consumer.close()

    def read(self) -> list[Part]:
        try:
            if not self.lag or time.monotonic() - self._refreshed > _REFRESH_SECONDS:
                self._look_ahead()
            parts = self._consumed() if self.lag else []
        except self._kafka.KafkaException as error:
            self.is_behind, trouble = True, self._told(error.args[0])
            if trouble != self.trouble:
                self._warn(f"cannot read {self._url} for now: {trouble}")
            self.trouble = trouble
            time.sleep(1)
            return []
        self.lag = sum(max(end - self._offsets[each], 0) for each, end in self._ends.items())
        self.is_behind, self.trouble = bool(self.lag), ""
        return parts

    def _look_ahead(self) -> None:
        """For where each partition ends, and now and then for new partitions and lost records."""
        partitions = self._assigned
        if is_due := time.monotonic() - self._refreshed > _REFRESH_SECONDS:
            about = self._consumer.list_topics(self._topic, _PATIENCE_SECONDS).topics[self._topic]
            if about.error:
                raise self._kafka.KafkaException(about.error)
            partitions = set(about.partitions)
        ends = self._offsets_at(self._kafka.OFFSET_END, partitions)
        if is_due:
            for partition, start in self._offsets_at(
                self._kafka.OFFSET_BEGINNING, partitions
            ).items():
                self._assign(partition, start, ends[partition])
            self._refreshed, self._is_new = time.monotonic(), False
        if not self.lag:  # Or it would never catch up with a busy topic.
            self._ends = ends
        self._ends = {each: min(end, ends.get(each, 0)) for each, end in self._ends.items()}
        self.lag = sum(max(end - self._offsets[each], 0) for each, end in self._ends.items())

    def _offsets_at(self, end: int, partitions: set[int]) -> dict[int, int]:
        asked = [self._kafka.TopicPartition(self._topic, each, end) for each in partitions]
        found = self._consumer.offsets_for_times(asked, _PATIENCE_SECONDS)
        if error := next((each.error for each in found if each.error), None):
            raise self._kafka.KafkaException(error)
        return {each.partition: each.offset for each in found}

    def _assign(self, partition: int, start: int, end: int) -> None:
        where = f"{self._url}, partition {partition}"
        # One that was added since the first start is wanted from its first record.
        at = self._offsets.setdefault(partition, start if self._is_new else 0)
        if at < start:
            self._warn(f"{where}: retention removed up to {start - at:,} unread records")
        elif at > end:
            self._warn(f"{where}: it ends before what was read, so it is read anew, as another")
        elif partition in self._assigned:
            return
        self._offsets[partition] = at = at if start <= at <= end else start
        own = [self._kafka.TopicPartition(self._topic, partition, at)]
        if partition in self._assigned:
            self._consumer.incremental_unassign(own)
        self._consumer.incremental_assign(own)
        self._assigned.add(partition)

    def _consumed(self) -> list[Part]:
        codes, messages = self._kafka.KafkaError, self._consumer.consume(_RECORDS_A_TURN, 0.1)
        records = defaultdict[int, list[Any]](list)
        for message in messages:
            if (error := message.error()) is None:
                records[message.partition()].append(message)
            elif error.code() == codes._PARTITION_EOF:  # Transactions' markers have offsets too.
                self._offsets[message.partition()] = message.offset()
            elif error.code() == codes._AUTO_OFFSET_RESET:
                self._refreshed = -float("inf")
            else:
                self._warn(f"{self._url}: {self._told(error)}")
        for partition, own in records.items():
            self._offsets[partition] = max(self._offsets[partition], own[-1].offset() + 1)
        return [self._part(partition, records[partition]) for partition in sorted(records)]

    def _part(self, partition: int, records: list[Any]) -> Part:
        lines = [each.value() or b"" for each in records]
        text = b"\n".join(lines)
        if text.count(b"\n") >= len(lines) or not all(map(bytes.strip, lines)):
            text = b"\n".join(each.replace(b"\n", b" ").strip() or DAMAGED for each in lines)
        text, name = self._reader.as_utf8(text + b"\n"), f"{self._url}, partition {partition}"
        source, done = JsonLines(Text(name, io.BytesIO(text))), 0
        for rows in self._reader.part(source, TextBlock(text, 1)):

            def locate(row: int, column: str, first: int = done) -> str:
                return f"{name}, offset {records[first + row].offset()}"

            rows.locate, done = locate, done + len(rows)
            yield rows

    def _told(self, error: Any) -> str:
        """Without any of the settings' values."""
        message = str(error.str())
        secret = (each for each in self._given.values() if each.lower() not in _NO_SECRETS)
        for value in sorted(secret, key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "...", message)
        return message


def _settings(path: str) -> dict[str, Any]:
    found = {}
    lines = Path(path).read_text("utf-8-sig", "replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if setting := _SETTING.fullmatch(line):
            found[setting[1]] = setting[2]
        elif line and not line.startswith(("#", "!")):
            raise InputError(f"{path}, line {number}: a setting is written as name=value")
    return {name: value for name, value in found.items() if name != "debug"}
