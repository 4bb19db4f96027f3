"""What tools write for a missing value is never a class, and a real class is never missing."""

import pytest

import streameval as se
from streameval.files.label_checks import check_labels
from tests.files.tables import json_lines, labels_of, lines, refusal, rows_and_accuracy, scored

SKIP = "score a.csv --on-bad-row skip --format json"
MULTILABEL = "--task multilabel"


def rows_file(rows):
    return {"a.csv": lines(f"label,pred / {rows}")}


@pytest.mark.parametrize("task", ["multiclass", "binary"])
@pytest.mark.parametrize("mark", ["?", ".", ".a", "-", "-nan", "#NV", "#WERT!", "#N/D", "<NA>"])
def test_other_tools_markers_are_missing_among_numbers(run, mark, task):
    files = rows_file(f"1,1 / 0,0 / {mark},{mark} / 1,0")
    message = refusal(run("score a.csv --task", task, files=files))
    assert "line 4" in message
    assert "--on-bad-row skip" in message
    assert rows_and_accuracy(run(SKIP, "--task", task).json) == (3, pytest.approx(2 / 3))


@pytest.mark.parametrize("flags", ["", MULTILABEL])
@pytest.mark.parametrize("word", ["?", ".", "-", "None", "NA", "nan", "#NV", "#", "#metoo!"])
def test_markers_are_labels_among_words(run, word, flags):
    report = scored(run, "a.csv", flags, files=rows_file(f"{word},{word} / NN,NN / 1,1"))
    assert (report["rows"], set(labels_of(report))) == (3, {word, "NN", "1"})


@pytest.mark.parametrize("flags", ["", MULTILABEL])
@pytest.mark.parametrize("mark", ["<NA>", "#WERT!", "#¡VALOR!", "#N/D"])
def test_some_are_missing_among_words_unless_declared(run, mark, flags):
    files = rows_file(f"a,a / {mark},{mark} / a,b")
    assert "line 3" in refusal(run("score a.csv", flags, files=files))
    assert run(SKIP, flags).json["rows"] == 2
    assert scored(run, "a.csv --labels", f"a,b,{mark}", flags)["rows"] == 3


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    "rows",
    ["1,1 / 0,0 / 1,unsure / NA,NA", "NA,NA / 1,unsure / 1,1 / 0,0", "1,no / NA,1 / 1,1 / 0,0"],
)
def test_a_word_among_the_predictions_makes_no_class_of_a_missing_true_label(run, rows):
    assert "--on-bad-row skip" in refusal(run("score a.csv", files=rows_file(rows)))
    assert rows_and_accuracy(run(SKIP).json) == (3, pytest.approx(2 / 3))
    assert scored(run, "a.csv --labels 0,1,NA,unsure,no")["rows"] == 4


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("rows", ["1,1 / NA,NA / 0,1 / X,1", "1,1 / 0,None / 1,unsure / 0,0"])
def test_a_marker_beside_true_words_or_among_worded_answers_is_a_label(run, rows):
    assert rows_and_accuracy(scored(run, "a.csv", files=rows_file(rows))) == (4, 0.5)


def test_a_follower_that_resumes_knows_that_the_true_labels_are_numbers(run):
    follow = "follow a.csv --state s --once --on-bad-row skip --format json"
    assert run(follow, files=rows_file("1,1 / 0,0 / 1,unsure")).json["rows"] == 3
    assert run(follow, files=rows_file("1,1 / 0,0 / 1,unsure / NA,NA")).json["rows"] == 3


