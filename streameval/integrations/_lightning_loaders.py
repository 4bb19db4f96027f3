"""Finding the loader that a Lightning step's batch came from, and that batch's padding."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from typing import Any

from lightning.pytorch.utilities import CombinedLoader

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.integrations._padding import real_examples
from streameval.integrations._samplers import is_loader, may_pad, place_among_shards
from streameval.state import settings


def training_loader(given: Any, chosen: int | str | None) -> Any:
    """Return the loader whose rows a training step returns.

    The step gets a batch from all of the `given` loaders at once. `chosen` is `train_loader=`.
    """
    loaders = CombinedLoader(given).flattened
    if chosen is not None:
        if isinstance(given, Mapping) and chosen in given:
            return given[chosen]
        return loaders[settings.choice("train_loader", chosen, range(len(loaders)))]
    if len(loaders) > 1 and any(map(may_pad, loaders)):
        raise InputError(
            "padding cannot be removed without knowing which training loader's rows the step "
            "returns; give its index or name in train_loader=, or if the step returns those of "
            "several, shard them with DistributedSampler(drop_last=True)"
        )
    # The step may return any loader's rows, so one whose sharding is not known must be checked.
    for loader in loaders:
        if place_among_shards(loader) is None:
            return loader
    return loaders[0]


def evaluation_loaders(given: Any) -> dict[str, Any]:
    """Return the validation or test loaders, each under the suffix of its logged names."""
    loaders = CombinedLoader(given).flattened
    if len(loaders) == 1:
        return {"": loaders[0]}
    if isinstance(given, Mapping) and len(given) == len(loaders):
        names = list(given)
    else:
        # Lightning reserves the suffix "/dataloader_idx_" for itself.
        names = [f"loader_{index}" for index in range(len(loaders))]
    return {f"/{name}": loader for name, loader in zip(names, loaders, strict=True)}


def padding_mask_of_step(loader: Any, batch_index: int) -> Array | None:
    """Return True at the examples of a step's batch that count, or None if that is not known."""
    if not is_loader(loader):
        return None
    if may_pad(loader) and isinstance(loader, Sized):
        batch_index %= len(loader)  # Beside a longer training loader, this one goes round again.
    return real_examples(loader, batch_index)
