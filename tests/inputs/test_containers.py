"""The same rows give the same state, whatever holds them."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy import sparse

import streameval as se
from tests.kinds import class_scores, indicators, label_scores

TRUE, PREDICTED = [0, 1, 2, 2, 1, 0, 2] * 3, [0, 2, 2, 1, 1, 0, 0] * 3
WORDS = ["b", "NA", "é"]


class OnlyDLPack:
    def __init__(self, values):
        self.array = np.array(values)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OnlyArray:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values)


def read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


def typed(make, *types):
    return [lambda values, kind=kind: make(values, kind) for kind in types]


ANY_VALUE = [
    tuple,
    np.array,
    read_only,
    OnlyArray,
    pd.Series,
    pd.Index,
    pd.Categorical,
    pd.DataFrame,
    pl.Series,
    pa.array,
    lambda v: np.array(v, object),
    lambda v: np.repeat(v, 2)[::2],
    lambda v: np.array(v)[:, None],
    lambda v: [[each] for each in v],
    lambda v: np.ma.array(v),
    lambda v: pd.Series(v, index=range(len(v), 0, -1)).convert_dtypes(),
    lambda v: pd.Series(v).convert_dtypes(dtype_backend="pyarrow"),
    lambda v: pa.array(v[:2] + v).dictionary_encode()[2:],
    lambda v: pa.chunked_array([pa.array(each).dictionary_encode() for each in (v[:2], v[2:])]),
    lambda v: pl.DataFrame({"only": v}),
]
NUMBERS = [
    *typed(np.array, "i1", "u1", "i2", "u4", "u8", ">i4", "f2", "f4", ">f8", np.longdouble),
    *typed(
        lambda v, t: torch.tensor(v, dtype=t), torch.int64, torch.uint8, torch.half, torch.bfloat16
    ),
    OnlyDLPack,
    lambda v: torch.tensor(v, dtype=torch.float32, requires_grad=True),
    lambda v: list(torch.tensor(v)),
    lambda v: list(np.array(v)),
]
TEXT = [
    lambda v: np.char.encode(v),
    lambda v: np.array(v, np.dtypes.StringDType()),
    lambda v: pd.Categorical(v, categories=["unused", *WORDS]),
    *typed(lambda v, t: pl.Series(v, dtype=t), pl.Categorical, pl.Enum(["unused", *WORDS])),
    *typed(pa.array, pa.large_string(), pa.string_view()),
]
MATRICES = [
    np.ndarray.tolist,
    np.asfortranarray,
    list,
    pd.DataFrame,
    pl.DataFrame,
    pl.Series,
    torch.tensor,
    sparse.csr_matrix,
    sparse.coo_array,
    lambda m: pl.Series(m.tolist()),
    lambda m: pd.Series(list(m)),
    lambda m: pa.array([m[0].tolist(), *m.tolist()])[1:],
    lambda m: pa.FixedSizeListArray.from_arrays(m.ravel(), m.shape[1]),
]


@pytest.fixture(params=[False, True], ids=["whole", "chunked"])
def either_way(request):
    if request.param:
        request.getfixturevalue("tiny_chunks")


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("hold", ANY_VALUE + NUMBERS)
@pytest.mark.parametrize("labels", [None, 3])
def test_numbers(hold, labels):
    acc = se.Multiclass(labels)
    for _ in range(3):  # Later batches may take the shortcut for small ones.
        acc.update(hold(TRUE), hold(PREDICTED))
    assert acc == se.Multiclass(labels).update(TRUE * 3, PREDICTED * 3)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("hold", ANY_VALUE + TEXT)
def test_text(hold):
    true, predicted = ([WORDS[i] for i in ids] for ids in (TRUE, PREDICTED))
    acc = se.Multiclass().update(hold(true), hold(predicted))
    assert acc == se.Multiclass().update(true, predicted)
    assert acc.labels == sorted(WORDS)


@pytest.mark.parametrize("hold", ANY_VALUE + NUMBERS)
def test_weights_masks_and_binary_scores(hold):
    flags = [min(each, 1) for each in PREDICTED]
    plain = {
        "y_true": [each % 2 for each in TRUE],
        "y_score": flags[::-1],
        "sample_weight": TRUE,
        "mask": flags,
    }
    assert se.Binary().update(**{k: hold(v) for k, v in plain.items()}) == se.Binary().update(
        **plain
    )


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("hold", MATRICES)
@pytest.mark.parametrize(
    ("kind", "rows"),
    [(se.Multiclass, class_scores), (se.Multilabel, indicators), (se.Multilabel, label_scores)],
)
def test_matrices(hold, kind, rows):
    batch = rows(np.random.default_rng(0), 30) | {"mask": np.arange(30) % 4 > 0}
    held = {name: hold(value) if value.ndim == 2 else value for name, value in batch.items()}
    assert kind().update(**held) == kind().update(**batch)


@pytest.mark.parametrize("hold", [list, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("names", [WORDS, [0, 1, 2]])
def test_label_sets(hold, names):
    true, predicted = (
        [[names[i] for i in row] for row in rows] for rows in ([[], [0, 2], [1]], [[1], [2, 2], []])
    )
    acc = se.Multilabel(names).update(hold(true), hold(predicted), ids=names != WORDS)
    assert acc == se.Multilabel(names).update(
        [[0, 0, 0], [1, 0, 1], [0, 1, 0]], [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    )


def test_padded_ids_and_ignored_sparse_cells():
    padded = se.Multilabel(3, ignore=-1).update(np.array([[0, 2], [1, -1]]), [[0], [-1]], ids=True)
    assert padded.recall(None).tolist() == [1, 0, 0]
    true, predicted = np.array([[1, -1, 0], [-1, -1, -1], [0, 1, -1]]), np.ones((3, 3))
    held = se.Multilabel(ignore=-1).update(sparse.csr_array(true), sparse.csr_array(predicted))
    assert held == se.Multilabel(ignore=-1).update(true, predicted)
    assert held.rows == 2


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    "hold", [np.asarray, torch.tensor, lambda a: torch.tensor(a).bfloat16(), np.ndarray.tolist]
)
@pytest.mark.parametrize("shape", [(3, 4, 5), (9, 2, 1)])
def test_pixels(hold, shape):
    rng = np.random.default_rng(0)
    true, scores = (
        rng.integers(0, 3, shape),
        rng.integers(0, 9, (shape[0], 3, *shape[1:])).astype(float),
    )
    weights = rng.integers(1, 4, (shape[0], 1, 1))
    acc = se.Multiclass(3).update(
        hold(true), y_score=hold(scores), sample_weight=hold(weights), flatten=True, class_axis=1
    )
    flat = {"sample_weight": np.broadcast_to(weights, shape).ravel()}
    assert acc == se.Multiclass(3).update(
        true.ravel(), y_score=np.moveaxis(scores, 1, -1).reshape(-1, 3), **flat
    )


def test_scalars():
    assert se.Multiclass().update("a", "b").labels == ["a", "b"]
    assert se.Multiclass().update(1, y_score=[0.1, 0.9]).accuracy() == 1
    assert se.Binary().update(True, y_score=0.9, sample_weight=2).recall() == 1


@pytest.mark.parametrize("extra", [{}, {"sample_weight": 2.0}])
def test_a_large_memory_mapped_batch_makes_no_large_temporary(tmp_path, extra):
    np.save(tmp_path / "ids.npy", np.arange(16_000_000) % 7)
    ids = np.load(tmp_path / "ids.npy", mmap_mode="r")
    acc = se.Multiclass().update(ids[:5000], ids[:5000], **extra).reset()
    se.set_num_threads(2)
    tracemalloc.start()
    acc.update(ids, ids[::-1], **extra)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    se.set_num_threads(None)
    assert acc.rows == len(ids)
    assert peak < ids.nbytes / 4


def run(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout


def test_nothing_heavy_is_imported_unasked():
    script = """