def test_a_follower_reads_rs_unquoted_na_as_score_does(run):
    files = {"a.csv": lines('"label","pred" / "EU","EU" / NA,NA / "NA","NA" / "EU","AS"')}
    ran = run("follow a.csv --state s --once --on-bad-row skip --format json", files=files)
    assert rows_and_accuracy(ran.json) == rows_and_accuracy(run(SKIP).json)
    assert ran.json["rows"] == 3


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("mark", ["nan", "None", "NA", "\"['a', None]\"", "\"['a', nan]\""])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_bare_marker_among_lists_is_missing(run, mark, is_first):
    good = "\"['a', 'b']\",['a'] / ['None'],['None'] / [],[]"
    expected = scored(run, "a.csv", MULTILABEL, files=rows_file(good))
    rows = f"{mark},{mark} / {good}" if is_first else f"{good} / {mark},{mark}"
    message = refusal(run("score a.csv", MULTILABEL, files=rows_file(rows)))
    assert f"line {2 if is_first else 5}" in message
    assert "--on-bad-row skip" in message
    report = run(SKIP, MULTILABEL).json
    assert (report["rows"], report["labels"]) == (3, expected["labels"])


def test_a_bare_marker_among_json_lists_is_missing(run):
    records = json_lines({"label": ["a"], "pred": ["a"]}, {"label": "nan", "pred": ["a"]})
    assert "line 2" in refusal(run("score a.jsonl", MULTILABEL, files={"a.jsonl": records}))


def test_a_missing_set_of_predictions_has_a_remedy_that_works(run):
    files = rows_file("['a'],['a'] / ['b'],nan")
    message = refusal(run("score a.csv", MULTILABEL, files=files))
    assert "write []" in message
    assert "--unknown" not in message
    assert scored(run, "a.csv", MULTILABEL, files=rows_file("['a'],['a'] / ['b'],[]"))["rows"] == 2


@pytest.mark.parametrize("flags", [MULTILABEL, "--extract [A-Z]"])
def test_rs_na_is_not_quoted_as_something_else(run, flags):
    files = {"a.csv": lines('"label","pred" / "A","A" / "B",NA / "B","B"')}
    message = refusal(run("score a.csv", flags, files=files))
    assert "line 3" in message
    assert "missing" in message
    assert "\\N" not in message


def test_no_answer_is_extracted_from_a_spreadsheets_error(run):
    files = rows_file("A,#N/A / B,B")
    report = scored(run, "a.csv --extract [AB] --labels A,B --unknown miss", files=files)
    assert rows_and_accuracy(report) == (2, 0.5)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(("sign", "remedy", "rows"), [("!=", "not in", 2), ("=", "in", 2)])
def test_asking_for_empty_cells_is_unclear_with_na_among_numbers(run, sign, remedy, rows):
    files = {"a.csv": lines("label,pred,v / 1,1,NA / 1,1,1 / 0,0,2.5 / 0,0,")}
    condition = f'v {remedy} ("", "NA")'
    assert condition in refusal(run("score a.csv --where", f'v{sign}""', files=files))
    assert scored(run, "a.csv --where", Word(condition))["rows"] == rows


def test_na_is_found_among_many_distinct_numbers(run):
    rows = "".join(f"1,1,{row}.5\n" for row in range(5000))
    assert (
        scored(run, 'a.csv --where v!=""', files={"a.csv": f"label,pred,v\n{rows}"})["rows"] == 5000
    )
    files = {"a.csv": f"label,pred,v\n{rows}1,1,NA\n"}
    assert "among numbers" in refusal(run('score a.csv --where v!=""', files=files))


def test_shards_that_are_added_up_are_checked_for_a_missing_true_label():
    acc = se.Multiclass().update(["1", "0", "1", "NA"], ["1", "0", "unsure", "NA"])
    with pytest.raises(se.InputError, match="'NA' marks a missing label"):
        check_labels(acc)


def test_na_among_words_is_a_value_and_a_group(run):
    files = {"a.csv": lines("label,pred,v / 1,1,NA / 1,1,EU / 0,0,")}
    assert scored(run, 'a.csv --where v!=""', files=files)["rows"] == 2
    assert "NA" in run("score a.csv --by v").out


class Word:
    """One argument of the command, although it has spaces."""

    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text
