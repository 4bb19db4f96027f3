"""Predictions as language models, Spark, R, fastText and spreadsheets write them."""

import json
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.files.formats import text, workbook

ANSWERS = {"a.csv": 'label,pred\nyes,yes\nno,"cannot tell"\nno,no\nyes,\nno,yes\n'}


@pytest.mark.parametrize("task", ["--labels yes,no", "--task binary --positive yes --negative no"])
def test_an_answer_that_is_no_label_is_a_miss(run, task):
    refused = run("score a.csv", task, files=ANSWERS).err
    assert ["--unknown miss" in refused, "--extract" in refused, "skip" in refused] == [1, 1, 0]
    assert "look better than it is" in run("score a.csv --on-bad-row skip", task).err
    assert run("score a.csv --on-bad-row skip --require unanswered<=1", task).status == 1
    found = run("score a.csv --unknown miss --metric f1_macro --format json --save s", task).json
    assert [found["metrics"][n] for n in ("accuracy", "f1_macro", "unanswered")] == [0.4, 0.5, 0.4]
    assert sorted(each["label"] for each in found["labels"]) == ["no", "yes"]
    assert [run(f"report s --require unanswered<={most}").status for most in (0.4, 0.3)] == [0, 1]


def test_misses_in_python(run):
    run("score a.csv --labels yes,no --unknown miss --save s", files=ANSWERS)
    acc = se.Multiclass(["yes", "no"], unknown="miss")
    acc.update(["yes", "no", "no", "yes", "no"], ["yes", "cannot tell", "no", None, "yes"])
    assert acc == se.load("s") == se.evaluate(se.Multiclass(["yes", "no"]), "a.csv", unknown="miss")
    with pytest.raises(se.InputError, match=r"y_true.*not one of the labels"):
        acc.update(["maybe"], ["yes"])
    with pytest.raises(se.MergeError, match="unknown is 'miss' in one and 'error'"):
        acc.merge(se.Multiclass(["yes", "no"]))
    assert "name them with --labels" in run("score a.csv --unknown miss").err
    assert "does not apply" in run("score a.csv --unknown miss --task multilabel").err


def test_extract(run):
    files = {"a.csv": 'label,pred\nA,"So, answer: a"\nB,Answer: C\nB,I refuse\nC,ANSWER:C or B\n'}
    command = r"score a.csv --labels A,B,C --ignore-case --extract answer:\s*(\w) --format json"
    assert "line 4, column 'pred': --extract finds nothing in 'I" in run(command, files=files).err
    metrics = run(command, "--unknown miss").json["metrics"]
    assert (metrics["accuracy"], metrics["unanswered"]) == (0.5, 0.25)
    assert "not a valid regular expression" in run("score a.csv --extract (").err
    files = {"b.csv": 'label,pred\na|b,"It is #b, and #a."\n,None.\n'}
    command = r"score b.csv --task multilabel --extract #(\w) --require subset_accuracy>=1"
    assert run(command, files=files).status == 0


def vector(*values, **sparse):
    return {"type": int(not sparse), "size": None, "indices": None, "values": values, **sparse}


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        ([[1], [0]], "--pred x"),
        ([[1, 0], [0]], "--pred x.0"),
        ([[{"label": 1, "score": 0.9}], [{"label": 0, "score": 0.8}]], "--pred x.0.label"),
        ([[0.1, 0.9], [0.8, 0.2]], "--task binary --score x.1"),
        ([[0.1, 0.9], [0.8, 0.2]], "--task binary --score x"),
        ([[0.1, 0.9], [0.8, 0.2]], "--task binary --score x --positive 0"),
        ([[0.9], [0.2]], "--task binary --score x"),
        ([[0.9, 0.1], [0.2, 0.8]], "--labels 1,0 --score x"),
        ([vector(0.1, 0.9), vector(0.8, 0.2)], "--score x"),
        ([vector(0.1, 0.9), vector(1.0, size=2, indices=[0])], "--score x"),
        ([vector(0.1, 0.9), vector(1.0, size=2, indices=[0])], "--task binary --score x"),
        ([vector(0.1, 0.9), vector(0.8, 0.2)], "--task binary --score x.1"),
    ],
)
def test_lists_and_vectors(run, cells, flags):
    frame = pd.DataFrame({"label": [1, 0], "x": cells})
    frame.to_parquet("a.parquet")
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_json("a.json", orient="records")
    frame.to_csv("a.csv")
    for name in ["a.parquet", "a.jsonl", "a.json"] + ["a.csv"] * isinstance(cells[0], list):
        ran = run("score", name, flags, "--require accuracy>=1 --expect-rows 2")
        assert (ran.status, ran.err) == (0, ""), name


