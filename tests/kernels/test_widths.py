"""Vector code has a body and a tail, so every kernel meets every width, against plain NumPy."""

import os

import numpy as np
import pytest

import streameval as se
from tests.kinds import close

# Some of them, as in STREAMEVAL_TEST_WIDTHS=3,40, make a quicker check.
WIDTHS = [int(n) for n in os.environ.get("STREAMEVAL_TEST_WIDTHS", "").split(",") if n]
WIDTHS = WIDTHS or range(1, 131)
CLASS_WIDTHS = [width for width in WIDTHS if width > 1]
ROWS = 42

floats = pytest.mark.parametrize("dtype", ["float32", "float64"])
layouts = pytest.mark.parametrize("layout", ["rows", "class_axis"])
extras = pytest.mark.parametrize("extra", ["", "ignore", "weights", "ignore weights groups"])


def update(acc, layout, **arguments):
    """With "class_axis", the rows become the pixels of two images."""
    if layout == "rows":
        return acc.update(**arguments)
    images = {n: a.reshape(2, len(a) // 2, *a.shape[1:]) for n, a in arguments.items()}
    images = {n: np.moveaxis(a, -1, 1).copy() if a.ndim == 3 else a for n, a in images.items()}
    return acc.update(**images, flatten=True, class_axis=1)


def slices(template, layout, extra, rng, **arguments):
    """Each resulting accumulator, with the weight that it gives to each row."""
    rows = len(arguments["y_true"])
    weights, groups = np.ones(rows), np.arange(rows) % 3
    if "weights" in extra:
        weights = arguments["sample_weight"] = rng.choice([0, 0.25, 1, 3], rows)
    if "groups" not in extra:
        return [(update(template, layout, **arguments), weights)]
    grouped = update(se.Grouped(template), layout, by=groups, **arguments)
    return [(grouped[key], weights * (groups == key)) for key in range(3)]


def hard_scores(rng, width, dtype):
    """Rows with the largest in each column, a tie from each column on, and extreme values."""
    alone = rng.random((width, width)) + 2 * np.eye(width)
    tied = np.triu(np.ones((width, width))) - 3
    coarse = rng.choice([-np.inf, -1, -0.0, 0, 0.5, np.inf], (20, width))
    ends = np.repeat([-np.inf, 0, np.inf, -np.inf], 2)[:, None] + np.zeros(width)
    ends[2::2, 0] = ends[3::2, -1] = np.inf, -np.inf, np.finfo(dtype).min
    return np.vstack([alone, tied, coarse, ends]).astype(dtype)


def areas(hits, scores, weights):
    """From the definitions, over all pairs of rows."""
    positives, negatives = weights * hits, weights * ~hits
    above, level = scores[:, None] > scores, scores[:, None] == scores
    reached = ~above
    precision = (reached @ positives) / np.maximum(reached @ weights, 1e-300)
    pairs = positives.sum() * negatives.sum()
    return positives @ (
        above + level / 2
    ) @ negatives / pairs, positives @ precision / positives.sum()


def check_areas(acc, hits, scores, weights, width):
    """Each label that has both kinds of row. `weights` has a value for each cell."""
    labels = [i for i in range(width) if all(weights[:, i] @ h for h in (hits[:, i], ~hits[:, i]))]
    expected = [areas(hits[:, i], scores[:, i], weights[:, i]) for i in labels]
    ours = np.stack([acc.roc_auc(None), acc.average_precision(None)], axis=1)[labels]
    assert ours.ravel() == close(np.ravel(expected)), width


def gap(hits, shares, weights):
    bins = np.maximum(np.ceil(15 * shares).astype(int) - 1, 0)
    return np.abs(np.bincount(bins, weights * (hits - shares))).sum()


@floats
@layouts
def test_the_first_largest_column_is_predicted(dtype, layout):
    for width in CLASS_WIDTHS:
        scores = hard_scores(np.random.default_rng(width), width, dtype)
        acc = se.Multiclass(width)
        for _ in range(2):  # A later batch may take another path than the first.
            update(acc, layout, y_true=scores.argmax(axis=1), y_score=scores)
        expected = np.diag(2 * np.bincount(scores.argmax(axis=1)))
        assert np.array_equal(acc.confusion_matrix(), expected), width


@floats
@layouts
@pytest.mark.parametrize("kind", [se.Multiclass, se.Multilabel])
def test_nan_is_found_in_any_cell(kind, dtype, layout):
    for width in CLASS_WIDTHS if kind is se.Multiclass else WIDTHS:
        true = np.zeros(4 if kind is se.Multiclass else (4, width), int)
        acc = update(kind(width, scores="raw"), layout, y_true=true, y_score=np.ones((4, width)))
        for row, column in ((0, 0), (0, -1), (2, width // 2), (3, 0), (3, -1)):
            scores = np.full((4, width), np.inf if row else 0.5, dtype)
            scores[row, column] = np.nan
            place = row if layout == "rows" else rf"\({row // 2}, {row % 2}\)"
            with pytest.raises(se.InputError, match=f"y_score, row {place}: .*NaN"):
                update(acc, layout, y_true=true, y_score=scores)
        assert acc.rows == 4, width


@floats
@layouts
def test_top_k_ranks(dtype, layout):
    for width in CLASS_WIDTHS:
        rng = np.random.default_rng(width)
        scores, ks = hard_scores(rng, width, dtype), sorted({1, 2, 5, width - 1})
        # Most true classes are near the top, where a rank that is off by one shows.
        ranks = np.minimum(rng.choice([0, 1, 2, 4, 5, width - 2, width], len(scores)), width - 1)
        true = np.argsort(-scores, kind="stable")[np.arange(len(scores)), ranks]
        acc = update(se.Multiclass(width, top_k=ks), layout, y_true=true, y_score=scores)
        assert [acc.top_k_accuracy(k) for k in ks] == close([(ranks < k).mean() for k in ks]), width


@floats
@pytest.mark.parametrize(
    ("scale", "layout", "extra"),
    [
        ("logit", "rows", ""),
        ("logit", "class_axis", "weights groups"),
        ("probability", "rows", "weights"),
    ],
)
def test_class_calibration_and_curves(dtype, scale, layout, extra):
    for width in CLASS_WIDTHS:
        rng = np.random.default_rng(width)
        true = np.append([0, width - 1] * 3, rng.integers(0, width, ROWS - 6))
        hits = true[:, None] == np.arange(width)
        logits = (2 * rng.standard_normal(hits.shape) + 3 * hits + 90).astype(dtype)
        shares = np.exp(logits.astype(float) - logits.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        scores = logits if scale == "logit" else shares.astype(dtype)
        shares = shares if scale == "logit" else scores.astype(float)
        template = se.Multiclass(width, scores=scale, curves=True, calibration=True)
        for acc, weights in slices(template, layout, extra, rng, y_true=true, y_score=scores):
            expected = {
                "log_loss": np.average(-np.log(shares[hits]), weights=weights),
                "brier": np.average(((shares - hits) ** 2).sum(1), weights=weights),
                "ece": gap(shares.argmax(1) == true, shares.max(1), weights) / weights.sum(),
            }
            expected["brier"] /= 2 if width == 2 else 1
            assert acc.compute(*expected) == close(expected), width
            check_areas(acc, hits, shares, weights[:, None] * np.ones(width), width)


@floats
def test_losses_of_extreme_logits(dtype):
    most = np.finfo(dtype).max
    ceiling = -np.log(np.finfo(float).eps)
    for width in CLASS_WIDTHS:
        others = width - 1
        odds = others * np.exp(-20)
        # The last column's logit, that of the others, the true column, and the loss.
        cases = [
            (20, 0, others, np.log1p(odds)),
            (20, 0, 0, 20 + np.log1p(odds)),
            (most, most, 0, np.log(width)),
            (-most, -most, others, np.log(width)),
            (most, -most, 0, ceiling),
            (-np.inf, 7, 0, np.log(others)),
            (-np.inf, 7, others, ceiling),
        ]
        for last, other, true, loss in cases:
            logits = np.array([[other] * others + [last]], dtype)
            acc = se.Multiclass(width, scores="logit", calibration=True)
            acc.update([true], y_score=logits)
            assert acc.log_loss() == pytest.approx(loss, rel=1e-9, abs=1e-15), (width, last, other)


def test_a_row_of_logits_counts_the_same_in_any_batch_and_type():
    for width in CLASS_WIDTHS:
        rng = np.random.default_rng(width)
        logits = 5 * rng.standard_normal((ROWS, width), np.float32)
        true = rng.integers(0, width, ROWS)
        whole, parts = (se.Multiclass(width, scores="logit", calibration=True) for _ in range(2))
        whole.update(true, y_score=logits)
        parts.update(true[5:], y_score=logits[5:].astype(float))
        parts.update(true[:5], y_score=logits[:5])
        assert whole.to_bytes() == parts.to_bytes(), width


def truth(rng, width, extra):
    """Indicators, some ignored, with a row of no labels and a row of all."""
    true = (rng.random((ROWS, width)) < 0.4).astype(np.int64)
    true[0], true[1] = 0, 1
    return np.where(rng.random(true.shape) < 0.2 * ("ignore" in extra), -1, true)


def check_cells(acc, true, predicted, weights, width):
    present = true >= 0
    weights, predicted = weights * present.any(axis=1), predicted & present
    cells = [(true == t) & (predicted == p) for t in (0, 1) for p in (False, True)]
    matrices = np.stack([weights @ each for each in cells], axis=1).reshape(-1, 2, 2)
    assert np.array_equal(acc.confusion_matrix(), matrices), width
    _, fp, fn, tp = (each.sum(axis=1) for each in cells)
    per_row = {
        "subset_accuracy": fp + fn == 0,
        "precision_samples": tp / np.maximum(tp + fp, 1),
        "recall_samples": tp / np.maximum(tp + fn, 1),
    }
    expected = {name: np.average(each, weights=weights) for name, each in per_row.items()}
    assert acc.compute(*expected) == close(expected), width


@extras
@pytest.mark.parametrize(
    ("dtype", "layout"), [("int8", "rows"), ("int64", "rows"), ("float32", "class_axis")]
)
def test_indicators(dtype, layout, extra):
    for width in WIDTHS:
        rng = np.random.default_rng(width)
        true = truth(rng, width, extra)
        predicted = (true == 1) ^ (rng.random(true.shape) < 0.3 * rng.integers(0, 2, (ROWS, 1)))
        template = se.Multilabel(ignore=-1 if "ignore" in extra else None)
        given = {"y_true": true.astype(dtype), "y_pred": predicted.astype(dtype)}
        for acc, weights in slices(template, layout, extra, rng, **given):
            check_cells(acc, true, predicted, weights, width)


@pytest.mark.parametrize(("dtype", "bad"), [("int8", 2), ("int64", 256), ("float32", 0.5)])
def test_a_cell_that_is_no_indicator_is_found(dtype, bad):
    for width in WIDTHS:
        acc, good = se.Multilabel(width), np.ones((3, width), dtype)
        for name, row, column in (("y_true", 0, 0), ("y_true", 2, -1), ("y_pred", 1, -1)):
            given = {"y_true": good.copy(), "y_pred": good.copy()}
            given[name][row, column] = bad
            with pytest.raises(se.InputError, match=f"{name}, row {row}: {bad} is not 0 or 1"):
                acc.update(**given)
        assert acc.rows == 0


@floats
@extras
@pytest.mark.parametrize("per_label", [False, True])
def test_thresholds(dtype, extra, per_label):
    for width in WIDTHS:
        rng = np.random.default_rng(width)
        true = truth(rng, width, extra)
        # In float32, 0.3 is a little more than the threshold, and 0.7 a little less.
        scores = rng.choice([0, 0.3, 0.5, 0.7, 1], true.shape).astype(dtype)
        threshold = rng.choice([0.3, 0.5, 0.7], width).tolist() if per_label else 0.7
        ignore = -1 if "ignore" in extra else None
        template = se.Multilabel(width, threshold=threshold, ignore=ignore)
        layout = "class_axis" if per_label and "groups" in extra else "rows"
        for acc, weights in slices(template, layout, extra, rng, y_true=true, y_score=scores):
            check_cells(acc, true, scores.astype(float) >= threshold, weights, width)


@floats
@pytest.mark.parametrize("extra", ["", "ignore weights groups"])
def test_precision_and_recall_at_k(dtype, extra):
    for width in WIDTHS:
        rng = np.random.default_rng(width)
        true, ks = truth(rng, width, extra), sorted({1, 3, width})
        scores = rng.permutation(np.tile(hard_scores(rng, width, dtype), (2, 1)))[:ROWS]
        scores[scores == np.finfo(dtype).min] = -1e30  # The next test has that score.
        order = np.lexsort((-scores, true < 0))
        found = np.take_along_axis(true == 1, order, axis=1).cumsum(axis=1)
        template = se.Multilabel(width, ignore=-1, scores="raw", top_k=ks)
        for acc, weights in slices(template, "rows", extra, rng, y_true=true, y_score=scores):
            weights = weights * (true >= 0).any(axis=1)
            for k in ks:
                hits = found[:, min(k, width) - 1]
                shares = hits / k, hits / np.maximum(found[:, -1], 1)
                expected = np.average(shares, axis=1, weights=weights).tolist()
                assert [acc.precision_at_k(k), acc.recall_at_k(k)] == close(expected), (width, k)


def test_the_lowest_finite_score_outranks_minus_infinity():
    acc = se.Multilabel(3, ignore=-1, scores="raw", top_k=1)
    acc.update([[0, -1, 1]], y_score=[[-np.inf, 0, np.finfo(float).min]])
    assert acc.precision_at_k(1) == 1


@floats
@pytest.mark.parametrize(("scale", "extra"), [("probability", ""), ("logit", "ignore weights")])
def test_label_calibration_and_curves(dtype, scale, extra):
    for width in WIDTHS:
        rng = np.random.default_rng(width)
        true = truth(rng, width, extra)
        hits, logits = true == 1, (rng.standard_normal(true.shape) + true).round(1) + 0.05
        scores = (logits if scale == "logit" else 1 / (1 + np.exp(-logits))).astype(dtype)
        shares = scores.astype(float)
        shares = 1 / (1 + np.exp(-shares)) if scale == "logit" else shares
        template = se.Multilabel(width, ignore=-1, scores=scale, curves=True, calibration=True)
        ((acc, weights),) = slices(template, "rows", extra, rng, y_true=true, y_score=scores)
        weights = weights[:, None] * (true >= 0)
        expected = {
            "log_loss": np.average(-np.log(np.where(hits, shares, 1 - shares)), weights=weights),
            "brier": np.average((shares - hits) ** 2, weights=weights),
            "ece": sum(map(gap, hits.T, shares.T, weights.T)) / weights.sum(),
        }
        assert acc.compute(*expected) == close(expected), width
        check_areas(acc, hits, scores, weights, width)
