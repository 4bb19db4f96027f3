"""Gini, gains, lift and DET curves, and the risk-coverage curve, against direct formulas."""

import json

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

import streameval as se

pytestmark = pytest.mark.filterwarnings("ignore::streameval.ApproximationWarning")


def binary_rows(n=400, digits=1, seed=0):
    rng = np.random.default_rng(seed)
    true = (rng.random(n) < 0.3).astype(int)
    return true, expit(rng.normal(2 * true - 1)).round(digits), rng.integers(0, 4, n)


def class_rows(n=400):
    rng = np.random.default_rng(1)
    true = rng.integers(0, 3, n)
    return true, rng.normal(size=(n, 3)) + np.eye(3)[true], rng.integers(0, 4, n)


def shared_among_ties(values, scores):
    """Return the values from the highest score down, each replaced by the mean of its tie."""
    places = np.unique(-scores, return_inverse=True)[1]
    return (np.bincount(places, values) / np.bincount(places))[np.sort(places)]


def direct_aurc(is_wrong, confidence):
    """Return the mean risk over a fine grid of coverages."""
    errors = np.repeat(shared_among_ties(is_wrong, confidence), 100)
    area = np.mean((np.cumsum(errors) - errors / 2) / (np.arange(len(errors)) + 0.5))
    return pytest.approx(area, abs=1e-6)


def test_gini_is_roc_auc_rescaled():
    true, logits, weights = class_rows()
    acc = se.Multiclass(scores="logit", curves=True, max_bins=16).update(true, y_score=logits)
    for ending in ("_macro", "_micro", "_weighted", "[1]"):
        gini, auc = acc.compute(f"gini{ending}", f"roc_auc{ending}").values()
        assert gini == pytest.approx(2 * auc - 1)
        auc_bounds = np.array(acc.bounds(f"roc_auc{ending}"))
        assert acc.bounds(f"gini{ending}") == pytest.approx(2 * auc_bounds - 1)
    true, score, weights = binary_rows()
    acc = se.Binary().update(true, y_score=score, sample_weight=weights)
    auc = sk.roc_auc_score(true, score, sample_weight=weights)
    assert acc.compute("gini")["gini"] == pytest.approx(2 * auc - 1)


@pytest.mark.parametrize("wrap", [lambda acc: acc, se.Jackknife])
def test_gini_has_the_intervals_of_roc_auc(wrap):
    true, score, _ = binary_rows()
    one = wrap(se.Binary()).update(true, y_score=score)
    expected = 2 * np.array(one.interval("roc_auc")) - 1
    assert one.interval("gini") == pytest.approx(expected)
    shown = one.report(intervals=True, metrics="gini").intervals["gini"]
    assert shown == pytest.approx(expected[1:])
    both = wrap(se.Comparison(se.Binary())).update(true, score_a=score, score_b=score[::-1])
    assert both.interval("gini") == pytest.approx(2 * np.array(both.interval("roc_auc")))
    assert both.interval("a.gini") == pytest.approx(2 * np.array(both.interval("a.roc_auc")) - 1)


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_det_curve_is_scikit_learns(seed, drop):
    true, score, weights = binary_rows(40, 2, seed)
    score = true * 1.0 if seed == 0 else score
    acc = se.Binary().update(true, y_score=score, sample_weight=weights)
    expected = sk.det_curve(true, score, sample_weight=weights, drop_intermediate=drop)
    np.testing.assert_allclose(acc.det_curve(drop_intermediate=drop), expected)


def test_curves_by_label_pooled_and_by_group():
    true, logits, _ = class_rows()
    scores = softmax(logits, axis=1).round(2)
    groups = np.arange(len(true)) % 2
    acc = se.Grouped(se.Multiclass(curves=True)).update(true, y_score=scores, by=groups)
    hits = np.eye(3)[true][groups == 1]
    scores = scores[groups == 1]
    for options, columns in (({"label": 2}, [2]), ({"average": "micro"}, [0, 1, 2])):
        is_true = hits[:, columns].ravel()
        score = scores[:, columns].ravel()
        np.testing.assert_allclose(acc.det_curve(**options)[1], sk.det_curve(is_true, score))
        shares, recalls, thresholds = acc.gains_curve(**options)[1]
        taken = score >= thresholds[:, None]
        np.testing.assert_allclose(shares, taken.mean(axis=1))
        np.testing.assert_allclose(recalls, taken @ is_true / is_true.sum())
        precisions = taken[1:] @ is_true / taken[1:].sum(axis=1)
        np.testing.assert_allclose(acc.lift_curve(**options)[1][1], precisions / is_true.mean())


