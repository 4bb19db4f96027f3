"""The margins of slightly changed copies of a confusion matrix."""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Out, kernel

_COPIES = 8
_SIGNS = 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) - 1
_TP, _FP, _FN, _MISSES = range(4)


@kernel
def add_steps(pairs: In, steps: In, signs: In, changes: Out) -> None:
    """Add to `changes` how eight copies of a matrix differ from it, by label, margin and copy.

    Each pair of labels has a step, and a byte of `signs`, whose bits say which copies go up.
    """
    for cell in range(len(pairs)):
        true = pairs[cell, 0]
        predicted = pairs[cell, 1]
        step = steps[cell]
        directions = _SIGNS[signs[cell]]
        for copy in range(_COPIES):
            changes[true, _TP if predicted == true else _FN, copy] += step * directions[copy]
        if predicted != true:
            other = changes[true, _MISSES] if predicted < 0 else changes[predicted, _FP]
            for copy in range(_COPIES):
                other[copy] += step * directions[copy]
