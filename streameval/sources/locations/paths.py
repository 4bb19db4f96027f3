"""Spelling out globs and folders as files."""

from __future__ import annotations

import glob
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from streameval.errors import InputError, brief
from streameval.sources.locations.tables import check_not_a_log, table_files
from streameval.storage import PathLike

STDIN = "-"
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}

_DATA = re.compile(
    r"\.(csv|tsv|txt|conll|json|jsonl|ndjson|parquet|parq|pq|npy|arrows?|feather|ipc)"
    r"(\.(gz|zstd?|bz2))?$|\.parquet\.gzip$|^part"
)
_UNFINISHED = re.compile(r"\.inprogress|\.(_copying_|tmp|part|partial|filepart|crdownload)$")


def expand(paths: PathLike | Sequence[PathLike]) -> list[str]:
    """Files, with globs and folders of parts spelled out. One named twice is an error."""
    files: dict[object, str] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for file in _files_of(os.fspath(given)):
            if (identity := _identity(file)) in files:
                raise InputError(
                    f"{file} is named twice (also as {files[identity]}), and would count twice"
                )
            files[identity] = file
    if not files:
        raise InputError("no files were given")
    return list(files.values())


def suffix_of(name: str) -> str:
    """Before that of any compression."""
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix


def _files_of(path: str) -> list[str]:
    if path == STDIN or (os.path.exists(path) and not os.path.isdir(path)):
        return [path]
    matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    if not matches:
        is_url = re.match(r"[a-z][a-z0-9+]+://", path)
        raise InputError(
            "a URL is not read; download it first" if is_url else f"{path}: no such file"
        )
    found: list[str] = []
    folders: set[object] = set()
    passed_over: list[str] = []
    for match in matches:
        if _identity(os.path.dirname(match.rstrip(os.sep)) or ".") in folders and match != path:
            folders.add(_identity(match))  # A ** matches a folder, and then all that is in it.
        elif _is_stray(match, path):
            check_not_a_log(match)
            folders.add(_identity(match))
        else:
            found += _parts(match, folders, passed_over) if os.path.isdir(match) else [match]
    if not found:
        others = f" that are known by their names, but {brief(passed_over)}" * bool(passed_over)
        raise InputError(f"{path}: it holds no data files{others}")
    if passed_over:
        warnings.warn(
            f"{path}: passed over {brief(passed_over)}, whose names are not those of data files; "
            "to read one, name it",
            stacklevel=4,
        )
    # A writer's task with no rows leaves an empty part.
    return [file for file in found if os.path.getsize(file)] or found


def _parts(folder: str, visited: set[object], passed_over: list[str]) -> Iterator[str]:
    """Links are followed, but to no folder twice. A folder's own come before those behind links."""
    waiting = [Path(folder)]
    while waiting:
        if (identity := _identity(str(here := waiting.pop(0)))) in visited:
            continue
        visited.add(identity)
        if (listed := table_files(here)) is not None:
            yield from listed
            continue
        for entry in sorted(each for each in here.iterdir() if not _is_left_out(each.name)):
            if entry.is_dir() and entry.is_symlink():
                waiting.append(entry)
            elif entry.is_dir():
                yield from _parts(str(entry), visited, passed_over)
            elif entry.is_file() and _DATA.search(entry.name.lower()):
                yield str(entry)
            else:
                passed_over.append(str(entry))


def _is_left_out(name: str) -> bool:
    """Hidden files, markers such as _SUCCESS, and what a writer has yet to finish."""
    return name.startswith(("_", ".")) or bool(_UNFINISHED.search(name.lower()))


def _is_stray(match: str, pattern: str) -> bool:
    """Whether a wildcard led to what is left out. A pattern such as _old/* asks for it."""
    asked = [part for part in Path(pattern).parts if _is_left_out(part)]
    return any(
        _is_left_out(part) and part not in asked and not any(fnmatch(part, each) for each in asked)
        for part in Path(match).parts
    )


def _identity(path: str) -> object:
    return path if path == STDIN else ((status := os.stat(path)).st_dev, status.st_ino)
