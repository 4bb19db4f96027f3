"""A slice search of one label finds the same in a file as in arrays, however that is spelled."""

import numpy as np
import pandas as pd
import pytest

import streameval as se

ROWS = np.arange(1200)
KEYS = np.array(list("abcd"))[ROWS % 4]
TRUE = ROWS % 3
PREDICTED = np.where((KEYS == "a") & (TRUE == 1), 2, TRUE)


@pytest.mark.parametrize("label", [1, "1"])
@pytest.mark.parametrize("path", ["a.csv", "a.parquet"])
def test_undeclared_integer_labels(run, path, label):
    frame = pd.DataFrame({"label": TRUE, "pred": PREDICTED, "k": KEYS})
    frame.to_csv("a.csv")
    frame.to_parquet("a.parquet")
    expected = se.Sliced(se.Multiclass(), "k", label=1).update(TRUE, PREDICTED, over={"k": KEYS})
    found = se.evaluate(se.Sliced(se.Multiclass(), "k", label=label), path)
    assert len(expected.weakest("recall[1]")) == 1
    assert found.weakest("recall[1]") == expected.weakest("recall[1]")
    assert label == "1" or found == expected


@pytest.mark.parametrize(
    ("names", "flags"),
    [
        ([0, 1, 2], "--metric recall[1]"),
        ([0, 1, 2], "--metric recall[1] --score s0 s1 s2"),
        (["no", "True", "maybe"], "--metric recall[True]"),
    ],
)
def test_the_command(run, names, flags):
    names = np.array(names)
    scores = {f"s{n}": (n == PREDICTED) * 1.0 for n in range(3)}
    frame = pd.DataFrame({"label": names[TRUE], "pred": names[PREDICTED], "k": KEYS} | scores)
    ran = run("slices a.csv --over k --format json", flags, files={"a.csv": frame.to_csv()})
    assert [entry["where"] for entry in ran.json["slices"]] == [{"k": "a"}]
