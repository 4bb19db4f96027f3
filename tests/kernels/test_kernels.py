import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import streameval as se
from streameval.inputs.scores import Scores
from streameval.kernels.threads import over_spans


@pytest.mark.parametrize("width", [2, 3, 10, 63, 64, 65, 200])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_first_largest_column_wins(width, dtype):
    scores = (
        np.random.default_rng(0)
        .choice([-np.inf, -1, -0.0, 0.0, np.inf], (301, width))
        .astype(dtype)
    )
    assert Scores(scores, "raw").top().tolist() == scores.argmax(axis=1).tolist()
    for place in (0, width - 1):
        for nan in (np.nan, -np.nan):
            spoiled = scores.copy()
            spoiled[300, place] = nan
            with pytest.raises(se.InputError, match=r"row 300: .* NaN"):
                Scores(spoiled, "raw").top()


@pytest.mark.parametrize("classes", [2, 10, 300])
@pytest.mark.parametrize("ignore", [None, 1, -100, 255])
def test_the_dense_shortcut_agrees_with_counting_by_chunks(classes, ignore):
    true, predicted = np.random.default_rng(0).integers(0, classes, (2, 200_003))
    true[::5] = ignore or 0
    true[:999] = predicted[:999] = 0  # Wraps a byte.
    for labels in (classes, None):
        chunked = se.Multiclass(labels, ignore=ignore).update(true, predicted, mask=True)
        assert se.Multiclass(labels, ignore=ignore).update(true, predicted) == chunked


@pytest.mark.parametrize("classes", [10, 300])
@pytest.mark.parametrize("ignore", [None, 1, -100])
def test_the_shortcuts_for_scores_agree_with_counting_by_chunks(classes, ignore):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(0, classes, 5000), rng.random((5000, classes), np.float32)
    true[::5] = ignore or 0
    for rows in (true, true * 0 + true[0]):
        chunked = se.Multiclass(ignore=ignore).update(rows, y_score=scores, mask=True)
        assert se.Multiclass(ignore=ignore).update(rows, y_score=scores) == chunked


@pytest.mark.parametrize("ignore", [None, "b"])
def test_dictionary_codes_are_counted_as_their_values(ignore):
    true, predicted = np.random.default_rng(0).integers(0, 4, (2, 9000))
    columns = [
        pa.DictionaryArray.from_arrays(true, ["c", "b", "a", "c", None]),
        pa.DictionaryArray.from_arrays(predicted, ["b", "d", "a", "c", "unused"]),
    ]
    acc = se.Multiclass(ignore=ignore)
    assert acc.copy().update(*columns) == acc.update(*(each.to_pylist() for each in columns))
    texts = [each.dictionary_decode() for each in columns]
    for cuts in ([4000, 4000], [4000, 5000]):
        runs = (
            pa.chunked_array([text[:cut].dictionary_encode(), text[cut:].dictionary_encode()])
            for text, cut in zip(texts, cuts, strict=True)
        )
        assert acc.empty_like().update(*runs) == acc
    predicted[true == 0] = 4
    with pytest.raises(se.InputError, match=f"row {(true == 0).argmax()}: 'unused' is not one"):
        se.Multiclass(list("abcd")).update(*columns)


@pytest.mark.parametrize("classes", [9, 300])
@pytest.mark.parametrize("ignore", [None, 3, -100])
def test_many_small_batches_lose_nothing(classes, ignore):
    rng = np.random.default_rng(0)
    true, predicted = rng.integers(0, classes, (2, 400, 250))
    true[:, ::9], scores = ignore or 0, rng.random((40, 250, classes), np.float32)
    acc = se.Multiclass(ignore=ignore)
    for step in range(400):
        acc.update(true[step], predicted[step])
    for step in range(40):
        acc.update(true[step], y_score=scores[step])
    whole = se.Multiclass(ignore=ignore).update(true, predicted, flatten=True)
    assert acc == whole.update(true[:40], y_score=scores, flatten=True)


def test_threads_follow_the_environment_until_set(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert over_spans(lambda *span: span, 10, 10**9) == [(0, 10)]
    se.set_num_threads(2)
    try:
        assert over_spans(lambda *span: span, 10, 10**9) == [(0, 5), (5, 10)]
        assert over_spans(lambda *span: span, 10, 1000) == [(0, 10)]
    finally:
        se.set_num_threads(None)


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="this is that run")
def test_the_kernels_stay_in_bounds():
    chosen = [
        "tests/kernels/test_kernels.py",
        "tests/sources/test_shortcuts.py",
        "tests/inputs/test_bad_input.py",
        "tests/accumulators/test_laws.py",
    ]
    command = [sys.executable, "-m", "pytest", "-qx", "-k", "not cannot_change or chunks", *chosen]
    done = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("distinct", [40, 5000])
def test_long_arrow_columns_keep_similar_strings_apart(kind, distinct):
    stems = ["", "\0", "a", "a\0", "é", "x" * 7, "x" * 8, "x" * 9, "y" + "x" * 15, "x" * 16]
    words = stems + [f"{i}{'x' * 9}{i % 3}" for i in range(distinct)]
    true, predicted = (
        [words[i] for i in ids] + ["a"]
        for ids in np.random.default_rng(0).integers(0, len(words), (2, 20_000))
    )
    columns = (pa.array(["skipped", *each], kind)[1:] for each in (true, predicted))
    assert se.Multiclass().update(*columns) == se.Multiclass().update(true, predicted)


@pytest.mark.parametrize("width", [1, 3, 63, 64, 65, 100, 128, 200])
def test_dense_and_sparse_multilabel_kernels_agree(width):
    rng = np.random.default_rng(width)
    true, scores = rng.integers(-1, 2, (50, width)), rng.random((50, width), np.float32)
    thresholds, weights = rng.random(width), rng.integers(0, 4, 50)
    dense, by_sets = (se.Multilabel(ignore=-1, threshold=thresholds) for _ in range(2))
    dense.update(true, y_score=np.where(true < 0, np.nan, scores), sample_weight=weights)
    by_sets.update(csr_array(true), csr_array(scores >= thresholds), sample_weight=weights)
    assert (dense.confusion_matrix() == by_sets.confusion_matrix()).all()
    assert dense.f1("samples") == by_sets.f1("samples")
