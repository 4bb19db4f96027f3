import gzip
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.files.formats import text
from streameval.files.formats.parquet import Parquet
from tests.kinds import close

CLEAN = "label,pred\nNA,NA\n007,None\n1,1\né,1\n"
EXPECTED = se.Multiclass().update(["NA", "007", "1", "é"], ["NA", "None", "1", "1"])


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", "\n,\n", "\n  \n")),
        "\ufeff" + CLEAN,
        "Results, final, really\n\n" + CLEAN,
        CLEAN.replace("label,pred", " Label ,PRED"),
        CLEAN.replace("1,1\né", "1.0,True\nlabel,pred\né"),
        CLEAN.replace("1,1\n", "1,1\n\ufeffLabel, PRED\n"),
        CLEAN.replace("1,1\n", '1,1\n\ufeff"label","pred"\n'),
        '{"label":"NA",\r"pred":"NA"}\n{"label":"007","pred":"None"}\n\n{"label":1,"pred":1}\n{"label":"é","pred":1}',
        ',label,x,pred,x\n0,NA,"a\n""b"",\nc",NA,\n1,007,5" disc,None,\n2,1,,1,\n3,"é",,1,\n',
        '{"label":"NA","pred":"NA"}\n\n{"pred":"None","label":"007"}\n{"label":1,"pred":1.0}\n{"label":"é","pred":true}',
    ],
)
def test_ordinary_files_give_the_clean_result(run, content):
    assert run("score a.csv --save s", files={"a.csv": content}).status == 0
    assert se.load("s") == EXPECTED


@pytest.mark.parametrize(
    ("template", "columns"),
    [
        (se.Multiclass(), {"y_true": [10, 2, -1], "y_pred": [2, 2, 10]}),
        (
            se.Multiclass(ignore=-1),
            {"y_true": [1, 2, -1], "y_pred": [-1, 2, 7], "sample_weight": [0.5, 2, 1]},
        ),
        (
            se.Multiclass(curves=True, scores="raw"),
            {"y_true": [0, 1, 1], "y_score": [[1, 0.5], [0.25, 2], [3, 1]]},
        ),
        (
            se.Multiclass(scores="confidence"),
            {"y_true": ["a", "b", "b"], "y_pred": ["a", "a", "b"], "y_score": [1, 0.5, 0.25]},
        ),
        (se.Binary(), {"y_true": [True, False, True], "y_score": [0, 0.25, 0.75]}),
        (se.Multilabel(), {"y_true": [[], ["a", "b c"], ["d,e"]], "y_pred": [["a"], ["a"], []]}),
        (se.Multilabel(), {"y_true": [[0, 1], [1, 1], [0, 0]], "y_score": [[0.1, 0.9]] * 3}),
    ],
)
def test_every_format_gives_the_state_that_python_does(tmp_path, template, columns):
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "a.csv.gz")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "a.json", orient="records", indent=1)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=2)
    frame.to_feather(tmp_path / "a.arrow")
    with pa.output_stream(tmp_path / "a.tsv.zst") as out:
        out.write(frame.to_csv(sep="\t").encode())
    expected = template.copy().update(**columns)
    for path in tmp_path.iterdir():
        assert se.evaluate(template, path, **{name: name for name in columns}) == expected, (
            path.name
        )
    assert (
        se.evaluate(template, tmp_path / "a.*", **{name: name for name in columns}).rows
        == 6 * expected.rows
    )


def test_label_sets_as_text(run):
    files = {"a.csv": "label;pred\na,b;a|b\n;[]\n['a', 'b'];['a' 'b']\n\"{'b'}\";b\n"}
    assert (
        run("score a.csv --task multilabel --format json", files=files).json["metrics"][
            "subset_accuracy"
        ]
        == 1
    )


