"""The saved container: a JSON header and arrays of numbers, under one checksum.

docs/reference/saved-format.md describes the bytes. No other module knows them.
"""

from __future__ import annotations

import glob
import hashlib
import json
import os
import secrets
import shutil
import struct
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streameval import object_store
from streameval.errors import FormatError, InputError

PathLike: TypeAlias = str | os.PathLike[str]
Arrays: TypeAlias = Mapping[str, NDArray[Any]]

VERSION = 2
"""The newest format. A file states the oldest one that can hold it."""

MAX_BYTES = 1 << 33

_MAGIC = b"\x89SEVAL\r\n"
_PREFIX = struct.Struct("<8sIQQ")  # Magic, version, length of the file, length of the header.
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_INTEGER_TYPES = ("<i1", "<i2", "<i4", "<i8")
_FLOAT_TYPE = "<f8"

# A temporary file is named after the start of its target's name, and some random bytes in hex.
_TEMPORARY_STEM_LENGTH = 64
_TEMPORARY_RANDOM_BYTES = 4


def encode(header: Mapping[str, Any], arrays: Arrays, version: int = 1) -> bytes:
    """Return the bytes of a container that holds a header and some matrices."""
    stored = {
        name: np.ascontiguousarray(array, _narrowest(array)) for name, array in arrays.items()
    }
    index = [
        [name, f"<{array.dtype.kind}{array.itemsize}", array.shape]
        for name, array in stored.items()
    ]
    text = json.dumps({**header, "arrays": index}, separators=(",", ":")).encode()
    array_bytes = sum(array.nbytes for array in stored.values())
    size = _PREFIX.size + len(text) + array_bytes + _CHECKSUM_BYTES
    if size > MAX_BYTES:
        raise FormatError(f"this state takes {size:,} bytes, and the limit is {MAX_BYTES:,}")
    prefix = _PREFIX.pack(_MAGIC, version, size, len(text))
    body = b"".join([prefix, text, *(array.reshape(-1).data for array in stored.values())])
    return body + hashlib.sha256(body).digest()


def decode(data: bytes) -> tuple[dict[str, Any], Arrays]:
    """Return a container's header, and its arrays as int64 or float64, or raise FormatError."""
    header_size = _check_prefix(data[: _PREFIX.size], len(data))
    body = memoryview(data)[:-_CHECKSUM_BYTES]
    if hashlib.sha256(body).digest() != data[-_CHECKSUM_BYTES:]:
        raise FormatError("it is damaged: its checksum does not match")
    offset = _PREFIX.size + header_size
    arrays = {}
    try:
        header = json.loads(bytes(body[_PREFIX.size : offset]))
        for name, dtype, shape in header.pop("arrays"):
            if dtype not in (*_INTEGER_TYPES, _FLOAT_TYPE) or len(shape) != 2 or min(shape) < 0:
                raise ValueError("an array has an impossible type or shape")
            array = np.frombuffer(body, dtype, prod(map(int, shape)), offset).reshape(shape)
            arrays[name] = array.astype(np.float64 if dtype == _FLOAT_TYPE else np.int64)
            offset += array.nbytes
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise FormatError(f"its header is invalid: {error}") from None
    if offset != len(body):
        raise FormatError("it is damaged: its header does not account for its contents")
    return header, arrays


def read(path: PathLike) -> bytes:
    """Return a saved file's bytes. One of the wrong kind or length is refused unread."""
    with _opened(path) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        _check_prefix(file.read(_PREFIX.size), size)
        file.seek(0)
        return bytes(file.read())


def is_state(path: PathLike) -> bool:
    """Return whether a file starts as a saved state does."""
    with _opened(path) as file:
        return bool(file.read(len(_MAGIC)) == _MAGIC)


def write(path: PathLike, data: bytes) -> None:
    """Replace the file in one step: after a crash it is the old one or the new one."""
    if object_store.is_url(path):  # An object appears whole, when its upload ends.
        key = object_store.key_of(path)
        with object_store.client().open_output_stream(key, compression=None) as upload:
            upload.write(data)
        return
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot save to {path}: it is not a regular file")
    stem = target.name[:_TEMPORARY_STEM_LENGTH]
    temporary = target.with_name(f".{stem}.{secrets.token_hex(_TEMPORARY_RANDOM_BYTES)}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except OSError as error:
        # The error should name the user's file, not the temporary one.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
    if os.name == "posix":  # The rename itself is durable only once the directory is synced.
        directory = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


def remove_leftovers(path: PathLike) -> None:
    """Remove the temporary files of writes to `path` that were killed.

    The caller must know that no write is under way.
    """
    target = Path(path).resolve()
    stem = glob.escape(target.name[:_TEMPORARY_STEM_LENGTH])
    hex_digits = "[0-9a-f]" * (2 * _TEMPORARY_RANDOM_BYTES)
    for leftover in target.parent.glob(f".{stem}.{hex_digits}.tmp"):
        leftover.unlink()


def _opened(path: PathLike) -> Any:
    """Return a local file or an S3 object, open for reading bytes."""
    if object_store.is_url(path):
        return object_store.client().open_input_file(object_store.key_of(path))
    return open(path, "rb")


def _check_prefix(prefix: bytes, size: int) -> int:
    """Return the header's length, or raise unless the prefix suits a file of `size` bytes."""
    if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
        raise FormatError("it is not a saved streameval state, or is cut short")
    _, version, stated_size, header_size = _PREFIX.unpack(prefix)
    if not 1 <= version <= VERSION:
        raise FormatError(
            f"it is in format {version}, and this release reads up to {VERSION}; upgrade streameval"
        )
    if size > MAX_BYTES:
        raise FormatError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    if size != stated_size or _PREFIX.size + header_size + _CHECKSUM_BYTES > size:
        raise FormatError(f"it is damaged: it has {size:,} bytes and should have {stated_size:,}")
    return int(header_size)


def _narrowest(array: NDArray[Any]) -> str:
    """Return the smallest stored type that holds an array's values."""
    if array.dtype.kind == "f":
        return _FLOAT_TYPE
    low = array.min(initial=0)
    high = array.max(initial=0)
    return next(
        dtype
        for dtype in _INTEGER_TYPES
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max
    )
