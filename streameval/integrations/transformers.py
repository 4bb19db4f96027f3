"""The Hugging Face Trainer's `compute_metrics`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.accumulators.base import Accumulator, empty_accumulator, spec_of_template
from streameval.accumulators.collection import Collection
from streameval.accumulators.mean import Mean
from streameval.errors import InputError, brief
from streameval.integrations._expected_rows import RowsByMember, expected_by_member
from streameval.integrations._logged import LoggedMetric, metric_values, split_metrics
from streameval.integrations._trainer_checks import Observations, check_rows
from streameval.integrations._trainer_keys import LoggedValues, check_renamed, result_keys
from streameval.integrations._trainer_outputs import (
    are_scores,
    batches_in,
    check_one_output_each,
    labelled_rows,
    next_tokens,
    pick_head,
    pick_row_values,
    update_arguments,
    with_classes_last,
)
from streameval.state import settings
from streameval.state.spec import Spec
from streameval.state.task_specs import TaskSpec

__all__ = ["compute_metrics"]

Head: TypeAlias = int | tuple[int, int] | None


def compute_metrics(
    template: Accumulator | Collection,
    *metrics: LoggedMetric,
    shift: bool | Mapping[str, bool] | None = None,
    class_axis: Literal[1, -1] | Mapping[str, int] | None = None,
    rename: Mapping[str, str] | None = None,
    expected_rows: int | Mapping[str, int] | None = None,
    head: Head | Mapping[str, Head] = None,
) -> Callable[..., dict[str, float]]:
    """Make a `compute_metrics` function for the Hugging Face `Trainer`.

    The model's outputs are taken as logits, unless the template has `scores="raw"`. Nothing is sent
    between processes, since the `Trainer` has already gathered every rank's rows.

    With a `Collection`, the classifiers take the model's outputs and label arrays in order. Each
    `Mean` takes one of the outputs after those, which has a number for each row, such as its loss.
    It leaves out the rows whose labels are all -100.
    `shift`, `class_axis` and `expected_rows` may then be dicts by the members' names.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`, or a `Collection` of
            them. Its rows are not copied, and it is not changed.
        *metrics: Names such as "f1_macro" or "recall[*]", `Metric` objects, functions from the
            accumulator to a number, or dicts of such functions by name. With none, the task's usual
            metrics are used.
        shift: True scores each position against the next token, as a causal language model is
            trained. False scores it against its own label. By default nothing is shifted, but
            outputs that look like a language model's are refused until you choose.
        class_axis: The axis of the logits that holds the classes. It is 1 for shapes such as
            (batch, classes, height, width), and -1 for the last. It must be given if the shapes
            leave it in doubt.
        rename: A mapping from metrics' names to the keys that they get in the result. By default
            a key is the name in a form that loggers accept, such as "recall_1" for "recall[1]".
        expected_rows: How many rows an evaluation should count. By default the number is not
            checked. In a `Collection`, a number applies to each member but the means.
        head: For a model with several heads, the position of the output and labels to count, or a
            pair of the output's position and the labels'. For a `Collection`, a dict of these by
            the members' names.

    Returns:
        A function to pass as `Trainer(compute_metrics=...)`. It takes an `EvalPrediction` and
        returns a dict of floats. It also works with `batch_eval_metrics=True`.

    Raises:
        InputError: If a setting is invalid, or the template needs more than labels and logits, as a
            `Grouped` does.

    Example:
        >>> import streameval as se
        >>> import numpy as np
        >>> from transformers import EvalPrediction
        >>> from streameval.integrations.transformers import compute_metrics
        >>> compute = compute_metrics(se.Multiclass(), "recall[1]", rename={"recall[1]": "recall"})
        >>> compute(EvalPrediction(np.eye(2), np.array([1, 1])))
        {'recall': 0.5}
    """
    options = {"shift": shift, "class_axis": class_axis}
    counts: Accumulator | Collection
    if isinstance(template, Collection):
        counters = _member_counters(template, head, options)
        counts = Collection({name: counter.counts for name, counter in counters.items()})
        heads = list(counters.values())
    else:
        if isinstance(template, Mean) and head is None:
            raise InputError("a Mean needs head=, the position of the output that it is to count")
        heads = [_head_counter(template, head, **options)]
        counts = heads[0].counts
    expected_by_member(counts, expected_rows)  # A wrong name is refused before any training.
    evaluator = _TrainerEvaluator(
        counts=counts,
        heads=heads,
        metrics=metrics,
        rename=dict(rename or {}),
        expected_rows=expected_rows,
        matches_in_order=isinstance(template, Collection) and head is None,
    )
    evaluator.check_names()

    def compute(prediction: Any, compute_result: bool = True) -> dict[str, float]:
        return evaluator.compute(prediction, compute_result)

    return compute


@dataclass(eq=False)
class _HeadCounter:
    """The checked options for one of the model's outputs, and its counts in this evaluation."""

    counts: Accumulator
    places: tuple[int, int] | None
    shift: bool | None
    class_axis: int | None
    assumes_logits: bool
    names_labels: bool
    """Whether `head` gave the position of the labels as well as that of the output."""
    observations: Observations = field(default_factory=Observations)

    def count(self, all_labels: Any, all_outputs: Any) -> None:
        """Count this head's part of a batch."""
        if isinstance(self.counts, Mean) and self.places is not None:
            values = pick_row_values(all_outputs, self.places[0])
            labels_place = self.places[1] if self.names_labels else None
            is_labelled = labelled_rows(all_labels, len(values), labels_place, self.shift)
            self.counts.update(values, mask=is_labelled)
            return
        task = self.counts.spec.task
        labels, outputs = pick_head(all_labels, all_outputs, self.places)
        labels, outputs = with_classes_last(task, labels, outputs, self.class_axis)
        if self.shift is None:
            self.observations.see_unshifted(task, labels, outputs)
        if self.assumes_logits and are_scores(outputs):
            self.observations.see_assumed_logits(outputs)
        if self.shift:
            labels = next_tokens(labels)
        self.counts.update(**update_arguments(task, labels, outputs))

    def reset(self) -> None:
        """Forget the evaluation."""
        self.counts.reset()
        self.observations = Observations()


