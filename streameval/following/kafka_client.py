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

_CONSUME_SECONDS = 0.1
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
"""Settings that cannot be changed: exactness rests on them, and a log could show secrets."""
_NO_TOPIC_ID = "A" * 22
"""The id that brokers before Kafka 2.8 give, which is zeros in Base64."""


class Unreadable(Exception):
    """The topic cannot be read for now. The message says why, and holds no secret."""


class Client:
    """Wraps librdkafka's consumer. A request that fails raises Unreadable."""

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
            raise InputError(
                f"{config}: it has a setting that takes a Python object, such as a callback, and "
                "cannot be given in a file; remove that setting"
            ) from None

    def close(self) -> None:
        self._consumer.close()
        self._admin = None

    def describe(self) -> tuple[str | None, set[int]]:
        """Return the topic's id, or None if the broker gives none, and its partitions."""
        with self._explaining_errors():
            cluster = self._consumer.list_topics(self._topic, PATIENCE_SECONDS)
            about = cluster.topics[self._topic]
            if about.error:
                raise self._kafka.KafkaException(about.error)
            topic_id = self.topic_id() if cluster.controller_id in cluster.brokers else None
        self._take_connection_errors()  # They are past.
        return topic_id, set(about.partitions)

    def topic_id(self) -> str | None:
        """Return the topic's id, or None if there is none. The cluster must have a controller."""
        topics = self._kafka.TopicCollection([self._topic])
        with self._explaining_errors():
            asked = self._admin.describe_topics(topics, request_timeout=PATIENCE_SECONDS)
            topic_id = asked[self._topic].result().topic_id
        return None if topic_id is None or str(topic_id) == _NO_TOPIC_ID else str(topic_id)

    def starts(self, partitions: Collection[int]) -> dict[int, int]:
        """Return the offset of each partition's oldest record."""
        return self._offsets_at(self._kafka.OFFSET_BEGINNING, partitions)

    def ends(self, partitions: Collection[int]) -> dict[int, int]:
        """Return the offset after each partition's newest record."""
        return self._offsets_at(self._kafka.OFFSET_END, partitions)

    def _offsets_at(self, end: int, partitions: Collection[int]) -> dict[int, int]:
        asked = [self._kafka.TopicPartition(self._topic, number, end) for number in partitions]
        with self._explaining_errors():
            answers = self._consumer.offsets_for_times(asked, PATIENCE_SECONDS)
            for answer in answers:
                if answer.error:
                    raise self._kafka.KafkaException(answer.error)
        return {answer.partition: answer.offset for answer in answers}

    def assign(self, partition: int, offset: int) -> None:
        """Start fetching a partition from an offset."""
        self.unassign(partition)
        with self._explaining_errors():
            place = self._kafka.TopicPartition(self._topic, partition, offset)
            self._consumer.incremental_assign([place])
        self.assigned.add(partition)

    def unassign(self, partition: int) -> None:
        """Stop fetching a partition."""
        if partition in self.assigned:
            with self._explaining_errors():
                place = self._kafka.TopicPartition(self._topic, partition)
                self._consumer.incremental_unassign([place])
            self.assigned.remove(partition)

    def consume(self, most: int) -> list[Any]:
        """Return up to `most` messages, which may be records or errors."""
        with self._explaining_errors():
            return list(self._consumer.consume(most, _CONSUME_SECONDS))

    def explain(self, error: Any) -> str:
        """Return librdkafka's message, without any of the settings' values."""
        # Times and counts would make one lasting fault look like many.
        message = re.sub(r"after \d+ms |, \d+ identical error\(s\) suppressed", "", error.str())
        secrets = (value for value in self._given.values() if value.lower() not in _NO_SECRETS)
        for value in sorted(secrets, key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "...", message)
        return str(message)

    def _take_connection_errors(self) -> list[Any]:
        self._admin.poll(0)
        errors = self._connection_errors.copy()
        self._connection_errors.clear()
        return [error for error in errors if error.code() != self.codes._ALL_BROKERS_DOWN]

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except self._kafka.KafkaException as error:
            message = self.explain(error.args[0])
            # A request that times out does not say why no connection was made.
            if causes := list(map(self.explain, self._take_connection_errors())):
                message += f" ({max(causes, key=len)})"
            raise Unreadable(message) from None


def _settings(path: str) -> dict[str, Any]:
    """Return the settings in a file, but for "debug", whose log could show the others."""
    settings = {}
    lines = Path(path).read_text("utf-8-sig", "replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if setting := _SETTING.fullmatch(line):
            settings[setting[1]] = setting[2]
        elif line and not line.startswith(("#", "!")):
            raise InputError(f"{path}, line {number}: a setting is written as name=value")
    return {name: value for name, value in settings.items() if name != "debug"}
