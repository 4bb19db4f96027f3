"""Reading and counting parts on threads. Few wait at a time, so memory is flat."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from streameval.files.cells.feeder import Feeder
from streameval.files.rows import Part, Rows
from streameval.kernels.threads import WORKER, get_num_threads

OnRows = Callable[[Rows], None]
R = TypeVar("R")

MOST_THREADS = 4
"""Each thread holds a batch, so this bounds the memory."""


def feed(feeder: Feeder, parts: Iterable[Part], on_rows: OnRows = lambda rows: None) -> None:
    """Read and count the parts, and call `on_rows` with each batch once it is counted."""

    def count(part: Part, earlier: list[Future[None]]) -> None:
        for rows in part:
            if not feeder.is_settled:  # The first rows decide how the rest are read.
                wait(earlier)
            feeder.add(rows)
            on_rows(rows)

    for _ in _results(count, parts):
        pass


def in_order(parts: Iterable[Part]) -> Iterator[Rows]:
    """Read the parts ahead on threads, and yield their batches in order, except empty ones."""

    def read(part: Part, earlier: object) -> list[Rows]:
        return list(filter(len, part))

    for batches in _results(read, parts):
        yield from batches


def _results(work: Callable[[Part, list[Future[R]]], R], parts: Iterable[Part]) -> Iterator[R]:
    """Yield `work(part, earlier)` for each part in order, so that the earliest error is raised.

    `earlier` has the futures of the earlier parts that may still be running.
    """
    threads = min(get_num_threads(), MOST_THREADS)
    with ThreadPoolExecutor(threads, WORKER) as pool:
        running = deque[Future[R]]()
        for part in parts:
            running.append(pool.submit(work, part, list(running)))
            if len(running) > threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()
