"""Lightning: a callback that counts what a step returns, and logs it at the epoch's end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import CombinedLoader
from torch.utils.data import DistributedSampler

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.errors import InputError
from streameval.inputs.keys import lists_columns
from streameval.inputs.values import is_row
from streameval.integrations.torch import all_merge, padding_mask

__all__ = ["Evaluate"]


class Evaluate(Callback):
    """Logs `metrics`, or the usual ones, as "val_accuracy" and so on.

    The step returns a dict of `update`'s arguments, such as `{"y_true": y, "y_score": logits}`.
    `results` holds the last epoch's accumulator of all ranks, for each data loader.
    """

    def __init__(
        self, template: Accumulator, *metrics: str, stage: Literal["train", "val", "test"] = "val"
    ) -> None:
        self.results: list[Accumulator] = []
        self._stage = settings.choice("stage", stage, ("train", "val", "test"))
        self._metrics = metrics
        self._counts = defaultdict[int, Accumulator](template.empty_like)
        hook = "validation" if stage == "val" else stage
        setattr(self, f"on_{hook}_epoch_start", self._start)
        setattr(self, f"on_{hook}_batch_end", self._update)
        setattr(self, f"on_{hook}_epoch_end", self._log)

    def _start(self, trainer: Trainer, module: LightningModule) -> None:
        self._counts.clear()

    def _update(
        self,
        trainer: Trainer,
        module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not isinstance(outputs, Mapping) or "y_true" not in outputs:
            raise InputError('the step must return a dict such as {"y_true": y, "y_score": logits}')
        arguments = {name: value for name, value in outputs.items() if not name.endswith("loss")}
        loader = self._loaders(trainer)[dataloader_idx]
        sampler = getattr(getattr(loader, "batch_sampler", None), "sampler", None)
        may_pad = isinstance(sampler, DistributedSampler)
        if may_pad and not (real := padding_mask(loader, batch_idx)).all():
            arguments = {
                name: _unpadded(value, real, name == "by") for name, value in arguments.items()
            }
        self._counts[dataloader_idx].update(**arguments)

    def _log(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.sanity_checking:
            loaders = range(1 if self._stage == "train" else len(self._loaders(trainer)))
            self.results = [all_merge(self._counts[index]) for index in loaders]
            for index, total in enumerate(self.results):
                suffix = f"/dataloader_idx_{index}" if len(loaders) > 1 else ""
                values = Handle(total).measures(self._metrics)
                module.log_dict(
                    {f"{self._stage}_{name}{suffix}": value for name, value in values.items()}
                )
        self._counts.clear()

    def _loaders(self, trainer: Trainer) -> list[Any]:
        loaders = getattr(
            trainer, "train_dataloader" if self._stage == "train" else f"{self._stage}_dataloaders"
        )
        return CombinedLoader(loaders).flattened


def _unpadded(value: Any, real: Any, are_keys: bool = False) -> Any:
    """Padding is at a batch's end, also when each example has been flattened into several rows."""
    if isinstance(value, Mapping):
        return {name: _unpadded(each, real) for name, each in value.items()}
    if are_keys and lists_columns(value):
        return tuple(_unpadded(each, real) for each in value)
    if not is_row(value):
        return value
    if len(value) % len(real):
        raise InputError(
            "to remove padding, the step must return as many rows for each example; drop rows "
            "with mask"
        )
    return value[: len(value) // len(real) * int(real.sum())]
