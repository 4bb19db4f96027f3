"""Lightning: a callback that counts what a step returns, and logs it at the epoch's end."""

from __future__ import annotations

import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Sized
from contextlib import suppress
from functools import partial
from typing import Any, Literal, TypeAlias

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import CombinedLoader

from streameval import storage
from streameval.accumulators.base import Accumulator, spec_of_template
from streameval.accumulators.handle import Handle
from streameval.errors import InputError, brief
from streameval.integrations._batches import checksum
from streameval.integrations._padding import (
    UNKNOWN,
    is_loader,
    may_pad,
    place_among_shards,
    real_examples,
)
from streameval.integrations._ranks import (
    Reading,
    check_readings,
    gather_counts,
    without_replicas,
    world_size,
)
from streameval.integrations._step_outputs import arguments_in, unpadded
from streameval.metrics.metric import Named
from streameval.state import settings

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
    `already_sharded` says that a loader which you shard yourself repeats no row across ranks. Of
    several training loaders, `train_loader` is the place or name of the one whose rows count.

    `results` has the last epoch's accumulator for each loader, and `by_stage` each stage's.

    >>> import streameval as se
    >>> from streameval.integrations.lightning import Evaluate
    >>> Evaluate(se.Multiclass(3), "f1_macro", stage=["val", "test"], prog_bar=True).results
    []
    """

    _already_sharded = False
    _train_loader: int | str | None = None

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
        already_sharded: bool = False,
        train_loader: int | str | None = None,
    ) -> None:
        spec_of_template(template)
        self.results: list[Accumulator] = []
        self.by_stage: dict[str, list[Accumulator]] = {}
        self._template, self._metrics, self._key = template.empty_like(), metrics, key
        self._prog_bar, self._on_step, self._expected_rows = prog_bar, on_step, expected_rows
        self._batch_axis = settings.choice("batch_axis", batch_axis, (None, 0, 1))
        self._already_sharded = settings.choice("already_sharded", already_sharded, (False, True))
        self._train_loader = train_loader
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
        # Checkpoints are found by this key, so it leaves out what earlier releases did not save.
        header, arrays = storage.decode(self._template.to_bytes())
        template = storage.encode(_without_hints(header), arrays)
        described = repr((key, self._logged)).encode() + template
        return f"Evaluate-{'-'.join(self._prefixes)}-{zlib.crc32(described):08x}"

    def state_dict(self) -> dict[str, Any]:
        """Lightning calls this on every rank, and saves the first's."""
        if "train" not in self._epochs:
            return {}
        epoch = self._epochs["train"]
        return epoch.total(epoch.gathered(0)).state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._epochs["train"] = _Epoch(self._template, is_resumed=True)
        self._epochs["train"].restored.load_state_dict(state_dict)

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
        loaders = self._loaders(trainer, stage)
        if dataloader_idx is None and len(loaders) > 1:
            raise InputError(
                "this CombinedLoader gives a step several loaders' batches at once, and may repeat "
                'or drop some; make it with mode="sequential"'
            )
        dataloader_idx = dataloader_idx or 0
        suffix, loader = list(loaders.items())[dataloader_idx]
        epoch = self._epochs[stage]
        reading = epoch.readings[dataloader_idx]
        if epoch.is_resumed:
            epoch.resume(loader, batch_idx)
        real = _real_examples(loader, batch_idx - epoch.skipped_batches)
        if not reading.has_batches:
            self._begin_reading(reading, trainer, stage, loader, batch, is_known=real is not None)
        outputs = self._picked(outputs)
        if outputs is None:
            return
        reading.has_outputs = True
        if real is not None and len(real) and not real.any():
            return
        arguments = arguments_in(outputs, Handle(self._template))
        if reading.shard is not None:
            reading.true_labels = checksum(arguments["y_true"], reading.true_labels)
        if real is not None and not real.all():
            try:
                arguments = unpadded(arguments, real, batch, self._batch_axis)
            except InputError as error:  # Only the ranks that have padding find out.
                reading.refusal = str(error)
                return
        if self._on_step and not trainer.sanity_checking:
            step = self._template.empty_like().update(**arguments)
            epoch.counts[dataloader_idx].merge(step)
            self._log(module, stage, step, f"_step{suffix}", on_step=True)
        else:
            epoch.counts[dataloader_idx].update(**arguments)

    def _begin_reading(
        self,
        reading: Reading,
        trainer: Trainer,
        stage: str,
        loader: Any,
        batch: Any,
        is_known: bool,
    ) -> None:
        """At a loader's first batch, find out whether other ranks may read the same rows."""
        reading.has_batches = True
        ranks = world_size()
        strategy = trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": ranks}
        shard, shards = place_among_shards(loader) or (strategy["rank"], strategy["num_replicas"])
        if not is_known and shards > 1:
            is_checked = self._expected_of(stage) is not None
            if not (is_checked or self._already_sharded):
                raise InputError(
                    f"{UNKNOWN}; give each rank its own rows with no padding, and then pass "
                    "expected_rows= to have the total checked, or already_sharded=True"
                )
            reading.is_unchecked = not is_checked or self._epochs[stage].skipped_batches > 0
        if shards < ranks:
            reading.shard = shard
        # Ranks that the strategy gives the same rows may still augment them differently.
        if shards < strategy["num_replicas"] or reading.is_unchecked:
            reading.first_batch = checksum(batch)

    def _expected_of(self, stage: str) -> Rows:
        asked = self._expected_rows
        return asked.get(stage) if isinstance(asked, Mapping) else asked

    def _loaders(self, trainer: Trainer, stage: str) -> dict[str, Any]:
        """Return a stage's loaders, each by the end of its logged names."""
        if stage == "train":
            return {"": _training_loader(trainer.train_dataloader, self._train_loader)}
        return _evaluation_loaders(getattr(trainer, f"{stage}_dataloaders"))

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
        suffixes = list(self._loaders(trainer, stage))
        asked = self._expected_of(stage)
        expected = asked if isinstance(asked, Sequence) else [asked] * len(suffixes)
        if len(expected) != len(suffixes):
            raise InputError(
                f"expected_rows has {len(expected)} values for {len(suffixes)} loaders"
            )
        gathered = [epoch.gathered(index) for index in range(len(suffixes))]
        for ranks in gathered:
            check_readings(ranks)
        totals = [epoch.total(ranks) for ranks in gathered]
        readings = [reading for ranks in gathered for _, reading in ranks]
        has_batches = any(reading.has_batches for reading in readings)
        has_outputs = any(reading.has_outputs for reading in readings)
        if has_batches and not (has_outputs or epoch.restored.rows):
            raise InputError(
                f"{_HOOKS[stage]} steps returned nothing to count for a whole epoch; return a dict "
                'such as {"y_true": y, "y_score": logits}, say with key= where the output holds '
                f"it, or leave {stage!r} out of stage="
            )
        for total, rows in zip(totals, expected, strict=True):
            if rows not in (None, total.rows) and not epoch.skipped_batches:
                raise InputError(f"expected_rows is {rows:,}, but the ranks counted {total.rows:,}")
        self.results = self.by_stage[stage] = totals
        for total, suffix, ranks in zip(totals, suffixes, gathered, strict=True):
            if total.rows or any(reading.has_outputs for _, reading in ranks):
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
        self.counts = defaultdict[int, Accumulator](template.empty_like)
        self.readings = defaultdict[int, Reading](Reading)
        self.is_resumed = is_resumed
        """Whether it is from a checkpoint, and has had no batch since."""
        self.restored = template.empty_like()
        """The checkpoint's counts, which are of all ranks."""
        self.skipped_batches = 0
        """How far the batches' numbers are ahead of a loader that has started again."""

    def resume(self, loader: Any, batch_idx: int) -> None:
        """Keep the checkpoint's counts only if the loader goes on from where they end."""
        self.is_resumed = False
        if not (batch_idx and hasattr(loader, "load_state_dict")):
            self.restored.reset()
            self.skipped_batches = batch_idx

    def gathered(self, index: int) -> list[tuple[Accumulator, Reading]]:
        """Return every rank's counts of one loader. Every rank must call this."""
        return gather_counts(self.counts[index], self.readings[index])

    def total(self, gathered: list[tuple[Accumulator, Reading]]) -> Accumulator:
        """Return the sum of the ranks' counts, in which rows that several read count once."""
        return self.restored.copy().merge(*without_replicas(gathered))


