"""Worked examples, and faults that other metric libraries have had."""

import gc

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import streameval as se
from tests.kinds import KINDS


def near(*values):
    return approx(values, abs=1e-6)


def computed(acc, *names):
    return tuple(acc.compute(*names).values())


def test_spam():
    acc = se.Binary.from_confusion_matrix(
        [[8300, 700], [300, 700]], ["ham", "spam"], positive="spam"
    )
    names = "precision", "recall", "f1", "f0.5", "f2", "accuracy"
    assert computed(acc, *names) == near(0.5, 0.7, 0.583333, 0.530303, 0.648148, 0.9)
    assert "no better than always predicting the majority class, 'ham'" in str(acc.report())


def test_never_answering_spam():
    acc = se.Binary("spam").update(["spam"] * 1000 + ["ham"] * 9000, ["ham"] * 10_000)
    assert computed(acc, "precision", "recall", "f1", "accuracy") == (0, 0, 0, 0.9)
    assert computed(acc, "precision[ham]", "recall[ham]", "f1[ham]") == near(0.9, 1, 0.947368)
    assert "no better than" in str(acc.report())
    assert "1 label was never predicted: 'spam'" in str(acc.report())


@pytest.mark.parametrize("rows", ["true", "predicted"])
def test_sentiment(rows):
    matrix = np.diag([5, 1, 11, 19, 457])
    matrix[:4, 4] = 27, 18, 20, 72
    acc = se.Multiclass.from_confusion_matrix(
        matrix if rows == "true" else matrix.T, range(1, 6), rows
    )
    assert acc.rows == 630
    for average, expected in {
        "macro": (0.953872, 0.354502, 0.421836),
        "weighted": (0.832695, 0.782540, 0.723257),
        "micro": (0.782540,) * 3,
    }.items():
        assert (acc.precision(average), acc.recall(average), acc.f1(average)) == near(*expected)
    assert acc.most_confused(2) == [(4, 5, 72), (1, 5, 27)]


def test_intents():
    acc = se.Multilabel().update(
        [{"A", "C"}, {"C"}, {"A", "B", "C"}], [["A", "B"], ["C"], ["B", "C"]]
    )
    assert acc.confusion_matrix().reshape(3, 4).tolist() == [
        [1, 0, 1, 1],
        [1, 1, 0, 1],
        [0, 0, 1, 2],
    ]
    precisions = tuple(map(acc.precision, ["macro", "micro", "weighted", "samples"]))
    assert precisions == near(0.833333, 0.8, 0.916667, 0.833333)
    assert (acc.hamming_loss(), acc.subset_accuracy(), acc.jaccard("samples")) == near(
        1 / 3, 1 / 3, 2 / 3
    )
    acc.update([{"B"}], [["A", "B", "C", "A"]])
    names = "precision_macro", "precision_samples", "jaccard_samples", "hamming_loss"
    assert computed(acc, *names) == near(0.611111, 0.708333, 0.583333, 0.416667)


def test_whole_floats_are_labels():
    floats = np.float32([0, 1, 1]), np.float32([0, 1, 0])
    assert se.Binary().update(*floats) == se.Binary().update([False, True, 1.0], [0, 1, 0])


def test_predicting_the_ignored_label_is_a_miss():
    acc = se.Multiclass(3, ignore=2).update([2, 0, 0, 1, 1, 1, 2], [0, 0, 2, 1, 1, 1, 1])
    assert (acc.recall("macro"), acc.accuracy(), acc.labels, acc.rows) == (0.75, 0.8, [0, 1], 5)


def test_an_ignored_label_keeps_its_score_column():
    acc = se.Multiclass(["a", "void", "b"], ignore="void")
    acc.update(["a", "b", "void"], y_score=[[0, 1, 0], [0, 0, 1], [1, 0, 0]])
    assert (acc.labels, acc.confusion_matrix().tolist()) == (["a", "b"], [[0, 0], [0, 1]])


