"""Intervals, reports and gates of rows that are partly labelled."""

import json

import numpy as np
import pytest
from scipy import stats

import streameval as se


def rows_of(labelled, unlabelled):
    """Return true and predicted labels, from a matrix and each prediction's unlabelled rows."""
    labelled = np.array(labelled)
    true, predicted = np.divmod(np.arange(labelled.size).repeat(labelled.ravel()), len(labelled))
    others = np.arange(len(labelled)).repeat(unlabelled)
    return np.append(true, np.full(len(others), np.nan)), np.append(predicted, others)


def binary(labelled=((40, 25), (10, 125)), unlabelled=(1450, 3350)):
    return se.PartlyLabelled(se.Binary()).update(*rows_of(labelled, unlabelled))


def test_prevalence_agrees_with_beta_draws_of_each_column():
    rng = np.random.default_rng(1)
    flagged, missed, right = (
        stats.beta(*shape).rvs(100_000, rng)
        for shape in [(3500, 1500), (10.5, 40.5), (125.5, 25.5)]
    )
    expected = np.quantile(flagged * right + (1 - flagged) * missed, [0.025, 0.975])
    assert binary().interval("prevalence")[1:] == pytest.approx(expected, abs=0.007)


def test_a_seed_settles_the_interval_and_the_report_agrees():
    acc = binary()
    assert acc.interval("f1") == acc.interval("f1") != acc.interval("f1", seed=1)
    intervals = acc.report().intervals
    for name in ("f1", "accuracy", "mcc", "f1_macro", "prevalence", "recall[0]", "precision[1]"):
        assert intervals[name] == pytest.approx(acc.interval(name)[1:])


@pytest.mark.parametrize("name", ["accuracy", "f1_macro", "mcc", "recall[2]", "prevalence[1]"])
def test_with_every_row_labelled_the_intervals_are_the_ordinary_ones(name):
    rows = rows_of([[30, 2, 1], [4, 20, 3], [0, 5, 25]], 0)
    partly = se.PartlyLabelled(se.Multiclass()).update(*rows)
    assert partly.interval(name) == se.Multiclass().update(*rows).interval(name)


def test_unlabelled_rows_add_nothing_to_precision():
    acc = binary()
    assert acc.interval("precision") == pytest.approx(acc.labelled.interval("precision"))


def test_a_sample_with_no_misses_does_not_prove_full_recall():
    # No miss in 50 of 10,000 rows leaves room for some 490, beside 100 hits.
    recall = binary([[50, 0], [0, 100]], [9950, 0]).interval("recall")
    misses = 10_000 * stats.beta(0.5, 50).ppf(0.975)
    assert recall.estimate == 1
    assert recall.low == pytest.approx(100 / (100 + misses), rel=0.2)


def test_a_label_that_is_never_predicted_may_still_have_some_recall():
    assert binary([[8, 0], [2, 0]], [10, 0]).interval("recall").high > 0


def test_one_labelled_row_of_each_of_many_classes_is_a_small_sample():
    labelled = np.eye(40, dtype=int)
    labelled[:, :10] = np.roll(labelled[:, :10], 1, axis=0)
    acc = se.PartlyLabelled(se.Multiclass()).update(*rows_of(labelled, 100))
    exact = stats.binomtest(30, 40).proportion_ci()
    assert acc.interval("accuracy") == pytest.approx((0.75, *exact), abs=0.02)


def test_the_scale_of_weights_does_not_matter():
    true, predicted = rows_of([[40, 25], [10, 125]], [1450, 3350])
    weighted = se.PartlyLabelled(se.Binary())
    weighted.update(true, predicted, sample_weight=np.full(len(true), 8.0))
    assert weighted.interval("recall") == pytest.approx(binary().interval("recall"), abs=0.005)


def test_a_total_is_as_unsure_as_its_thinnest_group():
    acc = se.Grouped(se.PartlyLabelled(se.Binary()))
    for key, labelled, unlabelled in [
        ("thin", [[4, 1], [1, 4]], 4995),
        ("full", [[400, 100], [100, 400]], 0),
    ]:
        true, predicted = rows_of(labelled, unlabelled)
        acc.update(true, predicted, by=[key] * len(true))
    thin = acc.interval("accuracy")["thin"]
    assert thin == binary([[4, 1], [1, 4]], 4995).interval("accuracy")
    total = acc.total().interval("accuracy")
    assert total.high - total.low == pytest.approx((thin.high - thin.low) * 10 / 11, rel=0.15)


def test_an_unknown_column_leaves_only_some_intervals():
    acc = binary([[0, 5], [0, 15]], [700, 280])
    assert np.isnan(acc.interval("recall")).all()
    exact = stats.binomtest(300, 1000).proportion_ci()
    assert acc.interval("selection_rate") == pytest.approx((0.3, *exact), abs=0.004)
    report = acc.report()
    assert "precision" in report.intervals
    assert "recall" not in report.intervals
    assert report.notes[0].startswith("No row that was predicted as 0 has a true label")
    with pytest.raises(se.InputError, match="label a random sample"):
        acc.plot.confusion_matrix()


def test_every_format_has_the_assumption_and_the_labelled_shares():
    report = binary().report()
    for text in (report.to_text(), report.to_markdown(), report.to_html()):
        for part in ("are a random sample", "estimated support", "prevalence", "0.0333", "0.0429"):
            assert part in text
    assert report.to_dict()["sample"]["predictions"] == [
        {"label": 0, "rows": 1500, "labelled_rows": 50, "share_labelled": 50 / 1500},
        {"label": 1, "rows": 3500, "labelled_rows": 150, "share_labelled": 150 / 3500},
    ]


@pytest.mark.parametrize("template", [se.Binary, se.Multiclass])
def test_a_report_needs_no_labels(template):
    acc = se.Windowed(se.PartlyLabelled(template()), every=2)
    report = acc.update(None, [0, 1, 1, 1], time=[0, 1, 2, 3]).report()
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["metrics"]["accuracy"] is None
    assert "No row has a true label" in report.to_text()
    assert "No row has a true label" in report.to_html()


def test_gates_test_the_ends():
    acc = binary()
    low = acc.interval("prevalence").low
    acc.require(f"prevalence.low>={low - 0.001}")
    with pytest.raises(se.GateError):
        acc.require(f"prevalence.low>={low + 0.001}")


@pytest.mark.parametrize(("min_rows", "reason"), [(1, "passes on few rows"), (3, "too small")])
def test_a_large_group_with_two_labels_vouches_for_nothing(min_rows, reason):
    true, predicted = rows_of([[1, 0], [0, 1]], 4999)
    acc = se.Grouped(se.PartlyLabelled(se.Binary())).update(true, predicted, by=["a"] * 10_000)
    report = acc.report(checks=se.Checks(require_each=["accuracy>=0.9"], min_rows=min_rows))
    assert report.verdict == "inconclusive"
    assert report.gates[0]["unjudged"] == [
        {"group": "a", "rows": 10_000, "labelled_rows": 2, "value": 1.0, "reason": reason}
    ]
    assert "2 of 10,000 rows labelled" in report.to_text()
