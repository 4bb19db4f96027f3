"""What metrics add to each step of a real training loop, on a GPU if there is one."""

import statistics
import time
from collections.abc import Iterator
from typing import Any

import torch
from torchmetrics.classification import MulticlassConfusionMatrix

import streameval as se
from bench.harness import duration, wanted

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def step_seconds(
    classes: int, batch: int, library: str | None, steps: int = 200
) -> tuple[float, Any]:
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, classes)
    ).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    features, labels = (
        torch.randn(batch, 64, device=DEVICE),
        torch.randint(classes, (batch,), device=DEVICE),
    )
    ours, theirs = (
        se.Multiclass(classes),
        MulticlassConfusionMatrix(classes, validate_args=False).to(DEVICE),
    )
    start = time.perf_counter()
    for _ in range(steps):
        logits = model(features)
        loss = torch.nn.functional.cross_entropy(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if library == "streameval":
            ours.update(labels, y_score=logits)
        elif library:
            theirs.update(logits, labels)
    matrix = ours.confusion_matrix() if library == "streameval" else theirs.confmat.cpu().numpy()
    return (time.perf_counter() - start) / steps, matrix


def table() -> Iterator[list[str]]:
    where = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
    yield [f"One step on {where}", "No metric", "With streameval", "With torchmetrics"]
    for classes, batch in ((10, 256), (1000, 256)):
        if not wanted(work := f"{batch} rows, {classes:,} classes"):
            continue
        runs = [
            [step_seconds(classes, batch, each) for each in (None, "streameval", "torchmetrics")]
            for _ in range(7)
        ]
        assert (runs[0][1][1] == runs[0][2][1]).all()
        medians = (
            statistics.median(seconds for seconds, _ in each) for each in zip(*runs, strict=True)
        )
        yield [work, *map(duration, medians)]
