"""What the name of a file in a folder says about its content."""

from __future__ import annotations

import os
import re

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}

_FORMATS = "csv|tsv|txt|conll|json|jsonl|ndjson|parquet|parq|pq|npy|arrows?|feather|ipc|xls[xm]"
_DATA = re.compile(rf"\.({_FORMATS})$|\.parquet\.gzip$")
_FORMAT_INSIDE = re.compile(rf"\.({_FORMATS})\b")
# Flink writes part-5f1c-0, and Dask part.0.
_NUMBERED_PART = re.compile(r"part[-_.]?(.-)?[0-9a-f]*[0-9]")
_BACKUP = re.compile(r"~$|^#.*#$|\.(bak|backup|old|orig|copy)$")

_BOOKKEEPING = re.compile(
    r"_(success|temporary|delta_log|symlink_format_manifest|(common_|spark_)?metadata"
    r"|(started|committed)_.*)$"
)
_HIDDEN = re.compile(r"\.[^.]|~\$|.*_\$folder\$$|(__macosx|__pycache__|thumbs\.db|desktop\.ini)$")
_BEING_WRITTEN = re.compile(r"\.(inprogress(\.[-0-9a-f]+)?|_copying_|filepart|crdownload)$")
_TEMPORARY = re.compile(r"\.(tmp|part|partial)$")
_WITHOUT_ROWS = re.compile(
    r"^(readme|licen[cs]e|notice|changelog|makefile|(md5|sha[0-9]+)sums)(\.txt)?$"
    r"|\.(md|rst|pdf|html?|png|jpe?g|svg|py|ipynb|sh|sql|ya?ml|toml|crc|md5|sha[0-9]+|dvc"
    r"|metadata|state(\.(lock|next|waiting|waiting\.wal))?)$"
)


def without_compression(name: str) -> str:
    """Return the name less any suffix such as `.gz`."""
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in COMPRESSIONS else name


def compression_of(name: str) -> str | None:
    """Return the codec that the name's suffix stands for, if it has such a suffix."""
    return COMPRESSIONS.get(os.path.splitext(name)[1].lower())


def without_format(name: str) -> str:
    """Return the name less any suffixes such as `.csv.gz`."""
    name = without_compression(name)
    stem, suffix = os.path.splitext(name)
    return stem if _DATA.match(suffix.lower()) else name


def is_data(name: str) -> bool:
    """Return whether a folder's file is to be read. Hive and Athena give theirs no suffix."""
    name = without_compression(name.lower())
    if _DATA.search(name):
        return True
    if _FORMAT_INSIDE.search(name) or _BACKUP.search(name):
        return False  # A name such as a.csv.1 or a.csv.bak may be a copy of a.csv.
    return "." not in name or bool(_NUMBERED_PART.match(name))


def has_leading_underscore(name: str) -> bool:
    """Return whether a name starts with an underscore, which only some engines skip."""
    return name.startswith("_") and "=" not in name


def is_bookkeeping(name: str) -> bool:
    """Return whether Spark, Hadoop or Delta leaves a file of this name beside the data."""
    return bool(_BOOKKEEPING.match(name.lower()))


def is_hidden_or_bookkeeping(name: str) -> bool:
    """Return whether a file or folder is hidden, or is a writer's bookkeeping."""
    return bool(_HIDDEN.match(name.lower())) or is_bookkeeping(name)


def is_being_written(name: str) -> bool:
    """Return whether a writer will rename the file once it is whole."""
    return bool(_BEING_WRITTEN.search(name.lower()))


def is_unfinished(name: str) -> bool:
    """Return whether the file is being written, or is a temporary one."""
    return is_being_written(name) or bool(_TEMPORARY.search(name.lower()))


def holds_no_rows(name: str) -> bool:
    """Return whether a file is a document, a picture, a script, a checksum or a saved state."""
    return bool(_WITHOUT_ROWS.search(name.lower()))
