"""Exchanging counts between ranks, of which some may have read the same rows."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
import torch.distributed as dist

from streameval.accumulators.base import Accumulator
from streameval.accumulators.saving import from_bytes
from streameval.errors import InputError


@dataclass
class Reading:
    """What one rank knows of the rows that it has read from one loader."""

    has_batches: bool = False
    has_outputs: bool = False
    shard: int | None = None
    """Set where other ranks may read the same shard, as under tensor parallelism."""
    first_batch: int = 0
    """A checksum, kept only where ranks may read the same rows."""
    true_labels: int = 0
    """Such a checksum of every step's true labels."""
    is_unchecked: bool = False
    """Whether only the caller's word says that no other rank reads these rows."""
    refusal: str = ""
    """An error that waits to be raised on every rank, so that none is left waiting."""


def world_size() -> int:
    """Return the number of ranks, which is 1 without a process group."""
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def gather(data: bytes, number: int = 0, group: Any = None) -> tuple[list[bytes], list[int]]:
    """Return every rank's bytes and every rank's number."""
    served = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    device = torch.device("cpu" if "cpu" in served else served[0])

    def from_all(tensor: torch.Tensor) -> list[torch.Tensor]:
        tensor = tensor.to(device)
        gathered = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
        dist.all_gather(gathered, tensor, group)
        return [each.cpu() for each in gathered]

    sizes, numbers = torch.stack(from_all(torch.tensor([len(data), number]))).T.tolist()
    padded = torch.frombuffer(bytearray(data.ljust(max(sizes))), dtype=torch.uint8)
    pairs = zip(from_all(padded), sizes, strict=True)
    return [each[:size].numpy().tobytes() for each, size in pairs], numbers


def gather_counts(counts: Accumulator, reading: Reading) -> list[tuple[Accumulator, Reading]]:
    """Return every rank's counts, each with what that rank knows of them."""
    if world_size() == 1:
        return [(counts, reading)]
    messages, _ = gather(json.dumps(asdict(reading)).encode() + b"\n" + counts.to_bytes())
    gathered = []
    for message in messages:
        fields, _, state = message.partition(b"\n")
        gathered.append((from_bytes(state), Reading(**json.loads(fields))))
    return gathered


def without_replicas(gathered: Sequence[tuple[Accumulator, Reading]]) -> list[Accumulator]:
    """Return the counts of one rank for each shard of rows."""
    distinct: dict[Any, Accumulator] = {}
    for rank, (counts, reading) in enumerate(gathered):
        rows = (reading.shard, reading.first_batch, reading.true_labels)
        distinct.setdefault(rank if reading.shard is None else rows, counts)
    return list(distinct.values())


def check_readings(gathered: Sequence[tuple[Accumulator, Reading]]) -> None:
    """Raise what any rank has refused, or if ranks that should differ have read the same rows."""
    for _, reading in gathered:
        if reading.refusal:
            raise InputError(reading.refusal)
    first_counts, first = gathered[0]
    if not (first.is_unchecked and first_counts.rows and len(without_replicas(gathered)) > 1):
        return
    if all(
        reading.first_batch == first.first_batch and counts == first_counts
        for counts, reading in gathered
    ):
        raise InputError(
            "every rank has read the same rows, so each would count several times; shard the "
            "loader by rank, or if they do differ, pass expected_rows="
        )
