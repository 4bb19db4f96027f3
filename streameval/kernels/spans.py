"""Finding and matching entity spans in tagged sentences."""

from __future__ import annotations

from streameval.kernels import MISS, UNKNOWN
from streameval.kernels.jit import In, Out, helper, kernel

OUTSIDE, BEGIN, INSIDE, END, SINGLE, IGNORED = range(6)
LENIENT, MUST_BEGIN, MUST_BEGIN_AND_END = range(3)

# The columns of `meanings`.
_ROLE, _TYPE, _TAG = range(3)

# Outcomes, as in kernels/multilabel.py. A true positive is one more than a false negative.
_FALSE_POSITIVE = 1
_FALSE_NEGATIVE = 2


@helper
def _find_spans(tags: In, stop: int, meanings: In, strictness: int, lengths: Out) -> None:
    """Write the length of the span that starts at each token, or 0 where none does."""
    start = 0
    while start < stop:
        last = start
        while (
            last + 1 < stop
            and BEGIN <= meanings[tags[last], _ROLE] <= INSIDE
            and INSIDE <= meanings[tags[last + 1], _ROLE] <= END
            and meanings[tags[last + 1], _TYPE] == meanings[tags[last], _TYPE]
        ):
            last += 1
            lengths[last] = 0
        role = meanings[tags[start], _ROLE]
        closed = strictness == MUST_BEGIN or meanings[tags[last], _ROLE] == END
        well_formed = role == SINGLE or (role == BEGIN and closed)
        is_span = BEGIN <= role <= SINGLE and (well_formed or strictness == LENIENT)
        lengths[start] = (last + 1 - start) * is_span
        start = last + 1


@kernel
def write(
    offsets: In,
    true: In,
    predicted: In,
    keep: In | None,
    slots: In | None,
    meanings: In,
    strictness: int,
    scratch: Out,
    ids: Out,
    end: int,
    items: Out,
    items_end: int,
) -> bool:
    """Write each sentence's ids, and an item for each span. Return False if a kept one is bad.

    The ids are the slot, how many spans were true, predicted and both, where the items end, and how
    many tokens were wrong and right. An item is a row, a type and an outcome, and they are written
    from `items_end` on. `meanings` has each tag's role, its type, and the first id of the same tag.
    `scratch` is four rows as long as any sentence.
    """
    true_tags = scratch[0]
    guessed_tags = scratch[1]
    true_lengths = scratch[2]
    guessed_lengths = scratch[3]
    for row in range(len(offsets) - 1):
        slot = 0 if slots is None else slots[row]
        tokens = 0
        right = 0
        if slot == UNKNOWN:
            return False
        stop = offsets[row + (slot != MISS)]  # A sentence that is left out reads no tokens.
        for at in range(offsets[row], stop):
            if keep is not None and not keep[at]:
                continue
            if true[at] >= 0 and meanings[true[at], _ROLE] == IGNORED:
                continue
            if true[at] < 0 or predicted[at] < 0:
                return False
            true_tags[tokens], guessed_tags[tokens] = true[at], predicted[at]
            right += meanings[true[at], _TAG] == meanings[predicted[at], _TAG]
            tokens += 1
        _find_spans(true_tags, tokens, meanings, strictness, true_lengths)
        _find_spans(guessed_tags, tokens, meanings, strictness, guessed_lengths)
        true_size = predicted_size = overlap = 0
        for at in range(tokens):
            kind = meanings[true_tags[at], _TYPE]
            guessed_kind = meanings[guessed_tags[at], _TYPE]
            is_true = true_lengths[at] > 0
            is_guessed = guessed_lengths[at] > 0
            matched = is_true & (true_lengths[at] == guessed_lengths[at]) & (kind == guessed_kind)
            # Each is written past the end, which moves only if it is a span.
            items[0, items_end] = end + row
            items[1, items_end] = kind
            items[2, items_end] = _FALSE_NEGATIVE + matched
            items_end += is_true
            items[0, items_end] = end + row
            items[1, items_end] = guessed_kind
            items[2, items_end] = _FALSE_POSITIVE
            items_end += is_guessed & ~matched
            true_size += is_true
            predicted_size += is_guessed
            overlap += matched
        at = end + row
        ids[0, at] = slot
        ids[1, at] = true_size
        ids[2, at] = predicted_size
        ids[3, at] = overlap
        ids[4, at] = items_end
        ids[5, at] = tokens - right
        ids[6, at] = right
    return True