def test_averages_run_over_the_labels_that_occurred():
    assert se.Multiclass(9).update([1, 4, 4, 6, 6], [1, 4, 6, 6, 6]).f1("macro") == approx(
        0.8222222
    )


def test_a_class_named_accuracy_keeps_its_row():
    true, predicted = (
        ["speed", "accuracy", "accuracy", "price"],
        ["speed", "accuracy", "price", "price"],
    )
    report = se.Multiclass().update(true, predicted).report().to_dict()
    row = report["labels"][0]
    assert (row["label"], row["precision"], row["recall"]) == ("accuracy", 1, 0.5)
    assert report["metrics"]["accuracy"] == 0.75


def test_ignored_cells():
    acc = se.Multilabel(4, ignore=-1)
    acc.update(
        [(1, -1, 0, 1), (0, 0, -1, -1), (1, 1, 0, 0)], [(1, 1, 0, 1), (0, 0, 1, 0), (1, 0, 0, 0)]
    )
    assert (acc.subset_accuracy(), acc.hamming_loss()) == near(2 / 3, 1 / 9)


@pytest.mark.parametrize("start", [2**24, 2**32 - 2, 2**53])
def test_large_counts_stay_exact(start):
    acc = se.Multiclass.from_confusion_matrix(np.array([[start, 0], [0, 1]]))
    for _ in range(5):
        acc.update(np.array([0]), np.array([0]))
    assert acc.confusion_matrix()[0, 0] == start + 5


def test_mcc_of_large_counts():
    assert se.Binary.from_confusion_matrix([[99_999_900, 30], [20, 50]]).mcc() == approx(0.668153)
    huge = se.Binary.from_confusion_matrix([[10**15, 30], [20, 50]])
    assert huge.mcc() == approx(50 / np.sqrt(80 * 70), rel=1e-12)


def test_very_unequal_weights_keep_their_true_negatives():
    acc = se.Binary().update([1, 0, 0, 1], [1, 0, 1, 0], sample_weight=[1e12, 0.01, 0.01, 0.01])
    assert (acc.specificity(), acc.mcc()) == approx((0.5, 0.5), rel=1e-12)


def test_dropped_rows_do_not_decide_the_shape():
    acc = se.Multiclass(2, ignore=-1).update([-1] * 40 + [1], y_score=[[], None] * 20 + [[0, 1]])
    assert acc.accuracy() == 1


def test_thresholds_compare_in_float64():
    scores = np.float32([0.7, 0.3])  # Just under 0.7, and just over 0.3.
    assert se.Binary(threshold=0.7).update([1, 1], y_score=scores).recall() == 0
    acc = se.Multilabel(threshold=[0.7, 0.3]).update([[1, 1]], y_score=scores[None])
    assert acc.recall(None).tolist() == [0, 1]


def test_a_row_of_weight_zero_registers_its_labels():
    acc = se.Multiclass().update(["a", "b"], ["a", "b"], sample_weight=[1, 0])
    assert (acc.labels, acc.f1("macro"), acc.rows) == (["a", "b"], 0.5, 2)


def test_shards_that_met_different_labels_merge():
    merged = se.Multiclass().update(["z", "b"], ["z", "z"]) + se.Multiclass().update(["a"], ["b"])
    assert merged.confusion_matrix().tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        (se.Binary(), se.Binary(threshold=0.9), "threshold is 0.5 in one and 0.9 in the other"),
        (se.Binary(), se.Multiclass(), "kind is 'Binary' in one and 'Multiclass'"),
        (
            se.Multiclass(["a", "b"]),
            se.Multiclass(["b", "a"]),
            r"labels\[0\] is 'a' in one and 'b'",
        ),
        (se.Binary(), [se.Binary()], r"\*shards"),
    ],
)
def test_merging_needs_equal_settings(one, other, message):
    with pytest.raises(se.MergeError, match=message):
        one.merge(other)


