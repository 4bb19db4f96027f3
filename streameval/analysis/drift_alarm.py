"""The alarm on drift, which watches the share of each predicted label and each decile of scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import inf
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
from streameval.analysis.alarms import judge_alarms
from streameval.analysis.drift import Drift, DriftWindows
from streameval.analysis.drift_doubts import doubts_about_drift
from streameval.analysis.predictions import Predictions
from streameval.analysis.undefined import ENOUGH_ROWS
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.alarms import FEWEST_WINDOWS, Detector, Fall
from streameval.metrics.drift import End, psi_terms
from streameval.metrics.drift_alarms import common_shares, moves
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.state.counting.reference_windows import REFERENCE_WINDOWS
from streameval.state.snapshot import Snapshot
from streameval.state.tallies.tally import ROWS
from streameval.words import rounded, start_text

DRIFT = "drift"

_MOST_OTHER_MOVES = 3


def judge_conditions(
    snapshot: Snapshot,
    conditions: Sequence[MetricOrName | Gate],
    doubts: Sequence[str],
    *,
    chance: float = 0.05,
    metrics: Sequence[MetricOrName] = (),
    **options: Any,
) -> Alarms:
    """Judge alarms as `judge_alarms` does, but take "drift" too. It gets its share of `chance`."""
    others = [each for each in conditions if not _is_drift(each, metrics)]
    if len(others) == len(conditions):
        return judge_alarms(snapshot, others, doubts, chance=chance, metrics=metrics, **options)
    each_chance = checked_chance(chance) / (len(others) + 1)
    parts = [_judge_drift(snapshot, doubts, each_chance, **options)]
    if others:
        rest = each_chance * len(others)
        more = judge_alarms(snapshot, others, doubts, chance=rest, metrics=metrics, **options)
        parts.insert(0, more)
    return Alarms.joined(parts)


def _is_drift(condition: MetricOrName | Gate, metrics: Sequence[MetricOrName]) -> bool:
    """Return whether a condition is the alarm on drift, and not a user's metric of that name."""
    if not isinstance(condition, str) or DRIFT in map(str, metrics):
        return False
    name, *bound = condition.replace("<", ">").split(">")
    if name.strip() == DRIFT and bound:
        raise InputError(
            f"the alarm on drift takes no bound, as it finds its own in the reference windows; "
            f"write drift in place of {brief(condition)}"
        )
    return name.strip() == DRIFT


def _judge_drift(
    snapshot: Snapshot,
    doubts: Sequence[str],
    chance: float,
    reference: int = REFERENCE_WINDOWS,
    horizon: int | None = None,
    waiting: Sequence[Any] = (),
) -> Alarms:
    doubts = doubts_about_drift(snapshot, doubts)
    snapshot = snapshot.predictions or snapshot
    windows = DriftWindows(snapshot, reference, waiting)
    detector = detector_for(snapshot, reference, horizon, chance)
    check_enough_kept(snapshot, DRIFT, reference + 1)

    replay = _Replay(windows, detector)
    for by_group in [False, True] if snapshot.spec.groups else [False]:
        replay.add(Drift(windows, by_group, windows.is_usable))
    if _has_unwatched_scores(windows.snapshot):
        is_binary = snapshot.spec.task.name == "binary"
        option = "curves=True" if is_binary else "risk_coverage=True (--risk-coverage)"
        note = f"Only the labels are watched; to watch the scores too, keep {option}."
        replay.findings.notes.append(note)
    return replay.findings.alarms(doubts, snapshot.rows)


class _Shares(NamedTuple):
    """A series' rows by window and by predicted label, or by window and range of scores."""

    cells: Array
    weights: Array
    rows: Array
    """The weights, scaled to add up to each cell's effective number of rows."""
    reference: int
    """How many of the first cells are the reference."""
    subject: Callable[[int], dict[str, Any]]
    """Returns the keys of an alarm that say what a column is the share of."""

    @classmethod
    def of(
        cls, drift: Drift, cells: Array, weights: Array, subject: Callable[[int], dict[str, Any]]
    ) -> _Shares:
        """Return the shares of those cells that have any weight."""
        has_weight = weights.any(axis=1)
        cells = cells[has_weight]
        weights = weights[has_weight]
        rows = weights * drift.rows_per_weight[cells, None]
        return cls(cells, weights, rows, int(drift.is_reference[cells].sum()), subject)

    @property
    def mirror(self) -> int | None:
        """Of two shares, the commoner one. Its moves only repeat the other's."""
        usual = self.weights[: self.reference].sum(axis=0)
        return int(usual.argmax()) if len(usual) == 2 else None

    def share(self, column: int, span: slice) -> float:
        return float(self.weights[span, column].sum() / self.weights[span].sum())


