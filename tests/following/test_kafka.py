import json
import socket
import sys
import time
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, Producer

import streameval as se
from streameval import storage
from streameval.files.evaluate import job_for
from streameval.following import kafka, kafka_client
from streameval.following.gaps import Gaps, Notices
from streameval.following.log_reader import LogReader
from tests.following.broker import Broker
from tests.following.logs import clean_pass, gaps, line


@pytest.fixture
def broker():
    yield (broker := Broker())
    broker.close()


def records(start, stop):
    return [json.loads(line(n)) for n in range(start, stop)]


def open_topic(url, messages):
    """As a running follower has it. Its warnings and gaps go to `messages`."""
    notices = Notices(url, Gaps(False, messages.append), messages.append)
    reader = LogReader(job_for(se.Multiclass(), {}), {})
    return kafka.Topic(url, None, reader, kafka.TopicPosition(), notices, set())


def read_rows(topic, expected):
    """Read until that many rows have come and no more are due. Returns how many came."""
    rows, deadline = 0, time.monotonic() + 30
    while (rows < expected or topic.is_behind) and time.monotonic() < deadline:
        rows += sum(len(batch) for part in topic.read() for batch in part)
    return rows


def test_each_record_counts_once_and_bad_ones_are_skipped(run, broker):
    command = f"follow {broker.url('p')} --state s --once"
    assert run(command).json["rows"] == 0
    broker.send("p", [*records(0, 100), b"", None, b"\xff", b"[1]", b'{"label": 1}{"pred": 1}'])
    assert run(command).json["skipped_by_cause"] == {"malformed": 4, "tombstone": 1}
    broker.send("p", [json.dumps(each, indent=2) for each in records(100, 150)])
    assert [run(command).err for _ in range(2)] == [
        "streameval: warning: skipped 5 bad rows (malformed: 4, tombstone: 1)\n"
    ] * 2
    assert se.load("s") == clean_pass(150)


def test_a_bad_record_is_named_by_its_offset(run, broker):
    broker.send("p", [*records(0, 3), {"pred": 1}], partition=2)
    ran = run(f"follow {broker.url('p')} --state s --once --on-bad-row error")
    assert "partition 2, offset 3, column 'label'" in ran.err


def rewrite_offsets(change):
    header, arrays = storage.decode(Path("s").read_bytes())
    change(header["extras"]["follow"]["offsets"])
    Path("s").write_bytes(storage.encode(header, arrays))


def test_a_new_partition_is_read_from_its_start(run, broker):
    """This broker cannot add one, so the state forgets one that was empty."""
    broker.send("p", records(0, 10), partition=0)
    run(command := f"follow {broker.url('p')} --state s --once")
    rewrite_offsets(lambda offsets: offsets.pop("3"))
    broker.send("p", records(10, 20), partition=3)
    assert run(command).err == ""
    assert se.load("s") == clean_pass(20)


def test_records_lost_to_retention_are_a_gap(run, broker):
    run(command := f"follow {broker.url('p')} --state s --once")
    for start in range(0, 80, 4):  # It keeps 5 MB a partition.
        broker.send(
            "p", (each | {"x": "x" * 100_000} for each in records(start, start + 4)), partition=0
        )
    ran = run(command)
    assert f"partition 0: retention removed up to {80 - ran.json['rows']} unread" in gaps()[0]
    assert run(command, "--require accuracy>=0").status == 1


def test_it_reads_past_a_transactions_marker(run, broker):
    url, settings = broker.url("p"), {"transactional.id": "t", "log_level": 0}
    producer = Producer({"bootstrap.servers": broker.address, **settings})
    producer.init_transactions(10), producer.begin_transaction()
    producer.produce("p", line(0))
    producer.commit_transaction(10)
    assert run(f"follow {url} --state s --once").json["rows"] == 1


def test_settings_come_from_a_file_but_cannot_loosen_the_isolation(run, broker, monkeypatch):
    import confluent_kafka

    given, consumer = {}, confluent_kafka.Consumer
    monkeypatch.setattr(confluent_kafka, "Consumer", lambda c: given.update(c) or consumer(c))
    files = {
        "c": "\ufeff# Ours\r\nsasl.password = hunter=2\r\n\r\nisolation.level=read_uncommitted\r\n"
    }
    ran = run(f"follow {broker.url('p')} --state s --once --kafka-config c", files=files)
    assert (given["sasl.password"], given["isolation.level"]) == ("hunter=2", "read_committed")
    assert (ran.status, "hunter" in ran.out + ran.err + str(Path("s").read_bytes())) == (0, False)


