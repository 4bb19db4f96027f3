"""Checking `expected_rows`, also in an epoch that Lightning's options have cut short."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from lightning.pytorch import Trainer
from lightning.pytorch.utilities.data import sized_len

from streameval.accumulators.collection import Collection
from streameval.errors import InputError, brief
from streameval.integrations._members import AnyAccumulator, members_of

RowsOfLoader: TypeAlias = int | Mapping[str, int] | None
ExpectedRows: TypeAlias = RowsOfLoader | Sequence[RowsOfLoader]

_STAGES = ("train", "val", "test")


def expected_in_stage(expected: Any, stage: str) -> ExpectedRows:
    """Return the part of the option `expected_rows` that applies to a stage."""
    if isinstance(expected, Mapping) and any(name in _STAGES for name in expected):
        return expected.get(stage)
    return expected


def expected_by_loader(expected: ExpectedRows, loaders: int) -> Sequence[RowsOfLoader]:
    """Return what is expected of each of a stage's loaders."""
    if not isinstance(expected, Sequence):
        return [expected] * loaders
    if len(expected) != loaders:
        raise InputError(f"expected_rows has {len(expected)} values for {loaders} loaders")
    return expected


def check_rows(total: AnyAccumulator, expected: RowsOfLoader, is_cut_short: bool) -> None:
    """Raise unless the rows are as many as expected, or in an epoch that was cut short, no more."""
    members = members_of(total)
    by_member = expected if isinstance(expected, Mapping) else dict.fromkeys(members, expected)
    for name, rows in by_member.items():
        if name not in members:
            raise InputError(f"expected_rows names {brief(name)}, which is no stage or member")
        counted = members[name].rows
        if rows is None or counted == rows or (is_cut_short and counted < rows):
            continue
        message = f"expected_rows is {rows:,}, but the ranks counted {counted:,}"
        if isinstance(total, Collection):
            message += f" for {brief(name)}; if members differ in rows, give a dict by member"
        raise InputError(message)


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
