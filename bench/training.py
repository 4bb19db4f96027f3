"""The time of an update inside a real training step, which leaves the caches cold.

It runs on a GPU if there is one.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

import streameval as se
from bench.harness import ROUNDS, duration, ratio, short, wanted
from bench.peers import unchecked_matrix

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROWS = 256
STEPS = 200
TARGETS = {10: 3, 1000: 3}
"""The target ratio, by the number of classes."""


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


def table() -> Iterator[list[str]]:
    where = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
    yield [f"An update on {where}", "The step", "streameval", "torchmetrics", "Ratio", "Target"]
    for classes, target in TARGETS.items():
        work = f"{ROWS} rows, {classes:,} classes"
        if not wanted(work):
            continue
        rounds = [one_round(classes) for _ in range(ROUNDS)]
        step, ours, peer = map(statistics.median, zip(*rounds, strict=True))
        marked = ratio(peer / ours) + short(peer / ours >= target)
        yield [work, *map(duration, (step, ours, peer)), marked, f"{target:g}x"]
