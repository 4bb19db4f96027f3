"""When to sum the counts of separate updates.

Adding each update to one large table would cost the table's size every time. So parts pile up, and
are summed with others of a like size: the work per entry stays logarithmic, and the pile stays
within half again of its largest part.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate

from streameval.counts.counts import Counts

MAX_PARTS = 32
SMALL_BYTES = 1 << 19

Summer = Callable[[Sequence[Counts]], Counts]


def tidied(parts: Sequence[Counts], summed: Summer) -> tuple[Counts, ...]:
    sizes = [part.nbytes for part in parts]
    largest = max(sizes, default=0)
    if len(parts) <= MAX_PARTS and sum(sizes) - largest <= max(SMALL_BYTES, largest // 2):
        return tuple(parts)
    ordered = sorted(parts, key=lambda part: part.nbytes)
    sizes.sort()
    # A part joins the smaller ones when together they are at least half its size.
    smaller = enumerate(accumulate(sizes[:-1]), 1)
    last = max(place for place, total in smaller if sizes[place] <= 2 * total + SMALL_BYTES // 8)
    return (summed(ordered[: last + 1]), *ordered[last + 1 :])
