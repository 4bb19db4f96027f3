"""The Hugging Face Trainer's `compute_metrics`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.accumulators.base import (
    Accumulator,
    empty_accumulator,
    overall_values,
    spec_of_template,
)
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.integrations._trainer_checks import Observations, check_rows
from streameval.integrations._trainer_outputs import (
    are_scores,
    batches_in,
    next_tokens,
    pick_head,
    update_arguments,
    with_classes_last,
)
from streameval.metrics.metric import MetricOrName
from streameval.state import settings
from streameval.state.spec import Spec
from streameval.state.task_specs import TaskSpec

__all__ = ["compute_metrics"]

Head: TypeAlias = int | tuple[int, int] | None


def compute_metrics(
    template: Accumulator,
    *metrics: MetricOrName,
    shift: bool | None = None,
    class_axis: Literal[1, -1] | None = None,
    rename: Mapping[str, str] | None = None,
    expected_rows: int | None = None,
    head: Head = None,
) -> Callable[..., dict[str, float]]:
    """Make a `compute_metrics` function for the Hugging Face `Trainer`.

    The model's outputs are taken as logits, unless the template has `scores="raw"`. Nothing is sent
    between processes, since the `Trainer` has already gathered every rank's rows.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. Its rows are not
            copied, and it is not changed.
        *metrics: Names such as "f1_macro", or `Metric` objects. With none, the task's usual metrics
            are used.
        shift: True scores each position against the next token, as a causal language model is
            trained. False scores it against its own label. By default nothing is shifted, but
            outputs that look like a language model's are refused until you choose.
        class_axis: The axis of the logits that holds the classes. It is 1 for shapes such as
            (batch, classes, height, width), and -1 for the last. It must be given if the shapes
            leave it in doubt.
        rename: A mapping from metrics' names to the keys that they get in the result. By default
            the names are the keys.
        expected_rows: How many rows an evaluation should count. By default the number is not
            checked.
        head: For a model with several heads, the position of the output and labels to count, or a
            pair of the output's position and the labels'.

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
    spec = spec_of_template(template)
    if spec.required_columns or spec.is_comparison or spec.slices is not None:
        raise InputError(
            f"the Trainer gives only labels and logits, and {spec.kind} needs more inputs than "
            "those"
        )
    settings.choice("shift", shift, (None, False, True))
    settings.choice("class_axis", class_axis, (None, 1, -1))
    head_places = _head_places(head)
    assumes_logits = _expects_probabilities(spec.task)
    counts = empty_accumulator(_for_logits(spec)) if assumes_logits else template.empty_like()
    evaluator = _TrainerEvaluator(
        counts=counts,
        metrics=metrics,
        keys=_result_keys(list(overall_values(counts, metrics)), rename or {}),
        shift=shift,
        class_axis=class_axis,
        head_places=head_places,
        expected_rows=expected_rows,
        assumes_logits=assumes_logits,
    )

    def compute(prediction: Any, compute_result: bool = True) -> dict[str, float]:
        return evaluator.compute(prediction, compute_result)

    return compute


@dataclass(eq=False)
class _TrainerEvaluator:
    """The checked options of `compute_metrics`, and the counts of the evaluation in progress."""

    counts: Accumulator
    metrics: Sequence[MetricOrName]
    keys: Mapping[str, str]
    """The key of each metric in the result, by its name."""
    shift: bool | None
    class_axis: int | None
    head_places: tuple[int, int] | None
    expected_rows: int | None
    assumes_logits: bool
    observations: Observations = field(default_factory=Observations)
    evaluation_id: tuple[Any, int] = (None, 0)

    def compute(self, prediction: Any, is_last: bool) -> dict[str, float]:
        """Count an EvalPrediction. After an evaluation's last, return the metrics and reset."""
        evaluation_id = _current_evaluation_id()
        if evaluation_id != self.evaluation_id:  # The one before may have been interrupted.
            self.evaluation_id = evaluation_id
            self._reset()
        try:
            for labels, outputs in batches_in(prediction):
                self._count(*pick_head(labels, outputs, self.head_places))
            if not is_last:
                return {}
            self.observations.check()
            check_rows(self.counts.rows, self.expected_rows)
            values = overall_values(self.counts, self.metrics)
        except BaseException:
            self._reset()
            raise
        self._reset()
        return {self.keys.get(name, name): value for name, value in values.items()}

    def _count(self, labels: Array, outputs: Any) -> None:
        task = self.counts.spec.task
        labels, outputs = with_classes_last(task, labels, outputs, self.class_axis)
        if self.shift is None:
            self.observations.see_unshifted(task, labels, outputs)
        if self.assumes_logits and are_scores(outputs):
            self.observations.see_assumed_logits(outputs)
        if self.shift:
            labels = next_tokens(labels)
        self.counts.update(**update_arguments(task, labels, outputs))

    def _reset(self) -> None:
        self.counts.reset()
        self.observations = Observations()


def _result_keys(names: list[str], rename: Mapping[str, str]) -> dict[str, str]:
    """Return the key of each metric by its name, or raise if `rename` does not fit the names."""
    for name in rename:
        if name not in names:
            raise InputError(f"rename has {brief(name)}, which is not among {brief(names)}")
    keys = {name: rename.get(name, name) for name in names}
    if len(set(keys.values())) < len(keys):
        raise InputError("rename gives two metrics the same key")
    return keys


def _head_places(head: Head) -> tuple[int, int] | None:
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
        probability = np.minimum(spec.task.settings["threshold"], 1)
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
