import json
import os
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from sklearn.metrics import confusion_matrix, roc_auc_score

import streameval as se
from streameval.cli.main import main
from streameval.integrations import dask, spark
from tests import docstrings
from tests.kinds import ANIMALS, binary_scores, close, ids

RNG = np.random.default_rng(0)
# Sorted, so that partitions meet different labels.
FRAME = pd.DataFrame(ids(5, ANIMALS)(RNG, 400)).sort_values("y_true", ignore_index=True)
FRAME["flag"], FRAME["score"] = binary_scores(RNG, 400).values()
FRAME["row"] = range(400)
MATRIX = confusion_matrix(FRAME.y_true, FRAME.y_pred)


@pytest.fixture(scope="module")
def client():
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            host="127.0.0.1",
            protocol="tcp",
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            dashboard_address=None,
            scheduler_kwargs=options,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def session():
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    session = SparkSession.builder.master("local[2,3]").config(map=options).getOrCreate()
    yield session
    session.stop()


def test_help_in_the_editor_for_dask():
    docstrings.check_adapter(dask)


@pytest.mark.usefixtures("session")  # The example finds this session, which stays on 127.0.0.1.
def test_help_in_the_editor_for_spark():
    docstrings.check_adapter(spark)


def test_dask_with_a_worker_that_dies_and_an_empty_partition(client, tmp_path):
    died = tmp_path / "died"

    def fragile(part):
        if 300 in part.row.values and not died.exists():
            died.touch()
            os._exit(1)
        return part[part.row >= 20]

    frame = dd.from_pandas(FRAME, 20)
    acc = dask.evaluate(se.Multiclass(), frame.map_partitions(fragile, meta=frame._meta))
    assert died.exists()
    assert (acc.confusion_matrix() == confusion_matrix(FRAME.y_true[20:], FRAME.y_pred[20:])).all()
    scored = dask.evaluate(se.Binary(), frame, y_true="flag", y_score="score")
    assert scored.roc_auc() == close(roc_auc_score(FRAME.flag, FRAME.score))
    with pytest.raises(se.InputError, match=r"partition \d+, row \d+.*not one of the labels"):
        dask.evaluate(se.Multiclass(["cat"]), frame)


def test_dask_over_files_and_from_the_command(client, tmp_path, capsys):
    for part in range(11):
        FRAME[40 * part : 40 * part + 40].to_csv(tmp_path / f"{part}.csv")
    acc = dask.evaluate(se.Multiclass(), list(tmp_path.iterdir()))
    assert (acc.confusion_matrix() == MATRIX).all()
    command = ["score", str(tmp_path), "--scheduler", client.scheduler.address, "--format", "json"]
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out) == acc.report().to_dict()
    (tmp_path / "bad.csv").write_text("y_true,y_pred\n,cat\n")
    assert main(command) == 2
    assert "bad.csv, line 2" in capsys.readouterr().err


def test_spark_with_a_task_that_fails_once_and_empty_partitions(session, tmp_path):
    failed = tmp_path / "failed"

    def fragile(batches):
        yield from batches
        if not failed.exists():
            failed.touch()
            raise RuntimeError("once")

    frame = session.createDataFrame(FRAME).repartition(8, "y_true")
    acc = spark.evaluate(se.Multiclass(), frame.mapInArrow(fragile, frame.schema))
    assert failed.exists()
    assert (acc.confusion_matrix() == MATRIX).all()
    scored = spark.evaluate(se.Binary(), frame.coalesce(2), y_true="flag", y_score="score")
    assert scored.roc_auc() == close(roc_auc_score(FRAME.flag, FRAME.score))
    with pytest.raises(se.InputError, match=r"partition \d+, row \d+.*not one of the labels"):
        spark.evaluate(se.Multiclass(["cat"]), frame.coalesce(2))


@pytest.mark.parametrize(
    ("labels", "true", "columns"),
    [
        (["cat", "dog"], ["cat", "dog"], ["p_dog", "p_cat"]),
        (None, ["cat", "dog"], ["p_dog", "p_cat"]),
        (None, [0, 1], ["p1", "p0"]),
        (["cat", "dog"], ["dog", "cat"], ["p0", "p1"]),
        (2, [1, 0], ["a", "b"]),
        (None, [2, 1], ["p1", "p2"]),
        (None, ["Grade2", "Grade1"], ["Grade1", "Grade2"]),
    ],
)
def test_score_columns_follow_their_names(client, session, labels, true, columns):
    frame = pd.DataFrame([[0.1, 0.9], [0.8, 0.2]], columns=columns).assign(label=true)
    for engine, data in ((dask, dd.from_pandas(frame, 2)), (spark, session.createDataFrame(frame))):
        assert engine.evaluate(se.Multiclass(labels), data, y_score=columns).accuracy() == 1


