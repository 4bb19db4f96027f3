"""Lightning: a callback that counts what a step returns, and logs it at the epoch's end."""

from __future__ import annotations

import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, TypeAlias

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import CombinedLoader, move_data_to_device

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator, check_template
from streameval.accumulators.handle import Handle
from streameval.errors import InputError, brief
from streameval.integrations._padding import UNKNOWN, is_loader, real_examples, world_size
from streameval.integrations._step_outputs import arguments_in, unpadded
from streameval.integrations.torch import all_merge
from streameval.metrics.metric import Named

__all__ = ["Evaluate"]

Stage: TypeAlias = Literal["train", "val", "test"]

Rows: TypeAlias = int | Sequence[int] | None

_HOOKS = {"train": "train", "val": "validation", "test": "test"}


class Evaluate(Callback):
    """Counts what each step returns in a copy of `template`, and logs `metrics` for each epoch.

    The step returns a dict of `update`'s arguments, or None to skip a batch. `key` is the name
    under which a larger output holds that dict, or a function from the output to it. `stage` is
    "train", "val" or "test", or a list of those. Names start with `prefix`, which is by default
    "val_" and so on. `prog_bar` shows them, and `on_step` also logs each batch's own values.
    `expected_rows` is checked against all ranks' total: a number, one a loader, or those by stage.
    `batch_axis` is 1 if the step flattens time-major tensors, and 0 if batch-major ones.

    `results` has the last epoch's accumulator for each loader, and `by_stage` each stage's.

    >>> import streameval as se
    >>> from streameval.integrations.lightning import Evaluate
    >>> Evaluate(se.Multiclass(3), "f1_macro", stage=["val", "test"], prog_bar=True).results
    []
    """

    def __init__(
        self,
        template: Accumulator,
        *metrics: Named,
        stage: Stage | Sequence[Stage] = "val",
        key: str | Callable[[Any], Any] | None = None,
        prefix: str | None = None,
        prog_bar: bool = False,
        on_step: bool = False,
        expected_rows: Rows | Mapping[str, Rows] = None,
        batch_axis: Literal[0, 1] | None = None,
    ) -> None:
        check_template(template)
        self.results: list[Accumulator] = []
        self.by_stage: dict[str, list[Accumulator]] = {}
        self._template, self._metrics, self._key = template.empty_like(), metrics, key
        self._prog_bar, self._on_step, self._expected_rows = prog_bar, on_step, expected_rows
        self._batch_axis = settings.choice("batch_axis", batch_axis, (None, 0, 1))
        names = Handle(self._template).measures(metrics)
        stages: list[Any] = [stage] if isinstance(stage, str) else list(stage) or [stage]
        self._prefixes = {
            settings.choice("stage", each, list(_HOOKS)): _prefix(prefix, each, len(stages) > 1)
            for each in stages
        }
        self._logged = [start + name for start in self._prefixes.values() for name in names]
        self._epochs = {each: _Epoch(self._template) for each in self._prefixes}
        for each in self._prefixes:
            setattr(self, f"on_{_HOOKS[each]}_epoch_start", partial(self._start, each))
            setattr(self, f"on_{_HOOKS[each]}_batch_end", partial(self._update, each))
            setattr(self, f"on_{_HOOKS[each]}_epoch_end", partial(self._end, each))

    @property
    def state_key(self) -> str:
        key = getattr(self._key, "__name__", self._key)
        described = repr((key, self._logged)).encode() + self._template.to_bytes()
        return f"Evaluate-{'-'.join(self._prefixes)}-{zlib.crc32(described):08x}"

    def state_dict(self) -> dict[str, Any]:
        """Lightning calls this on every rank, and saves the first's."""
        if "train" not in self._epochs:
            return {}
        return all_merge(self._epochs["train"].counts[0]).state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._epochs["train"] = _Epoch(self._template, is_resumed=True)
        if world_size() == 1 or torch.distributed.get_rank() == 0:
            self._epochs["train"].counts[0].load_state_dict(state_dict)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        callbacks: Any = trainer.callbacks
        ours = [each for each in callbacks if isinstance(each, Evaluate)]
        for other in ours[: ours.index(self)]:
            if shared := [name for name in self._logged if name in other._logged]:
                raise InputError(f"two callbacks would log {brief(shared[0])}; give one a prefix=")
        running = {"validate": "val", "test": "test"}.get(stage)
        if running and self is ours[0] and not any(running in each._epochs for each in ours):
            warnings.warn(
                f"Evaluate counts nothing in trainer.{stage}(); add {running!r} to its stage=",
                stacklevel=2,
            )

    def _start(self, stage: str, trainer: Trainer, module: LightningModule) -> None:
        if not self._epochs[stage].is_resumed:
            self._epochs[stage] = _Epoch(self._template)

    def _update(
        self,
        stage: str,
        trainer: Trainer,
        module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int | None = None,
    ) -> None:
        loaders = _loaders(trainer, stage)
        if dataloader_idx is None and len(loaders) > 1:
            raise InputError(
                "this CombinedLoader gives a step several loaders' batches at once, and may repeat "
                'or drop some; make it with mode="sequential"'
            )
        dataloader_idx = dataloader_idx or 0
        suffix, loader = list(loaders.items())[dataloader_idx]
        if self._epochs[stage].is_resumed and not batch_idx:  # The saved epoch had ended.
            self._epochs[stage] = _Epoch(self._template)
        epoch = self._epochs[stage]
        real = epoch.real_examples(dataloader_idx, loader, batch_idx, batch)
        if (outputs := self._picked(outputs)) is None or (
            real is not None and len(real) and not real.any()
        ):
            return
        arguments = arguments_in(outputs, Handle(self._template))
        if real is not None and not real.all():
            arguments = unpadded(arguments, real, batch, self._batch_axis)
        if self._on_step and not trainer.sanity_checking:
            step = self._template.empty_like().update(**arguments)
            epoch.counts[dataloader_idx].merge(step)
            self._log(module, stage, step, f"_step{suffix}", on_step=True)
        else:
            epoch.counts[dataloader_idx].update(**arguments)

    def _picked(self, outputs: Any) -> Any:
        if outputs is None or (isinstance(outputs, Mapping) and not outputs):
            return None
        if self._key is None or callable(self._key):
            return outputs if self._key is None else self._key(outputs)
        if not isinstance(outputs, Mapping) or self._key not in outputs:
            raise InputError(
                f"the step's output has no {self._key!r}; to skip a batch, set it to None"
            )
        return outputs[self._key]

    def _end(self, stage: str, trainer: Trainer, module: LightningModule) -> None:
        epoch, self._epochs[stage] = self._epochs[stage], _Epoch(self._template)
        if trainer.sanity_checking:
            return
        suffixes = list(_loaders(trainer, stage))
        asked = self._expected_rows
        asked = asked.get(stage) if isinstance(asked, Mapping) else asked
        expected = asked if isinstance(asked, Sequence) else [asked] * len(suffixes)
        if len(expected) != len(suffixes):
            raise InputError(
                f"expected_rows has {len(expected)} values for {len(suffixes)} loaders"
            )
        totals = [epoch.total(index, rows, trainer) for index, rows in enumerate(expected)]
        self.results = self.by_stage[stage] = totals
        for total, suffix in zip(totals, suffixes, strict=True):
            self._log(module, stage, total, suffix, on_step=False)

    def _log(
        self, module: LightningModule, stage: str, acc: Accumulator, suffix: str, on_step: bool
    ) -> None:
        log = partial(module.log, on_step=on_step, on_epoch=not on_step, add_dataloader_idx=False)
        values = {} if on_step and self._metrics else Handle(acc).measures(self._metrics)
        for metric in self._metrics if on_step else ():
            with suppress(InputError):  # One batch may lack a label that the name has.
                values |= Handle(acc).measures([metric])
        # A checkpoint's file name cannot have "recall[3]" or "f0.5" as a field.
        plain = [re.sub(r"\W+", "_", n.removesuffix("]").replace("[-", "[minus_")) for n in values]
        for (name, value), other in zip(values.items(), plain, strict=True):
            log(self._prefixes[stage] + name + suffix, value, prog_bar=self._prog_bar, batch_size=1)
            if other != name and plain.count(other) == 1:
                log(self._prefixes[stage] + other + suffix, value, logger=False, batch_size=1)


