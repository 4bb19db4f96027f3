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

from lightning.pytorch import Callback, LightningModule, Trainer

from streameval import storage
from streameval.accumulators.base import Accumulator, overall_values, spec_of_template
from streameval.errors import InputError, brief
from streameval.integrations._batches import checksum
from streameval.integrations._layouts import without_padding
from streameval.integrations._lightning_loaders import (
    evaluation_loaders,
    padding_mask_of_step,
    training_loader,
)
from streameval.integrations._padding import PADDING_IS_UNKNOWN
from streameval.integrations._ranks import (
    LoaderStatus,
    RankCounts,
    check_ranks,
    gather_counts,
    without_replicas,
    world_size,
)
from streameval.integrations._samplers import place_among_shards
from streameval.integrations._step_outputs import arguments_in, pick_outputs
from streameval.metrics.metric import MetricOrName
from streameval.state import settings

__all__ = ["Evaluate"]

Stage: TypeAlias = Literal["train", "val", "test"]

ExpectedRows: TypeAlias = int | Sequence[int] | None

_HOOK_NAMES = {"train": "train", "val": "validation", "test": "test"}
"""What each stage is called in the names of Lightning's hooks."""


class Evaluate(Callback):
    """A Lightning callback that counts what each step returns, and logs metrics each epoch.

    Have the step return a dict of the arguments of `update`, such as
    `{"y_true": y, "y_score": logits}`, or None to skip a batch. The counts of all ranks are merged.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. Its rows are not
            copied, and it is not changed.
        *metrics: Names such as "f1_macro", or `Metric` objects. With none, the task's usual metrics
            are used.
        stage: The loop to count, which is "train", "val" or "test", or a list of those.
        key: The name under which a larger output holds the dict, or a function from the output to
            the dict. By default the output is the dict.
        prefix: The start of each logged name. By default it is the stage, as in `val_f1_macro`.
        prog_bar: Whether to show the metrics in the progress bar.
        on_step: Whether to also log each batch's own values.
        expected_rows: How many rows all the ranks should count in an epoch. It is a number, a list
            with one for each loader, or a dict of those by stage. By default it is not checked.
        batch_axis: For a step that flattens its tensors, 0 if they were batch-major and 1 if they
            were time-major. It tells which rows belong to examples that a sampler repeated.
        already_sharded: True if you shard the loader yourself, and it repeats no row across ranks.
        train_loader: With several training loaders, the position or name of the one whose rows are
            counted.

    Attributes:
        results: The last epoch's accumulators, as a list with one for each loader.
        by_stage: A dict with such a list for each stage.

    Raises:
        InputError: If a setting is invalid, or the template does not have one of the metrics.

    Example:
        >>> import streameval as se
        >>> from streameval.integrations.lightning import Evaluate
        >>> callback = Evaluate(se.Multiclass(3), "f1_macro", stage=["val", "test"])
        >>> callback.results  # It fills once Trainer(callbacks=[callback]) has run an epoch.
        []
    """

    # A callback that was pickled by release 1.1 lacks these attributes.
    _already_sharded = False
    _train_loader: int | str | None = None

    def __init__(
        self,
        template: Accumulator,
        *metrics: MetricOrName,
        stage: Stage | Sequence[Stage] = "val",
        key: str | Callable[[Any], Any] | None = None,
        prefix: str | None = None,
        prog_bar: bool = False,
        on_step: bool = False,
        expected_rows: ExpectedRows | Mapping[str, ExpectedRows] = None,
        batch_axis: Literal[0, 1] | None = None,
        already_sharded: bool = False,
        train_loader: int | str | None = None,
    ) -> None:
        spec_of_template(template)
        self.results: list[Accumulator] = []
        self.by_stage: dict[str, list[Accumulator]] = {}
        self._template = template.empty_like()
        self._metrics = metrics
        self._key = key
        self._prog_bar = prog_bar
        self._on_step = on_step
        self._expected_rows = expected_rows
        self._batch_axis = settings.choice("batch_axis", batch_axis, (None, 0, 1))
        self._already_sharded = settings.choice("already_sharded", already_sharded, (False, True))
        self._train_loader = train_loader
        names = overall_values(self._template, metrics)
        self._prefixes = _prefixes_by_stage(stage, prefix)
        self._logged = [start + name for start in self._prefixes.values() for name in names]
        self._epochs: dict[str, _Epoch] = {}
        # Only the hooks of the counted stages are defined.
        for counted_stage in self._prefixes:
            self._epochs[counted_stage] = _Epoch(self._template)
            hook = _HOOK_NAMES[counted_stage]
            setattr(self, f"on_{hook}_epoch_start", partial(self._start, counted_stage))
            setattr(self, f"on_{hook}_batch_end", partial(self._update, counted_stage))
            setattr(self, f"on_{hook}_epoch_end", partial(self._end, counted_stage))

    @property
    def state_key(self) -> str:
        """The name under which a checkpoint holds this callback's counts."""
        key = getattr(self._key, "__name__", self._key)
        # Checkpoints are found by this key, so it leaves out what earlier releases did not save.
        header, arrays = storage.decode(self._template.to_bytes())
        template = storage.encode(_without_hints(header), arrays)
        described = repr((key, self._logged)).encode() + template
        return f"Evaluate-{'-'.join(self._prefixes)}-{zlib.crc32(described):08x}"

    def state_dict(self) -> dict[str, Any]:
        """Return all ranks' counts of the training epoch. Lightning calls this on every rank."""
        if "train" not in self._epochs:
            return {}
        epoch = self._epochs["train"]
        return epoch.total(epoch.gather(0)).state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume the training epoch from a checkpoint's counts."""
        self._epochs["train"] = _Epoch(self._template, is_resumed=True)
        self._epochs["train"].restored.load_state_dict(state_dict)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Refuse callbacks that would log the same name, and warn if none counts this stage."""
        callbacks: Any = trainer.callbacks
        evaluators = [callback for callback in callbacks if isinstance(callback, Evaluate)]
        for earlier in evaluators[: evaluators.index(self)]:
            for name in self._logged:
                if name in earlier._logged:
                    raise InputError(f"two callbacks would log {brief(name)}; give one a prefix=")
        running = {"validate": "val", "test": "test"}.get(stage)
        is_counted = any(running in evaluator._epochs for evaluator in evaluators)
        if running and not is_counted and self is evaluators[0]:
            warnings.warn(
                f"Evaluate counts nothing in trainer.{stage}(); add {running!r} to its stage=",
                stacklevel=2,
            )

    def _start(self, stage: str, trainer: Trainer, module: LightningModule) -> None:
        """Begin an epoch with no counts, unless it is resumed from a checkpoint."""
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
        """Count what one step has returned, without any repeated examples."""
        loaders = self._loaders(trainer, stage)
        if dataloader_idx is None and len(loaders) > 1:
            raise InputError(
                "this CombinedLoader gives a step several loaders' batches at once, and may repeat "
                'or drop some; make it with mode="sequential"'
            )
        dataloader_idx = dataloader_idx or 0
        suffix, loader = list(loaders.items())[dataloader_idx]
        epoch = self._epochs[stage]
        status = epoch.statuses[dataloader_idx]
        if epoch.is_resumed:
            epoch.resume(loader, batch_idx)
        is_real = padding_mask_of_step(loader, batch_idx - epoch.skipped_batches)
        if not status.has_batches:
            is_padding_known = is_real is not None
            self._see_first_batch(status, trainer, stage, loader, batch, is_padding_known)

        outputs = pick_outputs(outputs, self._key)
        if outputs is None:
            return
        status.has_outputs = True
        if is_real is not None and len(is_real) and not is_real.any():
            return  # The whole batch is padding.
        arguments = arguments_in(outputs, self._template.spec)
        if status.shard is not None:
            status.labels_checksum = checksum(arguments["y_true"], status.labels_checksum)
        if is_real is not None and not is_real.all():
            try:
                arguments = without_padding(arguments, is_real, batch, self._batch_axis)
            except InputError as error:
                # Only the ranks that have padding find out, so all raise it at the epoch's end.
                status.error = str(error)
                return

        if self._on_step and not trainer.sanity_checking:
            step = self._template.empty_like().update(**arguments)
            epoch.counts[dataloader_idx].merge(step)
            self._log(module, stage, self._step_values(step), f"_step{suffix}", on_step=True)
        else:
            epoch.counts[dataloader_idx].update(**arguments)

    def _see_first_batch(
        self,
        status: LoaderStatus,
        trainer: Trainer,
        stage: str,
        loader: Any,
        batch: Any,
        is_padding_known: bool,
    ) -> None:
        """Find out whether other ranks may read the same rows, and note that in `status`."""
        status.has_batches = True
        ranks = world_size()
        strategy = trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": ranks}
        shard, shards = place_among_shards(loader) or (strategy["rank"], strategy["num_replicas"])
        if not is_padding_known and shards > 1:
            is_checked = self._expected_rows_of(stage) is not None
            if not (is_checked or self._already_sharded):
                raise InputError(
                    f"{PADDING_IS_UNKNOWN}; give each rank its own rows with no padding, and then "
                    "pass expected_rows= to have the total checked, or already_sharded=True"
                )
            status.is_unchecked = not is_checked or self._epochs[stage].skipped_batches > 0
        if shards < ranks:
            status.shard = shard
        # Ranks that the strategy gives the same rows may still augment them differently.
        if shards < strategy["num_replicas"] or status.is_unchecked:
            status.first_batch_checksum = checksum(batch)

    def _end(self, stage: str, trainer: Trainer, module: LightningModule) -> None:
        """Merge the ranks' counts of an epoch, check them, and log their metrics."""
        epoch = self._epochs[stage]
        self._epochs[stage] = _Epoch(self._template)
        if trainer.sanity_checking:
            return
        suffixes = list(self._loaders(trainer, stage))
        expected_rows = self._expected_rows_by_loader(stage, len(suffixes))
        ranks_by_loader = [epoch.gather(index) for index in range(len(suffixes))]
        for ranks in ranks_by_loader:
            check_ranks(ranks)
        totals = [epoch.total(ranks) for ranks in ranks_by_loader]
        if not epoch.restored.rows:
            _check_some_step_had_outputs(stage, ranks_by_loader)
        for total, rows in zip(totals, expected_rows, strict=True):
            if rows not in (None, total.rows) and not epoch.skipped_batches:
                raise InputError(f"expected_rows is {rows:,}, but the ranks counted {total.rows:,}")
        self.results = totals
        self.by_stage[stage] = totals
        for total, suffix, ranks in zip(totals, suffixes, ranks_by_loader, strict=True):
            if total.rows or any(rank.status.has_outputs for rank in ranks):
                values = overall_values(total, self._metrics)
                self._log(module, stage, values, suffix, on_step=False)

    def _loaders(self, trainer: Trainer, stage: str) -> dict[str, Any]:
        """Return a stage's loaders, each under the suffix of its logged names."""
        if stage == "train":
            return {"": training_loader(trainer.train_dataloader, self._train_loader)}
        return evaluation_loaders(getattr(trainer, f"{stage}_dataloaders"))

    def _expected_rows_of(self, stage: str) -> ExpectedRows:
        if isinstance(self._expected_rows, Mapping):
            return self._expected_rows.get(stage)
        return self._expected_rows

    def _expected_rows_by_loader(self, stage: str, loaders: int) -> Sequence[int | None]:
        expected = self._expected_rows_of(stage)
        if not isinstance(expected, Sequence):
            return [expected] * loaders
        if len(expected) != loaders:
            raise InputError(f"expected_rows has {len(expected)} values for {loaders} loaders")
        return expected

    def _step_values(self, step: Accumulator) -> dict[str, float]:
        """Return the metrics of one batch, without any that name a label which it lacks."""
        if not self._metrics:
            return overall_values(step)
        values: dict[str, float] = {}
        for metric in self._metrics:
            with suppress(InputError):
                values |= overall_values(step, [metric])
        return values

    def _log(
        self,
        module: LightningModule,
        stage: str,
        values: dict[str, float],
        suffix: str,
        on_step: bool,
    ) -> None:
        """Log each value, and give callbacks an alias for a name that a file name cannot hold."""
        log = partial(
            module.log,
            on_step=on_step,
            on_epoch=not on_step,
            add_dataloader_idx=False,
            batch_size=1,
        )
        prefix = self._prefixes[stage]
        aliases = [_as_identifier(name) for name in values]
        for (name, value), alias in zip(values.items(), aliases, strict=True):
            log(prefix + name + suffix, value, prog_bar=self._prog_bar)
            if alias != name and aliases.count(alias) == 1:
                log(prefix + alias + suffix, value, logger=False)


