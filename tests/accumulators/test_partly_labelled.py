"""Estimates of all rows from the labelled ones, against a direct formula and scikit-learn."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import streameval as se
from tests.kinds import binary_scores, class_scores, close, from_shuffled_shards, ids

NAN = float("nan")


def partly(template=None, **options):
    return se.PartlyLabelled(se.Binary() if template is None else template, **options)


def sample(n=600, classes=3, seed=0):
    """Each predicted label is sampled at its own rate."""
    rng = np.random.default_rng(seed)
    true, predicted = ids(classes)(rng, n).values()
    return np.where(rng.random(n) < 0.3 + 0.2 * predicted, true, np.nan), predicted


def expanded(true, predicted, weights=1.0, strata=0):
    """The labelled rows, each with the weight of all the rows that it stands for."""
    rows = pd.DataFrame({"true": true, "predicted": predicted, "w": weights, "stratum": strata})
    columns = rows.assign(seen=rows.w * rows.true.notna()).groupby(["stratum", "predicted"])
    rows["w"] = rows.w * columns.w.transform("sum") / columns.seen.transform("sum")
    rows = rows.dropna()
    return {"y_true": rows.true.astype(int), "y_pred": rows.predicted, "sample_weight": rows.w}


@pytest.mark.parametrize("is_weighted", [False, True])
def test_estimates_are_those_of_the_scaled_columns(is_weighted):
    true, predicted = sample()
    more = {"sample_weight": np.random.default_rng(1).random(600)} if is_weighted else {}
    acc = from_shuffled_shards(partly(se.Multiclass()), y_true=true, y_pred=predicted, **more)
    rows = expanded(true, predicted, *more.values())
    assert (acc.rows, acc.labelled.rows) == (600, len(rows["y_true"]))
    assert acc.confusion_matrix() == close(metrics.confusion_matrix(**rows))
    assert acc.f1("macro") == close(metrics.f1_score(**rows, average="macro"))
    reference = se.Multiclass().update(**rows)
    assert acc.compute() == close(reference.compute())
    assert acc.cohen_kappa("quadratic") == close(reference.cohen_kappa("quadratic"))
    assert acc.report().labels["support"] == close(reference.report().labels["support"])
    share = np.average(rows["y_true"] == 2, weights=rows["sample_weight"])
    assert acc.compute("prevalence[2]") == close({"prevalence[2]": share})


def test_prevalence_of_ordinary_rows():
    assert se.Binary().update([1, 0, 0, 0], [1, 1, 1, 0]).prevalence() == 0.25
    assert list(se.Multiclass().update([0, 1, 1, 1], [0] * 4).prevalence(None)) == [0.25, 0.75]


@pytest.mark.parametrize(
    ("template", "rows"),
    [
        (se.Binary(lower_is_positive=True), binary_scores),
        (se.Multiclass(scores="probability", curves=True, calibration=True, top_k=2), class_scores),
    ],
)
def test_scores_are_the_templates_until_a_row_has_no_label(template, rows):
    batch = rows(np.random.default_rng(0), 100)
    acc = partly(template).update(**batch)
    plain = template.empty_like().update(**batch)
    assert acc.compute() == close(plain.compute())
    if template.spec.kind == "Binary":
        assert str(se.choose_threshold(acc, "f1")) == str(se.choose_threshold(plain, "f1"))
    acc.update(y_score=batch["y_score"][:7])
    assert (acc.rows, acc.labelled) == (107, plain)
    assert "accuracy" in acc.compute()
    assert not [name for name in acc.compute() if "auc" in name or "loss" in name or "top" in name]
    questions = [acc.log_loss, acc.ece, lambda: acc.compute("roc_auc[1]")]
    questions.append(lambda: acc.calibrator("isotonic"))
    if template.spec.kind == "Binary":
        questions += [acc.roc_curve, acc.gains_table, lambda: se.choose_threshold(acc, "f1")]
        questions += [lambda: acc.best_threshold("f1"), lambda: acc.compute("ks")]
    for question in questions:
        with pytest.raises(se.InputError, match=r"acc\.labelled"):
            question()


@pytest.mark.parametrize("repeats", [1, 1500])
@pytest.mark.parametrize("names", [(0, 1), ("no", "yes")])
def test_a_missing_label_in_any_container(names, repeats):
    no, yes = names
    true = [None, yes, no, None] * repeats
    predicted = [yes, yes, no, no] * repeats
    filled = np.array([yes if each is None else each for each in true])
    columns = [
        true,
        [NAN if each is None else each for each in true],
        [pd.NA if each is None else each for each in true],
        np.array(true, object),
        np.ma.masked_array(filled, [each is None for each in true]),
        pd.Series(true),
        pd.Series(true).convert_dtypes(),
        pd.Series(true, dtype="category"),
        pa.array(true),
        pa.array(true).dictionary_encode(),
        pl.Series(true),
    ]
    if no == 0:
        columns += [np.array(true, np.float32), pd.array(true, "boolean")]
    expected = partly(se.Binary(yes)).update([yes, no], [yes, no], count=repeats)
    expected.update(y_pred=[yes, no], count=repeats)
    for column in columns:
        assert partly(se.Binary(yes)).update(column, predicted) == expected, type(column)


def test_rows_with_no_labels_at_all():
    acc = partly().update(None, 1).update(y_score=0.2).update(y_pred=[]).update(NAN, 1)
    acc.update([None], [0]).update(pa.nulls(1), [0]).update(y_pred=[[0, 1, 1]], flatten=True)
    assert (acc.rows, acc.labelled.rows, acc.selection_rate()) == (8, 0, 0.5)
    assert np.isnan(list(acc.compute().values())).all()
    assert "n/a" in str(acc.report())
    assert se.from_bytes(acc.to_bytes()) == acc
    assert np.isnan(partly(se.Multiclass()).update(y_pred=["cat"]).accuracy())
    assert np.isnan(partly().update(y_pred=[0, 0]).recall())
    assert partly(se.Multiclass(ignore="?")).update(y_pred=["?"]).rows == 1


def test_ignored_and_bad_labels():
    acc = partly(se.Multiclass(["a", "b"], ignore="?")).update(["?", None, "a"], ["zzz", "a", "a"])
    assert (acc.rows, acc.labelled.rows) == (2, 1)
    before = acc.copy()
    with pytest.raises(se.InputError, match=r"y_true, row 2: 'c' is not one of the labels"):
        acc.update(["?", None, "c"], ["a", "a", "a"])
    with pytest.raises(se.InputError, match="y_pred, row 1"):
        acc.update([None, None], ["a", None])
    with pytest.raises(se.InputError, match="not a whole number"):
        partly().update(np.array([NAN, 0.5]), [0, 1])
    with pytest.raises(se.InputError, match="but y_pred has rows"):
        acc.update(y_pred=["a"], mask=[True, False])
    assert acc == before


@pytest.mark.parametrize("unknown", [0, 2, "miss"])
def test_exactly_the_values_that_depend_on_an_unknown_column_are_nan(unknown):
    template = se.Multiclass(4, unknown="miss")
    rows = {"y_true": [0, 1, 1, 2, 3, 0, 2], "y_pred": [1, 1, 1, 3, 3, 1, 3]}
    guess = [9 if unknown == "miss" else unknown] * 2
    acc = partly(template).update(**rows).update(y_pred=guess)
    stems = ["precision", "recall", "f1", "npv", "fpr", "selection_rate", "prevalence"]
    names = [f"{stem}[{label}]" for stem in stems for label in range(4)]
    names += ["accuracy", "mcc", "unanswered", "balanced_accuracy", "f1_macro", "precision_micro"]
    possible = [
        template.empty_like().update(**rows).update(truth, guess).compute(*names)
        for truth in product(range(4), repeat=2)
    ]
    for name, value in acc.compute(*names).items():
        values = [each[name] for each in possible]
        assert value == close(values[0] if np.ptp(values) < 1e-12 else NAN), name
    assert np.isnan(acc.recall(None, zero_division=1)[1])
    is_unknown = np.isnan(acc.confusion_matrix(normalize="all")).any(axis=0)
    assert is_unknown.tolist() == [label == unknown for label in range(4)]
    assert acc.require("precision[1]>=0.5") == {"precision[1]": 0.5}
    with pytest.raises(se.InconclusiveError, match="has no labelled row"):
        acc.require("recall[1]>=0")
    with pytest.raises(se.InputError, match="not known"):
        acc.most_confused(3)


def test_predictions_that_are_no_label_are_a_column():
    acc = partly(se.Multiclass(2, unknown="miss")).update([0, 1, None, None], [0, 7, None, 7])
    assert acc.compute("unanswered", "prevalence[1]") == {"unanswered": 0.75, "prevalence[1]": 0.75}


def test_totals_add_up_the_estimates_of_groups_and_windows():
    true, predicted = sample(2400, 2)
    by, time = np.arange(2400) % 2, np.arange(2400) % 3
    true[(true == 0) & (by == 1)] = 1
    true[(by + time > 1) & (np.arange(2400) > 600)] = np.nan
    batch = {"y_true": true, "y_pred": predicted, "by": by, "time": time}
    rows = expanded(true, predicted, strata=3 * by + time)
    expected = metrics.recall_score(**rows)
    pooled = metrics.recall_score(**expanded(true, predicted))
    assert abs(pooled - expected) > 0.01
    in_group = rows["y_true"].index % 2 == 1
    of_group = metrics.recall_score(**{name: each[in_group] for name, each in rows.items()})
    for template in (se.Grouped(se.Windowed(partly(), 1)), se.Windowed(se.Grouped(partly()), 1)):
        acc = from_shuffled_shards(template, 3, **batch)
        assert acc.require("recall>=0")["recall"] == close(expected)
        assert acc.recall()[1] == close(of_group)
        with pytest.raises(se.GateError) as caught:
            acc.require_each("recall>=1")
        failing = caught.value.verdicts[0]["failing"]
        assert [cell["value"] for cell in failing if cell.get("group") == 1] == close([of_group])
        halves = [template.empty_like().update(**batch, mask=time == step) for step in range(3)]
        total = sum(se.from_bytes(half.total().total().to_bytes()) for half in halves)
        assert total == acc.total().total()
        assert total.recall() == close(expected)
    even = se.Windowed(se.Grouped(partly(pooled=True)), 1).update(**batch)
    assert even.report().metrics["recall"] == close(pooled)


def with_small_cells(n=1000):
    """Rows that are sampled alike in 3 windows and many groups, some of them tiny."""
    true, predicted = sample(n, 2)
    by = np.random.default_rng(1).zipf(2, n).clip(max=30)
    return {"y_true": true, "y_pred": predicted}, {"by": by, "time": np.arange(n) % 3}


@pytest.mark.parametrize("is_weighted", [False, True])
def test_groups_and_windows_that_are_sampled_alike_do_not_change_the_total(is_weighted):
    rows, keys = with_small_cells()
    if is_weighted:
        rows["sample_weight"] = np.random.default_rng(2).lognormal(5, 1, 1000)
    expected = partly().update(**rows).compute()
    acc = from_shuffled_shards(se.Windowed(se.Grouped(partly()), 1), 3, **rows, **keys)
    total = acc.total().total()
    assert total.compute() == close(expected)
    assert total.interval("recall").low < expected["recall"] < total.interval("recall").high
    assert "at the same rate in every group and window" in " ".join(acc.report().notes)
    assert acc.compute()[1] == close(partly().update(**rows, mask=keys["by"] == 1).compute())
    first = partly().update(**rows, mask=keys["time"] == 0)
    assert acc.report().windows[0]["metrics"]["recall"] == close(first.recall())
    weights = rows.pop("sample_weight", 1) * 0.5 ** (2 - keys["time"])
    decayed = partly().update(**rows, sample_weight=weights)
    assert se.from_bytes(acc.decayed(1).to_bytes()).total().compute() == close(decayed.compute())


@pytest.mark.parametrize("weight", [None, 1e-9])
def test_each_group_is_pooled_over_its_windows_only_if_its_own_rates_are_equal(weight):
    true, predicted = sample(2400, 2)
    by, time = np.arange(2400) % 2, np.arange(2400) // 1200
    true[(by == 1) & (time == 1)] = np.nan
    acc = se.Windowed(se.Grouped(partly()), 1)
    acc.update(true, predicted, by=by, time=time, sample_weight=weight)
    assert acc.recall() == close({0: partly().update(true[::2], predicted[::2]).recall(), 1: NAN})
    assert np.isnan(list(acc.decayed(1).recall().values())).tolist() == [False, True]
    notes = " ".join(acc.report().notes)
    assert "differs between those by more than chance" in notes
    assert "In some group or window, no row" in notes


def test_merged_classes_stay_apart_when_groups_are_pooled():
    true, predicted = sample()
    grouped = se.Grouped(partly(se.Multiclass())).update(true, predicted, by=np.arange(600) // 3)
    expected = partly(se.Multiclass()).update(true, predicted).relabel({1: 0}).compute()
    assert grouped.relabel({1: 0}).total().compute() == close(expected)
    assert grouped.total().relabel({1: 0}).compute() == close(expected)


def test_a_window_with_no_labels_leaves_the_total_unknown():
    acc = se.Windowed(partly(), 1, keep=2)
    for step in range(4):
        acc.update([1, 0, 1] * 20, [1, 0, 0] * 20, time=step)
    acc.update(y_pred=[1] * 60, time=4)
    assert acc.compute("recall", "npv", "selection_rate") == close(
        {"recall": NAN, "npv": 0.5, "selection_rate": 140 / 300}
    )
    assert acc.last(1, end=4).recall() == 0.5
    with pytest.raises(se.InconclusiveError, match="labelled at different rates"):
        acc.require("recall>=0.1")
    with pytest.raises(se.InconclusiveError, match="cannot be estimated in 1 of"):
        acc.require_each("recall>=0.1", last=2)
    assert {start: each.rows for start, each in acc.labelled.buckets().items()} == {3: 60}
    assert acc.labelled.rows == 240


def test_folded_windows_give_one_answer():
    true, predicted = sample(900, 2)
    batch = {"y_true": true, "y_pred": predicted, "time": np.arange(900) // 100}
    acc = se.Windowed(partly(), 1, keep=7).update(**batch)
    assert acc.compute() == close(from_shuffled_shards(acc, **batch).compute())


def test_no_group_is_left_out_for_want_of_labels():
    acc = se.Grouped(partly()).update([1, 1, 1, None], [1, 1, 0, 1], by=[0, 1, 1, 2])
    assert np.isnan([acc.gap("recall"), acc.mean("recall")]).all()
    with pytest.raises(se.InputError, match=r"acc\.labelled"):
        acc.gaps()
    scored = se.Grouped(partly()).update([1, 0, None], y_score=[0.9, 0.1, 0.5], by=[0, 0, 1])
    assert ["roc_auc" in each for each in scored.compute().values()] == [True, False]


def test_merged_classes_keep_their_own_sampling_rates():
    true, predicted = sample()
    mapping = {1: 0, 2: 5}
    coarse = partly(se.Multiclass()).update(true, predicted).relabel(mapping)
    expected = se.Multiclass().update(**expanded(true, predicted)).relabel(mapping)
    assert se.from_bytes(coarse.to_bytes()).compute() == close(expected.compute())


def test_counts_and_collections():
    acc = partly().update([1, None, 0, None], [1, 1, 0, 0], count=[10**9, 10**10, 3, 0])
    assert acc.confusion_matrix().tolist() == [[3, 0], [0, 11 * 10**9]]
    both = se.Collection({"few": partly(), "loss": se.Mean()})
    with pytest.raises(se.InputError):
        both.update(few={"y_pred": [1]}, loss={"values": ["text"]})
    both.update(few={"y_pred": [1]}).update(few={"y_true": [1], "y_pred": [1]})
    assert se.from_bytes(both.to_bytes()).rows == {"few": 2, "loss": 0}


@pytest.mark.parametrize(
    "make",
    [
        lambda: se.Jackknife(partly()),
        lambda: se.Comparison(partly()),
        lambda: se.Sliced(se.Grouped(partly()), "city"),
        lambda: se.Leaderboard(partly(), ["a", "b"]),
        lambda: partly(se.Multilabel()),
        lambda: partly(se.Grouped(se.Binary())),
        lambda: partly(partly()),
        lambda: partly(se.Binary(nan="miss")),
    ],
)
def test_what_cannot_be_estimated_is_refused(make):
    with pytest.raises(se.InputError, match="PartlyLabelled"):
        make()


def test_it_merges_only_with_its_like():
    for other in (se.Binary(), partly(pooled=True)):
        with pytest.raises(se.MergeError):
            partly().merge(other)
