"""The slices on which a model is worse than elsewhere, or than another, as users see them."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streameval.analysis.models import has_cut_lists
from streameval.errors import InputError, brief
from streameval.inputs.vocabulary import EMPTY, Vocabulary
from streameval.metrics import names
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import CUT_LISTS
from streameval.metrics.regressions import Regression, RegressionSearch
from streameval.metrics.shares import Share
from streameval.metrics.slice_counts import LevelRun, Misses, Slice
from streameval.metrics.slices import Finding, SliceSearch
from streameval.metrics.wildcards import escaped, refuse_wildcard
from streameval.state.slice_spec import SliceSpec
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.state.tallies.levels import SliceOutcome

_COUNTED_AS = {
    "right": (SliceOutcome.RIGHT, SliceOutcome.TP),
    "wrong": (SliceOutcome.WRONG, SliceOutcome.FP, SliceOutcome.FN),
    "tp": (SliceOutcome.TP,),
    "fp": (SliceOutcome.FP,),
    "fn": (SliceOutcome.FN,),
    "tn": (SliceOutcome.RIGHT, SliceOutcome.WRONG),
}
"""The outcomes in the search's table that make up each kind of row in a Share."""


class WeakSlices(NamedTuple):
    found: list[dict[str, Any]]
    """Strongest first, each as `Sliced.weakest` describes."""
    tested: int


class SearchedMetric(NamedTuple):
    """A metric that a slice search can test."""

    name: str
    share: Share
    is_higher_better: bool

    @classmethod
    def parse(cls, spec: Spec, metric: MetricOrName) -> SearchedMetric:
        """Raise InputError unless the search's table has what the metric is a share of."""
        refuse_wildcard(metric)
        found = names.look_up(metric)
        share = None
        if found is not None and found[0].average in (None, "binary"):
            share = found[0].share
        if found is None or share is None or not set(share.out_of) <= _COUNTED_AS.keys():
            raise InputError(
                f"slices cannot be searched by {brief(str(metric))}; use accuracy, or a rate for "
                "one label, such as recall, precision, f1 or fpr"
            )
        query, named_label, _ = found
        label = slices_of(spec).counted_label(spec.task)
        if share.is_of_one_label and (label is None or named_label not in (None, escaped(label))):
            stem = str(metric).partition("[")[0]
            raise InputError(
                f"{metric} needs the slices to have been counted for its label; a binary task "
                "counts its positive label, and a multiclass task needs the label named, as in "
                f"{stem}[cat] or label='cat'"
            )
        is_higher_better = query.metric.higher_is_better and not share.counts_errors
        return cls(str(metric), share, is_higher_better)

    @property
    def misses(self) -> Misses:
        counted = _outcomes(self.share.counted)
        others = tuple(each for each in _outcomes(self.share.out_of) if each not in counted)
        if self.is_higher_better:
            return Misses(misses=others, hits=counted)
        return Misses(misses=counted, hits=others)

    def value_at(self, miss_rate: float) -> float:
        return self.share.to_value(1 - miss_rate if self.is_higher_better else miss_rate)


def slices_of(spec: Spec) -> SliceSpec:
    if spec.slices is None:
        raise InputError("there are no slices to search; count the rows with Sliced")
    return spec.slices


def can_search(spec: Spec, metric: MetricOrName) -> bool:
    try:
        SearchedMetric.parse(spec, metric)
    except InputError:
        return False
    return True


