"""Counts near the limit of 64 bits, and NumPy told to raise at every floating-point event."""

import numpy as np
import pytest

import streameval as se
from streameval.accumulators.base import snapshot_of
from streameval.state.tables.table import Table
from tests.kinds import close, every_kind, every_weighable_kind, flat, without_row_counts


def doubled_until_refused(acc):
    for _ in range(64):
        try:
            acc = acc + acc
        except se.MergeError as error:
            return acc, str(error)
    pytest.fail("2**64 copies were added up")


@pytest.mark.parametrize(
    ("acc", "name", "value", "most_rows"),
    [
        (se.Binary(curves=False).update([1], y_score=[0.0]), "log_loss", 36.04, 2**36),
        (se.Binary().update([1], [1]), "f1", 1, 2**61),
    ],
)
def test_a_merge_that_would_overflow_is_refused(acc, name, value, most_rows):
    largest, message = doubled_until_refused(acc)
    assert "too large" in message
    assert largest.rows == most_rows
    with pytest.raises(se.MergeError):
        largest.merge(largest)
    assert se.from_bytes(largest.to_bytes()).compute(name)[name] == pytest.approx(value, abs=0.01)
    assert largest.rows == most_rows


@every_kind
def test_the_largest_state_gives_the_same_values(kind):
    acc = kind.filled()
    largest, _ = doubled_until_refused(acc)
    assert largest.rows > 2**35
    if acc.spec.is_partly_labelled:  # Only many rows show that the windows' sampling rates differ.
        for _ in range(12):
            acc = acc + acc
    found = without_row_counts(flat(se.from_bytes(largest.to_bytes()).compute()))
    assert found == close(without_row_counts(flat(acc.compute())))


def test_many_labels_of_few_positives_do_not_overflow_their_true_negatives():
    acc = se.Multilabel(1000).update([{0}], [{1}])
    names = "specificity_micro", "hamming_loss", "npv_micro"
    assert doubled_until_refused(acc)[0].compute(*names) == close(acc.compute(*names))


def test_a_threshold_beside_a_score_of_zero():
    with np.errstate(all="raise"):
        assert se.Binary(scores="raw").update([0, 1], y_score=[0.0, 1.0]).best_threshold("f1") == 1


EXTREMES = {
    "probability": [0, 5e-324, 1e-200, 1e-40, 0.5, 1],
    "logit": [-1e308, -800, -400, 0, 5e-324, 800, 1e308],
    "raw": [-np.inf, -1.7976931348623157e308, 0, 5e-324, 1.7976931348623157e308, np.inf],
}


def answers(acc):
    found = [acc.compute(), str(acc.report(intervals=True))]
    label = {} if isinstance(acc, se.Binary) else {"label": 1}
    found += [acc.roc_curve(**label), acc.precision_recall_curve(**label)]
    if not isinstance(acc, se.Multiclass):
        found += [acc.best_threshold("mcc"), acc.at_threshold(5e-324).confusion_matrix()]
    return found


@pytest.mark.parametrize("scale", EXTREMES)
@pytest.mark.parametrize("kind", [se.Binary, se.Multiclass, se.Multilabel])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_extreme_scores_under_numpys_strictest_setting(scale, kind, is_weighted):
    rng = np.random.default_rng(0)
    scores = rng.choice(EXTREMES[scale], 40 if kind is se.Binary else (40, 3))
    true = rng.integers(0, 3, 40) if kind is se.Multiclass else rng.integers(0, 2, scores.shape)
    weights = rng.random(40) if is_weighted else None

    def counted():
        acc = kind(scores=scale, curves=True, calibration=scale != "raw")
        return answers(acc.update(true, y_score=scores, sample_weight=weights))

    expected = counted()
    with np.errstate(all="raise"):
        np.testing.assert_equal(counted(), expected)


@every_weighable_kind
def test_every_kind_with_tiny_weights_under_that_setting(kind):
    batch = kind.sample(40) | {"sample_weight": np.resize([1e-200, 3e-200], 40)}
    expected = flat(kind.make().update(**batch).compute())
    with np.errstate(all="raise"):
        acc = se.from_bytes(kind.make().update(**batch).to_bytes())
        assert flat(acc.compute()) == close(expected)


def test_a_tiny_threshold_for_narrow_scores_under_that_setting():
    with np.errstate(all="raise"):
        acc = se.Binary(threshold=1e-300).update([0, 1], y_score=np.float32([0, 1e-30]))
    assert acc.accuracy() == 1


def test_millions_of_calibration_entries_are_far_from_the_limit():
    counts = snapshot_of(se.Binary().update([1], y_score=[0.3])).counts
    tally = counts.tallies["calibration"]
    entry = counts["calibration"]
    many = Table(entry.keys, np.broadcast_to(entry.values, (1 << 23, 8)))
    assert many.values.sum(dtype=float) > tally.limit(many) > 1000 * tally.magnitude(many)
