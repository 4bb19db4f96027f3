import re
import warnings

import numpy as np
import pytest

import streameval as se
from streameval.integrations._logged import logger_name, logger_names, metric_values

ACC = se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2])


def worst_recall(acc):
    return acc.recall(None).min()


def test_names_and_functions_give_values():
    metrics = ["accuracy", worst_recall, {"rows": lambda acc: acc.rows}]
    assert metric_values(ACC, metrics) == {"accuracy": 0.75, "worst_recall": 0.5, "rows": 4.0}
    assert metric_values(ACC, [worst_recall]) == {"worst_recall": 0.5}
    assert metric_values(ACC, []) == ACC.compute()


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ([lambda acc: 1], "has no name"),
        ([worst_recall, worst_recall], "two metrics are named"),
        (["accuracy", {"accuracy": worst_recall}], "two metrics are named"),
        ([{"each": lambda acc: acc.recall(None)}], "must return one number"),
        ([{"score": "accuracy"}], "must map names to functions"),
    ],
)
def test_bad_metrics_are_refused(metrics, message):
    with pytest.raises(se.InputError, match=message):
        metric_values(ACC, metrics)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("val_f1_macro", "val_f1_macro"),
        ("recall[3]", "recall_3"),
        ("intent/recall[-1]", "intent/recall_minus_1"),
        ("val_recall[a/../b]_step/news", "val_recall_a_b_f2654e77_step/news"),
        ("recall[3]/news", "recall_3/news"),
        ("recall[C++]", "recall_C_plus_plus_5751eea2"),
        ("recall[<=50K]", "recall_lt_eq_50K_bc5a0b76"),
        ("recall[猫]", "recall_猫"),
        ("/3d//iou/", "_3d/iou"),
    ],
)
def test_logger_name(name, expected):
    assert logger_name(name) == expected
    assert logger_name(expected) == expected


def test_long_names_are_cut_and_stay_apart():
    names = logger_names([f"recall[{'a' * 300}{end}]" for end in "xy"])
    assert [len(name) for name in set(names.values())] == [200, 200]


def test_names_with_one_form_are_refused():
    with pytest.raises(se.InputError, match="would both be logged as 'recall_macro'"):
        logger_names(["recall[macro]", "recall_macro"])


def test_labels_that_lose_characters_stay_apart():
    labels = ["PRP", "PRP$", ",", ".", "", " ", "A", "A-", "-A", "😂", "❤", "काम", "कीम"]
    labels += ["a b", "a_b", "a-b", "a/b", "+", "plus", "[", "]"]
    names = [logger_name(f"recall[{label}]") for label in labels]
    assert len(set(names)) == len(labels)
    assert all(re.fullmatch(r"\w+", name) for name in names)


def auc(acc):
    return acc["head"].compute("roc_auc_macro")["roc_auc_macro"]


def test_metrics_that_nan_scores_leave_without_a_value_are_nan():
    head = se.Multiclass(scores="logit", curves=True, calibration=True, nan="miss")
    head.update([0, 1], y_score=[[2, 1], [np.nan, 0]])
    acc = se.Collection({"head": head, "loss": se.Mean().update([1])})
    names = ["head/accuracy", "head/roc_auc[*]", "head/ece"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        values = metric_values(acc, [*names, auc])
        assert np.isnan(metric_values(acc)["head/roc_auc_macro"])
        with pytest.raises(se.InputError, match="was not tracked"):
            metric_values(acc, [*names, "head/top_2_accuracy"])
    assert len(caught) == 1
    assert values.pop("head/accuracy") == 0.5
    assert list(values) == ["head/roc_auc[0]", "head/roc_auc[1]", "head/ece", "auc"]
    assert np.isnan(list(values.values())).all()