class _Epoch:
    """One stage's counts on this rank, by the index of their loader."""

    def __init__(self, template: Accumulator, is_resumed: bool = False) -> None:
        self.counts = defaultdict[int, Accumulator](template.empty_like)
        self.statuses = defaultdict[int, LoaderStatus](LoaderStatus)
        self.is_resumed = is_resumed
        """Whether it is from a checkpoint, and has had no batch since."""
        self.restored = template.empty_like()
        """The checkpoint's counts, which are of all ranks."""
        self.skipped_batches = 0
        """How far the batches' numbers are ahead of a loader that has started again."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Open a pickle. One from release 1.1 has no statuses and no restored counts."""
        counts = state["counts"]
        empty = _Epoch(counts.default_factory())
        for name, default in vars(empty).items():
            setattr(self, name, state.get(name, default))

    def resume(self, loader: Any, batch_idx: int) -> None:
        """Keep the checkpoint's counts only if the loader goes on from where they end."""
        self.is_resumed = False
        if not (batch_idx and hasattr(loader, "load_state_dict")):
            self.restored.reset()
            self.skipped_batches = batch_idx

    def gather(self, loader_index: int) -> list[RankCounts]:
        """Return every rank's counts of one loader. Every rank must call this."""
        return gather_counts(self.counts[loader_index], self.statuses[loader_index])

    def total(self, ranks: list[RankCounts]) -> Accumulator:
        """Return the sum of the ranks' counts, in which rows that several read count once."""
        return self.restored.copy().merge(*without_replicas(ranks))


