"""Finding and matching entity spans in tagged sentences."""

from __future__ import annotations

from streameval.kernels import MISS, UNKNOWN
from streameval.kernels.jit import In, Out, helper, kernel

OUTSIDE, BEGIN, INSIDE, END, SINGLE, IGNORED = range(6)
LENIENT, MUST_BEGIN, MUST_BEGIN_AND_END = range(3)

_ROLE, _TYPE, _TAG = range(3)


@helper
def _find_spans(tags: In, stop: int, meanings: In, strictness: int, lengths: Out) -> None:
    """Note the length of the span that starts at each token, or 0."""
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
    offsets: In, true: In, predicted: In, keep: In | None, slots: In | None, meanings: In,
    strictness: int, scratch: Out, ids: Out, end: int, items: Out, size: int,
) -> bool:  # fmt: skip
    """Write sentences as `multilabel.write_sets` writes rows, with types for labels.

    Then come two more ids: how many tokens were wrong and right. `meanings` has each tag's role,
    type, and the first id of the same tag. `scratch` is four rows as long as any sentence.
    """
    trues, guesses, true_lengths, guessed_lengths = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(len(offsets) - 1):
        slot, tokens, right = 0 if slots is None else slots[row], 0, 0
        if slot == UNKNOWN:
            return False
        for at in range(offsets[row], offsets[row + (slot != MISS)]):
            if keep is not None and not keep[at]:
                continue
            if true[at] >= 0 and meanings[true[at], _ROLE] == IGNORED:
                continue
            if true[at] < 0 or predicted[at] < 0:
                return False
            trues[tokens], guesses[tokens] = true[at], predicted[at]
            right += meanings[true[at], _TAG] == meanings[predicted[at], _TAG]
            tokens += 1
        _find_spans(trues, tokens, meanings, strictness, true_lengths)
        _find_spans(guesses, tokens, meanings, strictness, guessed_lengths)
        true_size = predicted_size = overlap = 0
        for at in range(tokens):
            kind, guessed_kind = meanings[trues[at], _TYPE], meanings[guesses[at], _TYPE]
            is_true, is_guessed = true_lengths[at] > 0, guessed_lengths[at] > 0
            matched = is_true & (true_lengths[at] == guessed_lengths[at]) & (kind == guessed_kind)
            # Each is written past the end, which moves only if it is a span.
            items[0, size], items[1, size], items[2, size] = end + row, kind, 2 + matched
            size += is_true
            items[0, size], items[1, size], items[2, size] = end + row, guessed_kind, 1
            size += is_guessed & ~matched
            true_size, predicted_size = true_size + is_true, predicted_size + is_guessed
            overlap += matched
        at = end + row
        ids[0, at], ids[1, at], ids[2, at], ids[3, at] = slot, true_size, predicted_size, overlap
        ids[4, at], ids[5, at], ids[6, at] = size, tokens - right, right
    return True
