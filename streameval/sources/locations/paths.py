"""Spelling out globs and folders as files."""

from __future__ import annotations

import glob
import os
import re
import warnings
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from streameval.errors import InputError, brief
from streameval.sources.locations.tables import current, table_files
from streameval.storage import PathLike

STDIN = "-"
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}

_DATA = re.compile(
    r"\.(csv|tsv|txt|conll|json|jsonl|ndjson|parquet|parq|pq|npy|arrows?|feather|ipc)"
    r"(\.(gz|zstd?))?$|\.parquet\.gzip$|^part"
)
_MARKER = re.compile(
    r"\.[^.]|_(success|temporary|delta_log|(common_|spark_)?metadata|(started|committed)_.*)$"
)
_UNFINISHED = re.compile(
    r"\.(inprogress(\.[-0-9a-f]+)?|_copying_|tmp|part|partial|filepart|crdownload)$"
)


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
    walk = _Walk()
    for match in matches:
        walk.take(match, path)
    found = current(walk.files, walk.from_logs)
    if not found:
        others = f" that are known by their names, but {brief(walk.passed_over)}"
        raise InputError(f"{path}: it holds no data files{others * bool(walk.passed_over)}")
    if walk.passed_over:
        warnings.warn(
            f"{path}: passed over {brief(walk.passed_over)}, which are not data files by their "
            "names, or are broken links; to read one, name it",
            stacklevel=4,
        )
    if missing := [file for file in found if not os.path.exists(file)]:
        raise InputError(f"{missing[0]}: no such file")
    # A task with no rows leaves an empty part, but an empty Parquet file is a failed write.
    return [file for file in found if os.path.getsize(file) or ".parq" in suffix_of(file)] or found


class _Walk:
    """The files under what a pattern matched. Links are followed, but to no folder twice."""

    def __init__(self) -> None:
        self.files: list[str] = []
        self.from_logs: set[str] = set()
        self.passed_over: list[str] = []
        self._visited: set[object] = set()

    def take(self, match: str, pattern: str) -> None:
        # A ** matches a folder, and then all that is in it.
        is_covered = _identity(str(Path(match).parent)) in self._visited
        if match != pattern and (is_covered or _is_stray(Path(match), Path(pattern))):
            return
        if os.path.isdir(match):
            self._enter(Path(match))
        else:
            self.files.append(match)

    def _enter(self, folder: Path) -> None:
        if (identity := _identity(str(folder))) in self._visited:
            return
        self._visited.add(identity)
        if (listed := table_files(folder)) is not None:
            self.files += listed
            self.from_logs.update(listed)
            return
        for entry in sorted(folder.iterdir()):
            name = entry.name.lower()
            if _MARKER.match(name) or (_UNFINISHED.search(name) and not entry.is_dir()):
                continue
            is_set_aside = name.startswith("_") and "=" not in name
            if entry.is_dir() and not is_set_aside:
                self._enter(entry)
            elif entry.is_file() and _DATA.search(name) and not is_set_aside:
                self.files.append(str(entry))
            else:
                self.passed_over.append(str(entry))


def _is_stray(match: Path, pattern: Path) -> bool:
    """Whether a wildcard led to a marker or an unfinished part. *.tmp asks for the latter."""
    markers = {part for part in match.parts if _MARKER.match(part.lower())}
    asked = [part for part in pattern.parts if part.startswith((".", "_"))]
    if any(not any(fnmatch(marker, part) for part in asked) for marker in markers):
        return True
    is_unfinished = bool(_UNFINISHED.search(match.name.lower())) and not match.is_dir()
    return is_unfinished and not _UNFINISHED.search(pattern.name.lower())


def _identity(path: str) -> object:
    return path if path == STDIN else ((status := os.stat(path)).st_dev, status.st_ino)