def test_a_vector_for_a_positive_label_of_text_is_ambiguous(run):
    files = {"a": json.dumps({"label": "spam", "x": [0.1, 0.9]})}
    assert (
        "adding .0 or .1" in run("score a --task binary --positive spam --score x", files=files).err
    )


@pytest.mark.parametrize(
    ("rows", "flags", "labels"),
    [
        ("label,Grade1,Grade2/Grade2,1,9", "--score Grade1 Grade2", ["Grade2"]),
        ("label,Grade1,Grade2/2,1,9/1,9,1", "--score Grade1 Grade2", [1, 2]),
        ("label,p_a_1,p_a_2/a_2,1,9", "--score p_a_1 p_a_2 --labels a_2,a_1", ["a_2"]),
        ("label,p_G1,p_G2/G2,1,9/G1,9,1", "--score p_G1 p_G2", ["G1", "G2"]),
        ("label,p(dog),p(cat)/cat,1,9", "--score p(dog) p(cat) --labels cat,dog", ["cat"]),
        ("label,pDog,pCat/cat,1,9", "--score pDog pCat --labels cat,dog", ["cat"]),
        ("G1,G2,pred/0,1,G2", "--true G1 G2", ["G2"]),
        ("label,pred/1,[1]/2,it is [2]", r"--extract \[(\d)\]", [1, 2]),
        ("a,b,pred/0,1,b/1.0,False,a", "--true a b", ["a", "b"]),
        ("a,b,pred/0,1,b/1,0,a", "--true a b --labels b,a", ["b", "a"]),
        ("is_a,is_b,p_b,p_a/0,1,9,1/1,0,1,9", "--true is_a is_b --score p_b p_a", ["a", "b"]),
        ("n,y,p/0,1,0.9/1,0,0.1", "--true n y --task binary --positive y --score p", ["n", "y"]),
        ('"label" "pred"/"1" "a b" "a b"/"2" "c" "c"', "", ["a b", "c"]),
        ('"label","pred"/"x","a","a"/"y","b","b"', "", ["a", "b"]),
        ('"","label","pred"/"1","a","a"/"2","b","b"', "", ["a", "b"]),
        ("label\tpred/1\ta\ta/2\tb\tb", "", ["a", "b"]),
        ("label pred/1 a a/2 b b", "", ["a", "b"]),
        ('label,pred/"5\\"","5"""/"a \\"b\\", c","a ""b"", c"', "", ['5"', 'a "b", c']),
        ('label,pred/"c:\\",c:\\/"a\\""b",a\\"b', "", ['a\\"b', "c:\\"]),
    ],
)  # fmt: skip
@pytest.mark.usefixtures("any_blocks")
def test_tables(run, rows, flags, labels):
    found = run("score a.txt --format json", flags, files={"a.txt": rows.replace("/", "\n")}).json
    assert ([each["label"] for each in found["labels"]], found["metrics"]["accuracy"]) == (
        labels,
        1,
    )


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (
            "a,b,pred/1,1,a",
            "--true a b",
            "line 2: in one-hot labels, one of these columns must be 1",
        ),
        (
            "a,b,pred/0.3,0.7,a",
            "--true a b",
            "line 2: in one-hot labels, one of these columns must be 1",
        ),
        ("label,pred/a,a,x/b,a,y", "", "line 2: it has 3 fields"),
        ("id,label,pred" + "".join(f"/{n},1,1,0" for n in range(25)), "", "it has 4 fields"),
        ("label,p_c,p_b,p_d/a,1,2,3", "--score p_c p_b p_d --labels a,b,c", "named like others"),
        (
            "label,pred/yes,Yes",
            "--labels yes,no --unknown miss",
            "100% of the predictions match no label",
        ),
    ],
)
def test_tables_that_are_not_clear(run, rows, flags, message):
    assert message in run("score a.csv", flags, files={"a.csv": rows.replace("/", "\n")}).err


def test_a_vector_with_row_names_needs_no_column_name(run):
    pd.Series(["a", "b"]).to_csv("a.csv")
    files = {"t.csv": '"","x"\n"1","a"\n"2","b"\n'}
    assert run("score a.csv --truth t.csv --require accuracy>=1", files=files).status == 0


