"""Long and repeated batches, against plain NumPy."""

import sys
import threading

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import streameval as se
from streameval import kernels
from tests.kinds import close


def check(acc, true, predicted, ignore=None, labels=None):
    """The labels, rows and confusion matrix. Undeclared labels are those that occur."""
    true, predicted = np.ravel(true), np.ravel(predicted)
    true, predicted = true[true != ignore], predicted[true != ignore]
    names = np.union1d(true, predicted) if labels is None else np.arange(labels)
    cells = np.searchsorted(names, true) * len(names) + np.searchsorted(names, predicted)
    matrix = np.bincount(cells, minlength=len(names) ** 2).reshape(len(names), -1)
    shown = names != ignore
    assert (acc.rows, acc.labels) == (len(true), names[shown].tolist())
    assert np.array_equal(acc.confusion_matrix(), matrix[np.ix_(shown, shown)])
    assert acc.accuracy() == close((true == predicted).mean())


@pytest.mark.parametrize("width", [2, 3, 10, 63, 64, 65, 200])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_first_largest_column_wins(width, dtype):
    scores = (
        np.random.default_rng(0)
        .choice([-np.inf, -1, -0.0, 0.0, np.inf], (301, width))
        .astype(dtype)
    )
    true = scores.argmax(axis=1)
    check(se.Multiclass().update(true, y_score=scores), true, true, labels=width)
    for place in (0, width - 1):
        for nan in (np.nan, -np.nan):
            spoiled = scores.copy()
            spoiled[300, place] = nan
            with pytest.raises(se.InputError, match=r"row 300: .* NaN"):
                se.Multiclass().update(true, y_score=spoiled)


@pytest.mark.parametrize("classes", [2, 10, 300])
@pytest.mark.parametrize("ignore", [None, 1, -100, 255])
def test_a_long_batch_of_labels(classes, ignore):
    true, predicted = np.random.default_rng(0).integers(0, classes, (2, 200_003))
    true[::5] = ignore or 0
    true[:999] = predicted[:999] = 0  # Wraps a byte.
    for labels in (classes, None):
        for mask in (None, True):
            acc = se.Multiclass(labels, ignore=ignore).update(true, predicted, mask=mask)
            check(acc, true, predicted, ignore, labels)


@pytest.mark.parametrize("classes", [10, 300])
@pytest.mark.parametrize("ignore", [None, 1, -100])
def test_a_long_batch_of_scores(classes, ignore):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(0, classes, 5000), rng.random((5000, classes), np.float32)
    true[::5] = ignore or 0
    for rows in (true, true * 0 + 2):
        for mask in (None, True):
            acc = se.Multiclass(ignore=ignore).update(rows, y_score=scores, mask=mask)
            check(acc, rows, scores.argmax(axis=1), ignore, classes)
    assert se.Multiclass(ignore=2).update(rows, y_score=scores).rows == 0


@pytest.mark.parametrize("ignore", [None, "b"])
def test_dictionary_codes_are_counted_as_their_values(ignore):
    true, predicted = np.random.default_rng(0).integers(0, 4, (2, 9000))
    columns = [
        pa.DictionaryArray.from_arrays(true, ["c", "b", "a", "c", None]),
        pa.DictionaryArray.from_arrays(predicted, ["b", "d", "a", "c", "unused"]),
    ]
    acc = se.Multiclass(ignore=ignore)
    check(acc.update(*columns), *(each.to_pylist() for each in columns), ignore)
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
    guesses = np.vstack([predicted, scores.argmax(axis=2)])
    check(acc, np.vstack([true, true[:40]]), guesses, ignore, classes)


def threads_started_for(rows):
    ids, started = np.zeros(rows, np.int64), set()

    def note(*_):
        started.add(threading.current_thread())
        sys.setprofile(None)

    threading.setprofile(note)
    try:
        assert se.Multiclass(2).update(ids, ids).rows == rows
    finally:
        threading.setprofile(None)
    assert not any(each.is_alive() for each in started)
    return len(started)


