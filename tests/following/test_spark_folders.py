"""A follower counts only what Spark or Hadoop has committed. The layouts are made by hand."""

import json
import os
import shutil
from pathlib import Path

import pytest

import streameval as se
from tests.following.logs import gaps
from tests.following.test_folders import table, write

pytestmark = pytest.mark.parametrize("source", ["lake", "lake/*", "lake/**/*.parquet"])


@pytest.fixture
def counted_rows(run, source):
    """Return a function that polls a follower, compares it with `evaluate`, and gives its rows."""
    os.mkdir("lake")
    with se.follow(se.Binary(), source, state="s") as follower:

        def poll():
            follower.poll()  # The next has to notice changes from the folders that this one saw.
            counts = follower.poll()
            follower.save()
            assert not gaps()
            if counts.rows:
                assert counts == se.evaluate(se.Binary(), source)
            return counts.rows

        yield poll


def commit_batch(name, *paths):
    entries = [json.dumps({"path": f"file:///old/lake/{path}", "action": "add"}) for path in paths]
    Path("lake/_spark_metadata/.tmp").write_text("\n".join(["v1", *entries]))
    os.rename("lake/_spark_metadata/.tmp", f"lake/_spark_metadata/{name}")


def test_a_job_that_writes_under_temporary(counted_rows):
    for job in range(2):
        name = f"day={job}/part-00000-c000.snappy.parquet"
        write(f"lake/_temporary/0/_temporary/attempt_0/{name}", table(job))
        write(f"lake/_temporary/0/task_0/{name}", table(job))
        assert counted_rows() == 100 * job
        os.renames(f"lake/_temporary/0/task_0/{name}", f"lake/{name}")
        Path(f"lake/day={job}/.part-00000-c000.snappy.parquet.crc").write_bytes(b"crc")
        shutil.rmtree("lake/_temporary")
        Path("lake/_SUCCESS").touch()
        assert counted_rows() == 100 * (job + 1)


def test_a_streaming_sink(counted_rows):
    os.mkdir("lake/_spark_metadata")
    write("lake/part-0.parquet", table(0))
    assert counted_rows() == 0
    commit_batch("0", "part-0.parquet")
    assert counted_rows() == 100
    write("lake/day=1/part-failed.parquet", table(1))
    write("lake/day=1/part-1.parquet", table(1))
    assert counted_rows() == 100
    commit_batch("1", "day=1/part-1.parquet")
    assert counted_rows() == 200
    write("lake/part-2.parquet", table(2))
    commit_batch("2.compact", "part-0.parquet", "day=1/part-1.parquet", "part-2.parquet")
    os.remove("lake/_spark_metadata/0")
    assert counted_rows() == 300


def test_old_files_of_a_streaming_sink_may_be_deleted(run, source):
    os.makedirs("lake/_spark_metadata")
    for batch in range(3):
        write(f"lake/part-{batch}.parquet", table(batch))
        commit_batch(batch, f"part-{batch}.parquet")
        Path(f"lake/part-{batch - 1}.parquet").unlink(missing_ok=True)
        assert run(f"follow {source} --state s --once").json["rows"] == 100 * (batch + 1)
    assert not gaps()
    write("lake/part-4.parquet", table(4))
    commit_batch(3, "part-3.parquet")
    commit_batch(4, "part-4.parquet")
    assert run(f"follow {source} --state s --once").json["rows"] == 400
    assert "part-3.parquet, which was removed" in gaps()[0]


def test_started_and_committed_markers(counted_rows):
    def name(job, attempt):
        return f"part-00000-tid-{job}-a-{attempt}-c000.snappy.parquet"

    for job in range(2):
        Path(f"lake/_started_{job}").touch()
        write(f"lake/{name(job, 0)}", table(job))
        write(f"lake/{name(job, 1)}", table(job))
        assert counted_rows() == 100 * job
        Path(f"lake/_committed_{job}").write_text(json.dumps({"added": [name(job, 1)]}))
        assert counted_rows() == 100 * (job + 1)
    Path("lake/_started_2").touch()
    write(f"lake/{name(2, 0)}", table(0))
    changes = {"added": [name(2, 0)], "removed": [name(0, 1)]}
    Path("lake/_committed_2").write_text(json.dumps(changes))
    assert counted_rows() == 200
