"""Judging alarms, by replaying the detector over the closed windows of the total and each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streameval.analysis.alarm_findings import (
    RESET,
    Alarms,
    Findings,
    check_enough_kept,
    checked_chance,
    detector_for,
    series_name,
)
from streameval.analysis.alarm_readings import Counted, Measured, Reading, reading_of
from streameval.analysis.alarm_values import CountedCells, MeasuredCells
from streameval.analysis.cells import Cells
from streameval.analysis.every_label import labels_of
from streameval.analysis.timeline import Timeline
from streameval.analysis.undefined import ENOUGH_ROWS, rows_ignored
from streameval.analysis.values import parse
from streameval.analysis.watched import Watched
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.alarms import FEWEST_WINDOWS, Detector, Fall
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.wildcards import escaped
from streameval.state.counting.reference_windows import REFERENCE_WINDOWS
from streameval.state.snapshot import Snapshot
from streameval.words import counted, start_text

_RARE = 1e-4


class Series(NamedTuple):
    """The closed windows in which the total, or one group, has rows that the metric counts."""

    group: Any
    """The group's key, or the ellipsis for the total, since None is a key."""
    windows: list[Any]
    data: Counted | Measured
    rows: Array
    reference: int
    """How many of its first windows are its reference. It is fewer if some were folded."""
    silence: str = ""
    """Why its newest windows say nothing of the metric although they should, or else ""."""

    @property
    def name(self) -> str:
        return series_name(self.group)


def judge_alarms(
    snapshot: Snapshot,
    conditions: Sequence[MetricOrName | Gate],
    doubts: Sequence[str],
    *,
    reference: int = REFERENCE_WINDOWS,
    horizon: int | None = None,
    chance: float = 0.05,
    waiting: Sequence[Any] = (),
    metrics: Sequence[MetricOrName] = (),
) -> Alarms:
    """Judge `conditions`, with the options of `Windowed.alarms`.

    `doubts` are the reasons, known from the state's provenance, why none can pass.
    """
    if snapshot.spec.windows is None:
        raise InputError(
            "an alarm watches windows, and there are none; split the rows into time windows with "
            "time="
        )
    detector = detector_for(snapshot, reference, horizon, checked_chance(chance))
    shown_labels = labels_of(snapshot)
    parsed = []
    for condition in conditions:
        parsed += Watched.parse_each(condition, snapshot.spec, metrics, shown_labels)
    watched = list({each.condition: each for each in parsed}.values())
    for each in watched:
        check_enough_kept(snapshot, each.condition, each.windows_needed(reference))
    history = _History(snapshot, waiting)
    detector = replace(detector, chance=detector.chance / len(watched))

    parts = []
    for each in watched:
        replay = Replay(each, detector)
        findings = replay.findings
        labels = snapshot.counts.labels
        if each.label is None or each.label in map(escaped, labels.tolist()):
            for series in history.series(each, reference):
                replay.add(series)
        elif not shown_labels and "[*]" in each.condition:
            findings.doubt("no label has been seen")
        else:  # It is no error, since a follower may yet meet the label.
            findings.doubt(f"{brief(each.label)} is not one of the labels seen ({labels})")
        parts.append(findings.alarms(doubts, snapshot.rows))
    return Alarms.joined(parts)


class _History:
    """The windows that alarms can read: the closed ones, of those that were kept or spared."""

    def __init__(self, snapshot: Snapshot, waiting_times: Sequence[Any]) -> None:
        is_estimated = snapshot.labelled().rows < snapshot.rows
        self._has_whole_rows = not (snapshot.counts.weighted or is_estimated)
        timeline = Timeline(snapshot)
        self._is_closed = timeline.is_closed & ~timeline.holding(waiting_times)
        self._timeline = timeline
        crossings = [["time"], ["by", "time"]] if snapshot.spec.groups else [["time"]]
        self._tables = [Cells(snapshot, arguments) for arguments in crossings]

    def series(self, watched: Watched, reference: int) -> Iterator[Series]:
        """Yield the total's series, and then each group's."""
        timeline = self._timeline
        is_usable = self._is_closed & timeline.is_apart
        if watched.bound is None:
            is_usable &= ~timeline.is_before_reference

        for cells in self._tables:
            is_counted = self._has_whole_rows and watched.share is not None
            source = CountedCells(watched, cells) if is_counted else MeasuredCells(watched, cells)
            sizes = source.sizes
            ignored = _rows_ignored(watched, cells, sizes)
            windows = cells.places["time"]
            cells_by_group: dict[Any, list[int]] = {} if "by" in cells.places else {...: []}
            for cell, keys in enumerate(cells.keys):
                cells_by_group.setdefault(keys.get("group", ...), []).append(cell)
            each_own = [np.array(own, np.int64) for own in cells_by_group.values()]
            each_usable = [own[is_usable[windows[own]]] for own in each_own]
            each_data: Sequence[Counted | Measured] = source.series(each_usable, reference)
            for group, own, usable, data in zip(
                cells_by_group, each_own, each_usable, each_data, strict=True
            ):
                used = usable[sizes[usable] > 0]
                own_reference = reference
                if timeline.is_lost[windows[own[sizes[own] > 0]]].any():
                    own_reference = min(reference, int(timeline.is_spared[windows[used]].sum()))
                starts = [cells.keys[cell]["window"] for cell in used]
                silence = _silence(sizes[usable], cells.rows[usable], ignored[usable])
                if not is_counted and _is_often_undefined(sizes[usable]):
                    silence = ""
                yield Series(group, starts, data, cells.rows[used], own_reference, silence)


