"""Every question, on every nesting of wrappers, against scikit-learn on the matching rows."""

import itertools
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sk

import streameval as se
from tests.kinds import close

ROWS = 900
EVERY = 10
WRAPPERS = {
    "comparison": se.Comparison,
    "jackknife": se.Jackknife,
    "grouped": se.Grouped,
    "windowed": lambda template: se.Windowed(template, every=EVERY),
    "sliced": lambda template: se.Sliced(template, over="city"),
}
NESTINGS = [
    (*models, *clusters, *keys, *slices)
    for models, clusters, keys, slices in itertools.product(
        [(), ("comparison",)],
        [(), ("jackknife",)],
        [(), ("grouped",), ("windowed",), ("grouped", "windowed"), ("windowed", "grouped")],
        [(), ("sliced",)],
    )
]
"""From the innermost wrapper out."""

TEMPLATES = {
    "binary": se.Binary,
    "multiclass": lambda: se.Multiclass(
        3, scores="probability", curves=True, calibration=True, top_k=2
    ),
    "multilabel": lambda: se.Multilabel(3, curves=True, ranking=True),
}


def on_labels(metric, **options):
    return lambda true, predicted, scores: metric(true, predicted, **options)


def on_scores(metric, **options):
    return lambda true, predicted, scores: metric(true, scores, **options)


def recall_at_a_tenth_fpr(true, scores):
    fpr, tpr, _ = sk.roc_curve(true, scores, drop_intermediate=False)
    return tpr[fpr <= 0.1].max()


def by_name(name):
    """Stands in for the method of a metric that has only a name."""

    def method(acc):
        values = acc.compute(name)
        return values[name] if name in values else {key: each[name] for key, each in values.items()}

    return method


# For each task: a metric's name, the call of its method, and scikit-learn's answer.
METRICS = {
    "binary": [
        ("accuracy", lambda acc: acc.accuracy(), on_labels(sk.accuracy_score)),
        ("f1", lambda acc: acc.f1(), on_labels(sk.f1_score)),
        ("f2", lambda acc: acc.fbeta(2), on_labels(sk.fbeta_score, beta=2)),
        ("precision", lambda acc: acc.precision(), on_labels(sk.precision_score)),
        ("specificity", lambda acc: acc.specificity(), on_labels(sk.recall_score, pos_label=0)),
        ("mcc", lambda acc: acc.mcc(), on_labels(sk.matthews_corrcoef)),
        ("roc_auc", lambda acc: acc.roc_auc(), on_scores(sk.roc_auc_score)),
        ("recall_at_fpr_0.1", by_name("recall_at_fpr_0.1"), on_scores(recall_at_a_tenth_fpr)),
        ("log_loss", lambda acc: acc.log_loss(), on_scores(sk.log_loss)),
        ("brier", lambda acc: acc.brier(), on_scores(sk.brier_score_loss)),
    ],
    "multiclass": [
        ("accuracy", lambda acc: acc.accuracy(), on_labels(sk.accuracy_score)),
        ("f1_macro", lambda acc: acc.f1("macro"), on_labels(sk.f1_score, average="macro")),
        (
            "recall[2]",
            lambda acc: acc.recall("micro", labels=[2]),
            on_labels(sk.recall_score, average="micro", labels=[2]),
        ),
        ("cohen_kappa", lambda acc: acc.cohen_kappa(), on_labels(sk.cohen_kappa_score)),
        (
            "balanced_accuracy",
            lambda acc: acc.balanced_accuracy(),
            on_labels(sk.balanced_accuracy_score),
        ),
        (
            "roc_auc_macro",
            lambda acc: acc.roc_auc("macro"),
            on_scores(sk.roc_auc_score, multi_class="ovr"),
        ),
        (
            "top_2_accuracy",
            lambda acc: acc.top_k_accuracy(2),
            on_scores(sk.top_k_accuracy_score, k=2),
        ),
    ],
    "multilabel": [
        ("subset_accuracy", lambda acc: acc.subset_accuracy(), on_labels(sk.accuracy_score)),
        ("f1_micro", lambda acc: acc.f1("micro"), on_labels(sk.f1_score, average="micro")),
        (
            "jaccard_weighted",
            lambda acc: acc.jaccard("weighted"),
            on_labels(sk.jaccard_score, average="weighted"),
        ),
        ("hamming_loss", lambda acc: acc.hamming_loss(), on_labels(sk.hamming_loss)),
        (
            "average_precision_macro",
            lambda acc: acc.average_precision("macro"),
            on_scores(sk.average_precision_score),
        ),
        ("lrap", lambda acc: acc.lrap(), on_scores(sk.label_ranking_average_precision_score)),
    ],
}


