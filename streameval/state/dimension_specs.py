"""The dimensions along which counts can be kept apart: groups, windows, clusters and models."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import index
from typing import Any, ClassVar, Self

from streameval.errors import InputError, brief
from streameval.inputs import times
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Batch
from streameval.inputs.clocks import Clock, clock_for
from streameval.inputs.keys import add_group_keys, key_of
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary, packed
from streameval.state import settings as checks
from streameval.state.counting.clusters import Clusters
from streameval.state.counting.many_models import Models
from streameval.state.counting.reference_windows import WindowKeysWithReference
from streameval.state.counting.slots import Dimension, Groups

KEEP_ALL = 2**62
"""A number of windows that stands for `keep=None`."""


class DimensionSpec(ABC):
    """The settings of one dimension. Each adds a key column in front of every table."""

    kind: ClassVar[str]
    """The name of the public class that adds it."""
    argument: ClassVar[str]
    """The argument of `update` that gives each row's key."""

    @classmethod
    @abstractmethod
    def from_saved(cls, settings: Mapping[str, Any], hints: Mapping[str, Any]) -> Self: ...

    @property
    def settings(self) -> dict[str, Any]:
        """The public constructor's arguments, as JSON can hold them."""
        return {}

    @property
    def hints(self) -> dict[str, Any]:
        """Facts that are saved with the settings, but that `==` and `merge` ignore."""
        return {}

    @abstractmethod
    def new_keys(self, undo: Undo) -> Dimension:
        """Return an empty index of this dimension's keys, for a new ledger."""

    @abstractmethod
    def add_keys(self, batch: Batch, values: Any) -> None:
        """Add to a batch the values that `update` was given in this dimension's argument."""

    def fault(self, keys: Vocabulary) -> str:
        """Return why saved keys cannot be of this dimension, or "" if they can."""
        return ""


@dataclass(frozen=True)
class GroupSpec(DimensionSpec):
    kind = "Grouped"
    argument = "by"

    max_groups: int

    @classmethod
    def of(cls, max_groups: Any) -> Self:
        return cls(checks.whole("max_groups", max_groups))

    @classmethod
    def from_saved(cls, settings: Mapping[str, Any], hints: Mapping[str, Any]) -> Self:
        return cls.of(**settings)

    @property
    def settings(self) -> dict[str, Any]:
        return {"max_groups": self.max_groups}

    def new_keys(self, undo: Undo) -> Dimension:
        return Groups(self.max_groups, undo)

    add_keys = staticmethod(add_group_keys)  # type: ignore[assignment]

    def fault(self, keys: Vocabulary) -> str:
        for key in keys.tolist():
            parts = key if isinstance(key, tuple) else [key]
            if any(key_of(part) != part for part in parts):
                return "a group's key is impossible"
        return ""