def _is_often_undefined(sizes: Array) -> bool:
    """Return whether earlier windows lack a value so often that the newest may by chance."""
    defined = np.flatnonzero(sizes)
    if not len(defined):
        return False
    earlier = defined[-1] + 1
    return bool((1 - len(defined) / earlier) ** (len(sizes) - earlier) > _RARE)


def _silence(trials: Array, rows: Array, ignored: Array) -> str:
    """Say so if the newest windows of a series have no trials, and chance does not explain it."""
    with_trials = np.flatnonzero(trials)
    first = with_trials[-1] + 1 if len(with_trials) else 0
    newest = f"in its newest {counted(len(trials) - first, 'closed window')}"
    if first:
        expected_trials = rows[first:].sum() * trials.sum() / rows[:first].sum()
        if expected_trials >= ENOUGH_ROWS:
            return f"{newest}, where its denominator is zero"
    elif ignored.sum() >= ENOUGH_ROWS:
        return f"{newest}, where the model always gives the same answer"
    return ""


def _rows_ignored(watched: Watched, cells: Cells, trials: Array) -> Array:
    """Return each cell's rows that show the model to be why the metric is undefined there."""
    if trials.all() or not trials.any():
        return np.zeros(len(cells))  # If the total has no trials either, it is in doubt anyway.
    return rows_ignored(cells.stack, parse(cells.stack, watched.metric))