def _real_examples(loader: Any, index: int) -> Any:
    if not is_loader(loader):
        return None
    if may_pad(loader) and isinstance(loader, Sized):
        index %= len(loader)  # Beside a longer training loader, this one goes round again.
    return real_examples(loader, index)


def _without_hints(header: Any) -> Any:
    if not isinstance(header, dict):
        return header
    return {name: _without_hints(value) for name, value in header.items() if name != "hints"}


def _prefix(prefix: str | None, stage: Any, is_one_of_many: bool) -> str:
    if prefix is None or (is_one_of_many and "{stage}" not in prefix):
        return f"{prefix or ''}{stage}_"
    return prefix.replace("{stage}", stage)


def _training_loader(given: Any, chosen: int | str | None) -> Any:
    """Return the loader whose rows a training step returns. It takes all their batches at once."""
    loaders = CombinedLoader(given).flattened
    if chosen is None:
        if len(loaders) > 1 and any(map(may_pad, loaders)):
            raise InputError(
                "to remove padding, it must be known which training loader's rows the step "
                "returns; give its place or name in train_loader=, or if the step returns those "
                "of several, shard them with DistributedSampler(drop_last=True)"
            )
        unknown = (each for each in loaders if place_among_shards(each) is None)
        return next(unknown, loaders[0])
    if isinstance(given, Mapping) and chosen in given:
        return given[chosen]
    return loaders[settings.choice("train_loader", chosen, range(len(loaders)))]


def _evaluation_loaders(given: Any) -> dict[str, Any]:
    """Return the loaders by the ends of their names. Lightning keeps "/dataloader_idx_"."""
    loaders = CombinedLoader(given).flattened
    if len(loaders) == 1:
        return {"": loaders[0]}
    is_named = isinstance(given, Mapping) and len(given) == len(loaders)
    names = given if is_named else (f"loader_{index}" for index in range(len(loaders)))
    return {f"/{name}": loader for name, loader in zip(names, loaders, strict=True)}
