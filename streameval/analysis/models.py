"""From a snapshot to what formulas read, and to the method that gives its intervals."""

from __future__ import annotations

from functools import partial

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.kernels import MISS
from streameval.metrics import names
from streameval.metrics.confusion import Confusion
from streameval.metrics.counted_strata import CountedStrata
from streameval.metrics.entries import Entries
from streameval.metrics.interval_method import IntervalMethod
from streameval.metrics.intervals import IndependentIntervals
from streameval.metrics.jackknife import JackknifeIntervals
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.labelled_sample import Estimate, LabelledSample
from streameval.metrics.mean_intervals import MeanIntervals
from streameval.metrics.means import Means
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.paired import PairedIntervals
from streameval.metrics.partly_intervals import PartlyLabelledIntervals
from streameval.metrics.queries import Query
from streameval.metrics.scores import Scores
from streameval.state.counting.counts import Counts
from streameval.state.counting.leaving_out import without_each_bucket
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.state.tallies.cut_lists import CUT_ROWS
from streameval.state.tallies.strata import STRATA
from streameval.state.tallies.tally import HASH_BUCKETS, PAIRS, ROWS


def metric_inputs(snapshot: Snapshot) -> MetricInputs:
    """Return what formulas read of one model's counts, which have no dimension."""
    task = snapshot.spec.task
    counts = snapshot.counts
    labels, ids = task.shown_labels(counts.labels)
    if task.name == "mean":
        return MetricInputs(task.name, labels, counts, Means(counts))
    scores = None
    if task.tracking is not None:
        columns = None if task.name == "binary" else ids
        scores = Scores(counts, task.tracking, columns, snapshot.warned)
    if not task.is_single_label:
        return MetricInputs(task.name, labels, counts, LabelSets.of(counts), scores)

    positive = None
    if task.name == "binary":
        positive = 1 if ids is None else 0
    confusion = _confusion(counts, labels, ids)
    expects_misses = "unknown" in task.settings or (
        task.name == "multiclass" and "nan" in task.settings
    )
    inputs = MetricInputs(task.name, labels, counts, confusion, scores, positive, expects_misses)
    inputs.threshold = task.settings.get("threshold")
    if snapshot.spec.is_partly_labelled:
        _estimate_all_rows(inputs, ids, snapshot.unlabelled_rows)
    return inputs


def _estimate_all_rows(inputs: MetricInputs, ids: Array | None, unlabelled: int) -> None:
    """Make the inputs of a partly labelled task's labelled rows into those of all its rows."""
    counts = inputs.counts

    def squares() -> Array | None:
        found = counts.squares(STRATA)
        return None if found is None else found[:, 0].astype(float)

    def strata() -> CountedStrata:
        entries = Entries.of(counts, counts[STRATA])
        entries.keys = np.column_stack([entries.keys[:, 0], _as_shown(entries.keys[:, 1:], ids)])
        return CountedStrata(entries, squares)

    inputs.sample = LabelledSample(inputs.confusion, strata)
    inputs.scores.unlabelled = unlabelled
    if unlabelled:
        inputs.predictions = Estimate(inputs.sample)


def paired_models(snapshot: Snapshot) -> PairedIntervals:
    """Return what formulas read of a comparison's counts, which have no dimension."""
    task = snapshot.spec.task
    a = metric_inputs(snapshot.model("a"))
    b = metric_inputs(snapshot.model("b"))
    for inputs, rival in ((a, b), (b, a)):
        if inputs.kept_scores is not None:
            inputs.kept_scores.rival_counts = rival.counts
        inputs.is_compared = True
        inputs.shares_labels = not task.is_single_label
    ids = task.shown_labels(snapshot.counts.labels)[1]
    joint = task.paired_writer.joint.name
    return PairedIntervals(a, b, snapshot.counts, joint, partial(_as_shown, ids=ids))


def interval_method(snapshot: Snapshot) -> IntervalMethod:
    """Return what gives the estimates and intervals of counts with no groups or windows."""
    if not snapshot.spec.has_clusters:
        return _for_independent_rows(snapshot)
    counts = snapshot.counts
    whole = snapshot.without("cluster")
    leaving_each_out = whole.holding(without_each_bucket(counts))
    has_cluster_ids = bool((counts[ROWS.name].keys[:, 0] < HASH_BUCKETS).any())
    without_each = _for_independent_rows(leaving_each_out)
    without_each.inputs.has_rounded_scores = True
    if isinstance(without_each, PairedIntervals):
        without_each.b.has_rounded_scores = True
    return JackknifeIntervals(_for_independent_rows(whole), without_each, has_cluster_ids)


def query_of(spec: Spec, name: MetricOrName) -> Query:
    """Return what a metric's name means for a spec, or raise InputError if it means nothing."""
    empty = Snapshot.empty(spec.plain)
    return names.parse(name, interval_method(empty).inputs)


def is_higher_better(spec: Spec, name: MetricOrName) -> bool:
    """Return whether higher is better, or lower. Raise for a metric where neither is."""
    query = query_of(spec, name)
    if query.metric.ideal is not None:
        raise InputError(
            f"neither higher nor lower is better for {query.name}, which is best at "
            f"{query.metric.ideal:g}; with two models, name one's own value, as in b.{query.name}"
        )
    return query.model == "gain" or query.metric.higher_is_better


def has_bounds(spec: Spec, name: MetricOrName) -> bool:
    """Return whether a metric is the area under a curve, which may be known only by bounds."""
    return query_of(spec, name).metric.needs == "curves"


def has_cut_lists(counts: Counts) -> bool:
    """Return whether a top-k list of any model may have left out a predicted label."""
    return any(len(counts[name]) for name in counts.tallies if name.endswith(CUT_ROWS.name))


def _for_independent_rows(snapshot: Snapshot) -> IntervalMethod:
    if snapshot.spec.is_comparison:
        return paired_models(snapshot)
    if snapshot.spec.task.name == "mean":
        return MeanIntervals(metric_inputs(snapshot))
    inputs = metric_inputs(snapshot)
    if isinstance(inputs.predictions, Estimate):
        return PartlyLabelledIntervals(inputs)
    return IndependentIntervals(inputs)


def _confusion(counts: Counts, labels: Vocabulary, ids: Array | None) -> Confusion:
    """Return the confusion matrix over the shown `labels`, whose `ids` those are in the tables."""

    def pairs() -> Entries:
        entries = Entries.of(counts, counts[PAIRS.name])
        entries.keys = _as_shown(entries.keys, ids)
        return entries

    margins = counts.margins
    if margins is None or ids is None:
        return Confusion(len(labels), pairs, margins)
    return Confusion(len(labels), pairs, lambda: margins().take(ids, axis=-1))


def _as_shown(keys: Array, ids: Array | None) -> Array:
    """Return a table's label ids as places among the shown labels, whose `ids` are given."""
    if ids is None:
        return keys
    # There is room for a hidden label, and for MISS, which indexes the end.
    places = np.full(len(ids) + 2, MISS)
    places[ids] = np.arange(len(ids))
    return places[keys]
