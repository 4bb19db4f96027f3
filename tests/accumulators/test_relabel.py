"""relabel gives the counts of mapping the rows' labels and counting them again."""

import numpy as np
import pytest

import streameval as se

FINE = ["tabby", "pug", "manx", "owl", "pad"]
COARSE = {"tabby": "cat", "manx": "cat", "pug": "dog"}
ROWS = 200

WRAPPERS = {
    "plain": (lambda task: task, {}),
    "grouped": (se.Grouped, {"by": np.arange(ROWS) % 3}),
    "windowed": (lambda task: se.Windowed(task, 10, 3), {"time": np.arange(ROWS)}),
    "jackknife": (se.Jackknife, {"cluster": np.arange(ROWS) % 17}),
}


def mapped(labels, mapping=COARSE):
    return [mapping.get(label, label) for label in labels]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("models", [1, 2])
@pytest.mark.parametrize("declared", [None, FINE, FINE[:3]])
@pytest.mark.parametrize("weights", [None, np.arange(ROWS) % 4 / 2])
def test_merging_equals_counting_again(wrapper, models, declared, weights):
    wrap, keys = WRAPPERS[wrapper]
    rng = np.random.default_rng(0)
    columns = [rng.choice([*FINE[:3], "pad"], ROWS).tolist()]
    columns += rng.choice(FINE, (models, ROWS)).tolist()

    def count(labels, columns):
        task = se.Multiclass(labels, ignore="pad", unknown="miss" if labels else "error")
        acc = wrap(se.Comparison(task) if models == 2 else task)
        return acc.update(*columns, sample_weight=weights, **keys)

    found = count(declared, columns).relabel(COARSE)
    expected = count(declared and list(dict.fromkeys(mapped(declared))), map(mapped, columns))
    assert found == expected
    assert found.to_bytes() == expected.to_bytes()  # This covers the squared weights too.


def test_merged_classes_lose_their_scores_and_renamed_ones_keep_them():
    true = [0, 1, 2, 2]
    scores = [[0.2, 0.7, 0.1], [0.1, 0.6, 0.3], [0.5, 0.2, 0.3], [np.nan] * 3]
    options = {"top_k": 2, "scores": "probability", "calibration": True, "nan": "miss"}
    acc = se.Multiclass(**options).update(true, y_score=scores)
    merged = se.from_bytes(acc.relabel({0: "a", 1: "a", 2: "b"}).to_bytes())
    assert merged.compute("accuracy", "nan_rows") == {"accuracy": 0.5, "nan_rows": 1}
    assert "log_loss" not in merged.report().metrics
    for name in ("top_2_accuracy", "log_loss"):
        with pytest.raises(se.InputError, match="relabel merged classes"):
            merged.compute(name)
    expected = se.Multiclass(["z", "y", "x"], **options).update(list("zyxx"), y_score=scores)
    assert acc.relabel({0: "z", 1: "y", 2: "x"}) == expected


def test_other_tasks_are_renamed():
    binary = se.Binary().update([0, 1, 1], y_score=[0.6, 0.9, 0.2])
    expected = se.Binary("a").update(["z", "a", "a"], y_score=[0.6, 0.9, 0.2])
    assert binary.relabel({0: "z", 1: "a"}) == expected
    sets = se.Multilabel().update([{"a", "b"}], [{"a"}])
    assert sets.relabel({"a": "z"}) == se.Multilabel().update([{"z", "b"}], [{"z"}])
    for tags in (None, ["O", "B-a", "B-b"]):
        spans = se.Spans(tags).update([["B-a", "B-b"]], [["B-a", "O"]])
        expected = se.Spans(tags and ["O", "B-z", "B-b"]).update([["B-z", "B-b"]], [["B-z", "O"]])
        assert spans.relabel({"a": "z"}) == expected
    assert se.Multiclass(FINE).relabel(COARSE).labels == ["cat", "dog", "owl", "pad"]


@pytest.mark.parametrize(
    ("make", "mapping", "message"),
    [
        (lambda: se.Multilabel(["a", "b"]), {"a": "b"}, "in the same row; map the labels"),
        (lambda: se.Spans().update([["B-a"]], [["B-b"]]), {"a": "b"}, "only in their type"),
        (lambda: se.Binary().update([0], [1]), {0: 1}, "two labels"),
        (lambda: se.Binary(negative=0), {0: 1}, "two labels"),
        (lambda: se.Multiclass(FINE), {"taby": "cat"}, "not one of the labels"),
        (lambda: se.Multiclass(FINE, ignore="pad"), {"owl": "pad"}, "ignored value"),
        (lambda: se.Multiclass(FINE, ignore="pad"), {"pad": "owl"}, "ignored value"),
        (lambda: se.Multiclass(3), {0: "cat"}, "mix text with numbers"),
        (lambda: se.Multiclass(3), [0, 0, 1], "takes a mapping"),
        (se.Mean, {0: 1}, "no labels"),
        (lambda: se.Sliced(se.Multiclass(3), over=["x"]), {0: 1}, "total"),
    ],
)
def test_refusals(make, mapping, message):
    with pytest.raises(se.InputError, match=message):
        make().relabel(mapping)