@pytest.mark.parametrize(
    ("user", "settings", "cause"),
    [
        ("me:hunter2@", "", "credentials go in a file"),
        ("", "hunter2", "c, line 1: a setting is written as name=value"),
        ("", "security.protocol=hunter2", "security.protocol"),
        ("", "error_cb=hunter2", "cannot be given in a file"),
        ("", "sasl.password=hunter2", "cannot read kafka://"),
    ],
)
def test_errors_show_no_secret(run, monkeypatch, user, settings, cause):
    monkeypatch.setattr(kafka_client, "PATIENCE_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"kafka://{user}127.0.0.1:{closed.getsockname()[1]}/p"
        ran = run(f"follow {url} --state s --once --kafka-config c", files={"c": settings})
    assert (ran.status, cause in ran.err, "hunter2" in ran.err) == (2, True, False), ran.err


def test_while_the_broker_is_away_it_is_behind_so_that_no_wait_ends(monkeypatch):
    monkeypatch.setattr(kafka_client, "PATIENCE_SECONDS", 0.5)
    broker, warnings = Broker(), []
    topic = open_topic(broker.url("p"), warnings)
    assert (topic.read(), topic.is_behind) == ([], False)
    broker.close()
    assert (topic.read(), topic.is_behind, len(warnings)) == ([], True, 1)
    topic.close()


def test_without_its_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert "streameval[kafka]" in run("follow kafka://127.0.0.1:1/p --state s").err


@pytest.mark.parametrize("more", [150, 100, 20])
def test_a_topic_that_is_made_again_is_read_from_its_start(run, broker, more):
    command = f"follow {broker.url('p')} --state s --once"
    broker.send("p", records(0, 100))
    run(command)
    broker.make_again("p")
    broker.send("p", records(100, 100 + more))
    assert [run(command).json["rows"] for _ in range(2)] == [100 + more] * 2
    assert se.load("s") == clean_pass(100 + more)
    assert ["deleted and made again" in reason for reason in gaps()] == [True]


def test_a_topic_that_is_made_again_while_it_is_followed(broker):
    topic = open_topic(broker.url("p"), messages := [])
    broker.send("p", records(0, 100))
    assert read_rows(topic, 100) == 100
    broker.make_again("p")
    broker.send("p", records(100, 250))
    assert read_rows(topic, 150) == 150
    assert sum("made again" in each for each in messages) == 1
    topic.close()


@pytest.mark.parametrize(("left", "cause"), [(60, "was truncated below"), (120, "written again")])
def test_a_truncated_partition_is_a_gap_and_nothing_counts_twice(run, left, cause):
    """With no ids, a topic that is made again looks just like one that was truncated."""
    broker = Broker(gives_topic_ids=False)
    command = f"follow {broker.url('p')} --state s --once"
    broker.send("p", records(0, 100), partition=0)
    run(command)
    broker.make_again("p")
    broker.send("p", records(0, 60) + records(1000, 1000 + left - 60), partition=0)
    counted = 100 + max(left - 100, 0)
    assert run(command).json["rows"] == counted
    broker.send("p", records(2000, 2005), partition=0)
    assert run(command).json["rows"] == counted + 5
    assert [cause in reason for reason in gaps()] == [True]
    broker.close()


def test_a_position_without_a_topic_id_resumes(run, broker):
    """Release 1.1 saved only the offsets."""
    command = f"follow {broker.url('p')} --state s --once"
    broker.send("p", records(0, 100))
    run(command)
    header, arrays = storage.decode(Path("s").read_bytes())
    del header["extras"]["follow"]["topic_id"], header["extras"]["follow"]["last_records"]
    Path("s").write_bytes(storage.encode(header, arrays))
    broker.send("p", records(100, 150))
    assert run(command).err == ""
    assert se.load("s") == clean_pass(150)


def test_a_partition_is_fetched_again_after_offset_out_of_range(broker):
    topic = open_topic(broker.url("p"), messages := [])
    broker.send("p", records(0, 100))
    assert read_rows(topic, 100) == 100
    broker.fail_fetches(KafkaError.OFFSET_OUT_OF_RANGE, 1)
    time.sleep(0.5)  # The client fetches in the background.
    broker.send("p", records(100, 150))
    assert (read_rows(topic, 50), topic.trouble, messages) == (50, "", [])
    topic.close()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (KafkaError.TOPIC_AUTHORIZATION_FAILED, "Topic authorization failed"),
        (KafkaError.NOT_LEADER_FOR_PARTITION, "sends none"),
    ],
)
def test_fetches_that_always_fail_stop_a_single_run(run, broker, monkeypatch, code, cause):
    command = f"follow {broker.url('p')} --state s --once"
    broker.send("p", records(0, 100))
    broker.fail_fetches(code, 5000)
    with monkeypatch.context() as patch:
        patch.setattr(kafka_client, "PATIENCE_SECONDS", 1)
        ran = run(command)
    assert (ran.status, cause in ran.err.splitlines()[-1]) == (2, True), ran.err
    broker.stop_failing()
    assert run(command).err == ""
    assert se.load("s") == clean_pass(100)