@pytest.mark.parametrize("scale", [1, 0.1])
@pytest.mark.parametrize("digits", [1, 6])
def test_gains_table_shares_ties_evenly(digits, scale):
    true, score, weights = binary_rows(digits=digits)
    acc = se.Binary().update(true, y_score=score, sample_weight=weights * scale)
    score = np.repeat(score, 10 * weights)
    positives = shared_among_ties(np.repeat(true, 10 * weights), score).reshape(10, -1)
    ordered = np.sort(score)[::-1].reshape(10, -1)
    recalls = positives.sum(axis=1).cumsum() / positives.sum()
    expected = {
        "rows": [weights.sum() * scale / 10] * 10,
        "positives": positives.sum(axis=1) * scale / 10,
        "rate": positives.mean(axis=1),
        "lift": positives.mean(axis=1) / positives.mean(),
        "cumulative_recall": recalls,
        "cumulative_lift": recalls * 10 / np.arange(1, 11),
        "min_score": ordered[:, -1],
        "max_score": ordered[:, 0],
    }
    for name, column in expected.items():
        assert [line[name] for line in acc.gains_table()] == pytest.approx(column), name


def test_the_score_ranges_of_a_binned_gains_table_hold_the_true_ones():
    true, score, _ = binary_rows(digits=9)
    table = se.Binary(max_bins=16).update(true, y_score=score).gains_table()
    for line, scores in zip(table, np.sort(score)[::-1].reshape(10, -1), strict=True):
        assert line["min_score"] <= scores.min() <= scores.max() <= line["max_score"]


@pytest.mark.parametrize("max_bins", [None, 16])
def test_the_gains_table_agrees_with_the_metrics_of_the_top_rows(max_bins):
    true, score, weights = binary_rows(digits=2)
    acc = se.Binary(max_bins=max_bins).update(true, y_score=score, sample_weight=weights)
    for line in acc.gains_table()[:9]:
        share = line["bin"] / 10
        values = acc.compute(f"lift_at_top_{share}", f"recall_at_top_{share}").values()
        assert [line["cumulative_lift"], line["cumulative_recall"]] == pytest.approx([*values])


def test_lower_scores_as_positive_mirror_everything():
    true, score, _ = binary_rows()
    usual = se.Binary(scores="raw", threshold=0.3).update(true, y_score=score)
    mirror = se.Binary(scores="raw", threshold=-0.3, lower_is_positive=True)
    mirror.update(true, y_score=-score)
    assert mirror.compute("gini", "aurc") == pytest.approx(usual.compute("gini", "aurc"))
    for name in ("gains_curve", "lift_curve", "det_curve"):
        x, y, thresholds = getattr(mirror, name)()
        np.testing.assert_allclose((x, y, -thresholds), getattr(usual, name)())
    for line, mirrored in zip(usual.gains_table(), mirror.gains_table(), strict=True):
        assert mirrored == line | {"min_score": -line["max_score"], "max_score": -line["min_score"]}


def test_with_no_rows_or_one_class():
    empty = se.Binary()
    assert empty.gains_table() == []
    assert len(empty.risk_coverage_curve()[0]) == len(empty.lift_curve()[0]) == 0
    assert np.isnan(list(empty.compute("gini", "aurc").values())).all()
    negatives = se.Binary().update([0, 0], y_score=[0.1, 0.2])
    assert np.isnan(negatives.gains_table(2)[0]["lift"])
    assert np.isnan(negatives.det_curve()[1]).all()
    with pytest.raises(se.InputError, match="bins"):
        empty.gains_table(0)


@pytest.mark.parametrize(
    ("scale", "threshold"), [("probability", 0.5), ("probability", 0.3), ("logit", 0), ("logit", 1)]
)
def test_binary_aurc_and_its_bounds(scale, threshold):
    for digits in (1, 9):
        true, score, weights = binary_rows(digits=digits)
        if scale == "logit":
            score = 8 * score - 4
            score[:2] = np.inf, -np.inf
        is_wrong = (score >= threshold) != true
        expected = direct_aurc(is_wrong.repeat(weights), abs(score - threshold).repeat(weights))
        for max_bins in (None, 2, 8, 64):
            acc = se.Binary(scores=scale, threshold=threshold, max_bins=max_bins)
            acc.update(true, y_score=score, sample_weight=weights / 7)
            area = acc.compute("aurc")["aurc"]
            low, high = acc.bounds("aurc")
            if acc.exact:
                assert low == high == area == expected
                risk = acc.risk_coverage_curve()[1]
                assert risk[-1] == pytest.approx(1 - acc.accuracy())
            assert low - 1e-6 <= min(area, expected.expected)
            assert max(area, expected.expected) <= high + 1e-6


def test_binary_aurc_refuses_predictions_that_are_not_the_thresholds():
    true, score, _ = binary_rows()
    expected = direct_aurc((score >= 0.5) != true, abs(score - 0.5))
    assert se.Binary().update(true, score >= 0.5, y_score=score).compute("aurc")["aurc"] == expected
    other = se.Binary().update(true, score >= 0.7, y_score=score)
    for ask in (other.risk_coverage_curve, lambda: other.compute("aurc")):
        with pytest.raises(se.InputError, match="not those of the threshold"):
            ask()
    assert other.at_threshold(0.5).compute("aurc")["aurc"] == expected
    with pytest.raises(se.InputError, match="NaN scores"):
        se.Binary(nan="miss").update([0, 1], y_score=[0.2, np.nan]).compute("aurc")


