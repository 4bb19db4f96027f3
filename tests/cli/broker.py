"""librdkafka's broker for tests, which speaks Kafka's protocol on 127.0.0.1."""

import json

from confluent_kafka import Producer


class Broker:
    def __init__(self):
        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 0, "linger.ms": 1})
        (broker,) = self._producer.list_topics(timeout=10).brokers.values()
        self.address = f"{broker.host}:{broker.port}"
        assert broker.host == "127.0.0.1"

    def url(self, topic):
        self._producer.list_topics(topic, 10)  # This makes it, with 4 partitions.
        return f"kafka://{self.address}/{topic}"

    def send(self, topic, records, **where):
        """Those of one id go to one partition, and so keep their order."""
        for each in records:
            is_raw = not isinstance(each, dict)
            key = None if is_raw else str(each.get("id", each.get("n")))
            self._producer.produce(topic, each if is_raw else json.dumps(each), key, **where)
        assert self._producer.flush(30) == 0

    def close(self):
        self._producer.close()