import sys, streameval as se
print("numba" in sys.modules)
se.Multiclass().update(["a"], ["b"]).report()
print({"torch", "pandas", "polars", "pyarrow", "sklearn"} & set(sys.modules))"""
    assert run(script).split() == ["False", "set()"]


def test_a_million_labels_fit_in_a_gigabyte():
    script = """
import numpy as np, streameval as se
from scipy.sparse import eye
true = np.arange(10**6)
acc = se.Multiclass(10**6).update(true, true).update(true, true[::-1])
wide = se.Multilabel().update(eye(10**6), eye(10**6))
str(acc.report()), str(wide.report())
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print(se.from_bytes(acc.to_bytes()).f1("macro"), wide.f1("macro"), peak)"""
    multiclass, multilabel, kilobytes = map(float, run(script).split())
    assert (multiclass, multilabel) == (0.5, 1)
    assert kilobytes < 1e6


def test_chunks_whose_dictionaries_arrow_cannot_unite():
    texts = [[f"{prefix}{n}" for n in range(100)] for prefix in "ab"]
    narrow = pa.chunked_array([pa.array(pd.Categorical(each)) for each in texts])
    assert se.Multiclass().update(narrow, narrow).labels == sorted(texts[0] + texts[1])
    keys = [pa.array([key, None]).dictionary_encode("encode") for key in "xy"]
    acc = se.Grouped(se.Binary()).update([1] * 4, [1] * 4, by=pa.chunked_array(keys))
    assert acc.keys() == ["x", "y", None]
