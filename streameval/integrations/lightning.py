"""Lightning: a callback that counts what a step returns, and logs it at the epoch's end."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

from lightning.pytorch import Callback, LightningModule, Trainer

from streameval import storage
from streameval.accumulators.base import overall_values
from streameval.errors import InputError
from streameval.integrations._batches import checksum
from streameval.integrations._expected_rows import check_expected_rows
from streameval.integrations._layouts import members_without_padding
from streameval.integrations._lightning_epoch import Epoch, note_labels
from streameval.integrations._lightning_loaders import (
    evaluation_loaders,
    padding_mask_of_step,
    training_loader,
)
from streameval.integrations._lightning_names import check_apart, log_values, prefixes_by_stage
from streameval.integrations._lightning_rows import (
    ExpectedRows,
    expected_by_loader,
    expected_in_stage,
    has_batch_limit,
    is_cut_short,
)
from streameval.integrations._logged import (
    LoggedMetric,
    logger_names,
    metric_values,
    split_metrics,
)
from streameval.integrations._members import (
    AnyAccumulator,
    check_template,
    has_rows,
    keywords_of,
    members_of,
)
from streameval.integrations._padding import PADDING_IS_UNKNOWN
from streameval.integrations._ranks import LoaderStatus, RankCounts, check_ranks, world_size
from streameval.integrations._samplers import place_among_shards
from streameval.integrations._step_outputs import arguments_by_member, pick_outputs
from streameval.state import settings

__all__ = ["Evaluate"]

Stage: TypeAlias = Literal["train", "val", "test"]

_Epoch = Epoch
"""The name under which pickles from release 1.1 look the class up."""

_HOOK_NAMES = {"train": "train", "val": "validation", "test": "test"}
"""What each stage is called in the names of Lightning's hooks."""


