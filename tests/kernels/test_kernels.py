import os
import subprocess
import sys

import numpy as np
import pytest

import streameval as se
from streameval.inputs.scores import Scores
from streameval.kernels.threads import over_spans


@pytest.mark.parametrize("width", [2, 3, 10, 32, 33, 100])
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
def test_the_dense_lane_agrees_with_counting_by_chunks(classes, ignore):
    true, predicted = np.random.default_rng(0).integers(0, classes, (2, 100_003))
    true[::5] = ignore or 0
    for labels in (classes, None):
        chunked = se.Multiclass(labels, ignore=ignore).update(true, predicted, mask=True)
        assert se.Multiclass(labels, ignore=ignore).update(true, predicted) == chunked


def test_many_small_batches_overflow_the_inbox_and_lose_nothing():
    true, predicted = np.random.default_rng(0).integers(0, 9, (2, 900, 250))
    acc = se.Multiclass()
    for batch in zip(true, predicted, strict=True):
        acc.update(*batch)
    assert acc == se.Multiclass().update(true, predicted, flatten=True)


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
        "tests/inputs/test_bad_input.py",
        "tests/accumulators/test_laws.py",
    ]
    command = [sys.executable, "-m", "pytest", "-qx", "-k", "not cannot_change or chunks", *chosen]
    done = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
