"""Judging alarms, by replaying the detector over the closed windows of the total and each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from streameval.analysis.cells import Cells
from streameval.analysis.every_label import labels_of
from streameval.analysis.timeline import Timeline, windows_of
from streameval.analysis.undefined import ENOUGH_ROWS, rows_ignored
from streameval.analysis.values import parse
from streameval.analysis.watched import Watched
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.alarms import FEWEST_WINDOWS, Detector, Fall
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.verdicts import Verdict, decide
from streameval.metrics.wildcards import escaped
from streameval.state import settings
from streameval.state.counting.reference_windows import REFERENCE_WINDOWS
from streameval.state.snapshot import Snapshot
from streameval.words import counted, some_of, start_text

_HORIZON = 500
_RESET = "start a new reference with follow --reset-reference"


class Alarms(NamedTuple):
    raised: list[dict[str, Any]]
    """Each fall that was found, with those that last first."""
    checks: list[Verdict]
    """The verdict on each condition."""


class Series(NamedTuple):
    """The closed windows in which the total, or one group, has rows that the metric counts."""

    group: Any
    """The group's key, or the ellipsis for the total, since None is a key."""
    windows: list[Any]
    hits: Array
    trials: Array
    rows: Array
    reference: int
    """How many of its first windows are its reference. It is fewer if some were folded."""
    silence: str = ""
    """Why its newest windows say nothing of the metric although they should, or else ""."""

    @property
    def name(self) -> str:
        return "the total" if self.group is ... else f"group {brief(self.group)}"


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
    windows = snapshot.spec.windows
    if windows is None:
        raise InputError(
            "an alarm watches windows, and there are none; split the rows into time windows with "
            "time="
        )
    settings.number("reference", settings.whole("reference", reference), FEWEST_WINDOWS, 1e9)
    shown_labels = labels_of(snapshot)
    parsed = []
    for condition in conditions:
        parsed += Watched.parse_each(condition, snapshot.spec, metrics, shown_labels)
    watched = list({each.condition: each for each in parsed}.values())
    for each in watched:
        needed = each.windows_needed(reference)
        if windows.most_kept <= needed:
            raise InputError(
                f"the alarm {each.condition} needs {needed} closed windows and the newest, but "
                f"keep= is {windows.keep}; keep more windows"
            )
    history = _History(snapshot, waiting)
    if horizon is None:
        horizon = max(_HORIZON, windows.keep or history.windows)
    chance = settings.number("chance", chance, 1e-12, 0.25)
    series_count = 1 + (len(snapshot.keys("by")) if snapshot.spec.groups else 0)
    detector = Detector(
        reference, settings.whole("horizon", horizon), chance / series_count / len(watched)
    )

    raised = []
    checks = []
    for each in watched:
        replay = _Replay(each, detector)
        labels = snapshot.counts.labels
        if each.label is None or each.label in map(escaped, labels.tolist()):
            for series in history.series(each, reference):
                replay.add(series)
        elif not shown_labels and "[*]" in each.condition:
            replay.doubt("no label has been seen")
        else:  # It is no error, since a follower may yet meet the label.
            replay.doubt(f"{brief(each.label)} is not one of the labels seen ({labels})")
        raised += replay.raised
        checks.append(replay.verdict(doubts, snapshot.rows))
    raised.sort(key=lambda alarm: (alarm["until"] is not None, "group" not in alarm))
    return Alarms(raised, checks)


