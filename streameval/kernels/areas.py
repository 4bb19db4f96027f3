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
_ONE = np.uint64(1)


@helper
def _totals(values: In) -> tuple[float, float]:
    """Return the sums of a sketch's negatives and of its positives."""
    negatives = positives = 0 * values[0, 0]
    for entry in range(np.uint64(len(values))):
        negatives += values[entry, _BETWEEN_KEYS] + values[entry, _AT_KEY]
        positives += values[entry, _BETWEEN_KEYS + 1] + values[entry, _AT_KEY + 1]
    return float(negatives), float(positives)


@helper
def _scale(total: float) -> float:
    """Return a power of two that brings a total near 1, so that no product can vanish."""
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

        fp = tp = certain = boxes = 0.0
        left = np.uint64(len(entries))
        while left:
            box_width = entries[left - _ONE, _BETWEEN_KEYS] * x_scale
            box_height = entries[left - _ONE, _BETWEEN_KEYS + 1] * y_scale
            tie_width = entries[left - _ONE, _AT_KEY] * x_scale
            tie_height = entries[left - _ONE, _AT_KEY + 1] * y_scale
            if fp + (box_width + tie_width) > fp_limit:
                break
            certain += box_width * tp + tie_width * (tp + box_height + tie_height / 2)
            boxes += box_width * box_height
            fp += box_width + tie_width
            tp += box_height + tie_height
            left -= _ONE
        diagonals = boxes / 2

        if left:  # The limit cuts through this entry.
            box_inside = min(fp_limit - fp, box_width)
            tie_inside = fp_limit - fp - box_inside
            certain += box_inside * tp + tie_inside * (tp + box_height)
            boxes += box_inside * box_height
            if box_inside:
                diagonals += box_inside * box_height / 2 * (box_inside / box_width)
            if tie_inside and tie_width:
                certain += tie_inside * tie_height / 2 * (tie_inside / tie_width)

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
