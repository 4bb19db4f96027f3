"""A cell is read as its writer meant it, or refused with a remedy that gives the right number."""

import pickle
from datetime import UTC, datetime

import openpyxl
import pytest

import streameval as se
from tests.files.tables import json_lines, labels_of, lines, refusal, rows_and_accuracy, scored


def one_file(text):
    return {"a.csv": lines(text)}


@pytest.mark.parametrize("task", ["multiclass", "binary"])
@pytest.mark.parametrize("one", ["+1", "+1.0", "tensor(1)", "np.int64(1)"])
def test_a_number_is_one_label_however_it_is_written(run, one, task):
    files = one_file(f"label,pred / {one},1 / -1,-1")
    assert rows_and_accuracy(scored(run, "a.csv --task", task, files=files)) == (2, 1.0)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("task", ["multiclass", "binary"])
@pytest.mark.parametrize("mark", ["", "NA", "NULL", "None", "nan", "\\N", "#N/A", "#DIV/0!"])
def test_a_marker_among_numbers_is_a_missing_label(run, mark, task):
    files = one_file(f"label,pred / 1,1 / 0,0 / {mark},1 / {mark},{mark or 0} / 1,0 / 0,1")
    message = refusal(run("score a.csv --task", task, files=files))
    assert "line 4" in message
    assert "--on-bad-row skip" in message
    report = run("score a.csv --on-bad-row skip --format json --task", task).json
    assert rows_and_accuracy(report) == (4, 0.5)


@pytest.mark.parametrize("order", ["a.csv b.csv", "b.csv a.csv"])
def test_what_na_means_does_not_depend_on_the_split_into_files(run, order):
    files = {"a.csv": lines("label,pred / NA,NA"), "b.csv": lines("label,pred / 1,1 / 0,1")}
    assert "missing label" in refusal(run("score", order, files=files))
    files = {"b.csv": lines("label,pred / EU,EU / EU,AS")}
    assert labels_of(scored(run, order, files=files)) == ["AS", "EU", "NA"]


@pytest.mark.parametrize("mark", ["\\N", "#N/A", "#VALUE!"])
def test_some_markers_are_missing_among_words_too(run, mark):
    files = one_file(f"label,pred / a,a / {mark},{mark} / a,b")
    assert "line 3" in refusal(run("score a.csv", files=files))
    assert rows_and_accuracy(run("score a.csv --on-bad-row skip --format json").json) == (2, 0.5)


def test_rs_na_is_missing_unless_it_is_quoted(run):
    files = one_file('"label","pred" / "EU","EU" / NA,NA / "NA","NA" / "EU","NA" / "EU","AS"')
    assert "line 3" in refusal(run("score a.csv", files=files))
    assert rows_and_accuracy(run("score a.csv --on-bad-row skip --format json").json) == (4, 0.5)


@pytest.mark.parametrize(
    ("rows", "labels"),
    [("1,1 / NA,NA", "1,NA"), ('"a","a" / NA,NA', "a,NA"), ("a,a / #N/A,#N/A", "a,#N/A")],
)
def test_a_declared_label_is_never_missing(run, rows, labels):
    report = scored(run, "a.csv --labels", labels, files=one_file(f"label,pred / {rows}"))
    assert rows_and_accuracy(report) == (2, 1.0)


def test_a_missing_prediction_is_counted_as_wrong_and_not_skipped(run):
    message = refusal(run("score a.csv", files=one_file("label,pred / 1,1 / 0,NA")))
    assert "--unknown miss" in message
    assert "skip" not in message
    assert rows_and_accuracy(scored(run, "a.csv --labels 0,1 --unknown miss")) == (2, 0.5)


@pytest.mark.parametrize("cell", ["#N/A", "=A3"])
def test_a_workbooks_error_or_uncomputed_formula_is_no_empty_label_set(run, cell):
    book = openpyxl.Workbook()
    for row in [["label", "pred"], ["a", None], ["a", cell]]:
        book.active.append(row)
    book.save("a.xlsx")
    assert "row 3" in refusal(run("score a.xlsx --task multilabel"))


def test_labels_that_differ_only_in_case(run):
    message = refusal(run("score a.csv", files=one_file("label,pred / cat,Cat / dog,dog")))
    assert "--ignore-case" in message
    assert "--labels" in message
    assert rows_and_accuracy(scored(run, "a.csv --ignore-case")) == (2, 1.0)
    assert rows_and_accuracy(scored(run, "a.csv --labels cat,Cat,dog")) == (2, 0.5)
    with pytest.raises(se.InputError, match="ignore_case=True"):
        se.evaluate(se.Multiclass(), "a.csv")


@pytest.mark.parametrize("flags", ["--labels yes,no", "--task binary --positive yes"])
def test_a_prediction_in_another_case_is_not_called_unanswered(run, flags):
    files = one_file("label,pred / yes,Yes / no,no")
    message = refusal(run("score a.csv", flags, files=files))
    assert "--ignore-case" in message
    assert "--unknown" not in message
    assert rows_and_accuracy(scored(run, "a.csv --ignore-case", flags)) == (2, 1.0)


