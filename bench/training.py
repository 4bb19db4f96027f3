"""The time of an update inside a real training step, which leaves the caches cold.

It runs on a GPU if there is one.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torchmetrics

import streameval as se
from bench.harness import ROUNDS, duration, ratio, short, wanted
from bench.peers import unchecked_matrix

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROWS = 256
STEPS = 200
TARGETS = {10: 3, 1000: 3}
"""The target ratio, by the number of classes."""
COLLECTION_TARGET = 5


class Timing(NamedTuple):
    """Mean seconds for each step."""

    step: float
    update: float


def wait_for_device() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def train(classes: int, update: Callable[[torch.Tensor, torch.Tensor], Any]) -> Timing:
    """Train a small network, and call `update` with the labels and logits after each step."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, classes)
    ).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    features = torch.randn(ROWS, 64, device=DEVICE)
    labels = torch.randint(classes, (ROWS,), device=DEVICE)
    step_seconds = 0.0
    update_seconds = 0.0
    for _ in range(STEPS):
        start = time.perf_counter()
        logits = model(features)
        loss = torch.nn.functional.cross_entropy(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        wait_for_device()
        stepped = time.perf_counter()
        update(labels, logits)
        wait_for_device()
        update_seconds += time.perf_counter() - stepped
        step_seconds += stepped - start
    return Timing(step_seconds / STEPS, update_seconds / STEPS)


def one_round(classes: int) -> tuple[float, float, float]:
    """Return the seconds of a step, of our update, and of the peer's."""
    acc = se.Multiclass(classes)
    metric = unchecked_matrix(classes).to(DEVICE)
    ours = train(classes, lambda labels, logits: acc.update(labels, y_score=logits))
    theirs = train(classes, lambda labels, logits: metric.update(logits, labels))
    np.testing.assert_array_equal(acc.confusion_matrix(), metric.compute().cpu())
    return ours.step, ours.update, theirs.update


def collection_round() -> tuple[float, float, float]:
    """Return what `one_round` does, for two heads and a loss for each row."""
    classes = 10
    ours = se.Collection(
        {"intent": se.Multiclass(classes), "topic": se.Multiclass(classes), "loss": se.Mean()}
    )
    heads = [torchmetrics.MetricCollection([unchecked_matrix(classes)]).to(DEVICE) for _ in "ab"]
    mean = torchmetrics.MeanMetric().to(DEVICE)
    losses = torch.rand(ROWS, device=DEVICE)

    def update_ours(labels: torch.Tensor, logits: torch.Tensor) -> None:
        head = {"y_true": labels, "y_score": logits}
        ours.update(intent=head, topic=head, loss={"values": losses})

    def update_theirs(labels: torch.Tensor, logits: torch.Tensor) -> None:
        for head in heads:
            head.update(logits, labels)
        mean.update(losses)

    our_timing = train(classes, update_ours)
    their_timing = train(classes, update_theirs)
    [matrix] = heads[1].compute().values()
    np.testing.assert_array_equal(ours["topic"].confusion_matrix(), matrix.cpu())
    np.testing.assert_allclose(ours["loss"].mean(), mean.compute().item(), rtol=1e-4)
    return our_timing.step, our_timing.update, their_timing.update


def table() -> Iterator[list[str]]:
    where = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
    yield [f"An update on {where}", "The step", "streameval", "torchmetrics", "Ratio", "Target"]
    races: list[tuple[str, Callable[[], tuple[float, float, float]], float]] = [
        (f"{ROWS} rows, {classes:,} classes", partial(one_round, classes), target)
        for classes, target in TARGETS.items()
    ]
    collection = f"A `Collection` of two heads and a `Mean`, {ROWS} rows"
    races.append((collection, collection_round, COLLECTION_TARGET))
    for work, run_round, target in races:
        if not wanted(work):
            continue
        rounds = [run_round() for _ in range(ROUNDS)]
        step, ours, peer = map(statistics.median, zip(*rounds, strict=True))
        marked = ratio(peer / ours) + short(peer / ours >= target)
        yield [work, *map(duration, (step, ours, peer)), marked, f"{target:g}x"]
