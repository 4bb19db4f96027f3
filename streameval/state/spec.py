"""The description of an accumulator: everything about it but its counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from streameval.cached import cached
from streameval.errors import InputError, brief
from streameval.inputs.model_batches import model_argument
from streameval.state import settings as checks
from streameval.state.counting.ledger import Ledger
from streameval.state.counting.many_models import ModelLedger
from streameval.state.counting.task import Task
from streameval.state.dimension_specs import (
    DIMENSIONS,
    ClusterSpec,
    DimensionSpec,
    GroupSpec,
    ModelSpec,
    WindowSpec,
)
from streameval.state.pair_spec import PairSpec, at_threshold, checked_names
from streameval.state.slice_spec import SliceSpec
from streameval.state.task_specs import TASKS, TaskSpec
from streameval.state.tasks.many_models import ManyModelsTask
from streameval.state.tasks.paired import PairedTask
from streameval.state.tasks.partly_labelled import PartlyLabelledTask
from streameval.state.tasks.single_label import SingleLabelTask
from streameval.state.tasks.sliced import SlicedTask

_UNSAVED_DEFAULTS = {"unknown": "error", "nan": "error", "timezone": "UTC", "thresholds": None}
"""Saved settings leave out these defaults, and options that are off."""

_PLAIN_TYPES = frozenset([bool, int, float, str, type(None)])
_MAX_SHARED_LABELS = 1 << 12
"""A spec with more labels is not kept for later accumulators, since it would hold on to memory."""


@dataclass(frozen=True, eq=False)
class Spec:
    """A task, the number of models that do it, and the dimensions that split its rows.

    Each public wrapper adds one part. `Windowed(Grouped(Comparison(Binary())))` has a binary task,
    two models, and the dimensions (windows, groups).
    """

    task: TaskSpec
    models: int = 1
    dimensions: tuple[DimensionSpec, ...] = ()
    """From the outermost wrapper in, which is also the order of a table's first key columns."""
    slices: SliceSpec | None = None
    pair: PairSpec = field(default=PairSpec(), repr=False)
    """In a comparison, what its models do not share."""
    is_partly_labelled: bool = field(default=False, repr=False)
    """Whether a row's true label may be missing."""
    pools_labels: bool = field(default=False, repr=False)
    """If so, whether a total pools the labelled rows of its groups and windows."""

    # These follow from the fields above. Every update or question reads some, so they are stored.
    is_comparison: bool = field(default=False, init=False, repr=False)
    groups: GroupSpec | None = field(default=None, init=False, repr=False)
    windows: WindowSpec | None = field(default=None, init=False, repr=False)
    model_names: tuple[str, ...] = field(default=(), init=False, repr=False)
    """The models of a leaderboard. Any other accumulator has none."""
    key_arguments: tuple[str, ...] = field(default=(), init=False, repr=False)
    """The argument of `update` that gives the keys of each dimension, in their order."""

    def __post_init__(self) -> None:
        derived = vars(self)  # Frozen fields cannot be assigned to.
        derived["is_comparison"] = self.models == 2
        for dimension in self.dimensions:
            derived["key_arguments"] = (*self.key_arguments, dimension.argument)
            if isinstance(dimension, GroupSpec):
                derived["groups"] = dimension
            elif isinstance(dimension, WindowSpec):
                derived["windows"] = dimension
            elif isinstance(dimension, ModelSpec):
                derived["model_names"] = dimension.names

    @staticmethod
    def of_task(kind: type[TaskSpec], **arguments: Any) -> Spec:
        """Return the spec of one model's task, given the arguments of its public class.

        A spec never changes, so accumulators with the same plain arguments share one.
        """
        for value in arguments.values():
            if type(value) not in _PLAIN_TYPES and not (type(value) is tuple and not value):
                return Spec(kind.of(**arguments))
        labels = arguments.get("labels")
        if type(labels) is int and labels > _MAX_SHARED_LABELS:
            return Spec(kind.of(**arguments))
        return _shared_spec(kind, **arguments)

    # Adding a part, as the wrappers do.

    def compared(self, names: Any = None, thresholds: Any = None) -> Spec:
        """Return the spec of two models that each do this task."""
        self._refuse_partly_labelled_in("Comparison")
        if self.task.name == "mean":
            raise InputError(
                "Comparison cannot hold a Mean; for a paired interval, give a Mean each row's "
                "difference, as in Mean().update(loss_b - loss_a)"
            )
        if self.kind != self.task.kind:
            raise InputError(
                f"Comparison needs a Binary, Multiclass, Multilabel or Spans, not a {self.kind}; "
                "wrappers go around it, as in Jackknife(Comparison(Binary()))"
            )
        task, pair = PairSpec.of(self.task, names, thresholds)
        return Spec(task, models=2, pair=pair)

    def partly_labelled(self, pooled: Any = False) -> Spec:
        """Return the spec of this task for rows whose true label may be missing."""
        if self.kind not in ("Binary", "Multiclass"):
            raise InputError(
                f"PartlyLabelled needs a Binary or Multiclass, not a {self.kind}; groups and "
                "windows go around it, as in Grouped(PartlyLabelled(Binary()))"
            )
        if "nan" in self.task.settings:
            raise InputError(
                'PartlyLabelled cannot take nan="miss", since what is wrong for a row depends on '
                "its true label; leave out the rows with NaN scores with mask="
            )
        pools_labels = checks.choice("pooled", pooled, (False, True))
        return Spec(self.task, is_partly_labelled=True, pools_labels=pools_labels)

    def _refuse_partly_labelled_in(self, wrapper: str) -> None:
        if self.is_partly_labelled:
            raise InputError(
                f"{wrapper} cannot hold a PartlyLabelled, as it needs every row's true label; give "
                f"it a {self.task.kind}, and only labelled rows that are a random sample of all"
            )

    def for_models(self, names: Any) -> Spec:
        """Return the spec of a leaderboard, whose models each do this task."""
        self._refuse_partly_labelled_in("Leaderboard")
        clustered = self.split_by(ClusterSpec()) if self.kind == self.task.kind else self
        return clustered.split_by(ModelSpec.of(names))

    def split_by(self, dimension: DimensionSpec) -> Spec:
        """Return this spec with one more dimension, outside the others."""
        kind = dimension.kind
        self._refuse_leaderboard_in(kind)
        if isinstance(dimension, ClusterSpec):
            self._refuse_partly_labelled_in(kind)
        if isinstance(dimension, ModelSpec):
            self._check_leaderboard_template()
        if self.slices is not None:
            raise InputError(f"Sliced goes outside other wrappers, as in Sliced({kind}(...))")
        if isinstance(dimension, ClusterSpec) and self.dimensions:
            raise InputError(
                f"Jackknife cannot hold a {self.kind}; it goes inside any other wrapper, "
                "as in Grouped(Jackknife(Binary()))"
            )
        if dimension.argument in self.key_arguments:
            raise InputError(f"{kind} cannot be nested in itself; by= takes several columns")
        return self._with_dimensions((dimension, *self.dimensions))

    def sliced(self, over: Any, bins: Any, max_levels: Any, label: Any) -> Spec:
        """Return this spec with a slice search, given the arguments of `Sliced`."""
        self._refuse_leaderboard_in("Sliced")
        self._refuse_partly_labelled_in("Sliced")
        if self.task.name == "mean":
            raise InputError(
                "Sliced searches for wrong predictions, which a Mean does not have; for the mean "
                "of each group, use Grouped(Mean())"
            )
        if self.slices is not None:
            raise InputError("Sliced cannot be nested in itself; over= takes several columns")
        slices = SliceSpec.of(self.task, self.models, over, bins, max_levels, label)
        return replace(self, slices=slices)

    def _refuse_leaderboard_in(self, wrapper: str) -> None:
        if not self.model_names:
            return
        remedy = "keep a Leaderboard for each part of the rows, and choose its rows with mask="
        if wrapper == ClusterSpec.kind:
            remedy = "a Leaderboard has the jackknife already, and its update takes cluster="
        elif wrapper == ModelSpec.kind:
            remedy = "give one Leaderboard all the models"
        raise InputError(f"{wrapper} cannot hold a Leaderboard; {remedy}")

    def _check_leaderboard_template(self) -> None:
        is_jackknife = self.kind == ClusterSpec.kind
        if not is_jackknife or self.is_comparison or self.task.name == "mean":
            kind = self.inner.kind if is_jackknife else self.kind
            raise InputError(
                f"Leaderboard needs a Binary, Multiclass, Multilabel or Spans, not a {kind}"
            )

    # What it has.

    @property
    def kind(self) -> str:
        """The name of the public class of an accumulator with this spec."""
        if self.slices is not None:
            return "Sliced"
        if self.dimensions:
            return self.dimensions[0].kind
        if self.is_partly_labelled:
            return "PartlyLabelled"
        return "Comparison" if self.is_comparison else self.task.kind

    @property
    def has_clusters(self) -> bool:
        return ClusterSpec.argument in self.key_arguments

    @property
    def required_columns(self) -> tuple[str, ...]:
        """The key arguments that every `update` must have: "by" and "time", if it takes them."""
        required = GroupSpec.argument, WindowSpec.argument
        return tuple(name for name in reversed(self.key_arguments) if name in required)

    @property
    def optional_columns(self) -> tuple[str, ...]:
        """The other arguments of `update` that a table's columns can be read into.

        A leaderboard has one for each model's column, such as "y_pred[tiny]".
        """
        names = ["y_true"]
        names += ["pred_a", "pred_b"] if self.is_comparison else ["y_pred"]
        if self.task.tracking is not None:
            names += ["score_a", "score_b"] if self.is_comparison else ["y_score"]
        if self.model_names:
            names[1:] = [
                model_argument(name, model) for name in names[1:] for model in self.model_names
            ]
        if self.slices is None:
            names.append("sample_weight")
        names.append("count")
        if self.has_clusters:
            names.append(ClusterSpec.argument)
        if self.slices is not None:
            names.append("over")
        return tuple(names)

    def task_of(self, side: str) -> TaskSpec:
        """Return the task of model "a" or "b" in a comparison, with that model's threshold."""
        return self.task if side == "a" or self.pair.threshold_b is None else self._task_of_b

    @cached
    def _task_of_b(self) -> TaskSpec:
        return at_threshold(self.task, self.pair.threshold_b)

    # Removing or changing a part.

    def with_names(self, names: Any) -> Spec:
        """Return the spec of a comparison with these names for its models."""
        return replace(self, pair=replace(self.pair, names=checked_names(names)))

    @cached
    def inner(self) -> Spec:
        """The spec without its outermost slice search or dimension, or itself if it has neither."""
        if self.slices is not None:
            return replace(self, slices=None)
        if self.dimensions:
            return self._with_dimensions(self.dimensions[1:])
        return self

    def without(self, argument: str) -> Spec:
        """Return the spec without the dimension of a key argument, and with no slice search."""
        if self.slices is not None:
            return self.inner.without(argument)
        if argument == self.key_arguments[0]:
            return self.inner
        kept = tuple(each for each in self.dimensions if each.argument != argument)
        return self._with_dimensions(kept)

    def _with_dimensions(self, dimensions: tuple[DimensionSpec, ...]) -> Spec:
        labelling = self.is_partly_labelled, self.pools_labels
        return Spec(self.task, self.models, dimensions, None, self.pair, *labelling)

    @property
    def plain(self) -> Spec:
        """The spec with only its task and models."""
        return self if self.inner is self else self.inner.plain

    @property
    def overall(self) -> Spec:
        """The spec with no groups, windows or slice search. It keeps the jackknife's clusters."""
        is_overall = self.slices is None and not self.required_columns
        return self if is_overall else self.inner.overall

    def with_task_settings(self, **changes: Any) -> Spec:
        """Return the spec with some of the task's constructor arguments changed."""
        task = self.task.from_saved({**self.task.settings, **changes}, self.task.hints)
        return replace(self, task=task)

    def with_dimension(self, changed: DimensionSpec) -> Spec:
        """Return the spec with another dimension in place of its own of the same kind."""
        dimensions = (changed if each.kind == changed.kind else each for each in self.dimensions)
        return replace(self, dimensions=tuple(dimensions))

    def with_bins(self, bins: Mapping[str, list[float]]) -> Spec:
        """Return the spec of a slice search with more of its columns cut into ranges."""
        assert self.slices is not None
        all_bins = {**self.slices.bins, **bins}
        return self.inner.sliced(**self.slices.settings | {"bins": all_bins})

    # Counting.

    @cached
    def writer(self) -> Task:
        """Checks the rows of a batch, and writes them to a ledger."""
        if self.slices is not None:
            slices = self.slices
            label = slices.counted_label(self.task)
            return SlicedTask(self.inner.writer, slices.over, slices.bins, slices.max_levels, label)
        if self.model_names:
            return ManyModelsTask(self.inner.writer, self.model_names)
        if self.dimensions:
            is_jackknife = isinstance(self.dimensions[0], ClusterSpec)
            return self.inner.writer.in_buckets() if is_jackknife else self.inner.writer
        if self.is_partly_labelled:
            assert isinstance(self.task.writer, SingleLabelTask)
            return PartlyLabelledTask(self.task.writer, keeps_strata=not self.pools_labels)
        if self.pair.threshold_b is not None:
            return PairedTask(self.task.writer, self.task_of("b").writer)
        return self.task.paired_writer if self.is_comparison else self.task.writer

    def new_ledger(self) -> Ledger:
        ledger_type = ModelLedger if self.model_names else Ledger
        return ledger_type(self.writer, [dimension.new_keys for dimension in self.dimensions])

    # Saving and comparing.

    def description(self) -> dict[str, Any]:
        """Return the spec as it is saved: a class's name and arguments, with its template's."""
        hints: Mapping[str, Any] = {}
        if self.slices is not None:
            settings = {"template": self.inner.description(), **self.slices.settings}
        elif self.dimensions:
            settings = {"template": self.inner.description(), **self.dimensions[0].settings}
            hints = self.dimensions[0].hints
        elif self.is_partly_labelled:
            settings = {"template": Spec(self.task).description(), "pooled": self.pools_labels}
        elif self.is_comparison:
            settings = {"template": Spec(self.task).description()}
            if self.pair.threshold_b is not None:
                settings["thresholds"] = [self.task.settings["threshold"], self.pair.threshold_b]
            if self.pair.names:
                hints = {"names": list(self.pair.names)}
        else:
            settings = dict(self.task.settings)
            hints = self.task.hints
        description = {"kind": self.kind, "settings": settings}
        if hints:
            description["hints"] = hints
        return description

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Spec:
        """Return the spec that was saved. Raises ValueError, TypeError or KeyError if damaged."""
        kind = description["kind"]
        settings = dict(description["settings"])
        hints = dict(description.get("hints", {}))
        if kind in TASKS:
            return cls(TASKS[kind].from_saved(settings, hints))
        if kind not in (*DIMENSIONS, "Comparison", "Sliced", "PartlyLabelled"):
            raise ValueError("it holds a kind of accumulator that this release does not have")
        template = cls.from_description(settings.pop("template"))
        if kind == "Comparison":
            return template.compared(hints.get("names"), **settings)
        if kind == "PartlyLabelled":
            return template.partly_labelled(**settings)
        if kind == "Sliced":
            return template.sliced(**settings)
        return template.split_by(DIMENSIONS[kind].from_saved(settings, hints))

    def difference(self, other: Spec) -> str:
        """Name the first setting that keeps two accumulators from merging, or return ""."""
        if self is other:
            return ""
        if self.slices and other.slices and self.slices.bins != other.slices.bins:
            return "their slices' bins differ; give both the same bins="
        return _first_difference(self.description(), other.description())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Spec):
            return NotImplemented
        return self.dimensions == other.dimensions and not self.difference(other)

    def __hash__(self) -> int:
        return hash((self.task.name, self.models, self.dimensions))

    def __reduce__(self) -> tuple[Any, ...]:
        return Spec.from_description, (self.description(),)


