"""librdkafka's broker for tests, which speaks Kafka's protocol on 127.0.0.1."""

import ctypes
import json

from confluent_kafka import Producer, cimpl

FETCH = 1
"""The number of that request in Kafka's protocol."""

# The Python package does not wrap the broker's controls, but its library has them.
_library = ctypes.CDLL(cimpl.__file__)
_library.rd_kafka_conf_new.restype = ctypes.c_void_p
_library.rd_kafka_new.restype = ctypes.c_void_p
_library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
_library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p


class Broker:
    def __init__(self, gives_topic_ids=True):
        settings = ctypes.c_void_p(_library.rd_kafka_conf_new())
        _library.rd_kafka_conf_set(settings, b"log_level", b"0", None, ctypes.c_size_t(0))
        self._owner = ctypes.c_void_p(_library.rd_kafka_new(0, settings, None, ctypes.c_size_t(0)))
        self._cluster = ctypes.c_void_p(_library.rd_kafka_mock_cluster_new(self._owner, 1))
        if gives_topic_ids:
            _library.rd_kafka_mock_set_controller_id(self._cluster, 1)
        self.address = _library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        assert self.address.startswith("127.0.0.1:")
        self._connect()

    def _connect(self):
        settings = {"bootstrap.servers": self.address, "log_level": 0, "linger.ms": 1}
        self._producer = Producer(settings)

    def url(self, topic):
        self._producer.list_topics(topic, 10)  # This makes it, with 4 partitions.
        return f"kafka://{self.address}/{topic}"

    def make_again(self, topic):
        self._producer.close()
        assert _library.rd_kafka_mock_topic_delete(self._cluster, topic.encode()) == 0
        assert _library.rd_kafka_mock_topic_create(self._cluster, topic.encode(), 4, 1) == 0
        self._connect()

    def fail_fetches(self, code, times):
        codes = (ctypes.c_int * times)(*[code] * times)
        _library.rd_kafka_mock_push_request_errors_array(
            self._cluster, FETCH, ctypes.c_size_t(times), codes
        )

    def stop_failing(self):
        _library.rd_kafka_mock_clear_request_errors(self._cluster, FETCH)

    def send(self, topic, records, **where):
        """Those of one id go to one partition, and so keep their order."""
        for each in records:
            is_raw = not isinstance(each, dict)
            key = None if is_raw else str(each.get("id", each.get("n")))
            self._producer.produce(topic, each if is_raw else json.dumps(each), key, **where)
        assert self._producer.flush(30) == 0

    def close(self):
        self._producer.close()
        _library.rd_kafka_mock_cluster_destroy(self._cluster)
        _library.rd_kafka_destroy(self._owner)
