"""No flag is dropped in silence."""

import pyarrow as pa
import pytest
from pyarrow import parquet

import streameval as se
from tests.files.tables import lines, refusal, scored

FILES = {
    "a.csv": lines("label,p,s,t / 1,1,0.8,2024-01-01 / 0,0,0.2,2024-01-02"),
    "b.csv": lines("label,pred / 1,1 / 0,0"),
    "c.conll": "word B-a B-a\n",
}


@pytest.mark.parametrize(
    ("arguments", "idle"),
    [
        ("a.csv --task binary --score s --pred p", "--threshold 0.9"),
        ("b.csv --task binary", "--threshold 0.9"),
        ("b.csv", "--threshold 0.9"),
        ("b.csv", "--scores logit"),
        ("b.csv", "--curves"),
        ("b.csv", "--calibration"),
        ("b.csv", "--ranking"),
        ("b.csv", "--top-k 2"),
        ("b.csv", "--max-bins 100"),
        ("b.csv", "--positive 1"),
        ("b.csv", "--scheme IOB2"),
        ("b.csv", "--tags O"),
        ("b.csv", "--ids"),
        ("b.csv", "--sheet Q2"),
        ("b.csv", "--records samples"),
        ("b.csv", "--columns x,y,z"),
        ("b.csv", "--pair-by-row"),
        ("b.csv", "--id label"),
        ("b.csv", "--repeated last"),
        ("b.csv", "--repeated error"),
        ("b.csv", "--unlabelled skip"),
        ("b.csv", "--unlabelled error"),
        ("b.csv", "--time-format %Y"),
        ("b.csv --where label=1", "--time-format %Y"),
        ("b.csv", "--every 1h"),
        ("b.csv", "--keep 3"),
        ("b.csv", "--unit ms"),
        ("b.csv", "--timezone UTC"),
        ("b.csv", "--max-groups 5"),
        ("b.csv --time label --every 1", "--unit ms"),
        ("a.csv --pred p --time t --time-format %Y-%m-%d", "--unit ms"),
        ("a.csv --score s", "--unknown miss"),
        ("a.csv --score s", "--extract 1"),
        ("a.csv --score s --no-curves", "--max-bins 100"),
        ("c.conll --task spans", "--ignore-case"),
        ("d.parquet", "--encoding latin-1"),
    ],
)
def test_a_flag_that_would_have_no_effect_is_refused(run, arguments, idle):
    parquet.write_table(pa.table({"label": [1], "pred": [1]}), "d.parquet")
    assert run("score", arguments, files=FILES).status == 0
    assert idle.split()[0] in refusal(run("score", arguments, idle))


def test_a_threshold_beside_predicted_labels(run):
    ran = run("score a.csv --score s --pred p --threshold 0.9", files=FILES)
    assert "--threshold would have no effect" in refusal(ran)


@pytest.mark.parametrize(
    "twice",
    [
        "--truth absent.csv --truth b.csv",
        "--weight s --weight p",
        "--time t --time s",
        "--task binary --task multiclass",
        "--format csv --format json",
        "--ignore-case --no-ignore-case",
    ],
)
def test_a_flag_of_one_value_is_not_given_two(run, twice):
    message = refusal(run("score a.csv --pred p", twice, files=FILES))
    assert f"{twice.split()[0]} is given twice" in message


def test_a_flag_may_be_repeated_with_its_value(run):
    assert scored(run, "b.csv --task binary --task binary", files=FILES)["rows"] == 2


@pytest.mark.parametrize("command", ["score", "compare --pred pred p", "slices --over p"])
def test_whole_files_keep_every_window(run, command):
    rows = "".join(f"1,1,0,{step}\n" for step in range(300))
    name, *flags = command.split()
    files = {"a.csv": f"label,pred,p,t\n{rows}"}
    assert run(name, "a.csv --time t --every 1 --save s", *flags, files=files).status == 0
    state = se.load("s")
    assert len((state.total() if name == "slices" else state).buckets()) == 300


def test_a_follower_folds_old_windows(run):
    files = {"a.csv": "label,pred,t\n" + "".join(f"1,1,{step}\n" for step in range(300))}
    assert run("follow a.csv --time t --every 1 --state s --once", files=files).status == 0
    assert (len(se.load("s").buckets()), se.load("s").rows) == (288, 300)


@pytest.mark.parametrize(
    ("metric", "flag"),
    [
        ("roc_auc_macro", "--curves"),
        ("roc_auc[1]", "--curves"),
        ("ece[1]", "--curves"),
        ("recall_at_fpr_0.5_macro", "--curves"),
        ("log_loss", "--calibration"),
        ("mrr", "--ranking"),
    ],
)
def test_a_named_metric_turns_on_what_it_needs(run, metric, flag):
    rows = lines("label,p0,p1,p2 / 0,.5,.3,.2 / 1,.5,.4,.1 / 2,.1,.3,.6 / 1,.2,.2,.6")
    command = "score a.csv --score p0 p1 p2 --scores probability --format json"
    with_flag = run(command, flag, "--metric", metric, files={"a.csv": rows})
    assert with_flag.status == 0
    assert run(command, "--metric", metric) == with_flag
    assert run(command, "--require", f"{metric}>=0").status == 0
    assert run(command, flag.replace("--", "--no-"), "--metric", metric).status == 2
