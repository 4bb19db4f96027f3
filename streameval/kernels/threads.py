"""The one thread policy: large jobs are cut into equal spans, small ones stay on the caller."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

from streameval.errors import InputError, brief

T = TypeVar("T")

CELLS_PER_THREAD = 1 << 19
"""Starting a thread costs about as much as counting this many cells."""

COST_OF_SORTING = 3
"""Each step of making a curve takes at least this many times as long, for a cell, as counting."""

WORKER = "streameval-worker"
"""How the names of our threads start."""

LOADING = threading.RLock()
"""Held while kernels are imported or compiled. A fork waits for it, since those take locks."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOADING.acquire, after_in_parent=LOADING.release, after_in_child=LOADING.release
    )

_chosen: int | None = None


def set_num_threads(n: int | None) -> None:
    """Limit the threads that count a large batch, for the whole process.

    Args:
        n: The most threads to use, which is at least 1. None restores the default.

    Raises:
        InputError: If `n` is neither None nor a positive whole number.

    Example:
        >>> import streameval as se
        >>> se.set_num_threads(1)
        >>> se.get_num_threads()
        1
        >>> se.set_num_threads(None)
    """
    global _chosen
    if n is not None and (not hasattr(n, "__index__") or n < 1):
        raise InputError(f"set_num_threads needs a whole number of at least 1, not {brief(n)}")
    _chosen = None if n is None else int(n)


def get_num_threads() -> int:
    """Return the most threads that one update uses.

    Returns:
        The number given to `set_num_threads`. By default it is the number of usable CPUs, or
        `OMP_NUM_THREADS` if that is less.

    Example:
        >>> import streameval as se
        >>> se.get_num_threads() >= 1
        True
    """
    if _chosen is not None:
        return _chosen
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if limit.isdecimal() and int(limit):
        return min(cpus, int(limit))
    return cpus


def over_spans(task: Callable[[int, int], T], rows: int, cells: int) -> list[T]:
    """Return the results of `task(start, stop)` for equal spans that cover `rows`.

    `cells` is the size of the job, which decides the number of threads. If several spans raise, the
    earliest one's error is raised.
    """
    worthwhile = min(rows, cells // CELLS_PER_THREAD)
    # One of our own workers already has its share of the cores.
    alone = worthwhile < 2 or threading.current_thread().name.startswith(WORKER)
    threads = 1 if alone else min(worthwhile, get_num_threads())
    if threads == 1:
        return [task(0, rows)]
    first, *rest = pairwise(rows * part // threads for part in range(threads + 1))
    # The pool ends with the call, so a forked child never inherits one.
    with ThreadPoolExecutor(len(rest), WORKER) as pool:
        others = [pool.submit(task, *span) for span in rest]
        return [task(*first), *(other.result() for other in others)]
