"""Alarms on metrics that are no share of unweighted rows."""

import numpy as np
import pytest
from sklearn import metrics

import streameval as se
from streameval.accumulators.base import snapshot_of
from streameval.analysis.alarm_values import MeasuredCells
from streameval.analysis.cells import Cells
from streameval.analysis.watched import Watched
from streameval.report.findings import alarm_sentence

COST = se.Metric("cost", lambda c: (c.fp + 9 * c.fn) / c.total, higher_is_better=False)
FALL = [2.5] * 34 + [0.7] * 9


def scored(gaps, rows=200, seed=0):
    """Return rows whose classes lie `gaps` apart. Scores are calibrated for the first gap."""
    rng = np.random.default_rng(seed)
    time = np.repeat(np.arange(len(gaps)), rows)
    true = (rng.random(len(time)) < 0.3).astype(int)
    signal = rng.standard_normal(len(time)) + np.array(gaps)[time] * true
    logits = gaps[0] * (signal - gaps[0] / 2) + np.log(0.3 / 0.7)
    return true, 1 / (1 + np.exp(-logits)), time


def windowed(gaps, rows=200, weights=None, **options):
    true, score, time = scored(gaps, rows)
    acc = se.Windowed(se.Binary(**options), every=1)
    return acc.update(true, y_score=score, time=time, sample_weight=weights)


def of_values(values):
    return se.Windowed(se.Mean(), every=1).update(values, time=np.arange(len(values)))


@pytest.mark.parametrize(
    ("condition", "direction", "exact"),
    [
        ("roc_auc", "down", metrics.roc_auc_score),
        ("roc_auc>=0.9", "down", metrics.roc_auc_score),
        ("average_precision", "down", metrics.average_precision_score),
        ("f1_macro", "down", lambda y, p: metrics.f1_score(y, p >= 0.5, average="macro")),
        ("mcc>=0.6", "down", lambda y, p: metrics.matthews_corrcoef(y, p >= 0.5)),
        ("cohen_kappa", "down", lambda y, p: metrics.cohen_kappa_score(y, p >= 0.5)),
        ("log_loss", "up", metrics.log_loss),
        ("log_loss<=0.4", "up", metrics.log_loss),
        ("calibration_ratio", "down", lambda y, p: p.sum() / y.sum()),
        ("calibration_ratio>=0.9", "down", lambda y, p: p.sum() / y.sum()),
        (COST, "up", lambda y, p: np.mean(np.where(y, 9 * (p < 0.5), p >= 0.5))),
    ],
    ids=lambda each: "" if callable(each) else str(each),
)
def test_a_fall_is_dated_and_has_the_value_of_its_rows(condition, direction, exact):
    assert windowed(FALL[:34]).alarms(condition) == []
    (alarm,) = windowed(FALL).alarms(condition)
    assert (alarm["since"], alarm["until"], alarm["direction"]) == (34, None, direction)
    true, score, time = scored(FALL)
    fallen = (time >= 34) & (time < 42)
    assert alarm["value"] == pytest.approx(exact(true[fallen], score[fallen]), rel=1e-5)
    if "reference" in alarm:
        expected = exact(true[time < 30], score[time < 30])
        assert alarm["reference"] == pytest.approx(expected, rel=1e-5)
    assert "points" not in alarm_sentence(alarm)


@pytest.mark.parametrize("collapsed", [1, 2, 3])
@pytest.mark.parametrize(
    "condition",
    ["roc_auc", "roc_auc>=0.9", "f1_macro", "log_loss", "log_loss<=0.4", "average_precision>=0.8"],
)
def test_a_collapse_in_too_few_windows_for_an_alarm_does_not_pass(condition, collapsed):
    acc = windowed([2.5] * 34 + [-0.5] * collapsed + [2.5])
    with pytest.raises(se.InconclusiveError, match=f"in its newest {collapsed} closed window"):
        acc.alarms(condition)


@pytest.mark.parametrize("condition", ["roc_auc>=0.9", "log_loss<=0.4"])
@pytest.mark.parametrize(("calm", "collapsed"), [(4, 1), (4, 2), (4, 3), (4, 6), (5, 1), (12, 2)])
def test_nor_does_a_collapse_within_the_reference(condition, calm, collapsed):
    with pytest.raises(se.InconclusiveError):
        windowed([2.5] * calm + [-0.5] * collapsed + [2.5]).alarms(condition)


def test_the_doubt_ends_with_the_next_usual_window():
    assert windowed([2.5] * 34 + [-0.5, 2.5, 2.5]).alarms("roc_auc>=0.9", "log_loss<=0.4") == []


def test_the_page_has_the_alarm_and_draws_the_metric():
    acc = windowed(FALL)
    page = acc.report(metrics=["roc_auc"], checks=se.Checks(alarms=["roc_auc", "log_loss<=0.4"]))
    text = " ".join(page.to_html().split())
    for alarm in page.alarms:
        assert alarm_sentence(alarm) in text
    assert len(page.alarms) == 2
    true, score, time = scored(FALL)
    exact = [metrics.roc_auc_score(true[time == step], score[time == step]) for step in range(43)]
    assert acc.plot.over_time("roc_auc").lines[0].get_ydata() == pytest.approx(exact)