def test_a_source_is_down_until_its_fetches_succeed(broker):
    broker.send("p", records(0, 100))
    broker.fail_fetches(KafkaError.TOPIC_AUTHORIZATION_FAILED, 5000)
    topic = open_topic(broker.url("p"), messages := [])
    deadline = time.monotonic() + 30
    while not topic.trouble and time.monotonic() < deadline:
        topic.read()
    for _ in range(5):
        assert (topic.read(), "authorization" in topic.trouble) == ([], True)
    broker.stop_failing()
    assert (read_rows(topic, 100), topic.trouble, len(set(messages))) == (100, "", 1)
    topic.close()


@pytest.mark.parametrize(
    ("protocol", "cause"), [("ssl", "SSL_HANDSHAKE"), ("sasl_plaintext", "SASL Handshake")]
)
def test_wrong_security_settings_are_named(run, broker, monkeypatch, protocol, cause):
    monkeypatch.setattr(kafka_client, "PATIENCE_SECONDS", 2)
    settings = "sasl.mechanism=PLAIN\nsasl.username=alice\nsasl.password=hunter2\n"
    files = {"c": f"security.protocol={protocol}\n{settings}"}
    ran = run(f"follow {broker.url('p')} --state s --once --kafka-config c", files=files)
    assert (ran.status, cause in ran.err) == (2, True), ran.err
    assert ("hunter2" in ran.err, "alice" in ran.err) == (False, False)


def framed(record, schema=10):
    """Schema 10's id holds a line feed."""
    return b"\0" + schema.to_bytes(4) + json.dumps(record).encode()


def test_the_schema_registrys_framing_is_read(run, broker):
    mixed = [framed(each, 10 + each["n"] * 113) for each in records(0, 50)] + records(50, 60)
    avro = b"\0\0\0\0\x07\x02\x04"
    broker.send("p", [*mixed, avro, None, None])
    status = run(f"follow {broker.url('p')} --state s --once").json
    assert status["skipped_by_cause"] == {"malformed": 1, "tombstone": 2}
    assert se.load("s") == clean_pass(60)


def test_tombstones_among_labels_are_counted_once(run, broker):
    command = f"follow {broker.url('p')} --truth {broker.url('t')} --id id --state s --once"
    broker.send("p", [{"id": 1, "pred": 1}])
    broker.send("t", [None])
    run(command)
    broker.send("t", [{"id": 1, "label": 1}])
    status = run(command).json
    assert (status["rows"], status["skipped_by_cause"]) == (1, {"tombstone": 1})


def test_two_followers_of_one_topic_are_not_merged(run, broker):
    for state, topic in (("a", "p"), ("b", "p"), ("c", "q")):
        url = broker.url(topic)
        broker.send(topic, records(0, 10))
        run(f"follow {url} --state {state} --once")
    assert [run("report a", other).status for other in "bc"] == [2, 0]