def test_columns_name_their_labels(run):
    files = {"a.csv": "label;p_dog;p_cat\ncat;0,1;90%\ndog;0,8;0,2\n"}
    for more in ("", "--labels cat,dog"):
        assert (
            run("score a.csv --score p_dog p_cat --format json", more, files=files).json["metrics"][
                "accuracy"
            ]
            == 1
        )


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('label,pred,x\na,a,"1\n2"\n\n,b,3\n', "line 5, column 'label': the label is missing"),
        ("label,pred\na,a\nb\n", "line 3: it has 1 fields, and the header has 2"),
        ('{"label":"a","pred":"a"}\n{"label":\n', "line 2: it is not a JSON object"),
        (
            '{"label":"a","pred":"a"}\n{"label":"a"}\n',
            "line 2, column 'pred': the label is missing",
        ),
    ],
)
def test_a_bad_row_stops_the_run_or_is_counted(run, content, message):
    ran = run("score a.csv", files={"a.csv": content})
    assert (ran.status, ran.out) == (2, "")
    assert f"a.csv, {message}" in ran.err
    ran = run("score a.csv --on-bad-row skip --format json --save s")
    assert (ran.json["rows"], ran.json["skipped"], "skipped 1" in ran.err) == (1, 1, True)
    assert run("report s --format json").json == ran.json


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("", "a,b\n1,1\n", "the columns are 'a', 'b'; choose with --true"),
        ("", "label,y_true,pred\n1,1,1\n", "more than one column fits --true"),
        ("", "label,pred\n1,0.7\n", "scores go in --score"),
        (
            "",
            CLEAN.encode("latin-1"),
            "line 5: the text is not utf-8; name its encoding with --encoding",
        ),
        ("", CLEAN.encode("utf-16"), "--encoding"),
        ("", 'label,pred,x\na,a,"open\nb,b,c\n', "line 2: a quote opens"),
        ("", 'label,pred,x\na,a,"open\nb,b,"more\n', "line 2: a quote opens"),
        (
            "",
            "label,pred\na,a\npred,label\nb,a\n",
            "line 3: the header appears again, with its columns in",
        ),
        ("", b"label,pred,x\na,a,\xe9\n", "line 2: the text is not utf-8"),
        (
            "",
            "a,b,label,pred\n1,0,a,a\nlabel,pred,a,b\nb,b,2,0\n",
            "line 3: the header appears again",
        ),
        ("", "label,pred\r\r\na,a\r\r\nb\r\r\n", "line 3: it has 1 fields"),
        ("--scores confidence", CLEAN, "needs a column named by --score"),
        ("--by pred --sort accuracy.low", "label,pred\n,a\n", "no metric named"),
        ("", "", "it is empty"),
        ("", b"PAR1 but no more", "a.csv: "),
        ("./a.csv", CLEAN, "named twice"),
        ("b.csv", CLEAN, "b.csv: no such file"),
        ("--save a.csv", CLEAN, "one of the inputs"),
        ("--require f1_macor>0", CLEAN, "did you mean f1_macro"),
        ("--positive 1", CLEAN, "--positive does not apply"),
        ("--task binary --on-bad-row skip", CLEAN, "--positive"),
        ("--weight w", 'label,pred,w\na,a,"1,250"\n', "thousands"),
        ("--task multilabel", 'label,pred\n"[3, 5]","[0, 1]"\n', "--ids"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(run, arguments, content, message):
    ran = run("score a.csv", arguments, files={"a.csv": content})
    assert (ran.status, "Traceback" in ran.err) == (2, False)
    assert message in ran.err


def test_an_endless_line_is_refused(run, monkeypatch):
    monkeypatch.setattr(text, "HEAD_BYTES", 1 << 16)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr(text, "MAX_RECORD_BYTES", 1 << 17)
    assert "past the limit" in run("score a.csv", files={"a.csv": CLEAN + "x" * 10**6}).err


def test_another_encoding(run):
    assert (
        run(
            "score a.csv.gz --encoding utf-16 --save s",
            files={"a.csv.gz": gzip.compress(CLEAN.encode("utf-16"))},
        ).status
        == 0
    )
    assert se.load("s") == EXPECTED


def test_gates(run):
    run("score a.csv --save s", files={"a.csv": "label,pred\n1,1\n"})
    statuses = [
        run("report s", gate).status
        for gate in (
            "--require accuracy>=1",
            "--require accuracy<1",
            "--require cohen_kappa>=-1",
            "--expect-rows 2",
        )
    ]
    assert statuses == [0, 1, 1, 1]


def test_shards_merge_though_one_had_only_numbers(run):
    run("score a.csv --save a", files={"a.csv": "label,pred\n1,1\n"})
    run("score b.csv --save b", files={"b.csv": CLEAN.replace("\n1,1", "")})
    assert run("merge a b -o s").status == 0
    assert se.load("s") == EXPECTED


def test_labels_stay_text(run):
    files = {"a.csv": "label,pred\n=1+1,\x1b[31m[b]\n"}
    assert "label,'=1+1,f1,0.0" in run("score a.csv --format csv", files=files).out
    assert r"\x1b[31m[b]" in run("score a.csv").out


@pytest.mark.usefixtures("any_blocks")
def test_truth_by_row(run):
    files = {
        "gold.txt": "NA\n007\n1\né\n\n",
        "out.txt": "NA\r\nNone\r\n1\r\n1",
        "short.txt": "NA\n",
    }
    assert run("score out.txt --truth gold.txt --save s", files=files).status == 0
    assert se.load("s") == EXPECTED
    assert (
        "short.txt has 1 rows and gold.txt has 4 rows"
        in run("score short.txt --truth gold.txt").err
    )
    np.save("p.npy", np.eye(2)[[0, 1, 1]])
    np.save("t.npy", np.array([0, 1, 0]))
    assert run("score p.npy --truth t.npy --format json").json["metrics"]["accuracy"] == 2 / 3


@pytest.mark.parametrize(
    ("arguments", "files", "status"),
    [
        (
            "a.csv --score Cat_p dog_p --labels dog,cat",
            {"a.csv": "label,Cat_p,dog_p\ncat,9,1\n"},
            0,
        ),
        ("a.csv", {"a.csv": 'label, pred\n"caf\u00e9", "cafe\u0301"\n'}, 0),
        ("a.csv --task multilabel", {"a.csv": "label,pred\n[np.str_('a')],a\n"}, 0),
        ("a.csv --truth t.csv", {"a.csv": 'pred\na\nb\n""\n', "t.csv": 'label\na\n""\nb\n'}, 2),
        ("a.txt --truth t.txt", {"a.txt": "id,x\n1,a\n", "t.txt": "id,x\n1,a\n"}, 2),
        ("a.tsv", {"a.tsv": 'x\tlabel\tpred\n"Hi\ta\ta\nfoo\tb\ta\nbye"\tb\tb\n'}, 2),
        ("a.csv --save b.csv", {"a.csv": CLEAN, "b.csv": CLEAN}, 2),
    ],
)
def test_files_that_could_be_silently_misread(run, arguments, files, status):
    assert run("score", arguments, "--require f1_macro>=1", files=files).status == status


def test_truth_by_id(run):
    predictions = [{"id": 2, "pred": "b"}, {"id": 1, "pred": "a"}]
    files = {
        "gold.csv": "id,label\n1,a\n2,b\n",
        "p.json": json.dumps(predictions),
        "q.csv": "id,pred\n1,a\n1,a\n9,a\n",
    }
    assert (
        run("score p.json --truth gold.csv --id id --require accuracy>=1", files=files).status == 0
    )
    message = run("score q.csv --truth gold.csv --id id").err
    assert all(f"1 id is {kind}" in message for kind in ("missing", "extra", "repeated"))


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(CLEAN.encode())))
    )
    assert run("score - --format json").json == EXPECTED.report().to_dict()