def test_threads_follow_the_environment_until_set(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (se.get_num_threads(), threads_started_for(8_000_000)) == (1, 0)
    se.set_num_threads(2)
    try:
        assert threads_started_for(8_000_000) in (1, 2)  # The caller may be one of the two.
        assert threads_started_for(1000) == 0
    finally:
        se.set_num_threads(None)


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
    acc = se.Multiclass().update(*columns)
    # As objects, since NumPy's own strings lose a last "\0".
    names, ids = np.unique(np.array(true + predicted, object), return_inverse=True)
    true, predicted = ids.reshape(2, -1)
    hits, support = (
        np.bincount(each, minlength=len(names)) for each in (true[true == predicted], true)
    )
    assert acc.labels == names.tolist()
    assert acc.recall(None) == close(hits / np.maximum(support, 1))
    chosen = np.searchsorted(names, np.array(stems, object))
    matrix = (true == chosen[:, None]).astype(int) @ (predicted == chosen[:, None]).T
    assert np.array_equal(acc.confusion_matrix(stems), matrix)


@pytest.mark.parametrize("width", [1, 3, 63, 64, 65, 100, 128, 200])
def test_dense_and_sparse_indicators(width):
    rng = np.random.default_rng(width)
    true, scores = rng.integers(-1, 2, (50, width)), rng.random((50, width), np.float32)
    thresholds, weights = rng.random(width), rng.integers(0, 4, 50)
    dense, by_sets = (se.Multilabel(ignore=-1, threshold=thresholds) for _ in range(2))
    dense.update(true, y_score=np.where(true < 0, np.nan, scores), sample_weight=weights)
    by_sets.update(csr_array(true), csr_array(scores >= thresholds), sample_weight=weights)
    predicted = scores >= thresholds
    cells = [(true == t) & (predicted == p) for t in (0, 1) for p in (False, True)]
    matrices = np.stack([weights @ each for each in cells], axis=1).reshape(-1, 2, 2)
    _, fp, fn, tp = (each.sum(axis=1) for each in cells)
    f1 = np.average(2 * tp / np.maximum(2 * tp + fp + fn, 1), weights=weights * (true >= 0).any(1))
    for acc in (dense, by_sets):
        assert np.array_equal(acc.confusion_matrix(), matrices)
        assert acc.f1("samples") == close(f1)


@pytest.mark.parametrize("dtype", ["u4", "u8"])
@pytest.mark.parametrize("spread", ["even", "tied", "clustered", "extreme"])
def test_runs_are_sorted_stably_with_their_cargo(dtype, spread):
    rng = np.random.default_rng(0)
    lengths = np.array([0, 1, 2, 24, 25, 0, 100, 3000, 70_000])
    ends = np.cumsum(lengths)
    size, most = ends[-1], np.iinfo(dtype).max
    keys = {
        "even": rng.integers(0, most, size, dtype),
        "tied": rng.integers(1, 4, size),
        "clustered": rng.choice([1, 2**30], size) + rng.integers(0, 2000, size),
        "extreme": rng.choice(np.array([0, 1, most // 2, most], dtype), size),
    }[spread].astype(dtype)
    order = np.lexsort([keys, np.searchsorted(ends, np.arange(size), "right")])
    expected, cargo = keys[order], np.arange(size, dtype=float)
    spares = np.empty_like(keys), np.empty_like(cargo)
    kernels.sorting.sort_runs(keys, cargo, ends - lengths, lengths, *spares)
    assert np.array_equal(keys, expected)
    assert np.array_equal(cargo, order)


def test_keys_that_share_their_low_or_high_bits_stay_apart():
    numbers = np.arange(-700, 700)
    keys = np.unique([numbers, numbers << 16, numbers << 53, (numbers % 3 << 32) + numbers])
    acc = se.Grouped(se.Binary())
    for _ in range(2):
        acc.update(keys % 2, np.ones_like(keys), by=keys)
    assert acc.compute("accuracy") == {key: {"accuracy": key % 2} for key in keys.tolist()}
