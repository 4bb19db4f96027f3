"""Parts of a timeline: single windows, the last few, decayed ones, and longer ones.

`present_window` and `with_reference_from` take any snapshot that has windows. The other functions
need the windows to be its outermost dimension.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.analysis.timeline import Timeline, windows_of
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.counting.counts import Counts
from streameval.state.counting.reference_windows import REFERENCE_WINDOWS
from streameval.state.dimension_specs import KEEP_ALL, WindowSpec
from streameval.state.labelling import Labelling
from streameval.state.provenance import Provenance
from streameval.state.snapshot import Snapshot
from streameval.state.tables.table import Table
from streameval.state.tallies.squares import Squares
from streameval.state.tallies.strata import STRATA

_MOST_HALVINGS = 300
"""After more, a weight is taken as 0, so that its square stays a normal float."""


def kept_windows(snapshot: Snapshot) -> Iterator[tuple[Any, Snapshot]]:
    """Yield the start of each window that was not folded, and its rows, oldest first."""
    timeline = Timeline(snapshot)
    places = np.flatnonzero(~timeline.is_folded)
    starts = windows_of(snapshot).starts(timeline.numbers[places])
    provenances = _provenances(snapshot, timeline.numbers[places, None])
    stack = snapshot.stacked()
    for place, start, provenance in zip(places.tolist(), starts, provenances, strict=True):
        yield start, stack.part(place).with_provenance(provenance)


def present_window(snapshot: Snapshot) -> Snapshot:
    """Return the rows of the newest window, unless that has only a few dated far ahead.

    Groups that are outside the windows are summed.
    """
    windowed = snapshot.without_slices()
    if windowed.depth("time"):
        windowed = windowed.without("by")
    number = Timeline(windowed).present
    if number is None:
        return windowed.total()
    return windowed.stacked().part(windowed.keys("time").id_of(number))


def last(snapshot: Snapshot, span: Any, end: Any) -> Snapshot:
    """Return the rows in the `span` before `end`, or before the end of the newest window."""
    windows = windows_of(snapshot)
    clock = windows.clock
    timeline = Timeline(snapshot)
    numbers = timeline.numbers

    how_many, remainder = divmod(clock.length("span", span), clock.size)
    is_on_edges = not remainder
    stop = int(numbers[-1]) + 1 if len(numbers) else 0
    if end is not None:
        instant = clock.instants([end])
        number = clock.numbers(instant)
        is_on_edges &= bool(instant == clock.starts(number))
        stop = int(number[0])
    if not is_on_edges:
        raise InputError(
            "span and end must fall on the edges of buckets, whose length is "
            f"every={brief(windows.every)}"
        )

    first = stop - how_many
    folded = numbers[timeline.is_folded]
    if len(folded) and first <= folded[-1]:
        raise InputError(
            f"that span reaches rows that were folded, up to the bucket at "
            f"{windows.starts(folded[-1:])[0]}; shorten it, or raise keep="
        )
    is_inside = (first <= numbers) & (numbers < stop)
    counts = snapshot.counts.pooled(0, is_inside.astype(np.int64)).pruned()
    (provenance,) = _provenances(snapshot, [numbers[is_inside]])
    return Snapshot(snapshot.spec.inner, counts, provenance)


def decayed(snapshot: Snapshot, half_life: Any) -> Snapshot:
    """Return the kept windows, each weighted by a half for every `half_life` before the newest."""
    clock = windows_of(snapshot).clock
    timeline = Timeline(snapshot)
    ages = timeline.numbers[-1:] - timeline.numbers.astype(float)
    halvings = ages * (clock.size / clock.length("half_life", half_life))
    factors = 0.5 ** np.minimum(halvings, _MOST_HALVINGS)
    factors[halvings >= _MOST_HALVINGS] = 0
    factors[timeline.is_folded] = 0  # Their ages are no longer known.
    counts = snapshot.counts.pooled(0, factors).lacking_squares()
    if snapshot.spec.is_partly_labelled:
        counts = counts.holding(counts.tables | _decayed_squares(snapshot.counts, factors))
    return Snapshot(snapshot.spec.inner, counts.pruned(), snapshot.provenance.of_a_part())


def _decayed_squares(counts: Counts, factors: Array) -> dict[str, Table]:
    """Return the squared weights of the decayed strata, by which sampling rates are compared."""
    strata = counts[STRATA]
    squares = counts.squares(STRATA)
    if squares is None:
        return {}
    tally = Squares.of(counts.tallies[STRATA])
    # The sum over windows multiplies by the factors once more.
    values = np.column_stack([strata.values, squares * factors[strata.keys[:, :1]]])
    with_squares = counts.holding({tally.name: tally.holding(Table(strata.keys, values))})
    return {tally.name: with_squares.pooled(0, factors)[tally.name]}


def coarsened(snapshot: Snapshot, every: Any) -> Snapshot:
    """Return the same rows in longer windows. One that takes in folded rows counts as folded."""
    snapshot = snapshot.with_predictions_changed(lambda each: coarsened(each, every))
    windows = windows_of(snapshot)
    longer = WindowSpec.from_saved(windows.settings | {"every": every}, windows.hints)
    clock = windows.clock
    if isinstance(windows.every, int) != isinstance(longer.every, int):
        clock.length("every", every)  # This raises, as steps and times do not mix.

    timeline = Timeline(snapshot)
    first_instants = clock.starts(timeline.numbers)
    last_instants = clock.starts(timeline.numbers + 1) - 1
    new_numbers = longer.clock.numbers(first_instants)
    is_uneven = type(longer.clock) is type(clock) and longer.clock.size % clock.size
    if is_uneven or (new_numbers != longer.clock.numbers(last_instants)).any():
        raise InputError(f"every={brief(every)} is not a multiple of the saved {windows.every}")

    distinct_numbers, new_ids = np.unique(new_numbers, return_inverse=True)
    if timeline.is_folded.any():
        newest_folded = int(new_ids[timeline.is_folded][-1])
        longer = replace(longer, keep=len(distinct_numbers) - 1 - newest_folded)
        if not longer.keep:
            raise InputError(f"every={brief(every)} is longer than all the kept buckets")
    if windows.reference_start is not None:
        start = clock.starts(np.array([windows.reference_start]))
        longer = replace(longer, reference_start=int(longer.clock.numbers(start)[0]))
    counts = snapshot.counts.rekeyed(
        0, Vocabulary(distinct_numbers), lambda keys: new_ids[keys[:, 0]]
    )
    return snapshot.holding(counts, snapshot.spec.with_dimension(longer))


def with_reference_from(snapshot: Snapshot, start: Any) -> Snapshot:
    """Return the same rows, with the alarms' reference starting at a time.

    If `start` is None, the reference is the newest closed windows. For drift those are newer than
    for the metrics, if labels are late.
    """
    snapshot = snapshot.with_predictions_changed(lambda each: with_reference_from(each, start))
    windows = windows_of(snapshot)
    timeline = Timeline(snapshot)
    if start is None:
        closed = timeline.numbers[timeline.is_closed & ~timeline.is_folded]
        if not len(closed):
            return snapshot
        # One more than the reference, so that there is a window to judge at once.
        number = closed[-(REFERENCE_WINDOWS + 1) :][0]
    else:
        number = windows.clock.numbers(windows.clock.instants([start]))[0]
    if (timeline.numbers[timeline.is_folded] >= number).any():
        raise InputError(
            f"the window at {brief(start)} was folded into the total, as it is older than the kept "
            "windows; choose a later one"
        )
    spec = snapshot.spec.with_dimension(replace(windows, reference_start=int(number)))
    return snapshot.holding(snapshot.counts, spec)


def _provenances(snapshot: Snapshot, parts: Sequence[Array] | Array) -> Iterator[Provenance]:
    """Yield the provenance of each of some sets of windows, which are given by their numbers."""
    shared = snapshot.provenance.of_a_part()
    if shared.labelling is None:
        yield from [shared] * len(parts)
        return
    clock = windows_of(snapshot).clock
    by_start = shared.labelling.in_windows_of(clock, KEEP_ALL).by_window()
    for numbers in parts:
        starts = clock.starts(numbers).tolist()
        yield replace(shared, labelling=Labelling.sum(map(by_start.get, starts)))
