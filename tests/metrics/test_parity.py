"""Every metric name against scikit-learn."""

import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import streameval as se
from streameval.metrics.table import METRICS
from tests.kinds import close, noisy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RATES = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "f0.5": partial(sk.fbeta_score, beta=0.5),
    "f2": partial(sk.fbeta_score, beta=2),
    "jaccard": sk.jaccard_score,
}
SINGLE_LABEL = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "mcc": sk.matthews_corrcoef,
    "cohen_kappa": sk.cohen_kappa_score,
    "cohen_kappa_linear": partial(sk.cohen_kappa_score, weights="linear"),
    "cohen_kappa_quadratic": partial(sk.cohen_kappa_score, weights="quadratic"),
}
MULTILABEL = {"subset_accuracy": sk.accuracy_score, "hamming_loss": sk.hamming_loss}
BINARY = {
    "selection_rate": lambda _, guess, sample_weight=None: np.average(guess, weights=sample_weight),
    "specificity": partial(sk.recall_score, pos_label=0),
    "npv": partial(sk.precision_score, pos_label=0),
    "fpr": lambda *pair, **weights: 1 - sk.recall_score(*pair, pos_label=0, **weights),
    "fnr": lambda *pair, **weights: 1 - sk.recall_score(*pair, **weights),
    "positive_likelihood_ratio": lambda *pair, **w: sk.class_likelihood_ratios(*pair, **w)[0],
    "negative_likelihood_ratio": lambda *pair, **w: sk.class_likelihood_ratios(*pair, **w)[1],
}

cases = st.tuples(st.integers(0, 9999), st.integers(1, 25), st.booleans())
zero_divisions = st.sampled_from([0.0, 1.0, np.nan])


def draw(case, classes, columns=()):
    seed, rows, weighted = case
    rng = np.random.default_rng(seed)
    true = rng.integers(0, classes, (rows, *columns))
    weights = np.append(1.5, rng.choice([0, 0.25, 3], rows - 1)) if weighted else None
    return (true, noisy(rng, true, classes)), {"sample_weight": weights}


def check_rates(acc, pair, weights, averages, zero_division):
    for name, reference in RATES.items():
        if name == "jaccard" and np.isnan(zero_division):
            continue  # scikit-learn does not offer it.
        for average in averages:
            full = name if average == "binary" else f"{name}_{average}"
            expected = reference(*pair, average=average, zero_division=zero_division, **weights)
            assert acc.compute(full, zero_division=zero_division)[full] == close(expected), full


def check_wholes(acc, pair, weights, references):
    for name, reference in references.items():
        with warnings.catch_warnings(action="ignore"):
            assert acc.compute(name)[name] == close(reference(*pair, **weights)), name


@given(cases, zero_divisions)
def test_multiclass(case, zero_division):
    pair, weights = draw(case, 5)
    acc = se.Multiclass().update(*pair, **weights)
    check_rates(acc, pair, weights, ["macro", "micro", "weighted"], zero_division)
    check_wholes(acc, pair, weights, SINGLE_LABEL)
    for normalize in (None, "true", "pred", "all"):
        expected = sk.confusion_matrix(*pair, normalize=normalize, **weights)
        assert acc.confusion_matrix(normalize=normalize) == close(expected)


@given(cases, zero_divisions)
def test_binary(case, zero_division):
    pair, weights = draw(case, 2)
    acc = se.Binary().update(*pair, **weights)
    check_rates(acc, pair, weights, ["binary", "macro", "micro", "weighted"], zero_division)
    check_wholes(acc, pair, weights, SINGLE_LABEL)
    if acc.confusion_matrix().all():
        check_wholes(acc, pair, weights, BINARY)
        assert (
            acc.selection_rate(),
            acc.specificity(),
            acc.npv(),
            acc.fpr(),
            acc.fnr(),
            *acc.likelihood_ratios(),
        ) == tuple(acc.compute(*BINARY).values())


