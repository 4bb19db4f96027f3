"""Replaying the detector over the closed windows, of all the rows and of each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.accumulators.cells import Cells
from streameval.accumulators.handle import Handle
from streameval.errors import ApproximationWarning, InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.alarms import FEWEST_WINDOWS, Detector
from streameval.metrics.gates import Gate, split_label
from streameval.metrics.metric import Metric
from streameval.metrics.outcomes import Rate

if TYPE_CHECKING:
    from streameval.accumulators.wrapper import Wrapper

_OF_ROWS = "accuracy", "subset_accuracy", "unanswered"
_CLOSED = "(a window must have rows that the metric counts, and none that wait for labels)"
_TRIALS: dict[str, Rate] = {
    "recall": lambda c: c.support,
    "fnr": lambda c: c.support,
    "precision": lambda c: c.predicted,
    "specificity": lambda c: c.tn + c.fp,
    "fpr": lambda c: c.tn + c.fp,
    "npv": lambda c: c.tn + c.fn,
    "selection_rate": lambda c: c.total,
    "jaccard": lambda c: c.support + c.fp,
    "f1": lambda c: c.support + c.fp,
}


@dataclass(frozen=True)
class Watched:
    """A metric as hits in some trials, of which more is better. F1 rises and falls with Jaccard."""

    condition: str
    name: str
    is_higher_better: bool
    bound: float | None
    trials: Metric | None
    is_f1: bool

    @classmethod
    def parse(cls, condition: str, handle: Handle[Any]) -> Watched:
        gate = Gate.parse(condition) if {*"<>="} & {*str(condition).rpartition("]")[2]} else None
        name = str(condition).strip() if gate is None else gate.name
        stem, label = split_label(name)
        rate = stem.removesuffix("_micro")
        if handle.is_comparison or not (name in _OF_ROWS or rate in _TRIALS):
            raise InputError(
                f"an alarm cannot watch {brief(name)}: it takes one model's share of rows: "
                f"{', '.join([*_OF_ROWS, *_TRIALS])}; of a label, as in recall[cat], or _micro"
            )
        if gate is not None and not 0 < gate.bound < 1:
            raise InputError(f"the bound of the alarm {gate} must lie between 0 and 1")
        is_higher_better = Handle(handle.core).is_higher_better(name)
        trials = Metric("trials", _TRIALS[rate]) if rate in _TRIALS else None
        if trials and (label is not None or rate != stem):
            trials = trials.averaged("micro") if label is None else trials[label]
        if gate is not None:
            return cls(str(gate), name, ">" in gate.comparison, gate.bound, trials, rate == "f1")
        return cls(name, name, is_higher_better, None, trials, rate == "f1")

    def windows_needed(self, reference: int) -> int:
        return reference + 1 if self.bound is None else FEWEST_WINDOWS

    def rate(self, value: Any) -> Any:
        rate = value / (2 - value) if self.is_f1 else value
        return rate if self.is_higher_better else 1 - rate

    def value(self, rate: float) -> float:
        rate = rate if self.is_higher_better else 1 - rate
        return float(2 * rate / (1 + rate) if self.is_f1 else rate)


def alarms_of(
    acc: Wrapper[Any], conditions: Sequence[str], is_closed: dict[Any, bool], reference: int,
    horizon: int, chance: float,
) -> list[dict[str, Any]]:  # fmt: skip
    handle = Handle(acc)
    parsed = (Watched.parse(each, handle) for each in conditions)
    watched = {each.condition: each for each in parsed}.values()
    for each in watched:
        if handle.keep <= (needed := each.windows_needed(reference)):
            raise InputError(
                f"the alarm {each.condition} needs {needed} closed windows and the newest, but "
                f"keep= is {handle.keep}"
            )
    if acc._counts().weighted:
        raise InputError("alarms count whole rows, and these have weights")
    crossings = (["time"], ["by", "time"]) if "by" in handle.needed else (["time"],)
    kinds = [Cells(acc, roles) for roles in crossings]
    series = 1 + (len(handle.keys("by")) if kinds[1:] else 0)
    detector = Detector(reference, horizon, chance / series / len(watched))
    found = [a for each in watched for a in _Replay(each, detector, is_closed).over(kinds)]
    return sorted(found, key=lambda each: (each["until"] is not None, "group" not in each))


@dataclass
class _Replay:
    watched: Watched
    detector: Detector
    is_closed: dict[Any, bool]
    """By a window's start, as reports have it."""

    def over(self, kinds: list[Cells]) -> Iterator[dict[str, Any]]:
        needed = self.watched.windows_needed(self.detector.reference)
        short, drifting = [], []
        for name, entries, hits, trials, rows in self._series(kinds):
            if len(hits) < needed:
                short.append(name)
                continue
            alarms = list(self._alarms(entries, hits, trials, rows))
            # A fall looks like drift, so only the windows before it are tested.
            calm = min((at for at, _ in alarms), default=len(hits))
            if calm >= 2 * FEWEST_WINDOWS and self.detector.drifts(hits[:calm], trials[:calm]):
                drifting.append(name)
            yield from (alarm for _, alarm in alarms)
        for names, problem in (
            (short, f"is not judged yet, with under {needed} closed windows {_CLOSED}"),
            (drifting, "may be false, as neighbouring windows drift together; use longer ones"),
        ):
            if names and self.is_closed:
                where = ", ".join(names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)
                ApproximationWarning.issue(f"the alarm {self.watched.condition} {problem}: {where}")

    def _series(self, kinds: list[Cells]) -> Iterator[tuple[str, list[Any], Array, Array, Array]]:
        label = split_label(self.watched.name)[1]
        for cells in kinds:
            trials, values = np.zeros((2, len(cells.keys)))
            if label is None or label in map(str, cells.counts.labels.tolist()):
                own, values = self.watched.trials, cells.column(self.watched.name)
                trials = cells.rows.astype(float) if own is None else cells.column(own)
            hits, series = np.round(self.watched.rate(values) * trials), dict[Any, list[int]]()
            for place, keys in enumerate(cells.keys):
                places = series.setdefault(keys.get("group", ...), [])
                places += [place] * bool(trials[place] and self.is_closed[keys["window"]])
            for group, at in series.items():
                name = "overall" if group is ... else brief(group)
                yield name, [cells.keys[each] for each in at], hits[at], trials[at], cells.rows[at]

    def _alarms(
        self, keys: list[dict[str, Any]], hits: Array, trials: Array, rows: Array
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        watched, start, about = self.watched, 0, {}
        if watched.bound is None:
            start, floor = self.detector.reference, self.detector.floor_of(hits, trials)
            about["reference"] = watched.value(hits[:start].sum() / trials[:start].sum())
        else:
            floor = watched.rate(watched.bound)
        for since, raised, until in (
            self.detector.falls(hits, trials, floor, start) if floor else ()
        ):
            span = slice(since, None if until is None else until + 1)
            yield (
                since,
                {
                    "alarm": watched.condition,
                    "metric": watched.name,
                    **{name: key for name, key in keys[0].items() if name == "group"},
                    "since": keys[since]["window"],
                    "raised": keys[raised]["window"],
                    "until": None if until is None else keys[until]["window"],
                    "value": watched.value(hits[span].sum() / trials[span].sum()),
                    "bound": watched.value(floor) if watched.bound is None else watched.bound,
                    **about,
                    "rows": int(rows[span].sum()),
                },
            )
