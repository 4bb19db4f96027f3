"""A gate passes only when it is known to hold, and every front end agrees on it."""

import json
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, roc_auc_score
from statsmodels.stats.multitest import multipletests

import streameval as se
from streameval.metrics.multiple_tests import holm
from tests.kinds import close

ROOT = Path(__file__).parents[2]


def verdict_of(ran):
    report = json.loads(ran.out)
    assert ran.status == (report["verdict"] != "passed")
    return report["verdict"]


@pytest.mark.parametrize(
    ("flags", "verdict", "words"),
    [
        ("--require recall>=0.9", "passed", "recall>=0.9 holds: it is 1."),
        ("--require recall>1", "failed", "recall>1 fails: it is 1."),
        ("--require fpr<=0.1", "inconclusive", "it is undefined on these rows"),
        ("--require-each recall>=0.9", "inconclusive", "no group was judged"),
    ],
)
def test_every_output_gives_the_same_verdict(run, flags, verdict, words):
    files = {"a.csv": "label,pred,g\n1,1,a\n1,1,a\n1,1,b\n"}
    command = f"score a.csv --task binary --by g --save s {flags}"
    assert verdict_of(run(command, "--format json --html page.html", files=files)) == verdict
    assert f'class="verdict {verdict}"' in Path("page.html").read_text()
    text = run(command).out
    assert text.splitlines()[2].startswith(verdict.capitalize())
    assert words in text
    assert run(command, "--format markdown").out.startswith(f"**{verdict.capitalize()}")
    assert f"passed,{int(verdict == 'passed')}" in run(command, "--format csv").out

    flag, gate = flags.split()
    check = getattr(se.load("s"), flag[2:].replace("-", "_"))
    if verdict == "passed":
        assert check(gate) == {"recall": 1.0}
        return
    with pytest.raises(se.GateError) as raised:
        check(gate)
    assert isinstance(raised.value, se.InconclusiveError) == (verdict == "inconclusive")
    assert raised.value.verdicts[0]["verdict"] == verdict


def test_a_value_is_rounded_only_as_far_as_tells_it_from_its_bound():
    acc = se.Binary.from_confusion_matrix([[0, 0], [100_001, 899_999]])
    with pytest.raises(se.GateError, match=r"but it is 0\.899999$"):
        acc.require("recall>=0.9")
    with pytest.raises(se.GateError, match=r"recall>=0\.9999999, but it is 0\.9$"):
        acc.require("recall>=0.9999999")


def windows_with_a_bad_start():
    window = np.arange(300).repeat(40)
    return pd.DataFrame({"label": 1, "pred": 1 * (window >= 10), "t": window})


def test_score_folds_no_windows(run):
    files = {"a.csv": windows_with_a_bad_start().to_csv()}
    command = "score a.csv --time t --every 1 --require-each accuracy>=0.9 --format json"
    ran = run(command, files=files)
    assert verdict_of(ran) == "failed"
    assert len(json.loads(ran.out)["gates"][0]["failing"]) == 10
    assert verdict_of(run(command, "--keep 288")) == "inconclusive"
    assert verdict_of(run(command, "--keep 288 --last 288")) == "passed"
    assert verdict_of(run(command, "--keep 288 --last 289")) == "inconclusive"


@pytest.mark.parametrize("outer", ["by", "time"])
def test_folded_windows_are_inconclusive_in_python(outer):
    rows = windows_with_a_bad_start()
    acc = se.Windowed(se.Grouped(se.Binary()), 1)
    if outer == "by":
        acc = se.Grouped(se.Windowed(se.Binary(), 1))
    acc.update(rows.label, rows.pred, time=rows.t, by=rows.index % 2)
    with pytest.raises(se.InconclusiveError, match="480 rows are in old windows that were folded"):
        acc.require_each("accuracy>=0.9")
    assert acc.require_each("accuracy>=0.9", last=5) == []