@pytest.mark.parametrize("flags", ["", "--by label", "--task multilabel"])
@pytest.mark.parametrize(
    "rows",
    [
        "cat,0 / dog,1",
        "0,LABEL_0 / 1,LABEL_1",
        "yes,positive / no,negative",
        "pos,positive / neg,negative",
        "A,The answer is A. / B,I would say B.",
    ],
)
def test_sides_with_no_label_in_common_are_refused(run, rows, flags):
    files = one_file(f"label,pred / {rows}")
    assert "no label in common" in refusal(run("score a.csv", flags, files=files))


@pytest.mark.parametrize("rows", ["not spam,not_spam / spam,spam", "007,7 / 12,12"])
def test_one_class_with_a_spelling_for_each_side_is_refused(run, rows):
    assert "labels the same way" in refusal(
        run("score a.csv", files=one_file(f"label,pred / {rows}"))
    )


def test_free_text_is_refused_though_some_answers_are_labels(run):
    answers = "".join(f"yes,I think yes {n}\n" for n in range(20))
    files = {"a.csv": f"label,pred\nno,no\n{answers}"}
    assert "--extract" in refusal(run("score a.csv", files=files))
    report = scored(run, "a.csv --extract yes|no --labels yes,no --unknown miss")
    assert rows_and_accuracy(report) == (21, 1.0)


@pytest.mark.parametrize("rows", ["cat,dog / dog,cat", "3,7 / 4,9", "cat,dog / cat,fox"])
def test_a_model_may_get_every_row_wrong(run, rows):
    ran = run("score a.csv --format json", files=one_file(f"label,pred / {rows}"))
    assert rows_and_accuracy(ran.json) == (2, 0.0)


@pytest.mark.usefixtures("any_blocks")
def test_labels_among_words_are_shown_as_written(run):
    files = one_file("label,pred / True,True / False,unsure / unsure,False")
    report = scored(run, "a.csv", files=files)
    assert labels_of(report) == ["False", "True", "unsure"]
    assert list(se.evaluate(se.Multiclass(), "a.csv").labels) == labels_of(report)


@pytest.mark.parametrize(
    "form",
    [
        "tensor([{}])",
        "tensor([{}], device='cuda:0')",
        "array([{}], dtype=int8)",
        "tf.Tensor([{}], shape=(4,), dtype=int32)",
    ],
)
def test_printed_tensors_are_their_values(run, form):
    true, predicted = form.format("0, 1, 0, 0"), form.format("0, 0, 1, 0")
    files = one_file(f'label,pred / "{true}","{predicted}"')
    report = run("score a.csv --task multilabel --format json", files=files).json
    assert (report["metrics"]["f1_micro"], labels_of(report)) == (0, [0, 1, 2, 3])


def test_a_tensor_that_was_printed_in_part_is_refused(run):
    files = one_file('label,pred / "tensor([0, 1, ..., 0])","tensor([0, 0, ..., 0])"')
    assert "line 2" in refusal(run("score a.csv --task multilabel", files=files))


def days_of(windowed):
    return [f"{start:%Y-%m-%d}" for start in windowed.buckets()]


def timed(*times):
    return {"a.csv": "label,pred,t\n" + "".join(f"1,1,{each}\n" for each in times)}


@pytest.mark.parametrize(
    ("times", "remedy", "days"),
    [
        ([45292, 45293, 45400], "--time-format excel", ["2024-01-01", "2024-01-02", "2024-04-18"]),
        ([2023, 2024], "--time-format %Y", ["2023-01-01", "2024-01-01"]),
        ([0, 86400], "--unit s", ["1970-01-01", "1970-01-02"]),
    ],
)
def test_small_numbers_are_not_taken_for_seconds(run, times, remedy, days):
    message = refusal(run("score a.csv --time t --every 1d", files=timed(*times)))
    assert remedy in message.replace("'", "")
    scored(run, "a.csv --time t --every 1d --save s", remedy)
    assert days_of(se.load("s")) == days


@pytest.mark.usefixtures("any_blocks")
def test_each_time_is_read_alone_by_a_template_and_by_its_copy(run):
    seconds = int(datetime(2024, 1, 6, tzinfo=UTC).timestamp())
    scored(run, "a.csv", files=timed(20240105, *[seconds] * 5, 20240107083000, "2024-01-08"))
    template = se.Windowed(se.Binary(), "1d")
    for each in (template, pickle.loads(pickle.dumps(template)), template.empty_like()):
        days = days_of(se.evaluate(each, "a.csv", time="t"))
        assert days == ["2024-01-05", "2024-01-06", "2024-01-07", "2024-01-08"]


def test_a_mistyped_day_is_a_bad_row(run):
    assert "line 3" in refusal(run("score a.csv --time t", files=timed(20240105, 20240231)))


