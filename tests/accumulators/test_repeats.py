"""Rows with `count=` give the result of the rows that they stand for."""

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli.main import main
from streameval.inputs import batch as batches
from streameval.state.counting import repeats

ROWS = 60
RNG = np.random.default_rng(0)
TRUE, PRED, RIVAL, GROUP = RNG.integers(0, 3, (4, ROWS))
SCORES = RNG.dirichlet([1, 1, 1], ROWS)
COUNT = RNG.choice([0, 1, 2, 7, 300, 1025], ROWS)
LABELS = {"y_true": TRUE, "y_pred": PRED}
BINARY = {"y_true": TRUE % 2, "y_score": SCORES[:, 0].round(2)}
TAGS = RNG.integers(0, 3, (2, ROWS, 4))

KINDS = {
    "labels": (se.Multiclass(ignore=2), LABELS | {"mask": GROUP > 0}),
    "weights": (se.Multiclass(), LABELS | {"sample_weight": GROUP / 2}),
    "binary": (se.Binary(curves=True, calibration=True, max_bins=8), BINARY),
    "scores": (
        se.Multiclass(scores="probability", curves=True, calibration=True, top_k=2, ranking=True),
        {"y_true": TRUE, "y_score": SCORES},
    ),
    "multilabel": (se.Multilabel(curves=True), {"y_true": SCORES[::-1] > 0.3, "y_score": SCORES}),
    "spans": (se.Spans(["O", "B-X", "I-X"]), {"y_true": TAGS[0], "y_pred": TAGS[1]}),
    "mean": (se.Mean(), {"values": SCORES[:, 0] - 0.3, "sample_weight": GROUP}),
    "comparison": (
        se.Comparison(se.Binary(curves=True)),
        {"y_true": TRUE % 2, "score_a": SCORES[:, 0], "score_b": SCORES[:, 1]},
    ),
    "windows": (
        se.Grouped(se.Windowed(se.Multiclass(), every=2, keep=3)),
        LABELS | {"by": GROUP, "time": np.arange(ROWS)},
    ),
    "clusters": (se.Jackknife(se.Binary(curves=True)), BINARY | {"cluster": np.arange(ROWS) // 2}),
    "slices": (se.Sliced(se.Multiclass(), "g"), LABELS | {"over": pd.DataFrame({"g": GROUP})}),
}


def expanded(columns, count):
    return {name: each.take(np.arange(ROWS).repeat(count), 0) for name, each in columns.items()}


@pytest.fixture(params=["written out", "by bits", "in chunks"])
def way(request, monkeypatch):
    if request.param != "written out":
        monkeypatch.setattr(repeats, "_FEW_ROWS", 0)
    if request.param == "in chunks":
        monkeypatch.setattr(batches.Batch, "chunk_rows", property(_small_if_counted))


def _small_if_counted(batch):
    return 25 if "count" in batch.columns else batches.CHUNK_ROWS


@pytest.mark.parametrize("kind", KINDS)
def test_counts_equal_the_repeated_rows(kind, way):
    template, columns = KINDS[kind]
    plain = template.empty_like().update(**expanded(columns, COUNT))
    counted = template.empty_like().update(**columns, count=COUNT)
    assert counted == plain
    assert se.from_bytes(counted.to_bytes()) == plain
    assert counted.update(**columns).update(**columns, count=COUNT * 1.0) == (plain + plain).update(
        **columns
    )


@pytest.mark.parametrize("kind", KINDS)
def test_huge_counts_keep_the_rates(kind):
    template, columns = KINDS[kind]
    once = template.empty_like().update(**columns)
    huge = template.empty_like().update(**columns, count=10**12 // ROWS)
    assert huge.rows == once.rows * (10**12 // ROWS)
    assert se.from_bytes(huge.to_bytes()) == huge
    assert huge.total().total().compute() == pytest.approx(once.total().total().compute())
    assert str(huge.report())


def test_one_row_of_a_trillion():
    assert se.Mean().update(0.1, count=10**12).update(0.1, count=10**15).mean() == 0.1
    acc = se.Comparison(se.Binary()).update([1, 1], [0, 1], [1, 0], count=[10**12, 10**12 + 1])
    assert acc.mcnemar()[:2] == (10**12, 10**12 + 1)


def test_a_count_of_zero_is_no_row(way):
    acc = se.Grouped(se.Multiclass())
    acc.update(["a", "b", None], ["a", "c", "a"], by=["x", "y", "z"], count=[5, 0, 0])
    assert (acc.labels, acc.keys(), acc.rows) == (["a"], ["x"], 5)


@pytest.mark.parametrize("bad", [-1, 2.5, None, np.nan, np.inf, 2**53, 2**70, "3"])
def test_a_bad_count_is_a_bad_row(bad):
    acc = se.Multiclass(ignore=9)
    with pytest.raises(se.InputError, match="count, row 2"):
        acc.update([0, 1, 2], [0, 1, 2], count=[bad, 3.0, bad], mask=[False, True, True])
    assert acc == acc.empty_like()
    if bad != "3":
        assert acc.update([9, 1], [0, 1], count=[bad, 3]).rows == 3


def test_an_error_names_the_first_bad_row_as_given(way):
    with pytest.raises(se.InputError, match="y_pred, row 2"):
        se.Multiclass(2).update([0, 1, 1, 1], [7, 1, 7, 7], count=[0, 9, 1, 64])


def test_sums_that_overflow_are_refused():
    acc = se.Binary().update([1], [1])
    with pytest.raises(se.InputError, match="too large"):
        acc.update([1] * 5000, [1] * 5000, count=2**53 - 1)
    assert acc.rows == 1


def test_a_collection_takes_all_or_nothing(way):
    both = se.Collection({"a": se.Multiclass(), "b": se.Mean()})
    with pytest.raises(se.InputError, match="b: count"):
        both.update(a=LABELS | {"count": COUNT}, b={"values": 1, "count": -1})
    assert both == both.empty_like()
    both.update(a=LABELS | {"count": COUNT}, b={"values": 1, "count": 9})
    assert both.rows == {"a": COUNT.sum(), "b": 9}


@pytest.mark.parametrize("scale", [10, 10**4, 10**10])
def test_the_jackknife_spreads_repeats_as_separate_rows(scale):
    acc = se.Jackknife(se.Binary()).update([1, 1], [1, 0], count=[80 * scale, 20 * scale])
    estimate, low, high = acc.interval("accuracy")
    assert estimate == 0.8
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.16 / (100 * scale)), rel=0.3)


def test_a_leaderboard_equals_that_of_the_repeated_rows(way):
    columns = {"y_true": TRUE, "y_pred": pd.DataFrame({"a": PRED, "b": RIVAL}), "cluster": GROUP}
    board = se.Leaderboard(se.Multiclass(), ["a", "b"])
    assert board.copy().update(**columns, count=COUNT) == board.update(**expanded(columns, COUNT))


def test_a_leaderboard_spreads_repeats_alike_for_every_model(way):
    board = se.Leaderboard(se.Multiclass(), ["a", "b"])
    for _ in range(2):
        board.update(TRUE, {"a": PRED, "b": PRED}, count=COUNT)
    assert board.rows == 2 * COUNT.sum()
    assert board["a"] == board["b"]


def test_a_leaderboard_ranks_few_repeats_exactly_as_separate_rows():
    columns = {"y_true": TRUE, "y_pred": pd.DataFrame({"a": PRED, "b": RIVAL})}
    counted = se.Leaderboard(se.Multiclass(), ["a", "b"])
    plain = counted.empty_like()
    for count in COUNT, GROUP, GROUP * 0, GROUP:
        counted.update(**columns, count=count)
        plain.update(**expanded(columns, count))
        assert counted.ranking("accuracy") == plain.ranking("accuracy")


@pytest.mark.parametrize("words", ["rank A B", "compare A --against B", "score A --truth B"])
def test_paired_files_must_agree_on_their_counts(words, tmp_path, capsys):
    paths = {name: tmp_path / f"{name}.csv" for name in "AB"}
    command = [str(paths.get(word, word)) for word in words.split()] + ["--count", "n"]
    paths["A"].write_text("label,pred,n\n0,0,90\n0,1,10\n1,1,50\n")
    paths["B"].write_text("label,pred,n\n0,0,60\n0,1,40\n1,1,50\n")
    assert main(command) == 2
    assert "the counts disagree" in capsys.readouterr().err
    for text in "label,pred,n\n0,1,90.0\n0,1,10\n1,1,50\n", "label,pred\n0,1\n0,1\n1,1\n":
        paths["B"].write_text(text)
        assert main(command) == 0
        assert "150 rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "problem"), [("pred,n\n0,6\n", "counts"), ("label,pred\n1,0\n", "true labels")]
)
def test_counts_and_true_labels_are_each_checked_without_the_other(text, problem, tmp_path):
    (tmp_path / "a.csv").write_text("label,pred,n\n0,0,9\n")
    (tmp_path / "b.csv").write_text(text)
    template = se.Comparison(se.Binary())
    with pytest.raises(se.InputError, match=f"the {problem} disagree"):
        se.evaluate(template, tmp_path / "a.csv", against=tmp_path / "b.csv", count="n")


def test_files_give_the_repeated_rows(tmp_path):
    frame = pd.DataFrame({"label": TRUE, "pred": PRED, "size": SCORES[:, 0], "n": COUNT})
    frame.loc[frame.n == 0, "label"] = 77
    frame.to_csv(tmp_path / "counted.csv", index=False)
    repeated = frame.loc[frame.index.repeat(COUNT)]
    counted = se.evaluate(se.Multiclass(), tmp_path / "counted.csv", count="n")
    assert counted == se.evaluate(se.Multiclass(), repeated)
    with se.follow(
        se.Multiclass(), tmp_path / "counted.csv", state=tmp_path / "live.state", count="n"
    ) as follower:
        assert follower.poll() == counted


@pytest.mark.parametrize(
    "words",
    [
        "score --pred a --intervals",
        "compare --pred a b",
        "rank --pred a b",
        "threshold --score size",
        "slices --pred a --over size",
    ],
)
def test_commands_print_what_the_repeated_rows_give(words, tmp_path, capsys):
    frame = pd.DataFrame({"label": TRUE % 2, "b": RIVAL % 2, "size": SCORES[:, 0], "n": COUNT})
    frame["a"] = frame.label ^ (frame["size"] > 0.6)
    command, *flags = words.split()
    path = tmp_path / "rows.csv"
    printed = []
    for rows, more in (frame, ["--count", "n"]), (frame.loc[frame.index.repeat(COUNT)], []):
        rows.to_csv(path, index=False)
        assert main([command, str(path), *flags, *more]) == 0
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]


def test_a_skipped_row_counts_for_the_rows_that_it_stands_for(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("label,pred,n\na,a,5\n,a,100\na,b,x\na,b,\n,a,0\n")
    with pytest.warns(UserWarning, match="102"):
        assert se.evaluate(se.Multiclass(), path, count="n", on_bad_row="skip").rows == 5


def test_a_join_by_id_takes_no_counts(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("id,label,pred,n\n1,a,a,5\n")
    with pytest.raises(se.InputError, match="count= cannot"):
        se.evaluate(se.Multiclass(), path, truth=path, id="id", count="n")
