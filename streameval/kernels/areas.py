"""The areas under the curves of every sketch in a table. `starts` bounds each one's entries.

Each area is an estimate, a low end and a high end. Rows come in steps from the highest score down:
those between a key and the next, whose order is unknown, and then those tied at the key.
"""

from __future__ import annotations

import math

import numpy as np

from streameval.kernels.jit import In, Out, helper, kernel


@helper
def _total(values: In, side: int) -> float:
    total = 0.0
    for entry in range(len(values) - 1, -1, -1):
        total = total + values[entry, 2 + side] + values[entry, side]
    return total


@kernel
def roc(values: In, starts: In, max_fpr: float, out: Out) -> None:
    """A step of unknown order crosses its box in the curve between the bottom and the top."""
    for sketch in range(len(out)):
        own = values[starts[sketch] : starts[sketch + 1]]
        # Scaling by powers of two is exact, and keeps products of tiny weights from vanishing.
        (across, x), (up, y) = math.frexp(_total(own, 0)), math.frexp(_total(own, 1))
        x_scale, y_scale = math.ldexp(1.0, min(-x, 1000)), math.ldexp(1.0, min(-y, 1000))
        across, up = math.ldexp(across, x) * x_scale, math.ldexp(up, y) * y_scale
        limit = np.inf if max_fpr == 1 else max_fpr * across
        fp = tp = certain = diagonals = boxes = 0.0
        for entry in range(len(own) - 1, -1, -1):
            for column in (2, 0):
                width, height = own[entry, column] * x_scale, own[entry, column + 1] * y_scale
                inside = min(max(limit - fp, 0.0), width)
                diagonal = inside * height / 2 * (inside / width if inside < width else 1.0)
                certain += inside * tp + (0.0 if column else diagonal)
                if column:
                    diagonals, boxes = diagonals + diagonal, boxes + inside * height
                fp, tp = fp + width, tp + height
        chance = max_fpr**2 / 2  # McClish's correction, as in scikit-learn. It does nothing at 1.
        for end, unsure in enumerate((diagonals, 0.0, boxes)):
            area = (certain + unsure) / (across * up)
            area = area if max_fpr == 1 else (1 + (area - chance) / (max_fpr - chance)) / 2
            out[sketch, end] = 1.0 if area > 1 else area


@kernel
def precision(values: In, starts: In, out: Out) -> None:
    """A step adds most with its positives tied on top, and least with them spread below."""
    for sketch in range(len(out)):
        fp = tp = estimate = low = high = 0.0
        for entry in range(starts[sketch + 1] - 1, starts[sketch] - 1, -1):
            for column in (2, 0):
                negatives, positives = values[entry, column], values[entry, column + 1]
                if positives:
                    below, found = fp + negatives, tp + positives
                    tied = least = most = positives * (found / (found + below))
                    if column and below:
                        most = positives * (found / (found + fp))
                        least = min(positives - below * math.log1p(positives / (tp + below)), tied)
                    estimate, low, high = estimate + tied, low + least, high + most
                fp, tp = fp + negatives, tp + positives
        for end, area in enumerate((estimate, low, high)):
            out[sketch, end] = area / tp if tp else 0.0