@pytest.mark.parametrize("scale", [None, "probability", "logit", "raw", "confidence"])
def test_multiclass_aurc_from_shards(scale):
    true, logits, weights = class_rows()
    scores = logits if scale in ("logit", "raw") else softmax(logits, axis=1).round(2)
    confidence = (softmax(logits, axis=1) if scale == "logit" else scores).max(axis=1)
    rows = {"y_true": true, "y_score": scores, "sample_weight": weights, "mask": true + weights > 1}
    if scale == "confidence":
        rows |= {"y_pred": scores.argmax(axis=1), "y_score": confidence}
    repeats = weights * rows["mask"]
    is_wrong = (scores.argmax(axis=1) != true).repeat(repeats)
    expected = direct_aurc(is_wrong, confidence.repeat(repeats))

    def counted(max_bins):
        first, second = (
            se.Multiclass(scores=scale, risk_coverage=True, max_bins=max_bins).update(
                **{name: column[start::2] for name, column in rows.items()}
            )
            for start in (0, 1)
        )
        return first.merge(second)

    acc = counted(None)
    assert acc.compute("aurc")["aurc"] == expected
    coverage, risk, confidences = acc.risk_coverage_curve()
    answered = confidence.repeat(repeats) >= confidences[:, None] - 1e-12
    np.testing.assert_allclose(coverage, answered.mean(axis=1))
    np.testing.assert_allclose(risk, answered @ (1.0 * is_wrong) / answered.sum(axis=1))
    binned = counted(8)
    low, high = binned.bounds("aurc")
    assert not binned.exact
    assert low < expected.expected < high


def test_multiclass_aurc_needs_its_option_and_a_known_scale():
    true, logits, _ = class_rows()
    with pytest.raises(se.InputError, match="risk_coverage=True"):
        se.Multiclass().update(true, y_score=logits).compute("aurc")
    with pytest.raises(se.InputError, match="logit"):
        se.Multiclass(risk_coverage=True).update(true, y_score=logits)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_aurc_in_groups_comparisons_and_the_jackknife(task):
    if task == "binary":
        true, score, groups = binary_rows(1000, digits=9)
        template = se.Binary(threshold=0.3)
    else:
        true, score, groups = class_rows(1000)
        template = se.Multiclass(scores="logit", risk_coverage=True)

    def alone(true, score):
        return template.empty_like().update(true, y_score=score).compute("aurc")["aurc"]

    grouped = se.Grouped(template).update(true, y_score=score, by=groups)
    for key, values in grouped.compute("aurc").items():
        assert values["aurc"] == pytest.approx(alone(true[groups == key], score[groups == key]))
    estimate, low, high = se.Jackknife(template).update(true, y_score=score).interval("aurc")
    assert estimate - 0.06 < low < estimate < high < estimate + 0.06
    both = se.Jackknife(se.Comparison(template)).update(true, score_a=score[::-1], score_b=score)
    gain = both.interval("gain.aurc")
    assert gain.estimate == pytest.approx(alone(true, score[::-1]) - estimate)
    assert 0 < gain.low < gain.estimate < gain.high


def test_the_command_prints_the_gains_table(run):
    true, score, _ = binary_rows()
    text = "label,score\n" + "".join(f"{t},{s}\n" for t, s in zip(true, score, strict=True))
    acc = se.Binary().update(true, y_score=score)
    ran = run("score b.csv --gains --format json --save b.state", files={"b.csv": text})
    assert json.loads(ran.out)["gains"] == acc.gains_table() == acc.report(gains=10).gains
    assert json.loads(run("report b.state --gains 4 --format json").out)["gains"] == (
        acc.gains_table(4)
    )
    assert "cumulative_lift" in run("report b.state --gains").out
    assert "one binary model" in run("score b.csv --task multiclass --gains").err


def test_the_command_keeps_what_aurc_needs(run):
    files = {"m.csv": "label,pred,p\na,a,0.9\nb,c,0.6\nc,c,0.7\n"}
    command = "score m.csv --pred pred --score p --scores confidence --format json"
    ran = run(command, "--metric aurc --max-bins none", files=files)
    expected = direct_aurc(np.array([0, 1, 0]), np.array([0.9, 0.6, 0.7]))
    assert json.loads(ran.out)["metrics"]["aurc"] == expected
    assert run(command, "--require aurc<=0.1").status == 0
    assert run(command, "--require aurc<=0.01").status == 1
    assert "--risk-coverage" in run(command, "--metric aurc --no-risk-coverage").err
