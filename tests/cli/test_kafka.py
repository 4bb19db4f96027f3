import json
import socket
import sys
from pathlib import Path

import pytest
from confluent_kafka import Producer

import streameval as se
from streameval import storage
from streameval.sources.live import kafka
from tests.cli.broker import Broker
from tests.cli.logs import clean_pass, line


@pytest.fixture
def broker():
    yield (broker := Broker())
    broker.close()


def records(start, stop):
    return [json.loads(line(n)) for n in range(start, stop)]


def test_each_record_counts_once_and_bad_ones_are_skipped(run, broker):
    command = f"follow {broker.url('p')} --state s --once"
    assert run(command).json["rows"] == 0
    broker.send("p", [*records(0, 100), b"", None, b"\xff", b"[1]", b'{"label": 1}{"pred": 1}'])
    assert run(command).json["skipped_by_cause"] == {"malformed": 5}
    broker.send("p", [json.dumps(each, indent=2) for each in records(100, 150)])
    assert [run(command).err for _ in range(2)] == [
        "streameval: warning: skipped 5 bad rows (malformed: 5)\n"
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


def test_it_warns_of_records_lost_to_retention_and_of_a_topic_made_anew(run, broker):
    run(command := f"follow {broker.url('p')} --state s --once")
    for start in range(0, 80, 4):  # It keeps 5 MB a partition.
        broker.send(
            "p", (each | {"x": "x" * 100_000} for each in records(start, start + 4)), partition=0
        )
    ran = run(command)
    assert f"partition 0: retention removed up to {80 - ran.json['rows']} unread" in ran.err
    rewrite_offsets(lambda offsets: offsets.update({"1": 7}))
    assert "partition 1: it ends before what was read" in run(command).err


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
        ("", "error_cb=hunter2", "only a program can give"),
        ("", "sasl.password=hunter2", "cannot read kafka://"),
    ],
)
def test_errors_show_no_secret(run, monkeypatch, user, settings, cause):
    monkeypatch.setattr(kafka, "_PATIENCE_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"kafka://{user}127.0.0.1:{closed.getsockname()[1]}/p"
        ran = run(f"follow {url} --state s --once --kafka-config c", files={"c": settings})
    assert (ran.status, cause in ran.err, "hunter2" in ran.err) == (2, True, False), ran.err


def test_while_the_broker_is_away_it_is_behind_so_that_no_wait_ends(monkeypatch):
    monkeypatch.setattr(kafka, "_PATIENCE_SECONDS", 0.5)
    broker, warnings = Broker(), []
    topic = kafka.Topic(broker.url("p"), None, None, {}, warnings.append)
    assert (topic.read(), topic.is_behind) == ([], False)
    broker.close()
    assert (topic.read(), topic.is_behind, len(warnings)) == ([], True, 1)
    topic.close()


def test_without_its_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert "streameval[kafka]" in run("follow kafka://127.0.0.1:1/p --state s").err
