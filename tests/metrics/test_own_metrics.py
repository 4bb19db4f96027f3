"""A user's own metric goes wherever a name does, and names that people look for work."""

import pickle

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics as sk

import streameval as se
from tests.kinds import KINDS, close, every_labelled_kind, flat


def f1_of(c):
    return 2 * c.tp / (2 * c.tp + c.fp + c.fn)


OURS = se.Metric("ours", f1_of)
COST = se.Metric("cost", lambda c: (c.fp + 9 * c.fn) / c.total, higher_is_better=False)


@every_labelled_kind
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_it_is_computed_as_a_built_in_is(kind, average):
    acc, ours = kind.filled(), se.Metric(f"f1_{average}", f1_of, average=average)
    assert flat(acc.compute(ours)) == close(flat(acc.compute(f"f1_{average}")))
    if not acc.spec.model_names:  # A leaderboard has no one value to gate.
        assert acc.require(ours >= -1) == close(acc.require(f"f1_{average}>=-1"))


@pytest.mark.parametrize(
    ("kind", "ours", "name"),
    [
        ("binary", OURS, "f1"),
        ("multiclass_text", OURS["cat"], "f1[cat]"),
        ("multiclass", OURS.averaged("macro"), "f1_macro"),
        ("multilabel", OURS.averaged("samples"), "f1_samples"),
        ("spans", OURS.averaged("micro"), "f1_micro"),
    ],
)
def test_it_has_a_built_ins_interval(kind, ours, name):
    acc = KINDS[kind].filled(200)
    assert acc.interval(ours) == close(acc.interval(name))
    report = acc.report(intervals=True, metrics=ours)
    assert report.intervals[ours.name] == close(acc.interval(name)[1:])
    assert ours.name in report.to_text()


def test_a_cost_by_group_and_window_and_between_models():
    true, a, b, keys = [1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 1, 0], [1, 1, 2, 2]
    grouped = se.Grouped(se.Binary()).update(true, a, by=keys)
    assert (grouped.gap(COST), grouped.mean(COST)) == (4, 2.5)
    report = grouped.report(sort=COST, metrics=[COST], intervals=True)
    assert [each["metrics"]["cost"] for each in report.groups] == [0.5, 4.5]
    assert report.metrics["cost"] == 2.5
    assert "cost" in report.groups[0]["intervals"]
    assert "cost" in grouped.plot.by_group(COST).get_xlabel()
    windowed = se.Windowed(se.Binary(), every=1).update(true, a, time=keys)
    assert [each["metrics"]["cost"] for each in windowed.report(metrics=COST).windows] == [4.5, 0.5]
    assert windowed.plot.over_time(COST).get_ylabel() == "cost"
    compared = se.Comparison(se.Binary()).update(true, a, b)
    assert (
        compared.difference(COST).estimate == compared.report(metrics=COST).metrics["cost"] == -2.25
    )
    assert compared.plot.differences(COST).get_yticklabels()[0].get_text() == "cost"
    assert "cost" in report.to_html()


def test_the_cheapest_threshold():
    batch = KINDS["binary_scores"].sample(200)
    true, scores = batch["y_true"][batch["y_true"] >= 0], batch["y_score"][batch["y_true"] >= 0]
    costs = {t: (true < (scores >= t)).sum() + 9 * (true > (scores >= t)).sum() for t in scores}
    acc = se.Binary().update(true, y_score=scores)
    assert costs[acc.best_threshold(COST)] == min(costs.values())
    assert costs[acc.best_threshold("precision", require=COST <= 0.5)] <= 0.5 * len(true)


def test_a_built_ins_name_gives_it_none_of_that_ones_ways():
    acc, twice = KINDS["binary"].filled(), se.Metric("accuracy", lambda c: 2 + c.tp / c.total)
    assert 2 < acc.interval(twice).low < acc.interval(twice).estimate
    with pytest.raises(se.InputError, match="two metrics are named 'accuracy'"):
        acc.report(metrics=[twice])


def test_products_of_large_counts_do_not_wrap():
    acc = se.Binary.from_confusion_matrix([[2**40, 0], [0, 2**40]])
    assert acc.compute(se.Metric("{x}", lambda c: c.tp * c.tn)) == {"{x}": 2.0**80}


def test_a_formula_that_writes_to_its_counts_changes_nothing():
    acc = se.Multiclass().update([0, 1], [0, 0], sample_weight=[1, 1])
    in_place = se.Metric("m", lambda c: np.multiply(c.fn, 9, out=c.fn), average="macro")
    assert (acc.compute(in_place), acc.recall("macro")) == ({"m": 4.5}, 0.5)


def test_the_mean_leaves_out_groups_with_no_correlation():
    acc = se.Grouped(se.Binary()).update([0, 1, 1], [0, 1, 1], by=[1, 1, 2])
    assert (acc.mean("mcc"), acc.compute("mcc")[2]) == (close(1), close({"mcc": np.nan}))


