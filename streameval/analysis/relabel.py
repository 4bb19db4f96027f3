"""Renaming labels, and rolling the counts of classes up to coarser ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Label, Vocabulary, named_label
from streameval.kernels import MISS
from streameval.state.counting.counts import Counts
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.state.tables.table import Table
from streameval.state.tallies.nan_rows import NAN_ROWS
from streameval.state.tallies.squares import SQUARES_SUFFIX
from streameval.state.tallies.strata import LABELLED_ROWS, STRATA, stratified_by_prediction
from streameval.state.tallies.tally import ROWS, Ids, Tally
from streameval.state.task_specs import LABELS_HAVE_IDS

_COUNT_AGAIN = "map the labels before update, and count the rows again"

_WHY_NOT_MERGED = {
    "binary": "a binary task needs two labels",
    "multilabel": "the counts do not say which labels were in the same row",
    "spans": "the counts do not say which spans were wrong only in their type",
}


def relabel(snapshot: Snapshot, mapping: Mapping[Any, Any]) -> Snapshot:
    """Return the snapshot that `Accumulator.relabel` describes."""
    spec = snapshot.spec
    counts = snapshot.counts
    if spec.task.name == "mean":
        raise InputError("a Mean has no labels to relabel")
    if spec.slices is not None:
        raise InputError(
            "a Sliced cannot be relabelled, as its slices keep only whether each row was right; "
            f"relabel its total(), or {_COUNT_AGAIN}"
        )
    new_names = _checked(mapping, snapshot)
    old_labels = counts.labels.tolist()
    mapped = [new_names.get(label, label) for label in old_labels]
    _check_mapped(spec, old_labels, mapped, new_names)

    snapshot = snapshot.with_predictions_changed(lambda each: relabel(each, mapping))
    new_spec = _renamed_spec(spec, counts.labels, new_names)
    declared = new_spec.task.declared
    labels = declared if declared.fixed else Vocabulary.found(mapped)
    if not counts.rows:
        return Snapshot.empty(new_spec).with_provenance(snapshot.provenance)
    new_ids = labels.find(mapped) if mapped else np.empty(0, np.int64)
    if spec.is_partly_labelled:
        counts = _with_predictions_apart(counts, new_names)
    return snapshot.holding(_with_ids(counts, labels, new_ids), new_spec)


def _checked(mapping: Mapping[Any, Any], snapshot: Snapshot) -> dict[Any, Label]:
    """Return the mapping with plain labels, or raise if a key can be no label of the snapshot."""
    if not isinstance(mapping, Mapping):
        raise InputError(
            f'relabel takes a mapping such as {{"tabby": "cat"}}, not {brief(mapping)}'
        )
    new_names = {
        named_label("relabel", old): named_label("relabel", new) for old, new in mapping.items()
    }
    labels = snapshot.counts.labels
    known = {*labels.tolist(), snapshot.spec.task.settings["ignore"]}
    for old in new_names:
        # Where labels are found in the data, a shard may lack some that the mapping names.
        is_other_type = len(labels) > 0 and isinstance(old, str) != labels.is_text
        if old not in known and (labels.fixed or is_other_type):
            raise InputError(f"relabel: {brief(old)} is not one of the labels ({labels})")
    return new_names


def _check_mapped(
    spec: Spec, old_labels: list[Label], mapped: list[Label], new_names: Mapping[Any, Label]
) -> None:
    """Raise if the counts of the `mapped` labels do not follow from those of the old ones."""
    task = spec.task
    if len(set(map(type, mapped))) > 1:
        raise InputError(
            f"the new labels {brief(mapped)} mix text with numbers; give every label a new one"
        )
    if task.name == "spans" and not all(isinstance(label, str) and label for label in mapped):
        raise InputError(f"the types of spans must be text, not {brief(mapped)}")

    ignore = task.settings["ignore"]
    if ignore is not None and task.name != "spans":
        new_ignore = new_names.get(ignore, ignore) if task.is_single_label else ignore
        for old, new in zip(old_labels, mapped, strict=True):
            is_changed = task.is_single_label or old != new
            if old != ignore and new == new_ignore and is_changed:
                raise InputError(
                    f"{brief(old)} cannot be merged with the ignored value {brief(ignore)}, whose "
                    f"rows are dropped before they are counted; {_COUNT_AGAIN}"
                )

    merged = [label for label, sources in Counter(mapped).items() if sources > 1]
    if merged and task.name != "multiclass":
        raise InputError(
            f"labels cannot be merged into {brief(merged[0])}, as {_WHY_NOT_MERGED[task.name]}; "
            f"{_COUNT_AGAIN}"
        )


def _renamed_spec(spec: Spec, labels: Vocabulary, new_names: Mapping[Any, Label]) -> Spec:
    """Return the spec with the new names in those settings that name labels."""
    task = spec.task
    settings = dict(task.settings)
    hints = task.hints
    if task.is_single_label:
        for name in settings.keys() & {"positive", "negative", "ignore"}:
            settings[name] = new_names.get(settings[name], settings[name])
    if task.name == "spans":
        if settings["tags"]:
            settings["tags"] = [
                tag[:2] + str(new_names.get(tag[2:], tag[2:])) for tag in settings["tags"]
            ]
    elif labels.fixed:
        old_labels = labels.tolist()
        declared = list(dict.fromkeys(new_names.get(label, label) for label in old_labels))
        if declared != old_labels:
            settings["labels"] = declared
        if len(declared) < len(old_labels):
            # A row's id would now stand for another class.
            hints = {name: value for name, value in hints.items() if name != LABELS_HAVE_IDS}
    return replace(spec, task=task.from_saved(settings, hints))


def _with_predictions_apart(counts: Counts, new_names: Mapping[Any, Label]) -> Counts:
    """Return partly labelled counts in which the predictions to be merged have their own strata.

    Each may have been sampled at its own rate.
    """
    old_labels = counts.labels.tolist()
    sources = Counter(new_names.get(label, label) for label in {*old_labels, *new_names})
    merging = [old != new_names.get(old, old) and sources[new_names[old]] > 1 for old in old_labels]
    if not any(merging):
        return counts
    tables = counts.tables
    for name in tables.keys() & {STRATA, STRATA + SQUARES_SUFFIX}:
        tables[name] = stratified_by_prediction(tables[name], counts.labels, np.array(merging))
    return counts.holding(tables)


def _with_ids(counts: Counts, labels: Vocabulary, new_ids: Array) -> Counts:
    """Return the counts with other labels. If any are merged, the rows lose their scores."""
    is_merging = len(labels) < len(counts.labels)
    tables = {}
    for name, table in counts.tables.items():
        tally = counts.tallies[name]
        if not is_merging:
            tables[name] = tally.renumbered(table, None, new_ids)
        elif tally is ROWS or tally is LABELLED_ROWS:
            keys = table.keys.copy()
            keys[:, -1] = 0
            tables[name] = Table.of(keys, table.values)
        elif not tally.needs_scores or isinstance(tally, type(NAN_ROWS)):
            tables[name] = _summed(tally, table, new_ids)
    return replace(counts.holding(tables), labels=labels)


def _summed(tally: Tally, table: Table, new_ids: Array) -> Table:
    """Return a table with other label ids, adding up the entries that become equal."""
    keys = table.keys.copy()
    ids_or_miss = np.append(new_ids, MISS)  # MISS is -1, so it looks up the MISS at the end.
    for place, column in enumerate(tally.columns, -len(tally.columns)):
        if isinstance(column, Ids):
            keys[:, place] = ids_or_miss[keys[:, place]]
    return Table.of(keys, table.values)
