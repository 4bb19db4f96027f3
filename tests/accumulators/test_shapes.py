"""The corners of the shared questions: undefined groups, frames, specs and shares of rows."""

import dataclasses
import datetime
import pickle
from math import isnan

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streameval as se
from tests.kinds import close, every_kind


@every_kind
def test_a_spec_is_frozen_and_survives_saving(kind):
    acc = kind.filled()
    assert acc.spec.kind == type(acc).__name__
    assert acc.spec == se.from_bytes(acc.to_bytes()).spec == pickle.loads(pickle.dumps(acc.spec))
    assert hash(acc.spec) == hash(kind.make().spec)
    with pytest.raises(dataclasses.FrozenInstanceError):
        acc.spec.models = 3


@every_kind
def test_a_frame_accounts_for_every_row(kind):
    acc = kind.filled()
    assert acc.to_frame()["rows"].sum() == acc.rows * (len(acc.spec.model_names) or 1)
    assert kind.make().to_frame()["rows"].sum() == 0


def test_a_groups_undefined_value_is_nan_whichever_way_it_is_asked():
    acc = se.Grouped(se.Binary()).update([1, 1, 0, 0], [1, 1, 0, 0], by=list("aabb"))
    assert acc.f1() == close({"a": 1.0, "b": np.nan})
    assert acc.f1(zero_division=0) == {"a": 1.0, "b": 0.0}
    assert all(map(isnan, acc.interval("f1")["b"]))
    assert acc.to_frame("f1", intervals=True).iloc[1, 2:].isna().all()


def test_groups_with_different_labels():
    acc = se.Grouped(se.Multiclass())
    acc.update(["cat", "dog", "owl", "owl"], ["cat", "cat", "owl", "dog"], by=list("aabb"))
    assert acc.labels == ["cat", "dog", "owl"]
    assert acc.recall(None)["a"] == close(np.array([1, 0, np.nan]))
    assert acc.confusion_matrix()["b"].tolist() == [[0, 0, 0], [0, 0, 0], [0, 1, 1]]
    assert acc.f1("macro") == {key: group.f1("macro") for key, group in acc.items()}
    assert acc.interval("f1_macro") == {key: g.interval("f1_macro") for key, g in acc.items()}
    assert isnan(acc.interval("recall[owl]")["a"].estimate)
    assert acc.interval("recall[owl]")["b"] == acc["b"].interval("recall[owl]")
    assert acc.most_confused(1) == {"a": [("dog", "cat", 1)], "b": [("owl", "dog", 1)]}


def test_questions_about_scores_by_group():
    true = [0, 0, 1, 1] * 2
    scores = [0.25, 0.5, 0.375, 0.75, 0.1, 0.2, 0.3, 0.4]
    acc = se.Grouped(se.Binary()).update(true, y_score=scores, by=list("aaaabbbb"))
    assert acc.exact
    assert acc.bounds("roc_auc") == {"a": (0.75, 0.75), "b": (1.0, 1.0)}
    assert acc.best_threshold("f1") == {"a": 0.375, "b": 0.3}
    assert acc.likelihood_ratios()["a"] == acc["a"].likelihood_ratios()


def test_spans_by_group():
    true = [["B-PER", "I-PER", "B-LOC"], ["B-PER"]]
    acc = se.Grouped(se.Spans()).update(true, [["B-PER", "O", "B-LOC"], ["B-PER"]], by=["a", "b"])
    assert acc.f1("micro") == {"a": 0.5, "b": 1.0}
    assert acc.token_accuracy() == {"a": 2 / 3, "b": 1.0}


@pytest.mark.parametrize(
    ("acc", "method"),
    [
        (se.Multilabel(), "accuracy"),
        (se.Grouped(se.Binary()), "hamming_loss"),
        (se.Windowed(se.Spans()), "roc_auc"),
        (se.Windowed(se.Spans()), "roc_curve"),
        (se.Spans(), "confusion_matrix"),
        (se.Multiclass(curves=True), "best_threshold"),
        (se.Multilabel(), "most_confused"),
    ],
)
def test_a_method_of_another_task_is_refused(acc, method):
    with pytest.raises(se.InputError, match=acc.spec.task.name):
        getattr(acc, method)()