def _check_some_step_had_outputs(stage: str, ranks_by_loader: list[list[RankCounts]]) -> None:
    """Raise if an epoch had batches, but no step on any rank returned anything to count."""
    statuses = [rank.status for ranks in ranks_by_loader for rank in ranks]
    has_batches = any(status.has_batches for status in statuses)
    has_outputs = any(status.has_outputs for status in statuses)
    if has_batches and not has_outputs:
        raise InputError(
            f"{_HOOK_NAMES[stage]} steps returned nothing to count for a whole epoch; return a "
            'dict such as {"y_true": y, "y_score": logits}, say with key= where the output holds '
            f"it, or leave {stage!r} out of stage="
        )


def _prefixes_by_stage(stage: Stage | Sequence[Stage], prefix: str | None) -> dict[str, str]:
    """Return the start of each stage's logged names, given the options `stage` and `prefix`."""
    stages: list[Any] = [stage] if isinstance(stage, str) else list(stage)
    if not stages:
        stages = [stage]  # An empty list is refused like any other wrong value.
    if prefix is None:
        prefix = "{stage}_"
    elif len(stages) > 1 and "{stage}" not in prefix:
        prefix += "{stage}_"
    prefixes = {}
    for name in stages:
        settings.choice("stage", name, list(_HOOK_NAMES))
        prefixes[name] = prefix.replace("{stage}", name)
    return prefixes


def _as_identifier(name: str) -> str:
    """Return a metric's name as a field of a checkpoint's file name: "recall[3]" as "recall_3"."""
    name = name.removesuffix("]").replace("[-", "[minus_")
    return re.sub(r"\W+", "_", name)


def _without_hints(header: Any) -> Any:
    """Return a saved state's header with no "hints" entry at any depth."""
    if not isinstance(header, dict):
        return header
    return {name: _without_hints(value) for name, value in header.items() if name != "hints"}
