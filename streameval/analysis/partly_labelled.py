"""Questions about the rows of a partly labelled accumulator that have, or lack, a true label."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streameval.analysis.models import metric_inputs
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.state.snapshot import Snapshot
from streameval.state.tallies.strata import LABELLED_ROWS
from streameval.state.tallies.tally import ROWS

NO_LABELLED_ROW = "some predicted label has no labelled row"
_LABEL_MORE = "label a random sample of the rows with each prediction"


def refuse_unlabelled(snapshot: Snapshot, what: str) -> None:
    """Raise an error about `what` if any row has no true label."""
    unlabelled = snapshot.unlabelled_rows
    if unlabelled:
        raise InputError(
            f"{what} need a true label for every row, and {unlabelled:,} have none; for the "
            "labelled rows alone, which may not be like the rest, ask acc.labelled"
        )


def has_unknown_column(snapshot: Snapshot) -> Array:
    """Return whether a prediction has rows and no labelled one. A stack gives an array."""
    if not snapshot.unlabelled_rows:
        return np.zeros(tuple(map(len, snapshot.counts.keys[:1])), bool)
    sample = metric_inputs(snapshot).sample
    assert sample is not None
    return np.asarray(sample.unknown.any(axis=-1))


def rates_differ(snapshot: Snapshot) -> bool:
    """Return whether the total keeps groups or windows apart, as their labelled shares differ."""
    sample = metric_inputs(snapshot.plain()).sample
    return sample is not None and bool(sample.counted.rates_differ.any())


def why_unknown(snapshot: Snapshot) -> str:
    """Return why a value of all the rows cannot be estimated, or "" if every column is known."""
    if not snapshot.unlabelled_rows or not has_unknown_column(snapshot.plain()):
        return ""
    if not rates_differ(snapshot):
        return f"it is undefined on these rows, where {NO_LABELLED_ROW}; {_LABEL_MORE}"
    return (
        "it is undefined, since the groups or windows are labelled at different rates, and in one "
        f"of them {NO_LABELLED_ROW}; {_LABEL_MORE} there, or leave it out"
    )


def labelled_rows(snapshot: Snapshot) -> Snapshot:
    """Return the labelled rows alone, in which the windows that were folded still count as such.

    Windows with no labelled row are gone, so `keep` may have to be lower.
    """
    labelled = snapshot.labelled()
    windows = snapshot.spec.windows
    if windows is None or not snapshot.unlabelled_rows:
        return labelled
    depth = snapshot.depth("time")
    size = len(snapshot.keys("time"))

    def cells_in(name: str) -> Array:
        keys = snapshot.counts[name].keys
        return np.unique(keys[:, depth] + (keys[:, 0] * size if depth else 0))

    cells = cells_in(ROWS.name)
    has_labels = np.isin(cells, cells_in(LABELLED_ROWS.name))
    groups = cells // size  # Inside Grouped, each group keeps its own newest windows.
    is_kept = groups.searchsorted(groups, "right") - np.arange(len(cells)) <= windows.most_kept
    kept_by_group = np.bincount(groups, has_labels & is_kept)
    keep = int(kept_by_group[groups[has_labels & ~is_kept]].min(initial=windows.most_kept))
    if keep == windows.most_kept:
        return labelled
    if not keep:
        raise InputError(
            "the labelled rows cannot be shown by window, since all of them, or all of a group's, "
            "are older than the kept windows; ask total().labelled, or raise keep="
        )
    spec = labelled.spec.with_dimension(replace(windows, keep=keep))
    return labelled.holding(labelled.counts, spec)