def test_windows_that_were_never_folded_merge_with_folded_ones():
    rows = windows_with_a_bad_start()

    def counted(keep, part):
        return se.Windowed(se.Binary(), 1, keep).update(part.label, part.pred, time=part.t)

    unfolded, folded = counted(None, rows[:8000]), counted(50, rows[8000:])
    assert (unfolded + folded).to_bytes() == (folded + unfolded).to_bytes()
    assert (unfolded + folded).to_bytes() == counted(50, rows).to_bytes()
    assert len(unfolded.buckets()) == 200


def test_an_undefined_rate_is_not_counted_as_perfect(run):
    true, predicted = ["a"] * 10, ["a"] * 7 + ["b", "c", "d"]
    files = {"a.csv": pd.DataFrame({"label": true, "pred": predicted}).to_csv()}
    ran = run("score a.csv --require fnr_macro<=0.1", files=files)
    assert (ran.status, "but it is 0.3" in ran.err) == (1, True)

    acc = se.Multiclass().update(true, predicted)
    assert acc.fnr("macro") == acc.compute("fnr_macro")["fnr_macro"] == close(0.3)
    assert acc.fnr("macro", zero_division=0) == close(0.075)
    assert np.isnan(se.Binary().update([1], [1]).fpr())

    missed = se.Metric("missed", lambda c: c.fn / c.support, higher_is_better=False)
    assert acc.compute(missed.averaged("macro")) == close({"missed_macro": 0.3})
    unmarked = se.Metric("missed", lambda c: c.fn / c.support, average="macro")
    with pytest.raises(se.InconclusiveError, match="higher_is_better=False"):
        acc.require(unmarked <= 0.1)


def test_an_undefined_value_of_a_group_is_nan_and_not_its_worst():
    acc = se.Grouped(se.Binary())
    acc.update([1, 1, 0, 0, 1, 0], [1, 1, 0, 0, 0, 1], by=list("aabbcc"))
    assert [each["f1"] for each in acc.compute("f1").values()] == close([1, np.nan, 0])
    assert acc.compute("f1", zero_division=0)["b"] == {"f1": 0}
    assert [each["key"] for each in acc.report(sort="f1").groups] == ["c", "a", "b"]
    # Inside an average, a label that is never predicted still counts as 0, as in scikit-learn.
    many = se.Grouped(se.Multiclass()).update([0, 1], [0, 0], by="a")
    assert many.compute("precision_macro")["a"] == {"precision_macro": 0.25}
    assert many.mean("precision_macro") == 0.25


def test_a_macro_roc_auc_leaves_out_labels_with_no_curve():
    true = np.array([[1, 0, 0, 1], [0, 1, 0, 1], [1, 1, 0, 1], [0, 0, 0, 1]])
    scores = np.random.default_rng(0).random(true.shape)
    acc = se.Multilabel(4, curves=True).update(true, y_score=scores)
    assert acc.roc_auc("macro") == close(roc_auc_score(true[:, :2], scores[:, :2]))
    assert "leave out 2 labels" in str(acc.report())


@pytest.fixture(scope="module")
def tied_scores():
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, 200_000)
    apart = 0.7 + (true - 0.5) * rng.random(len(true)) * 0.5
    scores = np.where(
        np.arange(len(true)) % 2, 0.7 - true * 1e-10 + rng.random(len(true)) * 1e-10, apart
    )
    return true, scores


def test_a_gate_must_hold_at_both_bounds_of_a_curve(tied_scores):
    true, scores = tied_scores
    acc = se.Binary().update(true, y_score=scores)
    low, high = acc.bounds("roc_auc")
    assert low <= roc_auc_score(true, scores) < 0.8 < acc.roc_auc() < high
    grouped = se.Grouped(se.Binary()).update(true, y_score=scores, by="all")
    both = se.Comparison(se.Binary()).update(true, score_a=scores, score_b=scores)
    for check, name in [
        (acc.require, "roc_auc"),
        (grouped.require_each, "roc_auc"),
        (both.require, "b.roc_auc"),
    ]:
        with pytest.raises(se.InconclusiveError, match="max_bins"):
            check(f"{name}>=0.8")
        check(f"{name}>=0.7")
        with pytest.raises(se.GateError) as raised:
            check(f"{name}<0.7")
        assert raised.value.verdicts[0]["verdict"] == "failed"
    with pytest.raises(se.GateError, match=r"but it is 0\.7"):
        se.Binary(max_bins=None).update(true, y_score=scores).require("roc_auc>=0.8")


