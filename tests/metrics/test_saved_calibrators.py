"""Calibrators that a release stored give the same probabilities in every later one."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import streameval as se

SAVED = Path(__file__).parents[1] / "saved" / "v2" / "calibrators"


@pytest.mark.parametrize("layout", ["single", "labels", "classes", "one_class"])
@pytest.mark.parametrize("method", ["isotonic", "sigmoid"])
def test_a_stored_calibrator_opens(method, layout):
    path = SAVED / f"{method}_{layout}.json"
    saved = json.loads(path.read_text())
    from_json = se.Calibrator.from_dict(saved["calibrator"])
    assert pickle.loads(path.with_suffix(".pickle").read_bytes()) == from_json
    np.testing.assert_allclose(from_json(saved["scores"]), saved["probabilities"], rtol=1e-12)