@lru_cache(maxsize=32, typed=True)
def _shared_spec(kind: Any, **arguments: Any) -> Spec:
    return Spec(kind.of(**arguments))


def _first_difference(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    for name in {**ours, **theirs}:
        default = _UNSAVED_DEFAULTS.get(name, False)
        one = ours.get(name, default)
        other = theirs.get(name, default)
        if one == other or name == "hints":
            continue
        if name == "keep" and None in (one, other):
            continue  # Windows that were never folded can be folded to any number.
        if name == "models" and isinstance(one, list) and isinstance(other, list):
            unshared = sorted(set(one) ^ set(other))  # Their order does not matter.
            difference = f"only one has the models {brief(unshared)}" if unshared else ""
        elif isinstance(one, dict) and isinstance(other, dict):
            difference = _first_difference(one, other)
        elif isinstance(one, list) and isinstance(other, list):
            difference = _difference_of_lists(name, one, other)
        else:
            difference = f"{name} is {brief(one)} in one and {brief(other)} in the other"
        if difference:
            return difference
    return ""


def _difference_of_lists(name: str, one: list[Any], other: list[Any]) -> str:
    if len(one) != len(other):
        return f"{name} has {len(one)} values in one and {len(other)} in the other"
    place = next(place for place, value in enumerate(one) if value != other[place])
    return f"{name}[{place}] is {brief(one[place])} in one and {brief(other[place])} in the other"
