"""Plain inputs and set-ups that once crashed, hung or were refused."""

import json
import pickle
import platform
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import streameval as se
from tests.crossing.files import write_ipc, write_parquet
from tests.processes import PACKAGE, python

COUNT = """
import numpy as np, streameval as se
ids = np.arange(9000) % 3
assert se.Multiclass(3).update(ids, ids[::-1]).confusion_matrix().trace() == 3000
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs Haswell's instructions")
def test_indicators_of_33_to_63_columns_without_avx_512():
    script = """
import numpy as np, streameval as se
for width in range(33, 64):
    y = np.eye(width, dtype=int)
    acc = se.Multilabel().update(y, y)
    assert (acc.rows, acc.subset_accuracy()) == (width, 1)
print(width)
"""
    assert python("-c", script, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="") == "63\n"


def test_the_command_takes_class_scores_alone():
    path, columns = PACKAGE.parent / "docs/examples/digits.csv", [f"p{i}" for i in range(10)]
    printed = python("-m", "streameval", "score", path, "--format=json", "--score", *columns)
    report, frame = json.loads(printed), pd.read_csv(path)
    right = frame[columns].to_numpy().argmax(axis=1) == frame.label
    assert (report["rows"], report["metrics"]["accuracy"]) == (1797, pytest.approx(right.mean()))


def test_evaluate_takes_a_list_of_class_scores_alone(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"label":0,"s":[0.8,0.2]}\n{"label":1,"s":[0.3,0.7]}\n')
    acc = se.evaluate(se.Multiclass(2), path, y_score="s")
    assert (acc.rows, acc.accuracy()) == (2, 1)


def test_a_child_forked_during_an_update_reads_a_whole_state():
    assert int(python("-m", "tests.interruptions.forking", "plain")) > 0


class Digits(se.Multiclass):
    def errors(self):
        return round(self.rows * (1 - self.accuracy()))


def test_a_subclass_is_pickled_as_itself():
    acc = Digits(10).update([1, 2, 3], [1, 2, 4])
    twin = pickle.loads(pickle.dumps(acc))
    assert type(twin) is Digits
    assert (twin, twin.errors()) == (acc, 1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_probability_just_outside_its_range_is_clipped(dtype):
    def scored(*scores):
        return se.Binary().update([0, 1, 1, 0], y_score=np.array(scores, dtype))

    assert se.Binary().update([0, 1, 1], y_score=[0.2, 1.00001, 0.6]).accuracy() == 1
    assert scored(0.2, 1.00001, 0.6, -0.00009) == scored(0.2, 1, 0.6, 0)


@pytest.mark.parametrize(
    ("kind", "true"), [(se.Multiclass, [0, 1]), (se.Multilabel, [[1, 0], [0, 1]])]
)
def test_columns_of_probabilities_are_clipped_too(kind, true):
    acc = kind(2, scores="probability", curves=True, calibration=True)
    clipped = acc.copy().update(true, y_score=[[1, 0], [0.25, 0.75]])
    assert acc.update(true, y_score=[[1.00001, -0.00001], [0.25, 0.75]]) == clipped


@pytest.mark.parametrize("score", [1.0002, -0.0002])
def test_a_probability_further_out_is_refused(score):
    with pytest.raises(se.InputError, match="y_score, row 1"):
        se.Binary().update([0, 1, 1], y_score=[0.2, score, 0.6])


@pytest.mark.parametrize("holder", [pd.Series, pd.Index, list])
@pytest.mark.parametrize(
    "keys",
    [
        pd.cut([5, 30, 7], [0, 18, 65]),
        pd.arrays.IntervalArray.from_tuples([(0, 18), (18, 65), (0, 18)]),
        pd.PeriodIndex(["2024-01", "2024-02", "2024-01"], freq="M"),
    ],
    ids=["cut", "intervals", "periods"],
)
def test_intervals_and_periods_are_groups_named_by_their_text(keys, holder):
    acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 0, 0], by=holder(keys))
    assert acc.compute("recall") == {str(keys[0]): {"recall": 0.5}, str(keys[1]): {"recall": 0}}


def test_a_key_for_each_image_gets_the_index_that_spreads_it():
    acc, pixels, by = se.Grouped(se.Multiclass(2)), np.zeros((2, 3, 4), int), np.array([7, 8])
    with pytest.raises(se.InputError, match=r"by\[:, None, None\]"):
        acc.update(pixels, pixels, by=by, flatten=True)
    acc.update(pixels, pixels, by=by[:, None, None], flatten=True)
    assert {key: each.rows for key, each in acc.items()} == {7: 12, 8: 12}


def test_chunks_of_dictionaries_of_string_views():
    def chunk(codes, words):
        return pa.DictionaryArray.from_arrays(codes, pa.array(words, pa.string_view()))

    true = pa.chunked_array([chunk([0, 1, 0], ["a", "b"]), chunk([0, 1], ["c", "a"])])
    acc = se.Multiclass().update(true, list("abbca"))
    assert acc.labels == ["a", "b", "c"]
    assert acc.confusion_matrix().tolist() == [[2, 1, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_fixed_shape_tensor_of_scores(chunked):
    scores = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[8, 2], [3, 7], [6, 4]]) / 10)
    scores = pa.chunked_array([scores[:1], scores[1:]]) if chunked else scores
    acc = se.Multiclass().update([0, 1, 1], y_score=scores)
    assert acc.confusion_matrix().tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_a_fixed_shape_tensor_of_scores_in_a_file(suffix, tmp_path):
    scores = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[8, 2], [3, 7], [6, 4]]) / 10)
    write = write_parquet if suffix == "parquet" else write_ipc
    write(pa.table({"label": [0, 1, 1], "s": scores}), path := tmp_path / f"rows.{suffix}")
    acc = se.evaluate(se.Multiclass(), path, y_score="s")
    assert acc.confusion_matrix().tolist() == [[1, 0], [1, 1]]


def test_importing_from_a_zip(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "library.zip", "w") as archive:
        for file in PACKAGE.rglob("*.py"):
            archive.write(file, file.relative_to(PACKAGE.parent))
    script = COUNT + "print(se.__file__)"
    printed = python("-c", script, cwd=tmp_path, PYTHONPATH=path, XDG_CACHE_HOME=tmp_path)
    assert printed.startswith(str(path))


def test_disabling_the_compiler_is_an_error_that_names_the_variable():
    script = """
import numpy as np, streameval as se
try:
    se.Multiclass().update(np.arange(9000) % 3, y_score=np.ones((9000, 3))).accuracy()
except se.StreamevalError as error:
    print(error)
"""
    assert "NUMBA_DISABLE_JIT" in python("-c", script, NUMBA_DISABLE_JIT=1)