class _Epoch:
    """One stage's counts on this rank, by loader."""

    def __init__(self, template: Accumulator, is_resumed: bool = False) -> None:
        self.counts, self.is_resumed = (
            defaultdict[int, Accumulator](template.empty_like),
            is_resumed,
        )
        self._skipped: int | None = None if is_resumed else 0
        self._first_batches: dict[int, int] = {}

    def real_examples(self, index: int, loader: Any, batch_idx: int, batch: Any) -> Any:
        if self._skipped is None:  # A loader with no state of its own starts again when resumed.
            self._skipped = 0 if hasattr(loader, "load_state_dict") else batch_idx
        real = real_examples(loader, batch_idx - self._skipped) if is_loader(loader) else None
        if real is None and world_size() > 1 and index not in self._first_batches:
            text = repr(move_data_to_device(batch, "cpu"))
            self._first_batches[index] = zlib.crc32(text.encode()) + 1
        return real

    def total(self, index: int, expected_rows: int | None, trainer: Trainer) -> Accumulator:
        total = all_merge(self.counts[index], expected_rows=expected_rows)
        if world_size() > 1 and expected_rows is None:
            ours = self._first_batches.get(index, 0), zlib.crc32(self.counts[index].to_bytes())
            marks = trainer.strategy.all_gather(
                torch.tensor(ours, device=trainer.strategy.root_device)
            )
            if ours[0] and total.rows and (marks == marks[0]).all():
                raise InputError(
                    "every rank has read the same rows, so each would count several times; shard "
                    "the loader by rank, or if they do differ, pass expected_rows="
                )
            if ours[0]:
                warnings.warn(f"{UNKNOWN}; check the total with expected_rows=", stacklevel=2)
        return total


def _prefix(prefix: str | None, stage: Any, is_one_of_many: bool) -> str:
    if prefix is None or (is_one_of_many and "{stage}" not in prefix):
        return f"{prefix or ''}{stage}_"
    return prefix.replace("{stage}", stage)


def _loaders(trainer: Trainer, stage: str) -> dict[str, Any]:
    """Each by the end of its logged names. Lightning keeps "/dataloader_idx_" for itself."""
    if stage == "train":  # A training step takes its loaders' batches together.
        first, *others = CombinedLoader(trainer.train_dataloader).flattened
        if others and world_size() > 1:
            warnings.warn("only the padding of the first training loader is removed", stacklevel=2)
        return {"": first}
    given = getattr(trainer, f"{stage}_dataloaders")
    loaders = CombinedLoader(given).flattened
    if len(loaders) == 1:
        return {"": loaders[0]}
    is_named = isinstance(given, Mapping) and len(given) == len(loaders)
    names = given if is_named else (f"loader_{index}" for index in range(len(loaders)))
    return {f"/{name}": loader for name, loader in zip(names, loaders, strict=True)}