@dataclass(frozen=True)
class WindowSpec(DimensionSpec):
    kind = "Windowed"
    argument = "time"

    every: str | int
    keep: int | None
    unit: str
    timezone: str
    clock: Clock = field(compare=False, repr=False)
    unit_is_given: bool = field(default=False, compare=False)
    """Whether the user said that numbers are seconds, which is also the default."""
    reference_start: int | None = field(default=None, compare=False)
    """The number of the window at which the alarms' reference was last reset."""

    @classmethod
    def of(
        cls,
        every: Any,
        keep: Any,
        unit: Any,
        timezone: Any = None,
        reference_start: int | None = None,
    ) -> Self:
        """Check the public constructor's arguments. A `unit` of None means seconds."""
        unit_is_given = unit is not None
        unit = checks.choice("unit", unit, list(times.NANOSECONDS)) if unit_is_given else "s"
        clock = clock_for(every, unit, timezone)
        if keep is not None:
            keep = checks.whole("keep", keep)
        zone = str(timezone or "UTC")
        return cls(clock.every, keep, unit, zone, clock, unit_is_given, reference_start)

    @classmethod
    def from_saved(cls, settings: Mapping[str, Any], hints: Mapping[str, Any]) -> Self:
        arguments = dict(settings)
        if settings["unit"] == "s" and "unit_is_given" not in hints:
            arguments["unit"] = None
        if "reference_start" in hints:
            arguments["reference_start"] = index(hints["reference_start"])
        return cls.of(**arguments)

    @property
    def settings(self) -> dict[str, Any]:
        settings = {"every": self.every, "keep": self.keep, "unit": self.unit}
        if self.timezone != "UTC":
            settings["timezone"] = self.timezone
        return settings

    @property
    def hints(self) -> dict[str, Any]:
        hints: dict[str, Any] = {}
        if self.unit_is_given and self.unit == "s":
            hints["unit_is_given"] = True
        if self.reference_start is not None:
            hints["reference_start"] = self.reference_start
        return hints

    @property
    def most_kept(self) -> int:
        """How many of the newest windows stay apart, with KEEP_ALL for no limit."""
        return self.keep or KEEP_ALL

    def starts(self, numbers: Array) -> list[Any]:
        """Return the start of each numbered window: a datetime, or a step."""
        return [self.clock.shown(instant) for instant in self.clock.starts(numbers).tolist()]

    def starts_as_text(self, numbers: Array) -> list[Any]:
        """Return the start of each numbered window as reports have it: ISO text, or a step."""
        return [
            start if isinstance(start, int) else start.isoformat() for start in self.starts(numbers)
        ]

    def new_keys(self, undo: Undo) -> Dimension:
        return WindowKeysWithReference(self.clock, self.most_kept, self.reference_start, undo)

    def add_keys(self, batch: Batch, values: Any) -> None:
        if values is None:
            raise InputError("Windowed needs each row's time; pass it in time=")
        batch.add("time", values, stretch=True)

    def fault(self, keys: Vocabulary) -> str:
        if keys.is_text or any(abs(number) > self.clock.limit for number in keys.tolist()):
            return "a bucket's time is impossible"
        return ""


@dataclass(frozen=True)
class ClusterSpec(DimensionSpec):
    """The jackknife's buckets, into which rows go by a hash of their cluster's id."""

    kind = "Jackknife"
    argument = "cluster"

    @classmethod
    def from_saved(cls, settings: Mapping[str, Any], hints: Mapping[str, Any]) -> Self:
        return cls(**settings)

    def new_keys(self, undo: Undo) -> Dimension:
        return Clusters(undo)

    def add_keys(self, batch: Batch, values: Any) -> None:
        if values is not None:
            batch.add("cluster", values, stretch=True)


@dataclass(frozen=True)
class ModelSpec(DimensionSpec):
    """A leaderboard's models. Every row is counted once for each."""

    kind = "Leaderboard"
    argument = "model"

    names: tuple[str, ...]

    @classmethod
    def of(cls, models: Any) -> Self:
        if isinstance(models, str | bytes | set | frozenset) or not isinstance(models, Iterable):
            raise InputError(f"models must be a list of the models' names, not {brief(models)}")
        names = list(models)
        for name in names:
            if not isinstance(name, str) or not name:
                raise InputError(f"a model's name must be some text, not {brief(name)}")
        if len(names) < 2:
            raise InputError(f"a Leaderboard needs two or more models, not {brief(names)}")
        repeated, uses = Counter(names).most_common(1)[0]
        if uses > 1:
            raise InputError(f"models repeats {brief(repeated)}; give each a name of its own")
        return cls(tuple(map(str, names)))

    @classmethod
    def from_saved(cls, settings: Mapping[str, Any], hints: Mapping[str, Any]) -> Self:
        return cls.of(**settings)

    @property
    def settings(self) -> dict[str, Any]:
        return {"models": list(self.names)}

    def new_keys(self, undo: Undo) -> Dimension:
        return Models(Vocabulary(packed(self.names), fixed=True))

    def add_keys(self, batch: Batch, values: Any) -> None:
        """Add nothing, since the names come with the models' own columns."""


DIMENSIONS: dict[str, type[DimensionSpec]] = {
    GroupSpec.kind: GroupSpec,
    WindowSpec.kind: WindowSpec,
    ClusterSpec.kind: ClusterSpec,
    ModelSpec.kind: ModelSpec,
}