def test_division_by_zero():
    acc, odds = se.Binary().update([1], [1]), lambda c: c.tp / c.fp
    assert acc.compute(se.Metric("odds", odds), zero_division=1) == {"odds": 1}
    assert acc.compute(se.Metric("odds", odds, undefined=np.inf)) == {"odds": np.inf}


def test_it_pickles_if_its_formula_does():
    assert KINDS["binary"].filled().compute(pickle.loads(pickle.dumps(OURS)))["ours"] > 0


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: se.Metric("m", lambda c: c.tp if c.fp else 0), "cell by cell"),
        (lambda: se.Metric("m", lambda c: c.tp.sum()), "no value for each label"),
        (lambda: se.Metric("m", lambda c: c.fp / c.fp.sum()), "mixes labels"),
        (lambda: 3 <= COST <= 4, "two conditions"),
        (lambda: se.Metric("m", lambda c: c.tpp), "tpp"),
        (lambda: se.Metric(f1_of, "m"), "name must be text"),
        (lambda: COST.averaged("samples"), "is not one of"),
        (lambda: se.Multiclass().compute(COST), r'cost.averaged\("macro"\)'),
        (lambda: se.Spans().compute(COST.averaged("micro")), "not a metric of spans"),
        (lambda: se.Binary().require(), "needs a condition"),
        (lambda: se.Binary().require("f1"), "not a condition"),
        (lambda: se.Multiclass().compute("acc"), r"did you mean accuracy\?"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(se.InputError, match=message):
        ask()


def test_a_failed_gate_has_every_value():
    acc = se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0])
    with pytest.raises(
        se.GateError, match=r"^recall>=0.9, but it is 0.5; cost.high<1, but"
    ) as failed:
        acc.require("precision>=1", "recall>=0.9", "cost.high<1", metrics=[COST])
    expected = {"precision": 1, "recall": 0.5, "cost.high": acc.interval(COST).high}
    assert pickle.loads(pickle.dumps(failed.value)).values == expected
    with pytest.raises(se.InconclusiveError, match="no row was counted"):
        se.Binary().require("recall>=0")


@pytest.mark.parametrize("kind", ["binary_scores", "multiclass_tracked", "multilabel_tracked"])
def test_aliases(kind):
    acc, average = KINDS[kind].filled(), "" if kind.startswith("binary") else "_macro"
    meanings = {
        "dice": f"f1{average}",
        "iou": f"jaccard{average}",
        "auroc": f"roc_auc{average}",
        "map": f"average_precision{average}",
        "miou": "jaccard_macro",
        "dice_micro": "f1_micro",
        "iou[0]": "jaccard[0]",
    }
    assert acc.compute(*meanings) == {a: acc.compute(n)[n] for a, n in meanings.items()}


def test_perplexity_and_normalized_entropy():
    true, scores = KINDS["multiclass_tracked"].sample(90).values()
    acc = se.Multiclass(scores="probability", calibration=True).update(true, y_score=scores)
    loss = sk.log_loss(true, scores)
    expected = np.exp(loss), loss / entropy(np.bincount(true))
    assert (acc.perplexity(), acc.normalized_entropy()) == close(expected)

    true, scores = KINDS["multilabel_scores"].sample(90).values()
    losses = np.array(list(map(sk.log_loss, true.T, scores.T)))
    priors = np.array([entropy(np.bincount(each)) for each in true.T])
    acc = se.Multilabel(calibration=True).update(true, y_score=scores)
    assert acc.normalized_entropy() == close(losses.mean() / priors.mean())
    alone = se.Binary().update(true[:, 2], y_score=scores[:, 2]).normalized_entropy()
    assert (acc.normalized_entropy(label=2), alone) == close((losses[2] / priors[2],) * 2)


def test_the_report_says_that_raw_columns_were_ranked():
    true, logits = [0, 1, 0, 1], [[1, 0], [0, 1], [5, 4], [-3, -1]]
    for scale, area in (("raw", 0.625), ("logit", 1)):
        acc = se.Multiclass(2, curves=True, scores=scale).update(true, y_score=logits)
        assert acc.compute("auroc") == {"auroc": area}
        assert ('scores="logit"' in str(acc.report())) == (scale == "raw")


@pytest.mark.parametrize(
    ("acc", "true"),
    [(se.Binary(), [0.9]), (se.Multiclass(), [0.9]), (se.Multilabel(), [[0.9, 0.1]])],
)
def test_soft_targets_are_refused_with_the_way_to_score_mixup(acc, true):
    with pytest.raises(se.InputError, match=r"soft targets are not supported.*sample_weight="):
        acc.update(true, np.round(true))


@pytest.mark.parametrize("key", [int, str])
def test_a_models_id2label_names_the_labels_or_tags(key):
    names = {key(id): f"B-{id}" for id in [*range(1, 12), 0]}
    assert se.Multiclass(names).labels == [f"B-{id}" for id in range(12)]
    assert se.Spans(names).update([[10]], [[10]]).labels == ["10"]
    with pytest.raises(se.InputError, match="from each id"):
        se.Multiclass({"cat": 0, "dog": 1})