class _History:
    """The windows that alarms can read: the closed ones, of those that were kept or spared."""

    def __init__(self, snapshot: Snapshot, waiting_times: Sequence[Any]) -> None:
        if snapshot.counts.weighted:
            raise InputError("alarms need unweighted rows, and these have weights")
        timeline = Timeline(snapshot)
        self.windows = len(timeline.numbers)
        self._is_closed = timeline.is_closed.copy()
        if waiting_times:
            clock = windows_of(snapshot).clock
            waiting = clock.numbers(clock.instants(list(waiting_times)))
            self._is_closed &= ~np.isin(timeline.numbers, waiting)
        self._timeline = timeline
        crossings = [["time"], ["by", "time"]] if snapshot.spec.groups else [["time"]]
        self._tables = [Cells(snapshot, arguments) for arguments in crossings]

    def series(self, watched: Watched, reference: int) -> Iterator[Series]:
        """Yield the total's series, and then each group's."""
        timeline = self._timeline
        is_usable = self._is_closed & (timeline.is_spared | ~timeline.is_folded)
        if watched.bound is None:
            is_usable &= ~timeline.is_before_reference
        is_lost = timeline.is_folded & ~timeline.is_spared & ~timeline.is_before_reference

        for cells in self._tables:
            hits, trials = _hits_and_trials(watched, cells)
            ignored = _rows_ignored(watched, cells, trials)
            windows = cells.places["time"]
            cells_by_group: dict[Any, list[int]] = {} if "by" in cells.places else {...: []}
            for cell, keys in enumerate(cells.keys):
                cells_by_group.setdefault(keys.get("group", ...), []).append(cell)
            for group, own_cells in cells_by_group.items():
                of_group = np.array(own_cells, np.int64)
                with_trials = of_group[trials[of_group] > 0]
                used = with_trials[is_usable[windows[with_trials]]]
                own_reference = reference
                if is_lost[windows[with_trials]].any():
                    own_reference = min(reference, int(timeline.is_spared[windows[used]].sum()))
                starts = [cells.keys[cell]["window"] for cell in used]
                usable = of_group[is_usable[windows[of_group]]]
                silence = _silence(trials[usable], cells.rows[usable], ignored[usable])
                yield Series(
                    group,
                    starts,
                    hits[used],
                    trials[used],
                    cells.rows[used],
                    own_reference,
                    silence,
                )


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


def _hits_and_trials(watched: Watched, cells: Cells) -> tuple[Array, Array]:
    label = watched.label
    if label is not None and label not in map(escaped, cells.stack.counts.labels.tolist()):
        return np.zeros(len(cells)), np.zeros(len(cells))
    trials = cells.rows.astype(float) if watched.trials is None else cells.column(watched.trials)
    return np.round(watched.rate(cells.column(watched.metric)) * trials), trials


