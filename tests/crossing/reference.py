"""What an accumulator must say about some rows, from NumPy, scikit-learn and seqeval."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from itertools import permutations
from zoneinfo import ZoneInfo

import numpy as np
from scipy.special import expit, softmax
from seqeval.metrics.sequence_labeling import get_entities
from sklearn import metrics as sk

import streameval as se
from tests.crossing.calls import KEEP, MAX_BINS, TOP_K, key_columns
from tests.crossing.options import BINARY, MULTILABEL, RIVALS
from tests.crossing.ranking import graded_ndcg, of_each_row
from tests.crossing.rows import HOUR, ZONE, threshold_of

ERRORS = se.Metric("errors", lambda c: c.fn, average="micro")
EPSILON = np.finfo(float).eps


def same(ours, theirs, what):
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9, err_msg=str(what))


def share(part, whole):
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole != 0)


def counted(case, rows):
    """The rows that the mask and the ignored value leave."""
    keep = rows.mask.copy() if rows.mask.ndim == 1 else np.ones(len(rows), bool)
    if case.ignore == "label":
        keep &= rows.names[rows.true] != rows.ignore
    elif case.task == "indicators":
        keep &= ~rows.padded.all(axis=1)
    elif rows.padded.ndim == 1:
        keep &= ~rows.padded
    return rows[keep]


def check(acc, case, rows):
    check_slices(acc, case, counted(case, rows), case.wrap.split("_"))


def check_slices(acc, case, rows, wrappers):
    assert acc.rows == len(rows)
    if wrappers in ([], ["plain"]):
        return check_core(acc, case, rows) if len(rows) else None
    if wrappers[0] == "grouped":
        keys = np.stack(key_columns(case, rows), axis=1)
        found = np.unique(keys, axis=0)
        names = [tuple(key) if key[1:] else key[0] for key in found.tolist()]
        assert acc.keys() == names
        slices = [(acc[n], (keys == key).all(axis=1)) for n, key in zip(names, found, strict=True)]
    else:
        starts, buckets = rows.time // HOUR * HOUR, acc.buckets()
        if case.clock == "local_days":
            local = (datetime.fromtimestamp(each, ZoneInfo(ZONE)) for each in rows.time.tolist())
            starts = np.array([each.replace(hour=0, minute=0).timestamp() for each in local])
        kept = np.unique(starts)[-KEEP:].tolist()
        in_steps = case.clock == "steps"
        assert list(buckets) == [s if in_steps else datetime.fromtimestamp(s, UTC) for s in kept]
        slices = [(each, starts == s) for s, each in zip(kept, buckets.values(), strict=True)]
    for inner, chosen in [*slices, (acc.total(), slice(None))]:
        check_slices(inner, case, rows[chosen], wrappers[1:])


def check_core(acc, case, rows):
    if case.jackknife:
        check_jackknife(acc, case, rows)
    elif case.compared:
        own = {"rival": "pred", "rival_scores": "scores"}
        theirs = rows.columns | {own[n]: v for n, v in rows.columns.items() if n in own}
        check_core(acc.a, case._replace(compared=False), rows)
        check_core(acc.b, case._replace(compared=False), replace(rows, columns=theirs))
    elif case.task == "spans":
        check_spans(acc, rows)
    elif case.task in MULTILABEL:
        check_multilabel(acc, case, rows)
    elif case.task in RIVALS:
        check_rivals(acc, case, rows)
    elif case.task == "binary":
        check_binary(acc, case, rows)
    else:
        check_multiclass(acc, case, rows)


def check_jackknife(acc, case, rows):
    check_core(acc.total(), case._replace(jackknife=None), rows)
    for name, value in list(acc.total().compute().items())[::-7]:
        estimate, low, high = acc.interval(name)
        same(estimate, value, name)
        assert np.isnan(value) or low <= estimate <= high, name


def expect(acc, expected):
    if expected and not np.isnan(list(expected.values())).all():
        for name, value in acc.compute(*expected).items():
            same(value, expected[name], name)


def mean(values, rows):
    """NaN if all the weights are 0."""
    return values @ rows.weights / rows.weights.sum() if rows.weights.any() else np.nan


def shown(case, rows, occurs):
    """The places of the labels that the accumulator lists, in its order."""
    is_fixed = case.labels == "declared" or case.task == "indicators"
    if is_fixed or case.scale not in (None, "confidence"):
        places = np.arange(len(rows.names))
    else:
        places = occurs[np.argsort(rows.names[occurs])]
    return places[rows.names[places] != rows.ignore] if case.ignore == "label" else places


def check_pairs(acc, case, rows, predicted):
    classes = len(rows.names)
    answered = rows.weights * (predicted >= 0)
    pairs = np.bincount(rows.true * classes + predicted.clip(0), answered, classes**2)
    if case.unknown and case.ignore != "label":
        expect(acc, {"unanswered": mean(predicted < 0, rows)})
    matrix = pairs.reshape(classes, classes)
    if case.task in BINARY:
        # The other label has a stand-in until the stream shows it.
        places = np.array([label == rows.names[1] for label in acc.labels], int)
        if case.labels == "declared" or not rows.true.all():
            assert acc.labels == sorted(rows.names.tolist())
    else:
        places = shown(case, rows, np.union1d(rows.true, predicted))
        assert acc.labels == rows.names[places].tolist()
    same(acc.confusion_matrix(), matrix[np.ix_(places, places)], "confusion matrix")
    if rows.weights.any():
        errors = acc.compute(ERRORS)["errors"]
        same(errors, rows.weights @ (rows.true != predicted), "a user's own metric")
        same(acc.accuracy(), mean(rows.true == predicted, rows), "accuracy")
        options = {"labels": places, "sample_weight": rows.weights, "zero_division": 0}
        same(acc.f1(None), sk.f1_score(rows.true, predicted, average=None, **options), "f1")


def check_rivals(acc, case, rows):
    check_pairs(acc.a, case, rows, rows.pred)
    check_pairs(acc.b, case, rows, rows.rival)
    a, b = rows.pred == rows.true, rows.rival == rows.true
    expect(acc, {"accuracy": mean(b, rows) - mean(a, rows)})
    if not case.weights:
        assert acc.mcnemar()[:2] == ((b & ~a).sum(), (a & ~b).sum())


def thresholded(case, rows):
    threshold = threshold_of(case, len(rows.names))
    reaches = np.less_equal if case.lower_is_positive else np.greater_equal
    return reaches(rows.scores, np.array(threshold or 0.5 * (case.scale == "probability")))


def areas(hits, scores, weights):
    """ROC AUC and average precision. In NumPy, as there are thousands to find."""
    _, places = np.unique(-scores, return_inverse=True)
    positives, negatives = (np.bincount(places, weights * each) for each in (hits, ~hits))
    if not (positives.any() and negatives.any()):
        return {}
    tp, fp = positives.cumsum(), negatives.cumsum()
    return {
        "roc_auc": negatives @ (tp - positives / 2) / (tp[-1] * fp[-1]),
        "average_precision": positives @ share(tp, tp + fp) / tp[-1],
    }


def check_areas(acc, case, suffix, hits, scores, weights):
    for name, area in areas(hits, scores, weights).items():
        low, high = acc.bounds(name + suffix)
        assert low - 1e-9 <= area <= high + 1e-9, name + suffix
        if acc.exact:
            expect(acc, {name + suffix: area})
    limit = MAX_BINS.get(case.curves, 4096)
    assert acc.exact or (limit is not None and (case.curves == "coarse" or acc.rows > limit))


def check_curves(acc, case, rows, places, hits, scores, present):
    """Of the first and last labels, and of all cells together."""
    weights = np.broadcast_to(rows.weights[:, None], hits.shape)
    chosen = {f"[{rows.names[place]}]": [place] for place in places[[0, -1]]} | {"_micro": places}
    for suffix, columns in chosen.items():
        cells = (each[:, columns][present[:, columns]] for each in (hits, scores, weights))
        check_areas(acc, case, suffix, *cells)


def calibration_gap(hits, shares, weights):
    bins = np.maximum(np.ceil(15 * shares).astype(int) - 1, 0)
    return np.abs(np.bincount(bins, weights * (hits - shares), 15)).sum()


def cell_calibration(case, hits, scores, weights):
    """Of matrices with a column per label. Ignored cells have no weight."""
    if not weights.any():
        return {}
    if case.scale == "logit":
        shares, of_truth = expit(scores), expit(np.where(hits, scores, -scores))
    else:
        shares, of_truth = scores, np.where(hits, scores, 1 - scores)
    gaps = map(calibration_gap, hits.T, shares.T, weights.T)
    return {
        "log_loss": np.average(-np.log(of_truth.clip(EPSILON, 1 - EPSILON)), weights=weights),
        "brier": np.average((shares - hits) ** 2, weights=weights),
        "ece": sum(gaps) / weights.sum(),
        "calibration_ratio": (weights * shares).sum() / ((weights * hits).sum() or np.nan),
    }


def check_binary(acc, case, rows):
    check_pairs(acc, case, rows, thresholded(case, rows) if case.given == "scores" else rows.pred)
    if case.given == "labels":
        return
    scores = rows.scores
    if case.lower_is_positive:
        scores = 1 - scores if case.scale == "probability" else -scores
    if case.curves:
        check_areas(acc, case, "", rows.true == 1, scores, rows.weights)
    if case.calibration:
        columns = (each[:, None] for each in (rows.true == 1, scores, rows.weights))
        expect(acc, cell_calibration(case, *columns))


def check_risk(acc, is_wrong, confidence, weights):
    """The area under the risk-coverage curve, with errors spread evenly among ties."""
    _, places = np.unique(-confidence, return_inverse=True)
    sizes, errors = (np.bincount(places, each) for each in (weights, weights * is_wrong))
    sizes, errors = sizes[sizes > 0], errors[sizes > 0]
    sizes_before, errors_before = sizes.cumsum() - sizes, errors.cumsum() - errors
    excess = errors_before - sizes_before * errors / sizes
    area = (errors.sum() + excess @ np.log1p(share(sizes, sizes_before))) / sizes.sum()
    low, high = acc.bounds("aurc")
    assert low - 1e-9 <= area <= high + 1e-9
    if acc.exact:
        expect(acc, {"aurc": area})


def check_ranking(acc, case, rows, true, present):
    if not case.ranking:
        return
    found = of_each_row(true, rows.scores, present)
    if case.ranking == "graded":
        depths = {"ndcg": len(rows.names)} | {f"ndcg_at_{k}": k for k in TOP_K}
        found |= {n: graded_ndcg(rows.grades, rows.scores, present, k) for n, k in depths.items()}
    expect(acc, {n: mean(v, rows) for n, v in found.items() if case.top_k or "_at_" not in n})


def check_one_against_one(acc, rows, shares):
    found = []
    for ours, rival in permutations(np.unique(rows.true[rows.weights > 0]), 2):
        either = (rows.true == ours) | (rows.true == rival)
        pair = areas(rows.true[either] == ours, shares[either, ours], rows.weights[either])
        found.append(pair["roc_auc"])
    if found:
        expect(acc, {"roc_auc_ovo": np.mean(found)})


def check_multiclass(acc, case, rows):
    predicted = rows.scores.argmax(1) if case.given == "scores" else rows.pred
    check_pairs(acc, case, rows, predicted)
    if case.given == "labels" or not rows.weights.any():
        return
    if case.scale == "confidence":
        if case.risk_coverage:
            check_risk(acc, rows.true != predicted, rows.scores, rows.weights)
        gap = calibration_gap(rows.true == rows.pred, rows.scores, rows.weights)
        return expect(acc, {"ece": gap / rows.weights.sum()})
    hits = rows.true[:, None] == np.arange(len(rows.names))
    shares = softmax(rows.scores, axis=1) if case.scale == "logit" else rows.scores
    if case.risk_coverage:
        check_risk(acc, rows.true != predicted, shares.max(1), rows.weights)
    if case.curves:
        check_curves(acc, case, rows, shown(case, rows, None), hits, shares, np.ones_like(hits))
    if case.curves == "pairwise" and acc.exact:
        check_one_against_one(acc, rows, shares)
    if case.hinge:
        margins = rows.scores[hits] - np.where(hits, -np.inf, rows.scores).max(axis=1)
        expect(acc, {"hinge_loss": mean(np.maximum(1 - margins, 0), rows)})
    if case.calibration:
        gap = calibration_gap(rows.scores.argmax(1) == rows.true, shares.max(1), rows.weights)
        halved = 2 if len(rows.names) == 2 else 1
        expected = {
            "log_loss": mean(-np.log(shares[hits].clip(EPSILON, 1 - EPSILON)), rows),
            "brier": mean(((shares - hits) ** 2).sum(axis=1), rows) / halved,
            "ece": gap / rows.weights.sum(),
        }
        expect(acc, expected)
    check_ranking(acc, case, rows, hits, np.ones_like(hits))
    if case.top_k:
        ranks = (np.argsort(-rows.scores, kind="stable") == rows.true[:, None]).argmax(axis=1)
        expect(acc, {f"top_{k}_accuracy": mean(ranks < k, rows) for k in TOP_K})


def check_multilabel(acc, case, rows):
    # In a list of labels the ignored value only pads.
    present = ~rows.padded if case.task == "indicators" else np.ones_like(rows.padded)
    true = (rows.true == 1) & present
    predicted = (thresholded(case, rows) if case.given == "scores" else rows.pred == 1) & present
    places = shown(case, rows, np.flatnonzero((true | predicted).any(axis=0)))
    assert acc.labels == rows.names[places].tolist()
    cells = [present & (true == t) & (predicted == p) for t in (0, 1) for p in (0, 1)]
    matrices = np.stack([rows.weights @ each for each in cells], axis=1).reshape(-1, 2, 2)
    same(acc.confusion_matrix(), matrices[places], "confusion matrices")
    if not (rows.weights.any() and len(places)):
        return
    both, in_true, in_predicted = (each.sum(axis=1) for each in (cells[3], true, predicted))
    expected = {
        "subset_accuracy": mean((true == predicted).all(axis=1), rows),
        "precision_samples": mean(share(both, in_predicted), rows),
        "recall_samples": mean(share(both, in_true), rows),
        "f1_samples": mean(share(2 * both, in_true + in_predicted), rows),
    }
    if case.curves:
        check_curves(acc, case, rows, places, true, rows.scores, present)
    if case.calibration:
        expected |= cell_calibration(case, true, rows.scores, rows.weights[:, None] * present)
    check_ranking(acc, case, rows, true, present)
    for k in TOP_K if case.top_k else ():
        best = np.argsort(np.where(present, -rows.scores, np.inf), kind="stable")[:, :k]
        found = np.take_along_axis(true, best, axis=1).sum(axis=1)
        expected[f"precision_at_{k}"] = mean(found / k, rows)
        expected[f"recall_at_{k}"] = mean(share(found, in_true), rows)
    expect(acc, expected)


def check_spans(acc, rows):
    predicted = rows.pred if "pred" in rows.columns else rows.scores.argmax(axis=-1)
    present = ~rows.padded & (np.arange(rows.true.shape[1]) < rows.length[:, None])
    present &= rows.mask.reshape(len(rows), -1)
    found, in_true, in_predicted = Counter(), Counter(), Counter()
    for *sides, kept, weight in zip(rows.true, predicted, present, rows.weights, strict=True):
        true, guessed = (set(get_entities(rows.names[each[kept]].tolist())) for each in sides)
        for tally, spans in ((found, true & guessed), (in_true, true), (in_predicted, guessed)):
            for kind, _, _ in spans:
                tally[kind] += weight
    kinds = sorted({*in_true, *in_predicted})
    assert acc.labels == kinds
    if (tokens := rows.weights @ present.sum(axis=1)) and kinds:
        tp, true, guessed = (
            np.array([t[k] for k in kinds]) for t in (found, in_true, in_predicted)
        )
        same(acc.precision(None), share(tp, guessed), "precision")
        same(acc.recall(None), share(tp, true), "recall")
        same(acc.f1("micro"), share(2 * tp.sum(), true.sum() + guessed.sum()), "f1")
        right = rows.weights @ (present & (rows.true == predicted)).sum(axis=1)
        same(acc.token_accuracy(), right / tokens, "token accuracy")