@given(cases, zero_divisions)
def test_multilabel(case, zero_division):
    pair, weights = draw(case, 2, (3,))
    acc = se.Multilabel().update(*pair, **weights)
    check_rates(acc, pair, weights, ["macro", "micro", "weighted", "samples"], zero_division)
    check_wholes(acc, pair, weights, MULTILABEL)
    assert acc.confusion_matrix() == close(sk.multilabel_confusion_matrix(*pair, **weights))


@given(cases, st.sampled_from(["macro", "micro", "weighted", None]))
def test_chosen_labels(case, average):
    pair, weights = draw(case, 5)
    acc, labels = se.Multiclass().update(*pair, **weights), [3, 9, 0]
    expected = sk.f1_score(*pair, labels=labels, average=average, zero_division=0, **weights)
    assert acc.f1(average, labels=labels) == close(expected)
    tn, fp, _, _ = sk.multilabel_confusion_matrix(*pair, labels=labels, **weights).reshape(-1, 4).T
    assert acc.specificity(None, labels) * (tn + fp) == close(tn)


@given(cases)
def test_a_predicted_ignore_is_a_class_that_is_never_true(case):
    (true, predicted), weights = draw(case, 4)
    true[0] = 0
    acc, kept = se.Multiclass(ignore=3).update(true, predicted, **weights), true != 3
    weights = {k: v[kept] for k, v in weights.items() if v is not None}
    unweighted_kappa = {k: v for k, v in SINGLE_LABEL.items() if not k.startswith("cohen_kappa_")}
    check_wholes(acc, (true[kept], predicted[kept]), weights, unweighted_kappa)


@given(cases)
def test_unanswered(case):
    (true, predicted), weights = draw(case, 4)
    acc = se.Multiclass(3, unknown="miss").update(true % 3, predicted, **weights)
    expected = np.average(predicted == 3, weights=weights["sample_weight"])
    assert acc.compute("unanswered") == close({"unanswered": expected})


@given(cases)
def test_prevalence(case):
    (true, predicted), weights = draw(case, 2)
    acc = se.Binary().update(true, predicted, **weights)
    expected = np.average(true, weights=weights["sample_weight"])
    assert acc.compute("prevalence") == close({"prevalence": expected})


def test_every_metric_has_a_reference():
    covered = {*RATES, *SINGLE_LABEL, *MULTILABEL, *BINARY, "f{}", "unanswered", "prevalence"}
    covered.add("token_accuracy")  # Against seqeval, in test_spans.py.
    covered.add("balanced_accuracy_adjusted")  # In test_variants.py.
    covered.add("mean")  # Against exact fractions, in test_mean.py.
    assert {name for name, metric in METRICS.items() if not metric.needs} <= covered


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda acc: acc.f1(), "no default average"),
        (lambda acc: acc.f1("samples"), "average='samples' does not apply"),
        (lambda acc: acc.f1("macro", zero_division="warn"), "zero_division must be 0, 1 or NaN"),
        (lambda acc: acc.f1("macro", labels=[1]), "1 is not one of the labels"),
        (lambda acc: acc.compute("f1"), "f1_macro"),
        (lambda acc: acc.compute("acuracy"), "did you mean accuracy"),
        (lambda acc: acc.compute("recall[c]"), "'c' is not one of the labels"),
        (lambda acc: acc.compute("hamming_loss"), "not a metric of multiclass"),
        (lambda acc: acc.cohen_kappa("linear"), "labels="),
    ],
)
def test_a_question_that_has_no_answer_is_refused(ask, message):
    with pytest.raises(se.InputError, match=message):
        ask(se.Multiclass().update(["a", "b"], ["a", "a"]))


def test_the_scale_of_the_weights_changes_nothing():
    tiny, plain = (
        se.Binary().update([0, 1, 1, 0], [0, 1, 0, 1], sample_weight=[w, 2 * w, w, w]).compute()
        for w in (1e-200, 1.0)
    )
    assert tiny == close(plain)
