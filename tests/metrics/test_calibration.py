"""The calibration ratio, bins of equal mass, norms, calibration by class, and skill scores."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.calibration import calibration_curve
from sklearn.metrics import d2_brier_score, d2_log_loss_score

import streameval as se

NORMS = {"l1": "ece", "l2": "ece_l2", "max": "mce"}
TERMS = "brier_reliability", "brier_resolution", "brier_uncertainty", "brier_within_bin"
ignore_wide_bounds = pytest.mark.filterwarnings("ignore::streameval.ApproximationWarning")


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-14)


def binary(rows, seed=0, centre=-1.0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(centre, 1.5, rows)
    return rng.random(rows) < expit(0.8 * logits), expit(logits)


def classes(rows):
    rng = np.random.default_rng(1)
    logits = rng.normal(0, 1.5, (rows, 3))
    return (logits + rng.gumbel(size=logits.shape)).argmax(1), logits


def error(true, scores, norm, strategy, bins=15, weights=None):
    weights = np.ones(len(true)) if weights is None else weights
    edges = np.arange(bins + 1) / bins
    if strategy == "quantile" and (weights == 1).all():
        edges = np.percentile(scores, np.linspace(0, 1, bins + 1) * 100)
    elif strategy == "quantile":
        edges = np.quantile(scores, edges, weights=weights, method="inverted_cdf")
    places = np.searchsorted(edges[1:-1], scores)
    rows = np.bincount(places, weights)
    gaps = abs(np.bincount(places, weights * (true - scores)))[rows > 0] / rows[rows > 0]
    shares = rows[rows > 0] / rows.sum()
    return {"l1": shares @ gaps, "l2": np.sqrt(shares @ gaps**2), "max": gaps.max()}[norm]


@pytest.mark.parametrize("scale", [1, 1e-4, 1e-9])
def test_ratio_is_precise_for_tiny_scores(scale):
    true, scores = binary(2000)
    scores = scores * scale
    acc = se.Binary().update(true[:700], y_score=scores[:700])
    acc += se.Binary().update(true[700:], y_score=scores[700:])
    expected = scores.sum() / true.sum()
    assert acc.compute()["calibration_ratio"] == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(("rows", "centre"), [(60, -1), (1500, -7), (1000, 2)])
def test_ratio_interval_covers(rows, centre):
    true, scores = binary(2_000_000 if centre == -7 else 400_000, 999, centre)
    truth = scores.sum() / true.sum()
    groups = np.arange(200 * rows) // rows
    acc = se.Grouped(se.Binary(curves=False))
    acc.update(true[: len(groups)], y_score=scores[: len(groups)], by=groups)
    _, low, high = np.array(list(acc.interval("calibration_ratio").values())).T
    assert 0.92 <= np.mean((low <= truth) & (truth <= high)) < 1


def test_ratio_has_no_direction():
    true, scores = binary(300)
    acc = se.Comparison(se.Binary())
    acc.update(true, score_a=scores, score_b=scores / 2)
    with pytest.raises(se.InputError, match="best at 1"):
        acc.compute("gain.calibration_ratio")
    with pytest.raises(se.InputError, match="best at 1"):
        acc.require("calibration_ratio>=0")
    assert acc.compute("diff.calibration_ratio")["diff.calibration_ratio"] < 0


@pytest.mark.parametrize("digits", [1, 2, 12])
def test_quantile_curve_is_scikit_learns(digits):
    for rows in (1, 2, 7, 31, 101, 211, 400):
        true, scores = binary(rows, rows)
        scores = scores.round(digits)
        acc = se.Binary().update(true, y_score=scores)
        for bins in (1, 3, 7, 10, 15, 30):
            expected = calibration_curve(true, scores, n_bins=bins, strategy="quantile")
            found = acc.calibration_curve(bins, strategy="quantile")
            assert np.array(found) == close(np.array(expected))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_norms_by_group_from_logits(strategy, is_weighted):
    rng = np.random.default_rng(2)
    logits = np.append(rng.normal(0, 2, 500).round(1), rng.uniform(40, 50, 100))
    true = rng.random(600) < expit(logits / 30)
    groups = rng.integers(0, 3, 600)
    weights = rng.random(600) * 1e3**groups if is_weighted else np.ones(600)
    acc = se.Grouped(se.Binary(scores="logit"))
    for part in (slice(250), slice(250, None)):
        acc.update(true[part], y_score=logits[part], by=groups[part], sample_weight=weights[part])
    for norm in NORMS:
        for key, found in acc.ece(10, norm=norm, strategy=strategy).items():
            own = groups == key
            assert found == close(
                error(true[own], expit(logits[own]), norm, strategy, 10, weights[own])
            )


@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_lower_scores_as_positive(scale):
    true, scores = binary(300)
    given = 1 - scores if scale == "probability" else np.log(1 / scores - 1)
    acc = se.Binary(scores=scale, lower_is_positive=True).update(true, y_score=given)
    assert acc.ece(strategy="quantile") == close(error(true, scores, "l1", "quantile"))
    assert acc.compute()["calibration_ratio"] == close(scores.sum() / true.sum())


def test_errors_by_class_and_label():
    true, logits = classes(300)
    shares = softmax(logits, axis=1)
    hits = true[:, None] == np.arange(3)
    acc = se.Multiclass(scores="logit", curves=True).update(true, y_score=logits)
    grouped = se.Grouped(acc).update(true, y_score=logits, by=np.arange(300) % 2)
    cells = se.Multilabel(curves=True, calibration=True).update(hits, y_score=shares)
    for norm, stem in NORMS.items():
        for strategy, name in (("uniform", stem), ("quantile", f"{stem}_quantile")):
            each = [error(hits[:, k], shares[:, k], norm, strategy) for k in range(3)]
            for model in (acc, cells):
                assert list(model.compute(f"{name}[*]").values()) == close(each)
                assert model.ece(label=1, norm=norm, strategy=strategy) == close(each[1])
            by_group = grouped.compute(f"{name}[1]")
            assert by_group[0][f"{name}[1]"] == close(
                error(hits[::2, 1], shares[::2, 1], norm, strategy)
            )
            assert acc.compute(f"{name}_macro")[f"{name}_macro"] == close(np.mean(each))
            assert acc.ece(average="macro", norm=norm, strategy=strategy) == close(np.mean(each))
    for model in (acc, cells):
        ratios = model.compute("calibration_ratio[*]")
        assert list(ratios.values()) == close(shares.sum(0) / hits.sum(0))
    expected = calibration_curve(hits[:, 2], shares[:, 2], n_bins=10)
    assert np.array(acc.calibration_curve(10, label=2)) == close(np.array(expected))


@ignore_wide_bounds
@pytest.mark.parametrize("max_bins", [16, 64, 1024])
def test_bounds_hold_the_exact_value(max_bins):
    true, logits = classes(3000)
    shares = softmax(logits, axis=1)
    acc = se.Multiclass(scores="probability", curves=True, max_bins=max_bins)
    acc.update(true, y_score=shares)
    assert not acc.exact
    for k in range(3):
        exact = {"calibration_ratio": shares[:, k].sum() / (true == k).sum()}
        for norm, name in NORMS.items():
            exact[name] = error(true == k, shares[:, k], norm, "uniform")
            exact[f"{name}_quantile"] = error(true == k, shares[:, k], norm, "quantile")
        for name, value in exact.items():
            low, high = acc.bounds(f"{name}[{k}]")
            (estimate,) = acc.compute(f"{name}[{k}]").values()
            assert low - 1e-12 <= min(value, estimate) <= max(value, estimate) <= high + 1e-12
            if max_bins == 1024 and name in ("ece", "ece_quantile", "calibration_ratio"):
                assert high - low < 0.03


def test_brier_decomposition_and_skill():
    true, scores = binary(500)
    weights = np.random.default_rng(3).random(500)
    acc = se.Binary().update(true, y_score=scores, sample_weight=weights)
    reliability, resolution, uncertainty, within = acc.compute(*TERMS).values()
    assert reliability - resolution + uncertainty + within == close(acc.brier())
    places = np.ceil(scores * 15).astype(int) - 1
    rows = np.bincount(places, weights)
    rates = (np.bincount(places, weights * true) / rows)[places]
    spread = scores - (np.bincount(places, weights * scores) / rows)[places]
    rate = np.average(true, weights=weights)
    assert uncertainty == close(rate * (1 - rate))
    assert resolution == close(np.average((rates - rate) ** 2, weights=weights))
    assert within == close(np.average(spread**2 - 2 * spread * (true - rates), weights=weights))

    labels, logits = classes(500)
    shares = softmax(logits, axis=1)
    multiclass = se.Multiclass(scores="probability", calibration=True)
    multiclass.update(labels, y_score=shares, sample_weight=weights)
    for model, data in ((acc, (true, scores)), (multiclass, (labels, shares))):
        expected = [f(*data, sample_weight=weights) for f in (d2_log_loss_score, d2_brier_score)]
        assert list(model.compute("d2_log_loss", "d2_brier").values()) == close(expected)


@ignore_wide_bounds
def test_names_work_with_no_rows_and_with_the_jackknife():
    names = [*NORMS.values(), "ece_quantile", "mce_quantile", "calibration_ratio", "d2_brier"]
    names += [*TERMS, "d2_log_loss"]
    assert np.isnan(list(se.Binary().compute(*names).values())).all()
    true, scores = binary(2000)
    acc = se.Jackknife(se.Binary()).update(true, y_score=scores)
    for name in names:
        estimate, low, high = acc.interval(name)
        assert low < estimate < high


def test_refusals_name_the_remedy():
    true, logits = classes(20)
    raw = se.Multiclass(scores="raw", curves=True).update(true, y_score=logits)
    for ask, words in [
        (lambda: raw.compute("ece[0]"), 'scores="probability"'),
        (lambda: raw.compute("calibration_ratio"), "needs a class"),
        (lambda: raw.ece(strategy="quantile"), "a label or average"),
        (lambda: se.Binary(curves=False).ece(strategy="quantile"), "curves=True"),
        (lambda: se.Binary().ece(norm="l3"), "norm"),
    ]:
        with pytest.raises(se.InputError, match=words):
            ask()


def test_plots_by_group():
    from matplotlib.figure import Figure

    true, scores = binary(900)
    groups = np.arange(900) % 3
    scores = scores / scores.sum() * true.sum() * np.array([1, 0.5, 1.1])[groups] / 1.5
    acc = se.Grouped(se.Windowed(se.Binary(), every=10))
    acc.update(true, y_score=scores, by=groups, time=1)
    assert "calibration_by_group" in [draw.__name__ for draw in acc.plot.supported()]
    ax = acc.plot.calibration_by_group(ax=Figure().subplots())
    came_true, forecast = acc.calibration_curve(10, strategy="quantile")[1]
    assert close(np.array([forecast, came_true])) == ax.lines[2].get_xydata().T
    ax = acc.plot.heat_map("calibration_ratio", ax=Figure().subplots())
    assert ax.get_yticklabels()[0].get_text() == "1"
    assert np.mean(ax.images[0].get_clim()) == close(1)
