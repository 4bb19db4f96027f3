"""The areas under the curves of every sketch in a table. `starts` bounds each one's entries.

Each area is an estimate, a low end and a high end. Rows come in steps from the highest score down:
those between a key and the next, whose order is unknown, and then those tied at the key.
"""

from __future__ import annotations

import math

import numpy as np

from streameval.kernels.jit import In, Out, helper, kernel

# Columns of a sketch's values. Each counts negatives, and the next column counts positives.
_AT_KEY = 0
_BETWEEN_KEYS = 2

_MAX_SCALE_EXPONENT = 1000


@helper
def _total(values: In, side: int) -> float:
    """Return the sum of a sketch's negatives (`side` 0) or positives (`side` 1)."""
    total = 0.0
    for entry in range(len(values) - 1, -1, -1):
        total = total + values[entry, _BETWEEN_KEYS + side] + values[entry, _AT_KEY + side]
    return total


@kernel
def roc(values: In, starts: In, max_fpr: float, out: Out) -> None:
    """Write each sketch's ROC AUC up to `max_fpr`.

    A step of unknown order spans a box of the curve. The estimate crosses that along its diagonal,
    the low end along its bottom, and the high end along its top.
    """
    for sketch in range(len(out)):
        entries = values[starts[sketch] : starts[sketch + 1]]
        # Scaling by powers of two is exact, and keeps products of tiny weights from vanishing.
        x_mantissa, x_exponent = math.frexp(_total(entries, 0))
        y_mantissa, y_exponent = math.frexp(_total(entries, 1))
        x_scale = math.ldexp(1.0, min(-x_exponent, _MAX_SCALE_EXPONENT))
        y_scale = math.ldexp(1.0, min(-y_exponent, _MAX_SCALE_EXPONENT))
        negatives = math.ldexp(x_mantissa, x_exponent) * x_scale
        positives = math.ldexp(y_mantissa, y_exponent) * y_scale
        fp_limit = np.inf if max_fpr == 1 else max_fpr * negatives

        fp = tp = certain = diagonals = boxes = 0.0
        for entry in range(len(entries) - 1, -1, -1):
            for column in (_BETWEEN_KEYS, _AT_KEY):
                is_unordered = column != _AT_KEY
                width = entries[entry, column] * x_scale
                height = entries[entry, column + 1] * y_scale
                inside = min(max(fp_limit - fp, 0.0), width)
                diagonal = inside * height / 2 * (inside / width if inside < width else 1.0)
                certain += inside * tp + (0.0 if is_unordered else diagonal)
                if is_unordered:
                    diagonals += diagonal
                    boxes += inside * height
                fp += width
                tp += height

        chance = max_fpr**2 / 2
        for end, uncertain in enumerate((diagonals, 0.0, boxes)):
            area = (certain + uncertain) / (negatives * positives)
            if max_fpr != 1:  # McClish's correction, as in scikit-learn.
                area = (1 + (area - chance) / (max_fpr - chance)) / 2
            out[sketch, end] = 1.0 if area > 1 else area


@kernel
def precision(values: In, starts: In, out: Out) -> None:
    """Write each sketch's average precision.

    A step of unknown order adds most with its positives tied on top, and least with them spread
    below its negatives.
    """
    for sketch in range(len(out)):
        fp = tp = estimate = low = high = 0.0
        for entry in range(starts[sketch + 1] - 1, starts[sketch] - 1, -1):
            for column in (_BETWEEN_KEYS, _AT_KEY):
                negatives = values[entry, column]
                positives = values[entry, column + 1]
                if positives:
                    fp_after = fp + negatives
                    tp_after = tp + positives
                    tied = least = most = positives * (tp_after / (tp_after + fp_after))
                    if column != _AT_KEY and fp_after:
                        most = positives * (tp_after / (tp_after + fp))
                        shortfall = fp_after * math.log1p(positives / (tp + fp_after))
                        least = min(positives - shortfall, tied)
                    estimate += tied
                    low += least
                    high += most
                fp += negatives
                tp += positives
        for end, area in enumerate((estimate, low, high)):
            out[sketch, end] = area / tp if tp else 0.0
