"""The confusion matrix at every threshold of every sketch in a table."""

from __future__ import annotations

from streameval.kernels.jit import In, Out, kernel

# Columns of a sketch's values. Each counts negatives, and the next column counts positives.
_AT_KEY = 0
_BETWEEN_KEYS = 2


@kernel
def outcomes(values: In, starts: In, counts: Out, mixed: Out, firsts: Out) -> None:
    """Write TP, FP, FN and TN before each sketch's first step, and after each step that has rows.

    `mixed` marks the points that end a step of unknown order, and `firsts` bounds each sketch's
    points. FN and TN are summed from the lowest score up, as subtracting would lose a small one.
    """
    point = 0
    for sketch in range(len(starts) - 1):
        first = point
        firsts[sketch] = first
        tp = fp = 0.0
        counts[0, point] = counts[1, point] = 0.0
        mixed[point] = False
        for entry in range(starts[sketch + 1] - 1, starts[sketch] - 1, -1):
            for column in (_BETWEEN_KEYS, _AT_KEY):
                negatives = values[entry, column]
                positives = values[entry, column + 1]
                if negatives or positives:
                    counts[2, point] = positives
                    counts[3, point] = negatives
                    tp += positives
                    fp += negatives
                    point += 1
                    counts[0, point] = tp
                    counts[1, point] = fp
                    mixed[point] = column == _BETWEEN_KEYS
        counts[2, point] = counts[3, point] = 0.0
        for earlier in range(point - 1, first - 1, -1):
            counts[2, earlier] += counts[2, earlier + 1]
            counts[3, earlier] += counts[3, earlier + 1]
        point += 1
    firsts[len(starts) - 1] = point
