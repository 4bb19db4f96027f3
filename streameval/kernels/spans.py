"""Finding and matching entity spans in tagged sentences."""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Kernel, Out, helper

OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
LENIENT, MUST_BEGIN, MUST_BEGIN_AND_END = range(3)


@helper
def _span_lengths(offsets: In, roles: In, types: In, strictness: int) -> In:
    """The length of the span that starts at each token, or 0."""
    lengths = np.zeros(len(roles), np.int32)
    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        while start < stop:
            last = start
            while (
                last + 1 < stop
                and (roles[last] == BEGIN or roles[last] == INSIDE)
                and (roles[last + 1] == INSIDE or roles[last + 1] == END)
                and types[last + 1] == types[last]
            ):
                last += 1
            closed = strictness == MUST_BEGIN or roles[last] == END
            well_formed = roles[start] == SINGLE or (roles[start] == BEGIN and closed)
            if roles[start] != OUTSIDE and (well_formed or strictness == LENIENT):
                lengths[start] = last + 1 - start
            start = last + 1
    return lengths


@Kernel
def match(offsets: In, roles: In, types: In, strictness: int, outcomes: Out) -> None:
    """Each array has a true and a predicted row. Mark where spans start: 1, or 2 if matched."""
    true = _span_lengths(offsets, roles[0], types[0], strictness)
    predicted = _span_lengths(offsets, roles[1], types[1], strictness)
    for token in range(len(true)):
        matched = true[token] == predicted[token] and types[0, token] == types[1, token]
        outcomes[0, token] = (true[token] > 0) * (1 + matched)
        outcomes[1, token] = (predicted[token] > 0) * (1 + matched)
