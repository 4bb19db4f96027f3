"""The `expected_rows` of each stage and loader, and whether Lightning has cut an epoch short."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from lightning.pytorch import Trainer
from lightning.pytorch.utilities.data import sized_len

from streameval.errors import InputError
from streameval.integrations._expected_rows import RowsByMember

ExpectedRows: TypeAlias = RowsByMember | Sequence[RowsByMember]

_STAGES = ("train", "val", "test")


def expected_in_stage(expected: Any, stage: str) -> ExpectedRows:
    """Return the part of the option `expected_rows` that applies to a stage."""
    if isinstance(expected, Mapping) and any(name in _STAGES for name in expected):
        return expected.get(stage)
    return expected


def expected_by_loader(expected: ExpectedRows, loaders: int) -> Sequence[RowsByMember]:
    """Return what is expected of each of a stage's loaders."""
    if not isinstance(expected, Sequence):
        return [expected] * loaders
    if len(expected) != loaders:
        raise InputError(f"expected_rows has {len(expected)} values for {loaders} loaders")
    return expected


def has_batch_limit(trainer: Trainer, stage: str) -> bool:
    """Return whether `limit_*_batches` is set, as `fast_dev_run` and `overfit_batches` also do."""
    limit = getattr(trainer, f"limit_{stage}_batches")
    return isinstance(limit, int) or limit < 1


def is_cut_short(trainer: Trainer, stage: str, loader: Any, batches: int) -> bool:
    """Return whether Lightning may have stopped a loader early, after this many batches."""
    length = sized_len(loader)
    if length is not None and batches >= length:
        return False
    if stage == "train" and (trainer.should_stop or 0 <= trainer.max_steps <= trainer.global_step):
        return True
    return has_batch_limit(trainer, stage) and batches >= getattr(trainer, f"limit_{stage}_batches")
