"""Telling the paths from the data frames among the arguments of `evaluate`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from streameval.errors import InputError, brief
from streameval.files.formats import frames
from streameval.files.locations.paths import expand
from streameval.files.locations.stores import File

_FRAME_NAMES = {
    "paths": "the data frame",
    "truth": "the truth frame",
    "against": "model B's frame",
}
"""What messages call the frame that is given for each argument."""


class GivenData(NamedTuple):
    """The arguments `truth` and `against` as text, and a stand-in file for each frame."""

    truth: str | None
    against: Sequence[str]
    frames: Mapping[str, File]
    """By name. `truth` and `against` each hold such a name, or else a path."""

    @classmethod
    def of(cls, paths: Any, truth: Any, against: Any, models: Sequence[str] = ()) -> GivenData:
        """Check the three arguments of `evaluate` that hold data. No row is read.

        For a leaderboard's `models`, `against` may be a list with the data of all but the first.
        """
        given_frames = {}
        # One column cannot be scored, so a Series is taken for a list of paths.
        if frames.is_frame(paths) and not frames.is_series(paths):
            given_frames[_FRAME_NAMES["paths"]] = paths

        def name_of(argument: str, data: Any, frame_name: str | None = None) -> str:
            if not frames.is_frame(data):
                return _path(data, f"{argument}= takes a path or a data frame")
            name = frame_name or _FRAME_NAMES[argument]
            given_frames[name] = data
            return name

        truth_name = None if truth is None else name_of("truth", truth)
        if models and isinstance(against, list | tuple):
            frame_names = iter(f"the frame of {model!r}" for model in models[1:])
            others = [name_of("against", data, next(frame_names, None)) for data in against]
        else:
            others = [] if against is None else [name_of("against", against)]
        return cls(truth_name, others, frames.as_files(given_frames))

    def files(self, paths: Any) -> list[File]:
        """Return the files that `paths` names, or the stand-in for it if it is a frame."""
        frame = self.frames.get(_FRAME_NAMES["paths"])
        if frame is not None:
            return [frame]
        is_several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes | Mapping)
        rule = "evaluate takes paths or one data frame"
        return expand([_path(path, rule) for path in (paths if is_several else [paths])])

    @property
    def has_only_frames(self) -> bool:
        """Whether no file is read."""
        names = filter(None, [_FRAME_NAMES["paths"], self.truth, *self.against])
        return all(name in self.frames for name in names)


def first_and_others(paths: Any, against: Any, models: Sequence[str]) -> tuple[Any, Any]:
    """Return `paths` and `against`, where `paths` may map a leaderboard's models to their data."""
    if not (models and isinstance(paths, Mapping)):
        return paths, against
    if against is not None:
        raise InputError("against= cannot be given beside a mapping from models to their files")
    if set(paths) != set(models):
        raise InputError(
            f"the files are of the models {brief(list(paths))}, but the Leaderboard has "
            f"{brief(list(models))}; give one file or frame for each"
        )
    first, *others = (paths[model] for model in models)
    return first, others


def _path(path: Any, rule: str) -> str:
    """Return a path as text. For anything else, raise an InputError that states the `rule`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{rule}, and was given a value of type {type(path).__name__}")
    return os.fspath(path)
