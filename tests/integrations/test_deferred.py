"""Deferred counts what plain updates count, and reads nothing back until it is flushed."""

import numpy as np
import pytest
import torch

import streameval as se
from streameval.integrations.torch import Deferred, all_merge
from tests.crossing.calls import build
from tests.crossing.options import mixtures
from tests.kinds import close, flat

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CASES = [
    *mixtures(40, route="update", size="small"),
    *mixtures(30, route="update", size="small", container="torch"),
    *mixtures(
        40, route="update", size="small", container="torch", task="multiclass", given="scores",
        curves=None, calibration=False, ranking=False,
    ),
]  # fmt: skip


def moved(value, device):
    if isinstance(value, tuple):
        return tuple(moved(each, device) for each in value)
    return value.to(device) if isinstance(value, torch.Tensor) else value


def update(acc, args, kwargs, device):
    acc.update(*moved(args, device), **{n: moved(v, device) for n, v in kwargs.items()})


@pytest.mark.parametrize("case", dict.fromkeys(CASES), ids=str)
def test_any_mixture(case):
    batches = [build(case, 24, 5, seed) for seed in range(3)]
    plain = batches[0][0]
    deferred = Deferred(plain.empty_like(), every=2)
    for _, args, kwargs in batches:
        plain.update(*args, **kwargs)
        update(deferred, args, kwargs, DEVICE)
    assert flat(deferred.compute()) == close(flat(plain.compute()))
    assert case.weights or all_merge(deferred) == plain


def test_no_update_reads_a_value_back():
    """A meta tensor has no values, so that any attempt raises."""
    for case in CASES[40:]:
        template, args, kwargs = build(case, 24, 5)
        update(deferred := Deferred(template), args, kwargs, "meta")
        assert "1 waiting" in repr(deferred)
        with pytest.raises(NotImplementedError, match="copy out of meta"):
            deferred.flush()


def test_batches_are_counted_once_in_every_so_many_and_on_a_read():
    acc, true = se.Multiclass(3), torch.tensor([0, 1])
    deferred = Deferred(acc, every=3)
    accuracy = deferred.accuracy
    assert [deferred.update(true, true) and acc.rows for _ in range(4)] == [0, 0, 6, 6]
    assert (deferred.update(true, 1 - true).rows, accuracy()) == (10, 0.8)


@pytest.mark.parametrize(("options", "rows"), [({"top_k": 5}, 0), ({"curves": True}, 24)])
def test_memory_is_bounded_and_wide_scores_are_reduced(options, rows):
    acc = se.Multiclass(1000, **options)
    deferred = Deferred(acc, max_bytes=10_000)
    for _ in range(3):
        deferred.update(torch.arange(8), y_score=torch.rand(8, 1000))
    assert acc.rows == rows


def test_the_callers_arguments_may_be_reused():
    true, scores, weights = torch.tensor([0, 1]), torch.eye(2), np.ones(2)
    keys, deferred = ["a", "a"], Deferred(se.Grouped(se.Multiclass(curves=True)))
    deferred.update(true, y_score=scores, sample_weight=weights, by=keys)
    true[:], scores[:], weights[:], keys[0] = 0, 0, 0, "b"
    assert deferred["a"].confusion_matrix().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("true", "score", "message"),
    [
        ([0, 7], 0.5, "y_true, row 1: 7"),
        ([0, 1], np.nan, "y_score, row 1: a score is NaN"),
        ([0, 1], 1.5, "y_score, row 1: 1.5 is not a probability"),
        ([0, 1, 1], 0.5, "y_score has shape"),
    ],
)
def test_a_bad_batch_raises_at_the_flush_and_counts_for_nothing(true, score, message):
    deferred = Deferred(se.Multiclass(2, scores="probability", top_k=2), every=4)
    good = torch.tensor([0, 1]), torch.tensor([[1.00001, 0], [0.2, 0.8]])
    bad = torch.tensor(true), torch.tensor([[1, 0], [0.1, score]])
    for labels, scores in [good] * 5 + [bad, good]:
        deferred.update(labels, y_score=scores)
    with pytest.raises(se.InputError, match=f"^batch 5: {message}"):
        deferred.flush()
    assert (deferred.rows, deferred.accuracy()) == (12, 1)


class NotingStream(torch.cpu.Stream):
    def __init__(self, events):
        self.events = events

    def wait_stream(self, stream):
        self.events.append((self, stream))


def test_the_copy_waits_for_every_stream_that_an_update_used(monkeypatch):
    """PyTorch's CPU streams stand in for a GPU's, and show the order of the calls."""
    events = []
    first, second, reader = (NotingStream(events) for _ in range(3))
    cat = torch.cat
    monkeypatch.setattr(torch, "cat", lambda tensors: events.append("copy") or cat(tensors))
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    deferred = Deferred(se.Multiclass(3))
    true = torch.tensor([0, 1])
    for stream in (first, second, first, reader):
        with torch.cpu.stream(stream):
            deferred.update(true, true)
    with torch.cpu.stream(reader):
        assert deferred.rows == 8
        assert deferred.update(true, true).rows == 10
    assert events == [(reader, first), (reader, second), "copy", "copy"]


@pytest.mark.skipif(DEVICE != "cuda", reason="there is no GPU")
def test_a_flush_on_another_cuda_stream():
    deferred = Deferred(se.Multiclass(3))
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(1 << 28)
        true = torch.full((1000,), 2, device=DEVICE)
        deferred.update(true, true)
    assert deferred.confusion_matrix()[2, 2] == 1000


def test_a_collection_is_deferred_member_by_member():
    plain = se.Collection({"topic": se.Multiclass(1000), "loss": se.Mean()})
    deferred = Deferred(plain.empty_like(), max_bytes=10_000)
    scores = torch.rand(8, 1000, generator=torch.Generator().manual_seed(0))
    topic = {"y_true": torch.arange(8), "y_score": scores}
    for acc in (plain, deferred):
        acc.update(topic=topic, loss={"values": scores[:, 0]}).update(topic=topic)
    assert "2 waiting" in repr(deferred)  # The scores fit only because they were reduced.
    assert topic["y_score"] is scores
    assert (deferred["loss"].rows, deferred.flush()) == (8, plain)
    deferred.update(topic=topic, loss={"values": torch.tensor([torch.nan])})
    with pytest.raises(se.InputError, match="batch 2: loss"):
        deferred.flush()
    assert deferred.flush() == plain


def test_the_length_is_the_accumulators():
    assert len(Deferred(se.Collection({"a": se.Mean(), "b": se.Mean()}))) == 2
    assert len(Deferred(se.Grouped(se.Binary())).update([1], [1], by=["x"])) == 1
    assert Deferred(se.Binary())