class _Moved(NamedTuple):
    """A move of one share. `since`, `raised` and `until` are cells, and `until` may be infinite."""

    since: int
    raised: int
    until: float
    shares: _Shares
    column: int
    bound: float

    @classmethod
    def of(cls, shares: _Shares, column: int, bound: float, fall: Fall) -> _Moved:
        until = inf if fall.until is None else shares.cells[fall.until]
        since, raised = shares.cells[[fall.since, fall.raised]].tolist()
        return cls(since, raised, until, shares, column, bound)

    def levels(self, until: float) -> dict[str, float]:
        """Return the share from the start of the move up to a cell, and in the reference."""
        shares = self.shares
        span = slice(*shares.cells.searchsorted([self.since, until + 1]))
        return {
            "value": shares.share(self.column, span),
            "reference": shares.share(self.column, slice(shares.reference)),
        }


class _Replay:
    """Judges drift in the total and then in the groups."""

    def __init__(self, windows: DriftWindows, detector: Detector) -> None:
        self.windows = windows
        self.detector = detector
        self.findings = Findings(DRIFT)

    def add(self, drift: Drift) -> None:
        starts = drift.series.searchsorted(np.arange(len(drift.groups) + 1)).tolist()
        for series, group in enumerate(drift.groups):
            cells = np.arange(starts[series], starts[series + 1])
            reference = int(drift.reference_sizes[series])
            if drift.has_lost[series] and reference < FEWEST_WINDOWS and len(cells) > reference:
                self.findings.doubt_folded_reference(group)
            elif len(cells) > reference:
                self._add_series(drift, series, cells, series_name(group))
            elif group is ...:
                self.findings.doubt_few_windows(group, len(cells), self.detector.reference + 1)
            else:
                self.findings.pass_over(group, int(drift.rows[cells].sum()) if len(cells) else 0)

    def _add_series(self, drift: Drift, series: int, cells: Array, name: str) -> None:
        kinds = []
        doubts = []
        labels = _label_shares(drift, series, cells)
        scores = _score_shares(drift, series, cells)
        for shares, content in [(labels, "weight"), (scores, "scores")]:
            if shares is None:
                continue
            if shares.reference < FEWEST_WINDOWS:
                doubts.append(f"too few reference windows of {name} have {content}; {RESET}")
                continue
            if shares.reference < len(shares.cells):
                kinds.append(shares)
            if drift.rows[shares.cells[-1] + 1 : cells[-1] + 1].sum() >= ENOUGH_ROWS:
                doubts.append(f"the newest closed windows of {name} have no {content}")

        moved = []
        for shares in kinds:
            # Labels and scores share the chance equally, so that many labels do not dull scores.
            chance = self.detector.chance / len(kinds) / (2 * shares.weights.shape[1])
            detector = replace(self.detector, reference=shares.reference, chance=chance)
            for column, bound, fall in moves(shares.rows, detector):
                if column == shares.mirror:
                    continue
                if fall is not None:
                    moved.append(_Moved.of(shares, column, bound, fall))
                else:
                    doubts.append(
                        f"{shares.subject(column)['metric']} in {name} is far from its reference "
                        "in the newest windows, which vary too much for a change to be certain; "
                        "use longer windows"
                    )
            doubts += self._check_reference(drift, shares, detector, name)
        for episode in _episodes(moved):
            self.findings.raised.append(self._alarm(drift, series, cells, episode))
        if doubts and all(each.until < inf for each in moved):
            self.findings.doubt(doubts[0])

    def _check_reference(
        self, drift: Drift, shares: _Shares, detector: Detector, name: str
    ) -> list[str]:
        """Return a doubt if a share changes within the reference, which blinds the detector."""
        trials = shares.rows[: shares.reference].sum(axis=1)
        for column, hits in common_shares(shares.rows, shares.reference):
            change = detector.change_in_reference(hits, trials)
            if change is not None:
                before = shares.share(column, slice(change))
                after = shares.share(column, slice(change, shares.reference))
                start = self._start(drift, shares.cells[change])
                remedy = f"{RESET} {start} and wait for it to fill"
                if change >= FEWEST_WINDOWS:
                    remedy += f", or end the reference before that with --alarm-reference {change}"
                return [
                    f"{shares.subject(column)['metric']} in {name} moves from {before:.4g} to "
                    f"{after:.4g} at {start_text(start)}, which is within the reference windows; "
                    f"{remedy}"
                ]
            if name not in self.findings.correlated[-1:] and detector.drifts(hits, trials):
                self.findings.correlated.append(name)
        return []

    def _alarm(
        self, drift: Drift, series: int, cells: Array, episode: list[_Moved]
    ) -> dict[str, Any]:
        """Return one alarm for moves that overlap. It leads with the one that adds most to PSI."""
        until = max(each.until for each in episode)
        shown = [each for each in episode if each.until == inf] or episode
        shown = sorted(shown, key=lambda each: -float(psi_terms(*each.levels(until).values())))
        lead = shown[0]
        group = drift.groups[series]
        raised = min(each.raised for each in episode if each.raised >= lead.since)
        last = int(min(until, cells[-1]))
        return {
            "alarm": DRIFT,
            **lead.shares.subject(lead.column),
            **({} if group is ... else {"group": group}),
            "since": self._start(drift, lead.since),
            "raised": self._start(drift, raised),
            "until": None if until == inf else self._start(drift, last),
            **lead.levels(until),
            "bound": float(lead.bound),
            "rows": int(drift.rows[lead.since : last + 1].sum()),
            "also": [
                each.shares.subject(each.column) | each.levels(each.until)
                for each in shown[1 : 1 + _MOST_OTHER_MOVES]
            ],
        }

    def _start(self, drift: Drift, cell: int) -> Any:
        return self.windows.starts[drift.window[cell]]