class Replay:
    """Judges one condition in several series, of which the total's is added first."""

    def __init__(self, watched: Watched, detector: Detector) -> None:
        self.watched = watched
        self.detector = detector
        self.findings = Findings(watched.condition)
        self._totals: dict[bool, Reading] = {}
        """The total's reading in each direction."""

    def add(self, series: Series) -> None:
        watched = self.watched
        if series.silence:
            self.findings.doubt(f"{watched.name} of {series.name} is undefined {series.silence}")
        has_own_floor = watched.bound is None
        if has_own_floor and series.reference < FEWEST_WINDOWS and series.windows:
            self.findings.doubt_folded_reference(series.group, ", or give the alarm a fixed bound")
            return
        detector = self.detector
        if has_own_floor:
            detector = detector.with_reference(max(series.reference, FEWEST_WINDOWS))
        directions = watched.directions
        detector = replace(detector, chance=detector.chance / len(directions))
        if len(series.windows) < watched.windows_needed(detector.reference):
            self._add_short(series, watched.windows_needed(detector.reference))
            return

        readings = [reading_of(series.data, each, detector) for each in directions]
        falls = []
        for each, reading in zip(directions, readings, strict=True):
            if series.group is ...:
                self._totals[each.is_higher_better] = reading
            falls.append(self._add_falls(series, each, reading))

        every_fall = [fall for own in falls for fall in own]
        if not any(fall.until is None for fall in every_fall):
            if self._hides_a_fall(series, readings[0]):
                return
            ends = [fall.until + 1 for fall in every_fall if fall.until is not None]
            for reading in readings:
                self._check_level(series, reading, max([0, *ends]))
        # A fall looks like drift, so only the windows before it are tested.
        calm = min((fall.since for fall in every_fall), default=len(series.windows))
        hits = readings[0].hits[:calm]
        if calm >= 2 * FEWEST_WINDOWS and detector.drifts(hits, readings[0].trials[:calm]):
            self.findings.correlated.append(series.name)

    def _add_falls(self, series: Series, watched: Watched, reading: Reading) -> list[Fall]:
        """Record the alarms of a series in one direction, and return their falls."""
        if not reading.floor:
            return []
        start = self._first_judged(reading)
        falls = list(reading.detector.falls(reading.hits, reading.trials, reading.floor, start))
        for fall in falls:
            alarm = self._alarm(series, watched, reading, fall)
            is_measured = isinstance(series.data, Measured)
            bound = watched.bound
            if not (is_measured and bound is not None and watched.meets(alarm["value"], bound)):
                self.findings.raised.append(alarm)
            elif fall.until is None:
                self.findings.doubt(
                    f"{watched.name} of {series.name} misses its bound in single windows since "
                    f"{start_text(alarm['since'])}, but is {alarm['value']:.4g} in all of them "
                    "together; use longer windows"
                )
        return falls

    def _first_judged(self, reading: Reading) -> int:
        return reading.detector.reference if self.watched.bound is None else 0

    def _add_short(self, series: Series, needed: int) -> None:
        """A group with few windows is passed over, unless they are already clearly too low."""
        if series.group is ... or self._is_clearly_low(series):
            self.findings.doubt_few_windows(series.group, len(series.windows), needed)
        else:
            self.findings.pass_over(series.group, int(series.rows.sum()))

    def _is_clearly_low(self, series: Series) -> bool:
        return bool(series.windows) and any(
            reading_of(series.data, each, self.detector).is_under(
                self._totals.get(each.is_higher_better)
            )
            for each in self.watched.directions
        )

    def _check_level(self, series: Series, reading: Reading, recovered: int) -> None:
        """Record a doubt if the newest windows since `recovered` may hide a fall.

        The detector learns from the reference how much windows vary, and wild ones blind it.
        """
        name = f"{self.watched.name} of {series.name}"
        windows = len(series.windows)
        first = max(recovered, windows - REFERENCE_WINDOWS)
        if reading.may_hide_a_fall(self._first_judged(reading)):
            self.findings.doubt(
                f"the scores outgrew max_bins, so {name} is only known within bounds, which "
                "leave room for an alarm; raise max_bins"
            )
        elif collapsed := reading.collapsed(max(recovered, self._first_judged(reading))):
            self.findings.doubt(
                f"{name} is {reading.value(windows - collapsed, windows):.4g} in its newest "
                f"{counted(collapsed, 'closed window')}, far past its bound of "
                f"{reading.bound:.4g}; so few windows may be outliers, and the next will tell"
            )
        elif reading.is_far_under(first):
            self.findings.doubt(
                f"{name} is {reading.value(first, windows):.4g} over its newest "
                f"{counted(windows - first, 'closed window')}, which vary too much for "
                "a fall to be certain; use longer windows"
            )

    def _hides_a_fall(self, series: Series, reading: Reading) -> bool:
        """Record a doubt if the level changes within the reference, which blinds the detector."""
        change = reading.detector.change_in_reference(reading.hits, reading.trials)
        if change is None:
            return False
        watched = self.watched
        before = reading.value(0, change)
        after = reading.value(change, len(series.windows))
        if watched.bound is not None and watched.meets(after, reading.bound):
            return False
        self.findings.doubt(
            f"{watched.name} of {series.name} moves from {before:.4g} to "
            f"{after:.4g} at {start_text(series.windows[change])}, which is within "
            f"the reference windows; {self._advice_on_change(series, change)}"
        )
        return True

    def _advice_on_change(self, series: Series, change: int) -> str:
        """Return what to do about a change of level at a window of the reference."""
        watched = self.watched
        shorten = f"end the reference before that with --alarm-reference {change}"
        can_shorten = change >= FEWEST_WINDOWS
        if watched.bound is None:
            remedy = shorten if can_shorten else "give the alarm a fixed bound"
            # Without a time, a reset of a young state would choose the same windows again.
            return f"{remedy}, or {RESET} {series.windows[change]} and wait for it to fill"
        # An alarm with a bound reads the same windows after a reset, so that is no remedy.
        side, move = ("under", "fall") if watched.is_higher_better else ("over", "rise")
        advice = f"the new level is {side} the bound of {watched.bound:g}, so treat it as a {move}"
        if can_shorten:
            return f"{advice}; to have it judged, {shorten}"
        return f"{advice}; to accept the new level, change the bound"

    def _alarm(
        self, series: Series, watched: Watched, reading: Reading, fall: Fall
    ) -> dict[str, Any]:
        stop = len(series.windows) if fall.until is None else fall.until + 1
        alarm: dict[str, Any] = {"alarm": watched.condition, "metric": watched.name}
        if series.group is not ...:
            alarm["group"] = series.group
        alarm["since"] = series.windows[fall.since]
        alarm["raised"] = series.windows[fall.raised]
        alarm["until"] = None if fall.until is None else series.windows[fall.until]
        alarm["value"] = reading.value(fall.since, stop)
        if watched.bound is None:
            alarm["bound"] = reading.bound
            alarm["reference"] = reading.value(0, reading.detector.reference)
        else:
            alarm["bound"] = watched.bound
        alarm["rows"] = int(series.rows[fall.since : stop].sum())
        if isinstance(series.data, Measured):
            alarm["direction"] = "down" if watched.is_higher_better else "up"
        return alarm
