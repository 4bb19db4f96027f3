"""Spark's commit logs. A file that is not committed holds rows that were, or will be, rewritten."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from urllib.parse import unquote

from streameval.errors import InputError
from streameval.files.locations import names
from streameval.files.locations.stores import File, Store

SINK_LOG = "_spark_metadata"
OnLogged = Callable[[Mapping[str, bool]], None]
"""Is given the names of a sink's files, oldest first, with whether each is still there."""

_BATCH = re.compile(r"([0-9]+)(\.compact)?")
_TRANSACTION = re.compile(r"-tid-([0-9]+)-")
_STARTED = "_started_"
_COMMITTED = "_committed_"
_DAMAGED = (ValueError, KeyError, TypeError, AttributeError)


def sink_files(store: Store, folder: str, on_logged: OnLogged | None = None) -> list[File]:
    """Return the files that a streaming query has committed to the folder, sorted by path.

    One that is gone is an error, unless `on_logged` is there to be told.
    """
    # The log is read first, so that every file in it is there by the time they are listed.
    logged = list(_logged_paths(store, folder))
    present = dict(_files_under(store, folder, ""))
    committed = {}
    is_present = {}
    for path in logged:
        # The log has the paths as they were written, and the folder may have moved since.
        steps = unquote(path).split("/")
        endings = ("/".join(steps[start:]) for start in range(len(steps)))
        inside = next((ending for ending in endings if ending in present), None)
        is_present[steps[-1]] = inside is not None
        if inside is not None:
            committed[inside] = present[inside]
        elif on_logged is None:
            raise InputError(
                f"{folder}: its {SINK_LOG} lists {steps[-1]}, which is gone; restore it, or copy "
                "the files to count to another folder"
            )
    if on_logged:
        on_logged(is_present)
    return sorted(committed.values(), key=attrgetter("path"))


def _logged_paths(store: Store, folder: str) -> Iterator[str]:
    """Yield the path of each file that a batch in the sink's log has added."""
    batches = {}
    first = 0
    for file in store.children(f"{folder}/{SINK_LOG}"):
        if name := _BATCH.fullmatch(file.base):
            batches[int(name[1])] = file
            if name[2]:  # A compacted batch repeats all the earlier ones.
                first = max(first, int(name[1]))
    for number in range(first, max(batches, default=-1) + 1):
        try:
            version, *lines = batches[number].read().splitlines()
            entries = [json.loads(line) for line in lines]
            if version != b"v1" or any(entry["action"] != "add" for entry in entries):
                raise ValueError(version)
            yield from (str(entry["path"]) for entry in entries)
        except _DAMAGED:
            raise InputError(
                f"{folder}: batch {number} of its {SINK_LOG} is missing or cannot be read, so the "
                "committed files are unknown; restore it, or export the table with Spark"
            ) from None


def _files_under(store: Store, folder: str, prefix: str) -> Iterator[tuple[str, File]]:
    """Yield each file with its path from the sink's folder."""
    for entry in store.children(folder):
        if entry.kind == "file":
            yield prefix + entry.base, entry
        elif entry.kind == "folder" and "=" in entry.base:
            yield from _files_under(store, entry.path, f"{prefix}{entry.base}/")


def is_of_a_transaction(name: str) -> bool:
    """Return whether the file's name has the id of the Databricks job that wrote it."""
    return bool(_TRANSACTION.search(name))


def uncommitted(entries: Mapping[str, File]) -> set[str]:
    """Return the names in one folder that Databricks' `_started_` and `_committed_` rule out."""
    markers = [name for name in entries if name.startswith((_STARTED, _COMMITTED))]
    if not markers:
        return set()
    started = set()
    added: dict[str, set[str] | None] = {}
    ruled_out: set[str] = set()
    for name in markers:
        if name.startswith(_STARTED):
            started.add(name.removeprefix(_STARTED))
        else:
            job_files, removed = _changes_in(entries[name])
            added[name.removeprefix(_COMMITTED)] = job_files
            ruled_out |= removed
    unfinished = started - added.keys()
    for name, entry in entries.items():
        if transaction := _TRANSACTION.search(name):
            job_files = added.get(transaction[1])
            if transaction[1] in unfinished or (job_files is not None and name not in job_files):
                ruled_out.add(name)
        elif unfinished and names.is_data(name) and not names.is_hidden_or_bookkeeping(name):
            job = min(unfinished)
            raise InputError(
                f"{os.path.dirname(entry.path)}: it has {_STARTED}{job} and no {_COMMITTED}{job}, "
                "so a job is still writing it or has failed; wait for the job, or remove its files "
                "and that marker"
            )
    return ruled_out


def _changes_in(marker: File) -> tuple[set[str] | None, set[str]]:
    """Return the names that a commit added, or None if it does not say, and those it removed."""
    try:
        changes = json.loads(marker.read() or b"{}")
        added = set(changes["added"]) if "added" in changes else None
        return added, set(changes.get("removed", ()))
    except _DAMAGED:
        raise InputError(
            f"{marker.path}: it cannot be read, so the committed files are unknown; restore it, or "
            "export the table with Spark"
        ) from None
