"""Against SeaweedFS, a real S3 server."""

import gzip
import io
import json
import random
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyarrow.fs import S3FileSystem, copy_files

import streameval as se
from streameval.cli.main import main
from streameval.files.cells.feeder import Feeder

KEY, SECRET = "made-up-key", "made-up-secret"
TABLE = pa.table({"label": list("aabb"), "pred": list("abbb"), "region": ["eu", "us"] * 2})
EXPECTED = se.Multiclass().update(TABLE["label"], TABLE["pred"])


def free_ports():
    """The server takes each, and the one 10,000 above it."""
    while True:
        ports = random.sample(range(12_000, 21_000), 4)
        with ExitStack() as stack:
            try:
                for port in [*ports, *(each + 10_000 for each in ports)]:
                    stack.enter_context(socket.create_server(("127.0.0.1", port)))
            except OSError:
                continue
            return ports


@contextmanager
def serving(folder):
    ports = dict(zip(("master", "volume", "filer", "s3"), free_ports(), strict=True))
    endpoint = f"http://127.0.0.1:{ports['s3']}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_REGION", "us-east-1")
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        flags = (
            "-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 "
            "-volume.max=20 -s3 -s3.port.iceberg=0"
        )
        command = ["weed", "server", f"-dir={folder}", *flags.split()]
        command += [f"-{name}.port={port}" for name, port in ports.items()]
        server = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        try:
            client = S3FileSystem(
                endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True
            )
            for _ in range(60):
                try:
                    client.create_dir("lake")
                    put(client, "lake/ready", b"yes")
                    break
                except OSError:
                    time.sleep(0.5)
            yield server, client
        finally:
            server.kill()
            server.wait()


def put(client, key, data):
    with client.open_output_stream(key, compression=None) as upload:
        upload.write(data)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as (_, client):
        pq.write_to_dataset(TABLE, "lake/hive", ["region"], filesystem=client)
        put(client, "lake/hive/_SUCCESS", b"")
        put(client, "lake/hive/region=eu/part-9.parquet.inprogress", b"PAR1")
        yield client


@pytest.mark.parametrize("path", ["hive", "hive/", "hive/*", "hive/**", "h*/**/*.parquet"])
def test_folders_and_globs(s3, path):
    acc = se.evaluate(se.Grouped(se.Multiclass()), f"s3://lake/{path}", by="region")
    assert (acc.keys(), acc.total()) == (["eu", "us"], EXPECTED)
    assert se.evaluate(se.Multiclass(), f"s3://lake/{path}", where="region=us").rows == 2


def test_text_arrays_and_true_labels(s3):
    put(s3, "lake/gold.csv.gz", gzip.compress(b"label\na\na\nb\nb\n"))
    np.save(array := io.BytesIO(), np.array(list("abbb")))
    put(s3, "lake/pred.npy", array.getvalue())
    paired = se.evaluate(se.Multiclass(), "s3://lake/pred.npy", truth="s3://lake/gold.csv.gz")
    assert paired == EXPECTED


@pytest.mark.parametrize("path", ["table", "table/*/*.parquet"])
def test_delta_tables(s3, tmp_path, path):
    for _ in range(2):
        write_deltalake(tmp_path, TABLE, partition_by="region", mode="overwrite")
    folder = f"lake/{len(path)}"
    copy_files(str(tmp_path), f"{folder}/table", destination_filesystem=s3)
    acc = se.evaluate(se.Grouped(se.Multiclass()), f"s3://{folder}/{path}", by="region")
    assert acc.total() == EXPECTED


def test_iceberg_is_refused(s3):
    put(s3, "lake/ice/metadata/1.metadata.json", b"{}")
    pq.write_table(TABLE, "lake/ice/data/a.parquet", filesystem=s3)
    for path in ("ice", "ice/data"):
        with pytest.raises(se.InputError, match="Iceberg"):
            se.evaluate(se.Multiclass(), f"s3://lake/{path}")


def test_saved_states(s3, capsys):
    assert main(["score", "s3://lake/hive", "--save", "s3://lake/states/a.state"]) == 0
    EXPECTED.save("s3://lake/states/b.state.gz")
    assert main(["merge", "s3://lake/states/*", "-o", "s3://lake/sum"]) == 0
    assert se.load("s3://lake/sum") == EXPECTED + EXPECTED
    capsys.readouterr()
    assert main(["report", "s3://lake/sum", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 8
    assert b"made-up" not in s3.open_input_file("lake/sum").read()


@pytest.mark.parametrize(
    ("arguments", "secret", "message"),
    [
        ("s3://lake/nothing", SECRET, "no such file"),
        ("s3://lake/hive --save s3://lake/ready", SECRET, "not a saved state"),
        ("s3://lake/hive --save s3://other/a", SECRET, "bucket does not exist"),
        (f"s3://{KEY}:{SECRET}@lake/hive", SECRET, "in the environment"),
        (f"s3://{KEY}:a/{SECRET}@lake/hive", SECRET, "in the environment"),
        ("s3://lake/hive", "made-up-and-wrong", "s3://lake/hive: "),
    ],
)
def test_errors_show_no_key(s3, monkeypatch, capsys, arguments, secret, message):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    assert main(["score", *arguments.split()]) == 2
    out, err = capsys.readouterr()
    assert (out, message in err, "made-up" in err) == ("", True, False), err


def after_the_first_rows(monkeypatch, action):
    add, actions = Feeder.add, [action]

    def add_then_act(feeder, rows):
        add(feeder, rows)
        while actions:
            actions.pop()()

    monkeypatch.setattr(Feeder, "add", add_then_act)


def test_an_object_that_is_replaced_while_it_is_read(s3, monkeypatch):
    put(s3, "lake/big.csv", b"label,pred\n" + b"a,a\n" * 4_000_000)
    longer = b"label,pred\n" + b"a,b\n" * 4_000_001
    after_the_first_rows(monkeypatch, lambda: put(s3, "lake/big.csv", longer))
    with pytest.raises(se.InputError, match="changed while"):
        se.evaluate(se.Multiclass(), "s3://lake/big.csv")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_server_that_goes_away(tmp_path, monkeypatch, capsys, name):
    with serving(tmp_path) as (server, client):
        if name == "a.csv":
            put(client, "lake/a.csv", b"label,pred\n" + b"a,a\n" * 4_000_000)
        else:
            labels = np.random.default_rng(0).integers(0, 9, 4_000_000)
            table = pa.table({"label": labels, "pred": labels})
            pq.write_table(table, "lake/a.parquet", filesystem=client)
        after_the_first_rows(monkeypatch, lambda: (server.kill(), server.wait()))
        assert main(["score", f"s3://lake/{name}", "--save", str(tmp_path / "state")]) == 2
    out, err = capsys.readouterr()
    assert (out, f"s3://lake/{name}: " in err, (tmp_path / "state").exists()) == ("", True, False)
