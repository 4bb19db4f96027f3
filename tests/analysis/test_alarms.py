import contextlib

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import streameval as se
from streameval import kernels
from streameval.metrics.alarms import _correlation_bounds


def stream(rates, rows=400, seed=0):
    """A share of each window's predictions is right, for each group."""
    rng, rates = np.random.default_rng(seed), np.atleast_2d(rates)
    group, window = np.indices((*rates.shape, rows))[:2].reshape(2, -1)
    true = rng.integers(0, 2, len(group))
    return true, true ^ (rng.random(len(true)) > rates[group, window]), group, window


def windowed(rates, template=None, **options):
    true, pred, _, window = stream(rates, **options)
    return se.Windowed(template or se.Binary(), every=1).update(true, pred, time=window)


FALL = [0.95] * 40 + [0.8] * 11


@pytest.mark.parametrize(
    ("condition", "reference"),
    [
        ("accuracy>=0.9", metrics.accuracy_score),
        ("recall>=0.9", metrics.recall_score),
        ("precision", metrics.precision_score),
        ("f1>0.9", metrics.f1_score),
        ("f1", metrics.f1_score),
        ("jaccard[0]>=0.85", lambda *rows: metrics.jaccard_score(*rows, pos_label=0)),
        ("recall_micro>=0.9", metrics.accuracy_score),
        ("fpr<=0.1", lambda *rows: 1 - metrics.recall_score(*rows, pos_label=0)),
        ("fnr", lambda *rows: 1 - metrics.recall_score(*rows)),
    ],
)
def test_an_alarm_says_what_fell_since_when_and_to_what(condition, reference):
    true, pred, _, window = stream(FALL)
    (alarm,) = windowed(FALL).alarms(condition)
    fallen = (window >= 40) & (window < 50)
    assert (alarm["since"], alarm["until"], alarm["rows"]) == (40, None, fallen.sum())
    assert 40 <= alarm["raised"] <= 43
    assert alarm["value"] == pytest.approx(reference(true[fallen], pred[fallen]))
    if condition.isalnum():
        assert alarm["reference"] == pytest.approx(reference(true[window < 30], pred[window < 30]))
    assert windowed([0.95] * 51).alarms(condition) == []


def test_it_names_the_group():
    true, pred, group, window = stream([[0.95] * 51] * 9 + [FALL])
    acc = se.Windowed(se.Grouped(se.Jackknife(se.Multiclass())), every=1)
    acc.update(true, pred, time=window, by=np.where(group == 9, None, group.astype(str)))
    assert [(each["group"], each["since"]) for each in acc.alarms("recall[1]>=0.9")] == [(None, 40)]


def test_an_alarm_ends_and_another_begins():
    found = windowed([0.95] * 30 + [0.7] * 5 + [0.95] * 20 + [0.8] * 6).alarms("accuracy>=0.9")
    assert [(each["since"], each["until"]) for each in found] == [(55, None), (30, 34)]


def test_the_newest_window_and_those_that_wait_are_left_out():
    assert windowed([0.95] * 20 + [0.1]).alarms("accuracy>=0.9") == []
    assert windowed(FALL).alarms("accuracy>=0.9", waiting=range(40, 51)) == []


def test_too_few_windows_are_inconclusive_and_drift_gets_a_warning():
    with pytest.raises(se.InconclusiveError, match="19 closed windows, and 31 are needed"):
        windowed([0.9] * 20).alarms("accuracy")
    with pytest.warns(se.ApproximationWarning, match="drift together"):
        windowed(0.8 + 0.1 * np.sin(np.arange(40) / 4)).alarms("accuracy>=0.5")


@pytest.mark.parametrize("condition", ["mcc>=-1", "nan_rows", "recall.low>0.5", "recall>=1", 3])
def test_what_cannot_be_watched_is_refused(condition):
    with pytest.raises(se.InputError, match="alarm"):
        windowed(FALL).alarms(condition)


def test_the_likelihoods_and_the_dispersion_are_scipys():
    hits, trials, out = np.array([170.0, 3, 90]), np.array([200.0, 4, 90]), np.empty((3, 1))
    kernels.alarms.evidence(hits, trials, np.array([0.01, 0, 0.001]), 0.9, np.array([0.8]), out)
    each = [
        [stats.betabinom.logpmf(k, n, p * size, (1 - p) * size) for p in (0.8, 0.9)]
        for k, n, size in zip(hits, trials, [99, 1e7, 999], strict=True)
    ]
    assert out[:, 0] == pytest.approx(np.subtract(*np.transpose(each)), rel=1e-5)
    hits = np.random.default_rng(0).integers(50, 100, 30).astype(float)
    pearson = stats.chi2_contingency([hits, 200 - hits]).statistic
    dispersion = 1 + 199 * _correlation_bounds(hits, np.full(30, 200.0))[-1]
    assert dispersion == pytest.approx(pearson / stats.chi2.ppf(0.2, 29), 2e-3)


def test_a_lasting_fall_never_becomes_the_reference():
    acc = windowed([0.95] * 40 + [0.5] * 400, rows=100)
    (alarm,) = acc.alarms("recall")
    assert (alarm["until"], len(acc.buckets())) == (None, 288)
    assert alarm["reference"] == pytest.approx(0.95, abs=0.02)
    assert se.from_bytes(acc.to_bytes()).alarms("recall") == [alarm]


