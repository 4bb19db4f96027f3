"""What one evaluation's batches show about settings that the caller left out."""

from __future__ import annotations

import inspect
import traceback
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.libraries import is_a
from streameval.inputs.values import Array

PADDING = -100

SAY_SHIFT = (
    "pass shift=True if the model predicts the next token, or shift=False if it predicts each "
    "position's own label"
)

_FEWEST_TOKENS = 4
_STANDARD_ERRORS = 4


class Observations:
    """Gathers evidence batch by batch, since no single batch need be telling."""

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

    def see_unshifted_tokens(self, labels: Array, predicted: Array) -> None:
        """Count how often a position's prediction is its own label, and how often the next."""
        own = labels[:, :-1]
        following = labels[:, 1:]
        predicted = predicted[:, :-1]
        are_labelled = (own != PADDING) & (following != PADDING)
        self._tokens += int(are_labelled.sum())
        self._own_hits += int((are_labelled & (predicted == own)).sum())
        self._next_hits += int((are_labelled & (predicted == following)).sum())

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
        is_perfect = self._next_hits == self._tokens >= _FEWEST_TOKENS
        if lead > self._own_hits and (is_past_chance or is_perfect):
            raise InputError(
                f"the predictions match the next token at {self._next_hits:,} positions, and their "
                f"own at only {self._own_hits:,}; {SAY_SHIFT}"
            )


def check_rows(rows: int, expected_rows: int | None) -> None:
    """Raise if the rows are not those expected, or if the Trainer may have repeated some."""
    remedy = (
        "an IterableDataset with no length is padded on several ranks unless dispatch_batches=True"
    )
    if expected_rows not in (None, rows):
        raise InputError(
            f"expected_rows is {expected_rows:,}, but {rows:,} were counted; note that {remedy}"
        )
    if expected_rows is None and _may_pad(_trainers_loader()):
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
    shard: Any = getattr(loader, "dataset", None)
    if not is_a(shard, "accelerate.data_loader", "IterableDatasetShard"):
        return False
    return not (shard.drop_last or hasattr(shard.dataset, "__len__"))
