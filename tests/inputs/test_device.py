"""Reducing tensors where they lie gives what the CPU kernels give. On a GPU if there is one."""

import numpy as np
import pytest
import torch

import streameval as se
from streameval.inputs import device
from streameval.integrations.torch import all_merge
from tests.kinds import every_kind

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


@pytest.fixture
def placed(monkeypatch):
    """Gives a tensor that is treated as on a device, and fails if all of it is copied."""

    def place(tensor, may_copy=False):
        if not may_copy:
            monkeypatch.setattr(
                device, "fetched", lambda a: pytest.fail("copied") if device.on_device(a) else a
            )
        if DEVICE == "cpu":
            monkeypatch.setattr(torch.Tensor, "is_cpu", False)
        return tensor.to(DEVICE)

    return place


def tied_scores(dtype, *shape):
    values = np.random.default_rng(0).choice([-np.inf, -1, -0.0, 0.0, 0.3, np.inf], shape)
    return torch.tensor(values).to(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("options", [{}, {"top_k": (1, 3)}, {"curves": True, "scores": "raw"}])
@pytest.mark.parametrize("classes", [5, 3000])
def test_multiclass(placed, dtype, options, classes):
    true, scores = torch.arange(200) % 6 - 1, tied_scores(dtype, 200, classes)
    scores[0, 2] = np.nan  # In an ignored row.
    expected, acc = (se.Multiclass(ignore=-1, **options) for _ in range(2))
    for rows in (slice(None), slice(1, 50), slice(1, 50)):
        expected.update(true[rows], y_score=scores[rows])
    true, scores = placed(true, "curves" in options), placed(scores, "curves" in options)
    for rows in (slice(None), slice(1, 50), slice(1, 50)):
        acc.update(true[rows], y_score=scores[rows])
    assert acc == expected


@pytest.mark.parametrize("dtype", TYPES)
def test_multilabel(placed, dtype):
    true, scores = np.random.default_rng(1).integers(-1, 2, (90, 4)), tied_scores(dtype, 90, 4)
    scores[torch.tensor(true < 0)] = np.nan
    template = se.Multilabel(ignore=-1, scores="logit", threshold=[0, 0.3, 0.3001, -1], top_k=2)
    expected = template.copy().update(true, y_score=scores, mask=np.arange(90) > 3)
    assert template.update(true, y_score=placed(scores), mask=np.arange(90) > 3) == expected


@pytest.mark.parametrize(("bad", "message"), [(np.nan, "NaN"), (1.5, "not a probability")])
def test_a_bad_score_names_its_row(placed, bad, message):
    scores = torch.rand(2, 3, 4)
    scores[1, 2, 3] = bad
    with pytest.raises(se.InputError, match=rf"row \(1, 3\): .*{message}"):
        se.Multiclass(scores="probability").update(
            np.zeros((2, 4)), y_score=placed(scores, True), flatten=True, class_axis=1
        )


@every_kind
def test_an_accumulator_rides_in_a_checkpoint(kind, tmp_path):
    torch.save({"metrics": kind.filled().state_dict()}, tmp_path / "checkpoint")
    acc = kind.filled(seed=1)
    acc.load_state_dict(torch.load(tmp_path / "checkpoint", weights_only=True)["metrics"])
    assert acc == all_merge(acc, expected_rows=acc.rows) == kind.filled()
    with pytest.raises(se.MergeError):
        acc.load_state_dict(se.Binary("other").state_dict())
