"""Removing padding from rows that a step has flattened, and perhaps filtered."""

import numpy as np
import pytest

import streameval as se

torch = pytest.importorskip("torch")

from streameval.integrations._layouts import members_without_padding, without_padding  # noqa: E402

IS_REAL = np.array([True, False])
LABELS = torch.tensor([[1, 2, 3], [4, 5, -100]])
LOSSES = torch.tensor([[1.0, 2, 3], [9, 0, 0]])


@pytest.mark.parametrize("batch_axis", [None, 0, 1])
@pytest.mark.parametrize("name", ["values", "y_true"])
@pytest.mark.parametrize(
    ("labels", "ignored"),
    [
        ([[1, 1, 1], [1, -100, -100]], -100),
        ([[1, 2, -100], [-100, -100, -100]], -100),
        ([[1, 2, 1], [1, 2, -100]], -100),
        ([[1, 2, 1], [2, 0, 0]], 0),
    ],
)
def test_filtered_rows_are_refused(labels, ignored, name, batch_axis):
    labels = torch.tensor(labels)
    with pytest.raises(se.InputError, match="return the unfiltered values with mask="):
        without_padding({name: labels[labels != ignored]}, IS_REAL, (labels,), batch_axis)


@pytest.mark.parametrize(("start", "expected"), [(0, 2), (1, 2.5)])
def test_the_remedy_gives_the_real_rows(start, expected):
    arguments = {"values": LOSSES[:, start:].flatten(), "mask": LABELS[:, start:].flatten() >= 0}
    assert se.Mean().update(**without_padding(arguments, IS_REAL, (LABELS,), 0)).mean() == expected


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize("batch_axis", [0, 1])
@pytest.mark.parametrize("start", [0, 1])
def test_a_flat_mean_takes_the_layout_of_a_head(start, batch_axis, is_flat):
    labels, losses = (each[:, start:].transpose(0, batch_axis) for each in (LABELS, LOSSES))
    head = {"y_true": labels.flatten()} if is_flat else {"y_true": labels, "flatten": True}
    by_member = {"loss": {"values": losses.flatten()}, "head": head}
    kept = members_without_padding(by_member, IS_REAL, (LABELS,), None)
    assert kept["loss"]["values"].tolist() == LOSSES[0, start:].tolist()
