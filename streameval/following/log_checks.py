"""Refusing a path that is no log, with a message that says what it is."""

from __future__ import annotations

import os
import re

from streameval.errors import InputError
from streameval.following.log_files import CODECS

_EXPORT = "export its table as CSV or Parquet, and use score"
_NO_LOGS = {
    rb"\x89SEVAL": "a saved state; open it with report, or to resume a follower, give it as state=",
    rb"SQLite format 3\0": f"a SQLite database; {_EXPORT}",
    rb"(?s).{8}DUCK..\0\0": f"a DuckDB database; {_EXPORT}",
    rb"PAR1[\x00-\x1f]": "a Parquet file; score reads it whole",
    rb"ARROW1\0|\xff\xff\xff\xff": "an Arrow file; score reads it whole",
    rb"\x93NUMPY": "a NumPy array; score reads it whole",
    rb"PK\x03\x04": "a workbook or an archive; score reads a workbook whole",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh[1-9]1AY&|\xfd7zXZ|\x04\x22\x4d\x18": (
        "a compressed file; score reads it whole"
    ),
    rb"\s*\[\s*{": "a JSON array; score reads it whole",
}
"""What a file is, and what to do with it, by a pattern for its first bytes."""
_START_BYTES = 64


def check_log(path: str) -> None:
    """Raise InputError unless `path` could be a text log. It may be missing."""
    suffix = os.path.splitext(path)[1]
    what = f"a {suffix} file; score reads it whole" if suffix in CODECS else _what_else(path)
    if what:
        raise InputError(f"{path} cannot be followed, as it is {what}")


def _what_else(path: str) -> str | None:
    """Return what `path` is if it is no log, with a remedy."""
    if os.path.exists(path) and not os.path.isfile(path):
        return "a pipe or a device; send it to standard input, and follow -"
    try:
        with open(path, "rb") as file:
            start = file.read(_START_BYTES)
    except FileNotFoundError:
        return None
    return next((what for magic, what in _NO_LOGS.items() if re.match(magic, start)), None)