@pytest.mark.parametrize(
    ("labels", "true", "columns", "message"),
    [
        (None, [0, 1], ["p_dog", "p_cat"], "not one of the labels"),
        (2, [0, 1], ["p_dog", "p_cat"], r"labels=\{0: "),
        (["cat", "dog", "bird"], ["cat", "dog"], ["p_dog", "p_cat", "p_other"], "like others"),
    ],
)
def test_score_columns_that_contradict_the_labels(client, session, labels, true, columns, message):
    frame = pd.DataFrame(0.5, range(2), columns).assign(label=true)
    for engine, data in ((dask, dd.from_pandas(frame, 2)), (spark, session.createDataFrame(frame))):
        with pytest.raises(se.InputError, match=message):
            engine.evaluate(se.Multiclass(labels), data, y_score=columns)


def test_a_frames_cells_are_read_as_a_files(client):
    frame = pd.DataFrame({0: [1, 0, 1], 1: [1.0, 0.0, True], "v": [1, 2, 2]}, dtype=object)
    data, columns = dd.from_pandas(frame, 2), {"y_true": 0, "y_pred": 1}
    assert dask.evaluate(se.Multiclass(), data, **columns).accuracy() == 1
    assert dask.evaluate(se.Binary(), data, **columns, where="v>1").rows == 2


def test_dask_shares_a_large_file_by_row_groups(client, tmp_path, monkeypatch):
    FRAME.to_parquet(path := tmp_path / "a.parquet", row_group_size=30)
    FRAME.to_csv(misnamed := tmp_path / "b.parquet")
    monkeypatch.setattr(dask, "TASK_BYTES", path.stat().st_size // 4)
    tasks, tree = [], dask._merge_tree
    monkeypatch.setattr(dask, "_merge_tree", lambda each: tasks.extend(each) or tree(each))
    assert (dask.evaluate(se.Multiclass(), path).confusion_matrix() == MATRIX).all()
    assert [0 < task.compute().acc.rows < 150 for task in tasks] == [True] * 5
    assert dask.evaluate(se.Multiclass(), [path, misnamed], where="row>=100").rows == 600


def test_what_spark_itself_writes(session, tmp_path):
    rows = [
        (1.0, Vectors.dense(0.2, 0.8), 'say "hi", then', "eu"),
        (0.0, Vectors.sparse(2, {0: 1.0}), '5"', "us"),
    ]
    frame = session.createDataFrame(rows, ["label", "probability", "text", "region"])
    frame.write.partitionBy("region").parquet(str(tmp_path / "parquet"))
    frame.write.json(str(tmp_path / "json"))
    frame.drop("probability").write.csv(str(tmp_path / "csv"), header=True)
    for template in (se.Binary(), se.Multiclass(curves=True)):
        expected = spark.evaluate(template, frame, y_score="probability")
        assert (expected.rows, expected.accuracy()) == (2, 1)
        for name in ("parquet", "json"):
            assert se.evaluate(template, tmp_path / name, y_score="probability") == expected
    grouped = se.evaluate(se.Grouped(se.Binary()), tmp_path / "csv", y_pred="label", by="text")
    assert grouped.keys() == ['5"', 'say "hi", then']


def test_spark_connect():
    """In a process of its own, since one cannot have both kinds of session."""
    script = Path(__file__).with_name("spark_connect.py")
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.splitlines()[-1] == "pyspark.sql.connect.dataframe 100 0.75"


def test_a_jackknife_is_the_same_from_each_engine(client, session):
    template = se.Jackknife(se.Comparison(se.Binary()))
    frame = FRAME.assign(rival=FRAME.score[::-1].to_numpy(), user=(FRAME.row // 3).astype(str))
    columns = {"y_true": "flag", "score_a": "score", "score_b": "rival", "cluster": "user"}
    expected = template.copy().update(**{role: frame[name] for role, name in columns.items()})
    assert dask.evaluate(template, dd.from_pandas(frame, 3), **columns) == expected
    assert spark.evaluate(template, session.createDataFrame(frame), **columns) == expected


def test_dask_knows_its_files_and_refuses_a_comparison_of_columns(tmp_path):
    frame = pd.DataFrame({"label": ["a", "b"], "pred": ["a", "a"], "old": "a", "new": "b"})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    acc = dask.evaluate(se.Multiclass(), tmp_path / "rows.csv")
    with pytest.raises(se.MergeError, match="same rows"):
        acc.merge(se.evaluate(se.Multiclass(), tmp_path / "rows.csv"))
    with pytest.raises(se.InputError, match="column"):
        dask.evaluate(se.Multiclass(), dd.from_pandas(frame, npartitions=1), where="new!=old")
