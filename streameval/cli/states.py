"""Opening saved states for the commands, and checking where results are to be written."""

from __future__ import annotations

import os
from argparse import ArgumentParser
from collections.abc import Sequence

from streameval import object_store, storage
from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.errors import InputError, MergeError
from streameval.state.contents import Contents
from streameval.state.provenance import UNKNOWN


def add_states(parser: ArgumentParser) -> None:
    parser.add_argument("states", nargs="+", metavar="STATE")
    parser.add_argument(
        "--allow-overlap",
        action="store_true",
        help="add the states even if two of them seem to hold the same rows of a file",
    )


def load_merged(patterns: Sequence[str], allow_overlap: bool = False) -> Accumulator:
    """Return the sum of the states that some paths or globs name."""
    from streameval.files.cells.relabelling import merged
    from streameval.files.locations.paths import expand

    total = None
    contents_by_path: dict[str, Contents] = {}
    provenance = UNKNOWN
    for file in expand(patterns):
        state = Handle(saving.load(file.path))
        counts = state.with_provenance(UNKNOWN)
        try:
            total = counts if total is None else merged([total, counts])
        except MergeError as error:
            raise MergeError(f"{file.path}: {error}") from None
        own = state.provenance
        if not allow_overlap and provenance.contents.overlaps(own.contents):
            earlier = next(p for p, each in contents_by_path.items() if each.overlaps(own.contents))
            raise MergeError(
                f"{file.path} and {earlier} hold the same rows of a file, which would count twice; "
                "leave one of them out, or pass --allow-overlap if the rows only look alike"
            )
        contents_by_path[file.path] = own.contents
        provenance += own
    assert total is not None
    return Handle(total).with_provenance(provenance)


def check_state_target(path: str | None) -> None:
    """Only a state may be overwritten by one."""
    from streameval.files.locations.stores import store_of

    found = store_of(path).find(path) if path else None
    if found and found.kind == "file" and found.size and not storage.is_state(found.path):
        raise InputError(f"cannot write {path}: it exists, and is not a saved state")


def check_target(path: str | None, inputs: Sequence[str | None]) -> None:
    """Before any reading, so that a long run neither fails at its end nor overwrites its input."""
    if path is None:
        return
    if object_store.is_url(path):
        from streameval.files.locations.stores import Bucket

        if not Bucket().find(object_store.SCHEME + object_store.key_of(path).partition("/")[0]):
            raise InputError(f"cannot write {path}: its bucket does not exist")
    elif not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise InputError(f"cannot write {path}: its directory does not exist")
    existing = [each for each in inputs if each and os.path.exists(each)]
    if path in inputs or (
        os.path.exists(path) and any(os.path.samefile(path, e) for e in existing)
    ):
        raise InputError(f"cannot write {path}: it is one of the inputs")
