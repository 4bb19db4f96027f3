"""`evaluate` on data frames. tests/crossing has them with every task and option."""

import subprocess
import sys
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.io.plugins import register_io_source

import streameval as se
from tests.crossing.frames import FRAMES, Exporter

TRUE = ["cat", "dog", "dog", "fox"]
PREDICTED = ["cat", "cat", "dog", "fox"]
EXPECTED = se.Multiclass().update(TRUE, PREDICTED)


@pytest.fixture(params=FRAMES)
def frame(request):
    return lambda **columns: FRAMES[request.param](pa.table(columns))


def test_usual_names_and_fields(frame):
    assert se.evaluate(se.Multiclass(), frame(Label=TRUE, pred=PREDICTED)) == EXPECTED
    no_rows = pa.array([], pa.string())
    assert se.evaluate(se.Multiclass(), frame(label=no_rows, pred=no_rows)).rows == 0
    scored = frame(label=[0, 1], score=[0.2, 0.4])
    assert se.evaluate(se.Binary(), scored) == se.Binary().update([0, 1], y_score=[0.2, 0.4])


@pytest.mark.parametrize("kind", ["polars_frame", "lazy_frame", "relation", "arrow_stream"])
def test_a_field_of_a_struct(kind):
    table = pa.table({"label": TRUE, "out": [{"n": 1, "top": {"name": p}} for p in PREDICTED]})
    assert se.evaluate(se.Multiclass(), FRAMES[kind](table), y_pred="out.top.name") == EXPECTED


def test_bad_rows_and_refusals(frame):
    columns = {"label": [*TRUE, None], "pred": [*PREDICTED, "cat"]}
    with pytest.raises(se.InputError, match="the data frame, row 5, column 'label'"):
        se.evaluate(se.Multiclass(), frame(**columns))
    with pytest.warns(UserWarning, match="skipped 1 bad row"):
        assert se.evaluate(se.Multiclass(), frame(**columns), on_bad_row="skip") == EXPECTED
    with pytest.raises(se.InputError, match="the data frame: no column is named 'gold'"):
        se.evaluate(se.Multiclass(), frame(**columns), y_true="gold")
    with pytest.raises(se.InputError, match="differ only in case"):
        se.evaluate(se.Multiclass(), frame(label=["a", "b"], pred=["A", "b"]))
    with pytest.raises(se.InputError, match="column"):
        se.evaluate(se.Multiclass(), frame(label=[1], pred=[1], a=[1], b=[2]), where="a<b")


def test_a_bad_row_is_numbered_across_pieces(frame, monkeypatch):
    monkeypatch.setattr("streameval.files.formats.frames.BATCH_BYTES", 100)
    monkeypatch.setattr("streameval.files.formats.frames._QUERY_BATCH_ROWS", 10)
    with pytest.raises(se.InputError, match="row 100,"):
        se.evaluate(se.Multiclass(), frame(label=["a"] * 99 + [None], pred=["a"] * 100))


@pytest.mark.parametrize("ignore", [None, -1, "-1"])
def test_integer_labels_are_read_as_their_text_is(frame, ignore):
    columns = {"label": [10, 2, -1, None, 2], "pred": [10, 7, 2, 2, 2]}
    texts = {name: pa.array(cells).cast("string") for name, cells in columns.items()}
    with pytest.warns(UserWarning, match="skipped 1 bad row"):
        from_integers, from_text = (
            se.evaluate(se.Multiclass(ignore=ignore), frame(**each), on_bad_row="skip")
            for each in (columns, texts)
        )
    assert from_integers == from_text
    assert from_integers.rows == (4 if ignore is None else 3)


def test_truth_and_against(frame, tmp_path):
    ids = [1, 2, 3, 4]
    assert se.evaluate(se.Multiclass(), frame(pred=PREDICTED), truth=frame(label=TRUE)) == EXPECTED
    backwards = {"id": ids[::-1], "label": TRUE[::-1]}
    path = tmp_path / "predictions.csv"
    pd.DataFrame({"id": ids, "pred": PREDICTED}).to_csv(path, index=False)
    for predictions in (path, frame(id=ids, pred=PREDICTED)):
        assert (
            se.evaluate(se.Multiclass(), predictions, truth=frame(**backwards), id="id") == EXPECTED
        )
    with pytest.raises(se.InputError, match=r"ids that disagree.*the truth frame, row 1"):
        se.evaluate(se.Multiclass(), frame(id=ids, pred=PREDICTED), truth=frame(**backwards))
    template = se.Comparison(se.Multiclass())
    compared = se.evaluate(
        template, frame(pred=PREDICTED), truth=frame(label=TRUE), against=frame(pred=TRUE)
    )
    assert compared == template.update(TRUE, PREDICTED, TRUE)


def test_long_relations_of_one_connection_are_paired_whole():
    rows = 1_500_000
    with duckdb.connect() as connection:
        predictions = connection.sql(f"select range % 2 as pred from range({rows})")
        truth = connection.sql(f"select range % 4 as label from range({rows})")
        acc = se.evaluate(se.Multiclass(4), predictions, truth=truth)
    assert (acc.rows, acc.accuracy()) == (rows, 0.5)


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_series_is_true_labels_or_paths(series, tmp_path):
    predictions = pd.DataFrame({"pred": PREDICTED})
    assert se.evaluate(se.Multiclass(), predictions, truth=series(TRUE)) == EXPECTED
    predictions.assign(label=TRUE).to_csv(tmp_path / "rows.csv")
    assert se.evaluate(se.Multiclass(), series([str(tmp_path / "rows.csv")])) == EXPECTED