def test_a_frames_columns_of_keys():
    acc = se.Windowed(se.Grouped(se.Binary()), "day", keep=2, timezone="Europe/Berlin")
    days = [f"2024-05-0{day}T12:00" for day in (1, 2, 3, 4)]
    acc.update([1] * 4, [0, 1, 1, 0], by={"language": ["en"] * 4, "version": [2] * 4}, time=days)
    frame = acc.to_frame("recall")
    assert list(frame) == ["language", "version", "window", "rows", "recall"]
    assert frame["window"].isna().tolist() == [True, False, False]
    assert frame["window"][1] == pd.Timestamp("2024-05-03", tz="Europe/Berlin")
    assert frame[["rows", "recall"]].to_numpy().tolist() == [[2, 0.5], [1, 1], [1, 0]]


def test_a_frame_refuses_an_interval_only_if_it_was_named():
    acc = se.Binary().update([0, 1, 1], y_score=[0.2, 0.7, 0.4])
    usual = acc.to_frame(intervals=True)
    assert {"log_loss", "f1.low"} <= set(usual)
    assert "log_loss.low" not in usual
    with pytest.raises(se.InputError, match="Jackknife"):
        acc.to_frame("log_loss", intervals=True)


FALSE_DISCOVERY = se.Metric("fdr", lambda c: c.fp / c.predicted, higher_is_better=False)


def falling(template, **keys):
    """Precision falls from 0.95 to 0.6 at the eleventh window."""
    acc = template
    for step, right in enumerate([95] * 10 + [60] * 3):
        acc.update([1] * right + [0] * (100 - right), [1] * 100, time=step, **keys)
    return acc


@pytest.mark.parametrize(
    ("template", "keys"),
    [
        (se.Windowed(se.Binary(), every=1), {}),
        (se.Grouped(se.Windowed(se.Jackknife(se.Binary()), every=1)), {"by": "a"}),
        (se.Sliced(se.Windowed(se.Binary(), every=1), "city"), {"over": {"city": "Oslo"}}),
    ],
)
def test_an_alarm_on_a_users_share_of_rows(template, keys):
    acc = falling(template.empty_like(), **keys)
    built_in = acc.alarms("precision>=0.9")
    own = acc.alarms(FALSE_DISCOVERY <= 0.1)
    assert own == acc.alarms("fdr<=0.1", metrics=FALSE_DISCOVERY)
    assert [(each["since"], each["raised"]) for each in own] == [(10, 10)] * len(built_in)
    assert (own[0]["value"], built_in[0]["value"]) == close((0.4, 0.6))
    assert acc.alarms(FALSE_DISCOVERY, reference=8)[0]["reference"] == close(0.05)


def test_an_alarm_on_top_k_accuracy():
    acc = se.Windowed(se.Multiclass(3, top_k=2), every=1)
    for step, found in enumerate([95] * 10 + [60] * 3):
        acc.update([1] * found + [2] * (100 - found), y_score=[[3, 2, 1]] * 100, time=step)
    assert [(each["since"], each["value"]) for each in acc.alarms("top_2_accuracy>=0.9")] == [
        (10, 0.6)
    ]


def test_a_slice_search_by_a_users_share_of_rows():
    true = np.array([1] * 100 + [1, 0] * 50 + [0] * 100)
    predicted = np.array([1] * 200 + [0] * 100)
    cities = ["Oslo"] * 100 + ["Rome"] * 100 + ["Oslo", "Rome"] * 50
    acc = se.Sliced(se.Binary(), "city").update(true, predicted, over={"city": cities})
    (own,) = acc.weakest(FALSE_DISCOVERY)
    assert (own["where"], own["judged"], own["metric"]) == ({"city": "Rome"}, 100, "fdr")
    assert (own["value"], own["elsewhere"]) == (0.5, 0.0)
    assert acc.weakest("f1")[0]["value"] == close(2 / 3)
    assert acc.report(metric=FALSE_DISCOVERY).slices == [own]


