"""One-against-one ROC AUC, hinge loss, graded NDCG and other variants, against scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import metrics as sk

import streameval as se
from streameval.cli.main import main
from tests.kinds import close, from_shuffled_shards, noisy

pytestmark = pytest.mark.filterwarnings("ignore::streameval.ApproximationWarning")

ROWS = 300
RNG = np.random.default_rng(0)
TRUE = RNG.choice(4, ROWS, p=[0.1, 0.2, 0.3, 0.4])
SMOOTH = RNG.normal(size=(ROWS, 4)) + np.eye(4)[TRUE]
LOGITS = SMOOTH.round()
PROBABILITIES = softmax(LOGITS, axis=1)
WEIGHTS = RNG.integers(0, 4, ROWS)
KEYS = RNG.integers(0, 2, ROWS)
GRADES = RNG.choice([0, 0, 0, 0.5, 1, 3], (ROWS, 4))

with_and_without_weights = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "w"])


def sharded(template, true, scores, weights=None, **more):
    if weights is not None:
        more["sample_weight"] = weights
    return from_shuffled_shards(template, 3, y_true=true, y_score=scores, **more)


def ovo(true, scores, average="macro"):
    return sk.roc_auc_score(true, scores, multi_class="ovo", average=average)


def value(acc, name):
    return acc.compute(name)[name]


@with_and_without_weights
def test_one_against_one(weights):
    acc = sharded(se.Multiclass(curves="pairwise"), TRUE, PROBABILITIES, weights)
    rows = np.arange(ROWS).repeat(1 if weights is None else weights)  # scikit-learn takes none.
    pair = TRUE[rows], PROBABILITIES[rows]
    assert value(acc, "roc_auc_ovo") == close(ovo(*pair))
    assert value(acc, "roc_auc_ovo_weighted") == close(ovo(*pair, "weighted"))
    plain = sharded(se.Multiclass(curves=True), TRUE, PROBABILITIES, weights)
    assert acc.compute() == close(plain.compute())


def test_one_against_one_leaves_out_a_class_with_no_rows():
    acc = se.Multiclass(curves="pairwise", ignore=1).update(TRUE, y_score=PROBABILITIES)
    kept = TRUE != 1
    expected = sk.roc_auc_score(
        TRUE[kept], PROBABILITIES[kept], multi_class="ovo", labels=[0, 1, 2, 3]
    )
    assert value(acc, "roc_auc_ovo") == close(expected)
    assert np.isnan(value(acc.empty_like(), "roc_auc_ovo"))


def test_one_against_one_is_bounded_past_max_bins(monkeypatch):
    template = se.Multiclass(curves="pairwise", scores="logit", max_bins=16)
    acc = sharded(template, TRUE, SMOOTH)
    low, high = acc.bounds("roc_auc_ovo")
    assert low < ovo(TRUE, softmax(SMOOTH, axis=1)) < high < low + 0.2
    monkeypatch.setattr("streameval.state.tallies.pairwise._SCORES_AT_A_TIME", 100)
    assert acc == template.empty_like().update(TRUE, y_score=SMOOTH)


@pytest.mark.parametrize(
    ("name", "template", "true", "scores", "reference"),
    [
        ("roc_auc_ovo", se.Multiclass(curves="pairwise"), TRUE, PROBABILITIES, ovo),
        ("hinge_loss", se.Multiclass(scores="raw", hinge=True), TRUE, LOGITS, sk.hinge_loss),
        ("hinge_loss", se.Binary(scores="raw"), TRUE // 3, LOGITS[:, 3], sk.hinge_loss),
        ("ndcg", se.Multilabel(scores="raw", ranking="graded"), GRADES, LOGITS, sk.ndcg_score),
    ],
)
def test_wrappers(name, template, true, scores, reference):
    expected = reference(true, scores)
    groups = se.Grouped(template).update(true, y_score=scores, by=KEYS).compute(name)
    for key in (0, 1):
        rows = key == KEYS
        assert groups[key][name] == close(reference(true[rows], scores[rows]))

    both = se.Comparison(template).update(true, score_a=scores, score_b=scores[::-1])
    rival = reference(true, scores[::-1])
    assert value(both, f"diff.{name}") == close(rival - expected)

    clusters = np.arange(ROWS)
    interval = se.Jackknife(template).update(true, y_score=scores, cluster=clusters).interval(name)
    assert interval.estimate == close(expected)
    assert 0.7 * expected < interval.low < expected < interval.high < 1.4 * expected


@with_and_without_weights
@pytest.mark.parametrize("scale", [1, 1e200])
def test_hinge_loss(weights, scale):
    scores = SMOOTH * scale
    acc = sharded(se.Multiclass(scores="logit", hinge=True), TRUE, scores, weights)
    assert value(acc, "hinge_loss") == close(sk.hinge_loss(TRUE, scores, sample_weight=weights))

    pair = TRUE // 3, scores[:, 3]
    expected = sk.hinge_loss(*pair, sample_weight=weights)
    assert value(sharded(se.Binary(scores="raw"), *pair, weights), "hinge_loss") == close(expected)
    lower = sharded(se.Binary(scores="raw", lower_is_positive=True), pair[0], -pair[1], weights)
    assert value(lower, "hinge_loss") == close(expected)
    low, high = sharded(se.Binary(scores="raw", max_bins=64), *pair, weights).bounds("hinge_loss")
    assert low < expected < high < 1.5 * low


def test_hinge_loss_of_infinite_scores():
    binary = se.Binary(scores="raw").update([1, 0, 1], y_score=[np.inf, -np.inf, -2])
    assert value(binary, "hinge_loss") == 1
    assert value(binary.update([0], y_score=[np.inf]), "hinge_loss") == np.inf
    acc = se.Multiclass(scores="raw", hinge=True).update([0], y_score=[[np.inf, np.inf, 0]])
    assert value(acc, "hinge_loss") == 1
    assert value(acc.update([0], y_score=[[-np.inf, 0, 0]]), "hinge_loss") == np.inf


@with_and_without_weights
@pytest.mark.parametrize("classes", [2, 4])
def test_adjusted_balanced_accuracy(weights, classes):
    true = TRUE % classes
    predicted = noisy(np.random.default_rng(1), true, classes)
    acc = se.Multiclass().update(true, predicted, sample_weight=weights)
    expected = sk.balanced_accuracy_score(true, predicted, sample_weight=weights, adjusted=True)
    assert acc.balanced_accuracy(adjusted=True) == close(expected)
    plain = np.array(acc.interval("balanced_accuracy"))
    adjusted = np.array(acc.interval("balanced_accuracy_adjusted"))
    assert adjusted == pytest.approx((classes * plain - 1) / (classes - 1), abs=0.003)


@with_and_without_weights
def test_graded_ndcg(weights):
    options = {"scores": "raw", "top_k": (2, 9)}
    acc = sharded(se.Multilabel(ranking="graded", **options), GRADES, LOGITS, weights)
    for name, k in {"ndcg": None, "ndcg_at_2": 2, "ndcg_at_9": 9}.items():
        assert value(acc, name) == close(sk.ndcg_score(GRADES, LOGITS, k=k, sample_weight=weights))
    plain = sharded(se.Multilabel(ranking=True, **options), GRADES > 0, LOGITS, weights)
    others = [name for name in plain.compute() if not name.startswith("ndcg")]
    assert acc.compute(*others) == close(plain.compute(*others))


def test_grades_in_other_forms():
    def ndcg(true, scores=LOGITS, **options):
        acc = se.Multilabel(4, scores="raw", ranking="graded", **options)
        return value(acc.update(true, y_score=scores), "ndcg")

    assert ndcg(sparse.csr_array(GRADES), nan="miss") == close(sk.ndcg_score(GRADES, LOGITS))
    sets = [set(np.flatnonzero(row).tolist()) for row in GRADES]
    assert ndcg(sets) == close(sk.ndcg_score(GRADES > 0, LOGITS))
    holed = np.where(np.arange(4) == 0, 9, GRADES)
    assert ndcg(holed, ignore=9) == close(sk.ndcg_score(GRADES[:, 1:], LOGITS[:, 1:]))


def test_the_samples_average_of_chosen_labels():
    true = np.column_stack([GRADES > 0, np.zeros(ROWS, bool)])
    predicted = np.column_stack([LOGITS > 0, np.zeros(ROWS, bool)])

    def expected(labels):
        return sk.f1_score(true, predicted, labels=labels, average="samples", zero_division=0)

    acc = se.Multilabel().update(true, predicted)
    for chosen in ([4, 3, 2, 1, 0], [0, 1, 2, 3]):
        assert acc.f1("samples", chosen) == close(expected(chosen))
    chosen = [2, 0]
    with pytest.raises(se.InputError, match=r"leave out 1.*y_true\[:, chosen\]"):
        acc.f1("samples", chosen)
    again = se.Multilabel().update(true[:, chosen], predicted[:, chosen])
    assert again.f1("samples") == close(expected(chosen))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: se.Multiclass(101, curves="pairwise"), "at most 100 classes"),
        (lambda: se.Multiclass(curves="pairwise").update([0], y_score=np.eye(1, 101)), "most 100"),
        (lambda: se.Multiclass(curves=True).compute("roc_auc_ovo"), 'curves="pairwise"'),
        (lambda: se.Multiclass(2, curves="pairwise").compute("roc_auc_ovo[1]"), "by label"),
        (lambda: se.Binary(curves="pairwise"), "is not one of"),
        (lambda: se.Binary().compute("hinge_loss"), "not probabilities"),
        (lambda: se.Multiclass(hinge=True), "not probabilities"),
        (lambda: se.Multiclass(scores="raw").compute("hinge_loss"), "hinge=True"),
        (lambda: se.Multilabel(ranking=True).compute("ndcg"), 'ranking="graded"'),
        (lambda: se.Multilabel(ranking=True).update([[2, 0]], y_score=[[1, 0]]), "not 0 or 1"),
        (lambda: se.Multilabel(ranking="graded").update([[2, -1]], y_score=[[1, 0]]), "a grade"),
        (lambda: se.Multilabel(ranking="graded").update([[2, 0]], [[2, 0]]), "not 0 or 1"),
        (
            lambda: se.Multilabel(ranking="graded").update(
                [[2, 0]], y_score=sparse.csr_array([[0.5, 0]])
            ),
            "dense matrix",
        ),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(se.InputError, match=message):
        ask()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command(tmp_path, capsys, suffix):
    columns = {f"s{i}": PROBABILITIES[:, i] for i in range(4)}
    columns |= {f"g{i}": GRADES[:, i] for i in range(4)}
    path = tmp_path / f"rows.{suffix}"
    getattr(pd.DataFrame({"label": TRUE, **columns}), f"to_{suffix}")(path, index=False)

    def scored(name, flags):
        flags += f" --score s0,s1,s2,s3 --format json --metric {name}"
        assert main(["score", str(path), *flags.split()]) == 0
        return json.loads(capsys.readouterr().out)["metrics"][name]

    assert scored("roc_auc_ovo", "--true label") == close(ovo(TRUE, PROBABILITIES))
    hinge = sk.hinge_loss(TRUE, PROBABILITIES)
    assert scored("hinge_loss", "--true label --scores raw") == close(hinge)
    ndcg = scored("ndcg", "--true g0,g1,g2,g3 --labels 4 --graded")
    assert ndcg == close(sk.ndcg_score(GRADES, PROBABILITIES))
    flags = "--true label --score s0,s1,s2,s3 --metric d2_log_loss"
    assert main(["score", str(path), *flags.split()]) == 2
    assert "--scores probability or --scores logit" in capsys.readouterr().err
