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
def _totals(values: In) -> tuple[float, float]:
    """Return the sums of a sketch's negatives and of its positives."""
    negatives = positives = 0 * values[0, 0]
    for entry in range(len(values) - 1, -1, -1):
        negatives += values[entry, _BETWEEN_KEYS] + values[entry, _AT_KEY]
        positives += values[entry, _BETWEEN_KEYS + 1] + values[entry, _AT_KEY + 1]
    return float(negatives), float(positives)


@helper
def _scale(total: float) -> float:
    """Return a power of two that brings a total near 1, so that products of weights cannot vanish."""
    return math.ldexp(1.0, min(-math.frexp(total)[1], _MAX_SCALE_EXPONENT))


@kernel
def roc(values: In, starts: In, max_fpr: float, out: Out) -> None:
    """Write each sketch's ROC AUC up to `max_fpr`.

    A step of unknown order spans a box of the curve. The estimate crosses that along its diagonal,
    the low end along its bottom, and the high end along its top.
    """
    for sketch in range(len(out)):
        entries = values[starts[sketch] : starts[sketch + 1]]
        negatives, positives = _totals(entries) if len(entries) else (0.0, 0.0)
        x_scale = _scale(negatives)
        y_scale = _scale(positives)
        negatives *= x_scale
        positives *= y_scale
        fp_limit = np.inf if max_fpr == 1 else max_fpr * negatives

        fp = tp = certain = diagonals = boxes = 0.0
        for place in range(len(entries) - 1, -1, -1):
            entry = np.uint64(place)
            box_width = entries[entry, _BETWEEN_KEYS] * x_scale
            box_height = entries[entry, _BETWEEN_KEYS + 1] * y_scale
            tie_width = entries[entry, _AT_KEY] * x_scale
            tie_height = entries[entry, _AT_KEY + 1] * y_scale
            box_rise = box_height
            tie_rise = tie_height
            if fp + (box_width + tie_width) > fp_limit:  # Only a part is left of the limit.
                box_share = min((fp_limit - fp) / box_width, 1.0) if box_width else 0.0
                tie_share = max((fp_limit - fp - box_width) / tie_width, 0.0) if tie_width else 0.0
                box_width *= box_share
                box_rise *= box_share
                tie_width *= tie_share
                tie_rise *= tie_share
                fp = np.inf
            certain += box_width * tp + tie_width * (tp + box_height + tie_rise / 2)
            diagonals += box_width * box_rise / 2
            boxes += box_width * box_height
            fp += box_width + tie_width
            tp += box_height + tie_height
            if fp == np.inf:
                break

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
