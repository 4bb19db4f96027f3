"""Opening saved accumulators. Pickles name `from_bytes` and `as_subclass`, so neither may move."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from streameval import storage
from streameval.errors import FormatError, InputError
from streameval.state import saved_format

BUILDERS: dict[str, Callable[[Any], Any]] = {}
"""How to make each public class from what was saved, by its name. The classes add themselves."""


def load(path: storage.PathLike) -> Any:
    """Open an accumulator that was saved in a file.

    Args:
        path: A file that was written by `save`, by a command or by a follower.

    Returns:
        An accumulator of the class that was saved, which can be updated and merged further.

    Raises:
        FormatError: If the file is damaged, or is not a state that this release can open.
        OSError: If the file cannot be read.

    Example:
        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).save("model.state")
        >>> se.load("model.state").recall()
        0.5
    """
    return _load(path)[0]


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """Open an accumulator that was serialized as bytes.

    Args:
        data: What `to_bytes` returned.

    Returns:
        An accumulator of the class that was saved, which can be updated and merged further.

    Raises:
        FormatError: If the bytes are damaged, or are not a state that this release can open.
        InputError: If `data` is not bytes.

    Example:
        >>> import streameval as se
        >>> se.from_bytes(se.Binary().to_bytes())
        <Binary: 0 rows>
    """
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"from_bytes needs bytes, not a {type(data).__name__}; load opens files")
    try:
        return decode(bytes(data))[0]
    except FormatError as error:
        raise FormatError(f"cannot open this state: {error}") from None


def load_with_extras(path: storage.PathLike) -> tuple[Any, dict[str, Any]]:
    """Return the accumulator in a file, and what was saved beside it, such as read positions."""
    state, extras = _load(path)
    if type(state).__name__ == saved_format.COLLECTION:
        raise FormatError(f"{os.fspath(path)} holds a Collection, and one accumulator is needed")
    return state, extras


def _load(path: storage.PathLike) -> tuple[Any, dict[str, Any]]:
    try:
        return decode(storage.read(path))
    except FormatError as error:
        raise FormatError(f"cannot open {os.fspath(path)}: {error}") from None


def decode(data: bytes) -> tuple[Any, dict[str, Any]]:
    """Return the accumulator in some bytes, and what was saved beside it."""
    header, arrays = storage.decode(data)
    if header.get("kind") == saved_format.COLLECTION:
        with saved_format.blaming_the_file():
            return BUILDERS[saved_format.COLLECTION](saved_format.members_in(header, arrays)), {}
    snapshot, extras = saved_format.snapshot_in(header, arrays)
    with saved_format.blaming_the_file():
        return BUILDERS[snapshot.spec.kind](snapshot), extras


def as_subclass(cls: type, data: bytes) -> Any:
    """Open a pickled instance of a user's own subclass, without calling its constructor."""
    accumulator: Any = object.__new__(cls)
    vars(accumulator).update(vars(from_bytes(data)))
    return accumulator
