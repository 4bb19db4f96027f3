"""Drift from the reference windows, against SciPy and plain NumPy, and the alarm on it."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

import streameval as se


def psi(shares, reference):
    shares, reference = np.maximum(shares, 1e-4), np.maximum(reference, 1e-4)
    return ((shares - reference) * np.log(shares / reference)).sum()


def shares_of(ids, size, weights=None):
    sums = np.bincount(ids, weights, size)
    return sums / sums.sum()


def scored(rng, shifts, rows=200):
    """Return windows of scores whose logits are moved by `shifts`, and the rows' times."""
    time = np.arange(len(shifts)).repeat(rows)
    logits = rng.standard_normal(len(time)) - 1 + np.asarray(shifts)[time]
    return 1 / (1 + np.exp(-logits)), time


def binary(scores, time, keep=None, **settings):
    acc = se.Windowed(se.Binary(**settings), every=1, keep=keep)
    return acc.update(np.zeros(len(time), int), y_score=scores, time=time)


@pytest.mark.parametrize("digits", [0, 1, 9])
@pytest.mark.parametrize("groups_outside", [False, True])
def test_measures_equal_scipy_and_numpy(digits, groups_outside):
    rng = np.random.default_rng(digits)
    scores, time = scored(rng, np.arange(8) / 8, 120)
    scores = scores.round(digits)
    truth, group = rng.integers(2, size=(2, len(time)))
    if groups_outside:
        empty = se.Grouped(se.Windowed(se.Binary(), every=1))
    else:
        empty = se.Windowed(se.Grouped(se.Jackknife(se.Binary())), every=1)
    first, second = (
        empty.copy().update(truth[part], y_score=scores[part], time=time[part], by=group[part])
        for part in (slice(0, None, 2), slice(1, None, 2))
    )
    records = (first + second).drift(reference=3)
    assert len(records) == 24
    for record in records:
        own = group == record.get("group", group)
        window, usual = scores[own & (time == record["window"])], scores[own & (time < 3)]
        edges = np.sort(usual)[-(-len(usual) * np.arange(1, 10) // 10) - 1]
        repeated = np.flatnonzero(edges[:-1] == edges[1:])
        ties = repeated[np.unique(edges[repeated], return_index=True)[1]]
        edges[ties] = np.nextafter(edges[ties], 0)
        bins = [shares_of(edges.searchsorted(each), 10) for each in (window, usual)]
        labels = [shares_of(each >= 0.5, 2) for each in (window, usual)]
        assert record["score_edges"] == edges.tolist()
        assert record["score_shares"] == pytest.approx(bins[0])
        assert record["score_psi"] == pytest.approx(psi(*bins))
        assert record["label_psi"] == pytest.approx(psi(*labels), abs=1e-12)
        assert record["label_shares"].get(1, 0) == pytest.approx(labels[0][1])
        assert record["score_ks"] == pytest.approx(ks_2samp(window, usual, method="asymp")[0])
        assert (record["rows"], record["in_reference"]) == (len(window), record["window"] < 3)


def test_weights_count_as_repeats():
    rng = np.random.default_rng(0)
    scores, time = scored(rng, [0, 0, 1], 50)
    weights = rng.integers(1, 4, len(time))
    weighted = se.Windowed(se.Binary(), every=1)
    weighted.update(time * 0, y_score=scores, time=time, sample_weight=weights / 4)
    repeated = binary(scores.repeat(weights), time.repeat(weights))
    for one, other in zip(weighted.drift(), repeated.drift(), strict=True):
        for name in ("label_psi", "score_psi", "score_ks", "score_shares"):
            assert one[name] == pytest.approx(other[name])


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("template", [se.Binary(), se.PartlyLabelled(se.Binary())], ids=str)
def test_the_alarm_does_not_take_weights_for_rows(scale, template):
    rng = np.random.default_rng(0)
    scores, time = scored(rng, [0] * 40 + [1.5] * 6)
    weights = scale * rng.lognormal(size=len(time))
    weights[np.isin(time, [3, 33])] = 0
    weights[35 * 200] = scale * 1e4
    acc = se.Windowed(template, every=1)
    acc.update(time * 0, y_score=scores, time=time, sample_weight=weights)
    (alarm,) = acc.alarms("drift")
    assert (alarm["since"], alarm["until"]) == (40, None)
    (move,) = [each for each in [alarm, *alarm["also"]] if each.get("label") == 1]
    for key, rows in [("reference", time < 30), ("value", (time >= 40) & (time < 45))]:
        assert move[key] == pytest.approx(np.average(scores[rows] >= 0.5, weights=weights[rows]))


def test_windows_without_weight_do_not_pass():
    scores, time = scored(np.random.default_rng(0), [0] * 35)
    acc = se.Windowed(se.Binary(), every=1)
    acc.update(time * 0, y_score=scores, time=time, sample_weight=1.0 * (time < 32))
    with pytest.raises(se.InconclusiveError, match="have no weight"):
        acc.alarms("drift")


@pytest.mark.parametrize("lower_is_positive", [False, True])
@pytest.mark.parametrize(
    ("tie", "moved", "words"),
    [
        (1.0, 0.8, "under 1"),
        (0.0, 0.2, "above 0"),
        (0.3, 0.1, "under 0.3"),
        (0.7, 0.9, "above 0.7"),
    ],
)
def test_a_move_to_either_side_of_a_tied_score(tie, moved, words, lower_is_positive):
    time = np.arange(35).repeat(100)
    acc = binary(np.where(time < 32, tie, moved), time, lower_is_positive=lower_is_positive)
    (alarm,) = acc.alarms("drift")
    assert (alarm["metric"], alarm["since"]) == (f"the share of scores {words}", 32)
    assert (alarm["reference"], alarm["value"]) == (0, 1)
    newest = acc.drift()[-1]
    assert newest["score_psi"] == pytest.approx(psi([0, 1], [1, 0]))
    sign = -1 if lower_is_positive else 1
    place = np.searchsorted(sign * np.array(newest["score_edges"]), sign * moved)
    assert newest["score_shares"][place] == 1


def test_a_tie_at_zero_is_named_so_in_a_coarse_sketch():
    rng = np.random.default_rng(0)
    scores, time = scored(rng, [0] * 35)
    scores[rng.random(len(time)) < np.where(time < 32, 0.9, 0.1)] = 0
    (alarm,) = binary(scores, time, max_bins=64).alarms("drift")
    assert [None, 0] in [move.get("scores") for move in [alarm, *alarm["also"]]]


@pytest.mark.parametrize("max_bins", [None, 256])
def test_a_tie_among_other_scores_has_its_own_bin_even_in_a_coarse_sketch(max_bins):
    rng = np.random.default_rng(0)
    scores, time = scored(rng, [0] * 50, 2000)
    is_tied = rng.random(len(time)) < 0.6
    scores[is_tied] = np.where(time[is_tied] < 47, 0.3, 0.26)
    acc = binary(scores, time, max_bins=max_bins)
    (alarm,) = acc.alarms("drift")
    assert alarm["since"] == 47
    for record in acc.drift()[28:]:
        bins = np.searchsorted(record["score_edges"], scores[time == record["window"]])
        assert record["score_shares"] == pytest.approx(shares_of(bins, 10))


def test_a_coarse_sketch_is_close_and_the_direction_of_scores_does_not_matter():
    scores, time = scored(np.random.default_rng(0), [0, 0, 0.3], 5000)
    exact = ks_2samp(scores[time == 2], scores[time < 2])[0]
    coarse = binary(scores, time, max_bins=256).drift()[-1]
    assert coarse["score_ks"] == pytest.approx(exact, abs=0.005)
    assert sum(coarse["score_shares"]) == pytest.approx(1)
    lower = binary(scores, time, max_bins=None, lower_is_positive=True).drift()[-1]
    assert lower["score_ks"] == pytest.approx(exact)


def test_several_classes_have_their_top_score_and_labels_come_and_go():
    scores = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.1, 0.1, 0.8], [0.3, 0.65, 0.05]])
    template = se.Multiclass(["a", "b", "c"], scores="probability", risk_coverage=True)
    acc = se.Windowed(template, every=1).update(list("abab"), y_score=scores, time=[0, 0, 1, 1])
    newest = acc.drift()[-1]
    assert newest["label_shares"] == {"b": 0.5, "c": 0.5}
    assert newest["label_psi"] == pytest.approx(psi([0, 0.5, 0.5], [0.5, 0.5, 0]))
    assert (newest["score_ks"], newest["reference_windows"]) == (0.5, 1)


