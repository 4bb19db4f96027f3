"""Files that Spark itself has written."""

import shutil

import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession

import streameval as se


@pytest.fixture(scope="module")
def session():
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.streaming.fileSink.log.compactInterval": "2",
    }
    session = SparkSession.builder.master("local[2,3]").config(map=options).getOrCreate()
    yield session
    session.stop()


def test_a_row_group_whose_maximum_is_nan_is_read(session, tmp_path):
    """Half the rows are right. The other half are wrong, and share a file with a NaN."""
    right = session.range(0, 500, 1, 1).selectExpr("1 label", "1 pred", "double(0.9) conf")
    conf = "case id when 0 then double('nan') when 1 then 0.1D else 0.9D end conf"
    wrong = session.range(0, 503, 1, 1).selectExpr("1 label", "0 pred", conf)
    right.write.parquet(str(tmp_path / "right"))
    wrong.write.parquet(str(tmp_path / "wrong"))
    for where in ("conf>=0.5", "conf=0.9", "conf in (0.9, 0.95)"):
        acc = se.evaluate(se.Multiclass(), tmp_path, where=where)
        alone = se.evaluate(se.Multiclass(), tmp_path / "wrong", where=where)
        assert (acc.rows, acc.accuracy(), alone.rows) == (1001, 500 / 1001, 501)


@pytest.mark.parametrize("files", [1, 3])
def test_int96_timestamps_are_in_utc(session, tmp_path, files):
    hours = "timestamp'2024-05-13 00:00:00' + make_interval(0, 0, 0, 0, int(id))"
    columns = ("1 label", "1 pred", f"{hours} ts", f"named_struct('at', {hours}) event")
    session.range(0, 24, 1, files).selectExpr(*columns).write.parquet(str(tmp_path / "day"))
    schema = pq.read_metadata(next(tmp_path.glob("day/*.parquet"))).schema
    assert schema.column(2).physical_type == "INT96"
    template = se.Windowed(se.Binary(), "day", timezone="America/New_York")
    for column in ("ts", "event.at"):
        days = se.evaluate(template, tmp_path / "day", time=column).buckets()
        assert {start.day: day.rows for start, day in days.items()} == {13: 24}
    assert se.evaluate(template, tmp_path / "day", time="ts", where="ts<2024-05-13T06:00").rows == 6


@pytest.mark.parametrize(("format", "keys"), [("parquet", []), ("json", ["site"])])
def test_a_streaming_sink_after_a_replayed_batch(session, tmp_path, format, keys):
    source, sink, checkpoint = (tmp_path / name for name in ("source", "sink", "checkpoint"))
    rows = session.range(0, 100, 1, 1).selectExpr("1 label", "1 pred", "'a b/c' site")

    def run_query():
        stream = session.readStream.schema(rows.schema).parquet(str(source))
        writer = stream.writeStream.format(format).partitionBy(*keys).trigger(availableNow=True)
        writer.start(str(sink), checkpointLocation=str(checkpoint)).awaitTermination()

    rows.write.parquet(str(source))
    run_query()
    # The query dies after it has written its files, and before it commits them.
    for log in (sink / "_spark_metadata", checkpoint / "commits"):
        (log / "0").unlink()
        (log / ".0.crc").unlink(missing_ok=True)
    run_query()
    assert len(list(sink.rglob(f"part-*.{format}"))) == 2
    for path in (sink, sink / "*", sink / "**" / f"*.{format}"):
        assert se.evaluate(se.Multiclass(), path).rows == 100

    for _ in range(2):
        rows.write.parquet(str(source), mode="append")
        run_query()
    assert (sink / "_spark_metadata" / "1.compact").exists()
    assert session.read.format(format).load(str(sink)).count() == 300
    moved = shutil.move(sink, tmp_path / "moved")
    grouped = se.evaluate(se.Grouped(se.Multiclass()), moved, by="site")
    assert (grouped.keys(), grouped.rows) == (["a b/c"], 300)

    for file in moved.rglob("part-*"):
        file.unlink()
    with pytest.raises(se.InputError, match="which is gone"):
        se.evaluate(se.Multiclass(), moved)
