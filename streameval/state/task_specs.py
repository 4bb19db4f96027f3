"""The tasks' settings, checked and put in the one form that is compared and saved."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from types import MappingProxyType
from typing import Any, ClassVar, Self, cast

import numpy as np

from streameval.cached import cached
from streameval.errors import InputError, brief
from streameval.inputs.tags import PREFIXES, Scheme
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Ignore, Label, Vocabulary, named_label
from streameval.state import settings as checks
from streameval.state.counting.counts import Counts
from streameval.state.counting.task import Task
from streameval.state.tallies.label_sets import OUTCOMES, OVERLAPS
from streameval.state.tallies.moments import MOMENTS, POWERS
from streameval.state.tallies.pairwise import check_classes
from streameval.state.tallies.tally import PAIRS
from streameval.state.tallies.tracking import TaskName, Tracking
from streameval.state.tasks.graded import GradedTask, NanGradedTask
from streameval.state.tasks.mean import MeanTask
from streameval.state.tasks.multilabel import MultilabelTask
from streameval.state.tasks.nan_misses import NanBinaryTask, NanMulticlassTask, NanMultilabelTask
from streameval.state.tasks.paired import PairedTask
from streameval.state.tasks.single_label import BinaryTask, SingleLabelTask
from streameval.state.tasks.spans import SpansTask

LABELS_HAVE_IDS = "labels_have_ids"
_SCORES_NOT_GIVEN = "scores_not_given"


@dataclass(frozen=True, eq=False)
class TaskSpec(ABC):
    """What one model predicts for a row, and what is kept about it."""

    kind: ClassVar[str]
    """The name of the public class."""
    name: ClassVar[TaskName]
    headline: ClassVar[tuple[str, ...]]
    """The metrics that summaries and tables of groups show."""
    is_single_label: ClassVar[bool] = False

    settings: Mapping[str, Any]
    """The public constructor's arguments, as JSON can hold them."""
    writer: Task = field(repr=False)
    """Checks one model's rows, and writes them to a ledger."""
    tracking: Tracking | None = field(default=None, repr=False)
    """None if the task keeps nothing about scores."""

    @classmethod
    @abstractmethod
    def of(cls, *args: Any, **kwargs: Any) -> Self:
        """Check the public constructor's arguments."""

    @classmethod
    def from_saved(cls, settings: Mapping[str, Any], hints: Mapping[str, Any]) -> Self:
        arguments = dict(settings)
        if hints.get(LABELS_HAVE_IDS) and isinstance(settings["labels"], list):
            arguments["labels"] = dict(enumerate(settings["labels"]))
        if hints.get(_SCORES_NOT_GIVEN) and settings["scores"] == "raw":
            arguments["scores"] = None
        return cls.of(**arguments)

    @property
    def hints(self) -> dict[str, bool]:
        """Facts that decide only which input is taken, so that `==` and `merge` ignore them."""
        found = {}
        if self.declared.accepts_ids:
            found[LABELS_HAVE_IDS] = True
        if self.tracking is not None and self.tracking.is_scale_unstated:
            found[_SCORES_NOT_GIVEN] = True
        return found

    @property
    def declared(self) -> Vocabulary:
        """The labels that the settings name."""
        return self.writer.declared

    @property
    def counts_nan_values(self) -> bool:
        """Whether it is a mean that takes values which are not finite."""
        return self.name == "mean" and "nan" in self.settings

    @cached
    def paired_writer(self) -> PairedTask:
        """Checks two models' predictions for the same rows, and writes them to a ledger."""
        return PairedTask(self.writer)

    def shown_labels(self, counted: Vocabulary) -> tuple[Vocabulary, Array | None]:
        """Return the labels that results list, given those that the tables use.

        Also return each one's id in the tables, or None if that is its own place.
        """
        return counted, None

    @abstractmethod
    def fault(self, counts: Counts) -> str:
        """Return why these well-formed counts cannot be of this task, or "" if they can."""