def test_without_a_closed_window_there_is_no_reference():
    assert se.Windowed(se.Grouped(se.Binary())).drift() == []
    (only,) = binary([0.25], [0]).drift()
    assert np.isnan([only["label_psi"], only["score_psi"], only["score_ks"]]).all()
    assert (only["reference_windows"], only["score_shares"]) == (0, None)
    with pytest.raises(se.InputError, match="one label"):
        se.Windowed(se.Multilabel(3)).drift()


def test_one_alarm_says_what_moved_and_lasts_through_folding_until_a_reset():
    scores, time = scored(np.random.default_rng(1), [0] * 40 + [0.6] * 80)
    whole, folded = binary(scores, time), binary(scores, time, keep=40)
    (alarm,) = whole.alarms("drift")
    assert (alarm["since"], alarm["until"], alarm["rows"]) == (40, None, 79 * 200)
    assert alarm["raised"] <= 43
    predicted = scores >= 0.5
    moves = {move.get("label"): move for move in [alarm, *alarm["also"]]}
    assert moves[1]["reference"] == pytest.approx(predicted[time < 30].mean())
    assert moves[1]["value"] == pytest.approx(predicted[(time >= 40) & (time < 119)].mean())
    assert folded.drift()[-1] == whole.drift()[-1]
    assert len(folded.alarms("drift")) == 1
    assert folded.reset_reference().alarms("drift") == []
    assert folded.drift()[-1]["score_ks"] < 0.1 < whole.drift()[-1]["score_ks"]


