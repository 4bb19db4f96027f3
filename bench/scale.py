"""Time and memory as each dimension grows tenfold. Each job has a process of its own."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import streameval as se
from bench.harness import duration, keys, labels, wanted


def rows(n: int) -> None:
    acc, (true, predicted) = se.Multiclass(10), labels(10**7, 10)
    true[: 6 * 10**6] = predicted[: 6 * 10**6] = 0  # So that one cell passes 2**32.
    for _ in range(n // 10**7):
        acc.update(true, predicted)
    once = np.bincount(true * 10 + predicted).reshape(10, 10)
    assert (acc.confusion_matrix() == once * (n // 10**7)).all()


def classes(n: int) -> None:
    assert se.Multiclass(n).update(*labels(5 * n, n)).f1("macro") > 0.7


def appearing(n: int, order: int = -1) -> None:
    """Each batch's labels sort before all earlier ones, so every id moves."""
    acc = se.Multiclass()
    for batch in np.arange(n)[::order].reshape(-1, 100):
        acc.update(batch, batch)
    assert len(acc.labels) == n


def ascending(n: int) -> None:
    appearing(n, 1)


def groups(n: int) -> None:
    by = keys(100 * n, n)
    assert len(se.Grouped(se.Multiclass(10)).update(*labels(100 * n, 10), by=by)) == n


def shards(n: int) -> None:
    shard = se.Multiclass().update(*labels(1000, 100)).to_bytes()
    assert sum(se.from_bytes(shard) for _ in range(n)).rows == 1000 * n


JOBS = {
    "Rows": (rows, 10**9),
    "Classes, 5 rows each": (classes, 10**5),
    "Sorted labels, 100 new a batch": (ascending, 10**5),
    "The same, in reverse": (appearing, 10**5),
    "Groups, 100 rows each": (groups, 10**4),
    "Shards, loaded and summed one by one": (shards, 10**3),
}


def measured(job: Callable[[int], None], n: int) -> list[str]:
    job(n)  # Loads the kernels, which differ with the size.
    start = time.perf_counter()
    job(n)
    seconds = time.perf_counter() - start
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return [f"{n:,}", duration(seconds), f"{peak / 1e6:.0f} MB"]


def table() -> Iterator[list[str]]:
    yield ["Growing", "Size", "Time", "Peak memory", "Ten times", "Time", "Peak memory"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in filter(wanted, JOBS):
            job, n = JOBS[name]
            small, large = (pool.submit(measured, job, size).result() for size in (n, 10 * n))
            yield [name, *small, *large]
