from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as sk

import streameval as se
from tests.kinds import KINDS, OF_ONE_TOTAL, close, from_shuffled_shards, part

PLAIN = {
    n: kind for n, kind in OF_ONE_TOTAL.items() if not {"by", "time", "over"} & set(kind.sample(1))
}


@pytest.mark.parametrize("kind", PLAIN.values(), ids=list(PLAIN))
def test_each_slice_is_what_its_rows_would_make(kind):
    batch, keys = kind.sample(90), np.arange(90) % 3
    grouped = se.Grouped(kind.make()).update(**batch, by=keys)
    windowed = se.Windowed(kind.make(), 1, keep=2).update(**batch, time=keys)
    assert grouped.total() == windowed.total() == kind.make().update(**batch)
    assert grouped[1] == windowed.buckets()[1] == kind.make().update(**part(batch, keys == 1))
    assert windowed.last(2) == kind.make().update(**part(batch, keys > 0))


A, B = ["x", None, "x"], [2, 1, 2]


@pytest.mark.parametrize(
    "by",
    [
        (A, B),
        [A, np.array(B)],
        {"a": A, "b": B},
        pd.DataFrame({"a": A, "b": B}),
        list(zip(A, B, strict=True)),
    ],
)
def test_several_key_columns(by):
    grouped = se.Grouped(se.Multiclass()).update([0, 1, 1], [0, 1, 0], by=by)
    assert se.from_bytes(grouped.to_bytes()).compute("accuracy") == {
        ("x", 2): {"accuracy": 0.5},
        (None, 1): {"accuracy": 1},
    }
    with pytest.raises(se.InputError, match="number of columns"):
        grouped.update([0], [0], by="x")


def test_too_many_groups_are_refused():
    grouped = (
        se.Grouped(se.Binary(), max_groups=3)
        .update([1, 1], [1, 1], by=[1, 2])
        .update([1, 1], [1, 1], by=[2, 3])
    )
    with pytest.raises(se.InputError, match="max_groups=3"):
        grouped.update([1], [1], by=[4])
    assert grouped.rows == 4


def test_gaps_and_reports():
    grouped = se.Grouped(se.Multiclass()).update(list("aaaab"), list("abaab"), by=list("xxyyz"))
    assert (grouped.gap("recall[a]"), grouped.gap("accuracy", min_rows=3)) == close((0.5, np.nan))
    report = grouped.report(sort="mcc", min_rows=2)
    assert [(each["key"], each["rows"]) for each in report.to_dict()["groups"]] == [
        ("x", 2),
        ("y", 2),
    ]
    assert "1 group with under 2 rows" in str(report)


EDGE = datetime(1969, 12, 31, 23, tzinfo=UTC)
TIMES = [EDGE - timedelta(microseconds=1), EDGE]


@pytest.mark.parametrize(
    "time",
    [
        TIMES,
        ["1969-12-31T22:59:59.9", "1970-01-01T01:00+02:00"],
        [-3600.5, -3600],
        np.array([-3601, -3600]),
        pd.Series(TIMES).dt.tz_convert("Asia/Tokyo"),
        pd.Series(TIMES).dt.tz_localize(None).astype("M8[ns]"),
        pl.Series(TIMES),
        pa.array(TIMES),
    ],
)
def test_buckets_are_half_open_in_utc(time):
    windowed = se.Windowed(se.Binary(), "1h").update([0, 1], [0, 1], time=time)
    assert list(windowed.buckets()) == [EDGE - timedelta(hours=1), EDGE]
    assert windowed.last("1h", end=EDGE).confusion_matrix().tolist() == [[1, 0], [0, 0]]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda w: w.update([1], [1], time=[1.7e12]), 'unit="s"'),
        (lambda w: w.update([1], [1], time=np.array([1_700_000_000_000])), 'unit="s"'),
        (lambda w: w.update([1], [1], time=["01/02/2024"]), "ISO 8601"),
        (lambda w: w.update([1], [1], time=[None]), "missing"),
        (lambda w: w.last("3m"), "folded"),
        (lambda w: w.last("90s"), "edges"),
    ],
)
def test_bad_times(ask, message):
    with pytest.raises(se.InputError, match=message):
        ask(se.Windowed(se.Binary(), "1m", keep=2).update([1] * 4, [1] * 4, time=[0, 60, 120, 180]))


def test_decay_is_a_weight_by_age():
    batch, steps = KINDS["binary_scores"].sample(80), np.arange(80)
    decayed = se.Windowed(se.Binary(ignore=-1), 10).update(**batch, time=steps).decayed(20)
    weighted = se.Binary(ignore=-1).update(**batch, sample_weight=0.5 ** ((7 - steps // 10) / 2))
    assert se.from_bytes(decayed.to_bytes()).compute() == close(weighted.compute())


def test_hpc_cv_by_fold(dataset):
    folder, expected = dataset("hpc_cv")
    grouped = se.evaluate(
        se.Grouped(se.Multiclass()), folder / "hpc_cv.csv", y_true="obs", by="Resample"
    )
    assert grouped.keys() == list(expected["by_Resample"])
    for fold, results in grouped.compute("accuracy", "f1_macro").items():
        assert results == close({name: expected["by_Resample"][fold][name] for name in results})


@pytest.mark.filterwarnings("error")
def test_nfl_elo_by_date(dataset):
    path, template = (
        dataset("nfl_elo")[0] / "nfl_games.csv",
        se.Windowed(se.Binary(ignore=0.5), "3650d"),
    )
    games = pd.read_csv(path).query("result1 != 0.5")
    columns = {"y_true": "result1", "y_score": "elo_prob1", "time": "date"}
    windowed = from_shuffled_shards(
        template, **{role: games[name].to_numpy() for role, name in columns.items()}
    )
    assert se.evaluate(template, path, **columns).compute() == close(windowed.compute())
    dates = pd.to_datetime(games.date, utc=True)
    assert min(windowed.buckets()).year == 1920
    for start, acc in windowed.buckets().items():
        rows = games[(dates >= start) & (dates < start + timedelta(3650))]
        assert acc.roc_auc() == close(sk.roc_auc_score(rows.result1, rows.elo_prob1))


def test_named_key_columns_may_not_change_places():
    acc = se.Grouped(se.Binary()).update([1], [1], by={"from": ["en"], "to": ["fr"]})
    with pytest.raises(se.InputError, match="in the order"):
        se.from_bytes(acc.to_bytes()).update([1], [1], by={"to": ["fr"], "from": ["en"]})
    with pytest.raises(se.MergeError, match="in the order"):
        acc.merge(se.Grouped(se.Binary()).update([1], [1], by={"to": ["fr"], "from": ["en"]}))
    assert acc.keys() == [("en", "fr")]