@dataclass(eq=False)
class _TrainerEvaluator:
    """The metrics that were asked for, and the counts of the evaluation in progress."""

    counts: Accumulator | Collection
    heads: Sequence[_HeadCounter]
    metrics: Sequence[LoggedMetric]
    rename: Mapping[str, str]
    expected_rows: RowsByMember
    matches_in_order: bool
    """Whether a collection's members take the outputs in order, since `head` was left out."""
    evaluation_id: tuple[Any, int] = (None, 0)

    def check_names(self) -> None:
        """Raise if a name is wrong. No function is called, since it may need rows."""
        named, functions = split_metrics(self.metrics)
        names = list(functions)
        if named or not functions:
            names += metric_values(self.counts, named)
        result_keys(names, self.rename)
        # The labels that "[*]" stands for may not be known yet.
        starts = tuple(name.removesuffix("*]") for name in map(str, named) if name.endswith("[*]"))
        check_renamed(names, [name for name in self.rename if not name.startswith(starts)])

    def compute(self, prediction: Any, is_last: bool) -> dict[str, float]:
        """Count an EvalPrediction. After an evaluation's last, return the metrics and reset."""
        evaluation_id = _current_evaluation_id()
        if evaluation_id != self.evaluation_id:  # The one before may have been interrupted.
            self.evaluation_id = evaluation_id
            self._reset()
        try:
            for labels, outputs in batches_in(prediction):
                self._count(labels, outputs)
            if not is_last:
                return {}
            for head in self.heads:
                head.observations.check()
            check_rows(self.counts, self.expected_rows)
            values = metric_values(self.counts, self.metrics)
        except BaseException:
            self._reset()
            raise
        self._reset()
        keys = result_keys(values, self.rename)
        return LoggedValues({keys[name]: value for name, value in values.items()})

    def _count(self, labels: Any, outputs: Any) -> None:
        if self.matches_in_order:
            means = sum(isinstance(head.counts, Mean) for head in self.heads)
            check_one_output_each(labels, outputs, len(self.heads) - means, means)
        for head in self.heads:
            head.count(labels, outputs)

    def _reset(self) -> None:
        for head in self.heads:
            head.reset()


