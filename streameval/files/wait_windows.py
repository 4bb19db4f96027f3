"""How many windows to keep where predictions wait for their labels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator, empty_accumulator
from streameval.files.joins.lateness import Lateness


def keeping_the_wait(template: Accumulator, wait: Any) -> Accumulator:
    """Return a template with windows that also keeps as many of them as a `wait` spans.

    Otherwise every kept window might still be waiting, and none could be judged.
    """
    windows = template.spec.windows
    assert windows is not None
    duration = Lateness.of(windows.clock, None, None, wait).wait
    first, last = windows.clock.numbers(np.array([0, duration]))
    keep = windows.most_kept + int(last - first) + 1
    spec = template.spec.with_dimension(replace(windows, keep=keep))
    longer: Accumulator = empty_accumulator(spec)
    return longer
