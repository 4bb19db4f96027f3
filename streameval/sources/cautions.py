"""Signs in the counts that the files were not read as their user meant."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.binary import Binary
from streameval.accumulators.handle import Handle
from streameval.accumulators.multiclass import Multiclass
from streameval.errors import InputError, brief
from streameval.metrics.metric import Metric

_MISSING = {"na", "n/a", "nan", "null", "none"}
_OVERLAP = Metric("overlap", lambda c: (c.support > 0) * np.sign(c.predicted), average="macro")


def cautions(acc: Accumulator, skipped: Mapping[str, int]) -> Iterator[str]:
    handle = Handle(acc)
    if skipped:
        causes = ", ".join(f"{cause}: {rows:,}" for cause, rows in sorted(skipped.items()))
        yield f"skipped {sum(skipped.values()):,} bad rows ({causes})"
    if handle.labels.is_text and not handle.labels.fixed:
        yield from _of_spellings(handle.labels.tolist())
    is_one_model = handle.unwrapped is handle.core
    if is_one_model and isinstance(handle.core, Multiclass) and not handle.labels.fixed:
        if handle.measures([_OVERLAP])[_OVERLAP.name] == 0:
            yield "the true and predicted labels have none in common; are they spelled alike?"
    elif is_one_model and isinstance(handle.core, Binary):
        with suppress(InputError):  # It has no curves.
            yield from _of_direction(handle)


def _of_spellings(labels: list[str]) -> Iterator[str]:
    alike = defaultdict(list)
    for label in labels:
        alike[label.casefold()].append(label)
    if twins := [brief(each) for each in alike.values() if each[1:]]:
        yield f"some labels differ only in case: {', '.join(twins[:5])}; see ignore_case=True"
    words = [label for label in labels if not label.removeprefix("-").isdecimal()]
    if 0 < len(words) < len(labels) and all(word.casefold() in _MISSING for word in words):
        yield (
            f"{brief(words[0])} is counted as a label among numbers; if it marks a missing one, "
            f"pass ignore={words[0]}"
        )


def _of_direction(handle: Handle[Accumulator]) -> Iterator[str]:
    overall = handle.overall()
    assert isinstance(overall, Binary)
    if (area := overall.bounds("roc_auc")[1]) < 0.5:
        # Chance alone has this spread. With very few rows, only a large gap can be seen at all.
        share = overall.confusion_matrix(normalize="all").sum(axis=1)
        spread = 1 / np.sqrt(12 * overall.rows * share.prod())
        if 0.5 - area > min(3 * spread, 0.35):
            yield (
                f"ROC AUC is {area:.3g}, under the 0.5 of chance: the score may be the other "
                "label's; see positive="
            )