def test_help_loads_nothing_heavy():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "streameval", "score", "--help"],
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, "numba" in ran.stderr, "pyarrow" in ran.stderr) == (0, False, False)


def test_without_the_extra_one_line_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "rich", None)
    assert run("score a.csv") == (
        2,
        "",
        "streameval: error: the command needs its extra: pip install 'streameval[cli]'\n",
    )


MULTILABEL = "--task multilabel"


@pytest.mark.parametrize(
    ("name", "key", "arguments"),
    [
        (
            "imagenet",
            None,
            "gluon_senet154.csv --true true_label --pred pred_label "
            "--score confidence --scores confidence",
        ),
        (
            "hpc_cv",
            None,
            "hpc_cv.csv --true obs --score VF F M L --scores probability --curves --calibration",
        ),
        (
            "nfl_elo",
            "all",
            "nfl_games.csv --task binary --true result1 --score elo_prob1 --ignore 0.5",
        ),
        ("ecg", "dnn.csv", f"dnn.csv --truth gold_standard.csv {MULTILABEL}"),
        ("ecg", "model_1.npy", f"model_1.npy --truth gold_standard.csv {MULTILABEL} --curves"),
        ("audioset", None, f"predictions.txt --truth labels.txt {MULTILABEL}"),
        (
            "goemotions",
            "qwen",
            f"qwen_*.json {MULTILABEL} --true true_labels --pred predicted_labels",
        ),
    ],
)
def test_real_files_as_they_are(run, dataset, monkeypatch, name, key, arguments):
    folder, expected = dataset(name)
    expected = expected[key] if key else expected
    monkeypatch.chdir(folder)
    metrics = (ran := run("score --format json", arguments)).json["metrics"]
    assert ran.err == ""
    if name == "imagenet":
        assert metrics["ece"] == close(expected["numpy_ece_15_bins"])
    shared = metrics.keys() & expected.keys()
    assert len(shared) >= 6
    assert {n: metrics[n] for n in shared} == close({n: expected[n] for n in shared})


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("a.json", "// mine\n[]", "not valid JSON"),
        ("a.conll --task spans", "", "it is empty"),
    ],
)
def test_a_file_that_is_not_what_its_name_says(run, arguments, content, message):
    assert message in run("score", arguments, files={arguments.split()[0]: content}).err