class Rows:
    """Made-up rows of one task, with two models' scores and a key for every wrapper."""

    def __init__(self, task):
        rng = np.random.default_rng(24)
        self.task = task
        self.group = rng.choice(["de", "en"], ROWS)
        self.step = rng.integers(0, 2 * EVERY, ROWS)
        self.user = rng.integers(0, 300, ROWS)
        self.city = rng.choice(["Oslo", "Rome"], ROWS)
        if task == "multiclass":
            self.true = rng.integers(0, 3, ROWS)
            raw = [rng.random((ROWS, 3)) + skill * np.eye(3)[self.true] for skill in (0.2, 0.5)]
            self.scores = [each / each.sum(axis=1, keepdims=True) for each in raw]
        else:
            self.true = rng.integers(0, 2, ROWS if task == "binary" else (ROWS, 3))
            noise = rng.uniform(0.01, 0.99, (2, *self.true.shape))
            self.scores = [0.1 * self.true + 0.9 * noise[0], 0.3 * self.true + 0.7 * noise[1]]

    def of_model(self, model, chosen):
        scores = self.scores[model][chosen]
        predicted = scores.argmax(axis=1) if self.task == "multiclass" else 1 * (scores >= 0.5)
        return self.true[chosen], predicted, scores

    def counted(self, nesting):
        acc = TEMPLATES[self.task]()
        for name in nesting:
            acc = WRAPPERS[name](acc)
        columns = {"y_score": self.scores[1]}
        if "comparison" in nesting:
            columns = {"score_a": self.scores[0], "score_b": self.scores[1]}
        keys = {
            "jackknife": {"cluster": self.user},
            "grouped": {"by": self.group},
            "windowed": {"time": self.step},
            "sliced": {"over": {"city": self.city}},
        }
        for name in nesting:
            columns |= keys.get(name, {})
        return acc.update(self.true, **columns)

    def chosen(self, group=None, window=None):
        is_chosen = np.ones(ROWS, bool)
        if group is not None:
            is_chosen &= self.group == group
        if window is not None:
            is_chosen &= self.step // EVERY * EVERY == window
        return is_chosen


rows_of = cache(Rows)


@cache
def expected(task, is_comparison, reference, group=None, window=None):
    rows = rows_of(task)
    chosen = rows.chosen(group, window)
    value = reference(*rows.of_model(1, chosen))
    return value - reference(*rows.of_model(0, chosen)) if is_comparison else value