def test_a_comparison_of_columns_is_refused_in_rows_that_are_paired():
    predictions = pd.DataFrame({"pred": PREDICTED, "a": "x", "b": "y"})
    with pytest.raises(se.InputError, match="column"):
        se.evaluate(se.Multiclass(), predictions, truth=pd.Series(TRUE), where="a<b")


def test_a_shuffled_index_is_refused():
    rows = pd.DataFrame({"label": TRUE, "pred": PREDICTED})
    with pytest.raises(se.InputError, match="same values in another order"):
        se.evaluate(se.Multiclass(), rows[["pred"]][::-1], truth=rows["label"])


@pytest.mark.parametrize(
    "option", [{"encoding": "latin-1"}, {"sheet": "a"}, {"columns": "a,b"}, {"records": "a"}]
)
def test_options_for_files_are_refused(option):
    with pytest.raises(se.InputError, match=f"{next(iter(option))}= would have no effect"):
        se.evaluate(se.Multiclass(), pd.DataFrame({"label": TRUE, "pred": PREDICTED}), **option)


def test_an_option_for_files_applies_to_a_file_beside_a_frame(tmp_path):
    path = tmp_path / "truth.csv"
    path.write_text("\n".join(["label", *TRUE]), "utf-16")
    predictions = pd.DataFrame({"pred": PREDICTED})
    assert se.evaluate(se.Multiclass(), predictions, truth=path, encoding="utf-16") == EXPECTED


KEYS = {
    "mixed objects": pd.Series([1, "1", "b", None], dtype=object),
    "text objects": pd.Series(["a", "b", np.nan, "a"], dtype=object),
    "long numbers": pd.Series([2**60, 2**60 + 1, None, 1], dtype=object),
    "categories": pd.Categorical(["a", None, "b", "a"], ["unused", "b", "a"]),
    "mixed categories": pd.Categorical([1, "b", None, 1]),
    "ranges": pd.cut([1, 2, 8, 9], [0, 5, 10]),
    "periods": pd.period_range("2024-01", periods=4, freq="M"),
    "nullable": pd.array([1, None, 2, 2], "Int64"),
    "sparse": pd.arrays.SparseArray([0, 0, 1, 0]),
    "other objects": [uuid.UUID(int=n) for n in (1, 1, 2, 3)],
}


@pytest.mark.parametrize("is_index", [False, True])
@pytest.mark.parametrize("keys", KEYS)
def test_a_pandas_column_is_read_as_its_csv(keys, is_index, tmp_path):
    rows = pd.DataFrame({"label": pd.Categorical(TRUE), "pred": PREDICTED, "key": KEYS[keys]})
    rows = rows.set_index("key") if is_index else rows
    rows.to_csv(tmp_path / "rows.csv")
    template = se.Grouped(se.Multiclass())
    expected = se.evaluate(template, tmp_path / "rows.csv", by="key")
    assert se.evaluate(template, rows, by="key") == expected


@pytest.mark.parametrize("names", [(0, 1), ("it's", "b, c")])
def test_sets_hold_labels(names):
    true = [set(names), set(), {names[1]}]
    predicted = [frozenset(names[:1]), {names[1]}, {names[1]}]
    expected = se.Multilabel().update(true, list(map(set, predicted)))
    assert (
        se.evaluate(se.Multilabel(), pd.DataFrame({"label": true, "pred": predicted})) == expected
    )


def test_columns_that_arrow_cannot_hold():
    objects = pl.Series(TRUE, dtype=pl.Object)
    rows = pl.DataFrame(
        {"label": objects, "pred": PREDICTED, "n": pl.Series([1] * 4, dtype=pl.Int128)}
    )
    assert se.evaluate(se.Multiclass(), rows, where="n=1") == EXPECTED


def test_a_lazy_frame_is_streamed_and_asked_for_few_columns():
    asked = []
    batches = 2000
    batch = pl.DataFrame({"label": [None, *[1] * 49_999], "pred": 1, "unused": 1})

    def produce(columns, predicate, rows, batch_size):
        for _ in range(batches):
            asked.append(columns)
            yield batch.select(columns)

    with pytest.raises(se.InputError, match="row 1,"):
        se.evaluate(se.Multiclass(), register_io_source(produce, schema=batch.schema))
    assert sorted(asked[0]) == ["label", "pred"]
    assert len(asked) < batches / 2


def test_a_relation_is_streamed_and_asked_for_few_columns():
    endless = "select nullif(range % 2, 0) as label, 1 as pred, error('read') as unused"
    with duckdb.connect() as connection, pytest.raises(se.InputError, match="row 1,"):
        se.evaluate(se.Multiclass(), connection.sql(f"{endless} from range({10**13})"))


@pytest.mark.parametrize(
    ("module", "adapter"), [("dask.dataframe.dask_expr", "dask"), ("pyspark.sql.classic", "spark")]
)
def test_a_distributed_frame_is_sent_to_its_adapter(module, adapter):
    distributed = type("DataFrame", (Exporter,), {"__module__": module})(None)
    with pytest.raises(se.InputError, match=f"streameval.integrations.{adapter}.evaluate"):
        se.evaluate(se.Multiclass(), distributed)


@pytest.mark.parametrize("data", [[pd.DataFrame()], {"label": [1]}, 3, pa.chunked_array([[1]])])
def test_what_is_no_frame_is_refused(data):
    with pytest.raises(se.InputError, match=r"one data frame|not a table"):
        se.evaluate(se.Multiclass(), data)


def test_without_pyarrow_the_extra_is_named():
    script = (
        "import sys; sys.modules['pyarrow'] = None; import polars, streameval as se;"
        "se.evaluate(se.Binary(), polars.DataFrame({'label': [1], 'pred': [1]}))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'streameval[cli]'" in result.stderr
