"""Files with a column of scores for each of many classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streameval as se
from streameval.files.cells import selection


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_thousand_columns_of_scores(tmp_path, suffix):
    scores = np.random.default_rng(0).dirichlet(np.ones(1000), 12)
    true = np.where(np.arange(12) % 3, scores.argmax(axis=1), 7)
    names = [f"p{n}" for n in range(1000)]
    frame, path = pd.DataFrame(scores, columns=names).assign(label=true), tmp_path / f"a.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path, index=False)
    acc = se.evaluate(se.Multiclass(1000), path, y_score=names)
    assert acc.accuracy() == metrics.accuracy_score(true, scores.argmax(axis=1))
    with pytest.raises(se.InputError, match="no column is named 'q999'"):
        se.evaluate(se.Multiclass(1000), path, y_score=[*names[:-1], "q999"])


def test_a_cell_is_not_looked_at_once_for_every_wanted_column():
    looks = []

    class Cell(str):
        def strip(self):
            looks.append(self)
            return super().strip()

    row = [Cell(n / 300) for n in range(300)]
    assert not selection.fits({"y_score": [f"p{n}" for n in range(300)]}, (), row)
    assert len(row) <= len(looks) <= 10 * len(row)
