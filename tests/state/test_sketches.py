"""A sketch that is made from sorted runs is the one that merging and coarsening would make."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from streameval.kernels import threads
from streameval.state.tallies.calibration import Calibration
from tests.kinds import close


def raw_scores(rng, shape, dtype):
    """Scores of both signs, with ties, both zeros and the extremes of the type."""
    limits = np.finfo(dtype)
    special = [0.0, -0.0, limits.max, limits.min, limits.smallest_subnormal, -limits.tiny, 1, -1]
    scores = np.where(rng.random(shape) < 0.3, rng.choice(special, shape), rng.normal(size=shape))
    return scores.astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_bins", [2, 16, None])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_one_batch_in_threads_gives_the_sketches_of_merged_rows(
    monkeypatch, dtype, max_bins, is_weighted
):
    rng = np.random.default_rng(0)
    rows = 400
    batch = {
        "y_true": rng.integers(-1, 2, (rows, 3)),
        "y_score": raw_scores(rng, (rows, 3), dtype),
        "by": rng.geometric(0.3, rows),
    }
    if is_weighted:
        batch["sample_weight"] = rng.integers(0, 4, rows).astype(float)
    template = se.Multilabel(3, scores="raw", curves=True, max_bins=max_bins, ignore=-1)
    pairs_of_rows = [
        se.Grouped(template).update(**{name: batch[name][row : row + 2] for name in batch})
        for row in range(0, rows, 2)
    ]
    merged = se.Grouped(template).merge(*pairs_of_rows)

    monkeypatch.setattr(threads, "CELLS_PER_THREAD", 16)
    monkeypatch.setattr(threads, "_chosen", 3)
    assert se.Grouped(template).update(**batch) == merged


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_fpr", [None, 0.01, 0.37])
def test_scores_of_both_signs_give_the_exact_area(dtype, max_fpr):
    rng = np.random.default_rng(1)
    true = rng.integers(0, 2, 500)
    scores = raw_scores(rng, 500, dtype)
    ranks = np.unique(scores, return_inverse=True)[1]
    area = se.Binary(scores="raw").update(true, y_score=scores).roc_auc(max_fpr=max_fpr)
    assert area == close(roc_auc_score(true, ranks, max_fpr=max_fpr))


def test_an_area_does_not_count_calibration_while_the_rows_fit_the_buffer(monkeypatch):
    rng = np.random.default_rng(2)
    rows = 400_000
    true, scores, by = rng.integers(0, 2, rows), rng.random(rows), rng.integers(0, 5, rows)
    monkeypatch.setattr(Calibration, "count", lambda *_: pytest.fail("calibration was counted"))
    acc = se.Grouped(se.Binary(max_bins=None))
    for part in (slice(0, 300_000), slice(300_000, 300_500), slice(300_500, rows)):
        acc.update(true[part], y_score=scores[part], by=by[part])
    assert acc.roc_auc()[3] == close(roc_auc_score(true[by == 3], scores[by == 3]))


def test_reads_between_updates_count_each_row_once_as_the_buffer_grows():
    rng = np.random.default_rng(3)
    true, scores = rng.integers(0, 2, 40_000), rng.random(40_000)
    acc = se.Binary()
    for stop in range(1000, 40_001, 1000):
        acc.update(true[stop - 1000 : stop], y_score=scores[stop - 1000 : stop])
        if stop % 3000 == 0:
            assert acc.accuracy() == close(np.mean((scores[:stop] >= 0.5) == true[:stop]))
        if stop % 7000 == 0:
            assert acc.roc_auc() == close(roc_auc_score(true[:stop], scores[:stop]))
    assert acc == se.Binary().update(true, y_score=scores)


@pytest.mark.parametrize("hit", [0, 1])
def test_the_loss_of_one_forecast_is_right_to_twelve_digits(hit):
    for logit in np.linspace(-12, 12, 49):
        probability = 1 / (1 + np.exp(-logit))
        from_logit = se.Binary(scores="logit").update([hit], y_score=[logit])
        from_probability = se.Binary().update([hit], y_score=[probability])
        given = probability if hit else 1 - probability
        loss = np.logaddexp(0, -logit if hit else logit)
        assert from_logit.log_loss() == pytest.approx(loss, rel=1e-12, abs=0)
        assert from_probability.log_loss() == pytest.approx(-np.log(given), rel=1e-12, abs=0)