@pytest.mark.usefixtures("any_blocks")
def test_a_float_does_not_round_the_long_labels_beside_it(run):
    pairs = [(1.0, 1), *((2**60 + n, 2**60 + n) for n in range(5))]
    lines = "".join(json.dumps({"label": a, "pred": b}) + "\n" for a, b in pairs)
    assert run("score a --format json", files={"a": lines}).json["metrics"]["accuracy"] == 1


def test_parquet_batches_are_sized_as_they_will_be_in_memory(tmp_path):
    zeros = pa.FixedSizeListArray.from_arrays(np.zeros(6_000_000, np.int64), 100)
    pq.write_table(pa.table({"y": zeros}), tmp_path / "a", row_group_size=10_000)
    parts = Parquet("a", pa.OSFile(str(tmp_path / "a"))).parts(["y"])
    assert [len(rows) for part in parts for rows in part] == [20_000] * 3


def test_rows_like_a_header_of_numbers_are_rows(run):
    files = dict.fromkeys(["a.csv", "b.csv"], "0,1\n0,1\n1,0\n")
    ran = run("score a.csv --truth b.csv --task multilabel --true 0 1 --format json", files=files)
    assert ran.json["rows"] == 2


def test_a_path_is_not_taken_for_a_keyword(run, tmp_path):
    (tmp_path / "time=2024").mkdir()
    ran = run("score time=2024", files={"time=2024/a.csv": "label,pred\n,a\n"})
    assert "time=2024/a.csv, line 2" in ran.err


def test_states_grouped_in_different_orders_do_not_merge(run):
    files = {"a.csv": "label,pred,src,dst,t\n1,1,en,de,1700000000\n"}
    run("score a.csv --time t --by src dst --save 1", files=files)
    run("score a.csv --time t --by dst src --save 2")
    assert "in the order" in run("report 1 2").err
    assert [run("report 1 --by", by).status for by in ("src,DST", "dst")] == [0, 2]


def test_a_label_called_missing_is_not_missing(run):
    files = {"a.csv": "label,pred\na,a\nmissing,a\n,a\n"}
    ran = run("score a.csv --labels a,b --on-bad-row skip", files=files)
    assert "(bad label: 1, no label: 1)" in ran.err


def test_compare_fails_only_on_a_real_regression(run):
    files = {"a.csv": "label,old,same,worse\n" + "x,x,x,y\ny,y,y,y\n" * 20 + "x,x,y,x\n"}
    gate = "--require accuracy.high>=0 --pred old --pred"
    assert [run("compare a.csv", gate, new, files=files).status for new in ("same", "worse")] == [
        0,
        1,
    ]
    report = run(
        "score a.csv --pred same --by old --intervals --format json --require accuracy.low>0.8"
    ).json
    assert report["groups"][1]["intervals"]["accuracy"] == [pytest.approx(0.025 ** (1 / 20)), 1]


@pytest.mark.usefixtures("any_blocks")
def test_conll_columns_and_list_columns(run):
    true, predicted = [["B-a", "I-a"], ["I-a"]] * 3, [["B-a", "O"], ["I-a"]] * 3
    conll = (
        "-DOCSTART- -X- O O\r\n\r\n"
        + "New NNP B-a B-a\r\nYork\tNNP\tI-a\tO\r\n \r\n\r\n. . I-a I-a\r\n\r\n" * 3
    )
    pd.DataFrame({"y_true": true, "y_pred": predicted}).to_parquet("a.parquet")
    for file in ("a.conll", "a.parquet"):
        assert run("score", file, "--task spans --save s", files={"a.conll": conll}).status == 0
        assert se.load("s") == se.Spans().update(true, predicted)


PUBLISHED = {
    "arcada": 39.98,
    "drexel_cci": 26.30,
    "flytxt": 38.35,
    "mic-cis": 37.06,
    "sjtu_adapt": 40.42,
    "spinningbytes": 40.78,
    "uh_ritual": 41.86,
}


@pytest.mark.parametrize("system", PUBLISHED)
def test_wnut17_gives_the_published_f1(run, dataset, system):
    folder, _ = dataset("wnut17")
    ran = run(
        "score",
        folder / f"{system}.conll",
        "--truth",
        folder / "gold.conll",
        "--task spans --format json",
    )
    assert (round(100 * ran.json["metrics"]["f1_micro"], 2), ran.err) == (PUBLISHED[system], "")