@pytest.fixture(scope="module")
def fraud_logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fraud")
    script = ROOT / "docs" / "examples" / "make_fraud_logs.py"
    subprocess.run([sys.executable, script], cwd=folder, check=True)
    rows = pd.read_json(folder / "payments.jsonl", lines=True)
    labelled = pd.read_json(folder / "chargebacks.jsonl", lines=True).id
    rows["label"] = rows.id.isin(labelled)
    rows["day"] = pd.to_datetime(rows.ts).dt.floor("D")
    deadline = pd.to_datetime(rows.ts).max() - pd.Timedelta("14D")
    flags = (
        f"{folder}/payments.jsonl --truth {folder}/chargebacks.jsonl --id id --task binary "
        "--score score --time ts --every day --wait 14d --unlabelled 0 --format json"
    )
    is_waiting = ~rows.label & (pd.to_datetime(rows.ts) > deadline)
    return flags, rows[~rows.day.isin(rows.day[is_waiting])]


@pytest.mark.parametrize("command", ["score --save s", "follow --once --state s"])
def test_windows_that_wait_for_labels_are_not_judged(run, fraud_logs, command):
    flags, closed = fraud_logs
    precision = precision_score(closed.label, closed.score >= 0.5)
    gates = f"--require precision>={precision + 0.005} --require-each precision>=0.99 --last 3"
    report = json.loads(run(command, flags, gates).out)
    on_total, on_each = report["gates"]
    assert (on_total["verdict"], on_total["value"]) == ("failed", close(precision))
    assert {cell["window"][:10] for cell in on_each["failing"]} == {
        str(day.date()) for day in sorted(set(closed.day))[-3:]
    }
    assert report["metrics"]["precision"] == close(precision)
    assert report["provisional"]["closed_rows"] == len(closed)
    assert report["provisional"]["metrics"]["precision"] > precision + 0.005

    state = se.load("s")
    assert state.compute("precision") == close({"precision": precision})
    assert state.closed().rows == len(closed)
    assert state.report().to_dict() == run("report s --format json").json
    assert str(state.report()) + "\n" == run("report s").out
    assert state.alarms("accuracy>=0.9") == []
    assert run("report s --alarm accuracy>=0.9").status == 0
    with pytest.raises(se.GateError, match="closed windows"):
        state.require(f"precision>={precision + 0.005}")
    for part in (state.total(), state.last("1d"), state.total().at_threshold(0.9)):
        with pytest.raises(se.InconclusiveError, match="labels are still due"):
            part.require("precision>=0.5")
    assert next(iter(state.buckets().values())).require("precision>=0.5")


def test_reading_a_state_never_looks_at_the_machines_clock(monkeypatch):
    day = 86_400
    times = (time.time() + day * np.array([0, 30])).repeat([10_000, 50])
    acc = se.Windowed(se.Binary(), "1d").update(np.ones(10_050), times == times[0], time=times)
    for later in (0, 40 * day):
        monkeypatch.setattr(time, "time", lambda later=later: times[0] + later)
        with pytest.raises(se.GateError, match="fails in 1 of 1"):
            acc.require_each("recall>=0.5", last=1)


def test_a_pickled_template_reads_times_as_its_original(run):
    Path("a.csv").write_text("label,pred,t\n1,1,20240105\n")
    for options, year in (({}, 2024), ({"unit": "s"}, 1970)):
        template = se.Grouped(se.Windowed(se.Binary(), "1d", **options))
        for each in (template, pickle.loads(pickle.dumps(template))):
            acc = se.evaluate(each, "a.csv", time="t", by="label")
            assert [start.year for start in acc.total().buckets()] == [year]


def equally_good_models(seed, loss_in_group_0=0.0):
    rng = np.random.default_rng(seed)
    group = np.arange(20).repeat(300)
    true = rng.integers(0, 2, len(group))
    a = true ^ (rng.random(len(true)) < 0.2)
    b = true ^ (rng.random(len(true)) < 0.2 + loss_in_group_0 * (group == 0))
    return se.Grouped(se.Comparison(se.Binary())).update(true, a, b, by=group)


