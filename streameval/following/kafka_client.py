"""A connection to one Kafka topic, whose errors name their cause and show no secret."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from streameval.errors import InputError

PATIENCE_SECONDS = 10.0

_SETTING = re.compile(r"([a-z][a-z0-9._]*) *= *(.*)")
_NO_SECRETS = {"", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl", "plain", "true", "false"}
_USUAL = {"group.id": "streameval", "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
_FIXED = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "log_level": 0,
}
"""Exactness rests on these, and the client's log could show its settings."""
_NO_TOPIC_ID = "A" * 22
"""Zeros, in Base64. Brokers before Kafka 2.8 give it."""


class Unreadable(Exception):
    """The topic cannot be read for now. The message says why, and holds no secret."""


class Client:
    def __init__(self, servers: str, topic: str, config: str | None) -> None:
        """`config` is the path of a file of librdkafka's settings."""
        if find_spec("confluent_kafka") is None:
            raise InputError("Kafka needs its extra: pip install 'streameval[kafka]'")
        import confluent_kafka
        from confluent_kafka.admin import AdminClient

        self._kafka: Any = confluent_kafka
        self.codes = self._kafka.KafkaError
        self._topic = topic
        self._given = _settings(config) if config else {}
        self._connection_errors: list[Any] = []
        self.assigned: set[int] = set()
        settings: dict[str, Any] = _USUAL | self._given | _FIXED | {"bootstrap.servers": servers}
        listening: dict[str, Any] = {"error_cb": self._connection_errors.append}
        try:
            self._consumer = self._kafka.Consumer(settings)
            # Only this client can ask for a topic's id. It also tells why connections fail.
            self._admin: Any = AdminClient(listening | settings)
        except self._kafka.KafkaException as error:
            raise InputError(f"{config}: {self.explain(error.args[0])}") from None
        except (TypeError, ValueError, AttributeError):
            raise InputError(f"{config}: it has a setting that only a program can give") from None

    def close(self) -> None:
        self._consumer.close()
        self._admin = None

    def describe(self) -> tuple[str | None, set[int]]:
        """Return the topic's id, or None if the broker gives none, and its partitions."""
        with self._faults():
            cluster = self._consumer.list_topics(self._topic, PATIENCE_SECONDS)
            about = cluster.topics[self._topic]
            if about.error:
                raise self._kafka.KafkaException(about.error)
            topic_id = self.topic_id() if cluster.controller_id in cluster.brokers else None
        self._take_connection_errors()  # They are past.
        return topic_id, set(about.partitions)

    def topic_id(self) -> str | None:
        """Ask the cluster's controller, which it must have."""
        topics = self._kafka.TopicCollection([self._topic])
        with self._faults():
            asked = self._admin.describe_topics(topics, request_timeout=PATIENCE_SECONDS)
            found = asked[self._topic].result().topic_id
        return None if found is None or str(found) == _NO_TOPIC_ID else str(found)

    def starts(self, partitions: Collection[int]) -> dict[int, int]:
        return self._offsets_at(self._kafka.OFFSET_BEGINNING, partitions)

    def ends(self, partitions: Collection[int]) -> dict[int, int]:
        return self._offsets_at(self._kafka.OFFSET_END, partitions)

    def _offsets_at(self, end: int, partitions: Collection[int]) -> dict[int, int]:
        asked = [self._kafka.TopicPartition(self._topic, each, end) for each in partitions]
        with self._faults():
            found = self._consumer.offsets_for_times(asked, PATIENCE_SECONDS)
            if error := next((each.error for each in found if each.error), None):
                raise self._kafka.KafkaException(error)
        return {each.partition: each.offset for each in found}

    def assign(self, partition: int, offset: int) -> None:
        self.unassign(partition)
        with self._faults():
            place = self._kafka.TopicPartition(self._topic, partition, offset)
            self._consumer.incremental_assign([place])
        self.assigned.add(partition)

    def unassign(self, partition: int) -> None:
        if partition in self.assigned:
            with self._faults():
                place = self._kafka.TopicPartition(self._topic, partition)
                self._consumer.incremental_unassign([place])
            self.assigned.remove(partition)

    def consume(self, most: int) -> list[Any]:
        with self._faults():
            return list(self._consumer.consume(most, 0.1))

    def explain(self, error: Any) -> str:
        """Return librdkafka's message, without any of the settings' values."""
        # Times and counts would make one lasting fault look like many.
        message = re.sub(r"after \d+ms |, \d+ identical error\(s\) suppressed", "", error.str())
        secret = (each for each in self._given.values() if each.lower() not in _NO_SECRETS)
        for value in sorted(secret, key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "...", message)
        return str(message)

    def _take_connection_errors(self) -> list[Any]:
        self._admin.poll(0)
        errors = self._connection_errors.copy()
        self._connection_errors.clear()
        return [each for each in errors if each.code() != self.codes._ALL_BROKERS_DOWN]

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except self._kafka.KafkaException as error:
            message = self.explain(error.args[0])
            # A request that times out does not say why no connection was made.
            if causes := list(map(self.explain, self._take_connection_errors())):
                message += f" ({max(causes, key=len)})"
            raise Unreadable(message) from None


def _settings(path: str) -> dict[str, Any]:
    found = {}
    lines = Path(path).read_text("utf-8-sig", "replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if setting := _SETTING.fullmatch(line):
            found[setting[1]] = setting[2]
        elif line and not line.startswith(("#", "!")):
            raise InputError(f"{path}, line {number}: a setting is written as name=value")
    return {name: value for name, value in found.items() if name != "debug"}
