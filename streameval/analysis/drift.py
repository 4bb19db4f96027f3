"""The predictions in each window, against those in the reference windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.analysis.cells import Cells
from streameval.analysis.predictions import Predictions, has_predictions
from streameval.analysis.timeline import Timeline, windows_of
from streameval.cached import cached
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics.drift import LabelDrift, ScoreDrift
from streameval.state import settings
from streameval.state.counting.reference_windows import REFERENCE_WINDOWS
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec

MEASURES = ("label_psi", "score_psi", "score_ks")


def can_drift(spec: Spec) -> bool:
    """Return whether drift is measured for an accumulator."""
    return spec.windows is not None and has_predictions(spec)


class DriftWindows:
    """The part that each window plays. Each array has an element for each window."""

    def __init__(self, snapshot: Snapshot, reference: int, waiting: Sequence[Any] = ()) -> None:
        self.snapshot = snapshot = snapshot.predictions or snapshot.without_slices()
        self.timeline = timeline = Timeline(snapshot)
        if not has_predictions(snapshot.spec):
            raise InputError(
                "drift needs one model that gives each row one label, which is a Binary or a "
                "Multiclass; evaluate each model or label on its own"
            )
        self.reference = settings.whole("reference", reference)
        is_closed = timeline.numbers < (timeline.present or 0)
        if not snapshot.spec.is_partly_labelled:
            # Such a window has only its early labels' rows so far, which are a biased sample.
            is_closed &= ~timeline.is_waiting & ~timeline.holding(waiting)
        self.is_closed = is_closed
        self.is_usable = is_closed & timeline.is_apart & ~timeline.is_before_reference

    @cached
    def newest(self) -> int | None:
        """The place of the newest closed window, if it is kept and not before the reference."""
        (places,) = (self.is_usable & ~self.timeline.is_folded).nonzero()
        return int(places[-1]) if len(places) else None

    @cached
    def starts(self) -> list[Any]:
        return windows_of(self.snapshot).starts_as_text(self.timeline.numbers)


class Drift:
    """The cells of the total, or else of every group, by series and then by window.

    Only the windows that `wanted` marks, and those that a reference needs, have cells.
    """

    def __init__(self, windows: DriftWindows, by_group: bool, wanted: Array) -> None:
        self._windows = windows
        snapshot = windows.snapshot
        arguments = ["by", "time"] if by_group else ["time"]
        self.groups: list[Any] = snapshot.keys("by").tolist() if by_group else [...]
        """The key of each series. That of the total is the ellipsis, since None is a key."""
        places = Cells(snapshot, arguments).places
        window = places["time"]
        series = places["by"] if by_group else np.zeros(len(window), np.int64)

        size = len(self.groups)
        self.has_lost = np.bincount(series, windows.timeline.is_lost[window], size) > 0
        """Marks the series of which some windows were folded."""
        is_eligible = windows.is_usable[window]
        is_eligible &= windows.timeline.is_spared[window] | ~self.has_lost[series]
        earlier = is_eligible.cumsum() - is_eligible
        earlier -= earlier[series.searchsorted(series)]
        is_reference = is_eligible & (earlier < windows.reference)
        self.reference_sizes = np.bincount(series[is_reference], minlength=size)

        is_read = wanted.copy()
        is_read[window[is_reference]] = True
        has_cell = is_read[window]
        self.window = window[has_cell]
        self.series = series[has_cell]
        self.is_reference = is_reference[has_cell]
        self._is_wanted = wanted[self.window]
        self._cells = Cells(snapshot, arguments, None if is_read.all() else is_read)
        self.predictions = Predictions(self._cells.stack)

    @property
    def rows(self) -> Array:
        return self._cells.rows

    @cached
    def rows_per_weight(self) -> Array:
        """What turns each cell's weight into its effective number of rows."""
        return self.predictions.rows_per_weight(len(self.series))

    @cached
    def labels(self) -> LabelDrift:
        return LabelDrift(self.predictions.by_label, self.series, self.is_reference)

    @cached
    def scores(self) -> ScoreDrift | None:
        table = self.predictions.by_score
        sketch = self.predictions.sketch
        if table is None or sketch is None:
            return None
        return ScoreDrift(table, sketch, self.series, self.is_reference)

    def records(self, with_shares: bool = False) -> list[dict[str, Any]]:
        """Return a record of each wanted cell."""
        (cells,) = self._is_wanted.nonzero()
        if not len(cells):
            return []
        series = self.series[cells]
        scores = self.scores
        undefined = np.full(len(self.series), np.nan)
        starts = self._windows.starts
        columns: dict[str, list[Any]] = {}
        if self.groups != [...]:
            columns["group"] = [self.groups[place] for place in series.tolist()]
        columns |= {
            "window": [starts[place] for place in self.window[cells].tolist()],
            "rows": self.rows[cells].tolist(),
            "label_psi": self.labels.psi[cells].tolist(),
            "score_psi": (scores.psi if scores else undefined)[cells].tolist(),
            "score_ks": (scores.ks if scores else undefined)[cells].tolist(),
            "reference_windows": self.reference_sizes[series].tolist(),
            "in_reference": self.is_reference[cells].tolist(),
        }
        if with_shares:
            columns["label_shares"] = self._label_shares(cells)
            columns["score_edges"], columns["score_shares"] = self._score_shares(cells)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _label_shares(self, cells: Array) -> list[dict[Any, float]]:
        names = self.predictions.labels
        labels = [names[place] for place in self.labels.labels.tolist()]
        entries = list(zip(labels, self.labels.shares.tolist(), strict=True))
        starts = self.labels.starts.tolist()
        return [dict(entries[starts[cell] : starts[cell + 1]]) for cell in cells.tolist()]

    def _score_shares(self, cells: Array) -> tuple[list[Any], list[Any]]:
        scores = self.scores
        if scores is None:
            return [None] * len(cells), [None] * len(cells)
        shares = scores.shares[cells]
        edges = scores.edges[self.series[cells]].tolist()
        listed = shares.tolist()
        for place in np.flatnonzero(np.isnan(shares[:, 0])).tolist():
            edges[place] = listed[place] = None
        return edges, listed