@dataclass
class _Replay:
    """What one condition comes to over several series, of which the total's is added first."""

    watched: Watched
    detector: Detector
    raised: list[dict[str, Any]] = field(default_factory=list)
    _doubts: list[str] = field(default_factory=list)
    _unjudged: list[dict[str, Any]] = field(default_factory=list)
    _drifting: list[str] = field(default_factory=list)
    _floor_of_total: float = 0.0

    def doubt(self, reason: str) -> None:
        self._doubts.append(reason)

    def add(self, series: Series) -> None:
        watched = self.watched
        if series.silence:
            self._doubts.append(f"{watched.name} of {series.name} is undefined {series.silence}")
        has_own_floor = watched.bound is None
        if has_own_floor and series.reference < FEWEST_WINDOWS and series.windows:
            self._doubts.append(
                f"the reference windows of {series.name} were folded into the total, as they are "
                f"older than the kept windows; {_RESET}, or give the alarm a fixed bound"
            )
            return
        detector = self.detector
        if has_own_floor:
            detector = detector.with_reference(max(series.reference, FEWEST_WINDOWS))
        if len(series.windows) < watched.windows_needed(detector.reference):
            self._add_short(series, watched.windows_needed(detector.reference))
            return

        hits = series.hits
        trials = series.trials
        floor = detector.floor_of(hits, trials) if has_own_floor else watched.rate(watched.bound)
        if series.group is ...:
            self._floor_of_total = floor
        start = detector.reference if has_own_floor else 0
        falls = list(detector.falls(hits, trials, floor, start)) if floor else []
        self.raised += [self._alarm(series, fall, floor, start) for fall in falls]

        # A fall looks like drift, so only the windows before it are tested.
        calm = min((fall.since for fall in falls), default=len(hits))
        if not any(fall.until is None for fall in falls):
            if self._hides_a_fall(series, detector):
                return
            recovered = max((fall.until + 1 for fall in falls if fall.until is not None), default=0)
            self._check_level(series, floor, max(recovered, len(hits) - REFERENCE_WINDOWS))
        if calm >= 2 * FEWEST_WINDOWS and detector.drifts(hits[:calm], trials[:calm]):
            self._drifting.append(series.name)

    def verdict(self, doubts: Sequence[str], rows: int) -> Verdict:
        own_doubts = self._doubts if rows else ["no row was counted"]
        if len(own_doubts) > 3:
            own_doubts = [*own_doubts[:3], f"{len(own_doubts) - 3:,} more groups are inconclusive"]
        is_raised = any(alarm["until"] is None for alarm in self.raised)
        verdict = {"alarm": self.watched.condition, **decide(is_raised, [*own_doubts, *doubts])}
        verdict["unjudged"] = self._unjudged
        if self._drifting:
            verdict["note"] = (
                f"Neighbouring windows drift together in {some_of(self._drifting)}, so false "
                "alarms are likelier than stated; use longer windows."
            )
        return verdict

    def _add_short(self, series: Series, needed: int) -> None:
        """A group with few windows is passed over, unless they are already clearly too low."""
        watched = self.watched
        floor = self._floor_of_total if watched.bound is None else watched.rate(watched.bound)
        if series.group is ... or self.detector.is_under(series.hits, series.trials, floor):
            self._doubts.append(
                f"{series.name} has {counted(len(series.windows), 'closed window')}, and "
                f"{needed} are needed (a window is closed once a newer one has a counted row and "
                "none of its own rows waits for a label)"
            )
        else:
            rows = int(series.rows.sum())
            self._unjudged.append({"group": series.group, "rows": rows, "reason": "few windows"})

    def _check_level(self, series: Series, floor: float, first: int) -> None:
        """Record a doubt if the windows from `first` on are far too low, but too uneven to tell.

        The detector learns from the reference how much windows vary, and wild ones blind it.
        """
        hits = series.hits[first:]
        trials = series.trials[first:]
        if self.detector.is_far_under(hits, trials, floor):
            watched = self.watched
            value = watched.value(hits.sum() / trials.sum())
            self._doubts.append(
                f"{watched.name} of {series.name} is {value:.4g} "
                f"over its newest {counted(len(hits), 'closed window')}, which vary too much for "
                "a fall to be certain; use longer windows"
            )

    def _hides_a_fall(self, series: Series, detector: Detector) -> bool:
        """Record a doubt if the level changes within the reference, which blinds the detector."""
        change = detector.change_in_reference(series.hits, series.trials)
        if change is None:
            return False
        watched = self.watched
        before = series.hits[:change].sum() / series.trials[:change].sum()
        after = series.hits[change:].sum() / series.trials[change:].sum()
        if watched.bound is not None and after >= watched.rate(watched.bound):
            return False
        self._doubts.append(
            f"{watched.name} of {series.name} moves from {watched.value(before):.4g} to "
            f"{watched.value(after):.4g} at {start_text(series.windows[change])}, which is within "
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
            return f"{remedy}, or {_RESET} {series.windows[change]} and wait for it to fill"
        # An alarm with a bound reads the same windows after a reset, so that is no remedy.
        side, move = ("under", "fall") if watched.is_higher_better else ("over", "rise")
        advice = f"the new level is {side} the bound of {watched.bound:g}, so treat it as a {move}"
        if can_shorten:
            return f"{advice}; to have it judged, {shorten}"
        return f"{advice}; to accept the new level, change the bound"

    def _alarm(self, series: Series, fall: Fall, floor: float, start: int) -> dict[str, Any]:
        watched = self.watched
        span = slice(fall.since, None if fall.until is None else fall.until + 1)
        alarm: dict[str, Any] = {"alarm": watched.condition, "metric": watched.name}
        if series.group is not ...:
            alarm["group"] = series.group
        alarm["since"] = series.windows[fall.since]
        alarm["raised"] = series.windows[fall.raised]
        alarm["until"] = None if fall.until is None else series.windows[fall.until]
        alarm["value"] = watched.value(series.hits[span].sum() / series.trials[span].sum())
        if watched.bound is None:
            alarm["bound"] = watched.value(floor)
            level = series.hits[:start].sum() / series.trials[:start].sum()
            alarm["reference"] = watched.value(level)
        else:
            alarm["bound"] = watched.bound
        alarm["rows"] = int(series.rows[span].sum())
        return alarm