def named_groups(acc):
    return [
        group["key"]
        for group in acc.report().groups
        if {"better", "worse"} & set(group["verdicts"].values())
    ]


def test_verdicts_over_many_groups_are_corrected_for_their_number():
    named = failed = 0
    for seed in range(20):
        acc = equally_good_models(seed)
        named += bool(named_groups(acc))
        try:
            acc.require_each("accuracy.high>=0")
        except se.GateError:
            failed += 1
    assert max(named, failed) <= 2  # Without the correction, 18 and 8 are expected.

    regressed = equally_good_models(0, loss_in_group_0=0.2)
    assert named_groups(regressed) == [0]
    with pytest.raises(se.GateError, match="fails in 1 of 20 groups, as B minus A: 0 "):
        regressed.require_each("accuracy.high>=0")


def test_holms_method_is_that_of_statsmodels():
    pvalues = np.random.default_rng(0).random(50) ** 8
    assert holm(pvalues).tolist() == multipletests(pvalues, method="holm")[0].tolist()


@pytest.fixture
def regression(run):
    """Model B has many more false positives."""
    true = np.arange(2000) % 2
    old = np.where(true, 0.9, 0.1)
    new = np.where(np.arange(2000) % 10 == 0, 0.8, old)
    pd.DataFrame({"label": true, "old": old, "new": new}).to_csv("a.csv")
    return se.Comparison(se.Binary()).update(true, score_a=old, score_b=new)


@pytest.mark.parametrize(
    ("gate", "status", "words"),
    [
        ("log_loss<=0.2", 2, "b.log_loss<=0.2 for model B's own value"),
        ("b.log_loss<=0.2", 1, "it is 0.2558"),
        ("a.log_loss<=0.2", 0, "it is 0.1054"),
        ("diff.log_loss<=0.2", 0, "it is 0.1504"),
        ("log_loss<=0", 1, "the difference, B minus A, is 0.1504"),
        ("b.recall.low>=0.99", 0, "holds"),
        ("fpr.high>=0", 2, "gain.fpr.high>=0"),
        ("gain.fpr.high>=0", 1, "it is -0.1"),
        ("gain.precision.high>=0", 1, "it is -0.1"),
        ("gain.recall.high>=0", 0, "holds"),
    ],
)
@pytest.mark.parametrize("jackknife", ["", "--jackknife"])
def test_a_gate_on_two_models_says_which_value_it_tests(
    run, regression, gate, status, words, jackknife
):
    ran = run("compare a.csv --task binary --score old --score new --require", gate, jackknife)
    assert (ran.status, words in ran.out + ran.err) == (status, True), ran


def test_two_models_that_rank_a_few_rows_alike_are_not_known_to_be_equal():
    scores = [0.1, 0.2, 0.8, 0.9]
    both = se.Comparison(se.Binary()).update([0, 0, 1, 1], score_a=scores, score_b=scores)
    with pytest.raises(se.GateError):
        both.require("diff.roc_auc.low>=-0.01")


def test_each_models_own_values_in_python(regression):
    assert regression.compute("a.fpr", "b.fpr", "diff.fpr", "gain.fpr") == close(
        {"a.fpr": 0, "b.fpr": 0.2, "diff.fpr": 0.2, "gain.fpr": -0.2}
    )
    assert regression.difference("b.fpr") == regression.b.interval("fpr")
    difference = regression.difference("fpr")
    assert regression.difference("gain.fpr") == close((-0.2, -difference.high, -difference.low))
    cost = se.Metric("cost", lambda c: c.fp / c.total, higher_is_better=False)
    assert regression.require("b.cost<=0.2", metrics=[cost]) == close({"b.cost": 0.1})
    with pytest.raises(se.InputError, match="ambiguous"):
        regression.require(cost <= 0.2)
    with pytest.raises(se.InputError, match="only one"):
        regression.b.compute("b.fpr")