def test_score_columns_that_are_partly_named_after_the_labels_are_refused(run):
    files = one_file("label,p_dog,p_cat,p_other / cat,0.1,0.8,0.1 / dog,0.8,0.1,0.1")
    flags = "score a.csv --score p_dog p_cat p_other"
    assert "p_other" in refusal(run(flags, "--labels cat,dog,bird", files=files))
    assert rows_and_accuracy(run(flags, "--labels cat,dog,other --format json").json) == (2, 1.0)


def test_named_score_columns_beside_numbered_labels_are_refused(run):
    files = one_file("label,p_dog,p_cat / 0,0.2,0.8 / 1,0.9,0.1")
    assert "not one of the labels" in refusal(run("score a.csv --score p_dog p_cat", files=files))
    assert "p_dog" in refusal(run("score a.csv --score p_dog p_cat --labels 0,1"))


@pytest.mark.parametrize("label", ["sort by=name", "use Binary", "it's by=name", "labels=3"])
def test_an_error_quotes_a_label_unchanged(run, label):
    files = one_file(f"label,pred / a,a / {label},a")
    assert label in refusal(run("score a.csv --labels a,b", files=files))


def test_wekas_star_marks_the_chosen_class(run):
    files = one_file("label,p_a,p_b / a,*0.9,0.1 / b,0.2,*0.8 / b,*0.6,0.4")
    assert rows_and_accuracy(scored(run, "a.csv --score p_a p_b", files=files)) == (3, 2 / 3)
    report = scored(run, "a.csv --score p_a --positive a")
    assert report["metrics"]["brier"] == pytest.approx((0.01 + 0.04 + 0.36) / 3)


@pytest.mark.parametrize("weight", ["1,200.5", "1.200,5", "1\N{NO-BREAK SPACE}200,5"])
def test_a_weight_with_marks_for_thousands_and_decimals(run, weight):
    files = one_file(f'label,pred,w / 1,1,"{weight}" / 0,1,1200.5')
    assert rows_and_accuracy(scored(run, "a.csv --weight w", files=files)) == (2, 0.5)


def test_skipping_is_not_offered_for_scores_that_are_oddly_written(run):
    files = one_file("label,score / 1,~0.9 / 0,0.2")
    assert "--on-bad-row" not in refusal(run("score a.csv", files=files))


@pytest.mark.parametrize(
    ("scheme", "true", "predicted"),
    [("IO", "PER PER O LOC", "PER O O LOC"), ("suffix", "PER-B PER-I O LOC-B", "PER-B O O LOC-B")],
)
def test_tags_with_no_prefix_or_with_it_last(run, scheme, true, predicted):
    files = {"a.jsonl": json_lines({"label": true.split(), "pred": predicted.split()})}
    assert f"--scheme {scheme}" in refusal(run("score a.jsonl --task spans", files=files))
    report = scored(run, "a.jsonl --task spans --scheme", scheme)
    assert (report["metrics"]["f1_micro"], labels_of(report)) == (0.5, ["LOC", "PER"])
    acc = se.Spans(scheme=scheme).update([true.split()], [predicted.split()])
    assert se.from_bytes(acc.to_bytes()).f1("micro") == 0.5


@pytest.mark.parametrize(("scheme", "tag"), [("IO", "B-PER"), ("IO", "PER-B"), ("suffix", "B-PER")])
def test_a_tag_of_another_scheme_is_not_taken_for_a_type(scheme, tag):
    with pytest.raises(se.InputError, match=tag):
        se.Spans(scheme=scheme).update([[tag]], [["O"]])


@pytest.mark.parametrize(("short", "whole"), [("1e+05", "100000"), ("1.2e+07", "12000000")])
def test_rs_exponents_are_numbers_as_labels_and_ids(run, short, whole):
    files = one_file(f"label,pred / {short},{whole} / 2,2")
    assert rows_and_accuracy(scored(run, "a.csv", files=files)) == (2, 1.0)
    files = {
        "a.csv": lines(f"id,pred / {short},1 / 2,0"),
        "t.csv": lines(f"id,label / 2,0 / {whole},1"),
    }
    assert rows_and_accuracy(scored(run, "a.csv --truth t.csv --id id", files=files)) == (2, 1.0)


def test_codes_that_look_like_exponents_stay_text(run):
    codes = ["1e5", "100000", "2E10", "20000000000", "3E-12"]
    rows = "".join(f"{code},{code},{code}\n" for code in codes)
    files = {"a.csv": f"id,label,pred\n{rows}", "t.csv": f"id,label,pred\n{rows}"}
    assert labels_of(scored(run, "a.csv --truth t.csv --id id", files=files)) == sorted(codes)


def test_a_fraction_that_is_a_class_is_told_to_be_declared(run):
    assert "--labels" in refusal(run("score a.csv", files=one_file("label,pred / 1.1,1.1 / 2,1.1")))
    assert rows_and_accuracy(scored(run, "a.csv --labels 1.1,2")) == (2, 0.5)


def test_a_header_is_found_under_the_most_title_rows(run):
    files = {"a.csv": "A title\n" * 50 + lines("label,pred / 1,1 / 0,1")}
    assert rows_and_accuracy(scored(run, "a.csv", files=files)) == (2, 0.5)