def _has_unwatched_scores(snapshot: Snapshot) -> bool:
    """Return whether rows came with scores, of which no sketch is kept."""
    return Predictions(snapshot).sketch is None and bool(
        snapshot.counts[ROWS.name].keys[:, -1].any()
    )


def _label_shares(drift: Drift, series: int, cells: Array) -> _Shares:
    places, weights = drift.labels.weights(cells)

    def subject(column: int) -> dict[str, Any]:
        label = drift.predictions.labels[places[column]]
        predicted = "with no predicted label" if label is None else f"predicted {brief(label)}"
        return {"metric": f"the share of rows {predicted}", "label": label}

    return _Shares.of(drift, cells, weights, subject)


def _score_shares(drift: Drift, series: int, cells: Array) -> _Shares | None:
    scores = drift.scores
    if scores is None:
        return None
    bins = np.flatnonzero(scores.weights[cells].any(axis=0))
    if not len(bins):
        return None

    def subject(column: int) -> dict[str, Any]:
        low, high = scores.range_of(series, int(bins[column]))
        ends = [None if end is None else end.score for end in (low, high)]
        return {"metric": f"the share of scores {_range_text(low, high)}", "scores": ends}

    return _Shares.of(drift, cells, scores.weights[np.ix_(cells, bins)], subject)


def _range_text(low: End | None, high: End | None) -> str:
    if low is None:
        assert high is not None
        return f"{'up to' if high.is_score_below else 'under'} {rounded(high.score, 1)}"
    if high is None:
        return f"{'above' if low.is_score_below else 'from'} {rounded(low.score, 1)}"
    if low.score == high.score:
        return f"equal to {rounded(low.score, 1)}"
    high_text = rounded(high.score, float(f"{low.score:.4g}"))
    return f"between {rounded(low.score, 1)} and {high_text}"


def _episodes(moved: list[_Moved]) -> Iterator[list[_Moved]]:
    """Yield the sets of moves that overlap in time, or follow each other at once."""
    episode: list[_Moved] = []
    end = -inf
    for each in sorted(moved, key=lambda each: each.since):
        if episode and each.since > end + 1:
            yield episode
            episode = []
        episode.append(each)
        end = max(end, each.until)
    if episode:
        yield episode