def test_a_passing_shift_of_scores_in_one_group_that_changes_no_label():
    scores, time = scored(np.random.default_rng(2), [0] * 100, 600)
    group = np.resize(list("abcdef"), len(time))
    is_moved = (group == "b") & (time >= 40) & (time < 50) & (scores < 0.15)
    scores[is_moved] = 0.001
    acc = se.Windowed(se.Grouped(se.Binary()), every=1)
    acc.update(time * 0, y_score=scores, time=time, by=group)
    (alarm,) = [each for each in acc.alarms("drift") if "group" in each]
    assert (alarm["group"], alarm["since"], alarm["until"]) == ("b", 40, 49)
    assert alarm["scores"][1] < 0.2


def test_a_label_that_is_new_among_a_thousand():
    rng = np.random.default_rng(3)
    time = np.arange(60).repeat(500)
    predicted = rng.integers(1000, size=len(time))
    calm = se.Windowed(se.Multiclass(), every=1).update(predicted, predicted, time=time)
    assert calm.alarms("drift") == []
    predicted[(time >= 50) & (rng.random(len(time)) < 0.02)] = 1000
    acc = se.Windowed(se.Multiclass(), every=1).update(predicted, predicted, time=time)
    (alarm,) = acc.alarms("drift")
    assert (alarm["label"], alarm["since"], alarm["reference"]) == (1000, 50, 0)
    report = acc.report(checks=se.Checks(alarms=["drift", "accuracy>=0.9"]))
    assert [check["verdict"] for check in report.alarm_checks] == ["passed", "failed"]
    assert "the share of rows predicted 1000" in " ".join(str(report).split())


def test_when_the_alarm_cannot_tell():
    rng = np.random.default_rng(4)
    with pytest.raises(se.InconclusiveError, match="9 closed windows, and 31"):
        binary(*scored(rng, [0] * 10)).alarms("drift")
    with pytest.raises(se.InconclusiveError, match="at step 15, which is within the reference"):
        binary(*scored(rng, [0] * 15 + [1] * 18)).alarms("drift")
    stopped = binary(*scored(rng, [0] * 35))
    stopped.update([0] * 100, [0, 0, 0, 0, 0, 1, 0, 0, 0, 1] * 10, time=[35] * 99 + [36])
    with pytest.raises(se.InconclusiveError, match="have no scores"):
        stopped.alarms("drift")
    with pytest.raises(se.InputError, match="takes no bound"):
        stopped.alarms("drift<=0.2")


def test_reports_have_the_windows_of_the_total_and_the_newest_of_each_group():
    scores, time = scored(np.random.default_rng(5), [0] * 33)
    group = np.resize(["north", "south"], len(time))
    scores[(group == "south") & (time >= 30)] /= 4
    acc = se.Windowed(se.Grouped(se.Binary()), every=1)
    acc.update(time * 0, y_score=scores, time=time, by=group)
    report = acc.report()
    records = [{name: each[name] for name in report.drift["newest"]} for each in acc.drift()]
    assert report.drift["reference"] == {"since": 0, "until": 29, "rows": 6000}
    assert report.drift["windows"] == records[:33]
    assert report.drift["newest"] == records[31]
    assert report.drift["groups"][1] == {"group": "south", **records[-2]}
    text = " ".join(str(report).split())
    assert "Drift at step 31, against 30 reference windows from step 0" in text
    assert "It is greatest in south" in text
    drawn = acc.plot.drift().lines[2].get_ydata()
    assert drawn.tolist() == [each["score_ks"] for each in records[:32]]


def test_the_alarm_says_when_scores_are_not_kept():
    acc = binary(*scored(np.random.default_rng(6), [0] * 33), curves=False)
    with pytest.warns(se.ApproximationWarning, match="Only the labels are watched"):
        assert acc.alarms("drift") == []


@pytest.mark.parametrize("share_labelled", [0, 0.1])
def test_it_does_not_matter_which_rows_have_labels(share_labelled):
    rng = np.random.default_rng(7)
    scores, time = scored(rng, [0] * 32 + [1] * 4)
    keys = {"time": time, "by": rng.integers(2, size=len(time))}
    truth = np.where(rng.random(len(time)) < share_labelled * scores, 1, np.nan)
    partly = se.Windowed(se.Grouped(se.PartlyLabelled(se.Binary())), every=1)
    partly.update(truth, y_score=scores, **keys)
    whole = se.Windowed(se.Grouped(se.Binary()), every=1).update(time * 0, y_score=scores, **keys)
    assert partly.drift() == whole.drift()
    assert partly.alarms("drift") == whole.alarms("drift") != []
