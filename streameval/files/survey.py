"""Looking at a few files before any row is counted, for what no single file can say."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from streameval.accumulators.binary import Binary
from streameval.errors import InputError
from streameval.files.cells import roles, selection
from streameval.files.cells.reader import holds_lists
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.roles import Roles
from streameval.files.file_reader import FileReader
from streameval.files.locations.stores import STDIN, File

MOST_FILES = 1000
"""How many of the newest files are searched for a column."""

_MAY_BE_ABSENT = ("by", "where", "over")
"""The roles whose columns some files of a job may lack."""
_STREAM_BYTES = 1 << 20
"""How much of a stream can be looked at before it is read."""


def with_absent_columns(reader: FileReader, files: Sequence[File], wanted: Roles) -> list[File]:
    """Return the files, each allowed to lack the columns of groups and conditions that another has.

    A lake gains columns as time passes. One that no file has is a mistake, and is still refused.
    """
    if len(files) < 2:
        return list(files)
    required = [
        name
        for role, names in wanted.items()
        if role not in _MAY_BE_ABSENT
        for name in names or roles.usual_columns(role)
    ]
    known_without_reading = {(*file.keys, *file.lacks) for file in files}

    def search(name: str) -> str | None:
        is_known = all(roles.like(name, names) for names in known_without_reading)
        if is_known or roles.like(name, required):
            return None
        # Text with a comma is seldom one column's name, so it gets only a short search.
        return _spelling_in(reader, files, name, most_files=1 if "," in name else MOST_FILES)

    optional = []
    for role in _MAY_BE_ABSENT:
        for given in wanted.get(role, ()):
            spelling = search(given)
            if spelling:
                optional.append(spelling)
            elif "," in given:
                optional += filter(None, map(search, dict.fromkeys(given.split(","))))
    if not optional:
        return list(files)
    return [file._replace(lacks=tuple(dict.fromkeys([*file.lacks, *optional]))) for file in files]


def _spelling_in(
    reader: FileReader, files: Sequence[File], name: str, most_files: int
) -> str | None:
    """Return the column's name as the newest file that has it spells it."""
    stored = [file for file in files if file.kind == "file"]
    stored.sort(key=lambda file: (file.modified, file.path), reverse=True)
    wanted = {"by": [name]}
    for file in stored[:most_files]:
        keys = roles.like(name, [*file.keys, *file.lacks])
        if keys:
            return keys[0]
        # A file that cannot be read is reported when its turn comes.
        with suppress(InputError), reader.opened(file, wanted, needs_every_row=False) as source:
            if source:
                return selection.select(wanted, source.columns, (), file.name).roles["by"][0]
    return None


def buffered(file: File) -> File:
    """Return a stream whose start can be looked at and then read, and any other file as it is."""
    if file.kind != "stream":
        return file
    raw = sys.stdin.buffer if file.path == STDIN else open(file.path, "rb")  # noqa: SIM115
    return file._replace(stream=io.BufferedReader(raw, _STREAM_BYTES))


def has_one_score_a_row(files: Sequence[File], reading: ReadOptions, name: str | None) -> bool:
    """Return whether the first rows have plain numbers for scores, as only a binary task's do.

    `name` is the scores' column. Without one, a file that has predictions is not read by its score.
    """
    reader = FileReader(Binary(), reading)
    wanted = {"y_score": [name]} if name else {"y_pred": []}
    with suppress(InputError):  # Reading it in earnest will say what is wrong.
        for file in map(_start_of, files):
            with reader.opened(file, wanted, needs_every_row=False) as source:
                if source is None:
                    continue
                chosen = reader.selected(source, file, wanted)
                if "y_score" not in chosen.roles:
                    return False
                for rows in filter(len, chain.from_iterable(chosen.parts(source, file.keys))):
                    return not holds_lists(rows.columns[chosen.roles["y_score"][0]])
    return False


def has_true_labels(files: Sequence[File], reading: ReadOptions, names: Sequence[str] = ()) -> bool:
    """Return whether each file starts with columns of these `names`, or else of a usual name."""
    reader = FileReader(Binary(), reading)
    wanted = {"y_true": list(names)}
    try:
        for file in map(_start_of, files[:MOST_FILES]):
            with reader.opened(file, wanted, needs_every_row=False) as source:
                if source is not None:
                    reader.selected(source, file, wanted)
    except InputError:  # If more is wrong than that, reading it in earnest will say so.
        return False
    return True


def _start_of(file: File) -> File:
    """Return a copy of a `buffered` stream's first lines, and any other file as it is."""
    if file.stream is None:
        return file
    start = file.stream.peek()
    if len(start) == _STREAM_BYTES:
        start = start[: start.rfind(b"\n") + 1]
    return file._replace(stream=io.BufferedReader(io.BytesIO(start)))