@pytest.mark.parametrize(
    "metric",
    [
        "f2",
        "mcc",
        "recall_macro",
        "roc_auc",
        se.Metric("cost", lambda c: (c.fp + 9 * c.fn) / c.total),
        se.Metric("squared", lambda c: (c.tp / c.support) ** 2),
    ],
    ids=str,
)
def test_a_slice_search_refuses_what_is_no_share_of_rows(metric):
    with pytest.raises(se.InputError, match="a rate for one label"):
        se.Sliced(se.Binary(), "city").weakest(metric)


def test_a_share_of_errors_is_watched_the_right_way_without_being_told():
    unmarked = se.Metric("fdr", lambda c: c.fp / c.predicted)
    acc = falling(se.Windowed(se.Binary(), every=1))
    assert acc.alarms(unmarked, reference=8) == acc.alarms(FALSE_DISCOVERY, reference=8) != []
    cities = {"city": ["good"] * 100 + ["bad"] * 100}
    true = [1] * 95 + [0] * 5 + [1, 0] * 50
    sliced = se.Sliced(se.Binary(), "city").update(true, [1] * 200, over=cities)
    assert [each["where"] for each in sliced.weakest(unmarked)] == [{"city": "bad"}]
    assert sliced.report(metric="fdr", metrics=unmarked).slices == sliced.weakest(unmarked)


def test_a_users_own_f1_is_watched_as_ours_is():
    own = se.Metric("f1", lambda c: 2 * c.tp / (2 * c.tp + c.fp + c.fn))
    acc = falling(se.Windowed(se.Binary(), every=1))
    assert acc.alarms(own >= 0.9) == acc.alarms("f1>=0.9") != []


def test_a_report_and_its_checks_share_their_options():
    acc = se.Grouped(se.Binary()).update([1] * 45, [1] * 40 + [0] * 5, by=["a"] * 40 + ["b"] * 5)
    checks = se.Checks(require="fdr<=0.1", require_each="recall>=0.5")
    assert acc.report(metrics=FALSE_DISCOVERY, checks=checks).verdict == "failed"
    assert acc.report(metrics=FALSE_DISCOVERY, min_rows=30, checks=checks).verdict == "passed"


def test_a_frame_keeps_long_keys_apart():
    keys = [2**60 + 1, 2**60 + 2, None]
    acc = se.Grouped(se.Binary()).update([1] * 3, [1] * 3, by=keys)
    assert acc.to_frame("recall")["group"].tolist() == keys


@every_kind
def test_an_empty_accumulator_has_plots_but_draws_none(kind):
    plots = kind.make().plot
    with pytest.raises(se.InputError, match="nothing to plot"):
        plots.ranking("f1_micro") if kind.make().spec.model_names else plots.per_label()


@pytest.mark.parametrize("rows", [1, 5000])
def test_a_date_is_the_same_key_from_every_container(rows, tmp_path):
    dates = [datetime.date(2024, 3, 30)] * rows
    template = se.Grouped(se.Binary())
    frame = pl.DataFrame({"label": [1] * rows, "pred": [1] * rows, "day": dates})
    frame.write_csv(tmp_path / "rows.csv")
    frame.write_parquet(tmp_path / "rows.parquet")
    sources = [frame, frame.lazy(), tmp_path / "rows.csv", tmp_path / "rows.parquet"]
    counted = [se.evaluate(template, source, by="day") for source in sources]
    for keys in (dates, frame["day"], np.array(dates, "M8[D]")):
        counted.append(template.empty_like().update(frame["label"], frame["pred"], by=keys))
    assert [acc.keys() for acc in counted] == [["2024-03-30"]] * 7
    by_day = se.evaluate(se.Windowed(se.Binary(), "day"), frame, time="day")
    assert [start.date() for start in by_day.buckets()] == dates[:1]