@pytest.mark.parametrize("after", ["", " 0.9"])
def test_fasttext(run, after):
    def lines(*rows, tail=""):
        return "".join(" ".join(f"__label__{n}{after}" for n in row) + f"{tail}\n" for row in rows)

    files = {"t.txt": lines("ab", "c", "a", tail=" some, text"), "p.txt": lines("ba", "ca", "a")}
    found = run("score p.txt --truth t.txt --task multilabel --format json", files=files).json
    assert found["metrics"]["f1_micro"] == pytest.approx(8 / 9)
    files = {"t.txt": lines(*"aba", tail=" some, text"), "p.txt": lines(*"abb")}
    found = run("score p.txt --truth t.txt --format json", files=files).json
    assert found["metrics"]["accuracy"] == 2 / 3


def test_a_quoted_line_break_is_whole_wherever_it_falls(run):
    for padding in range(-2, 3):
        filler = "x" * (text.PARSER_BYTES - len('a,a,\r\n"b\r') + padding)
        files = {"a.csv": f'label,pred,x\r\na,a,{filler}\r\n"b\r\nc","b\r\nc",\r\n'}
        assert run("score a.csv --require accuracy>=1", files=files).status == 0


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("other", ["", "\n", '{"label":true,"pred":"1"}\n'])
def test_a_line_means_the_same_whatever_is_beside_it(run, other):
    one = '{"label":1,"pred":1}'
    assert "not a JSON object" in run("score a", files={"a": f"{one}\n{one}{one}\n{other}"}).err
    files = {"b.csv": "label,pred\na,a\n\ufeffa,a\n" + ",\n" * bool(other)}
    assert run("score b.csv --require accuracy>=1", files=files).status == 0
    files = {"c.csv": "label,pred,t\na,a,0x10\n" + "a,a,0.5\n" * bool(other)}
    assert "line 2, column 't'" in run("score c.csv --time t --every 5", files=files).err


def test_a_fraction_is_one_key_from_any_format(run):
    keys = pa.array([0.5, 0.1], pa.float32())
    pq.write_table(pa.table({"label": [1, 1], "pred": [1, 1], "k": keys}), "a.parquet")
    files = {"a.csv": "label,pred,k\n1,1,0.5\n1,1,0.1\n1,1,0.10\n"}
    found = run("score a.csv a.parquet --by k --format json --save new", files=files).json
    assert [(g["key"], g["rows"]) for g in found["groups"]] == [(0.1, 2), (0.5, 2), ("0.10", 1)]
    se.Grouped(se.Multiclass()).update([1], [1], by=["0.5"]).save("old")  # As release 1.0 had it.
    assert [g["rows"] for g in run("report old new --format json").json["groups"]] == [2, 3, 1]


def save_workbook(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return book


def test_a_workbook(run):
    rows = [
        ["Review of the labels"],
        [],
        [None, "Site", "Label", "Prediction", "When"],
        [None, "north", 1, True, datetime(2024, 5, 1, 9)],
        [None, None, "007", "007 ", datetime(2024, 5, 2)],
        [],
        [None, "south", 0, 1.0, "2 May 2024"],
    ]
    book = save_workbook("a.xlsx", Empty=[], Notes=[["Read me"]], Data=rows)
    book["Data"].merge_cells("B4:B5")
    book.save("a.xlsx")
    found = run("score a.xlsx --by site --time when --every day --format json").json
    assert [(g["key"], g["metrics"]["accuracy"]) for g in found["groups"]] == [
        ("north", 1),
        ("south", 0),
    ]
    assert [each["rows"] for each in found["windows"]] == [1, 2]
    assert "the columns are 'Read me'" in run("score a.xlsx --sheet notes").err
    assert "'Site', 'Label'" in run("score a.xlsx --pred guess").err


def test_sheets_and_limits(run, monkeypatch):
    header = ["label", "pred"]
    book = save_workbook("a.xlsx", Old=[header, ["a", "#N/A"]], New=[header, ["a", "a"]])
    assert (
        "['Old', 'New'] all have the columns needed; choose with --sheet" in run("score a.xlsx").err
    )
    assert "no sheet is named 'Next'" in run("score a.xlsx --sheet Next").err
    assert "a.xlsx, sheet 'Old', row 2, column 'pred'" in run("score a.xlsx --sheet Old").err
    assert se.evaluate(se.Multiclass(), "a.xlsx", sheet="New").accuracy() == 1
    assert "not a whole .xlsx" in run("score b.xlsx", files={"b.xlsx": b"PK\x03\x04 cut"}).err
    book["Old"]["XFD1048576"] = 1
    book.save("far.xlsx")
    assert "reaches XFD1048576, past the limit" in run("score far.xlsx").err
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    assert "save the sheet as CSV" in run("score a.xlsx").err
