"""Intervals for weighted rows, clusters and two models' scores, beside sums over the rows."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import optimize, stats
from sklearn import metrics as sk

import streameval as se
from streameval.accumulators.base import snapshot_of
from streameval.state.counting.clusters import buckets_of
from tests.kinds import KINDS, binary_scores, close, part

WEIGHTED = Path(__file__).parents[1] / "saved" / "v1-weighted"


def placements(true, scores):
    """Of the positives and of the negatives, from ranks."""
    everyone, sides = stats.rankdata(scores), (true == 1, true == 0)
    return [(everyone[s] - stats.rankdata(scores[s])) / (~s).sum() for s in sides]


def delong_margin(true, a, b):
    pairs = zip(placements(true, a), placements(true, b), strict=True)
    return stats.norm.ppf(0.975) * np.sqrt(sum(stats.sem(y - x) ** 2 for x, y in pairs))


def exact(share, rows):
    hits, misses = share * rows, (1 - share) * rows
    return stats.beta.ppf(0.025, hits, misses + 1), stats.beta.ppf(0.975, hits + 1, misses)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_default_auc_interval(sign):
    true, scores = binary_scores(np.random.default_rng(0), 300).values()
    found = se.Binary(scores="raw").update(true, y_score=sign * scores).interval("roc_auc")
    variance, area = sum(stats.sem(each) ** 2 for each in placements(true, scores)), found.estimate
    assert found[1:] == pytest.approx(exact(area, area * (1 - area) / variance))


def test_a_perfect_ranking_has_newcombes_interval():
    def excess(t):
        spread = 1 + 19 * ((1 - t) / (2 - t) + t / (1 + t))
        return (1 - t) - stats.norm.ppf(0.975) ** 2 * t / 300 * spread

    found = se.Binary(scores="raw").update(np.arange(40) >= 30, y_score=np.arange(40.0))
    assert found.interval("roc_auc") == pytest.approx((1, optimize.brentq(excess, 0.1, 1), 1))


def test_paired_auc_by_hand():
    a, b = [1, 4, 6, 3, 3.5, 8, 5, 7], [2, 1, 5, 3, 6, 9, 4, 7]
    both = se.Comparison(se.Binary()).update(
        [0] * 4 + [1] * 4, score_a=np.divide(a, 10), score_b=np.divide(b, 10)
    )
    assert both.difference("roc_auc") == pytest.approx((0.125, -0.157896, 0.407896), abs=1e-6)


@pytest.mark.parametrize("digits", [2, 12])
def test_paired_auc_of_real_forecasts(dataset, digits):
    games = pd.read_csv(dataset("nfl_elo")[0] / "nfl_games.csv").query("result1 != 0.5")
    true, a = games.result1.to_numpy(), games.elo_prob1.to_numpy().round(digits)
    b = (a + np.random.default_rng(0).normal(0, 0.05, len(a))).clip(0, 1).round(digits)
    found = se.Comparison(se.Binary()).update(true, score_a=a, score_b=b).difference("roc_auc")
    assert found.estimate == close(sk.roc_auc_score(true, b) - sk.roc_auc_score(true, a))
    margin = pytest.approx(delong_margin(true, a, b), rel=1e-9 if digits == 2 else 0.02)
    assert (found.high - found.estimate, found.estimate - found.low) == (margin, margin)


def test_the_paired_table_is_bounded_and_ignores_order():
    rng = np.random.default_rng(0)
    true, a = rng.integers(0, 2, 9000), np.sort(rng.normal(size=9000))
    rows = {
        "y_true": true,
        "score_a": a,
        "score_b": a + rng.normal(size=9000),
        "by": np.arange(9000) % 9 > 0,
    }
    template = se.Grouped(se.Comparison(se.Binary(scores="raw")))
    whole = template.copy().update(**rows)
    shards = [template.copy().update(**part(rows, each)) for each in np.split(np.arange(9000), 9)]
    assert sum(shards) == whole == se.from_bytes(whole.to_bytes())
    assert whole.total() == template.total().update(**{n: v for n, v in rows.items() if n != "by"})
    assert 256 < len(np.unique(snapshot_of(whole.total()).counts["joint"].keys[:, -2])) <= 1024


@pytest.mark.parametrize("name", ["comparison_scores", "comparison_spans", "jackknife_rivals"])
@pytest.mark.parametrize("weight", [None, 2.0])
def test_each_model_is_what_it_would_be_alone(name, weight):
    batch, acc = KINDS[name].sample(80), KINDS[name].make()
    acc.update(**batch, sample_weight=weight)
    both = acc.total() if "cluster" in batch else acc
    for side in "ab":
        given = {f"y_{n[:-2]}": v for n, v in batch.items() if n.endswith(f"_{side}")}
        alone = both.a.empty_like().update(batch["y_true"], **given, sample_weight=weight)
        assert getattr(both, side).to_bytes() == alone.to_bytes()


def test_a_fault_in_one_model_is_named_and_counts_nothing():
    both = se.Comparison(se.Binary())
    with pytest.raises(se.InputError, match="score_b, row 1"):
        both.update([0, 1], score_a=[0.1, 0.2], score_b=[0.1, 7])
    with pytest.raises(se.InputError, match="score_a= and score_b="):
        both.update([0, 1], [0, 1], score_b=[0.1, 0.7])
    assert both == both.empty_like()


@pytest.mark.parametrize(
    "name", ["binary", "multiclass_text", "multilabel_sets", "spans", "comparison"]
)
def test_equal_weights_give_the_interval_of_no_weights(name):
    kind = KINDS[name]
    batch = kind.sample(300)
    plain = kind.make().update(**batch).report(intervals=True).intervals
    weighted = kind.make().update(**batch, sample_weight=1000.0)
    found = se.from_bytes(weighted.to_bytes()).report(intervals=True).intervals
    assert found.keys() == plain.keys()
    for metric in plain:
        assert found[metric] == pytest.approx(plain[metric], abs=0.01, rel=0.01), metric


@pytest.mark.parametrize("chunks", ["", "tiny_chunks"])
def test_uneven_weights_count_as_fewer_rows(request, chunks):
    request.getfixturevalue(chunks) if chunks else None
    right, weights = np.arange(2000) % 5 > 0, np.where(np.arange(2000) < 200, 30.0, 1.0)
    acc = se.Binary().update(np.ones(200), right[:200], sample_weight=30.0)
    found = acc.update(np.ones(1800), right[200:]).interval("accuracy")
    assert found[1:] == pytest.approx(
        exact(0.8, weights.sum() ** 2 / (weights @ weights)), abs=0.01
    )


@pytest.mark.parametrize("path", sorted(WEIGHTED.glob("*.state")), ids=lambda path: path.stem)
def test_a_state_without_squares_refuses_also_after_a_merge(path):
    old = se.load(path)
    assert old.to_bytes() == path.read_bytes()
    rows = [[{"a"}]] * 2 if "sets" in path.stem else [[1]] * (2 + ("rivals" in path.stem))
    new = old.empty_like().update(*rows, sample_weight=3.0)
    assert new.require("f1_micro.low>=-1")
    for acc in (old, old + new, se.from_bytes((new + old).to_bytes())):
        with pytest.raises(se.InputError, match=r"squared weights.*Jackknife"):
            acc.require("f1_micro.low>=-1")


def jackknifed(measure, buckets):
    values = np.array([measure(buckets != each) for each in np.unique(buckets)])
    squares, g = (values - values.mean()) ** 2, len(values)
    degrees = np.clip(
        2 * squares.sum() ** 2 / (squares @ squares - squares.sum() ** 2 / g), 1, g - 1
    )
    return (g - 1) / g * squares.sum(), stats.t.ppf(0.975, degrees)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("binary_scores", "average_precision"),
        ("binary_scores", "log_loss"),
        ("multiclass_tracked", "top_3_accuracy"),
        ("multiclass_found", "f1_macro"),
        ("multiclass_text", "mcc"),
        ("multilabel_sets", "f1_macro"),
        ("multilabel_ranking", "ndcg_at_3"),
        ("spans", "recall_weighted"),
        ("comparison_scores", "log_loss"),
        ("comparison_spans", "f1_macro"),
        ("multilabel_sets", se.Metric("misses", lambda c: c.fn / c.total, average="macro")),
    ],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_jackknife_is_that_of_the_rows(name, metric, is_weighted, monkeypatch):
    monkeypatch.setattr(
        "streameval.metrics.intervals.IndependentIntervals.refusal", lambda *_: "not held"
    )
    kind, users = KINDS[name], np.arange(600) // 4
    batch = kind.sample(600) | ({"sample_weight": 1 + users % 3 / 2} if is_weighted else {})
    acc = se.Jackknife(kind.make()).update(**batch, cluster=users)

    def measure(rows):
        return kind.make().update(**part(batch, rows)).compute(metric)[str(metric)]

    variance, t = jackknifed(measure, buckets_of(users))
    value, margin = measure(slice(None)), t * np.sqrt(variance)
    if "comparison" in name or str(metric) in ("mcc", "misses"):
        ends = value - margin, value + margin
    elif metric == "log_loss":
        ends = value * np.exp([-margin / value, margin / value])
    else:
        ends = exact(value, value * (1 - value) / variance * (stats.norm.ppf(0.975) / t) ** 2)
    assert acc.interval(metric) == pytest.approx((value, *ends), rel=1e-6)


def test_buckets_keep_coarse_sketches_and_the_total_a_fine_one():
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, 50_000)
    rows = {"y_true": true, "y_score": true + rng.normal(size=50_000)}
    alone = se.Binary(scores="raw").update(**rows)
    acc = se.Jackknife(alone).update(**rows, cluster=np.arange(50_000))
    assert acc.total().to_bytes() == alone.to_bytes()
    assert len(snapshot_of(acc).counts["sketch_coarse"]) <= 64 * 2 * 256
    widths = [np.ptp(each.interval("roc_auc")) for each in (acc, alone)]
    assert 1 <= widths[0] / widths[1] < 1.25


def test_an_id_has_one_bucket_from_any_container():
    ids = [0, 7, -3, 2**62]
    template, ones = se.Jackknife(se.Binary()), [1] * 4
    texts = list(map(str, ids))
    holders = [np.array(ids), np.array(ids, float), texts, np.array(texts), [0, "7", -3.0, 2**62]]
    holders += [pd.Series(texts, dtype="category"), pl.Series(ids), pa.array(texts)]
    expected = template.copy().update(ones, ones, cluster=ids)
    assert all(template.copy().update(ones, ones, cluster=each) == expected for each in holders)
    one = uuid.UUID(int=5)
    assert buckets_of([one, 2**63]).tolist() == buckets_of([str(one), str(2**63)]).tolist()
    with pytest.raises(se.InputError, match="cluster, row 1: the cluster's id is missing"):
        template.update([1, 1], [1, 1], cluster=["a", None])


def test_the_hash_is_the_documented_one():
    def documented(id):
        state = id
        if isinstance(id, str):
            state = 0xCBF29CE484222325
            for byte in id.encode():
                state = (state ^ byte) * 0x100000001B3 % 2**64
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        return (state ^ state >> 27) * 0x94D049BB133111EB % 2**64 >> 58

    ids = [*range(-20, 20), "", "-", "-0", "007", "鲸", *(f"user{n}" for n in range(20))]
    assert buckets_of(ids).tolist() == list(map(documented, ids))


@pytest.mark.parametrize("size", [1, 7, 1500])
def test_rows_with_no_cluster_are_spread_however_they_come(size):
    batch, template = binary_scores(np.random.default_rng(0), 1500), se.Jackknife(se.Binary())
    batch = part(batch, batch["y_score"].argsort())
    pieces = [part(batch, slice(at, at + size)) for at in range(0, 1500, size)]
    streamed = template.copy()
    for piece in pieces:
        streamed.update(**piece)
    losses = -np.log(np.where(batch["y_true"], batch["y_score"], 1 - batch["y_score"]))
    for acc in (streamed, template.copy().merge(*(template.copy().update(**p) for p in pieces))):
        assert acc.total() == se.Binary().update(**batch)
        assert 0.75 < np.ptp(acc.interval("log_loss")) / (2 * 1.96 * stats.sem(losses)) < 1.35


def test_few_clusters_get_a_warning():
    batch = KINDS["binary"].sample(400)
    with pytest.warns(se.ApproximationWarning, match="a few clusters"):
        found = se.Jackknife(se.Binary()).update(**batch, cluster="one").interval("f1")
    assert found[1:] == (0, 1)
    few = se.Jackknife(se.Binary()).update(**batch, cluster=np.arange(400) % 5)
    assert "A few clusters dominate these intervals" in few.report().notes[-1]


def test_groups_have_the_intervals_of_their_own_rows():
    batch = KINDS["jackknife_rivals"].sample(300) | {"cluster": np.arange(300) // 2}
    by, template = np.arange(300) % 3, KINDS["jackknife_rivals"].make()
    grouped = se.Grouped(template).update(**batch, by=by)
    assert grouped.total() == template.copy().update(**batch)
    own = template.copy().update(**part(batch, by == 1))
    assert grouped[1] == own
    assert grouped.report().groups[1]["intervals"] == own.report().intervals


def test_with_no_error_seen_the_rows_behind_a_metric_decide():
    scores = np.r_[0.9, 0.8, 0.7, np.linspace(0, 0.6, 997)]
    acc = se.Jackknife(se.Binary()).update(np.arange(1000) < 3, y_score=scores)
    assert acc.interval("average_precision").low == pytest.approx(0.025 ** (1 / 3))
    few = se.Jackknife(se.Binary()).update([1] * 900, [1] * 900, cluster=np.arange(900) % 25)
    assert few.interval("accuracy").low < 0.87
    common, rare = [["B-X"]] * 998, [["B-Y"]] * 2
    both = se.Jackknife(se.Comparison(se.Spans()))
    both.update(common + rare, common + [["O"]] * 2, common + rare)
    assert both.report(metrics="recall[Y]").verdicts["recall[Y]"] == "not shown to differ"
    tiny = se.Comparison(se.Binary()).update([0, 0, 1, 1], score_a=[0.5] * 4, score_b=[0, 0, 1, 1])
    assert tiny.difference("roc_auc").low < 0


def test_a_model_is_not_charged_for_a_label_that_its_rival_made_up():
    rows, template = ([{"a"}] * 20, [{"a"}] * 20, [{"a", "z"}] * 20), se.Comparison(se.Multilabel())
    assert template.copy().update(*rows).compute("f1_macro") == {"f1_macro": -0.5}
    assert se.Grouped(template).update(*rows, by=0).compute("f1_macro")[0] == {"f1_macro": -0.5}


def test_a_comparisons_buffers_fill_and_grow_together():
    batch, acc = KINDS["comparison_spans"].sample(700), KINDS["comparison_spans"].make()
    once = acc.copy().update(**batch)
    for _ in range(60):
        acc.update(**batch)
    assert acc == sum([once] * 60)