@pytest.mark.parametrize("outer", ["time", "by"])
def test_the_spared_reference_is_the_same_however_the_rows_are_split(outer):
    true, pred, group, window = stream([[0.9] * 60, [0.8] * 60], rows=5)
    template = se.Windowed(se.Grouped(se.Binary()), every=1, keep=10)
    if outer == "by":
        template = se.Grouped(se.Windowed(se.Binary(), every=1, keep=10))
    whole = template.copy().update(true, pred, by=group, time=window)
    rng = np.random.default_rng(0)
    for order in (rng.permutation(len(true)), np.argsort(-window), np.argsort(window)):
        shards = [
            template.copy().update(true[part], pred[part], by=group[part], time=window[part])
            for part in np.array_split(order, 7)
        ]
        assert sum(shards).to_bytes() == whole.to_bytes()


def test_a_reset_reference_is_spared_and_saved():
    true, pred, _, window = stream([0.95] * 40 + [0.7] * 60 + [0.4] * 100, rows=200)
    acc = se.Windowed(se.Binary(), every=1, keep=40)
    early = window < 90
    acc.update(true[early], pred[early], time=window[early])
    assert len(acc.alarms("recall")) == 1
    assert acc.reset_reference().alarms("recall") == []
    acc = se.from_bytes(acc.to_bytes()).update(true[~early], pred[~early], time=window[~early])
    (alarm,) = acc.alarms("recall")
    assert alarm["reference"] == pytest.approx(0.7, abs=0.03)
    assert acc.rows == len(true)
    with pytest.raises(se.InputError, match="folded"):
        acc.reset_reference(100)


@pytest.mark.parametrize("good", [2, 10, 25])
def test_a_fall_within_the_reference_is_never_silence(good):
    acc = windowed([0.95] * good + [0.5] * 100, rows=200)
    try:
        assert acc.alarms("recall")[0]["until"] is None
    except se.InconclusiveError as error:
        assert f"at step {good}, which is within the reference" in str(error)  # noqa: PT017
    if good >= 5:
        assert acc.alarms("recall", reference=good)[0]["since"] == good


@pytest.mark.parametrize("good", [0, 1, 2, 3, 4])
def test_a_fall_in_the_first_windows_is_under_the_floor_all_the_same(good):
    acc = windowed([0.95] * good + [0.3] * 4 + [0.3] * (3 - min(good, 3)), rows=200)
    with contextlib.suppress(se.InconclusiveError):
        assert acc.alarms("recall>=0.9")


@pytest.mark.parametrize(("rate", "is_in_doubt"), [(0.95, False), (0.3, True)])
def test_a_new_group_is_passed_over_unless_it_is_clearly_low(rate, is_in_doubt):
    true, pred, group, window = stream([[0.97] * 50] * 30 + [[rate] * 50], rows=100)
    kept = (group < 30) | (window >= 46)
    acc = se.Windowed(se.Grouped(se.Binary()), every=1)
    acc.update(true[kept], pred[kept], by=group[kept], time=window[kept])
    if is_in_doubt:
        with pytest.raises(se.InconclusiveError, match="group 30 has 3 closed windows"):
            acc.alarms("recall>=0.9")
    else:
        with pytest.warns(se.ApproximationWarning, match="Not judged: 30"):
            assert acc.alarms("recall>=0.9") == []


def test_a_group_whose_reference_was_folded_is_inconclusive():
    true, pred, group, window = stream([[0.95] * 120] * 2, rows=100)
    kept = (group == 0) | (window >= 35)
    acc = se.Windowed(se.Grouped(se.Binary()), every=1, keep=40)
    acc.update(true[kept], pred[kept], by=group[kept], time=window[kept])
    with pytest.raises(se.InconclusiveError, match="reference windows of group 1 were folded"):
        acc.alarms("recall")
    assert acc.reset_reference().alarms("recall") == []


def of_counts(windows, template=None, **keys):
    """Each window is its true positives, false positives and false negatives."""
    acc = template or se.Windowed(se.Binary(), every=1)
    for step, (tp, fp, fn) in enumerate(windows):
        acc.update([1] * tp + [0] * fp + [1] * fn, [1] * (tp + fp) + [0] * fn, time=step, **keys)
    return acc


@pytest.mark.parametrize("condition", ["precision>=0.9", "precision"])
def test_a_model_that_stops_predicting_the_label_does_not_pass(condition):
    healthy = [(48, 2, 2)] * 40
    with pytest.raises(se.InconclusiveError, match="undefined in its newest 4 closed windows"):
        of_counts(healthy + [(0, 0, 50)] * 5).alarms(condition)
    assert of_counts(healthy + [(0, 0, 2)] * 3).alarms(condition) == []


def test_a_group_in_which_the_label_is_never_predicted_does_not_pass():
    acc = of_counts([(48, 2, 2)] * 9, se.Windowed(se.Grouped(se.Binary()), every=1), by="a")
    assert of_counts([(0, 0, 1)] * 9, acc.copy(), by="b").alarms("precision>=0.9") == []
    with pytest.raises(se.InconclusiveError, match="group 'b' is undefined"):
        of_counts([(0, 0, 5)] * 9, acc, by="b").alarms("precision>=0.9")


@pytest.mark.parametrize(("found", "repeats"), [((800, 400), 4), ((950, 100), 50)])
def test_wild_windows_far_under_the_floor_do_not_pass(found, repeats):
    acc = of_counts([(tp, 0, 1000 - tp) for tp in found] * repeats)
    with pytest.raises(se.InconclusiveError, match="vary too much"):
        acc.alarms("recall>=0.9")


def test_an_alarm_is_not_over_until_the_floor_is_met():
    windows = [(950, 0, 50)] * 30 + [(300, 0, 700)] * 30
    (lasting,) = of_counts([*windows, (880, 0, 120), (300, 0, 700)]).alarms("recall>=0.9")
    (over,) = of_counts([*windows, (950, 0, 50), (300, 0, 700)]).alarms("recall>=0.9")
    assert (lasting["until"], over["until"]) == (None, 59)
