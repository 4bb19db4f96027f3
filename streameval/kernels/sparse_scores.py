"""Checking rows that have scores for only some labels. Row i is `offsets[i]:offsets[i + 1]`."""

from __future__ import annotations

import numpy as np

from streameval.kernels import MISS, UNKNOWN
from streameval.kernels.jit import In, Out, kernel


@kernel
def top(offsets: In, ids: In, scores: In, limits: In, marks: Out, out: Out) -> None:
    """Write each row's best label, which is the lowest of any that tie, or MISS if it has none.

    A row gets UNKNOWN for an id that is repeated or out of range, or a score outside `limits`,
    which are as in kernels/scores.py. `marks` is scratch room, with a zero for each label.
    """
    last_label = np.uint64(len(marks) - 1)
    for row in range(len(out)):
        start = np.uint64(offsets[row])
        stop = np.uint64(offsets[row + 1])
        best = limits[0]
        winner = len(marks)
        fits = True
        for at in range(start, stop):
            label = min(np.uint64(ids[at]), last_label)
            score = scores[at]
            fits &= (label == np.uint64(ids[at])) & (marks[label] == 0) & (score >= limits[0])
            marks[label] = 1
            if score > best or (score == best and ids[at] < winner):
                best = score
                winner = ids[at]
        for at in range(start, stop):
            marks[min(np.uint64(ids[at]), last_label)] = 0
        fits &= (best >= limits[1]) & (best <= limits[2])
        if start == stop:
            out[row] = MISS
        else:
            out[row] = winner if fits else UNKNOWN