def weak_slices(snapshot: Snapshot, metric: MetricOrName) -> WeakSlices:
    """Return the slices on which a metric is worse than elsewhere, and how many were tested.

    With two models, they are the slices on which B is worse than A.
    """
    slices = slices_of(snapshot.spec)
    searched = SearchedMetric.parse(snapshot.spec, metric)
    if has_cut_lists(snapshot.counts):
        raise InputError(f"a search for weak slices {CUT_LISTS}")
    levels = [EMPTY if each is None else each for each in snapshot.counts.levels]
    ranges = []
    for name, own in zip(slices.over, levels, strict=True):
        # The level after the last range is that of missing values.
        is_range = own.values <= len(slices.bins[name]) if name in slices.bins else False
        ranges.append(int(np.count_nonzero(is_range)))
    of_pair = partial(slices.tally.of_pair, snapshot.counts["levels"])
    sizes = list(map(len, levels))
    if snapshot.spec.is_comparison:
        paired = RegressionSearch(of_pair, sizes, ranges, searched.misses, searched.value_at)
        found = [_described_loss(each, slices, levels, searched) for each in paired.findings()]
        return WeakSlices(found, paired.tested)
    search = SliceSearch(of_pair, sizes, ranges, searched.misses)
    found = [_described(each, slices, levels, searched) for each in search.findings()]
    return WeakSlices(found, int(search.tested))


def dropped_columns(snapshot: Snapshot) -> list[str]:
    """Return the columns that had too many levels to be searched."""
    columns = zip(slices_of(snapshot.spec).over, snapshot.counts.levels, strict=True)
    return [name for name, levels in columns if levels is None]


def share_in_outer_bin(snapshot: Snapshot, column: str) -> float:
    """Return the share of rows in the fuller of a binned column's two outer bins."""
    slices = slices_of(snapshot.spec)
    place = slices.over.index(column)
    levels = snapshot.counts.levels[place]
    if not levels:
        return 0.0
    table = slices.tally.of_pair(snapshot.counts["levels"], place, place)
    bins = levels.values[table.keys[:, 2]]
    rows = table.values[:, 0]
    fuller = max(rows[bins == 0].sum(), rows[bins == len(slices.bins[column])].sum())
    return float(fuller / snapshot.rows)


def _outcomes(kinds: tuple[str, ...]) -> tuple[SliceOutcome, ...]:
    return tuple(outcome for kind in kinds for outcome in _COUNTED_AS[kind])


def _described(
    finding: Finding, slices: SliceSpec, levels: list[Vocabulary], metric: SearchedMetric
) -> dict[str, Any]:
    return {
        "where": _where(finding.slice, slices, levels),
        "rows": finding.rows,
        "judged": finding.judged,
        "metric": metric.name,
        "value": metric.value_at(finding.misses / finding.judged),
        "interval": tuple(sorted(map(metric.value_at, finding.interval))),
        "elsewhere": metric.value_at(finding.rate_elsewhere),
        "errors": finding.misses,
        "excess_errors": finding.misses - finding.judged * finding.rate_elsewhere,
    }


def _described_loss(
    found: Regression, slices: SliceSpec, levels: list[Vocabulary], metric: SearchedMetric
) -> dict[str, Any]:
    return {
        "where": _where(found.slice, slices, levels),
        "rows": found.rows,
        "judged": found.judged,
        "metric": metric.name,
        "value": found.b - found.a,
        "interval": found.interval,
        "elsewhere": found.elsewhere,
        "errors": found.misses,
        "excess_errors": found.excess_misses,
        "a": found.a,
        "b": found.b,
        "broken": found.broken,
        "fixed": found.fixed,
    }


def _where(slice: Slice, slices: SliceSpec, levels: list[Vocabulary]) -> dict[str, Any]:
    return {slices.over[run.column]: _level(run, slices, levels) for run in slice}


def _level(run: LevelRun, slices: SliceSpec, levels: list[Vocabulary]) -> Any:
    """Return a run's level, or its range as [from, below], with None for an open end."""
    first, last = levels[run.column].values[[run.start, run.stop - 1]].tolist()
    edges = slices.bins.get(slices.over[run.column])
    if edges is None:
        return first
    if first > len(edges):
        return None  # The missing values.
    bounds = [None, *edges, None]
    return [bounds[first], bounds[last + 1]]
