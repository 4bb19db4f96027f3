"""One small update under random mixtures of options, to find any that takes a slower road."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from bench.harness import duration, labels, ratio, short, wanted
from bench.peers import fed, tensors, unchecked_matrix
from tests.crossing.calls import build
from tests.crossing.options import ONE_STATE, Case, mixtures

MIXTURES = 300
ROWS, CLASSES = 100, 10
TARGET = 1.5
POOL = 16
TURNS = 3
# A turn is this many passes over the pool. Only one far over the target runs out of seconds first.
PASSES, SECONDS = 64, 0.1


class Timing(NamedTuple):
    times_peer: float
    ours: float
    peer: float


def update_seconds(one_pass: Callable[[], Any], finish: Callable[[], Any], passes: int) -> float:
    """One update's share of the passes and of the read that ends them."""
    start, done = time.perf_counter(), 0
    while done < passes and time.perf_counter() - start < SECONDS:
        one_pass()
        done += 1
    finish()
    return (time.perf_counter() - start) / (done * POOL)


def timed(case: Case) -> Timing:
    pool = [build(case, ROWS, CLASSES, seed) for seed in range(POOL)]
    true, predicted = (column.reshape(POOL, ROWS) for column in labels(POOL * ROWS, CLASSES))
    plain = list(map(tensors, true, predicted))

    def ours(passes: int) -> float:
        acc = pool[0][0].empty_like()

        def one_pass() -> None:
            for _, args, kwargs in pool:
                acc.update(*args, **kwargs)

        # Saving needs every tally, so it leaves no counting undone.
        return update_seconds(one_pass, acc.to_bytes, passes)

    def peer(passes: int) -> float:
        metric = unchecked_matrix(CLASSES)
        return update_seconds(lambda: fed(metric, plain), metric.compute, passes)

    ours(1)  # Loads the kernels.
    turns = [(ours(PASSES), peer(PASSES // 4)) for _ in range(TURNS)]
    our_time, peer_time = map(statistics.median, zip(*turns, strict=True))
    return Timing(our_time / peer_time, our_time, peer_time)


def cells(timing: Timing) -> list[str]:
    marked = ratio(timing.times_peer) + short(timing.times_peer <= TARGET)
    return [duration(timing.ours), duration(timing.peer), marked]


def table() -> Iterator[list[str]]:
    yield ["Mixture", "streameval", "Plain torchmetrics", "Times as long"]
    cases = mixtures(MIXTURES, route="update", size="small", reads=False, **ONE_STATE)
    timings = {case: timed(case) for case in cases if wanted(str(case))}
    if not timings:
        return
    for case in sorted(timings, key=timings.__getitem__, reverse=True)[:10]:
        yield [f"`{case}`", *cells(timings[case])]
    medians = Timing(*map(statistics.median, zip(*timings.values(), strict=True)))
    yield [f"Median of {len(timings)}", *cells(medians)]
    over = sum(timing.times_peer > TARGET for timing in timings.values())
    yield [f"Over the target of {TARGET:g}x", "", "", f"{over} of {len(timings)}"]