def test_only_the_group_that_fell_has_an_alarm_however_rows_are_sharded():
    shards = []
    for seed, (group, gaps) in enumerate([("a", FALL), ("b", [2.5] * 43), ("c", [2.5] * 43)]):
        true, score, time = scored(gaps, seed=seed)
        acc = se.Windowed(se.Grouped(se.Multiclass(2, curves=True)), every=1)
        shards.append(acc.update(true, y_score=np.c_[1 - score, score], time=time, by=group))
    found = (shards[2] + shards[0] + shards[1]).alarms("roc_auc[1]>=0.8", "f1_macro>=0.75")
    assert [alarm["group"] for alarm in found] == ["a", "a"]


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_weights_are_not_taken_for_rows(scale):
    true, score, time = scored(FALL)
    weights = scale * np.random.default_rng(1).lognormal(size=len(true))
    acc = windowed(FALL, weights=weights)
    (alarm,) = acc.alarms("recall")
    rows = (time >= alarm["since"]) & (time < 42)
    expected = metrics.recall_score(true[rows], score[rows] >= 0.5, sample_weight=weights[rows])
    assert (alarm["since"], alarm["value"]) == (34, pytest.approx(expected))

    snapshot = snapshot_of(acc)
    cells = MeasuredCells(Watched.parse("recall", snapshot.spec), Cells(snapshot, ["time"]))
    first = weights[(time == 0) & (true == 1)]
    assert cells.sizes[0] == pytest.approx(first.sum() ** 2 / (first @ first))


def test_a_mean_is_watched_both_ways_and_its_alarm_ends():
    calm = np.random.default_rng(0).normal(-1000, 1, 60)
    for change, direction in [(8, "up"), (-8, "down")]:
        (alarm,) = of_values(calm + change * (np.arange(60) // 10 == 4)).alarms("mean")
        assert (alarm["since"], alarm["until"], alarm["direction"]) == (40, 49, direction)
    assert of_values(calm - 8 * (np.arange(60) >= 40)).alarms("mean<=-999") == []


@pytest.mark.parametrize("place", [0, 29, 40])
def test_one_wild_window_is_no_alarm(place):
    losses = np.random.default_rng(0).normal(0.3, 0.02, 50)
    losses[place] = 1000
    assert of_values(losses).alarms("mean<=0.35") == []


def test_a_wild_window_in_the_reference_does_not_hide_a_lasting_rise():
    losses = np.random.default_rng(0).normal(0.3, 0.02, 70) + (np.arange(70) >= 35)
    losses[10] = 1000
    with pytest.raises(se.InconclusiveError, match="vary too much"):
        of_values(losses).alarms("mean<=0.35")


def test_a_reference_with_no_spread_allows_a_slip_and_not_a_fall():
    def of_wrong_rows(wrong):
        acc = se.Windowed(se.Binary(), every=1)
        for step, count in enumerate(wrong):
            score = [0.0] * count + [0.9] * (40 - count) + [0.1] * 160
            acc.update([1] * 40 + [0] * 160, y_score=score, time=step)
        return acc

    for condition in ("roc_auc", "roc_auc>=0.95"):
        assert of_wrong_rows([0] * 30 + [1, 0, 0, 0, 1, 0, 0]).alarms(condition) == []
        assert of_wrong_rows([0] * 30 + [10] * 7).alarms(condition)[0]["value"] == 0.75
    assert of_values([2.0] * 40).alarms("mean", "mean<=2") == []
    assert of_values([2.0] * 32 + [3.0] * 8).alarms("mean")[0]["value"] == 3


def test_the_bias_of_small_windows_is_no_alarm():
    acc = windowed([2.5] * 100, rows=100)
    one_window = windowed([2.5], rows=100)
    assert acc.compute("ece")["ece"] < 0.02 < one_window.compute("ece")["ece"]
    assert acc.alarms("ece<=0.02") == []


def test_a_metric_that_becomes_undefined_is_inconclusive():
    acc = windowed([2.5] * 10)
    acc.update([0] * 600, y_score=[0.1] * 600, time=np.repeat([10, 11, 12], 200))
    with pytest.raises(se.InconclusiveError, match="undefined in its newest 2"):
        acc.alarms("roc_auc>=0.9")


@pytest.mark.filterwarnings("ignore::streameval.ApproximationWarning")
def test_a_coarse_sketch_is_inconclusive():
    with pytest.raises(se.InconclusiveError, match="raise max_bins"):
        windowed([2.5] * 20, rows=2000, max_bins=16).alarms("average_precision>=0.92")


def test_estimated_counts_are_not_taken_for_trials():
    true, score, time = scored(FALL, rows=2000)
    known = np.where(np.random.default_rng(1).random(len(true)) < 0.1, true, np.nan)
    acc = se.Windowed(se.PartlyLabelled(se.Binary()), every=1)
    acc.update(known, y_score=score, time=time)
    (alarm,) = acc.alarms("recall")
    assert (alarm["since"], alarm["direction"]) == (34, "down")
    snapshot = snapshot_of(acc)
    cells = MeasuredCells(Watched.parse("accuracy", snapshot.spec), Cells(snapshot, ["time"]))
    assert cells.sizes[0] == pytest.approx(np.isfinite(known[time == 0]).sum())