def is_past_reference(snapshot: Snapshot) -> bool:
    """Return whether drift is measured, and some closed window is not in the usual reference."""
    if not can_drift(snapshot.spec):
        return False
    return bool(DriftWindows(snapshot, REFERENCE_WINDOWS).is_usable.sum() > REFERENCE_WINDOWS)


def drift_records(snapshot: Snapshot, reference: int) -> list[dict[str, Any]]:
    """Return what `Windowed.drift` describes."""
    windows = DriftWindows(snapshot, reference)
    is_kept = ~windows.timeline.is_folded
    records = Drift(windows, False, is_kept).records(with_shares=True)
    if snapshot.spec.groups:
        records += Drift(windows, True, is_kept).records(with_shares=True)
    return records


def drift_summary(
    snapshot: Snapshot,
    reference: int | None = None,
    *,
    each_window: bool = True,
    each_group: bool = True,
) -> dict[str, Any] | None:
    """Return a report's "drift", or None if there is none or no window is closed.

    It has the total's newest closed window, and perhaps all its windows, and each group in that
    newest one.
    """
    if not can_drift(snapshot.spec):
        return None
    windows = DriftWindows(snapshot, reference or REFERENCE_WINDOWS)
    is_kept = ~windows.timeline.is_folded
    if windows.newest is None:
        return None
    is_newest = np.arange(len(is_kept)) == windows.newest
    total = Drift(windows, False, is_kept if each_window else is_newest)
    in_reference = total.window[total.is_reference]
    if not len(in_reference):
        return None
    records = total.records()
    newest_start = windows.starts[windows.newest]
    summary: dict[str, Any] = {
        "reference": {
            "since": windows.starts[in_reference[0]],
            "until": windows.starts[in_reference[-1]],
            "rows": int(total.rows[total.is_reference].sum()),
        },
        "newest": next(record for record in records if record["window"] == newest_start),
    }
    if each_window:
        summary["windows"] = records
    if each_group and snapshot.spec.groups:
        summary["groups"] = Drift(windows, True, is_newest).records()
    return summary