@pytest.mark.parametrize("task", TEMPLATES)
@pytest.mark.parametrize("nesting", NESTINGS, ids=lambda nesting: "+".join(nesting) or "plain")
def test_every_question_on_every_nesting(task, nesting):
    rows = rows_of(task)
    acc = rows.counted(nesting)
    is_comparison = "comparison" in nesting
    groups = ["de", "en"] if "grouped" in nesting else [None]
    windows = [0, EVERY] if "windowed" in nesting else [None]

    def by_group(answer):
        if groups == [None]:
            return {None: answer}
        assert list(answer) == groups
        return answer

    def want(reference, group=None, window=None):
        return close(expected(task, is_comparison, reference, group, window))

    # compute, and the metric methods.
    names = [name for name, _, _ in METRICS[task]]
    computed = by_group(acc.compute(*names))
    for name, method, reference in METRICS[task]:
        for group, value in by_group(method(acc)).items():
            assert value == want(reference, group), name
            assert computed[group][name] == value
    recalls = on_labels(sk.recall_score, average=None)
    for group, values in by_group(acc.recall(None)).items():
        assert values == want(recalls, group)

    # What only one model has.
    if is_comparison:
        with pytest.raises(se.InputError, match="of one model"):
            acc.confusion_matrix()
    else:
        matrix = sk.multilabel_confusion_matrix if task == "multilabel" else sk.confusion_matrix
        for group, found in by_group(acc.confusion_matrix()).items():
            assert found.tolist() == matrix(*rows.of_model(1, rows.chosen(group))[:2]).tolist()
        label = None if task == "binary" else 1
        for group, curve in by_group(acc.roc_curve(label)).items():
            true, _, scores = rows.of_model(1, rows.chosen(group))
            if task != "binary":
                true = true == 1 if task == "multiclass" else true[:, 1]
                scores = scores[:, 1]
            assert np.array(curve) == close(np.array(sk.roc_curve(true, scores)))

    # interval. That of one model's accuracy on independent rows is exact.
    accuracy, _, reference = METRICS[task][0]
    intervals = by_group(acc.interval(accuracy))
    for group, (estimate, low, high) in intervals.items():
        assert estimate == want(reference, group)
        assert estimate - 0.1 < low < estimate < high < estimate + 0.1
        if not is_comparison and "jackknife" not in nesting:
            size = int(rows.chosen(group).sum())
            exact = binomtest(round(estimate * size), size).proportion_ci()
            # A multilabel task's ends come from random draws.
            tolerance = 3e-3 if task == "multilabel" else 1e-6
            assert (low, high) == pytest.approx(tuple(exact), abs=tolerance)

    # to_frame.
    frame = acc.to_frame(*names)
    cells = list(itertools.product(groups, windows))
    assert [(row.get("group"), row.get("window")) for _, row in frame.iterrows()] == cells
    for (_, row), cell in zip(frame.iterrows(), cells, strict=True):
        assert row["rows"] == rows.chosen(*cell).sum()
        for name, _, of_name in METRICS[task]:
            assert row[name] == want(of_name, *cell), name
    ends = acc.to_frame(accuracy, intervals=True)[[accuracy, f"{accuracy}.low", f"{accuracy}.high"]]
    assert (ends.iloc[:, 1] < ends.iloc[:, 0]).all()
    assert (ends.iloc[:, 0] < ends.iloc[:, 2]).all()
    if windows == [None]:
        assert list(ends.itertuples(index=False, name=None)) == list(intervals.values())

    # require, and require_each.
    gated = f"diff.{accuracy}" if is_comparison else accuracy
    overall = acc.require(f"{gated}>0")[gated]
    assert overall == want(reference)
    with pytest.raises(se.GateError):
        acc.require(f"{gated}>{overall + 0.001}")
    parts = [(g, None) for g in groups if g] + [(None, w) for w in windows if w is not None]
    if parts:
        worst = min(expected(task, is_comparison, reference, *part) for part in parts)
        assert acc.require_each(f"{gated}>={worst - 0.0001}") == []
        with pytest.raises(se.GateError, match=f"fails in 1 of {len(parts)}"):
            acc.require_each(f"{gated}>={worst + 0.0001}")

    # report.
    report = acc.report()
    assert report.rows == ROWS
    assert report.metrics[accuracy] == want(reference)
    listed = [((each["key"], None), each) for each in report.groups or ()]
    listed += [((None, each["start"]), each) for each in report.windows or ()]
    assert [part for part, _ in listed] == parts
    for part, entry in listed:
        assert entry["metrics"][accuracy] == want(reference, *part)
    assert (report.slices is not None) == ("sliced" in nesting)

    # plot.
    if groups != [None]:
        points = acc.plot.by_group(accuracy).lines[-1].get_xdata()
        assert sorted(points) == sorted(computed[group][accuracy] for group in groups)
    elif windows != [None]:
        points = acc.plot.over_time(accuracy).lines[0].get_ydata()
        assert list(points) == [want(reference, None, window) for window in windows]
    elif is_comparison:
        assert acc.plot.differences(accuracy).lines[-1].get_xdata()[0] == want(reference)
    else:
        assert len(acc.plot.per_label().get_yticklabels()) == len(acc.labels)
    plt.close("all")

    # total, which takes off the outermost wrapper. A comparison is a task of two models.
    inner = nesting if nesting == ("comparison",) else nesting[:-1]
    assert acc.total() == rows.counted(inner)
    assert acc.total().spec == rows.counted(inner).spec
