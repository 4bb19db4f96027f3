"""Checking where results are to be written, before any row is read.

A long run then neither fails at its end nor overwrites its input.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from streameval import object_store, storage
from streameval.errors import InputError


def check_target(path: str | None, inputs: Sequence[str | None]) -> None:
    """Raise InputError if `path` has no directory or bucket, or is one of the `inputs`."""
    if path is None:
        return
    if object_store.is_url(path):
        if not _bucket_exists(path):
            raise InputError(f"cannot write {path}: its bucket does not exist")
    elif not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise InputError(f"cannot write {path}: its directory does not exist")
    if any(_is_same_file(path, source) for source in inputs if source is not None):
        raise InputError(f"cannot write {path}: it is one of the inputs")


def check_state_target(path: str | None) -> None:
    """Raise InputError if saving a state at `path` would overwrite anything but a state."""
    from streameval.files.locations.stores import store_of

    if not path:
        return
    existing = store_of(path).find(path)
    has_content = existing and existing.kind == "file" and existing.size
    if existing and has_content and not storage.is_state(existing.path):
        raise InputError(
            f"cannot write {path}: it exists, and is not a saved state; choose another path, or "
            "remove the file"
        )


def _bucket_exists(url: str) -> bool:
    from streameval.files.locations.stores import Bucket

    bucket = object_store.key_of(url).partition("/")[0]
    return bool(Bucket().find(object_store.SCHEME + bucket))


def _is_same_file(path: str, other: str) -> bool:
    if path == other:
        return True
    return os.path.exists(path) and os.path.exists(other) and os.path.samefile(path, other)