def _head_counter(template: Accumulator, head: Any, shift: Any, class_axis: Any) -> _HeadCounter:
    """Return a counter with a template's settings, or raise if it or an option is invalid."""
    spec = spec_of_template(template)
    if spec.required_columns or spec.is_comparison or spec.slices is not None:
        raise InputError(
            f"the Trainer gives only labels and logits, and {spec.kind} needs more inputs than "
            "those"
        )
    settings.choice("shift", shift, (None, False, True))
    settings.choice("class_axis", class_axis, (None, 1, -1))
    assumes_logits = _expects_probabilities(spec.task)
    counts = empty_accumulator(_for_logits(spec)) if assumes_logits else template.empty_like()
    return _HeadCounter(
        counts, _head_places(head), shift, class_axis, assumes_logits, isinstance(head, tuple)
    )


def _member_counters(
    template: Collection, head: Any, options: Mapping[str, Any]
) -> dict[str, _HeadCounter]:
    """Return the counter of each member. An option is for all of them, or a dict by name."""
    names = list(template.keys())
    if head is None:
        means_last = sorted(names, key=lambda name: isinstance(template[name], Mean))
        head = {name: place for place, name in enumerate(means_last)}
    if not isinstance(head, Mapping) or set(head) != set(names) or None in head.values():
        raise InputError(f"head must be a dict with a position for each of {brief(names)}")
    options_by_name: dict[str, dict[str, Any]] = {name: {} for name in names}
    for option, value in options.items():
        by_name = value if isinstance(value, Mapping) else dict.fromkeys(names, value)
        if not set(by_name) <= set(names):
            raise InputError(f"{option} has a name that is not among {brief(names)}")
        for name in names:
            options_by_name[name][option] = by_name.get(name)
    return {
        name: _head_counter(template[name], head[name], **options_by_name[name]) for name in names
    }


def _head_places(head: Any) -> tuple[int, int] | None:
    """Return the place of a head's output, and that of its labels."""
    if head is None:
        return None
    pair = head if isinstance(head, tuple) and len(head) == 2 else (head, head)
    return settings.whole("head", pair[0], least=0), settings.whole("head", pair[1], least=0)


def _expects_probabilities(task: TaskSpec) -> bool:
    """Return whether a task, as it stands, would read logits as probabilities."""
    if task.tracking is not None and task.tracking.is_scale_unstated:
        return True
    return task.settings.get("scores") == "probability"


def _for_logits(spec: Spec) -> Spec:
    """Return a spec that reads logits as this one reads their probabilities."""
    changes: dict[str, Any] = {"scores": "logit"}
    if "threshold" in spec.task.settings:
        probability = np.clip(spec.task.settings["threshold"], 0, 1)
        with np.errstate(divide="ignore"):
            changes["threshold"] = np.log(probability / (1 - probability)).tolist()
    return spec.with_task_settings(**changes)


def _current_evaluation_id() -> tuple[Any, int]:
    """Return a value that tells this pass over a loader from an earlier, interrupted one.

    accelerate lists the loaders that are being read, and never removes an interrupted one.
    """
    accelerate_state = sys.modules.get("accelerate.state")
    if accelerate_state is None:
        return None, 0
    state = accelerate_state.GradientState()
    return state.active_dataloader, len(state.dataloader_references)
