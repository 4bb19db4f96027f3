"""Refusing an evaluation by the Trainer that contradicts the settings which were left out."""

from __future__ import annotations

import inspect
import traceback
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.libraries import is_a
from streameval.inputs.values import Array
from streameval.integrations._expected_rows import (
    RowsByMember,
    check_expected_rows,
    expected_by_member,
)
from streameval.integrations._members import AnyAccumulator
from streameval.integrations._trainer_outputs import PADDING, to_numpy
from streameval.state.task_specs import TaskSpec

_SHIFT_REMEDY = (
    "pass shift=True if the model predicts the next token, or shift=False if it predicts each "
    "position's own label"
)

_LANGUAGE_MODEL_CLASSES = 1_000
"""From this many classes, labels for each token are likely to be a language model's."""
_MIN_PERFECT_TOKENS = 4
"""Predicting every next token shows a language model, if there are at least this many."""
_STANDARD_ERRORS = 4
"""How far the next token's hits must lead, to rule out chance."""


class Observations:
    """What the batches of one evaluation have shown so far. No single batch need be telling."""

    def __init__(self) -> None:
        self._are_all_probabilities: bool | None = None
        self._tokens = 0
        self._own_hits = 0
        self._next_hits = 0

    def see_assumed_logits(self, outputs: Any) -> None:
        """Note whether outputs that are taken for logits might be probabilities."""
        if self._are_all_probabilities is not False and 0 not in outputs.shape:
            # The Trainer pads the outputs of shorter sequences.
            fits = ((outputs >= 0) & (outputs <= 1)) | (outputs == PADDING)
            self._are_all_probabilities = bool(fits.all())

    def see_unshifted(self, task: TaskSpec, labels: Array, outputs: Any) -> None:
        """Note whether a batch that came without `shift=` might be a language model's.

        Raise at once if its tokens have as many classes as such a model has.
        """
        if task.name != "multiclass" or labels.ndim != 2 or labels.shape[1] < 2:
            return
        has_class_axis = outputs.ndim > labels.ndim
        classes = outputs.shape[-1] if has_class_axis else labels.max(initial=0) + 1
        if classes >= _LANGUAGE_MODEL_CLASSES and not task.declared.is_text:
            raise InputError(
                f"each token has one of {int(classes):,} classes, as in a language model; "
                f"{_SHIFT_REMEDY}"
            )
        predicted = to_numpy(outputs.argmax(-1) if has_class_axis else outputs)
        if predicted.shape == labels.shape:
            self._count_hits(labels, predicted)

    def _count_hits(self, labels: Array, predicted: Array) -> None:
        """Count how often a position's prediction is its own label, and how often the next."""
        own_labels = labels[:, :-1]
        next_labels = labels[:, 1:]
        predicted = predicted[:, :-1]
        are_labelled = (own_labels != PADDING) & (next_labels != PADDING)
        self._tokens += int(are_labelled.sum())
        self._own_hits += int((are_labelled & (predicted == own_labels)).sum())
        self._next_hits += int((are_labelled & (predicted == next_labels)).sum())

    def check(self) -> None:
        """Raise if the evaluation as a whole contradicts what was assumed."""
        if self._are_all_probabilities:
            raise InputError(
                "the Trainer gives logits, but every output lies between 0 and 1; if they are "
                'logits, make the template with scores="logit", and if '
                "preprocess_logits_for_metrics makes them probabilities, have it return the logits"
            )
        lead = self._next_hits - self._own_hits
        is_past_chance = lead > _STANDARD_ERRORS * np.sqrt(self._next_hits + self._own_hits)
        is_perfect = self._next_hits == self._tokens and self._tokens >= _MIN_PERFECT_TOKENS
        if lead > self._own_hits and (is_past_chance or is_perfect):
            raise InputError(
                f"the predictions match the next token at {self._next_hits:,} positions, and their "
                f"own at only {self._own_hits:,}; {_SHIFT_REMEDY}"
            )


def check_rows(counts: AnyAccumulator, expected_rows: RowsByMember) -> None:
    """Raise if the rows are not those expected, or if the Trainer may have repeated some."""
    remedy = (
        "an IterableDataset with no length is padded on several ranks unless dispatch_batches=True"
    )
    check_expected_rows(counts, expected_rows, f"note that {remedy}")
    if not expected_by_member(counts, expected_rows) and _may_pad(_trainers_loader()):
        raise InputError(
            f"some rows may count twice: {remedy}; set that in accelerator_config, give the "
            "dataset a __len__, or check the total with expected_rows="
        )


def _trainers_loader() -> Any:
    """Return the loader of the evaluation that has called us, which the Trainer does not pass."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "evaluation_loop":
            return frame.f_locals.get("dataloader")
    return None


def _may_pad(loader: Any) -> bool:
    """Return whether accelerate pads a loader's dataset, and the Trainer cannot cut that off."""
    shard: Any = getattr(loader, "dataset", None)
    if not is_a(shard, "accelerate.data_loader", "IterableDatasetShard"):
        return False
    return not (shard.drop_last or hasattr(shard.dataset, "__len__"))