@pytest.mark.parametrize("label", ["::error::x", " ::error::x", "a ##[error]x"])
@pytest.mark.parametrize("format", ["table", "markdown", "csv"])
def test_a_label_cannot_be_a_ci_command(run, label, format):
    acc = se.Grouped(se.Multiclass()).update([label] * 40, ["b"] * 40, by=label)
    acc.save("s")
    ran = run("report s --require-each accuracy>0.5 --title ::title --format", format)
    for line in (ran.out + ran.err).splitlines():
        assert not line.lstrip().startswith("::")
        assert "##[" not in line


@pytest.mark.parametrize("label", ["sort by=name", "it's y_true=1", "use Binary"])
def test_an_error_quotes_a_label_unchanged(run, label):
    files = {"a.csv": f"label,pred\n{label},a\n"}
    error = run("score a.csv --labels a,b", files=files).err
    assert repr(label) in error
    assert "declare it in --labels" in error


@pytest.mark.parametrize(
    ("template", "true", "silent", "gate", "weight"),
    [
        (se.Binary(), [1, 0] * 50, [0] * 100, "precision>=0.9", 0.001),
        (se.Binary(), [1, 0] * 50, [1] * 100, "npv>=0.9", 1),
        (se.Binary(), [1, 0] * 50, [0] * 100, "positive_likelihood_ratio>=5", 1),
        (se.Multiclass(), [*range(20)] * 5, [0] * 100, "mcc>=0.5", 1),
        (
            se.Multilabel(),
            np.eye(20)[[*range(20)] * 5],
            np.zeros((100, 20)),
            "precision_micro>=0.9",
            1,
        ),
        (
            se.Multilabel(),
            np.eye(20)[[*range(20)] * 5],
            np.zeros((100, 20)),
            "precision_macro>=0.9",
            1,
        ),
    ],
)
def test_a_group_that_the_model_ignores_fails(template, true, silent, gate, weight):
    nearly_right = np.array(true)
    nearly_right[1] = nearly_right[0]
    acc = se.Grouped(template).update(true, nearly_right, by="a")
    acc.update(true, silent, by="b", sample_weight=[weight] * 100)
    with pytest.raises(se.GateError, match="fails in 1 of 2 groups: b"):
        acc.require_each(gate)


LATE = "follow p --truth t --id id --task binary --time ts --every day --wait 2d --state s --once"


def days_of_rows(days, predicted=1, prefix=""):
    """Return 40 predictions a day in January, and their labels, which are all 1."""
    ids = [(day, f"{prefix}{day}-{row}") for day in days for row in range(40)]
    predictions = [
        {"id": id, "pred": predicted, "ts": f"2024-01-{day:02}T12:00"} for day, id in ids
    ]
    labels = [{"id": id, "label": 1} for _, id in ids]
    return ["".join(json.dumps(row) + "\n" for row in rows) for rows in (predictions, labels)]


@pytest.mark.parametrize(
    "check", ["--require-each accuracy>=0.9 --last 3", "--alarm accuracy>=0.9"]
)
def test_nothing_passes_on_old_windows_once_labels_have_stopped(run, check):
    predictions, _ = days_of_rows(range(1, 21))
    _, labels = days_of_rows(range(1, 11))
    ran = run(LATE, check, "--format json", files={"p": predictions, "t": labels})
    assert verdict_of(ran) == "inconclusive"
    assert "labels have stopped" in ran.err


def test_predictions_that_come_after_their_wait_are_accounted_for(run):
    predictions, labels = days_of_rows(range(1, 11))
    gate = "--require accuracy>=0.9 --format json"
    assert verdict_of(run(LATE, gate, files={"p": predictions, "t": labels})) == "passed"
    for name, backfill in zip("pt", days_of_rows([4], predicted=0, prefix="late"), strict=True):
        with open(name, "a") as log:
            log.write(backfill)
    assert verdict_of(run(LATE, gate)) == "inconclusive"
    with pytest.raises(se.InconclusiveError, match="after their wait had ended: 40"):
        se.load("s").require("accuracy>=0.9")
    assert verdict_of(run(LATE, gate, "--require skipped_share<=0.05")) == "failed"
    assert verdict_of(run(LATE, gate, "--on-bad-row skip")) == "passed"
