"""The slice search, against pandas on the rows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import binomtest

import streameval as se
from tests.kinds import KINDS, close, part

OVER = ["city", "plan", "age", "os"]
BINS = {"age": [20, 30, 40, 50, 60, 70]}


def frame_with(errors, n=20_000, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "city": rng.choice(np.array(["Oslo", "Rome", "Lima", None], object), n),
            "plan": rng.integers(0, 3, n),
            "age": np.where(rng.random(n) < 0.05, np.nan, rng.uniform(10, 80, n)),
            "os": rng.choice(["ios", "web"], n),
            "true": rng.integers(0, 2, n),
        }
    )
    return rows.assign(pred=rows.true ^ (rng.random(n) < errors(rows)))


def searched(rows, template=None, **more):
    acc = se.Sliced(template or se.Binary(), OVER, bins=BINS)
    return acc.update(rows.true, rows.pred, over=rows, **more)


def places(acc, metric="accuracy"):
    return [each["where"] for each in acc.weakest(metric)]


@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_weak_slice_and_the_report_says_so(seed):
    acc = searched(frame_with(lambda rows: 0.1, seed=seed))
    assert acc.weakest() == []
    assert "No weak slice" in str(acc.report())


@pytest.mark.parametrize(
    ("query", "where"),
    [
        ("city == 'Rome'", {"city": "Rome"}),
        ("city.isna()", {"city": None}),
        ("age.isna()", {"age": None}),
        ("30 <= age < 60", {"age": [30, 60]}),
        ("age < 20", {"age": [None, 20]}),
        ("plan == 2 and os == 'web'", {"plan": 2, "os": "web"}),
        ("city == 'Oslo' and age >= 60", {"city": "Oslo", "age": [60, None]}),
    ],
)
def test_a_planted_weakness_is_found_once_with_the_rows_own_numbers(query, where):
    rows = frame_with(lambda rows: 0.1 + 0.2 * rows.eval(query))
    inside, right = rows.eval(query), rows.true == rows.pred
    (found,) = searched(rows).weakest()
    assert (found.pop("where"), found.pop("metric")) == (where, "accuracy")
    exact = binomtest(right[inside].sum(), inside.sum()).proportion_ci()
    assert found.pop("interval") == pytest.approx(tuple(exact), rel=1e-6)
    assert found == close(
        {
            "rows": inside.sum(),
            "judged": inside.sum(),
            "value": right[inside].mean(),
            "elsewhere": right[~inside].mean(),
            "errors": (~right[inside]).sum(),
            "excess_errors": inside.sum() * (right[~inside].mean() - right[inside].mean()),
        }
    )


def test_a_column_that_goes_with_the_weak_one_is_not_blamed():
    rows = frame_with(lambda rows: 0.1 + 0.2 * (rows.plan == 0))
    rows.loc[(rows.plan == 0) & (rows.index % 4 > 0), "os"] = "web"
    assert places(searched(rows)) == [{"plan": 0}]


def test_the_metric_picks_what_is_a_miss():
    missed, accused = "true == 1 and plan == 0", "true == 0 and os == 'web'"
    rows = frame_with(lambda rows: 0.05 + 0.3 * rows.eval(missed) + 0.3 * rows.eval(accused))
    acc = searched(rows)
    assert (places(acc, "recall"), places(acc, "fpr")) == ([{"plan": 0}], [{"os": "web"}])
    values = {m: acc.weakest(m, 1)[0]["value"] for m in ("recall", "fpr", "precision")}
    assert values == close(
        {
            "recall": rows.query(missed).pred.mean(),
            "fpr": rows.query(accused).pred.mean(),
            "precision": rows.query("pred == 1 and os == 'web'").true.mean(),
        }
    )
    of_label = se.Sliced(se.Multiclass(), OVER, bins=BINS, label=1)
    assert of_label.update(rows.true, rows.pred, over=rows).weakest("fpr") == acc.weakest("fpr")


def test_a_few_bad_users_are_no_weak_slice():
    user = np.arange(20_000) % 100
    rows = frame_with(lambda rows: 0.1 + 0.6 * (user < 2)).assign(plan=user // 20)
    assert places(searched(rows)) == [{"plan": 0}]
    assert places(searched(rows, se.Jackknife(se.Binary()), cluster=user)) == []


@pytest.mark.parametrize("holder", [pl.DataFrame, pa.table, dict])
def test_any_frame_gives_the_same_state(holder):
    rows = frame_with(lambda rows: 0.1, 200)
    columns = {n: [None if pd.isna(v) else v for v in rows[n].tolist()] for n in OVER}
    assert searched(rows[:0]).update(rows.true, rows.pred, over=holder(columns)) == searched(rows)


def test_a_column_of_too_many_levels_is_named_and_left_out():
    acc = se.Sliced(se.Binary(), ["id", "a"], max_levels=10)
    acc.update([1] * 5000, [1] * 5000, over={"id": range(5000), "a": 0})
    assert (acc.dropped, len(acc.to_bytes()) < 2000) == (["id"], True)
    assert "'id'" in str(acc.report())


@pytest.mark.parametrize("kind", [KINDS["sliced"], KINDS["sliced_clusters"]])
@pytest.mark.usefixtures("tiny_chunks")
def test_masked_and_refused_rows_leave_no_trace(kind):
    batch, keep = kind.sample(60), np.arange(60) < 5
    batch["over"]["age"][55] = "old"
    acc = kind.make().update(**batch, mask=keep)
    with pytest.raises(se.InputError, match="row 55"):
        acc.update(**batch)
    assert acc.to_bytes() == kind.make().update(**part(batch, keep)).to_bytes()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda acc: acc.weakest("mcc"), "use accuracy, or a rate"),
        (lambda acc: acc.weakest("recall"), "label="),
        (lambda acc: acc.update([1], [1], over={"b": [1]}), "'a'"),
        (lambda acc: acc.update([1], [1], over={"a": [1]}, sample_weight=[2]), "sample_weight"),
        (lambda acc: acc.update([1], [1], over={"a": [1]}, cluster=[2]), "Jackknife"),
        (lambda acc: se.Grouped(acc), "outside"),
        (lambda acc: se.Sliced(se.Binary(), "a", bins={"a": [2, 1]}), "ascend"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(se.InputError, match=message):
        ask(se.Sliced(se.Multiclass(), "a"))


def test_counts_stay_exact_as_they_outgrow_narrow_integers():
    over = {"a": np.arange(3000) % 25, "b": np.zeros(3000, int)}
    acc = se.Sliced(se.Binary(), list(over)).update([1] * 3000, over["a"] != 13, over=over)
    for doublings in range(1, 28):
        acc = se.from_bytes((acc + acc).to_bytes())
        (found,) = acc.weakest()
        assert (found["where"], found["rows"]) == ({"a": 13}, 120 << doublings)


def test_levels_may_come_in_any_order():
    rng = np.random.default_rng(0)
    true, predicted = rng.integers(0, 2, (2, 30_000))
    over = {name: rng.integers(0, 95, len(true)) for name in "abcde"}
    whole = se.Sliced(se.Binary(), list(over)).update(true, predicted, over=over)
    streamed = whole.empty_like()
    for rows in np.array_split(np.argsort(-over["c"]), 7):
        streamed.update(true[rows], predicted[rows], over={n: a[rows] for n, a in over.items()})
    assert streamed == whole == se.from_bytes(streamed.to_bytes())
