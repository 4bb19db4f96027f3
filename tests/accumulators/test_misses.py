"""A prediction that is no label shows wherever mistakes do."""

import numpy as np
import pytest

import streameval as se

MISSING = [
    (se.Multiclass(3, ignore=0), [1, 1, 2], [1, 0, 2], (1, 0, 1)),
    (se.Multiclass(3, ignore=0, unknown="miss"), [1, 1, 2], [1, 0, 2], (1, None, 1)),
    (se.Multiclass([1, 2], unknown="miss"), [1, 1, 2], [1, 0, 2], (1, None, 1)),
    (se.Multiclass(ignore="-"), list("aab"), list("a-b"), ("a", "-", 1)),
    (se.Binary("a", negative="b", unknown="miss"), list("aab"), ["a", None, "b"], ("a", None, 1)),
]


@pytest.mark.parametrize(("template", "true", "predicted", "mistake"), MISSING)
def test_shares_and_mistakes_include_misses(template, true, predicted, mistake):
    acc = template.copy().update(true, predicted)
    assert acc.confusion_matrix().tolist() == [[1, 0], [0, 1]]
    assert acc.confusion_matrix(normalize="true").tolist() == [[0.5, 0], [0, 1]]
    assert acc.recall(None).tolist() == [0.5, 1]
    assert acc.confusion_matrix(normalize="pred").tolist() == [[1, 0], [0, 1]]
    assert acc.confusion_matrix(normalize="all").trace() == acc.accuracy()
    assert acc.most_confused() == [mistake]
    ticks = acc.plot.confusion_matrix().get_xticklabels()
    assert ticks[-1].get_text() == "(no label)"


def test_chosen_labels_keep_their_own_weighted_misses():
    acc = se.Multiclass(ignore=0).update([1, 1, 2, 2], [1, 0, 2, 0], sample_weight=[1, 1, 1, 3])
    shares = acc.confusion_matrix([2, 9, 1], normalize="true")
    assert shares.diagonal().tolist() == [0.25, 0, 0.5]
    assert acc.most_confused(1) == [(2, 0, 3)]


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
@pytest.mark.parametrize("labels", [None, [2, 0]])
def test_the_matrices_of_all_groups_are_those_of_each(labels, normalize):
    rng = np.random.default_rng(0)
    true, predicted, by = rng.integers(0, [3, 4, 9], (60, 3)).T
    sets = rng.integers(0, 2, (2, 60, 3))
    for acc in (
        se.Grouped(se.Multiclass(3, unknown="miss")).update(true, predicted, by=by),
        se.Grouped(se.Multilabel(3)).update(*sets, by=by, sample_weight=true),
    ):
        assert acc.empty_like().confusion_matrix(labels, normalize) == {}
        matrices = acc.confusion_matrix(labels, normalize)
        for key, group in acc.items():
            assert matrices[key] == pytest.approx(group.confusion_matrix(labels, normalize))
