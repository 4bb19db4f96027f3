"""Exchanging counts between ranks, of which some may have read the same rows."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from streameval.accumulators.saving import from_bytes
from streameval.errors import InputError
from streameval.integrations._members import AnyAccumulator, has_rows


@dataclass
class LoaderStatus:
    """What one rank knows of the rows that it has read from one loader."""

    has_batches: bool = False
    has_outputs: bool = False
    batches: int = 0
    """How far into the epoch the loader has come."""
    is_cut_short: bool = False
    """Whether an option of the trainer may have ended the epoch before the loader's end."""
    shard: int | None = None
    """The shard that it reads, if other ranks may read it too, as under tensor parallelism."""
    first_batch_checksum: int = 0
    """It is kept only where ranks may read the same rows."""
    labels_checksum: int = 0
    """It covers every step's true labels, and is kept only where `shard` is."""
    is_unchecked: bool = False
    """Whether only the caller's word says that no other rank reads these rows."""
    error: str = ""
    """An error that waits to be raised on every rank, so that none is left waiting."""


class RankCounts(NamedTuple):
    """One rank's counts of one loader, and what it knows of them."""

    counts: AnyAccumulator
    status: LoaderStatus


def has_process_group() -> bool:
    """Return whether `torch.distributed` has been set up."""
    return bool(dist.is_available() and dist.is_initialized())


def world_size() -> int:
    """Return the number of ranks, which is 1 without a process group."""
    return dist.get_world_size() if has_process_group() else 1


def gather(data: bytes, number: int = 0, group: Any = None) -> tuple[list[bytes], list[int]]:
    """Return every rank's `data` and every rank's `number`. Every rank must call this."""
    headers = _all_gather(torch.tensor([len(data), number]), group)
    sizes, numbers = torch.stack(headers).T.tolist()
    # The tensors that are gathered must all have one size.
    padded = torch.frombuffer(bytearray(data.ljust(max(sizes))), dtype=torch.uint8)
    messages = []
    for tensor, size in zip(_all_gather(padded, group), sizes, strict=True):
        messages.append(tensor[:size].numpy().tobytes())
    return messages, numbers


def gather_counts(counts: AnyAccumulator, status: LoaderStatus) -> list[RankCounts]:
    """Return every rank's counts and status. Every rank must call this."""
    if world_size() == 1:
        return [RankCounts(counts, status)]
    messages, _ = gather(json.dumps(asdict(status)).encode() + b"\n" + counts.to_bytes())
    ranks = []
    for message in messages:
        fields, _, state = message.partition(b"\n")
        ranks.append(RankCounts(from_bytes(state), LoaderStatus(**json.loads(fields))))
    return ranks


def without_replicas(ranks: Sequence[RankCounts]) -> list[AnyAccumulator]:
    """Return the counts of one rank for each shard of rows."""
    distinct: dict[Any, AnyAccumulator] = {}
    for rank, (counts, status) in enumerate(ranks):
        if status.shard is None:
            distinct[rank] = counts
        else:
            rows_read = (status.shard, status.first_batch_checksum, status.labels_checksum)
            distinct.setdefault(rows_read, counts)
    return list(distinct.values())


def check_ranks(ranks: Sequence[RankCounts]) -> None:
    """Raise if ranks that should differ have read the same rows."""
    first = ranks[0]
    has_several_shards = len(without_replicas(ranks)) > 1
    if not (first.status.is_unchecked and has_rows(first.counts) and has_several_shards):
        return
    if all(
        status.first_batch_checksum == first.status.first_batch_checksum and counts == first.counts
        for counts, status in ranks
    ):
        raise InputError(
            "every rank has read the same rows, so each would count several times; shard the "
            "loader by rank, or if the ranks' rows really do differ, pass expected_rows="
        )


def _all_gather(tensor: torch.Tensor, group: Any) -> list[torch.Tensor]:
    """Return every rank's tensor on the CPU, exchanged on a device that the group serves."""
    # The configuration reads like "cpu:gloo,cuda:nccl".
    devices = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    tensor = tensor.to(torch.device("cpu" if "cpu" in devices else devices[0]))
    gathered = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(gathered, tensor, group)
    return [received.cpu() for received in gathered]
