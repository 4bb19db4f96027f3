"""Adding up the saved states that some paths name, and checking that they have what is wanted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from streameval.accumulators import saving
from streameval.accumulators.base import (
    Accumulator,
    accumulator_of,
    counted_labels,
    provenance_of,
    snapshot_of,
)
from streameval.accumulators.collection import Collection, check_same_members
from streameval.errors import InputError, MergeError, brief
from streameval.files.label_checks import case_twins, check_labels
from streameval.inputs.keys import key_names
from streameval.state.contents import Contents
from streameval.state.provenance import UNKNOWN, Provenance


def load_merged(patterns: Sequence[str], allow_overlap: bool = False) -> Accumulator:
    """Return the sum of the accumulators that some paths or globs name."""
    total = load_merged_of_any_kind(patterns, allow_overlap)
    if isinstance(total, Collection):
        raise InputError(
            "this state is a Collection, and one accumulator is needed; save a member by itself, "
            "as in load(path)[name].save(other_path)"
        )
    return total


def load_merged_of_any_kind(
    patterns: Sequence[str], allow_overlap: bool = False
) -> Accumulator | Collection:
    """Return the sum of the accumulators, or of the collections, that some paths or globs name."""
    from streameval.files.locations.paths import expand

    paths = [file.path for file in expand(patterns, refuses_copies=False)]
    first = saving.load(paths[0])

    def load(path: str) -> Any:
        state = first if path == paths[0] else saving.load(path)
        if isinstance(state, Collection) != isinstance(first, Collection):
            raise MergeError(f"cannot merge {paths[0]} and {path}: only one is a Collection")
        return state

    def load_member(name: str, path: str) -> Any:
        state = load(path)
        try:
            check_same_members(first, state)
        except MergeError as error:
            raise MergeError(f"{path}: {error}") from None
        return state[name]

    if not isinstance(first, Collection):
        return _sum_of(paths, load, allow_overlap)
    return Collection(
        {name: _sum_of(paths, partial(load_member, name), allow_overlap) for name in first}
    )


def _sum_of(
    paths: Sequence[str], load: Callable[[str], Accumulator], allow_overlap: bool
) -> Accumulator:
    """Return the sum of the accumulators that `load` finds at some paths."""
    from streameval.files.cells.relabelling import merged

    total = None
    provenance = UNKNOWN
    contents_by_path: dict[str, Contents] = {}
    for path in paths:
        state = load(path)
        # Provenance is added up apart from the counts, so that an overlap can name both files.
        counts = _with_provenance(state, UNKNOWN)
        try:
            total = counts if total is None else merged([total, counts])
        except MergeError as error:
            raise MergeError(f"{path}: {error}") from None

        contents = provenance_of(state).contents
        if not allow_overlap and provenance.contents.overlaps(contents):
            earlier = next(
                seen for seen, other in contents_by_path.items() if other.overlaps(contents)
            )
            raise MergeError(
                f"{path} and {earlier} hold the same rows of a file, which would count twice; "
                "leave one of them out, or pass allow_overlap=True if the rows only look alike"
            )
        contents_by_path[path] = contents
        provenance += provenance_of(state)
    assert total is not None
    if len(contents_by_path) > 1:
        _check_labels_of_sum(total, list(contents_by_path), load)
    return _with_provenance(total, provenance)


def _check_labels_of_sum(
    total: Accumulator, paths: Sequence[str], load: Callable[[str], Accumulator]
) -> None:
    """Raise MergeError if the sum's labels show a misreading that no state shows by itself."""
    if not _label_problem(total, keeps_case=False):
        return
    # The states are seldom needed again, so they are not all held in memory.
    keeps_case = any(_has_case_twins(load(path)) for path in paths)
    problem = _label_problem(total, keeps_case)
    if problem and not any(_label_problem(load(path), keeps_case) for path in paths):
        raise MergeError(
            "together, these states show that their files were misread, so score those again in "
            f"one run: {problem}"
        )


def _label_problem(state: Accumulator, keeps_case: bool) -> str | None:
    """Return why `score` would refuse a state's labels, or None if it would not."""
    try:
        check_labels(state, keeps_case)
    except InputError as error:
        return str(error)
    return None


def _has_case_twins(state: Accumulator) -> bool:
    """Return whether a state was saved with labels that differ only in case."""
    labels = counted_labels(state)
    return labels.is_text and bool(case_twins(labels.tolist()))


def check_dimensions(state: Accumulator, by: Sequence[str] | None, needs_windows: bool) -> None:
    """Raise InputError unless a state is grouped by the columns `by`, and has any windows needed.

    With `by=None` it need have no groups, and with an empty `by` any groups will do.
    """
    is_needed = {"by": by is not None, "time": needs_windows}
    for argument in is_needed:
        if is_needed[argument] and argument not in state.spec.key_arguments:
            raise InputError(
                f"this state was saved without {argument}=, and holds no rows to split now; score "
                f"the files again with {argument}="
            )
    if not by:
        return
    saved = snapshot_of(state).counts.key_names
    wanted = key_names(dict.fromkeys(by))
    if saved and wanted and ",".join(saved) != ",".join(wanted):
        raise InputError(
            f"this state is grouped by {brief(list(saved))}, and cannot be regrouped; score the "
            "files again with the by= that you want"
        )


def _with_provenance(state: Accumulator, provenance: Provenance) -> Accumulator:
    changed: Accumulator = accumulator_of(snapshot_of(state).with_provenance(provenance))
    return changed
