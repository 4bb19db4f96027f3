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


def feed(feeder: Feeder, parts: Iterable[Part], on_rows: OnRows = lambda rows: None) -> None:
    def count(part: Part, earlier: list[Future[None]]) -> None:
        for rows in part:
            if not feeder.is_settled:
                wait(earlier)
            feeder.add(rows)
            on_rows(rows)

    deque(_results(count, parts), 0)


def in_order(parts: Iterable[Part]) -> Iterator[Rows]:
    """Their batches, but for empty ones."""

    def read(part: Part, earlier: object) -> list[Rows]:
        return list(filter(len, part))

    for batches in _results(read, parts):
        yield from batches


def _results(work: Callable[[Part, list[Future[R]]], R], parts: Iterable[Part]) -> Iterator[R]:
    """In order, so that the earliest part's error wins."""
    threads = min(get_num_threads(), 4)
    with ThreadPoolExecutor(threads, WORKER) as pool:
        running = deque[Future[R]]()
        for part in parts:
            running.append(pool.submit(work, part, list(running)))
            if len(running) > threads:
                yield running.popleft().result()
        for each in running:
            yield each.result()