@pytest.mark.parametrize(
    ("kind", "one", "other", "message"),
    [
        (se.Binary, {"y_pred": [0]}, {"y_pred": [2]}, "one other label"),
        (se.Multiclass, {"y_pred": [7]}, {"y_score": [[0, 1]]}, "7 is not among the 2 columns"),
        (
            se.Multiclass,
            {"y_score": [[0, 1, 2]]},
            {"y_score": [[0, 1]]},
            "2 columns cannot be added",
        ),
    ],
)
def test_merging_needs_compatible_labels(kind, one, other, message):
    with pytest.raises(se.MergeError, match=message):
        kind().update([1], **one).merge(kind().update([1], **other))


@pytest.mark.parametrize("name", KINDS)
def test_memory_is_returned_without_the_collector(name):
    KINDS[name].filled().compute()  # Compiling makes cycles of its own.
    gc.collect()
    gc.disable()
    try:
        KINDS[name].filled().compute()
        left = [each for each in gc.get_objects() if type(each).__name__ == "Ledger"]
        count = len(left)
        del left
        gc.collect()
        assert count == sum(type(each).__name__ == "Ledger" for each in gc.get_objects())
    finally:
        gc.enable()


@pytest.mark.parametrize("template", [se.Binary(), se.Comparison(se.Binary()), se.Multilabel()])
def test_a_wrapper_takes_no_more_positional_arguments_than_its_template(template):
    rows = [[1, 0]] if isinstance(template, se.Multilabel) else [1]
    too_many = [rows] * (4 if isinstance(template, se.Comparison) else 3)
    with pytest.raises(TypeError, match=r"Grouped.update.*too many positional"):
        se.Grouped(template).update(*too_many, by=["a"])
    with pytest.raises(TypeError, match=r"Windowed.update.*too many positional"):
        se.Windowed(se.Grouped(template)).update(*too_many, by=["a"], time=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_ignored_fraction_is_compared_in_the_labels_own_type(dtype):
    true = np.array([0.1, 1], dtype)
    assert se.Binary(ignore=0.1).update(true, [1, 1]).rows == 1
    assert se.Multilabel(ignore=0.1).update(true[None], [[1, 1]]).hamming_loss() == 0


@pytest.mark.parametrize("step", [-(2**63), -(2**62), 2**62, 2**63 - 1])
def test_a_step_that_could_not_be_saved_is_refused(step):
    with pytest.raises(se.InputError, match="is not a step"):
        se.Windowed(se.Multiclass(), every=10).update([1], [1], time=np.array([step]))


@pytest.mark.parametrize("pairs", [False, True])
def test_a_copy_of_groups_goes_on_like_the_original(pairs):
    def update(acc, *keys):
        by = (list(keys), list(range(len(keys)))) if pairs else list(keys)
        return acc.update(range(len(keys)), [0] * len(keys), by=by)

    acc = update(update(se.Grouped(se.Multiclass(), 9), "z", None, 3), "a", "z")
    twin = acc.copy()
    with pytest.raises(se.InputError, match="max_groups"):
        update(twin, *"bcdefghijk")
    assert twin + acc == acc + twin == acc + acc
    assert update(twin, "z", "m") == update(acc, "z", "m")


@pytest.mark.usefixtures("tiny_chunks")
def test_a_reset_during_a_large_update_forgets_the_earlier_labels(monkeypatch):
    monkeypatch.setattr("streameval.inputs.columns._FEW_ROWS", 7)  # So the list is read in parts.
    acc, resets = se.Multiclass().update([7], [7]), [True]

    class Resetting(list):
        def __getitem__(self, rows):
            if resets and resets.pop():
                acc.reset()
            return super().__getitem__(rows)

    assert acc.update(Resetting([np.int8(0)] * 20), [0] * 20).labels == [0]


def test_many_groups_of_few_labels():
    true, predicted = np.random.default_rng(0).integers(0, 2, (2, 900, 3))
    acc = se.Grouped(se.Multilabel()).update(true, predicted, by=np.arange(900) // 3)
    wrong = (true != predicted).reshape(300, 9).mean(axis=1)
    assert [each["hamming_loss"] for each in acc.compute().values()] == approx(wrong)
