"""What the simulations share."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from bench.harness import short, wanted

TRIALS = 1000


def generator(name: str) -> np.random.Generator:
    return np.random.default_rng([2026, zlib.crc32(name.encode())])


def share(value: float, target: float | None) -> str:
    return f"{value:.1%}" + short(target is None or value >= target - 1e-9)


def rows(simulate: Callable[[str], list[str]], names: Iterable[str]) -> Iterator[list[str]]:
    with ProcessPoolExecutor() as pool:
        yield from pool.map(simulate, filter(wanted, names))