class BinarySpec(TaskSpec):
    kind = "Binary"
    name = "binary"
    headline = ("precision", "recall", "f1")
    is_single_label = True

    @classmethod
    def of(
        cls,
        positive: Any,
        negative: Any,
        ignore: Any,
        threshold: Any,
        scores: Any,
        unknown: Any = "error",
        lower_is_positive: Any = False,
        **tracked: Any,
    ) -> Self:
        positive = named_label("positive", positive)
        named = [positive]
        if negative is not None:
            negative = named_label("negative", negative)
            named.append(negative)
        ignore = checks.ignore(ignore)
        scale = checks.scale(scores)
        is_lower = checks.choice("lower_is_positive", lower_is_positive, (False, True))
        threshold = checks.threshold(threshold, scale, is_lower)
        if negative == positive or ignore in named or len(set(map(type, named))) > 1:
            raise InputError(
                "positive, negative and ignore must differ, and positive and negative must both "
                f"be text or both be numbers; they are {brief(positive)}, {brief(negative)} and "
                f"{brief(ignore)}"
            )
        tracking, score_settings = checks.tracking(
            cls.name, scale, tracked, lower_is_positive=is_lower
        )
        settings = {
            "positive": positive,
            "negative": negative,
            "ignore": ignore,
            "threshold": threshold,
            **score_settings,
            **checks.unknown(unknown, negative is not None, "positive= and negative="),
        }
        counts_misses = "unknown" in settings
        task_type = NanBinaryTask if tracking.counts_nan else BinaryTask
        writer = task_type(positive, negative, ignore, tracking, threshold, counts_misses)
        return cls(MappingProxyType(settings), writer, tracking)

    def shown_labels(self, counted: Vocabulary) -> tuple[Vocabulary, Array | None]:
        settings = self.settings
        return _both_labels(settings["positive"], settings["ignore"], *counted.values.tolist())

    def fault(self, counts: Counts) -> str:
        labels = counts.labels.tolist()
        lacks_positive = self.settings["positive"] not in labels
        if counts.labels.fixed or lacks_positive or self.settings["ignore"] in labels:
            return "its labels contradict its settings"
        return counts.row_count_fault(PAIRS.name)


@lru_cache(maxsize=64)
def _both_labels(positive: Label, ignore: Ignore, *met: Label) -> tuple[Vocabulary, Array | None]:
    """Return a binary task's two labels. The negative one has a name even before it is met."""
    labels = list(met)
    if len(labels) < 2:
        if isinstance(positive, str):
            labels = [positive, f"not {positive}"]
        else:
            labels = [positive, next(each for each in (0, 1, -1) if each not in (positive, ignore))]
    both = Vocabulary.found(labels).values
    # In the tables the positive label always has the id 1.
    ids = None if both[1] == positive else np.array([1, 0])
    return Vocabulary(both, fixed=True), ids


class MulticlassSpec(TaskSpec):
    kind = "Multiclass"
    name = "multiclass"
    headline = ("accuracy", "f1_macro")
    is_single_label = True

    @classmethod
    def of(
        cls, labels: Any, ignore: Any, scores: Any, unknown: Any = "error", **tracked: Any
    ) -> Self:
        declared = checks.labels(labels)
        ignore = checks.ignore(ignore)
        if declared.is_id(ignore):
            ignore = declared.values[cast(int, ignore)]
        scale = "raw" if scores is None else checks.scale(scores, "confidence")
        tracking, score_settings = checks.tracking(cls.name, scale, tracked, scores is None)
        if tracking.is_pairwise:
            check_classes(len(declared))
        settings = {
            "labels": declared.describe() or None,
            "ignore": ignore,
            **score_settings,
            **checks.unknown(unknown, declared.fixed, "labels="),
        }
        counts_misses = "unknown" in settings
        task_type = NanMulticlassTask if tracking.counts_nan else SingleLabelTask
        return cls(
            MappingProxyType(settings),
            task_type(declared, ignore, tracking, counts_misses),
            tracking,
        )

    def shown_labels(self, counted: Vocabulary) -> tuple[Vocabulary, Array | None]:
        """An ignored label may have a score column, and so an id, but results do not list it."""
        ignore = self.settings["ignore"]
        hidden = -1 if ignore is None else counted.id_of(ignore)
        if hidden < 0:
            return counted, None
        (ids,) = (np.arange(len(counted)) != hidden).nonzero()
        return Vocabulary(counted.values[ids], counted.fixed), ids

    def fault(self, counts: Counts) -> str:
        hidden = counts.labels.id_of(self.settings["ignore"])
        if hidden >= 0 and (counts[PAIRS.name].keys[:, -2:] == hidden).any():
            return "it counts the ignored label"
        return counts.row_count_fault(PAIRS.name)