class Evaluate(Callback):
    """A Lightning callback that counts what each step returns, and logs metrics each epoch.

    Have the step return a dict of the arguments of `update`, such as
    `{"y_true": y, "y_score": logits}`, or None to skip a batch. For a `Collection`, return such a
    dict under each member's name. Batches are held on their device, so that steps do not wait for
    a GPU. The counts of all ranks are merged.

    Args:
        template: An accumulator or a `Collection` whose settings are used, such as `Binary()`. Its
            rows are not copied, and it is not changed.
        *metrics: Names such as "f1_macro" or "recall[*]", `Metric` objects, functions from the
            accumulator to a number, or dicts of such functions by name. With none, the task's usual
            metrics are used.
        stage: The loop to count, which is "train", "val" or "test", or a list of those.
        key: The name under which a larger output holds the dict, or a function from the output to
            the dict. By default the output is the dict.
        prefix: The start of each logged name. By default it is the stage, as in `val_f1_macro`.
        prog_bar: Whether to show the metrics in the progress bar.
        on_step: Whether to also log each batch's own values. Each step then waits for the GPU.
        expected_rows: How many rows all the ranks should count in an epoch. It is a number, a list
            with one for each loader, or a dict of those by stage. For a `Collection`, a number
            applies to each member but the means, and may be a dict by member instead. An epoch that
            Lightning cuts short may have fewer rows. By default it is not checked.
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
        template: AnyAccumulator,
        *metrics: LoggedMetric,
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
        check_template(template)
        self.results: list[Any] = []
        self.by_stage: dict[str, list[Any]] = {}
        self._template = template.empty_like()
        self._metrics = metrics
        self._key = key
        self._prog_bar = prog_bar
        self._on_step = on_step
        self._expected_rows = expected_rows
        self._batch_axis = settings.choice("batch_axis", batch_axis, (None, 0, 1))
        self._already_sharded = settings.choice("already_sharded", already_sharded, (False, True))
        self._train_loader = train_loader
        # Functions are not tried here, since they may have no value without rows.
        named, functions = split_metrics(metrics)
        names = list(overall_values(self._template, named)) if named or not functions else []
        names += functions
        self._prefixes = prefixes_by_stage(stage, prefix)
        self._logged = [start + name for start in self._prefixes.values() for name in names]
        logger_names(self._logged)
        self._epochs: dict[str, Epoch] = {}
        # Only the hooks of the counted stages are defined.
        for counted_stage in self._prefixes:
            self._epochs[counted_stage] = Epoch(self._template)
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
        names = list(self._logged)
        for metric in self._metrics:
            if isinstance(metric, str) and "[*]" in metric:  # It may have no labels to name yet.
                names += [prefix + metric for prefix in self._prefixes.values()]
        described = repr((key, names)).encode() + template
        return f"Evaluate-{'-'.join(self._prefixes)}-{zlib.crc32(described):08x}"

    def state_dict(self) -> dict[str, Any]:
        """Return all ranks' counts of the training epoch. Lightning calls this on every rank."""
        if "train" not in self._epochs:
            return {}
        epoch = self._epochs["train"]
        return epoch.total(epoch.gather(0)).state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume the training epoch from a checkpoint's counts."""
        self._epochs["train"] = Epoch(self._template, is_resumed=True)
        self._epochs["train"].restored.load_state_dict(state_dict)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Refuse callbacks that would log the same name, and warn if none counts this stage."""
        evaluators = _evaluators(trainer)
        for earlier in evaluators[: evaluators.index(self)]:
            check_apart(self._logged, earlier._logged)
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
            self._epochs[stage] = Epoch(self._template)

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
        status.batches = batch_idx + 1
        if not status.has_batches:
            is_padding_known = is_real is not None
            self._see_first_batch(status, trainer, stage, loader, batch, is_padding_known)

        outputs = pick_outputs(outputs, self._key)
        if outputs is None:
            return
        status.has_outputs = True
        if is_real is not None and len(is_real) and not is_real.any():
            return  # The whole batch is padding.
        by_member = arguments_by_member(outputs, self._template)
        try:
            if is_real is not None and not is_real.all():
                by_member = members_without_padding(by_member, is_real, batch, self._batch_axis)
            keywords = keywords_of(self._template, by_member)
            if self._on_step and not trainer.sanity_checking:
                note_labels(status, keywords)
                step: Any = self._template.empty_like().update(**keywords)
                epoch.counts[dataloader_idx].merge(step)
                values = self._step_values(step)
                self._log(trainer, module, stage, values, f"_step{suffix}", on_step=True)
            else:
                epoch.defer(dataloader_idx, batch_idx, keywords)
        except (InputError, TypeError) as error:
            epoch.refuse(dataloader_idx, error)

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
            is_checked = expected_in_stage(self._expected_rows, stage) is not None
            if not (is_checked or self._already_sharded):
                raise InputError(
                    f"{PADDING_IS_UNKNOWN}; give each rank its own rows with no padding, and then "
                    "pass expected_rows= to have the total checked, or already_sharded=True"
                )
            is_partial = self._epochs[stage].skipped_batches > 0 or has_batch_limit(trainer, stage)
            status.is_unchecked = not is_checked or is_partial
        if shards < ranks:
            status.shard = shard
        # Ranks that the strategy gives the same rows may still augment them differently.
        if shards < strategy["num_replicas"] or status.is_unchecked:
            status.first_batch_checksum = checksum(batch)

    def _end(self, stage: str, trainer: Trainer, module: LightningModule) -> None:
        """Merge the ranks' counts of an epoch, check them, and log their metrics."""
        epoch = self._epochs[stage]
        self._epochs[stage] = Epoch(self._template)
        loaders = self._loaders(trainer, stage)
        ranks_by_loader = []
        for index, loader in enumerate(loaders.values()):
            status = epoch.statuses[index]
            status.is_cut_short = is_cut_short(trainer, stage, loader, status.batches)
            ranks_by_loader.append(epoch.gather(index))
        if trainer.sanity_checking:
            return  # Its batches have been checked, which is all that they are for.
        for ranks in ranks_by_loader:
            check_ranks(ranks)
        totals = [epoch.total(ranks) for ranks in ranks_by_loader]
        if not has_rows(epoch.restored):
            _check_some_step_had_outputs(stage, ranks_by_loader)
        expected = expected_by_loader(expected_in_stage(self._expected_rows, stage), len(loaders))
        for total, rows, ranks in zip(totals, expected, ranks_by_loader, strict=True):
            if not epoch.skipped_batches:
                is_short = any(rank.status.is_cut_short for rank in ranks)
                check_expected_rows(total, rows, is_cut_short=is_short)
        self.results = totals
        self.by_stage[stage] = totals
        for total, suffix, ranks in zip(totals, loaders, ranks_by_loader, strict=True):
            if has_rows(total) or any(rank.status.has_outputs for rank in ranks):
                values = _counted_values(total, self._metrics)
                self._log(trainer, module, stage, values, suffix, on_step=False)

    def _loaders(self, trainer: Trainer, stage: str) -> dict[str, Any]:
        """Return a stage's loaders, each under the suffix of its logged names."""
        if stage == "train":
            return {"": training_loader(trainer.train_dataloader, self._train_loader)}
        return evaluation_loaders(getattr(trainer, f"{stage}_dataloaders"))

    def _step_values(self, step: AnyAccumulator) -> dict[str, float]:
        """Return the metrics of one batch, without any that name a label which it lacks."""
        if not self._metrics:
            return _counted_values(step, ())
        values: dict[str, float] = {}
        for metric in self._metrics:
            with suppress(InputError):
                values |= _counted_values(step, [metric])
        return values

    @cached_property
    def _names_so_far(self) -> set[str]:
        """Every name that has been logged. New labels may add to them in any epoch."""
        return set()

    def _log(
        self,
        trainer: Trainer,
        module: LightningModule,
        stage: str,
        values: dict[str, float],
        suffix: str,
        on_step: bool,
    ) -> None:
        """Log each value, unless a logger would take it for another."""
        prefix = self._prefixes[stage]
        new_names = {prefix + name + suffix for name in values} - self._names_so_far
        if new_names:
            logger_names(sorted(self._names_so_far | new_names))
            for other in _evaluators(trainer):
                check_apart(sorted(new_names), other._names_so_far)
            self._names_so_far.update(new_names)
        log = partial(
            module.log,
            on_step=on_step,
            on_epoch=not on_step,
            add_dataloader_idx=False,
            batch_size=1,
        )
        log_values(log, values, prefix, suffix, self._prog_bar)


def _evaluators(trainer: Trainer) -> list[Evaluate]:
    """Return the trainer's `Evaluate` callbacks."""
    callbacks: Any = trainer.callbacks
    return [callback for callback in callbacks if isinstance(callback, Evaluate)]


def _counted_values(counts: AnyAccumulator, metrics: Sequence[LoggedMetric]) -> dict[str, float]:
    """Return the metrics' values, without those of a collection's members that have no rows."""
    members = members_of(counts)
    empty = tuple(f"{name}/" for name, member in members.items() if name and not member.rows)
    if not metrics:
        usual = metric_values(counts)
        return {name: value for name, value in usual.items() if not name.startswith(empty)}
    kept = [each for each in metrics if not (isinstance(each, str) and each.startswith(empty))]
    return metric_values(counts, kept) if kept else {}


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


def _without_hints(header: Any) -> Any:
    """Return a saved state's header with no "hints" entry at any depth."""
    if not isinstance(header, dict):
        return header
    return {name: _without_hints(value) for name, value in header.items() if name != "hints"}