class MultilabelSpec(TaskSpec):
    kind = "Multilabel"
    name = "multilabel"
    headline = ("f1_micro", "f1_macro")

    @classmethod
    def of(cls, labels: Any, ignore: Any, threshold: Any, scores: Any, **tracked: Any) -> Self:
        ignore = checks.ignore(ignore)
        scale = checks.scale(scores)
        declared = checks.labels(labels)
        threshold = checks.thresholds(threshold, scale, declared)
        if isinstance(threshold, list):
            if labels is None:
                declared = checks.labels(len(threshold))
            if len(threshold) != len(declared):
                raise InputError(
                    f"threshold has {len(threshold)} values for {len(declared)} labels"
                )
        tracking, score_settings = checks.tracking(cls.name, scale, tracked)
        settings = {
            "labels": declared.describe() or None,
            "ignore": ignore,
            "threshold": threshold,
            **score_settings,
        }
        task_type = NanMultilabelTask if tracking.counts_nan else MultilabelTask
        if settings.get("ranking") == "graded":
            task_type = NanGradedTask if tracking.counts_nan else GradedTask
        return cls(
            MappingProxyType(settings),
            task_type(declared, ignore, tracking, threshold),
            tracking,
        )

    def fault(self, counts: Counts) -> str:
        overlaps = counts[OVERLAPS.name]
        outcomes = counts[OUTCOMES.name]
        cells_by_label = np.bincount(
            outcomes.keys[:, -1], outcomes.values.sum(axis=1, dtype=np.float64)
        )
        has_too_many_cells = cells_by_label.max(initial=0) > overlaps.values.sum() * (1 + 1e-9)
        has_too_large_sets = (overlaps.keys[:, -3:] > len(counts.labels)).any()
        if has_too_many_cells or has_too_large_sets:
            return "it counts more labels than its rows can hold"
        return counts.row_count_fault(OVERLAPS.name)


class SpansSpec(TaskSpec):
    kind = "Spans"
    name = "spans"
    headline = ("f1_micro", "f1_macro")

    @classmethod
    def of(cls, tags: Any, scheme: Any, ignore: Any) -> Self:
        named = None if tags is None else Vocabulary.declared(tags, "tags")
        rules = Scheme(
            named, checks.choice("scheme", scheme, list(PREFIXES)), checks.ignore(ignore)
        )
        if named:
            _check_tags(named, rules)
        settings = {
            "tags": named.tolist() if named else None,
            "scheme": scheme,
            "ignore": rules.ignore,
        }
        return cls(MappingProxyType(settings), SpansTask(rules))

    def fault(self, counts: Counts) -> str:
        if len(counts.labels) and not counts.labels.is_text:
            return "its types are not text"
        return counts.row_count_fault(OVERLAPS.name)


def _check_tags(tags: Vocabulary, rules: Scheme) -> None:
    if not tags.is_text:
        raise InputError("tags must be text, such as 'B-PER'")
    try:
        for tag in tags.tolist():
            rules.checked(tag)
    except ValueError as error:
        raise InputError(f"tags: {error}") from None


class MeanSpec(TaskSpec):
    kind = "Mean"
    name = "mean"
    headline = ("mean",)

    @classmethod
    def of(cls, nan: Any = "error") -> Self:
        counts_nan = checks.choice("nan", nan, ("error", "miss")) == "miss"
        settings = {"nan": "miss"} if counts_nan else {}
        return cls(MappingProxyType(settings), MeanTask(counts_nan))

    def fault(self, counts: Counts) -> str:
        table = counts[MOMENTS.name]
        if len(table) and not (table.keys[:, -2] // 2 % POWERS == 0).any():
            return "it has sums of values, but no weights"
        return ""


TASKS: dict[str, type[TaskSpec]] = {
    each.kind: each for each in (BinarySpec, MulticlassSpec, MultilabelSpec, SpansSpec, MeanSpec)
}
